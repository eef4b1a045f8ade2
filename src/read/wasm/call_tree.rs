//! Estimated calls: a rate for each call site, multiplied down the call graph.

use foldhash::HashMap;

use super::body::{Body, Role};
use super::hint;
use super::module::Module;
use super::section::Entry;
use crate::model::graph::{self, Edge};
use crate::model::{Quality, Subject, Tree, Width};

const NOTE: &str = "Each hinted level shows the low end of its range and may be up to twice as much, so trust \
    the shape, not the figures. A hatched call has no hint and is counted once. Recursion is not followed.";

/// A frequency sets the rate of its instruction and those after it, until control flow ends that.
pub fn edges<'e>(
    body: &Body,
    hints: impl Iterator<Item = &'e Entry<'e>>,
    functions: usize,
) -> Vec<Edge> {
    let payloads: HashMap<_, _> =
        hints.map(|entry| ((entry.section.as_str(), entry.offset), entry.payload)).collect();
    let mut edges = Vec::new();
    let mut running = Some(1.0);
    for instruction in &body.instructions {
        let payload = |section| payloads.get(&(section, instruction.offset)).copied();
        let hinted = payload(hint::FREQUENCY).and_then(hint::rate);
        running = hinted.or(running.filter(|_| instruction.role != Role::Loop));
        let mut add = |callee: Result<usize, _>, share: f64| {
            let callee = callee.and_then(|index| {
                if index < functions {
                    Ok(index)
                } else {
                    Err(Subject::label("(unknown function)"))
                }
            });
            edges.push(Edge {
                callee,
                times: running.unwrap_or(1.0) * share,
                guessed: running.is_none(),
            });
        };
        if let Some(callee) = instruction.callee {
            add(Ok(callee), 1.0);
        } else if instruction.role == Role::IndirectCall {
            let mut unlisted = 100;
            let targets = payload(hint::TARGETS).map(hint::targets).unwrap_or_default();
            for &(target, percent) in &targets {
                add(Ok(target), f64::from(percent.min(unlisted)) / 100.0);
                unlisted = unlisted.saturating_sub(percent);
            }
            if unlisted > 0 {
                let name = if targets.is_empty() {
                    Subject::indirect()
                } else {
                    Subject::label("(other targets)")
                };
                add(Err(name), f64::from(unlisted) / 100.0);
            }
        }
        if matches!(instruction.role, Role::Condition | Role::Jump) || instruction.is_tail_call() {
            running = None;
        }
    }
    edges
}

/// A tree for every function, in which each call is 1 wide.
pub fn trees(module: &Module, edges: &[Vec<Edge>]) -> Vec<Tree> {
    let functions: Vec<_> =
        (0..edges.len()).map(|index| (Subject::Routine(module.identity(index)), 1.0)).collect();
    let tree = |root| Tree {
        quality: Quality::Estimated,
        note: Some(NOTE.to_owned()),
        ..Tree::new(Width::EstimatedCalls, root)
    };
    graph::frames(&functions, edges, 1.0).into_iter().map(tree).collect()
}
