//! One figure over the builds of a history.

use ustr::Ustr;

use crate::model::{Measure, Metric};
use crate::support::text::thousands;

/// What a series measures.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quantity {
    /// The instructions that a workload ran.
    Executed,
    CpuTime,
    Elapsed,
    PeakMemory,
    /// The findings that are more than notes.
    Warnings,
    Notes,
    Metric(Metric),
}

/// Each with its name in stored files and exports, and its label. Any other has those of its metric.
const NAMES: [(Quantity, &str, &str); 7] = [
    (Quantity::Executed, "instructions", "Instructions executed"),
    (Quantity::CpuTime, "cpu_ns", "CPU time"),
    (Quantity::Elapsed, "wall_ns", "Elapsed time"),
    (Quantity::PeakMemory, "peak_bytes", "Peak memory"),
    (Quantity::Warnings, "warnings", "Warnings and errors"),
    (Quantity::Notes, "notes", "Notes"),
    (Quantity::Metric(Metric::Instructions), "code_instructions", "Code size in instructions"),
];

impl Quantity {
    pub fn named(name: &str) -> Self {
        let row = NAMES.iter().find(|row| row.1 == name);
        row.map_or_else(|| Quantity::Metric(Metric::named(name)), |row| row.0)
    }

    pub fn name(self) -> &'static str {
        self.name_and_label().0
    }

    pub fn label(self) -> &'static str {
        self.name_and_label().1
    }

    fn name_and_label(self) -> (&'static str, &'static str) {
        match (NAMES.iter().find(|row| row.0 == self), self) {
            (Some(&(_, name, label)), _) => (name, label),
            (None, Quantity::Metric(metric)) => (metric.name(), metric.label()),
            (None, _) => Default::default(),
        }
    }

    pub fn measure(self) -> Measure {
        match self {
            Quantity::Executed | Quantity::Warnings | Quantity::Notes => Measure::Count,
            Quantity::CpuTime | Quantity::Elapsed => Measure::Nanoseconds,
            Quantity::PeakMemory => Measure::Bytes,
            Quantity::Metric(metric) => metric.measure(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reading {
    pub value: u64,
    /// A digest of how it was measured, such as the workload's command. Readings with another cannot be compared.
    pub basis: u32,
}

/// From this build up to the next point, the series has this reading. `None` was not measured.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub at: usize,
    pub reading: Option<Reading>,
}

#[derive(Clone, Debug)]
pub struct Series {
    pub quantity: Quantity,
    /// The workload, the Julia run or the target that it is of.
    pub subject: Option<Ustr>,
    /// A reading came from samples, or was estimated.
    pub is_rough: bool,
    /// In order, and only where the reading changes.
    pub points: Vec<Point>,
}

/// Builds in a row that have one reading.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stretch {
    pub first: usize,
    pub last: usize,
    pub reading: Reading,
}

impl Series {
    pub fn at(&self, build: usize) -> Option<Reading> {
        self.points[..self.points.partition_point(|point| point.at <= build)].last()?.reading
    }

    /// The history has this many `builds`. The others keep their readings.
    pub(super) fn set(&mut self, build: usize, reading: Option<Reading>, builds: usize) {
        if self.at(build) == reading {
            return;
        }
        let next =
            (build + 1 < builds).then(|| Point { at: build + 1, reading: self.at(build + 1) });
        let start = self.points.partition_point(|point| point.at < build);
        let end = self.points.partition_point(|point| point.at <= build + 1);
        self.points.splice(start..end, [Point { at: build, reading }].into_iter().chain(next));
        self.points.dedup_by_key(|point| point.reading);
    }

    /// The measured ones, in a history of this many builds.
    pub fn stretches(&self, builds: usize) -> impl Iterator<Item = Stretch> + Clone {
        let ends = self.points.iter().skip(1).map(|point| point.at).chain([builds]);
        self.points.iter().zip(ends).filter_map(|(point, end)| {
            Some(Stretch { first: point.at, last: end - 1, reading: point.reading? })
        })
    }

    /// "Instructions executed · large"
    pub fn title(&self) -> String {
        let label = self.quantity.label();
        self.subject.map_or(label.to_owned(), |subject| format!("{label} · {subject}"))
    }

    /// Counts have all their digits, since a step may be a small part of them.
    pub fn show(&self, value: u64) -> String {
        match self.quantity.measure() {
            measure if self.is_rough => format!("≈ {}", measure.show(value as f64)),
            Measure::Count => thousands(value),
            Measure::Bytes if self.quantity != Quantity::PeakMemory => thousands(value) + " B",
            measure => measure.show(value as f64),
        }
    }

    pub(super) fn is_consistent(&self, builds: usize) -> bool {
        self.points.is_sorted_by(|point, next| point.at < next.at)
            && self.points.last().is_none_or(|point| point.at < builds)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_series_holds_what_a_plain_list_would(
            edits in prop::collection::vec((0..8usize, prop::option::of(0..3u64)), 0..30),
        ) {
            let mut list = [None; 8];
            let quantity = Quantity::Notes;
            let mut series = Series { quantity, subject: None, is_rough: false, points: Vec::new() };
            for (build, value) in edits {
                list[build] = value.map(|value| Reading { value, basis: 0 });
                series.set(build, list[build], list.len());
            }
            prop_assert!(series.is_consistent(list.len()));
            prop_assert_eq!(std::array::from_fn(|build| series.at(build)), list);
            let measured = series.stretches(list.len()).map(|it| it.last + 1 - it.first);
            prop_assert_eq!(measured.sum::<usize>(), list.iter().flatten().count());
        }
    }
}
