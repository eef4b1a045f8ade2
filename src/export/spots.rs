//! The `workloads` and the `spots` of the JSON export.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;
use ustr::Ustr;

use crate::analyze::{Report, spots};
use crate::model::{Phrase, RoutineId, Timing};

#[derive(Serialize)]
pub struct Workload {
    name: Ustr,
    cpu_ns: u64,
    wall_ns: u64,
    peak_bytes: u64,
    instructions: Option<u64>,
    runs: usize,
}

#[derive(Serialize)]
pub struct Spot {
    kind: &'static str,
    routine: Ustr,
    file: Option<Ustr>,
    line: Option<u32>,
    share: f64,
    entries: Option<u64>,
    count: Option<u64>,
    limit: Option<&'static str>,
    callers: Vec<Caller>,
    title: String,
    message: String,
    verdict: Option<String>,
    advice: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    also_in: Vec<Ustr>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    workloads: BTreeMap<&'static str, f64>,
}

#[derive(Serialize)]
struct Caller {
    routine: Ustr,
    file: Ustr,
    line: u32,
    share: f64,
    count: Option<u64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    estimated: bool,
}

pub fn workloads(report: &Report) -> Option<Vec<Workload>> {
    let all = report.workloads().iter().map(|workload| Workload {
        name: workload.name,
        cpu_ns: workload.median(Timing::cpu_ns),
        wall_ns: workload.median(|run| run.wall_ns),
        peak_bytes: workload.median(|run| run.peak_bytes),
        instructions: workload.instructions,
        runs: workload.timings.len(),
    });
    Some(all.collect_vec()).filter(|all| !all.is_empty())
}

pub fn all(report: &Report) -> Option<Vec<Spot>> {
    report.costs().map(|_| report.spots.iter().map(|spot| one(spot, report)).collect())
}

fn one(spot: &spots::Spot, report: &Report) -> Spot {
    let name = |id: RoutineId| report.names.qualified(report.routine(id).identity.symbol);
    let sentence = |phrase: &Phrase| format!("{phrase}.");
    let callers = spot.callers.iter().map(|caller| Caller {
        routine: name(caller.routine),
        file: caller.place.file,
        line: caller.place.line,
        share: caller.share.min(spot.share),
        count: caller.count,
        estimated: caller.is_estimated,
    });
    let in_workloads = report.workloads().iter().zip(&spot.in_workloads);
    Spot {
        kind: spot.kind.name(),
        routine: name(spot.routine()),
        file: spot.place.map(|place| place.file),
        line: spot.place.map(|place| place.line),
        share: spot.share,
        entries: spot.entries,
        count: spot.count,
        limit: spot.limit.map(|limit| limit.name()),
        callers: callers.collect(),
        title: spot.title.to_string(),
        message: spot.facts.iter().map(sentence).join(" "),
        verdict: report.verdict_at(spot).map(Phrase::to_string),
        advice: spot.advice.as_ref().map(sentence),
        also_in: spot.routines[1..].iter().copied().map(name).collect(),
        workloads: in_workloads
            .filter_map(|(it, share)| Some((it.name.as_str(), (*share)?)))
            .collect(),
    }
}
