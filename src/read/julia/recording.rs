//! A `.dispatch.jsonl` recording: its lines, the ids between them, and the run's totals.

use std::io;

use foldhash::HashMap;
use itertools::Itertools;
use ustr::Ustr;

use super::line::{self, Line};
use super::methods::Methods;
use super::stack::{Event, MethodFrame, Stack};
use super::{counters, files, ir};
use crate::discover::{Candidate, Origin};
use crate::model::julia_syntax::{Generated, NO_FILE};
use crate::model::{
    Amount, Class, Content, Format, Home, Identity, IrArgument, IrFacts, IrResult, Measure, Metric,
    Place, Position, ProblemKind, Quality, Run, State, TypedIr, Unit, Width,
};
use crate::read::head::{Head, NOT_TEXT, Recognition};
use crate::read::lines::Lines;
use crate::read::open;
use crate::read::wording;
use crate::support::text;

pub const FORMAT: Format = Format { name: "julia-recording", content: Content::Other };

const NO_HEADER: &str = "does not start with a recording's header; record it again";

pub fn recognise(head: &Head) -> Option<Recognition> {
    let is_json = head.first_line().starts_with('{') || head.name.ends_with(".jsonl");
    if is_json && head.text.contains("\"perfsite-dispatch\"") {
        Some(Recognition::Ours)
    } else if head.name.ends_with(".dispatch.jsonl") && !head.first_line().is_empty() {
        Some(Recognition::Damaged(if head.text.contains('\0') { NOT_TEXT } else { NO_HEADER }))
    } else {
        None
    }
}

struct Recording<'o> {
    origin: &'o Origin<'o>,
    unit: Unit,
    run: Run,
    is_single_run: bool,
    method_ids: HashMap<u64, Identity>,
    frame_ids: HashMap<u64, MethodFrame>,
    methods: Methods,
}

pub fn read(file: &Candidate, origin: &Origin) -> io::Result<Unit> {
    let mut recording = Recording::new(file.path, origin);
    let mut lines = Lines::new(open::text(&file.disk)?);
    let mut bytes = Vec::new();
    let mut has_end = false;
    while lines.read_into(&mut bytes) {
        if bytes.trim_ascii().is_empty() {
            continue;
        }
        let at = Position::Line(lines.number);
        match line::parse(&bytes, origin.private()) {
            Ok((_, Line::Header(header))) if header.version > line::VERSION => {
                let reason = format!(
                    "is a recording of version {}; upgrade perfsite to read it",
                    header.version
                );
                recording.unit.problem(ProblemKind::Damaged, reason);
                return Ok(recording.unit);
            }
            Ok((_, Line::End(line::End { records }))) => {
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
                let cause = wording::json_fault(&error);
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
    Ok(recording.finish())
}

fn is_taking_a_spin_lock(frame: &MethodFrame) -> bool {
    frame.name == "lock" && frame.place.is_some_and(|place| place.file.ends_with("locks-mt.jl"))
}

/// A box has a tag of 8 bytes, and is padded to a multiple of 16. A stored recording may have left
/// both out for the boxes that Julia's runtime makes, such as those of integers.
fn with_tags(bytes: Amount, count: Amount, payload: Option<line::Quantity>) -> Amount {
    let Some(payload) = payload.filter(|_| count.value > 0.0 && bytes.value > 0.0) else {
        return bytes;
    };
    let each = (payload.of(Measure::Bytes).value / count.value).round();
    let least = ((each + 8.0) / 16.0).ceil() * 16.0;
    let scale = least / (bytes.value / count.value).round().max(1.0);
    match scale > 1.0 {
        true => Amount {
            value: (bytes.value * scale).round(),
            error: bytes.error.map(|error| error * scale),
            ..bytes
        },
        false => bytes,
    }
}

impl<'o> Recording<'o> {
    fn new(path: Ustr, origin: &'o Origin<'o>) -> Self {
        Recording {
            origin,
            unit: Unit::new(path, FORMAT),
            run: Run { path, ..Run::default() },
            is_single_run: false,
            method_ids: HashMap::default(),
            frame_ids: HashMap::default(),
            methods: Methods::new(path),
        }
    }

    /// `None` if the line uses an id that is not defined.
    fn add(&mut self, line: Line) -> Option<()> {
        match line {
            Line::Header(header) => {
                let runtime = header.runtime_version.map(|version| format!("Julia {version}"));
                self.run.runtime = runtime.as_deref().map(Ustr::from);
                self.run.is_warm = header.runs.is_some_and(|runs| runs > 1);
                self.is_single_run = header.runs == Some(1);
                let threads = header.threads.map(|threads| text::counted(threads, "thread"));
                self.run.description =
                    [header.label, runtime, threads].into_iter().flatten().join(" · ");
            }
            Line::Method(method) => self.add_method(method),
            Line::Frame(frame) => self.add_frame(frame),
            Line::Sample(sample) => self.add_sample(sample)?,
            Line::Alloc(allocation) => self.add_allocation(allocation)?,
            Line::Ir(ir) => self.add_ir(ir)?,
            Line::Call(call) => self.add_call(call)?,
            Line::Counter(line::Counter { name, unit, value, task }) => {
                let measure = match unit.as_str() {
                    "ns" => Measure::Nanoseconds,
                    "bytes" => Measure::Bytes,
                    _ => Measure::Count,
                };
                match task {
                    Some(task) => {
                        counters::add_to_task(&mut self.run, task, name, value.of(measure))
                    }
                    None => self.run.metrics.set(Metric::named(&name), value.of(measure)),
                }
            }
            Line::Note(line::Note { text }) => self.run.notes.push(text),
            Line::End(_) | Line::Unknown => {}
        }
        Some(())
    }

    fn place(&self, file: Option<&str>, line: Option<i64>, may_be_base: bool) -> Option<Place> {
        let line = line.and_then(|line| line.try_into().ok()).unwrap_or(0);
        Some(files::place(self.origin, file?, line, may_be_base))
    }

    fn add_frame(&mut self, frame: line::RecordedFrame) {
        let method = frame.method.and_then(|id| self.method_ids.get(&id).copied());
        let declared = method.and_then(|it| self.methods.routine(it).place);
        let file = frame.file.map(|file| file.as_str());
        // `./` marks any relative file, so only the frame's method tells the user's from Base's.
        let file = match file.map(|file| file.trim_start_matches("./")) {
            Some(name) if declared.is_some_and(|place| place.file == name) => Some(name),
            Some(NO_FILE) => None,
            _ => file,
        };
        let place = self.place(file, frame.line, false);
        let is_users = !frame.native && place.is_some_and(|it| !self.origin.is_library(it.file));
        let instance = frame.instance.filter(|_| !is_users);
        let (name, is_native) = (frame.name, frame.native);
        let resolved = MethodFrame { name, place, method, instance, is_users, is_native };
        self.frame_ids.insert(frame.id, resolved);
    }

    fn add_method(&mut self, method: line::Method) {
        let name =
            method.scope.map_or(method.name, |scope| format!("{scope}.{}", method.name).into());
        let is_standard = method.scope.is_some() && super::is_standard(&name);
        // The recorder wraps the workload in such a closure, and a comprehension's has line 0.
        let is_generated =
            Generated::of(&method.name) == Some(Generated::Closure(None)) || method.line == Some(0);
        let is_written_there = |file: &&str| match *file {
            NO_FILE => !is_standard && !is_generated,
            file => is_standard || file != files::OF_THREAD_MACROS,
        };
        let file = method.file.map(|file| file.as_str()).filter(is_written_there);
        let place = self.place(file, method.line, is_standard);
        let home = match (method.sig, place) {
            (Some(types), _) => Home::Signature(types),
            (None, Some(place)) => Home::File(format!("{}:{}", place.file, place.line).into()),
            (None, None) => Home::File(name),
        };
        let identity = Identity { symbol: name, home: Some(home) };
        self.method_ids.insert(method.id, identity);
        let library = is_standard || place.is_some_and(|place| self.origin.is_library(place.file));
        self.methods.declare(method.name, identity, place, library);
    }

    fn add_sample(&mut self, sample: line::Sample) -> Option<()> {
        // An unknown state, from a newer recorder, still counts as time on that stack.
        let recorded = State::ALL.into_iter().find(|known| known.name() == sample.state.as_str());
        let mut state = recorded.unwrap_or(State::Run);
        let time = sample.ns.of(Measure::Nanoseconds);
        // A thread that waits for work has no stack, and costs the workload nothing.
        if !matches!(state, State::Sleep | State::Spin) {
            let mut frames = sample.stack.iter().filter_map(|id| self.frame_ids.get(id));
            if state == State::Run && frames.any(is_taking_a_spin_lock) {
                state = State::Spin;
            }
            self.add_stack(&sample.stack, Event::Sample(state), time)?;
        }
        counters::add_to_thread(&mut self.run, sample.thread.unwrap_or(1), state, time);
        Some(())
    }

    fn add_ir(&mut self, line: line::Ir) -> Option<()> {
        let facts = line.facts.map(|facts| {
            let arguments = facts.arguments.into_iter().map(|argument| IrArgument {
                name: argument.name,
                inferred: argument.r#type,
                is_nospecialize: argument.nospecialize,
            });
            let results = facts.results.into_iter().filter_map(|result| {
                let method = self.methods.routine(*self.method_ids.get(&result.method)?);
                Some(IrResult { value: result.value, method: method.place })
            });
            IrFacts {
                rank: facts.rank,
                arguments: arguments.collect(),
                unknown: facts.unknown,
                results: results.collect(),
            }
        });
        let (ir, _) = ir::parse(&line.text, line.sig, self.origin);
        let method = self.methods.routine(*self.method_ids.get(&line.method)?);
        ir::attach(TypedIr { facts, ..ir }, method);
        Some(())
    }

    fn add_call(&mut self, call: line::Call) -> Option<()> {
        let callee = *self.method_ids.get(&call.callee)?;
        let count = call.count.of(Measure::Count);
        // The instrumented fork of Julia counts the same calls again, so keep its figures apart.
        if call.source.is_some_and(|source| source == "fork") {
            let metrics = &mut self.methods.routine(callee).metrics;
            metrics.add(Metric::ForkDispatches, count);
            if let Some(lookup) = call.lookup_ns {
                metrics.add(Metric::ForkLookupTime, lookup.of(Measure::Nanoseconds));
            }
            return Some(());
        }
        self.add_stack(&call.site, Event::Call { callee, signature: call.sig }, count)?;
        self.methods.routine(callee).metrics.add(Metric::DispatchCalls, count);
        Some(())
    }

    fn add_allocation(&mut self, line: line::Alloc) -> Option<()> {
        let class = Class::ALL
            .into_iter()
            .find(|known| line.class.is_some_and(|class| class == known.name()))
            .unwrap_or(Class::Unknown);
        let count = line.count.of(Measure::Count);
        let bytes = with_tags(line.bytes.of(Measure::Bytes), count, line.payload);
        let callee = line.callee.and_then(|id| self.method_ids.get(&id).copied());
        let type_name = line
            .r#type
            .filter(|name| {
                !name.ends_with("Allocs.UnknownType") && !name.ends_with("Allocs.CorruptType")
            })
            .unwrap_or_else(|| "unknown type".into());
        self.add_stack(&line.stack, Event::Allocation { class, type_name, callee, count }, bytes)?;
        let payload = line.payload.map(|payload| ("payload", payload.of(Measure::Bytes)));
        for (figure, amount) in [("count", count), ("bytes", bytes)].into_iter().chain(payload) {
            self.run
                .metrics
                .add(Metric::named(&format!("alloc.{}.{figure}", class.name())), amount);
        }
        Some(())
    }

    fn add_stack(&mut self, ids: &[u64], event: Event, amount: Amount) -> Option<()> {
        let frames = ids.iter().map(|id| self.frame_ids.get(id).copied()).collect::<Option<_>>()?;
        self.methods.stacks.push(Stack { frames, event, amount });
        Some(())
    }

    /// Only methods that were compiled before the count are counted. Without a warm-up, that leaves the
    /// compiler's own calls and few of the workload's, so their total must not be compared.
    fn distrust_cold_counts(&mut self) {
        let total = self.run.metrics.get(Metric::RunDispatches);
        if !self.is_single_run || total.is_none_or(|total| total.quality != Quality::Estimated) {
            return;
        }
        self.run.metrics.remove(Metric::RunDispatches);
        let reason = "lacks the calls of the methods that Julia compiled while it counted; run the workload once before `once=:calls`, or use `counts=true`";
        self.unit.problem(ProblemKind::Missing, reason);
    }

    fn finish(mut self) -> Unit {
        self.distrust_cold_counts();
        counters::add_gauges(&mut self.run);
        counters::drop_unmeasured_gc(&mut self.run);
        let allocations =
            self.methods.stacks.iter().filter(|it| matches!(it.event, Event::Allocation { .. }));
        let sampled = allocations.map(|stack| stack.amount).reduce(Amount::plus);
        sampled
            .into_iter()
            .for_each(|sampled| counters::allow_for_unsampled(&mut self.run, sampled));
        (self.unit.routines, self.run.trees) = self.methods.finish(Width::Time);
        self.unit.run = Some(self.run);
        self.unit
    }
}
