//! One remark line, in any of three spellings.
//!
//! ```text
//! k.cu:15:1: remark: MESSAGE [-Rpass-analysis=PASS]    clang
//! remark: k.cu:15:0: MESSAGE                           opt, and the NVPTX device link
//! k.cu:15:0: MESSAGE                                   the AMDGPU device link
//! ```

use std::sync::LazyLock;

use regex::Regex;
use ustr::Ustr;

use crate::discover::Origin;
use crate::model::{Arg, Message, Place, Remark};
use crate::read::gpu::{kernel_info, resources};
use crate::read::wording::{Wordings, arg, pattern, plain};

static PLACE: LazyLock<Regex> = LazyLock::new(|| pattern(r":(\d+):(\d+): "));
static CALL_SITE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(\S+):(\d+):(\d+)(.*)"));

/// Kind, pass and name, as a record file would give them.
type Label = (&'static str, &'static str, &'static str);

static WORDINGS: LazyLock<Wordings<Label>> = LazyLock::new(|| {
    let inline = |kind, name| (kind, "inline", name);
    let reason = |name| ("Analysis", "loop-vectorize", name);
    let missed = |name| ("Missed", "loop-vectorize", name);
    Wordings::new(&[
        (
            inline("Passed", "AlwaysInline"),
            r"^'(?<Callee>.*)' inlined into '(?<Caller>.*)' with \(cost=always\).*?(?: at callsite (?<Chain>.*))?$",
        ),
        (
            inline("Passed", "Inlined"),
            r"^'(?<Callee>.*)' inlined into '(?<Caller>.*?)'(?: with \(cost=(?<Cost>-?\d+), threshold=(?<Threshold>-?\d+)\))?.*?(?: at callsite (?<Chain>.*))?$",
        ),
        (
            inline("Missed", "TooCostly"),
            r"^'(?<Callee>.*)' not inlined into '(?<Caller>.*)' because too costly to inline \(cost=(?<Cost>-?\d+), threshold=(?<Threshold>-?\d+)\)",
        ),
        (
            inline("Missed", "NeverInline"),
            r"^'(?<Callee>.*)' not inlined into '(?<Caller>.*)' because it should never be inlined \(cost=never\): (?<Reason>.*)",
        ),
        (
            inline("Missed", "NoDefinition"),
            r"^(?<Callee>\S+) will not be inlined into (?<Caller>\S+) because its definition",
        ),
        (
            ("Passed", "loop-vectorize", "Vectorized"),
            r"^vectorized .*loop \(vectorization width: (?<VectorizationFactor>[^,]*), interleaved count: (?<InterleaveCount>\d+)",
        ),
        (("Passed", "loop-vectorize", "Interleaved"), "^interleaved loop"),
        (missed("MissedDetails"), r"^loop not vectorized(?: \(.*\))?$"),
        (
            missed("VectorizationNotBeneficial"),
            "^the cost-model indicates that vectorization is not",
        ),
        (missed("InterleavingNotBeneficial"), "^the cost-model indicates that interleaving is"),
        (
            missed("MissedExplicitlyDisabled"),
            "^loop not vectorized: vectorization is explicitly disabled",
        ),
        (
            reason("AllDisabled"),
            "^loop not vectorized: vectorization and interleaving are explicitly",
        ),
        (
            reason("CantReorderFPOps"),
            "^loop not vectorized: cannot prove it is safe to reorder floating",
        ),
        (
            reason("CantReorderMemOps"),
            "^loop not vectorized: cannot prove it is safe to reorder memory",
        ),
        (reason("UnsafeDep"), "^loop not vectorized: unsafe dependent memory"),
        (reason("CantIdentifyArrayBounds"), "^loop not vectorized: cannot identify array bounds"),
        (
            reason("CantVectorizeLibcall"),
            "^loop not vectorized: (?:call instruction|library call) cannot",
        ),
        (reason("CantVectorizeInstruction"), "^loop not vectorized: instruction cannot"),
        (
            reason("CantComputeNumberOfIterations"),
            "^loop not vectorized: (?:could not determine number of|Cannot vectorize uncountable)",
        ),
        (
            reason("NonReductionValueUsedOutsideLoop"),
            "^loop not vectorized: value that could not be identified",
        ),
        (reason("EarlyExit"), "^loop not vectorized: .*[Ee]arly exit"),
        (reason("Reason"), "^loop not vectorized: "),
        (
            ("Passed", "loop-unroll", "FullyUnrolled"),
            r"^completely unrolled loop with (?<UnrollCount>\d+)",
        ),
        (
            ("Passed", "loop-unroll", "PartialUnrolled"),
            r"^unrolled loop by a factor of (?<UnrollCount>\d+)",
        ),
        (("Missed", "gvn", "LoadClobbered"), r"^load of type .* not eliminated"),
        (
            ("Analysis", "prologepilog", "StackSize"),
            r"^(?<NumStackBytes>\d+) stack bytes in function '(?<Function>.*)'",
        ),
    ])
});

pub fn parse(line: &str, origin: &Origin) -> Option<Remark> {
    let opens = line.strip_prefix("remark: ");
    let line = opens.unwrap_or(line);
    let position = PLACE.captures(line)?;
    let (file, rest) = (&line[..position.get(0)?.start()], &line[position.get(0)?.end()..]);
    let rest = &*origin.private().hide(rest);
    let follows = rest.strip_prefix("remark: ");
    let (text, flag) = split_ending(follows.unwrap_or(rest), " [-Rpass", ']');
    let (text, hotness) = split_ending(text, " (hotness: ", ')');

    let is_marked = opens.or(follows).is_some();
    let (kind, pass, name, message) =
        gpu_wording(text).or_else(|| is_marked.then(|| other_wording(text)))?;
    let (kind, pass) = match flag.and_then(|flag| flag.split_once('=').or(Some((flag, "")))) {
        Some((flag, named)) => {
            let kinds = [("", "Passed"), ("-missed", "Missed")];
            (
                kinds.iter().find(|(known, _)| *known == flag).map_or("Analysis", |(_, kind)| kind),
                if named.is_empty() { pass } else { named },
            )
        }
        None => (kind, pass),
    };
    let (line, column) = (position[1].parse().ok()?, position[2].parse().ok()?);
    let place = (file != "<unknown>" && !file.is_empty()).then(|| Place {
        file: origin.resolve(file.into()),
        line,
        column,
    });
    let hotness = hotness.and_then(|hotness| hotness.parse().ok());
    Some(Remark { hotness, ..Remark::new(kind.into(), pass.into(), name, place, message) })
}

/// Splits off a final `open ... close`, and returns what is inside it.
fn split_ending<'t>(text: &'t str, open: &str, close: char) -> (&'t str, Option<&'t str>) {
    let parts = text.trim_end().strip_suffix(close).and_then(|text| text.rsplit_once(open));
    parts.map_or((text.trim_end(), None), |(text, inside)| (text, Some(inside)))
}

/// These are recognised even without the word `remark`.
fn gpu_wording(text: &str) -> Option<(&'static str, &'static str, Ustr, Message)> {
    if let Some((name, message)) = kernel_info::parse(text) {
        return Some(("Passed", kernel_info::PASS, name, message));
    }
    if let Some((name, message)) = resources::parse(text) {
        return Some(("Analysis", resources::PASS, name, message));
    }
    let code = split_ending(text, " [OMP", ']').1?.parse::<u16>().ok()?;
    let kind = match code {
        112 | 113 => "Missed",
        100..=102 | 121 | 132 | 133 | 140 => "Analysis",
        _ => "Passed",
    };
    Some((kind, "openmp-opt", format!("OMP{code}").into(), plain(text)))
}

fn other_wording(text: &str) -> (&'static str, &'static str, Ustr, Message) {
    let Some(((kind, pass, name), args)) = WORDINGS.parse(text) else {
        return ("Analysis", "unknown", "Remark".into(), plain(text));
    };
    let args: Vec<Arg> = args
        .into_iter()
        .flat_map(|arg| if arg.key == "Chain" { call_sites(&arg.value) } else { vec![arg] })
        .collect();
    (kind, pass, name.into(), Message::new(&args))
}

/// `a:1:2 @ b:3:4;` as a record file spells it.
fn call_sites(chain: &str) -> Vec<Arg> {
    let frames = chain.split_inclusive(" @ ").flat_map(|frame| match CALL_SITE.captures(frame) {
        Some(parts) => {
            let values = [
                ("String", &parts[1]),
                ("String", ":"),
                ("Line", &parts[2]),
                ("String", ":"),
                ("Column", &parts[3]),
                ("String", &parts[4]),
            ];
            values.map(|(key, value)| arg(key, value)).to_vec()
        }
        None => vec![arg("String", frame)],
    });
    frames.collect()
}
