//! How many waves a SIMD of an AMD GPU holds. A code object does not say, so this works it out as LLVM does.

use super::limit::{Limit, Occupancy, figure};
use crate::model::{Metric, Routine};

const LARGEST_GROUP: u64 = 1024;

/// A compute unit, or a pair of them that work as one.
pub struct Hardware {
    /// The wave slots of a SIMD.
    pub slots: u64,
    /// A SIMD's vector registers for each lane, and the steps in which those are handed out.
    registers: u64,
    pub register_step: u64,
    /// The most that one wave can name.
    pub most_registers: u64,
    simds: u64,
    barriers: u64,
    lds_bytes: u64,
    /// The most that one work-group may have.
    pub group_lds_bytes: u64,
    lanes: u64,
    is_rdna: bool,
}

impl Hardware {
    pub fn of(kernel: &Routine) -> Option<Self> {
        let target = kernel.target()?;
        let model = target.strip_prefix("gfx")?.split([':', ' ']).next()?;
        let [slots, registers, step, most_registers, lds_kb] = match model {
            "90a" | "940" | "941" | "942" | "9-4-generic" => [8, 512, 8, 512, 64],
            "950" => [8, 512, 8, 512, 160],
            "900" | "902" | "904" | "906" | "908" | "909" | "90c" | "9-generic" => {
                [10, 256, 4, 256, 64]
            }
            "1010" | "1011" | "1012" | "1013" | "10-1-generic" => [20, 1024, 8, 256, 64],
            "1100" | "1101" | "1151" | "1200" | "1201" | "12-generic" => [16, 1536, 24, 256, 64],
            "1102" | "1103" | "1150" | "1152" | "1153" | "11-generic" | "10-3-generic" => {
                [16, 1024, 16, 256, 64]
            }
            "1250" | "1251" => [16, 1024, 16, 1024, 320],
            _ if model.len() == 4 && model.starts_with("103") => [16, 1024, 16, 256, 64],
            _ => return None,
        };
        let is_rdna = slots > 10;
        let lanes =
            figure(kernel, Metric::WaveSize).unwrap_or(if is_rdna { 32 } else { 64 }).max(1);
        // A wave of 64 on RDNA takes two of each register.
        let halves = if is_rdna && lanes == 64 { 2 } else { 1 };
        let has_pairs = is_rdna && !model.starts_with("125");
        let units = if has_pairs && !kernel.metrics.has(Metric::CuMode) { 2 } else { 1 };
        Some(Hardware {
            slots,
            registers: registers / halves,
            register_step: step / halves,
            most_registers,
            simds: if has_pairs { 2 * units } else { 4 },
            barriers: 16 * units,
            lds_bytes: lds_kb * 1024 * units,
            group_lds_bytes: lds_kb * 1024,
            lanes,
            is_rdna,
        })
    }

    fn waves_with(&self, registers: u64) -> u64 {
        self.registers / registers.max(1).next_multiple_of(self.register_step)
    }

    /// The most vector registers with which a SIMD holds so many waves.
    pub fn registers_for(&self, waves: u64) -> u64 {
        (self.registers / waves.max(1) / self.register_step * self.register_step)
            .min(self.most_registers)
    }

    /// How many waves of one work-group share a SIMD.
    pub fn waves_for(&self, threads: u64) -> u64 {
        threads.div_ceil(self.lanes).div_ceil(self.simds)
    }

    /// The waves of a work-group, and how many such groups fit. A group of one wave needs no barrier.
    fn groups(&self, threads: u64, lds_bytes: u64) -> (u64, u64) {
        let (waves, slots) = (threads.div_ceil(self.lanes).max(1), self.slots * self.simds);
        let by_slots = if waves == 1 { slots } else { (slots / waves).min(self.barriers) };
        (waves, by_slots.min(self.lds_bytes / lds_bytes.max(1)))
    }

    /// A SIMD's waves at the best size of work-group between two.
    fn best_between(&self, [least, most]: [u64; 2], lds_bytes: u64) -> u64 {
        let [(small, many), (large, few)] = [least, most].map(|size| self.groups(size, lds_bytes));
        let waves = match small * many {
            of_small if of_small <= large * few => large * few,
            // As many groups as of the smallest size, each grown for as long as there are slots.
            of_small => {
                let spare_slots = (self.slots * self.simds - of_small) / many;
                of_small + many * spare_slots.min(large.saturating_sub(small))
            }
        };
        waves.div_ceil(self.simds)
    }
}

/// With `threads`, it is of whole work-groups of that size. Otherwise it is the compiler's figure:
/// the most that any size within the kernel's bounds can reach.
pub fn estimate(kernel: &Routine, threads: Option<u64>) -> Option<Occupancy> {
    let hardware = Hardware::of(kernel)?;
    let figure = |metric| figure(kernel, metric);
    let lds_bytes = figure(Metric::LdsBytes)? + figure(Metric::DynamicSharedBytes).unwrap_or(0);
    let bounds = [
        figure(Metric::LeastWorkGroup).unwrap_or(1),
        figure(Metric::MostWorkGroup).unwrap_or(LARGEST_GROUP),
    ];
    let sizes = threads.map_or(bounds, |threads| [threads; 2]);
    let in_whole_groups = |waves: u64| {
        let Some((each, _)) = threads.map(|threads| hardware.groups(threads, 0)) else {
            return waves.max(1);
        };
        (waves * hardware.simds / each * each).div_ceil(hardware.simds)
    };
    let by_scalars = match figure(Metric::ScalarRegisters).filter(|_| !hardware.is_rdna) {
        Some(101..) => 7,
        Some(89..) => 8,
        Some(81..) => 9,
        _ => hardware.slots,
    };
    let by_lds = if lds_bytes > hardware.group_lds_bytes {
        0
    } else {
        hardware.best_between(sizes, lds_bytes)
    };
    let reserved = figure(Metric::ReservedVectorRegisters).unwrap_or(0);
    let limits = [
        (hardware.best_between(sizes, 0), Limit::WaveSlots),
        (in_whole_groups(hardware.waves_with(figure(Metric::VectorRegisters)?)), Limit::Registers),
        (in_whole_groups(by_scalars), Limit::ScalarRegisters),
        (by_lds, Limit::SharedMemory),
        (in_whole_groups(hardware.waves_with(reserved)), Limit::Attribute),
    ];
    let (warps, limit) = limits.into_iter().min_by_key(|(waves, _)| *waves)?;
    Some(Occupancy { warps, most_warps: hardware.slots, limit })
}
