//! Decides what limits a loop or a function.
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
/// A chain cannot be the limit if the code takes less than this part of its cycles. The fastest
/// processors add two floats in 0.4 ns, which is under half of the model's three cycles.
const DISPROVED: f64 = 1.0 / 3.0;
/// An explanation must be able to cover this part of a stall, or to have this part of the samples.
const ENOUGH: f64 = 0.5;
/// Samples contradict an explanation if a smaller part of them is at its instructions.
const FEW: f64 = 0.25;
/// With fewer instructions for each call, making the calls is most of the work.
const INSTRUCTIONS_FOR_CALL: f64 = 16.0;
/// An instruction that misses or is mispredicted in fewer of its runs is not blamed for samples.
const OFTEN: f64 = 0.02;

/// `None` if the evidence does not point to one limit.
pub fn limit(work: &Work) -> Option<Limit> {
    let is_unpredictable = |it| work.is_kind(it, |kind| kind == OperationKind::Unpredictable);
    if work.number(is_unpredictable) * UNPREDICTABLE > work.issue_cycles() {
        return None;
    } else if !work.is_simulated() {
        return by_samples_alone(work);
    }
    let (needs, stalls) = (Needs::of(work), Stalls::of(work));
    let expected = needs.largest() + stalls.memory.max(stalls.branches);
    let cycles = work.measured_cycles().unwrap_or(expected);
    let at_divisions =
        (needs.is_mostly_division() && work.is_timed()).then(|| after_divisions(work));

    // Dividers differ more than any other part of a processor, so the samples go before the model.
    if at_divisions.is_some_and(|part| part >= ENOUGH) {
        return Some(Limit::Division);
    }
    let is_stalled = cycles >= STALLED * needs.largest();
    if is_stalled && let Some(cause) = stalls.cause(cycles - needs.largest(), work) {
        return Some(cause);
    }
    if needs.is_mostly_division() {
        at_divisions.is_none_or(|part| part >= FEW).then_some(Limit::Division)
    } else if is_mostly_calls(work) {
        Some(Limit::Calls)
    } else if is_stalled || work.region.machine_loop.is_none() {
        None
    } else {
        limit_of_busy_loop(work, &needs, cycles)
    }
}

/// For a loop that takes about as many `cycles` as it needs.
fn limit_of_busy_loop(work: &Work, needs: &Needs, cycles: f64) -> Option<Limit> {
    if work.chained_miss_cycles() >= needs.largest() {
        return Some(Limit::Memory);
    } else if needs.chain >= CLEARLY * needs.issue && !work.is_short() {
        return Some(Limit::Latency);
    }
    // A chain that the time seems to disprove counts here, since that time may itself be too low.
    let has_longer_chain = work.chain.cycles > needs.issue;
    let mispredicted = work.sum(|position| work.mispredictions(position)) * MISPREDICTION;
    let may_be_held_up = mispredicted + work.chained_miss_cycles() >= ENOUGH * needs.issue;
    // Only a time near that of its instructions shows that nothing holds it up. A wide processor is that
    // fast even with mispredictions, so the time must also be shorter than they would take.
    let has_room_for_branches = (ENOUGH * needs.issue..=cycles).contains(&mispredicted);
    let is_fast = work.is_timed() && cycles < CLEARLY * needs.issue && !has_room_for_branches;
    (is_fast || !has_longer_chain && !may_be_held_up).then_some(Limit::Throughput)
}

/// The cycles that an iteration needs if nothing stalls. All three kinds of work overlap.
struct Needs {
    issue: f64,
    division: f64,
    chain: f64,
}

impl Needs {
    fn of(work: &Work) -> Self {
        let is_possible =
            work.measured_cycles().is_none_or(|it| it >= DISPROVED * work.chain.cycles);
        Needs {
            issue: work.issue_cycles(),
            division: work.division_cycles(),
            chain: if is_possible { work.chain.cycles } else { 0.0 },
        }
    }

    fn largest(&self) -> f64 {
        self.issue.max(self.division).max(self.chain)
    }

    fn is_mostly_division(&self) -> bool {
        self.division >= self.issue && self.division >= ENOUGH * self.chain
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
        let may_be_memory = may_be_memory && (!work.is_timed() || memory >= FEW);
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
