//! Whether a finding is a problem that only its own build has. The same questions find the new ones
//! and the fixed ones, with the builds changing sides.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::identity::Pairings;
use super::moved::Moves;
use super::recordings::{Explanation, Recordings};
use super::revisions;
use super::side::{Both, Side};
use super::vectors::{Loops, Loss};
use super::visibility::Visibility;
use crate::analyze::rules::{self, OtherBuild, Requires};
use crate::analyze::summary::{FindingEntry, Summary};
use crate::config::Selector;
use crate::model::Severity;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    /// Both builds have the problem, or the user has hidden it.
    Same,
    /// It is new, or fixed.
    Changed,
    /// The other build has no usable records of its code.
    Unseen,
    /// This build's own records of its code are stale, which the check says by itself.
    Stale,
    /// Only one recording of a Julia run has it, and the other may have missed it by chance.
    Chance,
    /// The other recording of its run was made without the instrument that found it.
    NotMeasured,
    /// Another revision of its rule or of a reader made the other build.
    Revised,
}

pub struct Judge<'c> {
    builds: Both<&'c Summary>,
    pairs: &'c Pairings,
    visibility: &'c Visibility<'c>,
    recordings: &'c Recordings<'c>,
    loops: Loops<'c>,
    moves: Moves<'c>,
    /// The indices of each routine's findings, by the routine and the rule.
    held: Both<HashMap<(usize, &'c str), Vec<usize>>>,
}

impl<'c> Judge<'c> {
    pub fn new(
        builds: Both<&'c Summary>,
        pairs: &'c Pairings,
        visibility: &'c Visibility,
        recordings: &'c Recordings,
    ) -> Self {
        let held = builds.map(|build| {
            let mut held: HashMap<_, Vec<usize>> = HashMap::default();
            for (index, finding) in build.findings.iter().enumerate() {
                for holder in finding.holders().unique() {
                    held.entry((holder, finding.rule.as_str())).or_default().push(index);
                }
            }
            held
        });
        let (loops, moves) = (Loops::new(builds, pairs), Moves::new(builds, pairs));
        Judge { builds, pairs, visibility, recordings, loops, moves, held }
    }

    /// One for each finding of a build.
    pub fn all(&self, side: Side, ignore: &[Selector]) -> Vec<Outcome> {
        let build = self.builds[side];
        // The baseline's config no longer counts, so today's is applied to its findings.
        let is_hidden = |finding: &FindingEntry| match side {
            Side::Before => {
                finding.is_accepted()
                    || Selector::hides(ignore, &finding.rule, build.traits_of(finding))
            }
            Side::After => finding.hidden_by.is_some(),
        };
        let outcome = |(index, finding): (usize, &FindingEntry)| {
            // That a loop has lost its vectors is the compiler's word, whichever rule reports it.
            let has_losses = side == Side::After && !self.losses(index).is_empty();
            if is_hidden(finding) || !has_losses && !self.is_only_on(side, index) {
                Outcome::Same
            } else if !has_losses && !self.visibility.can_compare(side, finding) {
                let is_stale = side == Side::After && self.visibility.is_stale(finding);
                if is_stale { Outcome::Stale } else { Outcome::Unseen }
            } else if !has_losses && !revisions::is_found_alike(self.builds, finding)
                || !revisions::is_its_code_read_alike(self.builds, self.pairs, side, finding)
            {
                Outcome::Revised
            } else {
                self.allow_for_sampling(side, index)
            }
        };
        build.findings.iter().enumerate().map(outcome).collect()
    }

    /// For a finding of this build, the copies of its loop that lost their vectors.
    pub fn losses(&self, index: usize) -> Vec<Loss> {
        let finding = &self.builds.after.findings[index];
        let in_loop =
            finding.in_loop.filter(|_| rules::comparing(&finding.rule).reports_lost_vectors);
        let mut losses = in_loop.map_or(Vec::new(), |index| self.loops.losses(index));
        losses.retain(|loss| self.visibility.sees_routine(Side::After, loss.routines.after));
        losses
    }

    fn partner(&self, side: Side, index: usize) -> Option<&FindingEntry> {
        let partner = self.pairs.findings.partner(side, index)?;
        Some(&self.builds[side.other()].findings[partner])
    }

    /// The outcome of a finding that is a change unless its run's sampling explains it.
    fn allow_for_sampling(&self, side: Side, index: usize) -> Outcome {
        let partner = self.partner(side, index);
        match self.recordings.explain(side, &self.builds[side].findings[index], partner) {
            Explanation::Change => Outcome::Changed,
            _ if partner.is_some() => Outcome::Same,
            Explanation::Chance => Outcome::Chance,
            Explanation::NotMeasured => Outcome::NotMeasured,
        }
    }

    fn is_only_on(&self, side: Side, index: usize) -> bool {
        let finding = &self.builds[side].findings[index];
        match self.partner(side, index).filter(|partner| !is_worse(side, finding, partner)) {
            Some(partner) => side == Side::After && self.has_spread(index, partner),
            None => !self.is_there_unreported(side, index),
        }
    }

    /// Whether a finding that the baseline has too is now also in a routine that was free of it.
    /// The copies of a loop are compared themselves.
    fn has_spread(&self, index: usize, partner: &FindingEntry) -> bool {
        let finding = &self.builds.after.findings[index];
        if finding.in_loop.is_some() {
            return false;
        }
        let held_before: HashSet<usize> = partner.holders().collect();
        finding.holders().any(|after| {
            let before = self.pairs.bodies.partner(Side::After, after);
            let Some(before) = before.filter(|it| !held_before.contains(it)) else { return false };
            if rules::comparing(&finding.rule).follows_source {
                self.moves.has_lost_inlining(finding, Both { before, after })
            } else {
                self.count_alike(Side::Before, before, Side::After, index) == 0
                    && !self.moves.has_moved_with_code(Side::After, after, index)
            }
        })
    }

    /// For an unpaired finding: whether the other build has the problem without reporting it.
    fn is_there_unreported(&self, side: Side, index: usize) -> bool {
        let (finding, other) = (&self.builds[side].findings[index], side.other());
        let rule = rules::comparing(&finding.rule);
        if finding.in_loop.is_some_and(|index| self.loops.is_outer_there(side, index)) {
            return true;
        }
        let is_explained_at = |holder: usize| {
            let partner = self.pairs.bodies.partner(side, holder);
            // The same decisions fix nothing. Only a source rules some findings out, and a baseline may lack it.
            let is_from_remarks =
                rule.follows_source && !matches!(rule.requires, Requires::Profile);
            if side == Side::Before && is_from_remarks && self.is_decided_alike(holder, partner) {
                return true;
            }
            let there = partner.map_or(&[][..], |partner| self.held_by(other, partner, finding));
            let other_build = OtherBuild {
                summary: self.builds[other],
                own_summary: self.builds[side],
                routine: partner.map(|partner| &self.builds[other].routines[partner]),
                findings: &there.iter().map(|it| &self.builds[other].findings[*it]).collect_vec(),
                same_loop: finding.in_loop.and_then(|index| self.loops.partner(side, index)),
            };
            if (rule.is_unreported_in)(finding, &other_build) {
                return true;
            }
            // Similar findings in a routine are merged, so their counts are compared.
            let is_of_routine = !rule.follows_source && finding.scope.is_none();
            let count_there = partner.map_or(0, |it| self.count_alike(other, it, side, index));
            is_of_routine
                && (count_there >= self.count_alike(side, holder, side, index)
                    || self.moves.has_moved_with_code(side, holder, index))
        };
        finding.routine.is_some() && finding.holders().all(is_explained_at)
    }

    fn is_decided_alike(&self, before: usize, after: Option<usize>) -> bool {
        let earlier = self.builds.before.routines[before].decisions;
        earlier.is_some()
            && earlier == after.and_then(|it| self.builds.after.routines[it].decisions)
    }

    /// A routine's findings of the rule of `like`.
    fn held_by(&self, side: Side, routine: usize, like: &'c FindingEntry) -> &[usize] {
        self.held[side].get(&(routine, like.rule.as_str())).map_or(&[], Vec::as_slice)
    }

    /// How many findings a routine holds that have the topic of the finding `like`, and are as severe.
    fn count_alike(&self, side: Side, routine: usize, like_side: Side, like: usize) -> usize {
        let (model, topic) =
            (&self.builds[like_side].findings[like], self.pairs.topics[like_side][like]);
        let is_alike = |index: &&usize| {
            let severity: Severity = self.builds[side].findings[**index].severity;
            self.pairs.topics[side][**index] == topic && !model.severity.is_worse_than(severity)
        };
        self.held_by(side, routine, model).iter().filter(is_alike).count()
    }
}

/// Whether a finding counts as another than its partner, because it is more severe.
fn is_worse(side: Side, finding: &FindingEntry, partner: &FindingEntry) -> bool {
    let rule = rules::comparing(&finding.rule);
    let counts = match side {
        Side::After => !rule.severity_is_an_estimate,
        Side::Before => rule.is_fixed_as_note && partner.severity.is_note(),
    };
    counts && finding.severity.is_worse_than(partner.severity)
}
