//! The places in the user's own source where a run's cost lies. No cost is in two of them.

mod callers;
mod calls;
pub(super) mod charge;
mod describe;
pub(super) mod graph;
mod last_steps;
pub(super) mod ownership;
mod spot;
mod words;

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;

use super::Program;
use super::built::Built;
use super::costs::Costs;
use crate::model::Profile;
pub use callers::Caller;
use charge::share_of;
use describe::Describer;
use graph::CallGraph;
use ownership::Ownership;
pub use spot::{Spot, SpotKind};
use words::summed;

const SPOTS: usize = 200;
const LEAST_SHARE: f64 = 0.0001;

/// The costliest first.
pub fn all(profile: &Profile, program: &Program, built: &Built, costs: &Costs) -> Vec<Spot> {
    let graph = CallGraph::of(&profile.stacks, &profile.stacks, &profile.counts, costs);
    let code = Ownership::of(&profile.stacks, &graph, profile, program, built, costs);
    let accounts = charge::all(&profile.stacks, &graph, &code);
    let in_workloads =
        profile.workloads.iter().filter(|_| profile.workloads.len() > 1).map(|workload| {
            let graph = CallGraph::of(&workload.stacks, &profile.stacks, &profile.counts, costs);
            let accounts = charge::all(&workload.stacks, &graph, &code);
            let shares = accounts.iter().map(|(account, charges)| (*account, share_of(charges)));
            (workload.stacks.total().weight > 0.0).then(|| shares.collect::<HashMap<_, _>>())
        });
    let in_workloads = in_workloads.collect_vec();

    let by_share = summed(accounts.iter().map(|(account, charges)| (*account, share_of(charges))));
    let largest = by_share.into_iter().take(SPOTS).filter(|(_, share)| *share >= LEAST_SHARE);
    let describer = Describer::new(&graph, &code);
    let spots = largest.collect_vec().into_par_iter().map(|(account, _)| {
        let part = |shares: &Option<HashMap<_, f64>>| {
            Some(*shares.as_ref()?.get(&account).unwrap_or(&0.0))
        };
        Spot {
            in_workloads: in_workloads.iter().map(part).collect(),
            ..describer.spot(account, &accounts[&account])
        }
    });
    spots.collect()
}
