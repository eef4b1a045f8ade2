//! A kernel's call tree, weighed by instructions, by stack and by functions.
//!
//! A callee's code exists once however many sites call it, so it appears once, under the
//! first caller on a shortest path.

use std::sync::Arc;

use itertools::Itertools;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{DfsPostOrder, Walker};
use rayon::prelude::*;

use super::index::Index;
use super::symbols::Names;
use crate::model::{
    Branch, CallKind, Frame, Kind, Measure, OpenMpSymbol, OrderedMap, Routine, Subject, Tone, Tree,
    Width,
};

struct Node<'r> {
    /// `None` for an indirect, external or ambiguous callee.
    routine: Option<&'r Routine>,
    children: Vec<usize>,
}

/// Everything that a kernel reaches, in breadth-first order.
struct Reach<'r> {
    nodes: OrderedMap<Subject, Node<'r>>,
    /// All calls, including the ones that the tree leaves out.
    graph: DiGraph<(), (), usize>,
}

pub fn add_to_kernels(routines: &mut [Routine], index: &Index, names: &Names) {
    let parts = (routines.iter())
        .filter(|routine| {
            OpenMpSymbol::parse(&routine.identity.symbol).is_some_and(|name| !name.part.is_empty())
        })
        .collect_vec();
    let trees: Vec<Vec<Tree>> = (routines.par_iter())
        .map(|routine| match routine.kind {
            Kind::Kernel => Reach::of(routine, &parts, routines, index).trees(names),
            _ => Vec::new(),
        })
        .collect();
    for (routine, trees) in routines.iter_mut().zip(trees).filter(|(_, trees)| !trees.is_empty()) {
        routine.trees.retain(|inlining| inlining.total() > 1.0);
        routine.trees.splice(0..0, trees);
    }
}

/// kernel-info lists the calls in the final code. Without it, the inliner's refusals stand in.
fn callees(routine: &Routine) -> impl Iterator<Item = Subject> {
    let has_kernel_info = routine.metrics.get("DirectCalls").is_some();
    let kind = if has_kernel_info { CallKind::Called } else { CallKind::NotInlined };
    routine.calls.iter().filter(move |call| call.kind == kind).map(|call| call.callee)
}

/// OpenMP reaches a kernel's outlined parts through its runtime, so no call names them.
fn outlined_parts(kernel: &Routine, parts: &[&Routine]) -> Vec<Subject> {
    let is_its_part = |part: &&&Routine| {
        let ending = part.identity.symbol.strip_prefix(kernel.identity.symbol.as_str());
        part.target == kernel.target
            && !part.metrics.is_empty()
            && ending.is_some_and(|ending| ending.starts_with('_'))
    };
    parts.iter().filter(is_its_part).map(|part| Subject::Routine(part.identity)).collect()
}

fn frame_bytes(routine: &Routine) -> Option<f64> {
    routine.metrics.value("stack_bytes").or_else(|| routine.metrics.value("AllocasStaticSizeSum"))
}

impl<'r> Reach<'r> {
    fn of(kernel: &'r Routine, parts: &[&Routine], routines: &'r [Routine], index: &Index) -> Self {
        let mut reach = Reach { nodes: OrderedMap::default(), graph: DiGraph::default() };
        reach.nodes.insert(
            Subject::Routine(kernel.identity),
            Node { routine: Some(kernel), children: Vec::new() },
        );
        reach.graph.add_node(());
        let mut caller = 0;
        while let Some((_, node)) = reach.nodes.get_index(caller) {
            let outlined = if caller == 0 { outlined_parts(kernel, parts) } else { Vec::new() };
            for subject in node.routine.into_iter().flat_map(callees).chain(outlined) {
                let found = subject
                    .routine()
                    .and_then(|identity| index.find(routines, identity, Some(kernel)));
                let routine = found
                    .map(|id| &routines[id.0])
                    .filter(|routine| routine.target == kernel.target);
                let subject = routine.map_or(subject, |routine| Subject::Routine(routine.identity));
                let callee = reach.nodes.get_index_of(&subject).unwrap_or_else(|| {
                    let callee = reach.graph.add_node(()).index();
                    reach.nodes.insert(subject, Node { routine, children: Vec::new() });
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
        let bound = if is_recursive || self.nodes.values().any(|node| node.routine.is_none()) {
            "at least "
        } else {
            ""
        };
        let stack_note = format!(
            "Sibling calls reuse the same stack: the deepest path takes {bound}{}.",
            Measure::Bytes.show(deepest)
        );
        let target = self.nodes[0].routine.and_then(|kernel| kernel.target).unwrap_or_default();
        let ptx_note = (target.starts_with("sm_") || target == "nvptx64")
            .then(|| "These are PTX instructions, not the final code.".to_owned());
        let recursion =
            is_recursive.then(|| "It is recursive, and each function is drawn once.".to_owned());
        let measured = |width, weight: fn(&Routine) -> Option<f64>, note: Option<String>| {
            let root = self.frames(|node| node.routine.and_then(weight));
            let notes = [note, recursion.clone(), self.unmeasured(weight, names)];
            let note = Some(notes.into_iter().flatten().join(" ")).filter(|note| !note.is_empty());
            (root.total > 0.0).then(|| Tree { note, ..Tree::new(width, root) })
        };
        let calls = Tree {
            note: recursion.clone(),
            ..Tree::new(Width::Functions, self.frames(|_| Some(1.0)))
        };
        let weighed = [
            measured(
                Width::Instructions,
                |routine| routine.metrics.value("instructions"),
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
        let mut built: Vec<Option<Branch>> = vec![None; self.nodes.len()];
        let frame = |index: usize, built: &mut [Option<Branch>]| {
            let node = &self.nodes[index];
            let branches = node.children.iter().filter_map(|&child| built[child].take()).collect();
            let tone = if node.routine.is_some() { Tone::Code } else { Tone::Group };
            Arc::new(
                Frame::new(self.nodes.keys()[index], weight(node).unwrap_or(0.0), branches)
                    .toned(tone),
            )
        };
        for index in (1..self.nodes.len()).rev() {
            built[index] = Some(Branch::once(frame(index, &mut built)));
        }
        frame(0, &mut built)
    }

    fn unmeasured(&self, weight: fn(&Routine) -> Option<f64>, names: &Names) -> Option<String> {
        const NAMED: usize = 4;
        let unknown = self.nodes.iter().filter(|(_, node)| node.routine.and_then(weight).is_none());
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
