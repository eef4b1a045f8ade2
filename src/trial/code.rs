//! Tells whether two builds made the same machine code.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::SystemTime;

use object::{Object, ObjectKind, ObjectSection, SectionKind};
use walkdir::{DirEntry, WalkDir};
use xxhash_rust::xxh3::Xxh3;

pub struct Programs {
    /// Of the code of each executable and shared library. Data is left out, since it holds line
    /// numbers and dates.
    pub digests: BTreeSet<u64>,
    pub last_written: Option<SystemTime>,
}

impl Programs {
    pub fn under(folder: &Path) -> Self {
        let may_be_program = |entry: &DirEntry| {
            let is_executable =
                entry.path().metadata().is_ok_and(|it| it.permissions().mode() & 0o111 != 0);
            entry.file_type().is_file()
                && (is_executable || entry.file_name().to_string_lossy().contains(".so"))
        };
        let mut programs = Programs { digests: BTreeSet::new(), last_written: None };
        for file in WalkDir::new(folder).into_iter().flatten().filter(may_be_program) {
            if let Some(digest) = digest(file.path()) {
                programs.digests.insert(digest);
                let written = file.path().metadata().ok().and_then(|it| it.modified().ok());
                programs.last_written = programs.last_written.max(written);
            }
        }
        programs
    }
}

fn digest(file: &Path) -> Option<u64> {
    let bytes = std::fs::read(file).ok()?;
    let program =
        object::File::parse(&*bytes).ok().filter(|it| it.kind() != ObjectKind::Relocatable)?;
    let mut hasher = Xxh3::new();
    for section in program.sections().filter(|section| section.kind() == SectionKind::Text) {
        hasher.update(section.data().ok()?);
    }
    Some(hasher.digest())
}
