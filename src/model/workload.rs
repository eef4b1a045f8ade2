//! A command that `perfsite run` measured.

use itertools::Itertools;
use ustr::Ustr;

use super::{Counts, StackTable};

#[derive(Clone)]
pub struct Workload {
    pub name: Ustr,
    /// One for each run without a profiler.
    pub timings: Vec<Timing>,
    /// In all its processes. `None` if they were not counted.
    pub instructions: Option<u64>,
    pub conditions: Conditions,
    /// Its part of the profile's stacks and counts. They are kept only where there are several workloads.
    pub stacks: StackTable,
    pub counts: Counts,
}

/// What tells whether two measurements can be compared. `None` is not known.
#[derive(Clone, Copy, Debug, Default)]
pub struct Conditions {
    /// A digest of the command and its input. It is too short to give an argument away.
    pub command: Option<u16>,
    /// A digest of the processor's model and its number of cores.
    pub machine: Option<u32>,
    /// The part of the machine's time that other programs took while the workload was timed.
    pub load: Option<f64>,
}

/// One run, with the child processes that it waited for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timing {
    pub wall_ns: u64,
    pub user_ns: u64,
    /// In the kernel.
    pub system_ns: u64,
    /// The most resident memory of any one process.
    pub peak_bytes: u64,
}

impl Timing {
    pub fn cpu_ns(&self) -> u64 {
        self.user_ns.saturating_add(self.system_ns)
    }

    /// The middle value of a figure. With an even number of runs, that is the lower of two.
    pub fn median(timings: &[Timing], figure: impl Fn(&Timing) -> u64) -> u64 {
        let middle = timings.len().saturating_sub(1) / 2;
        timings.iter().map(figure).sorted().nth(middle).unwrap_or(0)
    }
}

impl Workload {
    pub fn median(&self, figure: impl Fn(&Timing) -> u64) -> u64 {
        Timing::median(&self.timings, figure)
    }
}
