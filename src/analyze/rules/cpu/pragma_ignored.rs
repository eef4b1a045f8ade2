//! One finding for each loop pragma that the compiler could not carry out.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::Survey;
use super::loop_not_vectorized;
use super::weight::Weight;
use crate::analyze::Report;
use crate::analyze::rules::{Copy, copies, group_copies};
use crate::model::{Finding, Outcome, Phrase, Place, Remark, Span};

pub const NAME: &str = "pragma-ignored";

const VECTORIZED: &str = "vectorized";

/// What the pragma asked for. The unroller refuses some counts without a `Failure`.
fn request(remark: &Remark) -> Option<&'static str> {
    if remark.outcome != Outcome::Missed {
        return None;
    }
    Some(match remark.name.as_str() {
        "FailedRequestedVectorization" => VECTORIZED,
        "FailedRequestedInterleaving" => "interleaved",
        "FailedRequestedDistribution" => "distributed",
        "FailedRequestedUnrollAndJamming" => "unrolled and jammed",
        "FailedRequestedUnrolling" => "unrolled",
        name if remark.pass == "loop-unroll" && name.contains("Directed") => "unrolled",
        _ if remark.pass == "transform-warning" => "transformed",
        _ => return None,
    })
}

/// The loops that a pragma wanted vectorized in vain.
pub fn forced_loops(report: &Report) -> HashSet<Place> {
    let remarks = report.routines.iter().flat_map(|routine| &routine.remarks);
    remarks
        .filter(|remark| request(remark) == Some(VECTORIZED))
        .filter_map(|remark| remark.place)
        .collect()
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
    let findings = groups.iter().filter_map(|copies| {
        let first = copies.first()?;
        let request = request(first.remark)?;
        let source_loop =
            refused.get(&(first.id, first.remark.place)).filter(|_| request == VECTORIZED);
        let mut reasons = match source_loop {
            Some(source_loop) => loop_not_vectorized::reasons(source_loop, report),
            None => Vec::new(),
        };
        if reasons.is_empty() {
            reasons.push(compilers_reason(copies));
        }
        reasons.extend(copies::elsewhere(copies, report));
        let holder = first.written_in(report);
        let weight = Weight::of_code(copies, holder, &[], report);
        let written_in = report.names.qualified(holder.unwrap_or(first.routine.identity).symbol);
        Some(Finding {
            rule: NAME,
            routine: Some(first.id),
            also_in: copies::other_holders(copies),
            place: first.users_place(std::iter::empty(), report),
            title: first
                .loop_name(holder, report)
                .words(format!(" is not {request} as its pragma asks")),
            reasons,
            weight: weight.amount,
            // Whoever wrote the pragma knew that the loop matters.
            priority: if first.is_from_library(report) { 0.3 } else { 0.9 },
            figure: weight.figure,
            about: Some(format!("{written_in}: {request}").into()),
            blames: source_loop
                .map(|blocked| loop_not_vectorized::blames(blocked))
                .unwrap_or_default(),
            ..Finding::default()
        })
    });
    findings.collect()
}

/// The `Failure` itself only says that it failed, so another pass's words are better.
fn compilers_reason(copies: &[Copy]) -> Phrase {
    let Copy { routine, remark, .. } = copies[0];
    let is_about_distribution = |other: &&Remark| {
        other.outcome == Outcome::Info
            && other.place == remark.place
            && other.message.text().starts_with("loop not distributed")
    };
    let reason = match request(remark) {
        Some("distributed") => routine.remarks.iter().find(is_about_distribution),
        _ => copies.iter().map(|copy| copy.remark).find(|other| other.kind != "Failure"),
    };
    let words = reason.unwrap_or(remark).message.text();
    Phrase::new("The compiler could not do it")
        .then(Span::Quote(words.trim_end_matches('.').to_owned()))
}
