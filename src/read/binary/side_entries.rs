//! Finds the loops that can be entered in more than one place, so that no block dominates them. GCC
//! makes one when it knows which way a loop's first iteration takes.
//!
//! Such a loop needs a block that every iteration passes, which becomes its header. The states of a
//! parser or a threaded interpreter have none, and stay part of the code around them.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use petgraph::Direction::Incoming;
use petgraph::algo::{astar, kosaraju_scc};
use petgraph::graph::NodeIndex;
use petgraph::visit::{Dfs, NodeFiltered, Walker};

use super::blocks::{Blocks, Body};

/// Blocks that all lead to each other.
type Cycle = HashSet<NodeIndex>;

pub fn loops(blocks: &Blocks, natural: &[Body]) -> Vec<Body> {
    let by_header: HashMap<NodeIndex, &Body> = natural.iter().map(|body| (body[0], body)).collect();
    // Without the natural loops' ways back, any cycle that is left has a side entry.
    let mut forward = blocks.clone();
    forward.retain_edges(|all, edge| {
        let leads_back = |(from, to)| by_header.get(&to).is_some_and(|body| body.contains(&from));
        !all.edge_endpoints(edge).is_some_and(leads_back)
    });

    let (mut pending, mut bodies) = (cycles(&forward, |_| true), Vec::new());
    while let Some(cycle) = pending.pop() {
        let natural_inside = cycle.iter().filter_map(|block| by_header.get(block).copied());
        let inner: HashSet<NodeIndex> = natural_inside.flatten().copied().collect();
        if let Some((header, others_inside)) = header(&cycle, &inner, &forward) {
            let rest = cycle.union(&inner).copied().filter(|block| *block != header);
            bodies.push([header].into_iter().chain(rest).collect());
            pending.extend(others_inside);
        }
    }
    bodies
}

fn cycles(forward: &Blocks, is_kept: impl Fn(NodeIndex) -> bool) -> Vec<Cycle> {
    let groups = kosaraju_scc(&NodeFiltered::from_fn(forward, is_kept)).into_iter();
    groups.filter(|group| group.len() > 1).map(Cycle::from_iter).collect()
}

/// A block outside the inner loops that lies on every way from an entry back to that entry, and the
/// cycles that are left without it.
fn header(
    cycle: &Cycle,
    inner: &HashSet<NodeIndex>,
    forward: &Blocks,
) -> Option<(NodeIndex, Vec<Cycle>)> {
    let is_entry = |block: &NodeIndex| {
        forward.neighbors_directed(*block, Incoming).any(|from| !cycle.contains(&from))
    };
    let entries = cycle.iter().copied().filter(is_entry).sorted().collect_vec();
    let (first, body) = (*entries.first()?, cycle | inner);
    let within = NodeFiltered::from_fn(forward, |block| cycle.contains(&block));
    let leads_back = |block| forward.contains_edge(block, first);
    let (_, one_way_round) = astar(&within, first, leads_back, |_| 1, |_| 0)?;

    // Iterations are counted at the header, so the best is one that a first iteration passes too.
    let rank = |block: &NodeIndex| (can_leave_without(*block, &entries, &body, forward), *block);
    let candidates = one_way_round.into_iter().filter(|block| !inner.contains(block));
    candidates.sorted_by_cached_key(rank).find_map(|header| {
        let left = cycles(forward, |block| block != header && cycle.contains(&block));
        (!left.iter().flatten().any(is_entry)).then_some((header, left))
    })
}

/// Whether control can come in and leave the body again, and never pass `block`.
fn can_leave_without(
    block: NodeIndex,
    entries: &[NodeIndex],
    body: &HashSet<NodeIndex>,
    forward: &Blocks,
) -> bool {
    let mut search = Dfs::empty(forward);
    search.stack.extend(entries);
    search.discovered.insert(block.index());
    search.iter(forward).any(|reached| !body.contains(&reached))
}
