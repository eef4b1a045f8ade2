//! Whether a workload's time changed. Only an idle machine of one kind can tell.

use itertools::Itertools;

use crate::analyze::compare::side::{Both, Side};
use crate::analyze::summary::WorkloadEntry;
use crate::model::{Measure, Timing};

/// Runs in a row agree better than those of another day, so a doubt is at least this part of its time.
const LEAST_DOUBT: f64 = 0.1;
const LEAST_DOUBT_NS: f64 = 1e6;
/// A machine is busy if other programs take this part of its time.
const BUSY_LOAD: f64 = 0.2;
/// Work that the system cannot see, such as another guest's on the same core, slows a program by less.
const UNSEEN_LOAD_RATIO: f64 = 2.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TimeVerdict {
    Slower,
    Faster,
    WithinDoubt,
    OtherMachine,
    UnknownMachine,
    Busy(Side),
    /// No function was edited or has other machine code, and the instructions did not change.
    SameCode,
    /// The instructions did not change in the same way, and the time neither doubled nor halved.
    Unconfirmed,
}

#[derive(Clone, Copy)]
pub struct TimeChange {
    /// In nanoseconds.
    pub medians: Both<f64>,
    pub doubts: Both<f64>,
    pub verdict: TimeVerdict,
}

impl TimeChange {
    /// `instructions` are given if they changed notably.
    pub fn of(
        workloads: Both<&WorkloadEntry>,
        time: fn(&Timing) -> u64,
        instructions: Option<Both<f64>>,
        is_same_code: bool,
    ) -> Self {
        let medians = workloads.map(|it| Timing::median(&it.timings, time) as f64);
        let doubts = Both::of(|side| {
            let times = workloads[side].timings.iter().map(|run| time(run) as f64);
            let (least, most) = times.minmax().into_option().unwrap_or_default();
            ((most - least) / 2.0).max(LEAST_DOUBT * medians[side]).max(LEAST_DOUBT_NS)
        });
        let machines = workloads.map(|it| it.conditions.machine.zip(it.conditions.load)).zip();
        let is_confirmed = instructions.is_some_and(|it| it.growth() * medians.growth() > 0.0)
            || medians.before.max(medians.after)
                >= UNSEEN_LOAD_RATIO * medians.before.min(medians.after);
        let verdict = match machines {
            _ if medians.growth().abs() <= doubts.before + doubts.after => TimeVerdict::WithinDoubt,
            None => TimeVerdict::UnknownMachine,
            Some(Both { before, after }) if before.0 != after.0 => TimeVerdict::OtherMachine,
            Some(both)
                if let Some(side) = Side::BOTH.into_iter().rfind(|it| both[*it].1 >= BUSY_LOAD) =>
            {
                TimeVerdict::Busy(side)
            }
            _ if is_same_code => TimeVerdict::SameCode,
            _ if !is_confirmed => TimeVerdict::Unconfirmed,
            _ if medians.growth() > 0.0 => TimeVerdict::Slower,
            _ => TimeVerdict::Faster,
        };
        TimeChange { medians, doubts, verdict }
    }

    pub fn is_judged(&self) -> bool {
        matches!(self.verdict, TimeVerdict::Slower | TimeVerdict::Faster)
    }

    /// "1.1 s ± 110.0 ms"
    pub fn show(&self, side: Side) -> String {
        let [median, doubt] =
            [self.medians, self.doubts].map(|it| Measure::Nanoseconds.show(it[side]));
        format!("{median} ± {doubt}")
    }

    /// "about 50% slower", or why that cannot be said.
    pub fn words(&self) -> String {
        let percent = 100.0 * self.medians.growth().abs() / self.medians.before.max(1.0);
        match self.verdict {
            TimeVerdict::Slower => format!("slower, by about {percent:.0}%"),
            TimeVerdict::Faster => format!("faster, by about {percent:.0}%"),
            TimeVerdict::WithinDoubt => "within the doubt".to_owned(),
            TimeVerdict::OtherMachine => "not judged, since the machines differ".to_owned(),
            TimeVerdict::UnknownMachine => {
                "not judged, since a machine's load is not known".to_owned()
            }
            TimeVerdict::Busy(Side::Before) => {
                "not judged, since the baseline's machine was busy".to_owned()
            }
            TimeVerdict::Busy(Side::After) => "not judged, since the machine was busy".to_owned(),
            TimeVerdict::Unconfirmed => {
                "not judged, since no count of instructions confirms it and a shared machine varies as much".to_owned()
            }
            TimeVerdict::SameCode => {
                "not judged, since the same code ran; the machine or the data differs"
                    .to_owned()
            }
        }
    }

    /// For the JSON.
    pub fn outcome(&self) -> &'static str {
        match self.verdict {
            TimeVerdict::Slower => "slower",
            TimeVerdict::Faster => "faster",
            _ => "inconclusive",
        }
    }
}
