//! FLOPs with callees. A function's count covers all its callers, so each gets a share.

use super::{CallGraph, subject};
use crate::model::graph::{self, Edge};
use crate::model::{Amount, Kind, Measure, Quality, Routine, Tree, Width};

/// perfsite's own names, and the patch's for where that is all there is.
const FALLBACKS: [(&str, &str); 3] = [
    ("flops", "ProfileFloatingPointOpCount"),
    ("flops", "FloatingPointOpProfileCount"),
    ("fp_bytes", "ProfileFloatingPointBytesMoved"),
];

pub fn add(routines: &mut [Routine], graph: &CallGraph) {
    routines.iter_mut().for_each(add_own);
    if routines.iter().all(|routine| routine.metrics.get("flops").is_none()) {
        return;
    }
    let (edges, is_split_evenly) = shares(routines, graph);
    let frames = |metric| {
        let functions: Vec<_> = routines
            .iter()
            .map(|routine| (subject(routine), routine.metrics.value(metric).unwrap_or(0.0)))
            .collect();
        graph::frames(&functions, &edges, 0.0)
    };
    let (flops, bytes) = (frames("flops"), frames("fp_bytes"));
    let qualities = qualities(routines, &edges);
    for (index, routine) in routines
        .iter_mut()
        .enumerate()
        .filter(|(_, routine)| routine.metrics.get("flops").is_some())
    {
        let quality = qualities[index];
        let amount =
            |value: f64, measure| Amount { value: value.round(), measure, quality, samples: None };
        routine.metrics.set("flops_inclusive", amount(flops[index].total, Measure::Count));
        if routine.metrics.get("fp_bytes").is_some() {
            routine.metrics.set("fp_bytes_inclusive", amount(bytes[index].total, Measure::Bytes));
        }
        let notes = [
            (!edges[index].is_empty()).then_some(
                "A callee's count covers all its callers, and each gets a share by its calls.",
            ),
            is_split_evenly[index]
                .then_some("Where calls were not counted, the call sites share evenly."),
            (quality == Quality::AtLeast)
                .then_some("Some callee is unknown or recursive, so the totals are lower bounds."),
        ];
        let note = Some(itertools::join(notes.into_iter().flatten(), " "));
        if flops[index].total > 0.0 {
            let position = if routine.kind == Kind::Kernel { 0 } else { routine.trees.len() };
            routine.trees.insert(
                position,
                Tree { quality, note, ..Tree::new(Width::Flops, flops[index].clone()) },
            );
        }
    }
}

fn add_own(routine: &mut Routine) {
    for (ours, patchs) in FALLBACKS {
        match (routine.metrics.get(ours), routine.metrics.get(patchs)) {
            (None, Some(amount)) => routine.metrics.set(ours, amount),
            (None, None) if routine.gpu.unknown.contains(&patchs.into()) => {
                routine.gpu.unknown.push(ours.into())
            }
            _ => {}
        }
    }
    if let (Some(flops), Some(bytes @ 1.0..)) =
        (routine.metrics.get("flops"), routine.metrics.value("fp_bytes"))
    {
        routine.metrics.set("flops_per_byte", Amount { value: flops.value / bytes, ..flops });
    }
}

/// Each edge with its share of the callee's runs, and for each routine whether a share below it
/// lacked counts.
fn shares(routines: &[Routine], graph: &CallGraph) -> (Vec<Vec<Edge>>, Vec<bool>) {
    let mut sites = vec![0u32; routines.len()];
    graph
        .edges
        .iter()
        .flatten()
        .filter_map(|edge| edge.callee.ok())
        .for_each(|callee| sites[callee] += 1);
    let mut is_split_evenly = vec![false; routines.len()];
    let edges = graph.edges.iter().zip(&graph.calls).enumerate().map(|(caller, (edges, calls))| {
        let edges = edges.iter().zip(calls).map(|(edge, call)| {
            let Ok(callee) = edge.callee else { return Edge { ..*edge } };
            let counted = call
                .as_ref()
                .and_then(|call| call.amount)
                .zip(routines[callee].metrics.value("entry_count"));
            is_split_evenly[caller] |= counted.is_none() && sites[callee] > 1;
            let times = counted.map_or(1.0 / f64::from(sites[callee]), |(calls, entries)| {
                (calls.value / entries.max(1.0)).min(1.0)
            });
            Edge { callee: edge.callee, times, guessed: times < 1.0 }
        });
        edges.collect()
    });
    let edges: Vec<Vec<Edge>> = edges.collect();
    for caller in graph::cycles(&edges).into_iter().flatten() {
        is_split_evenly[caller] |= edges[caller]
            .iter()
            .any(|edge| edge.callee.is_ok_and(|callee| is_split_evenly[callee]));
    }
    (edges, is_split_evenly)
}

/// A total that lacks a part is a lower bound, and one with a share in it is an estimate.
fn qualities(routines: &[Routine], edges: &[Vec<Edge>]) -> Vec<Quality> {
    let mut qualities: Vec<Option<Quality>> = vec![None; routines.len()];
    for index in graph::cycles(edges).into_iter().flatten() {
        let below = edges[index].iter().map(|edge| {
            match edge.callee.ok().and_then(|callee| qualities[callee]) {
                Some(Quality::Exact) if edge.guessed => Quality::Estimated,
                quality => quality.unwrap_or(Quality::AtLeast),
            }
        });
        let own =
            routines[index].metrics.get("flops").map_or(Quality::AtLeast, |flops| flops.quality);
        qualities[index] =
            below.chain([own]).max_by_key(|quality| (*quality == Quality::AtLeast, *quality));
    }
    qualities.into_iter().flatten().collect()
}
