//! What the source shows of the loops around a place.

use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::analyze::Program;
use crate::model::Place;
use crate::source::SourceFile;

/// The lines of the innermost loop around a place of the user's. `None` if the source shows none.
pub fn loop_around(place: Place, program: &Program) -> Option<RangeInclusive<u32>> {
    let text = users_text(place, program)?;
    Some(text.loop_around(place)?.lines())
}

/// The lines of the outermost loop around a place of the user's.
pub fn nest_around(place: Place, program: &Program) -> Option<RangeInclusive<u32>> {
    let text = users_text(place, program)?;
    Some(text.loops_around(place).last()?.lines())
}

/// The first line of the innermost loop that holds both `place` and `line`. `None` if that is the very
/// loop around `place`.
pub fn outer_loop_with(place: Place, line: u32, program: &Program) -> Option<u32> {
    let text = users_text(place, program)?;
    let mut loops = text.loops_around(place).map(|code| code.lines()).enumerate();
    let (outwards, lines) = loops.find(|(_, lines)| lines.contains(&line))?;
    (outwards > 0).then_some(*lines.start())
}

/// False if the source shows that the loop or the function around `place` ends before `line`.
pub fn may_reach(place: Place, line: u32, program: &Program) -> bool {
    let Some(text) = program.text_of(place.file) else { return true };
    let around = text.loop_around(place).or_else(|| text.function_around(place));
    around.is_none_or(|code| code.lines().contains(&line))
}

fn users_text(place: Place, program: &Program) -> Option<Arc<SourceFile>> {
    program.text_of(place.file).filter(|_| !program.is_library(place))
}
