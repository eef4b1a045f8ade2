//! Pairs the findings of two builds. Each pass is a method that gives a finding's key.

use std::hash::Hash;

use rayon::prelude::*;

use super::path_end::path_end;
use crate::analyze::compare::estimates;
use crate::analyze::compare::noise::Estimate;
use crate::analyze::compare::pairing::{Link, Matcher, Pairing};
use crate::analyze::compare::side::{Both, Side};
use crate::analyze::rules;
use crate::analyze::summary::stable::without_closure_numbers;
use crate::analyze::summary::{FindingEntry, Summary};
use crate::model::julia_syntax::split_module;
use crate::model::{Kind, Topic};

/// What has been paired before the findings.
pub struct Known<'k> {
    pub scopes: &'k Pairing,
    pub bodies: &'k Pairing,
    pub loops: &'k Pairing,
    pub topics: &'k Both<Vec<Topic>>,
}

pub fn pair(builds: Both<&Summary>, known: &Known) -> Pairing {
    let findings = Both::of(|side| Finding::all(side, builds[side], known));
    let mut matcher = Matcher::new(&findings, |finding| {
        finding.entry.place.map(|place| (place.line, place.column))
    });
    matcher.by(Finding::in_the_same_loop);
    // A finding about a loop pairs only through its loop, so the later passes skip it.
    matcher.leave_out(|finding| finding.in_loop.is_some());
    matcher.by_if(Finding::unmoved, may_be_one);
    // Samples decide which types a Julia finding names and how severe it is, so its size comes first.
    matcher.by_if(Finding::on_another_line, are_of_one_size);
    matcher.by_if(|it| Some((it.on_its_line_of_a_run()?, it.routine)), are_of_one_size);
    matcher.by_if(Finding::on_another_line, may_be_one);
    matcher.by_if(Finding::with_other_details, may_be_one);
    // A note pairs with a warning only now, so that two warnings find each other first.
    matcher.by_if(Finding::of_any_severity, may_be_one);
    // Samples also decide what a recording knows of an inlined method, and so which one holds a line.
    matcher.by(Finding::on_its_line_of_a_run);
    matcher.by_if(Finding::in_a_namesake, are_of_one_size);
    matcher.by_if(Finding::in_a_renamed_method, are_of_one_size);
    matcher.by_if(Finding::in_any_routine, may_have_moved);
    matcher.finish()
}

fn are_of_one_size(before: &Finding, after: &Finding) -> bool {
    before.estimate.zip(after.estimate).is_none_or(|(before, after)| !before.differs_from(after))
}

/// A few samples on one line are not what became of a large finding on another.
fn may_be_one(before: &Finding, after: &Finding) -> bool {
    let has_faint = [before, after].iter().any(|it| it.estimate.is_some_and(Estimate::is_faint));
    let line = |it: &Finding| it.lines_in.or(it.entry.place.map(|place| place.line));
    !has_faint || line(before) == line(after) || are_of_one_size(before, after)
}

/// Inlining gives a piece of source to another routine. And a finding in shared code names one of the
/// routines that hold it, which may be another one next time.
fn may_have_moved(before: &Finding, after: &Finding) -> bool {
    let shares_a_holder = before.holders.iter().any(|holder| after.holders.contains(holder));
    let is_alike = before.entry.severity == after.entry.severity && may_be_one(before, after);
    rules::comparing(&after.entry.rule).follows_source || shares_a_holder && is_alike
}

/// A finding, with what the passes compare.
struct Finding<'s> {
    entry: &'s FindingEntry,
    scope: Option<Link>,
    routine: Option<Link>,
    holders: Vec<Link>,
    in_loop: Option<Link>,
    topic: Topic,
    /// The functions, variables and types that it names.
    names: Vec<String>,
    /// From the start of its routine, which an edit above the routine does not change.
    lines_in: Option<u32>,
    is_of_a_run: bool,
    estimate: Option<Estimate>,
}

impl<'s> Finding<'s> {
    fn all(side: Side, build: &'s Summary, known: &Known) -> Vec<Self> {
        let describe = |(index, entry): (usize, &'s FindingEntry)| {
            let start = build.holder(entry).and_then(|routine| routine.place);
            let in_one_file =
                start.zip(entry.place).filter(|(start, place)| start.file == place.file);
            Finding {
                entry,
                scope: entry.scope.map(|scope| known.scopes.link(side, scope)),
                routine: entry.routine.map(|routine| known.bodies.link(side, routine)),
                holders: entry.holders().map(|holder| known.bodies.link(side, holder)).collect(),
                in_loop: entry.in_loop.map(|index| known.loops.link(side, index)),
                topic: known.topics[side][index],
                names: entry.title.names().map(|name| without_closure_numbers(&name)).collect(),
                lines_in: in_one_file.map(|(start, place)| place.line.wrapping_sub(start.line)),
                is_of_a_run: entry.scope.is_some_and(|it| build.scopes[it].kind == Kind::Method),
                estimate: estimates::of_finding(build, entry),
            }
        };
        build.findings.par_iter().enumerate().map(describe).collect()
    }

    fn in_the_same_loop(&self) -> Option<impl Hash + Eq> {
        Some((self.entry.rule, self.in_loop.filter(|link| matches!(link, Link::Paired(_)))?))
    }

    fn unmoved(&self) -> Option<impl Hash + Eq> {
        Some((self.on_another_line(), self.lines_in))
    }

    fn on_another_line(&self) -> Option<impl Hash + Eq> {
        let column = self.entry.place.map(|place| place.column);
        Some((self.with_other_details(), &self.names, &self.entry.symptoms, column))
    }

    fn in_its_file_of_a_run(&self) -> Option<impl Hash + Eq> {
        let place = self.entry.place.filter(|_| self.is_of_a_run)?;
        Some((self.in_any_routine(), path_end(place.file, 1)))
    }

    fn on_its_line_of_a_run(&self) -> Option<impl Hash + Eq> {
        Some((self.in_its_file_of_a_run()?, self.entry.place?.line))
    }

    /// Julia numbers a function's closures anew, and gives no module for a method that it only inlined.
    fn in_a_namesake(&self) -> Option<impl Hash + Eq> {
        let function = self.names.first()?.split([',', '(']).next()?;
        Some((self.in_its_file_of_a_run()?, split_module(function).1))
    }

    /// A method has no records that would show it to be another one renamed, but its findings do.
    fn in_a_renamed_method(&self) -> Option<impl Hash + Eq> {
        let is_unpaired = matches!(self.routine?, Link::Unpaired(_));
        let names_after_its_own = self.names.get(1..)?;
        is_unpaired.then_some((self.in_its_file_of_a_run()?, self.lines_in?, names_after_its_own))
    }

    fn with_other_details(&self) -> Option<impl Hash + Eq> {
        Some((self.of_any_severity(), self.entry.severity.is_note()))
    }

    fn of_any_severity(&self) -> Option<impl Hash + Eq> {
        Some((self.in_any_routine(), self.routine))
    }

    fn in_any_routine(&self) -> Option<impl Hash + Eq> {
        Some((self.entry.rule, self.scope, self.topic))
    }
}
