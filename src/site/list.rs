//! A table or list that sorts and filters over all its rows, however many pages they fill.
//!
//! Its layout includes `list.html`, and `scripts/list.js` does the rest.

use std::borrow::Borrow;

use anyhow::Result;
use itertools::Itertools;
use minijinja::{Value, context};
use serde::{Serialize, Serializer};

use super::fragments::Rows;
use super::html::Html;
use super::page::Page;
use super::{data, paging};
use crate::model::hasher;
use crate::support::text::thousands;

/// Something to filter by, besides a row's text.
pub struct Facet<'a> {
    /// Its key in the address's fragment, and its label.
    pub name: &'static str,
    /// True if the user picks a value from a menu, and false if they type a part of one.
    pub is_menu: bool,
    /// One for each row.
    pub values: Vec<&'a str>,
}

/// Writes the list's pages, each with `context`, which may fill up to half of a page.
pub fn write(
    page: &Page,
    layout: &str,
    context: Value,
    rows: Rows,
    facets: &[Facet],
) -> Result<()> {
    // A table that fits on one page needs no data file: the script reads it from the page.
    let pages = paging::list_parts(rows.rows.iter().map(Html::len)).len();
    let list = match facets.is_empty() && !rows.columns.is_empty() && pages == 1 {
        true => variable(None, rows.rows.len(), facets),
        false => publish(page, rows.rows.len(), |index| &rows.rows[index], facets)?,
    };
    paging::write_list(page, layout, context! { list, ..context }, rows)
}

/// Writes `count` rows as data for the script, and returns the `list` variable of `list.html`.
pub fn publish<Row: Borrow<Html>>(
    page: &Page,
    count: usize,
    row: impl Fn(usize) -> Row + Sync,
    facets: &[Facet],
) -> Result<Value> {
    let name = page.path.trim_end_matches(".html").replace('/', "-");
    data::write(&page.site.output, &name, count, |index| DataRow {
        row: row(index),
        facets,
        index,
    })?;
    Ok(variable(Some(name), count, facets))
}

/// A row's markup, and then its value for each facet.
struct DataRow<'f, Row> {
    row: Row,
    facets: &'f [Facet<'f>],
    index: usize,
}

impl<Row: Borrow<Html>> Serialize for DataRow<'_, Row> {
    fn serialize<Out: Serializer>(&self, out: Out) -> Result<Out::Ok, Out::Error> {
        let values = self.facets.iter().map(|facet| facet.values[self.index]);
        out.collect_seq([self.row.borrow().as_str()].into_iter().chain(values))
    }
}

fn variable(data: Option<String>, total: usize, facets: &[Facet]) -> Value {
    context! { data, total, facets => facets.iter().map(control).collect::<Value>() }
}

fn control(facet: &Facet) -> Value {
    let values = facet.values.iter().filter(|value| facet.is_menu && !value.is_empty());
    let choices = (values.counts_with_hasher(hasher()).into_iter().sorted())
        .map(|(value, count)| context! { value => *value, count => thousands(count as u64) });
    context! { name => facet.name, is_menu => facet.is_menu, choices => choices.collect::<Value>() }
}
