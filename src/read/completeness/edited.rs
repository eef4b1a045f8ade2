//! A source that has changed since its records were written.

use std::cell::LazyCell;
use std::fs::File;

use itertools::Itertools;
use md5::{Digest, Md5};
use ustr::Ustr;

use super::{Compile, has_ending, is_compiled_source, modified};
use crate::read::binary::ObjectFile;
use crate::read::open;
use crate::support::paths;

const OTHER_SOURCES: [&str; 8] = ["h", "hh", "hpp", "hxx", "cuh", "inl", "inc", "rs"];
/// In a file that has not changed, a macro or a `#line` may put this share of places off a token.
const STRAY_SHARE: f64 = 0.05;

pub fn reason(compile: &Compile) -> Option<String> {
    // Records alone may come from any other version of the sources, and on purpose.
    if compile.object.is_none() && !compile.origin.is_of_cargo_workspace() {
        return None;
    }
    let recorded = modified(compile.records)?;
    let digests = LazyCell::new(|| {
        let object = compile.object.as_deref().and_then(ObjectFile::read);
        object.and_then(|object| object.compiled_from()).unwrap_or_default().digests
    });
    let newer = compile.found_sources().filter(|(_, disk)| modified(disk) >= Some(recorded));
    let mut edited = newer.filter(|(file, disk)| {
        let Ok(text) = File::open(disk).and_then(open::read_whole) else { return false };
        match digests.get(paths::file_name(file)) {
            Some(digests) => !has_digest(&text, digests),
            None => has_moved_code(compile, *file, &text),
        }
    });
    let (file, _) = edited.next()?;
    Some(format!("is stale: {file} was edited after it was written; build again"))
}

/// A checkout on another system may differ in its line endings alone.
fn has_digest(text: &[u8], digests: &[[u8; 16]]) -> bool {
    let matches = |text: &[u8]| digests.contains(&Md5::digest(text).into());
    matches(text) || matches(&text.iter().copied().filter(|byte| *byte != b'\r').collect_vec())
}

/// Whether the records point at places where no token is.
fn has_moved_code(compile: &Compile, file: Ustr, text: &[u8]) -> bool {
    let is_known_language = is_compiled_source(&file) || has_ending(&file, &OTHER_SOURCES);
    // rustc counts columns in characters, and a compiler may have read another encoding.
    let lines = text.split(|byte| *byte == b'\n').collect_vec();
    let is_plain = |line: &[u8]| line.is_ascii() && !line.contains(&0);
    let has_own_numbers = lines.iter().any(|line| line.starts_with(b"#line"));
    if !is_known_language || has_own_numbers || text.contains(&0) {
        return false;
    }
    // rustc writes `src/lib.rs` for every crate, so only a function's own calls are surely in this one.
    let is_rust = file.ends_with(".rs");
    let routines = compile.unit.routines.iter().filter(|routine| {
        !is_rust || compile.origin.is_of_compiled_crate(&routine.identity.symbol)
    });
    let remarks = routines.flat_map(|routine| &routine.remarks);
    let remarks = remarks.filter(|remark| !is_rust || remark.inlines_a_direct_call());
    let places = remarks.filter_map(|remark| remark.place).filter(|place| place.file == file);
    // rustc gives column 1 for a function, however far it is indented.
    let places = places.filter(|place| place.line > 0 && place.column > 1).unique().collect_vec();
    let strays = places.iter().filter(|place| {
        let line = lines.get(place.line as usize - 1);
        line.is_none_or(|line| is_plain(line) && !is_at_token(line, place.column as usize - 1))
    });
    strays.count() as f64 > STRAY_SHARE * places.len() as f64
}

/// rustc puts what happens at the end of a scope just after its last token.
fn is_at_token(line: &[u8], index: usize) -> bool {
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let previous = index.checked_sub(1).and_then(|previous| line.get(previous));
    match line.get(index).filter(|byte| !byte.is_ascii_whitespace()) {
        Some(byte) => !(is_in_word(byte) && previous.is_some_and(is_in_word)),
        None => previous.is_some_and(|byte| b"};,)".contains(byte)),
    }
}
