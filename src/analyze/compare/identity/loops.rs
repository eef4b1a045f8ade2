//! Pairs the source loops of two builds, whatever became of them and whichever routines hold them.

use std::hash::Hash;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use ustr::Ustr;

use super::path_end::path_end;
use super::renames::Renames;
use crate::analyze::compare::entries::NthLoop;
use crate::analyze::compare::loop_entry::LoopEntry;
use crate::analyze::compare::pairing::{Link, Matcher, Pairing};
use crate::analyze::compare::side::{Both, Side};
use crate::analyze::compare::summary::Summary;

pub fn pair(entries: Both<&[LoopEntry]>, bodies: &Pairing, renames: &Renames) -> Pairing {
    let mut loops = Both::of(|side| Loop::all(side, entries[side], bodies, renames));
    for side in [Side::Before, Side::After] {
        let others: HashSet<String> =
            loops[side.other()].iter().map(|it| it.function.clone()).collect();
        loops[side].iter_mut().for_each(|it| it.is_name_lone = !others.contains(&it.function));
    }
    let mut matcher = Matcher::new(&loops, |it| it.entry.place);
    matcher.by(Loop::unchanged);
    matcher.by(Loop::of_a_library_with_the_same_verdict);
    // If a function has as many loops as before, each is taken to have kept its place among them.
    // So fixing the first loop and breaking the second is two changes, and not none.
    matcher.by(Loop::in_the_same_position);
    matcher.by(Loop::unmoved_with_the_same_verdict);
    matcher.by(Loop::with_the_same_verdict);
    matcher.by(Loop::unmoved);
    matcher.by(Loop::with_other_obstacles);
    matcher.by_if(Loop::alone_in_any_file, shares_a_holder);
    matcher.by(Loop::in_a_renamed_function);
    matcher.by_if(Loop::in_any_function, may_have_moved);
    matcher.by_if(Loop::rewritten_and_still_scalar, shares_a_holder);
    matcher.finish()
}

/// A loop cannot have moved out of a file that was not compiled again.
pub fn part_namesakes(
    entries: Both<&[LoopEntry]>,
    baseline: &Summary,
    loops: &mut Pairing,
    rebuilt: &HashSet<Ustr>,
) {
    let file = |entry: &LoopEntry| entry.place.map(|place| path_end(place.file, 1));
    for (before, old) in entries.before.iter().enumerate() {
        let Some(after) = loops.partner(Side::Before, before) else { continue };
        let mut inputs = old.copies.iter().map(|copy| baseline.routines[copy.routine].input);
        if file(old) != file(&entries.after[after]) && !inputs.any(|input| rebuilt.contains(&input))
        {
            loops.part(before);
        }
    }
}

/// A loop may be taken out into a function of its own, or come with one that is inlined.
fn may_have_moved(before: &Loop, after: &Loop) -> bool {
    let is_in_one_file = before.file() == after.file();
    shares_a_holder(before, after)
        || is_in_one_file && before.entry.is_from_library
        || is_in_one_file && before.is_name_lone && after.is_name_lone
}

fn shares_a_holder(before: &Loop, after: &Loop) -> bool {
    before.holders.iter().any(|holder| after.holders.contains(holder))
}

/// A loop, with what the passes compare.
struct Loop<'s> {
    entry: &'s LoopEntry,
    function: String,
    /// The other build has no loop in a function of this name.
    is_name_lone: bool,
    nth: NthLoop,
    holders: Vec<Link>,
}

impl<'s> Loop<'s> {
    fn all(side: Side, entries: &'s [LoopEntry], bodies: &Pairing, renames: &Renames) -> Vec<Self> {
        let describe = |entry: &'s LoopEntry| Loop {
            entry,
            function: renames.lasting(side, &entry.function),
            is_name_lone: false,
            nth: NthLoop { index: 0, of: 0 },
            holders: entry.copies.iter().map(|copy| bodies.link(side, copy.routine)).collect(),
        };
        let mut loops = entries.iter().map(describe).collect_vec();
        let mut siblings: HashMap<_, Vec<usize>> = HashMap::default();
        for index in (0..loops.len()).sorted_by_key(|index| entries[*index].place) {
            let file = entries[index].place.map(|place| place.file);
            siblings.entry((loops[index].function.clone(), file)).or_default().push(index);
        }
        for siblings in siblings.into_values() {
            for (index, sibling) in siblings.iter().enumerate() {
                loops[*sibling].nth = NthLoop { index, of: siblings.len() };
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
        Some((self.in_the_same_position(), self.verdict(), &self.holders))
    }

    /// Several of a library's loops may have one place in the user's code, and so no order.
    fn of_a_library_with_the_same_verdict(&self) -> Option<impl Hash + Eq> {
        self.entry.is_from_library.then(|| self.with_the_same_verdict())
    }

    fn in_the_same_position(&self) -> Option<impl Hash + Eq> {
        Some((&self.function, self.file(), self.nth, self.entry.is_from_library))
    }

    fn unmoved_with_the_same_verdict(&self) -> Option<impl Hash + Eq> {
        Some((self.unmoved()?, self.verdict()))
    }

    fn with_the_same_verdict(&self) -> Option<impl Hash + Eq> {
        Some((&self.function, self.verdict()))
    }

    fn unmoved(&self) -> Option<impl Hash + Eq> {
        let entry = self.entry;
        (!entry.is_from_library).then_some((&self.function, entry.lines_in, entry.column()))
    }

    fn with_other_obstacles(&self) -> Option<impl Hash + Eq> {
        Some((&self.function, self.entry.is_from_library, self.entry.is_ever_refused()))
    }

    /// A function's only loop, which may have moved to another file and got another verdict at once.
    fn alone_in_any_file(&self) -> Option<impl Hash + Eq> {
        (self.nth.of == 1 && !self.entry.is_from_library).then_some(&self.function)
    }

    fn in_a_renamed_function(&self) -> Option<impl Hash + Eq> {
        self.is_name_lone.then(|| (self.nth, self.entry.lines_in, self.verdict()))
    }

    fn rewritten_and_still_scalar(&self) -> Option<impl Hash + Eq> {
        (self.entry.is_ever_refused() && !self.entry.is_ever_vectorized()).then_some(())
    }

    fn in_any_function(&self) -> Option<impl Hash + Eq> {
        Some((self.entry.is_ever_refused(), self.entry.is_from_library, &self.entry.obstacles))
    }
}
