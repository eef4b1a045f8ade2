//! What the totals of two recordings of one Julia run say about each other.
//!
//! Exact counts and CPU time decide. Every other time is read off the clock, which also runs while
//! the machine does other work.

use crate::analyze::compare::estimates;
use crate::analyze::compare::noise::{self, Estimate};
use crate::analyze::compare::side::Both;
use crate::model::{Amount, Measure, Metric, Metrics};

/// A run's counts are exact, but do not quite repeat, since a `Dict` may hash by address.
const COUNT_SHARE: f64 = 0.01;
/// A run was kept waiting if its wall time is more than this many times its CPU time.
const WAITING_RATIO: f64 = 1.25;
/// Other programs also slow the processor itself, through its caches and its other hardware thread.
const BUSY_CPU_RATIO: f64 = 2.0;
/// What the scheduler counts depends on when each thread happened to run.
const SCHEDULED_RATIO: f64 = 10.0;
const LEAST_SCHEDULED: f64 = 100.0;

#[derive(Clone, Copy)]
pub struct Totals<'c>(pub Both<&'c Metrics>);

impl Totals<'_> {
    pub fn get(self, metric: Metric) -> Option<Both<Amount>> {
        Some(Both { before: self.0.before.get(metric)?, after: self.0.after.get(metric)? })
    }

    /// Whether one of the totals really changed.
    pub fn has_changed(self, metric: Metric) -> bool {
        self.get(metric).is_some_and(|amounts| self.confirms(metric, amounts))
    }

    /// Whether the run did other work, as far as counts and CPU time show.
    pub fn has_other_work(self) -> bool {
        let work = [Metric::RunDispatches, Metric::AllocCount, Metric::AllocBytes, Metric::CpuTime];
        work.into_iter().any(|metric| self.has_changed(metric))
    }

    /// Whether a figure of the run, or of one of its methods, really changed.
    pub fn confirms(self, metric: Metric, amounts: Both<Amount>) -> bool {
        let Both { before, after } = amounts;
        if !noise::differ(before, after) || !Estimate::of(before).differs_from(Estimate::of(after))
        {
            return false;
        }
        let (less, more) = (before.value.min(after.value), before.value.max(after.value));
        match metric {
            Metric::CpuTime => !self.was_busy() || more > BUSY_CPU_RATIO * less,
            // No load makes the compiler run, or keeps it from running.
            Metric::RunCompileTime if less == 0.0 => true,
            Metric::AllocUnsampledBytes => false,
            _ if after.measure == Measure::Samples => self.is_another_share(amounts),
            _ if is_by_the_clock(metric, after) => {
                !self.was_busy() && self.has_changed(Metric::CpuTime)
            }
            _ if metric == Metric::LockConflicts || metric.name().starts_with("sched.") => {
                more >= LEAST_SCHEDULED && more > SCHEDULED_RATIO * less
            }
            // The error of sampled bytes says nothing of a large allocation that no sample caught.
            // And a baseline may have counted a box without its tag, which the run's total never did.
            _ if after.measure == Measure::Bytes && metric != Metric::AllocBytes => {
                self.has_changed(Metric::AllocBytes)
            }
            _ => more - less > COUNT_SHARE * more,
        }
    }

    /// Folded stacks have no CPU time, so only a share of their samples says anything.
    fn is_another_share(self, samples: Both<Amount>) -> bool {
        let shares = Both::of(|side| estimates::of_time(samples[side], self.0[side]));
        shares.before.zip(shares.after).is_some_and(|(before, after)| before.differs_from(after))
    }

    /// Whether a recording spent much of its time off the processor, or the two had unlike shares of
    /// the processors. A workload that sleeps looks the same as one on a busy machine.
    pub fn was_busy(self) -> bool {
        let Some((wall, cpu)) = self.get(Metric::WallTime).zip(self.get(Metric::CpuTime)) else {
            return false;
        };
        let Both { before, after } = Both::of(|side| wall[side].value / cpu[side].value);
        let (less, more) = (before.min(after), before.max(after));
        more > WAITING_RATIO * less.min(1.0)
    }

    /// Says why a time that differs is not listed as a change.
    pub fn notice(self, run: &str) -> Option<String> {
        let differs = |times: Both<Amount>| noise::differ(times.before, times.after);
        let words = |times: Both<Amount>| format!("from {} to {}", times.before, times.after);
        let wall = self.get(Metric::WallTime)?;
        let start = format!("The wall time of {run} went {}", words(wall));
        match self.get(Metric::CpuTime) {
            Some(cpu) if self.was_busy() && (differs(wall) || differs(cpu)) => Some(format!(
                "{start}, and its CPU time {}. The machine was busy or the workload waited, so no time counts as changed but a CPU time that doubled or halved.",
                words(cpu)
            )),
            None if differs(wall) => Some(format!(
                "{start}, which a busy machine could explain. A recording lacks CPU time, so times are not compared. Delete Perfsite/, run `perfsite init --julia`, and record both again."
            )),
            _ => None,
        }
    }
}

/// The collector also decides by the clock when to run.
pub fn is_by_the_clock(metric: Metric, amount: Amount) -> bool {
    metric == Metric::GcPauses
        || amount.measure == Measure::Nanoseconds && metric != Metric::CpuTime
}
