//! The builds at which a total moved.

use itertools::Itertools;

use super::series::{Quantity, Series};
use super::{Explanation, History};
use crate::analyze::compare::Both;
use crate::analyze::compare::runs::START_INSTRUCTIONS;
use crate::model::Metric;

pub struct Step<'h> {
    /// An index into the totals.
    pub index: usize,
    pub series: &'h Series,
    /// The last build that was measured before the step, and the first after it.
    pub since: usize,
    pub at: usize,
    pub values: Both<u64>,
    /// It may be of a comparison that spans more builds than the step.
    pub explanation: Option<&'h Explanation>,
}

/// `None` for a quantity whose values cannot tell, such as a time. There the comparison decides.
pub(super) fn is_step(quantity: Quantity, Both { before, after }: Both<u64>) -> Option<bool> {
    let (least_part, least_change) = match quantity {
        Quantity::Executed => (0.01, START_INSTRUCTIONS),
        Quantity::PeakMemory => (0.1, 1e6),
        Quantity::Metric(Metric::Instructions | Metric::CodeBytes) => (0.01, 1.0),
        _ => return None,
    };
    let change = before.abs_diff(after) as f64;
    Some(change >= (least_part * before.min(after) as f64).max(least_change))
}

impl History {
    /// In the order of their builds.
    pub fn steps(&self) -> Vec<Step<'_>> {
        let by_series = self.explanations.iter().into_group_map_by(|it| it.series);
        let mut steps = Vec::new();
        for (index, series) in self.totals.iter().enumerate() {
            let explanations = by_series.get(&index).map_or(&[][..], Vec::as_slice);
            if is_step(series.quantity, Both::default()).is_none() {
                let compared = explanations.iter().map(|it| as_compared(it, explanations, series));
                steps.extend(compared.flatten());
                continue;
            }
            for (earlier, later) in series.stretches(self.entries.len()).tuple_windows() {
                let values = Both { before: earlier.reading.value, after: later.reading.value };
                let is_comparable = earlier.reading.basis == later.reading.basis;
                if is_comparable && is_step(series.quantity, values) == Some(true) {
                    let (since, at) = (earlier.last, later.first);
                    let covering =
                        explanations.iter().filter(|it| it.since <= since && at <= it.at);
                    let explanation = covering.min_by_key(|it| it.at - it.since).copied();
                    steps.push(Step { index, series, since, at, values, explanation });
                }
            }
        }
        steps.retain(|step| !self.only_undoes_edits(step));
        steps.sort_by_key(|step| step.at);
        steps
    }

    /// Whether a commit is back at the figure of the one before it, after edits that were thrown away.
    fn only_undoes_edits(&self, step: &Step) -> bool {
        let is_edited = |entry: usize| self.entries[entry].build.is_edited();
        if !is_edited(step.since) || is_edited(step.at) {
            return false;
        }
        let committed = (0..step.since).rfind(|entry| !is_edited(*entry));
        let Some(earlier) = committed.and_then(|entry| step.series.at(entry)) else { return false };
        let values = Both { before: earlier.value, ..step.values };
        !is_step(step.series.quantity, values).unwrap_or(values.before != values.after)
    }
}

/// The step that a comparison found. That of two releases may span the comparisons of the commits between,
/// which have their own steps. All that remains of it is a change in the findings before the first of those.
fn as_compared<'h>(
    explanation: &'h Explanation,
    all: &[&Explanation],
    series: &'h Series,
) -> Option<Step<'h>> {
    let (index, since) = (explanation.series, explanation.since);
    let within = all.iter().filter(|it| since <= it.since && it.at <= explanation.at);
    let narrower = within.filter(|it| since < it.since || it.at < explanation.at);
    let first_within = narrower.map(|it| it.since).min();
    let at = first_within.unwrap_or(explanation.at);
    let values = Both { before: series.at(since)?.value, after: series.at(at)?.value };
    let counts_findings = matches!(series.quantity, Quantity::Warnings | Quantity::Notes);
    let remains = first_within.is_none() || counts_findings && values.before != values.after;
    remains.then_some(Step { index, series, since, at, values, explanation: Some(explanation) })
}

impl Step<'_> {
    /// "+12.3%", or "+2" for findings.
    pub fn change(&self) -> String {
        let Both { before, after } = self.values;
        let (sign, by) = (if after < before { "−" } else { "+" }, before.abs_diff(after));
        match self.series.quantity {
            _ if by == 0 => "±0".to_owned(),
            Quantity::Warnings | Quantity::Notes => format!("{sign}{by}"),
            _ if before == 0 => format!("{sign}{by}"),
            _ => format!("{sign}{:.1}%", 100.0 * by as f64 / before as f64),
        }
    }
}
