//! The order of the trials. The likeliest gains come first, since the time may run out.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use itertools::Itertools;
use ustr::Ustr;

use super::log::Log;
use super::reports;
use crate::analyze::summary::Summary;
use crate::analyze::{Report, tried};
use crate::cli::args::{Skipped, TryArgs};
use crate::cli::terminal::Terminal;
use crate::config::Settings;
use crate::model::{CompilerKind, Trial, TrialMeasure, TrialResult};
use crate::remedy::{Setting, Sources};
use crate::trial::{Bench, Change, OutOfTime, Search};

/// These need no profile, and so are tried before the build with records.
const FIRST: [(Setting, Skipped); 2] = [(Setting::Pgo, Skipped::Pgo), (Setting::Lto, Skipped::Lto)];
const ALLOCATOR: [(Setting, Skipped); 1] = [(Setting::Allocator, Skipped::Allocator)];
const LATER: [(Setting, Skipped); 3] = [
    (Setting::O3, Skipped::O3),
    (Setting::CodegenUnits, Skipped::CodegenUnits),
    (Setting::Cpu, Skipped::Cpu),
];
/// Another allocator is tried if the build's own has this share of the run.
const ALLOCATORS_SHARE: f64 = 0.03;
/// At most this part of the time is held back, to explain the best gain and to confirm it by time.
const CLOSING_PART: f64 = 0.25;

const NO_EDITS: &str =
    "No finding has both 0.5% of the run and a remedy that can be applied by a machine.";
const NO_COMPILER: &str = "No optimizing clang, GCC or rustc was seen in the build, so no setting of the whole build was tried.";
const OUT_OF_TIME: &str = "The time ran out before all was tried. Give more with --minutes N.";

pub struct Session<'s> {
    args: &'s TryArgs,
    settings: &'s Settings,
    terminal: &'s Terminal,
    sources: Sources,
    bench: Bench,
    log: &'s mut Log,
    search: Search,
    /// The bench keeps its build.
    best: Option<Change>,
    /// Of the unchanged build with records.
    unchanged: Option<Arc<Summary>>,
    /// A trial of flags is about these too.
    hot_files: Vec<Ustr>,
    /// Every change that was tried alone.
    singles: Vec<Change>,
    /// How many trials were begun, and how many more are known to come.
    begun: usize,
    waiting: usize,
    /// Of the step that is being taken, and of all.
    deadline: Instant,
    end: Instant,
}

impl<'s> Session<'s> {
    pub fn new(
        args: &'s TryArgs,
        settings: &'s Settings,
        terminal: &'s Terminal,
        sources: Sources,
        bench: Bench,
        log: &'s mut Log,
        end: Instant,
    ) -> Self {
        log.notes = bench.notes();
        log.flags = bench.build.iter().flat_map(|build| build.distinct_flags()).collect();
        Session {
            search: Search::new(bench.measure()),
            args,
            settings,
            terminal,
            sources,
            bench,
            log,
            best: None,
            unchanged: None,
            hot_files: Vec::new(),
            singles: Vec::new(),
            begun: 0,
            waiting: 0,
            deadline: end,
            end,
        }
    }

    /// With a `patch` of the user's, nothing else is tried.
    pub fn run(mut self, patch: Option<Change>) -> Result<()> {
        let [explaining, timing] = self.bench.closing_costs();
        self.until(explaining + timing, |session| match patch {
            Some(patch) => session.try_each(vec![patch]),
            None => session.try_remedies(),
        })?;
        self.until(timing, Self::complete_prices)?;
        self.until(timing, Self::explain_best)?;
        self.until(Duration::ZERO, Self::time_best)?;
        self.bench.notes().into_iter().for_each(|note| self.note(note));
        Ok(())
    }

    /// Takes a step, and stops it when only the time that is `held_back` is left.
    fn until(
        &mut self,
        held_back: Duration,
        step: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.deadline = self.end - held_back.min(self.args.minutes.mul_f64(CLOSING_PART));
        self.bench.stop_at(self.deadline);
        match step(self) {
            Err(error) if error.is::<OutOfTime>() => self.note(OUT_OF_TIME),
            outcome => outcome?,
        }
        Ok(())
    }

    fn note(&mut self, sentence: impl Into<String>) {
        let sentence = sentence.into();
        if !self.log.notes.contains(&sentence) {
            self.log.notes.push(sentence);
        }
    }

    fn skips(&self, remedies: Skipped) -> bool {
        self.args.skip.contains(&remedies)
    }

    fn try_remedies(&mut self) -> Result<()> {
        let (first, later) = (self.changes_of(&FIRST)?, self.changes_of(&LATER)?);
        // Where the build or the workload may be useless, the records must show otherwise first.
        let is_promising = self.bench.runs_own_program() && !(first.is_empty() && later.is_empty());
        let checked = (!is_promising).then(|| self.record()).transpose()?;
        checked.iter().try_for_each(reports::check)?;
        if self.bench.build.is_none() && !self.skips(Skipped::Settings) {
            self.note(NO_COMPILER);
        }
        if let Some(likeliest) = Change::together(first.iter()).filter(|_| first.len() > 1) {
            self.waiting = first.len() + later.len();
            let gain = self.try_together(&likeliest, &|_| true)?;
            self.search.start_from(&first, gain);
        }
        self.waiting = later.len();
        self.try_each(first)?;

        let report = match checked {
            Some(report) => Some(report),
            None => self.unless_it_fails("No edit and no allocator was tried", Self::record)?,
        };
        let allocators_share = report.as_ref().and_then(|it| Some(it.costs()?.allocators_share()));
        let mut changes = match allocators_share >= Some(ALLOCATORS_SHARE) {
            true => self.changes_of(&ALLOCATOR)?,
            false => Vec::new(),
        };
        changes.extend(later);
        if let Some(report) = report.filter(|_| !self.skips(Skipped::Edits)) {
            let edits =
                Change::choose(tried::candidates(&report), self.args.top.get(), &self.sources);
            if edits.is_empty() {
                self.note(NO_EDITS);
            }
            changes.extend(edits);
        }
        self.waiting = 0;
        self.try_each(changes)?;

        while let Some(combination) = self.search.refinement() {
            if let Some(change) =
                self.try_together(&combination.change, &|it| combination.is_enough(it))?
            {
                self.search.accept(combination, change);
            }
        }
        Ok(())
    }

    /// The trials go on without a step that fails for reasons of its own. The terminal says why.
    fn unless_it_fails<T>(
        &mut self,
        loss: &str,
        step: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        let outcome = step(self);
        if let Err(error) = &outcome {
            self.bench.may_go_on()?;
            format!("warning: {error:#}").lines().for_each(|line| self.terminal.tell(line));
            self.note(format!(
                "{loss}, since a build with records could not be made and profiled."
            ));
        }
        Ok(outcome.ok())
    }

    fn changes_of(&mut self, settings: &[(Setting, Skipped)]) -> Result<Vec<Change>> {
        self.bench.prepare_to_ask()?;
        let Some(build) = &self.bench.build else { return Ok(Vec::new()) };
        let wanted = settings
            .iter()
            .filter(|(_, name)| !self.skips(*name) && !self.skips(Skipped::Settings));
        let answers = wanted.map(|(setting, _)| setting.plans(build, &|line| self.bench.ask(line)));
        let (plans, notes): (Vec<_>, Vec<_>) = answers.partition_result();
        // A question that was cut short has no true answer.
        self.bench.may_go_on()?;
        notes.into_iter().for_each(|note| self.note(note));
        Ok(plans.into_iter().flatten().map(Change::of).collect())
    }

    fn record(&mut self) -> Result<Report> {
        self.terminal.tell("Building it with records, and profiling it");
        let report = reports::read(self.bench.record(&self.sources)?, None, self.settings)?;
        self.unchanged = Some(report.summary.clone());
        self.hot_files = tried::hot_files(&report);
        let digests = self.sources.digests(self.hot_files.iter().copied());
        self.log.trials.iter_mut().for_each(|trial| trial.sources.extend(digests.clone()));
        Ok(report)
    }

    /// Tries each alone, and then together with the best so far.
    fn try_each(&mut self, changes: Vec<Change>) -> Result<()> {
        self.waiting += changes.len();
        for change in changes {
            self.waiting -= 1;
            self.try_alone(change)?;
            if let Some(combination) = self.search.with_latest()
                && let Some(change) =
                    self.try_together(&combination.change, &|it| combination.is_enough(it))?
            {
                self.search.accept(combination, change);
            }
        }
        Ok(())
    }

    fn try_alone(&mut self, change: Change) -> Result<()> {
        let Some(trial) = self.measure(&change, &|_| true)? else { return Ok(()) };
        let result = self.keep(trial, &change)?;
        if self.search.add(&change, &result) {
            self.make_best(&change)?;
        }
        self.singles.push(change);
        Ok(())
    }

    /// Only a combination that is enough is kept, and it is then the best. Returns its change.
    fn try_together(
        &mut self,
        change: &Change,
        is_enough: &dyn Fn(&TrialResult) -> bool,
    ) -> Result<Option<f64>> {
        let gain = self.keep_if_enough(change, is_enough)?;
        if gain.is_some() {
            self.make_best(change)?;
        }
        Ok(gain)
    }

    fn keep_if_enough(
        &mut self,
        change: &Change,
        is_enough: &dyn Fn(&TrialResult) -> bool,
    ) -> Result<Option<f64>> {
        let Some(trial) = self.measure(change, is_enough)? else { return Ok(None) };
        if trial.gain().is_none() {
            let figure = trial.result.change.map(|change| format!("{:+.1}%", 100.0 * change));
            let outcome = figure.unwrap_or_else(|| trial.headline());
            self.terminal.tell(&format!(
                "  {outcome}. That does not beat the best so far by enough, so it is not kept."
            ));
            self.bench.take_messages();
            return Ok(None);
        }
        self.keep(trial, change)?;
        Ok(self.log.trials.last().and_then(Trial::gain))
    }

    /// `None` if the time that is left could not be enough.
    fn measure(
        &mut self,
        change: &Change,
        is_enough: &dyn Fn(&TrialResult) -> bool,
    ) -> Result<Option<Trial>> {
        if Instant::now() + self.bench.cost(change) > self.deadline {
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

    /// A combination that is no longer the best is of no more use.
    fn make_best(&mut self, change: &Change) -> Result<()> {
        if let Some(earlier) = self.best.replace(change.clone()) {
            self.log
                .trials
                .retain(|trial| !(trial.is_combination() && trial.remedy == earlier.title()));
        }
        self.bench.keep_as_best()
    }

    fn trial_of_best(&mut self) -> Option<&mut Trial> {
        let best = self.best.as_ref()?;
        let (title, patch) = (best.title(), best.patch(&self.sources));
        self.log.trials.iter_mut().find(|trial| trial.remedy == title && trial.patch == patch)
    }

    /// The unchanged build is timed only now, so that no trial had to wait for that.
    fn complete_prices(&mut self) -> Result<()> {
        for trial in &mut self.log.trials {
            let Some(price) = &mut trial.price else { continue };
            let plain = self.bench.plain_build_ns(&self.sources)?;
            let is_same_build = trial.patch.is_none() && price.build_ns[1].is_none();
            price.build_ns = [plain, if is_same_build { plain } else { price.build_ns[1] }];
        }
        Ok(())
    }

    fn explain_best(&mut self) -> Result<()> {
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

    /// Instructions can fall while time does not.
    fn time_best(&mut self) -> Result<()> {
        if self.best.is_some() && self.bench.measure() == TrialMeasure::Instructions {
            self.terminal.tell("Timing the best build against the unchanged one");
            let result = self.bench.time_best()?;
            self.trial_of_best().into_iter().for_each(|trial| trial.by_time = Some(result.clone()));
        }
        Ok(())
    }
}
