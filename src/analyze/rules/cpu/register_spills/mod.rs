//! One finding for each routine that keeps values in memory for want of registers.

mod allocator;
mod gpu;
mod measured;

use itertools::Itertools;

use super::Survey;
use crate::analyze::Program;
use crate::analyze::copies::Found;
use crate::analyze::gpu::OPENCL_TWIN;
use crate::analyze::rules::{Comparing, Find, OtherBuild, Requires, Rule};
use crate::analyze::summary::FindingEntry;
use crate::model::{Kind, Metric, Phrase, Routine};

pub const RULE: Rule = Rule {
    name: "register-spills",
    tag: "spills",
    revision: 1,
    find: Find::WithCopies(find),
    comparing: Comparing { requires: Requires::LlvmRecords, is_unreported_in, ..Comparing::USUAL },
    ..Rule::USUAL
};

/// A routine's spills outside loops are reported only while it has none inside. Those that ptxas logs
/// for a function are its kernel's where a cubin is read too.
fn is_unreported_in(spills: &FindingEntry, other: &OtherBuild) -> bool {
    let logged_bytes = other.routine.and_then(|it| it.metrics.value(Metric::SpillStoreBytes));
    let still_spills = !other.findings.is_empty() || logged_bytes.is_some_and(|bytes| bytes > 0.0);
    spills.severity.is_note() && still_spills
}

fn find<'p>(survey: &Survey<'p>) -> Vec<Found<'p>> {
    let &Survey { program, ref heat, .. } = survey;
    let mut others = Vec::new();
    let inner_callees = gpu::inner_callees(program);
    let findings = program.routines().filter_map(|(id, routine)| {
        if routine.is_on_gpu() && routine.spills().is_some() {
            return gpu::finding(id, routine, &inner_callees, program);
        }
        // Nothing calls the twin unless one kernel calls another.
        others.extend((!routine.identity.symbol.starts_with(OPENCL_TWIN)).then_some(id));
        None
    });
    let mut findings = findings.map(|finding| Found { finding, copies: None }).collect_vec();
    findings.extend(allocator::findings(&others, heat, program));
    findings
}

/// "Kernel `blur`", then `words`, then its target or copy.
fn title(routine: &Routine, words: &str, program: &Program) -> Phrase {
    let variant = routine.variant();
    let ending = if variant.is_empty() { variant } else { format!(" ({variant})") };
    let subject = Phrase::new(if routine.kind() == Kind::Kernel { "Kernel " } else { "" });
    subject.then(program.mention(routine.identity)).words(format!("{words}{ending}"))
}
