//! Keeps a change in perfsite from looking like a change in the code. What a revised rule found, and
//! what a revised reader read, is not compared.

use ustr::Ustr;

use super::figures::Owner;
use super::identity::Pairings;
use super::side::{Both, Side};
use crate::analyze::summary::{FindingEntry, RoutineEntry, Summary};
use crate::model::RoutineId;

pub fn is_read_alike(builds: Both<&Summary>, format: Ustr) -> bool {
    builds.before.readers.agrees_with(&builds.after.readers, format)
}

pub fn is_routine_read_alike(builds: Both<&Summary>, routine: &RoutineEntry) -> bool {
    routine.formats.iter().all(|format| is_read_alike(builds, *format))
}

/// Whether one revision of its rule made both builds.
pub fn is_found_alike(builds: Both<&Summary>, finding: &FindingEntry) -> bool {
    builds.before.rules.agrees_with(&builds.after.rules, finding.rule)
}

/// Whether one revision of each reader of its code made both builds.
pub fn is_its_code_read_alike(
    builds: Both<&Summary>,
    pairs: &Pairings,
    side: Side,
    finding: &FindingEntry,
) -> bool {
    let (own, other) = (builds[side], builds[side.other()]);
    let mut formats = Vec::new();
    for holder in finding.holders() {
        formats.extend(&own.routines[holder].formats);
        if let Some(partner) = pairs.bodies.partner(side, holder) {
            formats.extend(&other.routines[partner].formats);
        }
    }
    formats.extend(finding.scope.and_then(|scope| own.scopes[scope].format));
    formats.into_iter().all(|format| is_read_alike(builds, format))
}

/// This build's routines and runs that a revised reader had a part in.
pub fn read_differently(builds: Both<&Summary>) -> impl Iterator<Item = Owner> {
    let is_revised = move |format: &Ustr| !is_read_alike(builds, *format);
    let routines = builds.after.routines.iter().enumerate();
    let routines = routines.filter(move |(_, routine)| !is_routine_read_alike(builds, routine));
    let runs = builds.after.scopes[builds.after.modules()..].iter().enumerate();
    let runs = runs.filter(move |(_, run)| run.format.iter().any(is_revised));
    let routines = routines.map(|(index, _)| Owner::Routine(RoutineId(index)));
    routines.chain(runs.map(|(index, _)| Owner::Run(index)))
}
