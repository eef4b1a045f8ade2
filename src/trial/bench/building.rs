//! Builds a change, after its training if it has one.

use std::time::Duration;

use anyhow::Result;

use super::{Bench, limit_after};
use crate::model::{ExtraFlags, TrialResult};
use crate::remedy::{PROFILE_FOLDER, Sources, Training};
use crate::trial::change::Change;
use crate::trial::code::Programs;
use crate::trial::runner::RunOptions;
use crate::trial::workspace::Tree;
use crate::trial::{diagnosis, measure};

/// What came of building a change.
pub enum BuildResult {
    /// With the time of the build, if that was a clean one.
    OtherCode(Option<Duration>),
    SameCode,
    Failed(TrialResult),
}

impl Bench {
    /// Leaves the build in [`Tree::Changed`]. Its time includes the training.
    pub(super) fn train_and_build(
        &mut self,
        change: &Change,
        sources: &Sources,
    ) -> Result<BuildResult> {
        // The best gain's profile must outlast the later trials.
        self.trials_begun += 1;
        let folder = format!("profile-{}", self.trials_begun);
        let mut training_time = Duration::ZERO;
        if let Some(training) = change.training() {
            match self.train(change, &training, &folder, sources)? {
                Ok(time) => training_time = time,
                Err(failure) => return Ok(BuildResult::Failed(failure)),
            }
        }
        Ok(match self.build(change, self.with_usual_flags(&change.flags(), &folder), sources)? {
            BuildResult::OtherCode(time) => {
                BuildResult::OtherCode(time.map(|it| it + training_time))
            }
            other => other,
        })
    }

    fn with_usual_flags(&self, own: &ExtraFlags, folder: &str) -> ExtraFlags {
        let mut flags = self.runner.flags_of(Tree::Unchanged);
        flags.extend(own);
        for flag in [&mut flags.clang, &mut flags.gcc, &mut flags.rustc].into_iter().flatten() {
            *flag = self.in_folder(flag, folder);
        }
        flags
    }

    fn in_folder(&self, text: &str, folder: &str) -> String {
        let path = self.runner.workspace.open_folder().join(folder);
        text.replace(PROFILE_FOLDER, &path.to_string_lossy())
    }

    pub(super) fn start_edited(
        &mut self,
        [tree, from]: [Tree; 2],
        change: &Change,
        flags: ExtraFlags,
        sources: &Sources,
    ) -> Result<()> {
        self.runner.start(tree, from, flags)?;
        let trees = self.runner.trees()?;
        change.files(sources).iter().try_for_each(|(path, text)| trees.write(path, text.as_deref()))
    }

    /// Gives the time of all its steps, or the trial's result if one fails.
    fn train(
        &mut self,
        change: &Change,
        training: &Training,
        folder: &str,
        sources: &Sources,
    ) -> Result<Result<Duration, TrialResult>> {
        let flags = self.with_usual_flags(&training.flags, folder);
        self.start_edited([Tree::Changed, Tree::Clean], change, flags, sources)?;
        let options =
            RunOptions::plain(limit_after(self.build_time) + self.meter.reference.limit());
        let built = self.runner.build(options)?;
        if !built.is_success() {
            return Ok(Err(self.failure("The build for the training failed.")));
        }

        // The build may have run programs of its own, which have no part in the training.
        let profile = self.runner.workspace.empty_folder(folder)?;
        let trained = match self.runner.commands.train.clone() {
            Some(line) => self.runner.use_program(&line, RunOptions::plain(Duration::MAX))?,
            None => self.runner.run(Tree::Changed, options)?.ended,
        };
        if !trained.is_success() {
            return Ok(Err(self.failure("The training run failed.")));
        }
        if crate::support::files::entries(&profile).next().is_none() {
            let why = "The training run wrote no profile. It must run a program of this build, which must end by returning from main or by calling exit.";
            return Ok(Err(measure::failed(why)));
        }
        if let Some(line) = &training.merge
            && !self.runner.step(self.in_folder(line, folder).as_ref(), options)?.is_success()
        {
            return Ok(Err(self.failure("llvm-profdata could not merge the profile.")));
        }
        Ok(Ok(built.time + trained.time))
    }

    pub(super) fn build(
        &mut self,
        change: &Change,
        flags: ExtraFlags,
        sources: &Sources,
    ) -> Result<BuildResult> {
        let limit = limit_after(self.build_time);
        let starts = if change.needs_clean_build() {
            &[Tree::Clean][..]
        } else {
            &[Tree::Unchanged, Tree::Clean]
        };
        let mut clean_time = None;
        for &from in starts {
            self.start_edited([Tree::Changed, from], change, flags.clone(), sources)?;
            let built = self.runner.build(RunOptions::plain(limit))?;
            if built.status.is_none() {
                let why = format!("The build hung, and was stopped after {} s.", limit.as_secs());
                return Ok(BuildResult::Failed(measure::failed(why)));
            }
            if !built.is_success() {
                let errors = self.show_errors();
                let place = diagnosis::place_of_first(&errors, &self.runner.workspace.project);
                let at = place.map(|place| format!(" at {place}")).unwrap_or_default();
                return Ok(BuildResult::Failed(measure::failed(format!("The build failed{at}."))));
            }
            clean_time = (from == Tree::Clean).then_some(built.time);
            let programs = Programs::under(&self.runner.workspace.stage);
            if programs.digests != self.programs.digests {
                return Ok(BuildResult::OtherCode(clean_time));
            }
            // If nothing was compiled, the build has missed the edit, as when one source includes another.
            if programs.last_compiled > self.programs.last_compiled || change.edits_only_rust() {
                break;
            }
        }
        Ok(match change.may_change_more_than_code() {
            true => BuildResult::OtherCode(clean_time),
            false => BuildResult::SameCode,
        })
    }

    fn failure(&mut self, why: &str) -> TrialResult {
        self.show_errors();
        measure::failed(why)
    }

    pub(super) fn show_errors(&mut self) -> String {
        let errors = diagnosis::last_errors(&self.runner);
        self.messages.extend(errors.lines().map(|line| format!("    {line}")));
        errors
    }
}
