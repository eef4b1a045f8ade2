//! Whether a checkout differs from its commit, as `git describe --dirty` sees it.

use std::fs;
use std::path::Path;

use bstr::ByteSlice;
use gix_hash::{Kind, ObjectId, oid};
use gix_index::entry::{Flags, Mode, Stat, stat};
use gix_index::{Entry, State};
use rayon::prelude::*;

use crate::support::paths;

/// Files that Git does not track, and the contents of submodules, do not count.
pub fn has_changes(
    root: &Path,
    git_folder: &Path,
    tree: &oid,
    objects: &gix_odb::Handle,
) -> Option<bool> {
    let index = git_folder.join("index");
    let index = gix_index::File::at(index, Kind::Sha1, false, Default::default()).ok()?;
    // A sparse index lists whole folders in place of their files.
    if index.is_sparse() {
        return None;
    }
    let committed = State::from_tree(tree, objects, Default::default()).ok()?;
    let is_staged = !listing(&index).eq(listing(&committed));
    Some(is_staged || index.entries().par_iter().any(|entry| is_edited(entry, &index, root)))
}

fn listing(state: &State) -> impl Iterator<Item = (&[u8], ObjectId, Mode)> {
    state.entries().iter().map(|entry| (entry.path(state).as_bytes(), entry.id, entry.mode))
}

fn is_edited(entry: &Entry, index: &State, root: &Path) -> bool {
    if entry.mode.is_submodule()
        || entry.flags.intersects(Flags::SKIP_WORKTREE | Flags::ASSUME_VALID)
    {
        return false;
    }
    let path = root.join(entry.path(index).to_path_lossy());
    let Ok(facts) = gix_index::fs::Metadata::from_path_no_follow(&path) else { return true };
    let options = stat::Options { use_nsec: true, ..Default::default() };
    let is_untouched = Stat::from_fs(&facts).is_ok_and(|now| now.matches(&entry.stat, options));
    // A file that was written in the same instant as the index may have changed after it.
    if is_untouched && !entry.stat.is_racy(index.timestamp(), options) {
        return false;
    }
    let content = match fs::read_link(&path) {
        Ok(target) => paths::with_slashes(&target).into_bytes(),
        Err(_)
            if facts.is_file()
                && let Ok(content) = fs::read(&path) =>
        {
            content
        }
        Err(_) => return true,
    };
    let is_committed = |content: &[u8]| {
        let id = gix_object::compute_hash(Kind::Sha1, gix_object::Kind::Blob, content);
        id.is_ok_and(|id| id == entry.id)
    };
    // Git may change the ends of lines when it checks a file out.
    !is_committed(&content) && !is_committed(&content.replace("\r\n", "\n"))
}
