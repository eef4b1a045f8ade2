//! Which wasm functions get a row and no page. A module has thousands, and most have only a size.

use std::cmp::Reverse;

use foldhash::HashSet;
use itertools::Itertools;

use super::mentions::Mentions;
use crate::analyze::Report;
use crate::model::{Metric, Routine, RoutineId};

/// So many of a module's largest functions get a page in any case.
pub const LARGEST: usize = 20;

/// Those that are not among the largest, have no hint, sample or finding, and are not reached from a
/// function with hints.
pub fn wasm_functions(report: &Report, mentions: &Mentions) -> HashSet<RoutineId> {
    let all = report.routines().filter_map(|(id, routine)| Some((routine.wasm()?.module, id)));
    let reached = reached_from_hints(report);
    let is_sampled = |routine: &Routine| routine.metrics.iter().any(|it| it.0.is_from_profile());
    let has_only_a_size = |id: &RoutineId| {
        !reached.contains(id) && !mentions.has_any(*id) && !is_sampled(report.routine(*id))
    };
    let bytes =
        |id: &RoutineId| report.routine(*id).metrics.value(Metric::CodeBytes).unwrap_or(0.0);
    let smaller = all.into_group_map().into_values().flat_map(|of_module| {
        of_module.into_iter().sorted_by_key(|id| Reverse(bytes(id) as u64)).skip(LARGEST)
    });
    smaller.filter(has_only_a_size).collect()
}

fn reached_from_hints(report: &Report) -> HashSet<RoutineId> {
    let hinted = report.routines().filter(|(_, routine)| {
        routine.wasm().is_some_and(|it| !it.hints.is_empty() || it.tiering.is_some())
    });
    let mut pending = hinted.map(|(id, _)| id).collect_vec();
    let mut reached: HashSet<RoutineId> = pending.iter().copied().collect();
    while let Some(caller) = pending.pop().map(|id| report.routine(id)) {
        let callees = caller
            .calls
            .iter()
            .filter_map(|call| report.find(call.callee.routine()?, Some(caller)));
        pending.extend(callees.filter(|callee| reached.insert(*callee)));
    }
    reached
}
