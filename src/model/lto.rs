//! With full LTO, LLVM's vectorizer runs before the link and again in it. A loop is vectorized if either
//! run did that, and the other's refusal then stays only as text.

use foldhash::HashSet;

use super::dialect::{OVERRULED, is_of_link};
use super::{Fact, Place, Remark, Routine};

/// Merges two inputs' records of one routine.
pub fn merge(routine: &mut Routine, mut other: Routine) {
    if is_of_link(&routine.input) != is_of_link(&other.input) {
        let [ours, theirs] = [&*routine, &other].map(only_vectorized);
        overrule(routine, &theirs);
        overrule(&mut other, &ours);
    }
    routine.merge(other);
}

/// The link passes over a loop that is vectorized already, and may refuse what is left of its scalar form.
pub fn overrule_remainders(routine: &mut Routine) {
    if is_of_link(&routine.input) {
        let skipped = places(routine, |remark| remark.fact == Fact::LoopSkipped);
        overrule(routine, &skipped);
    }
}

/// A routine may have several copies of a loop, of which some are refused.
fn only_vectorized(routine: &Routine) -> HashSet<Place> {
    &places(routine, Remark::says_vectorized) - &places(routine, is_refusal)
}

fn places(routine: &Routine, is_meant: fn(&Remark) -> bool) -> HashSet<Place> {
    routine.remarks.iter().filter(|it| is_meant(it)).filter_map(|remark| remark.place).collect()
}

fn overrule(routine: &mut Routine, vectorized: &HashSet<Place>) {
    let is_wrong =
        |it: &&Remark| is_refusal(it) && it.place.is_some_and(|at| vectorized.contains(&at));
    let attempts: HashSet<u64> =
        routine.remarks.iter().filter(is_wrong).map(|it| it.attempt).collect();
    for remark in routine.remarks.iter_mut().filter(|it| it.is_from_vectorizer()) {
        if attempts.contains(&remark.attempt)
            && !remark.says_vectorized()
            && remark.fact != Fact::LoopSkipped
        {
            remark.rename(format!("{OVERRULED}{}", remark.name).into());
        }
    }
}

fn is_refusal(remark: &Remark) -> bool {
    matches!(remark.fact, Fact::Verdict(_)) && !remark.says_vectorized()
}
