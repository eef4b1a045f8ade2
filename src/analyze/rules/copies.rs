//! One piece of source is compiled again in every function that it is inlined into, and in
//! every instantiation. A rule reports it once.

use std::cmp::Reverse;
use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashSet;
use itertools::Itertools;

use crate::analyze::Report;
use crate::model::{Amount, Identity, OrderedMap, Phrase, Remark, Routine, RoutineId, Width};

const FRAMES_SEARCHED: usize = 5_000;

#[derive(Clone, Copy)]
pub struct Copy<'r> {
    pub id: RoutineId,
    pub routine: &'r Routine,
    pub remark: &'r Remark,
}

/// Groups the remarks that `select` gives a key for, by that key and their place. Each group
/// starts with the copy that a finding should name.
pub fn group_copies<'r, K: Hash + Eq>(
    report: &'r Report,
    select: impl Fn(&Routine, &Remark) -> Option<K>,
) -> impl Iterator<Item = Vec<Copy<'r>>> {
    let mut groups: OrderedMap<_, Vec<Copy>> = OrderedMap::default();
    for (id, routine) in report.routines() {
        for remark in &routine.remarks {
            let Some(key) = select(routine, remark) else { continue };
            // Each use of a library's loop is another loop to the user, so it stays with their function.
            let is_shared =
                remark.place.is_some_and(|place| routine.library || !report.is_library(place));
            let owner = (!is_shared)
                .then(|| routine.place.filter(|place| place.line > 0).ok_or(routine.identity));
            groups.entry((key, remark.place, owner)).or_default().push(Copy {
                id,
                routine,
                remark,
            });
        }
    }
    groups.into_values().map(|mut copies| {
        copies.sort_by_key(|copy| {
            (copy.routine.library, copy.distance(), Reverse(copy.remark.hotness))
        });
        copies
    })
}

impl Copy<'_> {
    /// The function whose source holds the remark: of the routine and all that was inlined into
    /// it, the one that starts last before that line. `None` if no record declares it.
    pub fn written_in(&self, report: &Report) -> Option<Identity> {
        let place = self.remark.place?;
        let inlining = self.routine.trees.iter().filter(|tree| tree.width == Width::Bodies);
        let mut pending = inlining.flat_map(|tree| &tree.roots).collect_vec();
        let (mut seen, mut best) = (HashSet::default(), None);
        while let Some(frame) = pending.pop().filter(|_| seen.len() < FRAMES_SEARCHED) {
            let unseen = frame.branches.iter().map(|branch| &branch.frame);
            pending.extend(unseen.filter(|frame| seen.insert(Arc::as_ptr(frame))));
            let (Some(start), Some(identity)) = (frame.place, frame.subject.routine()) else {
                continue;
            };
            // A lambda starts inside its function, and may have ended before the line.
            let is_lambda = || {
                let name = report.names.qualified(identity.symbol);
                identity != self.routine.identity
                    && ["{lambda", "{closure", "::$_"].iter().any(|mark| name.contains(mark))
            };
            if start.file == place.file && start.line <= place.line && !is_lambda() {
                best = best.max(Some((start.line, identity == self.routine.identity, identity)));
            }
        }
        best.map(|(.., identity)| identity)
    }

    /// Lines from the start of the routine. The function that the code is written in is nearest.
    fn distance(&self) -> u32 {
        match (self.routine.place, self.remark.place) {
            (Some(start), Some(place)) if start.file == place.file && start.line <= place.line => {
                place.line - start.line
            }
            _ => u32::MAX,
        }
    }
}

/// The hottest copy's count, and that in words.
pub fn hotness(copies: &[Copy]) -> (Option<Amount>, Option<String>) {
    let weight = copies.iter().filter_map(|copy| copy.remark.hotness).max().map(Amount::count);
    let figure = weight.map(|runs| match runs.value {
        0.0 => "never ran".to_owned(),
        1.0 => "ran once".to_owned(),
        _ => format!("ran {runs} times"),
    });
    (weight, figure)
}

pub fn other_holders(copies: &[Copy]) -> Vec<RoutineId> {
    copies.iter().map(|copy| copy.id).unique().skip(1).collect()
}

/// Names the other routines that hold a copy, if there are any.
pub fn elsewhere(copies: &[Copy], report: &Report) -> Option<Phrase> {
    let identities = copies.iter().map(|copy| copy.routine.identity);
    let others =
        identities.unique_by(|identity| report.names.short(identity.symbol)).skip(1).collect_vec();
    let mentions = others.iter().map(|identity| report.mention(*identity));
    (!others.is_empty()).then(|| Phrase::new("The same goes for its copies in ").list(mentions))
}
