//! What `perfsite collect` built, so that a later run can tell whether the records still describe it.

use std::path::Path;

use ustr::Ustr;

use super::{Compilation, FlagSource, Flags};
use crate::support::paths;

/// A file as it was when the build ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileState {
    /// Absolute.
    pub path: Ustr,
    pub digest: u64,
}

/// One record file, and the compile that wrote it.
#[derive(Clone, Debug, PartialEq)]
pub struct ManifestEntry {
    pub records: FileState,
    /// The compiler's working directory.
    pub directory: Ustr,
    /// `None` if the compile linked too, or if the build removed the object.
    pub object: Option<FileState>,
    /// What the compile linked, if it did.
    pub program: Option<FileState>,
    /// `None` if the build removed it.
    pub source: Option<FileState>,
    /// For Rust, the crate's other files.
    pub headers: Vec<FileState>,
    /// It is `None` for GCC, whose records name it.
    pub compiler: Option<Ustr>,
    pub flags: Option<Vec<Ustr>>,
    /// The source's path at the compile, with the links that led to the project. The records name that
    /// place, even in a copy.
    pub compiled_as: Option<Ustr>,
}

impl ManifestEntry {
    /// The file with the machine code that the records describe.
    pub fn output(&self) -> Option<FileState> {
        self.object.or(self.program)
    }

    /// A folder as the compiler knew it, and where that is now, after a copy or without links.
    pub fn moved_folder(&self) -> Option<(&'static Path, &'static Path)> {
        let (then, now) = (Path::new(self.compiled_as?.as_str()), self.source?.disk());
        paths::moved_folder(then, now).filter(|_| now.is_file())
    }

    pub fn compilation(&self) -> Compilation {
        let flags = self.flags.clone().map(|list| Flags { list, source: FlagSource::Command });
        Compilation { compiler: self.compiler, flags }
    }
}

impl FileState {
    pub fn disk(&self) -> &'static Path {
        Path::new(self.path.as_str())
    }
}
