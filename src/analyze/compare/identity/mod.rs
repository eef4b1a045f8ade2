//! Which input, routine, loop and finding of one build is which of the other. No key holds a
//! checkout's path, or a number that a compiler hands out in order.

mod findings;
mod inputs;
mod loops;
pub mod path_end;
mod renames;
mod routines;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use ustr::Ustr;

use super::pairing::Pairing;
use super::side::{Both, Side};
use crate::analyze::summary::Summary;
use crate::model::{OrderedMap, Topic};
use renames::Renames;

pub struct Pairings {
    pub scopes: Pairing,
    pub inputs: Pairing,
    pub routines: Pairing,
    /// The same, and also the routines that were renamed.
    pub bodies: Pairing,
    /// See [`routines::twins`].
    twins: OrderedMap<usize, usize>,
    /// The same, by the baseline's routine.
    twins_of: HashMap<usize, Vec<usize>>,
    pub loops: Pairing,
    pub findings: Pairing,
    /// The inputs of the baseline that were written again and are whole, under whatever names.
    pub rebuilt: HashSet<Ustr>,
    /// For each finding, what it is about, in names that both builds share.
    pub topics: Both<Vec<Topic>>,
}

impl Pairings {
    pub fn of(builds: Both<&Summary>) -> Self {
        let scopes = inputs::pair_scopes(builds);
        let mut routines = routines::pair(builds, &scopes);
        let inputs = inputs::pair(builds, &routines);
        let rebuilt = inputs::rebuilt(builds, &inputs, &routines);
        routines::unpair_same_names(builds, &mut routines, &rebuilt);

        let mut bodies = renames::pair_bodies(builds, &routines);
        routines::unpair_same_names(builds, &mut bodies, &rebuilt);
        let renames = Renames::of(builds, &bodies);
        let mut loops = loops::pair(builds, &bodies, &renames);
        loops::unpair_same_names(builds, &mut loops, &rebuilt);
        let topics = Both::of(|side: Side| {
            let canonical = |topic: Topic| Topic {
                name: topic.name.map(|it| renames.canonical(side, it)),
                ..topic
            };
            builds[side].findings.iter().map(|finding| canonical(finding.topic)).collect()
        });
        let known =
            findings::Known { scopes: &scopes, bodies: &bodies, loops: &loops, topics: &topics };
        let findings = findings::pair(builds, &known);
        let twins = routines::twins(builds, &bodies, &inputs::with_other_flags(builds, &inputs));
        let twins_of = twins.iter().map(|(after, before)| (*before, *after)).into_group_map();
        let twins_of = twins_of.into_iter().collect();
        Pairings {
            scopes,
            inputs,
            routines,
            bodies,
            twins,
            twins_of,
            loops,
            findings,
            rebuilt,
            topics,
        }
    }

    /// The baseline's routine that one of this build was, even if another is its partner.
    pub fn predecessor(&self, after: usize) -> Option<usize> {
        self.bodies.partner(Side::After, after).or_else(|| self.twins.get(&after).copied())
    }

    /// The reverse: a routine's partner, and then its twins.
    pub fn successors(&self, before: usize) -> impl Iterator<Item = usize> {
        let twins = self.twins_of.get(&before).into_iter().flatten().copied();
        self.bodies.partner(Side::Before, before).into_iter().chain(twins)
    }
}
