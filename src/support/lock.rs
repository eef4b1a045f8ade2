//! Keeps two runs that write in one folder apart.

use std::fs::File;
use std::path::Path;

/// Waits for the folder, and holds it until the result is dropped or the process is killed. Not
/// every system can lock a folder; there, two runs at once are not kept apart.
pub fn folder(path: &Path) -> Option<File> {
    File::open(path).ok().filter(|folder| folder.lock().is_ok())
}
