//! How often a source loop was started, when it has become several loops of machine code.

use itertools::Itertools;
use petgraph::algo::dominators;
use petgraph::graph::{DiGraph, NodeIndex};

use super::region::Region;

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
    let entries: Vec<u64> = stages.iter().map(|stage| stage.entries()).collect::<Option<_>>()?;
    let most = entries.iter().copied().max()?;
    let all = entries.iter().copied().fold(0, u64::saturating_add);
    let at_fork = (stages.len() > 1).then(|| fork(stages)).flatten();
    Some(at_fork.map_or(most, |position| stages[0].count(position).executed.clamp(most, all)))
}

/// The last instruction on every way to all the stages. `None` if that is inside the first of them.
fn fork(stages: &[&Region]) -> Option<usize> {
    let code = stages[0].code;
    let steps = (0..code.instructions.len())
        .flat_map(|from| code.successors(from).map(move |to| (from as u32, to as u32)));
    let tree = dominators::simple_fast(&DiGraph::<(), ()>::from_edges(steps), NodeIndex::new(0));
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
