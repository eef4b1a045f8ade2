//! What a change must pass, after it has measured as a gain, to be called one.

use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use anyhow::Result;
use signal_hook::consts::SIGABRT;

use super::building::BuildResult;
use super::{Bench, limit_after};
use crate::model::TrialOutcome;
use crate::process::Ended;
use crate::remedy::Sources;
use crate::trial::change::Change;
use crate::trial::runner::{RunOptions, Runner};
use crate::trial::workspace::Tree;
use crate::trial::{OutOfTime, reference, tools};

const USE_VERIFY: &str =
    "To check it, let the workload print or write its result, or give --verify COMMAND.";
const NO_RESULT: &str = "The workload shows no result to compare.";
const BLIND: &str =
    "The workload's result is the same even without this loop, so it cannot show a fault in it.";
const NOT_KNOWN: &str = "It is not known whether the workload's result depends on this loop.";

/// What a change does to the workload's result.
enum Effect {
    OtherResult,
    SameResult,
    /// It makes no other program, or one that crashes or hangs.
    Unknown,
}

/// Runs `--verify`, if there is one, on what a run leaves in a copy of `tree`.
pub fn verify(runner: &mut Runner, tree: Tree, options: RunOptions) -> Result<Option<Ended>> {
    let Some(line) = runner.commands.verify.clone() else { return Ok(None) };
    runner.start(Tree::Changed, tree, runner.flags_of(tree))?;
    runner.run(Tree::Changed, RunOptions::plain(Duration::MAX))?;
    runner.use_program(&line, options).map(Some)
}

impl Bench {
    /// The outcome of a change that measured as a gain with the same result, and the reason for it.
    pub(super) fn check_gain(
        &mut self,
        change: &Change,
        sources: &Sources,
    ) -> Result<(TrialOutcome, String)> {
        let limit = self.meter.reference.limit() * tools::SLOWDOWN;
        let watched = self.runner.run(Tree::Gain, RunOptions::watched(limit))?.ended;
        if let Some(what) = reference::hidden_failure(&self.runner, &watched) {
            return Ok((TrialOutcome::ChangedOutput, format!("In the workload, {what}.")));
        }
        let options = RunOptions::plain(limit_after(self.verify_time + self.build_time));
        if let Some(verified) = verify(&mut self.runner, Tree::Gain, options)? {
            if !verified.is_success() {
                self.show_errors();
                return Ok((TrialOutcome::ChangedOutput, "--verify failed on it.".to_owned()));
            }
            let gap = self.meter.reference.gap().unwrap_or_else(|| self.what_is_the_same());
            return Ok((TrialOutcome::Faster, format!("--verify passed on it. {gap}")));
        }

        let gap = match self.meter.reference.gap() {
            None if change.is_promise() => self.why_result_shows_nothing(change, sources)?,
            gap => gap,
        };
        Ok(match gap {
            None => (TrialOutcome::Faster, self.what_is_the_same()),
            Some(gap) if change.is_promise() => {
                (TrialOutcome::Unchecked, format!("{gap} {USE_VERIFY}"))
            }
            Some(gap) => (TrialOutcome::Faster, gap),
        })
    }

    fn what_is_the_same(&self) -> String {
        self.meter.reference.expected.what_is_compared()
    }

    /// A result such as "done" stays the same whatever a loop computes. So the loop of a promise is
    /// left out once, and the result must then differ. Returns a sentence if it does not.
    fn why_result_shows_nothing(
        &mut self,
        change: &Change,
        sources: &Sources,
    ) -> Result<Option<String>> {
        // Each promise among the gains together has passed this check.
        let has_data = change.plans.len() > 1 || self.meter.reference.expected.has_data();
        let unless_it_has_data = (!has_data).then(|| NO_RESULT.to_owned());
        let Some(without_loop) = change.without_loop() else { return Ok(unless_it_has_data) };
        Ok(match self.effect_of(&without_loop, sources)? {
            Effect::OtherResult => {
                // The difference may have been one that comes by itself, such as a date.
                self.meter.reference.run_again(&mut self.runner)?;
                self.meter.reference.gap()
            }
            Effect::SameResult => Some(BLIND.to_owned()),
            // A flag is about more than the one loop that suggested it.
            Effect::Unknown if change.has_flags() => unless_it_has_data,
            Effect::Unknown => Some(NOT_KNOWN.to_owned()),
        })
    }

    fn effect_of(&mut self, change: &Change, sources: &Sources) -> Result<Effect> {
        // A variable may now be unused or unset, which `-Werror` would refuse.
        let mut flags = self.runner.flags_of(Tree::Unchanged);
        flags.clang.push("-w".to_owned());
        flags.gcc.push("-w".to_owned());
        let messages = self.messages.len();
        let built = match self.build(change, flags, sources) {
            // The gain is measured, and is worth keeping.
            Err(error) if error.is::<OutOfTime>() => return Ok(Effect::Unknown),
            built => built?,
        };
        if let BuildResult::SameCode | BuildResult::Failed(_) = built {
            self.messages.truncate(messages);
            return Ok(Effect::Unknown);
        }

        let reference = &self.meter.reference;
        let run = self.runner.run(Tree::Changed, RunOptions::plain(reference.limit()))?;
        // A failed assertion is a check of the result. A hang or another crash is none.
        let has_ended =
            run.ended.status.is_some_and(|it| it.signal().is_none_or(|it| it == SIGABRT));
        if !has_ended {
            return Ok(Effect::Unknown);
        }
        Ok(reference.difference(&run)?.map_or(Effect::SameResult, |_| Effect::OtherResult))
    }
}
