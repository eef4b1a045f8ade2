//! What was read, what was skipped, and what was not found.

use anyhow::Result;
use itertools::Itertools;
use minijinja::context;

use super::{remarks, sources};
use crate::model::{Content, Input, Kind, Problem, short_section};
use crate::site::fragments::{Cell, Column, Inline, Rows, table_row};
use crate::site::html::Html;
use crate::site::page::{Page, clip_name};
use crate::site::paging::Overflow;
use crate::site::urls::INPUTS;
use crate::site::{Site, list};
use crate::support::limits;
use crate::support::text::{self, counted, thousands};

const KINDS_LISTED: usize = 8;

pub fn write(site: &Site) -> Result<()> {
    let report = site.report;
    let page = Page::new(site, INPUTS, INPUTS);
    let mut overflow = Overflow::new(&page, limits::PAGE_BYTES / 2);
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
    let scopes = Kind::ALL.into_iter().flat_map(|kind| report.scopes(kind));
    let scopes = scopes.into_group_map_by(|scope| report.path_of(*scope));
    // A component has a row for each of its modules after the first.
    let further = scopes
        .values()
        .flat_map(|scopes| &scopes[1..])
        .sorted_by_key(|scope| report.label_of(**scope));
    let further = further.map(|scope| {
        table_row(&[
            Cell::Inline(page.scope(*scope)),
            Cell::words("wasm"),
            Cell::words(""),
            Cell::words("counted with its component"),
        ])
    });
    let inputs = report.inputs.iter().map(|input| {
        let first = scopes.get(&input.path).map(|scopes| site.urls.scope(scopes[0]));
        table_row(&[
            Cell::Inline(Inline::Text(clip_name(&input.path), first.map(|path| page.href(path)))),
            Cell::words(input.format),
            Cell::count(input.records as usize),
            Cell::Noted(
                Inline::words(kinds(input)),
                input.note.unwrap_or_default().as_str().into(),
            ),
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
        summary => match report.is_published {
            true => "A published report, whose own Inputs page lists its files".to_owned(),
            false => format!("{} · {}, repeats included", counted(report.inputs.len(), "file"), counted(report.totals.records, "record")),
        },
        problems => section("Problems", &["File", "Kind", "What to do"].map(Column::text), problems.collect()),
        absent => section("Sources that are not shown", &["File", "Why"].map(Column::text), absent.collect()),
        unplaced => section("Remarks without a page", &[], remarks::without_a_page(&page)),
    };
    let read = inputs.chain(further).collect_vec();
    list::write(&page, "inputs.html", context, Rows { columns: &read_columns, rows: &read }, &[])?;
    overflow.finish("Inputs")
}

pub fn message(problem: &Problem) -> String {
    text::clip(&problem.message(), limits::MESSAGE_CHARS).into_owned()
}

fn kinds(input: &Input) -> String {
    if input.content == Content::Module && input.records == 0 {
        return "no hints".to_owned();
    }
    let kinds = input
        .by_kind
        .iter()
        .sorted_by_key(|(_, count)| std::cmp::Reverse(**count))
        .take(KINDS_LISTED);
    kinds
        .map(|(kind, count)| format!("{} {}", thousands(*count), clip_name(short_section(kind))))
        .join(", ")
}
