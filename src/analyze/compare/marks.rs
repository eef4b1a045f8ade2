//! Tells the report's new findings that they are new, what brought them, and what was lost.

use itertools::Itertools;

use super::Changes;
use super::causes::{self, Inlining};
use super::figures::Owner;
use super::side::Side;
use super::vectors::Loss;
use crate::analyze::Report;
use crate::model::{Phrase, RoutineId, Span};

pub fn mark_new(report: &mut Report, changes: &Changes) {
    let inlining = Inlining::of(&changes.before);
    for &rank in &changes.new {
        let entry = &changes.after.findings[rank];
        let losses = changes.losses.get(&rank).map_or(&[][..], Vec::as_slice);
        let earlier =
            entry.holders().filter_map(|it| changes.pairs.bodies.partner(Side::After, it));
        let mut earlier =
            losses.iter().map(|loss| loss.routines.before).chain(earlier.take(causes::HOLDERS));
        let callee = earlier.find_map(|routine| inlining.blamed(entry, Some(routine)));
        let figures = || Some(changes.figures_of(Owner::Routine(RoutineId(entry.routine?))));
        let cause = callee.map(|callee| callee.words(" is no longer inlined"));
        let lost = what_was_lost(losses, entry.also_in.is_empty(), changes, report);

        let finding = &mut report.findings[rank];
        finding.is_new = true;
        finding.cause = cause.or_else(|| causes::grown_driver(entry, &figures()?));
        finding.lost = lost;
        if let Some(loss) = losses.first() {
            name_the_copy(rank, RoutineId(loss.routines.after), report);
        }
    }
}

/// "It was vectorized 4 × 2", and where, if the loop has other copies or has moved.
fn what_was_lost(
    losses: &[Loss],
    is_only_copy: bool,
    changes: &Changes,
    report: &Report,
) -> Option<Phrase> {
    let first = losses.first()?;
    let later = |loss: &Loss| changes.pairs.bodies.partner(Side::Before, loss.routines.before);
    let phrase = Phrase::new(format!("It was {}", first.was));
    if is_only_copy && later(first) == Some(first.routines.after) {
        return Some(phrase);
    }
    let alike = losses.iter().filter(|loss| loss.was == first.was);
    let names = alike.map(|loss| match later(loss) {
        Some(routine) => report.mention(report.routines[routine].identity),
        None => Span::Code(changes.before.routines[loss.routines.before].name),
    });
    Some(phrase.words(" in ").list(names.unique()))
}

/// A finding names one of its copies. It is given the one that got worse, unless a profile chose,
/// or its words are about the function that the loop is written in.
fn name_the_copy(rank: usize, worse: RoutineId, report: &mut Report) {
    let finding = &report.findings[rank];
    let Some(named) = finding.routine.filter(|named| *named != worse && finding.share.is_none())
    else {
        return;
    };
    let is_instantiation = report.routine(named).place == report.routine(worse).place;
    let is_inlined = finding.title.0.contains(&Span::Words(", inlined into ".to_owned()));
    if !is_instantiation && !is_inlined {
        return;
    }
    let spans = [named, worse].map(|id| report.mention(report.routine(id).identity));
    let finding = &mut report.findings[rank];
    finding.anchor = Some(finding.anchor().into());
    finding.routine = Some(worse);
    finding.also_in.iter_mut().filter(|id| **id == worse).for_each(|id| *id = named);
    for span in
        std::iter::once(&mut finding.title).chain(&mut finding.reasons).flat_map(|it| &mut it.0)
    {
        if let Some(which) = spans.iter().position(|it| it == span) {
            *span = spans[1 - which].clone();
        }
    }
}
