//! The change in the workloads' cost: the whole run, and each place with its cause and its machine code.

use itertools::Itertools;

use crate::analyze::compare::runs::{CostChange, WorkloadChange, signed};
use crate::analyze::compare::{Both, Changes, Side};
use crate::model::{Phrase, RoutineId, Span};
use crate::site::fragments::{
    Cell, CodeDiff, Column, CostRow, DiffRow, Inline, Rows, WholeRun, table_row,
};
use crate::site::html::Html;
use crate::site::page::{Page, clip_name};
use crate::site::paging::Overflow;
use crate::support::text::compact;

const WORKLOADS: usize = 20;
const OPEN_PLACES: usize = 10;
/// Further places are listed without their machine code.
const PLACES_WITH_CODE: usize = 30;
/// A longer diff starts closed.
const OPEN_INSTRUCTIONS: usize = 80;

#[derive(Clone, Copy, PartialEq)]
enum Code {
    None,
    Closed,
    Open,
}

/// `None` unless `perfsite run` measured a workload in both builds.
pub fn whole_run(changes: &Changes) -> Option<Html> {
    let tables = changes.measured().take(WORKLOADS).map(|(name, workload)| {
        let heading = format!("Workload {}", clip_name(&name));
        let columns = [
            Column::text(&heading),
            Column::number("Before"),
            Column::number("Now"),
            Column::text("Change"),
        ];
        let rows =
            workload.figures().into_iter().map(|(figure, Both { before, after }, change)| {
                let (before, after) = (Cell::Figure(before.into()), Cell::Figure(after.into()));
                table_row(&[Cell::words(figure), before, after, Cell::words(change)])
            });
        let table = Html::of(&Rows { columns: &columns, rows: &rows.collect_vec() });
        Html::of(&WholeRun { table, caveat: workload.caveat() })
    });
    let tables = tables.collect_vec();
    (!tables.is_empty()).then(|| tables.iter().collect())
}

/// For the Changes page.
pub fn all(page: &Page, changes: &Changes, overflow: &mut Overflow) -> Option<Html> {
    let rows = changes.costs().into_iter().enumerate().map(|(index, (workload, cost))| {
        let code = match index {
            0 => Code::Open,
            1..PLACES_WITH_CODE => Code::Closed,
            _ => Code::None,
        };
        row(page, changes, workload, cost, code)
    });
    overflow.table("place", &[], &rows.collect_vec(), OPEN_PLACES)
}

/// For the overview.
pub fn first(page: &Page, changes: &Changes, most: usize) -> Html {
    let first = changes.costs().into_iter().take(most);
    first
        .map(|(workload, cost)| row(page, changes, workload, cost, Code::None))
        .collect_vec()
        .iter()
        .collect()
}

/// The places whose machine code is in these routines.
pub fn of_routines(page: &Page, changes: &Changes, routines: &[RoutineId]) -> Vec<Html> {
    let all = changes.costs_by_workload();
    let own = all.filter(|(_, cost)| cost.routines.iter().any(|id| routines.contains(id)));
    own.take(OPEN_PLACES)
        .map(|(workload, cost)| row(page, changes, workload, cost, Code::Closed))
        .collect()
}

fn row(
    page: &Page,
    changes: &Changes,
    workload: &WorkloadChange,
    cost: &CostChange,
    code: Code,
) -> Html {
    let report = page.site.report;
    let sentences =
        cost.sentences.iter().skip(1).map(|it| page.phrase(&it.clone().words("."), None));
    let holders =
        cost.routines.iter().map(|id| report.mention(report.routine(*id).identity)).unique();
    let holders = holders.collect::<Vec<Span>>();
    let location = cost.line.map(|(side, place)| match side {
        Side::After => page.location(place),
        Side::Before => Inline::words(format!("was at {}:{}", clip_name(&place.file), place.line)),
    });
    let parts = cost.code.iter().filter(|_| code != Code::None && page.site.with_source);
    let diffs = parts.map(|(heading, blocks)| {
        let lines = changes.diff(workload, blocks).unwrap_or_default();
        let rows = lines.iter().filter_map(|line| {
            let (side, instruction) = line.latest()?;
            let Both { before, after } = line.map(|it| it.map(|it| compact(it.executed as f64)));
            let class = match side {
                _ if line.zip().is_some() => "same",
                Side::Before => "gone",
                Side::After => "come",
            };
            Some(DiffRow { class, before, after, text: clip_name(&instruction.text) })
        });
        let is_same = lines.iter().all(|line| line.zip().is_some());
        Html::of(&CodeDiff {
            heading: page.phrase(heading, None),
            is_same,
            is_open: code == Code::Open && !is_same && lines.len() <= OPEN_INSTRUCTIONS,
            rows: &rows.collect_vec(),
        })
    });
    let Both { before, after } = cost.executed.map(compact);
    let growth = cost.executed.growth();
    let of_run = workload.instructions.map(|totals| 100.0 * growth.abs() / totals.before);
    Html::of(&CostRow {
        is_loss: growth > 0.0,
        percent: of_run.unwrap_or(0.0),
        title: page.phrase(&cost.sentences[0], None),
        location,
        cause: cost.cause.name(),
        figures: &format!("{} instructions, from {before} to {after}", signed(growth)),
        workload: changes.name_among_several(workload),
        holders: (!holders.is_empty()).then(|| page.phrase(&Phrase::default().list(holders), None)),
        sentences: sentences.collect(),
        diffs: diffs.collect(),
    })
}
