//! dsymutil sorts remarks, which loses the order that inlining and the vectorizer's reasons depend
//! on. This puts them in the order that the compiler is likeliest to have used.

use foldhash::HashMap;
use itertools::Itertools;
use petgraph::graph::DiGraph;
use petgraph::visit::DfsPostOrder;
use ustr::Ustr;

use crate::model::{Fact, Outcome, Place, Verdict};

use crate::read::llvm::scanned::Entry;

/// Indices into `entries`. As in `Scanned::order`, only an entry that `is_ordered` is repeated.
pub fn likely_order(entries: &[Entry]) -> Vec<usize> {
    let plain = entries.iter().positions(|entry| !entry.is_ordered);
    let ordered = callees_first(entries).into_iter().chain(reasons_first(entries));
    let repeats = |index: usize| std::iter::repeat_n(index, entries[index].remark.count as usize);
    plain.chain(ordered.flat_map(repeats)).collect()
}

/// The inliner works from the leaves of the call graph up.
fn callees_first(entries: &[Entry]) -> Vec<usize> {
    let inlined = entries.iter().positions(|entry| entry.remark.fact.is_inlined()).collect_vec();
    let (mut graph, mut nodes) = (DiGraph::<Ustr, ()>::new(), HashMap::default());
    for Entry { function, remark, .. } in inlined.iter().map(|index| &entries[*index]) {
        let callee = remark.callee().map_or(*function, |callee| callee.symbol);
        let [from, to] = [*function, callee]
            .map(|symbol| *nodes.entry(symbol).or_insert_with(|| graph.add_node(symbol)));
        graph.add_edge(from, to, ());
    }
    let (mut walk, mut ranks) = (DfsPostOrder::empty(&graph), HashMap::default());
    for root in graph.node_indices() {
        walk.move_to(root);
        while let Some(node) = walk.next(&graph) {
            ranks.insert(graph[node], ranks.len());
        }
    }
    // Within a function, shorter call-site chains go first, since a nested call is inlined later.
    let turn = |entry: &Entry| (ranks[&entry.function], entry.remark.message.args().len());
    inlined.into_iter().sorted_by_key(|index| turn(&entries[*index])).collect()
}

/// Puts each of the vectorizer's reasons before its verdict: the nearest refusal at or above its
/// line, or else the function's only refusal. A reason with neither goes last and joins no loop.
fn reasons_first(entries: &[Entry]) -> Vec<usize> {
    let (reasons, verdicts): (Vec<_>, Vec<_>) = (entries.iter())
        .positions(|entry| entry.remark.is_from_vectorizer())
        .partition(|index| entries[*index].remark.outcome == Outcome::Info);
    let line =
        |index: usize| entries[index].remark.place.map(|Place { file, line, .. }| (file, line));
    let refusals = (verdicts.iter().copied())
        .filter(|index| entries[*index].remark.fact == Fact::Verdict(Verdict::NotVectorized))
        .sorted_by_key(|index| line(*index))
        .into_group_map_by(|index| entries[*index].function);
    let owner = |reason: usize| {
        let loops = refusals.get(&entries[reason].function)?;
        let earlier = &loops[..loops.partition_point(|index| line(*index) <= line(reason))];
        let file = |index: usize| line(index).map(|(file, _)| file);
        let nearest = earlier.last().filter(|index| file(**index) == file(reason));
        nearest.or(loops.iter().exactly_one().ok()).copied()
    };
    let reasons =
        reasons.into_iter().map(|reason| (owner(reason).unwrap_or(usize::MAX), 0, reason));
    let turns = reasons.chain(verdicts.iter().map(|verdict| (*verdict, 1, *verdict)));
    turns.sorted().map(|(.., index)| index).collect()
}
