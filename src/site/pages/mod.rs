//! One file for each kind of page.

mod articles;
mod changes;
mod cost_changes;
mod family;
mod findings;
mod gpu_time;
mod history;
mod inputs;
mod julia_time;
mod module;
mod module_size;
mod overview;
mod remarks;
mod routine;
mod run;
mod source;
mod sources;
mod spots;
mod time;
mod trials;

use anyhow::Result;
use rayon::prelude::*;

use super::{Site, search};
use crate::stored::baseline;

pub fn write_all(site: &Site) -> Result<()> {
    let writers: [fn(&Site) -> Result<()>; 14] = [
        source::write_all,
        findings::write,
        family::write_all,
        search::write,
        write_baseline_data,
        changes::write,
        history::write,
        overview::write,
        routine::write_all,
        sources::write,
        write_scopes,
        articles::write_all,
        inputs::write,
        trials::write,
    ];
    writers.par_iter().with_max_len(1).try_for_each(|write| write(site))
}

/// A published report does not keep what the pages of modules and runs show.
fn write_scopes(site: &Site) -> Result<()> {
    if site.report.is_published {
        return Ok(());
    }
    let (modules, runs) = rayon::join(|| module::write_all(site), || run::write_all(site));
    modules.and(runs)
}

/// So that a later build can name this site as its baseline.
fn write_baseline_data(site: &Site) -> Result<()> {
    let Site { report, output, with_source, .. } = site;
    let history = report.histories.as_ref().map(|it| &it.own);
    output.write(baseline::FILE_NAME, baseline::encode(&report.summary, history, *with_source)?)?;
    if let Some(history) = report.histories.as_ref().and_then(|it| it.of_baseline.as_ref())
        && let Some(changes) = &report.changes
    {
        output.write(
            baseline::LATEST,
            baseline::encode(&changes.before, Some(history), *with_source)?,
        )?;
    }
    Ok(())
}
