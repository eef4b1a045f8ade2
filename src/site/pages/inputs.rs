//! What was read, what was skipped, and what was not found.

use anyhow::Result;
use foldhash::HashMap;
use itertools::Itertools;
use minijinja::context;

use super::{INPUTS, remarks, sources};
use crate::limits;
use crate::model::{Input, Problem};
use crate::site::Site;
use crate::site::fragments::{Cell, Column, Inline, Rows, table_row};
use crate::site::html::Html;
use crate::site::page::{Page, clip_name};
use crate::site::paging::Overflow;
use crate::text::{self, counted, thousands};

const KINDS_LISTED: usize = 8;

pub fn write(site: &Site) -> Result<()> {
    let report = site.report;
    let page = Page::new(site, INPUTS, INPUTS);
    let mut overflow = Overflow::new(&page, 0);
    let mut section = |heading: &str, columns: &[Column], rows: Vec<Html>| {
        (!rows.is_empty())
            .then(|| overflow.rows(&|| heading.to_owned(), Rows { columns, rows: &rows }))
    };

    let problems = report.problems.iter().chain(&site.content.problems).map(|problem| {
        table_row(&[
            Cell::words(clip_name(&problem.path)),
            Cell::words(problem.kind.name()),
            Cell::words(message(problem)),
        ])
    });
    let run_pages: HashMap<_, _> =
        report.runs.iter().map(|run| run.path).zip(&site.urls.runs).collect();
    let inputs = report.inputs.iter().map(|input| {
        table_row(&[
            Cell::Inline(Inline::Text(
                clip_name(&input.path),
                run_pages.get(&input.path).map(|path| page.href(path)),
            )),
            Cell::words(input.format.name()),
            Cell::count(input.records as usize),
            Cell::words(kinds(input)),
        ])
    });
    let absent = report
        .sources
        .values()
        .filter(|source| site.with_source && sources::status(site, source).is_some());
    let absent = absent.sorted_by_key(|source| source.library).map(|source| {
        let file = Cell::Noted(
            sources::link(&page, source),
            if source.library { "library" } else { "" }.into(),
        );
        table_row(&[file, Cell::words(sources::explain(site, source).unwrap_or_default())])
    });

    let read_columns = [
        Column::text("File"),
        Column::text("Format"),
        Column::number("Records"),
        Column::text("By kind"),
    ];
    let context = context! {
        title => "Inputs",
        summary => format!("{} · {}, repeats included", counted(report.inputs.len(), "file"), counted(report.totals.records, "record")),
        problems => section("Problems", &["File", "Kind", "What to do"].map(Column::text), problems.collect()),
        inputs => section("Read", &read_columns, inputs.collect()),
        absent => section("Sources that are not shown", &["File", "Why"].map(Column::text), absent.collect()),
        unplaced => section("Remarks without a page", &[], remarks::without_a_page(&page)),
    };
    page.write("inputs.html", context)?;
    overflow.finish("Inputs")
}

pub fn message(problem: &Problem) -> String {
    text::clip(&problem.message(), limits::MESSAGE_CHARS).into_owned()
}

fn kinds(input: &Input) -> String {
    let kinds = input
        .by_kind
        .iter()
        .sorted_by_key(|(_, count)| std::cmp::Reverse(**count))
        .take(KINDS_LISTED);
    kinds
        .map(|(kind, count)| {
            format!(
                "{} {}",
                thousands(*count),
                clip_name(kind.trim_start_matches("metadata.code."))
            )
        })
        .join(", ")
}
