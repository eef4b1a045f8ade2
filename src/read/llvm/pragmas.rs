//! Finds the loops that a pragma keeps scalar. clang's records blame the cost model for those, in
//! the same words as for any other loop, so only the source tells.

use std::io::Read;
use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use regex::bytes::Regex;
use ustr::Ustr;

use crate::discover::Origin;
use crate::model::{Cause, Fact, Remark, Routine, Verdict, dialect};
use crate::read::open;
use crate::support::limits;

/// The pragma, with any blank lines, comments and further pragmas up to the line of its loop.
static SWITCH_OFF: LazyLock<Regex> = LazyLock::new(|| {
    let pragma = r"#[ \t]*pragma[ \t]+clang[ \t]+loop[^\n]*(?:vectorize *\( *disable|vectorize_width *\( *1 *\))[^\n]*\n";
    let filler = r"(?:[ \t\r]*(?:(?:#|//)[^\n]*)?\n)*";
    Regex::new(&format!("(?-u){pragma}{filler}")).expect("a pattern in perfsite's own source")
});

pub fn mark_switched_off(routines: &mut [Routine], origin: &Origin) {
    let mut by_file: HashMap<Ustr, HashSet<u32>> = HashMap::default();
    for routine in routines {
        for remark in &mut routine.remarks {
            if remark.fact == Fact::Verdict(Verdict::Refused(Cause::NoGain))
                && let Some(place) = remark.place
                && by_file
                    .entry(place.file)
                    .or_insert_with(|| switched_off(place.file, origin))
                    .contains(&place.line)
            {
                let Remark { kind, pass, message, attempt, count, hotness, .. } = remark.clone();
                let renamed =
                    Remark::new(kind, pass, dialect::SWITCHED_OFF.into(), Some(place), message);
                *remark = Remark { attempt, count, hotness, ..renamed };
                routine.formats = vec![dialect::LATER_SPELLINGS];
            }
        }
    }
}

/// The lines of a file's loops that have such a pragma. None if the file cannot be read.
fn switched_off(file: Ustr, origin: &Origin) -> HashSet<u32> {
    let mut text = Vec::new();
    if let Some(Ok(source)) = origin.on_disk(file).map(|disk| open::text(&disk)) {
        _ = source.take(limits::SOURCE_BYTES).read_to_end(&mut text);
    }
    let (mut line, mut counted) = (1, 0);
    let lines = SWITCH_OFF.find_iter(&text).map(|found| {
        line += memchr::memchr_iter(b'\n', &text[counted..found.end()]).count() as u32;
        counted = found.end();
        line
    });
    lines.collect()
}
