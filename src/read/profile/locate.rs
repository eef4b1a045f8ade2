//! Finds the file of an executable or a library that a profile names.

use std::path::{Path, PathBuf};

use data_encoding::HEXLOWER;
use itertools::Itertools;

use super::raw::Object;
use crate::config::Settings;
use crate::read::binary::Program;
use crate::read::open;
use crate::support::{paths, reads};

const SYSTEM_FOLDERS: [&str; 7] =
    ["/usr/lib", "/lib", "/usr/bin", "/bin", "/nix/store", "/System", "C:/Windows"];

pub enum Search {
    Found(PathBuf, Vec<u8>),
    /// The files of that name are from other builds.
    OtherBuild,
    Unreadable(std::io::Error),
    Nothing,
}

/// The first of the likely files that has the profile's build id, if it gives one.
pub fn find(object: &Object, settings: &Settings) -> Search {
    let mut search = Search::Nothing;
    let mut places =
        places(&recorded_path(object), settings).filter(|place| place.is_file()).collect_vec();
    // A copied project has its own copy of the binary, and an id shows that it is the same.
    if object.id.is_some() {
        places.sort_by_key(|place| !is_under_a_root(&paths::real(place), settings));
    }
    for place in places {
        let bytes = match reads::open(&place).and_then(open::read_whole) {
            Ok(bytes) => bytes,
            Err(error) => {
                search = Search::Unreadable(error);
                continue;
            }
        };
        // A damaged file is returned too, so that its fault can be named.
        if Program::id_of(&bytes).is_none_or(|id| is_same_build(object, id.as_deref())) {
            return Search::Found(paths::real(&place), bytes);
        }
        search = Search::OtherBuild;
    }
    search
}

/// perf keeps a copy of each binary that it has profiled, which still has the old build's names.
pub fn in_perfs_cache(object: &Object) -> Option<Vec<u8>> {
    let [first, rest @ ..] = object.id.as_deref()? else { return None };
    let entry = format!(".debug/.build-id/{first:02x}/{}/elf", HEXLOWER.encode(rest));
    let path = Some(std::env::home_dir()?.join(entry)).filter(|path| path.is_file())?;
    reads::open(path).and_then(open::read_whole).ok()
}

/// perf pads a short id with zeros, and cuts a long one.
fn is_same_build(object: &Object, id: Option<&[u8]>) -> bool {
    let agree =
        |ours: &[u8], theirs: &[u8]| ours.iter().zip(theirs).all(|(ours, theirs)| ours == theirs);
    object.id.as_deref().is_none_or(|profiled| id.is_some_and(|id| agree(profiled, id)))
}

pub fn recorded_path(object: &Object) -> PathBuf {
    paths::normalize(Path::new(&object.path.replace('\\', "/")))
}

/// Under the path maps; a named input of that name; the recorded path; and then, for a profile
/// from another folder or machine, ever shorter ends of that path under the project's folders.
fn places(recorded: &Path, settings: &Settings) -> impl Iterator<Item = PathBuf> {
    let mapped = settings
        .path_map
        .iter()
        .filter_map(|map| Some(map.to.join(recorded.strip_prefix(&map.from).ok()?)));
    let named =
        settings.inputs.iter().filter(|input| input.file_name() == recorded.file_name()).cloned();
    let beside_profiles = settings.profiles.iter().filter_map(|profile| profile.parent());
    let folders = roots(settings).map(PathBuf::as_path).chain(beside_profiles).collect_vec();
    let ends = recorded
        .ancestors()
        .skip(1)
        .filter_map(|start| recorded.strip_prefix(start).ok())
        .collect_vec();
    let ends = ends.into_iter().rev().filter(|end| !is_systems(recorded) && !end.starts_with(".."));
    let moved = ends.cartesian_product(folders).map(|(end, folder)| folder.join(end));
    mapped
        .chain(named)
        .chain(recorded.is_absolute().then(|| recorded.to_owned()))
        .chain(moved)
        .unique()
}

fn roots(settings: &Settings) -> impl Iterator<Item = &PathBuf> {
    [&settings.project].into_iter().chain(&settings.inputs).chain(&settings.source_roots)
}

/// Whether a binary's machine code may be published. `real` has no links in it.
pub fn is_under_a_root(real: &Path, settings: &Settings) -> bool {
    roots(settings).any(|root| real.starts_with(root))
}

pub fn is_systems(path: &Path) -> bool {
    let path = paths::with_slashes(path);
    SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder))
}

pub fn is_library(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.split('.').skip(1).any(|ending| matches!(ending, "so" | "dylib" | "dll"))
}
