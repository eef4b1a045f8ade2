//! Expands a tree into the frames of one chart, widest first, within a budget.

#[cfg(test)]
mod tests;

use std::collections::BinaryHeap;

use crate::model::{Frame, OrderedMap, Place, Subject, Tone, Tree};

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

/// The frames that one node stands for, each with how many times it counts.
type Members<'t> = OrderedMap<*const Frame, (&'t Frame, f64)>;

fn width(members: &Members) -> f64 {
    members.values().map(|(frame, times)| frame.total * times).sum::<f64>().min(Frame::WIDEST)
}

pub fn expand(tree: &Tree, budget: Budget) -> Vec<Node> {
    let roots: Members =
        tree.roots.iter().map(|root| (&raw const **root, (&**root, 1.0))).collect();
    if roots.is_empty() {
        return Vec::new();
    }
    let mut nodes = vec![Node::new(&roots, false)];
    let narrowest = nodes[0].width * budget.narrowest;
    let mut members = vec![roots];
    // Widths are not negative, so their bits sort as they do. Ties go to the earlier node.
    let mut waiting = BinaryHeap::from([(0, std::cmp::Reverse(0))]);
    while let Some((_, std::cmp::Reverse(parent))) = waiting.pop() {
        let own = std::mem::take(&mut members[parent]);
        let room = budget.frames.saturating_sub(nodes.len());
        if room < 2 || nodes[parent].depth + 1 >= budget.depth {
            nodes[parent].is_cut = own.values().any(|(frame, _)| !frame.branches.is_empty());
            continue;
        }
        let mut children = children(&own);
        let narrowest = if nodes.len() + children.len() <= ALWAYS_DRAWN { 0.0 } else { narrowest };
        let fitting = children.iter().take_while(|(child, _)| child.width >= narrowest).count();
        let drawn = if fitting == children.len() && fitting <= room {
            fitting
        } else {
            fitting.min(room - 1)
        };
        if drawn == 0 {
            nodes[parent].is_cut = !children.is_empty();
            continue;
        }
        if drawn < children.len() {
            let rest = Node::folded(&children.split_off(drawn), drawn);
            children.push((rest, Members::default()));
        }
        nodes[parent].own = own.values().map(|(frame, times)| frame.own * times).sum();
        let mut start = nodes[parent].start;
        for (child, child_members) in children {
            if !child_members.is_empty() {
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

/// Branches with one subject become one node, widest first.
fn children<'t>(parents: &Members<'t>) -> Vec<(Node, Members<'t>)> {
    let mut groups: OrderedMap<_, Members> = OrderedMap::default();
    for (parent, times) in parents.values() {
        for branch in &parent.branches {
            let frame = &*branch.frame;
            let group = groups.entry((frame.subject, frame.tone, branch.guessed)).or_default();
            group.entry(frame).or_insert((frame, 0.0)).1 += times * branch.times;
        }
    }
    let nodes =
        groups.into_iter().map(|((.., guessed), members)| (Node::new(&members, guessed), members));
    let mut nodes: Vec<_> = nodes.filter(|(node, _)| node.width > 0.0).collect();
    nodes.sort_by(|(a, _), (b, _)| b.width.total_cmp(&a.width));
    nodes
}

impl Node {
    fn new(members: &Members, guessed: bool) -> Self {
        let Frame { subject, place, tone, .. } = *members[0].0;
        Node { place, tone, guessed, ..Node::leaf(subject, width(members)) }
    }

    fn folded(siblings: &[(Node, Members)], drawn: usize) -> Self {
        let label = Subject::label(&format!(
            "(+{} more)",
            crate::support::text::thousands(siblings.len() as u64)
        ));
        let width = siblings.iter().map(|(node, _)| node.width).sum();
        Node { folded: Some((siblings[0].0.subject, drawn)), ..Node::leaf(label, width) }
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
