//! Expands a tree into the frames of one chart, widest first, within a budget.

#[cfg(test)]
mod tests;

use std::collections::BinaryHeap;
use std::sync::Arc;

use itertools::Itertools;
use smallvec::SmallVec;

use crate::model::{ChartFrame, OrderedMap, Place, Subject, Tone, Tree, hasher};
use crate::support::text::thousands;

/// Up to this many frames, a chart draws all of them, however narrow.
const ALWAYS_DRAWN: usize = 24;

#[derive(Clone, Copy)]
pub struct Budget {
    pub frames: usize,
    pub depth: usize,
    /// Siblings below this share of the root are folded into one frame.
    pub narrowest: f64,
}

/// A node always follows its parent, and siblings are adjacent, widest first.
#[derive(Debug)]
pub struct Node {
    pub subject: Subject,
    pub place: Option<Place>,
    pub tone: Tone,
    pub guessed: bool,
    pub parent: Option<usize>,
    pub depth: usize,
    /// The distance from the chart's left edge, in the tree's unit.
    pub start: f64,
    pub width: f64,
    /// The width that no drawn child covers.
    pub own: f64,
    /// It has children that the budget left out.
    pub is_cut: bool,
    /// If it stands for several siblings, the widest of them and how many are drawn before it.
    pub folded: Option<(Subject, usize)>,
}

/// The distinct frames that one node stands for, each with how many times it counts.
type Members<'t> = SmallVec<[(&'t ChartFrame, f64); 1]>;

fn width(members: &Members) -> f64 {
    members.iter().map(|(frame, times)| frame.total * times).sum::<f64>().min(ChartFrame::WIDEST)
}

/// Adds up the counts of a frame that is there more than once.
fn merge_repeats(members: &mut Members) {
    if members.len() > 1 {
        let mut distinct: OrderedMap<*const ChartFrame, (&ChartFrame, f64)> = OrderedMap::default();
        distinct.reserve(members.len());
        for &(frame, times) in &*members {
            distinct.entry(frame).or_insert((frame, 0.0)).1 += times;
        }
        *members = distinct.into_values().collect();
    }
}

pub fn expand(tree: &Tree, budget: Budget) -> Vec<Node> {
    let distinct = tree.roots.iter().unique_by_with_hasher(|root| Arc::as_ptr(root), hasher());
    let roots: Members = distinct.map(|root| (&**root, 1.0)).collect();
    if roots.is_empty() {
        return Vec::new();
    }
    let mut nodes = Vec::with_capacity(ALWAYS_DRAWN);
    nodes.push(Node::new(&roots, false));
    let narrowest = nodes[0].width * budget.narrowest;
    let mut members = vec![roots];
    // Widths are not negative, so their bits sort as they do. Ties go to the earlier node.
    let mut waiting = BinaryHeap::from([(0, std::cmp::Reverse(0))]);
    while let Some((_, std::cmp::Reverse(parent))) = waiting.pop() {
        let own = std::mem::take(&mut members[parent]);
        let room = budget.frames.saturating_sub(nodes.len());
        if room < 2 || nodes[parent].depth + 1 >= budget.depth {
            nodes[parent].is_cut = own.iter().any(|(frame, _)| !frame.branches.is_empty());
            continue;
        }
        let draws_all = |count: usize| nodes.len() + count <= ALWAYS_DRAWN;
        let Children { widest: mut children, count, width_of_others } =
            Children::of(&own, room.max(ALWAYS_DRAWN), narrowest);
        let narrowest = if draws_all(count) { 0.0 } else { narrowest };
        let fitting = children.iter().take_while(|(child, _)| child.width >= narrowest).count();
        let drawn =
            if fitting == count && fitting <= room { fitting } else { fitting.min(room - 1) };
        if drawn == 0 {
            nodes[parent].is_cut = count > 0;
            continue;
        }
        if drawn < count {
            let folded = children.split_off(drawn);
            let width = folded.iter().map(|(node, _)| node.width).sum::<f64>() + width_of_others;
            let rest = Node::folded(folded[0].0.subject, drawn, count - drawn, width);
            children.push((rest, Members::default()));
        }
        nodes[parent].own = own.iter().map(|(frame, times)| frame.own * times).sum();
        let mut start = nodes[parent].start;
        for (child, child_members) in children {
            if child_members.iter().any(|(frame, _)| !frame.branches.is_empty()) {
                waiting.push((child.width.to_bits(), std::cmp::Reverse(nodes.len())));
            }
            let next = start + child.width;
            nodes.push(Node {
                parent: Some(parent),
                depth: nodes[parent].depth + 1,
                start,
                ..child
            });
            members.push(child_members);
            start = next;
        }
    }
    nodes
}

/// The children of a node, of which only the widest are worked out.
struct Children<'t> {
    widest: Vec<(Node, Members<'t>)>,
    count: usize,
    width_of_others: f64,
}

impl<'t> Children<'t> {
    /// Works out at least the `most` that are not below `narrowest`, and one more.
    fn of(parents: &Members<'t>, most: usize, narrowest: f64) -> Self {
        let (parent, times) = parents[0];
        if parents.len() > 1 || parent.branches.len() <= ALWAYS_DRAWN || times == 0.0 {
            let widest = all_children(parents);
            return Children { count: widest.len(), widest, width_of_others: 0.0 };
        }
        let siblings = parent.siblings();
        let fitting = siblings.partition_point(|group| group.width * times >= narrowest);
        let wanted = (fitting.min(most).max(ALWAYS_DRAWN) + 1).min(siblings.len());
        let widest = siblings[..wanted].iter().map(|group| {
            let branches = group.branches.iter().map(|index| &parent.branches[*index]);
            let mut members = branches.map(|it| (&*it.frame, times * it.times)).collect();
            merge_repeats(&mut members);
            (Node::new(&members, parent.branches[group.branches[0]].guessed), members)
        });
        let others = siblings.get(wanted).map_or(0.0, |group| group.width_from_here * times);
        Children {
            widest: widest.collect(),
            count: siblings.len(),
            width_of_others: others.min(ChartFrame::WIDEST),
        }
    }
}

/// Branches with one subject become one node, widest first.
fn all_children<'t>(parents: &Members<'t>) -> Vec<(Node, Members<'t>)> {
    let mut groups: OrderedMap<_, Members> = OrderedMap::default();
    groups.reserve(parents[0].0.branches.len());
    for (parent, times) in parents {
        for branch in &parent.branches {
            groups.entry(branch.look()).or_default().push((&branch.frame, times * branch.times));
        }
    }
    let nodes = groups.into_iter().map(|((.., guessed), mut members)| {
        merge_repeats(&mut members);
        (Node::new(&members, guessed), members)
    });
    let mut nodes: Vec<_> = nodes.filter(|(node, _)| node.width > 0.0).collect();
    nodes.sort_by(|(a, _), (b, _)| b.width.total_cmp(&a.width));
    nodes
}

impl Node {
    fn new(members: &Members, guessed: bool) -> Self {
        let ChartFrame { subject, place, tone, .. } = *members[0].0;
        Node { place, tone, guessed, ..Node::leaf(subject, width(members)) }
    }

    fn folded(widest: Subject, drawn: usize, count: usize, width: f64) -> Self {
        let label = Subject::label(&format!("(+{} more)", thousands(count as u64)));
        Node { folded: Some((widest, drawn)), ..Node::leaf(label, width) }
    }

    fn leaf(subject: Subject, width: f64) -> Self {
        Node {
            subject,
            place: None,
            tone: Tone::Group,
            guessed: false,
            parent: None,
            depth: 0,
            start: 0.0,
            width,
            own: width,
            is_cut: false,
            folded: None,
        }
    }
}
