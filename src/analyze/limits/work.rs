//! What one iteration or call does on average, and the cycles that each kind of that work should take.

use itertools::Itertools;

use super::chain::{self, Chain, Input, Link};
use super::entries;
use super::processor::{self, *};
use super::region::Region;
use crate::model::{Count, OperationKind, Role, Weighing};

/// With fewer samples, a time is off by over a fifth.
const ENOUGH_SAMPLES: f64 = 20.0;
/// Memory counts as read in order if this much of what is fetched is used.
const MOST_OF_A_LINE: f64 = 0.5;

pub struct Work<'w> {
    pub region: &'w Region<'w>,
    /// `None` if nothing was counted. The region is then a loop with one way through it.
    repeats: Option<f64>,
    pub path: Vec<usize>,
    /// As it would be if every load hit the first cache.
    pub chain: Chain,
    pub chain_with_misses: Chain,
    /// At most how many bytes it uses of each line that it fetches into the first cache.
    pub bytes_used_of_line: f64,
}

impl<'w> Work<'w> {
    /// `None` if its instructions, or how often they run, are not known.
    pub fn of(region: &'w Region<'w>) -> Option<Self> {
        region.operation(region.start()?)?;
        let path = chain::usual_path(region).unwrap_or_default();
        let repeats = region.repeats().filter(|repeats| *repeats > 0).map(|repeats| repeats as f64);
        let has_one_way = path.iter().sorted().eq(&region.positions);
        let mut work = Work {
            region,
            repeats,
            path,
            chain: Chain::default(),
            chain_with_misses: Chain::default(),
            bytes_used_of_line: 0.0,
        };
        work.bytes_used_of_line = work.use_of_lines();
        work.chain = chain::longest(region, &work.path, &|link| work.latency(link, [0.0; 2]));
        work.chain_with_misses =
            chain::longest(region, &work.path, &|link| work.latency(link, MISSES));
        (repeats.is_some() || has_one_way).then_some(work)
    }

    pub fn is_counted(&self) -> bool {
        self.repeats.is_some()
    }

    pub fn is_simulated(&self) -> bool {
        self.is_counted() && self.region.costs.counts.is_simulated
    }

    fn rate(&self, position: usize, figure: fn(Count) -> u64) -> f64 {
        self.repeats.map_or(0.0, |repeats| figure(self.region.count(position)) as f64 / repeats)
    }

    pub fn executed(&self, position: usize) -> f64 {
        if self.is_counted() { self.rate(position, |count| count.executed) } else { 1.0 }
    }

    /// Of the first cache and of the last.
    pub fn misses(&self, position: usize) -> [f64; 2] {
        [
            self.rate(position, |it| it.first_level_misses),
            self.rate(position, |it| it.last_level_misses),
        ]
    }

    pub fn mispredictions(&self, position: usize) -> f64 {
        self.rate(position, |count| count.mispredictions)
    }

    /// The cycles that an instruction's misses take at these prices.
    pub fn in_misses(&self, position: usize, prices: [f64; 2]) -> f64 {
        let [first, last] = self.misses(position);
        first * prices[0] + last * prices[1]
    }

    /// An instruction that some iterations skip counts for that much less.
    pub fn latency(&self, link: Link, miss_prices: [f64; 2]) -> f64 {
        let own =
            self.region.operation(link.position).map_or(0.0, |it| processor::latency(it.kind));
        let executed = self.executed(link.position);
        let loading = match link.waits_for {
            Input::Register => 0.0,
            Input::Stored => LOAD,
            Input::Address if executed > 0.0 => {
                let in_misses =
                    self.on_line_of(link.position).map(|it| self.in_misses(it, miss_prices));
                LOAD + in_misses.sum::<f64>() / executed
            }
            Input::Address => LOAD,
        };
        (own + loading) * executed.min(1.0)
    }

    /// An access on the usual path, and those just before it that use the same cache line. The first of
    /// them misses, and all wait for that.
    fn on_line_of(&self, position: usize) -> impl Iterator<Item = usize> {
        let own = self.region.operation(position).and_then(|operation| operation.access);
        let before = self.path.iter().rev().skip_while(move |it| **it != position).skip(1);
        let before = before.filter_map(|it| Some((*it, self.region.operation(*it)?)));
        let same_address =
            before.take_while(move |(_, it)| own.is_some_and(|own| own.registers & it.writes == 0));
        let near = same_address.filter(move |(_, it)| {
            it.access.zip(own).is_some_and(|(other, own)| {
                other.registers == own.registers
                    && (other.offset.abs_diff(own.offset) as f64) < CACHE_LINE_BYTES
            })
        });
        near.map(|(position, _)| position).chain([position])
    }

    /// Whether the chain waits for the access at `position`.
    pub fn is_chained(&self, position: usize) -> bool {
        let mut loads =
            self.chain_with_misses.links.iter().filter(|it| it.waits_for == Input::Address);
        loads.any(|link| self.on_line_of(link.position).contains(&position))
    }

    /// Whether the access at `position` is itself a part of that chain.
    pub fn is_link(&self, position: usize) -> bool {
        self.chain_with_misses.links.iter().any(|link| link.position == position)
    }

    /// False if a compiler could take the chain apart: one of floating point, or a value that it keeps in memory.
    pub fn is_serial(&self) -> bool {
        use OperationKind::*;
        let links = &self.chain.links;
        let is_of_floats = links
            .iter()
            .all(|it| self.is_kind(it.position, |kind| kind.is_of_floats() || kind == Copy));
        let is_stored = links.iter().any(|link| link.waits_for == Input::Stored);
        self.chain.first_load().is_some() || !is_of_floats && !is_stored
    }

    /// Whether the loop is so short that a processor works on several of its runs at once.
    pub fn is_short(&self) -> bool {
        let iterations = self
            .repeats
            .zip(entries::of_machine_loop(self.region))
            .map(|(all, entries)| all / entries as f64);
        iterations
            .is_some_and(|iterations| iterations * self.instructions() < INSTRUCTIONS_IN_FLIGHT)
    }

    pub fn sum(&self, figure: impl Fn(usize) -> f64) -> f64 {
        self.region.positions.iter().map(|position| figure(*position)).sum()
    }

    /// How many instructions that pass `test` are run.
    pub fn number(&self, test: impl Fn(usize) -> bool) -> f64 {
        self.sum(|position| if test(position) { self.executed(position) } else { 0.0 })
    }

    pub fn is_kind(&self, position: usize, test: impl Fn(OperationKind) -> bool) -> bool {
        self.region.operation(position).is_some_and(|operation| test(operation.kind))
    }

    pub fn is_call(&self, position: usize) -> bool {
        matches!(self.region.instruction(position).role, Role::Call(_))
    }

    /// Meant for an instruction that has mispredictions, which a direct jump or call never has.
    pub fn is_indirect_jump(&self, position: usize) -> bool {
        self.region.instruction(position).ends_path || self.is_call(position)
    }

    pub fn instructions(&self) -> f64 {
        self.number(|_| true)
    }

    /// The cycles that it takes to start all its instructions, if none has to wait.
    pub fn issue_cycles(&self) -> f64 {
        use OperationKind::*;
        let accesses =
            self.number(|it| self.region.operation(it).is_some_and(|it| it.access.is_some()));
        let floats = self.number(|it| self.is_kind(it, OperationKind::is_of_floats));
        let multiplications = self.number(|it| self.is_kind(it, |kind| kind == Multiply));
        let bounds = [
            self.instructions() / INSTRUCTIONS_IN_CYCLE,
            accesses / ACCESSES_IN_CYCLE,
            floats / FLOAT_OPERATIONS_IN_CYCLE,
            multiplications,
        ];
        bounds.into_iter().fold(1.0, f64::max)
    }

    /// In the divider, or waiting for it as a part of the chain.
    pub fn division_cycles(&self) -> f64 {
        let in_divider =
            |position| self.region.operation(position).map_or(0.0, |it| in_divider(it.kind));
        let links =
            self.chain.links.iter().filter(|it| self.is_kind(it.position, OperationKind::divides));
        let in_chain: f64 = links.map(|link| self.latency(*link, [0.0; 2])).sum();
        self.sum(|position| self.executed(position) * in_divider(position)).max(in_chain)
    }

    /// What misses add to the chain.
    pub fn chained_miss_cycles(&self) -> f64 {
        self.chain_with_misses.cycles - self.chain.cycles
    }

    fn use_of_lines(&self) -> f64 {
        let used =
            self.sum(|position| match self.region.operation(position).and_then(|it| it.access) {
                Some(access) if !self.region.instruction(position).uses_stack => {
                    self.executed(position) * f64::from(access.bytes)
                }
                _ => 0.0,
            });
        (used / self.sum(|position| self.misses(position)[0])).min(CACHE_LINE_BYTES)
    }

    /// Whether an access that misses only moves on through memory, which the processor foresees.
    pub fn is_in_order(&self, position: usize) -> bool {
        let bytes =
            self.region.operation(position).and_then(|it| it.access).map_or(0, |it| it.bytes);
        // An unrolled loop may leave all its misses to one of its loads.
        let own_use = self.executed(position) * f64::from(bytes) / self.misses(position)[0];
        let is_dense = own_use.max(self.bytes_used_of_line) >= MOST_OF_A_LINE * CACHE_LINE_BYTES;
        is_dense
            && self.path.contains(&position)
            && !self.is_chained(position)
            && !chain::is_indirect(self.region, &self.path, position)
    }

    /// The instruction for which `figure` is largest, if that is above 0.
    pub fn worst(&self, figure: impl Fn(usize) -> f64) -> Option<usize> {
        let positions = self.region.positions.iter().copied().filter(|it| figure(*it) > 0.0);
        positions.rev().max_by(|a, b| figure(*a).total_cmp(&figure(*b)))
    }

    /// Whether there are enough samples of time to tell where the processor waits.
    pub fn is_timed(&self) -> bool {
        self.region.costs.weighing == Weighing::Time && self.region.cost.samples >= ENOUGH_SAMPLES
    }

    pub fn measured_cycles(&self) -> Option<f64> {
        let nanoseconds = self.region.cost.weight * self.region.costs.total().weight;
        self.is_timed().then_some(nanoseconds * CYCLES_IN_NANOSECOND / self.repeats?)
    }
}
