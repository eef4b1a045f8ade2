//! A kernel's code: a row on its page for each listing, and the pages that show it beside the source.

use anyhow::Result;
use itertools::Itertools;
use minijinja::{Value, context};
use rayon::prelude::*;

use super::{OPEN_ROWS, Sections, section};
use crate::model::{Assembly, GpuInstruction, KernelCode, Routine};
use crate::site::fragments::{
    Cell, Column, Inline, KernelCodeRow, MachineHeading, Rows, table_row,
};
use crate::site::href::{Href, code_anchor};
use crate::site::html::Html;
use crate::site::page::{Page, clip_name};
use crate::site::{paging, parts, urls};
use crate::support::limits;

/// A longer stretch of one source line is split, so that it can go on on the next page.
const INSTRUCTIONS_IN_A_ROW: usize = 100;
const LOOPS: usize = 40;

const NOT_SAVED: &str = "For its machine code, with its loops, build through perfsite collect.";
const NOT_PUBLIC: &str = "Code is left out wherever its source is: with --no-source, or outside the project and each --source-root.";

/// The page of one listing of a page's routine number `member`.
fn path(page: &Page, member: usize, code: &KernelCode) -> String {
    urls::companion(page.path, &format!("{}{}", code.assembly.name(), member + 1))
}

impl Sections<'_> {
    fn listings(&self) -> Vec<(usize, &Routine, &KernelCode)> {
        let members = self.routines.iter().copied().enumerate();
        members
            .flat_map(|(member, it)| it.kernel_code().iter().map(move |code| (member, it, code)))
            .collect()
    }

    fn code_link(&self, member: usize, code: &KernelCode) -> Html {
        let path = path(self.page, member, code);
        let href = code.is_public.then(|| self.page.href(&path));
        Html::of(&Inline::Text(code.assembly.label().into(), href))
    }

    pub fn kernel_code(&mut self) -> Option<Value> {
        let listings = self.listings();
        let rows = listings.iter().map(|(member, routine, code)| {
            table_row(&[
                Cell::words(clip_name(&routine.variant()).into_owned()),
                Cell::Html(self.code_link(*member, code)),
                Cell::count(code.instructions.len()),
                Cell::count(code.loops.len()),
                Cell::words(code.mix().words()),
            ])
        });
        let rows = rows.collect_vec();
        let has_only_ptx = listings.iter().all(|(.., code)| code.assembly == Assembly::Ptx);
        let notes = [
            Some("Each instruction counts once, however often it runs."),
            has_only_ptx.then_some(NOT_SAVED),
            listings.iter().any(|(.., code)| !code.is_public).then_some(NOT_PUBLIC),
        ];
        let note = notes.into_iter().flatten().join(" ");
        let columns = [
            Column::text("For"),
            Column::text("Code"),
            Column::number("Instructions"),
            Column::number("Loops"),
            Column::text("Of those instructions"),
        ];
        section("Code", &note, self.overflow.table("listing", &columns, &rows, OPEN_ROWS))
    }

    pub fn write_code_pages(&self, name: &str) -> Result<()> {
        let home = self.page;
        let listings = self.listings().into_par_iter().filter(|(.., code)| code.is_public);
        listings.try_for_each(|(member, routine, code)| {
            write(home, &path(home, member, code), name, routine, code)
        })
    }
}

fn write(home: &Page, path: &str, name: &str, routine: &Routine, code: &KernelCode) -> Result<()> {
    let page = Page { path, ..*home };
    let (rows, starts) = rows(&page, code);
    let ranges = parts::split(rows.iter().map(Html::len), usize::MAX, limits::PAGE_BYTES / 2);
    let page_of = |row: usize| urls::part(path, ranges.partition_point(|range| range.end <= row));
    let loops = loop_table(home, code, |index| Some(page_of(starts[index]?)));
    let context = context! {
        title => format!("{} of {}", code.assembly.label(), clip_name(name)),
        name => clip_name(name),
        language => code.assembly.label(),
        variant => clip_name(&routine.variant()),
        back => home.href(home.path).to_string(),
        mix => code.mix().with_total(),
        loops,
    };
    ranges.iter().enumerate().try_for_each(|(index, range)| {
        let context = context! {
            rows => rows[range.clone()].iter().collect::<Html>(),
            pager => paging::pager(&page, path, index, ranges.len(), |index| (index + 1).to_string()),
            ..context.clone()
        };
        Page { path: &urls::part(path, index), ..page }.write("code.html", context)
    })
}

/// The rows, and the first row of each loop.
fn rows(page: &Page, code: &KernelCode) -> (Vec<Html>, Vec<Option<usize>>) {
    let (mut rows, mut starts) = (Vec::new(), vec![None; code.loops.len()]);
    for stretch in code.instructions.chunk_by(|one, next| one.in_loop == next.in_loop) {
        let in_loop = stretch[0].in_loop;
        let is_continued = in_loop.is_some_and(|index| starts[index as usize].is_some());
        if let Some(index) = in_loop.filter(|_| !is_continued) {
            starts[index as usize] = Some(rows.len());
        }
        rows.push(Html::of(&MachineHeading {
            anchor: in_loop.filter(|_| !is_continued).map(|it| code_anchor(Some(it as usize))),
            is_continued,
            depth: code.nest(in_loop).count(),
            place: in_loop
                .and_then(|index| code.loops[index as usize].place)
                .map(|it| page.place(it)),
            share: None,
            verdict: None,
        }));
        let lines = stretch.chunk_by(|one, next| one.place == next.place);
        rows.extend(
            lines.flat_map(|line| line.chunks(INSTRUCTIONS_IN_A_ROW)).map(|it| row(page, it)),
        );
    }
    (rows, starts)
}

fn row(page: &Page, instructions: &[GpuInstruction]) -> Html {
    let place = instructions[0].place;
    let source = place.and_then(|it| page.site.listings.get(&it.file)?.code(it.line, &[]));
    Html::of(&KernelCodeRow {
        place: place.map(|place| page.place(place)),
        source: source.map(|(code, _)| code.without_indent()),
        instructions,
    })
}

/// It is the same on each part, so its links are as from the kernel's own page.
fn loop_table(
    home: &Page,
    code: &KernelCode,
    page_of: impl Fn(usize) -> Option<String>,
) -> Option<Html> {
    let rows = code.main_loops(LOOPS).filter_map(|(index, mix)| {
        let index = index as usize;
        let (path, place) = (page_of(index)?, code.loops[index].place);
        let link =
            Inline::Text("Its code".into(), Some(Href::to_code(home.path, &path, Some(index))));
        Some(table_row(&[
            place.map_or(Cell::words("no line"), |place| Cell::Inline(home.place(place))),
            Cell::Inline(link),
            Cell::words(mix.with_total()),
        ]))
    });
    let rows = rows.collect_vec();
    let columns = [Column::text("Loop"), Column::text("Code"), Column::text("Has")];
    (!rows.is_empty()).then(|| Html::of(&Rows { columns: &columns, rows: &rows }))
}
