//! One finding for each call in the source that the inliner refused.

use foldhash::HashSet;

use super::Survey;
use super::heat::Heat;
use super::loop_not_vectorized;
use super::measure::{self, Measurement, Nouns};
use super::refusal::Refusal;
use super::weight::Weight;
use crate::analyze::Report;
use crate::analyze::occurrence::{self, Occurrence, group_copies};
use crate::model::{About, CallKind, Finding, Phrase, Place, Routine, Severity};
use crate::support::text::counted;

pub const NAME: &str = "call-not-inlined";

pub(super) fn find(survey: &Survey) -> Vec<Finding> {
    let Survey { report, loops, heat } = survey;
    let mut inlined = HashSet::default();
    for (id, routine) in report.routines() {
        let calls = routine.calls.iter().filter(|call| call.kind == CallKind::Inlined);
        for (site, callee) in
            calls.filter_map(|call| Some((call.site, call.callee.routine()?.symbol)))
        {
            inlined.extend([(Some(id), site, callee), (None, site, callee)]);
        }
    }
    let blamed = loop_not_vectorized::blamed_calls(loops, report);
    // The instantiations of a template share their declaration.
    let groups = group_copies(report, |_, remark| {
        let callee = Refusal::of(remark).and(remark.message.arg("Callee"))?;
        Some(callee.place.ok_or(callee.value))
    });
    let findings = groups.filter_map(|mut copies| {
        // A refusal can be overturned later, in the same function or in one that it is inlined into.
        copies.retain(|copy| {
            let judge =
                (has_own_code(copy.routine) || copy.remark.place.is_none()).then_some(copy.id);
            Refusal::of(copy.remark).is_some_and(|refusal| {
                !inlined.contains(&(judge, copy.remark.place, refusal.callee.symbol))
            })
        });
        let said = finding(&copies, heat, &blamed, report)?;
        let Some(profile) = report.matched_profile() else { return Some(said) };
        let readings = profile.of_calls(&copies, said.blames[0], report);
        let measurements: Vec<_> =
            readings.into_iter().map(|reading| Measurement { reading, place: None }).collect();
        let reword =
            |order: &[usize]| finding(&measure::in_order(&copies, order), heat, &blamed, report);
        Some(measure::apply(
            said,
            &copies,
            &measurements,
            Nouns("this call", "callee"),
            report,
            reword,
        ))
    });
    findings.collect()
}

fn has_own_code(routine: &Routine) -> bool {
    !routine.metrics.is_empty()
}

fn finding(
    copies: &[Occurrence],
    heat: &Heat,
    blamed: &HashSet<Place>,
    report: &Report,
) -> Option<Finding> {
    let Occurrence { id, routine, remark } = *copies.first()?;
    let refusal = Refusal::of(remark)?;
    let callee = refusal.callee;
    let body = refusal.inspect(routine, report);
    let in_loops: Vec<Occurrence> =
        copies.iter().copied().filter(|copy| heat.part_of_loop(copy) > 0.0).collect();
    let is_in_loop = !in_loops.is_empty();
    let (reason, is_fixable) = refusal.why(None);
    let weight = Weight::of(copies);

    let is_users = remark.place.is_none_or(|site| !report.is_library(site));
    let runs_often = weight.is_hot || is_in_loop && weight.amount.is_none();
    // The loop's own warning already says this.
    let is_blamed = remark.place.is_some_and(|site| blamed.contains(&site));
    let may_help = is_fixable && is_users && !body.is_large && !is_blamed;
    let is_warning = may_help && runs_often;
    // Inlining pays in the copies that are in a loop, and costs space in all of them.
    let share =
        in_loops.iter().map(|copy| heat.part_of_loop(copy)).sum::<f64>() / copies.len() as f64;
    let likelihood =
        heat.of_copies(if is_in_loop { &in_loops } else { copies }) * (0.1 + 0.9 * share);
    let is_first_in_loop = heat.part_of_loop(&copies[0]) > 0.0;
    let copy_in_loop = in_loops.first().filter(|_| !is_first_in_loop).map(|copy| {
        Phrase::new("Its copy in ")
            .then(report.mention(copy.routine.identity))
            .words(" is in a loop")
    });
    let title = Phrase::default().then(report.mention(callee)).words(" is not inlined into ");
    let title = title.then(report.mention(routine.identity));
    Some(Finding {
        rule: NAME,
        severity: if is_warning { Severity::Warning } else { Severity::Note },
        routine: Some(id),
        also_in: occurrence::other_holders(copies),
        place: remark.place,
        title: if is_first_in_loop { title.words(", in a loop") } else { title },
        reasons: [reason]
            .into_iter()
            .chain(copy_in_loop)
            .chain(occurrence::elsewhere(copies, report))
            .collect(),
        weight: weight.amount,
        // The time of a callee that loops or calls is in its work, and inlining does not save that.
        has_remedy: may_help && body.is_simple(),
        priority: 0.9 * body.gain() * likelihood * if is_fixable { 1.0 } else { 0.3 },
        figure: (weight.figure)
            .or(body.size.map(|size| format!("callee: {}", counted(size as u64, "instruction")))),
        about: Some(About::Name(report.names.qualified(callee.symbol))),
        blames: vec![callee],
        section: Some(refusal.section()),
        ..Finding::default()
    })
}
