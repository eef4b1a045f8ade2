//! The Git checkout around a folder, read without running Git.

use std::path::Path;

pub fn checkout(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| folder.join(".git").exists())
}
