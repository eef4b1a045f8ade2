//! One finding for each source loop that the vectorizer gave up on, with its reasons.

use foldhash::HashSet;
use itertools::Itertools;

use super::Survey;
use super::heat::Heat;

use super::measure::{self, Measurement};
use super::refusal::{Callee, Refusal};
use super::weight::Weight;
use crate::analyze::Report;
use crate::analyze::loops::{Obstacle, SourceLoop};
use crate::analyze::occurrence::{self, Occurrence};
use crate::analyze::profile::Reading;
use crate::model::{
    About, Cause, Fact, Finding, Identity, Language, Phrase, Place, Request, Severity, Span,
    Symptom, Toolchain,
};
use crate::support::text::counted;

pub const NAME: &str = "loop-not-vectorized";

/// With this many, or one that is harder than this, a loop is a note unless its records count it as hot.
const MANY_OBSTACLES: usize = 3;
const LEAST_CHANCE: f64 = 0.1;

pub(super) fn find(survey: &Survey) -> Vec<Finding> {
    let Survey { report, loops, heat } = survey;
    let forced = forced_loops(report);
    let findings = loops.iter().enumerate().filter_map(|(index, source_loop)| {
        let copies = &source_loop.refused;
        let mut said = finding(source_loop, copies, heat, report)?;
        said.source_loop = Some(index);
        // The pragma's own warning gives the same reasons.
        if copies[0].remark.place.is_some_and(|place| forced.contains(&place)) {
            (said.severity, said.has_remedy) = (Severity::Note, false);
        }
        let (measurements, nouns) = measurements(index, source_loop, report);
        let reword =
            |order: &[usize]| finding(source_loop, &measure::in_order(copies, order), heat, report);
        Some(measure::apply(said, copies, &measurements, nouns, report, reword))
    });
    findings.collect()
}

/// A loop's share includes the small callees that block it. The time in a large one is not the loop's to gain.
fn measurements(
    index: usize,
    source_loop: &SourceLoop,
    report: &Report,
) -> (Vec<Measurement>, measure::Nouns) {
    let of_copy = |copy: &Occurrence| {
        Measurement::of_loops(copy, &report.built.refused_loops(copy.id, index), report)
    };
    let mut measurements = source_loop.refused.iter().map(of_copy).collect_vec();
    let Some(profile) = report.matched_profile() else { return (measurements, measure::LOOP) };

    let mut nouns = measure::LOOP;
    let calls = source_loop.obstacles.iter().flat_map(|obstacle| &obstacle.refusals).copied();
    let calls = calls.unique_by(|call| (call.id, call.remark.place, call.remark.callee()));
    let small = calls.filter_map(|call| {
        let refusal = Refusal::of(call.remark)
            .filter(|refusal| refusal.inspect(call.routine, report).is_simple())?;
        Some((refusal.callee, call))
    });
    for (callee, calls) in small.into_group_map().into_iter().sorted_by_key(|(callee, _)| *callee) {
        // A profile of functions has one figure for all of a routine's calls.
        let readings = calls.iter().zip(profile.of_calls(&calls, callee, report));
        for (call, called) in readings.unique_by(|(call, called)| {
            (call.id, matches!(called, Reading::Exact(_)).then_some(call.remark.place))
        }) {
            let holder = source_loop.refused.iter().position(|copy| copy.id == call.id);
            if let Some(Measurement {
                reading: Reading::Exact(share) | Reading::Function(share),
                ..
            }) = holder.map(|index| &mut measurements[index])
                && called.value() > 0.0
            {
                *share += called.value();
                nouns = measure::Nouns("this loop and its callee", "function with callee");
            }
        }
    }
    (measurements, nouns)
}

/// The loops that a pragma wanted vectorized in vain.
fn forced_loops(report: &Report) -> HashSet<Place> {
    let remarks = report.routines.iter().flat_map(|routine| &routine.remarks);
    let failures = remarks.filter(|remark| remark.fact == Fact::PragmaIgnored(Request::Vectorize));
    failures.filter_map(|remark| remark.place).collect()
}

/// The sites of the calls that a loop's warning names.
pub fn blamed_calls(loops: &[SourceLoop], report: &Report) -> HashSet<Place> {
    let blocked = loops.iter().filter(|source_loop| {
        source_loop.has(Cause::Call)
            && is_warning(source_loop, &Weight::of(&source_loop.refused), report)
    });
    let refusals = blocked.flat_map(|blocked| &blocked.obstacles).flat_map(|call| &call.refusals);
    refusals.filter_map(|refusal| refusal.remark.place).collect()
}

/// The callees that block a loop, whether or not the compiler had their code.
pub fn blames(source_loop: &SourceLoop) -> Vec<Identity> {
    source_loop.blocking_calls().filter_map(|call| call.remark.callee()).collect()
}

/// Each obstacle with the compiler's words, then why the calls among them were not inlined.
pub fn reasons(source_loop: &SourceLoop, report: &Report) -> Vec<Phrase> {
    let place = source_loop.refused.first().and_then(|copy| copy.remark.place);
    let obstacles =
        source_loop.obstacles.iter().map(|why| why.summary(place, report).then(why.quote()));
    // Instantiations of one template that are refused alike are named once.
    let refusals = refusals(source_loop)
        .unique_by(|refusal| (report.names.plain(refusal.callee.symbol), refusal.why(None).0));
    let refusals = refusals.map(|refusal| refusal.why(Some(report.mention(refusal.callee))).0);
    obstacles.chain(refusals.take(2)).collect()
}

fn refusals<'r>(source_loop: &SourceLoop<'r>) -> impl Iterator<Item = Refusal<'r>> {
    source_loop.blocking_calls().filter_map(|call| Refusal::of(call.remark))
}

/// From 0 to 1. Inlining only frees a loop of a callee that is small and does nothing else.
fn chance(obstacle: &Obstacle, report: &Report) -> f64 {
    let of_calls = obstacle.refusals.iter().map(|call| {
        let callee = Refusal::of(call.remark).map(|refusal| refusal.inspect(call.routine, report));
        callee.filter(Callee::is_simple).map_or(0.05, |callee| 0.9 * callee.gain())
    });
    let first = obstacle.said[0];
    let is_rust = toolchain(&first).language == Language::Rust;
    let is_every_callee_known = obstacle.refusals.len() == obstacle.said.len();
    match obstacle.cause {
        // A log, and GCC's records, often leave the callee unknown.
        Cause::Call if obstacle.refusals.is_empty() && first.routine.opcodes.is_empty() => {
            LEAST_CHANCE
        }
        Cause::Call if is_every_callee_known => of_calls.fold(1.0, f64::min),
        Cause::Call => 0.05,
        // In Rust an early exit is mostly a bounds check. In other languages it is a search.
        Cause::EarlyExit if is_rust => 0.5,
        cause => cause.chance(),
    }
}

fn toolchain(copy: &Occurrence) -> Toolchain {
    Toolchain::of(copy.routine, copy.remark.place)
}

fn advice(obstacle: &Obstacle) -> Option<&'static str> {
    obstacle.cause.advice(toolchain(&obstacle.said[0]))
}

/// That of the hardest obstacle.
fn least_chance(source_loop: &SourceLoop, report: &Report) -> f64 {
    let chances = source_loop.obstacles.iter().map(|obstacle| chance(obstacle, report));
    chances.reduce(f64::min).unwrap_or(Cause::Unknown.chance())
}

/// Every obstacle must go. One may be a long shot, but a loop with two is serial by its nature.
fn has_remedy(source_loop: &SourceLoop, report: &Report) -> bool {
    let obstacles = &source_loop.obstacles;
    let long_shots = obstacles.iter().filter(|why| chance(why, report) <= LEAST_CHANCE).count();
    !obstacles.is_empty() && long_shots <= 1 && obstacles.iter().all(|why| advice(why).is_some())
}

fn is_warning(source_loop: &SourceLoop, weight: &Weight, report: &Report) -> bool {
    let is_gone = source_loop.refused.iter().all(|copy| source_loop.is_unrolled_away(copy.id));
    let is_within_reach = source_loop.obstacles.len() < MANY_OBSTACLES
        && least_chance(source_loop, report) >= LEAST_CHANCE;
    !is_gone
        && !source_loop.is_implicit
        && !source_loop.has(Cause::Disabled)
        && (is_within_reach || weight.is_hot)
}

/// `refused` are the loop's refused copies, with the one to name first.
fn finding(
    source_loop: &SourceLoop,
    refused: &[Occurrence],
    heat: &Heat,
    report: &Report,
) -> Option<Finding> {
    let SourceLoop { vectorized, obstacles, .. } = source_loop;
    let first = refused.first()?;
    let holder = first.written_in(report);
    let weight = Weight::of(refused);
    let is_warning = is_warning(source_loop, &weight, report);

    let mut title = first.loop_name(holder, report).words(" is not vectorized");
    if let ([_], Ok(refusal)) = (&obstacles[..], refusals(source_loop).exactly_one()) {
        title = title
            .words(", because ")
            .then(report.mention(refusal.callee))
            .words(" was not inlined");
    }
    let mut phrases = reasons(source_loop, report);
    if is_warning {
        phrases.extend(obstacles.iter().filter_map(advice).unique().take(2).map(Phrase::new));
    }
    if source_loop.is_implicit {
        phrases.insert(0, Phrase::new("The compiler wrote this loop itself"));
    }
    if let Some(place) = first.remark.place.filter(|_| first.is_from_library(report)) {
        phrases
            .push(Phrase::new("The loop is inlined from a library, at ").then(Span::Place(place)));
    }
    phrases.extend(occurrence::elsewhere(refused, report));
    if let Some(copy) = vectorized.first() {
        let variant = copy.routine.copy.map_or(String::new(), |label| format!(" ({label})"));
        let places = counted(vectorized.len(), "other place");
        let phrase = Phrase::new(format!("It is vectorized in {places}, such as in "));
        phrases.push(phrase.then(report.mention(copy.routine.identity)).words(variant));
    }

    let discount = if vectorized.is_empty() { 1.0 } else { 0.6 };
    let holder = holder.unwrap_or(first.routine.identity);
    let cause = obstacles.first().map_or(Cause::Unknown, |why| why.cause);
    Some(Finding {
        rule: NAME,
        severity: if is_warning { Severity::Warning } else { Severity::Note },
        routine: Some(first.id),
        also_in: occurrence::other_holders(refused),
        place: source_loop.place_of(first, report),
        title,
        reasons: phrases,
        weight: weight.amount,
        has_remedy: is_warning && has_remedy(source_loop, report),
        priority: discount * least_chance(source_loop, report) * heat.of_copies(refused)
            / obstacles.len().max(1) as f64,
        figure: (weight.figure)
            .or_else(|| (!obstacles.is_empty()).then(|| counted(obstacles.len(), "obstacle"))),
        about: Some(About::Loop { function: report.names.qualified(holder.symbol), cause }),
        symptoms: obstacles.iter().map(|why| Symptom::Obstacle(why.cause)).collect(),
        blames: blames(source_loop),
        section: Some(cause.section()),
        ..Finding::default()
    })
}
