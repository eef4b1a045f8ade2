//! The temporary folder, and the user's commands as they run there.
//!
//! Each build is a tree of its own, and is moved to one stage whenever it is built or run. So all have
//! the same paths in their code, and each finds its own shared libraries.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use tempfile::TempDir;

use super::process::{self, Ended, Interrupt};
use super::relocation::{self, Relocation};
use super::{cargo, tree};
use crate::collect::{self, ExtraFlags};
use crate::support::paths;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tree {
    /// The user's files, never built.
    Clean,
    /// Built with records, and profiled.
    Recorded,
    Unchanged,
    Changed,
}

pub struct Workspace {
    scratch: TempDir,
    pub stage: PathBuf,
    /// The working directory's counterpart on the stage.
    here: PathBuf,
    on_stage: Option<Tree>,
    relocation: Relocation,
    /// Those that must be set, to keep Cargo's output on the stage.
    cargo_variables: Vec<&'static str>,
    build: OsString,
    workload: Vec<OsString>,
    pub interrupt: Interrupt,
}

impl Workspace {
    /// `here` is the working directory, which is in the project. Both are real paths.
    pub fn new(
        project: &Path,
        here: &Path,
        build: &OsStr,
        workload: &[OsString],
        interrupt: Interrupt,
    ) -> Result<Self> {
        let is_home = env::home_dir().is_some_and(|home| paths::real(&home).starts_with(project));
        ensure!(
            !is_home,
            "{} is too much to copy; run `perfsite try` in the project's own folder",
            project.display()
        );
        ensure!(
            !tree::is_meson_build(project),
            "this is Meson's build folder; run `perfsite try` where the sources are"
        );
        let temporary = paths::real(&env::temp_dir());
        let roots = tree::roots(project)?;
        let is_apart = !roots.iter().any(|root| temporary.starts_with(&root.folder));
        ensure!(
            is_apart,
            "the temporary folder {} is part of the project; set TMPDIR to another",
            temporary.display()
        );
        ensure!(
            relocation::is_plain(&temporary),
            "the temporary folder {} has a name that needs quoting; set TMPDIR to another",
            temporary.display()
        );
        let scratch = tempfile::Builder::new().prefix("perfsite-").tempdir_in(temporary);
        let scratch =
            scratch.context("cannot write to the temporary folder; set TMPDIR to another")?;
        let stage = scratch.path().join("stage");

        let mut relocation = Relocation::default();
        roots.iter().for_each(|root| {
            relocation.add(&root.folder, &paths::normalize(&stage.join(&root.below)))
        });
        let of_cargo = cargo::folders_outside(project, here);
        of_cargo.iter().for_each(|(_, folder)| relocation.add(folder, &stage.join("target")));
        let workspace = Workspace {
            here: paths::normalize(&stage.join(here.strip_prefix(project)?)),
            build: relocation.of_word(build),
            workload: workload
                .iter()
                .map(|word| relocation.of_word(&anchored(word, here, project)))
                .collect(),
            scratch,
            stage,
            on_stage: None,
            cargo_variables: of_cargo.into_iter().map(|(variable, _)| variable).collect(),
            relocation,
            interrupt,
        };
        workspace.check_is_apart(project)?;
        let folders = [&*workspace.parked(Tree::Clean), &workspace.stage];
        tree::copy_project(&roots, folders, &workspace.relocation, &workspace.interrupt)?;
        Ok(workspace)
    }

    /// Fails if the build would happen outside the copy, or reach the project by a path that was not rewritten.
    fn check_is_apart(&self, project: &Path) -> Result<()> {
        let is_missed = [&self.build]
            .into_iter()
            .chain(&self.workload)
            .any(|word| self.relocation.has_missed(word.as_encoded_bytes()));
        ensure!(
            !is_missed,
            "a command names the project's folder in a way that cannot be replaced, so it cannot be kept apart from your files; use relative paths"
        );
        let line = self.build.to_string_lossy().replace([';', '&', '|', '(', ')'], " ");
        let words =
            shlex::split(&line).unwrap_or_default().into_iter().map(OsString::from).collect_vec();
        let after = |(flag, next): (&OsString, &OsString)| {
            (flag == "-o" || flag == "cd").then(|| self.here.join(next))
        };
        // `cd build && cmake ..` and `cd ..` go back down, so only absolute paths are sure to be outside.
        let written = words
            .iter()
            .tuple_windows()
            .filter(|(_, next)| Path::new(next).is_absolute())
            .filter_map(after);
        let written = written.chain(collect::named_folders(&self.here, &words));
        let values = words.iter().filter_map(|word| word.to_str()?.rsplit('=').next());
        let in_project = values
            .map(|value| self.here.join(value))
            .filter(|it| paths::real(it).starts_with(project));
        let mut outside = written.chain(in_project).map(|it| paths::real(&it));
        if let Some(path) =
            outside.find(|it| !it.starts_with(&self.stage) && !it.starts_with("/dev"))
        {
            let shown = paths::relative(&path, &self.here);
            let shown = if path.starts_with(self.scratch.path()) {
                shown
            } else {
                path.display().to_string()
            };
            bail!(
                "--build uses {shown}, which cannot be kept apart from your files; give a command that builds inside the project, with relative paths"
            );
        }
        Ok(())
    }

    fn parked(&self, tree: Tree) -> PathBuf {
        self.file(&format!("{tree:?}"))
    }

    /// A path beside the trees.
    pub fn file(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub fn empty_folder(&self, name: &str) -> Result<PathBuf> {
        _ = fs::remove_dir_all(self.file(name));
        fs::create_dir(self.file(name))?;
        Ok(self.file(name))
    }

    fn park(&mut self) -> Result<()> {
        self.on_stage.take().map_or(Ok(()), |tree| Ok(fs::rename(&self.stage, self.parked(tree))?))
    }

    pub fn bring(&mut self, tree: Tree) -> Result<()> {
        self.park()?;
        fs::rename(self.parked(tree), &self.stage)?;
        self.on_stage = Some(tree);
        Ok(())
    }

    pub fn discard(&mut self, tree: Tree) -> Result<()> {
        self.park()?;
        _ = fs::remove_dir_all(self.parked(tree));
        Ok(())
    }

    /// Makes `tree` anew, and leaves it on the stage.
    pub fn start(&mut self, tree: Tree, from: Tree) -> Result<()> {
        self.discard(tree)?;
        tree::duplicate(&self.parked(from), &self.parked(tree), &self.interrupt)?;
        self.bring(tree)
    }

    /// Replaces a source on the stage. `path` is from the project's root.
    pub fn write(&self, path: &str, text: &[u8]) -> Result<()> {
        let file = paths::real(&self.stage.join(path));
        ensure!(file.starts_with(&self.stage), "{path} is outside the project");
        fs::set_permissions(&file, fs::Permissions::from_mode(0o644))?;
        fs::write(&file, self.relocation.of_text(text).as_deref().unwrap_or(text))?;
        // The file system's clock may not have moved since the objects were written.
        Ok(fs::File::open(file)?.set_modified(std::time::SystemTime::now())?)
    }

    fn command(&self, words: &[OsString]) -> Command {
        let is_path = Path::new(&words[0]).components().count() > 1;
        let mut command =
            Command::new(if is_path { self.here.join(&words[0]).into() } else { words[0].clone() });
        let variables = env::vars_os().map(|(name, value)| (name, self.relocation.of_word(&value)));
        command.args(&words[1..]).current_dir(&self.here).envs(variables).env("PWD", &self.here);
        command.envs(
            self.cargo_variables.iter().map(|variable| (variable, self.stage.join("target"))),
        );
        command
    }

    /// Runs the user's build on the stage, after the words of `wrapper`.
    pub fn build(
        &self,
        wrapper: &[OsString],
        flags: &ExtraFlags,
        limit: Duration,
    ) -> Result<Ended> {
        let mut command =
            self.command(&[wrapper, &["sh".into(), "-c".into(), self.build.clone()]].concat());
        flags.add_to(&mut command, &self.empty_folder("compilers")?)?;
        process::run(
            command,
            [&self.file("errors"); 2].map(PathBuf::as_path),
            limit,
            &self.interrupt,
        )
    }

    /// The same for the workload. Its standard output is then in the file `output`.
    pub fn run(&self, wrapper: &[OsString], limit: Duration) -> Result<Ended> {
        let command = self.command(&[wrapper, &self.workload].concat());
        process::run(command, [&self.file("output"), &self.file("errors")], limit, &self.interrupt)
    }

    /// The last lines that the last command complained with, with paths from the project's root.
    pub fn last_errors(&self) -> String {
        const LINES: usize = 12;
        let text = fs::read(self.file("errors")).unwrap_or_default();
        let text =
            String::from_utf8_lossy(&text).replace(&format!("{}/", self.stage.display()), "");
        let text = text.replace(&*self.stage.to_string_lossy(), ".");
        let home = env::home_dir().filter(|home| home.parent().is_some());
        let text =
            home.map_or(text.clone(), |home| text.replace(&format!("{}/", home.display()), "~/"));
        let lines = text.lines().collect_vec();
        let first_error = lines.iter().position(|line| line.contains("error"));
        let start = first_error.unwrap_or(lines.len().saturating_sub(LINES));
        lines[start..].iter().take(LINES).join("\n")
    }
}

/// A relative path to something outside the project would lead nowhere from the copy.
fn anchored(word: &OsStr, here: &Path, project: &Path) -> OsString {
    let path = here.join(word);
    let leaves = Path::new(word).starts_with("..") && !paths::normalize(&path).starts_with(project);
    let is_aliased = Path::new(word).is_absolute() && paths::real(&path).starts_with(project);
    if leaves && path.exists() || is_aliased { paths::real(&path).into() } else { word.to_owned() }
}
