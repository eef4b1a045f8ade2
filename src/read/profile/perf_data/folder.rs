//! What `perf record --threads` writes: a folder with the header in `data`, and the records that each
//! of perf's threads took in `data.0`, `data.1` and so on.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

const HEADER_FILE: &str = "data";

/// The file to start from, for a path that may be such a folder.
pub fn first_file(path: &Path) -> PathBuf {
    let inside = path.join(HEADER_FILE);
    if inside.is_file() { inside } else { path.to_owned() }
}

/// In the order of their numbers.
pub fn thread_files(header_file: &Path) -> io::Result<Vec<PathBuf>> {
    let folder = header_file.parent().filter(|folder| !folder.as_os_str().is_empty());
    let mut numbered = Vec::new();
    for entry in fs::read_dir(folder.unwrap_or(Path::new(".")))? {
        let path = entry?.path();
        let number = path.extension().and_then(|digits| digits.to_str()?.parse::<u32>().ok());
        if path.file_stem().is_some_and(|stem| stem == HEADER_FILE) && path.is_file() {
            numbered.extend(number.map(|number| (number, path)));
        }
    }
    numbered.sort();
    Ok(numbered.into_iter().map(|(_, path)| path).collect())
}
