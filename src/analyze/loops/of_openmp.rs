//! GCC writes loops of its own for OpenMP: to merge the parts of a reduction, and to run a function that is
//! declared `simd` for each lane. Their refusals say nothing about the user's loop.

use std::mem::take;

use super::SourceLoop;
use crate::analyze::Program;
use crate::analyze::occurrence::Occurrence;
use crate::model::{Cause, Compiler, Family, openmp};

/// How the symbols begin of a function's copies for vectors of arguments.
const SIMD_CLONE: &str = "_ZGV";
/// GCC's refusal of its own loop over the lanes of a vector.
const FEW_LANES: &str = "iteration count too small";

pub fn leave_out(loops: &mut Vec<SourceLoop>, program: &Program) {
    loops.retain_mut(|found| {
        let are_gccs_own = found.refused.iter().all(|copy| is_gccs_own(copy, found, program));
        if found.refused.is_empty() || !are_gccs_own {
            return true;
        }
        // The user's loop may have the same place.
        let (vectorized, unrolled) = (take(&mut found.vectorized), take(&mut found.unrolled));
        *found = SourceLoop { vectorized, unrolled, ..SourceLoop::default() };
        found.was_considered()
    });
}

fn is_gccs_own(refusal: &Occurrence, found: &SourceLoop, program: &Program) -> bool {
    if !matches!(refusal.routine.family, Family::Cpu(Compiler::Gcc)) {
        return false;
    }
    let symbol = refusal.routine.identity.symbol;
    let is_in_clone = symbol.starts_with(SIMD_CLONE);
    let Some(place) = refusal.remark.place else { return is_in_clone };
    let Some(text) = program.text_of(place.file) else { return false };
    let has_few_lanes =
        || found.obstacles.iter().any(|it| it.quote().to_string().contains(FEW_LANES));
    if is_in_clone {
        text.loop_around(place).is_none() && text.body_of_do(place.line).is_none()
    } else if text.has_reduction_clause(place.line) {
        // OpenMP requires that the count of the user's own loop is known.
        found.has(Cause::UnknownCount) || has_few_lanes()
    } else {
        let is_beside_vectors = found.vectorized.iter().any(|copy| copy.id == refusal.id);
        openmp::is_region(&symbol) && is_beside_vectors && has_few_lanes()
    }
}
