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

use super::Rule;

pub const RULES: &[Rule] = &[
    loop_not_vectorized::RULE,
    call_not_inlined::RULE,
    register_spills::RULE,
    aliased_load::RULE,
    pragma_ignored::RULE,
    large_stack_frame::RULE,
];
