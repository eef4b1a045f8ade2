//! Finds changes that explain other changes. A cause is claimed only if the records show it.

use foldhash::HashMap;
use itertools::Itertools;

use super::figures::{Figure, Owner};
use super::identity::Pairings;
use super::moved::Inlining;
use super::side::{Both, Side};
use super::vectors::Loss;
use crate::analyze::rules;
use crate::analyze::summary::Summary;
use crate::model::{Measure, OrderedMap, Phrase, RoutineId};

/// The most findings of one routine to try as a cause. The cap keeps the search linear.
const NEIGHBOURS: usize = 1_000;
/// The most holders of a finding to ask what they had inlined.
const HOLDERS: usize = 16;
/// Shared memory that grew by less is named only if no other figure grew.
const SLIGHT_BYTES: f64 = 1024.0;

pub struct Causes<'c> {
    builds: Both<&'c Summary>,
    pairs: &'c Pairings,
    inlining: Both<Inlining<'c>>,
    grown: HashMap<Owner, Vec<&'c Figure>>,
}

impl<'c> Causes<'c> {
    pub fn new(builds: Both<&'c Summary>, pairs: &'c Pairings, figures: &'c [Figure]) -> Self {
        let grown = figures.iter().filter(|figure| figure.grew()).into_group_map_by(|it| it.owner);
        Causes {
            builds,
            pairs,
            inlining: builds.map(Inlining::of),
            grown: grown.into_iter().collect(),
        }
    }

    /// A callee that is no longer inlined, or else a figure of its routine that grew.
    pub fn of_new(&self, index: usize, losses: &[Loss]) -> Option<Phrase> {
        let finding = &self.builds.after.findings[index];
        let holders = finding.holders().filter_map(|it| self.pairs.bodies.partner(Side::After, it));
        let mut earlier =
            losses.iter().map(|loss| loss.routines.before).chain(holders.take(HOLDERS));
        if let Some(callee) = earlier.find_map(|it| self.inlining.before.blamed(finding, it)) {
            return Some(Phrase::default().code(callee).words(" is no longer inlined"));
        }
        let drivers = rules::comparing(&finding.rule).drivers;
        let grown = self.grown.get(&Owner::Routine(RoutineId(finding.routine?)))?;
        let is_slight = |it: &Figure| {
            it.after.measure == Measure::Bytes && it.after.value - it.before.value < SLIGHT_BYTES
        };
        let grown = grown.iter().filter(|it| drivers.contains(&it.metric));
        let Figure { metric, before, after, .. } = grown.min_by_key(|it| is_slight(it))?;
        Some(Phrase::default().code(metric.name()).words(format!(" grew from {before} to {after}")))
    }

    pub fn of_fixed(&self, index: usize) -> Option<Phrase> {
        let finding = &self.builds.before.findings[index];
        let now = self.pairs.routines.partner(Side::Before, finding.routine?)?;
        let callee = self.inlining.after.blamed(finding, now)?;
        Some(Phrase::default().code(callee).words(" is now inlined"))
    }
}

/// Keeps the order of some findings, but puts one that explains others just before them.
pub fn causes_first(indices: Vec<usize>, summary: &Summary) -> Vec<usize> {
    let entry = |index: usize| &summary.findings[index];
    let by_routine = indices.iter().copied().into_group_map_by(|&index| entry(index).routine);
    let mut effects: OrderedMap<usize, Vec<usize>> = OrderedMap::default();
    for &index in &indices {
        let follows_from = rules::comparing(&entry(index).rule).follows_from;
        let mut neighbours = by_routine[&entry(index).routine].iter().take(NEIGHBOURS);
        match neighbours.find(|cause| follows_from(entry(index), entry(**cause))) {
            Some(cause) => effects.entry(*cause).or_default().push(index),
            None => _ = effects.entry(index).or_default(),
        }
    }
    effects.into_iter().flat_map(|(cause, effects)| [cause].into_iter().chain(effects)).collect()
}
