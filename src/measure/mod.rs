//! `perfsite run`: times a workload, samples it with perf and counts it with callgrind.

mod callgrind;
pub mod cargo_run;
pub mod launcher;
mod machine;
mod perf;
mod runner;
pub mod valgrind_logs;

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};
use indicatif::HumanDuration;
use ustr::Ustr;

use crate::model::{Conditions, Timing};
use crate::read::profile::measurement::Measurement;
pub use callgrind::glibc_tunables;
pub use launcher::launch;
use machine::LoadWatch;
use perf::Perf;
pub use runner::Runner;

/// After a run that fills the caches, the workload is timed at least and at most this often.
const TIMED_RUNS: [usize; 2] = [3, 10];
/// Between those bounds, it is run again until this much has passed.
const TIME_FOR_RUNS: Duration = Duration::from_millis(300);

/// Who tells the user what is going on.
pub trait Progress {
    fn step(&self, text: &str);
    fn warn(&self, text: &str);
}

pub struct Profilers {
    perf: Option<Perf>,
    has_callgrind: bool,
}

impl Profilers {
    /// Fails if there is none, and says what a missing one would add.
    pub fn find(runner: &Runner, wants_counts: bool, progress: &dyn Progress) -> Result<Self> {
        let perf = Perf::find(runner)?;
        let callgrind = match wants_counts {
            true => callgrind::find(runner)?,
            false => Err("--no-counts leaves valgrind out".to_owned()),
        };
        match (&perf, &callgrind) {
            (Err(of_perf), Err(of_valgrind)) => bail!(
                "`perfsite run` needs perf or valgrind, and does best with both (apt install linux-perf valgrind)\n{of_perf}\n{of_valgrind}"
            ),
            (Err(why), _) => {
                progress.warn(&format!("going on without {}, since {why}", perf::GIVES))
            }
            (_, Err(why)) if wants_counts => progress.warn(&without_counts(why)),
            _ => {}
        }
        Ok(Profilers { perf: perf.ok(), has_callgrind: callgrind.is_ok() })
    }

    pub fn measure(
        &self,
        runner: &mut Runner,
        name: Ustr,
        project: &Path,
        progress: &dyn Progress,
    ) -> Result<Measurement> {
        progress.step("Timing the workload, in several runs");
        let (timings, load) = time(runner)?;
        let command = Some(runner.digest()?);
        let conditions = Conditions { command, machine: machine::identity(), load };
        let median =
            |figure: fn(&Timing) -> u64| Duration::from_nanos(Timing::median(&timings, figure));

        let mut samples = None;
        if let Some(perf) = &self.perf {
            progress.step("Sampling it with perf");
            samples = perf.sample(runner, median(Timing::cpu_ns))?;
            for problem in samples.iter().flat_map(|samples| &samples.problems) {
                progress.warn(&problem.message());
            }
        }
        let mut counts = None;
        if self.has_callgrind {
            let waiting = median(|run| run.wall_ns.saturating_sub(run.user_ns));
            let guess = HumanDuration(callgrind::duration(median(|run| run.user_ns)) + waiting);
            let way_out = if samples.is_some() { "; --no-counts leaves this out" } else { "" };
            progress
                .step(&format!("Counting with callgrind, which may take about {guess}{way_out}"));
            match callgrind::count(runner)? {
                Ok(counted) => counts = Some(counted),
                Err(why) if samples.is_none() => bail!("nothing was profiled, since {why}"),
                Err(why) => progress.warn(&without_counts(&why)),
            }
        } else if samples.is_none() {
            bail!(
                "the workload ended before perf took a sample; give it more work, or let valgrind count it"
            );
        }
        Ok(Measurement::new(name, timings, conditions, samples, counts, project))
    }
}

fn without_counts(why: &str) -> String {
    format!("going on without {}, since {why}", callgrind::GIVES)
}

/// Also gives the part of the machine that other programs took meanwhile.
fn time(runner: &mut Runner) -> Result<(Vec<Timing>, Option<f64>)> {
    runner.time()?;
    let watch = LoadWatch::start();
    let (mut timings, mut passed) = (Vec::new(), Duration::ZERO);
    while timings.len() < TIMED_RUNS[0] || timings.len() < TIMED_RUNS[1] && passed < TIME_FOR_RUNS {
        let timing = runner.time()?;
        passed += Duration::from_nanos(timing.wall_ns);
        timings.push(timing);
    }
    let load = watch.finish(Duration::from_nanos(timings.iter().map(Timing::cpu_ns).sum()));
    Ok((timings, load))
}
