//! Estimated calls: a rate for each call site, multiplied down the call graph.

use super::body::Role;
use super::lint::Function;
use super::module::Module;
use crate::model::graph::{self, Edge};
use crate::model::{
    Basis, CallSite, Effect, Frequency, Identity, Meaning, Quality, Subject, Tree, Width,
};

const NOTE: &str = "Each hinted level shows the low end of its range and may be up to twice as much, so trust \
    the shape, not the figures. A hatched call has no hint or was not measured, and is counted once. Recursion is not followed.";

/// Labels for callees that are not known functions.
pub struct Labels {
    indirect: Subject,
    others: Subject,
    unknown: Subject,
}

impl Labels {
    pub fn new() -> Self {
        Labels {
            indirect: Subject::indirect(),
            others: Subject::label("(other targets)"),
            unknown: Subject::label("(unknown function)"),
        }
    }
}

/// A function's call sites and its edges in the call graph, which has `functions` nodes. A
/// frequency hint applies to its instruction and to those after it, up to the next branch or loop.
pub fn sites(function: &Function, module: &Module, labels: &Labels) -> (Vec<CallSite>, Vec<Edge>) {
    let functions = module.function_count();
    let (mut sites, mut edges) = (Vec::new(), Vec::new());
    let mut hints = function
        .hints
        .iter()
        .map(|(_, hint)| hint)
        .filter(|hint| hint.effect != Effect::Stale)
        .peekable();
    let unknown = (1.0, Basis::Assumed);
    let mut running = (1.0, Basis::Entry);
    for instruction in &function.body.instructions {
        let offset = instruction.offset;
        let (mut frequency, mut targets) = (None, &[][..]);
        while let Some(hint) = hints.next_if(|hint| hint.offset <= offset) {
            match &hint.meaning {
                _ if hint.offset < offset => {}
                Meaning::Frequency(value) => frequency = Some(*value),
                Meaning::Targets(listed) => targets = listed,
                _ => {}
            }
        }
        // V8 counts no calls of an import, nor an indirect call with many targets. It writes the
        // lowest frequency for those, as it does for a call that never ran.
        let is_uncounted = match instruction.role {
            Role::Call { callee } => (callee as usize) < module.imported(),
            Role::IndirectCall { .. } => targets.is_empty(),
            _ => false,
        };
        let hinted = frequency
            .filter(|it| !(is_uncounted && *it == Frequency::LOWEST))
            .and_then(Frequency::rate);
        running = match hinted {
            Some(rate) => (rate, Basis::Inherited(offset)),
            None if instruction.role == Role::Loop => unknown,
            None => running,
        };
        let (rate, basis) = hinted.map_or(running, |rate| (rate, Basis::Hint));
        let mut add = |callee, percent: u32| {
            edges.push(Edge {
                callee,
                times: rate * f64::from(percent) / 100.0,
                guessed: basis == Basis::Assumed,
            });
        };
        let known = |callee: u32| {
            Some(callee as usize).filter(|&index| index < functions).ok_or(labels.unknown)
        };
        match instruction.role {
            Role::Call { callee } => {
                sites.push(CallSite { offset, callee: Some(callee), rate, basis });
                add(known(callee), 100);
            }
            Role::IndirectCall { .. } => {
                sites.push(CallSite { offset, callee: None, rate, basis });
                let mut unlisted = 100;
                for &(target, percent) in targets {
                    add(known(target), percent.min(unlisted));
                    unlisted = unlisted.saturating_sub(percent);
                }
                if unlisted > 0 {
                    add(
                        Err(if targets.is_empty() { labels.indirect } else { labels.others }),
                        unlisted,
                    );
                }
            }
            _ => {}
        }
        if instruction.ends_rate() {
            running = unknown;
        }
    }
    (sites, merged(edges))
}

/// One edge for each callee's estimated calls, and one for its guessed ones.
fn merged(mut edges: Vec<Edge>) -> Vec<Edge> {
    let name = |label| if let Subject::Label(text) = label { Some(text) } else { None };
    edges.sort_by_key(|edge| (edge.callee.map_err(name), edge.guessed));
    edges.dedup_by(|later, first| {
        let is_same = (later.callee, later.guessed) == (first.callee, first.guessed);
        first.times += if is_same { later.times } else { 0.0 };
        is_same
    });
    edges.shrink_to_fit();
    edges
}

/// A tree for every function, in which each call is 1 wide.
pub fn trees(identities: &[Identity], edges: &[Vec<Edge>], has_stale_hints: bool) -> Vec<Tree> {
    let functions: Vec<_> =
        identities.iter().map(|identity| (Subject::Routine(*identity), 1.0)).collect();
    let stale = if has_stale_hints { "This module's stale hints are not charted. " } else { "" };
    let note = Some([stale, NOTE].concat().into());
    let tree =
        |root| Tree { quality: Quality::Estimated, note, ..Tree::new(Width::EstimatedCalls, root) };
    graph::frames(&functions, edges, 1.0).into_iter().map(tree).collect()
}
