//! A kernel's call tree, weighed by instructions, by stack and by functions.
//!
//! A callee's code exists once however many sites call it, so it appears once, under the
//! first caller on a shortest path.

use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{DfsPostOrder, Walker};
use rayon::prelude::*;

use super::subject;
use crate::analyze::Names;
use crate::model::graph::Edge;
use crate::model::{
    Branch, Frame, Kind, Measure, Metric, OpenMpSymbol, OrderedMap, Routine, RoutineId, Subject,
    Tone, Tree, Vendor, Width,
};
use crate::support::limits;

struct Node<'r> {
    /// `None` for an indirect, external or ambiguous callee.
    routine: Option<&'r Routine>,
    index: Option<usize>,
    children: Vec<usize>,
}

/// Everything that a kernel reaches, in breadth-first order.
struct Reach<'r> {
    nodes: OrderedMap<Subject, Node<'r>>,
    /// All calls, including the ones that the tree leaves out.
    graph: DiGraph<(), (), usize>,
    /// How many of the nodes get a frame of their own.
    drawn: usize,
}

/// Returns the kernels that reach each function.
pub fn add_to_kernels(
    routines: &mut [Routine],
    edges: &[Vec<Edge>],
    names: &Names,
) -> HashMap<RoutineId, Vec<RoutineId>> {
    let kernels =
        routines.par_iter().enumerate().filter(|(_, routine)| routine.kind() == Kind::Kernel);
    let drawn = (limits::KERNEL_FRAMES / kernels.clone().count().max(1)).max(limits::FLAME_FRAMES);
    let found: Vec<_> = kernels
        .map(|(kernel, _)| {
            let reach = Reach::of(kernel, routines, edges, drawn);
            (
                kernel,
                reach.trees(names),
                reach.nodes.values().skip(1).filter_map(|node| node.index).collect_vec(),
            )
        })
        .collect();
    let mut reached_by: HashMap<_, Vec<_>> = HashMap::default();
    for (kernel, trees, reached) in found {
        // The chart of its final code comes first, and replaces that of its PTX.
        let (built, inlining): (Vec<_>, Vec<_>) = std::mem::take(&mut routines[kernel].trees)
            .into_iter()
            .partition(|tree| tree.width != Width::Bodies);
        let says_more = |tree: &Tree| {
            built.is_empty()
                || tree.width != Width::Instructions
                    && tree.roots.iter().any(|root| !root.branches.is_empty())
        };
        let trees = trees.into_iter().filter(says_more).collect_vec();
        let inlining = inlining.into_iter().filter(|inlining| inlining.total() > 1.0);
        routines[kernel].trees = built.into_iter().chain(trees).chain(inlining).collect();
        reached.into_iter().for_each(|function| {
            reached_by.entry(RoutineId(function)).or_default().push(RoutineId(kernel))
        });
    }
    reached_by
}

/// An outlined part of an OpenMP region that has no metrics was inlined before the link.
fn was_inlined(routine: &Routine) -> bool {
    routine.metrics.is_empty() && OpenMpSymbol::parse(&routine.identity.symbol).is_some()
}

fn frame_bytes(routine: &Routine) -> Option<f64> {
    routine
        .metrics
        .value(Metric::StackBytes)
        .or_else(|| routine.metrics.value(Metric::StackVariableBytes))
}

impl<'r> Reach<'r> {
    fn of(kernel: usize, routines: &'r [Routine], edges: &[Vec<Edge>], drawn: usize) -> Self {
        let node = |index: Option<usize>| Node {
            routine: index.map(|index| &routines[index]),
            index,
            children: Vec::new(),
        };
        let mut reach = Reach { nodes: OrderedMap::default(), graph: DiGraph::default(), drawn };
        reach.nodes.insert(subject(&routines[kernel]), node(Some(kernel)));
        reach.graph.add_node(());
        let mut caller = 0;
        while let Some((_, &Node { index, .. })) = reach.nodes.get_index(caller) {
            for edge in index.into_iter().flat_map(|index| &edges[index]) {
                let subject =
                    edge.callee.map_or_else(|unknown| unknown, |callee| subject(&routines[callee]));
                let callee = reach.nodes.get_index_of(&subject).unwrap_or_else(|| {
                    let callee = reach.graph.add_node(()).index();
                    reach.nodes.insert(subject, node(edge.callee.ok()));
                    reach.nodes[caller].children.push(callee);
                    callee
                });
                reach.graph.add_edge(NodeIndex::new(caller), NodeIndex::new(callee), ());
            }
            caller += 1;
        }
        reach
    }

    fn trees(&self, names: &Names) -> Vec<Tree> {
        let (deepest, is_recursive) = self.deepest_stack();
        let is_open_ended = |node: &Node| {
            node.routine.is_none_or(|routine| {
                routine
                    .metrics
                    .value(Metric::DynamicStackVariables)
                    .is_some_and(|count| count > 0.0)
            })
        };
        let bound =
            if is_recursive || self.nodes.values().any(is_open_ended) { "at least " } else { "" };
        let stack_note = format!(
            "Sibling calls reuse the same stack: the deepest path takes {bound}{}.",
            Measure::Bytes.show(deepest)
        );
        let ptx_note = (self.nodes[0].routine.and_then(Routine::vendor) == Some(Vendor::Nvidia))
            .then(|| "These are PTX instructions, not the final code.".to_owned());
        let recursion = is_recursive.then(|| {
            "It is recursive; each function is drawn once, so the totals are lower bounds."
                .to_owned()
        });
        let measured = |width, weight: fn(&Routine) -> Option<f64>, note: Option<String>| {
            let root = self.frames(|node| node.routine.and_then(weight));
            let notes = [note, recursion.clone(), self.unmeasured(weight, names)];
            let note = Some(notes.into_iter().flatten().join(" "))
                .filter(|note| !note.is_empty())
                .map(Into::into);
            (root.total > 0.0).then(|| Tree { note, ..Tree::new(width, root) })
        };
        let is_unlisted = self.nodes.len() == 1
            && self.nodes[0].routine.is_some_and(|kernel| !super::lists_calls(kernel));
        let unlisted =
            is_unlisted.then(|| "No input lists what it calls; kernel-info would.".to_owned());
        let calls = Tree {
            note: recursion.clone().or(unlisted).map(Into::into),
            ..Tree::new(Width::Functions, self.frames(|_| Some(1.0)))
        };
        let weighed = [
            measured(
                Width::Instructions,
                |routine| routine.metrics.value(Metric::Instructions),
                ptx_note,
            ),
            measured(Width::StackBytes, frame_bytes, Some(stack_note)),
        ];
        let mut trees = weighed.into_iter().flatten().collect_vec();
        if trees.is_empty() || self.nodes.len() > 1 {
            trees.push(calls);
        }
        trees
    }

    fn frames(&self, weight: impl Fn(&Node) -> Option<f64>) -> Arc<Frame> {
        let own = |index: usize| weight(&self.nodes[index]).unwrap_or(0.0);
        // For a node that gets no frame, its width with all its descendants. For the others, 0.
        let mut undrawn = vec![0.0; self.nodes.len()];
        let undrawn_below = |index: usize, undrawn: &[f64]| -> f64 {
            self.nodes[index].children.iter().map(|&child| undrawn[child]).sum()
        };
        for index in (self.drawn..self.nodes.len()).rev() {
            undrawn[index] = own(index) + undrawn_below(index, &undrawn);
        }
        let mut built: Vec<Option<Branch>> = vec![None; self.nodes.len().min(self.drawn)];
        let frame = |index: usize, built: &mut [Option<Branch>]| {
            let node = &self.nodes[index];
            let further = Some(undrawn_below(index, &undrawn)).filter(|width| *width > 0.0);
            let further = further.map(|width| {
                let frame = Frame::new(Subject::label("(further calls)"), width, Vec::new());
                Branch::once(frame.toned(Tone::Group))
            });
            let branches = node.children.iter().filter_map(|&child| built.get_mut(child)?.take());
            let tone = if node.routine.is_some() { Tone::Code } else { Tone::Group };
            let branches = branches.chain(further).collect();
            Arc::new(Frame::new(self.nodes.keys()[index], own(index), branches).toned(tone))
        };
        for index in (1..built.len()).rev() {
            built[index] = Some(Branch::once(frame(index, &mut built)));
        }
        frame(0, &mut built)
    }

    fn unmeasured(&self, weight: fn(&Routine) -> Option<f64>, names: &Names) -> Option<String> {
        const NAMED: usize = 4;
        let unknown = self.nodes.iter().filter(|(_, node)| node.routine.and_then(weight).is_none());
        let unknown = unknown.filter(|(_, node)| !node.routine.is_some_and(was_inlined));
        let unknown = unknown.map(|(subject, _)| names.of_subject(*subject)).collect_vec();
        let more = if unknown.len() > NAMED {
            format!(" and {} more", unknown.len() - NAMED)
        } else {
            String::new()
        };
        (!unknown.is_empty()).then(|| {
            format!("Not measured, so not drawn: {}{more}.", unknown.iter().take(NAMED).join(", "))
        })
    }

    /// The bytes of the deepest path, and whether any call goes back to a caller.
    fn deepest_stack(&self) -> (f64, bool) {
        let mut deepest: Vec<Option<f64>> = vec![None; self.nodes.len()];
        let mut is_recursive = false;
        for node in DfsPostOrder::new(&self.graph, NodeIndex::new(0)).iter(&self.graph) {
            let below = || self.graph.neighbors(node).map(|callee| deepest[callee.index()]);
            is_recursive |= below().any(|callee| callee.is_none());
            let own = self.nodes[node.index()].routine.and_then(frame_bytes).unwrap_or(0.0);
            deepest[node.index()] = Some(own + below().flatten().fold(0.0, f64::max));
        }
        (deepest[0].unwrap_or(0.0), is_recursive)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Compiler, Family, Identity};

    #[test]
    fn calls_past_the_limit_are_one_frame_of_their_whole_width() {
        let function = |index: usize| {
            let identity = Identity { symbol: format!("f{index}").into(), home: None };
            Routine::new(Family::Cpu(Compiler::Llvm), identity, "a".into())
        };
        let routines = (0..10).map(function).collect_vec();
        let call_to = |callee| Edge { callee: Ok(callee), times: 1.0, guessed: false };
        let chain = (1..=10).map(|next| (next..10).take(1).map(call_to).collect()).collect_vec();
        let root = Reach::of(0, &routines, &chain, 2).frames(|_| Some(1.0));
        let rest = &root.branches[0].frame.branches[0].frame;
        assert_eq!(
            (root.total, rest.subject, rest.own),
            (10.0, Subject::label("(further calls)"), 8.0)
        );
    }
}
