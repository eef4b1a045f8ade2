//! A `.dispatch.jsonl` recording: its lines, the ids between them, and the run's totals.

use std::io::Read;

use foldhash::HashMap;
use itertools::Itertools;
use ustr::Ustr;

use super::line::{self, Line};
use super::methods::{Frame, Methods, Stack};
use crate::discover::Origin;
use crate::model::{
    Amount, Format, Identity, Measure, Metrics, Place, Position, ProblemKind, Run, Subject, Tone,
    Unit, Width,
};
use crate::read::lines::Lines;
use crate::{paths, text};

struct Recording<'o> {
    origin: &'o Origin<'o>,
    unit: Unit,
    run: Run,
    method_ids: HashMap<u64, Identity>,
    frame_ids: HashMap<u64, Frame>,
    methods: Methods,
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
                let threads = header.threads.map(|threads| text::counted(threads, "thread"));
                self.run.description =
                    [header.label, runtime, threads].into_iter().flatten().join(" · ");
            }
            Line::Method(method) => self.add_method(method),
            Line::Frame(frame) => {
                let method = frame.method.and_then(|id| self.method_ids.get(&id).copied());
                let place = self.place(frame.file, frame.line, false);
                let is_users =
                    !frame.native && place.is_some_and(|place| !self.origin.is_library(place.file));
                let resolved =
                    Frame { name: frame.name, place, method, is_users, is_native: frame.native };
                self.frame_ids.insert(frame.id, resolved);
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
        self.method_ids.insert(method.id, identity);
        let library = is_standard || place.is_some_and(|place| self.origin.is_library(place.file));
        self.methods.declare(method.name, identity, place, library);
    }

    fn add_call(&mut self, call: line::Call) -> Option<()> {
        let callee = *self.method_ids.get(&call.callee)?;
        let count = call.count.of(Measure::Count);
        // The fork counts the same calls again, so its figures are kept apart.
        if call.source.is_some_and(|source| source == "fork") {
            let metrics = self.methods.metrics(callee);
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
        self.methods.metrics(callee).add("dispatch_calls", count);
        self.methods.signatures.extend(call.sig.map(|signature| (callee, signature)));
        Some(())
    }

    fn add_stack(
        &mut self,
        width: Width,
        ids: &[u64],
        leaf: Option<(Subject, Tone)>,
        amount: Amount,
    ) -> Option<()> {
        let frames = ids.iter().map(|id| self.frame_ids.get(id).copied()).collect::<Option<_>>()?;
        self.methods.stacks.push(Stack { width, frames, leaf, amount });
        Some(())
    }

    fn finish(mut self) -> Unit {
        (self.unit.routines, self.run.trees) = self.methods.finish();
        self.unit.run = Some(self.run);
        self.unit
    }
}
