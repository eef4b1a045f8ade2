//! Runs the workload under perf or valgrind.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use itertools::Itertools;

use super::diagnosis;
use super::runner::{Run, RunOptions, Runner};
use super::workspace::Tree;
use crate::measure::valgrind_logs::Logs;
use crate::measure::{glibc_tunables, launcher};

/// valgrind slows a program by up to a hundred times, and runs one thread at a time.
pub const SLOWDOWN: u32 = 100;

fn words(fixed: &str, joined: &str, path: &Path) -> Vec<OsString> {
    let mut last = OsString::from(joined);
    last.push(path);
    fixed.split(' ').map(OsString::from).chain([last, "--".into()]).collect()
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let files =
        fs::read_dir(folder)?.flatten().filter(|it| it.metadata().is_ok_and(|it| it.len() > 0));
    Ok(files.map(|file| file.path()).sorted().collect())
}

/// Profiles the build with records, with the first profiler that works.
pub fn profile(
    runner: &mut Runner,
    prefers_samples: bool,
    limit: Duration,
) -> Result<Vec<PathBuf>> {
    let folder = runner.workspace.empty_folder("profile")?;
    let perf = words("perf record -q -N -e cpu-clock", "--output=", &folder.join("perf.data"));
    let callgrind = "valgrind -q --tool=callgrind --trace-children=yes --dump-instr=yes";
    let callgrind = words(callgrind, "--callgrind-out-file=", &folder.join("callgrind.%p"));
    let mut complaints = Vec::new();
    let (perf, callgrind) = ((perf, Vec::new()), (callgrind, vec![glibc_tunables()]));
    let profilers = if prefers_samples { [perf, callgrind] } else { [callgrind, perf] };
    for (wrapper, variables) in &profilers {
        runner.workspace.empty_folder("profile")?;
        let options = RunOptions { wrapper, variables, ..RunOptions::plain(limit * SLOWDOWN) };
        let ended = runner.run(Tree::Recorded, options).map(|run| run.ended);
        runner.may_go_on()?;
        match (ended, files_in(&folder)?) {
            (Ok(ended), files) if ended.status.is_some() && !files.is_empty() => return Ok(files),
            (Ok(_), _) => complaints.push(diagnosis::last_errors(runner)),
            (Err(error), _) => complaints.push(format!("{error:#}")),
        }
    }
    bail!("cannot profile the workload; install perf or valgrind\n{}", complaints.join("\n"))
}

/// Also gives the folder with each process's count, and valgrind's own messages.
fn under_cachegrind(
    runner: &mut Runner,
    tree: Tree,
    limit: Duration,
) -> Result<(Run, PathBuf, Logs)> {
    let folder = runner.workspace.empty_folder("counts")?;
    let logs = Logs(runner.workspace.empty_folder("logs")?);
    let valgrind = "valgrind -q --tool=cachegrind --cache-sim=no --trace-children=yes";
    let mut valgrind = words(valgrind, "--cachegrind-out-file=", &folder.join("%p"));
    valgrind.insert(1, logs.flag());
    let variables = &[glibc_tunables()];
    let options = RunOptions { wrapper: &valgrind, variables, ..RunOptions::plain(limit) };
    Ok((runner.run(tree, options)?, folder, logs))
}

/// A run of the unchanged build that takes several times its usual processor time. `None` without
/// valgrind, and if that cannot finish the workload within `limit`.
pub fn slowed_run(runner: &mut Runner, limit: Duration) -> Result<Option<Run>> {
    let run = under_cachegrind(runner, Tree::Unchanged, limit).ok().map(|(run, ..)| run);
    runner.may_go_on()?;
    Ok(run.filter(|run| run.ended.is_success()))
}

/// The instructions that all its processes ran. The inner `Err` is a clause on why there is no count,
/// and then any lines of valgrind's own.
pub fn count_instructions(
    runner: &mut Runner,
    tree: Tree,
    limit: Duration,
) -> Result<Result<f64, String>> {
    let (run, folder, logs) = under_cachegrind(runner, tree, limit * SLOWDOWN)
        .context("--measure instructions needs valgrind")?;
    let summary = |file: &PathBuf| -> Option<u64> {
        let text = fs::read(file).ok()?;
        String::from_utf8_lossy(&text)
            .lines()
            .rev()
            .find_map(|line| line.strip_prefix("summary:")?.trim().parse().ok())
    };
    let total: Option<u64> = files_in(&folder)?.iter().map(summary).sum();
    Ok(match total.filter(|total| *total > 0 && run.ended.is_success()) {
        Some(total) => logs.uncounted(&folder).map_or(Ok(total as f64), Err),
        None => {
            Err(format!("valgrind could not run the workload to its end{}", logs.last_errors()))
        }
    })
}

/// The peak memory of one run, in bytes.
pub fn peak_memory(runner: &mut Runner, tree: Tree, limit: Duration) -> Result<Option<u64>> {
    let file = runner.workspace.empty_folder("timing")?.join("figures");
    let (wrapper, variables) = (&[std::env::current_exe()?.into()], &launcher::variables(&file));
    runner.run(tree, RunOptions { wrapper, variables, ..RunOptions::plain(limit) })?;
    Ok(launcher::read(&file).map(|timing| timing.peak_bytes))
}
