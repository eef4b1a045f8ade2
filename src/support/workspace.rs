//! A member of a Cargo workspace has its records in the workspace's target folder.

use std::path::{Path, PathBuf};

use super::text;

const TARGET: &str = "target";

/// The root of the workspace, if `folder` is a member that has no target folder of its own.
pub fn above(folder: &Path) -> Option<&Path> {
    let manifest = |folder: &Path| {
        text::read_to_string(&folder.join("Cargo.toml")).ok()?.parse::<toml::Table>().ok()
    };
    manifest(folder).filter(|_| !folder.join(TARGET).exists())?;
    let is_root = |folder: &&Path| manifest(folder).is_some_and(|it| it.contains_key("workspace"));
    folder.ancestors().find(is_root).filter(|root| *root != folder)
}

/// The target folder of that workspace, which need not exist yet.
pub fn target_above(folder: &Path) -> Option<PathBuf> {
    above(folder).map(|root| root.join(TARGET))
}
