//! The output folder: replaced whole or not at all, and only if it is empty or perfsite wrote it.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, bail};
use foldhash::HashSet;
use rayon::prelude::*;
use walkdir::WalkDir;

use crate::config::Settings;
use crate::discover::{RETIRED, SITE_MARKER};
use crate::stored::baseline;
use crate::support::files::UNFINISHED;
use crate::support::{limits, lock, paths, reads};

const MARKER_HEADING: &str =
    "# perfsite wrote these files, and replaces this folder on its next build.";
const WITHOUT_SOURCE: &str = "# They hold no source.";
/// File managers leave these in any folder that was looked at.
const LITTER: [&str; 3] = [".DS_Store", "Thumbs.db", "desktop.ini"];

/// A site being written beside its destination.
pub struct Output {
    destination: PathBuf,
    staging: PathBuf,
    /// Each name, with its size.
    files: Mutex<Vec<(String, usize)>>,
    /// Makes a second build wait. The system releases it if this one is killed.
    _lock: Option<File>,
}

pub struct Size {
    pub pages: usize,
    pub files: usize,
    pub bytes: usize,
}

impl Size {
    /// A warning for each hosting limit that the site exceeds, with advice on how to shrink it.
    pub fn warnings(&self, max_megabytes: u64) -> impl Iterator<Item = String> {
        const WAY_OUT: &str = "lower max-pages in the config, or use --no-source";
        let megabytes = self.bytes / 1_000_000;
        let heavy = (megabytes as u64 >= max_megabytes).then(|| {
            format!(
                "the site has {megabytes} MB, and its host takes {max_megabytes}: that is max-megabytes, or else the limit of GitHub Pages and GitLab.com; {WAY_OUT}"
            )
        });
        let many = (self.files as u64 > limits::SITE_FILES).then(|| {
            format!("the site has {} files, and GitLab Pages takes 200,000; {WAY_OUT}", self.files)
        });
        heavy.into_iter().chain(many)
    }
}

/// Fails unless the output folder can be replaced without losing anything.
pub fn check(settings: &Settings) -> Result<()> {
    let out = &settings.out;
    let mut precious =
        settings.inputs.iter().chain([&settings.project]).chain(&settings.source_roots);
    if precious.any(|path| path.starts_with(out)) {
        bail!(
            "the output folder {} holds the project or an input; choose another with -o",
            out.display()
        );
    }
    // Another build may be swapping the folder.
    let _lock = out.parent().and_then(lock::folder);
    check_is_ours(out)
}

/// From the text of a site's marker.
pub fn is_without_source(marker: &str) -> bool {
    marker.lines().nth(1) == Some(WITHOUT_SOURCE)
}

fn check_is_ours(out: &Path) -> Result<()> {
    if !out.exists() {
        return Ok(());
    }
    if !out.is_dir() {
        bail!("{} is a file; choose a folder with -o", out.display());
    }
    let marker = fs::read_to_string(out.join(SITE_MARKER)).unwrap_or_default();
    let ours: HashSet<&str> = match marker.starts_with(MARKER_HEADING) {
        true => marker.lines().chain([SITE_MARKER]).collect(),
        false => HashSet::default(),
    };
    for entry in WalkDir::new(out).min_depth(1) {
        let entry =
            entry.with_context(|| format!("cannot list the output folder {}", out.display()))?;
        let path = paths::with_slashes(entry.path().strip_prefix(out)?);
        let is_ours = if entry.file_type().is_dir() {
            !ours.is_empty()
        } else {
            ours.contains(path.as_str())
        };
        if !is_ours && !LITTER.contains(&paths::file_name(&path)) {
            bail!(
                "the output folder {} holds {path}, which perfsite did not write; move that away, or choose another folder with -o",
                out.display()
            );
        }
    }
    Ok(())
}

impl Output {
    pub fn begin(destination: &Path) -> Result<Self> {
        let (Some(parent), Some(name)) = (destination.parent(), destination.file_name()) else {
            bail!(
                "cannot write a site to {}; choose another folder with -o",
                destination.display()
            );
        };
        let cannot =
            || format!("cannot write in {}; choose another folder with -o", parent.display());
        fs::create_dir_all(parent).with_context(cannot)?;
        let output = Output {
            _lock: lock::folder(parent),
            destination: destination.to_owned(),
            staging: parent.join(format!(".{}.{UNFINISHED}", name.display())),
            files: Mutex::default(),
        };
        // Clean up after a killed build. If it died between the two renames of a swap, the old site
        // is still in the retired folder, so put it back first.
        if !destination.exists() && !output.retired().is_symlink() {
            _ = fs::rename(output.retired(), destination);
        }
        remove(&output.staging);
        remove(&output.retired());
        fs::create_dir(&output.staging).with_context(cannot)?;
        Ok(output)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<()> {
        let path = self.staging.join(name);
        let write = || fs::write(&path, &content);
        let outcome = match write() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                fs::create_dir_all(path.parent().unwrap_or(&self.staging)).and_then(|()| write())
            }
            outcome => outcome,
        };
        self.files
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push((name.to_owned(), content.as_ref().len()));
        outcome.with_context(|| {
            format!(
                "cannot write {name} for {}, which is left as it was",
                self.destination.display()
            )
        })
    }

    /// How many files and bytes have been written.
    pub fn extent(&self) -> (usize, u64) {
        let files = self.files.lock().unwrap_or_else(PoisonError::into_inner);
        (files.len(), files.iter().map(|(_, bytes)| *bytes as u64).sum())
    }

    /// Puts the new site in place.
    pub fn commit(self, with_source: bool) -> Result<Size> {
        let mut files =
            std::mem::take(&mut *self.files.lock().unwrap_or_else(PoisonError::into_inner));
        files.sort_unstable();
        let bytes = files.iter().map(|(_, bytes)| bytes).sum();
        let files: Vec<String> = files.into_iter().map(|(name, _)| name).collect();
        let remark = if with_source { String::new() } else { format!("{WITHOUT_SOURCE}\n") };
        self.write(SITE_MARKER, format!("{MARKER_HEADING}\n{remark}{}\n", files.join("\n")))?;
        check_is_ours(&self.destination)?;
        // The last build may be the baseline of the one that replaces it.
        let is_irreplaceable = |file: &PathBuf| {
            [baseline::FILE_NAME, baseline::LATEST]
                .iter()
                .all(|name| *file != self.destination.join(name))
        };
        if let Some(file) = reads::lost_with(&self.destination).into_iter().find(is_irreplaceable) {
            bail!(
                "the output folder holds {}, an input of this run; choose another folder with -o",
                file.display()
            );
        }
        self.swap().with_context(|| {
            format!(
                "cannot replace {}; if it is a mount point, choose a folder inside it with -o",
                self.destination.display()
            )
        })?;
        let pages = files.iter().filter(|name| name.ends_with(".html")).count();
        Ok(Size { pages, files: files.len(), bytes })
    }

    fn retired(&self) -> PathBuf {
        self.staging.with_extension(RETIRED)
    }

    fn swap(&self) -> io::Result<()> {
        if !self.destination.exists() {
            return fs::rename(&self.staging, &self.destination);
        }
        // Another build may be writing its zip.
        let _lock = lock::folder(&self.destination);
        #[cfg(any(target_os = "linux", target_os = "macos"))]
        {
            use rustix::fs::{CWD, RenameFlags, renameat_with};
            if renameat_with(CWD, &self.staging, CWD, &self.destination, RenameFlags::EXCHANGE)
                .is_ok()
            {
                return Ok(());
            }
        }
        fs::rename(&self.destination, self.retired())?;
        fs::rename(&self.staging, &self.destination)
            .inspect_err(|_| _ = fs::rename(self.retired(), &self.destination))
    }
}

/// Removes the unfinished site after an error, and the old one after a swap.
impl Drop for Output {
    fn drop(&mut self) {
        remove(&self.staging);
        remove(&self.retired());
    }
}

fn remove(folder: &Path) {
    let entries = WalkDir::new(folder).follow_root_links(false).min_depth(1).into_iter().flatten();
    let files: Vec<_> = entries.filter(|entry| !entry.file_type().is_dir()).collect();
    files.par_iter().for_each(|file| _ = fs::remove_file(file.path()));
    _ = fs::remove_dir_all(folder);
}

#[cfg(test)]
mod tests {
    use super::Size;

    #[test]
    fn a_site_past_a_hosts_limit_is_warned_about() {
        let warnings =
            |files, bytes| Size { pages: 1, files, bytes }.warnings(1_000).collect::<String>();
        assert_eq!(warnings(200_000, 999_999_999), "");
        assert!(warnings(1, 1_000_000_000).contains("GitHub Pages"));
        assert!(warnings(200_001, 1).contains("200,000"));
    }
}
