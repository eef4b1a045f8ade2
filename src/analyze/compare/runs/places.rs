//! Divides the instructions of both runs between places, so that cost which only moved stays in one.
//!
//! A place is a function of the source, with the helpers that both builds inline into it. Two functions
//! are one place where cost has passed from one to the other.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::inlining::Flip;
use super::ledgers::{self, Callee, FunctionId, Ledgers, RegionId};
use crate::analyze::compare::side::{Both, Side};
use crate::analyze::ledger::{Block, CallEntry, Entry};
use crate::model::{OrderedMap, symbols};

/// One call, with the optimizations that it hinders, is not blamed for more instructions than this.
pub const CALL_INSTRUCTIONS: f64 = 100.0;
/// A function keeps its inlined copies to itself if their part of its cost moved by this much.
const MOVED_PART: f64 = 0.001;
/// One change offsets another if it is at least this part of it.
const OFFSETTING_PART: f64 = 0.1;
/// New functions that call each other are followed up this far, which also ends any circle.
const NEW_CALLERS: usize = 16;

/// An entry of a ledger, with where it is.
#[derive(Clone, Copy)]
pub struct Booked<'l> {
    pub side: Side,
    pub region: RegionId,
    pub block: &'l Block,
    pub entry: &'l Entry,
}

#[derive(Default)]
pub struct Place<'l> {
    /// The one that changed most comes first.
    pub functions: Vec<FunctionId>,
    pub entries: Vec<Booked<'l>>,
    /// The calls whose inlining changed, and that may account for the change. The most frequent is first.
    pub flips: Vec<&'l Flip<'l>>,
}

impl Place<'_> {
    pub fn executed(&self) -> Both<f64> {
        sum(&self.entries, |entry| entry.executed)
    }
}

pub fn sum<'e, 'l: 'e>(
    entries: impl IntoIterator<Item = &'e Booked<'l>>,
    figure: impl Fn(&Entry) -> u64,
) -> Both<f64> {
    let mut sum = Both::default();
    entries.into_iter().for_each(|booked| sum[booked.side] += figure(booked.entry) as f64);
    sum
}

pub fn all<'l>(ledgers: &'l Ledgers<'l>, flips: &'l [Flip<'l>]) -> Vec<Place<'l>> {
    let entries = Side::BOTH.into_iter().flat_map(|side| {
        ledgers.sides[side].blocks.iter().enumerate().flat_map(move |(index, block)| {
            let region = ledgers.region_of(side, index);
            block.entries.iter().map(move |entry| Booked { side, region, block, entry })
        })
    });
    let entries = entries.collect_vec();
    let mut divider = Divider::new(ledgers, &entries);
    let blamed = divider.join_inlined(flips);
    divider.join_generated();
    divider.join_replaced();
    divider.join_closures();

    let mut places: OrderedMap<FunctionId, Place> = OrderedMap::default();
    for booked in entries {
        let function = divider.function_for(booked.side, &booked.entry.path);
        let place = places.entry(divider.leader(function)).or_default();
        place.entries.push(booked);
        if !place.functions.contains(&function) {
            place.functions.push(function);
        }
    }
    for (function, flip) in blamed {
        places.get_mut(&divider.leader(function)).into_iter().for_each(|it| it.flips.push(flip));
    }
    for place in places.values_mut() {
        let sign = place.executed().growth().signum();
        let growth = |id: &FunctionId| sign * divider.growth[*id];
        place.functions.sort_by(|a, b| growth(b).total_cmp(&growth(a)));
        place.functions.sort_by_key(|id| ledgers.is_generated(*id));
    }
    places.into_values().collect()
}

/// Each list has an entry for each function.
struct Divider<'l> {
    ledgers: &'l Ledgers<'l>,
    /// One build has more of it inlined than the other, so its inlined copies are booked to itself.
    has_moved: Vec<bool>,
    /// Only one run has blocks that are booked to it.
    owns_code_once: Vec<bool>,
    growth: Vec<f64>,
    /// The function whose place it has joined, or itself.
    joined: Vec<FunctionId>,
}

impl<'l> Divider<'l> {
    fn new(ledgers: &'l Ledgers<'l>, entries: &[Booked]) -> Self {
        let functions = ledgers.functions.len();
        let (mut whole, mut owned) =
            (vec![Both::default(); functions], vec![Both::default(); functions]);
        for &Booked { side, block, entry, .. } in entries {
            let add = |sums: &mut [Both<f64>], function| {
                sums[ledgers.id(side, function)][side] += entry.executed as f64;
            };
            entry.path.iter().unique().for_each(|function| add(&mut whole, *function));
            add(&mut owned, block.owner);
        }
        let has_moved = owned.iter().zip(whole).map(|(owned, whole)| {
            Both::of(|side| owned[side] / whole[side]).growth().abs() > MOVED_PART
        });
        let (has_moved, joined) = (has_moved.collect(), (0..functions).collect());
        let owns_code_once = owned.iter().map(|it| (it.before > 0.0) != (it.after > 0.0)).collect();
        let mut divider =
            Divider { ledgers, has_moved, owns_code_once, growth: vec![0.0; functions], joined };
        for Booked { side, entry, .. } in entries {
            let sign = if *side == Side::After { 1.0 } else { -1.0 };
            let function = divider.function_for(*side, &entry.path);
            divider.growth[function] += sign * entry.executed as f64;
        }
        divider
    }

    fn function_for(&self, side: Side, path: &[usize]) -> FunctionId {
        let ids = path.iter().map(|function| self.ledgers.id(side, *function));
        ids.find_or_last(|id| self.has_moved[*id]).unwrap_or(0)
    }

    fn leader(&self, mut function: FunctionId) -> FunctionId {
        while self.joined[function] != function {
            function = self.joined[function];
        }
        function
    }

    fn join(&mut self, function: FunctionId, other: FunctionId) {
        let leader = self.leader(function);
        self.joined[leader] = self.leader(other);
    }

    /// A callee joins the caller that makes most of its new calls, or saves most of its old ones. One
    /// that changed by more than those calls can explain has another cause, and stays apart. Gives each
    /// flip with the function that it is blamed at.
    fn join_inlined(&mut self, flips: &'l [Flip<'l>]) -> Vec<(FunctionId, &'l Flip<'l>)> {
        let callers = flips.iter().map(|flip| self.function_for(flip.side(), &flip.site.path));
        let callers = callers.collect_vec();
        let mut explained = vec![0.0; self.growth.len()];
        for (flip, caller) in flips.iter().zip(&callers) {
            explained[*caller] += CALL_INSTRUCTIONS * flip.calls.abs();
            if let Callee::Users(callee) = flip.callee {
                explained[callee] += CALL_INSTRUCTIONS * flip.calls.abs();
            }
        }
        let fits = self.growth.iter().zip(explained).map(|(growth, most)| growth.abs() <= most);
        let (fits, mut blamed) = (fits.collect_vec(), Vec::new());
        for (flip, caller) in flips.iter().zip(callers) {
            blamed.push((caller, flip));
            let Callee::Users(callee) = flip.callee else { continue };
            match fits[caller] && fits[callee] && self.joined[callee] == callee {
                true => self.join(callee, caller),
                false => blamed.push((callee, flip)),
            }
        }
        blamed
    }

    /// Nobody wrote a copy constructor or a derived trait, so it joins the caller whose use of it
    /// changed most.
    fn join_generated(&mut self) {
        let ledgers = self.ledgers;
        for function in (0..self.growth.len()).filter(|id| ledgers.is_generated(*id)) {
            let change = |calls: &Both<Vec<&CallEntry>>| {
                Both::of(|side| ledgers::cost(&calls[side])).growth().abs()
            };
            let callers = ledgers.calls_of(function).map(|(_, calls)| calls);
            let calls = callers.max_by(|a, b| change(a).total_cmp(&change(b)));
            let site = calls.and_then(|calls| Both::of(|side| calls[side].first()).latest());
            if let Some((side, call)) = site {
                self.join(function, self.function_for(side, &call.path));
            }
        }
    }

    /// A function that only one run has may have taken over the work of its caller, or of another such
    /// function. They join if their changes offset each other.
    fn join_replaced(&mut self) {
        let is_in_both = |id: &FunctionId| self.ledgers.functions[*id].zip().is_some();
        let mut costliest: Vec<Option<(f64, FunctionId)>> = vec![None; self.growth.len()];
        for (&(caller, callee), calls) in &self.ledgers.calls {
            let Callee::Users(callee) = callee else { continue };
            for side in Side::BOTH {
                let cost = ledgers::cost(&calls[side]);
                if caller != callee && cost > costliest[callee].map_or(0.0, |it| it.0) {
                    costliest[callee] = Some((cost, self.function_for(side, &calls[side][0].path)));
                }
            }
        }
        let mut families: OrderedMap<FunctionId, Vec<FunctionId>> = OrderedMap::default();
        for function in (0..self.growth.len()).filter(|id| !is_in_both(id)) {
            let above = std::iter::successors(Some(function), |id| Some(costliest[*id]?.1));
            if let Some(caller) = above.take(NEW_CALLERS).find(is_in_both) {
                families.entry(caller).or_insert_with(|| vec![caller]).push(function);
            }
        }
        for (caller, members) in families {
            if self.offset_each_other(&members) {
                members.iter().for_each(|member| self.join(*member, caller));
            }
        }
    }

    /// A library's function that inlines a closure is booked to that closure, or else to the line that
    /// calls it. So an edit can move cost between a closure and the function that it is written in.
    fn join_closures(&mut self) {
        let ledgers = self.ledgers;
        let is_closure = |id: &FunctionId| {
            // GCC may give a lambda no scope at all.
            symbols::is_lambda(&ledgers.name(*id)) || ledgers.name(*id) == "operator()"
        };
        let (closures, others): (Vec<_>, Vec<_>) = (0..self.growth.len()).partition(is_closure);
        let starts = Both::of(|side| {
            let start = |&id: &FunctionId| Some((ledgers.functions[id][side]?.place, id));
            others.iter().filter_map(start).collect::<BTreeMap<_, _>>()
        });
        for id in closures {
            let (side, closure) = ledgers.latest(id);
            if let Some((start, &host)) = starts[side].range(..=closure.place).next_back()
                && start.is_in_file_of(closure.place)
                && (self.owns_code_once[id] || self.offset_each_other(&[host, id]))
            {
                self.join(id, host);
            }
        }
    }

    fn offset_each_other(&self, functions: &[FunctionId]) -> bool {
        let part = |sign: f64| functions.iter().map(|id| (sign * self.growth[*id]).max(0.0)).sum();
        let (grown, shrunk): (f64, f64) = (part(1.0), part(-1.0));
        grown > 0.0 && grown.min(shrunk) >= OFFSETTING_PART * grown.max(shrunk)
    }
}
