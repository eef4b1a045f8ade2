//! Finds and ends processes, whichever group or session they have moved to.

use std::ffi::OsStr;
use std::path::Path;
use std::time::{Duration, Instant};

use procfs::process::Process;
use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, set_child_subreaper, wait};

/// A process may start another between being listed and being killed, so the list is made again.
const SWEEPS: usize = 200;
const TIME_TO_DIE: Duration = Duration::from_millis(5);

/// From now on, a descendant whose parent ends becomes a child of this process.
pub fn adopt_orphans() {
    _ = set_child_subreaper(Some(getpid()));
}

/// Returns once this process has no children, or when the time is up.
pub fn await_descendants(limit: Duration) {
    let started = Instant::now();
    while started.elapsed() < limit && wait(WaitOptions::NOHANG).is_ok() {
        std::thread::sleep(TIME_TO_DIE);
    }
}

/// Killing a child makes its children ours, so this goes on until there is none.
pub fn kill_descendants() {
    let own_id = getpid().as_raw_nonzero().get();
    for _ in 0..SWEEPS {
        while let Ok(Some(_)) = wait(WaitOptions::NOHANG) {}
        let has_children = wait(WaitOptions::NOHANG).is_ok();
        if !has_children {
            return;
        }
        kill_each(|process| process.stat().is_ok_and(|stat| stat.ppid == own_id));
    }
}

/// Kills what a dead `try` started: each process whose `variable` names its folder, or whose program
/// lies there.
pub fn kill_leftovers(variable: &str, folder: &Path) {
    let is_left_over = |process: &Process| {
        let variables = process.environ().unwrap_or_default();
        variables.get(OsStr::new(variable)).is_some_and(|value| value == folder)
            || process.exe().is_ok_and(|program| program.starts_with(folder))
    };
    for _ in 0..SWEEPS {
        if kill_each(is_left_over) == 0 {
            return;
        }
    }
}

/// Returns how many there were.
fn kill_each(is_chosen: impl Fn(&Process) -> bool) -> usize {
    let all = procfs::process::all_processes().into_iter().flatten().flatten();
    let mut count = 0;
    for id in all.filter(is_chosen).filter_map(|process| Pid::from_raw(process.pid)) {
        count += usize::from(id != getpid() && kill_process(id, Signal::KILL).is_ok());
    }
    std::thread::sleep(TIME_TO_DIE);
    count
}

/// Whether this process was started by `nohup`, or in a like way.
pub fn ignores_hangup() -> bool {
    let hangup = 1 << (Signal::HUP.as_raw() - 1);
    Process::myself().and_then(|own| own.status()).is_ok_and(|status| status.sigign & hangup != 0)
}
