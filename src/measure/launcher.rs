//! Times one run of a workload. perfsite starts itself for that, because a new process is charged
//! with the memory of the one that started it, and a fresh perfsite has next to none.

use std::env;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::Instant;

use anyhow::{Context, Result};
use itertools::Itertools;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::{TimeVal, TimeValLike};

use crate::model::Timing;
use crate::process::{os, wait_for};

/// Names the file for the figures, and tells perfsite that its arguments are a command to time.
const VARIABLE: &str = "PERFSITE_TIMING";
/// Keeps our allocator from taking a huge page, which would count as the workload's memory.
const SMALL_HEAP: (&str, &str) = ("MIMALLOC_ARENA_RESERVE", "0KiB");
/// The unit of the peak resident size.
const RESIDENT_BYTES: u64 = if cfg!(target_os = "macos") { 1 } else { 1024 };

/// The variables that make perfsite time its arguments, and write the figures to `file`.
pub fn variables(file: &Path) -> Vec<(&'static str, OsString)> {
    let small_heap =
        env::var_os(SMALL_HEAP.0).is_none().then(|| (SMALL_HEAP.0, SMALL_HEAP.1.into()));
    [(VARIABLE, file.into())].into_iter().chain(small_heap).collect()
}

/// Runs the command that this process was started to time. `None` if there is none.
pub fn launch() -> Result<Option<ExitStatus>> {
    let mut words = env::args_os().skip(1);
    let Some((file, program)) = env::var_os(VARIABLE).zip(words.next()) else { return Ok(None) };
    let mut command = Command::new(&program);
    // Setting the group makes this a true fork, whose child does not share even our few megabytes.
    command.args(words).env_remove(VARIABLE).gid(rustix::process::getegid().as_raw());
    if env::var_os(SMALL_HEAP.0).is_some_and(|value| value == SMALL_HEAP.1) {
        command.env_remove(SMALL_HEAP.0);
    }
    os::adopt_orphans();
    let started = Instant::now();
    let status = command.spawn().and_then(|child| wait_for(&child));
    let status = status.with_context(|| format!("cannot run `{}`", program.display()))?;
    let wall_ns = started.elapsed().as_nanos() as u64;

    // The system counts a process's time only once it is reaped, so a server must not be left running.
    os::kill_descendants();
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN).context("cannot ask for the time used")?;
    let nanoseconds = |time: TimeVal| time.num_nanoseconds() as u64;
    let (user_ns, system_ns) = (nanoseconds(usage.user_time()), nanoseconds(usage.system_time()));
    let peak_bytes = usage.max_rss() as u64 * RESIDENT_BYTES;
    std::fs::write(file, format!("{wall_ns} {user_ns} {system_ns} {peak_bytes}"))?;
    Ok(Some(status))
}

/// What [`launch`] wrote.
pub fn read(file: &Path) -> Option<Timing> {
    let text = std::fs::read_to_string(file).ok()?;
    let numbers = text.split(' ').map_while(|word| word.parse().ok());
    let (wall_ns, user_ns, system_ns, peak_bytes) = numbers.collect_tuple()?;
    Some(Timing { wall_ns, user_ns, system_ns, peak_bytes })
}
