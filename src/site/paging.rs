//! Keeps every page under 1 MB without losing a row.

use std::ops::Range;

use anyhow::Result;
use itertools::Itertools;
use minijinja::{Value, context};
use rayon::prelude::*;

use super::fragments::{Column, Fold, Moved, Rows, Section, Summary};
use super::html::Html;
use super::page::Page;
use super::parts::split;
use super::{data, urls};
use crate::support::{limits, text};

/// An upper bound on the size of the link that replaces rows moved to another page.
pub const MOVED_LINK_BYTES: usize = 170;

/// Links to the first and last of `count` parts, and to those near `current`.
pub fn pager(
    page: &Page,
    first: &str,
    current: usize,
    count: usize,
    label: impl Fn(usize) -> String,
) -> Value {
    const NEAR: usize = 3;
    let near = current.saturating_sub(NEAR)..count.min(current + NEAR + 1);
    let shown = [0].into_iter().chain(near).chain([count - 1]).dedup().collect_vec();
    let links = shown.iter().filter(|_| count > 1).map(|&index| {
        context! {
            href => page.href(&urls::part(first, index)).to_string(),
            label => label(index),
            is_current => index == current,
            follows_gap => index > 0 && !shown.contains(&(index - 1)),
        }
    });
    links.collect()
}

/// The rows of each page of a list, from their sizes. They leave half of the page to what is around them.
pub fn list_parts(sizes: impl IntoIterator<Item = usize>) -> Vec<Range<usize>> {
    split(sizes, limits::TABLE_ROWS, limits::PAGE_BYTES / 2)
}

/// Writes `rows` over as many pages as they need, each with `context` and its `rows`.
pub fn write_list(page: &Page, layout: &str, context: Value, rows: Rows) -> Result<()> {
    let parts = list_parts(rows.rows.iter().map(Html::len));
    let render = |range: Range<usize>| Html::of(&Rows { rows: &rows.rows[range], ..rows });
    write_parts(page, layout, context, &parts, render)
}

/// The same for a list whose rows are rendered a page at a time.
pub fn write_parts(
    page: &Page,
    layout: &str,
    context: Value,
    parts: &[Range<usize>],
    render: impl Fn(Range<usize>) -> Html + Sync,
) -> Result<()> {
    parts.par_iter().enumerate().try_for_each(|(index, range)| {
        let label = |index: usize| format!("{}–{}", parts[index].start + 1, parts[index].end);
        let rows = Value::from(render(range.clone()));
        let context = context! {
            // `docs/themes.md` also gives this name to the rows of that layout.
            inputs => (layout == "inputs.html").then_some(&rows),
            rows,
            pager => pager(page, page.path, index, parts.len(), label),
            ..context.clone()
        };
        Page { path: &urls::part(page.path, index), ..*page }.write(layout, context)
    })
}

/// Rows as pieces that a script unpacks, each of which fits on a page.
pub fn pack(rows: Rows) -> Vec<Html> {
    let pieces = split(rows.rows.iter().map(Html::len), usize::MAX, limits::PAGE_BYTES / 4);
    let packed = |range| data::packed(Html::of(&Rows { rows: &rows.rows[range], ..rows }));
    pieces.into_iter().map(packed).collect()
}

/// Hands out a page's bytes in order of request. What does not fit moves to further pages, and a
/// link takes its place.
pub struct Overflow<'p> {
    page: &'p Page<'p>,
    room: usize,
    /// Each further page's markup and size.
    moved: Vec<(Vec<Html>, usize)>,
}

impl<'p> Overflow<'p> {
    /// `reserved` is the number of bytes that the rest of the page needs.
    pub fn new(page: &'p Page<'p>, reserved: usize) -> Self {
        Overflow { page, room: limits::PAGE_BYTES.saturating_sub(reserved), moved: Vec::new() }
    }

    /// For markup that only repeats what is elsewhere, and so may be left out.
    pub fn keep_if_room(&mut self, html: Html) -> Option<Html> {
        self.room = self.room.checked_sub(html.len())?;
        Some(html)
    }

    /// The rows themselves, or a link to them. `about` heads them on the further page.
    pub fn rows(&mut self, about: &dyn Fn() -> String, rows: Rows) -> Html {
        self.keep_if_room(Html::of(&rows)).unwrap_or_else(|| self.relocate(&about(), rows))
    }

    /// Like `rows`, but collapsed under a summary.
    pub fn fold(&mut self, about: &dyn Fn() -> String, summary: &Html, rows: Rows) -> Html {
        self.keep_if_room(Html::of(&Fold { summary, rows }))
            .unwrap_or_else(|| self.relocate(&about(), rows))
    }

    /// The first `open_rows` rows, and a fold with the rest. `None` if there are no rows, so that
    /// the layout leaves the section out.
    pub fn table(
        &mut self,
        noun: &str,
        columns: &[Column],
        rows: &[Html],
        open_rows: usize,
    ) -> Option<Html> {
        self.table_with_rest(noun, Rows { columns, rows }, open_rows, |_| None)
    }

    /// The same for rows that come in bulk. The rest is packed, and a script unpacks it.
    pub fn bulk_table(&mut self, noun: &str, rows: Rows, open_rows: usize) -> Option<Html> {
        self.table_with_rest(noun, rows, open_rows, |rest| Some(pack(rest)))
    }

    /// `replace` may give other markup for the rows in the fold.
    fn table_with_rest(
        &mut self,
        noun: &str,
        all: Rows,
        open_rows: usize,
        replace: fn(Rows) -> Option<Vec<Html>>,
    ) -> Option<Html> {
        let about = || text::counted(all.rows.len(), noun);
        let (open, rest) = all.rows.split_at(all.rows.len().min(open_rows));
        let mut parts = Vec::new();
        if !open.is_empty() {
            parts.push(self.rows(&about, Rows { rows: open, ..all }));
        }
        if !rest.is_empty() {
            let label = if open.is_empty() { about() } else { format!("{} more", rest.len()) };
            let summary = Html::of(&Summary { class: "info", label: &label, detail: "" });
            let rest = Rows { rows: rest, ..all };
            let replaced = replace(rest);
            parts.push(self.fold(&about, &summary, replaced.as_deref().map_or(rest, Rows::plain)));
        }
        (!parts.is_empty()).then(|| parts.iter().collect())
    }

    /// The rows that half of the room holds, and a link to the rest.
    pub fn as_many_as_fit(&mut self, about: &dyn Fn() -> String, rows: Rows) -> Html {
        let fitting = split(rows.rows.iter().map(Html::len), usize::MAX, self.room / 2)[0].end;
        let (first, rest) = rows.rows.split_at(fitting);
        let first = self.rows(about, Rows { rows: first, ..rows });
        let rest = (!rest.is_empty()).then(|| self.relocate(&about(), Rows { rows: rest, ..rows }));
        [first].iter().chain(&rest).collect()
    }

    fn first_page(&self) -> String {
        urls::companion(self.page.path, "more")
    }

    /// Moves the rows to a further page, and returns the link to them.
    pub fn relocate(&mut self, heading: &str, rows: Rows) -> Html {
        let mut start = None;
        let home = self.page.href(self.page.path);
        let moved = rows.rows.iter().map(|row| row.with_anchors_on(&home)).collect_vec();
        let rows = Rows { rows: &moved, ..rows };
        for range in split(rows.rows.iter().map(Html::len), usize::MAX, limits::PAGE_BYTES / 4) {
            let id = self.moved.last().map_or(0, |(sections, _)| sections.len());
            let heading = &text::clip(heading, limits::NAME_CHARS);
            let body = [Html::of(&Rows { rows: &rows.rows[range], ..rows })];
            let section = |id| Html::of(&Section { id, heading, rows: Rows::plain(&body) });
            let html = section(id);
            match self.moved.last_mut() {
                Some((sections, bytes)) if *bytes + html.len() <= limits::PAGE_BYTES => {
                    *bytes += html.len();
                    sections.push(html);
                }
                _ => self.moved.push((vec![section(0)], html.len())),
            }
            start = start.or(self
                .moved
                .last()
                .map(|(sections, _)| (self.moved.len() - 1, sections.len() - 1)));
        }
        let (index, id) = start.unwrap_or_default();
        let target = urls::part(&self.first_page(), index);
        Html::of(&Moved { href: self.page.href(&target), id, rows: rows.rows.len() })
    }

    /// Writes the further pages. `title` is the main page's.
    pub fn finish(self, title: &str) -> Result<()> {
        let first = self.first_page();
        self.moved.iter().enumerate().try_for_each(|(index, (sections, _))| {
            let context = context! {
                title => text::clip(title, limits::NAME_CHARS),
                back => self.page.href(self.page.path).to_string(),
                body => sections.iter().collect::<Html>(),
                pager => pager(self.page, &first, index, self.moved.len(), |index| (index + 1).to_string()),
            };
            Page { path: &urls::part(&first, index), ..*self.page }.write("more.html", context)
        })
    }
}
