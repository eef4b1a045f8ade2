//! What stands in the way of a finding's code, in the terms that remedies know.

use foldhash::HashMap;
use itertools::Itertools;
use ustr::Ustr;

use crate::analyze::loops::{Obstacle, SourceLoop};
use crate::analyze::occurrence::{self, Occurrence};
use crate::analyze::refusal::Refusal;
use crate::analyze::{Evidence, Program};
use crate::model::{Cause, Identity, Place, RoutineId, Toolchain, Width};
use crate::remedy::{Definition, Need, Target};

/// An inlined callee is worth keeping out if it is between these parts of its caller's code.
const LARGE_PART: std::ops::RangeInclusive<f64> = 0.1..=0.8;
const CALLEES_KEPT_OUT: usize = 2;

/// No pragma or flag can safely remove these obstacles.
const SERIAL: [Cause; 5] =
    [Cause::Dependence, Cause::Scatter, Cause::NoCounter, Cause::EarlyExit, Cause::Disabled];

/// In the language and for the compiler of `copy`.
pub fn at(copy: &Occurrence, target: Target) -> Need {
    Need { target, toolchain: Toolchain::of(copy.routine, copy.remark.place) }
}

/// `None` for a library's loop.
pub fn loop_place(source_loop: &SourceLoop, program: &Program) -> Option<Place> {
    source_loop.refused.first()?.remark.place.filter(|place| !program.is_library(*place))
}

pub fn of_obstacle(obstacle: &Obstacle, source_loop: &SourceLoop, program: &Program) -> Need {
    let beside_it = source_loop.obstacles_in(obstacle.said[0].id);
    let is_serial = SERIAL.into_iter().any(|cause| beside_it.has(cause));
    // A copy of a value that the loop changes must be stored back, as for any write to one address.
    let is_written_back = obstacle.cause == Cause::Reload && obstacle.changes_reloaded_value;
    let cause = if is_written_back { Cause::OneAddress } else { obstacle.cause };
    let place = loop_place(source_loop, program);
    at(&obstacle.said[0], Target::Loop { cause, place, is_serial })
}

/// `None` if no attribute on a function of the user's would overturn the refusal.
pub fn of_refused_call(call: &Occurrence, program: &Program) -> Option<Need> {
    let refusal = Refusal::of(call.remark).filter(Refusal::yields_to_an_attribute)?;
    let named = call.remark.message.arg("Callee")?.place.filter(|place| place.line > 0);
    let recorded = || program.routine(program.find(refusal.callee, Some(call.routine))?).place;
    let callee = definition(refusal.callee, named.or_else(recorded)?, program)?;
    Some(at(call, Target::RefusedCall(callee)))
}

/// `None` for a library's function.
fn definition(function: Identity, place: Place, program: &Program) -> Option<Definition> {
    let name = program.names.short(function.symbol);
    (place.line > 0 && !program.is_library(place))
        .then_some(Definition { name, place: Place { column: 0, ..place } })
}

/// By their instructions in the routine's machine code.
pub fn largest_inlined(id: RoutineId, evidence: Evidence) -> Vec<Definition> {
    let Evidence { program, built, .. } = evidence;
    let functions = built.functions_of(id).iter().map(|index| &built.functions[*index].code);
    let (mut sizes, mut whole) = (HashMap::<Ustr, usize>::default(), 0);
    for function in functions {
        for instruction in &function.instructions {
            let inlined = function.chain(instruction).iter().rev().skip(1);
            for callee in inlined.filter_map(|frame| frame.function).unique() {
                *sizes.entry(callee).or_default() += 1;
            }
            whole += usize::from(instruction.chain > 0);
        }
    }
    let trees = program.routine(id).trees.iter().filter(|tree| tree.width == Width::Bodies);
    let frames = trees.flat_map(|tree| &tree.roots).flat_map(|root| occurrence::below(root));
    let large = frames.filter_map(|frame| {
        let callee = frame.subject.routine()?;
        let size = *sizes.get(&callee.symbol)?;
        let defined = definition(callee, frame.place?, program)?;
        LARGE_PART.contains(&(size as f64 / whole as f64)).then_some((size, defined))
    });
    let largest_first =
        large.sorted_by_key(|(size, defined)| (std::cmp::Reverse(*size), defined.place));
    largest_first.map(|(_, defined)| defined).unique().take(CALLEES_KEPT_OUT).collect()
}
