//! The settings of the whole build that a finding suggests. `whole_build.rs` has the plans of those that
//! are tried without one.

use super::{Need, Plan, Remedy, Sources};
use crate::model::{Cause, CompilerKind, ExtraFlags, Language};

pub(super) const NO_MATH_ERRNO: Remedy = Remedy { advice: advise_no_errno, plan: plan_no_errno };
pub(super) const FINITE_MATH: Remedy = Remedy { advice: advise_finite, plan: plan_finite };
pub(super) const WIDER_VECTORS: Remedy = Remedy { advice: advise_wider, plan: |_, _| None };
pub(super) const O3: Remedy = Remedy { advice: advise_o3, plan: |_, _| None };

fn advise_no_errno(need: &Need) -> Option<&'static str> {
    (need.cause()? == Cause::Errno)
        .then_some("Compile with -fno-math-errno, if nothing reads errno after it")
}

fn plan_no_errno(need: &Need, sources: &Sources) -> Option<Plan> {
    // GCC sees only the branch that it put around a square root, to set errno.
    let takes_a_root =
        || Some(sources.get(need.loop_place()?.file)?.loop_calls(need.loop_place()?, "sqrt"));
    let is_gccs_branch = need.toolchain.is_gcc && need.decisive_cause() == Some(Cause::Branch);
    let sets_errno = need.cause()? == Cause::Errno || is_gccs_branch && takes_a_root()?;
    let condition = "No code of the build may read errno after a math function.";
    let plan = with_c_flag("-fno-math-errno", condition, need).filter(|_| sets_errno)?;
    Some(as_promise(plan, need, sources))
}

fn advise_finite(need: &Need) -> Option<&'static str> {
    (need.cause()? == Cause::FloatExtreme).then_some(
        "Compile with -ffinite-math-only -fno-signed-zeros, if no value in the file is ever NaN or infinite, and the sign of a zero does not matter",
    )
}

fn plan_finite(need: &Need, sources: &Sources) -> Option<Plan> {
    const CONDITION: &str = "No floating-point value of the build may ever be NaN or infinite, and tests for those are removed. A zero may have the other sign.";
    if need.decisive_cause()? != Cause::FloatExtreme {
        return None;
    }
    let plan = with_c_flag("-ffinite-math-only -fno-signed-zeros", CONDITION, need)?;
    Some(as_promise(plan, need, sources))
}

fn as_promise(plan: Plan, need: &Need, sources: &Sources) -> Plan {
    match need.loop_place() {
        Some(place) => plan.promising_of_loop(place, sources),
        None => Plan { is_promise: true, ..plan },
    }
}

fn advise_wider(need: &Need) -> Option<&'static str> {
    let advice = match need.toolchain.language {
        Language::Rust => "Allow wider vectors with -Ctarget-cpu, or give the values one width",
        Language::Fortran if need.toolchain.is_gcc => {
            "Declare any pointer or x(:) in it as contiguous; or allow wider vectors, or give the values one width"
        }
        _ => "Allow wider vectors, or give the values one width",
    };
    (need.cause()? == Cause::NoGain).then_some(advice)
}

fn advise_o3(need: &Need) -> Option<&'static str> {
    (need.cause()? == Cause::CheapOnly)
        .then_some("Compile with -O3, or with -fvect-cost-model=dynamic")
}

/// Spaces part several flags. `None` for code that is not C or C++.
fn with_c_flag(flag: &str, condition: &'static str, need: &Need) -> Option<Plan> {
    let compiler = if need.toolchain.is_gcc { CompilerKind::Gcc } else { CompilerKind::Clang };
    let flags = ExtraFlags::for_compiler(compiler, flag);
    need.toolchain.is_c_or_cpp().then(|| Plan::with_flags(flag, flags, condition))
}
