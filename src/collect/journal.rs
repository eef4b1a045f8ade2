//! How the processes that stand in for compilers report to the one that runs the build.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};

use super::job::Job;

const VARIABLE: &str = "PERFSITE_COLLECT";

#[derive(Serialize, Deserialize)]
pub enum Entry {
    /// Records are written under this folder.
    Folder(PathBuf),
    /// rustc compiles a crate.
    Crate(Variant),
    /// A build script or a procedural macro uses the crates that have these `.d` files.
    UsedByTool(Vec<String>),
    Compiled(Job),
    /// Something to tell the user at the end, once.
    Note(String),
    /// nvcc compiled these device functions, whose figures belong in the job's records.
    Kernels {
        job: Job,
        symbols: Vec<String>,
    },
}

/// A crate with one choice of features and flags.
#[derive(Serialize, Deserialize)]
pub struct Variant {
    /// Where its records go.
    pub folder: PathBuf,
    pub is_optimized: bool,
}

/// A file with an entry on each line.
pub struct Journal(PathBuf);

impl Journal {
    pub fn start(build: &mut Command, scratch: &Path) -> io::Result<Self> {
        let path = scratch.join("journal");
        File::create(&path)?;
        build.env(VARIABLE, &path);
        Ok(Journal(path))
    }

    /// `None` unless this process is part of a build that `collect` runs.
    pub fn of_build() -> Option<Self> {
        std::env::var_os(VARIABLE).map(|path| Journal(path.into()))
    }

    /// The folder that lasts as long as the build.
    pub fn scratch(&self) -> &Path {
        self.0.parent().unwrap_or(&self.0)
    }

    /// A failure costs only an entry of the manifest, so it does not stop the compiler.
    pub fn add(&self, entry: &Entry) {
        let Ok(line) = serde_json::to_string(entry) else { return };
        // One appending write keeps the lines of parallel jobs apart.
        let file = File::options().append(true).open(&self.0);
        _ = file.and_then(|mut file| file.write_all((line + "\n").as_bytes()));
    }

    pub fn note(&self, note: &str) {
        self.add(&Entry::Note(note.to_owned()));
    }

    pub fn entries(&self) -> Vec<Entry> {
        let text = fs::read_to_string(&self.0).unwrap_or_default();
        text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }
}
