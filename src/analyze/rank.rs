//! The order of findings. `content/guide/ranking.md` states it for users.

use foldhash::HashMap;
use itertools::Itertools;

use super::Report;
use crate::model::{Finding, Identity, Measure, Quality, Severity};

/// How many findings the overview shows.
pub const FIX_FIRST: usize = 6;
/// How many of those one rule may take while another rule's warning waits.
const FROM_ONE_RULE: usize = 3;
/// What each further finding on one topic, and of one rule, keeps of its priority.
const TOPIC_DISCOUNT: f64 = 0.7;
const RULE_DISCOUNT: f64 = 0.93;
/// Findings further down are discounted alike.
const REPEATS: i32 = 20;

#[derive(PartialEq)]
enum Evidence {
    Ran,
    NotMeasured,
    NeverRan,
}

impl Evidence {
    fn rank(self) -> u8 {
        match self {
            Evidence::Ran => 0,
            Evidence::NotMeasured => 1,
            Evidence::NeverRan => 2,
        }
    }
}

fn evidence(finding: &Finding) -> Evidence {
    match finding.weight {
        Some(weight) if weight.value > 0.0 => Evidence::Ran,
        Some(_) => Evidence::NeverRan,
        None => Evidence::NotMeasured,
    }
}

/// Counts and times have no common unit; a microsecond ranks as one event.
fn magnitude(finding: &Finding) -> f64 {
    finding.weight.map_or(0.0, |weight| match weight.measure {
        Measure::Nanoseconds => weight.value / 1e3,
        // Profilers take about a thousand a second.
        Measure::Samples => weight.value * 1e3,
        _ => weight.value,
    })
}

pub fn sorted(mut findings: Vec<Finding>, report: &Report) -> Vec<Finding> {
    let is_library = |finding: &Finding| {
        // A fault in a hint is the module's, whoever wrote the function.
        finding.hint.is_none() && report.holder(finding).is_some_and(|routine| routine.library)
    };
    for finding in findings.iter_mut().filter(|finding| is_library(finding)) {
        finding.severity = Severity::Note;
    }
    let order = |finding: &Finding, [of_topic, of_rule]: [i32; 2]| {
        let magnitude = magnitude(finding) / f64::from(1 + of_topic);
        let discount =
            TOPIC_DISCOUNT.powi(of_topic.min(REPEATS)) * RULE_DISCOUNT.powi(of_rule.min(REPEATS));
        // Neither number is negative, so their bits sort as they do.
        let size =
            std::cmp::Reverse((magnitude.to_bits(), (finding.priority * discount).to_bits()));
        (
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
    share_the_top(&mut findings);
    findings
}

/// What several findings may have in common, so that all but the first say less.
#[derive(PartialEq, Eq, Hash)]
enum Topic {
    /// A profile gives all findings of a function the same samples.
    Samples(Identity),
    Callee(Identity),
    RuleIn(&'static str, Identity),
    Rule(&'static str),
}

/// Only a CPU function's findings have one, and not those with a count of their own.
fn topic(finding: &Finding, report: &Report) -> Option<Topic> {
    let routine = report.holder(finding)?;
    if !routine.is_on_cpu() {
        return None;
    }
    match (finding.weight, &finding.blames[..]) {
        (Some(weight), _) if weight.quality == Quality::Sampled => {
            Some(Topic::Samples(routine.identity))
        }
        (Some(_), _) => None,
        (None, [callee]) => Some(Topic::Callee(*callee)),
        (None, _) => Some(Topic::RuleIn(finding.rule, routine.identity)),
    }
}

fn share_the_top(findings: &mut [Finding]) {
    let mut taken: HashMap<&str, usize> = HashMap::default();
    for position in 0..FIX_FIRST.min(findings.len()) {
        let has_room =
            |finding: &Finding| taken.get(finding.rule).is_none_or(|&count| count < FROM_ONE_RULE);
        let mut deserving = findings[position..].iter().take_while(|finding| {
            !finding.severity.is_note() && evidence(finding) != Evidence::NeverRan
        });
        let next = deserving.position(has_room).unwrap_or(0);
        findings[position..=position + next].rotate_right(1);
        *taken.entry(findings[position].rule).or_default() += 1;
    }
}
