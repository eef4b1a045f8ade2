//! The temporary folder of one `run` or `try`, and the clearing of those that a killed one left.

use std::env;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::os;
use crate::support::files;

/// Every command gets the folder's path in this variable, by which a later `try` finds its processes.
pub const VARIABLE: &str = "PERFSITE_TRY";
const PREFIX: &str = "perfsite-try-";
/// Locked for as long as the folder is in use. The system unlocks it however `try` ends.
const LOCK: &str = "lock";
const OWNER_ONLY: u32 = 0o700;

pub struct Scratch {
    pub path: PathBuf,
    _lock: File,
}

impl Scratch {
    pub fn new_in(parent: &Path) -> io::Result<Self> {
        clear_abandoned(parent);
        let folder = tempfile::Builder::new()
            .prefix(PREFIX)
            .permissions(Permissions::from_mode(OWNER_ONLY))
            .tempdir_in(parent)?;
        // It gets its name once it is locked, so that another `try` never finds it unlocked.
        let unnamed = folder.path().join(LOCK).with_extension("new");
        let lock = File::create(&unnamed)?;
        _ = lock.lock();
        fs::rename(unnamed, folder.path().join(LOCK))?;
        Ok(Scratch { path: folder.keep(), _lock: lock })
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        remove(&self.path);
    }
}

fn clear_abandoned(parent: &Path) {
    let user = rustix::process::geteuid().as_raw();
    for entry in files::entries(parent) {
        let folder = entry.path();
        let is_ours = entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.metadata().is_ok_and(|it| it.is_dir() && it.uid() == user);
        let is_around_us = env::var_os(VARIABLE).is_some_and(|outer| outer == folder);
        let is_unlocked = || File::open(folder.join(LOCK)).is_ok_and(|it| it.try_lock().is_ok());
        if is_ours && !is_around_us && is_unlocked() {
            os::kill_leftovers(VARIABLE, &folder);
            remove(&folder);
        }
    }
}

/// Removes a tree, even if a build has made some of its folders read-only.
pub fn remove(tree: &Path) {
    if fs::remove_dir_all(tree).is_ok() {
        return;
    }
    for entry in WalkDir::new(tree).follow_root_links(false).into_iter().flatten() {
        if entry.file_type().is_dir() {
            _ = fs::set_permissions(entry.path(), Permissions::from_mode(OWNER_ONLY));
        }
    }
    _ = fs::remove_dir_all(tree);
}
