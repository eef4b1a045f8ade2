//! The rules for GPU code. Each looks at one routine on one target.

mod double_precision;
mod flat_access;
mod indirect_call;
mod large_arguments;
mod local_array;
mod low_occupancy;
mod openmp;
mod unbounded_stack;

use itertools::Itertools;

use super::Rule;
use crate::analyze::Report;
use crate::analyze::gpu::OPENCL_TWIN;
use crate::model::{
    Finding, Metric, OrderedMap, Phrase, Place, Routine, RoutineId, Severity, Symptom,
};

pub const RULES: &[Rule] = &[
    local_array::RULE,
    unbounded_stack::RULE,
    indirect_call::RULE,
    flat_access::RULE,
    low_occupancy::RULE,
    double_precision::RULE,
    large_arguments::RULE,
    openmp::GLOBALIZATION,
    openmp::GENERIC_MODE,
];

/// What a rule saw in one routine. The title continues a sentence that starts with its name.
pub struct Observation {
    severity: Severity,
    place: Option<Place>,
    title: Phrase,
    reasons: Vec<Phrase>,
    priority: f64,
    figure: Option<String>,
    symptom: Option<Symptom>,
}

impl Observation {
    fn warning(place: Option<Place>, title: Phrase, reason: Phrase, priority: f64) -> Self {
        Observation {
            severity: Severity::Warning,
            place,
            title,
            reasons: vec![reason],
            priority,
            figure: None,
            symptom: None,
        }
    }
}

/// One finding for each thing seen, naming the targets that have it.
fn across_targets<S: IntoIterator<Item = Observation>>(
    report: &Report,
    rule: &'static str,
    look: impl Fn(RoutineId, &Routine) -> S,
) -> Vec<Finding> {
    let mut seen: OrderedMap<_, (Observation, Vec<RoutineId>)> = OrderedMap::default();
    let is_looked_at = |routine: &Routine| {
        routine.is_on_gpu()
            && routine.rounds().is_none()
            && !routine.identity.symbol.starts_with(OPENCL_TWIN)
    };
    for (id, routine) in report.routines().filter(|(_, routine)| is_looked_at(routine)) {
        for mut observation in look(id, routine) {
            observation.place = observation.place.or(routine.place).filter(|place| place.line > 0);
            let key = (routine.identity, observation.place, observation.title.clone());
            seen.entry(key).or_insert_with(|| (observation, Vec::new())).1.push(id);
        }
    }
    let findings = seen.into_iter().map(|((identity, ..), (observation, holders))| {
        let targets = holders.iter().map(|id| report.routine(*id).variant()).unique().join(", ");
        let mut title = Phrase::default().then(report.mention(identity));
        title.0.extend(observation.title.0);
        Finding {
            rule,
            severity: observation.severity,
            routine: Some(holders[0]),
            also_in: holders[1..].to_vec(),
            place: observation.place,
            title: title.words(format!(" ({targets})")),
            reasons: observation.reasons,
            priority: observation.priority,
            figure: observation.figure,
            symptoms: Vec::from_iter(observation.symptom),
            ..Finding::default()
        }
    });
    findings.collect()
}

fn is_positive(routine: &Routine, metric: Metric) -> bool {
    routine.metrics.value(metric).is_some_and(|value| value > 0.0)
}
