//! The rules. Each is a file here, a line in its family's list, and a page in `content/guide/`.

mod cpu;
mod gpu;
mod julia;
mod wasm;

use rayon::prelude::*;

use super::Report;
use super::loops::SourceLoop;
use crate::model::{Finding, Lint, Revisions};
pub use cpu::remedies::of as remedies;
pub use julia::group;

/// The rules that a comparison treats in a way of their own.
pub mod names {
    pub use super::cpu::{ALIASED_LOAD, CALL, FRAME, LOOP, PRAGMA, SPILLS};
    pub use super::julia::{ALLOCATION, BOXING, DISPATCH};
    pub use super::wasm::COLD_HINT;
}

pub struct Rule<Find = fn(&Report) -> Vec<Finding>> {
    pub name: &'static str,
    /// One word, for the tag beside a finding.
    pub tag: &'static str,
    /// Raise it when unchanged code may get other findings: more of them, worse ones, or ones that
    /// are grouped or placed in another way. An earlier baseline then does not fail a check.
    pub revision: u32,
    find: Find,
}

impl<Find> Rule<Find> {
    fn without_finder(&self) -> Rule<()> {
        Rule { name: self.name, tag: self.tag, revision: self.revision, find: () }
    }
}

/// All but the CPU's rules, which read a survey of the report.
const OF_REPORT: [&[Rule]; 3] = [gpu::RULES, wasm::RULES, julia::RULES];

/// One pass finds all of wasm's lints, so they share that rule's revision.
fn all() -> impl Iterator<Item = Rule<()>> {
    let revision = wasm::RULES[0].revision;
    let lints = Lint::ALL.iter().map(move |lint| Rule {
        name: lint.rule(),
        tag: "wasm",
        revision,
        find: (),
    });
    let others = OF_REPORT.into_iter().flatten().map(Rule::without_finder);
    cpu::RULES.iter().map(Rule::without_finder).chain(others).chain(lints)
}

pub fn run(report: &Report, loops: &[SourceLoop]) -> Vec<Finding> {
    let others = OF_REPORT.into_par_iter().flatten().flat_map_iter(|rule| (rule.find)(report));
    let (mut findings, others) =
        rayon::join(|| cpu::find_all(report, loops), || others.collect::<Vec<_>>());
    findings.extend(others);
    // What a device function costs belongs on the page of each kernel that reaches it.
    for finding in &mut findings {
        let holders = finding.also_in.iter().chain(&finding.routine);
        let kernels: Vec<_> =
            holders.flat_map(|holder| report.devices.kernels_reaching(*holder)).collect();
        finding.also_in.extend(kernels);
    }
    findings
}

pub fn names() -> impl Iterator<Item = &'static str> {
    all().map(|rule| rule.name)
}

pub fn revisions() -> Revisions {
    all().map(|rule| (rule.name, rule.revision)).collect()
}

/// The name of the guide's page about a rule.
pub fn guide(rule: &str) -> &str {
    wasm::guide(rule).unwrap_or(rule)
}

/// A baseline may have a rule that this release lacks, which is then its own tag.
pub fn tag(name: &str) -> &str {
    all().find(|rule| rule.name == name).map_or(name, |rule| rule.tag)
}
