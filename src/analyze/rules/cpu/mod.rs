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

type Find = fn(&Survey) -> Vec<Finding>;

pub const RULES: &[Rule<Find>] = &[
    Rule { name: loop_not_vectorized::NAME, tag: "vectorize", find: loop_not_vectorized::find },
    Rule { name: call_not_inlined::NAME, tag: "inline", find: call_not_inlined::find },
    Rule { name: register_spills::NAME, tag: "spills", find: register_spills::find },
    Rule { name: aliased_load::NAME, tag: "aliasing", find: aliased_load::find },
    Rule { name: pragma_ignored::NAME, tag: "pragma", find: pragma_ignored::find },
    Rule { name: large_stack_frame::NAME, tag: "stack", find: large_stack_frame::find },
];

/// What several rules need, and takes a pass over every remark.
pub struct Survey<'r> {
    report: &'r Report,
    loops: Vec<SourceLoop<'r>>,
    heat: Heat,
}

pub fn find_all(report: &Report) -> Vec<Finding> {
    let (loops, heat) = rayon::join(|| loops::diagnosed(report), || Heat::of(report));
    let survey = Survey { report, loops, heat };
    RULES.par_iter().flat_map_iter(|rule| (rule.find)(&survey)).collect()
}
