//! The copies of the project in the temporary folder.
//!
//! Each build is a tree of its own, and is moved to one stage whenever it is built or run. So all have
//! the same paths in their code, and each finds its own shared libraries. A file that neither the
//! build nor the workload writes is not copied again, but linked.

use std::collections::BTreeSet;
use std::env;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use walkdir::WalkDir;

use super::listing::{Difference, Entry};
use super::relocation::{self, Relocation};
use super::{cargo, tree};
use crate::process::Interrupt;
use crate::process::scratch::{self, Scratch};
use crate::support::paths;

/// Holds the stage, as far down as the project is from the root. So a relative path that leaves the
/// copy stays in here, and shows which of the user's files was meant.
const AROUND: &str = "around";
/// Holds all else that a command may write to.
const OPEN: &str = "open";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tree {
    /// The user's files, never built.
    Clean,
    /// Built with records, and profiled.
    Recorded,
    Unchanged,
    Changed,
    /// The last change that measured as a gain, and the best of all so far.
    Gain,
    Best,
}

pub struct Workspace {
    pub scratch: Scratch,
    pub project: PathBuf,
    pub stage: PathBuf,
    pub on_stage: Option<Tree>,
    /// Paths in a tree: those that a run has written, and those that are links to the clean tree's file.
    written: BTreeSet<PathBuf>,
    shared: BTreeSet<PathBuf>,
    pub relocation: Relocation,
    /// Those that must be set, to keep Cargo's output on the stage.
    pub cargo_variables: Vec<&'static str>,
    roots: Vec<tree::Root>,
    pub interrupt: Interrupt,
}

impl Workspace {
    /// `here` is the working directory, which is in the project. Both are real paths.
    pub fn new(project: &Path, here: &Path, interrupt: Interrupt) -> Result<Self> {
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
        let scratch = Scratch::new_in(&temporary)
            .context("cannot write to the temporary folder; set TMPDIR to another")?;
        let parents: PathBuf = project.ancestors().skip(2).map(|_| "up").collect();
        let parent = scratch.path.join(AROUND).join(parents);
        fs::create_dir_all(&parent)?;
        let stage = parent.join("stage");

        let mut relocation = Relocation::default();
        for root in &roots {
            relocation.add(&root.folder, &paths::normalize(&stage.join(&root.below)));
        }
        let of_cargo = cargo::folders_outside(project, here);
        of_cargo.iter().for_each(|(_, folder)| relocation.add(folder, &stage.join("target")));
        Ok(Workspace {
            scratch,
            project: project.to_owned(),
            stage,
            on_stage: None,
            written: BTreeSet::new(),
            shared: BTreeSet::new(),
            cargo_variables: of_cargo.into_iter().map(|(variable, _)| variable).collect(),
            relocation,
            roots,
            interrupt,
        })
    }

    pub fn copy_project(&self) -> Result<()> {
        let folders = [&*self.parked(Tree::Clean), &self.stage];
        tree::copy_project(&self.roots, folders, &self.relocation, &self.interrupt)
    }

    /// Lets a relative path from the copy reach each of these, as it does from the project.
    pub fn link_to(&self, outside: &[PathBuf]) {
        for target in outside.iter().filter(|target| !target.starts_with(&self.project)).sorted() {
            let link = paths::normalize(&self.stage.join(paths::relative(target, &self.project)));
            // This fails where an earlier link or the stage is in the way, and then none is needed.
            if link != self.stage {
                _ = link.parent().map(fs::create_dir_all);
                _ = symlink(target, link);
            }
        }
    }

    /// The user's file that a path near the stage stands for. Any other path is returned as it is.
    pub fn meant_by(&self, path: &Path) -> PathBuf {
        match path.starts_with(self.scratch.path.join(AROUND)) {
            true => paths::normalize(&self.project.join(paths::relative(path, &self.stage))),
            false => path.to_owned(),
        }
    }

    fn parked(&self, tree: Tree) -> PathBuf {
        self.scratch.path.join(format!("{tree:?}"))
    }

    /// The folder beside the stage that the commands may write in.
    pub fn open_folder(&self) -> PathBuf {
        self.scratch.path.join(OPEN)
    }

    /// One that the commands may write in.
    pub fn empty_folder(&self, name: &str) -> Result<PathBuf> {
        let folder = self.open_folder().join(name);
        scratch::remove(&folder);
        fs::create_dir_all(&folder)?;
        Ok(folder)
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
        scratch::remove(&self.parked(tree));
        Ok(())
    }

    /// Makes `tree` anew, and leaves it on the stage.
    pub fn start(&mut self, tree: Tree, from: Tree) -> Result<()> {
        self.discard(tree)?;
        self.restore_shared()?;
        let (clean, folders) = (self.parked(Tree::Clean), [from, tree].map(|it| self.parked(it)));
        let shared = |below: &Path| self.shared.contains(below).then(|| clean.join(below));
        tree::duplicate([&folders[0], &folders[1]], shared, &self.interrupt)?;
        self.bring(tree)
    }

    pub fn rename(&mut self, tree: Tree, name: Tree) -> Result<()> {
        self.discard(name)?;
        Ok(fs::rename(self.parked(tree), self.parked(name))?)
    }

    /// From now on, new trees share the files that the unchanged build and its runs have left alone.
    pub fn share_untouched(&mut self) -> Result<()> {
        self.park()?;
        let (clean, unchanged) = (self.parked(Tree::Clean), self.parked(Tree::Unchanged));
        for file in WalkDir::new(&clean).into_iter().flatten() {
            let below = file.path().strip_prefix(&clean)?;
            if !self.written.contains(below) && tree::is_copy(file.path(), &unchanged.join(below)) {
                self.shared.insert(below.to_owned());
            }
        }
        Ok(())
    }

    /// From now on, new trees get a copy of every file.
    pub fn stop_sharing(&mut self) -> Result<()> {
        self.park()?;
        self.restore_shared()?;
        self.shared.clear();
        Ok(())
    }

    /// A trial may have written a shared file after all. The unchanged tree has a copy of its own.
    fn restore_shared(&mut self) -> Result<()> {
        let (clean, unchanged) = (self.parked(Tree::Clean), self.parked(Tree::Unchanged));
        let is_changed =
            |below: &PathBuf| !tree::is_copy(&clean.join(below), &unchanged.join(below));
        for below in self.shared.extract_if(.., is_changed) {
            let (original, file) = (unchanged.join(&below), clean.join(&below));
            // It is written in place, which mends every tree that links to it.
            fs::set_permissions(&file, fs::Permissions::from_mode(0o600))?;
            fs::copy(&original, &file)?;
            fs::File::open(file)?.set_modified(original.metadata()?.modified()?)?;
        }
        Ok(())
    }

    /// Replaces a source on the stage, or removes it. `path` is from the project's root.
    pub fn write(&self, path: &str, text: Option<&[u8]>) -> Result<()> {
        let file = paths::real(&self.stage.join(path));
        ensure!(file.starts_with(&self.stage), "{path} is outside the project");
        let is_script = text.is_some_and(|text| text.starts_with(b"#!"));
        let new_mode = if is_script { 0o755 } else { 0 };
        let mode = file.metadata().map_or(new_mode, |it| it.permissions().mode());
        // Other trees may link to the old file.
        _ = fs::remove_file(&file);
        let Some(text) = text else { return Ok(()) };
        file.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(&file, self.relocation.of_text(text).as_deref().unwrap_or(text))?;
        fs::set_permissions(&file, fs::Permissions::from_mode(mode | 0o644))?;
        // The file system's clock may not have moved since the objects were written.
        Ok(fs::File::open(file)?.set_modified(std::time::SystemTime::now())?)
    }

    /// Takes back what a run did on the stage, so that the next finds what it found. A file that the
    /// build made has no original, and stays as the run left it.
    pub fn undo(&mut self, differences: &[Difference]) -> Result<()> {
        for Difference { path, before, after } in differences {
            let Ok(below) = path.strip_prefix(&self.stage) else { continue };
            // perfsite is not confined, so it must not follow a link that the run has made.
            if path.parent().is_none_or(|folder| paths::real(folder) != folder) {
                continue;
            }
            self.written.insert(below.to_owned());
            let original = self.parked(Tree::Clean).join(below);
            match (before, after) {
                (None, Some(Entry::Folder)) => scratch::remove(path),
                (None, _) => _ = fs::remove_file(path),
                (Some(Entry::Folder), None) => fs::create_dir_all(path)?,
                (Some(Entry::File(stamp)), _) if stamp.is_copy_of(&original) => {
                    tree::copy_with_time(&original, path)?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Gives files on the stage new pages in memory. Which pages a program gets can move its time,
    /// and would move it alike in every run.
    pub fn renew(&self, files: &[PathBuf]) -> Result<()> {
        let copy = self.scratch.path.join("renewed");
        for file in files {
            tree::copy_with_time(file, &copy)?;
            // A folder that the build made read-only keeps its file.
            _ = fs::rename(&copy, file);
        }
        Ok(())
    }
}
