//! A kernel with too few resident waves to hide the latency of memory.

use foldhash::HashSet;

use super::{IN_TRITON, Observation, across_targets, has_other_knowledge_of_launch};
use crate::analyze::Program;
use crate::analyze::gpu::bounds;
use crate::analyze::gpu::occupancy::{self, Limit, Occupancy};
use crate::analyze::rules::{Comparing, Find, OtherBuild, Rule};
use crate::analyze::summary::{FindingEntry, RoutineEntry};
use crate::model::{Finality, Finding, Metric, Phrase, Routine, Severity, Work};
use crate::support::text::counted;

pub const RULE: Rule = Rule {
    name: "low-occupancy",
    tag: "occupancy",
    revision: 3,
    find: Find::InRecords(find),
    comparing: Comparing {
        drivers: &DRIVERS,
        is_unreported_in: |finding, other| {
            has_other_knowledge_of_launch(finding, other) || is_the_same_kernel(finding, other)
        },
        ..Comparing::USUAL
    },
    ..Rule::USUAL
};

const DRIVERS: [Metric; 9] = [
    Metric::DynamicSharedBytes,
    Metric::LaunchThreads,
    Metric::VectorRegisters,
    Metric::AccumulatorRegisters,
    Metric::ScalarRegisters,
    Metric::LdsBytes,
    Metric::Registers,
    Metric::SharedBytes,
    Metric::Barriers,
];
/// Occupancy is low at or below this share of the most waves that the target can hold.
const LOW: f64 = 0.25;
/// The smallest maximum of waves among AMD's targets, assumed unless the target is RDNA.
const AMD_LEAST_TOP: f64 = 8.0;
/// Up to this many vector registers, no AMD target falls to a quarter of its waves.
const FEW_REGISTERS: f64 = 84.0;
/// Up to this many bytes of LDS do not cause low occupancy, unless the blocks are very small.
const LITTLE_LDS: f64 = 8192.0;

/// Only a build that has saved a kernel's code knows of its tensor cores. So the same machine code, at
/// the same occupancy, can have a note in one build and a warning in the other.
fn is_the_same_kernel(finding: &FindingEntry, other: &OtherBuild) -> bool {
    let traits = |kernel: &RoutineEntry| {
        let occupancy = [Metric::ResidentWarps, Metric::Waves].map(|it| kernel.metrics.value(it));
        kernel.digest.map(|digest| (digest, occupancy))
    };
    let own = other.own_summary.holder(finding).and_then(traits);
    !other.findings.is_empty() && own.is_some() && own == other.routine.and_then(traits)
}

fn find(program: &Program) -> Vec<Finding> {
    // A log does not name its targets, but only RDNA holds more than 10 waves.
    let holds_many = |routine: &&Routine| {
        let waves = [Metric::Waves, Metric::MostWaves].map(|metric| routine.metrics.value(metric));
        waves.into_iter().flatten().any(|waves| waves > 10.0)
    };
    let rdna: HashSet<_> =
        program.routines.iter().filter(holds_many).map(|routine| routine.target()).collect();
    across_targets(program, RULE.name, |_, kernel| {
        let is_rdna = rdna.contains(&kernel.target())
            || kernel.target().is_some_and(|target| target.starts_with("gfx1"));
        let estimate = occupancy::as_launched(kernel);
        let seen = match estimate {
            Some(Occupancy { warps: 0, .. }) => None,
            Some(estimate) if kernel.metrics.has(Metric::ResidentWarps) => {
                on_nvidia(kernel, estimate)
            }
            _ => on_amd(kernel, is_rdna, estimate),
        };
        Some(with_advice(seen?, kernel, estimate))
    })
}

fn with_advice(
    mut seen: Observation,
    kernel: &Routine,
    estimate: Option<Occupancy>,
) -> Observation {
    let Some(estimate) = estimate else { return seen };
    seen.section = kernel.configuration().map(|_| IN_TRITON);
    if let Some(choice) = bounds::chosen(kernel, estimate) {
        seen.reasons.insert(0, choice);
        seen.severity = Severity::Note;
    } else if uses_tensor_cores(kernel) {
        seen.reasons.push(Phrase::with_backticks(match kernel.configuration() {
            Some(_) => "With tensor cores that is often fastest, so time it before you lower `num_stages` or the block sizes",
            None => "With tensor cores that is often fastest, so time it before you make its tile smaller",
        }));
        seen.severity = Severity::Note;
    } else if kernel.configuration().is_some() {
        seen.reasons.push(Phrase::with_backticks(match estimate.limit {
            Limit::SharedMemory => "Lower `num_stages` or the block sizes, or raise `num_warps`",
            Limit::Registers => "Lower the block sizes, or raise `num_warps`",
            Limit::TensorMemory => "Lower the block sizes of the accumulator",
            _ => "Raise `num_warps`",
        }));
    }
    seen
}

/// Large tiles and a pipeline hide such a kernel's waits better than more warps do.
/// `benches/gpu/advice.py` measures that.
fn uses_tensor_cores(kernel: &Routine) -> bool {
    kernel.kernel_code().iter().any(|code| code.mix().count(Work::Tensor) > 0)
}

/// A log does not name the target, and then there is no estimate.
fn on_amd(kernel: &Routine, is_rdna: bool, estimate: Option<Occupancy>) -> Option<Observation> {
    let waves = kernel.metrics.value(Metric::Waves)?;
    if waves > LOW * if is_rdna { 16.0 } else { AMD_LEAST_TOP } {
        return None;
    }
    // A code object's count of vector registers includes the accumulators.
    let accumulators = kernel
        .metrics
        .value(Metric::AccumulatorRegisters)
        .filter(|_| kernel.finality() == Finality::Said);
    let registers =
        kernel.metrics.value(Metric::VectorRegisters).unwrap_or(0.0) + accumulators.unwrap_or(0.0);
    let may_be = |limit| estimate.is_none_or(|it| it.limit == limit || it.limit == Limit::Unknown);
    let is_certain = |limit| estimate.is_some_and(|it| it.limit == limit);
    let least_lds = if registers > FEW_REGISTERS && !is_certain(Limit::SharedMemory) {
        LITTLE_LDS
    } else {
        0.0
    };
    let lds = occupancy::shared_bytes(kernel)
        .filter(|lds| lds.value > least_lds && may_be(Limit::SharedMemory));
    let by_registers = (registers > FEW_REGISTERS && may_be(Limit::Registers)
        || is_certain(Limit::Registers))
    .then(|| counted(registers as u64, "vector register") + " a thread");
    let by_lds = lds.map(|lds| format!("{lds} of shared memory (LDS) a block"));
    let reason = match (by_registers, by_lds) {
        (Some(registers), Some(lds)) => format!("The limit is its {registers}, or its {lds}"),
        (Some(limit), None) | (None, Some(limit)) => format!("The limit is its {limit}"),
        (None, None) => {
            "Neither registers nor shared memory explain it, so its bounds do".to_owned()
        }
    };
    let percent = estimate.map_or(String::new(), percent);
    let title =
        Phrase::new(format!(" has a low occupancy of {}{percent}", counted(waves as u64, "wave")));
    Some(Observation::warning(None, title, Phrase::new(reason), 0.75))
}

fn percent(occupancy: Occupancy) -> String {
    format!(" ({:.0}%)", occupancy.percent())
}

fn on_nvidia(kernel: &Routine, estimate: Occupancy) -> Option<Observation> {
    if estimate.percent() > 100.0 * LOW {
        return None;
    }
    let threads = occupancy::block_size(kernel);
    let (Occupancy { warps, most_warps, .. }, percent) = (estimate, percent(estimate));
    let title = Phrase::new(format!(
        " has a low occupancy, an estimated {warps} of {most_warps} warps{percent}"
    ));
    let reason =
        Phrase::new(format!("At {threads} threads a block, the limit is its {}", estimate.limit));
    let figure = match estimate.limit {
        Limit::Registers => {
            kernel.metrics.get(Metric::Registers).map(|count| format!("{count} registers"))
        }
        Limit::Barriers => {
            kernel.metrics.get(Metric::Barriers).map(|count| format!("{count} barriers"))
        }
        Limit::TensorMemory => {
            kernel.metrics.get(Metric::TensorMemoryColumns).map(|count| format!("{count} columns"))
        }
        _ => occupancy::shared_bytes(kernel).map(|bytes| format!("{bytes} shared")),
    };
    Some(Observation { figure, ..Observation::warning(None, title, reason, 0.75) })
}
