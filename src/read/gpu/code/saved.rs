//! The file beside a GPU binary in which `collect` keeps its code as text.
//!
//! After the first line, each text follows a line such as `@@ sass 1f2e3d4c5b6a7988`. The number is
//! the digest of one GPU's code in the binary, so a text of an earlier build is never used.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::model::Assembly;

const ENDING: &str = "perfsite-code";
const FIRST_LINE: &str = "perfsite-code 1";
const HEADING: &str = "\n@@ ";
const LAST_HEADING: &str = "end";

/// A language, and the digest of the code that the text is of.
pub type Key = (Assembly, u64);

pub fn key(assembly: Assembly, image: &[u8]) -> Key {
    (assembly, xxh3_64(image))
}

pub fn beside(binary: &Path) -> PathBuf {
    binary.with_added_extension(ENDING)
}

pub fn write<'t>(
    texts: impl Iterator<Item = (Key, &'t str)>,
    out: &mut impl Write,
) -> io::Result<()> {
    out.write_all(FIRST_LINE.as_bytes())?;
    for ((assembly, digest), text) in texts {
        write!(out, "{HEADING}{} {digest:016x}\n{text}", assembly.name())?;
    }
    writeln!(out, "{HEADING}{LAST_HEADING}")
}

/// `None` if the file is cut short, or is of another version.
pub fn texts(file: &str) -> Option<HashMap<Key, &str>> {
    let (start, end) = file.rsplit_once(HEADING)?;
    let mut parts = start.split(HEADING);
    let is_whole = parts.next()?.trim_end() == FIRST_LINE && end.trim_end() == LAST_HEADING;
    let texts = parts.map(|part| {
        let (heading, text) = part.split_once('\n')?;
        let (name, digest) = heading.trim_end().split_once(' ')?;
        let assembly = Assembly::ALL.into_iter().find(|assembly| assembly.name() == name)?;
        Some(((assembly, u64::from_str_radix(digest, 16).ok()?), text))
    });
    is_whole.then(|| texts.collect())?
}
