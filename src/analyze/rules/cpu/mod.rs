//! The rules for compiled functions. Inlining and spills apply to GPU code too.

mod call_not_inlined;
mod loop_not_vectorized;
mod register_spills;

use super::Rule;

pub const RULES: &[Rule] =
    &[loop_not_vectorized::RULE, call_not_inlined::RULE, register_spills::RULE];
