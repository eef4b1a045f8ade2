//! Charges a run's stacks, dynamic calls and allocations to its methods.

use foldhash::HashMap;
use itertools::Itertools;
use ustr::Ustr;

use super::calls_from_c::CallsFromC;
use super::stack::{Event, MethodFrame, Stack};
use crate::model::julia_syntax::{Generated, readable, type_name};
use crate::model::{
    Allocation, Amount, Call, CallKind, Class, Dispatch, Family, Identity, LineTime, Method,
    Metric, OrderedMap, OrderedSet, Place, Quality, Routine, Signature, Stacks, State, Step,
    Subject, Tone, Tree, Width,
};

/// With fewer samples in a run, a line's share of them would be mostly chance.
const LEAST_SAMPLES: u64 = 30;

const FEW_SAMPLES: f64 = 10.0;

/// A method, and the line in it.
type Site = (Identity, Option<Place>);

#[derive(Default)]
pub struct Methods {
    input: Ustr,
    routines: OrderedMap<Identity, Routine>,
    /// The methods of one name in one file, by first line.
    namesakes: HashMap<(Ustr, Ustr), Vec<(u32, Identity)>>,
    /// Kept until the end, when every method that an inlined frame may belong to is known.
    pub stacks: Vec<Stack>,
}

impl Methods {
    pub fn new(input: Ustr) -> Self {
        Methods { input, ..Methods::default() }
    }

    /// `name` is as frames give it, without its module.
    pub fn declare(&mut self, name: Ustr, identity: Identity, place: Option<Place>, library: bool) {
        self.define(identity, place, library);
        if let Some(place) = place {
            self.namesakes.entry((name, place.file)).or_default().push((place.line, identity));
        }
    }

    /// Panics unless the method has been declared or defined.
    pub fn routine(&mut self, method: Identity) -> &mut Routine {
        &mut self.routines[&method]
    }

    fn change(&mut self, method: Identity, change: impl FnOnce(&mut Method)) {
        if let Some(method) = self.routine(method).julia_mut() {
            change(method);
        }
    }

    pub fn define(&mut self, identity: Identity, place: Option<Place>, library: bool) {
        self.routines.entry(identity).or_insert_with(|| {
            let method = Method { run: Some(self.input), ..Method::default() };
            Routine {
                place,
                library,
                ..Routine::new(Family::Julia(Box::new(method)), identity, self.input)
            }
        });
    }

    /// The frame's method. An inlined frame has none, so it gets the last method of its name and
    /// file that starts at or before its line.
    fn method_of(&self, frame: &MethodFrame) -> Option<Identity> {
        frame.method.or_else(|| {
            let place = frame.place.filter(|_| frame.is_users)?;
            let namesakes = self.namesakes.get(&(frame.name, place.file))?;
            let earlier =
                &namesakes[..namesakes.partition_point(|(first, _)| *first <= place.line)];
            earlier.last().map(|(_, method)| *method)
        })
    }

    /// Gives a method to the user's frames that were only ever seen inlined, and so were not declared.
    fn declare_inlined(&mut self, stacks: &[Stack]) {
        let has_a_name = |frame: &&MethodFrame| {
            !frame.name.contains(' ')
                && Generated::of(&frame.name) != Some(Generated::Closure(None))
        };
        let frames = stacks.iter().flat_map(|stack| &stack.frames).filter(|frame| frame.is_users);
        let unknown = frames.filter(has_a_name).filter(|frame| self.method_of(frame).is_none());
        let places = unknown.filter_map(|frame| Some((frame.name, frame.place?))).sorted();
        for (name, place) in places.unique_by(|(name, place)| (*name, place.file)) {
            self.declare(name, Identity::in_file(name, Some(place.file)), Some(place), false);
        }
        self.namesakes.values_mut().for_each(|namesakes| namesakes.sort_unstable());
    }

    /// The method that the last of `frames` is written in, if it was declared.
    fn holder(&self, frames: &[MethodFrame]) -> Option<Identity> {
        // A macro's frame is named `macro expansion`, and belongs to the method around it.
        let is_named = frames.last().is_some_and(|last| last.is_users && !last.name.contains(' '));
        let mut outer = frames.iter().rev().take(if is_named { 1 } else { usize::MAX });
        outer.find_map(|frame| self.method_of(frame))
    }

    /// The innermost frame in the user's code, so that costs in Base go to a line they can edit.
    fn site(&mut self, frames: &[MethodFrame]) -> Option<Site> {
        // The code of a `@generated` method is an expansion without lines.
        let is_generated = |frame: &MethodFrame| {
            frame.name == "macro expansion" && frame.place.is_some_and(|place| place.line == 0)
        };
        let innermost = (frames.iter().rposition(|frame| frame.is_users && !is_generated(frame)))
            .or_else(|| frames.iter().rposition(|frame| !frame.is_native))?;
        self.site_of_last(&frames[..=innermost])
    }

    fn site_of_last(&mut self, frames: &[MethodFrame]) -> Option<Site> {
        let MethodFrame { name, place, is_users, .. } = *frames.last()?;
        let method = self.holder(frames);
        let method = method.unwrap_or(Identity::in_file(name, place.map(|place| place.file)));
        self.define(method, place, !is_users);
        Some((method, place.filter(|place| place.line > 0)))
    }

    /// A counted call records only the specialization that made it. If that is a library's, the count is
    /// shared among the user's lines that samples show leading to it. Samples may miss a line, so
    /// each share is an estimate.
    fn put_under_users(&self, stacks: Vec<Stack>) -> Vec<Stack> {
        let key = |frame: &MethodFrame| {
            let specialization = frame.method.map(|method| (method, frame.instance));
            specialization.map(Ok).or(frame.is_native.then_some(Err(frame.name)))
        };
        let mut callers: HashMap<_, OrderedMap<MethodFrame, f64>> = HashMap::default();
        for stack in stacks.iter().filter(|stack| !matches!(stack.event, Event::Call { .. })) {
            let Some(last) = stack.frames.iter().rposition(|frame| frame.is_users) else {
                continue;
            };
            let method = self.holder(&stack.frames[..=last]);
            let inside: OrderedSet<_> = stack.frames[last + 1..].iter().filter_map(key).collect();
            for library in inside {
                let weight = callers
                    .entry(library)
                    .or_default()
                    .entry(MethodFrame { method, ..stack.frames[last] });
                *weight.or_default() += stack.amount.samples.unwrap_or(1).max(1) as f64;
            }
        }
        let splats = CallsFromC::of(&stacks, self.routines.values());
        let share_out = |stack: Stack| {
            let is_librarys = matches!(stack.event, Event::Call { .. })
                && !stack.frames.iter().any(|frame| frame.is_users);
            let library = stack.frames.first().and_then(key).filter(|_| is_librarys);
            let Some(callers) = library.and_then(|library| callers.get(&library)) else {
                return vec![stack];
            };
            let callers = match (stack.frames[0].is_native, stack.event) {
                (true, Event::Call { callee, .. }) => splats.lines_calling(callee, callers),
                _ => callers.iter().collect(),
            };
            if callers.is_empty() {
                return vec![stack];
            }
            let total: f64 = callers.iter().map(|(_, weight)| *weight).sum();
            let part = |(caller, weight): (&MethodFrame, &f64)| Stack {
                frames: [&[*caller], &stack.frames[..]].concat(),
                event: stack.event,
                amount: Amount {
                    value: (stack.amount.value * weight / total).round(),
                    // A stack may lose a frame, so a caller with few samples gets their error.
                    ..match *weight < FEW_SAMPLES && callers.len() > 1 {
                        true => Amount {
                            quality: Quality::Sampled,
                            samples: Some(*weight as u64),
                            ..stack.amount
                        },
                        false => Amount { quality: Quality::Estimated, ..stack.amount },
                    }
                },
            };
            callers.iter().copied().map(part).collect()
        };
        stacks.into_iter().flat_map(share_out).collect()
    }

    /// The methods, and the whole run's trees. `sampled` is what a sample weighs.
    pub fn finish(mut self, sampled: Width) -> (Vec<Routine>, Vec<Tree>) {
        self.namesakes.values_mut().for_each(|namesakes| namesakes.sort_unstable());
        let stacks = std::mem::take(&mut self.stacks);
        self.declare_inlined(&stacks);
        let stacks = self.put_under_users(stacks);
        self.add_times(&stacks);
        self.add_dispatches(&stacks);
        self.add_allocations(&stacks);
        let mut trees = [sampled, Width::Dispatches, Width::Allocated]
            .map(|width| Stacks::new(width, Subject::Label(self.input)));
        for stack in &stacks {
            let (tree, leaf) = match stack.event {
                Event::Sample(State::Run) => (0, None),
                Event::Sample(state) => (0, Some((label(state.name()), tone(state)))),
                Event::Call { callee, .. } => (1, Some((Subject::Routine(callee), Tone::Costly))),
                Event::Allocation { type_name, .. } => {
                    (2, Some((label(&type_name), Tone::Allocation)))
                }
            };
            trees[tree].add(&self.steps(&stack.frames, leaf), stack.amount);
        }
        let mut wholes = Vec::new();
        for (whole, by_method) in trees.map(Stacks::into_trees) {
            wholes.extend(whole);
            for (method, tree) in by_method {
                let routine = &mut self.routines[&method];
                if tree.width == Width::Time {
                    routine.metrics.set(Metric::MethodTime, tree.amount(tree.total().round()));
                }
                routine.trees.push(tree);
            }
        }
        (self.routines.into_values().collect(), wholes)
    }

    fn add_times(&mut self, stacks: &[Stack]) {
        let sampled = || stacks.iter().filter(|stack| matches!(stack.event, Event::Sample(_)));
        let total = sampled().map(|stack| stack.amount).reduce(Amount::plus);
        let Some(total) = total.filter(|it| it.samples >= Some(LEAST_SAMPLES) && it.value > 0.0)
        else {
            return;
        };
        let mut lines: OrderedMap<(Identity, Place), LineTime> = OrderedMap::default();
        for Stack { frames, event, amount } in sampled() {
            let is_memory = matches!(event, Event::Sample(State::Alloc | State::Gc));
            // A sample has no type. By convention, only the names of types start with a capital.
            let is_constructor = |name: &str| is_memory && name.starts_with(char::is_uppercase);
            let Some((method, Some(site))) = self.site(before_constructor(frames, is_constructor))
            else {
                continue;
            };
            let empty = LineTime { site, share: 0.0, dispatch: 0.0, memory: 0.0, waiting: 0.0 };
            let (line, share) =
                (lines.entry((method, site)).or_insert(empty), amount.value / total.value);
            line.share += share;
            match event {
                _ if is_memory => line.memory += share,
                Event::Sample(State::Dispatch) => line.dispatch += share,
                Event::Sample(State::Spin) => line.waiting += share,
                _ => {}
            }
        }
        for ((method, _), line) in lines {
            self.change(method, |method| method.times.push(line));
        }
    }

    /// Counted calls, or else the samples in method lookup.
    fn add_dispatches(&mut self, stacks: &[Stack]) {
        let has_counts = stacks.iter().any(|stack| matches!(stack.event, Event::Call { .. }));
        let mut sums: OrderedMap<_, Amount> = OrderedMap::default();
        for Stack { frames, event, amount } in stacks {
            let (callee, signature) = match *event {
                Event::Call { callee, signature } => (Subject::Routine(callee), signature),
                Event::Sample(State::Dispatch) if !has_counts => (label("dispatch"), None),
                _ => continue,
            };
            // A splat, an `invokelatest` and a task's start are calls from C.
            let site = self.site(frames).or_else(|| self.site_of_last(frames));
            let Some(site) = site else { continue };
            let inside = frames
                .iter()
                .rposition(|frame| frame.is_users)
                .map_or(&[][..], |last| &frames[last + 1..]);
            let through = inside.iter().rev().find_map(|frame| frame.method).filter(|_| has_counts);
            sums.entry((site, callee, signature, through))
                .and_modify(|sum| *sum = sum.plus(*amount))
                .or_insert(*amount);
        }
        let mut seen = OrderedSet::default();
        for (((caller, site), callee, signature, through), amount) in sums {
            self.change(caller, |method| {
                method.dispatches.push(Dispatch { site, callee, signature, through, amount })
            });
        }
        for stack in stacks {
            if let Event::Call { callee, signature: Some(text) } = stack.event
                && seen.insert((callee, text))
            {
                let signature = Signature { text, dispatched: true, ..Signature::default() };
                self.change(callee, |method| method.signatures.push(signature));
            }
        }
        for routine in self.routines.values_mut() {
            let call = |made: &Dispatch| Call {
                callee: made.callee,
                kind: CallKind::Dispatched,
                site: made.site,
                amount: Some(made.amount),
            };
            routine.calls = Call::by_site(routine.dispatches().iter().map(call));
        }
    }

    fn add_allocations(&mut self, stacks: &[Stack]) {
        let mut sums: OrderedMap<_, [Amount; 2]> = OrderedMap::default();
        for stack in stacks {
            let Event::Allocation { class, type_name: made, callee, count } = stack.event else {
                continue;
            };
            let is_constructor = |name: &str| class == Class::Object && name == type_name(&made);
            if let Some(site) = self.site(before_constructor(&stack.frames, is_constructor)) {
                let add =
                    |sum: &mut [Amount; 2]| *sum = [sum[0].plus(count), sum[1].plus(stack.amount)];
                sums.entry((site, class, made, callee))
                    .and_modify(add)
                    .or_insert([count, stack.amount]);
            }
        }
        for (((holder, site), class, type_name, callee), [count, bytes]) in sums {
            let allocation = Allocation { class, type_name, site, holder, callee, count, bytes };
            for owner in
                [Some(holder), callee.filter(|callee| *callee != holder)].into_iter().flatten()
            {
                self.change(owner, |method| method.allocations.push(allocation));
            }
            let (owner, metrics) = match class {
                Class::BoxedInput => (holder, [Metric::BoxedInputs, Metric::BoxedInputBytes]),
                Class::BoxedReturn => {
                    (callee.unwrap_or(holder), [Metric::BoxedReturns, Metric::BoxedReturnBytes])
                }
                _ => continue,
            };
            metrics
                .into_iter()
                .zip([count, bytes])
                .for_each(|(metric, amount)| self.routines[&owner].metrics.add(metric, amount));
        }
    }

    /// The path of a stack in a flame tree. `leaf` says what the runtime was doing, and replaces
    /// the runtime's own frames at the end of the stack.
    fn steps(&self, frames: &[MethodFrame], leaf: Option<(Subject, Tone)>) -> Vec<Step> {
        let in_runtime =
            frames.iter().rev().take_while(|frame| leaf.is_some() && frame.is_native).count();
        let steps = frames[..frames.len() - in_runtime].iter().map(|frame| Step {
            subject: self
                .method_of(frame)
                .map_or_else(|| Subject::label(&readable(&frame.name)), Subject::Routine),
            place: frame.place,
            tone: if frame.is_users { Tone::Code } else { Tone::Group },
        });
        steps.chain(leaf.map(|(subject, tone)| Step { subject, place: None, tone })).collect()
    }
}

/// An object is allocated for the line that asks for it, and not for its struct's declaration.
fn before_constructor(
    frames: &[MethodFrame],
    is_constructor: impl Fn(&str) -> bool,
) -> &[MethodFrame] {
    let Some(last) = frames.iter().rposition(|frame| !frame.is_native) else { return frames };
    let has_caller = frames[..last].iter().any(|frame| frame.is_users);
    if has_caller && is_constructor(&frames[last].name) { &frames[..last] } else { frames }
}

fn label(text: &str) -> Subject {
    Subject::label(&format!("({text})"))
}

fn tone(state: State) -> Tone {
    match state {
        State::Dispatch => Tone::Costly,
        State::Alloc => Tone::Allocation,
        State::Gc => Tone::Collection,
        _ => Tone::Runtime,
    }
}
