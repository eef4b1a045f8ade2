//! How full a kernel keeps the GPU, and how many warps an NVIDIA multiprocessor holds.
//!
//! The block size and dynamic shared memory are chosen at launch. Triton, a trace or the config may
//! give them. Otherwise this assumes the launch bound, and no dynamic shared memory.

pub use super::limit::{Limit, Occupancy, figure};
use super::waves::{self, Hardware};
use crate::model::{Amount, Finality, LaunchShape, Measure, Metric, Routine};

const WARP: u64 = 32;
pub const LARGEST_BLOCK: u64 = 1024;
/// The threads per block to assume for a kernel that has no launch bound.
const USUAL_BLOCK: u64 = 256;
/// A multiprocessor has four partitions, each with its own registers.
const PARTITIONS: u64 = 4;
const REGISTERS_IN_A_PARTITION: u64 = 16_384;
const REGISTER_GRANULE: u64 = 256;
pub const MOST_REGISTERS: u64 = 255;
pub const TENSOR_MEMORY_COLUMNS: u64 = 512;

/// The most warps, blocks and KB of shared memory in a multiprocessor, by architecture. The figures
/// are those of the CUDA toolkit's `arch_traits.h`.
const MULTIPROCESSORS: [(&[u32], [u64; 3]); 9] = [
    (&[70], [64, 32, 96]),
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

/// What one block takes of a multiprocessor.
#[derive(Default)]
struct Block {
    threads: u64,
    /// Those of each thread.
    registers: u64,
    shared_bytes: u64,
    barriers: u64,
    tensor_memory_columns: u64,
}

impl Block {
    /// What a trace does not tell, and only the kernel does.
    fn untraced(kernel: &Routine) -> Self {
        Block {
            barriers: figure(kernel, Metric::Barriers).unwrap_or(0),
            tensor_memory_columns: figure(kernel, Metric::TensorMemoryColumns).unwrap_or(0),
            ..Block::default()
        }
    }
}

/// The most threads that a block may have, if the kernel says.
pub fn launch_bound(kernel: &Routine) -> Option<u64> {
    let bounds = Metric::LAUNCH_BOUNDS.into_iter().filter_map(|metric| figure(kernel, metric));
    let of_others =
        || figure(kernel, Metric::ThreadLimit).or(figure(kernel, Metric::MostWorkGroup));
    bounds
        .reduce(u64::saturating_mul)
        .or_else(of_others)
        .map(|threads| threads.clamp(1, u32::MAX.into()))
}

/// The largest block that can be launched.
pub fn most_threads(kernel: &Routine) -> u64 {
    launch_bound(kernel).unwrap_or(LARGEST_BLOCK).min(LARGEST_BLOCK)
}

/// The threads of a block, if it is known how the kernel is launched. Triton always launches its bound.
pub fn launched_threads(kernel: &Routine) -> Option<u64> {
    figure(kernel, Metric::LaunchThreads).or(kernel.configuration().and(launch_bound(kernel)))
}

pub fn block_size(kernel: &Routine) -> u64 {
    let bound = launch_bound(kernel).map(|threads| threads.min(LARGEST_BLOCK));
    launched_threads(kernel).or(bound).unwrap_or(USUAL_BLOCK)
}

/// Static and dynamic, for either vendor.
pub fn shared_bytes(kernel: &Routine) -> Option<Amount> {
    let own = kernel.metrics.get(Metric::SharedBytes).or(kernel.metrics.get(Metric::LdsBytes))?;
    Some(kernel.metrics.get(Metric::DynamicSharedBytes).map_or(own, |more| own.plus(more)))
}

/// The most shared memory that one block may have on the kernel's target.
pub fn most_shared_bytes(kernel: &Routine) -> Option<u64> {
    let of_nvidia = || {
        let architecture = kernel.gpu()?.architecture()?;
        Some(multiprocessor(architecture)?[2] * 1024 - reservation(architecture).0)
    };
    of_nvidia().or_else(|| Some(Hardware::of(kernel)?.group_lds_bytes))
}

/// For either vendor. AMD's waves count as warps.
pub fn as_launched(kernel: &Routine) -> Option<Occupancy> {
    let threads = launched_threads(kernel);
    let of_amd = || {
        let estimate = waves::estimate(kernel, threads)?;
        let knows_the_launch = threads.is_some() || kernel.metrics.has(Metric::DynamicSharedBytes);
        Some(match figure(kernel, Metric::Waves) {
            Some(warps)
                if warps < estimate.warps || warps > estimate.warps && !knows_the_launch =>
            {
                Occupancy { warps, limit: Limit::Unknown, ..estimate }
            }
            _ => estimate,
        })
    };
    let found = estimate(kernel, block_size(kernel)).or_else(of_amd)?;
    let is_too_large = threads > Some(most_threads(kernel));
    Some(if is_too_large {
        Occupancy { warps: 0, limit: Limit::BlockSize, ..found }
    } else {
        found
    })
}

/// For NVIDIA. `None` without final figures, or for an architecture that is not in the table.
pub fn estimate(kernel: &Routine, threads: u64) -> Option<Occupancy> {
    let architecture =
        kernel.gpu().filter(|gpu| gpu.finality != Finality::Unlinked)?.architecture()?;
    let block = Block {
        threads,
        registers: figure(kernel, Metric::Registers)?,
        shared_bytes: (shared_bytes(kernel)?.value as u32).into(),
        ..Block::untraced(kernel)
    };
    resident(architecture, &block)
}

/// Of one launch in a trace. `kernel` is the one of the build that it is known to be of.
pub fn of_shape(shape: &LaunchShape, kernel: Option<&Routine>) -> Option<Occupancy> {
    let block = Block {
        threads: shape.threads?.into(),
        registers: shape.registers?.into(),
        shared_bytes: shape.shared_bytes?.into(),
        ..kernel.map(Block::untraced).unwrap_or_default()
    };
    resident(shape.architecture?, &block).filter(|it| it.warps > 0)
}

/// The most registers for a thread with which a multiprocessor holds so many blocks.
pub fn registers_for(threads: u64, blocks: u64) -> u64 {
    let warps = threads.div_ceil(WARP).saturating_mul(blocks).div_ceil(PARTITIONS).max(1);
    (REGISTERS_IN_A_PARTITION / warps / REGISTER_GRANULE * REGISTER_GRANULE / WARP)
        .min(MOST_REGISTERS)
}

pub fn warps_in(threads: u64) -> u64 {
    threads.div_ceil(WARP).max(1)
}

fn multiprocessor(architecture: u32) -> Option<[u64; 3]> {
    Some(MULTIPROCESSORS.iter().find(|(names, _)| names.contains(&architecture))?.1)
}

/// The shared memory that the system takes for each block, and the steps in which it is handed out.
fn reservation(architecture: u32) -> (u64, u64) {
    if architecture < 80 { (0, 256) } else { (1024, 128) }
}

/// The barriers that the blocks of a multiprocessor share, as in the toolkit's `cuda_occupancy.h`.
/// `None` where they are no limit.
fn barriers(architecture: u32, most_blocks: u64) -> Option<u64> {
    match architecture {
        ..90 => None,
        90 | 100 => Some(2 * most_blocks),
        _ => Some(most_blocks),
    }
}

fn resident(architecture: u32, block: &Block) -> Option<Occupancy> {
    const ANY_NUMBER: u64 = u32::MAX as u64;
    let [most_warps, most_blocks, shared_kb] = multiprocessor(architecture)?;
    let (reserved, granule) = reservation(architecture);
    let warps = warps_in(block.threads);
    let warp_registers = (WARP * block.registers).next_multiple_of(REGISTER_GRANULE);
    let shared_bytes = (block.shared_bytes + reserved).next_multiple_of(granule);
    let barriers = barriers(architecture, most_blocks).unwrap_or(ANY_NUMBER);
    let fitting = |room: u64, each: u64| room.checked_div(each).unwrap_or(ANY_NUMBER);
    let limits = [
        (most_warps / warps, Limit::WarpSlots),
        (most_blocks, Limit::BlockSlots),
        (PARTITIONS * fitting(REGISTERS_IN_A_PARTITION, warp_registers) / warps, Limit::Registers),
        (fitting(shared_kb * 1024, shared_bytes), Limit::SharedMemory),
        (fitting(barriers, block.barriers), Limit::Barriers),
        // A block waits until its tensor memory is free.
        (fitting(TENSOR_MEMORY_COLUMNS, block.tensor_memory_columns), Limit::TensorMemory),
    ];
    let (blocks, limit) = limits.into_iter().min_by_key(|(blocks, _)| *blocks)?;
    Some(Occupancy { warps: blocks * warps, most_warps, limit })
}

/// The compiler's own figure stays, unless the launch lowers it.
pub fn add_metric(kernel: &mut Routine) {
    let Some(Occupancy { warps, .. }) = as_launched(kernel) else { return };
    let estimate = Amount::estimated(warps as f64, Measure::Count);
    match (Hardware::of(kernel), figure(kernel, Metric::Waves)) {
        (None, _) => kernel.metrics.set(Metric::ResidentWarps, estimate),
        (Some(_), None) if kernel.finality() == Finality::Said => {}
        (Some(_), stated) if stated == Some(warps) => {}
        (Some(_), _) => kernel.metrics.set(Metric::Waves, estimate),
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::{Block, resident};

    #[test]
    fn resident_warps_equal_the_toolkits() {
        let cases = include_str!("../../../tests/fixtures/gpu/occupancy.csv").lines().skip(1);
        for case in cases {
            let numbers = case.split(',').map(|number| number.parse::<u64>().unwrap());
            let [architecture, registers, shared_bytes, barriers, threads, warps] =
                numbers.collect_array().unwrap();
            let block = Block { threads, registers, shared_bytes, barriers, ..Block::default() };
            let occupancy = resident(architecture as u32, &block);
            assert_eq!(occupancy.map(|occupancy| occupancy.warps), Some(warps), "{case}");
        }
    }
}
