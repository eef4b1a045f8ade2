//! The order of findings. `content/guide/ranking.md` states it for users.

use foldhash::HashMap;

use super::Report;
use crate::model::{Finding, Measure, Severity};

/// How many findings the overview shows.
pub const FIX_FIRST: usize = 6;
/// How many of those one rule may take while another rule's warning waits.
const FROM_ONE_RULE: usize = 3;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    Ran,
    NotMeasured,
    NeverRan,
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
    findings.sort_by_cached_key(|finding| {
        // Neither number is negative, so their bits sort as they do.
        let size = std::cmp::Reverse((magnitude(finding).to_bits(), finding.priority.to_bits()));
        (finding.severity, is_library(finding), evidence(finding), size, finding.place)
    });
    share_the_top(&mut findings);
    findings
}

fn share_the_top(findings: &mut [Finding]) {
    let mut taken: HashMap<&str, usize> = HashMap::default();
    for position in 0..FIX_FIRST.min(findings.len()) {
        let has_room =
            |finding: &Finding| taken.get(finding.rule).is_none_or(|&count| count < FROM_ONE_RULE);
        let mut deserving = findings[position..].iter().take_while(|finding| {
            finding.severity < Severity::Note && evidence(finding) != Evidence::NeverRan
        });
        let next = deserving.position(has_room).unwrap_or(0);
        findings[position..=position + next].rotate_right(1);
        *taken.entry(findings[position].rule).or_default() += 1;
    }
}
