//! Gathers what the compiler decided about the copies of each source loop, and why.

mod by_hand;
mod cause;
mod implicit;
mod obstacles;
mod of_openmp;
mod outer;
pub mod reloads;
mod verdict;
mod written;

use foldhash::{HashMap, HashSet};
use ustr::Ustr;

use super::Program;
use super::occurrence::{Occurrence, group_copies};
use crate::model::{CallKind, Cause, Extent, Fact, Outcome, Place, Routine, RoutineId, dialect};
pub use obstacles::{Obstacle, Obstacles};
pub use outer::take as take_outer;
pub use verdict::{Holder, LoopVerdict, verdicts};
pub use written::is_changed_by_loop;

/// The rule that reports a scalar loop.
pub const RULE: &str = "loop-not-vectorized";

#[derive(Default)]
pub struct SourceLoop<'r> {
    /// With those that the vectorizer refused, and that use vector intrinsics.
    pub vectorized: Vec<Occurrence<'r>>,
    pub refused: Vec<Occurrence<'r>>,
    pub unrolled: Vec<Occurrence<'r>>,
    /// Those of all refused copies together. To word one copy, take [`SourceLoop::obstacles_in`].
    pub obstacles: Obstacles<'r>,
    /// Empty if one routine holds all refused copies.
    obstacles_by_routine: HashMap<RoutineId, Obstacles<'r>>,
    /// The compiler wrote it, so the source has no loop to change.
    pub is_implicit: bool,
}

/// GPU code is left out: its threads are its lanes, and nobody expects its loops to vectorize.
pub fn all(program: &Program) -> Vec<SourceLoop<'_>> {
    let (mut loops, intrinsics) =
        rayon::join(|| with_their_copies(program), || by_hand::Intrinsics::of(program));
    obstacles::fill(&mut loops, &intrinsics, program);
    loops.retain(|it| it.was_considered() || !it.unrolled.is_empty());
    let mut callees = implicit::Callees::default();
    for source_loop in &mut loops {
        let first = source_loop.refused.first();
        source_loop.is_implicit =
            first.is_some_and(|copy| implicit::is_implicit(copy, &mut callees, program));
    }
    loops
}

fn with_their_copies(program: &Program) -> Vec<SourceLoop<'_>> {
    let groups = group_copies(program, |routine, remark| {
        let is_decision = matches!(remark.fact, Fact::Verdict(_) | Fact::Unrolled(_))
            || remark.stands_for_a_verdict();
        (is_decision && routine.is_on_cpu()).then_some(())
    });
    let loops = groups.map(|mut copies| {
        without_dropped(&mut copies);
        let is_vectorized = |it: &mut Occurrence| it.remark.says_vectorized();
        let is_unrolled = |it: &mut Occurrence| matches!(it.remark.fact, Fact::Unrolled(_));
        SourceLoop {
            vectorized: copies.extract_if(.., is_vectorized).collect(),
            unrolled: copies.extract_if(.., is_unrolled).collect(),
            refused: copies,
            ..SourceLoop::default()
        }
    });
    loops.collect()
}

/// If the link vectorized a loop, a refusal from before it says nothing in a function that was inlined
/// everywhere, and so has no code.
fn without_dropped(copies: &mut Vec<Occurrence>) {
    let is_linked = |it: &Occurrence| dialect::is_of_link(&it.routine.input);
    if !copies.iter().any(|copy| copy.remark.says_vectorized() && is_linked(copy)) {
        return;
    }
    let calls = copies.iter().flat_map(|copy| &copy.routine.calls);
    let inlined = calls.filter(|call| call.kind == CallKind::Inlined);
    let inlined: HashSet<Ustr> =
        inlined.filter_map(|call| Some(call.callee.routine()?.symbol)).collect();
    let is_dropped = |it: &Routine| it.metrics.is_empty() && inlined.contains(&it.identity.symbol);
    copies.retain(|copy| copy.remark.outcome == Outcome::Applied || !is_dropped(copy.routine));
}

impl<'r> SourceLoop<'r> {
    /// Whether the vectorizer looked at it. It passes over outer loops, and those already unrolled away.
    pub fn was_considered(&self) -> bool {
        !self.vectorized.is_empty() || !self.refused.is_empty()
    }

    /// Whether a copy in this routine was fully unrolled.
    pub fn is_unrolled_away(&self, routine: RoutineId) -> bool {
        self.unrolled
            .iter()
            .any(|copy| copy.id == routine && copy.remark.fact == Fact::Unrolled(Extent::Full))
    }

    /// Whether a vectorized copy in this routine sums one element at a time.
    pub fn has_serial_sum(&self, routine: RoutineId) -> bool {
        let mut copies = self.vectorized.iter().filter(|copy| copy.id == routine);
        copies.any(|copy| copy.remark.has_sum(dialect::Sum::Serial))
    }

    pub fn has(&self, cause: Cause) -> bool {
        self.obstacles.has(cause)
    }

    /// Why the copies in one routine were refused.
    pub fn obstacles_in(&self, routine: RoutineId) -> &Obstacles<'r> {
        let is_only_holder = self.obstacles_by_routine.is_empty()
            && self.refused.first().is_some_and(|copy| copy.id == routine);
        let otherwise = if is_only_holder { &self.obstacles } else { Obstacles::NONE };
        self.obstacles_by_routine.get(&routine).unwrap_or(otherwise)
    }

    /// Where to show a copy. For a library's loop, that is the user's nearest known line.
    pub fn place_of(&self, copy: &Occurrence, program: &Program) -> Option<Place> {
        let said = self.obstacles_in(copy.id).iter().flat_map(|obstacle| &obstacle.said);
        copy.users_place(said.filter_map(|said| said.remark.place), program)
    }
}
