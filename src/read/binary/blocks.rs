//! Cuts a function's code into blocks, and joins those by its jumps.

use itertools::Itertools;
use petgraph::Direction::Incoming;
use petgraph::graph::{DiGraph, NodeIndex};

use super::decoded::{Decoded, Flow};

/// A node is a block, and holds the index of its first instruction.
pub type Blocks = DiGraph<usize, ()>;
/// The blocks of a loop, with its header first.
pub type Body = Vec<NodeIndex>;

pub fn of(code: &[Decoded]) -> Blocks {
    let successors = |index: usize| {
        let (targets, goes_on) = (code[index].flow.targets(), code[index].flow.goes_on());
        // A jump out of the function is a tail call, or goes to a cold part of it.
        let inside = targets
            .iter()
            .filter_map(|target| code.binary_search_by_key(target, |it| it.address).ok());
        inside.chain(Some(index + 1).filter(|next| goes_on && *next < code.len()))
    };
    let ends_block =
        |index: &usize| !matches!(code[*index].flow, Flow::Next | Flow::Padding | Flow::Call(_));
    let starts =
        (0..code.len()).filter(ends_block).flat_map(|last| successors(last).chain([last + 1]));
    let starts = starts
        .chain([0])
        .filter(|start| *start < code.len())
        .sorted_unstable()
        .dedup()
        .collect_vec();

    let mut blocks = Blocks::with_capacity(starts.len(), 2 * starts.len());
    starts.iter().for_each(|start| _ = blocks.add_node(*start));
    let block_at = |index| NodeIndex::new(starts.partition_point(|start| *start <= index) - 1);
    let ranges = || starts.iter().copied().chain([code.len()]).tuple_windows();
    for (start, end) in ranges() {
        for next in successors(end - 1).sorted_unstable().dedup() {
            blocks.add_edge(block_at(start), block_at(next), ());
        }
    }

    // Code that nothing leads to is taken for a case of the last switch whose table is unknown.
    let mut switch = None;
    for (start, end) in ranges() {
        let is_padding =
            code[start..end].iter().all(|instruction| instruction.flow == Flow::Padding);
        let is_stranded = blocks.neighbors_directed(block_at(start), Incoming).next().is_none();
        if let Some(switch) = switch.filter(|_| is_stranded && !is_padding) {
            blocks.add_edge(switch, block_at(start), ());
        }
        if code[end - 1].flow == Flow::Switch(Vec::new()) {
            switch = Some(block_at(start));
        }
    }
    blocks
}
