//! A kernel of which not even one block fits on its GPU.

use super::{IN_TRITON, Observation, across_targets};
use crate::analyze::Program;
use crate::analyze::gpu::occupancy::{self, Limit, TENSOR_MEMORY_COLUMNS, figure};
use crate::analyze::rules::{Comparing, Find, Rule};
use crate::model::{Finding, Metric, Phrase, Routine, Severity};
use crate::support::text::thousands;

pub const RULE: Rule = Rule {
    name: "cannot-launch",
    tag: "launch",
    find: Find::InRecords(find),
    comparing: Comparing { drivers: &DRIVERS, ..Comparing::USUAL },
    ..Rule::USUAL
};

const DRIVERS: [Metric; 5] = [
    Metric::SharedBytes,
    Metric::LdsBytes,
    Metric::DynamicSharedBytes,
    Metric::Registers,
    Metric::TensorMemoryColumns,
];

fn find(program: &Program) -> Vec<Finding> {
    across_targets(program, RULE.name, |id, kernel| {
        // What a trace has seen launched can be launched, whatever a rounded figure says.
        program.gpu_time.rows_of(id).next().is_none().then(|| look(kernel))?
    })
}

fn look(kernel: &Routine) -> Option<Observation> {
    let limit = occupancy::as_launched(kernel).filter(|it| it.warps == 0)?.limit;
    let threads = occupancy::block_size(kernel);
    let (need, in_triton) = match limit {
        Limit::SharedMemory => {
            let [asked, most] = [
                occupancy::shared_bytes(kernel)?.value as u64,
                occupancy::most_shared_bytes(kernel)?,
            ]
            .map(thousands);
            (
                format!("A block needs {asked} B of shared memory, and may have {most} B"),
                "Lower `num_stages`, or the block sizes",
            )
        }
        Limit::TensorMemory => {
            let columns = figure(kernel, Metric::TensorMemoryColumns)?;
            (
                format!(
                    "It needs {columns} columns of tensor memory, and there are {TENSOR_MEMORY_COLUMNS}"
                ),
                "Lower the block sizes",
            )
        }
        Limit::Registers => {
            let registers =
                figure(kernel, Metric::Registers).or(figure(kernel, Metric::VectorRegisters))?;
            (
                format!(
                    "{} threads with {registers} registers each do not fit",
                    thousands(threads)
                ),
                "Lower `num_warps` or `maxnreg`",
            )
        }
        _ => {
            let most = occupancy::most_threads(kernel);
            (
                format!(
                    "A block has {} threads, and may have {}",
                    thousands(threads),
                    thousands(most)
                ),
                "Lower `num_warps`",
            )
        }
    };
    let title = Phrase::new(format!(" cannot be launched, for its {limit}"));
    let mut seen = Observation::warning(None, title, Phrase::new(need), 1.0);
    match kernel.configuration() {
        // Triton's autotuner passes over such a configuration, so the program may well work.
        Some(_) => {
            seen.reasons.push(Phrase::with_backticks(&format!(
                "Triton raises `OutOfResources`. {in_triton}"
            )));
            seen.section = Some(IN_TRITON);
        }
        None => seen.severity = Severity::Error,
    }
    Some(seen)
}
