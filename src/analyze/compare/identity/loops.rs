//! Pairs the source loops of two builds, whatever became of them and whichever routines hold them.

use std::hash::Hash;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use ustr::Ustr;

use super::path_end::path_end;
use super::renames::Renames;
use crate::analyze::compare::pairing::{Link, Matcher, Pairing};
use crate::analyze::compare::side::{Both, Side};
use crate::analyze::summary::{LoopEntry, Summary};
use crate::model::openmp;

pub fn pair(builds: Both<&Summary>, bodies: &Pairing, renames: &Renames) -> Pairing {
    // The loops of a function's OpenMP regions are its own, so they keep their order among the others.
    let host = |entry: &LoopEntry| Ustr::from(openmp::without_region(&entry.function));
    let functions: Both<Vec<Ustr>> = Both::of(|side| {
        builds[side].loops.iter().map(|entry| renames.canonical(side, host(entry))).collect()
    });
    let loops = Both::of(|side| Loop::all(side, &builds[side].loops, &functions, bodies));
    let mut matcher = Matcher::new(&loops, |it| it.entry.place);
    matcher.by(Loop::unchanged);
    matcher.by(Loop::in_the_same_position);
    matcher.by(Loop::unmoved_with_the_same_verdict);
    matcher.by_nearest(Loop::with_the_same_verdict, |it| it.entry.lines_in.unwrap_or(0));
    matcher.by(Loop::with_other_obstacles);
    matcher.by_if(Loop::in_any_function, |before, after| {
        may_have_moved(before, after) || is_behind_a_call(Both { before, after }, builds, bodies)
    });
    matcher.by_if(Loop::rewritten_and_still_scalar, shares_a_holder);
    matcher.by_if(Loop::with_another_verdict, shares_a_holder);
    matcher.finish()
}

/// A loop cannot have moved out of a file that was not compiled again.
pub fn unpair_same_names(builds: Both<&Summary>, loops: &mut Pairing, rebuilt: &HashSet<Ustr>) {
    let file = |entry: &LoopEntry| entry.place.map(|place| path_end(place.file, 1));
    for (before, old) in builds.before.loops.iter().enumerate() {
        let Some(after) = loops.partner(Side::Before, before) else { continue };
        let mut inputs = old.copies.iter().map(|copy| builds.before.routines[copy.routine].input);
        if file(old) != file(&builds.after.loops[after])
            && !inputs.any(|input| rebuilt.contains(&input))
        {
            loops.unpair(before);
        }
    }
}

/// A loop may be taken out into a function of its own, or come with one that is inlined.
fn may_have_moved(before: &Loop, after: &Loop) -> bool {
    let is_in_one_file = before.file() == after.file();
    let may_be_renamed = before.is_name_unmatched && after.is_name_unmatched;
    shares_a_holder(before, after)
        || is_in_one_file && before.entry.is_from_library
        || may_be_renamed && (is_in_one_file || before.entry.lines_in == after.entry.lines_in)
}

/// Whether the routine that holds the loop in one build calls its holder in the other, and only there.
fn is_behind_a_call(loops: Both<&Loop>, builds: Both<&Summary>, bodies: &Pairing) -> bool {
    Side::BOTH.into_iter().any(|side| {
        let (own, others) = (&builds[side].routines, &builds[side.other()].routines);
        let holders = |side: Side| loops[side].entry.copies.iter().map(|copy| copy.routine);
        holders(side).cartesian_product(holders(side.other())).any(|(holder, callee)| {
            let callee = others[callee].as_callee();
            let caller = bodies.partner(side, holder).map(|index| &others[index]);
            caller.is_some_and(|it| it.called.contains(&callee))
                && !own[holder].called.contains(&callee)
        })
    })
}

fn shares_a_holder(before: &Loop, after: &Loop) -> bool {
    before.holders.iter().any(|holder| after.holders.contains(holder))
}

/// A loop, with what the passes compare.
struct Loop<'s> {
    entry: &'s LoopEntry,
    function: Ustr,
    /// The other build has no loop in a function of this name.
    is_name_unmatched: bool,
    /// Its index among its function's loops, and how many those are.
    position: (usize, usize),
    holders: Vec<Link>,
}

impl<'s> Loop<'s> {
    fn all(
        side: Side,
        entries: &'s [LoopEntry],
        functions: &Both<Vec<Ustr>>,
        bodies: &Pairing,
    ) -> Vec<Self> {
        let others: HashSet<&Ustr> = functions[side.other()].iter().collect();
        let describe = |(entry, function): (&'s LoopEntry, &Ustr)| Loop {
            entry,
            function: *function,
            is_name_unmatched: !others.contains(function),
            position: (0, 0),
            holders: entry.copies.iter().map(|copy| bodies.link(side, copy.routine)).collect(),
        };
        let mut loops = entries.iter().zip(&functions[side]).map(describe).collect_vec();
        let mut siblings: HashMap<_, Vec<usize>> = HashMap::default();
        for index in (0..loops.len()).sorted_by_key(|index| entries[*index].place) {
            let file = entries[index].place.map(|place| place.file);
            siblings.entry((loops[index].function, file)).or_default().push(index);
        }
        for siblings in siblings.into_values() {
            for (index, sibling) in siblings.iter().enumerate() {
                loops[*sibling].position = (index, siblings.len());
            }
        }
        loops
    }

    fn file(&self) -> Option<&'static str> {
        self.entry.place.map(|place| path_end(place.file, 1))
    }

    fn verdict(&self) -> impl Hash + Eq {
        let entry = self.entry;
        (
            entry.is_from_library,
            entry.is_ever_vectorized(),
            entry.is_ever_refused(),
            &entry.obstacles,
        )
    }

    fn unchanged(&self) -> Option<impl Hash + Eq> {
        Some((self.function, self.file(), self.position, self.verdict(), &self.holders))
    }

    /// If a function has as many loops as before, each is taken to have kept its place among them. So
    /// fixing the first loop and breaking the second is two changes, and not none. Several of a
    /// library's loops may have one place in the user's code, and so no order.
    fn in_the_same_position(&self) -> Option<impl Hash + Eq> {
        let is_parallel = openmp::is_region(&self.entry.function);
        (!self.entry.is_from_library).then_some((
            self.function,
            self.file(),
            self.position,
            is_parallel,
        ))
    }

    fn unmoved_with_the_same_verdict(&self) -> Option<impl Hash + Eq> {
        Some((self.with_the_same_verdict(), self.entry.lines_in, self.entry.column()))
    }

    fn with_the_same_verdict(&self) -> Option<impl Hash + Eq> {
        Some((self.function, self.verdict()))
    }

    fn with_other_obstacles(&self) -> Option<impl Hash + Eq> {
        Some((self.with_another_verdict(), self.entry.is_ever_refused()))
    }

    fn in_any_function(&self) -> Option<impl Hash + Eq> {
        Some((self.entry.is_ever_refused(), self.entry.is_from_library, &self.entry.obstacles))
    }

    fn rewritten_and_still_scalar(&self) -> Option<impl Hash + Eq> {
        (self.entry.is_ever_refused() && !self.entry.is_ever_vectorized()).then_some(())
    }

    fn with_another_verdict(&self) -> Option<impl Hash + Eq> {
        Some((self.function, self.entry.is_from_library))
    }
}
