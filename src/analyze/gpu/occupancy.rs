//! How full a kernel keeps the GPU, and how many warps an NVIDIA multiprocessor holds.
//!
//! The block size and dynamic shared memory are chosen at launch, so this is an estimate.

use super::waves;
use crate::model::{Amount, Finality, Measure, Metric, Routine};

const WARP: u64 = 32;
const LARGEST_BLOCK: u64 = 1024;
/// The threads per block to assume for a kernel that has no launch bound.
const USUAL_BLOCK: u64 = 256;
/// A multiprocessor has four partitions, each with its own registers.
const PARTITIONS: u64 = 4;
const REGISTERS_IN_A_PARTITION: u64 = 16_384;
const REGISTER_GRANULE: u64 = 256;

/// The most warps, blocks and KB of shared memory in a multiprocessor, by architecture. The figures
/// are those of the CUDA toolkit's `arch_traits.h`.
const MULTIPROCESSORS: [(&[u32], [u64; 3]); 8] = [
    (&[75], [32, 16, 64]),
    (&[80], [64, 32, 164]),
    (&[86, 88], [48, 16, 100]),
    (&[87], [48, 16, 164]),
    (&[89, 120, 121], [48, 24, 100]),
    (&[90, 100, 103], [64, 32, 228]),
    (&[107], [32, 16, 228]),
    // sm_101 was renamed to sm_110.
    (&[101, 110], [48, 24, 228]),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Occupancy {
    /// 0 means that the launch fails.
    pub warps: u64,
    pub most_warps: u64,
    pub limit: &'static str,
}

/// The most threads that a block may have, if the kernel says.
pub fn launch_bound(kernel: &Routine) -> Option<u64> {
    let bounds =
        Metric::LAUNCH_BOUNDS.into_iter().filter_map(|metric| kernel.metrics.value(metric));
    let bound =
        bounds.reduce(|threads, more| threads * more).or(kernel.metrics.value(Metric::ThreadLimit));
    bound.map(|threads| (threads as u64).clamp(1, LARGEST_BLOCK))
}

pub fn block_size(kernel: &Routine) -> u64 {
    launch_bound(kernel).unwrap_or(USUAL_BLOCK)
}

/// For either vendor. AMD's waves count as warps, and the compiler's own figure for them comes first.
pub fn at_its_bound(kernel: &Routine) -> Option<Occupancy> {
    let of_amd = || {
        let (estimated, most_warps, limit) = waves::estimate(kernel)?;
        let warps = kernel.metrics.value(Metric::Waves).map_or(estimated, |waves| waves as u64);
        Some(Occupancy {
            warps,
            most_warps,
            limit: if warps == estimated { limit } else { "launch bounds or accumulators" },
        })
    };
    estimate(kernel, block_size(kernel)).or_else(of_amd)
}

/// `None` without final figures, or for an architecture that is not in the table.
pub fn estimate(kernel: &Routine, threads: u64) -> Option<Occupancy> {
    let architecture =
        kernel.gpu().filter(|gpu| gpu.finality != Finality::Unlinked)?.architecture()?;
    let figure = |metric| kernel.metrics.value(metric).map(|value| u64::from(value as u32));
    resident(architecture, figure(Metric::Registers)?, figure(Metric::SharedBytes)?, threads)
}

fn resident(
    architecture: u32,
    registers: u64,
    shared_bytes: u64,
    threads: u64,
) -> Option<Occupancy> {
    let (_, [most_warps, most_blocks, shared_kb]) =
        *MULTIPROCESSORS.iter().find(|(names, _)| names.contains(&architecture))?;
    let (reserved, granule) = if architecture < 80 { (0, 256) } else { (1024, 128) };
    let warps = threads.div_ceil(WARP);
    let fitting = |room: u64, each: u64| room.checked_div(each).unwrap_or(u64::from(u32::MAX));
    let by_registers = PARTITIONS
        * fitting(REGISTERS_IN_A_PARTITION, (WARP * registers).next_multiple_of(REGISTER_GRANULE));
    let limits = [
        (most_warps / warps, "warp slots"),
        (most_blocks, "block slots"),
        (by_registers / warps, "registers"),
        (
            fitting(shared_kb * 1024, (shared_bytes + reserved).next_multiple_of(granule)),
            "shared memory",
        ),
    ];
    let (blocks, limit) = limits.into_iter().min_by_key(|(blocks, _)| *blocks)?;
    Some(Occupancy { warps: blocks * warps, most_warps, limit })
}

pub fn add_metric(kernel: &mut Routine) {
    if let Some((waves, ..)) = waves::estimate(kernel)
        .filter(|_| !kernel.metrics.has(Metric::Waves) && kernel.finality() != Finality::Said)
    {
        kernel.metrics.set(Metric::Waves, Amount::estimated(waves as f64, Measure::Count));
    }
    if let Some(occupancy) = estimate(kernel, block_size(kernel)) {
        kernel
            .metrics
            .set(Metric::ResidentWarps, Amount::estimated(occupancy.warps as f64, Measure::Count));
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn resident_warps_equal_the_toolkits() {
        let cases = include_str!("../../../tests/fixtures/gpu/occupancy.csv").lines().skip(1);
        for case in cases {
            let numbers: Vec<u64> = case.split(',').map(|number| number.parse().unwrap()).collect();
            let occupancy = super::resident(numbers[0] as u32, numbers[1], numbers[2], numbers[3]);
            assert_eq!(occupancy.map(|occupancy| occupancy.warps), Some(numbers[4]), "{case}");
        }
    }
}
