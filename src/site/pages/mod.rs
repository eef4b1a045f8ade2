//! One file for each kind of page.

mod articles;
mod changes;
mod cost_changes;
mod family;
mod findings;
mod inputs;
mod module;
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
        overview::write,
        routine::write_all,
        sources::write,
        module::write_all,
        run::write_all,
        articles::write_all,
        inputs::write,
        trials::write,
    ];
    writers.par_iter().with_max_len(1).try_for_each(|write| write(site))
}

/// So that a later build can name this site as its baseline.
fn write_baseline_data(site: &Site) -> Result<()> {
    site.output
        .write(baseline::FILE_NAME, baseline::encode(&site.report.summary, site.with_source)?)
}
