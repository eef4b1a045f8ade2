//! One finding for each line of Julia that allocates many objects. Boxes have rules of their own.

use itertools::Itertools;

use super::{cost, in_method, many, methods};
use crate::analyze::Program;
use crate::analyze::costs::percent;
use crate::analyze::rules::{Comparing, Find, RestsOn, Rule};
use crate::model::julia_syntax::plain_type;
use crate::model::{
    Allocation, Amount, Finding, Metric, Observation, Phrase, Place, Quality, RoutineId, Run,
    Severity, Span,
};

pub const RULE: Rule = Rule {
    name: "allocation",
    tag: "allocation",
    revision: 2,
    find: Find::InRecords(find),
    cost: cost::of_objects,
    comparing: Comparing {
        severity_is_an_estimate: true,
        rests_on: RestsOn::Allocations { least: NOTED_BYTES },
        ..Comparing::USUAL
    },
};

/// It does not depend on the other lines, so that fixing one line never gives another a new finding.
const NOTED_BYTES: f64 = 10e3;
/// A warning needs both.
const LARGE_BYTES: f64 = 100e3;
const LARGE_SHARE: f64 = 0.05;

fn find(program: &Program) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (id, routine, method) in methods(program) {
        let Some(run) = program.runs.iter().find(|run| Some(run.path) == method.run) else {
            continue;
        };
        for (site, mut objects) in super::allocations_by_line(routine, method) {
            objects.retain(|made| cost::is_object(made.class));
            findings.extend(at_site(id, site, &objects, run, program));
        }
    }
    findings
}

fn at_site(
    id: RoutineId,
    site: Option<Place>,
    made: &[&Allocation],
    run: &Run,
    program: &Program,
) -> Option<Finding> {
    let bytes = made
        .iter()
        .map(|made| made.bytes)
        .reduce(Amount::plus)
        .filter(|sum| sum.value >= NOTED_BYTES)?;
    let count = made.iter().map(|made| made.count).reduce(Amount::plus)?;
    let share = run.metrics.value(Metric::AllocBytes).map(|all| (bytes.value / all).min(1.0));
    let largest_first = made.iter().sorted_by(|a, b| b.bytes.value.total_cmp(&a.bytes.value));
    let types = largest_first
        .map(|made| readable(&made.type_name))
        .unique()
        .map(|name| Span::Code(name.into()));

    let unsampled = run.metrics.get(Metric::AllocUnsampledBytes);
    let shown =
        if unsampled.is_some() { Amount { quality: Quality::AtLeast, ..bytes } } else { bytes };
    let of_all =
        share.map_or(String::new(), |share| format!(", {} of the run's bytes", percent(share)));
    let size =
        Phrase::new(format!("The line makes {}{of_all}", many(count, "allocation", "allocations")));
    let doubt = unsampled.map(|bytes| {
        Phrase::new(format!("No sample caught another {bytes} of the run, which may be here too"))
    });

    let found =
        in_method(RULE.name, id, Phrase::new(" allocates ").list(types), Some(bytes), program);
    let is_large = bytes.value >= LARGE_BYTES && share.is_none_or(|share| share >= LARGE_SHARE);
    Some(Finding {
        severity: if is_large { found.severity } else { Severity::Note },
        place: site,
        reasons: [size].into_iter().chain(doubt).collect(),
        observation: Some(Box::new(Observation {
            size: typical_size(made, bytes),
            ..Observation::of(bytes)
        })),
        priority: 0.3,
        figure: Some(shown.to_string()),
        ..found
    })
}

/// The mean size by bytes, since the few large allocations are the ones that samples may miss.
fn typical_size(made: &[&Allocation], bytes: Amount) -> f64 {
    let mean = |made: &Allocation| made.bytes.value / made.count.value.max(1.0);
    made.iter().map(|made| mean(made) * made.bytes.value).sum::<f64>() / bytes.value
}

/// The profiler has a placeholder for the buffer of an array or a string.
fn readable(type_name: &str) -> String {
    if type_name.ends_with("Allocs.BufferType") {
        "buffer".to_owned()
    } else {
        plain_type(type_name)
    }
}
