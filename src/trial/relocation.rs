//! Turns every spelling of the project's folder into that of the copy, so that nothing which runs in
//! the copy is led back to the user's files.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::support::paths;

#[derive(Default)]
pub struct Relocation {
    /// Each spelling with what replaces it, the longest first.
    spellings: Vec<(Vec<u8>, Vec<u8>)>,
    /// The folders whose names need quoting, without any.
    unquoted: Vec<Vec<u8>>,
}

impl Relocation {
    /// `folder` is a real path. Its spellings from the home folder and from the shell's `PWD` count too.
    pub fn add(&mut self, folder: &Path, copy: &Path) {
        let mut spellings = vec![folder.to_owned()];
        let home = env::home_dir().filter(|home| home.parent().is_some());
        if let Some((home, below)) = home
            .and_then(|home| Some((home.clone(), folder.strip_prefix(paths::real(&home)).ok()?)))
        {
            let starts = ["~", "$HOME", "${HOME}", "$(HOME)", "$ENV{HOME}"].map(PathBuf::from);
            spellings.extend(starts.into_iter().chain([home]).map(|start| start.join(below)));
        }
        let typed = env::var_os("PWD").map(PathBuf::from).unwrap_or_default();
        spellings.extend(
            typed
                .ancestors()
                .find(|it| it.is_absolute() && paths::real(it) == folder)
                .map(Path::to_owned),
        );
        let bytes = |path: &Path| path.as_os_str().as_bytes().to_vec();
        let spellings = spellings.iter().flat_map(|spelling| escaped(&bytes(spelling))).unique();
        self.spellings.extend(spellings.map(|spelling| (spelling, bytes(copy))));
        self.unquoted.extend((!is_plain(folder)).then(|| without_quoting(&bytes(folder))));
        self.spellings.sort_by_key(|(spelling, _)| std::cmp::Reverse(spelling.len()));
    }

    /// `None` if the text names no such folder.
    pub fn of_text(&self, text: &[u8]) -> Option<Vec<u8>> {
        let (mut moved, mut done) = (Vec::new(), 0);
        for start in memchr::memchr3_iter(b'/', b'~', b'$', text) {
            let is_here = |(spelling, _): &&(Vec<u8>, _)| {
                text[start..].starts_with(spelling)
                    && !text.get(start + spelling.len()).is_some_and(is_in_name)
                    && may_precede_a_path(&text[..start])
            };
            if let Some((spelling, copy)) =
                self.spellings.iter().find(is_here).filter(|_| start >= done)
            {
                moved.extend(text[done..start].iter().chain(copy));
                done = start + spelling.len();
            }
        }
        (done > 0).then(|| [&moved, &text[done..]].concat())
    }

    /// Whether a text that has been relocated still names such a folder, quoted in some other way.
    pub fn has_missed(&self, text: &[u8]) -> bool {
        self.unquoted.iter().any(|folder| {
            let text = without_quoting(text);
            memchr::memmem::find_iter(&text, folder)
                .any(|start| !text.get(start + folder.len()).is_some_and(is_in_name))
        })
    }

    pub fn of_word(&self, word: &OsStr) -> OsString {
        self.of_text(word.as_bytes()).map_or_else(|| word.to_owned(), OsString::from_vec)
    }
}

/// Whether it reads the same in every kind of file.
pub fn is_plain(path: &Path) -> bool {
    path.as_os_str().as_bytes().iter().all(|byte| is_in_name(byte) || b"/+@".contains(byte))
}

/// A path as it is, and as shells, Make, JSON, Ninja and URLs write it.
fn escaped(path: &[u8]) -> [Vec<u8>; 6] {
    let before = |mark: &[u8], special: &[u8]| {
        path.iter()
            .flat_map(|byte| mark.iter().filter(move |_| special.contains(byte)).chain([byte]))
            .copied()
            .collect()
    };
    let encoded = path.split(|byte| *byte == b' ').collect_vec().join(&b"%20"[..]);
    [
        path.to_vec(),
        before(b"\\", b" "),
        before(b"\\", b" ()&'#;,[]"),
        before(b"\\\\", b" "),
        before(b"$", b" :"),
        encoded,
    ]
}

fn without_quoting(text: &[u8]) -> Vec<u8> {
    text.iter().copied().filter(|byte| !b"\\$\"'".contains(byte)).collect()
}

fn is_in_name(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-.".contains(byte) || !byte.is_ascii()
}

/// `/app` is the project in `cd /app` and in `-I/app`, but not in `./app` or `$(OUT)/app`.
fn may_precede_a_path(before: &[u8]) -> bool {
    let word = before.rsplit(|byte| !is_in_name(byte) && *byte != b'/').next().unwrap_or_default();
    match word {
        [] => !before.ends_with(b")") && !before.ends_with(b"}"),
        [b'-', letters @ ..] => letters.iter().all(u8::is_ascii_alphabetic),
        _ => word == b"//",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_path_is_replaced() {
        let mut relocation = Relocation::default();
        relocation.add(Path::new("/app"), Path::new("/copy"));
        let moved = |text: &str| relocation.of_word(text.as_ref()).into_string().unwrap();
        assert_eq!(
            moved("cd /app && cc -I/app/a '/app' X=/app:/app"),
            "cd /copy && cc -I/copy/a '/copy' X=/copy:/copy"
        );
        let others = "./app lib/app /apple /app.c $(OUT)/app /srv/app";
        assert_eq!(moved(others), others);
    }

    #[test]
    fn a_space_is_found_however_it_is_escaped() {
        let mut relocation = Relocation::default();
        relocation.add(Path::new("/my app"), Path::new("/copy"));
        let moved = relocation.of_text(br"'/my app' /my\ app/a /my$ app /my\\ app").unwrap();
        assert_eq!(moved, b"'/copy' /copy/a /copy /copy");
        assert!(!relocation.has_missed(&moved) && relocation.has_missed(b"cd /'my app'/bin"));
    }
}
