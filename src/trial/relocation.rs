//! Turns every spelling of the project's folder into that of the copy, so that nothing which runs in
//! the copy is led back to the user's files.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use crate::support::paths;

#[derive(Default)]
pub struct Relocation {
    /// Each spelling with what replaces it, the longest first.
    spellings: Vec<(Vec<u8>, Vec<u8>)>,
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
        self.spellings.extend(spellings.iter().map(|spelling| (bytes(spelling), bytes(copy))));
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

    pub fn of_word(&self, word: &OsStr) -> OsString {
        self.of_text(word.as_bytes()).map_or_else(|| word.to_owned(), OsString::from_vec)
    }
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
}
