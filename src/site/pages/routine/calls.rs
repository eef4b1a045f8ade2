//! What a routine calls, and what calls it.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use smallvec::SmallVec;

use super::{OPEN_ROWS, Sections};
use crate::analyze::Report;
use crate::model::{Amount, Call, CallKind, Kind, OrderedMap, Place, Quality, RoutineId, Subject};
use crate::site::fragments::{Cell, Column, Inline, Rows, table_row};
use crate::site::html::Html;
use crate::site::page::clip_name;

const SITES: usize = 2;

/// Where a wasm function calls each of its callees.
type Offsets = HashMap<Subject, Vec<u32>>;

pub type Callers<'r> = HashMap<RoutineId, Vec<(RoutineId, &'r Call)>>;

pub fn callers(report: &Report) -> Callers<'_> {
    let mut callers = Callers::default();
    for (id, routine) in report.routines() {
        for call in &routine.calls {
            if let Some(callee) =
                call.callee.routine().and_then(|callee| report.find(callee, Some(routine)))
            {
                callers.entry(callee).or_default().push((id, call));
            }
        }
    }
    callers
}

impl Sections<'_> {
    pub fn callees(&mut self) -> Option<Html> {
        let report = self.page.site.report;
        let calls = self.members.iter().flat_map(|&id| {
            report.routine(id).calls.iter().map(move |call| (id, call.callee, call))
        });
        let offsets = self.offsets_of_calls();
        self.calls("callee", calls, &offsets)
    }

    pub fn callers(&mut self, callers: &Callers) -> Option<Html> {
        let report = self.page.site.report;
        let calls = self.members.iter().filter_map(|id| callers.get(id)).flatten();
        self.calls(
            "caller",
            calls.map(|&(id, call)| (id, Subject::Routine(report.routine(id).identity), call)),
            &Offsets::default(),
        )
    }

    fn offsets_of_calls(&self) -> Offsets {
        let mut offsets = Offsets::default();
        let Some(function) = self.routines[0].wasm() else { return offsets };
        let Some(module) = self.page.site.report.module_of(function) else { return offsets };
        for site in function.sites.iter().sorted_by(|a, b| b.rate.total_cmp(&a.rate)) {
            let known =
                function.reached_by(site).filter_map(|index| module.functions.get(index as usize));
            let callees = known
                .map(|identity| Subject::Routine(*identity))
                .pad_using(1, |_| Subject::indirect());
            callees.for_each(|callee| offsets.entry(callee).or_default().push(site.offset));
        }
        offsets
    }

    /// Each call comes with the routine that makes it, and the other end to show.
    fn calls<'c>(
        &mut self,
        noun: &str,
        calls: impl Iterator<Item = (RoutineId, Subject, &'c Call)>,
        offsets: &Offsets,
    ) -> Option<Html> {
        let (page, report) = (self.page, self.page.site.report);
        let mut grouped: OrderedMap<_, (RoutineId, SmallVec<[&Call; 2]>)> = OrderedMap::default();
        for (caller, other, call) in calls {
            // Measured calls of different runs stay apart. A wasm function has only one.
            let is_wasm = report.routine(caller).kind() == Kind::Wasm;
            let run = (call.amount.is_some() || is_wasm).then_some(caller);
            grouped
                .entry((other, call.kind, run))
                .or_insert_with(|| (caller, SmallVec::new()))
                .1
                .push(call);
        }
        // A call that is in the final code was, of course, not inlined.
        let called = grouped
            .keys()
            .filter(|(_, kind, _)| *kind == CallKind::Called)
            .map(|(other, ..)| *other)
            .collect::<HashSet<_>>();
        grouped
            .retain(|(other, kind, _), _| *kind != CallKind::NotInlined || !called.contains(other));
        let has_amounts =
            grouped.values().flat_map(|(_, calls)| calls).any(|call| call.amount.is_some());
        let groups = grouped.into_iter().map(|((other, kind, run), (caller, calls))| {
            (other, kind, run, caller, total(&calls), calls)
        });
        let groups = groups.sorted_by_key(|(_, kind, .., amount, _)| {
            (
                *kind == CallKind::Inlined,
                std::cmp::Reverse(amount.map(|amount| amount.value.to_bits())),
            )
        });
        let mut pieces = Vec::new();
        let rows = groups.map(|(other, kind, run, caller, amount, mut calls)| {
            calls.sort_by_key(|call| {
                (std::cmp::Reverse(call.amount.map(|amount| amount.value.to_bits())), call.site)
            });
            let sites = calls.iter().filter_map(|call| call.site);
            // Without amounts the sites are in order, so their repeats are adjacent.
            let sites: SmallVec<[Place; SITES]> = match amount {
                None => sites.dedup().collect(),
                Some(_) => sites.unique().collect(),
            };
            pieces.clear();
            pieces.push(Inline::words(match kind {
                CallKind::Inlined => "inlined",
                CallKind::NotInlined => "not inlined",
                CallKind::Called => "called",
                CallKind::Dispatched => "dispatched",
            }));
            for (index, site) in sites.iter().take(SITES).enumerate() {
                pieces.extend([
                    Inline::words(if index == 0 { " at " } else { ", " }),
                    page.place(*site),
                ]);
            }
            pieces.extend(
                (sites.len() > SITES)
                    .then(|| Inline::words(format!(" and {} more", sites.len() - SITES))),
            );
            if let Some(offsets) = offsets.get(&other) {
                let listed =
                    offsets.iter().take(SITES).map(|offset| format!("+{offset}")).join(", ");
                let more = offsets.len().saturating_sub(SITES);
                let more = if more > 0 { format!(" and {more} more") } else { String::new() };
                pieces.push(Inline::words(format!(" · offset {listed}{more}")));
            }
            let run = run.and_then(|run| report.routine(run).copy).unwrap_or_default();
            let cells = [
                Cell::Noted(
                    page.subject(other, Some(report.routine(caller))).plain(),
                    clip_name(run.as_str()),
                ),
                Cell::Spans(&pieces),
                Cell::Number(amount),
            ];
            table_row(&cells[..2 + usize::from(has_amounts)])
        });
        let rows = rows.collect_vec();
        let amounts = Column::number(if self.routines[0].kind() == Kind::Wasm {
            "Times per call"
        } else {
            "Recorded"
        });
        let columns = [Column::text("Name"), Column::text("How"), amounts];
        let columns = &columns[..2 + usize::from(has_amounts)];
        let is_short = self.routines[0].kind() == Kind::Wasm && !self.is_full;
        let open_rows = if is_short { 0 } else { OPEN_ROWS };
        self.overflow.bulk_table(noun, Rows { columns, rows: &rows }, open_rows)
    }
}

/// A lower bound if only some of the calls have an amount.
fn total(calls: &[&Call]) -> Option<Amount> {
    let sum = calls.iter().filter_map(|call| call.amount).reduce(Amount::plus)?;
    let is_whole = calls.iter().all(|call| call.amount.is_some());
    Some(if is_whole { sum } else { Amount { quality: Quality::AtLeast, ..sum } })
}
