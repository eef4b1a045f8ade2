//! Measures the changed build against the unchanged one.

use std::time::Duration;

use anyhow::{Result, anyhow};
use itertools::Itertools;

use super::code::Programs;
use super::reference::Reference;
use super::runner::{RunOptions, Runner};
use super::workspace::Tree;
use super::{diagnosis, tools, verdict};
use crate::model::{TrialMeasure, TrialOutcome, TrialResult};

/// A series gets as many rounds as fit in this time, within these bounds. It ends at the lower one if
/// that has shown a clear change.
const TIME_FOR_ROUNDS: Duration = Duration::from_secs(15);
const ROUNDS: [usize; 2] = [12, 60];
/// Counts of the unchanged build that show whether its count is steady.
const FIRST_COUNTS: usize = 4;
/// Those counts vary a little with random seeds. A change must be this many times their spread.
const SPREADS: f64 = 10.0;
/// How often a trial starts again because more of the result turned out to vary by itself.
const RESTARTS: usize = 3;

/// A figure, or the result of a trial that ended before there was one.
type Measured<T> = Result<T, TrialResult>;

/// Whether a gain is large enough to be worth a second look.
pub type IsEnough<'e> = &'e dyn Fn(&TrialResult) -> bool;

pub struct Meter {
    pub measure: TrialMeasure,
    pub reference: Reference,
    /// `None` unless instructions are measured, and are nearly the same in every run.
    steady_count: Option<SteadyCount>,
    /// Where the last changed run's output first differed: the unchanged build's line, and its own.
    pub unequal_lines: Option<[String; 2]>,
}

#[derive(Clone, Copy)]
struct SteadyCount {
    unchanged: f64,
    /// A smaller relative change does not count.
    least_change: f64,
}

impl SteadyCount {
    fn of(counts: &[f64]) -> Option<Self> {
        let (least, most) = counts.iter().copied().minmax().into_option()?;
        let least_change =
            verdict::least_change(TrialMeasure::Instructions).max(SPREADS * (most / least - 1.0));
        (least_change <= verdict::WIDEST_SAME)
            .then_some(SteadyCount { unchanged: least.midpoint(most), least_change })
    }

    /// Whether two counts are so close that their difference could not pass for a change.
    fn agree(self, first: f64, second: f64) -> bool {
        (first / second - 1.0).abs() <= 2.0 * self.least_change / SPREADS
    }
}

impl Meter {
    /// A workload with a harness is measured by time, whatever is `wanted`.
    pub fn new(runner: &mut Runner, wanted: TrialMeasure) -> Result<Self> {
        let reference = Reference::take(runner)?;
        let measure = if runner.harness.is_some() { TrialMeasure::Time } else { wanted };
        let mut meter = Meter { measure, reference, steady_count: None, unequal_lines: None };
        if measure == TrialMeasure::Instructions {
            let counts: Vec<f64> =
                (0..FIRST_COUNTS).map(|_| meter.unchanged(runner)).try_collect()?;
            meter.steady_count = SteadyCount::of(&counts);
        }
        Ok(meter)
    }

    /// A sentence, if instructions are measured and must be counted many times.
    pub fn unsteady_count(&self) -> Option<String> {
        let is_unsteady = self.measure == TrialMeasure::Instructions && self.steady_count.is_none();
        is_unsteady.then(|| format!(
            "The workload's instructions vary by themselves, as with threads or a random seed, so a trial takes at least {} runs under valgrind. Make it repeatable, or use --measure time.",
            2 * ROUNDS[0]
        ))
    }

    fn rounds_by_time(&self) -> usize {
        let fitting = TIME_FOR_ROUNDS.div_duration_f64(2 * self.reference.time) as usize;
        fitting.clamp(ROUNDS[0], ROUNDS[1])
    }

    /// A guess at the least time that one trial's measurement takes.
    pub fn cost(&self) -> Duration {
        const VALGRIND_SLOWDOWN: u32 = 20;
        let runs = if self.steady_count.is_some() { 1 } else { 2 * ROUNDS[0] as u32 };
        let slowdown = if self.measure == TrialMeasure::Time { 1 } else { VALGRIND_SLOWDOWN };
        self.reference.time * runs * slowdown
    }

    /// The most that [`Meter::by_time`] takes.
    pub fn cost_by_time(&self) -> Duration {
        4 * self.rounds_by_time() as u32 * self.reference.time
    }

    /// Compares by time, although the trials count instructions.
    pub fn by_time(&mut self, runner: &mut Runner) -> Result<TrialResult> {
        let own = (self.measure, self.steady_count);
        (self.measure, self.steady_count) = (TrialMeasure::Time, None);
        let result = self.compare(runner, &|_| true);
        (self.measure, self.steady_count) = own;
        result
    }

    /// A gain that is not enough is returned as `Same`.
    pub fn compare(&mut self, runner: &mut Runner, is_enough: IsEnough) -> Result<TrialResult> {
        for _ in 0..RESTARTS {
            let result = self.compare_once(runner, is_enough)?;
            let is_changed = result.outcome == TrialOutcome::ChangedOutput;
            if !is_changed || !self.reference.finds_more_that_varies(runner)? {
                return Ok(result);
            }
        }
        self.compare_once(runner, is_enough)
    }

    fn compare_once(&mut self, runner: &mut Runner, is_enough: IsEnough) -> Result<TrialResult> {
        // This run also fills the caches.
        if let Err(result) = self.run_changed(runner)? {
            return Ok(result);
        }
        if let Some(steady) = self.steady_count
            && let Some(result) = self.by_steady_count(steady, runner, is_enough)?
        {
            return Ok(result);
        }
        let first = unless_too_small(self.series(runner)?, is_enough);
        if first.outcome != TrialOutcome::Faster {
            return Ok(first);
        }
        for tree in [Tree::Unchanged, Tree::Changed] {
            let trees = runner.trees()?;
            trees.bring(tree)?;
            trees.renew(&Programs::under(&trees.stage).files)?;
        }
        Ok(unless_too_small(verdict::confirmed(self.series(runner)?), is_enough))
    }

    /// `None` if a gain's two counts are not the same when they are taken again.
    fn by_steady_count(
        &mut self,
        steady: SteadyCount,
        runner: &mut Runner,
        is_enough: IsEnough,
    ) -> Result<Option<TrialResult>> {
        let changed = match self.changed(runner)? {
            Ok(count) => count,
            Err(result) => return Ok(Some(result)),
        };
        let result = unless_too_small(
            verdict::of_steady(changed / steady.unchanged - 1.0, steady.least_change),
            is_enough,
        );
        if result.outcome != TrialOutcome::Faster {
            return Ok(Some(result));
        }
        let is_confirmed = steady.agree(steady.unchanged, self.unchanged(runner)?)
            && self.changed(runner)?.is_ok_and(|again| steady.agree(changed, again));
        Ok(is_confirmed.then_some(result))
    }

    fn series(&mut self, runner: &mut Runner) -> Result<TrialResult> {
        let mut changes = Vec::new();
        let rounds =
            if self.measure == TrialMeasure::Time { self.rounds_by_time() } else { ROUNDS[0] };
        while changes.len() < rounds {
            if changes.len() == ROUNDS[0] {
                let so_far = verdict::of_series(changes.clone(), self.measure);
                if verdict::is_clear(&so_far) {
                    return Ok(so_far);
                }
            }
            // Chance decides which goes first, so that no rhythm of the machine can favour one.
            let before = fastrand::bool().then(|| self.unchanged(runner)).transpose()?;
            let changed = match self.changed(runner)? {
                Ok(figure) => figure,
                Err(result) => return Ok(result),
            };
            let unchanged = before.map_or_else(|| self.unchanged(runner), Ok)?;
            changes.push(changed / unchanged - 1.0);
        }
        Ok(verdict::of_series(changes, self.measure))
    }

    /// The seconds or the instructions of one run.
    fn unchanged(&mut self, runner: &mut Runner) -> Result<f64> {
        if self.measure == TrialMeasure::Time {
            return Ok(self.reference.run_again(runner)?.0.seconds);
        }
        let count = tools::count_instructions(runner, Tree::Unchanged, self.reference.limit())?;
        count.map_err(|why| {
            let errors = diagnosis::last_errors(runner);
            anyhow!("cannot count the instructions, so use --measure time: {why}\n{errors}")
        })
    }

    fn changed(&mut self, runner: &mut Runner) -> Result<Measured<f64>> {
        if self.measure == TrialMeasure::Time {
            return self.run_changed(runner);
        }
        let count = tools::count_instructions(runner, Tree::Changed, self.reference.limit())?;
        Ok(count.map_err(|why| failed(format!("{}.", why.lines().next().unwrap_or_default()))))
    }

    /// Runs the changed build, and compares its result.
    fn run_changed(&mut self, runner: &mut Runner) -> Result<Measured<f64>> {
        let limit = self.reference.limit();
        let Ok(run) = runner.run(Tree::Changed, RunOptions::plain(limit)) else {
            runner.may_go_on()?;
            return Ok(Err(failed("The workload could not be started.")));
        };
        if run.ended.status.is_none() {
            let why = format!("The workload hung, and was stopped after {} s.", limit.as_secs());
            return Ok(Err(failed(why)));
        }
        Ok(match self.reference.difference(&run)? {
            Some(how) => {
                self.unequal_lines = self.reference.expected.unequal_lines(&run.outputs);
                Err(TrialResult::unmeasured(TrialOutcome::ChangedOutput, how))
            }
            None => Ok(run.seconds),
        })
    }
}

fn unless_too_small(result: TrialResult, is_enough: IsEnough) -> TrialResult {
    let is_too_small = result.outcome == TrialOutcome::Faster && !is_enough(&result);
    TrialResult {
        outcome: if is_too_small { TrialOutcome::Same } else { result.outcome },
        ..result
    }
}

pub fn failed(why: impl Into<String>) -> TrialResult {
    TrialResult::unmeasured(TrialOutcome::Failed, why)
}
