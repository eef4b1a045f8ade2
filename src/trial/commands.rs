//! The user's commands, as they must be to run in the copy.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use itertools::Itertools;

use super::workspace::Workspace;
use crate::collect;
use crate::remedy::BuildSystem;
use crate::support::{paths, text};

pub struct Commands {
    /// These three are lines for the shell.
    pub build: OsString,
    pub verify: Option<OsString>,
    pub train: Option<OsString>,
    pub workload: Vec<OsString>,
    /// The working directory, as a real path.
    pub here: PathBuf,
}

impl Commands {
    fn words(&self) -> impl Iterator<Item = &OsString> {
        [&self.build].into_iter().chain(&self.verify).chain(&self.train).chain(&self.workload)
    }

    /// `is_configured_by_cmake` is whether the built tree shows that.
    pub fn build_system(&self, is_configured_by_cmake: bool) -> BuildSystem {
        let words = collect::words_of_line(&self.build);
        let runs = |program: &str| words.iter().any(|word| Path::new(word).ends_with(program));
        // No variable reaches a rule that has the compiler's own name.
        let makefile = text::read_to_string(&self.here.join("Makefile")).unwrap_or_default();
        let names_compiler =
            text::pattern(r"(?m)^\t@?(g?cc|[cg]\+\+|clang|gfortran)\S* ").is_match(&makefile);
        match () {
            () if is_configured_by_cmake => BuildSystem::CMake,
            () if (runs("make") || runs("gmake")) && !names_compiler => BuildSystem::Make,
            () => BuildSystem::Other,
        }
    }

    pub fn relocated(&self, workspace: &Workspace) -> Result<Commands> {
        let Workspace { project, stage, relocation, .. } = workspace;
        let of_workload =
            |word: &OsString| relocation.of_word(&anchored(word, &self.here, project));
        let moved = Commands {
            build: relocation.of_word(&self.build),
            verify: self.verify.as_ref().map(|line| relocation.of_word(line)),
            train: self.train.as_ref().map(|line| relocation.of_word(line)),
            workload: self.workload.iter().map(of_workload).collect(),
            here: paths::normalize(&stage.join(self.here.strip_prefix(project)?)),
        };
        ensure!(
            !moved.words().any(|word| relocation.has_missed(word.as_encoded_bytes())),
            "a command names the project's folder in a way that cannot be replaced, so it cannot be kept apart from your files; use relative paths"
        );
        Ok(moved)
    }

    /// Fails early if the relocated build plainly happens outside the copy and the `allowed` folders.
    /// It is the confinement that protects the user's files.
    pub fn check_builds_inside(&self, workspace: &Workspace, allowed: &[PathBuf]) -> Result<()> {
        let words = collect::words_of_line(&self.build);
        let mut used = collect::named_folders(&self.here, &words).into_iter().collect_vec();
        for (flag, next) in words.iter().tuple_windows() {
            // `cd build && cmake ..` and `cd ..` go back down, so only absolute paths are sure to be outside.
            if (flag == "-o" || flag == "cd") && Path::new(next).is_absolute() {
                used.push(next.into());
            }
        }
        for value in words.iter().filter_map(|word| word.to_str()?.rsplit('=').next()) {
            let path = self.here.join(value);
            used.extend(paths::real(&path).starts_with(&workspace.project).then_some(path));
        }

        let is_writable = |path: &Path| {
            path.starts_with(&workspace.stage)
                || path.starts_with("/dev")
                || allowed.iter().any(|folder| workspace.meant_by(path).starts_with(folder))
        };
        match used.iter().map(|path| paths::real(path)).find(|path| !is_writable(path)) {
            Some(path) => bail!(
                "--build uses {}, which cannot be kept apart from your files; give a command that builds inside the project, with relative paths, as `cmake -B build && cmake --build build` does. If the program is not built there, allow that folder with --allow-write DIR",
                workspace.meant_by(&path).display()
            ),
            None => Ok(()),
        }
    }
}

/// A relative path to something outside the project would lead nowhere from the copy.
fn anchored(word: &OsStr, here: &Path, project: &Path) -> OsString {
    let path = here.join(word);
    let leaves = Path::new(word).starts_with("..") && !paths::normalize(&path).starts_with(project);
    let is_aliased = Path::new(word).is_absolute() && paths::real(&path).starts_with(project);
    if leaves && path.exists() || is_aliased { paths::real(&path).into() } else { word.to_owned() }
}
