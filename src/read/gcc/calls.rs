//! What became of each call. GCC has two inliners:
//!
//! | Pass | Record | Meaning |
//! |---|---|---|
//! | `einline` | `Inlining f into g.` | Done at once, callees first. Its refusals are tried again |
//! | `inline` | `not inlinable: g -> f, REASON` | The refusal that stands |
//! | `inline` | `Inlining f to g with frequency 1.00` | Done to `g` as it is compiled, outermost call first |
//!
//! `Inlined f into g` is not used: it only announces the last row's decision, and is missing for
//! functions that are called once.

use foldhash::HashMap;
use ustr::Ustr;

use super::names::{Names, cloned_from};
use super::record::Record;
use crate::model::{Arg, OrderedSet, Place, Remark};
use crate::read::llvm::{Functions, Inliner};
use crate::read::wording::arg;

#[derive(Clone, Copy, PartialEq)]
pub enum Decision {
    Inlined(Inliner),
    Refused,
}

impl Decision {
    pub fn of(record: &Record) -> Option<Self> {
        record.nodes().nth(1)?;
        let (decision, start) = match (record.pass?.as_str(), record.kind.as_str()) {
            ("einline", "success") => (Decision::Inlined(Inliner::Early), "Inlining "),
            ("inline", "note") => (Decision::Inlined(Inliner::Late), "Inlining "),
            ("inline", "failure") => (Decision::Refused, "not inlinable: "),
            _ => return None,
        };
        record.text().starts_with(start).then_some(decision)
    }
}

/// For each call site, the functions with a loop that the call keeps from being vectorized.
pub type Blamed = HashMap<Place, OrderedSet<Ustr>>;

/// Adds the decisions, once every record has been seen and the symbols are known.
pub fn add_all(
    decisions: &[(Decision, Record)],
    names: &Names,
    blamed: &Blamed,
    functions: &mut Functions,
) {
    let is_early = |decision: &Decision| *decision == Decision::Inlined(Inliner::Early);
    let (early, late): (Vec<_>, Vec<_>) = decisions.iter().partition(|(it, _)| is_early(it));
    early
        .into_iter()
        .for_each(|(decision, record)| add(*decision, record, names, blamed, functions));
    functions.copy_inlining_to_clones(cloned_from);
    late.into_iter()
        .for_each(|(decision, record)| add(*decision, record, names, blamed, functions));
}

fn add(
    decision: Decision,
    record: &Record,
    names: &Names,
    blamed: &Blamed,
    functions: &mut Functions,
) {
    let (mut args, rest) = record.first_line();
    let roles =
        if decision == Decision::Refused { ["Caller", "Callee"] } else { ["Callee", "Caller"] };
    for (node, role) in args.iter_mut().filter(|arg| arg.key == "Node").zip(roles) {
        (node.key, node.value) = (role.into(), names.symbol((node.value, node.place)));
    }
    let caller = args.iter().find(|arg| arg.key == "Caller").map(|caller| caller.value);
    let Some(function) = record.function.or(caller) else { return };
    match decision {
        Decision::Refused => {
            // The caller may itself be inlined later, so the refusal is also added to every
            // function whose loop this call blocks.
            let holders = record.location.and_then(|site| blamed.get(&site)).into_iter().flatten();
            let refusal = refusal(record, args);
            for holder in holders.filter(|holder| **holder != function) {
                functions.add(*holder, refusal.clone());
            }
            functions.add(function, refusal);
        }
        Decision::Inlined(inliner) => {
            let is_forced = args.last().is_some_and(|end| end.value.contains("always_inline"));
            let name = if is_forced { "AlwaysInline" } else { "Inlined" };
            let holders = record.inlining_chain.split_last().map_or(&[][..], |(_, inner)| inner);
            let through: Vec<Ustr> =
                holders.iter().map(|it| names.symbol((it.fndecl, None))).collect();
            let remark = record.remark("Passed", "inline", name, args);
            functions.add_inlined(function, remark, through, inliner);
        }
    }
    record.note(&rest).into_iter().for_each(|note| functions.add(function, note));
}

fn refusal(record: &Record, mut args: Vec<Arg>) -> Remark {
    let ending = args.iter().rposition(|arg| arg.key != "String").map_or(0, |callee| callee + 1);
    let reason: String = args.drain(ending..).map(|arg| arg.value.as_str()).collect();
    let reason = reason.trim_start_matches([',', ' ']);
    args.extend([arg("String", ", "), arg("Reason", reason)]);
    let name = match reason {
        "function body not available" => "NoDefinition",
        _ if reason.contains("limit reached") || reason.contains("would grow") => "TooCostly",
        _ => "NeverInline",
    };
    record.remark("Missed", "inline", name, args)
}
