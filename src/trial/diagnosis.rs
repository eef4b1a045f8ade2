//! Says why a command did not do its work. This is for the terminal alone: a command's output may
//! hold anything, such as a key from the environment.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use itertools::Itertools;

use super::cargo;
use super::runner::Runner;
use crate::process::Ended;
use crate::process::os::StoppedWrite;
use crate::support::{limits, paths, text};

const LINES: usize = 12;
const LINE_CHARS: usize = 500;
const PATHS_SHOWN: usize = 3;

/// Parts of the paths that Python, OpenMP and CUDA write to unasked, and do without.
const NEEDLESS: [&str; 5] =
    ["__pycache__", "__KMP_REGISTERED_LIB", "/dev/char/", "/dev/shm/cuda_injection", "/.nv/"];

/// Fails unless a watched command succeeded. `what` names it, and `advice` is for when nothing shows
/// the cause. Returns a sentence if it succeeded although a write of its was stopped.
pub fn check(runner: &Runner, ended: &Ended, what: &str, advice: &str) -> Result<Option<String>> {
    let stopped = stopped_writes(runner, ended);
    if ended.is_success() && !ended.observed.has_killed {
        return Ok(stopped.map(|clause| format!("{what} {clause}")));
    }
    let errors = last_errors(runner);
    if let Some(clause) = stopped {
        bail!("{what} {clause}\n{errors}");
    }
    let how = match ended.status {
        Some(status) => format!("ended with {status}"),
        None => "printed without end".to_owned(),
    };
    let may_be_stopped = runner.permissions.is_confined
        && (!ended.observed.is_complete || errors.contains("ermission denied"));
    let confined = if may_be_stopped {
        ". It may write only inside the project; to allow another folder, or a server's socket in it, use --allow-write DIR"
    } else {
        ""
    };
    bail!("in an unchanged copy of the project, {what} {how}; {advice}{confined}\n{errors}")
}

/// Whether Cargo could not store what it downloads. Its locks and its index alone do not count.
pub fn has_stopped_cargo(ended: &Ended) -> bool {
    let is_of_cargo = |write: &StoppedWrite| is_in_cargo_home(&write.path);
    !ended.is_success() && ended.observed.stopped_writes.iter().any(is_of_cargo)
}

fn is_in_cargo_home(path: &Path) -> bool {
    cargo::home().is_some_and(|home| path.starts_with(home))
}

/// A clause that names the writes and the way out.
fn stopped_writes(runner: &Runner, ended: &Ended) -> Option<String> {
    let matters = |write: &&StoppedWrite| {
        let path = format!("{}/", write.path.display());
        let is_needless =
            NEEDLESS.iter().any(|part| path.contains(part)) || is_in_cargo_home(&write.path);
        !is_needless
    };
    let all = &ended.observed.stopped_writes;
    let mut writes = all.iter().filter(matters).collect_vec();
    if writes.is_empty() && ended.observed.has_killed {
        writes = all.iter().collect();
    }
    let meant = |write: &StoppedWrite| runner.workspace.meant_by(&write.path);
    let folder_of = |write: &&StoppedWrite| match meant(write) {
        path if write.is_folder => path,
        path => path.parent().map_or(path.clone(), Path::to_owned),
    };
    // They are sorted, so a folder comes before those inside it.
    let folders = writes.iter().map(folder_of).sorted().coalesce(|outer, next| {
        if next.starts_with(&outer) { Ok(outer) } else { Err((outer, next)) }
    });
    let folders: Vec<PathBuf> = folders.collect();

    let shown =
        writes.iter().take(PATHS_SHOWN).map(|it| meant(it).display().to_string()).join(", ");
    let more = writes.len().saturating_sub(PATHS_SHOWN);
    let more = if more > 0 { format!(" and {more} more") } else { String::new() };
    let flags = folders.iter().take(PATHS_SHOWN).map(|it| format!("--allow-write {}", quoted(it)));
    let flags = flags.collect_vec().join(" ");
    let is_in_project = folders.iter().any(|it| it.starts_with(&runner.workspace.project));
    let cause = if is_in_project {
        "That is the project itself, by a path that is put together from parts; use a relative one"
    } else {
        "Keep its files inside the project"
    };
    (!writes.is_empty()).then(|| {
        format!(
            "was stopped from writing outside the copy of the project, to {shown}{more}. {cause}, or let every trial write there with {flags}"
        )
    })
}

fn quoted(path: &Path) -> String {
    let path = path.to_string_lossy();
    shlex::try_quote(&path).unwrap_or(path.clone()).into_owned()
}

/// The lines that the last command complained with, with paths from the project's root.
pub fn last_errors(runner: &Runner) -> String {
    let Ok(file) = File::open(runner.log()) else { return String::new() };
    let stage = runner.workspace.stage.to_string_lossy();
    let (mut reader, mut bytes) = (BufReader::new(file), Vec::new());
    // The first error and what follows it, or else the end.
    let (mut lines, mut has_error) = (VecDeque::new(), false);
    while !(has_error && lines.len() == LINES) {
        bytes.clear();
        let mut piece = reader.by_ref().take(limits::OUTPUT_LINE_BYTES);
        if piece.read_until(b'\n', &mut bytes).unwrap_or(0) == 0 {
            break;
        }
        let line = String::from_utf8_lossy(bytes.trim_ascii_end());
        if !has_error && (line.contains("error:") || line.starts_with("error")) {
            has_error = true;
            lines.clear();
        }
        if lines.len() == LINES {
            lines.pop_front();
        }
        lines.push_back(text::clip(&line, LINE_CHARS).into_owned());
    }
    lines.iter().join("\n").replace(&format!("{stage}/"), "").replace(&*stage, ".")
}

/// The `file:line` of the first of some `errors`, if that is one of the project's files. This alone
/// may be stored of a failed build.
pub fn place_of_first(errors: &str, project: &Path) -> Option<String> {
    // rustc gives the place in the next line, after an arrow.
    let mut places = errors.lines().take(2).map(|line| line.trim_start_matches([' ', '-', '>']));
    places.find_map(|text| {
        let (file, line) = text.split(':').next_tuple()?;
        let line: u32 = line.parse().ok()?;
        let path = paths::normalize(&project.join(file));
        let is_own = path.starts_with(project) && path.is_file();
        is_own.then(|| format!("{}:{line}", paths::relative(&path, project)))
    })
}
