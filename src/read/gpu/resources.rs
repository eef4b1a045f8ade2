//! AMDGPU's `kernel-resource-usage`: one record for each number, keyed by the record's name.

use crate::model::{Amount, KernelEvidence, Measure, Quality, Remark, Routine};

/// False for a value such as `k.num_vgpr`, which only the linker can work out. That stays a
/// remark, and the metric stays unknown.
pub fn take(routine: &mut Routine, remark: &Remark) -> bool {
    routine.kernel_evidence = Some(KernelEvidence::ResourceUsage);
    let Some(value) = remark.message.arg(&remark.name).map(|arg| arg.value) else { return false };
    let amount = match (remark.name.as_str(), value.parse()) {
        ("FunctionName", _) => return true,
        ("DynamicStack", _) if value == "False" => Amount::exact(0, Measure::Flag),
        ("DynamicStack", _) if value == "True" => {
            if let Some(scratch) = routine.metrics.get("ScratchSize") {
                routine.metrics.set("ScratchSize", Amount { quality: Quality::AtLeast, ..scratch });
            }
            Amount::exact(1, Measure::Flag)
        }
        ("ScratchSize" | "BytesLDS", Ok(bytes)) => Amount::exact(bytes, Measure::Bytes),
        (_, Ok(count)) => Amount::count(count),
        (_, Err(_)) => return false,
    };
    routine.metrics.set(remark.name, amount);
    true
}
