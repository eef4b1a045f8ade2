//! The places that hold a workload's change in instructions, and what that says about new findings.

use itertools::Itertools;

use super::causes::Examination;
use super::explain::{self, CostChange};
use super::inlining;
use super::ledgers::{Callee, FunctionId, Ledgers};
use super::places::{self, Place};
use crate::analyze::compare::identity::Pairings;
use crate::analyze::compare::moved::Inlining;
use crate::analyze::compare::side::{Both, Side};
use crate::analyze::compare::toolchain;
use crate::analyze::ledger::Ledger;
use crate::analyze::summary::Summary;
use crate::model::{OrderedMap, Phrase};

/// The start of a program takes more or fewer instructions with its environment and its path.
pub const START_INSTRUCTIONS: f64 = 100_000.0;
/// A smaller change of the whole run is not divided between places.
const NOTABLE_SHARE: f64 = 0.005;
/// A place that changed by this share of the run is listed, even if others offset it.
const LISTED_SHARE: f64 = 0.01;
/// The listed places leave less than this part of the change.
const UNLISTED_PART: f64 = 0.1;
/// Code is costlier if it grew by this share of the run.
const COSTLIER_SHARE: f64 = 0.001;

#[derive(Default)]
pub struct Division {
    /// The largest first.
    pub changes: Vec<CostChange>,
    /// By their index, the findings whose code ran, and whether it got costlier.
    pub findings: OrderedMap<usize, bool>,
    pub has_edits: bool,
}

/// Whether a change is at least a share of the longer run, and more than a start can vary.
fn is_at_least(share: f64, growth: f64, totals: Both<f64>) -> bool {
    growth.abs() >= (share * totals.before.max(totals.after)).max(START_INSTRUCTIONS)
}

pub fn is_notable(totals: Both<f64>) -> bool {
    is_at_least(NOTABLE_SHARE, totals.growth(), totals)
}

pub fn divide(
    sides: Both<&Ledger>,
    totals: Both<f64>,
    builds: Both<&Summary>,
    pairs: &Pairings,
) -> Division {
    let ledgers = Ledgers::of(sides);
    let flips = inlining::flips(&ledgers, &builds.map(Inlining::of), pairs);
    let places = places::all(&ledgers, &flips);

    let mut parts = places.iter().map(|place| (Some(place), place.executed())).collect_vec();
    let booked = |side: Side| parts.iter().map(|(_, executed)| executed[side]).sum::<f64>();
    let outside = Both::of(|side| (totals[side] - booked(side)).max(0.0));
    parts.push((None, outside));
    parts.sort_by(|a, b| b.1.growth().abs().total_cmp(&a.1.growth().abs()));

    let (mut changes, mut unlisted) = (Vec::new(), totals.growth());
    for (place, executed) in parts {
        let is_needed =
            is_notable(totals) && unlisted.abs() > UNLISTED_PART * totals.growth().abs();
        if !is_needed && !is_at_least(LISTED_SHARE, executed.growth(), totals) {
            break;
        }
        unlisted -= executed.growth();
        changes.push(place.map_or(CostChange::outside(executed), |place| {
            let tools = tools(place, builds, pairs);
            explain::change(&Examination::new(place, &ledgers, builds, !tools.is_empty()), tools)
        }));
    }

    let growths = growth_around(&places, &ledgers);
    let findings = sides.after.findings.iter().map(|ran| {
        let growth = growths[ledgers.id(Side::After, ran.function)];
        (ran.finding, growth >= COSTLIER_SHARE * totals.before)
    });
    let has_edits = (0..ledgers.functions.len()).any(|id| ledgers.is_edited(id));
    Division { changes, findings: findings.collect(), has_edits }
}

/// How the compiler and the flags differ, for the routine that has most of a place's cost. The records of
/// unoptimized code and of a link do not say, and those get what changed in the whole build.
fn tools(place: &Place, builds: Both<&Summary>, pairs: &Pairings) -> Vec<Phrase> {
    let compilations = Both::of(|side| {
        let own = place.entries.iter().filter(|booked| booked.side == side);
        let routine = own.max_by_key(|booked| booked.entry.executed)?.block.routine?;
        let path = builds[side].routines[routine].input;
        let input = builds[side].inputs.iter().find(|input| input.path == path)?;
        input.compilation.flags.is_some().then_some(&input.compilation)
    });
    match compilations.zip() {
        Some(compilations) => toolchain::changes(compilations),
        None => toolchain::of_build(builds, &pairs.inputs),
    }
}

/// For each function, the growth of the places that hold its code, and of the callees that those
/// have begun or ceased to inline.
fn growth_around(places: &[Place], ledgers: &Ledgers) -> Vec<f64> {
    let mut holders: Vec<Vec<usize>> = vec![Vec::new(); ledgers.functions.len()];
    for (index, place) in places.iter().enumerate() {
        let paths = place.entries.iter().flat_map(|booked| {
            let path = booked.entry.path.iter().map(|it| ledgers.id(booked.side, *it));
            path.take_while(|id| !place.functions.contains(id))
        });
        paths
            .chain(place.functions.iter().copied())
            .unique()
            .for_each(|id| holders[id].push(index));
    }
    let growths = places.iter().map(|place| place.executed().growth()).collect_vec();
    let around = |function: FunctionId| {
        let flips = holders[function].iter().flat_map(|index| &places[*index].flips);
        let callees = flips.filter_map(|flip| match flip.callee {
            Callee::Users(callee) => Some(callee),
            Callee::Library(_) => None,
        });
        let related = callees.chain([function]).flat_map(|id| &holders[id]).unique();
        related.map(|index| growths[*index]).sum()
    };
    (0..holders.len()).map(around).collect()
}
