//! Estimated calls: a rate for each call site, multiplied down the call graph.

use std::sync::Arc;

use foldhash::HashMap;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::body::{Body, Role};
use super::hint;
use super::module::Module;
use super::section::Entry;
use crate::model::{Branch, Frame, Quality, Subject, Tone, Tree, Width};

const NOTE: &str = "Each hinted level shows the low end of its range and may be up to twice as much, so trust \
    the shape, not the figures. A hatched call has no hint and is counted once. Recursion is not followed.";

pub struct Edge {
    /// A function's index, or a name for the targets that no hint lists.
    pub callee: Result<usize, &'static str>,
    /// Calls for each call of the caller.
    pub rate: f64,
    /// No hint reaches this site, so the rate is a stand-in.
    pub assumed: bool,
}

impl Edge {
    pub fn subject(&self, module: &Module) -> Subject {
        self.callee.map_or_else(Subject::label, |callee| Subject::Routine(module.identity(callee)))
    }
}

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
                if index < functions { Ok(index) } else { Err("(unknown function)") }
            });
            edges.push(Edge {
                callee,
                rate: running.unwrap_or(1.0) * share,
                assumed: running.is_none(),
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
                let name = if targets.is_empty() { "(indirect call)" } else { "(other targets)" };
                add(Err(name), f64::from(unlisted) / 100.0);
            }
        }
        if matches!(instruction.role, Role::Condition | Role::Jump) || instruction.is_tail_call() {
            running = None;
        }
    }
    edges
}

/// A tree for every function. A call within a cycle is a leaf: summing the series of a
/// recursion's rates gives figures far from the truth.
pub fn trees(module: &Module, edges: &[Vec<Edge>]) -> Vec<Tree> {
    let mut graph = DiGraph::<(), (), usize>::default();
    edges.iter().for_each(|_| _ = graph.add_node(()));
    for (caller, edges) in edges.iter().enumerate() {
        for callee in edges.iter().filter_map(|edge| edge.callee.ok()) {
            graph.add_edge(NodeIndex::new(caller), NodeIndex::new(callee), ());
        }
    }
    let subjects: Vec<Subject> =
        (0..edges.len()).map(|index| Subject::Routine(module.identity(index))).collect();
    let mut frames: Vec<Option<Arc<Frame>>> = vec![None; edges.len()];
    // Callees come first, so a callee without a frame yet is in the caller's own cycle.
    for cycle in kosaraju_scc(&graph) {
        let branch = |edge: &Edge| {
            let frame = match edge.callee {
                Ok(callee) => frames[callee].clone().unwrap_or_else(|| {
                    Frame::new(subjects[callee], 1.0, Vec::new()).toned(Tone::Recursive).into()
                }),
                Err(name) => {
                    Frame::new(Subject::label(name), 1.0, Vec::new()).toned(Tone::Group).into()
                }
            };
            Branch { frame, times: edge.rate, guessed: edge.assumed }
        };
        let built: Vec<_> = (cycle.iter().map(|node| node.index()))
            .map(|index| {
                (index, Frame::new(subjects[index], 1.0, edges[index].iter().map(branch).collect()))
            })
            .collect();
        for (index, frame) in built {
            frames[index] = Some(frame.into());
        }
    }
    let tree = |root| Tree {
        quality: Quality::Estimated,
        note: Some(NOTE.to_owned()),
        ..Tree::new(Width::EstimatedCalls, root)
    };
    frames.into_iter().flatten().map(tree).collect()
}
