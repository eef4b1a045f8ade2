//! Chooses the findings to try, and ranks by what came of trying them.

use itertools::Itertools;

use super::{Report, loops, rank, rules};
use crate::model::{Finding, OrderedMap, Phrase, Proposal, Remedy, Trial, TriedFinding};

/// With less of the run than this, no gain could be told from noise.
const LEAST_SHARE: f64 = 0.005;

/// Each distinct remedy of the `top` findings with the largest shares, and the findings that offer it.
/// Only the remedies that `applies` accepts count.
pub fn candidates(
    report: &Report,
    top: usize,
    applies: &mut dyn FnMut(Proposal) -> bool,
) -> Vec<(Proposal, Vec<TriedFinding>)> {
    let loops = loops::all(report);
    let weighed =
        report.findings.iter().filter_map(|finding| Some((finding, share(finding, report)?)));
    let hottest = weighed
        .filter(|(_, share)| *share >= LEAST_SHARE)
        .sorted_by(|(_, a), (_, b)| b.total_cmp(a));

    let mut candidates: OrderedMap<Remedy, (Proposal, Vec<TriedFinding>)> = OrderedMap::default();
    let mut room = top;
    for (finding, _) in hottest {
        let routine = report.holder(finding).map(|it| report.names.qualified(it.identity.symbol));
        let known = candidates.len();
        for proposal in rules::remedies(finding, &loops, report) {
            // A finding whose remedies are all tried anyway takes no room.
            if candidates.contains_key(&proposal.remedy) || room > 0 && applies(proposal) {
                let (_, findings) =
                    candidates.entry(proposal.remedy).or_insert((proposal, Vec::new()));
                findings.push(TriedFinding::of(finding, routine));
            }
        }
        room -= usize::from(candidates.len() > known);
    }
    candidates.into_values().collect()
}

/// Without call stacks, a call may have no share. Its callee's then stands in.
fn share(finding: &Finding, report: &Report) -> Option<f64> {
    let of_callee = || {
        let callee = report.find(*finding.blames.first()?, report.holder(finding))?;
        Some(report.matched_profile()?.of_routine(callee))
    };
    finding.share.map(|share| share.value).or_else(of_callee)
}

/// Gives each finding its trials. Those with a gain move to the front, and those that were tried in
/// vain move behind all that still has promise.
pub fn rerank(mut findings: Vec<Finding>, trials: &[Trial]) -> Vec<Finding> {
    if trials.is_empty() {
        return findings;
    }
    for finding in &mut findings {
        let is_of_it = |trial: &Trial| trial.findings.iter().any(|tried| tried.is(finding));
        finding.trials = trials.iter().positions(is_of_it).collect();
        finding.tried = finding.trials.iter().map(|index| sentence(&trials[*index])).collect();
    }
    // One remedy may be offered at many calls, and is listed first only for the best of them.
    for (index, trial) in trials.iter().enumerate() {
        let lead = findings.iter_mut().find(|finding| finding.trials.contains(&index));
        if let Some(lead) = lead {
            lead.gain = lead.gain.into_iter().chain(trial.gain()).reduce(f64::min);
        }
    }
    let is_in_vain = |finding: &Finding| {
        let tried = || finding.trials.iter().map(|index| &trials[*index]);
        tried().any(Trial::is_in_vain) && tried().all(|trial| trial.gain().is_none())
    };
    let has_promise =
        |finding: &Finding| !finding.severity.is_note() || rank::is_worth_fixing(finding);
    let promising = findings.iter().rposition(has_promise).map_or(0, |last| last + 1);
    findings[..promising].sort_by_key(is_in_vain);
    findings.sort_by(|a, b| a.gain.unwrap_or(0.0).total_cmp(&b.gain.unwrap_or(0.0)));
    for finding in &mut findings {
        finding.has_remedy &= !is_in_vain(finding);
    }
    findings
}

fn sentence(trial: &Trial) -> Phrase {
    let lead = if trial.is_stale { "Tried before the source changed: " } else { "Tried: " };
    Phrase::new(lead).and(trial.title()).words(format!(" → {}", trial.headline()))
}
