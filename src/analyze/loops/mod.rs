//! Gathers what the compiler decided about the copies of each source loop, and why.

mod cause;
mod obstacles;
pub mod reloads;
mod verdict;

use itertools::Itertools;

use super::Report;
use super::rules::{Copy, group_copies};
use crate::model::{Outcome, Place, Remark};
pub use cause::Cause;
pub use obstacles::Obstacle;

#[derive(Default)]
pub struct SourceLoop<'r> {
    pub vectorized: Vec<Copy<'r>>,
    pub refused: Vec<Copy<'r>>,
    pub unrolled: Vec<Copy<'r>>,
    /// Why the refused copies were, the hardest to remove first. Only [`diagnosed`] fills it.
    pub obstacles: Vec<Obstacle<'r>>,
}

/// GPU code is left out: its threads are its lanes, and nobody expects its loops to vectorize.
pub fn all(report: &Report) -> Vec<SourceLoop<'_>> {
    let groups = group_copies(report, |routine, remark| {
        (routine.target.is_none() && (is_verdict(remark) || is_unrolling(remark))).then_some(())
    });
    let loops = groups.map(|copies| {
        let mut source_loop = SourceLoop::default();
        for copy in copies {
            match copy.remark.name.as_str() {
                "Vectorized" => source_loop.vectorized.push(copy),
                _ if is_unrolling(copy.remark) => source_loop.unrolled.push(copy),
                _ => source_loop.refused.push(copy),
            }
        }
        source_loop
    });
    loops.collect()
}

/// Every loop, with its obstacles.
pub fn diagnosed(report: &Report) -> Vec<SourceLoop<'_>> {
    let mut loops = all(report);
    obstacles::fill(&mut loops, report);
    loops
}

impl<'r> SourceLoop<'r> {
    /// Whether the vectorizer looked at it. It passes over outer loops, and those already unrolled away.
    pub fn was_considered(&self) -> bool {
        !self.vectorized.is_empty() || !self.refused.is_empty()
    }

    pub fn has(&self, cause: Cause) -> bool {
        self.obstacles.iter().any(|obstacle| obstacle.cause == cause)
    }

    /// Where to show a copy. For a library's loop, that is the user's nearest known line.
    pub fn place_of(&self, copy: &Copy, report: &Report) -> Option<Place> {
        let said = self.obstacles.iter().flat_map(|obstacle| &obstacle.said);
        copy.users_place(said.filter_map(|said| said.remark.place), report)
    }

    /// The inliner's refusals of the calls that block it, one for each callee.
    pub fn blocking_calls(&self) -> impl Iterator<Item = &Copy<'r>> {
        (self.obstacles.iter().flat_map(|obstacle| &obstacle.refusals))
            .unique_by(|refusal| refusal.remark.message.arg("Callee").map(|callee| callee.value))
    }
}

fn is_unrolling(remark: &Remark) -> bool {
    remark.pass == "loop-unroll"
        && matches!(remark.name.as_str(), "FullyUnrolled" | "PartialUnrolled")
}

/// A refusal by the cost model comes with a second record about interleaving, which is not one.
/// Nor is the `Failure` of a pragma, which may be another pass's.
pub fn is_verdict(remark: &Remark) -> bool {
    remark.pass == "loop-vectorize"
        && (remark.outcome != Outcome::Info || is_own_verdict(remark))
        && !remark.name.starts_with("Interleaving")
        && remark.name != "GccNote"
        && remark.kind != "Failure"
}

/// clang 22 gives these reasons at the loop's start, with no verdict after them.
fn is_own_verdict(remark: &Remark) -> bool {
    matches!(
        remark.name.as_str(),
        "TooManyMemoryRuntimeChecks" | "PotentiallyFaultingLoadsNotSupported"
    )
}

fn is_reason(remark: &Remark) -> bool {
    remark.pass == "loop-vectorize"
        && remark.outcome == Outcome::Info
        && !remark.name.starts_with("Interleaving")
        && !is_own_verdict(remark)
}
