//! Reads the builds that `try` makes with records.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use crate::analyze::summary::Summary;
use crate::analyze::{Baseline, Report};
use crate::cli::load;
use crate::cli::terminal::Terminal;
use crate::config::Settings;
use crate::trial::Recording;

pub fn read(
    recording: Recording,
    earlier: Option<Arc<Summary>>,
    settings: &Settings,
) -> Result<Report> {
    let baseline = earlier.map(|summary| Baseline::new(summary, None));
    let settings = settings.of_copy(recording.folder, recording.profile);
    load::report_against(baseline, &settings, &Terminal::new(true))?.context(
        "the build wrote no records; check that it is optimized, and that `perfsite collect` works on it",
    )
}

/// Fails for a build or a workload that no remedy could help.
pub fn check(report: &Report) -> Result<()> {
    let mut remarks = report.routines.iter().flat_map(|routine| &routine.remarks);
    ensure!(
        remarks.any(|it| !it.comes_without_optimization()),
        "the build is not optimized; give --build a command that uses -O2, or Cargo's --release"
    );
    check_that_it_ran(report)
}

pub fn check_that_it_ran(report: &Report) -> Result<()> {
    // A binary in the project has a path from its root.
    let mut profiled = report.built.functions.iter().map(|function| function.code.binary);
    let has_run = profiled.any(|path| !path.starts_with(['/', '~']) && !path.starts_with("../"));
    let is_by_name = report.built.functions.is_empty() && report.costs().is_some();
    ensure!(
        has_run || is_by_name,
        "the workload ran none of the code that the build made; name a program that it makes, by its path in the project"
    );
    Ok(())
}
