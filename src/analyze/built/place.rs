//! Chooses between the place of a loop's verdict and that of its machine code.
//!
//! Both can be wrong. GCC may put its verdict on any statement in or before the loop, even one of an
//! inlined helper. And a loop's own line may have no code.

use ustr::Ustr;

use super::join::Claim;
use super::sites::{Site, Trace};
use super::written::{loop_around, outer_loop_with};
use crate::analyze::Program;
use crate::model::Place;

/// A loop's place, and the function whose source has that place.
///
/// It is the verdict's, unless the machine code points into a loop that lies further in, or, with GCC,
/// nearer to the head of the same loop.
pub fn of(
    site: &Site,
    claim: Option<&Claim>,
    is_gcc: bool,
    program: &Program,
) -> (Place, Option<Ustr>) {
    let of_code = (in_code(site, program), site.written_in);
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
    if is_certain {
        return (said, function);
    }
    let (of_site, of_verdict) = (inwardness(site.place, site.depth), inwardness(said, depth));
    let is_nearer_to_head =
        is_gcc && of_site.is_some() && of_site == of_verdict && site.place < said;
    if of_site > of_verdict || is_nearer_to_head { of_code } else { (said, function) }
}

/// A compiler may copy an inner loop's first test into the loop around it. If that one has no test of
/// its own, as `for (;;)` has none, the copy is its topmost, and most of its code lies elsewhere.
fn in_code(site: &Site, program: &Program) -> Place {
    let outer =
        (!site.is_innermost).then(|| outer_loop_with(site.place, site.middle_line, program));
    outer.flatten().map_or(site.place, |line| Place { line, column: 0, ..site.place })
}
