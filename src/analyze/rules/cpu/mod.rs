//! The rules for compiled functions. Inlining and spills apply to GPU code too.

mod aliased_load;
mod call_not_inlined;
mod heat;
mod large_stack_frame;
mod loop_not_vectorized;
mod measure;
mod pragma_ignored;
mod refusal;
mod register_spills;
pub mod remedies;
mod weight;

use rayon::prelude::*;

use super::Rule;
use crate::analyze::Report;
use crate::analyze::loops::SourceLoop;
use crate::model::Finding;
use heat::Heat;

pub use aliased_load::NAME as ALIASED_LOAD;
pub use call_not_inlined::NAME as CALL;
pub use large_stack_frame::NAME as FRAME;
pub use loop_not_vectorized::NAME as LOOP;
pub use pragma_ignored::NAME as PRAGMA;
pub use register_spills::NAME as SPILLS;

type Find = fn(&Survey) -> Vec<Finding>;

pub const RULES: &[Rule<Find>] = &[
    Rule {
        name: loop_not_vectorized::NAME,
        tag: "vectorize",
        revision: 1,
        find: loop_not_vectorized::find,
    },
    Rule { name: call_not_inlined::NAME, tag: "inline", revision: 1, find: call_not_inlined::find },
    Rule { name: register_spills::NAME, tag: "spills", revision: 1, find: register_spills::find },
    Rule { name: aliased_load::NAME, tag: "aliasing", revision: 1, find: aliased_load::find },
    Rule { name: pragma_ignored::NAME, tag: "pragma", revision: 1, find: pragma_ignored::find },
    Rule {
        name: large_stack_frame::NAME,
        tag: "stack",
        revision: 1,
        find: large_stack_frame::find,
    },
];

/// What several rules need, and takes a pass over every remark.
pub struct Survey<'r> {
    report: &'r Report,
    loops: &'r [SourceLoop<'r>],
    heat: Heat,
}

pub fn find_all(report: &Report, loops: &[SourceLoop]) -> Vec<Finding> {
    let survey = Survey { report, loops, heat: Heat::of(report) };
    RULES.par_iter().flat_map_iter(|rule| (rule.find)(&survey)).collect()
}
