//! What a trace says that a GPU did.

use ustr::Ustr;

/// All the launches of one kernel that had one shape.
#[derive(Clone, Debug)]
pub struct Launches {
    /// As the profiler spells it.
    pub name: Ustr,
    pub shape: LaunchShape,
    pub count: u64,
    pub nanoseconds: f64,
}

/// `None` is what the trace does not say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct LaunchShape {
    /// It copies or fills memory, and is no kernel.
    pub is_transfer: bool,
    /// Of an NVIDIA GPU: 90 for an H100.
    pub architecture: Option<u32>,
    pub threads: Option<u32>,
    pub registers: Option<u32>,
    /// Static and dynamic.
    pub shared_bytes: Option<u32>,
    /// How far that may be from the truth, since the trace rounds it.
    pub shared_doubt: u32,
}
