//! Runs the user's commands on the stage, confined, and finds what each run of the workload wrote.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use foldhash::HashMap;
use xxhash_rust::xxh3::Xxh3;

use super::commands::Commands;
use super::harness::Harness;
use super::listing::{Difference, Entry, Listing};
use super::results::Outputs;
use super::workspace::{Tree, Workspace};
use super::{caches, cargo};
use crate::measure::{cargo_run, valgrind_logs};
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
    pub variables: &'m [(&'m str, OsString)],
    pub limit: Duration,
    /// Watching slows a command down, so its time then means nothing.
    pub is_watched: bool,
    pub times_first_output: bool,
    /// A folder in which the compilers say how they were run.
    pub descriptions: Option<&'m Path>,
}

/// The error of a command that was stopped, or not started, because `--minutes` has run out.
#[derive(Debug)]
pub struct OutOfTime;

impl std::fmt::Display for OutOfTime {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("the time of --minutes has run out")
    }
}

impl std::error::Error for OutOfTime {}

impl RunOptions<'_> {
    pub fn plain(limit: Duration) -> Self {
        RunOptions {
            wrapper: &[],
            variables: &[],
            limit,
            is_watched: false,
            times_first_output: false,
            descriptions: None,
        }
    }

    pub fn watched(limit: Duration) -> Self {
        RunOptions { is_watched: true, ..RunOptions::plain(limit) }
    }
}

/// A run of the workload. Its files last until the next command.
pub struct Run {
    pub ended: Ended,
    pub outputs: Outputs,
    /// Its elapsed time, or the time that its harness printed.
    pub seconds: f64,
}

pub struct Runner {
    pub workspace: Workspace,
    pub commands: Commands,
    pub permissions: Permissions,
    input: Input,
    /// Of the commands as they were given.
    digest: Xxh3,
    /// What the last run did, until that is undone.
    written: Vec<Difference>,
    own_cargo_home: Option<PathBuf>,
    /// Those that each tree is built with. Its other commands get them too, in case they compile.
    flags: HashMap<Tree, ExtraFlags>,
    /// If the workload is a command of Cargo's, the one that only builds its programs.
    cargos_build: Option<Vec<OsString>>,
    /// What Cargo would have set for the workload.
    variables: Vec<(OsString, OsString)>,
    pub harness: Option<Harness>,
    pub deadline: Instant,
}

impl Runner {
    /// Copies the project, which is a real path.
    pub fn new(
        project: &Path,
        given: &Commands,
        permissions: Permissions,
        deadline: Instant,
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
        for word in [&given.build].into_iter().chain(&given.workload).chain(&given.train) {
            digest.update(word.as_encoded_bytes());
            digest.update(b"\0");
        }
        let input = Input::of_this_process(workspace.scratch.path.join("input"))
            .context("cannot read the standard input; add `< /dev/null`")?;
        Ok(Runner {
            cargos_build: cargo_run::only_building(&commands.workload),
            workspace,
            commands,
            permissions,
            input,
            digest,
            written: Vec::new(),
            own_cargo_home: None,
            flags: HashMap::default(),
            variables: Vec::new(),
            harness: None,
            deadline,
        })
    }

    /// Fails after an interrupt, and when the time has run out.
    pub fn may_go_on(&self) -> Result<()> {
        self.workspace.interrupt.check()?;
        ensure!(Instant::now() < self.deadline, OutOfTime);
        Ok(())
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

    /// Makes `tree` anew on the stage, to be built with `flags`.
    pub fn start(&mut self, tree: Tree, from: Tree, flags: ExtraFlags) -> Result<()> {
        self.flags.insert(tree, flags);
        self.trees()?.start(tree, from)
    }

    pub fn rename(&mut self, tree: Tree, name: Tree) -> Result<()> {
        self.flags.insert(name, self.flags_of(tree));
        self.trees()?.rename(tree, name)
    }

    pub fn flags_of(&self, tree: Tree) -> ExtraFlags {
        self.flags.get(&tree).cloned().unwrap_or_default()
    }

    /// The file with the last build's or check's output, or the last run's standard error.
    pub fn log(&self) -> PathBuf {
        self.workspace.open_folder().join("errors")
    }

    /// The file with the last run's standard output.
    pub fn printed(&self) -> PathBuf {
        self.workspace.open_folder().join("output")
    }

    /// Runs the user's build on the stage.
    pub fn build(&self, options: RunOptions) -> Result<Ended> {
        let run = |words: &[OsString]| {
            let mut command = self.command(words, options)?;
            // Compilers keep their own caches there, as for modules.
            command.env("XDG_CACHE_HOME", self.workspace.empty_folder("cache")?);
            self.execute(command, &self.log(), false, options)
        };
        let own = run(&in_shell(&self.commands.build))?;
        let Some(words) = self.cargos_build.as_ref().filter(|_| own.is_success()) else {
            return Ok(own);
        };
        let cargos = run(words)?;
        Ok(if cargos.is_success() { Ended { time: own.time + cargos.time, ..own } } else { cargos })
    }

    /// If the workload is `cargo run`, from now on runs the program that it would start.
    pub fn leave_out_cargo(&mut self) -> Result<()> {
        let folder = self.workspace.empty_folder("cargo-run")?;
        let Some(asking) = cargo_run::describing(&self.commands.workload, &folder) else {
            return Ok(());
        };
        let options = RunOptions::plain(Duration::MAX);
        self.execute(self.command(&asking, options)?, &self.log(), false, options)?;
        let cargo_run::Started { words, mut variables } = cargo_run::started(&folder)?;
        let is_cargos = |name: &str| {
            name == "LD_LIBRARY_PATH"
                || name.starts_with("CARGO") && !name.starts_with("CARGO_PROFILE_")
        };
        variables.retain(|(name, _)| name.to_str().is_some_and(is_cargos));
        (self.commands.workload, self.variables) = (words, variables);
        Ok(())
    }

    /// Runs a line of the shell's on the stage.
    pub fn step(&self, line: &OsStr, options: RunOptions) -> Result<Ended> {
        self.execute(self.command(&in_shell(line), options)?, &self.log(), false, options)
    }

    /// Runs a command of the user's that uses the program, as `--verify` and `--train` do. The tree
    /// is then fit for nothing more.
    pub fn use_program(&self, line: &OsStr, options: RunOptions) -> Result<Ended> {
        let mut command = self.command(&in_shell(line), options)?;
        command.envs(self.preload());
        self.execute(command, &self.log(), true, options)
    }

    pub fn can_verify(&self) -> bool {
        self.commands.verify.is_some()
    }

    /// Runs the workload in a tree. Every run starts from what the build left.
    pub fn run(&mut self, tree: Tree, options: RunOptions) -> Result<Run> {
        self.trees()?.bring(tree)?;
        let temporary = self.workspace.empty_folder("tmp")?;
        let own = [self.workspace.stage.clone(), temporary];
        let folders = [&own[..], &self.permissions.allowed].concat();
        let list = || Listing::of(&folders, &self.workspace.scratch.path);

        let mut command = self.command(&self.commands.workload, options)?;
        command.envs(self.variables.iter().cloned()).envs(self.preload());
        command.stdin(self.input.for_next_run()?);
        let printed = self.printed();
        let before = list();
        let ended = self.execute(command, &printed, true, options)?;
        let written = list().since(&before);
        let times = self.harness.map(|harness| harness.take_times([&printed, &self.log()]));
        let seconds = times.transpose()?.flatten().unwrap_or(ended.time.as_secs_f64());

        let mut outputs = Outputs::from([
            ("its standard output".to_owned(), Some(printed)),
            ("its standard error".to_owned(), Some(self.log())),
        ]);
        let is_result =
            |it: &&Difference| !self.harness.is_some_and(|harness| harness.keeps(&it.path));
        let targets = self.workspace.empty_folder("targets")?;
        for (index, Difference { path, after, .. }) in written.iter().filter(is_result).enumerate()
        {
            let mut content = matches!(after, Some(Entry::File(_))).then(|| path.clone());
            // A link's content is the path that it leads to.
            if let Ok(target) = path.read_link() {
                let file = content.insert(targets.join(index.to_string()));
                std::fs::write(file, name_of(&target, &folders))?;
            }
            outputs.insert(format!("the file {}", name_of(path, &folders)), content);
        }
        self.written = written;
        Ok(Run { ended, outputs, seconds })
    }

    fn flags_on_stage(&self) -> ExtraFlags {
        self.workspace.on_stage.map(|tree| self.flags_of(tree)).unwrap_or_default()
    }

    fn preload(&self) -> Option<(&'static str, &'static str)> {
        Some(("LD_PRELOAD", self.flags_on_stage().preload?))
    }

    fn command(&self, words: &[OsString], options: RunOptions) -> Result<Command> {
        let (workspace, here) = (&self.workspace, &self.commands.here);
        let pause = os::PAUSE.iter().filter(|_| options.is_watched).map(OsString::from);
        let words: Vec<OsString> = pause.chain([options.wrapper, words].concat()).collect();
        let is_path = Path::new(&words[0]).components().count() > 1;
        let mut command =
            Command::new(if is_path { here.join(&words[0]).into() } else { words[0].clone() });
        command.args(&words[1..]).current_dir(here).stdin(Stdio::null());

        for (name, value) in env::vars_os() {
            command.env(name, workspace.relocation.of_word(&value));
        }
        for variable in &workspace.cargo_variables {
            command.env(variable, workspace.stage.join("target"));
        }
        command
            .envs(options.variables.iter().cloned())
            .env("PWD", here)
            .env("TMPDIR", workspace.open_folder().join("tmp"))
            .env(scratch::VARIABLE, &workspace.scratch.path)
            .envs(self.own_cargo_home.iter().map(|home| ("CARGO_HOME", home)));
        caches::keep_apart(&mut command, &workspace.open_folder())?;
        let scratch = workspace.empty_folder("compilers")?;
        self.flags_on_stage().add_to(&mut command, &scratch, options.descriptions)?;
        Ok(command)
    }

    fn execute(
        &self,
        command: Command,
        printed: &Path,
        may_call_servers: bool,
        options: RunOptions,
    ) -> Result<Ended> {
        self.may_go_on()?;
        let Workspace { stage, interrupt, .. } = &self.workspace;
        let own = [stage.clone(), self.workspace.open_folder()];
        let writable = own.into_iter().chain(self.permissions.allowed.iter().cloned());
        let confinement =
            self.permissions.is_confined.then(|| Confinement::to(writable, may_call_servers));
        let job = Job {
            streams: [printed, &self.log()],
            limit: options.limit.min(self.deadline.saturating_duration_since(Instant::now())),
            grace: if options.wrapper.is_empty() { Duration::ZERO } else { valgrind_logs::GRACE },
            confinement: confinement.as_ref(),
            watched: options.is_watched.then_some(stage),
            times_first_output: options.times_first_output,
            interrupt,
        };
        let ended = job.run(command)?;
        if ended.status.is_none() {
            self.may_go_on()?;
        }
        Ok(ended)
    }
}

fn in_shell(line: &OsStr) -> [OsString; 3] {
    ["sh".into(), "-c".into(), line.to_owned()]
}

/// A name with no path of this machine in it. The first of the `folders` is the stage.
fn name_of(path: &Path, folders: &[PathBuf]) -> String {
    let holder = folders.iter().find(|folder| path.starts_with(folder));
    let start = holder.and_then(|it| if *it == folders[0] { Some(&**it) } else { it.parent() });
    paths::with_slashes(start.and_then(|start| path.strip_prefix(start).ok()).unwrap_or(path))
}
