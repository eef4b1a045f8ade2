//! What LLVM's records say about GPU code: its target, its numbers, its calls and its kernels.

mod kernel_info;
mod resources;
mod target;

use crate::model::{KernelEvidence, OpenMpSymbol, Remark, Routine, Unit};

/// Turns a record that holds one number into a metric. True if it says nothing more.
pub fn take_numbers(routine: &mut Routine, remark: &Remark) -> bool {
    match remark.pass.as_str() {
        "kernel-info" => kernel_info::take_property(routine, remark),
        "kernel-resource-usage" => resources::take(routine, remark),
        _ => false,
    }
}

/// Completes the routines of one record file, if it is a GPU's.
pub fn describe(unit: &mut Unit) {
    let Some(target) = target::from_name(&unit.input.path).or_else(|| target::from_content(unit))
    else {
        return;
    };
    kernel_info::link_calls(&mut unit.routines);
    for routine in &mut unit.routines {
        routine.target = Some(target);
        routine.kernel_evidence = routine.kernel_evidence.or_else(|| evidence(routine));
    }
}

/// No kernel-info record says "kernel", so it has to be inferred.
fn evidence(routine: &Routine) -> Option<KernelEvidence> {
    let is_launch_bound =
        |name: &str| name.starts_with("maxntid") || name.starts_with("omp_target_");
    if routine.remarks.iter().any(|remark| remark.pass == "sycl") {
        Some(KernelEvidence::SyclRecord)
    } else if OpenMpSymbol::parse(&routine.identity.symbol).is_some_and(|name| name.part.is_empty())
    {
        Some(KernelEvidence::OpenMpName)
    } else if routine.metrics.iter().any(|(name, _)| is_launch_bound(&name)) {
        Some(KernelEvidence::LaunchBounds)
    } else {
        None
    }
}
