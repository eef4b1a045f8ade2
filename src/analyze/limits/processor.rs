//! A typical processor of recent years, in cycles. Real ones differ by up to a factor of two, and every
//! decision that rests on these figures leaves room for that.

use crate::model::OperationKind;

pub const CYCLES_IN_NANOSECOND: f64 = 3.3;
pub const INSTRUCTIONS_IN_CYCLE: f64 = 4.0;
pub const ACCESSES_IN_CYCLE: f64 = 2.0;
pub const FLOAT_OPERATIONS_IN_CYCLE: f64 = 2.0;
/// How far it gets ahead of an instruction that waits.
pub const INSTRUCTIONS_IN_FLIGHT: f64 = 100.0;
pub const CACHE_LINE_BYTES: f64 = 64.0;

/// From a load's address to its value, or from a store to the load that reads it back.
pub const LOAD: f64 = 4.0;
/// What a miss adds to that: one of the first cache, and then one of the last.
pub const MISSES: [f64; 2] = [10.0, 50.0];
/// What a miss costs if others can be under way at the same time.
pub const OVERLAPPED_MISSES: [f64; 2] = [2.0, 10.0];
/// The most that a miss can cost, and that for memory that is read in order, which is fetched ahead.
pub const SLOWEST_MISSES: [f64; 2] = [50.0, 400.0];
pub const SLOWEST_MISSES_IN_ORDER: [f64; 2] = [8.0, 40.0];

/// The least, the usual and the most that a mispredicted branch costs.
pub const FASTEST_MISPREDICTION: f64 = 6.0;
pub const MISPREDICTION: f64 = 16.0;
pub const SLOWEST_MISPREDICTION: f64 = 40.0;

/// About the least that an atomic, a string instruction or a system call takes.
pub const UNPREDICTABLE: f64 = 16.0;

/// From an operation's inputs to its result.
pub fn latency(kind: OperationKind) -> f64 {
    match kind {
        OperationKind::Copy => 0.0,
        OperationKind::Simple | OperationKind::Unpredictable => 1.0,
        OperationKind::Multiply | OperationKind::FloatAdd | OperationKind::FloatOther => 3.0,
        OperationKind::FloatMultiply | OperationKind::FusedMultiplyAdd => 4.0,
        OperationKind::FloatDivision => 12.0,
        OperationKind::Division | OperationKind::SquareRoot => 16.0,
    }
}

/// How long an operation keeps the divider from starting another.
pub fn in_divider(kind: OperationKind) -> f64 {
    match kind {
        OperationKind::FloatDivision => 4.0,
        OperationKind::SquareRoot => 6.0,
        OperationKind::Division => 8.0,
        _ => 0.0,
    }
}
