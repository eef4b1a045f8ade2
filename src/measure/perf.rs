//! Samples the workload's time and its callers with perf.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use itertools::Itertools;

use super::runner::{Failure, Runner};
use crate::read::profile::{self, RawProfile};

pub const GIVES: &str = "the time of each place, with its callers";
pub const INSTALL: &str = "install Debian's linux-perf, or your system's perf";

/// A software clock needs no hardware counter, and a copy of the stack needs no frame pointer.
/// Nothing is written to `~/.debug`. Waiting for BPF events would add a second to every run.
const RECORD: &str = "perf record --quiet --no-buildid --no-buildid-cache --buildid-mmap \
                      --no-bpf-event --call-graph=dwarf,16384";
/// Most users may not sample the kernel, nor ask for its frames.
const EVENTS: [&str; 2] = ["--event=cpu-clock", "--event=cpu-clock:u --user-callchains"];
/// With a large buffer, a busy machine loses no samples. A user may not be allowed to lock one.
const BUFFERS: [&str; 2] = ["--mmap-pages=8M", "--mmap-pages=512K"];
const WANTED_SAMPLES: f64 = 8000.0;
/// Samples in a second.
const RATES: [f64; 2] = [49.0, 9999.0];
/// A short workload is run again, until there are this many samples or this many runs.
const LEAST_SAMPLES: f64 = 2000.0;
const MOST_RUNS: f64 = 5.0;
/// A shorter workload would get too few samples anyway.
const WORTH_REPEATING: Duration = Duration::from_millis(10);

const PARANOIA: &str = "/proc/sys/kernel/perf_event_paranoid";

pub struct Perf {
    event: &'static str,
    buffer: &'static str,
}

impl Perf {
    /// The inner `Err` says why it cannot be used, and the way out.
    pub fn find(runner: &Runner) -> Result<Result<Self, String>> {
        let mut complaint = String::new();
        for (buffer, event) in BUFFERS.into_iter().cartesian_product(EVENTS) {
            let perf = Perf { event, buffer };
            let mut words = perf.words(RATES[0], &runner.path("trial.data"));
            words.extend(["/bin/sh", "-c", ":"].map(OsString::from));
            let outcome = runner.run_other(&words);
            runner.interrupt.check()?;
            match outcome {
                Ok(Ok(())) => return Ok(Ok(perf)),
                Ok(Err(Failure(how))) => complaint = how,
                Err(_) => return Ok(Err(format!("perf was not found; {INSTALL}"))),
            }
        }
        let level = std::fs::read_to_string(PARANOIA).ok().and_then(|it| it.trim().parse().ok());
        Ok(Err(match level {
            Some(3..=i32::MAX) => "perf is not allowed to sample; allow it with `sudo sysctl kernel.perf_event_paranoid=2`".to_owned(),
            _ => format!("perf cannot sample here, as in a container that forbids it: it {complaint}"),
        }))
    }

    fn words(&self, rate: f64, file: &Path) -> Vec<OsString> {
        let line = format!("{RECORD} {} {} --freq={rate:.0} --output", self.event, self.buffer);
        let mut words = line.split_whitespace().map(OsString::from).collect_vec();
        words.extend([file.into(), "--".into()]);
        words
    }

    /// `cpu` is the time of one run. `None` if it ended before the first sample.
    pub fn sample(&self, runner: &mut Runner, cpu: Duration) -> Result<Option<RawProfile>> {
        let seconds = cpu.as_secs_f64();
        let rate = (WANTED_SAMPLES / seconds).clamp(RATES[0], RATES[1]);
        let runs = if cpu < WORTH_REPEATING { 1.0 } else { LEAST_SAMPLES / (rate * seconds) };
        let mut whole = RawProfile::default();
        for _ in 0..runs.ceil().min(MOST_RUNS) as usize {
            let file = runner.path("perf.data");
            if let Err(Failure(how)) = runner.run(&self.words(rate, &file), &[])? {
                bail!("under perf, the workload {how}");
            }
            let part =
                profile::read_even_if_empty(&file).context("cannot read perf's recording")?;
            whole.add(part, |cost| cost);
            std::fs::remove_file(file)?;
        }
        Ok(Some(whole).filter(|whole| whole.stacks.total().weight > 0.0))
    }
}
