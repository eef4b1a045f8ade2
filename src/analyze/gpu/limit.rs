//! How full a kernel keeps the GPU, and what keeps it from more.

use std::fmt;

use crate::model::{Metric, Routine};

/// Cut to 32 bits, so that no figure from a damaged input makes a product overflow.
pub fn figure(kernel: &Routine, metric: Metric) -> Option<u64> {
    kernel.metrics.value(metric).map(|value| u64::from(value as u32))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Occupancy {
    /// Those of a multiprocessor, or AMD's waves of a SIMD. 0 means that the launch fails.
    pub warps: u64,
    pub most_warps: u64,
    pub limit: Limit,
}

impl Occupancy {
    pub fn percent(self) -> f64 {
        100.0 * self.warps as f64 / self.most_warps as f64
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    WarpSlots,
    WaveSlots,
    BlockSlots,
    Registers,
    ScalarRegisters,
    SharedMemory,
    Barriers,
    TensorMemory,
    /// The block is larger than the kernel or the GPU allows.
    BlockSize,
    /// `amdgpu_waves_per_eu` has a most.
    Attribute,
    /// The compiler's figure is lower than the estimate.
    Unknown,
}

impl fmt::Display for Limit {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Limit::WarpSlots => "warp slots",
            Limit::WaveSlots => "wave slots",
            Limit::BlockSlots => "block slots",
            Limit::Registers => "registers",
            Limit::ScalarRegisters => "scalar registers",
            Limit::SharedMemory => "shared memory",
            Limit::Barriers => "barriers",
            Limit::TensorMemory => "tensor memory",
            Limit::BlockSize => "block size",
            Limit::Attribute => "waves_per_eu",
            Limit::Unknown => "launch bounds or accumulators",
        })
    }
}
