//! A guess at which functions take the time, for ranking without a profile. It is never shown.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use crate::analyze::Program;
use crate::analyze::occurrence::Occurrence;
use crate::analyze::refusal::Refusal;
use crate::model::{
    CallKind, Cause, Decision, Fact, Identity, Metric, Place, Remark, Routine, RoutineId,
};

/// With this many instructions for each call, a function does its own work.
const INSTRUCTIONS_PER_CALL: f64 = 100.0;

/// The part of an outer loop that one call is taken to be.
const OUTER_LOOP: f64 = 0.3;

pub struct Heat {
    /// From 0 to 1, by routine.
    guesses: Vec<f64>,
    calls_in_loops: HashMap<(RoutineId, Place), f64>,
}

impl Heat {
    pub fn of(program: &Program) -> Self {
        let mut calls_in_loops = HashMap::default();
        let mut repeated: HashSet<Identity> = HashSet::default();
        let mut only_rare: HashMap<Identity, bool> = HashMap::default();
        let mut is_tuned = vec![false; program.routines.len()];
        for (id, routine) in program.routines() {
            let mut blaming = Vec::new();
            for remark in &routine.remarks {
                blaming.extend(call_in_a_loop(remark).map(|site| (remark.attempt, site)));
                is_tuned[id.0] |= remark.fact == Fact::Inlining(Decision::AlwaysInlined)
                    && (remark.message.arg("Callee").and_then(|callee| callee.place))
                        .is_some_and(|callee| !program.is_library(callee));
                if let Some(refusal) = Refusal::of(remark) {
                    *only_rare.entry(refusal.callee).or_insert(true) &= refusal.looks_rare();
                }
            }
            let sites = parts_of_loops(blaming);
            let calls = routine.calls.iter().filter_map(|call| Some((call.site?, call)));
            // All the calls of one macro share a place, and then no record says which is meant.
            for (site, calls) in calls.filter(|(site, _)| sites.contains_key(site)).into_group_map()
            {
                if let [call] = calls[..]
                    && call.kind == CallKind::NotInlined
                {
                    calls_in_loops.insert((id, site), sites[&site]);
                    repeated.extend(call.callee.routine());
                }
            }
        }
        let guesses = program.routines().map(|(id, routine)| {
            let guess = 0.3
                + 0.35 * own_work(routine)
                + 0.2 * f64::from(is_tuned[id.0])
                + 0.15 * f64::from(repeated.contains(&routine.identity));
            if only_rare.get(&routine.identity) == Some(&true) { guess / 2.0 } else { guess }
        });
        Heat { guesses: guesses.collect(), calls_in_loops }
    }

    /// From 0 to 1. Code that was inlined into several functions is used more.
    pub fn of_copies(&self, copies: &[Occurrence]) -> f64 {
        let hottest = copies.iter().map(|copy| self.guesses[copy.id.0]).fold(0.0, f64::max);
        let holders = copies.iter().map(|copy| copy.routine.place).unique().take(4).count();
        hottest * (0.8 + 0.05 * holders as f64)
    }

    /// From 0 for a call in no known loop, to 1 for the only call of an innermost one.
    pub fn part_of_loop(&self, call: &Occurrence) -> f64 {
        let part = call.remark.place.and_then(|site| self.calls_in_loops.get(&(call.id, site)));
        part.copied().unwrap_or(0.0)
    }
}

/// Each site comes with the vectorizer's attempt at its innermost loop, or 0 for an outer loop.
fn parts_of_loops(sites: Vec<(u64, Place)>) -> HashMap<Place, f64> {
    let mut parts: HashMap<Place, f64> = HashMap::default();
    for (attempt, sites) in sites.into_iter().unique().into_group_map() {
        let part = if attempt == 0 { OUTER_LOOP } else { (sites.len() as f64).recip() };
        for site in sites {
            parts.entry(site).and_modify(|known| *known = known.max(part)).or_insert(part);
        }
    }
    parts
}

/// No record says that a call is in a loop, except those that blame it for something.
fn call_in_a_loop(remark: &Remark) -> Option<Place> {
    match remark.fact {
        Fact::CallInLoop => remark.message.arg("Call")?.place,
        Fact::Obstacle(Cause::Call | Cause::Errno) => remark.place,
        _ => None,
    }
}

/// From 0 for a function that mostly calls others, to 1 for one that computes.
pub fn own_work(routine: &Routine) -> f64 {
    let Some(instructions) = routine.metrics.value(Metric::Instructions) else { return 0.5 };
    let is_call = |opcode: &str| opcode.contains("CALL") || matches!(opcode, "BL" | "BLR");
    let calls = routine.opcodes.iter().filter(|(opcode, _)| is_call(opcode));
    match calls.map(|(_, count)| *count as f64).sum::<f64>() {
        0.0 => 1.0,
        calls => (instructions / calls / INSTRUCTIONS_PER_CALL).min(1.0),
    }
}
