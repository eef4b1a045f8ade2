//! What changed between two builds. It is a function of their summaries, and reads no record, source
//! or file. `content/guide/changes.md` gives users the outline.

mod causes;
mod changes;
mod coverage;
mod estimates;
mod figures;
mod identity;
mod judge;
pub mod left_out;
mod lost;
mod moved;
mod noise;
mod notices;
mod pairing;
mod profiles;
mod recordings;
mod revisions;
pub mod runs;
mod side;
mod sums;
#[cfg(test)]
mod tests;
mod toolchain;
mod vectors;
mod visibility;

use std::sync::{Arc, OnceLock};

use foldhash::HashSet;
use itertools::Itertools;

pub use changes::{Changes, NewFinding};
pub use coverage::without_baseline;
pub use figures::{Figure, Owner};
pub use noise::tolerance;
pub use profiles::Profiles;
pub use side::{Both, Side};

use super::summary::{RoutineEntry, Summary};
use crate::config::Selector;
use crate::model::{Metric, RoutineId};
use causes::{Causes, causes_first};
use coverage::Compared;
use identity::Pairings;
use judge::{Judge, Outcome};
use recordings::Recordings;
use visibility::Visibility;

/// The outcomes of this build's findings that the baseline could not have shown.
const BASELINE_LACKS: [Outcome; 3] = [Outcome::Unseen, Outcome::NotMeasured, Outcome::Revised];

/// `ignore` is the config's `[[perfsite.ignore]]`.
pub fn run(before: Arc<Summary>, after: Arc<Summary>, ignore: &[Selector]) -> Changes {
    let builds = Both { before: &*before, after: &*after };
    let pairs = Pairings::of(builds);
    let mut lost = lost::find(builds, &pairs);
    let visibility = Visibility::new(builds, &pairs, &lost);
    // The rest of a routine with such a sum can still be compared.
    lost.extend(sums::now_serial(builds, &pairs));
    let recordings = Recordings::new(builds, &pairs);
    let judge = Judge::new(builds, &pairs, &visibility, &recordings);

    let outcomes = Both::of(|side| judge.all(side, ignore));
    let with = |side: Side, wanted: &[Outcome]| {
        outcomes[side].iter().positions(|outcome| wanted.contains(outcome)).collect_vec()
    };
    let not_compared = Both {
        before: with(Side::Before, &[Outcome::Revised]),
        after: with(Side::After, &[&BASELINE_LACKS[..], &[Outcome::Stale]].concat()),
    };
    let by_chance = Both::of(|side| with(side, &[Outcome::Chance]));
    let workloads = runs::all(builds, &pairs);
    let mut notices = runs::notices(builds);
    let has_other_time = workloads.iter().any(|it| it.is_unexplained(it.cpu_time));
    notices.extend(profiles::notice(builds, has_other_time));
    notices.extend(notices::of(builds, &pairs));
    notices.extend(visibility.has_ambiguous_functions.then(|| notices::WITHOUT_NAMES.to_owned()));
    notices.extend(recordings.notices());
    notices.extend(notices::of_unseen(&before, with(Side::After, &[Outcome::Unseen]).len()));
    notices.extend(notices::of_instruments(Both::of(|it| with(it, &[Outcome::NotMeasured]).len())));

    let mut not_comparable: HashSet<Owner> = revisions::read_differently(builds).collect();
    let is_after_upgrade = !not_comparable.is_empty();
    let of_findings = notices::of_upgrade(&after, &with(Side::After, &[Outcome::Revised]));
    notices.extend(
        of_findings.or_else(|| is_after_upgrade.then(|| notices::OTHER_FIGURES.to_owned())),
    );
    not_comparable
        .extend(visibility.stale_routines().map(|index| Owner::Routine(RoutineId(index))));
    let mut figures = figures::changed(builds, &pairs, &recordings, &not_comparable);
    if runs::rule_out_other_times(&workloads) {
        figures.retain(|it| !matches!(it.metric, Metric::SelfTime | Metric::TotalTime));
    }

    let causes = Causes::new(builds, &pairs, &figures);
    let new =
        causes_first(with(Side::After, &[Outcome::Changed]), &after).into_iter().map(|index| {
            let losses = judge.losses(index);
            let measured = workloads.iter().filter(|workload| workload.name.is_some());
            let is_costlier = measured.filter_map(|workload| workload.is_costlier(index)).max();
            let costs_no_more = is_costlier == Some(false);
            (index, NewFinding { cause: causes.of_new(index, &losses), losses, costs_no_more })
        });
    let fixed = causes_first(with(Side::Before, &[Outcome::Changed]), &before);
    let (new, fixed) =
        (new.collect(), fixed.into_iter().map(|it| (it, causes.of_fixed(it))).collect());

    let unpaired = |side: Side| {
        let is_code = |it: &RoutineEntry| !it.stands_for_a_file() && !it.stands_for_a_struct();
        let changed = with(side, &[Outcome::Changed]).into_iter();
        let holders: HashSet<usize> =
            changed.filter_map(|it| builds[side].findings[it].routine).collect();
        let is_listed = |index: &usize| {
            let routine = &builds[side].routines[*index];
            // Another revision of a reader may pass over a routine that is there.
            is_code(routine)
                && revisions::is_routine_read_alike(builds, routine)
                && (holders.contains(index) || recordings.would_list(side, routine))
        };
        pairs.routines.unpaired(side).filter(is_listed).collect_vec().into_iter()
    };
    let added = unpaired(Side::After).filter(|it| !visibility.is_ambiguous(Side::After, *it));
    let added = added.map(RoutineId).collect();
    let removed =
        unpaired(Side::Before).filter(|it| visibility.sees_routine(Side::Before, *it)).collect();
    let compared = Compared { builds, pairs: &pairs, visibility: &visibility, lost: &lost, ignore };
    let coverage = compared.coverage(&with(Side::After, &BASELINE_LACKS), is_after_upgrade);
    let unseen = with(Side::Before, &[Outcome::Unseen, Outcome::NotMeasured]);
    let absent = visibility.absent();
    Changes {
        before,
        after,
        notices,
        coverage,
        workloads,
        new,
        fixed,
        not_compared,
        by_chance,
        unseen,
        figures,
        not_comparable,
        added,
        removed,
        absent,
        pairs,
        by_owner: OnceLock::new(),
    }
}
