//! What `perfsite collect` built, so that a later run can tell whether the records still describe it.

use std::path::Path;

use ustr::Ustr;

use super::{Compilation, FlagSource, Flags};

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
    /// `None` if the build removed it.
    pub source: Option<FileState>,
    /// For Rust, the crate's other files.
    pub headers: Vec<FileState>,
    /// It is `None` for GCC, whose records name it.
    pub compiler: Option<Ustr>,
    pub flags: Option<Vec<Ustr>>,
    /// Where its root was at the compile. The records name that place, even in a copy.
    pub built_in: Option<Ustr>,
}

impl ManifestEntry {
    /// The nearest folder that holds the compiler's working directory and the source.
    pub fn root(&self) -> Option<&'static Path> {
        let source = self.source?.disk();
        Path::new(self.directory.as_str()).ancestors().find(|folder| source.starts_with(folder))
    }

    /// Where its root was and where it is, if that has been copied or moved with the source.
    pub fn moved_root(&self) -> Option<(&'static Path, &'static Path)> {
        let (then, now) = (Path::new(self.built_in?.as_str()), self.root()?);
        (then != now && self.source?.disk().is_file()).then_some((then, now))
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
