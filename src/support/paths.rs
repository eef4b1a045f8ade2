//! Paths as text: the same spelling on every system.

use std::path::{Component, Path, PathBuf};

/// How the names of nvcc's temporary files start.
pub const NVCC_TEMPORARY: &str = "tmpxft_";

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

/// The path with its links resolved, as far as it exists. A link to what is not there yet, such as
/// the site before its first build, is followed too.
pub fn real(path: &Path) -> PathBuf {
    /// Linux gives up after as many, which ends a circle.
    const LINKS: usize = 40;
    let followed = std::iter::successors(Some(path.to_owned()), |path| past_dangling_link(path));
    let path = followed.take(LINKS).last().unwrap_or_default();
    path.ancestors()
        .find_map(|ancestor| {
            let rest = path.strip_prefix(ancestor).ok()?;
            Some(normalize(&dunce::canonicalize(ancestor).ok()?.join(rest)))
        })
        .unwrap_or_else(|| normalize(&path))
}

fn past_dangling_link(path: &Path) -> Option<PathBuf> {
    path.ancestors().take_while(|ancestor| !ancestor.exists()).find_map(|link| {
        let target = link.parent()?.join(link.read_link().ok()?);
        Some(target.components().chain(path.strip_prefix(link).ok()?.components()).collect())
    })
}

/// The `resolved` path, spelled with those links of `typed` that lead to `folder` or above it. Links
/// that lead further down say nothing about the folders around them.
pub fn with_links_to(folder: &Path, typed: &Path, resolved: &Path) -> PathBuf {
    let spelled = typed.ancestors().find_map(|above| {
        let target = Some(real(above)).filter(|target| folder.starts_with(target))?;
        Some(normalize(&above.join(resolved.strip_prefix(target).ok()?)))
    });
    spelled.unwrap_or_else(|| resolved.to_owned())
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

/// For something that is not where it was: the widest folder that can have moved with it, short of the
/// disk's root, and where that is now.
pub fn moved_folder<'p>(then: &'p Path, now: &'p Path) -> Option<(&'p Path, &'p Path)> {
    let shared = then.iter().rev().zip(now.iter().rev()).take_while(|(a, b)| a == b).count();
    let folders = then.ancestors().zip(now.ancestors()).take(shared + 1);
    folders.take_while(|(then, _)| then.parent().is_some()).last().filter(|(then, now)| then != now)
}

/// True for `/a` and `C:/a` alike, since records travel between systems.
pub fn is_absolute(path: &str) -> bool {
    matches!(path.as_bytes(), [b'/', ..] | [_, b':', b'/', ..])
}

/// Whether a relative path has a name that starts with a dot. That is also so if it leaves its folder.
pub fn is_hidden(path: &str) -> bool {
    path.split('/').any(|part| part.starts_with('.') && part != ".")
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The run of nvcc and the rest of a temporary file's name: `00001a2b_00000000` and `k.ptx` for
/// `tmpxft_00001a2b_00000000-6_k.ptx`. The run is another in each build.
pub fn nvcc_temporary(name: &str) -> Option<(&str, &str)> {
    let (run, numbered) = name.strip_prefix(NVCC_TEMPORARY)?.split_once('-')?;
    Some((run, numbered.split_once('_')?.1))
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
