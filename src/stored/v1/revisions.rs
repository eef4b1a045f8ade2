//! The revisions of a stored file. 0.1.0 wrote none.
//!
//! They let a check tell an upgrade from a regression. A name that is absent equals no revision.

use std::collections::BTreeMap;

use ustr::Ustr;

use crate::model::Revisions;

/// The rules and the readers of 0.1.0 that were not revised before revisions were stored. The others,
/// such as all rules for CPUs, are absent, so what they found is not compared.
const FIRST_RULES: &str = "local-array unbounded-stack indirect-call flat-access low-occupancy \
    double-precision large-arguments openmp-globalization openmp-generic-mode dynamic-dispatch boxing \
    captured-variable recompilation lock-contention";
const FIRST_READERS: &str = "llvm-yaml llvm-bitstream gcc-json llvm-ir wasm-hints julia-trace \
    julia-recording julia-ir julia-folded";

pub fn first_rules() -> Revisions {
    FIRST_RULES.split_whitespace().map(|name| (name, 1)).collect()
}

pub fn first_readers() -> Revisions {
    FIRST_READERS.split_whitespace().map(|name| (name, 1)).collect()
}

/// 0 was stored where two releases had read parts of one build.
pub fn restore(mut stored: BTreeMap<Ustr, u32>) -> Revisions {
    stored.retain(|_, revision| *revision > 0);
    Revisions(stored)
}
