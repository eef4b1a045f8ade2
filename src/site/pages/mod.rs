//! One file for each kind of page.

mod articles;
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

use anyhow::Result;
use rayon::prelude::*;

pub use findings::{FAMILIES, family_of};

use super::{Site, search};

pub const OVERVIEW: &str = "index.html";
pub const FINDINGS: &str = "findings.html";
pub const SOURCES: &str = "sources.html";
pub const NOTES: &str = "notes.html";
pub const GUIDE: &str = "guide.html";
pub const INPUTS: &str = "inputs.html";

pub fn write_all(site: &Site) -> Result<()> {
    let writers: [fn(&Site) -> Result<()>; 11] = [
        source::write_all,
        findings::write,
        family::write_all,
        search::write,
        overview::write,
        routine::write_all,
        sources::write,
        module::write_all,
        run::write_all,
        articles::write_all,
        inputs::write,
    ];
    writers.par_iter().with_max_len(1).try_for_each(|write| write(site))
}
