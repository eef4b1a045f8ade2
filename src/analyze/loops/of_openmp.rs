//! Compilers write loops of their own for OpenMP: to merge the parts of a reduction, and in GCC to run a
//! function that is declared `simd` for each lane. Their refusals say nothing about the user's loop,
//! which may have the same place.

use crate::analyze::Program;
use crate::analyze::occurrence::Occurrence;
use crate::model::dialect::FEW_ITERATIONS;
use crate::model::{Cause, Compiler, Family, Remark, openmp};

/// How the symbols begin of a function's copies for vectors of arguments.
const SIMD_CLONE: &str = "_ZGV";

/// `vectorized` are the other copies at the refusal's place.
pub fn is_compilers_own<'r>(
    refusal: &Occurrence,
    reasons: impl Iterator<Item = &'r Remark>,
    vectorized: &[Occurrence],
    program: &Program,
) -> bool {
    // A loop that retries an atomic update has no counter, and so no count. clang may not know the
    // count of the user's own loop either, since it loads the bound from memory.
    let is_gcc = matches!(refusal.routine.family, Family::Cpu(Compiler::Gcc));
    let sign_of_retries = if is_gcc { Cause::UnknownCount } else { Cause::NoCounter };
    let (mut has_few_lanes, mut may_retry) = (false, false);
    for reason in reasons {
        has_few_lanes |= reason.name == FEW_ITERATIONS;
        may_retry |= reason.fact.cause() == sign_of_retries;
    }
    let symbol = refusal.routine.identity.symbol;
    let is_in_clone = symbol.starts_with(SIMD_CLONE);
    let Some(place) = refusal.remark.place else { return is_in_clone };
    if !(is_in_clone || has_few_lanes || may_retry) || program.is_library(place) {
        return false;
    }
    let Some(text) = program.text_of(place.file) else { return false };
    if is_in_clone {
        return text.loop_around(place).is_none() && text.body_of_do(place.line).is_none();
    }
    let is_beside_vectors = || vectorized.iter().any(|copy| copy.id == refusal.id);
    text.has_reduction_clause(place.line)
        || has_few_lanes && openmp::is_region(&symbol) && is_beside_vectors()
}
