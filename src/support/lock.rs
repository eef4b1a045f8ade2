//! Keeps two runs that write in one folder apart.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::sync::OnceLock;

type Announcer = Box<dyn Fn(&Path) + Send + Sync>;

static ANNOUNCER: OnceLock<Announcer> = OnceLock::new();

/// Sets who tells the user, before each wait for a folder.
pub fn announce_waits(announcer: impl Fn(&Path) + Send + Sync + 'static) {
    _ = ANNOUNCER.set(Box::new(announcer));
}

/// Waits for the folder, and holds it until the result is dropped or the process is killed. Not
/// every system can lock a folder; there, two runs at once are not kept apart.
pub fn folder(path: &Path) -> Option<File> {
    let folder = File::open(path).ok()?;
    match folder.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => {
            ANNOUNCER.get().inspect(|announce| announce(path));
            folder.lock().ok()?;
        }
        Err(TryLockError::Error(_)) => return None,
    }
    Some(folder)
}
