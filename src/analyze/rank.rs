//! The order of findings. `content/guide/ranking.md` states it for users.

use foldhash::HashMap;
use itertools::Itertools;

use super::Report;
use super::profile::Measured;
use crate::model::{About, Finding, Identity, Measure, Scope, Severity};

/// How many findings the overview shows.
pub const FIX_FIRST: usize = 6;
/// With less of the run than this, nothing is worth fixing first.
pub const HOT_SHARE: f64 = 0.01;
/// How many of those one rule may take while another rule's warning waits.
const FROM_ONE_RULE: usize = 3;
/// What each further finding on one topic, and of one rule, keeps of its priority.
const TOPIC_DISCOUNT: f64 = 0.7;
const RULE_DISCOUNT: f64 = 0.93;
/// Findings further down are discounted alike.
const REPEATS: i32 = 20;
/// What the whole of a Julia run ranks as, beside findings that have only a count.
const EVENTS_IN_A_RUN: f64 = 1e8;
/// About the size of a box, so that a box and its bytes rank alike.
const BYTES_IN_AN_EVENT: f64 = 32.0;

#[derive(PartialEq)]
enum Evidence {
    Ran,
    /// The profile has samples in it, but few.
    Sampled,
    NotMeasured,
    NeverRan,
}

impl Evidence {
    fn rank(self) -> u8 {
        match self {
            Evidence::Ran => 0,
            Evidence::Sampled => 1,
            Evidence::NotMeasured => 2,
            Evidence::NeverRan => 3,
        }
    }
}

fn evidence(finding: &Finding) -> Evidence {
    match (finding.share, finding.weight) {
        (Some(_), _) if is_of_run(finding) => Evidence::Ran,
        (Some(share), _) if share.value > 0.0 => Evidence::Sampled,
        (Some(_), _) => Evidence::NeverRan,
        (None, Some(weight)) if weight.value > 0.0 => Evidence::Ran,
        (None, Some(_)) => Evidence::NeverRan,
        (None, None) => Evidence::NotMeasured,
    }
}

/// Its share is then of a Julia run, and not of the profile.
fn is_of_run(finding: &Finding) -> bool {
    matches!(finding.scope, Some(Scope::Run(_)))
}

fn hot_share(finding: &Finding) -> Option<f64> {
    finding
        .share
        .map(|share| share.value)
        .filter(|share| *share >= HOT_SHARE && !is_of_run(finding))
}

/// What lifts a finding above those that are not hot. It is never shown.
fn heat(finding: &Finding, profile: &Measured) -> Option<f64> {
    // A note about a call of a hot function says nothing about why that function is slow.
    let is_about_loop = matches!(finding.about, Some(About::Loop { .. }));
    // Spills that were measured to cost little are not lifted by their loop's other work.
    let may_matter =
        !finding.severity.is_note() && !matches!(finding.about, Some(About::SpillsInLoop));
    if !may_matter && !finding.has_remedy && !is_about_loop {
        return None;
    }
    // Without a binary, a loop that was inlined into a hot function has no share, but may be hot.
    let host = finding
        .routine
        .filter(|host| is_about_loop && finding.share.is_none() && !profile.is_located(*host));
    let of_host = host.map(|host| profile.of_routine(host)).filter(|share| *share >= HOT_SHARE);
    hot_share(finding).or(of_host)
}

pub fn is_worth_fixing(finding: &Finding) -> bool {
    finding.gain.is_some() || finding.has_remedy && hot_share(finding).is_some()
}

/// Counts and times have no common unit; a microsecond ranks as one event.
fn magnitude(finding: &Finding) -> f64 {
    if let Some(share) = finding.share {
        if !is_of_run(finding) {
            return share.value;
        }
        // Its count only orders the findings that have no sample.
        return share.value * EVENTS_IN_A_RUN + finding.weight.map_or(0.0, |it| it.value.ln_1p());
    }
    finding.weight.map_or(0.0, |weight| match weight.measure {
        Measure::Nanoseconds => weight.value / 1e3,
        // Profilers take about a thousand a second.
        Measure::Samples => weight.value * 1e3,
        Measure::Bytes if is_of_run(finding) => weight.value / BYTES_IN_AN_EVENT,
        _ => weight.value,
    })
}

pub fn sorted(mut findings: Vec<Finding>, report: &Report) -> Vec<Finding> {
    let is_library = |finding: &Finding| {
        // A fault in a hint is the module's, whoever wrote the function.
        let holder = finding.anchor.as_ref().map_or(finding.routine, |anchor| anchor.routine);
        finding.hint.is_none() && holder.is_some_and(|id| report.routine(id).library)
    };
    for finding in findings.iter_mut().filter(|finding| is_library(finding)) {
        (finding.severity, finding.has_remedy) = (Severity::Note, false);
    }
    let order = |finding: &Finding, [of_topic, of_rule]: [i32; 2]| {
        let magnitude = magnitude(finding) / f64::from(1 + of_topic);
        let discount =
            TOPIC_DISCOUNT.powi(of_topic.min(REPEATS)) * RULE_DISCOUNT.powi(of_rule.min(REPEATS));
        // Neither number is negative, so their bits sort as they do.
        let size =
            std::cmp::Reverse((magnitude.to_bits(), (finding.priority * discount).to_bits()));
        (
            finding.part_of.is_some(),
            finding.severity.rank(),
            is_library(finding),
            evidence(finding).rank(),
            size,
            finding.place,
        )
    };
    findings.sort_by_cached_key(|finding| order(finding, [0, 0]));
    let mut seen: HashMap<Topic, i32> = HashMap::default();
    let mut repeats = |topic| *seen.entry(topic).and_modify(|count| *count += 1).or_default();
    let orders = findings.iter().map(|finding| {
        let topics = topic(finding, report).map(|topic| [topic, Topic::Rule(finding.rule)]);
        order(finding, topics.map_or([0, 0], |topics| topics.map(&mut repeats)))
    });
    let orders = orders.collect_vec();
    let ranked = orders.into_iter().zip(findings).sorted_by(|(a, _), (b, _)| a.cmp(b));
    let mut findings: Vec<Finding> = ranked.map(|(_, finding)| finding).collect();
    if let Some(profile) = report.matched_profile() {
        // The sort is stable, so the findings that are not hot keep their order.
        findings.sort_by_key(|finding| {
            let heat = heat(finding, profile).map(f64::to_bits);
            let is_hot_note = heat.is_some() && finding.severity.is_note() && !finding.has_remedy;
            (!is_worth_fixing(finding), heat.is_none(), is_hot_note, std::cmp::Reverse(heat))
        });
    } else {
        share_the_top(&mut findings);
    }
    findings
}

/// What several findings may have in common, so that all but the first say less.
#[derive(PartialEq, Eq, Hash)]
enum Topic {
    Callee(Identity),
    RuleIn(&'static str, Identity),
    Rule(&'static str),
}

/// Only a CPU function's findings have one, and not those with a count or a share of their own.
fn topic(finding: &Finding, report: &Report) -> Option<Topic> {
    let routine = report.holder(finding)?;
    if !routine.is_on_cpu() || finding.share.is_some() {
        return None;
    }
    match (finding.weight, &finding.blames[..]) {
        (Some(_), _) => None,
        (None, [callee]) => Some(Topic::Callee(*callee)),
        (None, _) => Some(Topic::RuleIn(finding.rule, routine.identity)),
    }
}

fn share_the_top(findings: &mut [Finding]) {
    let mut taken: HashMap<&str, usize> = HashMap::default();
    for position in 0..FIX_FIRST.min(findings.len()) {
        // A measured share is never passed over for the sake of variety.
        let has_room = |finding: &Finding| {
            finding.share.is_some()
                || taken.get(finding.rule).is_none_or(|&count| count < FROM_ONE_RULE)
        };
        let mut deserving = findings[position..].iter().take_while(|finding| {
            !finding.severity.is_note()
                && finding.part_of.is_none()
                && evidence(finding) != Evidence::NeverRan
        });
        let next = deserving.position(has_room).unwrap_or(0);
        findings[position..=position + next].rotate_right(1);
        *taken.entry(findings[position].rule).or_default() += 1;
    }
}
