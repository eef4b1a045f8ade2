//! valgrind writes a process's counts only when that ends in good order. It opens a log for each
//! process at its start, so the logs tell whether any counts are missing.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::Itertools;

use super::runner::last_lines;
use crate::support::{files, text};

/// How long a helper may outlive the workload, as the resource tracker of Python does.
pub const GRACE: Duration = Duration::from_secs(3);

/// An empty folder, which gets a file for each process.
pub struct Logs(pub PathBuf);

/// A path in `folder` that valgrind completes with a process's id.
pub fn for_each_process(folder: &Path) -> String {
    folder.to_string_lossy().replace('%', "%%") + "/%p"
}

impl Logs {
    pub fn flag(&self) -> OsString {
        format!("--log-file={}", for_each_process(&self.0)).into()
    }

    /// A clause with the way out, if a process has no file in `counts`.
    pub fn uncounted(&self, counts: &Path) -> Option<String> {
        let is_written = |file: PathBuf| file.metadata().is_ok_and(|it| it.len() > 0);
        let lost = files::entries(&self.0).filter(|log| !is_written(counts.join(log.file_name())));
        let lost = Some(lost.count()).filter(|count| *count > 0)?;
        Some(format!(
            "valgrind lost the counts of each process that the workload killed or left running ({lost} in all); stop those with SIGTERM, and wait for them"
        ))
    }

    /// What valgrind itself complained of, with a line break before each line.
    pub fn last_errors(&self) -> String {
        let logs = files::entries(&self.0).map(|log| log.path()).sorted();
        let all = logs.filter_map(|log| text::read_to_string(&log).ok()).join("");
        // Its remarks on the simulated caches start with dashes.
        last_lines(all.lines().filter(|line| !line.starts_with("--")))
    }
}
