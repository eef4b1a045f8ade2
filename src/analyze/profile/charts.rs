//! Gives the routines their measured figures and their flame charts of time.

use foldhash::HashMap;
use itertools::Itertools;
use ustr::Ustr;

use super::Measured;
use super::matching::Function;
use crate::analyze::Report;
use crate::model::{
    Amount, CodeFrame, Cost, Identity, Metric, Profile, Quality, Spot, Stacks, Step, Subject, Tone,
    Weighing, Width, symbols,
};

impl Measured {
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
}

/// Runs after the rules, so that a profile cannot change what they find.
pub fn draw(report: &mut Report, profile: &Profile) {
    let Some(mut measured) = report.profile.take() else { return };
    let (mut inlined, mut hosts) = (HashMap::default(), HashMap::default());
    let steps = profile.spots.iter().zip(0..).map(|(spot, index)| {
        let callees = spot.chain.iter().rev().skip(1).filter_map(|frame| {
            let symbol = frame.function?;
            Some(
                *inlined
                    .entry((symbol, frame.place.file))
                    .or_insert_with(|| inlined_step(symbol, frame, report)),
            )
        });
        let function = &measured.functions[measured.function_of_spot[index]];
        let host = *hosts
            .entry((measured.function_of_spot[index], spot.function))
            .or_insert_with(|| step(function, spot.function, report));
        (host, callees.collect_vec())
    });
    let steps = steps.collect_vec();

    let mut stacks = Stacks::new(measured.width(), Subject::label("all samples"));
    for (stack, cost) in profile.stacks.iter() {
        let frames = stack.iter().map(|spot| &steps[*spot as usize]);
        let path = frames.flat_map(|(host, callees)| [host].into_iter().chain(callees));
        stacks.add(&path.copied().collect_vec(), measured.amount(cost));
    }
    let (whole, mut trees) = stacks.into_trees();

    // Of a function's copies, the one that ran gets the chart.
    let [own_name, total_name] = measured.metrics();
    let sampled = report.routines().filter(|(_, it)| it.is_on_cpu() || it.wasm().is_some());
    let ids = sampled
        .sorted_by_key(|(id, routine)| (!measured.has_samples(*id), routine.metrics.is_empty()));
    for id in ids.map(|(id, _)| id).collect_vec() {
        // Without hints, a tree of calls is all guesses.
        let module = report.routine(id).wasm().and_then(|function| report.module_of(function));
        let is_unhinted = module.is_some_and(|module| module.sections.is_empty());
        let routine = &mut report.routines[id.0];
        let Some(tree) = trees.swap_remove(&routine.identity) else { continue };
        let own = measured.of_routine(id) * measured.whole();
        if own > 0.0 {
            routine.metrics.set(own_name, tree.amount(without_noise(own)));
        }
        if measured.calls.has_stacks {
            routine.metrics.set(total_name, tree.amount(without_noise(tree.total())));
        }
        routine.trees.retain(|tree| tree.width != Width::Functions && !is_unhinted);
        routine.trees.push(tree);
    }
    measured.stacks = whole;
    report.profile = Some(measured);
}

/// A whole number stays one, although it was a share in between.
fn without_noise(value: f64) -> f64 {
    if (value - value.round()).abs() < 1e-9 * value { value.round() } else { value }
}

/// `name` is the frame's own, since one function may stand for several names.
fn step(function: &Function, name: Option<Ustr>, report: &Report) -> Step {
    let (subject, tone) = match (&function.routines[..], name, function.object) {
        ([only], ..) => (Subject::Routine(report.routine(*only).identity), Tone::Code),
        (_, Some(name), _) => (Subject::label(&symbols::names(&name).1), Tone::Group),
        (.., Some(object)) if object == Spot::KERNEL => (Subject::Label(object), Tone::Group),
        (.., Some(object)) => (Subject::label(&format!("(in {object})")), Tone::Group),
        _ => (Subject::label("(unknown)"), Tone::Group),
    };
    Step { subject, place: None, tone }
}

fn inlined_step(symbol: Ustr, frame: &CodeFrame, report: &Report) -> Step {
    let find = |identity| report.find(identity, None).map(|id| report.routine(id));
    let routine = find(Identity::in_file(symbol, Some(frame.place.file)))
        .or_else(|| find(Identity::homeless(symbol)));
    let subject = match routine.filter(|routine| routine.is_on_cpu()) {
        Some(routine) => Subject::Routine(routine.identity),
        None => Subject::label(&symbols::names(&symbol).1),
    };
    let tone = if frame.library { Tone::Group } else { Tone::Code };
    Step { subject, place: Some(frame.place).filter(|place| place.line > 0), tone }
}
