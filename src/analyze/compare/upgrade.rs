//! Keeps a change in perfsite from looking like a change in the code.
//!
//! A baseline says which rules and readers made it. Where they are today's, any difference is the
//! code's. Where one was revised, a difference counts only in a routine whose code is known to have
//! changed. What the baseline's release could not see at all is not compared.

use foldhash::HashMap;
use itertools::Itertools;
use ustr::Ustr;

use super::figures::differ;
use super::identity::Pairings;
use super::side::{Both, Side};
use super::summary::{FindingEntry, RoutineEntry, Summary};
use crate::model::{Input, Metric, Metrics, Quality, Revisions};

/// How a rule or a reader differs between the releases that made the two builds.
#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Same,
    Revised,
    /// One of the releases did not have it.
    Unknown,
}

impl Standing {
    fn of(name: Ustr, revisions: Both<&Revisions>) -> Self {
        match revisions.before.get(name).zip(revisions.after.get(name)) {
            Some((before, after)) if before == after => Standing::Same,
            Some(_) => Standing::Revised,
            None => Standing::Unknown,
        }
    }
}

pub struct Upgrade<'c> {
    builds: Both<&'c Summary>,
    pairs: &'c Pairings,
    /// The reader of each of today's inputs.
    readers: HashMap<Ustr, Standing>,
    /// How many findings each routine holds, by rule. Empty when one release made both builds.
    held: Both<HashMap<(usize, Ustr), usize>>,
}

impl<'c> Upgrade<'c> {
    pub fn new(builds: Both<&'c Summary>, pairs: &'c Pairings, inputs: &[Input]) -> Self {
        let revisions = builds.map(|build| &build.readers);
        let readers =
            inputs.iter().map(|input| (input.path, Standing::of(input.format.into(), revisions)));
        let is_one_release =
            builds.before.rules == builds.after.rules && revisions.before == revisions.after;
        let held = if is_one_release { Both::default() } else { builds.map(findings_held) };
        Upgrade { builds, pairs, readers: readers.collect(), held }
    }

    /// Whether a finding that only `side` has is missing from the other because of the code.
    pub fn can_compare(&self, side: Side, finding: &FindingEntry) -> bool {
        let rule = Standing::of(finding.rule, self.builds.map(|build| &build.rules));
        let scope = finding.scope.map(|scope| self.reader_of_scope(side, scope));
        let mut readers = finding.holders().map(|holder| self.reader_of(side, holder)).chain(scope);
        match rule {
            Standing::Unknown => false,
            Standing::Same if readers.all(|reader| reader == Standing::Same) => true,
            // A revised rule may group its findings in another way, so only their number is compared.
            _ => finding.holders().any(|holder| {
                self.has_changed(side, holder) && self.holds_more(side, holder, finding.rule)
            }),
        }
    }

    /// Whether the figures of one of today's routines mean the same in the baseline.
    pub fn can_compare_figures(&self, routine: usize) -> bool {
        self.reader_of(Side::After, routine) == Standing::Same
            || self.has_changed(Side::After, routine)
    }

    /// A routine that is gone has no reader to doubt.
    fn reader_of(&self, side: Side, routine: usize) -> Standing {
        let today = match side {
            Side::Before => self.pairs.routines.partner(side, routine),
            Side::After => Some(routine),
        };
        today.map_or(Standing::Same, |index| {
            self.reader_of_input(self.builds.after.routines[index].input)
        })
    }

    fn reader_of_scope(&self, side: Side, scope: usize) -> Standing {
        // A module in a component is called `PATH#NUMBER`.
        let label = self.builds[side].scopes[scope].label;
        let path = label.rsplit_once('#').map_or(label, |(path, _)| path.into());
        self.reader_of_input(if self.readers.contains_key(&label) { label } else { path })
    }

    fn reader_of_input(&self, path: Ustr) -> Standing {
        self.readers.get(&path).copied().unwrap_or(Standing::Same)
    }

    fn holds_more(&self, side: Side, routine: usize, rule: Ustr) -> bool {
        let held =
            |side: Side, routine| self.held[side].get(&(routine, rule)).copied().unwrap_or(0);
        let partner = self.pairs.routines.partner(side, routine);
        held(side, routine) > partner.map_or(0, |partner| held(side.other(), partner))
    }

    /// Whether the routine's code differs, by evidence that no rule had a part in.
    fn has_changed(&self, side: Side, routine: usize) -> bool {
        let reader = self.reader_of(side, routine);
        let Some(partner) = self.pairs.routines.partner(side, routine) else {
            // A revised reader may find routines that were there all along.
            return reader == Standing::Same;
        };
        let entry =
            |of: Side| &self.builds[of].routines[if of == side { routine } else { partner }];
        let entries = Both::of(entry);
        match reader {
            Standing::Unknown => false,
            Standing::Revised => was_compiled_differently(entries),
            Standing::Same => {
                was_compiled_differently(entries)
                    || any_figure_differs(entries.map(|entry| &entry.metrics))
                    || self.has_its_run_changed(entries)
            }
        }
    }

    fn has_its_run_changed(&self, entries: Both<&RoutineEntry>) -> bool {
        let calls = Both::of(|side| {
            self.builds[side].scopes[entries[side].scope?].metrics.get(Metric::RunDispatches)
        });
        calls.before.zip(calls.after).is_some_and(|(before, after)| differ(before, after))
    }
}

fn findings_held(build: &Summary) -> HashMap<(usize, Ustr), usize> {
    let held = build
        .findings
        .iter()
        .flat_map(|finding| finding.holders().unique().map(|holder| (holder, finding.rule)));
    held.counts().into_iter().collect()
}

/// A revised reader may correct figures and find more remarks. It does not count other
/// instructions, lose an optimization, or lose an inlined call.
fn was_compiled_differently(Both { before, after }: Both<&RoutineEntry>) -> bool {
    let sizes =
        before.metrics.value(Metric::Instructions).zip(after.metrics.value(Metric::Instructions));
    sizes.is_some_and(|(before, after)| before != after)
        || before.applied.zip(after.applied).is_some_and(|(before, after)| after < before)
        || after.inlined.len() < before.inlined.len()
}

/// Only exact figures count. Samples vary by chance, and analysis makes the estimates.
fn any_figure_differs(Both { before, after }: Both<&Metrics>) -> bool {
    let mut exact = after.iter().filter(|(_, amount)| amount.quality == Quality::Exact);
    exact.any(|(metric, now)| before.get(metric).is_some_and(|earlier| differ(earlier, now)))
}
