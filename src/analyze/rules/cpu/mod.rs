//! The rules for compiled functions. Inlining and spills apply to GPU code too.

mod aliased_load;
mod bounds_check;
mod call_not_inlined;
mod heat;
mod large_stack_frame;
mod loop_not_vectorized;
mod needs;
mod pragma_ignored;
mod register_spills;
mod weight;

use super::Rule;
use crate::analyze::Program;
use crate::analyze::loops::{self, SourceLoop};
use heat::Heat;

pub const CALL: &str = "call-not-inlined";
pub const LOOP: &str = loops::RULE;

pub const RULES: &[Rule] = &[
    loop_not_vectorized::RULE,
    call_not_inlined::RULE,
    register_spills::RULE,
    aliased_load::RULE,
    pragma_ignored::RULE,
    large_stack_frame::RULE,
    bounds_check::RULE,
];

/// What several rules need, and takes a pass over every remark.
pub struct Survey<'p> {
    program: &'p Program,
    loops: &'p [SourceLoop<'p>],
    heat: Heat,
}

impl<'p> Survey<'p> {
    pub fn of(program: &'p Program, loops: &'p [SourceLoop<'p>]) -> Self {
        Survey { program, loops, heat: Heat::of(program) }
    }
}
