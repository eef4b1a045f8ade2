//! Folded stacks and `perf script` text, for `--profile`.

use std::path::PathBuf;

use crate::model::Profile;

/// `None` if no file is named.
pub fn read(paths: &[PathBuf]) -> anyhow::Result<Option<Profile>> {
    anyhow::ensure!(paths.is_empty(), "profiles are not read yet");
    Ok(None)
}
