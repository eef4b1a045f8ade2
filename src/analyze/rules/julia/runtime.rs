//! What a run as a whole loses to the garbage collector and to locks.

use super::{FEW, many, methods};
use crate::analyze::copies::FindingCost;
use crate::analyze::rules::{Comparing, Find, RestsOn, Rule};
use crate::analyze::{Evidence, Program};
use crate::model::{Amount, Finding, Metric, Phrase, Run, Scope, Severity, Span};

pub const GC_SHARE: Rule = Rule {
    name: "high-gc-share",
    tag: "GC",
    revision: 2,
    find: Find::InRecords(gc_share),
    cost: |finding, evidence| cost_of(Metric::GcTime, finding, evidence),
    // The collector's time varies severalfold between recordings, and the garbage does not.
    comparing: Comparing { rests_on: RestsOn::Total(Metric::AllocBytes), ..Comparing::USUAL },
};
pub const LOCK_CONTENTION: Rule = Rule {
    name: "lock-contention",
    tag: "locks",
    revision: 1,
    find: Find::InRecords(lock_contention),
    comparing: Comparing { rests_on: RestsOn::Total(Metric::LockConflicts), ..Comparing::USUAL },
    ..Rule::USUAL
};

const LARGE_PERCENT: f64 = 10.0;
/// Shorter times are not reported: a single collection can take this long in any run.
const LEAST_NANOSECONDS: f64 = 20e6;
/// The mean of a repeated workload is reported if this many collections went into it.
const LEAST_COLLECTIONS: u64 = 10;

/// A time and its percentage of the run, if that is worth a finding.
pub fn large_share(run: &Run, counter: Metric) -> Option<(Amount, f64)> {
    let time = run.metrics.get(counter)?;
    let percent =
        100.0 * time.value / run.metrics.value(Metric::WallTime).filter(|wall| *wall > 0.0)?;
    let is_certain = time.value >= LEAST_NANOSECONDS || time.samples >= Some(LEAST_COLLECTIONS);
    (percent >= LARGE_PERCENT && is_certain).then_some((time, percent))
}

/// Of a finding about a whole run, whose time is in `counter`.
pub fn cost_of(counter: Metric, finding: &Finding, evidence: Evidence) -> Option<FindingCost> {
    let (None, Some(Scope::Run(index))) = (finding.routine, finding.scope) else { return None };
    let (_, percent) = large_share(&evidence.program.runs[index], counter)?;
    Some(FindingCost::exact(percent / 100.0))
}

fn gc_share(program: &Program) -> Vec<Finding> {
    let findings = program.runs.iter().enumerate().filter_map(|(index, run)| {
        let (time, percent) = large_share(run, Metric::GcTime)?;
        let of_run = methods(program).filter(|(.., method)| method.run == Some(run.path));
        let lines =
            of_run.flat_map(|(_, routine, method)| super::allocations_by_line(routine, method));
        let sites = lines.filter_map(|(site, made)| {
            Some((
                (made.first()?.holder, site),
                made.iter().map(|it| it.bytes).reduce(Amount::plus)?,
            ))
        });
        let most =
            sites.max_by(|a, b| a.1.value.total_cmp(&b.1.value)).map(|((method, site), bytes)| {
                let unsampled = run.metrics.get(Metric::AllocUnsampledBytes);
                let doubt =
                    unsampled.map(|it| format!("No sample caught {it} of the run. Of the rest, "));
                let phrase = doubt
                    .map_or_else(Phrase::default, Phrase::new)
                    .then(program.mention(method))
                    .words(format!(" allocates most, {bytes}"));
                site.into_iter()
                    .fold(phrase, |phrase, site| phrase.words(", at ").then(Span::Place(site)))
            });
        let total = run
            .metrics
            .get(Metric::AllocBytes)
            .map(|bytes| Phrase::new(format!("The run allocates {bytes}")));
        Some(Finding {
            rule: GC_SHARE.name,
            scope: Some(Scope::Run(index)),
            title: Phrase::new(format!("Garbage collection takes {percent:.0}% of the run")),
            reasons: most.into_iter().chain(total).collect(),
            weight: Some(Box::new(time)),
            figure: Some(time.to_string()),
            ..Finding::default()
        })
    });
    findings.collect()
}

fn lock_contention(program: &Program) -> Vec<Finding> {
    let findings = program.runs.iter().enumerate().filter_map(|(index, run)| {
        let conflicts =
            run.metrics.get(Metric::LockConflicts).filter(|conflicts| conflicts.value > 0.0)?;
        Some(Finding {
            rule: LOCK_CONTENTION.name,
            severity: if conflicts.value < FEW { Severity::Note } else { Severity::Warning },
            scope: Some(Scope::Run(index)),
            title: Phrase::new("Tasks wait for a lock that another holds"),
            reasons: vec![
                Phrase::new("Julia counts the conflicts of ")
                    .code("ReentrantLock")
                    .words(", and not which lock it was or how long the wait"),
            ],
            weight: Some(Box::new(conflicts)),
            figure: Some(many(conflicts, "conflict", "conflicts")),
            ..Finding::default()
        })
    });
    findings.collect()
}
