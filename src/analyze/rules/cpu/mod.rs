//! The rules for compiled functions. Inlining and spills apply to GPU code too.

mod aliased_load;
mod call_not_inlined;
mod heat;
mod large_stack_frame;
mod loop_not_vectorized;
mod pragma_ignored;
mod refusal;
mod register_spills;
mod weight;

use rayon::prelude::*;

use super::Rule;
use crate::analyze::Report;
use crate::analyze::loops::{self, SourceLoop};
use crate::model::Finding;
use heat::Heat;

/// They share one [`Survey`], so the first finds for them all.
pub const RULES: &[Rule] = &[
    Rule { name: loop_not_vectorized::NAME, tag: "vectorize", find: find_all },
    Rule { name: call_not_inlined::NAME, tag: "inline", find: |_| Vec::new() },
    Rule { name: register_spills::NAME, tag: "spills", find: |_| Vec::new() },
    Rule { name: aliased_load::NAME, tag: "aliasing", find: |_| Vec::new() },
    Rule { name: pragma_ignored::NAME, tag: "pragma", find: |_| Vec::new() },
    Rule { name: large_stack_frame::NAME, tag: "stack", find: |_| Vec::new() },
];

/// What several rules need, and takes a pass over every remark.
struct Survey<'r> {
    report: &'r Report,
    loops: Vec<SourceLoop<'r>>,
    heat: Heat,
}

fn find_all(report: &Report) -> Vec<Finding> {
    let (loops, heat) = rayon::join(|| loops::diagnosed(report), || Heat::of(report));
    let survey = Survey { report, loops, heat };
    let rules: [fn(&Survey) -> Vec<Finding>; RULES.len()] = [
        loop_not_vectorized::find,
        call_not_inlined::find,
        register_spills::find,
        aliased_load::find,
        pragma_ignored::find,
        large_stack_frame::find,
    ];
    rules.par_iter().flat_map_iter(|find| find(&survey)).collect()
}
