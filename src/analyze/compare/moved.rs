//! Follows code that inlining has moved from one routine to another.

use std::cell::OnceCell;

use foldhash::{HashMap, HashSet};
use ustr::Ustr;

use super::identity::Pairings;
use super::side::{Both, Side};
use crate::analyze::rules;
use crate::analyze::summary::{FindingEntry, Summary};
use crate::model::{Severity, Topic};

/// Answers what was inlined into a routine, directly or with another callee.
pub struct Inlining<'s> {
    summary: &'s Summary,
    /// The routines that inline anything, by their key as a callee.
    by_key: OnceCell<HashMap<u32, usize>>,
}

impl<'s> Inlining<'s> {
    pub fn of(summary: &'s Summary) -> Self {
        Inlining { summary, by_key: OnceCell::new() }
    }

    /// The key of each function that is inlined into a routine.
    pub fn all_in(&self, routine: usize) -> HashSet<u32> {
        let by_key = self.by_key.get_or_init(|| {
            let routines = self.summary.routines.iter().enumerate();
            let inliners = routines.filter(|(_, routine)| !routine.inlined.is_empty());
            inliners.map(|(index, routine)| (routine.as_callee().key, index)).collect()
        });
        let (mut pending, mut inlined) = (vec![routine], HashSet::default());
        while let Some(routine) = pending.pop() {
            for callee in &self.summary.routines[routine].inlined {
                if inlined.insert(callee.key) {
                    pending.extend(by_key.get(&callee.key));
                }
            }
        }
        inlined
    }

    /// The name of the first callee that `finding` blames and that is inlined into `routine`.
    pub fn blamed(&self, finding: &FindingEntry, routine: usize) -> Option<Ustr> {
        let inlined = (!finding.blames.is_empty()).then(|| self.all_in(routine))?;
        Some(finding.blames.iter().find(|blame| inlined.contains(&blame.callee.key))?.name)
    }
}

/// A function's key, with a rule and a topic.
type InFunction = (u32, Ustr, Topic);

/// The worst severity of the findings that are about a compiled routine.
#[derive(Default)]
struct Worst {
    in_own_code: HashMap<InFunction, Severity>,
    /// In any routine that the function was inlined into.
    where_inlined: HashMap<InFunction, Severity>,
}

pub struct Moves<'c> {
    builds: Both<&'c Summary>,
    pairs: &'c Pairings,
    inlining: Both<Inlining<'c>>,
    worst: Both<OnceCell<Worst>>,
}

impl<'c> Moves<'c> {
    pub fn new(builds: Both<&'c Summary>, pairs: &'c Pairings) -> Self {
        Moves { builds, pairs, inlining: builds.map(Inlining::of), worst: Both::default() }
    }

    /// Whether a routine inlined a callee that `finding` blames, and no longer does.
    pub fn has_lost_inlining(&self, finding: &FindingEntry, routine: Both<usize>) -> bool {
        let inlines = |side: Side| self.inlining[side].blamed(finding, routine[side]).is_some();
        inlines(Side::Before) && !inlines(Side::After)
    }

    /// Whether the other build has a finding in the same code, although in another routine.
    pub fn has_moved_with_code(&self, side: Side, holder: usize, index: usize) -> bool {
        let (finding, other) = (&self.builds[side].findings[index], side.other());
        let worst = self.worst[other].get_or_init(|| self.find_worst(other));
        let is_in = |worst: &HashMap<InFunction, Severity>, function: u32| {
            let there = worst.get(&(function, finding.rule, self.pairs.topics[side][index]));
            there.is_some_and(|there| !finding.severity.is_worse_than(*there))
        };
        let own = self.builds[side].routines[holder].as_callee().key;
        let partner = self.pairs.bodies.partner(side, holder);
        let partner = partner.map(|partner| &self.builds[other].routines[partner]);

        // The function is compiled once more, as for another program of the build.
        let is_another_copy = partner.is_none() && is_in(&worst.in_own_code, own);
        // It has code of its own here, and was inlined everywhere there.
        let has_no_code_there = partner.is_none_or(|partner| partner.built_figures().is_empty());
        let was_inlined = has_no_code_there && is_in(&worst.where_inlined, own);
        // It inlines here a function that it calls there.
        let is_called_there =
            |key: u32| partner.is_none_or(|it| it.called.iter().any(|it| it.key == key));
        let mut inlined = self.inlining[side].all_in(holder).into_iter();
        is_another_copy
            || was_inlined
            || inlined.any(|callee| is_in(&worst.in_own_code, callee) && is_called_there(callee))
    }

    fn find_worst(&self, side: Side) -> Worst {
        let (build, mut worst) = (self.builds[side], Worst::default());
        for (finding, topic) in build.findings.iter().zip(&self.pairs.topics[side]) {
            if rules::comparing(&finding.rule).follows_source {
                continue;
            }
            let note = |worst: &mut HashMap<InFunction, Severity>, function: u32| {
                let known =
                    worst.entry((function, finding.rule, *topic)).or_insert(finding.severity);
                if finding.severity.is_worse_than(*known) {
                    *known = finding.severity;
                }
            };
            for holder in finding.holders() {
                note(&mut worst.in_own_code, build.routines[holder].as_callee().key);
                for callee in self.inlining[side].all_in(holder) {
                    note(&mut worst.where_inlined, callee);
                }
            }
        }
        worst
    }
}
