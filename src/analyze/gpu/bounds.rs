//! What a kernel's author asked of the compiler, as far as its binary shows.

use itertools::Itertools;

use super::occupancy::{self, LARGEST_BLOCK, Limit, MOST_REGISTERS, Occupancy, figure};
use super::waves::Hardware;
use crate::model::{Metric, Phrase, Routine};
use crate::support::text::{counted, thousands};

/// A kernel with this many registers fewer than its cap was not held back by that.
const SPARE_REGISTERS: u64 = 8;
const MOST_BLOCKS: u64 = 32;

/// Why a kernel that spills has no more registers. `None` if no bound explains it.
pub fn register_cap(kernel: &Routine) -> Option<Phrase> {
    let (bound, cap) = match Hardware::of(kernel) {
        Some(hardware) => of_amd(kernel, &hardware)?,
        None => of_nvidia(kernel)?,
    };
    Some(Phrase::with_backticks(&match bound {
        Some(bound) => format!("{bound} leaves each thread {}", counted(cap, "register")),
        None => format!("It has the {cap} registers that a thread can have at most"),
    }))
}

/// The bound in words, or `None` for the hardware's, and the registers that it allows.
type Cap = (Option<String>, u64);

fn of_nvidia(kernel: &Routine) -> Option<Cap> {
    let cap = figure(kernel, Metric::RegisterLimit).unwrap_or(MOST_REGISTERS);
    figure(kernel, Metric::Registers).filter(|used| used + SPARE_REGISTERS > cap)?;
    if cap == MOST_REGISTERS {
        return Some((None, cap));
    }
    let threads = occupancy::launch_bound(kernel);
    let bound = match (threads, blocks_asked_for(kernel), kernel.configuration()) {
        (Some(threads), _, Some(_)) if cap == occupancy::registers_for(threads, 1) => {
            format!("`num_warps={}`", occupancy::warps_in(threads))
        }
        (.., Some(_)) => "`maxnreg`".to_owned(),
        (Some(threads), Some(blocks), _) => {
            format!("Its launch bound, `__launch_bounds__({threads}, {blocks})`,")
        }
        (Some(threads), None, _) if cap == occupancy::registers_for(threads, 1) => {
            format!("Its launch bound, `__launch_bounds__({threads})`,")
        }
        _ => "Its bound from `-maxrregcount` or `__maxnreg__`".to_owned(),
    };
    Some((Some(bound), cap))
}

/// The second argument of `__launch_bounds__`. A cubin without PTX shows it only by the registers
/// that it allows, and so not if it is 1.
fn blocks_asked_for(kernel: &Routine) -> Option<u64> {
    let from_cap = || {
        let (threads, cap) =
            (occupancy::launch_bound(kernel)?, figure(kernel, Metric::RegisterLimit)?);
        let blocks =
            (1..=MOST_BLOCKS).find(|blocks| occupancy::registers_for(threads, *blocks) == cap);
        blocks.filter(|blocks| *blocks > 1)
    };
    figure(kernel, Metric::LeastBlocks)
        .or_else(from_cap)
        .filter(|_| kernel.configuration().is_none())
}

fn of_amd(kernel: &Routine, hardware: &Hardware) -> Option<Cap> {
    let used = figure(kernel, Metric::VectorRegisters)?;
    let is_at = |cap: u64| used <= cap && used + hardware.register_step.max(SPARE_REGISTERS) > cap;
    let threads = occupancy::launch_bound(kernel)?;
    let by_size = hardware.registers_for(hardware.waves_for(threads));
    if is_at(hardware.most_registers) {
        return Some((None, hardware.most_registers));
    } else if is_at(by_size) {
        let bound = match kernel.configuration() {
            Some(_) => {
                format!("`num_warps={}`", threads / figure(kernel, Metric::WaveSize)?.max(1))
            }
            None if threads == LARGEST_BLOCK => {
                "Its launch bound of 1,024 threads, which is the default,".to_owned()
            }
            None => format!("Its launch bound of {} threads", thousands(threads)),
        };
        return Some((Some(bound), by_size));
    }
    let fitting =
        (2..=hardware.slots).filter(|waves| is_at(hardware.registers_for(*waves))).collect_vec();
    let stated = figure(kernel, Metric::LeastWaves).filter(|waves| fitting.contains(waves));
    let waves = stated.or(fitting.last().copied())?;
    let bound = match kernel.configuration() {
        Some(_) => format!("`waves_per_eu={}`", stated?),
        // Without accumulators, a wave cannot use the upper half of a file of 512.
        None if used == 256 && stated.is_none() => return None,
        None => format!(
            "Its bound of {waves} waves, from `amdgpu_waves_per_eu` or `__launch_bounds__`,"
        ),
    };
    Some((Some(bound), hardware.registers_for(waves)))
}

/// Says that the author asked for no more than this occupancy. `None` if nothing shows that.
pub fn chosen(kernel: &Routine, occupancy: Occupancy) -> Option<Phrase> {
    let blocks = occupancy.warps / occupancy::warps_in(occupancy::block_size(kernel));
    let is_at = |metric| figure(kernel, metric).filter(|waves| *waves == occupancy.warps);
    let has_own_cap = figure(kernel, Metric::RegisterLimit).is_some_and(|cap| {
        occupancy::launch_bound(kernel)
            .is_none_or(|threads| cap < occupancy::registers_for(threads, 1))
    });
    let words = match (blocks_asked_for(kernel), kernel.configuration()) {
        (Some(asked), _) if asked > blocks => return None,
        (Some(asked), _) => format!(
            "Its `__launch_bounds__` asks for {}, and that many fit",
            counted(asked, "block")
        ),
        _ if occupancy.limit == Limit::Attribute
            || is_at(Metric::MostWaves).is_some() && occupancy.limit == Limit::Unknown =>
        {
            "Its `amdgpu_waves_per_eu` allows no more".to_owned()
        }
        (_, Some(_))
            if figure(kernel, Metric::LeastWaves).is_some_and(|it| it <= occupancy.warps) =>
        {
            "Its `waves_per_eu` asks for no more".to_owned()
        }
        _ if has_own_cap && occupancy.limit == Limit::Registers => {
            "Its own bound on registers asks for no more".to_owned()
        }
        _ => return None,
    };
    Some(Phrase::with_backticks(&words))
}
