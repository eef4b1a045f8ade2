//! The sums that GCC no longer reorders. It still calls their loops vectorized, so they have no finding.
//!
//! Loops may change places, so they are counted and not paired. A routine has lost a sum's vectors if it
//! has a reordered sum fewer, and a serial one more.

use std::collections::BTreeMap;

use super::identity::Pairings;
use super::left_out::Reason;
use super::lost::Lost;
use super::side::{Both, Side};
use crate::analyze::summary::Summary;

#[derive(Default)]
struct Sums {
    serial: u64,
    reordered: u64,
    /// The loops with the serial ones.
    serial_loops: Vec<usize>,
}

pub fn now_serial(builds: Both<&Summary>, pairs: &Pairings) -> Vec<Lost> {
    let by_routine = builds.map(sums_by_routine);
    // A sum that was serial already may only have been inlined here.
    let was_serial = |index: &usize| {
        let earlier = pairs.loops.partner(Side::After, *index).map(|it| &builds.before.loops[it]);
        earlier.is_some_and(|entry| entry.copies.iter().any(|copy| copy.serial_sums > 0))
    };
    let mut by_loop = BTreeMap::new();
    for (&before, earlier) in &by_routine.before {
        for after in pairs.successors(before) {
            let has_lost =
                |now: &&Sums| now.reordered < earlier.reordered && now.serial > earlier.serial;
            let now = by_routine.after.get(&after).filter(has_lost);
            if let Some(index) =
                now.and_then(|now| now.serial_loops.iter().copied().find(|it| !was_serial(it)))
            {
                by_loop.entry(index).or_insert(Both { before, after });
            }
        }
    }
    let lost = by_loop.into_iter().map(|(index, routines)| Lost {
        place: builds.after.loops[index].place,
        ..Lost::of(Reason::SerialSum, routines.map(Some), &builds.after.routines[routines.after])
    });
    lost.collect()
}

/// Only the routines that have a sum.
fn sums_by_routine(build: &Summary) -> BTreeMap<usize, Sums> {
    let mut by_routine: BTreeMap<usize, Sums> = BTreeMap::new();
    for (index, entry) in build.loops.iter().enumerate() {
        for copy in entry.copies.iter().filter(|it| it.serial_sums > 0 || it.reordered_sums > 0) {
            let sums = by_routine.entry(copy.routine).or_default();
            sums.serial = sums.serial.saturating_add(copy.serial_sums);
            sums.reordered = sums.reordered.saturating_add(copy.reordered_sums);
            sums.serial_loops.extend((copy.serial_sums > 0).then_some(index));
        }
    }
    by_routine
}
