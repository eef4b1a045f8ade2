//! What a history keeps of a comparison: the few places and causes behind each total that moved.

use itertools::Itertools;
use ustr::Ustr;

use super::readings::sized_with;
use super::series::{Quantity, Series};
use super::{Reason, steps};
use crate::analyze::compare::runs::WorkloadChange;
use crate::analyze::compare::{Both, Changes, Owner};
use crate::analyze::summary::{FindingEntry, RoutineEntry, Summary};
use crate::model::{Metric, Phrase, Place};
use crate::support::text::thousands;

/// A total of a Julia run makes a step if it moves by this part, and sampling does not explain that.
const JULIA_STEP: f64 = 0.05;

/// The weightiest first. `None` if the total made no step between the two builds.
pub fn of(series: &Series, values: Both<u64>, changes: &Changes) -> Option<Vec<Reason>> {
    let workload = changes.workloads.iter().find(|workload| workload.name == series.subject);
    if steps::is_step(series.quantity, values) == Some(false) {
        return None;
    }
    match series.quantity {
        Quantity::Executed => Some(places(workload?)),
        Quantity::CpuTime => is_step_of_time_alone(workload?).then(Vec::new),
        Quantity::PeakMemory => Some(Vec::new()),
        Quantity::Elapsed => None,
        Quantity::Warnings | Quantity::Notes => {
            let reasons = findings(changes, series.quantity == Quantity::Notes);
            Some(reasons).filter(|reasons| !reasons.is_empty())
        }
        Quantity::Metric(size @ (Metric::Instructions | Metric::CodeBytes)) => {
            let by_routine = routines(size, series.subject, changes);
            Some(if by_routine.is_empty() { objects(changes) } else { by_routine })
        }
        Quantity::Metric(metric) => of_julia_run(metric, series.subject?, changes),
    }
}

fn places(workload: &WorkloadChange) -> Vec<Reason> {
    let reasons = workload.costs().iter().map(|cost| Reason {
        routine: Some(cost.name),
        place: cost.place(),
        cause: Some(cost.cause.name().into()),
        text: joined(&cost.sentences).words(format!(". That is {}", cost.figures())),
    });
    reasons.collect()
}

/// A time that moves with the instructions is part of their step.
fn is_step_of_time_alone(workload: &WorkloadChange) -> bool {
    let counts = workload.instructions.map(|both| both.map(|count| count as u64));
    workload.cpu_time.is_judged()
        && counts.is_none_or(|counts| steps::is_step(Quantity::Executed, counts) == Some(false))
}

/// Of the notes, only one that stands for a lost optimization makes a step.
fn findings(changes: &Changes, of_notes: bool) -> Vec<Reason> {
    let reason =
        |change: &str, finding: &FindingEntry, cause: Option<&Phrase>, build: &Summary| Reason {
            routine: build.holder(finding).map(|routine| routine.name),
            place: finding.place.map(|place| Place { column: 0, ..place }),
            cause: Some(change.into()),
            text: joined([&finding.title].into_iter().chain(cause)),
        };
    let new = changes.new.iter().filter_map(|(index, new)| {
        let finding = &changes.after.findings[*index];
        let is_serious = !finding.severity.is_note() || !new.losses.is_empty();
        (is_serious && finding.severity.is_note() == of_notes)
            .then(|| reason("new", finding, new.cause.as_ref(), &changes.after))
    });
    let fixed = changes.fixed().filter(|(finding, _)| !of_notes && !finding.severity.is_note());
    // A fixed finding's line is the baseline's, and may be another's by now.
    let fixed = fixed.map(|(finding, cause)| Reason {
        place: None,
        ..reason("fixed", finding, cause, &changes.before)
    });
    new.chain(fixed).collect()
}

fn of_julia_run(metric: Metric, run: Ustr, changes: &Changes) -> Option<Vec<Reason>> {
    let runs = &changes.after.scopes[changes.after.modules()..];
    let owner = Owner::Run(runs.iter().position(|scope| scope.label == run)?);
    changes.figures_of(owner).find(|it| it.metric == metric && it.share() >= JULIA_STEP)?;
    Some(match metric {
        Metric::RunDispatches => routines(Metric::DispatchCalls, None, changes),
        _ => Vec::new(),
    })
}

/// The routines of a target or a module in which a metric changed.
fn routines(metric: Metric, subject: Option<Ustr>, changes: &Changes) -> Vec<Reason> {
    let (before, after) = (&*changes.before, &*changes.after);
    let value = |routine: &RoutineEntry, build| {
        routine.metrics.value(metric).filter(|_| sized_with(routine, build) == subject)
    };
    let mut moves = Vec::new();
    for (index, routine) in after.routines.iter().enumerate() {
        let earlier = changes.earlier_body(index).map(|earlier| &before.routines[earlier]);
        let values = [earlier.and_then(|it| value(it, before)), value(routine, after)];
        moves.push((routine.shown_name(), routine.place, values));
    }
    for (index, routine) in before.routines.iter().enumerate() {
        if changes.later_body(index).is_none() {
            moves.push((routine.shown_name(), None, [value(routine, before), None]));
        }
    }
    by_size(moves, metric)
}

/// The same for the objects beside the records.
fn objects(changes: &Changes) -> Vec<Reason> {
    let sizes = [&changes.before, &changes.after].map(|build| {
        let sizes = build.inputs.iter().filter_map(|it| Some((it.path, it.code_bytes? as f64)));
        sizes.collect::<crate::model::OrderedMap<_, _>>()
    });
    let paths = sizes.iter().flat_map(|sizes| sizes.keys()).unique();
    let moves = paths.map(|path| {
        let name = path.split_once(".opt").map_or(path.as_str(), |(name, _)| name);
        (name.into(), None, sizes.each_ref().map(|sizes| sizes.get(path).copied()))
    });
    by_size(moves.collect(), Metric::CodeBytes)
        .into_iter()
        .map(|reason| Reason { routine: None, ..reason })
        .collect()
}

/// Each move has a name, a place, and the values before and after.
fn by_size(mut moves: Vec<(Ustr, Option<Place>, [Option<f64>; 2])>, metric: Metric) -> Vec<Reason> {
    let unit = match metric {
        Metric::CodeBytes => "bytes",
        Metric::Instructions => "instructions",
        _ => "dispatches",
    };
    let size =
        |[before, after]: [Option<f64>; 2]| (after.unwrap_or(0.0) - before.unwrap_or(0.0)).abs();
    moves.retain(|(.., values)| size(*values) > 0.0);
    moves.sort_by(|a, b| size(b.2).total_cmp(&size(a.2)));
    let reasons = moves.into_iter().map(|(name, place, values)| {
        let [before, after] = values.map(|it| thousands(it.unwrap_or(0.0) as u64));
        let text =
            Phrase::default().code(name).words(format!(" went from {before} to {after} {unit}"));
        Reason { routine: Some(name), place, cause: None, text }
    });
    reasons.collect()
}

/// A compiler's own words may quote the source, which a history must not hold.
fn joined<'p>(sentences: impl IntoIterator<Item = &'p Phrase>) -> Phrase {
    let sentences = sentences.into_iter().map(|it| it.without_links().without_quotes());
    sentences.reduce(|all, next| all.words(". ").and(next)).unwrap_or_default()
}
