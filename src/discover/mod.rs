//! Finds the files to read, and the sources that they name.

mod compile_commands;
mod crates;
mod locate;
mod moved;
mod objects;
mod private;
mod used;

use std::path::{Path, PathBuf};

use rayon::iter::Either;
use rayon::prelude::*;
use ustr::Ustr;
use walkdir::{DirEntry, WalkDir};

pub use crates::{DOTTED_PATHS, compiled_crate};
pub use locate::{Locator, Origin, may_be_of_other_crate};
pub use objects::{object_of, stem_of};
pub use private::{PrivateFolders, public_path};
pub use used::note_reads;

use crate::config::Settings;
use crate::model::{Problem, ProblemKind};
use crate::support::files::{self, UNFINISHED};
use crate::support::paths;

/// Marks a site that perfsite wrote, and lists its files.
pub const SITE_MARKER: &str = "perfsite.manifest";

/// Ends the name of a site that is being removed.
pub const RETIRED: &str = "perfsite-old";

/// Ends V8's name for hint sections without their module.
pub const LOOSE_HINTS: &str = ".wasm-no-header";

/// What a file's name says about its content.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NameMatch {
    /// Only a compiler's records have such a name.
    Records,
    /// Other files have such names too.
    Possible,
}

/// A file whose name suggests records. Its content decides.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub disk: PathBuf,
    /// Its [`public_path`].
    pub path: Ustr,
    pub bytes: u64,
    /// The user named it, so they are told if it holds nothing.
    pub named: bool,
    pub has_record_name: bool,
}

impl Candidate {
    /// Whether the user would expect it in the report, and so must hear why it is not there.
    pub fn is_expected(&self) -> bool {
        self.named || self.has_record_name
    }
}

/// Lists candidates in the order of their paths, each once.
pub fn crawl(
    settings: &Settings,
    match_name: fn(&Path) -> Option<NameMatch>,
) -> (Vec<Candidate>, Vec<Problem>) {
    let mut problems = Vec::new();
    let modules = settings.inputs.iter().flat_map(|input| modules_beside(input));
    let hints = settings.inputs.iter().map(|input| hints_beside(input));
    let hints = hints.filter(|file| is_loose_hints(&file.to_string_lossy()) && file.is_file());
    let companions: Vec<_> = modules.chain(hints).collect();
    let mut files = Vec::new();
    for input in settings.inputs.iter().chain(&companions) {
        for entry in WalkDir::new(input).into_iter().filter_entry(|entry| enters(entry, settings)) {
            match entry {
                Ok(entry) if entry.file_type().is_dir() => {}
                Ok(entry) => files.push(entry),
                Err(error) => {
                    let path = public_path(error.path().unwrap_or(input), &settings.project).into();
                    problems.extend(error.io_error().map(|error| Problem::unreadable(path, error)));
                }
            }
        }
    }
    let examined = files.into_par_iter().filter_map(|file| {
        let name = match_name(file.path());
        examine(file, name, settings)
    });
    let (unusable, mut candidates): (Vec<_>, Vec<Candidate>) = examined.partition_map(Either::from);
    problems.extend(unusable);
    // Comparing paths as text is several times faster than by their parts.
    candidates.par_sort_by(|a, b| {
        (a.disk.as_os_str(), b.named, a.path).cmp(&(b.disk.as_os_str(), a.named, b.path))
    });
    candidates.dedup_by(|later, first| later.disk == first.disk);
    candidates.sort_by_key(|candidate| candidate.path);
    problems.sort_by_key(|problem| problem.path);
    problems.dedup();
    (candidates, problems)
}

/// `None` for a file that is of no interest.
fn examine(
    file: DirEntry,
    name: Option<NameMatch>,
    settings: &Settings,
) -> Option<Result<Candidate, Problem>> {
    let named = file.depth() == 0;
    if !named && (name.is_none() || is_excluded(file.path(), settings)) {
        return None;
    }
    let has_record_name = name == Some(NameMatch::Records);
    let path = public_path(file.path(), &settings.project).into();
    Some(match file.path().metadata() {
        Ok(facts) if facts.is_file() => {
            let disk =
                if file.path_is_symlink() { paths::real(file.path()) } else { file.into_path() };
            Ok(Candidate { disk, path, bytes: facts.len(), named, has_record_name })
        }
        _ if !named && !has_record_name => return None,
        // Opening a named pipe would wait for a writer.
        Ok(_) => Err(Problem::new(
            path,
            ProblemKind::Damaged,
            "is not a regular file; save the records to one",
        )),
        Err(error) => Err(Problem::unreadable(path, &error)),
    })
}

/// Whether this is where dsymutil gathers the records of a whole program.
pub fn is_in_dsym(path: impl AsRef<Path>) -> bool {
    path.as_ref().parent().is_some_and(|folder| folder.ends_with("Resources/Remarks"))
}

/// Whether this is V8's name for hint sections without their module.
pub fn is_loose_hints(path: &str) -> bool {
    path.trim_end_matches(".gz").ends_with(LOOSE_HINTS)
}

/// Where our recorder leaves the hints for a module: `app.wasm-no-header` for `app.wasm`.
pub fn hints_beside(module: &Path) -> PathBuf {
    let mut path = module.as_os_str().to_owned();
    path.push("-no-header");
    path.into()
}

/// The modules that a named file of V8's may belong to.
fn modules_beside(input: &Path) -> Vec<PathBuf> {
    let folder = input.parent().filter(|_| is_loose_hints(&input.to_string_lossy()));
    let entries = folder.into_iter().flat_map(files::entries);
    entries
        .map(|entry| entry.path())
        .filter(|path| path.extension().is_some_and(|ending| ending == "wasm"))
        .collect()
}

fn enters(entry: &DirEntry, settings: &Settings) -> bool {
    if !entry.file_type().is_dir() {
        return true;
    }
    let is_skipped = entry.file_name() == ".git"
        || entry.file_name() == "node_modules"
        || entry.path().extension().is_some_and(|ending| ending == UNFINISHED || ending == RETIRED)
        || is_excluded(entry.path(), settings);
    (entry.depth() == 0 || !is_skipped) && !entry.path().join(SITE_MARKER).exists()
}

fn is_excluded(path: &Path, settings: &Settings) -> bool {
    !settings.exclude.is_empty()
        && settings.exclude.is_match(paths::relative(path, &settings.project))
}
