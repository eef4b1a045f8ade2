//! Finds the loops in a function: first its blocks, then their dominators, and then each natural
//! loop, which is all that leads back to a block that dominates it. `side_entries` adds the rest.

use itertools::Itertools;
use petgraph::Direction::Incoming;
use petgraph::algo::dominators;
use petgraph::graph::NodeIndex;

use super::blocks::{self, Blocks, Body};
use super::decoded::Decoded;
use super::side_entries;
use crate::model::Role;
use crate::support::limits;

pub struct Loops {
    /// For each loop, the one around it, which comes before it.
    pub outer: Vec<Option<u32>>,
    /// For each loop, the address of its header.
    pub headers: Vec<u64>,
    /// For each instruction, its innermost loop and its role there.
    pub instructions: Vec<(Option<u32>, Role)>,
}

pub fn loops(code: &[Decoded]) -> Loops {
    let blocks = blocks::of(code);
    let mut bodies = if blocks.node_count() <= limits::FUNCTION_BLOCKS {
        let natural = natural_loops(&blocks);
        let others = side_entries::loops(&blocks, &natural);
        [natural, others].concat()
    } else {
        Vec::new()
    };
    // A loop is larger than any inside it, so this paints the outer ones first.
    bodies.sort_by_key(|body| std::cmp::Reverse(body.len()));
    let (mut innermost, mut outer) = (vec![None; blocks.node_count()], Vec::new());
    for (body, index) in bodies.iter().zip(0..) {
        outer.push(innermost[body[0].index()]);
        body.iter().for_each(|block| innermost[block.index()] = Some(index));
    }

    let mut instructions = Vec::with_capacity(code.len());
    let ends = blocks.node_weights().copied().skip(1).chain([code.len()]);
    for (block, end) in blocks.node_indices().zip(ends) {
        let own = innermost[block.index()];
        instructions.resize(end, (own, Role::Plain));
        let Some(own) = own else { continue };
        let is_inside = |next: NodeIndex| {
            std::iter::successors(innermost[next.index()], |index| outer[*index as usize])
                .contains(&own)
        };
        if blocks.neighbors(block).contains(&bodies[own as usize][0]) {
            instructions[end - 1].1 = Role::BackEdge;
        } else if !blocks.neighbors(block).all(is_inside) {
            instructions[end - 1].1 = Role::Exit;
        }
    }
    let headers = bodies.iter().map(|body| code[blocks[body[0]]].address).collect();
    Loops { outer, headers, instructions }
}

fn natural_loops(blocks: &Blocks) -> Vec<Body> {
    let Some(entry) = blocks.node_indices().next() else { return Vec::new() };
    let tree = dominators::simple_fast(blocks, entry);
    let is_reached = |block: &NodeIndex| tree.dominators(*block).is_some();
    let predecessors = |block| blocks.neighbors_directed(block, Incoming).filter(is_reached);
    // The header of the loop that each block was last found in.
    let mut found_in = vec![None; blocks.node_count()];
    let loops = blocks.node_indices().filter_map(|header| {
        let leads_back = |latch: &NodeIndex| {
            tree.dominators(*latch).is_some_and(|mut all| all.contains(&header))
        };
        let mut pending = predecessors(header).filter(leads_back).collect_vec();
        let mut body = (!pending.is_empty()).then(|| vec![header])?;
        found_in[header.index()] = Some(header);
        while let Some(block) = pending.pop() {
            if found_in[block.index()].replace(header) != Some(header) {
                body.push(block);
                pending.extend(predecessors(block));
            }
        }
        Some(body)
    });
    loops.collect()
}

#[cfg(test)]
mod tests {
    use super::super::decoded::Flow::{self, Branch, Jump, Next, Padding, Stop, Switch};
    use super::*;

    /// The depth of each instruction, whose address is its index.
    fn depths(flows: Vec<Flow>) -> Vec<usize> {
        let decoded = |(flow, address)| Decoded::bare(address, flow);
        let Loops { outer, instructions, .. } =
            loops(&flows.into_iter().zip(0..).map(decoded).collect_vec());
        let depth = |(own, _): &(Option<u32>, Role)| {
            std::iter::successors(*own, |index| outer[*index as usize]).count()
        };
        instructions.iter().map(depth).collect()
    }

    #[test]
    fn loops_nest_wherever_their_blocks_lie() {
        assert_eq!(depths(vec![Next, Next, Next, Branch(2), Branch(1), Stop]), [0, 1, 2, 2, 1, 0]);
        // A cold block after the return, and a jump backwards that is no loop.
        assert_eq!(depths(vec![Next, Branch(4), Branch(1), Stop, Jump(2)]), [0, 1, 1, 0, 1]);
        assert_eq!(depths(vec![Branch(3), Next, Stop, Jump(1)]), [0, 0, 0, 0]);
    }

    #[test]
    fn a_loop_may_be_entered_in_its_middle() {
        assert_eq!(depths(vec![Branch(2), Next, Next, Branch(1), Stop]), [0, 1, 1, 1, 0]);
        // It holds a loop whose test is at the top, and lies in another.
        let inner = [Branch(4), Jump(2)];
        let code = [&[Branch(4), Next][..], &inner, &[Branch(1), Branch(0), Stop]].concat();
        assert_eq!(depths(code), [1, 2, 3, 3, 2, 1, 0]);
        // The one inside has a side entry too.
        let code = vec![Branch(2), Next, Branch(4), Next, Branch(3), Branch(1), Stop];
        assert_eq!(depths(code), [0, 1, 1, 2, 2, 1, 0]);
    }

    #[test]
    fn states_that_all_lead_to_each_other_are_no_loop() {
        let code = [[1, 2, 3], [2, 3, 4], [1, 3, 4], [1, 2, 4]].map(|next| Switch(next.into()));
        assert_eq!(depths([&code[..], &[Stop]].concat()), [0; 5]);
    }

    #[test]
    fn the_cases_of_a_switch_are_in_its_loop() {
        for table in [vec![3, 4, 5], Vec::new()] {
            let code = vec![Next, Switch(table), Padding, Jump(1), Jump(1), Stop];
            // Without its table, the first case is one block with the padding before it.
            assert_eq!(depths(code)[3..], [1, 1, 0]);
        }
    }
}
