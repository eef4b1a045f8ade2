//! Double-precision arithmetic in code whose data is single precision: usually a literal such
//! as `0.5`, and many times slower on most GPUs.

use itertools::Itertools;

use super::{Sight, across_targets};
use crate::analyze::Report;
use crate::analyze::rules::Rule;
use crate::model::{Amount, FloatSite, Phrase, Quality, Routine, Span};
use crate::symbols;

pub const RULE: Rule = Rule {
    name: "double-precision",
    tag: "double",
    find: |report| across_targets(report, RULE.name, |_, routine| look(routine, report)),
};

/// In the mnemonics of both vendors.
const ARITHMETIC: [&str; 6] = ["add", "sub", "mul", "fma", "div", "sqrt"];

fn look(routine: &Routine, report: &Report) -> Option<Sight> {
    let title = Phrase::new(" computes in double precision on single-precision data");
    let Some(arithmetic) = &routine.gpu.arithmetic else {
        let reason = Phrase::new(
            "Its parameters are floats, and its code has double-precision instructions",
        );
        return shows_in_opcodes(routine, report).then(|| Sight::warning(None, title, reason, 0.7));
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
        format!(
            "{} FLOPs in double",
            Amount { value: flops.round(), quality: Quality::Estimated, ..Amount::count(0) }
        )
    });
    Some(Sight { figure, ..Sight::warning(places.first().copied(), title, reason, 0.7) })
}

/// For a build without IR: the instruction mix, and the types in the symbol.
fn shows_in_opcodes(routine: &Routine, report: &Report) -> bool {
    let is_double = |opcode: &str| {
        opcode.contains("f64") && ARITHMETIC.iter().any(|operation| opcode.contains(operation))
    };
    routine.opcodes.keys().any(|opcode| is_double(&opcode.to_lowercase())) && {
        let symbol = routine.identity.symbol;
        let parameters = symbols::parameters(&symbol, &report.names.qualified(symbol));
        parameters.contains("float") && !parameters.contains("double")
    }
}
