//! The rules. Each is a file here, a line in [`ALL`], and a page in `content/guide/`.

mod call_not_inlined;
mod copies;
mod dynamic_dispatch;
mod loop_not_vectorized;
mod register_spills;

use rayon::prelude::*;

pub use copies::{Copy, group_copies};

use super::Report;
use crate::model::Finding;

pub struct Rule {
    pub name: &'static str,
    /// One word, for the tag beside a finding.
    pub tag: &'static str,
    find: fn(&Report) -> Vec<Finding>,
}

pub const ALL: [Rule; 4] = [
    loop_not_vectorized::RULE,
    call_not_inlined::RULE,
    register_spills::RULE,
    dynamic_dispatch::RULE,
];

pub fn run(report: &Report) -> Vec<Finding> {
    ALL.par_iter().flat_map_iter(|rule| (rule.find)(report)).collect()
}

pub fn tag(rule: &str) -> &str {
    ALL.iter().find(|known| known.name == rule).map_or(rule, |known| known.tag)
}
