//! What follows the search: the best gain is timed, the prices are completed, and the gain is explained.

use anyhow::Result;

use super::Session;
use crate::analyze::{Report, tried};
use crate::cli::args::Skipped;
use crate::cli::trying::reports;
use crate::model::{CompilerKind, Trial, TrialMeasure, TrialOutcome};
use crate::trial::Change;

impl Session<'_> {
    fn trial_of_best(&mut self) -> Option<&mut Trial> {
        let position = self.position_of(self.best.as_ref()?)?;
        self.log.trials.get_mut(position)
    }

    /// Where the log has its trial.
    fn position_of(&self, change: &Change) -> Option<usize> {
        let (title, patch) = (change.title(), change.patch(&self.sources));
        self.log.trials.iter().position(|trial| trial.remedy == title && trial.patch == patch)
    }

    /// The unchanged build is timed only now, so that no trial had to wait for that.
    pub(super) fn complete_prices(&mut self) -> Result<()> {
        for trial in &mut self.log.trials {
            let Some(price) = &mut trial.price else { continue };
            let plain = self.bench.plain_build_ns(&self.sources)?;
            let is_same_build = trial.patch.is_none() && price.build_ns[1].is_none();
            price.build_ns = [plain, if is_same_build { plain } else { price.build_ns[1] }];
        }
        Ok(())
    }

    pub(super) fn explain_best(&mut self) -> Result<()> {
        let Some(best) = self
            .best
            .clone()
            .filter(|best| best.changes_the_build() && self.bench.does_fixed_work())
        else {
            return Ok(());
        };
        self.terminal.tell("Comparing the best build with the unchanged one");
        let compare = |session: &mut Self| session.compare_with_unchanged(&best);
        let Some(report) = self.unless_it_fails("The best gain is not explained", compare)? else {
            return Ok(());
        };
        if let Some(trial) = self.trial_of_best() {
            let is_counted = trial.measure == TrialMeasure::Instructions;
            let gain = trial.gain().filter(|_| is_counted && best.flags().preload.is_some());
            trial.places = tried::places_of_gain(&report);
            trial.places.extend(gain.and_then(|gain| tried::place_of_allocator(&report, gain)));
            trial.places.sort_by(|a, b| b.change.abs().total_cmp(&a.change.abs()));
        }
        self.log.save()?;
        if best.training().is_some() && !self.skips(Skipped::Edits) {
            self.try_inlining(&report)?;
        }
        Ok(())
    }

    fn compare_with_unchanged(&mut self, best: &Change) -> Result<Report> {
        if self.unchanged.is_none() {
            self.record()?;
        }
        // Samples cannot be compared place by place.
        if self.unchanged.as_ref().is_some_and(|summary| summary.workloads.is_empty()) {
            self.unchanged =
                Some(reports::read(self.bench.count_recorded()?, None, self.settings)?.summary);
        }
        let recording = self.bench.record_best(best, &self.sources)?;
        reports::read(recording, self.unchanged.clone(), self.settings)
    }

    /// Tries as edits what PGO inlined, for those who cannot ship PGO.
    fn try_inlining(&mut self, report: &Report) -> Result<()> {
        let is_gcc = self.bench.build.as_ref().is_some_and(|it| it.compiler == CompilerKind::Gcc);
        let mut gains = Vec::new();
        for need in tried::inlining_needs(report, is_gcc) {
            for mut plan in need.plans(&self.sources) {
                let earlier =
                    self.singles.iter().find(|it| it.plans[0].does_the_same_as(&plan)).cloned();
                plan.title += ", as PGO did";
                let change = earlier.clone().unwrap_or(Change::of(plan));
                if earlier.is_none() {
                    self.try_alone(change.clone())?;
                }
                let trial = self.log.trials.iter().find(|trial| trial.remedy == change.title());
                gains.extend(trial.and_then(Trial::gain).map(|gain| (change, gain)));
            }
        }
        let best_alone = gains.iter().map(|(_, gain)| *gain).fold(0.0, f64::min);
        if let Some(all) =
            Change::together(gains.iter().map(|(change, _)| change)).filter(|_| gains.len() > 1)
        {
            self.keep_if_enough(&all, &|result| {
                result.interval.map(|it| it[1]).or(result.change) < Some(best_alone)
            })?;
        }
        Ok(())
    }

    /// Instructions can fall while time does not. If the best is slower, the runner-up is built again.
    pub(super) fn time_best(&mut self) -> Result<()> {
        while self.best.is_some() && self.bench.measure() == TrialMeasure::Instructions {
            self.terminal.tell("Timing the best build against the unchanged one");
            let result = self.bench.time_best()?;
            let is_slower = result.outcome == TrialOutcome::Slower;
            if let Some(trial) = self.trial_of_best() {
                trial.add_time(result);
            }
            if !is_slower {
                break;
            }
            self.best = None;
            if let Some(runner_up) = self.take_runner_up() {
                self.try_again(&runner_up)?;
            }
        }
        Ok(())
    }

    /// The last combination that was the best, or else the largest gain that is left.
    fn take_runner_up(&mut self) -> Option<Change> {
        let gain = |change: &Change| self.log.trials[self.position_of(change)?].gain();
        let gains = self.singles.iter().filter_map(|change| Some((change, gain(change)?)));
        let largest = gains.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(change, _)| change.clone());
        self.beaten.pop().or(largest)
    }

    /// The new trial replaces the change's earlier one, and a gain becomes the best.
    fn try_again(&mut self, change: &Change) -> Result<()> {
        let earlier = self.position_of(change);
        if let (Some(_), Some(earlier)) = (self.try_together(change, &|_| true)?, earlier) {
            self.log.trials.remove(earlier);
        }
        Ok(())
    }
}
