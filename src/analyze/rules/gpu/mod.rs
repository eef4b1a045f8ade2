//! The rules for GPU code. Each looks at one routine on one target.

mod cannot_launch;
mod double_precision;
mod flat_access;
mod indirect_call;
mod large_arguments;
mod local_array;
mod low_occupancy;
mod openmp;
mod performance_loss;
mod unbounded_stack;

use itertools::Itertools;

use super::{OtherBuild, Rule};
use crate::analyze::Program;
use crate::analyze::copies::FindingCost;
use crate::analyze::costs::percent;
use crate::analyze::gpu::OPENCL_TWIN;
use crate::analyze::summary::{FindingEntry, RoutineEntry};
use crate::model::{
    Finding, Granularity, Kind, Metric, OrderedMap, Phrase, Place, Routine, RoutineId, Severity,
    Share, Symptom,
};

pub const RULES: &[Rule] = &[
    cannot_launch::RULE,
    local_array::RULE,
    unbounded_stack::RULE,
    indirect_call::RULE,
    flat_access::RULE,
    low_occupancy::RULE,
    double_precision::RULE,
    large_arguments::RULE,
    performance_loss::RULE,
    openmp::GLOBALIZATION,
    openmp::GENERIC_MODE,
];

/// The heading of a rule's guide that speaks to Triton's users.
pub const IN_TRITON: &str = "In Triton";

/// What a rule saw in one routine. The title continues a sentence that starts with its name.
pub struct Observation {
    severity: Severity,
    place: Option<Place>,
    title: Phrase,
    reasons: Vec<Phrase>,
    priority: f64,
    figure: Option<String>,
    symptom: Option<Symptom>,
    section: Option<&'static str>,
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
            section: None,
        }
    }
}

/// One finding for each thing seen, naming the targets that have it. Each of Triton's configurations has its own.
fn across_targets<S: IntoIterator<Item = Observation>>(
    program: &Program,
    rule: &'static str,
    look: impl Fn(RoutineId, &Routine) -> S,
) -> Vec<Finding> {
    let mut seen: OrderedMap<_, Vec<(Observation, RoutineId)>> = OrderedMap::default();
    let is_looked_at = |routine: &Routine| {
        routine.is_on_gpu()
            && routine.rounds().is_none()
            && !routine.identity.symbol.starts_with(OPENCL_TWIN)
    };
    for (id, routine) in program.routines().filter(|(_, routine)| is_looked_at(routine)) {
        for mut observation in look(id, routine) {
            observation.place = observation.place.or(routine.place).filter(|place| place.line > 0);
            let configuration = routine.configuration().map(|_| id);
            let key = (
                routine.identity,
                observation.place,
                observation.title.clone(),
                configuration,
                observation.severity.rank(),
            );
            seen.entry(key).or_default().push((observation, id));
        }
    }
    let findings = seen.into_iter().map(|((identity, ..), mut seen)| {
        let holders = seen.iter().map(|(_, id)| *id).collect_vec();
        let figure = figure_of(&seen, program);
        let reasons = seen.iter().flat_map(|(it, _)| &it.reasons).unique().cloned().collect();
        let (observation, _) = seen.swap_remove(0);
        let targets = holders.iter().map(|id| program.routine(*id).variant()).unique().join(", ");
        let mut title = Phrase::default().then(program.mention(identity));
        title.0.extend(observation.title.0);
        Finding {
            rule,
            severity: observation.severity,
            routine: Some(holders[0]),
            also_in: holders[1..].to_vec().into(),
            place: observation.place,
            title: title.words(format!(" ({targets})")),
            reasons,
            priority: observation.priority,
            figure,
            symptoms: observation.symptom.into_iter().collect(),
            section: observation.section,
            ..Finding::default()
        }
    });
    findings.collect()
}

/// Each target's, where they differ.
fn figure_of(seen: &[(Observation, RoutineId)], program: &Program) -> Option<String> {
    const TARGETS: usize = 4;
    if let Ok(figure) = seen.iter().map(|(it, _)| &it.figure).all_equal_value() {
        return figure.clone();
    }
    let each = seen.iter().filter_map(|(it, id)| {
        Some(format!("{} on {}", it.figure.as_ref()?, program.routine(*id).variant()))
    });
    Some(each.unique().take(TARGETS).join(", "))
}

fn is_positive(routine: &Routine, metric: Metric) -> bool {
    routine.metrics.value(metric).is_some_and(|value| value > 0.0)
}

/// The time of the kernels that hold a finding or reach it. `None` if no trace tells it.
pub fn cost(finding: &Finding, program: &Program) -> Option<FindingCost> {
    let holders = finding.routine.iter().chain(&finding.also_in).copied().unique();
    let kernels = holders.filter(|id| program.routine(*id).kind() == Kind::Kernel).collect_vec();
    let times = kernels.iter().map(|id| Some(program.gpu_time.of_kernel(*id)?.1));
    let nanoseconds = times.reduce(|sum, time| Some(sum? + time?))??;
    let value = program.gpu_time.share(nanoseconds).min(1.0);
    let cost = match value {
        0.0 => "not launched in the trace".to_owned(),
        _ => format!("its kernel: {} of GPU time", percent(value)),
    };
    Some(FindingCost {
        share: Some(Share { value, granularity: Granularity::Function }),
        figure: Some(finding.figure.iter().chain([&cost]).join(" · ")),
        ..FindingCost::default()
    })
}

/// A finding that rests on the launch says nothing of a build whose launch is not known.
fn has_other_knowledge_of_launch(finding: &FindingEntry, other: &OtherBuild) -> bool {
    let knows = |kernel: &RoutineEntry| {
        [Metric::LaunchThreads, Metric::DynamicSharedBytes].map(|it| kernel.metrics.has(it))
    };
    other
        .own_summary
        .holder(finding)
        .zip(other.routine)
        .is_some_and(|(own, theirs)| knows(own) != knows(theirs))
}
