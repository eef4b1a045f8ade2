//! The instructions of one machine loop without its inner loops, or of a function without its loops.

use itertools::Itertools;

use crate::analyze::built::Built;
use crate::analyze::costs::Costs;
use crate::model::{
    CodeIndex, Cost, Count, Instruction, MachineFunction, Operation, Place, Registers,
};

pub struct Region<'r> {
    pub code: &'r MachineFunction,
    /// An index into the built functions.
    pub function: usize,
    /// `None` for the code outside loops.
    pub machine_loop: Option<u32>,
    /// Indices into the function's instructions, in order.
    pub positions: Vec<usize>,
    /// Its weight is a share of the run.
    pub cost: Cost,
    /// The registers that it, or a loop inside it, writes.
    pub written: Registers,
    /// The instruction that its iterations or calls are counted at.
    counted_at: Option<usize>,
    pub costs: &'r Costs,
    pub built: &'r Built,
}

impl<'r> Region<'r> {
    pub fn new(
        function: usize,
        machine_loop: Option<u32>,
        built: &'r Built,
        costs: &'r Costs,
    ) -> Self {
        let code = &built.functions[function].code;
        let positions =
            code.instructions.iter().positions(|it| it.in_loop == machine_loop).collect_vec();
        let mut cost = Cost::default();
        positions.iter().for_each(|position| cost += costs.of_instruction(function, *position));
        let mut region = Region {
            code,
            function,
            machine_loop,
            positions,
            cost,
            written: 0,
            counted_at: None,
            costs,
            built,
        };
        let held = (0..code.instructions.len()).filter(|position| region.holds(*position));
        region.written =
            held.filter_map(|it| region.operation(it)).fold(0, |all, it| all | it.writes);
        region.counted_at = region.busiest_entry();
        region
    }

    /// A loop may also be entered in its middle, and be left again before its header.
    fn busiest_entry(&self) -> Option<usize> {
        let is_outside = |at: &usize| !self.holds(*at) && !self.instruction(*at).is_padding;
        let outside = (0..self.code.instructions.len()).filter(is_outside);
        let entered = outside.flat_map(|from| self.code.successors(from));
        let own = entered.filter(|to| self.instruction(*to).in_loop == self.machine_loop);
        own.chain([self.start()?]).max_by_key(|entry| self.count(*entry).executed)
    }

    /// Where each iteration or call begins.
    pub fn start(&self) -> Option<usize> {
        match self.machine_loop {
            Some(index) => self.code.header_of(index),
            None => self.positions.first().copied().filter(|first| *first == 0),
        }
    }

    pub fn index(&self, position: usize) -> CodeIndex {
        CodeIndex::new(self.function, position)
    }

    pub fn instruction(&self, position: usize) -> &'r Instruction {
        &self.code.instructions[position]
    }

    pub fn operation(&self, position: usize) -> Option<Operation> {
        self.instruction(position).operation
    }

    pub fn line(&self, position: usize) -> Option<Place> {
        self.code.line_of(self.instruction(position))
    }

    pub fn count(&self, position: usize) -> Count {
        self.costs.counts.at(self.function, position)
    }

    /// Its iterations or calls. `None` if they were not counted.
    pub fn repeats(&self) -> Option<u64> {
        self.costs.counts.covers(self.function).then_some(self.count(self.counted_at?).executed)
    }

    /// Whether any iteration got as far as a branch back to the start.
    pub fn has_reached_its_end(&self) -> bool {
        let mut ends = self
            .positions
            .iter()
            .filter(|it| self.code.successors(**it).any(|next| Some(next) == self.start()));
        ends.any(|end| self.count(*end).executed > 0)
    }

    pub fn flow(&self, from: usize, to: usize) -> Option<u64> {
        self.costs.counts.flow(self.function, from, to, self.built)
    }

    /// Whether an instruction is in it, or in a loop inside it.
    pub fn holds(&self, position: usize) -> bool {
        self.machine_loop.is_none_or(|index| self.code.is_inside(position, index))
    }

    /// The part of its cost that was sampled at or just after these instructions. A sample shows the
    /// instruction after the one that the processor was waiting for.
    pub fn part_after(&self, causes: impl Iterator<Item = usize>) -> f64 {
        let next = |position: usize| self.code.successors(position);
        // A comparison and its jump finish as one.
        let past_jump = |position: usize| {
            let is_jump = !self.instruction(position).targets.is_empty();
            next(position).filter(move |_| is_jump).chain([position])
        };
        let after =
            causes.flat_map(|cause| next(cause).flat_map(past_jump).chain([cause])).unique();
        let own = after.filter(|position| self.instruction(*position).in_loop == self.machine_loop);
        let weight: f64 = own.map(|it| self.costs.of_instruction(self.function, it).weight).sum();
        weight / self.cost.weight
    }

    /// The widest vectors that it works on, and how many of its instructions do.
    pub fn vectors(&self) -> (u8, usize) {
        let widths = self.positions.iter().filter_map(|it| Some(self.operation(*it)?.vector_bytes));
        widths
            .filter(|bytes| *bytes > 0)
            .fold((0, 0), |(widest, count), bytes| (widest.max(bytes), count + 1))
    }

    /// Whether control can go from this loop on to another, within one iteration of the loop around it.
    pub fn leads_to(&self, other: &Region) -> bool {
        let (Some(own), Some(start), Some(goal)) = (self.machine_loop, self.start(), other.start())
        else {
            return false;
        };
        let mut is_seen = vec![false; self.code.instructions.len()];
        for header in self.code.nest(Some(own)).filter_map(|it| self.code.header_of(it)) {
            is_seen[header] = true;
        }
        let mut pending = vec![start];
        while let Some(position) = pending.pop() {
            let next = self.code.successors(position);
            pending.extend(next.filter(|next| !std::mem::replace(&mut is_seen[*next], true)));
        }
        self.function == other.function && is_seen[goal]
    }
}
