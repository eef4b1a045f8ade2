//! One finding for each CPU function whose frame is a page or more.

use crate::analyze::Program;
use crate::analyze::rules::{Comparing, Find, Requires, Rule};
use crate::model::{About, CallKind, Finding, Metric, OrderedMap, Phrase, Severity, Subject};

pub const RULE: Rule = Rule {
    name: "large-stack-frame",
    tag: "stack",
    revision: 1,
    find: Find::InRecords(find),
    comparing: Comparing { requires: Requires::LlvmRecords, ..Comparing::USUAL },
    ..Rule::USUAL
};

/// A frame of this size can step over a guard page.
const PAGE_BYTES: f64 = 4096.0;
/// An eighth of a thread's stack under musl.
const LARGE_BYTES: f64 = 16384.0;

fn find(program: &Program) -> Vec<Finding> {
    let mut by_declaration: OrderedMap<_, Vec<_>> = OrderedMap::default();
    for (id, routine) in program.routines().filter(|(_, routine)| routine.is_on_cpu()) {
        if let Some(frame) =
            routine.metrics.get(Metric::StackBytes).filter(|frame| frame.value >= PAGE_BYTES)
        {
            let declaration = routine.place.filter(|place| place.line > 0).ok_or(routine.identity);
            by_declaration.entry(declaration).or_default().push((id, routine, frame));
        }
    }
    let findings = by_declaration.into_iter().map(|(declaration, mut copies)| {
        copies.sort_by(|(.., a), (.., b)| b.value.total_cmp(&a.value));
        let (id, routine, frame) = copies[0];
        let is_recursive = routine.calls.iter().any(|call| {
            call.kind != CallKind::Inlined && call.callee == Subject::Routine(routine.identity)
        });
        let reason = match is_recursive {
            true => "It calls itself, and every level takes that much",
            false => "Its local arrays and those of the functions inlined into it all count",
        };
        let is_warning = is_recursive || frame.value >= LARGE_BYTES;
        let variant = routine.copy.map_or(String::new(), |label| format!(" ({label})"));
        let title = Phrase::default().then(program.mention(routine.identity));
        Finding {
            rule: RULE.name,
            severity: if is_warning { Severity::Warning } else { Severity::Note },
            routine: Some(id),
            also_in: copies[1..].iter().map(|(id, ..)| *id).collect(),
            place: declaration.ok(),
            title: title.words(format!(" has a stack frame of {frame}{variant}")),
            reasons: vec![Phrase::new(reason)],
            // The priority grows with each doubling, up to a frame that fills a stack of 1 MiB.
            priority: (0.3 + (frame.value / PAGE_BYTES).log2() / 16.0).min(0.8),
            about: Some(About::Frame),
            ..Finding::default()
        }
    });
    findings.collect()
}
