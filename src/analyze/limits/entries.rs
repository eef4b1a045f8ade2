//! How often a source loop was started, when it has become several loops of machine code.

use itertools::Itertools;
use petgraph::algo::dominators;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, Walker};

use super::region::Region;
use crate::model::MachineFunction;

/// A vector loop and its remainder are entered as one. Copies of a loop are each entered.
pub fn of(versions: &[&Region]) -> Option<u64> {
    let mut stages: Vec<Vec<&Region>> = Vec::new();
    for version in versions {
        let follows = |stages: &&mut Vec<&Region>| stages.iter().all(|it| are_stages(it, version));
        match stages.iter_mut().find(follows) {
            Some(stages) => stages.push(version),
            None => stages.push(vec![version]),
        }
    }
    stages.iter().try_fold(0, |sum: u64, stages| Some(sum.saturating_add(of_stages(stages)?)))
}

/// A run of the loop may enter any of its stages, so it is counted where the ways to them part.
fn of_stages(stages: &[&Region]) -> Option<u64> {
    let entries: Vec<u64> = stages.iter().map(|it| of_machine_loop(it)).collect::<Option<_>>()?;
    let most = entries.iter().copied().max()?;
    let all = entries.iter().copied().fold(0, u64::saturating_add);
    let at_fork = (stages.len() > 1).then(|| fork(stages)).flatten();
    Some(at_fork.map_or(most, |position| stages[0].count(position).executed.clamp(most, all)))
}

/// The runs of its header that came from outside, and the jumps into its middle.
pub fn of_machine_loop(region: &Region) -> Option<u64> {
    let (header, code) = (region.start()?, region.code);
    let mut entries = region.repeats().map(|_| region.count(header).executed)?;
    for from in (0..code.instructions.len()).filter(|it| region.holds(*it)) {
        if code.successors(from).contains(&header) {
            entries = entries.saturating_sub(region.flow(from, header)?);
        }
    }
    // The function's start leads to no handler of an exception, so a return from one is no entry.
    let graph = flow_graph(code);
    let reached = Dfs::new(&graph, NodeIndex::new(0)).iter(&graph).map(NodeIndex::index);
    for from in reached.filter(|it| !region.holds(*it)) {
        for side in code.successors(from).unique().filter(|to| *to != header && region.holds(*to)) {
            entries = entries.saturating_add(region.flow(from, side)?);
        }
    }
    Some(entries)
}

/// A node is the position of an instruction.
fn flow_graph(code: &MachineFunction) -> DiGraph<(), ()> {
    let mut graph = DiGraph::new();
    let nodes = code.instructions.iter().map(|_| graph.add_node(())).collect_vec();
    for (position, from) in nodes.iter().enumerate() {
        graph.extend_with_edges(code.successors(position).map(|to| (*from, nodes[to])));
    }
    graph
}

/// The last instruction on every way to all the stages. `None` if that is inside the first of them.
fn fork(stages: &[&Region]) -> Option<usize> {
    let tree = dominators::simple_fast(&flow_graph(stages[0].code), NodeIndex::new(0));
    let above =
        |stage: &&Region| Some(tree.dominators(NodeIndex::new(stage.start()?))?.collect_vec());
    let ways: Vec<Vec<NodeIndex>> = stages.iter().map(above).collect::<Option<_>>()?;
    let shared = ways[0].iter().find(|step| ways.iter().all(|way| way.contains(step)))?.index();
    (!stages.iter().any(|stage| stage.holds(shared))).then_some(shared)
}

/// Whether two machine loops run one after the other, for one run of their source loop. Copies that
/// inlining or unrolling made come through other calls, or have the same size and vectors.
fn are_stages(one: &Region, other: &Region) -> bool {
    let calls = |region: &Region| {
        let chains = region.positions.iter().map(|it| region.code.chain(region.instruction(*it)));
        let shortest = chains.filter(|chain| !chain.is_empty()).min_by_key(|chain| chain.len())?;
        Some(shortest[1..].iter().filter(|it| !it.library).map(|it| it.place).collect_vec())
    };
    let shape = |region: &Region| (region.positions.len(), region.vectors());
    shape(one) != shape(other)
        && calls(one) == calls(other)
        && (one.leads_to(other) || other.leads_to(one))
}
