//! Reads version 1 of a site's baseline data. The fields that only served its way of matching are
//! passed over.

use serde::Deserialize;
use ustr::Ustr;

use super::mirror::{Context, Stored};
use super::revisions;
use super::summary::{self, Loop, Profile, Revisions, Scope};
use crate::analyze::summary::{
    FindingEntry, HiddenBy, InputEntry, Optimization, RoutineEntry, Summary,
};
use crate::model::{Problem, ProblemKind, Topic};

#[derive(Deserialize)]
struct Baseline {
    rules: Option<Revisions>,
    readers: Option<Revisions>,
    inputs: Vec<Ustr>,
    damaged: Vec<Ustr>,
    #[serde(default)]
    outdated: Vec<Ustr>,
    #[serde(default)]
    unrecorded: Vec<Ustr>,
    compilers: Vec<Ustr>,
    opcodes: Vec<Ustr>,
    scopes: Vec<Scope>,
    routines: Vec<Routine>,
    findings: Vec<Finding>,
    loops: Option<Vec<Loop>>,
    profile: Option<Profile>,
}

#[derive(Deserialize)]
struct Routine {
    #[serde(flatten)]
    common: summary::Routine,
    #[serde(default)]
    is_unoptimized: bool,
}

#[derive(Deserialize)]
struct Finding {
    #[serde(flatten)]
    common: summary::Finding,
    about: Option<Ustr>,
    #[serde(default)]
    is_accepted: bool,
}

pub fn read_baseline(json: &str) -> serde_json::Result<Summary> {
    let baseline: Baseline = serde_json::from_str(json)?;
    let context = &Context::unchanged();
    let mut problems = Vec::new();
    for (paths, kind) in [
        (baseline.damaged, ProblemKind::Damaged),
        (baseline.outdated, ProblemKind::Outdated),
        (baseline.unrecorded, ProblemKind::Unrecorded),
    ] {
        problems.extend(paths.into_iter().map(|path| Problem::new(path, kind, kind.name())));
    }
    let input = |path| InputEntry { path, ..InputEntry::default() };
    Ok(Summary {
        build: Default::default(),
        rules: baseline.rules.map_or_else(revisions::first_rules, revisions::restore),
        readers: baseline.readers.map_or_else(revisions::first_readers, revisions::restore),
        inputs: baseline.inputs.into_iter().map(input).collect(),
        problems,
        compilers: baseline.compilers,
        opcodes: baseline.opcodes,
        callees: Vec::new(),
        scopes: baseline.scopes.restore(context),
        routines: baseline.routines.into_iter().map(|it| it.restore(context)).collect(),
        loops: baseline.loops.unwrap_or_default().restore(context),
        findings: baseline.findings.into_iter().map(|it| it.restore(context)).collect(),
        costs: baseline.profile.restore(context),
        workloads: Vec::new(),
    })
}

impl Routine {
    fn restore(self, context: &Context) -> RoutineEntry {
        let optimization = if self.is_unoptimized { Optimization::Off } else { Optimization::On };
        RoutineEntry { optimization, ..self.common.restore(context) }
    }
}

impl Finding {
    fn restore(self, context: &Context) -> FindingEntry {
        FindingEntry {
            topic: self.about.map(|about| topic(&self.common.rule, about)).unwrap_or_default(),
            hidden_by: self.is_accepted.then_some(HiddenBy::Comment),
            ..self.common.restore(context)
        }
    }
}

/// Version 1 has the name and the detail as one text.
fn topic(rule: &str, about: Ustr) -> Topic {
    match (rule, about.rsplit_once(": ")) {
        ("loop-not-vectorized" | "pragma-ignored", Some((name, detail))) => {
            Topic { name: Some(name.into()), detail: Some(detail.into()) }
        }
        ("register-spills" | "large-stack-frame", _) => Topic { name: None, detail: Some(about) },
        ("dynamic-dispatch", _) if about == "entered" => Topic { name: None, detail: Some(about) },
        _ => Topic { name: Some(about), detail: None },
    }
}
