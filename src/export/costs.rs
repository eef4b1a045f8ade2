//! The change in the workloads' cost, as text for a terminal and as JSON.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::analyze::compare::runs::{CostChange, TimeChange, WorkloadChange};
use crate::analyze::compare::{Both, Changes, Side};
use crate::support::text::{compact, counted};

/// The whole run, before and after.
pub fn whole_run(changes: &Changes) -> Vec<String> {
    let of_workloads = changes.measured().flat_map(|(name, workload)| {
        let figures = workload.figures().into_iter().map(|(figure, values, change)| {
            format!("  {figure:<18}{} → {}: {change}", values.before, values.after)
        });
        let caveat = workload.caveat().map(|caveat| format!("  {caveat}"));
        [format!("Workload {name}, before and now:")].into_iter().chain(figures).chain(caveat)
    });
    of_workloads.chain(changes.verdict_of_profiles()).collect()
}

/// A line for each of the first `most` places. It starts with the place, as a compiler's does.
pub fn places(
    costs: &[(&WorkloadChange, &CostChange)],
    most: usize,
    changes: &Changes,
) -> Vec<String> {
    let lines = costs.iter().take(most).map(|(workload, cost)| {
        let place = cost.place().map_or(String::new(), |place| format!("{place}: "));
        let name = changes.name_among_several(workload).map(|name| format!(" in {name}"));
        let (figures, cause) = (cost.figures(), cost.cause.name());
        format!("{place}{figures}{}: {} [{cause}]", name.unwrap_or_default(), cost.message())
    });
    let more =
        (costs.len() > most).then(|| format!("and {}", counted(costs.len() - most, "more place")));
    lines.chain(more).collect()
}

/// The machine code of a place, before and after, with how often each instruction ran.
pub fn diff(workload: &WorkloadChange, cost: &CostChange, changes: &Changes) -> Vec<String> {
    let parts = cost.code.iter().filter_map(|(heading, blocks)| {
        let lines = changes.diff(workload, blocks)?;
        if lines.iter().all(|line| line.zip().is_some()) {
            return Some(vec![format!("{heading}: the same machine code")]);
        }
        let lines = lines.into_iter().filter_map(|line| {
            let (side, instruction) = line.latest()?;
            let mark = match side {
                _ if line.zip().is_some() => ' ',
                Side::Before => '-',
                Side::After => '+',
            };
            let Both { before, after } =
                line.map(|it| it.map_or(String::new(), |it| compact(it.executed as f64)));
            Some(format!("{before:>9} {after:>9} {mark} {}", instruction.text))
        });
        Some(
            [format!("{heading}, with the runs before and now:")]
                .into_iter()
                .chain(lines)
                .collect(),
        )
    });
    parts.flatten().collect()
}

/// `changes.workloads`
pub fn workloads_as_json(changes: &Changes) -> Value {
    let figures = changes.measured().flat_map(|(name, workload)| {
        let figure = |metric: &str, values: Both<f64>| {
            json!({ "name": name, "metric": metric, "before": values.before as u64, "after": values.after as u64 })
        };
        let time = |metric: &str, time: TimeChange| {
            let mut figure = figure(metric, time.medians);
            figure["doubt"] = ((time.doubts.before + time.doubts.after) as u64).into();
            figure["outcome"] = time.outcome().into();
            figure["message"] = time.words().into();
            figure
        };
        let instructions = workload.instructions.map(|totals| figure("instructions", totals));
        let times = [time("cpu_ns", workload.cpu_time), time("wall_ns", workload.elapsed)];
        instructions.into_iter().chain(times).chain([figure("peak_bytes", workload.peak_bytes)])
    });
    figures.collect()
}

/// `changes.costs`
pub fn places_as_json(costs: &[(&WorkloadChange, &CostChange)], changes: &Changes) -> Value {
    let places = costs.iter().map(|(workload, cost)| {
        let holders = cost.routines.iter().map(|id| changes.after.routines[id.0].name);
        json!({
            "workload": workload.name,
            "routine": cost.name,
            "file": cost.line.map(|(_, place)| place.file),
            "line": cost.line.map(|(_, place)| place.line),
            "before": cost.executed.before as u64,
            "after": cost.executed.after as u64,
            "cause": cost.cause.name(),
            "message": cost.message(),
            "callee": cost.callee,
            "asked_at": cost.asker.filter(|(side, _)| *side == Side::After).map(|(_, place)| json!({ "file": place.file, "line": place.line })),
            "compiled_in": holders.unique().collect_vec(),
        })
    });
    places.collect()
}
