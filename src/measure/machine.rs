//! Which machine a workload is timed on, and how busy that is with other programs.

use std::time::{Duration, Instant};

use xxhash_rust::xxh3::xxh3_64;

/// The kernel counts time in ticks of 10 ms, and perfsite takes some time to start each run.
const OWN_AND_ROUNDING: Duration = Duration::from_millis(50);

/// A digest of the processor's model and its number of cores. `None` if the system does not say.
pub fn identity() -> Option<u32> {
    let cores = std::thread::available_parallelism().ok()?;
    Some(xxh3_64(format!("{} {cores}", system::processor()?).as_bytes()) as u32)
}

/// Watches the whole machine from the moment that it is made.
pub struct LoadWatch {
    started: Instant,
    busy: Option<(Duration, usize)>,
}

impl LoadWatch {
    pub fn start() -> Self {
        LoadWatch { started: Instant::now(), busy: system::busy_time() }
    }

    /// The part of all cores' time that went to others. The workload's CPU time was `own`.
    pub fn finish(self, own: Duration) -> Option<f64> {
        let ((earlier, cores), (now, _)) = self.busy.zip(system::busy_time())?;
        let others = now.saturating_sub(earlier + own + OWN_AND_ROUNDING);
        let load = others.as_secs_f64() / (self.started.elapsed().as_secs_f64() * cores as f64);
        load.is_finite().then_some(load.min(1.0))
    }
}

#[cfg(target_os = "linux")]
mod system {
    use std::time::Duration;

    use procfs::{CpuInfo, Current, CurrentSI, KernelStats};

    pub fn processor() -> Option<String> {
        let info = CpuInfo::current().ok()?;
        // A virtual machine may have one name for several models, and Arm has no name.
        let fields = ["model name", "cpu family", "model", "CPU implementer", "CPU part"];
        Some(fields.map(|field| info.get_field(0, field).unwrap_or_default()).join(" "))
    }

    /// The time that all cores have worked since the machine started, and their number. Time that a
    /// hypervisor gave to another guest counts as work.
    pub fn busy_time() -> Option<(Duration, usize)> {
        let KernelStats { total, cpu_time, .. } = KernelStats::current().ok()?;
        let stolen = total.steal_duration().unwrap_or_default();
        let busy = total.user_duration() + total.nice_duration() + total.system_duration() + stolen;
        Some((busy, cpu_time.len()))
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    pub fn processor() -> Option<String> {
        None
    }

    pub fn busy_time() -> Option<(std::time::Duration, usize)> {
        None
    }
}
