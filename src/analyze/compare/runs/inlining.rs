//! The calls that one build inlines and the other makes.

use super::ledgers::{self, Callee, FunctionId, Ledgers};
use crate::analyze::compare::identity::Pairings;
use crate::analyze::compare::moved::Inlining;
use crate::analyze::compare::side::{Both, Side};
use crate::analyze::ledger::CallEntry;

/// A call was inlined or called "instead" if the other way has lost at least this part of its use.
const MOST: f64 = 0.5;

pub struct Flip<'l> {
    pub caller: FunctionId,
    pub callee: Callee,
    /// By how many the calls grew. It is negative if the call is now inlined.
    pub calls: f64,
    /// The costliest of them, in the build that makes them.
    pub site: &'l CallEntry,
    /// The same call in this build, if it left any instruction there.
    pub site_now: Option<&'l CallEntry>,
}

impl Flip<'_> {
    /// The build that makes the calls.
    pub fn side(&self) -> Side {
        Side::with_more(self.calls)
    }
}

/// Those with the most calls come first.
pub fn flips<'l>(
    ledgers: &Ledgers<'l>,
    records: &Both<Inlining>,
    pairs: &Pairings,
) -> Vec<Flip<'l>> {
    let mut flips = Vec::new();
    for (&(caller, callee), calls) in &ledgers.calls {
        let counts = Both::of(|side| ledgers::count(&calls[side]));
        let (calling, inlining) =
            (Side::with_more(counts.growth()), Side::with_more(counts.growth()).other());
        let Some(site) = calls[calling].iter().copied().find(|call| call.count.is_some()) else {
            continue;
        };
        let inlined = Both::of(|side| {
            calls[side]
                .iter()
                .filter(|call| call.count.is_none())
                .map(|call| call.cost as f64)
                .sum::<f64>()
        });
        // A small callee may leave no instruction of its own, and then only the records know of it.
        let is_recorded = || {
            let holder = ledgers.sides[calling].blocks[site.block].routine?;
            let partner = pairs.bodies.partner(calling, holder)?;
            let inlines =
                |side: Side, routine| records[side].all_in(routine).contains(&site.callee_key);
            Some(counts[inlining] == 0.0 && inlines(inlining, partner) && !inlines(calling, holder))
        };
        let is_flipped = counts[inlining] < MOST * counts[calling]
            && ledgers.functions[caller].zip().is_some()
            && (inlined[calling] < MOST * inlined[inlining] || is_recorded() == Some(true));
        if is_flipped {
            let site_now =
                if calling == Side::After { Some(site) } else { calls.after.first().copied() };
            flips.push(Flip { caller, callee, calls: counts.growth(), site, site_now });
        }
    }
    flips.sort_by(|a, b| b.calls.abs().total_cmp(&a.calls.abs()));
    flips
}
