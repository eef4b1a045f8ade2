//! What compilers say about GPU code: its target, its numbers, its calls and its kernels.

pub mod binary;
pub mod code;
mod detail;
pub mod ir;
pub mod kernel_info;
mod pending;
pub mod ptxas;
pub mod resources;
mod sycl;
pub mod target;
mod triton;

use ustr::Ustr;

use crate::model::{Fact, KernelEvidence, OpenMpSymbol, Remark, Routine};
use detail::as_gpu;

/// Turns a record that holds one number into a metric. True if the remark can then be dropped.
pub fn take_numbers(routine: &mut Routine, remark: &mut Remark) -> bool {
    match remark.pass.as_str() {
        kernel_info::PASS => kernel_info::take(routine, remark),
        resources::PASS => resources::take(routine, remark),
        _ => false,
    }
}

/// Completes the routines that one compile or link gave for one target.
pub fn describe(routines: &mut [Routine], target: Ustr) {
    kernel_info::link_calls(routines);
    // Where no argument of any kernel is said to be removed, that pass may not have been recorded.
    let records_removal =
        routines.iter().flat_map(|it| &it.remarks).any(|it| it.fact == Fact::ArgumentRemoved);
    for routine in routines {
        as_gpu(routine).target = target;
        kernel_info::add_arithmetic(routine);
        sycl::take_arguments(routine, records_removal);
        let inferred = evidence(routine);
        let gpu = as_gpu(routine);
        gpu.evidence = gpu.evidence.or(inferred);
    }
}

/// No kernel-info record says "kernel", so it has to be inferred.
fn evidence(routine: &Routine) -> Option<KernelEvidence> {
    let is_launch_bound =
        |name: &str| name.starts_with("maxntid") || name.starts_with("omp_target_");
    if OpenMpSymbol::parse(&routine.identity.symbol).is_some_and(|name| name.part.is_empty()) {
        Some(KernelEvidence::OpenMpName)
    } else if routine.metrics.iter().any(|(metric, _)| is_launch_bound(metric.name())) {
        Some(KernelEvidence::LaunchBounds)
    } else {
        None
    }
}
