//! A thread's own array that stays in scratch memory, off the chip.

use std::sync::LazyLock;

use regex::Regex;

use super::{Observation, across_targets, is_positive};
use crate::analyze::Program;
use crate::analyze::rules::{Find, Rule};
use crate::model::{Fact, Measure, Metric, OpenMpSymbol, Phrase, Place, Routine, Severity, Work};
use crate::support::text::pattern;

pub const RULE: Rule = Rule {
    name: "local-array",
    tag: "scratch",
    revision: 2,
    find: Find::InRecords(|program| {
        across_targets(program, RULE.name, |_, routine| look(routine, program))
    }),
    ..Rule::USUAL
};

/// A variable up to this size is taken for a scalar whose address is passed to a call.
const SCALAR_BYTES: f64 = 16.0;
/// clang passes a region's variables to the runtime in a small unnamed array of pointers.
const OPENMP_ARGUMENT_BYTES: f64 = 128.0;
/// The most that the reduction of a large angle needs, and that `printf`'s arguments are taken to.
const ANGLE_BYTES: f64 = 48.0;
const PRINTF_BYTES: f64 = 128.0;

fn priority(bytes: f64) -> f64 {
    0.85 - 1.0 / bytes.sqrt()
}

fn look(routine: &Routine, program: &Program) -> Vec<Observation> {
    if routine.info_name().is_none() {
        return from_totals(routine, program).into_iter().collect();
    }
    let is_openmp = OpenMpSymbol::parse(&routine.identity.symbol).is_some();
    let allocas = routine.remarks.iter().filter(|remark| remark.fact == Fact::StackVariable);
    let observations = allocas.filter_map(|alloca| {
        let bytes = alloca.message.number::<u64>("Bytes").map(|bytes| bytes as f64).filter(|bytes| *bytes > SCALAR_BYTES)?;
        if is_openmp && alloca.message.arg("Variable").is_none() && bytes <= OPENMP_ARGUMENT_BYTES {
            return None;
        }
        let size = Measure::Bytes.show(bytes);
        let title = match alloca.message.arg("Variable") {
            Some(variable) => Phrase::new(" keeps ").code(variable.value).words(" in scratch memory"),
            None => Phrase::new(format!(" keeps a variable of {size} in scratch memory")),
        };
        let reason = Phrase::new("An array cannot stay in registers if its index is not constant, or a call takes its address");
        Some(Observation { figure: Some(format!("{size} a thread")), ..Observation::warning(alloca.place, title, reason, priority(bytes)) })
    });
    observations.collect()
}

/// Without kernel-info, the only sign of a local array is scratch memory that no spill explains.
fn from_totals(routine: &Routine, program: &Program) -> Option<Observation> {
    let scratch = routine.metrics.get(Metric::ScratchBytes).or(routine
        .metrics
        .get(Metric::SpillStoreBytes)
        .or(routine.metrics.get(Metric::SpillInstructions))
        .and(routine.metrics.get(Metric::StackBytes)))?;
    let is_explained = [
        Metric::VectorSpills,
        Metric::SpillStoreBytes,
        Metric::SpillInstructions,
        Metric::DynamicStack,
    ]
    .into_iter()
    .any(|metric| is_positive(routine, metric));
    if scratch.value <= SCALAR_BYTES || is_explained {
        return None;
    }
    let code = routine.gpu().and_then(|gpu| gpu.machine_code());
    let lines = code.map_or(Vec::new(), |code| code.lines_with(Work::Stack));
    let (of_cuda, own): (Vec<Place>, Vec<Place>) = lines
        .into_iter()
        .partition(|line| frame_of_cudas_function(*line, program) >= scratch.value);
    let is_cudas = own.is_empty() && !of_cuda.is_empty();
    let (severity, reason) = match is_cudas {
        true => (
            Severity::Note,
            "That is for `printf`, or for a sine, cosine or tangent of a very large number",
        ),
        false => (
            Severity::Warning,
            "It spills nothing, so that is a local array or the frame of a call",
        ),
    };
    let is_in_its_body = |line: &Place| !program.is_library(*line) && Some(*line) != routine.place;
    let place = own.iter().copied().find(is_in_its_body);
    let (title, reason) = (Phrase::new(" uses scratch memory"), Phrase::with_backticks(reason));
    let observation = Observation::warning(place, title, reason, priority(scratch.value));
    Some(Observation { severity, figure: Some(format!("{scratch} a thread")), ..observation })
}

/// Some functions keep a small array on the stack, which the user can do nothing about. This gives the
/// most bytes that those on a line explain.
fn frame_of_cudas_function(line: Place, program: &Program) -> f64 {
    static ANGLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(sin|cos|sincos|tan)f?\s*\("));
    let source = program.text_of(line.file);
    match source.as_ref().and_then(|source| source.text_of_line(line.line)) {
        Some(text) if text.contains("printf") => PRINTF_BYTES,
        Some(text) if ANGLE.is_match(&text) => ANGLE_BYTES,
        _ => 0.0,
    }
}
