//! The steps of a trial: build the change, measure it, and check a gain before calling it one.

mod building;
mod checks;
mod prices;
mod recording;

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use ustr::Ustr;

use super::change::Change;
use super::code::Programs;
use super::diagnosis;
use super::listing::Listing;
use super::measure::{IsEnough, Meter};
use super::reference::Reference;
use super::runner::{RunOptions, Runner};
use super::workspace::Tree;
use crate::collect;
use crate::model::{ExtraFlags, Trial, TrialMeasure, TrialOutcome, TrialResult};
use crate::remedy::{Build, Sources, recipe};
use crate::support::{limits, paths, text};
use building::BuildResult;
pub use recording::Recording;

const BUILD_ADVICE: &str = "the copy has no .git and none of Cargo's or Meson's build folders, so give --build a command that works from the sources alone";
const OF_HARNESS: &str = "The workload is a benchmark that runs for a fixed time, so the trials compare the geometric mean of the times that it prints.";
const NOT_UTF_8: &str = "A line near the edit is not UTF-8, so git apply cannot take this patch. Make the edit by hand.";
const LACKS_HIDDEN: &str = "Its edits of hidden files were measured, but are not shown.";
const LONG_RUN: Duration = Duration::from_secs(3);
/// A compiler has answered a question by then.
const QUESTION_TIME: Duration = Duration::from_secs(60);

/// The unchanged build, and all that is needed to compare others with it.
pub struct Bench {
    runner: Runner,
    meter: Meter,
    /// `None` unless an optimizing clang, GCC or rustc was seen.
    pub build: Option<Build>,
    programs: Programs,
    /// Of the first build, of one that was not watched, and of the last trial's if that was a clean one.
    build_time: Duration,
    plain_build_time: Option<Duration>,
    last_build_time: Option<Duration>,
    verify_time: Duration,
    peak_bytes: Option<u64>,
    trials_begun: usize,
    workload: String,
    /// Lines for the terminal alone, since they hold paths of this machine or a command's output.
    messages: Vec<String>,
}

/// Many a valgrind gives up on clang's DWARF 5. This changes no code, and does not turn `-g` on.
fn flags_for_valgrind() -> ExtraFlags {
    ExtraFlags { clang: vec!["-fdebug-default-version=4".to_owned()], ..ExtraFlags::default() }
}

/// A build or a check that takes longer has hung.
fn limit_after(first_time: Duration) -> Duration {
    Duration::from_secs(30) + 10 * first_time
}

/// Said at once, so that nobody waits for the whole time to learn that it was too short.
fn of_slow_build(build_time: Duration, deadline: Instant) -> Option<String> {
    /// The first trial takes two builds, and each is often slower than the unchanged one.
    const FEWEST_BUILDS: u32 = 4;
    (Instant::now() + FEWEST_BUILDS * build_time > deadline).then(|| {
        format!(
            "The first build, which is watched and so slower, took {} s. A trial may build twice, so the time may run out before the first result. Give more with --minutes N.",
            build_time.as_secs()
        )
    })
}

/// Trials link to the files that nothing writes, unless the workload minds. gzip refuses a file with links.
fn share_files(runner: &mut Runner, reference: &Reference) -> Result<()> {
    runner.trees()?.share_untouched()?;
    runner.start(Tree::Changed, Tree::Unchanged, runner.flags_of(Tree::Unchanged))?;
    let run = runner.run(Tree::Changed, RunOptions::plain(reference.limit()))?;
    if reference.difference(&run)?.is_some() {
        runner.trees()?.stop_sharing()?;
    }
    runner.trees()?.discard(Tree::Changed)
}

/// For the terminal alone, since a workload's output may be private.
fn of_unequal_lines([unchanged, changed]: [String; 2]) -> [String; 3] {
    let shown = |line: &str| text::clip(line.trim_end(), limits::NAME_CHARS).into_owned();
    [
        format!("    unchanged: {}", shown(&unchanged)),
        format!("    changed:   {}", shown(&changed)),
        "    If that is only a timing, print it with its unit, or filter it out in a script."
            .to_owned(),
    ]
}

impl Bench {
    /// Builds the project as it is, and runs the workload. Each command is watched the first time.
    pub fn new(mut runner: Runner, measure: TrialMeasure) -> Result<Self> {
        let is_counted = measure == TrialMeasure::Instructions;
        let flags = if is_counted { flags_for_valgrind() } else { ExtraFlags::default() };
        let descriptions = runner.workspace.empty_folder("descriptions")?;
        let watched = RunOptions::watched(Duration::MAX);
        let describing = RunOptions { descriptions: Some(&descriptions), ..watched };
        runner.start(Tree::Unchanged, Tree::Clean, flags)?;
        let copied = Programs::under(&runner.workspace.stage).last_written;
        let outside =
            |it: &Runner| Listing::of(&it.permissions.allowed, &it.workspace.scratch.path);
        let outside_before = outside(&runner);
        let mut built = runner.build(describing)?;
        if diagnosis::has_stopped_cargo(&built) {
            runner.give_cargo_its_own_home()?;
            built = runner.build(describing)?;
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

        let system = runner.commands.build_system(programs.has_cmake_cache);
        let build = Build::of(&collect::compiles(&descriptions), system);

        runner.leave_out_cargo()?;
        let meter = Meter::new(&mut runner, measure)?;
        notes.extend(meter.reference.stopped_writes.clone());
        share_files(&mut runner, &meter.reference)?;
        if let Some(line) = runner.commands.train.clone() {
            runner.start(Tree::Changed, Tree::Unchanged, runner.flags_of(Tree::Unchanged))?;
            let trained = runner.use_program(&line, watched)?;
            notes.extend(diagnosis::check(
                &runner,
                &trained,
                "--train",
                "give a command that succeeds there",
            )?);
        }
        let mut verify_time = Duration::ZERO;
        if let Some(verified) = checks::verify(&mut runner, Tree::Unchanged, watched)? {
            let advice = "give a command that passes there";
            notes.extend(diagnosis::check(&runner, &verified, "--verify", advice)?);
            verify_time = verified.time;
        }
        notes.extend(of_slow_build(built.time, runner.deadline));
        Ok(Bench {
            workload: runner.workload_digest()?,
            runner,
            meter,
            build,
            programs,
            build_time: built.time,
            plain_build_time: None,
            last_build_time: None,
            verify_time,
            peak_bytes: None,
            trials_begun: 0,
            messages: notes.iter().map(|note| format!("note: {note}")).collect(),
        })
    }

    pub fn measure(&self) -> TrialMeasure {
        self.meter.measure
    }

    /// Whether the workload was seen to start a program that the build made.
    pub fn runs_own_program(&self) -> bool {
        self.meter.reference.has_run_built
    }

    /// False for a benchmark that runs for a fixed time.
    pub fn does_fixed_work(&self) -> bool {
        self.runner.harness.is_none()
    }

    /// A command that is still running then is stopped, with [`super::OutOfTime`].
    pub fn stop_at(&mut self, deadline: Instant) {
        self.runner.deadline = deadline;
    }

    /// Fails after an interrupt, and when the time has run out.
    pub fn may_go_on(&self) -> Result<()> {
        self.runner.may_go_on()
    }

    /// A guess at the least time that a trial takes.
    pub fn cost(&self, change: &Change) -> Duration {
        let builds = u32::from(change.needs_clean_build()) + u32::from(change.training().is_some());
        builds * self.plain_build_time.unwrap_or(self.build_time / 2) + self.meter.cost()
    }

    /// A guess at the time that [`Bench::time_best`], [`Bench::plain_build_ns`] and
    /// [`Bench::record_best`] take together.
    pub fn closing_cost(&self) -> Duration {
        const CALLGRIND_SLOWDOWN: u32 = 50;
        const STARTS_AND_READING: Duration = Duration::from_secs(10);
        let recording = 4 * self.build_time + 2 * CALLGRIND_SLOWDOWN * self.meter.reference.time;
        let is_timed = self.measure() == TrialMeasure::Time;
        let timing = if is_timed { Duration::ZERO } else { self.meter.cost_by_time() };
        STARTS_AND_READING + recording + timing
    }

    /// What limits all trials so far, in sentences.
    pub fn notes(&self) -> Vec<String> {
        let of_harness = (!self.does_fixed_work()).then(|| OF_HARNESS.to_owned());
        let time = self.meter.reference.time;
        let of_length = (time > LONG_RUN).then(|| {
            format!("One run takes {} s, and a trial needs many. A shorter workload lets more be tried.", time.as_secs())
        });
        let Meter { reference, .. } = &self.meter;
        let bypassed = reference.bypassed_library(&self.programs.files);
        let notes = [bypassed, of_harness, of_length, self.meter.unsteady_count(), reference.gap()];
        notes.into_iter().flatten().collect()
    }

    /// Those since the last call.
    pub fn take_messages(&mut self) -> Vec<String> {
        std::mem::take(&mut self.messages)
    }

    /// Runs a line of the shell's where the build runs, and gives what it printed. `None` if it fails.
    pub fn ask(&self, line: &str) -> Option<String> {
        let ended = self.runner.step(line.as_ref(), RunOptions::plain(QUESTION_TIME)).ok()?;
        ended.is_success().then(|| text::read_to_string(&self.runner.log()).ok())?
    }

    /// Puts the unchanged build where [`Bench::ask`] runs.
    pub fn prepare_to_ask(&mut self) -> Result<()> {
        self.runner.trees()?.bring(Tree::Unchanged)
    }

    /// A gain that is not enough is not checked, and is called `Same`.
    pub fn run(
        &mut self,
        change: &Change,
        sources: &Sources,
        is_enough: IsEnough,
    ) -> Result<Trial> {
        let mut result = match self.train_and_build(change, sources)? {
            BuildResult::OtherCode(time) => {
                self.last_build_time = time;
                let result = self.meter.compare(&mut self.runner, is_enough)?;
                let lines = self.meter.unequal_lines.take();
                let lines = lines.filter(|_| result.outcome == TrialOutcome::ChangedOutput);
                self.messages.extend(lines.into_iter().flat_map(of_unequal_lines));
                result
            }
            BuildResult::Failed(result) => result,
            BuildResult::SameCode => TrialResult::unmeasured(
                TrialOutcome::Same,
                "The machine code did not change, so it was not run.",
            ),
        };
        if result.outcome == TrialOutcome::Faster {
            self.runner.rename(Tree::Changed, Tree::Gain)?;
            result = match self.check_gain(change, sources)? {
                (TrialOutcome::ChangedOutput, how) => {
                    TrialResult::unmeasured(TrialOutcome::ChangedOutput, how)
                }
                (outcome, detail) => TrialResult { outcome, detail: Some(detail), ..result },
            };
        }
        Ok(self.trial(change, result, sources))
    }

    fn trial(&self, change: &Change, result: TrialResult, sources: &Sources) -> Trial {
        let (patch, build) = (change.patch(sources), self.build.as_ref());
        let is_lossy = patch.as_ref().is_some_and(|it| it.contains(char::REPLACEMENT_CHARACTER));
        let is_new =
            |added: &Ustr| !build.is_some_and(|it| it.any(|flag| flag.starts_with(added.as_str())));
        let mut digests = change.digests(sources);
        if change.has_flags() {
            digests.extend(sources.digests(self.build_files().into_iter()));
        }
        Trial {
            findings: change.findings.clone(),
            remedy: change.title(),
            condition: [change.condition()]
                .into_iter()
                .chain(is_lossy.then(|| NOT_UTF_8.to_owned()))
                .chain(change.edits_a_hidden_file().then(|| LACKS_HIDDEN.to_owned()))
                .join(" "),
            patch,
            recipe: recipe::of(&change.plans, build)
                .filter(|_| result.outcome == TrialOutcome::Faster),
            measure: self.meter.measure,
            result,
            by_time: None,
            is_upper_estimate: change.training().is_some() && self.runner.commands.train.is_none(),
            price: None,
            places: Vec::new(),
            flags: change.flags().as_recorded().into_iter().filter(is_new).collect(),
            workload: Some(self.workload.clone()),
            sources: digests,
            is_stale: false,
        }
    }

    /// The files in which a recipe would be taken, in the project's root and in the working directory.
    fn build_files(&self) -> Vec<Ustr> {
        let Runner { workspace, commands, .. } = &self.runner;
        let names = self.build.iter().flat_map(|build| build.system.files());
        let files = names.flat_map(|name| [workspace.stage.join(name), commands.here.join(name)]);
        files.map(|file| paths::relative(&file, &workspace.stage).into()).collect()
    }

    /// Keeps the build of the last trial, which was a gain.
    pub fn keep_as_best(&mut self) -> Result<()> {
        self.runner.rename(Tree::Gain, Tree::Best)
    }

    /// Measures that build by time. Only its flags are then left.
    pub fn time_best(&mut self) -> Result<TrialResult> {
        self.runner.rename(Tree::Best, Tree::Changed)?;
        self.meter.by_time(&mut self.runner)
    }
}
