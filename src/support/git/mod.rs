//! The Git checkout around a folder, read without running Git.

mod status;

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use gix_hash::{Kind, ObjectId};
use gix_object::FindExt;
use gix_ref::file::{ReferenceExt, Store};

/// A child may be dated before its parent by this much, if a clock was wrong.
const CLOCK_ERROR_SECONDS: i64 = 24 * 60 * 60;

pub fn checkout(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| folder.join(".git").exists())
}

#[derive(Clone, Debug, PartialEq)]
pub struct Commit {
    /// 40 hex digits.
    pub id: String,
    /// When it was made, in seconds since 1970.
    pub time: i64,
}

pub struct Repository {
    root: PathBuf,
    /// The folder that holds this checkout's index.
    git_folder: PathBuf,
    objects: gix_odb::Handle,
    references: Store,
    head: ObjectId,
    head_tree: ObjectId,
    head_time: i64,
}

impl Repository {
    /// `None` if no commit is checked out, or if the repository uses SHA-256 or reftable.
    pub fn around(folder: &Path) -> Option<Self> {
        let root = checkout(folder)?;
        // In a worktree or a submodule, `.git` is a file that names the folder.
        let own = named_folder(root, ".git", "gitdir: ").unwrap_or_else(|| root.join(".git"));
        let common = named_folder(&own, "commondir", "");
        let objects = common.as_ref().unwrap_or(&own).join("objects");
        let objects = gix_odb::at(objects, Kind::Sha1).ok()?;
        let references = match common {
            Some(common) => Store::for_linked_worktree(own.clone(), common, Kind::Sha1),
            None => Store::at(own.clone(), Kind::Sha1),
        };
        let head = references.find("HEAD").ok()?.peel_to_id(&references, &objects).ok()?;
        let mut buffer = Vec::new();
        let commit = objects.find_commit(&head, &mut buffer).ok()?;
        let (head_tree, head_time) = (commit.tree(), commit.time().ok()?.seconds);
        let root = root.to_owned();
        Some(Repository { root, git_folder: own, objects, references, head, head_tree, head_time })
    }

    pub fn head(&self) -> Commit {
        Commit { id: self.head.to_string(), time: self.head_time }
    }

    /// The commit's tag, if that has a digit. Of several, it is the one that says most of the version
    /// and least besides, so that `v1.2.0` wins over `v1` and `v1.2.0-rc1`.
    pub fn version_tag(&self, of: &Commit) -> Option<String> {
        let wanted = ObjectId::from_hex(of.id.as_bytes()).ok()?;
        let packed = self.references.cached_packed_buffer().ok()?;
        let packed = packed.as_ref().map(|buffer| &***buffer);
        let mut names = Vec::new();
        for mut tag in
            self.references.iter().ok()?.prefixed(b"refs/tags/".try_into().ok()?).ok()?.flatten()
        {
            let name = tag.name.shorten().to_string();
            let commit = tag.peel_to_id_packed(&self.references, &self.objects, packed);
            let has_a_digit = name.contains(|letter: char| letter.is_ascii_digit());
            if has_a_digit && commit.is_ok_and(|commit| commit == wanted) {
                names.push(name);
            }
        }
        names
            .into_iter()
            .min_by_key(|name| (Reverse(version_parts(name)), name.len(), name.clone()))
    }

    /// Whether a tracked file differs from the commit. `None` if Git's index cannot be read.
    pub fn has_changes(&self) -> Option<bool> {
        status::has_changes(&self.root, &self.git_folder, &self.head_tree, &self.objects)
    }

    /// Those of `files` whose text is not what it was in `commit`. `None` if this repository lacks the commit.
    pub fn changed_since<'f>(
        &self,
        commit: &str,
        files: impl Iterator<Item = &'f Path>,
    ) -> Option<HashSet<PathBuf>> {
        let commit = ObjectId::from_hex(commit.as_bytes()).ok()?;
        let tree = self.objects.find_commit(&commit, &mut Vec::new()).ok()?.tree();
        Some(files.filter(|file| self.differs(&tree, file)).map(Path::to_owned).collect())
    }

    fn differs(&self, tree: &ObjectId, file: &Path) -> bool {
        let (then, mut buffer) = (self.content(tree, file), Vec::new());
        // Git may convert the ends of lines.
        let is_kept = |byte: &&u8| **byte != b'\r';
        match (
            then.and_then(|id| self.objects.find_blob(&id, &mut buffer).ok()),
            std::fs::read(file),
        ) {
            (Some(blob), Ok(now)) => {
                blob.data.iter().filter(is_kept).ne(now.iter().filter(is_kept))
            }
            // The file was not tracked, or is in a submodule.
            _ => then != self.content(&self.head_tree, file),
        }
    }

    /// The id of a file's content in a tree, or of the submodule's commit that holds it.
    fn content(&self, tree: &ObjectId, file: &Path) -> Option<ObjectId> {
        let (mut id, mut buffer) = (*tree, Vec::new());
        for name in file.strip_prefix(&self.root).ok()? {
            let folder = self.objects.find_tree(&id, &mut buffer).ok()?;
            let entry = folder.entries.iter().find(|it| it.filename == name.as_encoded_bytes())?;
            id = entry.oid.to_owned();
            if !entry.mode.is_tree() {
                break;
            }
        }
        Some(id)
    }

    /// A shallow clone may be unable to show that it is.
    pub fn is_ancestor(&self, ancestor: &Commit, of: &str) -> bool {
        let mut waiting = Vec::from_iter(ObjectId::from_hex(of.as_bytes()).ok());
        let (mut seen, mut buffer) = (HashSet::default(), Vec::new());
        let wanted = ObjectId::from_hex(ancestor.id.as_bytes()).ok();
        let earliest = ancestor.time.saturating_sub(CLOCK_ERROR_SECONDS);
        while let Some(id) = waiting.pop() {
            let Ok(commit) = self.objects.find_commit(&id, &mut buffer) else { continue };
            if commit.parents().any(|parent| Some(parent) == wanted) {
                return true;
            }
            if commit.time().is_ok_and(|time| time.seconds >= earliest) {
                waiting.extend(commit.parents().filter(|parent| seen.insert(*parent)));
            }
        }
        false
    }
}

/// 3 for `v1.2.0-rc.1`.
fn version_parts(tag: &str) -> usize {
    let from_version = tag.trim_start_matches(|letter: char| !letter.is_ascii_digit());
    let version =
        from_version.split(|letter: char| letter != '.' && !letter.is_ascii_digit()).next();
    version.unwrap_or_default().split('.').count()
}

fn named_folder(folder: &Path, file: &str, prefix: &str) -> Option<PathBuf> {
    let text = std::fs::read_to_string(Some(folder.join(file)).filter(|it| it.is_file())?).ok()?;
    Some(folder.join(text.strip_prefix(prefix)?.trim_end()))
}
