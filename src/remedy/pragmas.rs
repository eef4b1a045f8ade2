//! The remedies that allow the compiler something for one loop.
//!
//! GCC can allow a reordering, or override its cost model, only with its `optimize` attribute. That
//! changes the whole function, so those two have no plan for GCC.

use super::{Need, Plan, Remedy, Sources, Target};
use crate::model::{Cause, Language, Place};
use crate::source::Edit;

/// Asking clang for vectors also allows the reordering that they need.
const VECTORIZE: &str = "clang loop vectorize(enable)";
const IF_REORDERED: &str = "Every floating-point sum and product in the loop may be reordered, and then rounds differently. That must be acceptable for every input. The loop is also vectorized where clang expects no gain, so it may be slower on another processor or with few iterations. Other compilers warn of the pragma.";
const IF_GCC_ASSUMES: &str = "No iteration may write what another reads or writes, for any caller and any input. If one does, the result is wrong and nothing says so. Other compilers warn of the pragma.";
const IF_CLANG_ASSUMES: &str = "No iteration may write what another reads or writes, for any caller and any input. If one does, the result is wrong and nothing says so. A read under a condition must be safe when the condition is false. Floating-point sums and products in the loop may be reordered, and it is vectorized even where clang expects no gain. Other compilers warn of the pragma.";

pub(super) const REORDER: Remedy = Remedy { advice: advise_reordering, plan: plan_reordering };
pub(super) const NO_OVERLAP: Remedy = Remedy { advice: advise_no_overlap, plan: plan_no_overlap };
pub(super) const IGNORE_COST: Remedy = Remedy { advice: |_| None, plan: plan_ignoring_cost };

fn advise_reordering(need: &Need) -> Option<&'static str> {
    let advice = match need.toolchain.language {
        Language::Rust => {
            "If other rounding is acceptable, sum into several accumulators over chunks_exact"
        }
        _ if need.toolchain.is_gcc => {
            "Allow reordering with -fassociative-math -fno-signed-zeros -fno-trapping-math, if other rounding is acceptable"
        }
        Language::C | Language::Cpp => {
            "Allow reordering with #pragma clang fp reassociate(on), if other rounding is acceptable"
        }
        _ => "Allow reordering here, if other rounding is acceptable",
    };
    (need.cause()? == Cause::FloatOrder).then_some(advice)
}

fn plan_reordering(need: &Need, sources: &Sources) -> Option<Plan> {
    if need.decisive_cause()? != Cause::FloatOrder || need.toolchain.is_gcc {
        return None;
    }
    let title = format!("Allow {} to reorder its sum", loop_name(need)?);
    with_pragma(Plan::new(title, IF_REORDERED), VECTORIZE, need, sources)
}

fn advise_no_overlap(need: &Need) -> Option<&'static str> {
    let cause = need.cause().filter(|it| matches!(it, Cause::Overlap | Cause::UnknownRange))?;
    Some(match (need.toolchain.language, cause) {
        (Language::Rust, _) => {
            "Move the loop into a function that takes the output as a &mut slice, so that nothing can overlap it"
        }
        (Language::C, Cause::UnknownRange) => {
            "If it only reads through an index, and nothing overlaps the output, mark that restrict"
        }
        (Language::Cpp, Cause::UnknownRange) => {
            "If it only reads through an index, and nothing overlaps the output, mark that __restrict"
        }
        (Language::C | Language::Cpp, _) if need.toolchain.is_gcc => {
            "If they never overlap, say so with #pragma GCC ivdep"
        }
        (Language::C | Language::Cpp, _) => {
            "If they never overlap, say so with #pragma clang loop vectorize(assume_safety)"
        }
        _ => "If its arrays never overlap, tell the compiler so",
    })
}

fn plan_no_overlap(need: &Need, sources: &Sources) -> Option<Plan> {
    let is_gcc = need.toolchain.is_gcc;
    let may_overlap = match need.decisive_cause() {
        Some(Cause::Overlap | Cause::UnknownRange) => true,
        // GCC has only these vague reasons for a loop with too many pointers.
        Some(Cause::Unknown | Cause::Operation) => is_gcc,
        _ => matches!(need.target, Target::RepeatedLoad { .. }),
    };
    if !may_overlap {
        return None;
    }
    let title = format!("Promise that the pointers of {} do not overlap", loop_name(need)?);
    let (pragma, condition) = match is_gcc {
        true => ("GCC ivdep", IF_GCC_ASSUMES),
        false => ("clang loop vectorize(assume_safety)", IF_CLANG_ASSUMES),
    };
    with_pragma(Plan::new(title, condition), pragma, need, sources)
}

fn plan_ignoring_cost(need: &Need, sources: &Sources) -> Option<Plan> {
    if need.decisive_cause()? != Cause::NoGain || need.toolchain.is_gcc {
        return None;
    }
    let title = format!("Override the cost model for {}", loop_name(need)?);
    with_pragma(Plan::new(title, IF_REORDERED), VECTORIZE, need, sources)
}

fn loop_name(need: &Need) -> Option<String> {
    Some(format!("the loop at {}", Place { column: 0, ..need.loop_place()? }))
}

fn with_pragma(plan: Plan, pragma: &str, need: &Need, sources: &Sources) -> Option<Plan> {
    let place = need.loop_place().filter(|_| need.toolchain.is_c_or_cpp())?;
    let source = sources.get(place.file)?;
    // clang knows a loop of OpenMP's by its directive. GCC allows no pragma between the two.
    let keyword = match source.directive_of_loop(place) {
        Some(_) if need.toolchain.is_gcc => return None,
        Some((_, keyword)) => keyword,
        None => source.start_of_loop(place)?,
    };
    let on_own_line = source.line_above(keyword, &format!("#pragma {pragma}"));
    let edit =
        on_own_line.unwrap_or_else(|| Edit::insert(keyword, format!("_Pragma(\"{pragma}\") ")));
    let plan = plan.promising_of_loop(place, sources);
    (!plan.edits_without_loop.is_empty()).then(|| plan.editing(place.file, vec![edit]))
}
