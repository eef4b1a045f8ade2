//! Where the time of a Julia run goes, by the user's lines.

use itertools::Itertools;

use super::costs::percent;
use super::{FindingView, Report};
use crate::model::{LineTime, Metric, RoutineId, Run};

/// A part of a line's time is named from this share of the run.
const LEAST_SHARE: f64 = 0.001;

/// A line, in the method that it is written in.
#[derive(Clone, Copy)]
pub struct CostlyLine {
    pub method: RoutineId,
    pub time: LineTime,
}

impl CostlyLine {
    /// "Of the run, it spends 8.4% on dispatch"
    pub fn parts(&self) -> Option<String> {
        let LineTime { dispatch, memory, waiting, .. } = self.time;
        let parts = [
            (dispatch, "dispatch"),
            (memory, "allocation and garbage collection"),
            (waiting, "waiting for a SpinLock"),
        ];
        let notable = parts.into_iter().filter(|(share, _)| *share >= LEAST_SHARE);
        let mut words =
            notable.map(|(share, spent_on)| format!("{} on {spent_on}", percent(share)));
        Some(words.join(", "))
            .filter(|it| !it.is_empty())
            .map(|it| format!("Of the run, it spends {it}"))
    }
}

impl Report {
    /// Of these routines, the costliest first. Each line has the library code that it calls, and no
    /// sample is in two lines.
    pub fn julia_lines(&self, routines: impl IntoIterator<Item = RoutineId>) -> Vec<CostlyLine> {
        let lines = routines.into_iter().flat_map(|method| {
            let times = self.routine(method).julia().into_iter().flat_map(|julia| &julia.times);
            times.map(move |time| CostlyLine { method, time: *time })
        });
        lines.sorted_by(|a, b| b.time.share.total_cmp(&a.time.share)).collect()
    }

    /// At most `runs` of those that have enough samples, each with its index and its lines.
    pub fn longest_julia_runs(&self, runs: usize) -> Vec<(usize, Vec<CostlyLine>)> {
        let wall = |run: &Run| run.metrics.value(Metric::WallTime).unwrap_or(0.0);
        let longest =
            self.runs.iter().enumerate().sorted_by(|a, b| wall(b.1).total_cmp(&wall(a.1)));
        let timed = longest.filter(|(_, run)| self.timed_runs.contains(&run.path));
        let with_lines = timed.take(runs).map(|(index, run)| {
            let own = self.routines().filter(|(_, routine)| routine.input == run.path);
            (index, self.julia_lines(own.map(|(id, _)| id)))
        });
        with_lines.collect()
    }

    pub fn findings_on(&self, line: &CostlyLine) -> impl Iterator<Item = &FindingView> {
        let here = (Some(line.method), Some(line.time.site));
        self.findings.iter().filter(move |finding| (finding.routine, finding.place) == here)
    }
}

/// A run's main figures, each after its label, with dots between them.
pub fn totals(run: &Run) -> String {
    let metrics = [
        Metric::WallTime,
        Metric::CpuTime,
        Metric::AllocBytes,
        Metric::GcTime,
        Metric::RunDispatches,
    ];
    let figure = |metric: Metric| Some(format!("{}: {}", metric.label(), run.metrics.get(metric)?));
    metrics.into_iter().filter_map(figure).join(" · ")
}
