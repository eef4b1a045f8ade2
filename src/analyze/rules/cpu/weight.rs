//! What a profile says of a finding: samples from `--profile`, or else the records' own counts.

use crate::analyze::Report;
use crate::analyze::occurrence::Occurrence;
use crate::analyze::profile::{Matched, percent};
use crate::model::{Amount, Identity};

/// With this share of the samples, code is worth a look whatever its obstacles.
const HOT_SHARE: f64 = 0.05;

#[derive(Default)]
pub struct Weight {
    pub amount: Option<Amount>,
    pub figure: Option<String>,
    pub is_hot: bool,
}

impl Weight {
    /// Of code written in `holder`, with the time in the `callees` that it would be rid of.
    pub fn of_code(
        copies: &[Occurrence],
        holder: Option<Identity>,
        callees: &[Identity],
        report: &Report,
    ) -> Self {
        let Some(profile) = profile_of(copies, report) else { return Weight::counted(copies) };
        let own = profile.in_functions(routines(copies), holder);
        let called = profile.in_callees(routines(copies), callees);
        let part = if called > 0.0 { "with callee" } else { "function" };
        Weight::sampled(own + called, part, report).unwrap_or_else(|| Weight::unsampled(copies))
    }

    pub fn of_call(copies: &[Occurrence], callee: Identity, report: &Report) -> Self {
        let Some(profile) = profile_of(copies, report) else { return Weight::counted(copies) };
        let called = profile.in_callees(routines(copies), &[callee]);
        Weight::sampled(called, "callee", report).unwrap_or_else(|| Weight::unsampled(copies))
    }

    fn sampled(value: f64, part: &str, report: &Report) -> Option<Self> {
        let profile = report.profile.as_ref().filter(|_| value > 0.0)?;
        let share = profile.share(value);
        Some(Weight {
            amount: Some(profile.amount(value)),
            figure: Some(format!("{part}: {} of samples", percent(share))),
            is_hot: share >= HOT_SHARE,
        })
    }

    /// Counts cannot be ranked among samples, but code that never ran still goes last.
    fn unsampled(copies: &[Occurrence]) -> Self {
        let counted = Weight::counted(copies);
        Weight { amount: counted.amount.filter(|runs| runs.value == 0.0), is_hot: false, ..counted }
    }

    /// The hottest copy's count.
    fn counted(copies: &[Occurrence]) -> Self {
        let amount = copies.iter().filter_map(|copy| copy.remark.hotness).max().map(Amount::count);
        let figure = amount.map(|runs| match runs.value {
            0.0 => "never ran".to_owned(),
            1.0 => "ran once".to_owned(),
            _ => format!("ran {runs} times"),
        });
        Weight { amount, figure, is_hot: amount.is_some_and(|runs| runs.value > 1.0) }
    }
}

fn profile_of<'r>(copies: &[Occurrence], report: &'r Report) -> Option<&'r Matched> {
    let is_on_cpu = copies.iter().any(|copy| copy.routine.is_on_cpu());
    report.profile.as_ref().filter(|profile| is_on_cpu && profile.matches_any())
}

fn routines(copies: &[Occurrence]) -> impl Iterator<Item = Identity> {
    copies.iter().map(|copy| copy.routine.identity)
}
