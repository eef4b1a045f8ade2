//! One finding for each line of Julia that puts immutable values on the heap.

use itertools::Itertools;

use super::{DISPATCH, cost, in_method, many, methods};
use crate::analyze::Program;
use crate::analyze::rules::{Comparing, Find, OtherBuild, RestsOn, Rule};
use crate::analyze::summary::FindingEntry;
use crate::model::julia_syntax::{plain_type, type_name};
use crate::model::{
    Allocation, Amount, Class, Finding, Measure, Method, Observation, Phrase, Place, RoutineId,
    Severity, Span,
};

pub const RULE: Rule = Rule {
    name: "boxing",
    tag: "boxing",
    revision: 1,
    find: Find::InRecords(find),
    cost: cost::of_boxes,
    comparing: Comparing {
        follows_from,
        is_unreported_in,
        rests_on: RestsOn::Allocations { least: 0.0 },
        ..Comparing::USUAL
    },
};

fn follows_from(boxing: &FindingEntry, cause: &FindingEntry) -> bool {
    let line = |finding: &FindingEntry| finding.place.map(|place| (place.file, place.line));
    cause.rule == DISPATCH && line(cause) == line(boxing)
}

/// A type that became mutable is still allocated. Its constructor may do that, so any method counts.
fn is_unreported_in(boxing: &FindingEntry, other: &OtherBuild) -> bool {
    let mut boxed_types = boxing.title.names();
    boxed_types
        .any(|name| other.summary.has_objects_of(name) && !other.own_summary.has_objects_of(name))
}

fn find(program: &Program) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (id, routine, method) in methods(program) {
        for (site, mut boxes) in super::allocations_by_line(routine, method) {
            boxes.retain(|made| made.class.is_box());
            findings.extend(at_site(id, method, site, &boxes, program));
        }
    }
    findings
}

/// A new task holds its closure, and the condition that others wait on.
fn are_parts_of_tasks(boxes: &[&Allocation], method: &Method, site: Option<Place>) -> bool {
    let is_a = |made: &Allocation, name: &str| type_name(&made.type_name) == name;
    let is_part =
        |made: &&Allocation| is_a(made, "GenericCondition") || made.type_name.contains('#');
    boxes.iter().all(is_part)
        && method.allocations.iter().any(|made| made.site == site && is_a(made, "Task"))
}

fn at_site(
    id: RoutineId,
    method: &Method,
    site: Option<Place>,
    boxes: &[&Allocation],
    program: &Program,
) -> Option<Finding> {
    let count = boxes.iter().map(|made| made.count).reduce(Amount::plus)?;
    let bytes = boxes.iter().map(|made| made.bytes).reduce(Amount::plus)?;
    let by_size = boxes.iter().sorted_by(|a, b| b.count.value.total_cmp(&a.count.value));
    let types = by_size.map(|made| plain_type(&made.type_name)).unique();
    let types = types.map(|name| Span::Code(name.into()));
    let kinds = [
        (Class::BoxedInput, "passed to a dynamic call, going by type and line"),
        (Class::BoxedReturn, "returned by a dynamic call"),
        (Class::BoxedOther, "stored or passed where the type is not known"),
    ];
    let reasons = kinds.into_iter().filter_map(|(class, words)| {
        let count = boxes
            .iter()
            .filter(|made| made.class == class)
            .map(|made| made.count)
            .reduce(Amount::plus)?;
        Some((count.value, Phrase::new(format!("{} {words}", many(count, "box is", "boxes are")))))
    });
    let reasons = reasons.sorted_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, reason)| reason);
    // Dispatch on the same line is the cause, so the boxes rank no higher than it does.
    let calls = method.dispatches.iter().filter(|made| made.site == site).map(|made| made.amount);
    let cause = calls
        .reduce(Amount::plus)
        .filter(|calls| calls.measure == Measure::Count && calls.value < count.value);
    let found = in_method(RULE.name, id, Phrase::new(" boxes ").list(types), Some(count), program);
    let is_for_tasks = are_parts_of_tasks(boxes, method, site);
    let excuse = is_for_tasks.then(|| Phrase::new("Every task needs these"));
    Some(Finding {
        severity: if is_for_tasks { Severity::Note } else { found.severity },
        place: site,
        reasons: reasons
            .chain([Phrase::new(format!("That allocates {bytes}"))])
            .chain(excuse)
            .collect(),
        weight: cause.filter(|calls| calls.value >= super::FEW).map(Box::new).or(found.weight),
        observation: Some(Box::new(Observation::of(count))),
        priority: 0.4,
        figure: Some(many(count, "box", "boxes")),
        ..found
    })
}
