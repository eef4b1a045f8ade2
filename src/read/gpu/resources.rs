//! AMDGPU's `kernel-resource-usage`: one record for each number, keyed by the record's name.

use ustr::Ustr;

use super::detail::as_gpu;
use crate::model::{Amount, KernelEvidence, Message, Metric, Quality, Remark, Routine};
use crate::read::wording::arg;

pub const PASS: &str = "kernel-resource-usage";
/// The name of a kernel's first record, which gives its symbol.
pub const FIRST: &str = "FunctionName";

const FIRST_LABEL: &str = "Function Name";
/// The label of each number in a log. In a record file, the record is named after the metric.
const LABELS: [(&str, Metric); 10] = [
    ("TotalSGPRs", Metric::ScalarRegisters),
    ("SGPRs", Metric::ScalarRegisters),
    ("VGPRs", Metric::VectorRegisters),
    ("AGPRs", Metric::AccumulatorRegisters),
    ("ScratchSize [bytes/lane]", Metric::ScratchBytes),
    ("Dynamic Stack", Metric::DynamicStack),
    ("Occupancy [waves/SIMD]", Metric::Waves),
    ("SGPRs Spill", Metric::ScalarSpills),
    ("VGPRs Spill", Metric::VectorSpills),
    ("LDS Size [bytes/block]", Metric::LdsBytes),
];

/// The name and arguments that a record file gives this text.
pub fn parse(text: &str) -> Option<(Ustr, Message)> {
    let (label, value) = text.split_once(": ")?;
    let name = match label.trim_start() {
        FIRST_LABEL => FIRST,
        label => LABELS.iter().find(|(known, _)| *known == label)?.1.name(),
    };
    Some((name.into(), Message::new(&[arg("String", &format!("{label}: ")), arg(name, value)])))
}

/// Turns the remark into a metric. Returns false for a value such as `k.num_vgpr`, which only the
/// linker can work out: that stays a remark, and the metric is marked as unknown.
pub fn take(routine: &mut Routine, remark: &Remark) -> bool {
    as_gpu(routine).evidence = Some(KernelEvidence::ResourceUsage);
    let Some(value) = remark.message.arg(&remark.name).map(|arg| arg.value) else { return false };
    if remark.name == FIRST {
        return true;
    }
    let metric = Metric::named(&remark.name);
    let number = match (metric, value.as_str()) {
        (Metric::DynamicStack, "False") => Some(0),
        (Metric::DynamicStack, "True") => Some(1),
        _ => value.parse().ok(),
    };
    let Some(number) = number else {
        as_gpu(routine).unknown.push(metric);
        return false;
    };
    if (metric, number) == (Metric::DynamicStack, 1)
        && let Some(scratch) = routine.metrics.get(Metric::ScratchBytes)
    {
        routine.metrics.set(Metric::ScratchBytes, Amount { quality: Quality::AtLeast, ..scratch });
    }
    routine.metrics.set_exact(metric, number);
    true
}
