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

pub struct Rule<Find = fn(&Report) -> Vec<Finding>> {
    pub name: &'static str,
    /// One word, for the tag beside a finding.
    pub tag: &'static str,
    find: Find,
}

/// All but the CPU's rules, which read a survey of the report.
const OF_REPORT: [&[Rule]; 3] = [gpu::RULES, wasm::RULES, julia::RULES];

/// Each rule's name and tag.
fn all() -> impl Iterator<Item = (&'static str, &'static str)> {
    let others = OF_REPORT.into_iter().flatten().map(|rule| (rule.name, rule.tag));
    cpu::RULES.iter().map(|rule| (rule.name, rule.tag)).chain(others)
}

pub fn run(report: &Report) -> Vec<Finding> {
    let others = OF_REPORT.into_par_iter().flatten().flat_map_iter(|rule| (rule.find)(report));
    let (mut findings, others) =
        rayon::join(|| cpu::find_all(report), || others.collect::<Vec<_>>());
    findings.extend(others);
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
    all().map(|(name, _)| name).chain(Lint::ALL.iter().map(|lint| lint.rule()))
}

/// The name of the guide's page about a rule.
pub fn guide(rule: &str) -> &str {
    wasm::guide(rule).unwrap_or(rule)
}

pub fn tag(rule: &str) -> &str {
    all().find(|(name, _)| *name == rule).map_or("wasm", |(_, tag)| tag)
}
