//! Keeps one set of records for each crate, although Cargo may have compiled it in several ways.

use std::fs;
use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::journal::Variant;
use super::rustc_sources;
use crate::support::files;

/// The folders of records of the same crate, whatever their features and flags.
fn variants_of(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let of_crate = folder.with_extension("");
    let beside = rustc_sources::crates_beside(folder);
    beside.filter(move |other| *other == of_crate || other.with_extension("") == of_crate)
}

/// `of_tools` has the [`rustc_sources::used_lists`] of the build scripts and procedural macros.
pub fn keep_current(compiled: &[Variant], of_tools: &[String]) {
    let helpers = only_for_tools(compiled, of_tools);
    // The folder stays, since Cargo would otherwise compile the crate again in every build.
    helpers.iter().flat_map(|it| records_in(it)).for_each(|file| _ = fs::remove_file(file));

    // Cargo compiles a removed variant again when it is next asked for; see `tie_to_records`.
    let folders: HashSet<&PathBuf> = compiled.iter().map(|variant| &variant.folder).collect();
    let current = folders.iter().filter(|folder| !helpers.contains(**folder));
    for other in current.flat_map(|folder| variants_of(folder)) {
        if !folders.contains(&other) && !records_in(&other).is_empty() {
            _ = fs::remove_dir_all(other);
        }
    }
}

/// The unoptimized variants that only run during the build, as Cargo compiles a build script's
/// dependencies by default.
fn only_for_tools(compiled: &[Variant], of_tools: &[String]) -> HashSet<PathBuf> {
    // Finding what a crate uses reads a file of every other crate.
    if compiled.iter().all(|variant| variant.is_optimized) {
        return HashSet::default();
    }
    let with_used = |variant: &Variant| {
        rustc_sources::used_crates(&variant.folder).into_iter().chain([variant.folder.clone()])
    };
    let direct = compiled.iter().filter(|it| rustc_sources::is_among(&it.folder, of_tools));
    let in_tools: HashSet<PathBuf> = direct.flat_map(with_used).collect();
    let others = compiled.iter().filter(|variant| !in_tools.contains(&variant.folder));
    let shipped: HashSet<PathBuf> = others.flat_map(with_used).collect();
    let unoptimized = compiled.iter().filter(|it| !it.is_optimized).map(|it| it.folder.clone());
    unoptimized.filter(|folder| !shipped.contains(folder)).collect()
}

fn records_in(folder: &Path) -> Vec<PathBuf> {
    let files = files::entries(folder).map(|entry| entry.path());
    files.filter(|file| file.extension().is_some_and(|ending| ending == "yaml")).collect()
}
