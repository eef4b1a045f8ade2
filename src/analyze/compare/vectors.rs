//! What the copies of a loop say about its findings: whether one lost its vectors, and whether a
//! finding that is gone was really fixed.

use std::cell::RefCell;

use foldhash::HashMap;
use itertools::Itertools;
use ustr::Ustr;

use super::entries::FindingEntry;
use super::loop_entry::{LoopCopy, LoopEntry};
use super::pairing::Pairing;
use super::side::{Both, Side};
use super::stable;
use super::summary::Summary;
use crate::analyze::rules::names;
use crate::analyze::{Report, source_text};
use crate::model::{Cause, Symptom};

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
    entries: Both<&'c [LoopEntry]>,
    pairs: &'c Pairing,
    bodies: &'c Pairing,
    /// This build's loops, by their function.
    by_function: HashMap<Ustr, Vec<usize>>,
    /// The lines of the sources that have been read. `None` for one that is not on disk.
    sources: RefCell<HashMap<Ustr, Option<Vec<String>>>>,
}

impl<'c> Loops<'c> {
    pub fn new(builds: Both<&'c Summary>, pairs: &'c Pairing, bodies: &'c Pairing) -> Self {
        let entries = builds.map(|build| build.loops.as_deref().unwrap_or_default());
        let by_function =
            (0..entries.after.len()).into_group_map_by(|it| entries.after[*it].function);
        let by_function = by_function.into_iter().collect();
        Loops { builds, entries, pairs, bodies, by_function, sources: RefCell::default() }
    }

    fn partner(&self, side: Side, index: usize) -> Option<&'c LoopEntry> {
        Some(&self.entries[side.other()][self.pairs.partner(side, index)?])
    }

    /// For a finding of this build.
    pub fn losses(&self, finding: &FindingEntry) -> Vec<Loss> {
        let index = finding.in_loop.filter(|_| finding.rule == names::LOOP);
        let Some((now, earlier)) =
            index.and_then(|it| Some((&self.entries.after[it], self.partner(Side::After, it)?)))
        else {
            return Vec::new();
        };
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
        let holder = self.bodies.partner(Side::Before, copy.routine);
        if let Some(same) = holder.and_then(|holder| now.copy_in(holder)) {
            return (same.vectorized < copy.vectorized && same.refused > copy.refused)
                .then_some(same.routine);
        }
        let mut scalar = now.copies.iter().filter(|copy| copy.refused > 0 && copy.vectorized == 0);
        if !earlier.is_ever_refused() && !now.is_ever_vectorized() {
            return scalar.next().map(|copy| copy.routine);
        }
        // The function with the loop is no longer inlined here.
        let called = Both {
            before: &self.builds.before.routines[copy.routine].called,
            after: &self.builds.after.routines[holder?].called,
        };
        let is_newly_called = |routine: &usize| {
            let key = stable::callee_key(&self.builds.after.routines[*routine].symbol);
            called.after.contains(&key) && !called.before.contains(&key)
        };
        scalar.map(|copy| copy.routine).find(is_newly_called)
    }

    /// Whether the other build may have a problem that only `side` has a finding for.
    pub fn hides(&self, side: Side, finding: &FindingEntry, report: &Report) -> bool {
        let Some(index) = finding.in_loop else { return false };
        let (own, partner) = (&self.entries[side][index], self.partner(side, index));
        // A repeated load is not reported beside a call, or where it stops the vectorizer.
        let covers_loads = |partner: &LoopEntry| {
            let keys = [Cause::Call, Cause::Reload].map(|cause| Symptom::Obstacle(cause).key());
            partner.obstacles.iter().any(|key| keys.contains(&key.as_str()))
        };
        // A loop that holds another gets no verdict.
        let is_outer_there = match side {
            Side::Before => self.has_gained_an_inner_loop(index, report),
            Side::After => partner.is_some_and(|partner| own.may_hold(partner)),
        };
        is_outer_there || finding.rule == names::ALIASED_LOAD && partner.is_some_and(covers_loads)
    }

    fn has_gained_an_inner_loop(&self, index: usize, report: &Report) -> bool {
        let earlier = &self.entries.before[index];
        let partner = self.partner(Side::Before, index);
        let function = partner.map_or(earlier.function, |partner| partner.function);
        let siblings = self.by_function.get(&function).map_or(&[][..], Vec::as_slice);
        let added = siblings.iter().filter(|it| self.pairs.partner(Side::After, **it).is_none());
        let added = added.map(|it| &self.entries.after[*it]).filter(|_| partner.is_none());
        let mut candidates = partner.into_iter().chain(added);
        // GCC places a loop at its condition, and not at its keyword.
        let is_at_keyword = !self.builds.before.compilers.contains(&"GCC".into());
        candidates.any(|inner| {
            let in_source = is_at_keyword
                .then(|| self.is_below_a_silent_loop(inner, earlier, siblings, report));
            !inner.is_from_library
                && inner.column() != earlier.column()
                && in_source.flatten().unwrap_or_else(|| earlier.may_hold(inner))
        })
    }

    /// Whether a loop without a verdict starts before `inner`, in the column that `outer` had.
    /// `None` without the source.
    fn is_below_a_silent_loop(
        &self,
        inner: &LoopEntry,
        outer: &LoopEntry,
        siblings: &[usize],
        report: &Report,
    ) -> Option<bool> {
        let (place, column) = (inner.place?, outer.column()?);
        let mut sources = self.sources.borrow_mut();
        let read =
            || Some(source_text::read(place.file, report)?.lines().map(str::to_owned).collect());
        let lines = sources.entry(place.file).or_insert_with(read).as_ref()?;
        let has_verdict = |line: u32| {
            let mut places = siblings.iter().filter_map(|it| self.entries.after[*it].place);
            places.any(|other| (other.line, other.column) == (line, column))
        };
        let above = (place.line.checked_sub(inner.lines_in?)?..=place.line).rev();
        let mut starts = above.filter(|line| {
            let text = (*line as usize).checked_sub(1).and_then(|index| lines.get(index));
            text.is_some_and(|text| source_text::starts_a_loop(text, column))
        });
        Some(
            starts.next().is_some_and(|line| {
                (line, column) < (place.line, place.column) && !has_verdict(line)
            }),
        )
    }
}
