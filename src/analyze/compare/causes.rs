//! Finds changes that explain other changes. A cause is claimed only if the records show it.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::entries::FindingEntry;
use super::figures::Figure;
use super::stable;
use super::summary::Summary;
use crate::analyze::rules::names;
use crate::model::{Metric, OrderedMap, Phrase, Span};

/// The most findings of one routine to try as a cause. The cap keeps the search linear.
const NEIGHBOURS: usize = 1_000;
/// The most holders of a finding to ask what they had inlined.
pub const HOLDERS: usize = 16;
/// For each rule, the metrics whose growth can trigger its finding.
const DRIVERS: [(&str, &[Metric]); 1] = [(
    "low-occupancy",
    &[
        Metric::VectorRegisters,
        Metric::AccumulatorRegisters,
        Metric::ScalarRegisters,
        Metric::LdsBytes,
        Metric::Registers,
        Metric::SharedBytes,
    ],
)];

/// Answers what was inlined into a routine, directly or with another callee.
pub struct Inlining<'s> {
    summary: &'s Summary,
    by_key: HashMap<u32, usize>,
}

impl<'s> Inlining<'s> {
    pub fn of(summary: &'s Summary) -> Self {
        let inliners =
            summary.routines.iter().enumerate().filter(|(_, routine)| !routine.inlined.is_empty());
        let by_key = inliners.map(|(index, routine)| (stable::callee_key(&routine.symbol), index));
        Inlining { summary, by_key: by_key.collect() }
    }

    /// The key of each function that is inlined into a routine.
    pub fn all_in(&self, routine: usize) -> HashSet<u32> {
        let (mut pending, mut inlined) = (vec![routine], HashSet::default());
        while let Some(routine) = pending.pop() {
            let new =
                self.summary.routines[routine].inlined.iter().filter(|key| inlined.insert(**key));
            pending.extend(new.filter_map(|key| self.by_key.get(key)));
        }
        inlined
    }

    /// The first callee that `finding` blames and that is inlined into `routine` on this side.
    pub fn blamed(&self, finding: &FindingEntry, routine: Option<usize>) -> Option<Phrase> {
        let inlined = self.all_in(routine.filter(|_| !finding.blames.is_empty())?);
        let (name, _) = finding.blames.iter().find(|(_, key)| inlined.contains(key))?;
        Some(Phrase::default().then(Span::Code(*name)))
    }
}

/// For a new finding, a figure of its routine that grew.
pub fn grown_driver(finding: &FindingEntry, figures: &[&Figure]) -> Option<Phrase> {
    let (_, drivers) = DRIVERS.iter().find(|(rule, _)| finding.rule == *rule)?;

    let grown = figures.iter().find(|figure| figure.grew() && drivers.contains(&figure.metric))?;
    Some(
        Phrase::default()
            .code(grown.metric.name())
            .words(format!(" grew from {} to {}", grown.before, grown.after)),
    )
}

/// Whether `effect` follows from `cause`, when both came or went together.
fn explains(cause: &FindingEntry, effect: &FindingEntry) -> bool {
    let is_at_one_line = || {
        cause.place.map(|place| (place.file, place.line))
            == effect.place.map(|place| (place.file, place.line))
    };
    let is_in_one_routine = cause.routine == effect.routine;
    is_in_one_routine
        && match (cause.rule.as_str(), effect.rule.as_str()) {
            (names::DISPATCH, names::BOXING) => is_at_one_line(),
            (names::CALL, names::LOOP) => {
                cause.blames.iter().any(|callee| effect.blames.contains(callee))
            }
            _ => false,
        }
}

/// Keeps the order, but puts a finding that explains others just before them.
pub fn causes_first(indices: Vec<usize>, summary: &Summary) -> Vec<usize> {
    let entry = |index: usize| &summary.findings[index];
    let causes = indices.iter().copied().filter(|&index| entry(index).routine.is_some());
    let by_routine = causes.into_group_map_by(|&index| entry(index).routine);
    let cause_of = |effect: usize| {
        let neighbours = by_routine.get(&entry(effect).routine)?;
        neighbours
            .iter()
            .copied()
            .take(NEIGHBOURS)
            .find(|&cause| explains(entry(cause), entry(effect)))
    };
    let mut groups: OrderedMap<usize, Vec<usize>> = Default::default();
    for &index in &indices {
        let cause = cause_of(index);
        groups.entry(cause.unwrap_or(index)).or_default().extend(cause.map(|_| index));
    }
    groups.into_iter().flat_map(|(cause, effects)| [cause].into_iter().chain(effects)).collect()
}
