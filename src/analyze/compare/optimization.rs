//! Which functions were compiled without optimization. No record says so, but theirs are silent.

use foldhash::HashSet;
use ustr::Ustr;

use crate::analyze::Report;
use crate::model::{Metric, Remark, Routine, dialect};

/// For each routine of the report.
pub fn find_unoptimized(report: &Report) -> Vec<bool> {
    let is_silent = |routine: &Routine| {
        routine.is_on_cpu() && routine.remarks.iter().all(Remark::comes_without_optimization)
    };
    let speaking = report.routines.iter().filter(|routine| !is_silent(routine));
    let optimized_inputs: HashSet<Ustr> = speaking.map(|routine| routine.input).collect();

    // The optimizer has a word for every loop and nearly every call, and `-O0` always keeps a frame.
    let shows_it = |routine: &Routine| {
        let has = |test: fn(&str) -> bool| routine.opcodes.keys().any(|opcode| test(opcode));
        let is_alone = !optimized_inputs.contains(&routine.input);
        let has_frame = routine.metrics.value(Metric::StackBytes).is_some_and(|bytes| bytes > 0.0);
        has_frame && (has(dialect::is_jump) || is_alone && has(dialect::is_call))
            || is_alone && routine.remarks.iter().any(Remark::says_nothing_was_optimized)
    };
    report.routines.iter().map(|routine| is_silent(routine) && shows_it(routine)).collect()
}
