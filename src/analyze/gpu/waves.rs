//! How many waves a SIMD of an AMD GPU holds. A code object does not say, so this works it out as LLVM does.

use crate::model::{Metric, Routine};

const SIMDS: u64 = 4;

/// A SIMD's wave slots, its vector registers for a lane of the smallest wave, and in what steps those
/// are handed out. Then the KB of LDS that four SIMDs share.
fn simd(target: &str) -> Option<[u64; 4]> {
    let model = target.strip_prefix("gfx")?.split([':', '-']).next()?;
    Some(match model {
        "90a" | "940" | "941" | "942" => [8, 512, 8, 64],
        "950" => [8, 512, 8, 160],
        "900" | "902" | "904" | "906" | "908" | "909" | "90c" => [10, 256, 4, 64],
        "1010" | "1011" | "1012" | "1013" => [20, 1024, 8, 128],
        "1100" | "1101" | "1151" | "1200" | "1201" => [16, 1536, 24, 128],
        "1102" | "1103" | "1150" | "1152" | "1153" => [16, 1024, 16, 128],
        _ if model.len() == 4 && model.starts_with("103") => [16, 1024, 16, 128],
        _ => return None,
    })
}

/// The waves at the kernel's launch bound, the most that its target holds, and what limits them.
pub fn estimate(kernel: &Routine) -> Option<(u64, u64, &'static str)> {
    let target = kernel.target()?;
    let [most, registers, step, lds_kb] = simd(&target)?;
    let figure = |metric| kernel.metrics.value(metric).map(|value| u64::from(value as u32));
    let is_rdna = most > 10;
    let wave = figure(Metric::WaveSize).unwrap_or(if is_rdna { 32 } else { 64 }).max(1);
    // A wave of 64 on RDNA takes two of each register.
    let halves = if is_rdna && wave == 64 { 2 } else { 1 };
    let used = figure(Metric::VectorRegisters)?.max(1).next_multiple_of(step / halves);
    let by_scalars = match figure(Metric::ScalarRegisters).filter(|_| !is_rdna) {
        Some(101..) => 7,
        Some(89..) => 8,
        Some(81..) => 9,
        _ => most,
    };
    let waves_in_group = figure(Metric::MostWorkGroup).unwrap_or(1024).div_ceil(wave);
    let groups = (lds_kb * 1024).checked_div(figure(Metric::LdsBytes)?);
    let limits = [
        (most, "wave slots"),
        (registers / halves / used, "registers"),
        (by_scalars, "scalar registers"),
        (groups.map_or(most, |groups| (groups * waves_in_group).div_ceil(SIMDS)), "shared memory"),
    ];
    let (waves, limit) = limits.into_iter().min_by_key(|(waves, _)| *waves)?;
    Some((waves.max(1), most, limit))
}
