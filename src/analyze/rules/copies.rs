//! One piece of source is compiled again in every function that it is inlined into, and in
//! every instantiation. A rule reports it once.

use std::cmp::Reverse;
use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashSet;
use itertools::Itertools;

use crate::analyze::Report;
use crate::model::{
    Amount, CallKind, Frame, Identity, OrderedMap, Phrase, Place, Remark, Routine, RoutineId,
    Subject, Width,
};
use crate::symbols;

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
            let owner = owner.map(|owner| (owner, remark.attempt));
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
        let mut best = None;
        for frame in inlining.flat_map(|tree| &tree.roots).flat_map(|root| below(root)) {
            let (Some(start), Some(identity)) = (frame.place, frame.subject.routine()) else {
                continue;
            };
            // A lambda starts inside its function, and may have ended before the line.
            let is_lambda = || {
                identity != self.routine.identity
                    && symbols::is_lambda(&report.names.qualified(identity.symbol))
            };
            if start.file == place.file && start.line <= place.line && !is_lambda() {
                best = best.max(Some((start.line, identity == self.routine.identity, identity)));
            }
        }
        best.map(|(.., identity)| identity)
    }

    /// For a remark in library code: the user's one call that brought that code in, if the
    /// records show just one.
    pub fn users_call(&self, report: &Report) -> Option<Place> {
        let holder = Subject::Routine(self.written_in(report)?);
        let inlining = self.routine.trees.iter().filter(|tree| tree.width == Width::Bodies);
        let branches = inlining.flat_map(|tree| &tree.roots).flat_map(|root| &root.branches);
        let callees = branches
            .map(|branch| &*branch.frame)
            .filter(|callee| below(callee).any(|frame| frame.subject == holder));
        let callees: HashSet<Subject> = callees.map(|callee| callee.subject).collect();
        let calls = self.routine.calls.iter().filter(|call| callees.contains(&call.callee));
        calls
            .filter_map(|call| call.site)
            .filter(|site| !report.is_library(*site))
            .unique()
            .exactly_one()
            .ok()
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

/// A frame and those under it, each once.
fn below(root: &Frame) -> impl Iterator<Item = &Frame> {
    let (mut pending, mut seen) = (vec![root], HashSet::default());
    let frames = std::iter::from_fn(move || {
        let frame = pending.pop()?;
        let children = frame.branches.iter().map(|branch| &branch.frame);
        pending
            .extend(children.filter(|child| seen.insert(Arc::as_ptr(child))).map(|child| &**child));
        Some(frame)
    });
    frames.take(FRAMES_SEARCHED)
}

/// The callee of the call that remains at `site`. All the calls of one macro share a place, and
/// then no record says which is meant.
pub fn only_callee_at(routine: &Routine, site: Option<Place>) -> Option<Identity> {
    let calls =
        routine.calls.iter().filter(|call| call.site == site && call.kind == CallKind::NotInlined);
    site.and(calls.filter_map(|call| call.callee.routine()).exactly_one().ok())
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
