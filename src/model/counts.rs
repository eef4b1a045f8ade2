//! What callgrind counted: how often each instruction, call and jump ran.

use ustr::Ustr;

use super::{Cost, OrderedMap, StackTable};

/// Every `u32` here is an index into the locations of the profile that holds these counts.
#[derive(Clone, Default)]
pub struct Counts {
    /// Empty unless the first event is instructions, and each has its address.
    pub instructions: OrderedMap<u32, Count>,
    pub calls: Vec<CountedCall>,
    /// Empty unless callgrind was asked for them.
    pub jumps: Vec<CountedJump>,
    /// Caches and branch prediction were simulated. Otherwise their figures are 0, and mean nothing.
    pub is_simulated: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Count {
    pub executed: u64,
    /// Reads and writes of data that missed the first-level cache, and the last-level cache.
    pub first_level_misses: u64,
    pub last_level_misses: u64,
    pub mispredictions: u64,
}

impl std::ops::AddAssign for Count {
    fn add_assign(&mut self, more: Count) {
        self.executed = self.executed.saturating_add(more.executed);
        self.first_level_misses = self.first_level_misses.saturating_add(more.first_level_misses);
        self.last_level_misses = self.last_level_misses.saturating_add(more.last_level_misses);
        self.mispredictions = self.mispredictions.saturating_add(more.mispredictions);
    }
}

#[derive(Clone, Copy, Debug)]
pub struct CountedCall {
    pub site: u32,
    pub callee: Ustr,
    /// Where the callee was entered. An old snapshot has neither this nor `count`.
    pub target: Option<u32>,
    pub count: u64,
    /// The first event, in the callee and all that it called.
    pub weight: f64,
}

impl CountedCall {
    /// The first call of a shared library's function also calls the loader, which looks it up.
    pub fn is_of_loader(&self) -> bool {
        self.callee.starts_with("_dl_runtime_resolve")
    }
}

#[derive(Clone, Copy, Debug)]
pub struct CountedJump {
    pub from: u32,
    pub to: u32,
    pub taken: u64,
}

impl Counts {
    /// Adds the counts of another profile, whose locations `renumber` turns into ours.
    pub fn add(&mut self, more: &Counts, mut renumber: impl FnMut(u32) -> u32) {
        if more.is_empty() {
            return;
        }
        self.is_simulated = more.is_simulated && (self.is_simulated || self.is_empty());
        for (location, count) in &more.instructions {
            *self.instructions.entry(renumber(*location)).or_default() += *count;
        }
        for call in &more.calls {
            let (site, target) = (renumber(call.site), call.target.map(&mut renumber));
            self.calls.push(CountedCall { site, target, ..*call });
        }
        for jump in &more.jumps {
            self.jumps.push(CountedJump {
                from: renumber(jump.from),
                to: renumber(jump.to),
                ..*jump
            });
        }
    }

    /// Leaves one entry for each distinct call and jump.
    pub fn merge_repeats(&mut self) {
        let mut calls: OrderedMap<_, CountedCall> = OrderedMap::default();
        for call in self.calls.drain(..) {
            let none_yet = CountedCall { count: 0, weight: 0.0, ..call };
            let sum = calls.entry((call.site, call.target, call.callee)).or_insert(none_yet);
            sum.count = sum.count.saturating_add(call.count);
            sum.weight += call.weight;
        }
        self.calls = calls.into_values().collect();
        let mut jumps: OrderedMap<_, CountedJump> = OrderedMap::default();
        for jump in self.jumps.drain(..) {
            let sum = jumps.entry((jump.from, jump.to)).or_insert(CountedJump { taken: 0, ..jump });
            sum.taken = sum.taken.saturating_add(jump.taken);
        }
        self.jumps = jumps.into_values().collect();
    }

    /// Each instruction as a stack of one frame, which weighs as much as it ran.
    pub fn stacks(&self) -> StackTable {
        let mut stacks = StackTable::default();
        for (location, count) in &self.instructions {
            stacks.add(&[*location], Cost { weight: count.executed as f64, samples: 0.0 });
        }
        stacks
    }

    pub fn is_empty(&self) -> bool {
        self.instructions.is_empty() && self.calls.is_empty()
    }

    pub fn executed(&self) -> u64 {
        self.instructions.values().fold(0, |sum, count| sum.saturating_add(count.executed))
    }
}
