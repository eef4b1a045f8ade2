//! The files that the user named, which a check must not pass without.

use anyhow::{Result, bail};

use crate::analyze::Report;
use crate::config::Settings;
use crate::discover::{NameMatch, public_path};
use crate::model::ProblemKind;
use crate::read;

/// Fails if one of them gave nothing because it was not understood. It may have held a regression.
pub fn check_all_were_read(report: &Report, settings: &Settings) -> Result<()> {
    for file in settings.inputs.iter().filter(|input| !input.is_dir()) {
        let path = public_path(file, &settings.project);
        let is_unread = |kind| match report.inputs.iter().find(|input| input.path == path) {
            Some(input) => input.records == 0 && kind == ProblemKind::Skipped,
            None => matches!(kind, ProblemKind::Skipped | ProblemKind::Damaged),
        };
        // A compiler that had nothing to say leaves an empty record file.
        let is_rightly_empty = read::match_name(file) == Some(NameMatch::Records)
            && file.metadata().is_ok_and(|file| file.is_file() && file.len() == 0);
        let mut problems = report.problems.iter().filter(|problem| problem.path == path);
        if let Some(problem) = problems.find(|problem| is_unread(problem.kind) && !is_rightly_empty)
        {
            bail!(
                "cannot check without {path}: {}; replace it, or do not name it",
                problem.message()
            );
        }
    }
    Ok(())
}
