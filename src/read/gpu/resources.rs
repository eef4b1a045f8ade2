//! AMDGPU's `kernel-resource-usage`: one record for each number, keyed by the record's name.

use ustr::Ustr;

use crate::model::{Amount, KernelEvidence, Measure, Message, Quality, Remark, Routine};
use crate::read::wording::arg;

pub const PASS: &str = "kernel-resource-usage";
/// Opens a kernel's records, and gives its symbol.
pub const FIRST: &str = "FunctionName";

const LABELS: [(&str, &str); 11] = [
    ("Function Name", FIRST),
    ("TotalSGPRs", "NumSGPR"),
    ("SGPRs", "NumSGPR"),
    ("VGPRs", "NumVGPR"),
    ("AGPRs", "NumAGPR"),
    ("ScratchSize [bytes/lane]", "ScratchSize"),
    ("Dynamic Stack", "DynamicStack"),
    ("Occupancy [waves/SIMD]", "Occupancy"),
    ("SGPRs Spill", "SGPRSpill"),
    ("VGPRs Spill", "VGPRSpill"),
    ("LDS Size [bytes/block]", "BytesLDS"),
];

/// The name and arguments that a record file gives this text.
pub fn parse(text: &str) -> Option<(Ustr, Message)> {
    let (label, value) = text.split_once(": ")?;
    let (_, name) = LABELS.iter().find(|(known, _)| *known == label.trim_start())?;
    Some(((*name).into(), Message::new(&[arg("String", &format!("{label}: ")), arg(name, value)])))
}

/// False for a value such as `k.num_vgpr`, which only the linker can work out. That stays a
/// remark, and the metric is unknown.
pub fn take(routine: &mut Routine, remark: &Remark) -> bool {
    routine.gpu.evidence = Some(KernelEvidence::ResourceUsage);
    let Some(value) = remark.message.arg(&remark.name).map(|arg| arg.value) else { return false };
    let amount = match (remark.name.as_str(), value.parse()) {
        (FIRST, _) => return true,
        ("DynamicStack", _) if value == "False" => Amount::exact(0, Measure::Flag),
        ("DynamicStack", _) if value == "True" => {
            if let Some(scratch) = routine.metrics.get("ScratchSize") {
                routine.metrics.set("ScratchSize", Amount { quality: Quality::AtLeast, ..scratch });
            }
            Amount::exact(1, Measure::Flag)
        }
        ("ScratchSize" | "BytesLDS", Ok(bytes)) => Amount::exact(bytes, Measure::Bytes),
        (_, Ok(count)) => Amount::count(count),
        (_, Err(_)) => {
            routine.gpu.unknown.push(remark.name);
            return false;
        }
    };
    routine.metrics.set(remark.name, amount);
    true
}
