//! The remedies that change a setting of the whole build.

use super::{Need, Plan, Remedy, Sources, Target};
use crate::model::{Cause, ExtraFlags, Language};

pub(super) const LTO: Remedy = Remedy { advice: |_| None, plan: plan_lto };
pub(super) const NO_MATH_ERRNO: Remedy = Remedy { advice: advise_no_errno, plan: plan_no_errno };
pub(super) const FINITE_MATH: Remedy = Remedy { advice: advise_finite, plan: plan_finite };
pub(super) const WIDER_VECTORS: Remedy = Remedy { advice: advise_wider, plan: plan_wider };
pub(super) const O3: Remedy = Remedy { advice: advise_o3, plan: plan_o3 };

fn plan_lto(need: &Need, _: &Sources) -> Option<Plan> {
    const CONDITION: &str = "Linking takes longer, and static libraries then need the same compiler to link. Code that relies on a call to another file staying a call, as a benchmark or the wiping of a secret may, can act differently. So can code with undefined behaviour.";
    match (need.target, need.toolchain.language) {
        (Target::CallToOtherFile, Language::Rust) => {
            Some(with_cargo_setting("lto = \"fat\"", ("LTO", "fat"), CONDITION))
        }
        (Target::CallToOtherFile, _) => with_c_flag("-flto", CONDITION, need),
        _ => None,
    }
}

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
    Some(Plan { is_promise: true, ..plan })
}

fn advise_finite(need: &Need) -> Option<&'static str> {
    (need.cause()? == Cause::FloatExtreme).then_some(
        "Compile with -ffinite-math-only -fno-signed-zeros, if no value in the file is ever NaN or infinite, and the sign of a zero does not matter",
    )
}

fn plan_finite(need: &Need, _: &Sources) -> Option<Plan> {
    const CONDITION: &str = "No floating-point value of the build may ever be NaN or infinite, and tests for those are removed. A zero may have the other sign.";
    if need.decisive_cause()? != Cause::FloatExtreme {
        return None;
    }
    let plan = with_c_flag("-ffinite-math-only -fno-signed-zeros", CONDITION, need)?;
    Some(Plan { is_promise: true, ..plan })
}

fn advise_wider(need: &Need) -> Option<&'static str> {
    let advice = match need.toolchain.language {
        Language::Rust => "Allow wider vectors with -Ctarget-cpu, or give the values one width",
        _ => "Allow wider vectors, or give the values one width",
    };
    (need.cause()? == Cause::NoGain).then_some(advice)
}

fn plan_wider(need: &Need, _: &Sources) -> Option<Plan> {
    const CONDITION: &str = "The program then runs only on processors with AVX2, even if it chooses its code by the processor. Code that is compiled only for AVX2 is switched on, and sums that may be reordered round differently.";
    const FOR_RUSTC: &str = "-Ctarget-feature=+avx2";
    if need.decisive_cause()? != Cause::NoGain || !has_avx2() {
        return None;
    }
    if need.toolchain.language != Language::Rust {
        return with_c_flag("-mavx2", CONDITION, need);
    }
    let flags = ExtraFlags { rustc: vec![FOR_RUSTC.to_owned()], ..ExtraFlags::default() };
    Some(with_flags(FOR_RUSTC, flags, CONDITION))
}

fn has_avx2() -> bool {
    #[cfg(target_arch = "x86_64")]
    return std::arch::is_x86_feature_detected!("avx2");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

fn advise_o3(need: &Need) -> Option<&'static str> {
    (need.cause()? == Cause::CheapOnly)
        .then_some("Compile with -O3, or with -fvect-cost-model=dynamic")
}

/// It also raises the inliner's threshold.
fn plan_o3(need: &Need, _: &Sources) -> Option<Plan> {
    const FOR_RUST: &str =
        "The program grows, and unsafe code with undefined behaviour may act differently.";
    const FOR_C: &str = "It replaces the level of every file, also of one that is built with -O0, -Os or -Ofast on purpose. The program grows, and code with undefined behaviour may act differently. Where the compiler fuses multiplications and additions, results may round differently.";
    let is_costly_call = matches!(need.target, Target::CostlyCall);
    if !is_costly_call && need.decisive_cause() != Some(Cause::CheapOnly) {
        return None;
    }
    match need.toolchain.language {
        Language::Rust => Some(with_cargo_setting("opt-level = 3", ("OPT_LEVEL", "3"), FOR_RUST)),
        _ => with_c_flag("-O3", FOR_C, need),
    }
}

/// `shown` is the setting as the user would write it.
fn with_flags(shown: &str, flags: ExtraFlags, condition: &'static str) -> Plan {
    Plan { flags, ..Plan::new(format!("Build everything with `{shown}`"), condition) }
}

/// Spaces part several flags. `None` for code that is not C or C++.
fn with_c_flag(flag: &str, condition: &'static str, need: &Need) -> Option<Plan> {
    let mut flags = ExtraFlags::default();
    let of_compiler = if need.toolchain.is_gcc { &mut flags.gcc } else { &mut flags.clang };
    of_compiler.extend(flag.split(' ').map(str::to_owned));
    need.toolchain.is_c_or_cpp().then(|| with_flags(flag, flags, condition))
}

fn with_cargo_setting(
    shown: &str,
    setting: (&'static str, &'static str),
    condition: &'static str,
) -> Plan {
    with_flags(shown, ExtraFlags { cargo: vec![setting], ..ExtraFlags::default() }, condition)
}
