//! Tells whether two builds made the same machine code.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::SystemTime;

use object::{Object, ObjectKind, ObjectSection, SectionKind};
use walkdir::{DirEntry, WalkDir};
use xxhash_rust::xxh3::Xxh3;

#[derive(Default)]
pub struct Programs {
    /// Of the code of each executable and shared library. Data is left out, since it holds line
    /// numbers and dates.
    pub digests: BTreeSet<u64>,
    pub last_written: Option<SystemTime>,
    /// The same for object files.
    pub last_compiled: Option<SystemTime>,
}

impl Programs {
    pub fn under(folder: &Path) -> Self {
        let may_be_program = |entry: &DirEntry| {
            let is_executable =
                entry.path().metadata().is_ok_and(|it| it.permissions().mode() & 0o111 != 0);
            entry.file_type().is_file()
                && (is_executable || entry.file_name().to_string_lossy().contains(".so"))
        };
        let mut programs = Programs::default();
        // CMake's tests of the compiler are programs too.
        let is_probe = |entry: &DirEntry| {
            entry.file_name().to_string_lossy().starts_with("CompilerId")
                || entry.file_name().to_string_lossy().starts_with("CMakeDetermine")
        };
        for file in
            WalkDir::new(folder).into_iter().filter_entry(|entry| !is_probe(entry)).flatten()
        {
            let written = || file.path().metadata().ok().and_then(|it| it.modified().ok());
            if file.path().extension().is_some_and(|ending| ending == "o") {
                programs.last_compiled = programs.last_compiled.max(written());
            } else if let Some(digest) =
                may_be_program(&file).then(|| digest(file.path())).flatten()
            {
                programs.digests.insert(digest);
                programs.last_written = programs.last_written.max(written());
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
