//! Advice for each kind of limited code. Each is given only where the code is of that kind.

pub const CHAINED_MISSES: &str = "Put the items that are visited in turn next to each other, or \
    follow several chains in one loop";
pub const INDIRECT_MISSES: &str = "Make that data smaller, visit it in the order of its addresses, \
    or prefetch it some iterations ahead";
pub const STREAM: &str = "Move fewer bytes: use smaller types, or do more with each block of data \
    while it is in the cache";
pub const SPARSE_ACCESSES: &str = "If the order is free, visit the data as it lies in memory. \
    Otherwise make it smaller, or pack the parts that are used together";
pub const DISPATCH: &str = "Handle the items of one kind together, or do more for each jump";
pub const END_OF_SHORT_LOOP: &str = "Its runs are short: handle a fixed number of items at a time, \
    or join many short runs into one";
pub const BRANCH_ON_DATA: &str = "If both ways are short and safe to run, compute both and select \
    one; or order the data so that equal cases come together";
pub const FIXED_INTEGER_DIVISOR: &str = "The divisor does not change in this loop: make it a \
    constant or a power of two, or multiply by a reciprocal that is worked out before the loop";
pub const FIXED_FLOAT_DIVISOR: &str = "The divisor does not change in this loop: multiply by its \
    reciprocal, if a different last digit is acceptable";
pub const CHAIN_OF_LOADS: &str = "These are dependent loads. If there are several such chains, \
    follow them in one loop";
pub const CHAIN_THROUGH_MEMORY: &str = "The value goes through memory each time. If nothing else \
    reads it meanwhile, keep it in a local variable";
pub const CHAIN_OF_ADDITIONS: &str = "If only the total matters and its last digits may change, \
    add into several partial sums";
pub const OTHER_CHAIN: &str = "If there are several independent inputs, work on two or more of \
    them in one loop";
pub const SMALL_FUNCTION: &str = "Let its callers inline it, or give it many items at a time";
pub const CALL_THROUGH_POINTER: &str = "If the callee is mostly the same, call it directly, or \
    choose it outside the loop";
pub const ALLOCATION_IN_LOOP: &str = "Allocate once outside the loop, and use that memory again";
pub const SMALL_CALLEE: &str = "The callee is small: let the compiler inline it";
pub const SHORT_VECTOR_LOOP: &str = "Its runs are too short for the vector code: give it longer \
    ones, or pad them to a multiple of its step";
pub const NARROW_VECTORS: &str = "No hot code has vectors wider than 16 bytes. If all your \
    machines have AVX2, compile for x86-64-v3";
