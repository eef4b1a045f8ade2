//! Whether a finding is a problem that only its own build has. The same tests find the new ones
//! and the fixed ones, with the builds changing sides.

use std::cell::OnceCell;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use ustr::Ustr;

use super::causes::Inlining;
use super::entries::{FindingEntry, RoutineEntry};
use super::figures;
use super::identity::Pairings;
use super::side::{Both, Side};
use super::stable::callee_key;
use super::summary::Summary;
use crate::analyze::rules::names;
use crate::model::Severity;

/// The severity of these says how promising a fix is. It may rise when the code gets better.
const RATED_BY_PROMISE: [&str; 4] =
    [names::LOOP, names::CALL, names::ALIASED_LOAD, names::ALLOCATION];

type Topic<'c> = &'c (Ustr, Option<String>);

pub struct Judge<'c> {
    builds: Both<&'c Summary>,
    pairs: &'c Pairings,
    inlining: Both<Inlining<'c>>,
    /// The severities of each routine's findings, by topic.
    held: Both<HashMap<(usize, Topic<'c>), Vec<Severity>>>,
    traces: Both<OnceCell<Traces<'c>>>,
    /// The types of the mutable objects that Julia allocated.
    objects: Both<HashSet<Ustr>>,
    /// The routines that have a finding about spills.
    spilling: Both<HashSet<usize>>,
}

/// The worst severity of each topic, by a function's key.
#[derive(Default)]
struct Traces<'c> {
    in_function: HashMap<(u32, Topic<'c>), Severity>,
    /// In any routine that the function was inlined into.
    around_function: HashMap<(u32, Topic<'c>), Severity>,
}

impl<'c> Judge<'c> {
    pub fn new(builds: Both<&'c Summary>, pairs: &'c Pairings) -> Self {
        let held = Both::of(|side| {
            let findings = builds[side].findings.iter().zip(&pairs.topics[side]);
            let held = findings.flat_map(|(finding, topic)| {
                finding.holders().unique().map(move |holder| ((holder, topic), finding.severity))
            });
            held.into_group_map().into_iter().collect()
        });
        let objects =
            builds.map(|build| build.routines.iter().flat_map(|it| &it.objects).copied().collect());
        let spilling = builds.map(|build| {
            let findings = build.findings.iter().filter(|it| it.rule == names::SPILLS);
            findings.flat_map(FindingEntry::holders).collect()
        });
        Judge {
            builds,
            pairs,
            inlining: builds.map(Inlining::of),
            held,
            spilling,
            objects,
            traces: Both::default(),
        }
    }

    pub fn is_only_on(&self, side: Side, index: usize) -> bool {
        let finding = &self.builds[side].findings[index];
        let partner = self.pairs.findings.partner(side, index);
        let partner = partner.map(|partner| &self.builds[side.other()].findings[partner]);
        let is_only_here = match partner.filter(|partner| !is_worse(side, finding, partner)) {
            Some(partner) => side == Side::After && self.has_spread(index, partner),
            None => !self.is_there_in_another_form(side, index),
        };
        is_only_here && !figures::is_faint(finding.weight)
    }

    /// Whether a finding that the baseline has too is now also in a routine that was free of it.
    fn has_spread(&self, index: usize, partner: &FindingEntry) -> bool {
        let finding = &self.builds.after.findings[index];
        let topic = &self.pairs.topics.after[index];
        let held_before: HashSet<usize> = partner.holders().collect();
        let mut spread = finding.holders().filter_map(|now| {
            let earlier = self.pairs.bodies.partner(Side::After, now)?;
            (!held_before.contains(&earlier)).then_some(Both { before: earlier, after: now })
        });
        spread.any(|holder| {
            let inlines_the_cause =
                |side| self.inlining[side].blamed(finding, Some(holder[side])).is_some();
            let has_lost_inlining =
                || inlines_the_cause(Side::Before) && !inlines_the_cause(Side::After);
            match finding.rule.as_str() {
                names::CALL => has_lost_inlining(),
                // The copies of a loop are compared themselves, if the baseline has them.
                names::LOOP => self.pairs.loops.is_none() && has_lost_inlining(),
                _ if finding.in_loop.is_some() => false,
                _ => {
                    self.count(Side::Before, holder.before, topic, finding.severity) == 0
                        && !self.has_moved_with_code(Side::After, holder.after, index)
                }
            }
        })
    }

    /// For a finding without an equal: whether the other build has its problem all the same.
    fn is_there_in_another_form(&self, side: Side, index: usize) -> bool {
        let finding = &self.builds[side].findings[index];
        let topic = &self.pairs.topics[side][index];
        let routine =
            |side: Side, index: usize| -> &RoutineEntry { &self.builds[side].routines[index] };
        let is_explained = |holder: usize| {
            let partner = self.pairs.bodies.partner(side, holder);
            let held_there =
                partner.map_or(0, |it| self.count(side.other(), it, topic, finding.severity));
            match finding.rule.as_str() {
                names::LOOP | names::ALIASED_LOAD | names::PRAGMA => false,
                // No rule reports the call of a function whose code is in another file.
                names::CALL => partner.is_some_and(|partner| {
                    let called = &routine(side.other(), partner).called;
                    self.count(side.other(), partner, topic, Severity::Note) == 0
                        && finding.blames.iter().any(|(_, callee)| called.contains(callee))
                }),
                // A constructor may allocate it now, so any method counts.
                names::BOXING => finding.title.names().any(|name| {
                    self.objects[side.other()].contains(&name)
                        && !self.objects[side].contains(&name)
                }),
                // A routine's spills outside loops are reported only while it has none inside.
                names::SPILLS
                    if finding.severity.is_note()
                        && partner.is_some_and(|it| self.spilling[side.other()].contains(&it)) =>
                {
                    true
                }
                _ if finding.scope.is_some() => false,
                // Findings that are alike are shown as one, so they split and merge.
                _ => {
                    held_there >= self.count(side, holder, topic, finding.severity)
                        || self.has_moved_with_code(side, holder, index)
                }
            }
        };
        finding.routine.is_some() && finding.holders().all(is_explained)
    }

    /// How many findings of a topic a routine holds that are at least this severe.
    fn count(&self, side: Side, routine: usize, topic: Topic<'c>, least: Severity) -> usize {
        let severities = self.held[side].get(&(routine, topic)).into_iter().flatten();
        severities.filter(|severity| !least.is_worse_than(**severity)).count()
    }

    /// Whether the other build has the finding in the same code, although in another routine: in
    /// one that is inlined here and not there, or the other way round, or in another build target.
    fn has_moved_with_code(&self, side: Side, holder: usize, index: usize) -> bool {
        let (finding, topic) =
            (&self.builds[side].findings[index], &self.pairs.topics[side][index]);
        let (routine, other) = (&self.builds[side].routines[holder], side.other());
        let traces = self.traces[other].get_or_init(|| self.find_traces(other));
        let is_in = |traces: &HashMap<_, Severity>, function: u32| {
            traces
                .get(&(function, topic))
                .is_some_and(|there| !finding.severity.is_worse_than(*there))
        };
        let partner = self.pairs.bodies.partner(side, holder);
        let entry = partner.map(|partner| &self.builds[other].routines[partner]);
        let own = callee_key(&routine.symbol);

        let has_no_code_there = entry.is_none_or(|entry| entry.built_figures().is_empty());
        let is_called_there =
            |callee: &u32| entry.is_none_or(|entry| entry.called.contains(callee));
        let mut brought_in = self.inlining[side].all_in(holder).into_iter().filter(is_called_there);
        partner.is_none() && is_in(&traces.in_function, own)
            || has_no_code_there && is_in(&traces.around_function, own)
            || brought_in.any(|callee| is_in(&traces.in_function, callee))
    }

    fn find_traces(&self, side: Side) -> Traces<'c> {
        let keep_worst = |traces: &mut HashMap<_, Severity>, key, severity: Severity| {
            let known = traces.entry(key).or_insert(severity);
            if severity.is_worse_than(*known) {
                *known = severity;
            }
        };
        let mut traces = Traces::default();
        let of_routines = self.held[side]
            .iter()
            .filter(|((_, topic), _)| !RATED_BY_PROMISE.contains(&topic.0.as_str()));
        for (&(holder, topic), severities) in of_routines {
            let Some(&worst) = severities.iter().min_by_key(|severity| severity.rank()) else {
                continue;
            };
            let own = callee_key(&self.builds[side].routines[holder].symbol);
            keep_worst(&mut traces.in_function, (own, topic), worst);
            for callee in self.inlining[side].all_in(holder) {
                keep_worst(&mut traces.around_function, (callee, topic), worst);
            }
        }
        traces
    }
}

/// A warning that became a note is still there, unless it is dispatch that went down to a few calls.
fn is_worse(side: Side, finding: &FindingEntry, partner: &FindingEntry) -> bool {
    let counts = match side {
        Side::After => !RATED_BY_PROMISE.contains(&finding.rule.as_str()),
        Side::Before => partner.severity.is_note() && finding.rule == names::DISPATCH,
    };
    counts && finding.severity.is_worse_than(partner.severity)
}
