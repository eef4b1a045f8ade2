//! Finds the line that asks for the same code to run more or less often.

use itertools::Itertools;

use super::ledgers::{self, Callee, FunctionId, Ledgers, RegionId};
use crate::analyze::compare::side::{Both, Side};
use crate::analyze::ledger::CallEntry;
use crate::model::{OrderedMap, Place, openmp};

/// Loops and calls are followed up this far.
const STEPS: usize = 64;
/// The code around a loop or a call explains its change if it changed by this part of as much.
const EXPLAINING_PART: f64 = 0.5;
/// A line's calls explain a change only if their cost changed by this part of what any line's did.
const COSTLY_PART: f64 = 0.1;

/// A line, with the build that it is of.
pub type Line = (Side, Place);

pub struct Asker {
    pub function: FunctionId,
    pub line: Line,
    pub is_loop: bool,
    /// The loop's iterations, or the line's calls.
    pub runs: Both<f64>,
    /// For a loop, the call in it that leads to the place.
    pub through: Option<Line>,
    /// For a line of calls, the blocks that make them.
    blocks: Both<Vec<usize>>,
}

impl Asker {
    fn of_calls(function: FunctionId, line: Line, calls: &Both<Vec<&CallEntry>>) -> Self {
        let runs = Both::of(|side| ledgers::count(&calls[side]));
        let blocks = Both::of(|side| calls[side].iter().map(|call| call.block).unique().collect());
        Asker { function, line, is_loop: false, runs, through: None, blocks }
    }
}

/// The outermost loop or call above a region that changed as it did. The code around that runs as
/// often as before.
pub fn of_region(region: RegionId, ledgers: &Ledgers) -> Option<Asker> {
    climb(region, None, ledgers)
}

/// Whether a region is called or started more or less often, and does not only iterate longer.
pub fn is_asked_from_above(region: RegionId, ledgers: &Ledgers) -> bool {
    let is_started_so = |(own, around): (Asker, Vec<RegionId>)| {
        around.iter().any(|outer| explains(ledgers.runs(*outer), own.runs))
    };
    !ledgers.regions[region].is_loop || of_loop(region, None, ledgers).is_some_and(is_started_so)
}

/// The same as [`of_region`], for a function's calls of a library.
pub fn of_library(
    function: FunctionId,
    calls: &Both<Vec<&CallEntry>>,
    ledgers: &Ledgers,
) -> Option<Asker> {
    let own = Asker::of_calls(function, changed_line(calls, ledgers)?, calls);
    let runs = own.runs;
    let side = Side::with_more(runs.growth());
    let around = ledgers.region_of(side, calls[side].first()?.block);
    if explains(ledgers.runs(around), runs) { climb(around, Some(own), ledgers) } else { Some(own) }
}

fn climb(mut region: RegionId, mut asker: Option<Asker>, ledgers: &Ledgers) -> Option<Asker> {
    let mut visited: Vec<RegionId> = Vec::new();
    while visited.len() < STEPS {
        let step = match visited.iter().position(|it| *it == region) {
            // The loops of one line are one region, so a region may lie inside itself.
            Some(start) if visited[start..].iter().all(|it| ledgers.regions[*it].is_loop) => break,
            // Functions that call each other only pass a change on, so none of their lines is the answer.
            Some(start) => {
                asker = None;
                let circle = &visited[start..];
                let mut functions = circle.iter().filter(|it| !ledgers.regions[**it].is_loop);
                functions.find_map(|function| of_calls(*function, circle, ledgers))
            }
            None if ledgers.regions[region].is_loop => of_loop(region, asker.as_ref(), ledgers),
            None => of_calls(region, &[region], ledgers),
        };
        visited.push(region);
        let Some((found, around)) = step else { break };
        let around = around.into_iter().find(|outer| explains(ledgers.runs(*outer), found.runs));
        asker = Some(found);
        let Some(outer) = around else { break };
        region = outer;
    }
    asker
}

/// From 0 to 1 for growth, and from 0 to -1 otherwise.
fn relative(runs: Both<f64>) -> f64 {
    runs.growth() / runs.before.max(runs.after).max(1.0)
}

fn explains(outer: Both<f64>, inner: Both<f64>) -> bool {
    relative(inner) != 0.0 && relative(outer) / relative(inner) >= EXPLAINING_PART
}

/// The loop itself, and the regions that its copies are in.
fn of_loop(
    region: RegionId,
    below: Option<&Asker>,
    ledgers: &Ledgers,
) -> Option<(Asker, Vec<RegionId>)> {
    let (function, runs) = (ledgers.regions[region].owner, iterations(region, below, ledgers));
    let line = Both::of(|side| ledgers.place_of_loop(region, side)).latest()?;
    let side = Side::with_more(runs.growth());
    let around = ledgers.blocks(region, side).filter_map(|block| block.outer);
    // The loops of a nest may all have one line, and are then one region.
    let around = around.map(|block| ledgers.region_of(side, block));
    let around = around.filter(|outer| *outer != region).collect();
    let through =
        below.and_then(|below| if below.is_loop { below.through } else { Some(below.line) });
    Some((Asker { function, line, is_loop: true, runs, through, blocks: Both::default() }, around))
}

/// A line may also have other loops, such as an inlined library's. Only those with the calls count.
fn iterations(region: RegionId, below: Option<&Asker>, ledgers: &Ledgers) -> Both<f64> {
    let with_calls = Both::of(|side| {
        let blocks = below.iter().flat_map(|calls| &calls.blocks[side]);
        let own = blocks.filter(|block| ledgers.region_of(side, **block) == region);
        own.map(|block| ledgers.sides[side].blocks[*block].runs as f64).sum1::<f64>()
    });
    with_calls.zip().unwrap_or_else(|| ledgers.runs(region))
}

/// The calls of a function that changed most, and the region that makes them. Those from `passed_over`
/// do not count.
fn of_calls(
    region: RegionId,
    passed_over: &[RegionId],
    ledgers: &Ledgers,
) -> Option<(Asker, Vec<RegionId>)> {
    let sign = ledgers.runs(region).growth().signum();
    let mut by_region: OrderedMap<(FunctionId, RegionId), Both<Vec<&CallEntry>>> =
        OrderedMap::default();
    let owner = ledgers.regions[region].owner;
    // A function's parallel regions are called by the runtime, whenever the function asks it to.
    let starts = ledgers.calls.iter().filter(|((caller, callee), _)| {
        *caller == owner && matches!(callee, Callee::Library(name) if openmp::starts_a_region(name))
    });
    let all = ledgers.calls_of(owner).chain(starts.map(|(_, calls)| (owner, calls)));
    for ((caller, calls), side) in all.cartesian_product(Side::BOTH) {
        for call in &calls[side] {
            let around = ledgers.region_of(side, call.block);
            if !passed_over.contains(&around) {
                by_region.entry((caller, around)).or_default()[side].push(call);
            }
        }
    }
    let counts = |calls: &Both<Vec<&CallEntry>>| Both::of(|side| ledgers::count(&calls[side]));
    let along = |calls| sign * counts(calls).growth();
    // Many cheap calls are not why one costly call takes longer.
    let cost = |calls: &Both<Vec<&CallEntry>>| {
        let counted = |side: Side| calls[side].iter().filter(|call| call.count.is_some());
        sign * Both::of(|side| counted(side).map(|call| call.cost as f64).sum::<f64>()).growth()
    };
    let least = COSTLY_PART * by_region.values().map(cost).fold(0.0, f64::max);
    let costly = by_region.iter().filter(|(_, calls)| least == 0.0 || cost(calls) >= least);
    let ((function, around), calls) = costly.max_by(|a, b| along(a.1).total_cmp(&along(b.1)))?;
    let line = changed_line(calls, ledgers).filter(|_| along(calls) > 0.0)?;
    Some((Asker::of_calls(*function, line, calls), vec![*around]))
}

/// Of a caller's lines, the costliest that has no like in the other build.
pub fn changed_line(calls: &Both<Vec<&CallEntry>>, ledgers: &Ledgers) -> Option<Line> {
    let is_gone = calls.after.len() < calls.before.len();
    let side = if is_gone { Side::Before } else { Side::After };
    Some((side, ledgers.place_of_call(side, changed_call(calls, side)?)))
}

/// Of one build's calls, the costliest that has no like in the other, or else the costliest.
pub fn changed_call<'l>(calls: &Both<Vec<&'l CallEntry>>, side: Side) -> Option<&'l CallEntry> {
    let is_changed =
        |call: &&CallEntry| calls[side.other()].iter().all(|other| other.cost != call.cost);
    calls[side].iter().copied().find_or_first(is_changed)
}

/// The nearest caller of a function that was edited, with its line that leads there.
pub fn edited_caller(
    mut function: FunctionId,
    sign: f64,
    ledgers: &Ledgers,
) -> Option<(FunctionId, Line)> {
    let mut visited = Vec::new();
    while visited.len() < STEPS {
        visited.push(function);
        let along = |calls: &Both<Vec<&CallEntry>>| {
            sign * Both::of(|side| ledgers::cost(&calls[side])).growth()
        };
        let by_growth =
            |a: &(FunctionId, _), b: &(FunctionId, _)| along(a.1).total_cmp(&along(b.1));
        let (mut caller, mut calls) = ledgers.calls_of(function).max_by(by_growth)?;
        // The way up may be a circle, and then goes on from outside that.
        if let Some(start) = visited.iter().position(|it| *it == caller) {
            let into_circle = visited[start..].iter().flat_map(|it| ledgers.calls_of(*it));
            (caller, calls) =
                into_circle.filter(|(it, _)| !visited.contains(it)).max_by(by_growth)?;
        }
        if ledgers.is_edited(caller) {
            return Some((caller, changed_line(calls, ledgers)?));
        }
        function = caller;
    }
    None
}
