//! Tells whether two builds made the same machine code.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use object::{Object, ObjectKind, ObjectSection, ObjectSegment, ReadCache, SectionKind};
use walkdir::{DirEntry, WalkDir};
use xxhash_rust::xxh3::Xxh3;

#[derive(Default)]
pub struct Programs {
    /// Of the code of each executable and shared library. Data is left out, since it holds line
    /// numbers and dates.
    pub digests: BTreeSet<u64>,
    pub files: Vec<PathBuf>,
    /// Their code and data. Copies of one program count once.
    pub bytes: u64,
    pub last_written: Option<SystemTime>,
    /// The same for object files.
    pub last_compiled: Option<SystemTime>,
    pub has_cmake_cache: bool,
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
        // CMake's tests of the compiler are programs too, and so are Cargo's build scripts.
        let is_probe = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            let starts = ["CompilerId", "CMakeDetermine", "build-script-", "build_script_"];
            starts.iter().any(|start| name.starts_with(start))
        };
        for file in
            WalkDir::new(folder).into_iter().filter_entry(|entry| !is_probe(entry)).flatten()
        {
            let written = || file.path().metadata().ok().and_then(|it| it.modified().ok());
            programs.has_cmake_cache |= file.file_name() == "CMakeCache.txt";
            if file.path().extension().is_some_and(|ending| ending == "o") {
                programs.last_compiled = programs.last_compiled.max(written());
            } else if let Some((digest, bytes)) =
                may_be_program(&file).then(|| digest(file.path())).flatten()
            {
                if programs.digests.insert(digest) {
                    programs.bytes = programs.bytes.saturating_add(bytes);
                }
                programs.files.push(file.path().to_owned());
                programs.last_written = programs.last_written.max(written());
            }
        }
        programs
    }
}

/// Also gives the bytes that are loaded from the file. Only the headers and the code are read, since a
/// file that looks like a program may be data.
fn digest(path: &Path) -> Option<(u64, u64)> {
    let mut file = File::open(path).ok()?;
    let headers = ReadCache::new(File::open(path).ok()?);
    let program =
        object::File::parse(&headers).ok().filter(|it| it.kind() != ObjectKind::Relocatable)?;
    let mut hasher = Xxh3::new();
    for section in program.sections().filter(|section| section.kind() == SectionKind::Text) {
        let (offset, length) = section.file_range()?;
        file.seek(SeekFrom::Start(offset)).ok()?;
        io::copy(&mut file.by_ref().take(length), &mut hasher).ok()?;
    }
    let loaded = program.segments().map(|segment| segment.file_range().1);
    Some((hasher.digest(), loaded.fold(0, u64::saturating_add)))
}
