//! Paths as text: the same spelling on every system.

use std::path::{Component, Path, PathBuf};

/// Resolves `.` and `..` without asking the disk.
pub fn normalize(path: &Path) -> PathBuf {
    let mut clean = PathBuf::new();
    for component in path.components() {
        match (component, clean.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => drop(clean.pop()),
            _ => clean.push(component),
        }
    }
    clean
}

/// The path with its links resolved, as far as it exists.
pub fn real(path: &Path) -> PathBuf {
    path.ancestors()
        .find_map(|ancestor| {
            let rest = path.strip_prefix(ancestor).ok()?;
            Some(normalize(&dunce::canonicalize(ancestor).ok()?.join(rest)))
        })
        .unwrap_or_else(|| normalize(path))
}

pub fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().replace('\\', "/")
}

/// `path` as seen from `base`, with `/`. Both are absolute.
pub fn relative(path: &Path, base: &Path) -> String {
    match pathdiff::diff_paths(path, base) {
        Some(relative) if relative.as_os_str().is_empty() => ".".to_owned(),
        Some(relative) => with_slashes(&relative),
        None => with_slashes(path),
    }
}

/// True for `/a` and `C:/a` alike, since records travel between systems.
pub fn is_absolute(path: &str) -> bool {
    matches!(path.as_bytes(), [b'/', ..] | [_, b':', b'/', ..])
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// How many leading folders two paths have in common.
pub fn shared_depth(left: &str, right: &str) -> usize {
    left.split('/').zip(right.split('/')).take_while(|(a, b)| a == b).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dots_are_resolved() {
        for (path, clean) in [
            ("lib/compress/../common/mem.h", "lib/common/mem.h"),
            ("./../a.c", "../a.c"),
            ("../../a.c", "../../a.c"),
            ("/../etc", "/etc"),
        ] {
            assert_eq!(with_slashes(&normalize(Path::new(path))), clean);
        }
    }
}
