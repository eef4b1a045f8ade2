//! The first release did not say which rules and readers it had. A file that names none has these.

use crate::model::Revisions;

const RULES: &str = "loop-not-vectorized call-not-inlined register-spills aliased-load pragma-ignored \
    large-stack-frame local-array unbounded-stack indirect-call flat-access low-occupancy \
    double-precision large-arguments openmp-globalization openmp-generic-mode dynamic-dispatch boxing \
    captured-variable recompilation high-gc-share lock-contention wasm/stale wasm/malformed \
    wasm/function-order wasm/offset-order wasm/bad-length wasm/bad-value wasm/targets-over-100 \
    wasm/priority-offset wasm/priority-layout wasm/duplicate-section wasm/after-code \
    wasm/legacy-section wasm/function-import wasm/function-range wasm/offset-past-end \
    wasm/offset-mid-instruction wasm/wrong-instruction wasm/freq-not-on-call \
    wasm/targets-without-freq wasm/freq-without-targets wasm/target-range wasm/target-signature";

const FORMATS: &str = "llvm-yaml llvm-bitstream gcc-json llvm-ir build-log wasm wasm-hints \
    julia-trace julia-recording julia-ir julia-folded";

pub fn rules() -> Revisions {
    at_revision_1(RULES)
}

/// A profile changed the severities of these rules, so what they found beside one is uncertain.
pub fn rules_beside_a_profile() -> Revisions {
    let swayed = ["loop-not-vectorized", "call-not-inlined", "aliased-load"];
    let mut rules = rules();
    rules.0.extend(swayed.map(|rule| (rule.into(), Revisions::UNCERTAIN)));
    rules
}

pub fn readers() -> Revisions {
    at_revision_1(FORMATS)
}

fn at_revision_1(names: &str) -> Revisions {
    names.split_whitespace().map(|name| (name, 1)).collect()
}
