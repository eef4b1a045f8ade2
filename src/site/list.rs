//! A table or list that sorts and filters over all its rows, however many pages they fill.
//!
//! Its layout includes `list.html`, and `scripts/list.js` does the rest.

use anyhow::Result;
use itertools::Itertools;
use minijinja::{Value, context};

use super::fragments::Rows;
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
    let list = publish(page, rows, facets)?;
    paging::write_list(page, layout, context! { list, ..context }, rows)
}

/// Writes the rows as data for the script, and returns the `list` variable of `list.html`.
pub fn publish(page: &Page, rows: Rows, facets: &[Facet]) -> Result<Value> {
    // A table that fits on one page needs no data file: the script reads it from the page.
    let is_in_page =
        facets.is_empty() && !rows.columns.is_empty() && paging::list_parts(rows).len() == 1;
    let name = (!is_in_page).then(|| page.path.trim_end_matches(".html").replace('/', "-"));
    if let Some(name) = &name {
        data::write(&page.site.output, name, rows.rows.len(), |index| {
            let values = facets.iter().map(|facet| facet.values[index]);
            [rows.rows[index].as_str()].into_iter().chain(values).collect_vec()
        })?;
    }
    Ok(context! {
        data => name,
        total => rows.rows.len(),
        facets => facets.iter().map(control).collect::<Value>(),
    })
}

fn control(facet: &Facet) -> Value {
    let values = facet.values.iter().filter(|value| facet.is_menu && !value.is_empty());
    let choices = (values.counts_with_hasher(hasher()).into_iter().sorted())
        .map(|(value, count)| context! { value => *value, count => thousands(count as u64) });
    context! { name => facet.name, is_menu => facet.is_menu, choices => choices.collect::<Value>() }
}
