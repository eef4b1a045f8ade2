//! What a loop's source shows of an obstacle for which the compiler has only general words.

use foldhash::{HashMap, HashSet};

use crate::analyze::Program;
use crate::analyze::occurrence::Occurrence;
use crate::model::{Cause, Place, Remark, Toolchain, openmp};
use crate::support::limits;

/// The precise causes, by the general one and its place. The copies of a loop share them.
#[derive(Default)]
pub struct PreciseCauses(HashMap<(Cause, Place), Cause>);

impl PreciseCauses {
    pub fn of(
        &mut self,
        cause: Cause,
        reason: &Remark,
        copy: &Occurrence,
        program: &Program,
    ) -> Cause {
        if !matches!(cause, Cause::UnknownRange | Cause::CarriedValue) {
            return cause;
        }
        // An iterator's loop is a library's, and only its reason points into the body that the user wrote.
        let is_from_library = copy.is_from_library(program);
        let place = if is_from_library { reason.place } else { copy.remark.place };
        let Some(place) = place.filter(|place| !program.is_library(*place)) else { return cause };
        *self.0.entry((cause, place)).or_insert_with(|| {
            let Some(text) = program.text_of(place.file) else { return cause };
            // For a loop of OpenMP's, GCC's verdict is in its body, and clang's is at its directive.
            let is_in_body = is_from_library || openmp::is_region(&copy.routine.identity.symbol);
            let written = match is_in_body {
                true => text.loop_around(text.loop_under_directive(place).unwrap_or(place)),
                false => text.loop_of_verdict(place),
            };
            let is_c_or_cpp = || Toolchain::of(copy.routine, Some(place)).is_c_or_cpp();
            match (cause, written) {
                (Cause::UnknownRange, Some(it)) if it.writes_through_loaded_index() => {
                    Cause::Scatter
                }
                (Cause::CarriedValue, Some(it)) if is_c_or_cpp() && it.carries_only_extremes() => {
                    Cause::FloatExtreme
                }
                _ => cause,
            }
        })
    }
}

/// Whether the loop around `load` assigns to what is loaded there, itself or in a function that it inlines.
pub fn is_changed_by_loop(load: Place, copy: &Occurrence, program: &Program) -> bool {
    let Some(text) = program.text_of(load.file) else { return false };
    let Some(written) = text.loop_around(load) else { return false };
    let (loaded, lines) = (text.loaded_at(load), written.lines());
    if written.assigns_to(&loaded) {
        return true;
    }

    let is_in_loop = |site: Place| site.file == load.file && lines.contains(&site.line);
    let inlinings = copy.routine.remarks.iter().filter(|remark| remark.fact.is_inlined());
    let mut pending: Vec<_> = inlinings.filter(|it| it.place.is_some_and(is_in_loop)).collect();
    let mut seen = HashSet::default();
    while let Some(inlining) = pending.pop().filter(|_| seen.len() < limits::STUDIED_CALLEES) {
        let Some(callee) = inlining.message.arg("Callee").filter(|it| seen.insert(it.value)) else {
            continue;
        };
        if let Some(start) = callee.place
            && let Some(text) = program.text_of(start.file)
            && text.function_around(start).is_some_and(|it| it.assigns_to_namesake_of(&loaded))
        {
            return true;
        }
        let recorded = program.find(callee.identity(), Some(copy.routine));
        let remarks = recorded.into_iter().flat_map(|id| &program.routine(id).remarks);
        pending.extend(remarks.filter(|remark| remark.fact.is_inlined()));
    }
    false
}
