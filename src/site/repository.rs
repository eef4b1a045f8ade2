//! Links into the project's repository, from `repository-url`.

use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::model::{Availability, Source};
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
    pub fn new(url: &str, project: &Path) -> Self {
        let checkout = git::checkout(project);
        let folder = checkout.and_then(|checkout| project.strip_prefix(checkout).ok());
        // GitHub and GitLab both serve `blob/REVISION/PATH`. The slashes are counted because an
        // owner or a repository may itself be named `tree`.
        let revision =
            url.match_indices("/tree/").find(|(at, _)| url[..*at].matches('/').count() > 3);
        let (home, pattern) = match (url.split_once("{path}"), revision) {
            (Some((start, _)), _) => (start, url.to_owned()),
            (None, Some((at, tree))) => {
                (url, format!("{}/blob/{}/{{path}}#L{{line}}", &url[..at], &url[at + tree.len()..]))
            }
            (None, None) => {
                (url, format!("{}/blob/HEAD/{{path}}#L{{line}}", url.trim_end_matches(".git")))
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
        let path = paths::with_slashes(&paths::normalize(&self.folder.join(source.path.as_str())));
        let is_inside = !paths::is_absolute(&path) && !path.starts_with("../");
        (is_inside && !source.library && matches!(source.availability, Availability::Found(_)))
            .then(|| {
                self.pattern.replace("{path}", &utf8_percent_encode(&path, ESCAPED).to_string())
            })
    }
}
