//! What the payload of each kind of hint means.

use itertools::Itertools;
use wasmparser::BinaryReader;

use super::body::{Instruction, Role};
use super::module::Module;
use super::section::Entry;
use crate::model::{Phrase, Span};
use crate::text::compact;

pub const FREQUENCY: &str = "metadata.code.instr_freq";
pub const TARGETS: &str = "metadata.code.call_targets";
pub const BRANCH: &str = "metadata.code.branch_hint";
pub const PRIORITY: &str = "metadata.code.compilation_priority";

/// The low end of the runs per call that a frequency stands for. 0 and 127 are orders, not counts.
pub fn rate(payload: &[u8]) -> Option<f64> {
    let value = *payload.first().filter(|value| (1..=64).contains(*value))?;
    Some(2f64.powi(i32::from(value) - 32))
}

/// Pairs of function index and percentage.
pub fn targets(payload: &[u8]) -> Vec<(usize, u32)> {
    numbers(payload).tuples().map(|(function, percent)| (function as usize, percent)).collect()
}

fn numbers(payload: &[u8]) -> impl Iterator<Item = u32> {
    let mut reader = BinaryReader::new(payload, 0);
    std::iter::from_fn(move || reader.read_var_u32().ok())
}

/// Whether a hint sits where its kind belongs.
pub fn fits(entry: &Entry, instruction: Option<&Instruction>) -> bool {
    use Role::*;
    match (entry.section.as_str(), instruction.map(|instruction| instruction.role)) {
        (FREQUENCY, role) => matches!(role, Some(Call | IndirectCall | Loop | Block)),
        (TARGETS, role) => role == Some(IndirectCall),
        (BRANCH, role) => role == Some(Condition),
        (_, role) => entry.offset == 0 || role.is_some(),
    }
}

pub fn meaning(entry: &Entry, module: &Module) -> Phrase {
    let payload = entry.payload;
    Phrase::new(match (entry.section.as_str(), payload) {
        (BRANCH, [0]) => "likely false".to_owned(),
        (BRANCH, [1]) => "likely true".to_owned(),
        (FREQUENCY, [0, ..]) => "never optimize (an order, not a count)".to_owned(),
        (FREQUENCY, [127, ..]) => "always optimize (an order, not a count)".to_owned(),
        (FREQUENCY, [1, ..]) => "never, or almost never, runs".to_owned(),
        (FREQUENCY, [64, ..]) => "runs at least 2³² times a call".to_owned(),
        (FREQUENCY, _) if let Some(low) = rate(payload) => {
            format!("runs {} to {} times a call", compact(low), compact(low * 2.0))
        }
        (TARGETS, [_, _, ..]) => return describe_targets(payload, module),
        (PRIORITY, [_, ..]) => describe_priority(payload),
        (BRANCH | FREQUENCY | TARGETS | PRIORITY, _) => "not a valid value".to_owned(),
        _ => "not decoded".to_owned(),
    })
}

fn describe_targets(payload: &[u8], module: &Module) -> Phrase {
    let targets = targets(payload).into_iter().enumerate();
    targets.fold(Phrase::new("calls "), |phrase, (position, (function, percent))| {
        let identity = module.identity(function);
        (phrase.words(if position == 0 { "" } else { ", " }))
            .then(Span::Routine { name: identity.symbol, identity })
            .words(format!(" {percent}%"))
    })
}

fn describe_priority(payload: &[u8]) -> String {
    let mut priorities = numbers(payload);
    let compilation =
        priorities.next().map(|order| format!("compilation priority {order} (lower is sooner)"));
    let optimization = priorities.next().map(|priority| match priority {
        127 => "runs once".to_owned(),
        priority => format!("optimization priority {priority} (lower is hotter)"),
    });
    compilation.into_iter().chain(optimization).join("; ")
}
