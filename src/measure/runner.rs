//! Runs the workload once, by itself or under another program.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use xxhash_rust::xxh3::Xxh3;

use super::{cargo_run, launcher};
use crate::collect;
use crate::model::Timing;
use crate::process::scratch::{self, Scratch};
use crate::process::{Input, Interrupt, Job, os};
use crate::support::text;

/// How much of a failed command's standard error is shown.
const LAST_LINES: usize = 10;
const NO_SCRATCH: &str = "cannot write to the temporary folder; set TMPDIR to another";

pub struct Runner {
    words: Vec<OsString>,
    variables: Vec<(OsString, OsString)>,
    is_in_cargo_project: bool,
    input: Input,
    /// Only the user can read it. A recording of perf's holds copies of the stack.
    scratch: Scratch,
    /// See [`Job::grace`].
    pub grace: Duration,
    pub interrupt: Interrupt,
}

/// How a command failed, with the end of its standard error.
pub struct Failure(pub String);

impl Runner {
    pub fn new(workload: &[OsString], here: &Path, interrupt: Interrupt) -> Result<Self> {
        let scratch =
            Scratch::new_in(&std::path::absolute(std::env::temp_dir())?).context(NO_SCRATCH)?;
        Ok(Runner {
            words: workload.to_vec(),
            variables: Vec::new(),
            is_in_cargo_project: here.ancestors().any(|folder| folder.join("Cargo.toml").is_file()),
            input: Input::of_this_process(scratch.path.join("input"))
                .context("cannot use the standard input")?,
            scratch,
            grace: Duration::ZERO,
            interrupt,
        })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path.join(name)
    }

    /// If the workload is `cargo run`, the command that only builds its program and describes it. A
    /// second run of Cargo outside `collect` would compile a crate's C again, without lines.
    pub fn cargos_build(&self) -> Option<Vec<OsString>> {
        cargo_run::describing(&self.words, &self.scratch.path)
    }

    /// From now on, runs the program that this command has described, without the variables that were
    /// only for the build.
    pub fn leave_out_cargo(&mut self, for_the_build: &[OsString]) -> Result<()> {
        let started = cargo_run::started(&self.scratch.path)?;
        (self.words, self.variables) = (started.words, started.variables);
        self.variables.retain(|(name, _)| !for_the_build.contains(name));
        Ok(())
    }

    /// Of the workload's words and its standard input, once it has run twice. It is the same in
    /// another checkout, so absolute folders are left out, and the program's own. So is the hash that
    /// Cargo gives a test or a bench.
    pub fn digest(&mut self) -> Result<u16> {
        let here = std::env::current_dir()?.join("");
        let of_program = text::pattern(r"().*/|-[0-9a-f]{16}$");
        let of_argument = text::pattern(r"(^|[\s=:])(?:\./|/[^\s=:]*/)");
        let mut hasher = Xxh3::new();
        for (index, word) in self.words.iter().enumerate() {
            let word = word.to_string_lossy().replace(&*here.to_string_lossy(), "./");
            let unsteady = if index == 0 { &of_program } else { &of_argument };
            hasher.update(unsteady.replace_all(&word, "$1").as_bytes());
            hasher.update(&[0]);
        }
        self.input.hash(&mut hasher).context("cannot use the standard input")?;
        Ok(hasher.digest() as u16)
    }

    pub fn time(&mut self) -> Result<Timing> {
        let perfsite = std::env::current_exe().context("cannot find perfsite's own file")?;
        let file = self.path("timing");
        match self.run(&[perfsite.into()], &launcher::variables(&file))? {
            Ok(()) => launcher::read(&file).context(NO_SCRATCH),
            Err(Failure(how)) => bail!("the workload {how}"),
        }
    }

    /// Runs the workload as the last arguments of `wrapper`.
    pub fn run(
        &mut self,
        wrapper: &[OsString],
        variables: &[(&str, OsString)],
    ) -> Result<Result<(), Failure>> {
        let mut command = self.command(&[wrapper, &self.words].concat())?;
        command.envs(variables.iter().cloned()).stdin(self.input.for_next_run()?);
        self.finish(command)
    }

    /// Runs a command that is not the workload.
    pub fn run_other(&self, words: &[OsString]) -> Result<Result<(), Failure>> {
        self.finish(self.command(words)?)
    }

    fn command(&self, words: &[OsString]) -> Result<Command> {
        let (program, args) = words.split_first().context("name the workload after --")?;
        let mut command = Command::new(program);
        command.args(args).envs(self.variables.iter().cloned()).stdin(Stdio::null());
        command.env(scratch::VARIABLE, &self.scratch.path);
        if self.is_in_cargo_project {
            collect::keep_cargos_build(&mut command, &self.scratch.path).context(NO_SCRATCH)?;
        }
        Ok(command)
    }

    fn finish(&self, command: Command) -> Result<Result<(), Failure>> {
        os::adopt_orphans();
        let errors = self.path("errors");
        let job = Job {
            streams: [Path::new("/dev/null"), &errors],
            limit: Duration::MAX,
            grace: self.grace,
            confinement: None,
            watched: None,
            times_first_output: false,
            interrupt: &self.interrupt,
        };
        let how = match job.run(command)?.status {
            Some(status) if status.success() => return Ok(Ok(())),
            Some(status) => format!("failed ({status})"),
            None => "printed errors without end, and was stopped".to_owned(),
        };
        let printed = text::read_to_string(&errors).unwrap_or_default();
        Ok(Err(Failure(how + &last_lines(printed.lines()))))
    }
}

/// The last that are not blank, each indented after a line break.
pub fn last_lines<'l>(lines: impl Iterator<Item = &'l str>) -> String {
    let last = lines.filter(|line| !line.trim().is_empty()).tail(LAST_LINES);
    last.map(|line| format!("\n  {line}")).join("")
}
