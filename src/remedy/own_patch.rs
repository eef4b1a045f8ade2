//! A patch of the user's own, as a plan.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use anyhow::{Context, Result, anyhow, bail, ensure};
use bstr::ByteSlice;
use diffy::Patch;
use diffy::patch_set::{FileOperation, FilePatch, ParseOptions, PatchSet};
use ustr::Ustr;

use super::plan::{Plan, Sources};

const CONDITION: &str =
    "The same result on one input does not show that an edit is right for every input.";
const MAKE_ONE: &str = "make it with `git diff --output=FILE` or `diff -u`";
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
/// How many folders to take off the front of its paths, in the order in which that is tried. Git adds one.
const STRIPPED_FOLDERS: [usize; 5] = [1, 0, 2, 3, 4];

/// A file's path from the project's root before the patch, and after it.
type Paths = [Option<Ustr>; 2];

impl Plan {
    /// `name` is the patch's file name.
    pub fn of_patch(name: &str, patch: &[u8], sources: &Sources) -> Result<Self> {
        ensure!(!patch.contains(&0), "it is not text, or was saved as UTF-16; {MAKE_ONE}");
        let patch = patch.strip_prefix(BYTE_ORDER_MARK).unwrap_or(patch);
        let is_gits = patch.split(|byte| *byte == b'\n').any(|it| it.starts_with(b"diff --git "));
        let format = if is_gits { ParseOptions::gitdiff() } else { ParseOptions::unidiff() };
        let parts: Result<Vec<_>, _> = PatchSet::parse_bytes(patch, format).collect();
        let parts =
            parts.map_err(|error| anyhow!("it is not a unified diff ({error}); {MAKE_ONE}"))?;

        let mut files = BTreeMap::new();
        for part in &parts {
            let paths = paths_of(part.operation(), sources)?;
            let text = applied(part, paths, &files, sources)?;
            let is_kept = matches!(part.operation(), FileOperation::Copy { .. });
            files.extend(paths[0].filter(|_| !is_kept).map(|old| (old, None)));
            files.extend(paths[1].map(|new| (new, Some(text))));
        }
        ensure!(!files.is_empty(), "it changes no file; {MAKE_ONE}");
        Ok(Plan { files, is_promise: true, ..Plan::new(format!("Your patch `{name}`"), CONDITION) })
    }
}

fn paths_of(operation: &FileOperation<[u8]>, sources: &Sources) -> Result<Paths> {
    let text = |path: &[u8]| Some(Ustr::from(&String::from_utf8_lossy(path)));
    let is_there = |path: &Ustr| sources.get(*path).is_some();
    let with_stripped = |folders: usize| match operation.strip_prefix(folders) {
        FileOperation::Create(new) => Some([None, text(&new)]),
        FileOperation::Delete(old) => Some([Some(text(&old).filter(is_there)?), None]),
        // `diff -u a.c.orig a.c` names two files, and changes one.
        FileOperation::Modify { original, modified } => {
            let path = text(&modified).filter(is_there).or(text(&original).filter(is_there))?;
            Some([Some(path); 2])
        }
        FileOperation::Rename { .. } | FileOperation::Copy { .. } if folders > 0 => None,
        FileOperation::Rename { from, to } | FileOperation::Copy { from, to } => {
            Some([Some(text(&from).filter(is_there)?), text(&to)])
        }
    };
    let (FileOperation::Create(named)
    | FileOperation::Delete(named)
    | FileOperation::Modify { modified: named, .. }
    | FileOperation::Rename { from: named, .. }
    | FileOperation::Copy { from: named, .. }) = operation;
    let is_inside = |path: &Ustr| {
        let mut parts = Path::new(path.as_str()).components();
        parts.all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
    };
    let mut found = STRIPPED_FOLDERS.into_iter().filter_map(with_stripped);
    found.find(|paths| paths.iter().flatten().all(is_inside)).with_context(|| {
        let named = String::from_utf8_lossy(named);
        format!("it changes {named}, which is not in the project; make it in the project's root")
    })
}

/// The new text of one file. An earlier part of the patch may have `changed` it already.
fn applied(
    part: &FilePatch<[u8]>,
    [old, new]: Paths,
    changed: &BTreeMap<Ustr, Option<Vec<u8>>>,
    sources: &Sources,
) -> Result<Vec<u8>> {
    let path = old.or(new).unwrap_or_default();
    let Some(hunks) = part.patch().as_text() else {
        bail!("it changes the binary file {path}; leave that out");
    };
    let on_disk = || Some(sources.get(path)?.bytes.clone());
    let before = changed.get(&path).cloned().unwrap_or_else(on_disk);
    let is_applied = match (old, &before) {
        (None, Some(_)) => true,
        (_, text) => match apply(text.as_deref().unwrap_or_default(), hunks) {
            Some(after) => return Ok(after),
            None => apply(text.as_deref().unwrap_or_default(), &hunks.reverse()).is_some(),
        },
    };
    if is_applied {
        bail!(
            "{path} has this edit already, so there is nothing to compare it with; take it out with `git stash` or `git apply --reverse`"
        );
    }
    bail!(
        "it does not fit {path}, whose lines or line endings differ from those that it quotes; {MAKE_ONE}"
    )
}

/// Git quotes a file with line feeds alone, even if it checks the file out with CRLF.
fn apply(text: &[u8], hunks: &Patch<[u8]>) -> Option<Vec<u8>> {
    diffy::apply_bytes(text, hunks).ok().or_else(|| {
        let after = diffy::apply_bytes(&text.replace("\r\n", "\n"), hunks).ok()?;
        Some(after.replace("\n", "\r\n"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The files after a patch of a project that has only `src/a.c`.
    fn patched(patch: &str) -> Result<Vec<(String, Option<String>)>, String> {
        let project = tempfile::tempdir().unwrap();
        std::fs::create_dir(project.path().join("src")).unwrap();
        std::fs::write(project.path().join("src/a.c"), "one\ntwo\n").unwrap();
        let sources = Sources::of(&crate::support::paths::real(project.path()));
        let plan = Plan::of_patch("p", patch.as_bytes(), &sources).map_err(|it| it.to_string())?;
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ok(plan
            .files
            .into_iter()
            .map(|(path, bytes)| (path.to_string(), bytes.map(text)))
            .collect())
    }

    const HUNK: &str = "@@ -1,2 +1,2 @@\n one\n-two\n+2\n";

    #[test]
    fn a_patch_may_come_from_git_or_from_diff() {
        for heading in [
            "diff --git a/src/a.c b/src/a.c\nindex 1..2 100644\n--- a/src/a.c\n+++ b/src/a.c\n",
            "\u{feff}--- src/a.c.orig\t2026-01-01 10:00:00\n+++ src/a.c\t2026-01-01 10:00:01\n",
            "--- a/project/src/a.c\n+++ b/project/src/a.c\n",
        ] {
            let expected = vec![("src/a.c".to_owned(), Some("one\n2\n".to_owned()))];
            assert_eq!(patched(&format!("{heading}{HUNK}")), Ok(expected), "{heading}");
        }
    }

    #[test]
    fn a_patch_from_git_fits_a_file_that_was_checked_out_with_crlf() {
        let patch = format!("--- a/a.c\n+++ b/a.c\n{HUNK}");
        let hunks = Patch::from_bytes(patch.as_bytes()).unwrap();
        assert_eq!(apply(b"one\r\ntwo\r\n", &hunks).unwrap(), b"one\r\n2\r\n");
    }

    #[test]
    fn a_patch_may_add_and_remove_files() {
        let patch = "--- /dev/null\n+++ b/b.h\n@@ -0,0 +1 @@\n+new\n--- a/src/a.c\n+++ /dev/null\n@@ -1,2 +0,0 @@\n-one\n-two\n";
        let expected =
            vec![("b.h".to_owned(), Some("new\n".to_owned())), ("src/a.c".to_owned(), None)];
        assert_eq!(patched(patch), Ok(expected));
    }

    #[test]
    fn a_patch_that_cannot_be_measured_says_why() {
        let of_a = |hunk: &str| format!("--- a/src/a.c\n+++ b/src/a.c\n{hunk}");
        for (patch, why) in [
            (of_a("@@ -1,2 +1,2 @@\n one\n-2\n+two\n"), "has this edit already"),
            (of_a("@@ -1,2 +1,2 @@\n uno\n-dos\n+2\n"), "does not fit src/a.c"),
            (format!("--- a/b.c\n+++ b/b.c\n{HUNK}"), "b/b.c, which is not in the project"),
            (
                "--- /dev/null\n+++ ../../../../../../b\n@@ -0,0 +1 @@\n+x\n".to_owned(),
                "not in the project",
            ),
            ("int main() {}\n".to_owned(), "not a unified diff"),
        ] {
            let said = patched(&patch).unwrap_err();
            assert!(said.contains(why), "{said}");
        }
    }
}
