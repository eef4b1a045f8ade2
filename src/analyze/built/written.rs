//! Where the source has a loop of machine code.
//!
//! Both witnesses can be wrong. GCC may put its verdict on any statement in or before the loop, even
//! one of an inlined helper. And an instruction without a line gets that of the one before it.

use std::ops::RangeInclusive;

use ustr::Ustr;

use super::join::Claim;
use super::sites::{Site, Trace};
use crate::analyze::Program;
use crate::model::Place;

/// The lines of the innermost loop around a place of the user's. `None` if the source shows none.
fn loop_around(place: Place, program: &Program) -> Option<RangeInclusive<u32>> {
    let text = program.text_of(place.file).filter(|_| !program.is_library(place))?;
    Some(text.loop_around(place)?.lines())
}

/// The lines of the outermost loop around a place of the user's.
pub fn nest_around(place: Place, program: &Program) -> Option<RangeInclusive<u32>> {
    let text = program.text_of(place.file).filter(|_| !program.is_library(place))?;
    Some(text.outermost_loop_around(place)?.lines())
}

/// False if the source shows that the loop or the function around `place` ends before `line`.
pub fn may_reach(place: Place, line: u32, program: &Program) -> bool {
    let Some(text) = program.text_of(place.file) else { return true };
    let around = text.loop_around(place).or_else(|| text.function_around(place));
    around.is_none_or(|code| code.lines().contains(&line))
}

/// A loop's place, and the function whose source has that place.
///
/// It is the verdict's, unless the machine code points into a loop that lies further in.
pub fn place(site: &Site, claim: Option<&Claim>, program: &Program) -> (Place, Option<Ustr>) {
    let of_code = (site.place, site.written_in);
    let Some(said) = claim.filter(|claim| !claim.is_library).map(|claim| claim.place) else {
        return of_code;
    };
    let trace = site.traces_on_line_of(said).max_by_key(|it| (it.is_control, it.depth));
    let (depth, function) = trace
        .map_or((site.depth, site.written_in), |&Trace { depth, function, .. }| (depth, function));

    let has_keyword = || program.text_of(said.file).is_some_and(|it| it.has_loop_keyword_at(said));
    let is_certain = depth == site.depth && (said.is_on_line_of(site.place) || has_keyword());
    let inwardness =
        |place, depth| loop_around(place, program).map(|lines| (depth, *lines.start()));
    if !is_certain && inwardness(site.place, site.depth) > inwardness(said, depth) {
        of_code
    } else {
        (said, function)
    }
}
