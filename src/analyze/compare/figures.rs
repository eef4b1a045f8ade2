//! Which numbers really differ between two builds.

use std::borrow::Cow;

use foldhash::HashSet;

use super::identity::Pairings;
use super::noise::differ;
use super::profiles::Profiles;
use super::recordings::{self, Recordings};
use super::side::{Both, Side};
use crate::analyze::summary::{RoutineEntry, Summary};
use crate::model::{Amount, Kind, Measure, Metric, Metrics, RoutineId};

const LAUNCH: [Metric; 2] = [Metric::LaunchThreads, Metric::DynamicSharedBytes];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Owner {
    Routine(RoutineId),
    Run(usize),
    /// The whole run of `--profile`.
    Profile,
}

impl Owner {
    pub fn routine(self) -> Option<RoutineId> {
        match self {
            Owner::Routine(id) => Some(id),
            Owner::Run(_) | Owner::Profile => None,
        }
    }
}

/// A metric that was measured in both builds, and differs.
pub struct Figure {
    pub owner: Owner,
    pub metric: Metric,
    pub before: Amount,
    pub after: Amount,
}

impl Figure {
    fn amounts(&self) -> Both<Amount> {
        Both { before: self.before, after: self.after }
    }

    pub fn grew(&self) -> bool {
        self.after.value > self.before.value
    }

    /// From 0 to 1.
    pub fn share(&self) -> f64 {
        let (before, after) = (self.before.value.abs(), self.after.value.abs());
        (after - before).abs() / before.max(after).max(f64::MIN_POSITIVE)
    }

    /// "+19 (+11.8%)"
    pub fn difference(&self) -> String {
        let sign = if self.grew() { "+" } else { "−" };
        let by = (self.after.value - self.before.value).abs();
        let amount = self.after.measure.show(by);
        match self.before.value {
            _ if self.after.measure == Measure::Flag => String::new(),
            0.0 => format!("{sign}{amount}"),
            before => format!("{sign}{amount} ({sign}{:.1}%)", 100.0 * by / before.abs()),
        }
    }
}

/// The runs' come first, and then those of the user's routines, the largest change first.
pub fn changed(
    builds: Both<&Summary>,
    pairs: &Pairings,
    recordings: &Recordings,
    not_comparable: &HashSet<Owner>,
) -> Vec<Figure> {
    let Both { before, after } = builds;
    let profiles = Profiles::of(builds);
    let mut figures = Vec::new();
    // The totals of workloads have a place of their own.
    let is_measured = !after.measured().is_empty();
    if let Some(Both { before, after }) =
        profiles.and_then(Profiles::whole_run).filter(|_| !is_measured)
    {
        let whole_run = Figure { owner: Owner::Profile, metric: Metric::RunEvents, before, after };
        figures.extend((before != after).then_some(whole_run));
    }
    for (scope, run) in after.scopes.iter().enumerate().skip(after.modules()) {
        let owner = Owner::Run(scope - after.modules());
        let earlier =
            pairs.scopes.partner(Side::After, scope).filter(|_| !not_comparable.contains(&owner));
        let Some(earlier) = earlier else { continue };
        // An idle thread sleeps for as long as the run takes, which the wall time has said.
        let is_work = |it: &Figure| ![Metric::TimeSleep, Metric::SamplesSleep].contains(&it.metric);
        let changed = differing(owner, &before.scopes[earlier].metrics, &run.metrics);
        let totals = recordings.totals(Side::After, Some(scope));
        let is_real = |it: &Figure| totals.is_some_and(|run| run.confirms(it.metric, it.amounts()));
        figures.extend(changed.filter(is_work).filter(is_real));
    }
    for (index, routine) in after.routines.iter().enumerate() {
        let owner = Owner::Routine(RoutineId(index));
        let earlier =
            pairs.routines.partner(Side::After, index).filter(|_| !not_comparable.contains(&owner));
        let Some(earlier) = earlier else { continue };
        let old = with_counted_zero(before, &before.routines[earlier]);
        let new = with_counted_zero(after, routine);
        let totals = recordings.totals(Side::After, routine.scope);
        let is_real = |figure: &Figure| match totals {
            Some(_) if figure.metric == Metric::DynamicSites => {
                recordings::has_the_same_specializations(routine, &before.routines[earlier])
            }
            Some(totals) => totals.confirms(figure.metric, figure.amounts()),
            // An occupancy at a known launch does not compare with one at an assumed launch.
            None if figure.metric == Metric::ResidentWarps => {
                LAUNCH.into_iter().all(|metric| old.has(metric) == new.has(metric))
            }
            // Beside samples, the counts are compared as the workloads' costs.
            None if figure.metric == Metric::SelfEvents => {
                profiles.is_some() && after.costs.as_ref().is_some_and(|it| it.is_exact())
            }
            // Profiles of different events show no change.
            None => {
                routine.kind == Kind::Method
                    || !figure.metric.is_from_profile()
                    || routine.kind == Kind::Kernel
                    || profiles.is_some_and(|profiles| profiles.confirms(figure.amounts()))
            }
        };
        figures.extend(differing(owner, &old, &new).filter(is_real));
    }
    figures.sort_by_cached_key(|figure| {
        let library = figure.owner.routine().map(|id| after.routines[id.0].library);
        (figure.owner != Owner::Profile, library, std::cmp::Reverse(figure.share().to_bits()))
    });
    figures
}

fn differing(owner: Owner, before: &Metrics, after: &Metrics) -> impl Iterator<Item = Figure> {
    after.iter().filter_map(move |(metric, after)| {
        let before = before.get(metric).filter(|before| differ(*before, after))?;
        Some(Figure { owner, metric, before, after })
    })
}

/// In a run whose calls were all counted, a method without a count was entered no times.
fn with_counted_zero<'s>(summary: &Summary, routine: &'s RoutineEntry) -> Cow<'s, Metrics> {
    let mut metrics = Cow::Borrowed(&routine.metrics);
    let total =
        routine.scope.and_then(|scope| summary.scopes[scope].metrics.get(Metric::RunDispatches));
    if let (Some(total), None) = (total, metrics.get(Metric::DispatchCalls)) {
        metrics.to_mut().set(Metric::DispatchCalls, Amount { value: 0.0, ..total });
    }
    metrics
}
