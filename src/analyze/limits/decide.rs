//! Decides what limits a loop or a function. `content/guide/running.md` states the rule for users.
//!
//! The code and the counts give the cycles that an iteration needs if nothing stalls. If it takes much
//! longer, misses or mispredictions must be able to explain the rest. Otherwise the largest need is the limit.

use super::chain::Input;
use super::processor::*;
use super::work::Work;
use crate::model::OperationKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Memory,
    Branches,
    Division,
    Latency,
    Calls,
    Throughput,
}

impl Limit {
    pub fn name(self) -> &'static str {
        match self {
            Limit::Memory => "memory",
            Limit::Branches => "branches",
            Limit::Division => "division",
            Limit::Latency => "latency",
            Limit::Calls => "calls",
            Limit::Throughput => "throughput",
        }
    }

    /// The name of its page in the guide.
    pub fn guide(self) -> String {
        format!("limit-{}", self.name())
    }
}

/// Code stalls if it takes this many times the cycles that it needs.
const STALLED: f64 = 2.0;
/// One explanation is taken over another if it is this many times as large.
const CLEARLY: f64 = 1.5;
/// A chain cannot be the limit if the code takes less than this part of its cycles.
const DISPROVED: f64 = 0.5;
/// An explanation must be able to cover this part of a stall, or to have this part of the samples.
const ENOUGH: f64 = 0.5;
/// With fewer instructions for each call, making the calls is most of the work.
pub const INSTRUCTIONS_FOR_CALL: f64 = 24.0;
/// An instruction that misses or is mispredicted in fewer of its runs is not blamed for samples.
const OFTEN: f64 = 0.02;

/// `None` if the evidence does not point to one limit.
pub fn limit(work: &Work) -> Option<Limit> {
    let is_unpredictable = |it| work.is_kind(it, |kind| kind == OperationKind::Unpredictable);
    if work.number(is_unpredictable) * MISPREDICTION > work.issue_cycles() {
        return None;
    } else if !work.is_simulated() {
        return by_samples_alone(work);
    }
    let measured = work.measured_cycles();
    let (issue, division) = (work.issue_cycles(), work.division_cycles());
    let is_possible = |chain: &f64| measured.is_none_or(|measured| measured >= DISPROVED * chain);
    let chain = Some(work.chain.cycles).filter(is_possible).unwrap_or(0.0);
    let needed = issue.max(division).max(chain);
    let divides = division >= issue && division >= ENOUGH * chain;

    let stalls = Stalls::of(work);
    let cycles = measured.unwrap_or(needed + stalls.memory.max(stalls.branches));
    if cycles >= STALLED * needed {
        // Dividers differ more than any other part of a processor.
        if divides && work.is_timed() && after_divisions(work) >= ENOUGH {
            return Some(Limit::Division);
        } else if let Some(limit) = stalls.cause(cycles - needed, work) {
            return Some(limit);
        }
        return if divides {
            Some(Limit::Division)
        } else {
            is_mostly_calls(work).then_some(Limit::Calls)
        };
    }
    match () {
        () if divides => Some(Limit::Division),
        () if is_mostly_calls(work) => Some(Limit::Calls),
        () if work.chained_miss_cycles() >= needed => Some(Limit::Memory),
        () if chain > issue && work.is_short() => {
            measured.is_some_and(|cycles| cycles < CLEARLY * issue).then_some(Limit::Throughput)
        }
        () if chain >= CLEARLY * issue => Some(Limit::Latency),
        () => {
            let may_stall = work.sum(|it| work.mispredictions(it)) * MISPREDICTION >= needed;
            let is_busy = chain <= issue && (measured.is_some() || !may_stall);
            (work.region.machine_loop.is_some() && is_busy).then_some(Limit::Throughput)
        }
    }
}

/// The cycles that simulated misses and mispredictions usually cost.
struct Stalls {
    memory: f64,
    branches: f64,
}

impl Stalls {
    fn of(work: &Work) -> Self {
        let overlapped = work.sum(|position| work.in_misses(position, OVERLAPPED_MISSES));
        // The simulation expects a jump through a table to go where it last went, which is far worse
        // than a real processor. Only a measured time can show that such a jump is mispredicted.
        let mispredictions = |position| match work.is_indirect_jump(position) && !work.is_timed() {
            true => 0.0,
            false => work.mispredictions(position),
        };
        Stalls {
            memory: overlapped.max(work.chained_miss_cycles()),
            branches: work.sum(mispredictions) * MISPREDICTION,
        }
    }

    /// What explains that many cycles of waiting.
    fn cause(&self, waited: f64, work: &Work) -> Option<Limit> {
        let slowest_misses = work.sum(|position| match work.misses(position)[0] {
            0.0 => 0.0,
            _ if work.is_in_order(position) => work.in_misses(position, SLOWEST_MISSES_IN_ORDER),
            _ => work.in_misses(position, SLOWEST_MISSES),
        });
        let mispredictions = self.branches / MISPREDICTION;
        let may_be_memory = slowest_misses >= ENOUGH * waited;
        // A real processor learns patterns that the simulated one does not.
        let may_be_branches = mispredictions * SLOWEST_MISPREDICTION >= ENOUGH * waited
            && mispredictions * FASTEST_MISPREDICTION <= waited;

        let positions = || work.region.positions.iter().copied();
        let is_often =
            |rate: f64, position: usize| rate > 0.0 && rate >= OFTEN * work.executed(position);
        let (memory, branches) = match work.is_timed() {
            true => (
                work.region.part_after(positions().filter(|it| is_often(work.misses(*it)[0], *it))),
                work.region
                    .part_after(positions().filter(|it| is_often(work.mispredictions(*it), *it))),
            ),
            false => (self.memory, self.branches),
        };
        match (may_be_memory, may_be_branches) {
            (true, false) => Some(Limit::Memory),
            (false, true) => Some(Limit::Branches),
            (true, true) if memory >= CLEARLY * branches => Some(Limit::Memory),
            (true, true) if branches >= CLEARLY * memory => Some(Limit::Branches),
            _ => None,
        }
    }
}

/// A loop that does little besides calling, or a function that does little besides being called.
fn is_mostly_calls(work: &Work) -> bool {
    let calls = match work.region.machine_loop {
        Some(_) => work.number(|position| work.is_call(position)),
        None if work.region.code.loops.is_empty() => 1.0,
        None => 0.0,
    };
    work.instructions() <= INSTRUCTIONS_FOR_CALL * calls
}

fn after_divisions(work: &Work) -> f64 {
    let positions = work.region.positions.iter().copied();
    work.region.part_after(positions.filter(|it| work.is_kind(*it, OperationKind::divides)))
}

/// Without a simulation, any load may miss and any branch may be mispredicted. So only a limit that
/// the samples point to is given.
fn by_samples_alone(work: &Work) -> Option<Limit> {
    const NEARLY_ALL: f64 = 0.8;
    let (issue, links) = (work.issue_cycles(), &work.chain.links);
    let has_no_load = links.iter().all(|link| link.waits_for == Input::Register);
    let loads = work.region.positions.iter().copied();
    let loads = loads.filter(|it| work.region.operation(*it).is_some_and(|it| it.access.is_some()));
    match () {
        () if !work.is_timed() => None,
        () if work.division_cycles() >= issue => {
            (after_divisions(work) >= ENOUGH).then_some(Limit::Division)
        }
        () if is_mostly_calls(work) => {
            (work.region.part_after(loads) < ENOUGH).then_some(Limit::Calls)
        }
        () if work.chain.cycles >= STALLED * issue && has_no_load => {
            let in_chain = work.region.part_after(links.iter().map(|link| link.position));
            (in_chain >= NEARLY_ALL && work.region.part_after(loads) < ENOUGH)
                .then_some(Limit::Latency)
        }
        () => None,
    }
}
