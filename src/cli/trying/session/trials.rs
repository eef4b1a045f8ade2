//! Makes one trial, tells of it, and keeps it if it is worth that.

use std::time::Instant;

use anyhow::Result;

use super::{OUT_OF_TIME, Session};
use crate::model::{Trial, TrialResult};
use crate::trial::{Change, Combination, IsEnough};

impl Session<'_> {
    /// Tries each alone, and then together with the best so far.
    pub(super) fn try_each(&mut self, changes: Vec<Change>) -> Result<()> {
        self.waiting += changes.len();
        for change in changes {
            self.waiting -= 1;
            self.try_alone(change)?;
            if let Some(combination) = self.search.with_latest() {
                self.try_combination(combination)?;
            }
        }
        Ok(())
    }

    /// The search goes on from one that is enough.
    pub(super) fn try_combination(&mut self, combination: Combination) -> Result<()> {
        let gain = self.try_together(&combination.change, &|it| combination.is_enough(it))?;
        if let Some(gain) = gain {
            self.search.accept(combination, gain);
        }
        Ok(())
    }

    pub(super) fn try_alone(&mut self, change: Change) -> Result<()> {
        let Some(trial) = self.measure(&change, &|_| true)? else { return Ok(()) };
        let result = self.keep(trial, &change)?;
        if self.search.add(&change, &result) {
            self.make_best(&change)?;
        }
        self.singles.push(change);
        Ok(())
    }

    /// Only a combination that is enough is kept, and it is then the best. Returns its change.
    pub(super) fn try_together(
        &mut self,
        change: &Change,
        is_enough: IsEnough,
    ) -> Result<Option<f64>> {
        let gain = self.keep_if_enough(change, is_enough)?;
        if gain.is_some() {
            self.make_best(change)?;
        }
        Ok(gain)
    }

    pub(super) fn keep_if_enough(
        &mut self,
        change: &Change,
        is_enough: IsEnough,
    ) -> Result<Option<f64>> {
        let Some(trial) = self.measure(change, is_enough)? else { return Ok(None) };
        if trial.gain().is_none() {
            let figure = trial.result.change.map(|change| format!("{:+.1}%", 100.0 * change));
            let outcome = figure.unwrap_or_else(|| trial.headline());
            let was_measured = trial.result.change.is_some();
            let why =
                if was_measured { ", since it does not clearly beat the best so far" } else { "" };
            self.terminal.tell(&format!("  {outcome}. It is not kept{why}."));
            self.bench.take_messages();
            return Ok(None);
        }
        self.keep(trial, change)?;
        Ok(self.log.trials.last().and_then(Trial::gain))
    }

    /// `None` if the time that is left could not be enough.
    fn measure(&mut self, change: &Change, is_enough: IsEnough) -> Result<Option<Trial>> {
        if Instant::now() + self.bench.cost(change) > self.deadline() {
            self.note(OUT_OF_TIME);
            return Ok(None);
        }
        self.terminal.trials(self.begun, self.begun + 1 + self.waiting);
        self.begun += 1;
        self.terminal.tell(&format!("[{}] {}", self.begun, change.title()));
        self.bench.run(change, &self.sources, is_enough).map(Some)
    }

    /// Stores a trial at once, and then measures the price of a gain.
    fn keep(&mut self, mut trial: Trial, change: &Change) -> Result<TrialResult> {
        if change.has_flags() {
            trial.sources.extend(self.sources.digests(self.hot_files.iter().copied()));
        }
        let trial = self.log.add(trial)?;
        self.terminal.tell(format!("  {}. {}", trial.headline(), trial.evidence()).trim_end());
        self.bench.take_messages().iter().for_each(|line| self.terminal.tell(line));
        let result = trial.result.clone();
        if trial.gain().is_some() {
            // A gain that is not priced in time must still become the best.
            trial.price = self.bench.price(change, &self.sources).ok();
            self.log.save()?;
        }
        Ok(result)
    }

    /// A combination that is no longer the best leaves the results.
    fn make_best(&mut self, change: &Change) -> Result<()> {
        if let Some(earlier) = self.best.replace(change.clone()) {
            self.log
                .trials
                .retain(|trial| !(trial.is_combination() && trial.remedy == earlier.title()));
            self.beaten.extend((earlier.plans.len() > 1).then_some(earlier));
        }
        self.bench.keep_as_best()?;
        self.bench.stop_at(self.deadline());
        Ok(())
    }
}
