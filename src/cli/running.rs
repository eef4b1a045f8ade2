//! The first half of `perfsite run`: it builds the project, and measures the workload.

use std::ffi::OsString;
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Result, bail, ensure};

use super::args::RunArgs;
use super::save;
use super::terminal::{self, Terminal};
use crate::collect;
use crate::config::Settings;
use crate::measure::{Profilers, Progress, Runner};
use crate::process::Interrupt;
use crate::stored::measurement;

impl Progress for Terminal {
    fn step(&self, text: &str) {
        self.long_step(text);
    }

    fn warn(&self, text: &str) {
        format!("warning: {text}").lines().for_each(|line| self.tell(line));
    }
}

pub fn measure(
    args: &RunArgs,
    settings: &Settings,
    here: &Path,
    terminal: &Terminal,
) -> Result<()> {
    ensure!(
        settings.profiles.is_empty(),
        "`run` takes a profile of its own; leave --profile out, or use `perfsite build`"
    );
    let interrupt = Interrupt::watch()?;
    // The temporary folder has been removed by the time that this returns.
    let outcome = build_and_measure(args, settings, here, terminal, interrupt.clone());
    interrupt.stop_watching();
    outcome
}

fn build_and_measure(
    args: &RunArgs,
    settings: &Settings,
    here: &Path,
    terminal: &Terminal,
    interrupt: Interrupt,
) -> Result<()> {
    let mut runner = Runner::new(&args.workload, here, interrupt)?;
    let profilers = Profilers::find(&runner, !args.no_counts, terminal)?;
    if let Some(line) = &args.build {
        // The standard input is the workload's.
        let mut script = OsString::from("exec < /dev/null; ");
        script.push(line);
        build(&["sh".into(), "-c".into(), script], settings, here, terminal)?;
    }
    if let Some(command) = runner.cargos_build() {
        let outcome = build(&command, settings, here, terminal)?;
        runner.leave_out_cargo(&outcome.variables)?;
    }

    let folder = settings.base.join(measurement::FOLDER).join(&args.name);
    let file = folder.join(measurement::FILE_NAME);
    let started = SystemTime::now();
    let measured =
        profilers.measure(&mut runner, args.name.as_str().into(), &settings.project, terminal);
    let measured = match measured {
        Err(error) if file.exists() => {
            bail!("{error:#}\nThe last measurement of `{}` was kept.", args.name)
        }
        measured => measured?,
    };
    // A workload may compile kernels of its own, as Triton does.
    collect::gpu_code::save(&[here.to_owned()], started)
        .notes
        .iter()
        .for_each(|note| terminal.note(note));
    save::update(&file, |out| measurement::write(&measured, &settings.project, &settings.base, out))
}

fn build(
    command: &[OsString],
    settings: &Settings,
    here: &Path,
    terminal: &Terminal,
) -> Result<collect::Outcome> {
    let outcome = collect::run(&command[0], &command[1..], here)?;
    outcome.notes.iter().for_each(|note| terminal.note(note));
    ensure!(
        outcome.status.success(),
        "the build failed ({}), so nothing was measured",
        outcome.status
    );
    if outcome.written.is_empty() && (outcome.kept.is_empty() || outcome.objects > 0) {
        Progress::warn(terminal, &super::collect::without_records(&outcome));
    }
    let (read, missed) = super::collect::split_by_inputs(&outcome, &settings.inputs);
    if let (true, Some(folder)) = (read.is_empty(), missed) {
        let folder = terminal::typed(folder);
        let warning = format!(
            "the build's records are in {folder}, which is not read; add it to the config's `inputs`"
        );
        Progress::warn(terminal, &warning);
    }
    Ok(outcome)
}
