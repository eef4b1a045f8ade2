//! The rules for Julia.

mod allocation;
mod boxing;
mod captured_variable;
mod cause;
mod dynamic_dispatch;
mod grouping;
mod recompilation;
mod runtime;

use super::Rule;
use crate::analyze::Report;
use crate::analyze::profile::percent;
use crate::model::{
    Allocation, Amount, Finding, Grain, Measure, Method, OrderedMap, Phrase, Place, Routine,
    RoutineId, Scope, Severity, Share,
};
pub use grouping::group;

pub const ALLOCATION: &str = allocation::RULE.name;
const CAPTURE: &str = captured_variable::RULE.name;
pub const BOXING: &str = boxing::RULE.name;
pub const DISPATCH: &str = dynamic_dispatch::RULE.name;

pub const RULES: &[Rule] = &[
    dynamic_dispatch::RULE,
    boxing::RULE,
    allocation::RULE,
    captured_variable::RULE,
    recompilation::RULE,
    runtime::GC_SHARE,
    runtime::LOCK_CONTENTION,
];

/// Fewer calls or boxes than this cost microseconds, as at a function barrier.
const FEW: f64 = 100.0;

fn methods(report: &Report) -> impl Iterator<Item = (RoutineId, &Routine, &Method)> {
    report.routines().filter_map(|(id, routine)| Some((id, routine, routine.julia()?)))
}

/// What a method allocates on each of its own lines.
fn allocations_by_line<'r>(
    routine: &Routine,
    method: &'r Method,
) -> OrderedMap<Option<Place>, Vec<&'r Allocation>> {
    let mut lines: OrderedMap<_, Vec<_>> = OrderedMap::default();
    for made in method.allocations.iter().filter(|made| made.holder == routine.identity) {
        lines.entry(made.site).or_default().push(made);
    }
    lines
}

/// A finding in a method. Its title is the method's name followed by `ending`.
fn in_method(
    rule: &'static str,
    id: RoutineId,
    ending: Phrase,
    weight: Option<Amount>,
    report: &Report,
) -> Finding {
    let method = report.routine(id);
    let run = method.julia().and_then(|julia| julia.run);
    let copy = method.copy.map_or(String::new(), |run| format!(" ({run})"));
    // One sample could be chance.
    let is_small = |weight: Amount| {
        weight.samples == Some(1) || weight.measure == Measure::Count && weight.value < FEW
    };
    Finding {
        rule,
        severity: if weight.is_some_and(is_small) { Severity::Note } else { Severity::Warning },
        routine: Some(id),
        scope: report.runs.iter().position(|known| Some(known.path) == run).map(Scope::Run),
        title: Phrase::default().then(report.mention(method.identity)).and(ending).words(copy),
        weight,
        ..Finding::default()
    }
}

/// The part of a line's time that a fix would remove.
#[derive(Clone, Copy, PartialEq)]
enum Cost {
    /// Allocation and garbage collection.
    Memory,
    /// Method lookup, and the same for the boxes that come with it.
    Dispatch,
}

/// Adds a finding's share of its run, if the run has enough samples.
fn with_cost(mut finding: Finding, cost: Cost, report: &Report) -> Finding {
    finding.own_figure = finding.figure.clone();
    let Some(method) = report.holder(&finding).and_then(Routine::julia) else { return finding };
    let is_timed = || method.run.is_some_and(|run| report.timed_runs.contains(&run));
    let line = method.times.iter().find(|line| Some(line.site) == finding.place);
    let value = match line {
        Some(line) if cost == Cost::Memory => line.memory,
        Some(line) => line.memory + line.dispatch,
        None if finding.place.is_some() && is_timed() => 0.0,
        None => return finding,
    };
    finding.share = Some(Share { value, grain: Grain::Code });
    finding.figure = cost_figure(finding.share, finding.own_figure.as_deref());
    finding.reasons.extend(line.filter(|_| value > 0.0).map(|line| {
        let spent = if cost == Cost::Memory {
            "allocation and garbage collection"
        } else {
            "dispatch, allocation and garbage collection"
        };
        Phrase::new(format!(
            "The line has {} of the run's time, and {} goes to {spent} here",
            percent(line.share),
            percent(value)
        ))
    }));
    finding
}

fn cost_figure(share: Option<Share>, own: Option<&str>) -> Option<String> {
    let share = share
        .filter(|share| share.value > 0.0)
        .map(|share| format!("{} of the run", percent(share.value)));
    share.into_iter().chain(own.map(str::to_owned)).reduce(|share, own| format!("{share} · {own}"))
}

/// "1 call", "≈ 20.0 M calls"
fn many(amount: Amount, one: &str, several: &str) -> String {
    format!("{amount} {}", if amount.value == 1.0 { one } else { several })
}
