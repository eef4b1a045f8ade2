//! The overview's tables of a profile: the hottest loops and functions, and what is outside the build.

use std::borrow::Cow;

use itertools::Itertools;
use minijinja::{Value, context};

use crate::analyze::costs::{Costs, Outside, percent};
use crate::model::{RoutineId, symbols};
use crate::site::fragments::{Cell, Column, Inline, Rows, Spans, table_row};
use crate::site::html::Html;
use crate::site::page::{Page, clip_name};
use crate::site::rows;
use crate::support::text::counted;

const LOOPS: usize = 10;
const FUNCTIONS: usize = 8;
const OUTSIDE: usize = 5;
/// The functions that are named for each part outside the build.
const EXAMPLES: usize = 3;
/// A row with less than this is noise.
const LEAST_SHARE: f64 = 0.001;

pub fn overview(page: &Page, profile: &Costs) -> Value {
    let report = page.site.report;
    let table = |headings: &[&str], rows: Vec<Html>| {
        let columns =
            [Column::number("Share")].into_iter().chain(headings.iter().copied().map(Column::text));
        (!rows.is_empty()).then(|| Html::of(&Rows { columns: &columns.collect_vec(), rows: &rows }))
    };
    let mut hot_loops = profile.hottest_loops();
    hot_loops.retain(|(index, _)| !profile.only_holds_others(*index));
    let loops = hot_loops.iter().take(LOOPS).filter(|(_, share)| *share >= LEAST_SHARE).map(
        |&(index, share)| {
            let built = &report.built.loops[index];
            table_row(&[
                Cell::Share(share),
                Cell::Inline(page.built_loop(index)),
                Cell::Inline(page.routine(built.routine)),
                Cell::Html(rows::verdict(page, built)),
            ])
        },
    );
    let functions = profile
        .hottest_routines()
        .into_iter()
        .take(FUNCTIONS)
        .filter(|(_, share)| *share >= LEAST_SHARE);
    let has_records = functions.clone().any(|(id, _)| report.routine(id).wasm().is_none());
    let in_brief_heading = if has_records { "The compiler's verdict" } else { "Hints" };
    let functions = functions.map(|(id, share)| {
        table_row(&[
            Cell::Share(share),
            Cell::Noted(page.routine(id), module_among_several(page, id)),
            Cell::words(in_brief(page, id)),
        ])
    });
    let outside =
        profile.outside().into_iter().take(OUTSIDE).filter(|part| part.share >= LEAST_SHARE);
    context! {
        unit => profile.unit(),
        loops => table(&["Loop", "In", "The compiler's verdict"], loops.collect()),
        functions => table(&["Function's own code", in_brief_heading], functions.collect()),
        outside => table(&["Outside the build", "Mostly"], outside.map(|part| outside_row(&part)).collect()),
    }
}

/// Every module has a `func[3]`.
fn module_among_several(page: &Page, id: RoutineId) -> Cow<'static, str> {
    let report = page.site.report;
    let function = report.routine(id).wasm().filter(|_| report.modules.len() > 1);
    function.map_or("".into(), |function| clip_name(function.module.as_str()))
}

/// "2 of 5 loops vectorized · 1 warning"
fn in_brief(page: &Page, id: RoutineId) -> String {
    let report = page.site.report;
    if report.routine(id).has_no_records() {
        return "no records".to_owned();
    }
    let verdicts = report
        .verdicts
        .iter()
        .filter(|verdict| verdict.holders.iter().any(|holder| holder.routine == id));
    let (loops, vectorized) = verdicts.fold((0, 0), |(loops, vectorized), verdict| {
        (loops + 1, vectorized + usize::from(verdict.vectorized_in.contains(&id)))
    });
    let warnings = page
        .site
        .mentions
        .listed_for(id)
        .filter(|rank| !report.findings[*rank].severity.is_note())
        .count();
    let loops =
        (loops > 0).then(|| format!("{vectorized} of {} vectorized", counted(loops, "loop")));
    let hints = report.routine(id).wasm().map(|function| counted(function.hints.len(), "hint"));
    let warnings =
        if warnings == 0 { "no warning".to_owned() } else { counted(warnings, "warning") };
    loops.into_iter().chain(hints).chain([warnings]).join(" · ")
}

fn outside_row(part: &Outside) -> Html {
    let examples =
        part.functions.iter().take(EXAMPLES).enumerate().flat_map(|(index, (name, share))| {
            let name = clip_name(&symbols::names(name).1).into_owned();
            [
                Inline::words(if index > 0 { ", " } else { "" }),
                Inline::Code(name.into(), None),
                Inline::words(format!(" {}", percent(*share))),
            ]
        });
    table_row(&[
        Cell::Share(part.share),
        Cell::words(clip_name(&part.label)),
        Cell::Html(Html::of(&Spans(&examples.collect_vec()))),
    ])
}
