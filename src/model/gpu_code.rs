//! A kernel's code as text, with its loops and the kinds of instruction that authors look for.

use itertools::Itertools;

use super::{OrderedMap, Place};
use crate::support::text::{counted, thousands};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Assembly {
    Sass,
    Amd,
    /// It comes before registers are allocated, so it has no spills.
    Ptx,
}

impl Assembly {
    pub const ALL: [Assembly; 3] = [Assembly::Sass, Assembly::Amd, Assembly::Ptx];

    pub fn name(self) -> &'static str {
        match self {
            Assembly::Sass => "sass",
            Assembly::Amd => "amdgcn",
            Assembly::Ptx => "ptx",
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Assembly::Sass => "SASS",
            Assembly::Amd => "AMD assembly",
            Assembly::Ptx => "PTX",
        }
    }
}

/// What an instruction does, if that is worth counting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Work {
    Tensor,
    /// From global memory, with the bytes for each thread.
    Load(u8),
    /// A copy of a whole tile from global memory.
    BulkLoad,
    Store(u8),
    Atomic,
    /// A compare-and-swap that a short loop repeats until it succeeds.
    AtomicLoop,
    Double,
    /// It converts a float to a double.
    Widening,
    /// It uses the thread's stack, and is not known to be a spill.
    Stack,
    /// A spill or a reload.
    Spill,
}

#[derive(Clone, Debug)]
pub struct KernelCode {
    pub assembly: Assembly,
    pub instructions: Vec<GpuInstruction>,
    /// Each comes after the one around it.
    pub loops: Vec<GpuLoop>,
    /// False if its source may not be published. The text of its instructions then may not be either.
    pub is_public: bool,
}

#[derive(Clone, Debug)]
pub struct GpuInstruction {
    /// Only if something jumps to it.
    pub label: Option<Box<str>>,
    pub text: Box<str>,
    /// For a library's code, the user's call.
    pub place: Option<Place>,
    /// The innermost.
    pub in_loop: Option<u32>,
    pub work: Option<Work>,
}

#[derive(Clone, Debug)]
pub struct GpuLoop {
    pub outer: Option<u32>,
    pub place: Option<Place>,
}

impl KernelCode {
    /// A loop and those around it, the innermost first.
    pub fn nest(&self, innermost: Option<u32>) -> impl Iterator<Item = u32> {
        std::iter::successors(innermost, |index| self.loops[*index as usize].outer)
    }

    pub fn mix(&self) -> Mix {
        let mut mix = Mix::default();
        self.instructions.iter().for_each(|instruction| mix.add(instruction));
        mix
    }

    /// For each loop, the mix of its own instructions, without those of its inner loops.
    pub fn loop_mixes(&self) -> Vec<Mix> {
        let mut mixes = vec![Mix::default(); self.loops.len()];
        for instruction in &self.instructions {
            instruction.in_loop.iter().for_each(|index| mixes[*index as usize].add(instruction));
        }
        mixes
    }

    /// The loops that spill most, and then the largest, each with its index and its own mix.
    pub fn main_loops(&self, most: usize) -> impl Iterator<Item = (u32, Mix)> {
        let weight = |(index, mix): &(u32, Mix)| (mix.count(Work::Spill), mix.instructions, *index);
        (0..).zip(self.loop_mixes()).k_largest_by_key(most, weight)
    }

    pub fn spills(&self) -> impl Iterator<Item = &GpuInstruction> {
        self.instructions.iter().filter(|instruction| instruction.work == Some(Work::Spill))
    }

    /// The lines of the instructions that do one kind of work, in order.
    pub fn lines_with(&self, work: Work) -> Vec<Place> {
        let instructions = self.instructions.iter().filter(|it| it.work == Some(work));
        instructions.filter_map(|instruction| instruction.place).sorted().dedup().collect()
    }

    /// Leaves the loops and the mix.
    pub fn withhold_text(&mut self) {
        self.is_public = false;
        for instruction in &mut self.instructions {
            (instruction.label, instruction.text) = (None, Box::default());
        }
    }

    /// False for stored data that was changed by hand.
    pub fn is_consistent(&self) -> bool {
        let mut in_loops = self.instructions.iter().filter_map(|instruction| instruction.in_loop);
        in_loops.all(|index| (index as usize) < self.loops.len())
            && self.loops.iter().zip(0..).all(|(inner, index)| inner.outer < Some(index))
    }
}

/// Counts instructions as they stand in the code, and not as often as they run.
#[derive(Clone, Default)]
pub struct Mix {
    pub instructions: u64,
    counts: OrderedMap<Work, u64>,
}

impl Mix {
    fn add(&mut self, instruction: &GpuInstruction) {
        self.instructions += 1;
        instruction.work.iter().for_each(|work| *self.counts.entry(*work).or_default() += 1);
    }

    pub fn count(&self, work: Work) -> u64 {
        self.counts.get(&work).copied().unwrap_or(0)
    }

    /// Each width in bytes with its count, the widest first. `of` is [`Work::Load`] or [`Work::Store`].
    pub fn widths(&self, of: fn(u8) -> Work) -> Vec<(u8, u64)> {
        let widths = self.counts.iter().filter_map(|(work, count)| match work {
            Work::Load(bytes) | Work::Store(bytes) if *work == of(*bytes) => Some((*bytes, *count)),
            _ => None,
        });
        widths.sorted().rev().collect()
    }

    /// The same as `words`, after the number of all instructions.
    pub fn with_total(&self) -> String {
        let parts = [counted(self.instructions, "instruction"), self.words()];
        parts.iter().filter(|part| !part.is_empty()).join(" · ")
    }

    /// "32 on tensor cores · loads: 8 of 16 B, 2 of 4 B". What it lacks is left out.
    pub fn words(&self) -> String {
        let some =
            |work, words: fn(u64) -> String| Some(self.count(work)).filter(|it| *it > 0).map(words);
        let by_width = |noun: &str, of| {
            let each = self.widths(of).into_iter();
            let each = each.map(|(bytes, count)| format!("{} of {bytes} B", thousands(count)));
            Some(format!("{noun}: {}", each.collect_vec().join(", ")))
                .filter(|it| it.ends_with('B'))
        };
        let parts = [
            some(Work::Spill, |count| format!("{} spill or reload", thousands(count))),
            some(Work::Tensor, |count| format!("{} on tensor cores", thousands(count))),
            by_width("loads", Work::Load),
            some(Work::BulkLoad, |count| counted(count, "bulk load")),
            by_width("stores", Work::Store),
            some(Work::Atomic, |count| counted(count, "atomic")),
            some(Work::AtomicLoop, |count| {
                counted(count, "atomic") + " that became a compare-and-swap loop"
            }),
            some(Work::Double, |count| format!("{} in double precision", thousands(count))),
        ];
        parts.into_iter().flatten().join(" · ")
    }
}
