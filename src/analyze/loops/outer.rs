//! Only an innermost loop's verdict matters, but GCC refuses the loops around it too. Its logs do not
//! say which those are, and since GCC 14 its records often do not either. The source does.

use std::ops::RangeInclusive;

use foldhash::HashMap;
use rayon::prelude::*;

use super::SourceLoop;
use crate::analyze::Program;
use crate::analyze::occurrence::{Occurrence, inlined_at};
use crate::model::{Language, Place, RoutineId, Toolchain};

/// Takes out the loops that were only refused, and whose bodies have the verdict of another loop.
pub fn take<'r>(loops: &mut Vec<SourceLoop<'r>>, program: &Program) -> Vec<SourceLoop<'r>> {
    let mut verdicts: HashMap<RoutineId, Vec<Place>> = HashMap::default();
    let copies = loops.iter().flat_map(|it| it.vectorized.iter().chain(&it.refused));
    for copy in copies.filter(|copy| Toolchain::of(copy.routine, None).is_gcc) {
        let places = copy.remark.place.into_iter().chain(inlined_at(copy.remark));
        verdicts.entry(copy.id).or_default().extend(places);
    }
    if verdicts.is_empty() {
        return Vec::new();
    }
    // An inner loop that became a call of `memset` or `memcpy` has no verdict.
    for (id, places) in &mut verdicts {
        let remarks = program.routine(*id).remarks.iter();
        let replaced = remarks.filter(|it| it.says_distributed());
        places.extend(replaced.filter_map(|remark| remark.place));
    }
    verdicts.values_mut().for_each(|places| places.sort_unstable());

    let is_outer = |copy: &Occurrence| {
        let all = verdicts.get(&copy.id).filter(|all| all.len() > 1);
        copy.remark.place.zip(all).is_some_and(|(place, all)| holds_any(place, all, program))
    };
    let is_only_outer = |it: &SourceLoop| {
        it.vectorized.is_empty() && !it.refused.is_empty() && it.refused.iter().all(is_outer)
    };
    let outer;
    (outer, *loops) = std::mem::take(loops).into_par_iter().partition(is_only_outer);
    outer
}

/// Whether `head` is in a loop's head, and one of the `sorted` places is in that loop's body.
fn holds_any(head: Place, sorted: &[Place], program: &Program) -> bool {
    let Some(text) = program.text_of(head.file) else { return false };
    let on_lines = |lines: RangeInclusive<u32>| {
        let first = Place { line: *lines.start(), column: 0, ..head };
        let is_on_them =
            move |place: &&Place| place.file == head.file && lines.contains(&place.line);
        sorted[sorted.partition_point(|it| *it < first)..].iter().take_while(is_on_them)
    };
    if Language::of_file(&head.file) == Some(Language::Fortran) {
        return text.body_of_do(head.line).is_some_and(|body| on_lines(body).next().is_some());
    }
    let found = text.loop_around(head).filter(|it| !it.has_in_body(head));
    found.is_some_and(|found| on_lines(found.lines()).any(|place| found.has_in_body(*place)))
}
