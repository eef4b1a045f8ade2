//! What a recording measured of a finding, and how finely it could have measured it.

use super::noise::Estimate;
use crate::analyze::summary::{FindingEntry, Summary};
use crate::model::{Amount, Class, Kind, Measure, Metric, Metrics, State};

/// What a finding of a Julia run rests on.
pub fn amount(finding: &FindingEntry) -> Option<Amount> {
    finding
        .observation
        .as_ref()
        .map(|observation| observation.amount)
        .or(finding.weight.as_deref().copied())
}

/// `None` unless the finding is of a Julia run, and has a number.
pub fn of_finding(build: &Summary, finding: &FindingEntry) -> Option<Estimate> {
    let run = finding.scope.filter(|scope| build.scopes[*scope].kind == Kind::Method)?;
    let amount = amount(finding)?;
    if is_time(amount) {
        of_time(amount, &build.scopes[run].metrics)
    } else {
        Some(Estimate::of(amount))
    }
}

pub fn is_time(amount: Amount) -> bool {
    matches!(amount.measure, Measure::Nanoseconds | Measure::Samples)
}

/// A sampled time as its share of the run's samples, since a busy machine stretches the time itself.
pub fn of_time(time: Amount, run: &Metrics) -> Option<Estimate> {
    let step = time_step(run)?;
    Some(Estimate { value: time.samples? as f64 * step, step })
}

/// One time sample's share of those that found a thread at work. `None` if time was not sampled.
pub fn time_step(run: &Metrics) -> Option<f64> {
    let mut samples = 0.0;
    for state in State::ALL.into_iter().filter(|it| !matches!(it, State::Spin | State::Sleep)) {
        for kind in ["time", "samples"] {
            let amount = run.get(Metric::named(&format!("{kind}.{}", state.name())));
            samples += amount.and_then(|it| it.samples).unwrap_or(0) as f64;
        }
    }
    // Folded stacks without the runtime's frames have only a total.
    let samples = if samples > 0.0 { samples } else { run.value(Metric::Samples)? };
    (samples > 0.0).then(|| samples.recip())
}

/// How many allocations one sample stands for, or 0 if all were recorded. `None` without a sample.
pub fn allocation_step(run: &Metrics) -> Option<f64> {
    let count = |class: Class| run.get(Metric::named(&format!("alloc.{}.count", class.name())));
    let all = Class::ALL.into_iter().filter_map(count).reduce(Amount::plus)?;
    Some(Estimate::of(all).step)
}
