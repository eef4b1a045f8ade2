//! Which object file a record file was written beside.

use std::path::{Path, PathBuf};

const ENDINGS: [&str; 2] = ["o", "obj"];

/// The object's path without its extension. For `a.c.o`, clang writes `a.c.opt.yaml` and GCC
/// `a.c.c.opt-record.json.gz`.
pub fn stem_of(records: &Path) -> Option<PathBuf> {
    let name = records.file_name()?.to_str()?;
    let (stem, _) = match name.rsplit_once(".opt-record.") {
        Some((with_language, _)) => with_language.rsplit_once('.')?,
        None => name.rsplit_once(".opt.")?,
    };
    Some(records.with_file_name(stem))
}

/// `None` unless the object is there.
pub fn object_of(records: &Path) -> Option<PathBuf> {
    let stem = stem_of(records)?;
    ENDINGS.iter().map(|ending| stem.with_added_extension(ending)).find(|object| object.is_file())
}
