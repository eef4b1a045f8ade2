//! Version 2 of a site's baseline data, which is one object. These types are the format: never rename
//! or remove a field or a variant, and give any new field a default.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use ustr::Ustr;

use super::ledger::Workload;
use super::v1::Problem;
use super::v1::compilation::Compilation;
use super::v1::mirror::{Context, OneByOne, Stored, stored_struct};
use super::v1::summary::{Finding, Loop, Profile, Revisions, Routine, Scope};
use crate::analyze::summary::{self, Build, Summary};
use crate::support::git;

#[derive(Serialize, Deserialize)]
pub struct Baseline<Loops = Vec<Loop>, Findings = Vec<Finding>> {
    commit: Option<Commit>,
    #[serde(skip_serializing_if = "Option::is_none")]
    label: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_release: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    has_changes: Option<bool>,
    rules: Revisions,
    readers: Revisions,
    inputs: Vec<Input>,
    problems: Vec<Problem>,
    compilers: Vec<Ustr>,
    opcodes: Vec<Ustr>,
    callees: Vec<Ustr>,
    scopes: Vec<Scope>,
    routines: Vec<Routine>,
    loops: Loops,
    findings: Findings,
    costs: Option<Profile>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    workloads: Vec<Workload>,
    /// It has a version of its own, so it is parsed apart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub history: Option<Box<RawValue>>,
}

impl Stored<Summary> for Baseline {
    fn store(summary: &Summary) -> Self {
        Baseline::with_lists(
            summary,
            Stored::store(&summary.loops),
            Stored::store(&summary.findings),
        )
    }

    fn restore(self, context: &Context) -> Summary {
        let Baseline { commit, label, is_release, has_changes, .. } = self;
        Summary {
            build: Build { commit: commit.restore(context), label, is_release, has_changes },
            rules: self.rules.restore(context),
            readers: self.readers.restore(context),
            inputs: self.inputs.restore(context),
            problems: self.problems.restore(context),
            compilers: self.compilers.restore(context),
            opcodes: self.opcodes.restore(context),
            callees: self.callees.restore(context),
            scopes: self.scopes.restore(context),
            routines: self.routines.restore(context),
            loops: self.loops.restore(context),
            findings: self.findings.restore(context),
            costs: self.costs.restore(context),
            workloads: self.workloads.restore(context),
        }
    }
}

stored_struct!(Commit for git::Commit {
    id: String,
    time: i64,
});

stored_struct!(Input for summary::InputEntry {
    path: Ustr,
    format: Option<Ustr>,
    is_gccs: bool,
    is_empty: bool,
    names_every_function: bool,
    undescribed: Option<Vec<Ustr>>,
    switched_off: Vec<Ustr>,
    #[serde(skip_serializing_if = "Option::is_none")]
    code_bytes: Option<u64>,
    #[serde(default, skip_serializing_if = "Compilation::is_unknown")]
    compilation: Compilation,
});

/// For writing only. Its longest lists are converted as they are written.
pub fn borrowing(summary: &Summary) -> Baseline<impl Serialize, impl Serialize> {
    let loops = OneByOne::<_, Loop>::new(&summary.loops);
    let findings = OneByOne::<_, Finding>::new(&summary.findings);
    Baseline::with_lists(summary, loops, findings)
}

impl<Loops, Findings> Baseline<Loops, Findings> {
    fn with_lists(summary: &Summary, loops: Loops, findings: Findings) -> Self {
        let Build { commit, label, is_release, has_changes } = summary.build.clone();
        Baseline {
            commit: Stored::store(&commit),
            label,
            is_release,
            has_changes,
            rules: Stored::store(&summary.rules),
            readers: Stored::store(&summary.readers),
            inputs: Stored::store(&summary.inputs),
            problems: Stored::store(&summary.problems),
            compilers: Stored::store(&summary.compilers),
            opcodes: Stored::store(&summary.opcodes),
            callees: Stored::store(&summary.callees),
            scopes: Stored::store(&summary.scopes),
            routines: Stored::store(&summary.routines),
            loops,
            findings,
            costs: Stored::store(&summary.costs),
            workloads: Stored::store(&summary.workloads),
            history: None,
        }
    }

    /// Takes out typed IR and machine code.
    pub fn withhold_source(&mut self) {
        self.routines.iter_mut().for_each(|routine| routine.ir.clear());
        self.workloads.iter_mut().for_each(Workload::withhold_machine_code);
    }

    /// Takes out the compiler's own words, which may quote the source.
    pub fn withhold_quotes(&mut self) {
        self.workloads.iter_mut().for_each(Workload::withhold_verdicts);
    }
}
