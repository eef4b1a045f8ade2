//! Who called whom. Sampled stacks say so for each sample. Where there is none, or one is cut short,
//! counted calls divide a function's cost between its callers by the instructions that each ran.

use foldhash::HashMap;
use itertools::Itertools;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use crate::analyze::costs::Costs;
use crate::model::{Counts, OrderedMap, StackTable};

/// Functions are a group if they call each other with this much of the run. A rare way back, such as
/// an interpreter's into its parser, would otherwise make one group of the whole program.
const RECURSIVE_SHARE: f64 = 0.01;

/// The calls of a function are its callers only if they have this part of what it costs.
const EXPLAINED: f64 = 0.1;

/// A frame whose callers can be asked for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Node {
    /// An index into the sampled stacks.
    Sampled(u32),
    /// A location, whose callers are known only by their counts.
    Counted(u32),
}

pub struct CallGraph<'g> {
    costs: &'g Costs,
    /// The stacks are of counted events, and not of samples.
    is_counted: bool,
    /// The caller and the location of each sampled stack.
    stacks: Vec<(Option<u32>, u32)>,
    /// For each of the profile's functions. A routine's clones and cold parts are one body.
    bodies: Vec<usize>,
    /// For each body. Most groups have one.
    groups: Vec<usize>,
    /// The sites that call a body, or a group, from outside it, each with its part of those calls' cost.
    sites_of_body: HashMap<usize, Vec<(u32, f64)>>,
    sites_of_group: HashMap<usize, Vec<(u32, f64)>>,
}

impl<'g> CallGraph<'g> {
    /// `stacks` may be a part of `all_stacks`, which decide what functions are a group.
    pub fn of(
        stacks: &StackTable,
        all_stacks: &StackTable,
        counts: &Counts,
        costs: &'g Costs,
    ) -> Self {
        let mut first_of_routine = HashMap::default();
        let bodies = costs.functions().iter().enumerate().map(|(index, function)| {
            match function.routines[..] {
                [routine] => *first_of_routine.entry(routine).or_insert(index),
                _ => index,
            }
        });
        let mut graph = CallGraph {
            costs,
            is_counted: all_stacks.total().samples == 0.0,
            stacks: stacks.nodes().map(|(caller, location, _)| (caller, location)).collect(),
            bodies: bodies.collect(),
            groups: Vec::new(),
            sites_of_body: HashMap::default(),
            sites_of_group: HashMap::default(),
        };
        graph.groups = graph.find_groups(all_stacks, counts);
        graph.sites_of_body = graph.sites_by(counts, CallGraph::body);
        graph.sites_of_group = graph.sites_by(counts, CallGraph::group);
        graph
    }

    pub fn location(&self, node: Node) -> u32 {
        match node {
            Node::Sampled(index) => self.stacks[index as usize].1,
            Node::Counted(location) => location,
        }
    }

    pub fn body(&self, location: u32) -> usize {
        self.bodies[self.costs.function_index(location)]
    }

    pub fn group(&self, location: u32) -> usize {
        self.groups[self.body(location)]
    }

    /// Each frame that called this one's function, with its part.
    pub fn callers(&self, node: Node) -> Vec<(Node, f64)> {
        match self.sampled_caller(node) {
            Some(caller) => vec![(caller, 1.0)],
            None => self.counted(node, self.sites_of_body.get(&self.body(self.location(node)))),
        }
    }

    /// The same for its whole group, past any recursion.
    pub fn callers_of_group(&self, node: Node) -> Vec<(Node, f64)> {
        let group = self.group(self.location(node));
        let mut outermost = node;
        while let Some(caller) = self.sampled_caller(outermost) {
            if self.group(self.location(caller)) != group {
                return vec![(caller, 1.0)];
            }
            outermost = caller;
        }
        self.counted(outermost, self.sites_of_group.get(&group))
    }

    /// The callers of a frame that has none on its stack. A whole stack of samples begins in a library,
    /// where a thread starts, so only one that begins in the build was cut short.
    fn counted(&self, node: Node, sites: Option<&Vec<(u32, f64)>>) -> Vec<(Node, f64)> {
        let is_whole = matches!(node, Node::Sampled(_))
            && !self.is_counted
            && self.costs.function(self.location(node)).routines.is_empty();
        let sites = sites.filter(|_| !is_whole).into_iter().flatten();
        sites.map(|&(site, part)| (Node::Counted(site), part)).collect()
    }

    fn sampled_caller(&self, node: Node) -> Option<Node> {
        let Node::Sampled(index) = node else { return None };
        self.stacks[index as usize].0.map(Node::Sampled)
    }

    fn find_groups(&self, stacks: &StackTable, counts: &Counts) -> Vec<usize> {
        let mut shares: OrderedMap<(usize, usize), f64> = OrderedMap::default();
        let nodes = stacks.nodes().collect_vec();
        let (mut below, total) = (vec![0.0; nodes.len()], stacks.total().weight);
        for (index, &(caller, location, cost)) in nodes.iter().enumerate().rev() {
            let Some(caller) = caller.map(|caller| caller as usize) else { continue };
            let share = below[index] + cost.weight / total;
            below[caller] += share;
            *shares.entry((self.body(nodes[caller].1), self.body(location))).or_default() += share;
        }
        if shares.is_empty() {
            for call in &counts.calls {
                let Some(target) = call.target else { continue };
                *shares.entry((self.body(call.site), self.body(target))).or_default() +=
                    call.weight / total;
            }
        }

        let mut calls = DiGraph::<(), ()>::new();
        self.bodies.iter().for_each(|_| _ = calls.add_node(()));
        // The code that has no name is many functions, which do not call each other.
        let is_named = |body: usize| self.costs.functions()[body].name.is_some();
        for (&(caller, callee), _) in shares.iter().filter(|(_, share)| **share >= RECURSIVE_SHARE)
        {
            if is_named(caller) && is_named(callee) {
                calls.add_edge(NodeIndex::new(caller), NodeIndex::new(callee), ());
            }
        }
        let mut groups = vec![0; self.bodies.len()];
        for (group, members) in kosaraju_scc(&calls).into_iter().enumerate() {
            members.iter().for_each(|member| groups[member.index()] = group);
        }
        groups
    }

    fn sites_by(
        &self,
        counts: &Counts,
        owner: fn(&Self, u32) -> usize,
    ) -> HashMap<usize, Vec<(u32, f64)>> {
        let mut sites: HashMap<usize, Vec<(u32, f64)>> = HashMap::default();
        let mut in_callees: HashMap<usize, f64> = HashMap::default();
        for call in counts.calls.iter().filter(|call| call.weight > 0.0) {
            let Some(callee) = call.target.map(|target| owner(self, target)) else { continue };
            let caller = owner(self, call.site);
            if caller != callee {
                sites.entry(callee).or_default().push((call.site, call.weight));
                *in_callees.entry(caller).or_default() += call.weight;
            }
        }
        sites.retain(|callee, sites| {
            let whole: f64 = sites.iter().map(|(_, weight)| weight).sum();
            sites.iter_mut().for_each(|(_, weight)| *weight /= whole);
            // A thread starts in `clone`, but its work is no part of the call that created it.
            whole >= EXPLAINED * in_callees.get(callee).unwrap_or(&0.0)
        });
        sites
    }
}
