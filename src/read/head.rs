//! The start of a file, by which a reader recognises it.

use std::io::{self, Read};

use super::open;
use crate::discover::Candidate;
use crate::support::limits;

const TOO_LARGE: &str = "is larger than 1 GiB, and was skipped; split it, or exclude it";
const LONE_RETURNS: &str =
    "ends its lines with carriage returns alone, and was skipped; save it with LF or CRLF";
pub const NOT_TEXT: &str =
    "is not text in UTF-8, and was skipped; if it is UTF-16, save it with a byte-order mark";

pub struct Head<'c> {
    pub file: &'c Candidate,
    /// The file's path without any `.gz`.
    pub name: &'c str,
    /// Its first bytes, unpacked and decoded.
    pub text: String,
}

/// What a reader makes of a file that looks like its format.
pub enum Recognition {
    Ours,
    /// It is of that kind, but holds nothing for a report.
    Foreign,
    /// These two hold the cause and the way out.
    Unsupported(&'static str),
    Damaged(&'static str),
}

impl<'c> Head<'c> {
    pub fn of(file: &'c Candidate) -> io::Result<Self> {
        let mut bytes = Vec::with_capacity(limits::SNIFF_BYTES);
        let outcome =
            open::text(&file.disk)?.take(limits::SNIFF_BYTES as u64).read_to_end(&mut bytes);
        // An archive that is cut still has a readable start, and its reader reports where it ends.
        // One that nothing marks as ours is not reported at all.
        let is_unrelated_archive = file.path.ends_with(".gz") && !file.is_expected();
        if bytes.is_empty() && !is_unrelated_archive {
            outcome?;
        }
        let text = String::from_utf8_lossy(&bytes).into_owned();
        Ok(Head { file, name: file.path.trim_end_matches(".gz"), text })
    }

    pub fn first_line(&self) -> &str {
        self.text.trim_start().lines().next().unwrap_or("")
    }

    /// For a format that is held in memory whole.
    pub fn too_large(&self) -> Option<Recognition> {
        (self.file.bytes > limits::MODULE_BYTES as u64).then_some(Recognition::Damaged(TOO_LARGE))
    }

    /// For a format whose lines must end in line feeds.
    pub fn lone_returns(&self) -> Option<Recognition> {
        let text = &self.text;
        let has_them = !text.contains('\n') && text.contains('\r') && text.contains([':', '=']);
        has_them.then_some(Recognition::Damaged(LONE_RETURNS))
    }
}
