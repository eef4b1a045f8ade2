//! Runs the user's commands on the stage, confined, and finds what each run of the workload wrote.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use xxhash_rust::xxh3::Xxh3;

use super::commands::Commands;
use super::listing::{Difference, Entry, Listing};
use super::results::Outputs;
use super::workspace::{Tree, Workspace};
use super::{caches, cargo};
use crate::model::ExtraFlags;
use crate::process::Input;
use crate::process::Interrupt;
use crate::process::os::{self, Confinement};
use crate::process::scratch;
use crate::process::{self, Ended, Job};
use crate::support::paths;

/// Where the commands may write, beyond the copy.
pub struct Permissions {
    /// Real paths.
    pub allowed: Vec<PathBuf>,
    pub is_confined: bool,
}

/// How to run a command.
#[derive(Clone, Copy)]
pub struct RunOptions<'m> {
    /// Words that come before it, such as a profiler's.
    pub wrapper: &'m [OsString],
    pub limit: Duration,
    /// Watching slows a command down, so its time then means nothing.
    pub is_watched: bool,
}

impl RunOptions<'_> {
    pub fn plain(limit: Duration) -> Self {
        RunOptions { wrapper: &[], limit, is_watched: false }
    }

    pub fn watched(limit: Duration) -> Self {
        RunOptions { wrapper: &[], limit, is_watched: true }
    }
}

/// A run of the workload. Its files last until the next command.
pub struct Run {
    pub ended: Ended,
    pub outputs: Outputs,
}

pub struct Runner {
    pub workspace: Workspace,
    commands: Commands,
    pub permissions: Permissions,
    input: Input,
    /// Of the commands as they were given.
    digest: Xxh3,
    /// What the last run did, until that is undone.
    written: Vec<Difference>,
    own_cargo_home: Option<PathBuf>,
}

impl Runner {
    /// Copies the project, which is a real path.
    pub fn new(
        project: &Path,
        given: &Commands,
        permissions: Permissions,
        interrupt: Interrupt,
    ) -> Result<Self> {
        if permissions.is_confined {
            process::check_confinement().map_err(|why| {
                anyhow::anyhow!(
                    "this system cannot keep the build and the workload from writing to your files: {why:#}; to run them all the same, add --unconfined"
                )
            })?;
        }
        let workspace = Workspace::new(project, &given.here, interrupt)?;
        workspace.link_to(&permissions.allowed);
        let commands = given.relocated(&workspace)?;
        commands.check_builds_inside(&workspace, &permissions.allowed)?;
        workspace.copy_project()?;
        workspace.empty_folder("tmp")?;
        os::adopt_orphans();

        let mut digest = Xxh3::new();
        for word in [&given.build].into_iter().chain(&given.workload) {
            digest.update(word.as_encoded_bytes());
            digest.update(b"\0");
        }
        let input = Input::of_this_process(workspace.scratch.path.join("input"))
            .context("cannot read the standard input; add `< /dev/null`")?;
        let (written, own_cargo_home) = (Vec::new(), None);
        Ok(Runner { workspace, commands, permissions, input, digest, written, own_cargo_home })
    }

    /// Tells this build, workload and standard input from others, without saying what they are.
    pub fn workload_digest(&mut self) -> Result<String> {
        let mut digest = self.digest.clone();
        self.input.hash(&mut digest)?;
        // Half of the bits are too few to confirm a guess at a secret in a command.
        Ok(format!("{:08x}", digest.digest() as u32))
    }

    /// For a build that has to download crates, which it may not put in the user's home.
    pub fn give_cargo_its_own_home(&mut self) -> Result<()> {
        let home = self.workspace.empty_folder(".cargo")?;
        cargo::make_home(&home)?;
        self.own_cargo_home = Some(home);
        Ok(())
    }

    /// Takes back the last run, and hands out the trees.
    pub fn trees(&mut self) -> Result<&mut Workspace> {
        let written = std::mem::take(&mut self.written);
        self.workspace.undo(&written).context("cannot take back what the workload wrote")?;
        Ok(&mut self.workspace)
    }

    /// The file with the last build's or check's output, or the last run's standard error.
    pub fn log(&self) -> PathBuf {
        self.workspace.open_folder().join("errors")
    }

    /// Runs the user's build on the stage.
    pub fn build(&self, flags: &ExtraFlags, options: RunOptions) -> Result<Ended> {
        let mut command = self.shell(&self.commands.build, flags, options)?;
        // Compilers keep their own caches there, as for modules.
        command.env("XDG_CACHE_HOME", self.workspace.empty_folder("cache")?);
        self.execute(command, &self.log(), false, options)
    }

    /// Runs a step of a remedy on the stage.
    pub fn step(&self, line: &str, options: RunOptions) -> Result<Ended> {
        let command = self.shell(line.as_ref(), &ExtraFlags::default(), options)?;
        self.execute(command, &self.log(), false, options)
    }

    pub fn can_verify(&self) -> bool {
        self.commands.verify.is_some()
    }

    /// Runs `--verify` on what the last run left, with the flags of its build in case it compiles.
    /// The tree is then fit for nothing more.
    pub fn verify(&self, flags: &ExtraFlags, options: RunOptions) -> Result<Ended> {
        let line = self.commands.verify.as_ref().context("there is no --verify")?;
        self.execute(self.shell(line, flags, options)?, &self.log(), true, options)
    }

    /// Runs the workload in a tree. Every run starts from what the build left.
    pub fn run(&mut self, tree: Tree, options: RunOptions) -> Result<Run> {
        self.trees()?.bring(tree)?;
        let temporary = self.workspace.empty_folder("tmp")?;
        let own = [self.workspace.stage.clone(), temporary];
        let folders = [&own[..], &self.permissions.allowed].concat();
        let list = || Listing::of(&folders, &self.workspace.scratch.path);

        let mut command = self.command(&self.commands.workload, options)?;
        ExtraFlags::default().add_to(&mut command, &self.workspace.open_folder())?;
        command.stdin(self.input.for_next_run()?);
        let printed = self.workspace.open_folder().join("output");
        let before = list();
        let ended = self.execute(command, &printed, true, options)?;
        let written = list().since(&before);

        let mut outputs = Outputs::from([
            ("its standard output".to_owned(), Some(printed)),
            ("its standard error".to_owned(), Some(self.log())),
        ]);
        for Difference { path, after, .. } in &written {
            let content = matches!(after, Some(Entry::File(_))).then(|| path.clone());
            outputs.insert(format!("the file {}", name_of(path, &folders)), content);
        }
        self.written = written;
        Ok(Run { ended, outputs })
    }

    fn shell(&self, line: &OsStr, flags: &ExtraFlags, options: RunOptions) -> Result<Command> {
        let mut command = self.command(&["sh".into(), "-c".into(), line.to_owned()], options)?;
        flags.add_to(&mut command, &self.workspace.empty_folder("compilers")?)?;
        command.stdin(Stdio::null());
        Ok(command)
    }

    fn command(&self, words: &[OsString], options: RunOptions) -> Result<Command> {
        let (workspace, here) = (&self.workspace, &self.commands.here);
        let pause = os::PAUSE.iter().filter(|_| options.is_watched).map(OsString::from);
        let words: Vec<OsString> = pause.chain([options.wrapper, words].concat()).collect();
        let is_path = Path::new(&words[0]).components().count() > 1;
        let mut command =
            Command::new(if is_path { here.join(&words[0]).into() } else { words[0].clone() });
        command.args(&words[1..]).current_dir(here);

        for (name, value) in env::vars_os() {
            command.env(name, workspace.relocation.of_word(&value));
        }
        for variable in &workspace.cargo_variables {
            command.env(variable, workspace.stage.join("target"));
        }
        command
            .env("PWD", here)
            .env("TMPDIR", workspace.open_folder().join("tmp"))
            .env(scratch::VARIABLE, &workspace.scratch.path)
            .envs(self.own_cargo_home.iter().map(|home| ("CARGO_HOME", home)));
        caches::keep_apart(&mut command, &workspace.open_folder())?;
        Ok(command)
    }

    fn execute(
        &self,
        command: Command,
        printed: &Path,
        may_call_servers: bool,
        options: RunOptions,
    ) -> Result<Ended> {
        let Workspace { stage, interrupt, .. } = &self.workspace;
        let own = [stage.clone(), self.workspace.open_folder()];
        let writable = own.into_iter().chain(self.permissions.allowed.iter().cloned());
        let confinement =
            self.permissions.is_confined.then(|| Confinement::to(writable, may_call_servers));
        let job = Job {
            streams: [printed, &self.log()],
            limit: options.limit,
            confinement: confinement.as_ref(),
            watched: options.is_watched.then_some(stage),
            interrupt,
        };
        job.run(command)
    }
}

/// A name with no path of this machine in it. The first of the `folders` is the stage.
fn name_of(path: &Path, folders: &[PathBuf]) -> String {
    let holder = folders.iter().find(|folder| path.starts_with(folder));
    let start = holder.and_then(|it| if *it == folders[0] { Some(&**it) } else { it.parent() });
    paths::with_slashes(start.and_then(|start| path.strip_prefix(start).ok()).unwrap_or(path))
}
