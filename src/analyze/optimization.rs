//! Which functions were compiled without optimization. No record says so, but theirs are silent.

use foldhash::HashSet;
use ustr::Ustr;

use crate::model::{Compiler, Family, Metric, Remark, Routine, dialect};

/// LLVM reports spills only where there are some. So an optimized function that has both its sizes,
/// which come from the passes around the register allocator, and no such record, has none.
pub fn add_absent_spills(routines: &mut [Routine]) {
    let unoptimized = find_unoptimized(routines);
    for (routine, is_unoptimized) in routines.iter_mut().zip(unoptimized) {
        let has_sizes =
            [Metric::Instructions, Metric::StackBytes].map(|it| routine.metrics.has(it));
        let is_llvms = matches!(routine.family, Family::Cpu(Compiler::Llvm));
        if is_llvms
            && has_sizes == [true; 2]
            && !is_unoptimized
            && !routine.metrics.has(Metric::Spills)
        {
            routine.metrics.set_exact(Metric::Spills, 0);
        }
    }
}

/// For each routine.
pub fn find_unoptimized(routines: &[Routine]) -> Vec<bool> {
    let is_silent = |routine: &Routine| {
        routine.is_on_cpu() && routine.remarks.iter().all(Remark::comes_without_optimization)
    };
    let speaking = routines.iter().filter(|routine| !is_silent(routine));
    let optimized_inputs: HashSet<Ustr> = speaking.map(|routine| routine.input).collect();

    // The optimizer has a word for every loop and nearly every call, and `-O0` always keeps a frame.
    let shows_it = |routine: &Routine| {
        let has = |test: fn(&str) -> bool| routine.opcodes.keys().any(|opcode| test(opcode));
        let is_alone = !optimized_inputs.contains(&routine.input);
        let has_frame = routine.metrics.value(Metric::StackBytes).is_some_and(|bytes| bytes > 0.0);
        has_frame && (has(dialect::is_jump) || is_alone && has(dialect::is_call))
            || is_alone && routine.remarks.iter().any(Remark::says_nothing_was_optimized)
    };
    routines.iter().map(|routine| is_silent(routine) && shows_it(routine)).collect()
}
