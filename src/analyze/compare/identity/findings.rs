//! Pairs the findings of two builds. Each pass is a method that gives a finding's key.

use std::hash::Hash;

use rayon::prelude::*;
use ustr::Ustr;

use super::path_end::path_end;
use crate::analyze::compare::entries::FindingEntry;
use crate::analyze::compare::pairing::{Link, Matcher, Pairing};
use crate::analyze::compare::side::{Both, Side};
use crate::analyze::compare::stable::without_closure_numbers;
use crate::analyze::compare::summary::Summary;
use crate::analyze::rules::names;

/// What has been paired before the findings.
pub struct Known<'k> {
    pub scopes: &'k Pairing,
    pub bodies: &'k Pairing,
    pub loops: Option<&'k Pairing>,
    pub topics: &'k Both<Vec<(Ustr, Option<String>)>>,
}

pub fn pair(builds: Both<&Summary>, known: &Known) -> Pairing {
    let findings = Both::of(|side| Finding::all(side, builds, known));
    let mut matcher = Matcher::new(&findings, |finding| {
        finding.entry.place.map(|place| (place.line, place.column))
    });
    matcher.by(Finding::in_the_same_loop);
    // Where the loops are paired, they alone say which of their findings are the same.
    matcher.leave_out(|finding| finding.in_loop.is_some());
    matcher.by(Finding::unmoved);
    matcher.by_if(Finding::on_another_line, may_be_one_loop);
    matcher.by_if(Finding::with_the_same_details, may_be_one_loop);
    matcher.by_if(Finding::with_other_details, may_be_one_loop);
    matcher.by(Finding::loop_with_another_obstacle);
    matcher.by_if(Finding::in_any_routine, is_named_for_another_copy);
    // A note pairs with a warning last, so that two warnings find each other first.
    matcher.by_if(Finding::of_any_severity, may_be_one_loop);
    matcher.by(Finding::loop_of_any_severity);
    matcher.by_if(Finding::in_the_same_source_function, |old, new| old.routine != new.routine);
    matcher.finish()
}

/// If a routine has as many loops as before, each is taken to have kept its place among them.
/// So fixing the first loop and breaking the second is two changes, and not none.
fn may_be_one_loop(before: &Finding, after: &Finding) -> bool {
    let positions = before.entry.nth_loop.zip(after.entry.nth_loop);
    positions.is_none_or(|(old, new)| old.of != new.of || old.index == new.index)
}

/// A finding in inlined code names one of the routines that hold a copy, and that choice can change.
fn is_named_for_another_copy(before: &Finding, after: &Finding) -> bool {
    let is_shared = |holder: &Link| after.holders.contains(holder);
    before.routine != after.routine && before.holders.iter().any(is_shared)
}

/// A finding, with what the passes compare.
struct Finding<'s> {
    entry: &'s FindingEntry,
    scope: Option<Link>,
    routine: Option<Link>,
    holders: Vec<Link>,
    in_loop: Option<Link>,
    about: &'s Option<String>,
    /// The names in its title.
    names: Vec<String>,
    symptoms: &'s [Ustr],
    /// From the start of its routine, which an edit above the routine does not change.
    lines_in: Option<u32>,
}

impl<'s> Finding<'s> {
    fn all(side: Side, builds: Both<&'s Summary>, known: &Known<'s>) -> Vec<Self> {
        let &Known { scopes, bodies: routines, loops, topics } = known;
        // The first release stored no symptoms.
        let has_symptoms =
            |build: &Summary| build.findings.iter().any(|finding| !finding.symptoms.is_empty());
        let compares_symptoms = has_symptoms(builds.before) && has_symptoms(builds.after);
        let describe = |(index, entry): (usize, &'s FindingEntry)| {
            let start = builds[side].holder(entry).and_then(|routine| routine.place);
            let in_one_file =
                start.zip(entry.place).filter(|(start, place)| start.file == place.file);
            Finding {
                entry,
                scope: entry.scope.map(|scope| scopes.link(side, scope)),
                routine: entry.routine.map(|routine| routines.link(side, routine)),
                holders: entry.holders().map(|holder| routines.link(side, holder)).collect(),
                in_loop: loops.zip(entry.in_loop).map(|(loops, index)| loops.link(side, index)),
                about: &topics[side][index].1,
                names: entry.title.names().map(|name| without_closure_numbers(&name)).collect(),
                symptoms: if compares_symptoms { &entry.symptoms } else { &[] },
                lines_in: in_one_file.map(|(start, place)| place.line.wrapping_sub(start.line)),
            }
        };
        builds[side].findings.par_iter().enumerate().map(describe).collect()
    }

    fn topic(&self) -> impl Hash + Eq {
        (self.entry.rule, self.scope, self.about)
    }

    fn is_note(&self) -> bool {
        self.entry.severity.is_note()
    }

    fn file(&self) -> Option<&'static str> {
        self.entry.place.map(|place| path_end(place.file, 1))
    }

    fn column(&self) -> Option<u32> {
        self.entry.place.map(|place| place.column)
    }

    fn in_the_same_loop(&self) -> Option<impl Hash + Eq> {
        Some((self.entry.rule, self.in_loop.filter(|link| matches!(link, Link::Paired(_)))?))
    }

    /// Inlining gives the code to another routine. These rules' topics name a function themselves:
    /// the one that the loop is written in, or the callee.
    fn in_the_same_source_function(&self) -> Option<impl Hash + Eq> {
        let rules = [names::LOOP, names::ALIASED_LOAD, names::PRAGMA, names::CALL];
        rules.contains(&self.entry.rule.as_str()).then(|| self.topic())
    }

    fn unmoved(&self) -> Option<impl Hash + Eq> {
        Some((self.on_another_line(), self.lines_in))
    }

    fn on_another_line(&self) -> Option<impl Hash + Eq> {
        Some((self.with_the_same_details(), self.column()))
    }

    fn with_the_same_details(&self) -> Option<impl Hash + Eq> {
        Some((
            self.with_other_details(),
            self.file(),
            &self.names,
            self.symptoms,
            &self.entry.blames,
        ))
    }

    fn with_other_details(&self) -> Option<impl Hash + Eq> {
        Some((self.of_any_severity(), self.is_note()))
    }

    fn loop_with_another_obstacle(&self) -> Option<impl Hash + Eq> {
        Some((self.loop_of_any_severity()?, self.is_note()))
    }

    fn in_any_routine(&self) -> Option<impl Hash + Eq> {
        Some((self.topic(), self.is_note(), self.file()?, self.column()))
    }

    fn of_any_severity(&self) -> Option<impl Hash + Eq> {
        Some((self.topic(), self.routine))
    }

    fn loop_of_any_severity(&self) -> Option<impl Hash + Eq> {
        Some((self.entry.rule, self.routine, self.entry.nth_loop?))
    }
}
