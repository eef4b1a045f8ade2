//! One Julia recording: its counters and its flame charts.

use anyhow::Result;
use itertools::Itertools;
use minijinja::context;
use rayon::prelude::*;

use crate::model::{Kind, Run, Scope};
use crate::site::flame::Chart;
use crate::site::fragments::{Cell, Column, Rows, table_row};
use crate::site::html::Html;
use crate::site::page::{Page, clip_name};
use crate::site::paging::Overflow;
use crate::site::{Site, rows, urls};
use crate::{limits, text};

pub fn write_all(site: &Site) -> Result<()> {
    site.report
        .runs
        .par_iter()
        .enumerate()
        .try_for_each(|(index, run)| write(site, run, site.urls.scope(Scope::Run(index))))
}

fn write(site: &Site, run: &Run, path: &str) -> Result<()> {
    let page = Page::new(site, path, urls::table(Kind::Method));
    let mut overflow = Overflow::new(&page, 0);
    let counters = rows::metrics(&[(&run.metrics, &[])]);
    let counters = Rows { columns: &[Column::text(""), Column::number("")], rows: &counters };
    let charts =
        run.trees.iter().enumerate().map(|(id, tree)| {
            Chart { id, name: tree.width.words().0, tree, owner: None }.draw(&page)
        });
    let charts = charts
        .map(|chart| overflow.rows(&|| "Flame chart".to_owned(), Rows::plain(&[chart])))
        .collect_vec();
    let notes = run
        .notes
        .iter()
        .map(|note| table_row(&[Cell::words(text::clip(note, limits::MESSAGE_CHARS))]))
        .collect_vec();
    let context = context! {
        title => clip_name(&run.path),
        description => clip_name(&run.description),
        charts => charts.iter().collect::<Html>(),
        counters => overflow.rows(&|| "Counters".to_owned(), counters),
        notes => (!notes.is_empty()).then(|| overflow.rows(&|| "Notes".to_owned(), Rows { columns: &[Column::text("")], rows: &notes })),
    };
    page.write("run.html", context)?;
    overflow.finish(&run.path)
}
