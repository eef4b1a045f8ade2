//! What changed in the cost of each workload: how much, where, and why.
//!
//! `ledgers.rs` pairs the functions and loops of the two runs, `places.rs` divides the instructions
//! between places, `causes.rs` finds why one changed, and `explain.rs` words that.

mod askers;
mod causes;
mod costs;
pub mod diff;
mod explain;
mod inlining;
mod ledgers;
mod places;
mod time;

use ustr::Ustr;

use super::identity::Pairings;
use super::side::{Both, Side};
use crate::analyze::summary::{Summary, WorkloadEntry};
use crate::model::{Measure, Timing};
use crate::support::limits;
use crate::support::text::{clip, thousands};
use costs::Division;
pub use costs::START_INSTRUCTIONS;
pub use explain::{CostChange, signed};
pub use time::TimeChange;
use time::TimeVerdict;

/// Peak memory varies from run to run by up to this part, or by this much.
const MEMORY_PART: f64 = 0.03;
const MEMORY_BYTES: f64 = 500e3;

/// The instructions account for a change of time if they changed by over this part,
const CLEAR_PART: f64 = 0.05;
/// and the time did not go further than they did by this factor.
const FURTHER: f64 = 2.0;

/// A workload that both builds ran.
pub struct WorkloadChange {
    /// `None` for the counts of two profiles that `--profile` named.
    pub name: Option<Ustr>,
    /// Into each summary's workloads.
    pub indices: Both<usize>,
    /// `None` unless both were counted.
    pub instructions: Option<Both<f64>>,
    pub cpu_time: TimeChange,
    pub elapsed: TimeChange,
    pub peak_bytes: Both<f64>,
    /// `None` unless both counts are of code with line tables.
    division: Option<Division>,
}

pub fn all(builds: Both<&Summary>, pairs: &Pairings) -> Vec<WorkloadChange> {
    let changes = builds.after.workloads.iter().enumerate().filter_map(|(after, workload)| {
        let before = builds.before.workloads.iter().position(|it| it.is_same_as(workload))?;
        Some(WorkloadChange::of(Both { before, after }, builds, pairs))
    });
    changes.collect()
}

/// Whether a routine's machine code is the baseline's, but for addresses. `None` unless both builds
/// read it from a binary.
pub fn has_identical_code(builds: Both<&Summary>, pairs: &Pairings, index: usize) -> Option<bool> {
    let now = builds.after.routines.get(index)?.digest?;
    let earlier = pairs.bodies.partner(Side::After, index)?;
    Some(builds.before.routines[earlier].digest? == now)
}

/// A routine's time is from one sampled run, which varies more than its samples show. So it counts
/// only if a measured workload's instructions or CPU time changed too.
pub fn rule_out_other_times(workloads: &[WorkloadChange]) -> bool {
    let mut counted = workloads.iter().filter(|it| it.name.is_some()).peekable();
    let is_unchanged = |it: &WorkloadChange| {
        it.instructions.is_some() && it.counts_in_brief().is_none() && !it.cpu_time.is_judged()
    };
    counted.peek().is_some() && counted.all(is_unchanged)
}

/// Says which workloads were not compared, and why.
pub fn notices(builds: Both<&Summary>) -> Vec<String> {
    let named = builds.map(Summary::measured);
    let name =
        |it: &WorkloadEntry| clip(&it.name.unwrap_or_default(), limits::NAME_CHARS).into_owned();
    let namesake =
        |side: Side, of: &WorkloadEntry| named[side].iter().find(|it| it.name == of.name);
    let later = named.after.iter().filter_map(|workload| match namesake(Side::Before, workload) {
        Some(earlier) if earlier.is_same_as(workload) => None,
        Some(_) => Some(format!(
            "The workload `{}` had another command or standard input in the earlier build, so its cost is not compared. Measure both builds with the same.",
            name(workload)
        )),
        None => Some(format!("The earlier build has no workload `{}`, so its cost is not compared.", name(workload))),
    });
    let gone = named.before.iter().filter(|workload| namesake(Side::After, workload).is_none());
    let gone = gone.map(|workload| {
        format!("This build has no measurement of the earlier build's workload `{}`, so its cost is not compared. `perfsite run` makes one.", name(workload))
    });
    later.chain(gone).collect()
}

impl WorkloadChange {
    fn of(indices: Both<usize>, builds: Both<&Summary>, pairs: &Pairings) -> Self {
        let workloads = Both::of(|side| &builds[side].workloads[indices[side]]);
        let instructions = workloads.map(|it| it.instructions.map(|count| count as f64)).zip();
        let ledgers = workloads.map(|it| it.ledger.as_ref()).zip();
        let division = ledgers
            .zip(instructions)
            .map(|(ledgers, totals)| costs::divide(ledgers, totals, builds, pairs));
        let is_same_code =
            division.as_ref().is_some_and(|it| it.changes.is_empty() && !it.has_edits)
                && (0..builds.after.routines.len())
                    .all(|index| has_identical_code(builds, pairs, index) != Some(false));
        let notable = instructions.filter(|totals| costs::is_notable(*totals));
        WorkloadChange {
            name: workloads.after.name,
            indices,
            instructions,
            cpu_time: TimeChange::of(workloads, Timing::cpu_ns, notable, is_same_code),
            elapsed: TimeChange::of(workloads, |run| run.wall_ns, notable, is_same_code),
            peak_bytes: workloads
                .map(|it| Timing::median(&it.timings, |run| run.peak_bytes) as f64),
            division,
        }
    }

    /// The largest first.
    pub fn costs(&self) -> &[CostChange] {
        self.division.as_ref().map_or(&[], |division| &division.changes)
    }

    /// Whether the code of a finding got costlier. `None` if it did not run.
    pub fn is_costlier(&self, finding: usize) -> Option<bool> {
        self.division.as_ref()?.findings.get(&finding).copied()
    }

    /// `None` if the instructions were not counted, or changed too little to mean anything.
    pub fn notable_instructions(&self) -> Option<Both<f64>> {
        self.instructions.filter(|totals| costs::is_notable(*totals))
    }

    /// "29% more instructions", or "more CPU time, 3% fewer instructions". `None` if nothing changed notably.
    pub fn in_brief(&self) -> Option<String> {
        self.time_in_brief()
            .into_iter()
            .chain(self.counts_in_brief())
            .reduce(|time, counts| format!("{time}, {counts}"))
    }

    fn counts_in_brief(&self) -> Option<String> {
        let by_count = self.notable_instructions().map(|totals| {
            let way = if totals.growth() < 0.0 { "fewer" } else { "more" };
            format!("{:.1}% {way} instructions", 100.0 * totals.growth().abs() / totals.before)
        });
        let moved = (!self.costs().is_empty()).then_some("changes in cost that offset each other");
        by_count.or(moved.map(str::to_owned))
    }

    /// Whether a time was judged, and the instructions do not account for its change.
    pub fn is_unexplained(&self, time: TimeChange) -> bool {
        time.is_judged() && !self.follows_counts(time)
    }

    fn follows_counts(&self, time: TimeChange) -> bool {
        self.instructions.is_some_and(|totals| {
            let way = time.medians.growth().signum();
            let factor = |figure: Both<f64>| (figure.after / figure.before).powf(way);
            way * totals.growth() > CLEAR_PART * totals.before
                && factor(time.medians) < FURTHER * factor(totals)
        })
    }

    fn time_in_brief(&self) -> Option<String> {
        let times = [(self.cpu_time, "CPU time"), (self.elapsed, "elapsed time")];
        let (time, name) = times.into_iter().find(|(time, _)| self.is_unexplained(*time))?;
        let way = if time.verdict == TimeVerdict::Slower { "more" } else { "less" };
        Some(format!("{way} {name}"))
    }

    /// Whether a time moved by more than its doubt, and could not be called slower or faster.
    pub fn has_unjudged_time(&self) -> bool {
        let times = [self.cpu_time, self.elapsed];
        times.iter().any(|it| it.verdict != TimeVerdict::WithinDoubt && !it.is_judged())
    }

    /// The figures of the whole run, each with its name, its two values, and its change in words.
    pub fn figures(&self) -> Vec<(&'static str, Both<String>, String)> {
        let instructions = self.instructions.map(|totals| {
            ("Instructions run", totals.map(|count| thousands(count as u64)), percent(totals))
        });
        let times = [("CPU time", self.cpu_time), ("Elapsed", self.elapsed)]
            .map(|(name, time)| (name, Both::of(|side| time.show(side)), time.words()));
        let noise = (MEMORY_PART * self.peak_bytes.before).max(MEMORY_BYTES);
        let memory = match self.peak_bytes.growth().abs() > noise {
            true => percent(self.peak_bytes),
            false => "about the same".to_owned(),
        };
        let bytes = self.peak_bytes.map(|bytes| Measure::Bytes.show(bytes));
        instructions.into_iter().chain(times).chain([("Peak memory", bytes, memory)]).collect()
    }

    /// What the figures cannot show.
    pub fn caveat(&self) -> Option<&'static str> {
        match (&self.instructions, &self.division) {
            (None, _) => Some(
                "Instructions were not counted in both builds, so a change has no exact size, place or cause, and fails no check. `perfsite run` counts them with valgrind, or warns why it cannot.",
            ),
            (_, None) => Some(
                "No code with line tables was counted in one build, so a change has no place or cause. `perfsite run --build COMMAND` adds them, but what a process does before its `exec` is never counted.",
            ),
            _ => None,
        }
    }
}

/// "+29.0%", which never rounds a change to nothing.
fn percent(figure: Both<f64>) -> String {
    let (sign, way) = if figure.growth() < 0.0 { ("−", "less") } else { ("+", "more") };
    match 100.0 * figure.growth().abs() / figure.before.max(1.0) {
        0.0 => "the same".to_owned(),
        ..0.1 => format!("under 0.1% {way}"),
        percent => format!("{sign}{percent:.1}%"),
    }
}
