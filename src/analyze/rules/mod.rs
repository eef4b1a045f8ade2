//! The rules. Each is a file here, a line in its family's list, and a page in `content/guide/`.

mod copies;
mod cpu;
mod gpu;
mod julia;
mod wasm;

use rayon::prelude::*;

pub use copies::{Copy, group_copies};

use super::Report;
use crate::model::{Finding, Lint};

pub struct Rule {
    pub name: &'static str,
    /// One word, for the tag beside a finding.
    pub tag: &'static str,
    find: fn(&Report) -> Vec<Finding>,
}

fn all() -> impl Iterator<Item = &'static Rule> {
    [cpu::RULES, gpu::RULES, wasm::RULES, julia::RULES].into_iter().flatten()
}

pub fn run(report: &Report) -> Vec<Finding> {
    let mut findings: Vec<Finding> =
        all().collect::<Vec<_>>().par_iter().flat_map_iter(|rule| (rule.find)(report)).collect();
    // What a device function costs belongs on the page of each kernel that reaches it.
    for finding in &mut findings {
        let holders = finding.also_in.iter().chain(&finding.routine);
        let kernels: Vec<_> = holders
            .filter_map(|holder| report.devices.reached_by.get(holder))
            .flatten()
            .copied()
            .collect();
        finding.also_in.extend(kernels);
    }
    findings
}

/// Every rule's name. The lints of wasm share one [`Rule`], since one pass finds them all.
pub fn names() -> impl Iterator<Item = &'static str> {
    all().map(|rule| rule.name).chain(Lint::ALL.iter().map(|lint| lint.rule()))
}

/// The name of the guide's page about a rule.
pub fn guide(rule: &str) -> &str {
    wasm::guide(rule).unwrap_or(rule)
}

pub fn tag(rule: &str) -> &str {
    all().find(|known| known.name == rule).map_or("wasm", |known| known.tag)
}
