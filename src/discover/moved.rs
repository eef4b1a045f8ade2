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
    let typed = std::env::var_os("PWD").map(PathBuf::from).filter(|typed| typed.is_absolute());
    let of_shell = typed.map(|typed| paths::with_links_to(project, &typed, project));
    let of_shell = of_shell.as_deref().filter(|then| *then != project).map(|then| (then, project));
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
