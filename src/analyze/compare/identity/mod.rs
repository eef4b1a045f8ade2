//! Which input, routine, loop and finding of one build is which of the other. No key holds a
//! checkout's path, or a number that a compiler hands out in order.

mod findings;
mod inputs;
mod loops;
pub mod path_end;
mod renames;
mod routines;

use foldhash::HashSet;
use ustr::Ustr;

use super::pairing::Pairing;
use super::side::{Both, Side};
use super::summary::Summary;
use renames::Renames;

pub struct Pairings {
    pub scopes: Pairing,
    pub inputs: Pairing,
    pub routines: Pairing,
    /// The same, and also the routines that were renamed.
    pub bodies: Pairing,
    /// `None` if the baseline is of a release that stored no loops.
    pub loops: Option<Pairing>,
    pub findings: Pairing,
    /// The inputs of the baseline that were written again and are whole, under whatever name.
    pub rebuilt: HashSet<Ustr>,
    /// For each finding, its rule and what it is about, in words that both builds share.
    pub topics: Both<Vec<(Ustr, Option<String>)>>,
}

impl Pairings {
    pub fn of(builds: Both<&Summary>) -> Self {
        let scopes = inputs::pair_scopes(builds);
        let mut routines = routines::pair(builds, &scopes);
        let inputs = inputs::pair(builds, &routines);
        let rebuilt = inputs::rebuilt(builds, &inputs);
        routines::part_namesakes(builds, &mut routines, &rebuilt);

        let mut bodies = renames::pair_bodies(builds, &routines);
        routines::part_namesakes(builds, &mut bodies, &rebuilt);
        let renames = Renames::of(builds, &bodies);
        let entries = builds.before.loops.as_deref().zip(builds.after.loops.as_deref());
        let loops = entries.map(|(before, after)| {
            let entries = Both { before, after };
            let mut loops = loops::pair(entries, &bodies, &renames);
            loops::part_namesakes(entries, builds.before, &mut loops, &rebuilt);
            loops
        });
        let topics = Both::of(|side: Side| {
            let findings = builds[side].findings.iter();
            findings
                .map(|it| (it.rule, it.about.map(|about| renames.lasting(side, &about))))
                .collect()
        });
        let known = findings::Known {
            scopes: &scopes,
            bodies: &bodies,
            loops: loops.as_ref(),
            topics: &topics,
        };
        let findings = findings::pair(builds, &known);
        Pairings { scopes, inputs, routines, bodies, loops, findings, rebuilt, topics }
    }
}
