//! `perfsite try`: from its arguments to the search, and from that to its last words.

mod hints;
mod log;
mod reports;
mod session;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::args::{Measure, TryArgs};
use super::terminal::Terminal;
use crate::config::{Overrides, Settings};
use crate::model::TrialMeasure;
use crate::process::Interrupt;
use crate::remedy::{Plan, Sources};
use crate::support::paths;
use crate::support::text::counted;
use crate::trial::{Bench, Change, Commands, OutOfTime, Permissions, Runner};
use hints::Hints;
use log::Log;
use session::Session;

const NO_TIME_TO_START: &str =
    "The time ran out before the first trial. Give more with --minutes N.";

pub fn run(args: &TryArgs, here: &Path, terminal: &Terminal) -> Result<ExitCode> {
    let settings = Settings::load(Overrides::default(), here)?;
    if let Some(module) = &args.hints {
        let hints = Hints::load(&here.join(module), &settings.project, args)?;
        let interrupt = Interrupt::watch()?;
        let runner = copy_project(args, &paths::real(here), &settings, terminal, interrupt.clone());
        let outcome = runner.and_then(|runner| hints.measure(runner, args, terminal));
        interrupt.stop_watching();
        return outcome.map(|()| ExitCode::SUCCESS);
    }
    // A file that could not take the new trials is refused before any work is done.
    let mut log = Log::open(&settings.project)?;
    let interrupt = Interrupt::watch()?;
    // The copy has been removed by the time that this returns.
    let outcome =
        try_all(args, &paths::real(here), &settings, &mut log, terminal, interrupt.clone());
    terminal.clear();
    if interrupt.signal().is_some() {
        let kept = counted(log.trials.len(), "finished trial");
        terminal.tell(&format!("Interrupted, and kept {kept}."));
    }
    interrupt.stop_watching();
    match outcome {
        Err(error) if error.is::<OutOfTime>() => log.notes.push(NO_TIME_TO_START.to_owned()),
        outcome => outcome?,
    }
    log.finish()?;
    Ok(ExitCode::SUCCESS)
}

fn try_all(
    args: &TryArgs,
    here: &Path,
    settings: &Settings,
    log: &mut Log,
    terminal: &Terminal,
    interrupt: Interrupt,
) -> Result<()> {
    let sources = Sources::of(&settings.project);
    let patch = args.patch.as_ref().map(|file| {
        own_patch(&here.join(file), &sources)
            .with_context(|| format!("cannot use the patch {}", file.display()))
    });
    let patch = patch.transpose()?;
    let measure = match args.measure {
        Measure::Time => TrialMeasure::Time,
        Measure::Instructions => TrialMeasure::Instructions,
    };
    let runner = copy_project(args, here, settings, terminal, interrupt)?;
    let end = runner.deadline;
    terminal.tell("Building and running it unchanged");
    let mut bench = Bench::new(runner, measure)?;
    bench.take_messages().iter().for_each(|line| terminal.tell(line));
    bench.notes().iter().for_each(|note| terminal.tell(&format!("note: {note}")));
    Session::new(args, settings, terminal, sources, bench, log, end).run(patch)
}

fn copy_project(
    args: &TryArgs,
    here: &Path,
    settings: &Settings,
    terminal: &Terminal,
    interrupt: Interrupt,
) -> Result<Runner> {
    let commands = Commands {
        build: args.build.clone().unwrap_or_default(),
        verify: args.verify.clone(),
        train: args.train.clone(),
        workload: args.workload.clone(),
        here: here.to_owned(),
    };
    let allowed = args.allow_write.iter().map(|folder| allowed_folder(&here.join(folder)));
    let permissions =
        Permissions { allowed: allowed.try_collect()?, is_confined: !args.unconfined };

    terminal.long_step("Copying the project");
    Runner::new(&settings.project, &commands, permissions, Instant::now() + args.minutes, interrupt)
}

fn own_patch(file: &Path, sources: &Sources) -> Result<Change> {
    let name = file.file_name().unwrap_or_default().to_string_lossy().replace('`', "'");
    Ok(Change::of(Plan::of_patch(&name, &std::fs::read(file)?, sources)?))
}

/// The real path of a folder for `--allow-write`. The system can allow only one that exists.
fn allowed_folder(folder: &Path) -> Result<PathBuf> {
    if !folder.exists() {
        std::fs::create_dir_all(folder)
            .with_context(|| format!("cannot make {} for --allow-write", folder.display()))?;
    }
    Ok(paths::real(folder))
}
