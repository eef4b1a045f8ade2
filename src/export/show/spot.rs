//! A run's workloads and spots as text.

use itertools::Itertools;

use crate::analyze::Report;
use crate::analyze::costs::percent;
use crate::analyze::spots::Spot;
use crate::model::{Measure, Timing, Workload};
use crate::support::text::{compact, counted};

const CALLERS: usize = 5;
const SPOTS_IN_BRIEF: usize = 5;

/// For the end of `perfsite build` and `perfsite run`.
pub fn run_in_brief(report: &Report) -> Vec<String> {
    let mut lines = report.workloads().iter().map(workload).collect_vec();
    let Some((costs, first)) = report.costs().zip(report.spots.first()) else { return lines };
    lines.push(format!("Where the time goes, as shares of all {}:", costs.unit()));
    lines.extend(
        report.leading_spots().iter().take(SPOTS_IN_BRIEF).map(|it| format!("  {}", heading(it))),
    );
    lines.extend(first.place.map(|place| {
        format!("  For the callers, the evidence and the code: perfsite show {place}")
    }));
    lines
}

fn workload(workload: &Workload) -> String {
    let time =
        |figure: fn(&Timing) -> u64| Measure::Nanoseconds.show(workload.median(figure) as f64);
    let memory = Measure::Bytes.show(workload.median(|run| run.peak_bytes) as f64);
    let instructions =
        workload.instructions.map(|count| format!(", {} instructions", compact(count as f64)));
    format!(
        "Workload {}: {} elapsed, {} of CPU time, {memory} at most (median of {}){}",
        workload.name,
        time(|run| run.wall_ns),
        time(Timing::cpu_ns),
        counted(workload.timings.len(), "run"),
        instructions.unwrap_or_default()
    )
}

/// " 27% src/a.c:10: Loop in `walk` (limit: memory)"
pub fn heading(spot: &Spot) -> String {
    let place = spot.place.map_or(String::new(), |place| format!("{place}: "));
    let limit = spot.limit.map_or(String::new(), |limit| format!(" (limit: {})", limit.name()));
    format!("{:>5} {place}{}{limit}", percent(spot.share), spot.title)
}

pub fn in_full(spot: &Spot, report: &Report) -> Vec<String> {
    let mut details = spot.facts.iter().map(|fact| format!("{fact}.")).collect_vec();
    for caller in spot.callers.iter().take(CALLERS) {
        let calls = report.costs().and_then(|costs| caller.calls(costs));
        let calls = calls.map_or(String::new(), |calls| format!(", {calls}"));
        details.push(format!(
            "Comes from {} in {}: {}{calls}",
            caller.place,
            caller.written_in,
            caller.shown_share()
        ));
    }
    details.extend(spot.shares_of(report.workloads()).map(|shares| format!("Workloads: {shares}")));
    details.extend(report.verdict_at(spot).map(|verdict| format!("Compiler: {verdict}")));
    details.extend(spot.advice.iter().map(|advice| format!("Try: {advice}.")));
    [heading(spot)].into_iter().chain(details.iter().map(|line| format!("      {line}"))).collect()
}
