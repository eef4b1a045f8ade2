//! What the unchanged build does, and whether a run of another build does the same.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::harness::Harness;
use super::results::Expected;
use super::runner::{Run, RunOptions, Runner};
use super::workspace::Tree;
use super::{diagnosis, tools};
use crate::process::Ended;

/// Runs of the unchanged build that show what varies in its result.
const FIRST_RUNS: usize = 4;
/// Further runs, in which it may show that what differs in another build varies by itself.
const EXTRA_RUNS: usize = 8;
/// A run may take this many times as long as the unchanged one.
const SLOWEST: u32 = 10;
/// Of the time that is left, a slowed run may take this part.
const PART_FOR_SLOWED_RUN: f64 = 0.2;
/// A harness that takes longer is asked to hurry.
const SHORT_RUN: Duration = Duration::from_millis(400);

pub struct Reference {
    pub expected: Expected,
    /// Of one run.
    pub time: Duration,
    /// For the terminal, a sentence on the workload's writes that were stopped.
    pub stopped_writes: Option<String>,
    /// It was seen to start one of the build's own programs.
    pub has_run_built: bool,
    other_libraries: BTreeSet<PathBuf>,
}

impl Reference {
    /// Refuses a workload that fails.
    pub fn take(runner: &mut Runner) -> Result<Self> {
        let advice = "name a program that the build makes, and check that it ends with status 0";
        let watched = runner.run(Tree::Unchanged, RunOptions::watched(Duration::MAX))?.ended;
        let has_run_built = watched.observed.has_run_built;
        let stopped_writes = diagnosis::check(runner, &watched, "the workload", advice)?;
        if let Some(what) = hidden_failure(runner, &watched) {
            let stopped = stopped_writes.map(|it| format!("; {it}")).unwrap_or_default();
            let if_meant = match watched.observed.crash {
                Some(_) => "",
                None => ", or if that status is meant, have --verify COMMAND judge each build",
            };
            bail!(
                "in the workload, {what} with no change made{stopped}; choose a workload that succeeds{if_meant}\n{}",
                diagnosis::last_errors(runner)
            );
        }

        if let Some(harness) = Harness::of(&runner.printed()) {
            runner.harness = Some(harness);
            if watched.time > SHORT_RUN {
                shorten(harness, runner)?;
            }
        }

        let Run { ended, outputs, .. } = run_unchanged(runner, Duration::MAX)?;
        let folder = runner.workspace.scratch.path.join("expected");
        let expected = std::fs::create_dir(&folder)
            .and_then(|()| Expected::new(&outputs, &folder, SLOWEST * ended.time))
            .context("cannot keep the workload's result; set TMPDIR to a folder with room")?;
        let (time, other_libraries) = (ended.time, watched.observed.other_libraries);
        let mut reference =
            Reference { expected, time, stopped_writes, has_run_built, other_libraries };
        for _ in 1..FIRST_RUNS {
            reference.time = reference.time.min(reference.run_again(runner)?.0.ended.time);
        }
        if reference.expected.has_steady_timing() {
            reference.learn_timings(runner)?;
        }
        Ok(reference)
    }

    /// Tells rounded timings from results that look like them, if there is time for a slowed run.
    fn learn_timings(&mut self, runner: &mut Runner) -> Result<()> {
        let time_left = runner.deadline.saturating_duration_since(Instant::now());
        let limit = time_left.mul_f64(PART_FOR_SLOWED_RUN).min(self.limit() * SLOWEST);
        if SLOWEST * self.time <= limit
            && let Some(slowed) = tools::slowed_run(runner, limit)?
        {
            self.expected.learn_timings(&slowed.outputs)?;
        }
        Ok(())
    }

    /// A sentence, if the workload loads an installed library in place of one among the `built` files.
    pub fn bypassed_library(&self, built: &[PathBuf]) -> Option<String> {
        let name_of =
            |file: &PathBuf| Some(file.file_name()?.to_str()?.split_once(".so")?.0.to_owned());
        let installed: Vec<String> = self.other_libraries.iter().filter_map(name_of).collect();
        let name = built.iter().filter_map(name_of).find(|name| installed.contains(name))?;
        Some(format!(
            "The workload loads an installed {name}.so and not the build's, so no change to that library can show. Put the build's folder in LD_LIBRARY_PATH."
        ))
    }

    /// A run that takes longer has hung.
    pub fn limit(&self) -> Duration {
        Duration::from_secs(5) + SLOWEST * self.time
    }

    /// Runs the unchanged build. Also returns whether more of its result varies than was known.
    pub fn run_again(&mut self, runner: &mut Runner) -> Result<(Run, bool)> {
        let run = run_unchanged(runner, self.limit() * SLOWEST)?;
        let has_learned = self.expected.learn(&run.outputs)?;
        Ok((run, has_learned))
    }

    /// A line such as the time of day varies only now and then, so this gives it more chances.
    pub fn finds_more_that_varies(&mut self, runner: &mut Runner) -> Result<bool> {
        for _ in 0..EXTRA_RUNS {
            if let (_, true) = self.run_again(runner)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A sentence on how the result of a run that ended differs, if it does.
    pub fn difference(&self, run: &Run) -> Result<Option<String>> {
        match run.ended.status.filter(|status| !status.success()) {
            Some(status) => Ok(Some(format!("It ended with {status}."))),
            None => Ok(self.expected.difference(&run.outputs)?),
        }
    }

    /// A sentence on the part of the result that cannot be compared, apart from timings.
    pub fn gap(&self) -> Option<String> {
        let of_writes = "The workload was stopped from writing a file outside the project, so that file was not compared.";
        self.expected.gap().or(self.stopped_writes.is_some().then(|| of_writes.to_owned()))
    }
}

/// A clause on what failed inside a watched script or pipeline that itself succeeded. Programs such
/// as `grep` mean their status, so `--verify` is left to judge one that is not a crash.
pub fn hidden_failure(runner: &Runner, ended: &Ended) -> Option<String> {
    let failure = ended.observed.failure.clone().filter(|_| !runner.can_verify());
    ended.observed.crash.clone().or(failure)
}

/// Adds the harness's arguments for a short run to the workload, unless it then fails.
fn shorten(harness: Harness, runner: &mut Runner) -> Result<()> {
    let given = runner.commands.workload.clone();
    let mut shortened = given.clone();
    if let Some(command) = given
        .iter()
        .position(|word| word == "bench")
        .filter(|_| Path::new(&given[0]).ends_with("cargo"))
    {
        // Cargo would also give the arguments to a library's own harness, which refuses them.
        if !given.iter().any(|word| word.as_encoded_bytes().starts_with(b"--bench")) {
            shortened.insert(command + 1, "--bench=*".into());
        }
        shortened.extend((!given.contains(&"--".into())).then(|| "--".into()));
    }
    shortened.extend(harness.short_run().split(' ').map(Into::into));
    runner.commands.workload = shortened;
    if !runner.run(Tree::Unchanged, RunOptions::plain(Duration::MAX))?.ended.is_success() {
        runner.commands.workload = given;
    }
    Ok(())
}

fn run_unchanged(runner: &mut Runner, limit: Duration) -> Result<Run> {
    let run = runner.run(Tree::Unchanged, RunOptions::plain(limit))?;
    let status = run.ended.status;
    let status =
        status.context("the workload hung with no change made; choose one that always ends")?;
    ensure!(
        status.success(),
        "the workload succeeded once, and then ended with {status} with no change made; choose one that can be repeated\n{}",
        diagnosis::last_errors(runner)
    );
    Ok(run)
}
