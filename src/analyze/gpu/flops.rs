//! Totals each function's FLOPs with those of its callees. A callee's count covers the calls from
//! all its callers, so each caller gets a share of it.

use super::{CallGraph, subject};
use crate::model::graph::{self, Edge};
use crate::model::{Amount, Family, Kind, Measure, Metric, Quality, Routine, Tree, Width};

/// Pairs of a metric and its fallback, which LLVM's FLOP-counting patch (PR 110586) reports.
const FALLBACKS: [(Metric, Metric); 3] = [
    (Metric::Flops, Metric::PatchFlops),
    (Metric::Flops, Metric::EarlyPatchFlops),
    (Metric::FpBytes, Metric::PatchFpBytes),
];

pub fn add(routines: &mut [Routine], graph: &CallGraph) {
    routines.iter_mut().for_each(add_own);
    if routines.iter().all(|routine| !routine.metrics.has(Metric::Flops)) {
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
    let (flops, bytes) = (frames(Metric::Flops), frames(Metric::FpBytes));
    let qualities = qualities(routines, &edges, &graph.cycles);
    for (index, routine) in
        routines.iter_mut().enumerate().filter(|(_, routine)| routine.metrics.has(Metric::Flops))
    {
        let quality = qualities[index];
        let amount = |value: f64, measure| Amount {
            value: value.round(),
            measure,
            quality,
            samples: None,
            error: None,
        };
        routine.metrics.set(Metric::FlopsInclusive, amount(flops[index].total, Measure::Count));
        if routine.metrics.has(Metric::FpBytes) {
            routine
                .metrics
                .set(Metric::FpBytesInclusive, amount(bytes[index].total, Measure::Bytes));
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
        let note = Some(itertools::join(notes.into_iter().flatten(), " ").into());
        if flops[index].total > 0.0 {
            let position = if routine.kind() == Kind::Kernel { 0 } else { routine.trees.len() };
            routine.trees.insert(
                position,
                Tree { quality, note, ..Tree::new(Width::Flops, flops[index].clone()) },
            );
        }
    }
}

fn add_own(routine: &mut Routine) {
    let Routine { metrics, family: Family::Gpu(gpu), .. } = routine else { return };
    for (ours, patchs) in FALLBACKS {
        match (metrics.get(ours), metrics.get(patchs)) {
            (None, Some(amount)) => metrics.set(ours, amount),
            (None, None) if gpu.unknown.contains(&patchs) => gpu.unknown.push(ours),
            _ => {}
        }
    }
    if gpu.unknown.contains(&Metric::Flops) {
        gpu.unknown.push(Metric::FlopsInclusive);
    }
    if let (Some(flops), Some(bytes @ 1.0..)) =
        (routine.metrics.get(Metric::Flops), routine.metrics.value(Metric::FpBytes))
    {
        routine.metrics.set(Metric::FlopsPerByte, Amount { value: flops.value / bytes, ..flops });
    }
}

/// How a function, or a cycle of them, is called from outside.
#[derive(Clone, Copy)]
struct Entrances {
    sites: u32,
    /// `None` if some site was not counted.
    calls: Option<f64>,
    is_recursive: bool,
}

/// The cycle of each routine, and the entrances of each cycle.
fn entrances(graph: &CallGraph) -> (Vec<usize>, Vec<Entrances>) {
    let mut cycle_of = vec![0; graph.edges.len()];
    for (cycle, members) in graph.cycles.iter().enumerate() {
        members.iter().for_each(|&member| cycle_of[member] = cycle);
    }
    let mut entrances =
        vec![Entrances { sites: 0, calls: Some(0.0), is_recursive: false }; graph.cycles.len()];
    for (caller, (edges, calls)) in graph.edges.iter().zip(&graph.calls).enumerate() {
        for (edge, call) in edges.iter().zip(calls) {
            let Ok(callee) = edge.callee else { continue };
            let entered = &mut entrances[cycle_of[callee]];
            if cycle_of[caller] == cycle_of[callee] {
                entered.is_recursive = true;
            } else {
                let amount = call.as_ref().and_then(|call| call.amount);
                entered.calls = entered.calls.zip(amount).map(|(sum, more)| sum + more.value);
                entered.sites += 1;
            }
        }
    }
    (cycle_of, entrances)
}

/// Weighs each edge by its share of the callee's runs. Also returns, for each routine, whether a
/// share in it or its callees had to be split evenly for lack of call counts.
fn shares(routines: &[Routine], graph: &CallGraph) -> (Vec<Vec<Edge>>, Vec<bool>) {
    let (cycle_of, entrances) = entrances(graph);
    let mut is_split_evenly = vec![false; routines.len()];
    let edges = graph.edges.iter().zip(&graph.calls).enumerate().map(|(caller, (edges, calls))| {
        let edges = edges.iter().zip(calls).map(|(edge, call)| {
            let Ok(callee) = edge.callee else { return Edge { ..*edge } };
            let Entrances { sites, calls, is_recursive } = entrances[cycle_of[callee]];
            // A recursive function's entry count includes its calls to itself, so divide by the
            // calls from outside the cycle instead.
            let enters_cycle = is_recursive && cycle_of[caller] != cycle_of[callee];
            let runs = if enters_cycle {
                calls
            } else {
                routines[callee].metrics.value(Metric::EntryCount)
            };
            let counted = call.as_ref().and_then(|call| call.amount).zip(runs);
            is_split_evenly[caller] |= counted.is_none() && sites > 1;
            let times = counted.map_or(1.0 / f64::from(sites.max(1)), |(calls, runs)| {
                (calls.value / runs.max(1.0)).min(1.0)
            });
            Edge { callee: edge.callee, times, guessed: times < 1.0 }
        });
        edges.collect()
    });
    let edges: Vec<Vec<Edge>> = edges.collect();
    for &caller in graph.cycles.iter().flatten() {
        is_split_evenly[caller] |= edges[caller]
            .iter()
            .any(|edge| edge.callee.is_ok_and(|callee| is_split_evenly[callee]));
    }
    (edges, is_split_evenly)
}

/// A total that lacks a part is a lower bound, and one with a share in it is an estimate.
fn qualities(routines: &[Routine], edges: &[Vec<Edge>], cycles: &[Vec<usize>]) -> Vec<Quality> {
    let mut qualities: Vec<Option<Quality>> = vec![None; routines.len()];
    for &index in cycles.iter().flatten() {
        let below = edges[index].iter().map(|edge| {
            match edge.callee.ok().and_then(|callee| qualities[callee]) {
                Some(Quality::Exact) if edge.guessed => Quality::Estimated,
                quality => quality.unwrap_or(Quality::AtLeast),
            }
        });
        let own = routines[index]
            .metrics
            .get(Metric::Flops)
            .map_or(Quality::AtLeast, |flops| flops.quality);
        let is_lower_bound =
            own == Quality::AtLeast || below.clone().any(|part| part == Quality::AtLeast);
        qualities[index] =
            Some(if is_lower_bound { Quality::AtLeast } else { below.fold(own, Quality::weaker) });
    }
    qualities.into_iter().flatten().collect()
}
