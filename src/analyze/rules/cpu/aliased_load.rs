//! One finding for each loop that loads a value again and again, since a store may change it.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::Survey;
use super::heat::Heat;
use super::measure::{self, Measurement};
use super::weight::Weight;
use crate::analyze::Report;
use crate::analyze::loops::SourceLoop;
use crate::analyze::loops::reloads::{self, Reload};
use crate::analyze::occurrence::{self, Occurrence};
use crate::model::{About, Cause, Finding, OrderedMap, Phrase, Place, RoutineId, Severity, Span};
use crate::support::text::counted;

pub const NAME: &str = "aliased-load";

/// No record says where a loop ends. What is further from its start is taken to be outside it.
const LOOP_LINES: u32 = 20;
/// In a longer loop, a load is a small part of the work.
const SHORT_LOOP_LINES: u32 = 8;

pub(super) fn find(survey: &Survey) -> Vec<Finding> {
    let Survey { report, loops, heat } = survey;
    let mut starts: OrderedMap<RoutineId, Vec<(Place, usize)>> = OrderedMap::default();
    for (index, source_loop) in loops.iter().enumerate() {
        for copy in source_loop.refused.iter().chain(&source_loop.vectorized) {
            starts
                .entry(copy.id)
                .or_default()
                .extend(copy.remark.place.map(|place| (place, index)));
        }
    }
    let mut by_loop: HashMap<usize, Vec<(RoutineId, Reload)>> = HashMap::default();
    for (id, mut starts) in starts {
        starts.sort_unstable();
        let loop_of = |place: Place| {
            let before = starts.partition_point(|(start, _)| *start <= place);
            let (start, index) = starts[before.checked_sub(1)?];
            (start.file == place.file && place.line - start.line <= LOOP_LINES).then_some(index)
        };
        if !starts.iter().any(|(_, index)| is_candidate(&loops[*index])) {
            continue;
        }
        for reload in reloads::of(report.routine(id)) {
            if let Some(index) = loop_of(reload.load)
                && loop_of(reload.store) == Some(index)
                && is_candidate(&loops[index])
                && !report.is_library(reload.load)
            {
                by_loop.entry(index).or_default().push((id, reload));
            }
        }
    }
    let findings = loops.iter().enumerate().filter_map(|(index, source_loop)| {
        let reloads = by_loop.get(&index)?;
        let holders: HashSet<RoutineId> = reloads.iter().map(|(id, _)| *id).collect();
        let copies = source_loop
            .refused
            .iter()
            .copied()
            .filter(|copy| holders.contains(&copy.id))
            .collect_vec();
        let said = finding(source_loop, &copies, reloads, heat, report)?;
        let said = Finding { source_loop: Some(index), ..said };
        let measurements =
            copies.iter().map(|copy| measurement(copy, index, reloads, report)).collect_vec();
        let reword = |order: &[usize]| {
            finding(source_loop, &measure::in_order(&copies, order), reloads, heat, report)
        };
        Some(measure::apply(said, &copies, &measurements, measure::LOOP, report, reword))
    });
    findings.collect()
}

/// The records only guess that a load is in the loop. If the built loop lacks it, it has no share.
fn measurement(
    copy: &Occurrence,
    source_loop: usize,
    reloads: &[(RoutineId, Reload)],
    report: &Report,
) -> Measurement {
    let mut loops = report.built.refused_loops(copy.id, source_loop);
    let loads = reloads.iter().filter(|(id, _)| *id == copy.id).map(|(_, reload)| reload.load);
    let with_load =
        loads.flat_map(|load| report.built.loops_with(copy.id, load, |_| true)).collect_vec();
    loops.retain(|index| with_load.contains(index));
    Measurement { place: None, ..Measurement::of_loops(copy, &loops, report) }
}

/// A call costs more than a load, and a load that stops the vectorizer is in that rule's finding.
fn is_candidate(source_loop: &SourceLoop) -> bool {
    source_loop.vectorized.is_empty()
        && !source_loop.has(Cause::Call)
        && !source_loop.has(Cause::Reload)
}

fn finding(
    source_loop: &SourceLoop,
    copies: &[Occurrence],
    reloads: &[(RoutineId, Reload)],
    heat: &Heat,
    report: &Report,
) -> Option<Finding> {
    let first = copies.first()?;
    let loads = reloads.iter().map(|(_, reload)| reload.load).sorted().dedup().collect_vec();
    let stores = reloads.iter().map(|(_, reload)| reload.store).sorted().dedup().collect_vec();
    let lines =
        loads.iter().chain(&stores).map(|place| place.line).max()? - first.remark.place?.line;

    let holder = first.written_in(report);
    let said = reloads.iter().map(|&(id, Reload { remark, .. })| Occurrence {
        id,
        routine: report.routine(id),
        remark,
    });
    let weight = Weight::of(&said.collect_vec());
    let places = |places: &[Place]| places.iter().copied().map(Span::Place).collect_vec();
    let reason = Phrase::new("What is loaded at ").list(places(&loads));
    let reason = reason.words(" may be changed by the store at ").list(places(&stores));
    let advice = Phrase::new("If it never is, keep the value in a local variable during the loop");
    let title = format!(" repeats {} from a fixed address", counted(loads.len(), "load"));
    let is_warning = (lines <= SHORT_LOOP_LINES || weight.is_hot) && !source_loop.is_implicit;
    // A list or a search is bound by its own loads.
    let is_counted = !source_loop.has(Cause::NoCounter) && !source_loop.has(Cause::EarlyExit);
    Some(Finding {
        rule: NAME,
        severity: if is_warning { Severity::Warning } else { Severity::Note },
        routine: Some(first.id),
        also_in: occurrence::other_holders(copies),
        place: Some(loads[0]),
        title: first.loop_name(holder, report).words(title),
        reasons: [reason, advice]
            .into_iter()
            .chain(occurrence::elsewhere(copies, report))
            .collect(),
        weight: weight.amount,
        has_remedy: is_warning,
        priority: (0.4 + 0.1 * loads.len().min(3) as f64)
            * heat.of_copies(copies)
            * if is_counted { 1.0 } else { 0.6 }
            / (1.0 + f64::from(lines) / f64::from(LOOP_LINES)),
        figure: weight.figure,
        about: Some(About::Name(
            report.names.qualified(holder.unwrap_or(first.routine.identity).symbol),
        )),
        ..Finding::default()
    })
}
