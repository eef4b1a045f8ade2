//! Where a native program's time went.

use ustr::Ustr;

use super::{OrderedMap, Problem};

#[derive(Default)]
pub struct Profile {
    /// Each distinct stack, outermost frame first.
    pub stacks: OrderedMap<Vec<(Ustr, Inlined)>, Samples>,
    /// The event that was sampled, and whether the profile had others, which were left out.
    pub event: Option<(Ustr, bool)>,
    pub problems: Vec<Problem>,
}

/// Whether the profiler marked a frame as part of the one before it.
type Inlined = bool;

#[derive(Clone, Copy)]
pub struct Samples {
    pub count: f64,
    /// Only a clock's samples have a length.
    pub nanoseconds: Option<f64>,
}

impl Profile {
    pub fn add(&mut self, stack: Vec<(Ustr, Inlined)>, count: f64, nanoseconds: Option<f64>) {
        let known =
            self.stacks.entry(stack).or_insert(Samples { count: 0.0, nanoseconds: Some(0.0) });
        known.count += count;
        known.nanoseconds = known.nanoseconds.zip(nanoseconds).map(|(sum, more)| sum + more);
    }

    pub fn samples(&self) -> f64 {
        self.stacks.values().map(|samples| samples.count).sum()
    }
}
