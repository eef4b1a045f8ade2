//! Changes to a source, and the patch that makes them.

use std::ops::Range;

use itertools::Itertools;

use super::SourceFile;

const BYTE_ORDER_MARK: char = '\u{feff}';

/// Puts `text` in place of some bytes of a file.
#[derive(Clone, PartialEq)]
pub struct Edit {
    pub range: Range<usize>,
    pub text: String,
}

impl Edit {
    pub fn insert(offset: usize, text: String) -> Self {
        Edit { range: offset..offset, text }
    }

    /// Edits that only touch each other count too.
    pub fn overlaps(&self, other: &Edit) -> bool {
        self.range.start <= other.range.end && other.range.start <= self.range.end
    }
}

impl SourceFile {
    /// Puts a line above the code at `offset`, indented as that is. `None` if other code comes first
    /// on its line.
    pub fn line_above(&self, offset: usize, text: &str) -> Option<Edit> {
        let line = self.line_range(self.line_at(offset))?;
        let before = self.text(line.start..offset);
        let indent = before.trim_start_matches(BYTE_ORDER_MARK);
        let ending = if self.bytes[line].ends_with(b"\r") { "\r\n" } else { "\n" };
        indent.trim().is_empty().then(|| Edit::insert(offset, format!("{text}{ending}{indent}")))
    }

    /// None of the edits may overlap another.
    pub fn edited(&self, edits: &[Edit]) -> Vec<u8> {
        let mut bytes = self.bytes.clone();
        for edit in edits.iter().sorted_by_key(|edit| edit.range.start).rev() {
            bytes.splice(edit.range.clone(), edit.text.bytes());
        }
        bytes
    }
}

/// A unified diff of one file, which may be missing before or after. Bytes that are not UTF-8 are
/// replaced in it.
pub fn patch(path: &str, before: Option<&[u8]>, after: Option<&[u8]>) -> String {
    let [old, new] =
        [before, after].map(|bytes| String::from_utf8_lossy(bytes.unwrap_or_default()));
    let format = diffy::PatchFormatter::new().suppress_blank_empty(false);
    let diff = format.fmt_patch(&diffy::create_patch(&old, &new)).to_string();
    let hunks = &diff[diff.find("@@").unwrap_or(diff.len())..];
    // A tab tells Git where a name with spaces ends.
    let end = if path.contains(' ') { "\t" } else { "" };
    let name = |side: char, text: Option<&[u8]>| match text {
        Some(_) => format!("{side}/{path}{end}"),
        None => "/dev/null".to_owned(),
    };
    format!("--- {}\n+++ {}\n{hunks}", name('a', before), name('b', after))
}
