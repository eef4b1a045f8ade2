//! Double-precision arithmetic in code whose data is single precision: usually a literal such
//! as `0.5`, and many times slower on most GPUs.

use itertools::Itertools;

use super::{Observation, across_targets};
use crate::analyze::Program;
use crate::analyze::rules::{Find, Rule};
use crate::model::symbols;
use crate::model::{Amount, FloatSite, Measure, Phrase, Place, Routine, Span, Vendor, Work};

pub const RULE: Rule = Rule {
    name: "double-precision",
    tag: "double",
    revision: 2,
    find: Find::InRecords(|program| {
        across_targets(program, RULE.name, |_, routine| look(routine, program))
    }),
    ..Rule::USUAL
};

/// These words appear in the arithmetic opcodes of both AMD and NVIDIA.
const ARITHMETIC: [&str; 6] = ["add", "sub", "mul", "fma", "div", "sqrt"];

fn look(routine: &Routine, program: &Program) -> Option<Observation> {
    let title = Phrase::new(" computes in double precision on single-precision data");
    let Some(arithmetic) = routine.arithmetic() else {
        let lines = widening_lines(routine, program);
        let sign = match lines[..] {
            [] => Phrase::new(sign_in_opcodes(routine, program)?),
            _ => Phrase::new("it converts floats to doubles and computes with those at ")
                .list(lines.iter().copied().map(Span::Place)),
        };
        let reason = Phrase::new("A guess from its instructions: ").and(sign);
        return Some(Observation::warning(lines.first().copied(), title, reason, 0.7));
    };
    let sites = |is_memory, scalar| {
        arithmetic
            .sites
            .iter()
            .filter(move |site: &&FloatSite| site.is_memory == is_memory && site.scalar == scalar)
    };
    let is_single = sites(true, "float").next().is_some() && sites(true, "double").next().is_none();
    sites(false, "double").next().filter(|_| is_single)?;
    let places =
        sites(false, "double").filter_map(|site| site.place).sorted().dedup().collect_vec();
    let reason = Phrase::new("It loads and stores only floats");
    let reason = if places.is_empty() {
        reason
    } else {
        reason.words(", and uses doubles at ").list(places.iter().copied().map(Span::Place))
    };
    let flops = sites(false, "double").map(|site| site.amount).sum::<Option<f64>>();
    let figure = flops.map(|flops| {
        format!("{} FLOPs in double", Amount::estimated(flops.round(), Measure::Count))
    });
    Some(Observation {
        figure,
        ..Observation::warning(places.first().copied(), title, reason, 0.7)
    })
}

/// The lines whose machine code does both. `printf` only converts, and `sinf` only computes.
fn widening_lines(routine: &Routine, program: &Program) -> Vec<Place> {
    let Some(code) = routine.gpu().and_then(|gpu| gpu.machine_code()) else { return Vec::new() };
    let (mut lines, computing) = (code.lines_with(Work::Widening), code.lines_with(Work::Double));
    lines.retain(|line| computing.contains(line));
    if lines.is_empty() || parameters(routine, program).contains("double") {
        Vec::new()
    } else {
        lines
    }
}

fn parameters(routine: &Routine, program: &Program) -> String {
    let symbol = routine.identity.symbol;
    symbols::parameters(&symbol, &program.names.qualified(symbol))
}

/// Guesses from opcodes, for a build without IR. AMD's opcodes name a conversion's types. PTX's do
/// not, so for NVIDIA the parameter types are used instead.
fn sign_in_opcodes(routine: &Routine, program: &Program) -> Option<&'static str> {
    let opcodes = routine.opcodes.keys().map(|opcode| opcode.to_lowercase()).collect_vec();
    let has = |part: &str| opcodes.iter().any(|opcode| opcode.contains(part));
    let mut doubles = opcodes.iter().filter(|opcode| opcode.contains("f64"));
    doubles.find(|opcode| ARITHMETIC.iter().any(|operation| opcode.contains(operation)))?;
    if routine.vendor() == Some(Vendor::Amd) {
        let converts = has("cvt_f64_f32") && has("cvt_f32_f64");
        return converts.then_some("it converts floats to doubles, computes, and converts back");
    }
    let parameters = parameters(routine, program);
    (parameters.contains("float") && !parameters.contains("double"))
        .then_some("it computes with doubles, and its parameters are floats")
}
