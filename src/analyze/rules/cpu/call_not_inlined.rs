//! One finding for each call in the source that the inliner refused.

use foldhash::HashSet;

use super::Survey;
use super::heat::Heat;
use super::loop_not_vectorized;
use super::refusal::Refusal;
use super::weight::Weight;
use crate::analyze::Report;
use crate::analyze::occurrence::{self, Occurrence, group_copies};
use crate::model::{About, CallKind, Finding, Phrase, Place, Quality, Routine, Severity};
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
        finding(&copies, heat, &blamed, report)
    });
    findings.collect()
}

fn has_own_code(routine: &Routine) -> bool {
    routine.metrics.iter().any(|(_, amount)| amount.quality != Quality::Sampled)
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
    let weight = Weight::of_call(copies, callee, report);

    let is_users = remark.place.is_none_or(|site| !report.is_library(site));
    let is_counted = weight.amount.is_some_and(|amount| amount.quality == Quality::Exact);
    let runs_often = weight.is_hot || is_in_loop && !is_counted;
    // The loop's own warning already says this.
    let is_blamed = remark.place.is_some_and(|site| blamed.contains(&site));
    let is_warning = is_fixable && is_users && runs_often && !body.is_large && !is_blamed;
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
        priority: 0.9 * body.gain() * likelihood * if is_fixable { 1.0 } else { 0.3 },
        figure: (weight.figure)
            .or(body.size.map(|size| format!("callee: {}", counted(size as u64, "instruction")))),
        about: Some(About::Name(report.names.qualified(callee.symbol))),
        blames: vec![callee],
        ..Finding::default()
    })
}
