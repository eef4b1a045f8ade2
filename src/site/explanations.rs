//! What remarks mean, in plain words.

use crate::model::{Cause, Decision, Extent, Fact, OpenMpFault, Remark, Verdict};

/// `None` leaves the compiler's own text to speak.
pub fn remark(remark: &Remark) -> Option<&'static str> {
    Some(match remark.fact {
        Fact::Verdict(Verdict::Vectorized) => "a loop handles several elements at once",
        Fact::Verdict(Verdict::NotVectorized) => "a loop handles one element at a time",
        Fact::VagueObstacle => "one of a loop's operations has no vector form",
        fact if fact.cause() != Cause::Unknown => fact.cause().words(),
        Fact::Unrolled(Extent::Full) => "a loop was replaced by copies of its body",
        Fact::Unrolled(Extent::Partial) => "a loop's body was repeated to save branches",
        Fact::CallInLoop => "a loop with a call in it is not worth unrolling",
        fact if fact.is_inlined() => "a call was replaced by the callee's code",
        Fact::Inlining(Decision::TooCostly) => "the callee is too large to inline here",
        Fact::Inlining(Decision::NeverInlined) => "the callee cannot be inlined",
        Fact::Inlining(Decision::NoDefinition) => {
            "the callee is in another file, so only LTO could inline it"
        }
        Fact::LoadKeptInLoop => "a load stays in its loop, since the loop may change its value",
        Fact::LoadClobbered => {
            "a load is repeated, since a store or call in between may change its value"
        }
        Fact::LoadReplaced => "a load was replaced by a value already at hand",
        Fact::MovedOutOfLoop { .. } => "work was moved out of a loop",
        Fact::StackVariable => "a variable that stays on the stack, in off-chip memory",
        Fact::FlatAccess => {
            "the kind of memory is found at run time; NVIDIA's later passes remove many"
        }
        Fact::OpenMp(OpenMpFault::SharedVariable) => {
            "a variable that threads share stays in slow memory that the runtime allocates"
        }
        Fact::OpenMp(OpenMpFault::EscapingVariable) => {
            "a call may keep a variable's address, so it cannot go on the stack"
        }
        Fact::OpenMp(OpenMpFault::GenericMode) => {
            "a side effect keeps the kernel in generic mode, where one thread runs the serial parts"
        }
        _ => return remark.gloss(),
    })
}
