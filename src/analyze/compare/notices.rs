//! How two builds differ in kind, so that their differences may say little about the code.

use itertools::Itertools;

use super::Summary;
use super::pairing::{AFTER, BEFORE, Pairing};
use crate::model::Kind;

pub fn of(sides: [&Summary; 2], scopes: &Pairing) -> Vec<String> {
    let mut notices = Vec::new();
    let targets = sides.map(|side| {
        side.routines.iter().filter_map(|routine| routine.target).sorted().dedup().join(", ")
    });
    if targets[BEFORE] != targets[AFTER] && !targets.contains(&String::new()) {
        notices.push(format!(
            "The builds have different targets: {} before, and {} now.",
            targets[BEFORE], targets[AFTER]
        ));
    }
    let compilers = sides.map(|side| side.compilers.iter().join(" and "));
    if compilers[BEFORE] != compilers[AFTER] && !compilers.contains(&String::new()) {
        notices.push(format!("The builds come from different compilers, which record different things: {} before, and {} now.", compilers[BEFORE], compilers[AFTER]));
    }
    let [old, new] = sides.map(|side| &side.opcodes);
    let shared = old.iter().filter(|opcode| new.contains(opcode)).count();
    if 8 * shared < old.len().min(new.len()) {
        notices.push("The builds have almost no machine instructions in common, so they are for different targets.".to_owned());
    }
    let runs =
        sides[AFTER].scopes.iter().enumerate().filter(|(_, scope)| scope.kind == Kind::Method);
    let runtimes = runs.filter_map(|(index, run)| {
        sides[BEFORE].scopes[scopes.partner(AFTER, index)?].runtime.zip(run.runtime)
    });
    for (before, after) in runtimes.filter(|(before, after)| before != after).unique() {
        notices
            .push(format!("The runs have different runtimes: {before} before, and {after} now."));
    }
    notices
}
