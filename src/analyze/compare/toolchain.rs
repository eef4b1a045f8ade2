//! How the compiler and its flags changed between two builds.

use std::cmp::Reverse;

use itertools::Itertools;
use ustr::Ustr;

use super::pairing::Pairing;
use super::side::{Both, Side};
use crate::analyze::summary::Summary;
use crate::model::{Compilation, OrderedMap, Phrase};
use crate::support::text::{counted, thousands};

/// A sentence names this many flags of each build, and counts the rest.
const NAMED_FLAGS: usize = 6;

/// Up to two sentences about one input. Nothing is said of what either build does not know.
pub fn changes(both: Both<&Compilation>) -> Vec<Phrase> {
    let flags = of_flags(both).map(|change| Phrase::new("Its flags ").and(change));
    of_compiler(both).into_iter().chain(flags).collect()
}

/// The commonest change of the compiler and that of the flags, each with how many files it is true of.
pub fn of_build(builds: Both<&Summary>, inputs: &Pairing) -> Vec<Phrase> {
    let pairs = builds.after.inputs.iter().enumerate().filter_map(|(index, after)| {
        let before = &builds.before.inputs[inputs.partner(Side::After, index)?];
        Some(Both { before: &before.compilation, after: &after.compilation })
    });
    let pairs = pairs.filter(|both| *both.after != Compilation::default()).collect_vec();
    let compilers = pairs.iter().copied().filter_map(of_compiler);
    let flags = pairs.iter().copied().filter_map(of_flags);
    let flags = flags.map(|change| Phrase::new("The flags ").and(change));
    let sentences = [commonest(compilers, pairs.len()), commonest(flags, pairs.len())];
    sentences.into_iter().flatten().collect()
}

fn commonest(changes: impl Iterator<Item = Phrase>, files: usize) -> Option<Phrase> {
    let mut counts: OrderedMap<Phrase, usize> = OrderedMap::default();
    for change in changes {
        *counts.entry(change).or_default() += 1;
    }
    let (change, &count) = counts.iter().min_by_key(|(_, count)| Reverse(**count))?;
    let extent = match count == files {
        true => counted(files, "file"),
        false => format!("{} of {}", thousands(count as u64), counted(files, "file")),
    };
    Some(change.clone().words(match counts.values().sum::<usize>() - count {
        0 => format!(" in {extent}"),
        rest => format!(" in {extent}, and changed in other ways in {}", thousands(rest as u64)),
    }))
}

fn of_compiler(both: Both<&Compilation>) -> Option<Phrase> {
    let (before, after) = (both.before.compiler?, both.after.compiler?);
    (before != after).then(|| Phrase::new(format!("The compiler went from {before} to {after}")))
}

/// The sentence lacks its subject.
fn of_flags(both: Both<&Compilation>) -> Option<Phrase> {
    let (before, after) = both.before.comparable_flags(both.after)?;
    match (only_in(&before.list, &after.list), only_in(&after.list, &before.list)) {
        (None, None) => None,
        (Some(lost), None) => Some(Phrase::new("lost ").and(lost)),
        (None, Some(gained)) => Some(Phrase::new("gained ").and(gained)),
        (Some(lost), Some(gained)) => {
            Some(Phrase::new("went from ").and(lost).words(" to ").and(gained))
        }
    }
}

fn only_in(flags: &[Ustr], others: &[Ustr]) -> Option<Phrase> {
    let own = flags.iter().filter(|flag| !others.contains(flag)).collect_vec();
    let named = Phrase::default().code(own.iter().take(NAMED_FLAGS).join(" "));
    match own.len() {
        0 => None,
        1..=NAMED_FLAGS => Some(named),
        all => Some(named.words(format!(" and {} more", all - NAMED_FLAGS))),
    }
}
