//! Tells a change in a Julia run from chance. A recording samples, so it may lack a finding or a method
//! that another recording of the same code has.

mod ir;
mod totals;

use foldhash::{HashMap, HashSet};

use super::estimates;
use super::identity::Pairings;
use super::identity::path_end::path_end;
use super::noise::Estimate;
use super::side::{Both, Side};
use crate::analyze::rules::{self, RestsOn};
use crate::analyze::summary::stable::without_closure_numbers;
use crate::analyze::summary::{FindingEntry, RoutineEntry, Summary};
use crate::model::julia_syntax::split_module;
use crate::model::{Amount, Kind, Mark, Measure, Metric};
pub use ir::{has_other_ir, has_the_same_specializations};
pub use totals::{Totals, is_by_the_clock};

/// A finding about a whole run needs its total to be this many times the other recording's.
const TOTAL_RATIO: f64 = 1.25;

/// What explains that the other recording lacks a finding, or has it in a milder form.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Explanation {
    Change,
    Chance,
    /// It was made without the instrument that found it.
    NotMeasured,
}

pub struct Recordings<'c> {
    builds: Both<&'c Summary>,
    pairs: &'c Pairings,
    /// The dynamic calls into each function, by the run and the function's name.
    calls: Both<HashMap<(usize, String), f64>>,
    names: Both<HashSet<MethodName>>,
}

/// A method's run, file and bare name. No more is known of one that was only seen inlined.
type MethodName = (usize, &'static str, String);

impl<'c> Recordings<'c> {
    pub fn new(builds: Both<&'c Summary>, pairs: &'c Pairings) -> Self {
        let names = builds.map(|build| {
            let methods = build.routines.iter().filter(|routine| routine.kind == Kind::Method);
            methods.filter_map(|method| Some(name_in(method.scope?, method))).collect()
        });
        Recordings { builds, pairs, calls: builds.map(calls_by_function), names }
    }

    /// `None` unless the scope is a Julia run that both builds have.
    pub fn totals(&self, side: Side, scope: Option<usize>) -> Option<Totals<'c>> {
        let scopes = self.scopes(side, scope)?;
        Some(Totals(Both::of(|it| &self.builds[it].scopes[scopes[it]].metrics)))
    }

    fn scopes(&self, side: Side, scope: Option<usize>) -> Option<Both<usize>> {
        let own = scope.filter(|it| self.builds[side].scopes[*it].kind == Kind::Method)?;
        let other = self.pairs.scopes.partner(side, own)?;
        Some(Both::of(|it| if it == side { own } else { other }))
    }

    pub fn notices(&self) -> Vec<String> {
        let scopes = self.builds.after.scopes.iter().enumerate();
        let notices =
            scopes.map(|(index, run)| self.totals(Side::After, Some(index))?.notice(&run.label));
        notices.flatten().collect()
    }

    /// For a finding that only `side` has, or that is more severe than its `partner`.
    pub fn explain(
        &self,
        side: Side,
        finding: &FindingEntry,
        partner: Option<&FindingEntry>,
    ) -> Explanation {
        let Some(totals) = self.totals(side, finding.scope) else { return Explanation::Change };
        let question = Question { recordings: self, totals, side, finding, partner };
        let is_change = match rules::comparing(&finding.rule).rests_on {
            RestsOn::Records => Some(true),
            RestsOn::Allocations { least } => question.allocates_more(least),
            RestsOn::Captures if question.ir_shows_capture() => Some(true),
            RestsOn::Captures => question.allocates_more(0.0),
            RestsOn::Dispatches => question.dispatches_more(),
            RestsOn::Total(metric) => question.has_larger_total(metric),
        };
        match is_change {
            Some(true) => Explanation::Change,
            Some(false) => Explanation::Chance,
            None => Explanation::NotMeasured,
        }
    }

    /// Whether the other build would have listed a routine that only `side` has, had it run there.
    pub fn would_list(&self, side: Side, routine: &RoutineEntry) -> bool {
        let (scopes, totals) = (self.scopes(side, routine.scope), self.totals(side, routine.scope));
        let Some((scopes, totals)) = scopes.zip(totals) else { return true };
        let other = side.other();
        if routine.metrics.has(Metric::DispatchCalls) && totals.get(Metric::RunDispatches).is_some()
        {
            return true;
        }
        if !totals.has_other_work() || self.names[other].contains(&name_in(scopes[other], routine))
        {
            return false;
        }
        let time = routine.metrics.get(Metric::MethodTime);
        let share = time.and_then(|time| estimates::of_time(time, totals.0[side]));
        let step = estimates::time_step(totals.0[other]);
        share.zip(step).is_some_and(|(share, step)| share.exceeds(Estimate { value: 0.0, step }))
    }
}

/// Whether one finding is a change. Each answer is `None` if the other recording cannot tell.
struct Question<'q> {
    recordings: &'q Recordings<'q>,
    totals: Totals<'q>,
    side: Side,
    finding: &'q FindingEntry,
    partner: Option<&'q FindingEntry>,
}

impl Question<'_> {
    fn estimate(&self) -> Option<Estimate> {
        estimates::of_finding(self.recordings.builds[self.side], self.finding)
    }

    fn partners_estimate(&self) -> Option<Estimate> {
        estimates::of_finding(self.recordings.builds[self.side.other()], self.partner?)
    }

    /// The finding's method, and the same method in the other build.
    fn methods(&self) -> Option<(&RoutineEntry, Option<&RoutineEntry>)> {
        let Recordings { builds, pairs, .. } = self.recordings;
        let own = self.finding.routine?;
        let other = pairs.routines.partner(self.side, own);
        let other = other.map(|index| &builds[self.side.other()].routines[index]);
        Some((&builds[self.side].routines[own], other))
    }

    /// A recording without the finding may have seen anything up to the rule's threshold, `least`.
    fn allocates_more(&self, least: f64) -> Option<bool> {
        let Some(own) = self.estimate() else { return Some(false) };
        if let Some(other) = self.partners_estimate() {
            return Some(own.exceeds(other));
        }
        let other_run = self.totals.0[self.side.other()];
        let is_bytes = estimates::amount(self.finding)?.measure == Measure::Bytes;
        let total = other_run.value(if is_bytes { Metric::AllocBytes } else { Metric::AllocCount });
        // No line allocates more than its whole run.
        if total.is_some_and(|total| total == 0.0 || own.exceeds(Estimate::exact(total))) {
            return Some(true);
        }
        let size = self.finding.observation.as_ref().map_or(1.0, |observation| observation.size);
        let step = size * estimates::allocation_step(other_run)?;
        let is_exact = own.step == 0.0 && step == 0.0;
        Some(is_exact || own.exceeds(Estimate { value: least, step }))
    }

    /// A box that is made once is rarely sampled, and samples decide whose IR a recording saves.
    fn ir_shows_capture(&self) -> bool {
        let Some((own, other)) = self.methods() else { return false };
        if !ir::has_mark(own, Mark::Capture) {
            return false;
        }
        match other.filter(|other| !other.ir.is_empty()) {
            Some(other) if ir::has_mark(other, Mark::Capture) => false,
            Some(other) if ir::has_more_marks(own, other, Mark::Capture) => true,
            _ => self.is_larger(Metric::AllocCount, 1.0),
        }
    }

    fn dispatches_more(&self) -> Option<bool> {
        let (amount, own) = (estimates::amount(self.finding)?, self.estimate()?);
        let other_run = self.totals.0[self.side.other()];
        let other_calls = other_run.value(Metric::RunDispatches);
        if other_calls == Some(0.0) || self.ir_shows_dispatch() {
            return Some(true);
        }
        // Counted calls and sampled time cannot be set against each other.
        if estimates::is_time(amount) == other_calls.is_some() {
            return None;
        }
        let step = if other_calls.is_some() { 0.0 } else { estimates::time_step(other_run)? };
        let other = self.partners_estimate().unwrap_or(Estimate { value: 0.0, step });
        Some(own.exceeds(other) && self.do_callees_confirm(own.value - other.value))
    }

    fn ir_shows_dispatch(&self) -> bool {
        let Some((own, Some(other))) = self.methods() else { return false };
        let mut calls = own.ir.iter().flat_map(|ir| ir.marked(Mark::Dynamic));
        calls.any(|call| call.place.is_some() && call.place == self.finding.place)
            && ir::has_more_marks(own, other, Mark::Dynamic)
    }

    /// Samples decide which line a library's calls are charged to, but the calls into each callee are
    /// exact. Those must account for at least half of the `extra` calls.
    fn do_callees_confirm(&self, extra: f64) -> bool {
        let callees =
            self.finding.observation.as_ref().map_or(&[][..], |observation| &observation.callees);
        let Some(scopes) = self.recordings.scopes(self.side, self.finding.scope) else {
            return true;
        };
        let names: HashSet<String> = callees.iter().map(|it| without_closure_numbers(it)).collect();
        let calls = Both::of(|side| {
            let into =
                |name: &String| self.recordings.calls[side].get(&(scopes[side], name.clone()));
            names.iter().filter_map(into).sum::<f64>()
        });
        callees.is_empty() || calls[self.side] - calls[self.side.other()] >= extra / 2.0
    }

    fn has_larger_total(&self, metric: Metric) -> Option<bool> {
        self.totals.get(metric)?;
        Some(self.is_larger(metric, TOTAL_RATIO))
    }

    fn is_larger(&self, total: Metric, ratio: f64) -> bool {
        let is_larger =
            |it: Both<Amount>| it[self.side].value > ratio * it[self.side.other()].value;
        self.totals.has_changed(total) && self.totals.get(total).is_some_and(is_larger)
    }
}

fn name_in(scope: usize, method: &RoutineEntry) -> MethodName {
    let file = method.place.map_or("", |place| path_end(place.file, 1));
    (scope, file, without_closure_numbers(split_module(&method.symbol).1))
}

fn calls_by_function(build: &Summary) -> HashMap<(usize, String), f64> {
    let mut calls: HashMap<_, f64> = HashMap::default();
    for routine in &build.routines {
        if let (Some(scope), Some(count)) =
            (routine.scope, routine.metrics.value(Metric::DispatchCalls))
        {
            *calls.entry((scope, without_closure_numbers(&routine.symbol))).or_default() += count;
        }
    }
    calls
}
