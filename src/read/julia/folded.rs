//! Folded stacks of a Julia profile: `main;work;ijl_apply_generic 12`. A frame may have a file and
//! a line, in any of the spellings that people use.

use std::io;
use std::sync::LazyLock;

use foldhash::HashMap;
use regex::Regex;
use ustr::Ustr;

use super::files;
use super::methods::Methods;
use super::stack::{Event, MethodFrame, Stack};
use crate::discover::{Candidate, Origin};
use crate::model::{
    Amount, Content, Format, Identity, Measure, Metric, Position, Quality, Run, State, Unit, Width,
};
use crate::read::head::{Head, Recognition};
use crate::read::lines::Lines;
use crate::read::open;
use crate::support::text::pattern;

pub const FORMAT: Format = Format { name: "julia-folded", content: Content::Other };

/// Matches a frame's file and line. The path may hold spaces if it is in brackets or follows
/// ` at `. The function's name may come between the two, as in `a.jl:name:12`.
static FILE: LazyLock<Regex> = LazyLock::new(|| {
    let (bounded, bare) = (
        r"(?: at | ?[(\[])((?:[A-Za-z]:)?[^@(\[:]+\.jl|REPL\[\d+\])",
        r"(?:[ @:]+|^)((?:[A-Za-z]:)?[^\s@(\[:]+\.jl)",
    );
    pattern(&format!(r"(?:{bounded}|{bare})(?::(\d+)|:([^:]+):(\d+))?[)\]]?"))
});
const RUNTIME_STARTS: [&str; 6] = ["jl_", "ijl_", "_jl_", "jfptr", "gc_", "_ZN"];
/// Parts of the names of runtime functions that may call Julia code. Frames below any other runtime
/// function belong to the runtime too.
const CALLING: [&str; 12] = [
    "apply",
    "invoke",
    "jfptr",
    "fptr_",
    "eval",
    "jl_f_",
    "do_call",
    "interpret",
    "type_infer",
    "entrypoint",
    "true_main",
    "start_task",
];

/// Whether the text is folded stacks at all.
pub fn is_folded(head: &str) -> bool {
    let mut lines =
        head.split(['\n', '\r']).filter(|line| !line.trim().is_empty() && !line.starts_with('#'));
    lines.next().is_some_and(|line| split(line).is_some())
}

/// A file that the user named is taken for Julia's, unless it is plainly of native code.
pub fn recognise(head: &Head) -> Option<Recognition> {
    let has_any = |marks: [&str; 3]| marks.iter().any(|mark| head.text.contains(mark));
    let is_offered =
        head.name.ends_with(".folded") || head.file.named && head.first_line().contains(';');
    let is_julias = has_any([".jl", ";ijl_", ";jl_"])
        || head.file.named && !has_any(["::", "__libc_start", "_start;"]);
    let recognition = if is_julias { Recognition::Ours } else { Recognition::Foreign };
    (is_offered && is_folded(&head.text)).then_some(recognition)
}

fn split(line: &str) -> Option<(&str, u64)> {
    let (stack, count) = line.trim_end().rsplit_once([' ', '\t'])?;
    Some((stack.trim_end(), count.strip_suffix(".0").unwrap_or(count).parse().ok()?))
}

pub fn read(file: &Candidate, origin: &Origin) -> io::Result<Unit> {
    let (text, path) = (open::text(&file.disk)?, file.path);
    let mut unit = Unit::new(path, FORMAT);
    let mut run = Run { path, description: "Folded stacks".to_owned(), ..Run::default() };
    let mut methods = Methods::new(path);
    let mut known: HashMap<(Ustr, bool), MethodFrame> = HashMap::default();
    let (mut lines, mut bytes) = (Lines::new(text), Vec::new());
    while lines.read_into(&mut bytes) {
        let line = String::from_utf8_lossy(&bytes);
        let Some((stack, count)) = split(&line) else {
            if !line.trim().is_empty() && !line.starts_with('#') {
                unit.damaged(
                    Position::Line(lines.number),
                    "does not end in a count, and was skipped; write `root;leaf 12`",
                );
            }
            continue;
        };
        let mut in_runtime = false;
        let frames = stack.split(';').map(|text| {
            let is_native = !text.contains(".jl") && (in_runtime || is_runtimes(text));
            in_runtime = is_native
                && !CALLING.iter().any(|part| text.contains(part))
                && (in_runtime || text != "[unknown]");
            *known
                .entry((text.into(), is_native))
                .or_insert_with(|| frame(text, is_native, origin, &mut methods))
        });
        let frames: Vec<MethodFrame> = frames.collect();
        let state = state(&frames);
        let amount = Amount {
            samples: Some(count),
            error: None,
            quality: Quality::Sampled,
            ..Amount::exact(count, Measure::Samples)
        };
        unit.input.count("stack".into(), 1);
        run.metrics.add(Metric::Samples, Amount::exact(count, Measure::Samples));
        run.metrics.add(Metric::named(&format!("samples.{}", state.name())), amount);
        if frames.iter().any(|frame| frame.name.contains("jl_apply_generic")) {
            run.metrics.add(Metric::SamplesInApplyGeneric, amount);
        }
        if !matches!(state, State::Sleep) {
            methods.stacks.push(Stack { frames, event: Event::Sample(state), amount });
        }
    }
    lines.finish(&mut unit);
    if !known.values().any(|frame| frame.is_native) {
        run.notes.push("The stacks have no frames of the runtime, so dispatch, allocation and GC cannot be told from running. Fold them with C frames.".to_owned());
        run.metrics.remove(Metric::SamplesRun);
    }
    (unit.routines, run.trees) = methods.finish(Width::Samples);
    unit.run = Some(run);
    Ok(unit)
}

fn is_runtimes(text: &str) -> bool {
    RUNTIME_STARTS.iter().any(|start| text.starts_with(start))
        || text.starts_with("[unknown")
        || text.contains(".c:")
        || text.contains(".so")
}

/// A frame without a file is taken for the user's, since nothing tells it from one of Base's.
fn frame(text: &str, is_native: bool, origin: &Origin, methods: &mut Methods) -> MethodFrame {
    let found = FILE.captures(text);
    let place = found.as_ref().map(|found| {
        let either = |groups: [usize; 2]| {
            groups.into_iter().find_map(|group| found.get(group)).map_or("", |part| part.as_str())
        };
        let (file, line) = (either([1, 2]), either([3, 5]).parse().unwrap_or(0));
        match file.strip_prefix("Base/") {
            Some(file) => files::place(origin, file, line, true),
            None => files::place(origin, file, line, false),
        }
    });
    let name = FILE.replace(text, "$4");
    let name = Some(name.trim_matches([' ', ':'])).filter(|name| !name.is_empty()).unwrap_or(text);
    let name = Ustr::from(&origin.private().hide(name));
    let is_users = !is_native && place.is_none_or(|place| !origin.is_library(place.file));
    let method = (!is_native && name != "macro expansion")
        .then(|| Identity::in_file(name, Some(place.map(|place| place.file).unwrap_or_default())));
    method.into_iter().for_each(|method| methods.define(method, place, !is_users));
    MethodFrame { name, place, method, instance: None, is_users, is_native }
}

/// Only the runtime's frames after the last Julia frame count, since some builds keep
/// `ijl_apply_generic` on the stack while the callee runs.
fn state(frames: &[MethodFrame]) -> State {
    let tail =
        &frames[frames.iter().rposition(|frame| !frame.is_native).map_or(0, |last| last + 1)..];
    let has = |frames: &[MethodFrame], parts: &[&str]| {
        frames
            .iter()
            .any(|frame| frame.is_native && parts.iter().any(|part| frame.name.contains(part)))
    };
    match () {
        _ if has(tail, &["gc_collect", "safepoint_wait_gc", "gc_mark"]) => State::Gc,
        _ if has(frames, &["jl_compile_", "jl_type_infer", "jl_generate_fptr"]) => State::Compile,
        _ if has(tail, &["task_get_next", "jl_parallel_gc_threadfun"]) => State::Sleep,
        _ if has(tail, &["_alloc", "jl_box_"]) => State::Alloc,
        _ if has(tail, &["jl_apply_generic", "jl_lookup_generic", "jl_invoke"]) => State::Dispatch,
        _ => State::Run,
    }
}
