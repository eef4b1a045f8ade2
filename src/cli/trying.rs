//! `perfsite try`: its steps, and what it says on the way.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use indicatif::HumanDuration;
use itertools::Itertools;

use super::args::{Measure, TryArgs};
use super::terminal::{self, Terminal};
use super::{load, save};
use crate::analyze::tried;
use crate::config::{Overrides, Settings};
use crate::model::{TrialMeasure, TrialOutcome, Trials};
use crate::process::Interrupt;
use crate::remedy::Sources;
use crate::stored::trials;
use crate::support::paths;
use crate::support::text::{counted, one_line};
use crate::trial::{Bench, Change, Commands, Permissions, Runner};

const NOTHING_TO_TRY: &str =
    "No finding has both 0.5% of the run and a remedy that can be applied by a machine.";

struct Session<'s> {
    settings: &'s Settings,
    terminal: &'s Terminal,
    sources: Sources,
    /// Those of this run alone.
    trials: Trials,
    /// How many of the file's trials are from earlier runs.
    kept: usize,
}

pub fn run(args: &TryArgs, here: &Path, terminal: &Terminal) -> Result<ExitCode> {
    let settings = Settings::load(Overrides::default(), here)?;
    let interrupt = Interrupt::watch()?;
    let mut session = Session {
        settings: &settings,
        terminal,
        sources: Sources::of(&settings.project),
        trials: Trials::default(),
        kept: 0,
    };
    // The copy has been removed by the time that this returns.
    let outcome = session.try_all(args, &paths::real(here), interrupt.clone());
    if interrupt.signal().is_some() {
        terminal.tell(&format!(
            "Interrupted, and kept {}.",
            counted(session.trials.list.len(), "finished trial")
        ));
    }
    interrupt.stop_watching();
    outcome?;
    session.sum_up();
    Ok(ExitCode::SUCCESS)
}

impl Session<'_> {
    fn try_all(&mut self, args: &TryArgs, here: &Path, interrupt: Interrupt) -> Result<()> {
        let measure = match args.measure {
            Measure::Time => TrialMeasure::Time,
            Measure::Instructions => TrialMeasure::Instructions,
        };
        // A file that could not take the new trials is refused before any work is done.
        self.stored()?;
        let commands = Commands {
            build: args.build.clone(),
            verify: args.verify.clone(),
            workload: args.workload.clone(),
            here: here.to_owned(),
        };
        let allowed = args.allow_write.iter().map(|folder| allowed_folder(&here.join(folder)));
        let permissions =
            Permissions { allowed: allowed.try_collect()?, is_confined: !args.unconfined };
        self.terminal.tell("Copying the project");
        let runner = Runner::new(&self.settings.project, &commands, permissions, interrupt)?;
        self.terminal.tell("Building and running it unchanged");
        let mut bench = Bench::new(runner, measure)?;
        bench.take_messages().iter().for_each(|line| self.terminal.tell(line));
        bench.notes().iter().for_each(|note| self.terminal.tell(&format!("note: {note}")));
        self.terminal.tell("Building it with records, and profiling it");
        let changes = self.plan(&mut bench, args.top.get())?;

        let started = Instant::now();
        for (done, change) in changes.iter().enumerate() {
            let each = if done == 0 { bench.cost() } else { started.elapsed() / done as u32 };
            let step = format!("{}/{}", done + 1, changes.len());
            self.try_one(&mut bench, change, &step, each * (changes.len() - done) as u32)?;
        }
        let gains = changes
            .iter()
            .zip(&self.trials.list)
            .filter_map(|(change, trial)| Some((change, trial.gain()?)));
        let best_first = gains.sorted_by(|(_, a), (_, b)| a.total_cmp(b)).map(|(change, _)| change);
        let together = Change::together(best_first);
        if together.plans.len() > 1 {
            let left = bench.cost();
            self.try_one(&mut bench, &together, "last", left)?;
        }
        if self.trials.list.is_empty() {
            self.trials.notes = bench.notes();
            self.trials.notes.push(NOTHING_TO_TRY.to_owned());
            if !self.file().exists() {
                self.save(&self.trials)?;
            }
        }
        Ok(())
    }

    fn plan(&self, bench: &mut Bench, top: usize) -> Result<Vec<Change>> {
        let (folder, profiles) = bench.record()?;
        let report = load::report(&self.settings.of_copy(folder, profiles), &Terminal::new(true))?;
        let report = report.context("the build wrote no records; check that it is optimized, and that `perfsite collect` works on it")?;
        let mut remarks = report.routines.iter().flat_map(|routine| &routine.remarks);
        ensure!(
            remarks.any(|it| !it.comes_without_optimization()),
            "the build is not optimized; give --build a command that uses -O2, or Cargo's --release"
        );
        // A binary in the project has a path from its root.
        let mut profiled = report.built.functions.iter().map(|function| function.code.binary);
        let has_run =
            profiled.any(|path| !path.starts_with(['/', '~']) && !path.starts_with("../"));
        let is_by_name = report.built.functions.is_empty() && report.costs().is_some();
        ensure!(
            has_run || is_by_name,
            "the workload ran none of the code that the build made; name a program that it makes, by its path in the project"
        );

        Ok(Change::choose(tried::candidates(&report), top, &self.sources))
    }

    fn try_one(
        &mut self,
        bench: &mut Bench,
        change: &Change,
        step: &str,
        left: Duration,
    ) -> Result<()> {
        self.terminal.tell(&format!(
            "[{step}] {} (about {} left)",
            change.title(),
            HumanDuration(left)
        ));
        let trial = bench.run(change, &self.sources)?;
        self.trials.notes = bench.notes();

        // The file is written after each trial, so that nothing that is finished can be lost.
        let mut stored = self.stored()?;
        stored.notes.clone_from(&self.trials.notes);
        stored.add(trial);
        self.save(&stored)?;
        // What the earlier trials know may have changed its outcome.
        self.trials.list.extend(stored.list.pop());
        self.kept = (stored.list.len() + 1).saturating_sub(self.trials.list.len());

        if let Some(trial) = self.trials.list.last() {
            self.terminal.tell(format!("  {}. {}", trial.headline(), trial.evidence()).trim_end());
        }
        bench.take_messages().iter().for_each(|line| self.terminal.tell(line));
        Ok(())
    }

    fn file(&self) -> PathBuf {
        self.settings.project.join(trials::FILE_NAME)
    }

    fn stored(&self) -> Result<Trials> {
        if !self.file().exists() {
            return Ok(Trials::default());
        }
        match trials::read(&self.file(), &self.settings.project) {
            Ok((_, trials)) => Ok(trials),
            Err(problem) => {
                bail!("cannot add to {}: {}", terminal::typed(&self.file()), problem.reason)
            }
        }
    }

    fn save(&self, trials: &Trials) -> Result<()> {
        save::update(&self.file(), |out| trials::write(trials, out))
    }

    fn sum_up(mut self) {
        self.trials.sort();
        let Trials { notes, list } = &self.trials;
        let gains = list.iter().filter(|trial| trial.gain().is_some()).collect_vec();
        let distinct = gains.iter().filter(|trial| trial.is_distinct_gain()).count();
        let mut count =
            format!("{} in {}", counted(distinct, "gain"), counted(list.len(), "trial"));
        for outcome in [TrialOutcome::Unchecked, TrialOutcome::Inconclusive] {
            match list.iter().filter(|trial| trial.result.outcome == outcome).count() {
                0 => {}
                some => count += &format!(", {some} {}", outcome.name()),
            }
        }

        let mut lines = vec![count];
        lines.extend(gains.iter().map(|gain| format!("  {}: {}", gain.headline(), gain.remedy)));
        lines.extend(notes.iter().cloned());
        if !list.is_empty() {
            let kept = match self.kept {
                0 => String::new(),
                some => format!(", and kept {} in it", counted(some, "earlier trial")),
            };
            lines.push(format!(
                "Wrote {}{kept}. Next: build with `perfsite collect`, and run `perfsite build --open`",
                terminal::typed(&self.file())
            ));
        }
        lines.iter().for_each(|line| terminal::say(&one_line(line)));
    }
}

/// The real path of a folder for `--allow-write`. The system can allow only one that exists.
fn allowed_folder(folder: &Path) -> Result<PathBuf> {
    if !folder.exists() {
        std::fs::create_dir_all(folder)
            .with_context(|| format!("cannot make {} for --allow-write", folder.display()))?;
    }
    Ok(paths::real(folder))
}
