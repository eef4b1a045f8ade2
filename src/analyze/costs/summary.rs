//! How much a profile can be trusted, in words.

use super::{Costs, Function};
use crate::model::{Location, Measure, Weighing};
use crate::support::limits::{self, ENOUGH_SAMPLES};
use crate::support::text::{clip, compact};

/// A smaller part of the run is not worth a sentence.
const NOTABLE_SHARE: f64 = 0.01;
const NOTABLE_KERNEL: f64 = 0.1;

impl Costs {
    /// What the shares are of: "samples", unless every event was counted.
    pub fn unit(&self) -> String {
        match self.weighing {
            Weighing::Counted(event) if event == "instructions" => "instructions run".to_owned(),
            Weighing::Counted(event) => format!("{} events", clip(&event, limits::NAME_CHARS)),
            _ => "samples".to_owned(),
        }
    }

    /// A few sentences for the terminal and the overview.
    pub fn summary(&self) -> String {
        let is_counted = matches!(self.weighing, Weighing::Counted(_));
        let count = if is_counted { self.total.weight } else { self.total.samples };
        let matched = percent(self.share_where(|function| !function.routines.is_empty()));
        let mut first = format!(
            "{matched} of the profile's {} {} matched functions of this build",
            compact(count),
            self.unit()
        );
        if self.below > 0.0 {
            first +=
                &format!(", and {} more are in other code that those call", percent(self.below));
        }
        if !self.matches_any() && !self.workloads.is_empty() {
            return first
                + ", so it has no spots. Build the program with `perfsite run --build COMMAND`, which adds records and line tables, and take any `-s` or `strip` out of that build.";
        } else if !self.matches_any() {
            return first
                + ", so it ranks nothing. Profile the program that these records are of, with its symbols.";
        }

        let ambiguous = self.share_where(|function| function.routines.len() > 1);
        let unlocated = self.share_where(|function| {
            !function.routines.is_empty() && !function.is_located && !function.is_wasm
        });
        let sentences = [
            Some(first),
            (ambiguous > 0.0).then(|| format!("{} have a name that fits several functions; `perf script --no-demangle` tells C++ and Rust names apart", percent(ambiguous))),
            self.has_other_events.then(|| format!("Only its first event, {}, is counted", self.event())),
            (unlocated >= NOTABLE_SHARE).then(|| format!("For {} of the run only functions were sampled, not their loops; those need addresses, as perf.data has, and the binary with its line table", percent(unlocated))),
            self.is_unoptimized.then(|| "V8 did not optimize the WebAssembly while it measured hints, so its optimized code may spend its time differently".to_owned()),
            (!is_counted && count < ENOUGH_SAMPLES).then(|| format!("The profile is too short to trust: record at least {ENOUGH_SAMPLES} samples, with a longer run or a higher rate")),
            self.unsampled_kernel().map(|time| format!("perf may not sample the kernel here, so the shares leave out the {time} that the run spent in it; `sudo sysctl kernel.perf_event_paranoid=1` allows that")),
            self.has_lost_callers.then(|| "It has too many distinct stacks, so some have lost their outer callers".to_owned()),
        ];
        itertools::join(sentences.into_iter().flatten(), ". ") + "."
    }

    /// The workloads' time in the kernel, if that matters and the shares lack it.
    fn unsampled_kernel(&self) -> Option<String> {
        let time: f64 = self.workloads.iter().map(|it| it.median(|run| run.system_ns) as f64).sum();
        let is_kernel =
            |function: &Function| function.object.is_some_and(|it| it == Location::KERNEL);
        let is_missing = self.weighing == Weighing::Time && self.share_where(is_kernel) == 0.0;
        (is_missing && time >= NOTABLE_KERNEL * self.total.weight)
            .then(|| Measure::Nanoseconds.show(time))
    }

    /// A part of the run in the profile's own unit, such as "12.5 ms". `None` if that is not known.
    pub fn amount_of(&self, share: f64) -> Option<String> {
        let value = share * self.total.weight;
        // Two digits are all that a sampled time of under ten nanoseconds has.
        let rounded = if value < 10.0 { (value * 100.0).round() / 100.0 } else { value };
        match self.weighing {
            Weighing::Time => Some(Measure::Nanoseconds.show(rounded)),
            Weighing::Counted(event) => {
                Some(format!("{} {}", compact(rounded), clip(&event, limits::NAME_CHARS)))
            }
            Weighing::Sampled(_) | Weighing::Unstated => None,
        }
    }

    fn event(&self) -> String {
        match self.weighing {
            Weighing::Sampled(event) | Weighing::Counted(event) => {
                clip(&event, limits::NAME_CHARS).into_owned()
            }
            Weighing::Time | Weighing::Unstated => self.weighing.words(),
        }
    }
}

/// Never rounds a part to nothing or to the whole.
pub fn percent(share: f64) -> String {
    match 100.0 * share {
        percent if percent > 0.0 && percent < 0.1 => "under 0.1%".to_owned(),
        percent if percent > 99.9 && percent < 100.0 - 1e-9 => "over 99.9%".to_owned(),
        percent => format!("{}%", compact((percent * 10.0).round() / 10.0)),
    }
}
