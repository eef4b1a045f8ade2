//! One row of the table of readers.

use std::io;
use std::path::Path;

use super::head::{Head, Recognition};
use super::llvm::Pieces;
use super::wasm::Joins;
use crate::discover::{Candidate, NameMatch, Origin, is_in_dsym};
use crate::model::{Format, Problem, Unit};

pub struct Reader {
    /// What it reads. Only a log may turn out to be one of several formats.
    pub formats: &'static [Format],
    /// Raise it when the same file starts to give other routines, remarks or figures. What it reads
    /// is then not compared with an earlier baseline. `tests/suite/upgrades.rs` notices the need.
    pub revision: u32,
    /// The files that the crawl offers. Any reader may then recognise them.
    pub names: &'static [Name],
    /// `None` leaves the file to the next reader.
    pub recognise: fn(&Head) -> Option<Recognition>,
    pub read: Read,
}

/// A pattern for a file's name, without any `.gz`.
pub enum Name {
    /// A part that only compilers put in the names of their records.
    Containing(&'static str),
    /// An ending that other files have too.
    Ending(&'static str),
    InDsym,
    /// An object, a library, or a file of GPU code.
    Built,
}

impl Name {
    pub fn matches(&self, name: &str, path: &Path) -> Option<NameMatch> {
        match self {
            Name::Containing(part) => name.contains(part).then_some(NameMatch::Records),
            Name::Ending(ending) => name.ends_with(ending).then_some(NameMatch::Possible),
            Name::InDsym => is_in_dsym(path).then_some(NameMatch::Possible),
            Name::Built => super::gpu::binary::has_name(name).then_some(NameMatch::Possible),
        }
    }
}

#[derive(Clone, Copy)]
pub enum Read {
    /// One thread reads the file. This is the usual way.
    Whole(fn(&Candidate, &Origin) -> io::Result<Unit>),
    /// The same, knowing which of V8's files of hints belongs to which module.
    WithHints(fn(&Candidate, &Joins, &Origin) -> io::Result<Unit>),
    /// LLVM's records are cut into pieces, which all threads scan. It also takes the settings' `focus`.
    InPieces(fn(&Candidate, Option<&str>) -> Result<Pieces, Problem>),
    /// Its remarks wait until the record files have been read, since they may repeat those.
    Log,
}
