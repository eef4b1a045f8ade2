//! The remedies that overrule the inliner for one function.

use super::{Need, Plan, Remedy, Sources, Target, attributes};
use crate::model::{Cause, Language, symbols};

pub(super) const FORCE_INLINE: Remedy = Remedy { advice: advise_inlining, plan: plan_inlining };
pub(super) const KEEP_OUT: Remedy = Remedy { advice: |_| None, plan: plan_keeping_out };

fn advise_inlining(need: &Need) -> Option<&'static str> {
    (need.cause()? == Cause::Call).then_some("Let the call be inlined")
}

fn plan_inlining(need: &Need, sources: &Sources) -> Option<Plan> {
    const FOR_C: &str = "Every caller gets a copy, so the program grows. The patch removes any noinline, so check that nothing needs the function to stay a call, such as a benchmark or a library that replaces it. Where the compiler fuses multiplications and additions, results may round differently.";
    const FOR_RUST: &str = "Every caller gets a copy, so the program grows. The patch removes any #[inline(never)], so check that nothing needs the function to stay a call, such as a benchmark.";
    let Target::RefusedCall(callee) = need.target else { return None };
    let source = sources.get(callee.place.file)?;
    let function = source.definition(&callee.name, callee.place.line)?;
    let (edits, condition) = match need.toolchain.language {
        Language::Rust => (vec![attributes::in_rust(&source, &function, "always")?], FOR_RUST),
        _ => (attributes::always_inline(&source, &function, need.toolchain), FOR_C),
    };
    let plan =
        Plan::new(format!("Force `{}` inline", symbols::without_suffix(&callee.name)), condition);
    Some(plan.editing(callee.place.file, edits))
}

fn plan_keeping_out(need: &Need, sources: &Sources) -> Option<Plan> {
    const FOR_C: &str = "Every caller now makes a call, and loses what its constant arguments saved, so check your other workloads. The patch removes a macro that forced the function inline, with all else that the macro says, and it may make a C function static. Where the compiler fuses multiplications and additions, results may round differently.";
    const FOR_RUST: &str = "Every caller now makes a call, and loses what its constant arguments saved. Check your other workloads.";
    let Target::InlinedCallee(callee) = need.target else { return None };
    let source = sources.get(callee.place.file)?;
    let function = source.definition(&callee.name, callee.place.line)?;
    let (edit, condition) = match need.toolchain.language {
        Language::Rust => (attributes::in_rust(&source, &function, "never")?, FOR_RUST),
        language => (attributes::never_inline(&source, &function, language), FOR_C),
    };
    let plan = Plan::new(format!("Keep `{}` from being inlined", callee.name), condition);
    Some(plan.editing(callee.place.file, vec![edit]))
}
