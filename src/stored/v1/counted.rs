//! Stacks, counts and timings, which snapshots and measurements both hold.

use serde::{Deserialize, Serialize};
use ustr::Ustr;

use super::mirror::{Context, Stored, stored_struct};
use crate::model::{self, Cost, Count, CountedJump, StackTable};

stored_struct!(Timing for model::Timing {
    wall_ns: u64,
    user_ns: u64,
    system_ns: u64,
    peak_bytes: u64,
});

stored_struct!(Conditions for model::Conditions {
    command: Option<u16>,
    machine: Option<u32>,
    load: Option<f64>,
});

impl Default for Conditions {
    fn default() -> Self {
        Conditions::store(&model::Conditions::default())
    }
}

stored_struct!(CountedCall for model::CountedCall {
    site: u32,
    callee: Ustr,
    target: Option<u32>,
    #[serde(default)]
    count: u64,
    weight: f64,
});

#[derive(Serialize, Deserialize)]
pub struct Stacks {
    /// Each stack's locations, outermost first, with its weight and its number of samples.
    sampled: Vec<(Vec<u32>, f64, f64)>,
    is_cut: bool,
}

impl Stored<StackTable> for Stacks {
    fn store(table: &StackTable) -> Self {
        let sampled = table.iter().map(|(locations, cost)| (locations, cost.weight, cost.samples));
        Stacks { sampled: sampled.collect(), is_cut: table.is_cut }
    }

    fn restore(self, _: &Context) -> StackTable {
        let mut table = StackTable::default();
        table.is_cut = self.is_cut;
        for (locations, weight, samples) in self.sampled {
            table.add(&locations, Cost { weight, samples });
        }
        table
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Counts {
    calls: Vec<CountedCall>,
    /// A location, how often it ran, its misses of the first and the last cache, and its mispredictions.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    executed: Vec<(u32, u64, u64, u64, u64)>,
    /// From a location, to another, and how often.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    jumps: Vec<(u32, u32, u64)>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_simulated: bool,
}

impl Stored<model::Counts> for Counts {
    fn store(counts: &model::Counts) -> Self {
        let executed = counts.instructions.iter().map(|(&location, count)| {
            let Count { executed, first_level_misses, last_level_misses, mispredictions } = *count;
            (location, executed, first_level_misses, last_level_misses, mispredictions)
        });
        Counts {
            calls: Stored::store(&counts.calls),
            executed: executed.collect(),
            jumps: counts.jumps.iter().map(|jump| (jump.from, jump.to, jump.taken)).collect(),
            is_simulated: counts.is_simulated,
        }
    }

    fn restore(self, context: &Context) -> model::Counts {
        let instructions = self.executed.into_iter().map(|row| {
            let (location, executed, first_level_misses, last_level_misses, mispredictions) = row;
            (location, Count { executed, first_level_misses, last_level_misses, mispredictions })
        });
        let jumps = self.jumps.into_iter().map(|(from, to, taken)| CountedJump { from, to, taken });
        model::Counts {
            instructions: instructions.collect(),
            calls: self.calls.restore(context),
            jumps: jumps.collect(),
            is_simulated: self.is_simulated,
        }
    }
}

fn is_cost(cost: &f64) -> bool {
    (0.0..model::ChartFrame::WIDEST).contains(cost)
}

impl Stacks {
    /// False for data that was changed by hand. There are that many `locations`.
    pub fn is_consistent(&self, locations: usize) -> bool {
        self.sampled.iter().all(|(frames, weight, samples)| {
            is_cost(weight)
                && is_cost(samples)
                && frames.iter().all(|it| (*it as usize) < locations)
        })
    }

    pub fn has_weight(&self) -> bool {
        self.sampled.iter().any(|(frames, weight, _)| !frames.is_empty() && *weight > 0.0)
    }
}

impl Counts {
    pub fn is_consistent(&self, locations: usize) -> bool {
        let of_calls =
            self.calls.iter().flat_map(|call| call.target.into_iter().chain([call.site]));
        let of_jumps = self.jumps.iter().flat_map(|(from, to, _)| [*from, *to]);
        let mut named = self.executed.iter().map(|row| row.0).chain(of_calls).chain(of_jumps);
        named.all(|location| (location as usize) < locations)
            && self.calls.iter().all(|call| is_cost(&call.weight))
    }
}
