//! What a comparison needs of each workload.

use ustr::Ustr;

use crate::analyze::Evidence;
use crate::analyze::ledger::{self, Ledger};
use crate::analyze::loops::SourceLoop;
use crate::model::{Conditions, Finding, Profile, Timing};

pub struct WorkloadEntry {
    /// `None` for the counts of a profile that `--profile` named. That has no timings either.
    pub name: Option<Ustr>,
    pub timings: Vec<Timing>,
    pub conditions: Conditions,
    /// `None` if they were not counted.
    pub instructions: Option<u64>,
    pub ledger: Option<Ledger>,
}

impl WorkloadEntry {
    /// `findings` are in the order of the summary's.
    pub fn all(
        profile: &Profile,
        findings: &[&Finding],
        loops: &[SourceLoop],
        evidence: Evidence,
    ) -> Vec<Self> {
        let ledger = |counts| ledger::of(counts, profile, findings, loops, evidence);
        if profile.workloads.is_empty() {
            let unnamed = ledger(&profile.counts).map(|ledger| WorkloadEntry {
                name: None,
                timings: Vec::new(),
                conditions: Conditions::default(),
                instructions: Some(profile.counts.executed()),
                ledger: Some(ledger),
            });
            return Vec::from_iter(unnamed);
        }
        let entries = profile.workloads.iter().map(|workload| WorkloadEntry {
            name: Some(workload.name),
            timings: workload.timings.clone(),
            conditions: workload.conditions,
            instructions: workload.instructions,
            ledger: ledger(profile.counts_of(workload)),
        });
        entries.collect()
    }

    /// Whether both are of one `perfsite run`. No two runs take the same times.
    pub fn is_same_measurement(&self, other: &WorkloadEntry) -> bool {
        !self.timings.is_empty() && self.timings == other.timings
    }

    /// Whether both have one name, and are not known to have run different commands.
    pub fn is_same_as(&self, other: &WorkloadEntry) -> bool {
        let commands = self.conditions.command.zip(other.conditions.command);
        self.name == other.name && commands.is_none_or(|(own, others)| own == others)
    }
}
