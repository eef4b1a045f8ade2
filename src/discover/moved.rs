//! Other names of the project's folders, which compilers wrote into their records: where a build was
//! before it was copied, or its path through a link.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::model::ManifestEntry;
use crate::support::paths;

pub struct Moved {
    pub then: PathBuf,
    /// The project, or a folder in it.
    pub now: PathBuf,
}

pub fn find(project: &Path, collected: &[ManifestEntry]) -> Vec<Moved> {
    // A shell keeps the links by which it reached the working directory.
    let typed =
        std::env::var_os("PWD").map(|typed| (PathBuf::from(&typed), paths::real(typed.as_ref())));
    let of_shell = typed.as_ref().and_then(|(typed, real)| paths::moved_folder(typed, real));
    let all = collected.iter().filter_map(ManifestEntry::moved_folder).unique().collect_vec();
    let in_project =
        all.into_iter().chain(of_shell).filter_map(|(then, now)| match project.strip_prefix(now) {
            Ok(inside) => {
                Some(Moved { then: paths::normalize(&then.join(inside)), now: project.into() })
            }
            Err(_) => {
                now.starts_with(project).then(|| Moved { then: then.into(), now: now.into() })
            }
        });
    in_project.collect()
}
