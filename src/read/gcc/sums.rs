//! What the vectorizer's notes on a loop say about its sum. GCC calls a loop vectorized even if it still
//! adds to a floating-point sum one element at a time.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::dialect::Sum;
use crate::support::text::pattern;

/// For `omp simd reduction`, GCC keeps a sum for each lane in an array without a name.
static LANES: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bD\.\d+\["));

/// A vector type, such as `vector(4) float` or Fortran's `vector(2) real(kind=8)`.
static OF_FLOATS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"vector\([^)]*\) (float|double|_Float|real)"));

#[derive(Default)]
pub struct SumNotes {
    has_floats: bool,
    has_reduction: bool,
    is_in_order: bool,
    has_lanes: bool,
}

impl SumNotes {
    pub fn add(&mut self, note: &str) {
        self.has_floats = self.has_floats || OF_FLOATS.is_match(note);
        self.has_reduction |= note.starts_with("Detected reduction");
        self.is_in_order |= note.starts_with("using an in-order (fold-left) reduction");
        self.has_lanes |= note.starts_with("got vectype for stmt") && LANES.is_match(note);
    }

    /// `None` for a loop of integers, which may always be reordered.
    pub fn sum(&self) -> Option<Sum> {
        let has_sum = self.has_floats && (self.has_reduction || self.has_lanes);
        match (self.is_in_order, self.has_lanes) {
            // This is GCC's own loop, which adds up the lanes afterwards.
            (true, true) => None,
            (true, false) => Some(Sum::Serial),
            (false, _) => has_sum.then_some(Sum::Reordered),
        }
    }
}
