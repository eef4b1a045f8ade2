//! Which record files and objects a build wrote, from a listing before it and one after.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use itertools::Itertools;
use walkdir::{DirEntry, WalkDir};

use crate::discover::NameMatch;
use crate::read;
use crate::support::{paths, workspace};

/// Arguments that name where a build happens, in Make, Ninja, CMake, Meson and Cargo.
const FOLDER_FLAGS: [&str; 6] = ["-C", "-B", "--build", "--directory", "--target-dir", "setup"];

pub const GCC_ENDING: &str = ".opt-record.json.gz";
pub const PTXAS_ENDING: &str = ".ptxas.log";

/// When each file was written.
type Listing = BTreeMap<PathBuf, Option<SystemTime>>;

pub struct Records {
    records: Listing,
    /// These tell a build that was up to date from one whose compiler was not reached.
    objects: Listing,
}

/// Where a build may write its records. These folders need not exist yet.
pub fn folders(here: &Path, args: &[OsString]) -> Vec<PathBuf> {
    let target = std::env::var_os("CARGO_TARGET_DIR").map(|folder| here.join(folder));
    let target = target.or_else(|| workspace::target_above(here));
    let args = args.iter().flat_map(|arg| words_of_line(arg).into_iter().chain([arg.clone()]));
    named_folders(here, &args.collect_vec())
        .into_iter()
        .chain(target)
        .chain([here.to_owned()])
        .collect()
}

/// The words of a line for the shell, without its operators.
pub fn words_of_line(line: &OsStr) -> Vec<OsString> {
    let line = line.to_string_lossy().replace([';', '&', '|', '(', ')'], " ");
    shlex::split(&line).unwrap_or_default().into_iter().map(OsString::from).collect()
}

/// The build folders that a command names.
pub fn named_folders(here: &Path, args: &[OsString]) -> Vec<PathBuf> {
    let args = args.iter().filter_map(|arg| arg.to_str());
    let apart = args.clone().tuple_windows().filter(|(flag, _)| FOLDER_FLAGS.contains(flag));
    let joined = args.filter_map(|arg| {
        let mut flags = FOLDER_FLAGS.iter().filter(|flag| flag.starts_with('-'));
        flags.find_map(|flag| arg.strip_prefix(flag)).map(|rest| rest.trim_start_matches('='))
    });
    apart.map(|(_, folder)| folder).chain(joined).map(|folder| here.join(folder)).collect()
}

/// Each file in these folders, once. Folders with a name in `skipped` are not entered.
pub fn files_in(
    folders: impl Iterator<Item = PathBuf>,
    skipped: &'static [&str],
) -> impl Iterator<Item = DirEntry> {
    let mut folders = folders.unique().map(|it| paths::real(&it)).sorted().collect_vec();
    folders.dedup_by(|inner, outer| inner.starts_with(outer));
    let enters = move |entry: &DirEntry| {
        let mut names = [".git", "node_modules"].iter().chain(skipped);
        entry.depth() == 0 || !names.any(|name| entry.file_name() == *name)
    };
    let entries = folders
        .into_iter()
        .flat_map(move |it| WalkDir::new(it).into_iter().filter_entry(enters).flatten());
    entries.filter(|entry| entry.file_type().is_file())
}

pub fn written_at(file: &Path) -> Option<SystemTime> {
    file.metadata().and_then(|it| it.modified()).ok()
}

impl Records {
    pub fn find(folders: &[PathBuf]) -> Self {
        let files = files_in(folders.iter().cloned(), &[]).map(DirEntry::into_path);
        let files = files.filter(|file| is_records(file) || is_object(file));
        let dated = files.map(|file| (file.clone(), written_at(&file)));
        let (objects, records) = dated.partition(|(file, _)| is_object(file));
        Records { records, objects }
    }

    /// For record files that may lie outside the folders.
    pub fn add(&mut self, files: impl Iterator<Item = PathBuf>) {
        for file in files.map(|file| paths::real(&file)) {
            let written = written_at(&file);
            self.records.insert(file, written);
        }
    }

    pub fn objects_since(&self, before: &Records) -> impl Iterator<Item = &PathBuf> {
        let objects = self.objects.iter();
        objects.filter(|(file, at)| before.objects.get(*file) != Some(at)).map(|(file, _)| file)
    }

    /// The files that are new or rewritten, and the rest. `started` decides for a folder that was not
    /// listed before.
    pub fn split_since(
        self,
        before: &Records,
        started: SystemTime,
    ) -> (Vec<PathBuf>, Vec<PathBuf>) {
        self.records.into_iter().partition_map(|(file, written)| {
            let is_old =
                before.records.get(&file).map_or(written < Some(started), |it| *it == written);
            if is_old { itertools::Either::Right(file) } else { itertools::Either::Left(file) }
        })
    }
}

/// rustc's own do not count: it leaves them in a build that is not optimized.
fn is_object(file: &Path) -> bool {
    file.extension().is_some_and(|ending| ending == "o" || ending == "obj")
        && !file.as_os_str().as_encoded_bytes().ends_with(b".rcgu.o")
        && !file.iter().any(|part| part == "incremental")
}

/// Whether clang or GCC would give its records this name.
pub fn is_compilers(file: &Path) -> bool {
    let name = file.to_string_lossy();
    !name.starts_with('-') && (name.ends_with(".opt.yaml") || name.ends_with(GCC_ENDING))
}

fn is_records(file: &Path) -> bool {
    read::match_name(file) == Some(NameMatch::Records)
        || file.as_os_str().as_encoded_bytes().ends_with(PTXAS_ENDING.as_bytes())
}
