//! Gives the routines their measured figures and their flame charts of time.

use foldhash::HashMap;
use itertools::Itertools;
use ustr::Ustr;

use super::Costs;
use super::matching::Function;
use crate::analyze::Program;
use crate::analyze::program::RoutineCost;
use crate::model::{
    Amount, CodeFrame, Cost, Location, Metric, Metrics, OrderedMap, Profile, Quality, RoutineId,
    Stacks, Step, Subject, Tone, Weighing, Width, symbols,
};

impl Costs {
    pub fn width(&self) -> Width {
        match self.weighing {
            Weighing::Time => Width::Time,
            Weighing::Counted(_) => Width::Events,
            Weighing::Sampled(_) | Weighing::Unstated => Width::Samples,
        }
    }

    /// The metrics for a function's own code, and for that with its callees.
    pub fn metrics(&self) -> [Metric; 2] {
        match self.width() {
            Width::Time => [Metric::SelfTime, Metric::TotalTime],
            Width::Events => [Metric::SelfEvents, Metric::TotalEvents],
            _ => [Metric::SelfSamples, Metric::TotalSamples],
        }
    }

    /// The whole profile in the unit of its width. Samples of another event than time are scaled
    /// by their periods, so that they add up to the number that was taken.
    fn whole(&self) -> f64 {
        if let Weighing::Sampled(_) = self.weighing {
            self.total.samples
        } else {
            self.total.weight
        }
    }

    fn amount(&self, cost: Cost) -> Amount {
        let value = cost.weight * (self.whole() / self.total.weight);
        let (quality, samples) = match self.weighing {
            Weighing::Counted(_) => (Quality::Exact, None),
            // A folded count may be a sum of periods, which says nothing of the error.
            Weighing::Unstated => (Quality::Sampled, None),
            Weighing::Time | Weighing::Sampled(_) => (Quality::Sampled, Some(cost.samples as u64)),
        };
        Amount { value, measure: self.width().measure(), quality, samples, error: None }
    }

    pub(super) fn draw(&mut self, profile: &Profile, program: &Program) {
        let (mut inlined, mut hosts) = (HashMap::default(), HashMap::default());
        let steps = profile.locations.iter().zip(0..).map(|(location, index)| {
            let callees = location.chain.iter().rev().skip(1).filter_map(|frame| {
                let symbol = frame.function?;
                Some(
                    *inlined
                        .entry((symbol, frame.place.file))
                        .or_insert_with(|| inlined_step(symbol, frame, program)),
                )
            });
            let function = &self.functions[self.function_of_location[index]];
            let host = *hosts
                .entry((self.function_of_location[index], location.function))
                .or_insert_with(|| step(function, location.function, program));
            (host, callees.collect_vec())
        });
        let steps = steps.collect_vec();

        let mut stacks = Stacks::new(self.width(), Subject::label("all samples"));
        for (stack, cost) in profile.stacks.iter() {
            let frames = stack.iter().map(|location| &steps[*location as usize]);
            let path = frames.flat_map(|(host, callees)| [host].into_iter().chain(callees));
            stacks.add(&path.copied().collect_vec(), self.amount(cost));
        }
        let (whole, mut trees) = stacks.into_trees();

        // Of a function's copies, the one that ran gets the chart.
        let [own_name, total_name] = self.metrics();
        let sampled = program.routines().filter(|(_, it)| it.is_on_cpu() || it.wasm().is_some());
        let ids = sampled
            .sorted_by_key(|(id, routine)| (!self.has_samples(*id), routine.metrics.is_empty()));
        for id in ids.map(|(id, _)| id).collect_vec() {
            let Some(chart) = trees.swap_remove(&program.routine(id).identity) else { continue };
            let mut metrics = Metrics::default();
            let own = self.of_routine(id) * self.whole();
            if own > 0.0 {
                metrics.set(own_name, chart.amount(without_noise(own)));
            }
            if self.calls.has_stacks {
                metrics.set(total_name, chart.amount(without_noise(chart.total())));
            }
            self.routines.insert(id, RoutineCost { metrics, chart: Some(chart) });
        }
        self.stacks = whole;
    }

    /// A run is weighed by time if it has enough samples. A budget on its counts must work either way.
    pub(super) fn add_counted_events(&mut self, profile: &Profile) {
        if self.width() == Width::Events {
            return;
        }
        let mut executed: OrderedMap<RoutineId, u64> = OrderedMap::default();
        for (location, count) in &profile.counts.instructions {
            if let [only] = self.function(*location).routines[..] {
                let sum = executed.entry(only).or_default();
                *sum = sum.saturating_add(count.executed);
            }
        }
        for (id, count) in executed {
            self.routines.entry(id).or_default().metrics.set_exact(Metric::SelfEvents, count);
        }
    }
}

/// Rounds away the floating-point error in a value that is all but a whole number.
fn without_noise(value: f64) -> f64 {
    if (value - value.round()).abs() < 1e-9 * value { value.round() } else { value }
}

/// `name` is the frame's own, since one function may stand for several names.
fn step(function: &Function, name: Option<Ustr>, program: &Program) -> Step {
    let (subject, tone) = match (&function.routines[..], name, function.object) {
        ([only], ..) => (Subject::Routine(program.routine(*only).identity), Tone::Code),
        (_, Some(name), _) => (Subject::label(&symbols::names(&name).1), Tone::Group),
        (.., Some(object)) if object == Location::KERNEL => (Subject::Label(object), Tone::Group),
        (.., Some(object)) => (Subject::label(&format!("(in {object})")), Tone::Group),
        _ => (Subject::label("(unknown)"), Tone::Group),
    };
    Step { subject, place: None, tone }
}

fn inlined_step(symbol: Ustr, frame: &CodeFrame, program: &Program) -> Step {
    let routine = program.find_symbol(symbol, frame.place.file, None).map(|id| program.routine(id));
    let subject = match routine.filter(|routine| routine.is_on_cpu()) {
        Some(routine) => Subject::Routine(routine.identity),
        None => Subject::label(&symbols::names(&symbol).1),
    };
    let tone = if frame.library { Tone::Group } else { Tone::Code };
    Step { subject, place: Some(frame.place).filter(|place| place.line > 0), tone }
}
