//! Asks each clang of a build for its version. Its records do not name it, nor does an object for LTO.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use foldhash::HashMap;
use ustr::Ustr;

use super::job::Job;
use crate::model::compiler_in;

pub fn add(jobs: &mut [Job]) {
    let mut known: HashMap<PathBuf, Option<Ustr>> = HashMap::default();
    for job in jobs {
        if let Some(driver) = &job.driver {
            job.compiler = *known.entry(driver.clone()).or_insert_with(|| ask(driver));
        }
    }
}

fn ask(driver: &Path) -> Option<Ustr> {
    let answer = Command::new(driver).arg("--version").stdin(Stdio::null()).output().ok()?;
    compiler_in(&String::from_utf8_lossy(&answer.stdout))
}
