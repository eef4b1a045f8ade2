//! The files that this run has read, so that it writes over none of them.
//!
//! Readers find some files on their own, such as a source map or a profile's binary. So the list
//! belongs to the process, and is not handed from stage to stage.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::paths;

static READ: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

pub fn note(path: &Path) {
    READ.lock().unwrap_or_else(PoisonError::into_inner).push(path.to_owned());
}

/// Opens a file that the report depends on.
pub fn open(path: impl AsRef<Path>) -> io::Result<File> {
    File::open(&path).inspect(|_| note(path.as_ref()))
}

/// The files that were read, and that replacing `target` would lose. That is a file or a folder,
/// and has no links in its path.
pub fn lost_with(target: &Path) -> BTreeSet<PathBuf> {
    if !target.exists() {
        return BTreeSet::new();
    }
    let read = READ.lock().unwrap_or_else(PoisonError::into_inner);
    let real = read.iter().map(|path| paths::real(path));
    real.filter(|path| path.starts_with(target) && path.is_file()).collect()
}
