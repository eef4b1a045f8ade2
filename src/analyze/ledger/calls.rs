//! The calls that the user's functions make, inlined or not.

use ustr::Ustr;

use super::blocks::BlockKey;
use super::{Block, CallEntry};
use crate::analyze::Program;
use crate::analyze::refusal::Refusal;
use crate::analyze::stable::callee_key;
use crate::model::{Decision, Fact, OrderedMap, Phrase, Routine, RoutineId, symbols};

/// A call with less of the run than this is left out. It can explain no change that is reported.
const LEAST_SHARE: f64 = 1e-5;

/// What tells one [`CallEntry`] from another.
#[derive(PartialEq, Eq, Hash)]
pub struct CallKey {
    pub block: BlockKey,
    pub path: Vec<usize>,
    pub line: u32,
    pub callee: Option<usize>,
    pub callee_name: Ustr,
    pub is_inlined: bool,
}

struct Sum {
    count: u64,
    cost: u64,
    /// Of the first instantiation that was seen.
    symbol: Ustr,
}

#[derive(Default)]
pub struct Calls(OrderedMap<CallKey, Sum>);

impl Calls {
    pub fn add(&mut self, key: CallKey, symbol: Ustr, count: u64, cost: u64) {
        let sum = self.0.entry(key).or_insert(Sum { count: 0, cost: 0, symbol });
        sum.count = sum.count.saturating_add(count);
        sum.cost = sum.cost.saturating_add(cost);
    }

    /// The run has `total` instructions.
    pub fn finish(
        self,
        blocks: &OrderedMap<BlockKey, Block>,
        total: u64,
        program: &Program,
    ) -> Vec<CallEntry> {
        let least = LEAST_SHARE * total as f64;
        let notable = self.0.into_iter().filter(|(_, sum)| sum.cost as f64 >= least);
        let entries = notable.filter_map(|(key, Sum { count, cost, symbol })| {
            let CallKey { block, path, line, callee, callee_name, is_inlined } = key;
            let block = blocks.get_index_of(&block)?;
            let holder = blocks[block].routine.filter(|_| !is_inlined);
            let holder = holder.map(|index| program.routine(RoutineId(index)));
            Some(CallEntry {
                path,
                line,
                callee,
                callee_name,
                callee_key: callee_key(symbols::without_suffix(&symbol)),
                count: (!is_inlined).then_some(count),
                cost,
                block,
                refusal: holder.and_then(|routine| refusal(routine, symbol, line)),
            })
        });
        entries.collect()
    }
}

/// What the inliner last said about a call of `callee` from a line of a routine.
fn refusal(routine: &Routine, callee: Ustr, line: u32) -> Option<Phrase> {
    let callee = symbols::without_suffix(&callee);
    let remark = routine.remarks.iter().rfind(|remark| {
        remark.place.is_some_and(|place| place.line == line)
            && matches!(remark.fact, Fact::Inlining(decision) if decision.is_refused())
            && remark.callee().is_some_and(|it| symbols::without_suffix(&it.symbol) == callee)
    })?;
    match remark.fact {
        Fact::Inlining(Decision::NoDefinition) => Some(Phrase::new("Its code is in another file")),
        _ => Some(Refusal::of(remark)?.why(None).0),
    }
}
