//! What the copies of a loop say about its findings: whether one lost its vectors, and whether a
//! finding that is gone was really fixed.

use foldhash::HashMap;
use ustr::Ustr;

use super::identity::Pairings;
use super::side::{Both, Side};
use crate::analyze::summary::{LoopCopy, LoopEntry, Summary};
use crate::model::symbols;

/// A copy that was vectorized in the baseline, and is not now.
#[derive(Clone, Copy)]
pub struct Loss {
    /// Its routine in the baseline, and the one that has the scalar copy now.
    pub routines: Both<usize>,
    /// Such as "vectorized 4 × 2".
    pub was: Ustr,
}

pub struct Loops<'c> {
    builds: Both<&'c Summary>,
    pairs: &'c Pairings,
    /// The loops that only this build has, by their function.
    added: HashMap<Ustr, Vec<&'c LoopEntry>>,
    /// By routine, the sum of the libraries' loops in it.
    of_libraries: Both<HashMap<usize, LoopCopy>>,
    /// The whole build has fewer of those vectorized, so they did not only move.
    has_fewer_of_libraries: bool,
}

impl<'c> Loops<'c> {
    pub fn new(builds: Both<&'c Summary>, pairs: &'c Pairings) -> Self {
        let mut added: HashMap<Ustr, Vec<&LoopEntry>> = HashMap::default();
        for entry in pairs.loops.unpaired(Side::After).map(|index| &builds.after.loops[index]) {
            added.entry(entry.function).or_default().push(entry);
        }
        let of_libraries = builds.map(loops_of_libraries);
        let vectorized = |side: Side| {
            of_libraries[side].values().map(|it| u128::from(it.vectorized)).sum::<u128>()
        };
        let has_fewer_of_libraries = vectorized(Side::After) < vectorized(Side::Before);
        Loops { builds, pairs, added, of_libraries, has_fewer_of_libraries }
    }

    pub fn partner(&self, side: Side, index: usize) -> Option<&'c LoopEntry> {
        Some(&self.builds[side.other()].loops[self.pairs.loops.partner(side, index)?])
    }

    /// For a loop of this build.
    pub fn losses(&self, index: usize) -> Vec<Loss> {
        let own = self.losses_of_partner(index);
        if own.is_empty() { self.losses_by_count(index) } else { own }
    }

    /// A library's loop is known only by a line of the library, which an edit may turn into another.
    /// So it has lost its vectors where a routine has a vectorized one fewer, and a refused one more.
    /// At a level with less inlining, the refused one is a new loop on the user's own line.
    fn losses_by_count(&self, index: usize) -> Vec<Loss> {
        let (now, earlier) = (&self.builds.after.loops[index], self.partner(Side::After, index));
        let of_libraries = &self.of_libraries;
        if !now.is_from_library && earlier.is_some() || !self.has_fewer_of_libraries {
            return Vec::new();
        }
        let losses = now.copies.iter().filter_map(|copy| {
            let after = copy.routine;
            let routines = Both { before: self.pairs.bodies.partner(Side::After, after)?, after };
            let sum = |side| of_libraries[side].get(&routines[side]);
            let vectorized = Both::of(|side| sum(side).map_or(0, |it| it.vectorized));
            let refused = Both::of(|side| sum(side).map_or(0, |it| it.refused));
            let own_before = earlier.and_then(|it| it.copy_in(routines.before));
            let is_one_more = || match now.is_from_library {
                true => refused.after > refused.before,
                false => self.has_other_flags(routines),
            };
            let is_lost = copy.refused > own_before.map_or(0, |it| it.refused)
                && vectorized.after < vectorized.before
                && is_one_more();
            is_lost.then(|| Loss { routines, was: "probably vectorized".into() })
        });
        losses.collect()
    }

    fn has_other_flags(&self, routines: Both<usize>) -> bool {
        let inputs = Both::of(|side| {
            let path = self.builds[side].routines[routines[side]].input;
            self.builds[side].inputs.iter().find(|input| input.path == path)
        });
        inputs
            .zip()
            .is_some_and(|it| it.before.compilation.has_other_flags_than(&it.after.compilation))
    }

    fn losses_of_partner(&self, index: usize) -> Vec<Loss> {
        let Some(earlier) = self.partner(Side::After, index) else { return Vec::new() };
        let now = &self.builds.after.loops[index];
        let vectorized = earlier.copies.iter().filter(|copy| copy.vectorized > 0);
        let losses = vectorized.filter_map(|copy| {
            let routines =
                Both { before: copy.routine, after: self.scalar_successor(copy, earlier, now)? };
            Some(Loss { routines, was: copy.success.unwrap_or_else(|| "vectorized".into()) })
        });
        losses.collect()
    }

    /// The routine that now runs as scalar code what `copy` ran with vectors.
    fn scalar_successor(
        &self,
        copy: &LoopCopy,
        earlier: &LoopEntry,
        now: &LoopEntry,
    ) -> Option<usize> {
        let holder = self.pairs.bodies.partner(Side::Before, copy.routine);
        if holder.is_some_and(|holder| now.copy_in(holder).is_some()) {
            let mut same = self.pairs.successors(copy.routine).filter_map(|it| now.copy_in(it));
            let scalar =
                same.find(|it| it.vectorized < copy.vectorized && it.refused > copy.refused);
            return scalar.map(|it| it.routine);
        }
        let mut scalar = now.copies.iter().filter(|copy| copy.refused > 0 && copy.vectorized == 0);
        if !earlier.is_ever_refused() && !now.is_ever_vectorized() {
            return scalar.next().map(|copy| copy.routine);
        }
        // The processors that had a clone with vectors now run another copy of the function.
        let old_symbol = self.builds.before.routines[copy.routine].symbol;
        if let Some(function) = symbols::cloned_for_a_target(&old_symbol) {
            let symbol = |routine: &usize| self.builds.after.routines[*routine].symbol.as_str();
            let is_of_it = |routine: &usize| symbol(routine).split('.').next() == Some(function);
            return scalar
                .map(|copy| copy.routine)
                .find(is_of_it)
                .filter(|_| !now.is_ever_vectorized());
        }
        // The function with the loop is no longer inlined here.
        let called = Both {
            before: &self.builds.before.routines[copy.routine].called,
            after: &self.builds.after.routines[holder?].called,
        };
        let is_newly_called = |routine: &usize| {
            let callee = self.builds.after.routines[*routine].as_callee();
            called.after.contains(&callee) && !called.before.contains(&callee)
        };
        scalar.map(|copy| copy.routine).find(is_newly_called)
    }

    /// Whether a loop seems to hold an inner loop in the other build. It gets no verdict there, so
    /// its findings are missing although nothing was fixed.
    pub fn is_outer_there(&self, side: Side, index: usize) -> bool {
        let own = &self.builds[side].loops[index];
        let is_inside = |inner: &LoopEntry| !inner.is_from_library && own.may_hold(inner);
        match (self.partner(side, index), side) {
            (Some(partner), _) => is_inside(partner),
            (None, Side::Before) => {
                self.added.get(&own.function).into_iter().flatten().any(|it| is_inside(it))
            }
            (None, Side::After) => false,
        }
    }
}

fn loops_of_libraries(build: &Summary) -> HashMap<usize, LoopCopy> {
    let mut sums: HashMap<usize, LoopCopy> = HashMap::default();
    for copy in build.loops.iter().filter(|it| it.is_from_library).flat_map(|it| &it.copies) {
        let sum = sums.entry(copy.routine).or_default();
        sum.vectorized = sum.vectorized.saturating_add(copy.vectorized);
        sum.refused = sum.refused.saturating_add(copy.refused);
    }
    sums
}
