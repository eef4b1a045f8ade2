//! Copies of a folder tree, with the times of its files, so that a build sees them as it would the original.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use walkdir::{DirEntry, WalkDir};

use super::relocation::Relocation;
use crate::discover::{NameMatch, SITE_MARKER};
use crate::model::Language;
use crate::process::Interrupt;
use crate::support::{limits, paths};

/// A folder of the user's, and its place in the copy.
pub struct Root {
    pub folder: PathBuf,
    pub below: PathBuf,
}

/// Meson keeps paths in binary files, which cannot be rewritten.
pub fn is_meson_build(folder: &Path) -> bool {
    folder.join("meson-private").is_dir()
}

fn entries(folder: &Path) -> impl Iterator<Item = Result<DirEntry, walkdir::Error>> {
    let is_wanted = |entry: &DirEntry| {
        let holds = |name: &str| entry.path().join(name).exists();
        // A worktree's `.git` leads back to the user's repository. Cargo tags its `target`.
        let is_left_out = entry.file_name() == ".git"
            || entry.file_type().is_dir()
                && (holds(SITE_MARKER) || holds("CACHEDIR.TAG") || is_meson_build(entry.path()));
        entry.depth() == 0 || !is_left_out
    };
    WalkDir::new(folder).into_iter().filter_entry(is_wanted)
}

/// The project, and the folders outside it that its links lead to. A build could write through those.
pub fn roots(project: &Path) -> Result<Vec<Root>> {
    let mut roots = vec![Root { folder: project.to_owned(), below: PathBuf::new() }];
    let mut next = 0;
    while let Some(root) = roots.get(next) {
        let (folder, below) = (root.folder.clone(), root.below.clone());
        for link in entries(&folder).flatten().filter(DirEntry::path_is_symlink) {
            let target = paths::real(link.path());
            if target.is_dir() && !roots.iter().any(|root| target.starts_with(&root.folder)) {
                if project.starts_with(&target) {
                    bail!(
                        "{} is a link to a folder that holds the project, so no copy can be kept apart from it; remove the link",
                        link.path().display()
                    );
                }
                roots.push(Root {
                    folder: target,
                    below: below.join(link.path().strip_prefix(&folder)?),
                });
            }
        }
        next += 1;
    }
    Ok(roots)
}

/// Copies the user's files to `copy`, as they must be when that folder is moved to `stage`.
pub fn copy_project(
    roots: &[Root],
    [copy, stage]: [&Path; 2],
    relocation: &Relocation,
    interrupt: &Interrupt,
) -> Result<()> {
    for root in roots {
        for entry in entries(&root.folder) {
            interrupt.check()?;
            let entry = entry.context("cannot copy the project")?;
            let (from, real) = (entry.path(), paths::real(entry.path()));
            let below = root.below.join(from.strip_prefix(&root.folder)?);
            let inside = roots
                .iter()
                .find_map(|it| Some(it.below.join(real.strip_prefix(&it.folder).ok()?)));
            let to = copy.join(&below);
            let copied = match inside {
                Some(target) if entry.path_is_symlink() && target != below => {
                    symlink(stage.join(target), to)
                }
                _ if real.is_dir() => fs::create_dir_all(to),
                _ if real.is_file() && !is_old_output(from) => {
                    match copy_relocated(&real, &to, relocation) {
                        Ok(false) => bail!(
                            "{} names the project's folder in a way that cannot be replaced, so no copy can be kept apart from it; use a relative path there",
                            from.display()
                        ),
                        outcome => outcome.map(drop),
                    }
                }
                _ => Ok(()),
            };
            copied.with_context(|| {
                format!("cannot copy {}; set TMPDIR to a folder with room", from.display())
            })?;
        }
    }
    Ok(())
}

fn is_old_output(file: &Path) -> bool {
    crate::read::match_name(file) == Some(NameMatch::Records)
        && file.extension().is_some_and(|it| it == "yaml" || it == "gz" || it == "bitstream")
        || crate::stored::trials::has_name(file)
}

/// False if the copy still names the project.
fn copy_relocated(from: &Path, to: &Path, relocation: &Relocation) -> std::io::Result<bool> {
    let metadata = from.metadata()?;
    let mut head = Vec::new();
    File::open(from)?.take(limits::SNIFF_BYTES as u64).read_to_end(&mut head)?;
    let is_text = !head.contains(&0) && metadata.len() <= limits::RELOCATED_BYTES;
    let text = is_text.then(|| fs::read(from)).transpose()?.unwrap_or_default();
    let moved = relocation.of_text(&text);
    match &moved {
        Some(text) => {
            fs::write(to, text).and_then(|()| fs::set_permissions(to, metadata.permissions()))?
        }
        None => _ = fs::copy(from, to)?,
    }
    // Sources are dated now, so that a build that was up to date compiles them all.
    let is_source = Language::is_compiled_file(&from.to_string_lossy());
    File::open(to)?.set_modified(if is_source {
        SystemTime::now()
    } else {
        metadata.modified()?
    })?;
    Ok(!relocation.has_missed(moved.as_deref().unwrap_or(&text)))
}

/// An exact copy of one of our own trees. `shared` may give a file to link to, for a path in it.
pub fn duplicate(
    [from, to]: [&Path; 2],
    shared: impl Fn(&Path) -> Option<PathBuf>,
    interrupt: &Interrupt,
) -> Result<()> {
    for entry in WalkDir::new(from) {
        interrupt.check()?;
        let entry = entry?;
        let below = entry.path().strip_prefix(from)?;
        let target = to.join(below);
        let original = shared(below).filter(|original| is_copy(entry.path(), original));
        // Not every file system has hard links.
        if original.is_some_and(|original| fs::hard_link(original, &target).is_ok()) {
            continue;
        }
        let copy = || match entry.file_type() {
            kind if kind.is_dir() => fs::create_dir_all(&target),
            kind if kind.is_symlink() => symlink(entry.path().read_link()?, &target),
            kind if kind.is_file() => copy_with_time(entry.path(), &target),
            _ => Ok(()),
        };
        copy().context("cannot write to the temporary folder; set TMPDIR to one with room")?;
    }
    Ok(())
}

/// Makes `to` a new file, whatever was there.
pub fn copy_with_time(from: &Path, to: &Path) -> std::io::Result<()> {
    _ = fs::remove_file(to);
    fs::copy(from, to)?;
    File::open(to)?.set_modified(from.metadata()?.modified()?)
}

/// Whether two files have one size and one time, as [`copy_with_time`] leaves them.
pub fn is_copy(one: &Path, other: &Path) -> bool {
    let stamp = |path: &Path| {
        let file = path.symlink_metadata().ok().filter(|it| it.is_file())?;
        Some((file.len(), file.modified().ok()?))
    };
    stamp(one).is_some_and(|own| Some(own) == stamp(other))
}
