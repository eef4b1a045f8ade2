//! What both JSON formats say about a comparison: `changes`, `compared` and `left_out`.

use itertools::Itertools;
use serde_json::{Value, json};

use super::costs;
use super::metrics::Metric;
use crate::analyze::Report;
use crate::analyze::compare::left_out::LeftOut;
use crate::analyze::compare::runs::{CostChange, WorkloadChange};
use crate::analyze::compare::{Figure, Owner, Profiles};
use crate::analyze::summary::RoutineEntry;

/// `None` without a baseline.
pub fn of<'f>(
    report: &Report,
    figures: impl Iterator<Item = &'f Figure>,
    places: &[(&WorkloadChange, &CostChange)],
) -> Option<Value> {
    let changes = report.changes.as_ref()?;
    let metrics = figures.map(|figure| {
        let (routine, run) = match figure.owner {
            Owner::Routine(id) => (Some(&changes.after.routines[id.0]), None),
            Owner::Run(index) => (None, Some(report.runs[index].path)),
            Owner::Profile => (None, None),
        };
        json!({
            "routine": routine.map(|routine| routine.name),
            "target": routine.and_then(|routine| routine.target),
            "run": run,
            "metric": figure.metric.name(),
            "before": Metric::of(figure.before),
            "after": Metric::of(figure.after),
        })
    });
    let earlier = |indices: &[usize]| {
        indices.iter().map(|&index| routine(&changes.before.routines[index])).collect_vec()
    };
    let not_compared = changes.not_compared.after.iter().map(|&rank| {
        let finding = &changes.after.findings[rank];
        json!({
            "rule": finding.rule,
            "routine": changes.after.holder(finding).map(|routine| routine.name),
            "file": finding.place.map(|place| place.file),
            "line": finding.place.map(|place| place.line),
        })
    });
    let moved =
        changes.profiles().into_iter().flat_map(Profiles::moved_loops).filter_map(|(sides, _)| {
            let named = sides.after.or(sides.before)?;
            Some(json!({
                "routine": named.routine,
                "file": named.place.file,
                "line": named.place.line,
                "before": sides.before.map(|it| it.share),
                "after": sides.after.map(|it| it.share),
            }))
        });
    let mut all = json!({
    "notices": changes.notices,
    "metrics": metrics.collect_vec(),
    "added": changes.added.iter().map(|id| routine(&changes.after.routines[id.0])).collect_vec(),
    "removed": earlier(&changes.removed),
    "not_in_this_build": earlier(&changes.absent),
    });
    if !changes.not_compared.after.is_empty() {
        all["not_compared"] = not_compared.collect();
    }
    if !changes.workloads.is_empty() {
        all["workloads"] = costs::workloads_as_json(changes);
        all["costs"] = costs::places_as_json(places, changes);
    }
    if changes.profiles().is_some() {
        all["loops"] = moved.collect();
    }
    Some(all)
}

/// How many of the baseline's routines were compared. `None` without a baseline.
pub fn compared(report: &Report) -> Option<Value> {
    let coverage = &report.changes.as_ref()?.coverage;
    Some(json!({ "routines": coverage.compared, "of": coverage.routines }))
}

pub fn left_out(entry: &LeftOut) -> Value {
    json!({
        "reason": entry.reason.name(),
        "routine": entry.name,
        "file": entry.place.map(|place| place.file),
        "line": entry.place.map(|place| place.line).filter(|&line| line > 0),
        "message": format!("{}.", entry.message()),
        "fails": entry.fails,
    })
}

fn routine(routine: &RoutineEntry) -> Value {
    json!({
        "kind": routine.kind.name(),
        "name": routine.name,
        "target": routine.target,
        "file": routine.place.map(|place| place.file),
    })
}
