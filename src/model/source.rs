//! Source files and places in them.

use std::cmp::Ordering;
use std::path::{Path, PathBuf};

use ustr::Ustr;

use crate::support::paths;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    /// A [`Source::path`].
    pub file: Ustr,
    /// From 1. A routine or an argument may have 0: its file is known and its line is not.
    pub line: u32,
    /// From 1, in bytes (rustc: characters). 0 means the whole line.
    pub column: u32,
}

impl Place {
    /// `a.c:12` for `src/a.c:12:3`.
    pub fn short(self) -> String {
        format!("{}:{}", paths::file_name(&self.file), self.line)
    }

    /// Records and debug information spell a library's path in different ways, so only the
    /// names of the files are compared.
    pub fn is_in_file_of(self, other: Place) -> bool {
        self.file == other.file || paths::file_name(&self.file) == paths::file_name(&other.file)
    }

    pub fn is_on_line_of(self, other: Place) -> bool {
        self.line == other.line && self.is_in_file_of(other)
    }
}

/// By file, line and column. Places are mostly compared within one file, whose name is then not read.
impl Ord for Place {
    fn cmp(&self, other: &Self) -> Ordering {
        let files =
            if self.file == other.file { Ordering::Equal } else { self.file.cmp(&other.file) };
        files.then((self.line, self.column).cmp(&(other.line, other.column)))
    }
}

impl PartialOrd for Place {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Place { file, line: 0, .. } => out.write_str(file),
            Place { file, line, column: 0 } => write!(out, "{file}:{line}"),
            Place { file, line, column } => write!(out, "{file}:{line}:{column}"),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Source {
    /// With `/`, and relative to the project where it can be.
    pub path: Ustr,
    pub availability: Availability,
    /// Part of a toolchain or a dependency, so the user cannot edit it.
    pub library: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Availability {
    /// On disk under a source root, so its text may be published.
    Found(PathBuf),
    /// On disk outside every source root.
    Withheld(PathBuf),
    /// Under a source root but never published, for the reason given.
    Refused(&'static str),
    Missing {
        looked_in: Vec<Ustr>,
        /// A `FROM=TO` that would find a file of this name.
        path_map: Option<String>,
    },
}

impl Availability {
    /// The file, if its text may be published.
    pub fn found(&self) -> Option<&Path> {
        match self {
            Availability::Found(disk) => Some(disk),
            _ => None,
        }
    }

    /// A sort key with the most useful first. The other fields break ties, for a stable result.
    pub fn preference(&self) -> impl Ord {
        match self {
            Availability::Found(disk) => (0, Some(disk), "", None),
            Availability::Withheld(disk) => (1, Some(disk), "", None),
            Availability::Refused(reason) => (2, None, *reason, None),
            Availability::Missing { looked_in, path_map } => {
                (3, None, "", Some((looked_in, path_map)))
            }
        }
    }
}
