//! Adds a build's compiles to the manifest, with the digest of every file that they read or wrote.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;
use ustr::Ustr;

use super::job::{Job, absolute};
use crate::model::{FileState, ManifestEntry, OrderedSet, text_digest};
use crate::read::digests;
use crate::source::{Include, SourceFile};
use crate::stored::manifest::{self, Unusable};
use crate::support::{files, lock, paths};

/// Cargo leaves one of these in its target folder.
const TARGET_MARKS: [&str; 2] = ["CACHEDIR.TAG", ".rustc_info.json"];

/// Writes the manifest in `home`, and returns notes for the user. The records in a target folder of
/// Cargo's are listed there, since a new file in a package makes its build script run again.
pub fn update_all(home: &Path, jobs: &[Job]) -> Vec<String> {
    let is_target = |folder: &&Path| TARGET_MARKS.iter().any(|mark| folder.join(mark).exists());
    let by_home = jobs.iter().into_group_map_by(|job| {
        let mut above = job.records.ancestors().take_while(|folder| !home.starts_with(folder));
        above.find(is_target).map_or_else(|| home.to_owned(), paths::real)
    });
    // The build has done its work, so a failure here is only a note.
    let outcomes = by_home.iter().map(|(folder, jobs)| update(folder, entries(jobs, home)));
    outcomes.filter_map(|it| it.unwrap_or_else(|error| Some(format!("{error:#}")))).collect()
}

/// Returns a note if the earlier manifest could not be used.
fn update(home: &Path, fresh: Vec<ManifestEntry>) -> Result<Option<String>> {
    let file = home.join(manifest::FILE_NAME);
    let _lock = lock::folder(home);
    let (mut entries, note) = match file.exists().then(|| manifest::read(&file)) {
        None => (Vec::new(), None),
        Some(Ok(earlier)) => (earlier, None),
        Some(Err(Unusable::Damaged(_))) => {
            let note = "was damaged, and now lists only what this build compiled; build from clean to list the rest";
            (Vec::new(), Some(format!("{} {note}", manifest::FILE_NAME)))
        }
        Some(Err(later)) => return Ok(Some(format!("{} {}", manifest::FILE_NAME, later.reason()))),
    };
    let note = drop_replaced(&mut entries, &fresh, home).or(note);
    entries.extend(fresh);
    entries.sort_by_key(|entry| entry.records.path);

    files::replace(&file, |out| manifest::write(&entries, home, out))
        .with_context(|| format!("cannot write {}", file.display()))?;
    Ok(note)
}

/// Keeps the entries that this build left alone, and that still describe something. Returns a note if
/// the build wrote over the records of another source.
fn drop_replaced(
    earlier: &mut Vec<ManifestEntry>,
    fresh: &[ManifestEntry],
    home: &Path,
) -> Option<String> {
    let written: HashSet<Ustr> = fresh.iter().map(|it| it.records.path).collect();
    let objects: HashSet<Ustr> = fresh.iter().filter_map(|it| Some(it.object?.path)).collect();
    let programs: HashSet<Ustr> = fresh.iter().filter_map(|it| Some(it.program?.path)).collect();
    let sources: HashSet<Ustr> = fresh.iter().filter_map(|it| Some(it.source?.path)).collect();
    let folders: HashSet<_> = fresh.iter().map(|entry| entry.records.disk().parent()).collect();
    let is_there = |file: FileState| file.disk().exists();
    let mut note = None;
    earlier.retain(|entry| {
        let records = entry.records.disk();
        if written.contains(&entry.records.path) {
            let other = entry.source.filter(|it| is_there(*it) && !sources.contains(&it.path));
            if let Some(source) = other.filter(|_| entry.object.is_none()) {
                let source = paths::relative(source.disk(), home);
                note = Some(format!("the records of {source} were written over; build both sources in one `perfsite collect`"));
            }
            return false;
        }
        let is_out_of_the_build = match entry.object {
            Some(object) => !is_there(object),
            None => entry.source.is_some_and(|source| sources.contains(&source.path)),
        };
        // No later build would renew these records, so they would be stale for ever. Those in another
        // build's folder stay, since that may be a baseline.
        let is_gone = entry.source.is_some_and(|source| !is_there(source));
        let is_obsolete = folders.contains(&records.parent())
            && (entry.object.is_some_and(|object| objects.contains(&object.path))
                || is_gone
                || is_out_of_the_build && is_edited(entry));
        // Only the very file that `collect` listed is deleted.
        if is_obsolete && digests::of_bytes(records) == Some(entry.records.digest) {
            _ = fs::remove_file(records);
        }
        !is_obsolete && (records.exists() || entry.object.is_some_and(is_there))
    });
    // A name such as `a.out` may serve several programs in turn, so the earlier one is no longer watched.
    for entry in earlier {
        entry.program.take_if(|program| programs.contains(&program.path));
    }
    note
}

fn is_edited(entry: &ManifestEntry) -> bool {
    let mut files = entry.source.iter().chain(&entry.headers);
    files.any(|file| digests::of_source(file.disk()).is_some_and(|now| now != file.digest))
}

fn entries(jobs: &[&Job], home: &Path) -> Vec<ManifestEntry> {
    let state = |file: &Path, digest: fn(&Path) -> Option<u64>| {
        Some(FileState { path: key(&paths::real(file)), digest: digest(file)? })
    };
    let outputs = jobs.par_iter().map(|job| {
        let object = job.object.as_deref().and_then(|object| state(object, digests::of_object));
        (state(&job.records, digests::of_bytes), object)
    });
    let programs = jobs.iter().filter_map(|job| job.program.as_deref()).unique();
    let programs: HashMap<_, _> = programs.map(|it| (it, state(it, digests::of_object))).collect();
    let mut texts = Texts::default();
    let mut entries = Vec::new();
    for (job, (records, object)) in jobs.iter().zip(outputs.collect::<Vec<_>>()) {
        let Some(records) = records else { continue };
        let headers = texts.headers_of(job).into_iter().filter_map(|it| texts.state(&it));
        let compiled_as = paths::with_links_to(home, &job.source, &paths::real(&job.source));
        entries.push(ManifestEntry {
            records,
            directory: key(&paths::real(&job.directory)),
            object,
            program: job.program.as_deref().and_then(|program| programs[program]),
            headers: headers.collect(),
            source: texts.state(&job.source),
            compiler: job.compiler,
            flags: job.flags.clone(),
            compiled_as: Some(key(&compiled_as)),
        });
    }
    entries
}

fn key(path: &Path) -> Ustr {
    Ustr::from(&path.to_string_lossy())
}

struct Text {
    state: FileState,
    includes: Vec<Include>,
}

/// Reads each source and header once.
#[derive(Default)]
struct Texts(HashMap<PathBuf, Option<Text>>);

impl Texts {
    fn get(&mut self, file: &Path) -> Option<&Text> {
        let read = || {
            let bytes = file.is_file().then(|| fs::read(file))?.ok()?;
            Some(Text {
                state: FileState { path: key(&paths::real(file)), digest: text_digest(&bytes) },
                includes: SourceFile::new("", bytes).includes(),
            })
        };
        self.0.entry(file.to_owned()).or_insert_with(read).as_ref()
    }

    fn state(&mut self, file: &Path) -> Option<FileState> {
        Some(self.get(file)?.state)
    }

    /// Follows the includes as the compiler would, but into every branch of an `#if`.
    fn headers_of(&mut self, job: &Job) -> Vec<PathBuf> {
        let mut files: OrderedSet<PathBuf> =
            [&job.source].into_iter().chain(&job.also_read).cloned().collect();
        let mut next = 0;
        while let Some(file) = files.get_index(next).cloned() {
            next += 1;
            let includes = self.get(&file).map_or(Vec::new(), |text| text.includes.clone());
            for Include { name, is_quoted } in includes {
                let beside = file.parent().filter(|_| is_quoted);
                let folders =
                    beside.into_iter().chain(job.search_path.iter().map(PathBuf::as_path));
                let mut places = folders.map(|folder| absolute(folder, &name));
                files.extend(places.find(|place| self.get(place).is_some()));
            }
        }
        files.into_iter().skip(1).collect()
    }
}
