//! The steps of a trial: build the change, measure it, and check a gain before calling it one.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use signal_hook::consts::SIGABRT;

use super::change::Change;
use super::code::Programs;
use super::listing::Listing;
use super::measure::{self, Meter};
use super::runner::{RunOptions, Runner};
use super::workspace::Tree;
use super::{diagnosis, reference, tools};
use crate::model::{ExtraFlags, Trial, TrialMeasure, TrialOutcome, TrialResult};
use crate::remedy::{STEP_FOLDER, Sources, Step};

const BUILD_ADVICE: &str = "the copy has no .git and none of Cargo's or Meson's build folders, so give --build a command that works from the sources alone";
const USE_VERIFY: &str =
    "To check it, let the workload print or write its result, or give --verify COMMAND.";

/// The unchanged build, and all that is needed to compare others with it.
pub struct Bench {
    runner: Runner,
    meter: Meter,
    programs: Programs,
    build_time: Duration,
    verify_time: Duration,
    workload: String,
    /// Lines for the terminal alone, since they hold paths of this machine or a command's output.
    messages: Vec<String>,
}

/// What came of building a change.
enum BuildResult {
    OtherCode,
    SameCode,
    Failed(TrialResult),
}

/// Many a valgrind gives up on clang's DWARF 5. This changes no code, and does not turn `-g` on.
fn flags_for_valgrind() -> ExtraFlags {
    ExtraFlags { clang: vec!["-fdebug-default-version=4".to_owned()], ..ExtraFlags::default() }
}

fn usual_flags(measure: TrialMeasure) -> ExtraFlags {
    if measure == TrialMeasure::Instructions { flags_for_valgrind() } else { ExtraFlags::default() }
}

/// A build or a check that takes longer has hung.
fn limit_after(first_time: Duration) -> Duration {
    Duration::from_secs(30) + 10 * first_time
}

impl Bench {
    /// Builds the project as it is, and runs the workload. Each command is watched the first time.
    pub fn new(mut runner: Runner, measure: TrialMeasure) -> Result<Self> {
        let (flags, watched) = (usual_flags(measure), RunOptions::watched(Duration::MAX));
        runner.trees()?.start(Tree::Unchanged, Tree::Clean)?;
        let copied = Programs::under(&runner.workspace.stage).last_written;
        let outside =
            |it: &Runner| Listing::of(&it.permissions.allowed, &it.workspace.scratch.path);
        let outside_before = outside(&runner);
        let mut built = runner.build(&flags, watched)?;
        if diagnosis::has_stopped_cargo(&built) {
            runner.give_cargo_its_own_home()?;
            built = runner.build(&flags, watched)?;
        }
        let mut notes =
            Vec::from_iter(diagnosis::check(&runner, &built, "the build", BUILD_ADVICE)?);

        let written_outside = outside(&runner).since(&outside_before);
        if let Some(object) =
            written_outside.iter().find(|it| it.path.extension() == Some("o".as_ref()))
        {
            bail!(
                "the build keeps objects outside the project, such as {}, where all trials would share them; give --build a command that builds inside the project",
                object.path.display()
            );
        }
        let programs = Programs::under(&runner.workspace.stage);
        ensure!(
            programs.last_written > copied,
            "the build made no executable or shared library inside the project; give --build a command that does{}",
            notes.iter().map(|note| format!("\n{note}")).collect::<String>()
        );

        let meter = Meter::new(&mut runner, measure)?;
        notes.extend(meter.reference.stopped_writes.clone());
        let mut verify_time = Duration::ZERO;
        if runner.can_verify() {
            runner.trees()?.start(Tree::Changed, Tree::Unchanged)?;
            runner.run(Tree::Changed, RunOptions::plain(Duration::MAX))?;
            let verified = runner.verify(&flags, watched)?;
            let advice = "give a command that passes there";
            notes.extend(diagnosis::check(&runner, &verified, "--verify", advice)?);
            verify_time = verified.time;
        }
        let workload = runner.workload_digest()?;
        let messages = notes.iter().map(|note| format!("note: {note}")).collect();
        Ok(Bench {
            runner,
            meter,
            programs,
            build_time: built.time,
            verify_time,
            workload,
            messages,
        })
    }

    /// Builds it again with records, and profiles that. Returns its folder and the profile's files,
    /// which last until the first trial.
    pub fn record(&mut self) -> Result<(PathBuf, Vec<PathBuf>)> {
        let Bench { runner, meter, .. } = self;
        runner.trees()?.discard(Tree::Changed)?;
        runner.trees()?.start(Tree::Recorded, Tree::Clean)?;
        let collect: [OsString; 3] =
            [std::env::current_exe()?.into(), "collect".into(), "--".into()];
        let options = RunOptions { wrapper: &collect, ..RunOptions::plain(Duration::MAX) };
        if !runner.build(&flags_for_valgrind(), options)?.is_success() {
            bail!(
                "the build failed with records on; try it with `perfsite collect`\n{}",
                diagnosis::last_errors(runner)
            );
        }
        let reference = &meter.reference;
        let profile = tools::profile(runner, meter.measure, reference.time, reference.limit())?;
        Ok((runner.trees()?.stage.clone(), profile))
    }

    /// A guess at how long a trial takes.
    pub fn cost(&self) -> Duration {
        self.build_time + self.meter.cost()
    }

    /// What limits all trials so far, in sentences.
    pub fn notes(&self) -> Vec<String> {
        Vec::from_iter(self.meter.reference.gap())
    }

    /// Those since the last call.
    pub fn take_messages(&mut self) -> Vec<String> {
        std::mem::take(&mut self.messages)
    }

    pub fn run(&mut self, change: &Change, sources: &Sources) -> Result<Trial> {
        self.runner.trees()?.discard(Tree::Recorded)?;
        let folder = self.runner.workspace.empty_folder("steps")?.display().to_string();
        let flags = self.with_usual_flags(&change.flags(), &folder);
        let built = match self.take_steps(change, &folder, sources)? {
            Some(failure) => BuildResult::Failed(failure),
            None => self.build(change, &flags, sources)?,
        };
        let mut result = match built {
            BuildResult::OtherCode => self.meter.compare(&mut self.runner)?,
            BuildResult::Failed(result) => result,
            BuildResult::SameCode => TrialResult::unmeasured(
                TrialOutcome::Same,
                "The machine code did not change, so it was not run.",
            ),
        };
        if result.outcome == TrialOutcome::Faster {
            result = match self.check_gain(change, &flags, sources)? {
                (TrialOutcome::ChangedOutput, how) => {
                    TrialResult::unmeasured(TrialOutcome::ChangedOutput, how)
                }
                (outcome, detail) => TrialResult { outcome, detail: Some(detail), ..result },
            };
        }
        Ok(Trial {
            findings: change.findings.clone(),
            remedy: change.title(),
            condition: change.condition(),
            patch: change.patch(sources),
            measure: self.meter.measure,
            result,
            workload: Some(self.workload.clone()),
            sources: change.digests(sources),
            is_stale: false,
        })
    }

    /// `folder` takes the place of [`STEP_FOLDER`].
    fn with_usual_flags(&self, own: &ExtraFlags, folder: &str) -> ExtraFlags {
        let mut flags = usual_flags(self.meter.measure);
        flags.extend(own);
        for flag in [&mut flags.clang, &mut flags.gcc, &mut flags.rustc].into_iter().flatten() {
            *flag = flag.replace(STEP_FOLDER, folder);
        }
        flags
    }

    fn start_edited(&mut self, change: &Change, from: Tree, sources: &Sources) -> Result<()> {
        let trees = self.runner.trees()?;
        trees.start(Tree::Changed, from)?;
        change.files(sources).iter().try_for_each(|(path, text)| trees.write(path, text))
    }

    /// Returns the trial's result if a step fails.
    fn take_steps(
        &mut self,
        change: &Change,
        folder: &str,
        sources: &Sources,
    ) -> Result<Option<TrialResult>> {
        let options =
            RunOptions::plain(limit_after(self.build_time) + self.meter.reference.limit());
        for (step, number) in change.steps().iter().zip(1..) {
            let ended = match step {
                Step::Build(flags) => {
                    self.start_edited(change, Tree::Clean, sources)?;
                    self.runner.build(&self.with_usual_flags(flags, folder), options)?
                }
                Step::RunWorkload => self.runner.run(Tree::Changed, options)?.ended,
                Step::Command(line) => {
                    self.runner.step(&line.replace(STEP_FOLDER, folder), options)?
                }
            };
            if !ended.is_success() {
                self.show_errors();
                return Ok(Some(measure::failed(format!("Step {number} of the remedy failed."))));
            }
        }
        Ok(None)
    }

    fn build(
        &mut self,
        change: &Change,
        flags: &ExtraFlags,
        sources: &Sources,
    ) -> Result<BuildResult> {
        let limit = limit_after(self.build_time);
        let starts = if change.needs_clean_build() {
            &[Tree::Clean][..]
        } else {
            &[Tree::Unchanged, Tree::Clean]
        };
        for from in starts {
            self.start_edited(change, *from, sources)?;
            let built = self.runner.build(flags, RunOptions::plain(limit))?;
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
            let programs = Programs::under(&self.runner.workspace.stage);
            if programs.digests != self.programs.digests {
                return Ok(BuildResult::OtherCode);
            }
            // If nothing was compiled, the build has missed the edit, as when one source includes another.
            if programs.last_compiled > self.programs.last_compiled || change.edits_only_rust() {
                break;
            }
        }
        Ok(BuildResult::SameCode)
    }

    fn show_errors(&mut self) -> String {
        let errors = diagnosis::last_errors(&self.runner);
        self.messages.extend(errors.lines().map(|line| format!("    {line}")));
        errors
    }

    /// The outcome of a change that measured as a gain with the same result, and the reason for it.
    fn check_gain(
        &mut self,
        change: &Change,
        flags: &ExtraFlags,
        sources: &Sources,
    ) -> Result<(TrialOutcome, String)> {
        let limit = self.meter.reference.limit() * tools::SLOWDOWN;
        let watched = self.runner.run(Tree::Changed, RunOptions::watched(limit))?.ended;
        if let Some(what) = reference::hidden_failure(&self.runner, &watched) {
            return Ok((TrialOutcome::ChangedOutput, format!("In the workload, {what}.")));
        }
        if self.runner.can_verify() {
            let options = RunOptions::plain(limit_after(self.verify_time + self.build_time));
            if !self.runner.verify(flags, options)?.is_success() {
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
        let Some(without_loop) = change.without_loop() else {
            // Each part of the gains together has passed this check.
            let is_shown = change.plans.len() > 1 || self.meter.reference.expected.has_data();
            return Ok((!is_shown).then(|| "The workload shows no result to compare.".to_owned()));
        };
        // Without the loop, a variable may be unused or unset, which `-Werror` would refuse.
        let mut flags = usual_flags(self.meter.measure);
        flags.clang.push("-w".to_owned());
        flags.gcc.push("-w".to_owned());
        let unknown = "It is not known whether the workload's result depends on this loop.";
        let messages = self.messages.len();
        if let BuildResult::SameCode | BuildResult::Failed(_) =
            self.build(&without_loop, &flags, sources)?
        {
            self.messages.truncate(messages);
            return Ok(Some(unknown.to_owned()));
        }

        let reference = &mut self.meter.reference;
        let run = self.runner.run(Tree::Changed, RunOptions::plain(reference.limit()))?;
        // A failed assertion is a check of the result. A hang or another crash is none.
        let has_ended =
            run.ended.status.is_some_and(|it| it.signal().is_none_or(|it| it == SIGABRT));
        if !has_ended {
            return Ok(Some(unknown.to_owned()));
        }
        if reference.difference(&run)?.is_none() {
            let blind = "The workload's result is the same even without this loop, so it cannot show a fault in it.";
            return Ok(Some(blind.to_owned()));
        }
        // The difference may have been one that comes by itself, such as a date.
        reference.run_again(&mut self.runner)?;
        Ok(reference.gap())
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;
    use crate::process::Interrupt;
    use crate::remedy::Plan;
    use crate::trial::{Commands, Permissions};

    /// Only a profile tells clang which function the pointer leads to.
    const PROGRAM: &str = "#include <stdio.h>
        static int add(int x) { return x + 3; }
        int (*volatile chosen)(int) = add;
        int main() {
            int sum = 0;
            int (*step)(int) = chosen;
            for (int i = 0; i < 3000000; i++) sum = step(sum);
            printf(\"%d\\n\", sum);
        }";

    #[test]
    #[ignore = "needs clang-22, its profile library, llvm-profdata-22 and valgrind"]
    fn a_plan_of_several_steps_can_guide_a_build_by_a_profile() {
        let for_clang = |flag: String| ExtraFlags { clang: vec![flag], ..ExtraFlags::default() };
        let merge = format!("llvm-profdata-22 merge -o {STEP_FOLDER}/all {STEP_FOLDER}/*.profraw");
        let plan = Plan {
            steps: vec![
                Step::Build(for_clang(format!("-fprofile-generate={STEP_FOLDER}"))),
                Step::RunWorkload,
                Step::Command(merge),
            ],
            flags: for_clang(format!("-fprofile-use={STEP_FOLDER}/all")),
            ..Plan::default()
        };

        let folder = tempfile::tempdir().unwrap();
        let project = crate::support::paths::real(folder.path());
        std::fs::write(project.join("a.c"), PROGRAM).unwrap();
        let commands = Commands {
            build: "clang-22 -O2 a.c -o app".into(),
            verify: None,
            workload: vec!["./app".into()],
            here: project.clone(),
        };
        let permissions = Permissions { allowed: Vec::new(), is_confined: true };
        let runner = Runner::new(&project, &commands, permissions, Interrupt::watch().unwrap());
        let mut bench = Bench::new(runner.unwrap(), TrialMeasure::Instructions).unwrap();
        let change = Change { plans: vec![plan], findings: Vec::new() };
        let result = bench.run(&change, &Sources::of(&project)).unwrap().result;
        assert_eq!(result.outcome, TrialOutcome::Faster, "{result:?} {:?}", bench.take_messages());
    }
}
