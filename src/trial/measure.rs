//! Measures the changed build against the unchanged one.

use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::interval::median_with_interval;
use super::output::{Expected, Output};
use super::tools;
use super::workspace::{Tree, Workspace};
use crate::model::{TrialOutcome, TrialResult, Yardstick};

/// Runs of the unchanged build that show what varies in its output.
const FIRST_RUNS: usize = 4;
/// A trial gets as many rounds as fit in this time, within these bounds.
const TIME_FOR_ROUNDS: Duration = Duration::from_secs(15);
const ROUNDS: [usize; 2] = [12, 60];
/// Where code happens to lie in memory moves its time by about this much.
const LEAST_TIME_CHANGE: f64 = 0.01;
const LEAST_COUNT_CHANGE: f64 = 0.001;

/// What is known of the unchanged build.
pub struct Reference {
    pub expected: Expected,
    /// Of one run.
    pub time: Duration,
    /// Its instructions in two runs, if those are the yardstick.
    counts: Option<[u64; 2]>,
}

impl Reference {
    pub fn take(workspace: &mut Workspace, yardstick: Yardstick) -> Result<Self> {
        workspace.bring(Tree::Unchanged)?;
        let way_out = "the workload does not run in the copy; name a program that the build makes";
        let (output, time) = run(workspace, Duration::MAX).context(way_out)?.context(way_out)?;
        let mut reference = Reference { expected: Expected::new(&output), time, counts: None };
        let status = reference.expected.status;
        // A shell gives these two for a program that it cannot find or run.
        let has_run = status.code().is_some_and(|code| code != 126 && code != 127);
        ensure!(
            has_run,
            "the workload ended with {status}; check it without perfsite\n{}",
            workspace.last_errors()
        );
        for _ in 1..FIRST_RUNS {
            reference.time = reference.time.min(reference.run_again(workspace)?);
        }
        if yardstick == Yardstick::Instructions {
            let count = || {
                let counted = tools::count_instructions(workspace, reference.limit())?;
                counted.with_context(|| {
                    format!(
                        "valgrind cannot run the workload; use --measure time\n{}",
                        workspace.last_errors()
                    )
                })
            };
            reference.counts = Some([count()?, count()?]);
        }
        Ok(reference)
    }

    /// A run that takes longer has hung.
    pub fn limit(&self) -> Duration {
        Duration::from_secs(5) + 10 * self.time
    }

    fn rounds(&self) -> usize {
        (TIME_FOR_ROUNDS.div_duration_f64(2 * self.time) as usize).clamp(ROUNDS[0], ROUNDS[1])
    }

    /// A guess at how long one trial's measurement takes.
    pub fn cost(&self) -> Duration {
        self.time * if self.counts.is_some() { 20 } else { 2 * self.rounds() as u32 }
    }

    fn run_again(&mut self, workspace: &mut Workspace) -> Result<Duration> {
        workspace.bring(Tree::Unchanged)?;
        let ran = run(workspace, self.limit() * 10)?;
        let (output, time) =
            ran.context("the workload hung with no change made; choose one that always ends")?;
        ensure!(
            self.expected.learn(&output),
            "the workload's exit status varies by itself; make it repeatable, for example by letting it overwrite its output\n{}",
            workspace.last_errors()
        );
        Ok(time)
    }

    pub fn compare(&mut self, workspace: &mut Workspace) -> Result<TrialResult> {
        let rounds = if self.counts.is_some() { 0 } else { self.rounds() };
        let mut ratios = Vec::new();
        // Round 0 fills the caches, and is not counted.
        for round in 0..=rounds {
            // Each goes first in every other round, so that neither gains from its place.
            let before = (round % 2 == 1).then(|| self.run_again(workspace)).transpose()?;
            workspace.bring(Tree::Changed)?;
            let (output, time) = match run(workspace, self.limit()) {
                Ok(Some(ran)) => ran,
                Ok(None) => {
                    return Ok(failed(format!(
                        "The workload hung, and was stopped after {} s.",
                        self.limit().as_secs()
                    )));
                }
                Err(_) => {
                    return workspace
                        .interrupt
                        .check()
                        .map(|()| failed("The workload could not be started."));
                }
            };
            let unchanged = before.map_or_else(|| self.run_again(workspace), Ok)?;
            ratios.extend((round > 0).then(|| time.div_duration_f64(unchanged) - 1.0));
            if self.expected.difference(&output).is_some() {
                return self.changed_output(&output, workspace);
            }
        }

        match self.counts {
            Some(counts) => self.by_count(counts, workspace),
            None => Ok(by_time(ratios)),
        }
    }

    /// A line such as the time of day may vary only now and then, so the unchanged build gets more
    /// chances to show that. If it does, the trial starts again.
    fn changed_output(
        &mut self,
        output: &Output,
        workspace: &mut Workspace,
    ) -> Result<TrialResult> {
        for _ in 0..FIRST_RUNS {
            self.run_again(workspace)?;
        }
        match self.expected.difference(output) {
            Some(difference) => {
                Ok(TrialResult::unmeasured(TrialOutcome::ChangedOutput, difference))
            }
            None => self.compare(workspace),
        }
    }

    fn by_count(
        &self,
        [first, second]: [u64; 2],
        workspace: &mut Workspace,
    ) -> Result<TrialResult> {
        workspace.bring(Tree::Changed)?;
        let Some(count) = tools::count_instructions(workspace, self.limit())? else {
            return Ok(failed("valgrind could not run the workload to its end."));
        };
        let unchanged = first.midpoint(second) as f64;
        let change = count as f64 / unchanged - 1.0;
        // Threads and random seeds make even a count vary.
        let noise = LEAST_COUNT_CHANGE.max(3.0 * first.abs_diff(second) as f64 / unchanged);
        Ok(measured(change, change.abs() > noise, None))
    }
}

/// `None` if it hung.
fn run(workspace: &Workspace, limit: Duration) -> Result<Option<(Output, Duration)>> {
    let ended = workspace.run(&[], limit)?;
    let output = ended.status.map(|status| Output::read(&workspace.file("output"), status));
    Ok(output.transpose()?.map(|output| (output, ended.time)))
}

fn by_time(ratios: Vec<f64>) -> TrialResult {
    let (change, [low, high]) = median_with_interval(ratios);
    let is_real = (high < 0.0 || low > 0.0) && change.abs() >= LEAST_TIME_CHANGE;
    measured(change, is_real, Some([low, high]))
}

fn measured(change: f64, is_real: bool, interval: Option<[f64; 2]>) -> TrialResult {
    let outcome = match (is_real, change < 0.0) {
        (false, _) => TrialOutcome::Same,
        (true, true) => TrialOutcome::Faster,
        (true, false) => TrialOutcome::Slower,
    };
    TrialResult { outcome, change: Some(change), interval, detail: None, log: None }
}

pub fn failed(why: impl Into<String>) -> TrialResult {
    TrialResult::unmeasured(TrialOutcome::Failed, why)
}
