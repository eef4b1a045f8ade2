//! How two builds differ in kind, so that their differences may say little about the code.

use itertools::Itertools;

use super::identity::Pairings;
use super::side::{Both, Side};
use super::toolchain;
use crate::analyze::summary::Summary;
use crate::support::text::counted;

pub const WITHOUT_NAMES: &str = "Some changed wasm functions have no names, so they could not be \
    paired with the baseline's, and no budget limits their growth. Keep the name section in both builds.";

pub const OTHER_FIGURES: &str = "Another release of perfsite made the baseline, so some figures \
    could not be compared, and no budget limits their growth. Make the baseline again.";

pub fn of(builds: Both<&Summary>, pairs: &Pairings) -> Vec<String> {
    let targets = builds.map(|build| {
        build.routines.iter().filter_map(|routine| routine.target).sorted().dedup().join(", ")
    });
    let targets =
        difference(targets).map(|words| format!("The builds have different targets: {words}."));
    let compilers =
        difference(builds.map(|build| build.compilers.iter().join(" and "))).map(|words| {
            format!(
                "The builds come from different compilers, which record different things: {words}."
            )
        });
    let processors = have_different_opcodes(builds).then(|| {
        "The builds have almost no machine instructions in common, so they are for different targets.".to_owned()
    });
    let runtimes = builds.after.scopes.iter().enumerate().filter_map(|(index, run)| {
        let earlier = &builds.before.scopes[pairs.scopes.partner(Side::After, index)?];
        difference(Both { before: earlier.runtime?.to_string(), after: run.runtime?.to_string() })
    });
    let runtimes =
        runtimes.unique().map(|words| format!("The runs have different runtimes: {words}."));
    let toolchain = toolchain::of_build(builds, &pairs.inputs).into_iter();
    let toolchain = toolchain.map(|sentence| format!("{sentence}.").replace('`', ""));
    [targets, compilers, processors]
        .into_iter()
        .flatten()
        .chain(toolchain)
        .chain(runtimes)
        .collect()
}

/// Says that the baseline could not have shown some findings of this build, if so.
pub fn of_unseen(baseline: &Summary, unseen: usize) -> Option<String> {
    let empty = baseline.inputs.iter().filter(|input| input.is_empty).map(|input| input.path);
    let mut flawed = baseline.problems.iter().map(|problem| problem.path).chain(empty);
    let such_as = flawed.next().map_or(String::new(), |path| format!(", such as {path}"));
    (unseen > 0).then(|| {
        let findings = counted(unseen, "finding");
        format!("The baseline lacks a target or an input, or has one that is damaged, stale or not optimized{such_as}. So this is not compared: {findings}.")
    })
}

/// Says that one Julia recording lacks the instrument behind some findings of the other, if so.
pub fn of_instruments(not_measured: Both<usize>) -> Option<String> {
    let count = not_measured.before + not_measured.after;
    (count > 0).then(|| {
        let findings = counted(count, "finding");
        format!("The two recordings of a run measured different things, so {findings} could not be compared. Record both with the same options.")
    })
}

/// Says that an upgrade kept some findings of this build from being compared, if it did.
pub fn of_upgrade(build: &Summary, not_compared: &[usize]) -> Option<String> {
    let rules =
        not_compared.iter().map(|&index| build.findings[index].rule).sorted().dedup().join(", ");
    (!not_compared.is_empty()).then(|| {
        let findings = counted(not_compared.len(), "finding");
        format!("Another release of perfsite made the baseline, so {findings} could not be compared. Make the baseline again to compare {rules}.")
    })
}

/// `None` if they are equal, or one is not known.
fn difference(Both { before, after }: Both<String>) -> Option<String> {
    let differs = before != after && !before.is_empty() && !after.is_empty();
    differs.then(|| format!("{before} before, and {after} now"))
}

fn have_different_opcodes(builds: Both<&Summary>) -> bool {
    let Both { before, after } = builds.map(|build| &build.opcodes);
    let shared = before.iter().filter(|opcode| after.contains(opcode)).count();
    8 * shared < before.len().min(after.len())
}
