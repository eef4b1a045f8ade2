//! A `.dispatch.jsonl` recording: its methods, their dynamic calls, and the run's totals.

use std::io::Read;

use foldhash::HashMap;
use itertools::Itertools;
use ustr::Ustr;

use super::line::{self, Line};
use crate::discover::Origin;
use crate::model::{
    Amount, Call, CallKind, Format, Identity, Kind, Measure, Metrics, OrderedMap, OrderedSet,
    Place, Position, ProblemKind, Routine, Run, Signature, Stacks, Step, Subject, Tone, Unit,
    Width,
};
use crate::read::lines::Lines;
use crate::{paths, text};

/// A frame, with its file resolved.
#[derive(Clone, Copy)]
struct Frame {
    name: Ustr,
    place: Option<Place>,
    /// An inlined frame has none.
    method: Option<Identity>,
    is_users: bool,
    is_native: bool,
}

struct Recording<'o> {
    origin: &'o Origin<'o>,
    unit: Unit,
    run: Run,
    routines: OrderedMap<Identity, Routine>,
    methods: HashMap<u64, Identity>,
    /// The methods of one name in one file, by first line.
    namesakes: HashMap<(Ustr, Ustr), Vec<(u32, Identity)>>,
    frames: HashMap<u64, Frame>,
    /// Counted calls and sampled lookup time, by caller, callee and site.
    calls: OrderedMap<(Identity, Subject, Option<Place>), Amount>,
    signatures: OrderedSet<(Identity, Ustr)>,
    /// Kept until the end, when every method that an inlined frame may belong to is known.
    stacks: Vec<Stack>,
}

struct Stack {
    width: Width,
    frames: Vec<Frame>,
    leaf: Option<(Subject, Tone)>,
    amount: Amount,
}

pub fn read(text: impl Read, path: Ustr, origin: &Origin) -> Unit {
    let mut recording = Recording::new(path, origin);
    let mut lines = Lines::new(text);
    let mut bytes = Vec::new();
    let mut has_end = false;
    while lines.read_into(&mut bytes) {
        if bytes.trim_ascii().is_empty() {
            continue;
        }
        let at = Position::Line(lines.number);
        let parsed = serde_json::from_slice::<line::Kind>(&bytes)
            .and_then(|kind| Ok((kind.t, serde_json::from_slice::<Line>(&bytes)?)));
        match parsed {
            Ok((_, Line::Header(header))) if header.version > line::VERSION => {
                let reason = format!(
                    "is a recording of version {}; upgrade perfsite to read it",
                    header.version
                );
                recording.unit.problem(ProblemKind::Damaged, reason);
                return recording.unit;
            }
            Ok((_, Line::End { records })) => {
                has_end = true;
                let Unit { input, problems, .. } = &recording.unit;
                if let Some(expected) =
                    records.filter(|&expected| expected > input.records && problems.is_empty())
                {
                    let reason = format!(
                        "{expected} lines were written and {} are here; record it again",
                        input.records
                    );
                    recording.unit.damaged(at, reason);
                }
            }
            Ok((kind, line)) => match recording.add(line) {
                Some(()) => recording.unit.input.count(kind, 1),
                None => recording.unit.damaged(
                    at,
                    "uses an id that no earlier line defines, and was skipped; record it again",
                ),
            },
            Err(error) => {
                let cause = error.to_string();
                let cause = cause.split(" at line ").next().unwrap_or(&cause);
                recording.unit.damaged(
                    at,
                    format!("is not a valid record ({cause}) and was skipped; record it again"),
                );
            }
        }
    }
    if !has_end {
        recording.unit.damaged(
            Position::Line(lines.number),
            "the recording is cut short, so its figures may be too low; record it again",
        );
    }
    lines.finish(&mut recording.unit);
    recording.finish()
}

impl<'o> Recording<'o> {
    fn new(path: Ustr, origin: &'o Origin<'o>) -> Self {
        Recording {
            origin,
            unit: Unit::new(path, Format::JuliaRecording),
            run: Run {
                path,
                description: String::new(),
                metrics: Metrics::default(),
                notes: Vec::new(),
                trees: Vec::new(),
            },
            routines: OrderedMap::default(),
            methods: HashMap::default(),
            namesakes: HashMap::default(),
            frames: HashMap::default(),
            calls: OrderedMap::default(),
            signatures: OrderedSet::default(),
            stacks: Vec::new(),
        }
    }

    /// `None` if the line uses an id that is not defined.
    fn add(&mut self, line: Line) -> Option<()> {
        match line {
            Line::Header(header) => {
                let runtime = header.runtime_version.map(|version| format!("Julia {version}"));
                let threads = header.threads.map(|threads| text::counted(threads, "thread"));
                self.run.description =
                    [header.label, runtime, threads].into_iter().flatten().join(" · ");
            }
            Line::Method(method) => self.add_method(method),
            Line::Frame(frame) => {
                let method = frame.method.and_then(|id| self.methods.get(&id).copied());
                let place = self.place(frame.file, frame.line, false);
                let is_users =
                    !frame.native && place.is_some_and(|place| !self.origin.is_library(place.file));
                let resolved =
                    Frame { name: frame.name, place, method, is_users, is_native: frame.native };
                self.frames.insert(frame.id, resolved);
            }
            Line::Sample { state, stack, ns } => {
                let leaf = match state.as_str() {
                    "run" => None,
                    "sleep" | "spin" => return Some(()),
                    "dispatch" => Some((Subject::label("(dispatch)"), Tone::Costly)),
                    state => Some((Subject::label(&format!("({state})")), Tone::Runtime)),
                };
                self.add_stack(Width::Time, &stack, leaf, ns.of(Measure::Nanoseconds))?;
            }
            Line::Alloc { stack, r#type, bytes } => {
                let leaf = r#type.map(|name| (Subject::label(&format!("({name})")), Tone::Runtime));
                self.add_stack(Width::Allocated, &stack, leaf, bytes.of(Measure::Bytes))?;
            }
            Line::Call(call) => self.add_call(call)?,
            Line::Counter { name, unit, value, task } => {
                let measure = match unit.as_str() {
                    "ns" => Measure::Nanoseconds,
                    "bytes" => Measure::Bytes,
                    _ => Measure::Count,
                };
                let name = task.map_or(name, |task| format!("{name}[{task}]").into());
                self.run.metrics.set(name, value.of(measure));
            }
            Line::Note { text } => self.run.notes.push(text),
            Line::End { .. } | Line::Unknown => {}
        }
        Some(())
    }

    /// Base's files are `./array.jl` in a frame and `array.jl` in a method.
    fn place(&self, file: Option<Ustr>, line: Option<i64>, is_standard: bool) -> Option<Place> {
        let file = file?;
        let is_base =
            file.starts_with("./") || is_standard && !paths::is_absolute(&file.replace('\\', "/"));
        let file = if is_base {
            self.origin.library_file("julia/base", &file)
        } else {
            self.origin.resolve(file)
        };
        Some(Place {
            file,
            line: line.and_then(|line| line.try_into().ok()).unwrap_or(0),
            column: 0,
        })
    }

    fn add_method(&mut self, method: line::Method) {
        let name =
            method.scope.map_or(method.name, |scope| format!("{scope}.{}", method.name).into());
        let is_standard = method.scope.is_some() && super::is_standard(&name);
        let place = self.place(method.file, method.line, is_standard);
        let home = method.sig.unwrap_or_else(|| match place {
            Some(place) => format!("{}:{}", place.file, place.line).into(),
            None => name,
        });
        let identity = Identity { symbol: name, home: Some(home) };
        self.define(identity, place).library |= is_standard;
        self.methods.insert(method.id, identity);
        if let Some(place) = place {
            self.namesakes
                .entry((method.name, place.file))
                .or_default()
                .push((place.line, identity));
        }
    }

    fn define(&mut self, identity: Identity, place: Option<Place>) -> &mut Routine {
        self.routines.entry(identity).or_insert_with(|| Routine {
            place,
            library: place.is_some_and(|place| self.origin.is_library(place.file)),
            ..Routine::new(Kind::Method, identity, self.run.path)
        })
    }

    fn add_call(&mut self, call: line::Call) -> Option<()> {
        let callee = *self.methods.get(&call.callee)?;
        let count = call.count.of(Measure::Count);
        // The fork counts the same calls again, so its figures are kept apart.
        if call.source.is_some_and(|source| source == "fork") {
            let metrics = &mut self.routines[&callee].metrics;
            metrics.add("num_dynamic_dispatches", count);
            if let Some(lookup) = call.lookup_ns {
                metrics.add("dynamic_dispatch_ns", lookup.of(Measure::Nanoseconds));
            }
            return Some(());
        }
        self.add_stack(
            Width::Dispatches,
            &call.site,
            Some((Subject::Routine(callee), Tone::Costly)),
            count,
        )?;
        self.routines[&callee].metrics.add("dispatch_calls", count);
        self.signatures.extend(call.sig.map(|signature| (callee, signature)));
        Some(())
    }

    fn add_stack(
        &mut self,
        width: Width,
        ids: &[u64],
        leaf: Option<(Subject, Tone)>,
        amount: Amount,
    ) -> Option<()> {
        let frames = ids.iter().map(|id| self.frames.get(id).copied()).collect::<Option<_>>()?;
        self.stacks.push(Stack { width, frames, leaf, amount });
        Some(())
    }

    /// A frame's own method; for an inlined one, the namesake that starts last before its line.
    fn method_of(&self, frame: &Frame) -> Option<Identity> {
        frame.method.or_else(|| {
            let place = frame.place.filter(|_| frame.is_users)?;
            let namesakes = self.namesakes.get(&(frame.name, place.file))?;
            namesakes
                .iter()
                .filter(|(first, _)| *first <= place.line)
                .max()
                .map(|(_, method)| *method)
        })
    }

    /// Charges a dynamic call to the innermost line of the user's, so that Base's inlined
    /// frames stay under the method that can be changed.
    fn charge(&mut self, frames: &[Frame], callee: Subject, amount: Amount) -> Option<()> {
        let innermost = (frames.iter().rposition(|frame| frame.is_users))
            .or_else(|| frames.iter().rposition(|frame| !frame.is_native))?;
        let Frame { name, place, .. } = frames[innermost];
        let caller = frames[..=innermost].iter().rev().find_map(|frame| self.method_of(frame));
        let caller =
            caller.unwrap_or(Identity { symbol: name, home: place.map(|place| place.file) });
        self.define(caller, place);
        let key = (caller, callee, place.filter(|place| place.line > 0));
        self.calls.entry(key).and_modify(|sum| *sum = sum.plus(amount)).or_insert(amount);
        Some(())
    }

    fn finish(mut self) -> Unit {
        let stacks = std::mem::take(&mut self.stacks);
        let has_counts = stacks.iter().any(|stack| stack.width == Width::Dispatches);
        for width in [Width::Time, Width::Dispatches, Width::Allocated] {
            let mut tree = Stacks::new(width, Subject::Label(self.run.path));
            for Stack { frames, leaf, amount, .. } in
                stacks.iter().filter(|stack| stack.width == width)
            {
                if let Some((callee, Tone::Costly)) = *leaf
                    && has_counts == (width == Width::Dispatches)
                {
                    self.charge(frames, callee, *amount);
                }
                tree.add(&self.steps(frames, *leaf), *amount);
            }
            let (whole, by_method) = tree.into_trees();
            self.run.trees.extend(whole);
            for (method, tree) in by_method {
                self.routines[&method].trees.push(tree);
            }
        }
        for ((caller, callee, site), amount) in self.calls {
            let call = Call { callee, kind: CallKind::Dispatched, site, amount: Some(amount) };
            self.routines[&caller].calls.push(call);
        }
        for (method, text) in self.signatures {
            self.routines[&method].signatures.push(Signature { text, dispatched: true });
        }
        self.unit.routines = self.routines.into_values().collect();
        self.unit.run = Some(self.run);
        self.unit
    }

    /// The leaf says what the runtime was doing, and stands for its own frames at the end.
    fn steps(&self, frames: &[Frame], leaf: Option<(Subject, Tone)>) -> Vec<Step> {
        let in_runtime =
            frames.iter().rev().take_while(|frame| leaf.is_some() && frame.is_native).count();
        let steps = frames[..frames.len() - in_runtime].iter().map(|frame| Step {
            subject: self.method_of(frame).map_or(Subject::Label(frame.name), Subject::Routine),
            place: frame.place,
            tone: if frame.is_users { Tone::Code } else { Tone::Group },
        });
        steps.chain(leaf.map(|(subject, tone)| Step { subject, place: None, tone })).collect()
    }
}
