//! A kernel's call tree, weighed by instructions, by stack and by functions.
//!
//! A callee's code exists once however many sites call it, so it appears once, under the
//! first caller on a shortest path.

use std::sync::Arc;

use foldhash::HashSet;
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

/// Kernels that make the same calls, as the instantiations of a template often do.
pub struct KernelGroup {
    pub kernels: Vec<RoutineId>,
    pub reached: Vec<RoutineId>,
}

/// What a group's kernels reach, without the kernels themselves.
struct Callees {
    is_empty: bool,
    deepest_stack: f64,
    is_recursive: bool,
    is_open_ended: bool,
    /// By instructions, by stack and by functions.
    weighed: [Weighed; 3],
}

struct Weighed {
    branches: Vec<Branch>,
    unmeasured: Vec<Subject>,
}

type Weight = fn(Option<&Routine>) -> Option<f64>;
const WEIGHTS: [Weight; 3] = [
    |routine| routine?.metrics.value(Metric::Instructions),
    |routine| frame_bytes(routine?),
    |_| Some(1.0),
];

fn grouped_kernels(routines: &[Routine], edges: &[Vec<Edge>]) -> Vec<Vec<usize>> {
    let called: HashSet<usize> =
        edges.iter().flatten().filter_map(|edge| edge.callee.ok()).collect();
    let mut groups: OrderedMap<_, Vec<usize>> = OrderedMap::default();
    for kernel in routines.iter().positions(|routine| routine.kind() == Kind::Kernel) {
        let callees = edges[kernel].iter().map(|edge| edge.callee).collect_vec();
        // A kernel that is called may be among its own callees.
        groups
            .entry((callees, called.contains(&kernel).then_some(kernel)))
            .or_default()
            .push(kernel);
    }
    groups.into_values().collect()
}

pub fn add_to_kernels(
    routines: &mut [Routine],
    edges: &[Vec<Edge>],
    names: &Names,
) -> Vec<KernelGroup> {
    let groups = grouped_kernels(routines, edges);
    let drawn = (limits::KERNEL_FRAMES / groups.len().max(1)).max(limits::FLAME_FRAMES);
    let (groups, trees): (Vec<_>, Vec<_>) = (groups.into_par_iter())
        .map(|kernels| {
            let reach = Reach::of(kernels[0], routines, edges, drawn);
            let callees = reach.callees();
            let trees =
                kernels.iter().map(|&kernel| (kernel, callees.trees(&routines[kernel], names)));
            let trees = trees.collect_vec();
            let reached = reach.nodes.values().skip(1).filter_map(|node| node.index.map(RoutineId));
            let kernels = kernels.into_iter().map(RoutineId).collect();
            (KernelGroup { kernels, reached: reached.collect() }, trees)
        })
        .unzip();
    for (kernel, trees) in trees.into_iter().flatten() {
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
    }
    groups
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

fn has_dynamic_stack(routine: &Routine) -> bool {
    routine.metrics.value(Metric::DynamicStackVariables).is_some_and(|count| count > 0.0)
}

fn is_unmeasured(routine: Option<&Routine>, weight: Weight) -> bool {
    weight(routine).is_none() && !routine.is_some_and(was_inlined)
}

impl Callees {
    fn trees(&self, kernel: &Routine, names: &Names) -> Vec<Tree> {
        let is_bounded = !self.is_recursive && !self.is_open_ended && !has_dynamic_stack(kernel);
        let stack_note = format!(
            "Sibling calls reuse the same stack: the deepest path takes {}{}.",
            if is_bounded { "" } else { "at least " },
            Measure::Bytes.show(self.deepest_stack + frame_bytes(kernel).unwrap_or(0.0))
        );
        let ptx_note = (kernel.vendor() == Some(Vendor::Nvidia))
            .then_some("These are PTX instructions, not the final code.");
        let unlisted = (self.is_empty && !super::lists_calls(kernel))
            .then_some("No input lists what it calls; kernel-info would.");
        let recursion = (self.is_recursive).then_some(
            "It is recursive; each function is drawn once, so the totals are lower bounds.",
        );

        let charts = [
            (Width::Instructions, ptx_note),
            (Width::StackBytes, Some(&*stack_note)),
            (Width::Functions, unlisted),
        ];
        let trees = itertools::izip!(charts, WEIGHTS, &self.weighed).map(
            |((width, note), weight, below)| {
                let root = Frame::new(
                    subject(kernel),
                    weight(Some(kernel)).unwrap_or(0.0),
                    below.branches.clone(),
                );
                let own = is_unmeasured(Some(kernel), weight).then(|| subject(kernel));
                let unmeasured = unmeasured_note(own, &below.unmeasured, names);
                let note = [note, recursion, unmeasured.as_deref()].into_iter().flatten().join(" ");
                Tree {
                    note: (!note.is_empty()).then(|| note.into()),
                    ..Tree::new(width, root.into())
                }
            },
        );
        let mut trees = trees.filter(|tree| tree.total() > 0.0).collect_vec();
        // A kernel that calls nothing needs the chart of calls only if it has no other.
        if self.is_empty && trees.len() > 1 {
            trees.pop();
        }
        trees
    }
}

fn unmeasured_note(kernel: Option<Subject>, callees: &[Subject], names: &Names) -> Option<String> {
    const NAMED: usize = 4;
    let count = callees.len() + usize::from(kernel.is_some());
    let named = kernel.iter().chain(callees).take(NAMED).map(|it| names.of_subject(*it)).join(", ");
    let more = if count > NAMED { format!(" and {} more", count - NAMED) } else { String::new() };
    (count > 0).then(|| format!("Not measured, so not drawn: {named}{more}."))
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

    fn callees(&self) -> Callees {
        let (deepest, is_recursive) = self.deepest_stack();
        let callees = || self.nodes.iter().skip(1);
        let weighed = WEIGHTS.map(|weight| Weighed {
            branches: self.frames(|node| weight(node.routine)).branches.clone(),
            unmeasured: (callees().filter(|(_, node)| is_unmeasured(node.routine, weight)))
                .map(|(subject, _)| *subject)
                .collect(),
        });
        Callees {
            is_empty: self.nodes.len() == 1,
            deepest_stack: deepest - self.nodes[0].routine.and_then(frame_bytes).unwrap_or(0.0),
            is_recursive,
            is_open_ended: callees().any(|(_, node)| node.routine.is_none_or(has_dynamic_stack)),
            weighed,
        }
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
