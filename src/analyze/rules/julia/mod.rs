//! The rules for Julia.

mod allocation;
mod boxing;
mod captured_variable;
mod cause;
mod cost;
mod dynamic_dispatch;
mod grouping;
mod recompilation;
mod runtime;

use super::Rule;
use crate::analyze::Program;
use crate::model::julia_syntax::{NO_FILE, OF_STRINGS};
use crate::model::{
    Allocation, Amount, Finding, Measure, Method, OrderedMap, Phrase, Place, Routine, RoutineId,
    Scope, Severity,
};
pub use grouping::group;

const ALLOCATION: &str = allocation::RULE.name;
const CAPTURE: &str = captured_variable::RULE.name;
const BOXING: &str = boxing::RULE.name;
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

fn methods(program: &Program) -> impl Iterator<Item = (RoutineId, &Routine, &Method)> {
    program.routines().filter_map(|(id, routine)| Some((id, routine, routine.julia()?)))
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
    program: &Program,
) -> Finding {
    let method = program.routine(id);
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
        scope: program.runs.iter().position(|known| Some(known.path) == run).map(Scope::Run),
        title: Phrase::default().then(program.mention(method.identity)).and(ending).words(copy),
        weight: weight.map(Box::new),
        ..Finding::default()
    }
}

/// "1 call", "≈ 20.0 M calls"
fn many(amount: Amount, one: &str, several: &str) -> String {
    format!("{amount} {}", if amount.value == 1.0 { one } else { several })
}

/// Whether a line is known only together with its method. Each input of `julia -e` or `include_string`
/// has the same name, and starts again at line 1.
fn needs_its_method(line: Place) -> bool {
    line.file == NO_FILE || line.file == OF_STRINGS
}
