//! How often each block ran, from the function's entry count and its branches' probabilities.
//!
//! The counts are a linear system. It is solved by removing blocks one at a time and routing
//! their predecessors to their successors, which keeps a control-flow graph sparse.

use crate::model::{OrderedMap, OrderedSet};
use crate::support::limits;

/// `None` if a loop that ran has no way out, or the graph is too tangled.
pub fn block_counts(successors: &[Vec<(usize, f64)>], entries: f64) -> Option<Vec<f64>> {
    // Two more nodes: one before the first block, and one for leaving the function.
    let (start, exit) = (successors.len(), successors.len() + 1);
    let mut outgoing: Vec<OrderedMap<usize, f64>> = vec![OrderedMap::default(); exit + 1];
    let mut incoming: Vec<OrderedSet<usize>> = vec![OrderedSet::default(); exit + 1];
    let edges = successors.iter().enumerate().flat_map(|(block, next)| {
        next.iter()
            .copied()
            .chain(next.is_empty().then_some((exit, 1.0)))
            .map(move |(to, chance)| (block, to, chance))
    });
    for (from, to, chance) in edges.chain([(start, 0, 1.0)]).filter(|(.., chance)| *chance > 0.0) {
        *outgoing[from].entry(to).or_default() += chance;
        incoming[to].insert(from);
    }

    // For each block, its predecessors at the time of its removal, each with how often the block
    // runs per run of that predecessor.
    let mut feeders: Vec<Vec<(usize, f64)>> = vec![Vec::new(); start];
    let mut steps = 0;
    for block in (0..start).rev() {
        outgoing[block].swap_remove(&block);
        let onward = std::mem::take(&mut outgoing[block]);
        // Sum the exits' chances. Computing 1 minus the loop's chance would lose precision.
        let leaves: f64 = onward.values().fold(0.0, |sum, chance| sum + chance);
        for from in std::mem::take(&mut incoming[block]) {
            let Some(chance) = outgoing[from].swap_remove(&block) else { continue };
            feeders[block].push((from, chance / leaves));
            steps += onward.len();
            if steps > limits::FREQUENCY_STEPS {
                return None;
            }
            for (&to, next) in &onward {
                *outgoing[from].entry(to).or_default() += chance / leaves * next;
                incoming[to].insert(from);
            }
            if onward.is_empty() {
                *outgoing[from].entry(exit).or_default() += chance;
            }
        }
    }

    let mut counts = vec![0.0; start + 1];
    counts[start] = entries;
    for block in 0..start {
        let reached = feeders[block].iter().filter(|(from, _)| counts[*from] > 0.0);
        counts[block] = reached.fold(0.0, |sum, (from, runs)| sum + counts[*from] * runs);
    }
    counts.truncate(start);
    counts.iter().all(|count| *count < 1e30).then_some(counts)
}

#[cfg(test)]
mod tests {
    use super::block_counts;

    #[test]
    fn nested_loops_multiply() {
        // An outer loop of 4 rounds holds an inner one of 10, with the blocks out of order.
        let successors = [
            vec![(3, 1.0)],
            vec![(3, 0.75), (4, 0.25)],
            vec![(2, 0.9), (1, 0.1)],
            vec![(2, 1.0)],
            vec![],
        ];
        let counts = block_counts(&successors, 5.0).unwrap();
        assert_eq!(
            counts.iter().map(|count| count.round()).collect::<Vec<_>>(),
            [5.0, 20.0, 200.0, 20.0, 5.0]
        );
    }

    #[test]
    fn a_loop_without_an_exit_is_unknown_only_if_it_ran() {
        assert_eq!(block_counts(&[vec![(1, 1.0)], vec![(2, 1.0)], vec![(1, 1.0)]], 1.0), None);
        assert_eq!(
            block_counts(&[vec![(1, 0.0), (2, 1.0)], vec![(1, 1.0)], vec![]], 3.0),
            Some(vec![3.0, 0.0, 3.0])
        );
    }
}
