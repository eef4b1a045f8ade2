//! Where a program's time went, with its addresses resolved.

use ustr::Ustr;

use super::{Chain, Counts, MachineFunction, Place, StackTable, Weighing, Workload};

#[derive(Clone)]
pub struct Profile {
    pub weighing: Weighing,
    /// The profile has further events, which were left out.
    pub has_other_events: bool,
    /// V8 ran its WebAssembly without optimizing it, as it does while it measures hints.
    pub is_unoptimized: bool,
    pub locations: Vec<Location>,
    /// Its frames are indices into `locations`.
    pub stacks: StackTable,
    /// They are of the same workloads as the stacks.
    pub counts: Counts,
    /// Empty for a profile that `--profile` named.
    pub workloads: Vec<Workload>,
    /// The functions of the build that the locations lie in.
    pub functions: Vec<MachineFunction>,
    /// The symbols of the build that the profiled binaries hold. One without samples did not run.
    pub linked: Vec<Ustr>,
}

/// One distinct frame of the stacks: an address, or as much as the profiler said of one.
#[derive(Clone, Debug)]
pub struct Location {
    /// The file name of its executable or library, a wasm function's home, or [`Location::KERNEL`].
    pub object: Option<Ustr>,
    /// It is known to be outside the build, whatever its function is called.
    pub is_foreign: bool,
    /// A symbol, or the profiler's name for a function.
    pub function: Option<Ustr>,
    /// The profiler says that this function was inlined into the frame before it.
    pub is_inlined: bool,
    pub chain: Chain,
    pub code: Option<CodeIndex>,
    /// The profile gave only a line, so `code` is one instruction that stands for that line.
    pub is_by_line: bool,
}

impl Location {
    /// `None` if its code was not read, or if the profile gives only a line.
    pub fn exact_code(&self) -> Option<CodeIndex> {
        self.code.filter(|_| !self.is_by_line)
    }

    pub const KERNEL: &str = "[kernel]";
}

/// An instruction, by its indices in a list of functions and in that function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CodeIndex {
    pub function: u32,
    pub instruction: u32,
}

impl CodeIndex {
    pub fn new(function: usize, instruction: usize) -> Self {
        CodeIndex { function: function as u32, instruction: instruction as u32 }
    }
}

impl Profile {
    /// The lines that a site shows samples on, or shows beside machine code.
    pub fn places(&self) -> impl Iterator<Item = Place> {
        let sampled =
            self.stacks.innermost().map(|(location, _)| &self.locations[location as usize]);
        let sampled = sampled.flat_map(|location| &location.chain).map(|frame| frame.place);
        sampled.chain(self.functions.iter().flat_map(MachineFunction::places))
    }

    /// What callgrind counted of one of the workloads.
    pub fn counts_of<'p>(&'p self, workload: &'p Workload) -> &'p Counts {
        if self.workloads.len() == 1 { &self.counts } else { &workload.counts }
    }

    /// Adds the samples of another profile that has the same weighing.
    pub fn append(&mut self, mut other: Profile) {
        let (locations, functions) = (self.locations.len() as u32, self.functions.len() as u32);
        self.stacks.add_all(&other.stacks, |location| location + locations, |cost| cost);
        // Counts of only a part of the samples would give false figures for each call and iteration.
        if self.counts.instructions.is_empty() != other.counts.instructions.is_empty() {
            (self.counts, other.counts) = Default::default();
        }
        self.counts.add(&other.counts, |location| location + locations);
        // A workload that stood alone has no stacks or counts of its own, so none keeps them.
        self.workloads.append(&mut other.workloads);
        for workload in &mut self.workloads {
            (workload.stacks, workload.counts) = Default::default();
        }
        for code in other.locations.iter_mut().filter_map(|location| location.code.as_mut()) {
            code.function += functions;
        }
        self.has_other_events |= other.has_other_events;
        self.is_unoptimized |= other.is_unoptimized;
        self.locations.append(&mut other.locations);
        self.functions.append(&mut other.functions);
        self.linked.append(&mut other.linked);
    }
}
