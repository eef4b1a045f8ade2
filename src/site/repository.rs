//! Links into the project's repository, from `repository-url`.

use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::analyze::summary::Build;
use crate::model::{Place, Source};
use crate::support::{git, paths};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub struct Repository {
    /// For the header's link.
    pub home: String,
    /// A line's address, with `{path}` and `{line}`.
    pattern: String,
    /// The project's folder within the checkout.
    folder: PathBuf,
}

impl Repository {
    /// Unless `url` names a revision, lines link to the build's commit, since later ones may move them.
    pub fn new(url: &str, project: &Path, build: &Build) -> Self {
        let checkout = git::checkout(project);
        let folder = checkout.and_then(|checkout| project.strip_prefix(checkout).ok());
        // GitHub and GitLab both serve `blob/REVISION/PATH`.
        let revision = after_the_name(url, "/tree/").map(|at| (at, "/tree/"));
        let (home, pattern) = match (url.split_once("{path}"), revision) {
            (Some((start, _)), _) => (start, url.to_owned()),
            (None, Some((at, tree))) => {
                (url, format!("{}/blob/{}/{{path}}#L{{line}}", &url[..at], &url[at + tree.len()..]))
            }
            (None, None) => {
                let commit = utf8_percent_encode(build.commit_id().unwrap_or("HEAD"), ESCAPED);
                (url, format!("{}/blob/{commit}/{{path}}#L{{line}}", url.trim_end_matches(".git")))
            }
        };
        Repository {
            home: home.to_owned(),
            pattern,
            folder: folder.unwrap_or(Path::new("")).into(),
        }
    }

    /// The address of a file's `{line}`. `None` for a file that is not in the checkout.
    pub fn line_pattern(&self, source: &Source) -> Option<String> {
        let is_shown = !source.library && source.availability.found().is_some();
        Some(self.pattern.replace("{path}", &self.path(&source.path).filter(|_| is_shown)?))
    }

    pub fn commit(&self, id: &str) -> Option<String> {
        Some(format!("{}/commit/{}", self.root()?, utf8_percent_encode(id, ESCAPED)))
    }

    /// The page that lists the commits after `since`, up to `id`.
    pub fn commits(&self, since: &str, id: &str) -> Option<String> {
        let [since, id] = [since, id].map(|it| utf8_percent_encode(it, ESCAPED));
        Some(format!("{}/compare/{since}...{id}", self.root()?))
    }

    /// A line as it was in a commit.
    pub fn line_in(&self, commit: &str, place: Place) -> Option<String> {
        let (commit, path) = (utf8_percent_encode(commit, ESCAPED), self.path(&place.file)?);
        let line = if place.line > 0 { format!("#L{}", place.line) } else { String::new() };
        Some(format!("{}/blob/{commit}/{path}{line}", self.root()?))
    }

    /// The address without a revision. `None` if the pattern is not one of GitHub's or GitLab's.
    fn root(&self) -> Option<&str> {
        Some(&self.pattern[..after_the_name(&self.pattern, "/blob/")?])
    }

    /// From the checkout's root, and escaped. `None` for a file outside it.
    fn path(&self, file: &str) -> Option<String> {
        let path = paths::with_slashes(&paths::normalize(&self.folder.join(file)));
        let is_inside =
            !paths::is_absolute(&path) && !path.starts_with("../") && !file.starts_with("~/");
        is_inside.then(|| utf8_percent_encode(&path, ESCAPED).to_string())
    }
}

/// Where a part of an address starts. The slashes are counted, since an owner or a repository may have the same name.
fn after_the_name(url: &str, part: &str) -> Option<usize> {
    url.match_indices(part).map(|(at, _)| at).find(|at| url[..*at].matches('/').count() > 3)
}
