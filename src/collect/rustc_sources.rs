//! The sources behind a crate's records. Those of the workspace's crates that it uses count too, since
//! their code may be inlined into it.

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use itertools::Itertools;

use super::cargo::Wrapped;
use crate::support::files;

/// In a crate's folder of records, this file names rustc's `.d` file of that crate, and then those of
/// all crates of the workspace that it uses.
const LISTS: &str = "source-lists";

/// To be called before the compile, since Cargo starts a dependent crate before that has ended.
pub fn prepare(wrapped: &Wrapped, folder: &Path, own_list: PathBuf) -> io::Result<()> {
    let used = used_lists(wrapped);
    let mut lists = vec![own_list];
    lists.extend(
        crates_beside(folder).filter(|it| is_among(it, &used)).flat_map(|it| lists_of(&it)),
    );
    fs::write(folder.join(LISTS), lists.iter().unique().map(|list| list.display()).join("\n"))
}

/// The name of the `.d` file of each crate that a compile uses itself.
pub fn used_lists(wrapped: &Wrapped) -> Vec<String> {
    // Such as `libsums-3f2a9c1d5e7b8a60.rmeta`, whose list is `sums-3f2a9c1d5e7b8a60.d`.
    let externs = wrapped
        .after("--extern")
        .filter_map(|it| Path::new(it.split_once('=')?.1).file_stem()?.to_str());
    externs.filter_map(|stem| Some(format!("{}.d", stem.strip_prefix("lib")?))).collect()
}

/// Whether the crate with this folder of records has one of those `.d` files.
pub fn is_among(folder: &Path, used: &[String]) -> bool {
    lists_of(folder).first().is_some_and(|own| used.iter().any(|name| own.ends_with(name)))
}

/// Tells Cargo that the crate depends on a file among its records. If those are removed, Cargo then
/// compiles it again, and does not reuse a program that has none.
pub fn tie_to_records(folder: &Path) -> io::Result<()> {
    let (tie, lists) = (folder.join(LISTS), lists_of(folder));
    let Some(own) = lists.first().filter(|own| own.is_file()) else { return Ok(()) };
    // A file that is newer than the start of the compile would count as edited.
    fs::File::options().write(true).open(&tie)?.set_modified(SystemTime::UNIX_EPOCH)?;
    let (text, tie) = (fs::read_to_string(own)?, tie.to_string_lossy().replace(' ', "\\ "));
    fs::write(own, text.replacen('\n', &format!(" {tie}\n"), 1))
}

/// The folders of records of the workspace's crates that this one uses.
pub fn used_crates(folder: &Path) -> Vec<PathBuf> {
    let lists = lists_of(folder);
    let is_used =
        |other: &PathBuf| lists_of(other).first().is_some_and(|it| lists[1..].contains(it));
    crates_beside(folder).filter(|other| !lists.is_empty() && is_used(other)).sorted().collect()
}

pub fn crates_beside(folder: &Path) -> impl Iterator<Item = PathBuf> {
    folder.parent().into_iter().flat_map(files::entries).map(|entry| entry.path())
}

/// As rustc names them, with the crate's root first.
pub fn all(folder: &Path) -> Vec<String> {
    let texts =
        lists_of(folder).into_iter().filter_map(|list| fs::read_to_string(list).ok()).collect_vec();
    // After its rules, such a file has a line `PATH:` for each source.
    let lines = texts.iter().flat_map(|text| text.lines()).filter(|line| !line.starts_with('#'));
    let paths = lines.filter_map(|line| line.strip_suffix(':'));
    paths.unique().map(|path| path.replace("\\ ", " ")).collect()
}

fn lists_of(folder: &Path) -> Vec<PathBuf> {
    fs::read_to_string(folder.join(LISTS)).unwrap_or_default().lines().map(PathBuf::from).collect()
}
