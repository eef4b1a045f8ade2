//! What `try` asks of the operating system: to confine a command, to watch it, and to end all that
//! it started. Only Linux does these. Elsewhere `try` runs only with `--unconfined`.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod other;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::support::files;

#[cfg(target_os = "linux")]
pub use linux::*;
#[cfg(not(target_os = "linux"))]
pub use other::*;

/// Devices that hold no data of the user's: sinks, terminals and GPUs. NVIDIA's have many names.
const DEVICES: [&str; 11] =
    ["null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "dri", "kfd", "dxg"];

/// What a command may change.
pub struct Confinement {
    /// Real paths of folders and files.
    writable: Vec<PathBuf>,
    /// A server would write on the command's behalf, as that of a compiler cache does.
    pub may_call_servers: bool,
}

impl Confinement {
    pub fn to(folders: impl Iterator<Item = PathBuf>, may_call_servers: bool) -> Self {
        let writable = folders.chain(needed_by_devices(Path::new("/dev"))).collect();
        Confinement { writable, may_call_servers }
    }

    fn allows(&self, path: &Path) -> bool {
        self.writable.iter().any(|folder| path.starts_with(folder))
    }
}

/// The harmless devices in a folder, and what else a program must write to in order to use them.
fn needed_by_devices(folder: &Path) -> Vec<PathBuf> {
    let is_harmless = |name: &str| DEVICES.contains(&name) || name.starts_with("nvidia");
    let devices = files::entries(folder);
    let devices = devices.filter(|device| device.file_name().to_str().is_some_and(is_harmless));
    // CUDA does not start unless it can name its threads, under `/proc/self`. No rule can name that
    // folder alone, since it is another for each process.
    let has_cuda = ["nvidiactl", "dxg"].iter().any(|device| folder.join(device).exists());
    devices.map(|device| device.path()).chain(has_cuda.then(|| "/proc".into())).collect()
}

/// What a watched command and its children did.
#[derive(Default)]
pub struct Observed {
    /// False if the system did not let it be watched to its end.
    pub is_complete: bool,
    pub stopped_writes: BTreeSet<StoppedWrite>,
    /// A process was killed, because nothing else could stop one of those writes.
    pub has_killed: bool,
    /// One of the build's own programs was started.
    pub has_run_built: bool,
    /// The libraries from outside the build that those programs had loaded when they ended.
    pub other_libraries: BTreeSet<PathBuf>,
    /// The first process that crashed, as a clause such as "`app` crashed with SIGSEGV".
    pub crash: Option<String>,
    /// The same for the first of the build's own programs that ended with a status other than 0.
    pub failure: Option<String>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct StoppedWrite {
    pub path: PathBuf,
    pub is_folder: bool,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn proc_is_writable_only_where_cuda_can_run() {
        let folder = tempfile::tempdir().unwrap();
        let with_device = |name| {
            std::fs::write(folder.path().join(name), "").unwrap();
            BTreeSet::from_iter(needed_by_devices(folder.path()))
        };
        assert_eq!(with_device("sda"), [].into());
        assert_eq!(
            with_device("nvidiactl"),
            [folder.path().join("nvidiactl"), "/proc".into()].into()
        );
    }
}
