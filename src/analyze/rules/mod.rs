//! The rules. Each is a file here, a line in its family's list, and a page in `content/guide/`.

mod comparing;
mod cpu;
mod gpu;
mod julia;
mod wasm;

use std::sync::LazyLock;

use rayon::prelude::*;

use super::copies::{FindingCost, Found};
use super::costs::Costs;
use super::loops::SourceLoop;
use super::spots::Spot;
use super::{Evidence, Program};
use crate::model::{Finding, Phrase, Revisions, Routine, Severity};
pub use comparing::{Comparing, OtherBuild, Requires, RestsOn};
pub use julia::group;

/// The rules that have a tile on the overview.
pub mod names {
    pub use super::cpu::{CALL, LOOP};
    pub use super::julia::DISPATCH;
}

/// All that other code knows of a rule.
#[derive(Clone, Copy)]
pub struct Rule {
    pub name: &'static str,
    /// One word, for the tag beside a finding.
    pub tag: &'static str,
    /// Raise it when unchanged code may get other findings. They are then not compared with an earlier
    /// baseline. `tests/suite/upgrades.rs` notices the need.
    pub revision: u32,
    find: Find,
    /// Computes a finding's cost. It is not used for a finding that has [`Found::copies`].
    cost: fn(&Finding, Evidence) -> Option<FindingCost>,
    pub comparing: Comparing,
}

#[derive(Clone, Copy)]
enum Find {
    InRecords(fn(&Program) -> Vec<Finding>),
    /// For code that may have been compiled several times.
    WithCopies(for<'p> fn(&cpu::Survey<'p>) -> Vec<Found<'p>>),
    /// For a finding that is about the run itself.
    InCosts(fn(&Program, &Costs) -> Vec<Finding>),
    /// For a finding that only the machine code shows.
    InCode(fn(Evidence) -> Vec<Finding>),
    /// It has no finder of its own. Another rule's finder makes its findings.
    WithAnother,
}

impl Rule {
    /// What a rule has unless its row says otherwise.
    const USUAL: Rule = Rule {
        name: "",
        tag: "",
        revision: 1,
        find: Find::WithAnother,
        cost: |_, _| None,
        comparing: Comparing::USUAL,
    };
}

static RULES: LazyLock<Vec<Rule>> =
    LazyLock::new(|| [cpu::RULES, gpu::RULES, wasm::RULES, julia::RULES, &wasm::lints()].concat());

/// `None` for a rule of a baseline that this release lacks.
fn named(name: &str) -> Option<&'static Rule> {
    RULES.iter().find(|rule| rule.name == name)
}

/// A list for each rule. Joining them would hold every finding twice.
pub fn run<'p>(evidence: Evidence<'p>, loops: &'p [SourceLoop<'p>]) -> Vec<Vec<Found<'p>>> {
    let program = evidence.program;
    let survey = cpu::Survey::of(program, loops);
    let of_rule = |rule: &Rule| {
        let findings = match (rule.find, evidence.costs) {
            (Find::WithCopies(find), _) => return find(&survey),
            (Find::InRecords(find), _) => find(program),
            (Find::InCode(find), _) => find(evidence),
            (Find::InCosts(find), Some(costs)) => find(program, costs),
            (Find::InCosts(_), None) | (Find::WithAnother, _) => Vec::new(),
        };
        findings.into_iter().map(|finding| Found { finding, copies: None }).collect()
    };
    let mut by_rule: Vec<Vec<Found>> = RULES.par_iter().with_max_len(1).map(of_rule).collect();
    by_rule.par_iter_mut().flatten().for_each(|found| complete(&mut found.finding, program));
    by_rule
}

/// Adds what holds for the findings of every rule.
fn complete(finding: &mut Finding, program: &Program) {
    // What a device function costs belongs on the page of each kernel that reaches it.
    let holders = finding.also_in.iter().chain(&finding.routine);
    let kernels: Vec<_> = holders.flat_map(|id| program.devices.kernels_reaching(*id)).collect();
    finding.also_in.extend(kernels);
    if program.is_in_library(finding) {
        (finding.severity, finding.has_remedy) = (Severity::Note, false);
    }
}

const LIMITED_OTHERWISE: &str = "In the run this loop waits for memory or for its last iteration, so that fix is unlikely to help";

pub fn cost_of(found: &Found, evidence: Evidence, spots: &[Spot]) -> Option<FindingCost> {
    let finding = &found.finding;
    let cost = match &found.copies {
        Some(copies) => FindingCost::of_copies(&**copies, evidence),
        None if evidence.program.routine_of(finding).is_some_and(Routine::is_on_gpu) => {
            return gpu::cost(finding, evidence.program);
        }
        None => (named(finding.rule)?.cost)(finding, evidence),
    }?;
    let (routine, place) =
        cost.lead.map_or((finding.routine, finding.place), |it| (Some(it.0), it.1));
    let is_at = |spot: &&Spot| {
        routine == Some(spot.routine())
            && spot.place.zip(place).is_some_and(|(a, b)| a.is_on_line_of(b))
    };
    let its_loop = spots.iter().filter(|spot| spot.built_loop.is_some()).find(is_at);
    let is_limited_otherwise = its_loop.is_some_and(|spot| spot.is_limited_otherwise);
    let doubt =
        (is_limited_otherwise && finding.has_remedy).then(|| Phrase::new(LIMITED_OTHERWISE));
    Some(FindingCost { is_limited_otherwise, reason: cost.reason.clone().or(doubt), ..cost })
}

pub fn names() -> impl Iterator<Item = &'static str> {
    RULES.iter().map(|rule| rule.name)
}

pub fn revisions() -> Revisions {
    RULES.iter().map(|rule| (rule.name, rule.revision)).collect()
}

/// The rule whose `[[perfsite.ignore]]` accepts a loop that has lost its vectors.
pub fn for_lost_vectors() -> &'static str {
    RULES.iter().find(|rule| rule.comparing.reports_lost_vectors).map_or("", |rule| rule.name)
}

pub fn comparing(rule: &str) -> &'static Comparing {
    named(rule).map_or(&Comparing::USUAL, |rule| &rule.comparing)
}

/// The name of the guide's page about a rule.
pub fn guide(rule: &str) -> &str {
    wasm::guide(rule).unwrap_or(rule)
}

pub fn tag(rule: &str) -> &str {
    named(rule).map_or(rule, |rule| rule.tag)
}
