//! `perfsite.collected.json`, the manifest of `perfsite collect`. It is one JSON object, and these
//! types are its format. Its paths start at its own folder, so it can move with the project.

use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use ustr::Ustr;

use super::heading::Heading;
use crate::model::{FileState, ManifestEntry, OrderedSet};
use crate::support::{paths, text};

pub const FILE_NAME: &str = "perfsite.collected.json";
const MARK: &str = "perfsite-collected";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Document {
    format: String,
    version: u32,
    /// Each path with its 64-bit XXH3, in hex. The entries have indices into this. The digest is of a
    /// record file's bytes, an object's machine code, or a source's bytes without carriage returns.
    files: Vec<(String, String)>,
    entries: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    records: usize,
    directory: String,
    object: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    program: Option<usize>,
    source: Option<usize>,
    headers: Vec<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    compiler: Option<Ustr>,
    #[serde(skip_serializing_if = "Option::is_none")]
    flags: Option<Vec<Ustr>>,
    /// The only absolute path.
    #[serde(skip_serializing_if = "Option::is_none")]
    compiled_as: Option<Ustr>,
}

#[derive(Debug)]
pub enum Unusable {
    /// With the fault.
    Damaged(String),
    OfLaterRelease,
}

impl Unusable {
    /// The fault and the way out.
    pub fn reason(&self) -> String {
        match self {
            Unusable::Damaged(fault) => format!(
                "is damaged ({fault}), so stale records may go unnoticed; to make it again, build from clean with `perfsite collect`"
            ),
            Unusable::OfLaterRelease => "is of a later release; upgrade perfsite".to_owned(),
        }
    }
}

pub fn write(entries: &[ManifestEntry], folder: &Path, mut out: impl Write) -> io::Result<()> {
    let relative = |path: Ustr| paths::relative(Path::new(path.as_str()), folder);
    let mut files: OrderedSet<FileState> = OrderedSet::default();
    let mut index_of = |file: FileState| files.insert_full(file).0;
    let entries = entries.iter().map(|entry| Entry {
        records: index_of(entry.records),
        directory: relative(entry.directory),
        object: entry.object.map(&mut index_of),
        program: entry.program.map(&mut index_of),
        source: entry.source.map(&mut index_of),
        headers: entry.headers.iter().copied().map(&mut index_of).collect(),
        compiler: entry.compiler,
        flags: entry.flags.clone(),
        compiled_as: entry.compiled_as,
    });
    let entries = entries.collect();
    let files = files.iter().map(|file| (relative(file.path), format!("{:016x}", file.digest)));
    let document =
        Document { format: MARK.to_owned(), version: VERSION, files: files.collect(), entries };
    serde_json::to_writer(&mut out, &document)?;
    writeln!(out)
}

pub fn read(file: &Path) -> Result<Vec<ManifestEntry>, Unusable> {
    // serde's own message may quote the file, which could be a link to a private one.
    let damaged = |error: serde_json::Error| {
        Unusable::Damaged(format!("at line {}, column {}", error.line(), error.column()))
    };
    let json = text::read_to_string(file).map_err(|error| Unusable::Damaged(error.to_string()))?;
    let heading: Heading = serde_json::from_str(&json).map_err(damaged)?;
    if heading.format == MARK && heading.version > VERSION {
        return Err(Unusable::OfLaterRelease);
    }
    let document: Document = serde_json::from_str(&json).map_err(damaged)?;
    let folder = file.parent().unwrap_or(file);
    restore(&document, folder).ok_or(Unusable::Damaged("it has a bad index or digest".to_owned()))
}

fn restore(document: &Document, folder: &Path) -> Option<Vec<ManifestEntry>> {
    let absolute = |path: &str| Ustr::from(&paths::normalize(&folder.join(path)).to_string_lossy());
    let mut files = Vec::new();
    for (path, digest) in &document.files {
        files.push(FileState {
            path: absolute(path),
            digest: u64::from_str_radix(digest, 16).ok()?,
        });
    }
    let file = |index: &usize| files.get(*index).copied();
    let optional = |index: Option<usize>| index.map_or(Some(None), |index| file(&index).map(Some));
    let entries = document.entries.iter().map(|entry| {
        Some(ManifestEntry {
            records: file(&entry.records)?,
            directory: absolute(&entry.directory),
            object: optional(entry.object)?,
            program: optional(entry.program)?,
            source: optional(entry.source)?,
            headers: entry.headers.iter().map(file).collect::<Option<_>>()?,
            compiler: entry.compiler,
            flags: entry.flags.clone(),
            compiled_as: entry.compiled_as,
        })
    });
    entries.collect()
}
