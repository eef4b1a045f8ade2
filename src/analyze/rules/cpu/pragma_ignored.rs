//! One finding for each loop pragma that the compiler could not carry out.

use foldhash::HashMap;
use itertools::Itertools;

use super::Survey;
use super::loop_not_vectorized;
use super::measure::{self, Measurement};
use super::weight::Weight;

use crate::analyze::occurrence::{self, Occurrence, group_copies};
use crate::model::{About, Fact, Finding, Phrase, Remark, Request, Span};

pub const NAME: &str = "pragma-ignored";

fn request(remark: &Remark) -> Option<Request> {
    if let Fact::PragmaIgnored(request) = remark.fact { Some(request) } else { None }
}

/// Completes "The loop is not".
fn words(request: Request) -> &'static str {
    match request {
        Request::Vectorize => "vectorized",
        Request::Interleave => "interleaved",
        Request::Distribute => "distributed",
        Request::UnrollAndJam => "unrolled and jammed",
        Request::Unroll => "unrolled",
        Request::Other => "transformed",
    }
}

pub(super) fn find(survey: &Survey) -> Vec<Finding> {
    let Survey { report, loops, .. } = survey;
    let groups = group_copies(report, |_, remark| request(remark)).collect_vec();
    let mut refused = HashMap::default();
    for source_loop in loops.iter().filter(|_| !groups.is_empty()) {
        refused.extend(
            source_loop.refused.iter().map(|copy| ((copy.id, copy.remark.place), source_loop)),
        );
    }
    let finding = |copies: &[Occurrence]| {
        let first = copies.first()?;
        let request = request(first.remark)?;
        let source_loop =
            refused.get(&(first.id, first.remark.place)).filter(|_| request == Request::Vectorize);
        let mut reasons = match source_loop {
            Some(source_loop) => loop_not_vectorized::reasons(source_loop, report),
            None => Vec::new(),
        };
        if reasons.is_empty() {
            reasons.push(compilers_reason(copies));
        }
        reasons.extend(occurrence::elsewhere(copies, report));
        let holder = first.written_in(report);
        let weight = Weight::of(copies);
        let written_in = report.names.qualified(holder.unwrap_or(first.routine.identity).symbol);
        Some(Finding {
            rule: NAME,
            routine: Some(first.id),
            also_in: occurrence::other_holders(copies),
            place: first.users_place(std::iter::empty(), report),
            title: first
                .loop_name(holder, report)
                .words(format!(" is not {} as its pragma asks", words(request))),
            reasons,
            weight: weight.amount,
            has_remedy: !first.is_from_library(report),
            // Whoever wrote the pragma knew that the loop matters.
            priority: if first.is_from_library(report) { 0.3 } else { 0.9 },
            figure: weight.figure,
            about: Some(About::Pragma { function: written_in, request }),
            blames: source_loop
                .map(|blocked| loop_not_vectorized::blames(blocked))
                .unwrap_or_default(),
            ..Finding::default()
        })
    };
    let findings = groups.iter().filter_map(|copies| {
        let measured = |copy: &Occurrence| {
            let loops = copy.remark.place.map(|place| report.built.loops_at(copy.id, place));
            Measurement::of_loops(copy, &loops.unwrap_or_default()[..], report)
        };
        let measurements = copies.iter().map(measured).collect_vec();
        let reword = |order: &[usize]| finding(&measure::in_order(copies, order));
        Some(measure::apply(finding(copies)?, copies, &measurements, measure::LOOP, report, reword))
    });
    findings.collect()
}

/// The `Failure` itself only says that it failed, so another pass's words are better.
fn compilers_reason(copies: &[Occurrence]) -> Phrase {
    let Occurrence { routine, remark, .. } = copies[0];
    let is_about_distribution =
        |other: &&Remark| other.place == remark.place && other.says_why_not_distributed();
    let reason = match request(remark) {
        Some(Request::Distribute) => routine.remarks.iter().find(is_about_distribution),
        _ => copies.iter().map(|copy| copy.remark).find(|other| !other.is_bare_failure()),
    };
    let words = reason.unwrap_or(remark).message.text();
    Phrase::new("The compiler could not do it")
        .then(Span::Quote(words.trim_end_matches('.').to_owned()))
}
