//! Compilers write loops of their own for OpenMP: to merge the parts of a reduction, and in GCC to run a
//! function that is declared `simd` for each lane. Their verdicts say nothing about the user's loop,
//! which may have the same place.

use crate::analyze::Program;
use crate::analyze::occurrence::Occurrence;
use crate::model::dialect::FEW_ITERATIONS;
use crate::model::{Cause, Remark, openmp};

/// How the symbols begin of a function's copies for vectors of arguments.
const SIMD_CLONE: &str = "_ZGV";

/// Whether a vectorized copy is GCC's loop that adds up the lanes of a `simd reduction`. The user's own
/// loop may reorder its sum.
pub fn adds_up_lanes(copy: &Occurrence, program: &Program) -> bool {
    let place = copy.remark.place.filter(|_| copy.remark.sums_in_order() == Some(true));
    place.is_some_and(|it| {
        program.text_of(it.file).is_some_and(|text| text.has_simd_reduction(it.line))
    })
}

/// `vectorized` are the other copies at the refusal's place.
pub fn is_compilers_own<'r>(
    refusal: &Occurrence,
    reasons: impl Iterator<Item = &'r Remark>,
    vectorized: &[Occurrence],
    program: &Program,
) -> bool {
    let (mut has_few_lanes, mut has_unknown_count) = (false, false);
    for reason in reasons {
        has_few_lanes |= reason.name == FEW_ITERATIONS;
        has_unknown_count |= reason.fact.cause() == Cause::UnknownCount;
    }
    let symbol = refusal.routine.identity.symbol;
    let is_in_clone = symbol.starts_with(SIMD_CLONE);
    let Some(place) = refusal.remark.place else { return is_in_clone };
    if !(is_in_clone || has_few_lanes || has_unknown_count) || program.is_library(place) {
        return false;
    }
    let Some(text) = program.text_of(place.file) else { return false };
    if is_in_clone {
        return text.loop_around(place).is_none() && text.body_of_do(place.line).is_none();
    }
    let is_beside_vectors = || vectorized.iter().any(|copy| copy.id == refusal.id);
    // OpenMP requires that the count of the user's own loop is known.
    text.has_reduction_clause(place.line)
        || has_few_lanes && openmp::is_region(&symbol) && is_beside_vectors()
}
