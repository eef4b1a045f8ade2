//! The order of the trials. The likeliest gains come first, since the time may run out.

mod closing;
mod trials;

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
use crate::measure::Progress;
use crate::remedy::{Setting, Sources};
use crate::trial::{Bench, Change, OutOfTime, Search};

/// These need no profile, and so are tried before the build with records.
const FIRST: [(Setting, Skipped); 2] = [(Setting::Pgo, Skipped::Pgo), (Setting::Lto, Skipped::Lto)];
const ALLOCATOR: [(Setting, Skipped); 1] = [(Setting::Allocator, Skipped::Allocator)];
const LATER: [(Setting, Skipped); 4] = [
    (Setting::Interposition, Skipped::Interposition),
    (Setting::O3, Skipped::O3),
    (Setting::CodegenUnits, Skipped::CodegenUnits),
    (Setting::Cpu, Skipped::Cpu),
];
/// Another allocator is tried if the build's own has this share of the run.
const ALLOCATORS_SHARE: f64 = 0.03;
/// At most this part of the time is held back, to confirm the best gain by time and to explain it.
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
    /// Each combination that was the best before, in order.
    beaten: Vec<Change>,
    /// Of the unchanged build with records.
    unchanged: Option<Arc<Summary>>,
    /// A trial of flags is about these too.
    hot_files: Vec<Ustr>,
    /// Every change that was tried alone.
    singles: Vec<Change>,
    /// How many trials were begun, and how many more are known to come.
    begun: usize,
    waiting: usize,
    /// When the user's time is up.
    end: Instant,
    /// What the steps after this one need, if there is a gain for them to work on.
    held_back: Duration,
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
            beaten: Vec::new(),
            unchanged: None,
            hot_files: Vec::new(),
            singles: Vec::new(),
            begun: 0,
            waiting: 0,
            end,
            held_back: Duration::ZERO,
        }
    }

    /// With a `patch` of the user's, nothing else is tried.
    pub fn run(mut self, patch: Option<Change>) -> Result<()> {
        self.until(self.bench.closing_cost(), |session| match patch {
            Some(patch) => session.try_patch(patch),
            None => session.try_remedies(),
        })?;
        self.until(Duration::ZERO, |session| {
            session.time_best()?;
            session.complete_prices()?;
            session.explain_best()
        })?;
        self.bench.notes().into_iter().for_each(|note| self.note(note));
        Ok(())
    }

    /// Takes a step, and stops it at the [`Session::deadline`].
    fn until(
        &mut self,
        held_back: Duration,
        step: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.held_back = held_back.min(self.args.minutes.mul_f64(CLOSING_PART));
        self.bench.stop_at(self.deadline());
        match step(self) {
            Err(error) if error.is::<OutOfTime>() => self.note(OUT_OF_TIME),
            outcome => outcome?,
        }
        Ok(())
    }

    /// Until there is a gain, nothing is left to confirm or explain, so the trials get all the time.
    fn deadline(&self) -> Instant {
        if self.best.is_some() { self.end - self.held_back } else { self.end }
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

    /// An interpreter may load the project's library, or else an installed copy that no patch can change.
    fn try_patch(&mut self, patch: Change) -> Result<()> {
        if !self.bench.runs_own_program() && patch.edits_only_compiled_sources() {
            let unknown = "It is not known whether the workload runs the patched code";
            self.unless_it_fails(unknown, Self::record)?
                .iter()
                .try_for_each(reports::check_that_it_ran)?;
        }
        self.try_each(vec![patch])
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
            self.try_combination(combination)?;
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
            Progress::warn(self.terminal, &format!("{error:#}"));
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
}
