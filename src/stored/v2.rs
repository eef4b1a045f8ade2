//! Version 2 of a site's baseline data, which is one object. These types are the format: never rename
//! or remove a field or a variant, and give any new field a default.

use std::io::{self, Write};

use ustr::Ustr;

use super::ledger::Workload;
use super::v1::Problem;
use super::v1::compilation::Compilation;
use super::v1::mirror::{Context, Stored, stored_struct};
use super::v1::summary::{Finding, Loop, Profile, Revisions, Routine, Scope};
use crate::analyze::summary::{self, Summary};
use crate::support::git;

stored_struct!(Baseline for Summary {
    commit: Option<Commit>,
    rules: Revisions,
    readers: Revisions,
    inputs: Vec<Input>,
    problems: Vec<Problem>,
    compilers: Vec<Ustr>,
    opcodes: Vec<Ustr>,
    callees: Vec<Ustr>,
    scopes: Vec<Scope>,
    routines: Vec<Routine>,
    loops: Vec<Loop>,
    findings: Vec<Finding>,
    costs: Option<Profile>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    workloads: Vec<Workload>,
});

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
    #[serde(default, skip_serializing_if = "Compilation::is_unknown")]
    compilation: Compilation,
});

/// Typed IR and machine code are written only `with_source`.
pub fn write_baseline(summary: &Summary, with_source: bool, out: impl Write) -> io::Result<()> {
    let mut baseline = Baseline::store(summary);
    if !with_source {
        baseline.routines.iter_mut().for_each(|routine| routine.ir.clear());
        baseline.workloads.iter_mut().for_each(Workload::withhold_machine_code);
    }
    Ok(serde_json::to_writer(out, &baseline)?)
}

pub fn read_baseline(json: &str) -> serde_json::Result<Summary> {
    Ok(serde_json::from_str::<Baseline>(json)?.restore(&Context::unchanged()))
}
