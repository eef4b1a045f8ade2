//! Keeps the project's folder and all home folders out of a report. Compilers write them into
//! names and messages too, as in `(lambda at /home/ann/sim/a.cpp:3:4)`.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use itertools::Itertools;
use memchr::memmem::Finder;
use regex::Regex;
use ustr::Ustr;

use super::moved::Moved;
use crate::support::paths;

const PROJECT: &str = ".";
const HOME: &str = "~";
const SEPARATORS: [char; 2] = ['/', '\\'];

/// Each spelling of a private folder with its replacement, longest first.
pub struct PrivateFolders(Vec<(Finder<'static>, &'static str)>);

/// The home folder with its links resolved, and as it is spelled.
static HOMES: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let home = std::env::home_dir().filter(|home| home.is_absolute() && home.parent().is_some());
    home.into_iter().flat_map(|home| [paths::real(&home), paths::normalize(&home)]).collect()
});

/// The home folder of any user, as in records from another machine. The first group is what comes
/// before it: the start of a word, or a flag such as `-I`.
static ANY_HOME: LazyLock<Regex> = LazyLock::new(|| {
    let home = r"(?:/home/|/Users/|[A-Za-z]:[/\\]+Users[/\\]+)[\w.@-]+";
    Regex::new(&format!(r"(^|[^\w./~-]|(?:^|\s)-[A-Za-z]+){home}")).expect("the pattern is valid")
});

/// What a report calls a file or a folder: its path from the project, or from `~` if the way from
/// the project leads into the home folder, and so would name the user.
pub fn public_path(path: &Path, project: &Path) -> String {
    let home = HOMES.iter().find(|home| path.starts_with(home) && !project.starts_with(home));
    match home.map(|home| paths::relative(path, home)) {
        Some(inside) if inside == "." => HOME.to_owned(),
        Some(inside) => format!("{HOME}/{inside}"),
        None => paths::relative(path, project),
    }
}

impl PrivateFolders {
    pub fn new(project: &Path, moved: &[Moved]) -> Self {
        let inside = |it: &Moved| Ustr::from(&paths::relative(&it.now, project)).as_str();
        let moved = moved.iter().map(|it| (it.then.as_path(), inside(it)));
        let homes = HOMES.iter().map(|home| (home.as_path(), HOME));
        Self::of([(project, PROJECT)].into_iter().chain(moved).chain(homes))
    }

    fn of(folders: impl Iterator<Item = (impl AsRef<Path>, &'static str)>) -> Self {
        let folders = folders.filter(|(folder, _)| folder.as_ref().parent().is_some());
        let spellings = folders.flat_map(|(folder, short)| {
            let native = folder.as_ref().to_string_lossy().into_owned();
            // A string in JSON or in Julia doubles the backslashes of Windows.
            [paths::with_slashes(folder.as_ref()), native.replace('\\', "\\\\"), native]
                .map(|spelling| (spelling, short))
        });
        let spellings = spellings.unique().sorted_by_key(|(spelling, _)| Reverse(spelling.len()));
        Self(
            spellings
                .map(|(spelling, short)| (Finder::new(&spelling).into_owned(), short))
                .collect(),
        )
    }

    /// `text` with paths in the project made relative, and `~` for a home folder.
    #[inline]
    pub fn hide<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let mut text = Cow::Borrowed(text);
        // A fast path: nearly all text has no path separator, and so cannot hold a folder.
        if memchr::memchr2(b'/', b'\\', text.as_bytes()).is_none() {
            return text;
        }
        for (folder, short) in &self.0 {
            if folder.find(text.as_bytes()).is_some() {
                text = replace(&text, folder, short).into();
            }
        }
        if let Cow::Owned(public) = ANY_HOME.replace_all(&text, "${1}~") {
            text = public.into();
        }
        text
    }

    #[inline]
    pub fn hide_in(&self, text: &mut Ustr) {
        if let Cow::Owned(public) = self.hide(text) {
            *text = public.into();
        }
    }
}

fn replace(text: &str, folder: &Finder, short: &str) -> String {
    let is_in_name = |character: char| character.is_alphanumeric() || "_-".contains(character);
    let (mut public, mut copied) = (String::new(), 0);
    for start in folder.find_iter(text.as_bytes()) {
        let (before, after) = (&text[..start], &text[start + folder.needle().len()..]);
        // A folder `/src` matches in `-I/src`, but not in `/usr/src`, `/src2` or `/src.old`.
        let word = before.trim_end_matches(|character: char| character.is_ascii_alphabetic());
        let is_flag = word.strip_suffix('-').is_some_and(|rest| !rest.ends_with(is_in_name));
        if before.ends_with(is_in_name) && !is_flag
            || after.strip_prefix('.').unwrap_or(after).starts_with(is_in_name)
            || start < copied
        {
            continue;
        }
        // In a quoted string, a backslash may escape what follows the folder, as in `\"` and `\n`.
        let separators = if folder.needle().starts_with(b"/") { &['/'][..] } else { &SEPARATORS };
        let rest = match after.trim_start_matches(separators) {
            inside if inside.starts_with('"') => (short, after),
            inside if short == PROJECT && inside.len() < after.len() => ("", inside),
            _ => (short, after),
        };
        public.extend([&text[copied..start], rest.0]);
        copied = text.len() - rest.1.len();
    }
    public + &text[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_folders_are_hidden() {
        let private = PrivateFolders::of([("/home/a/sim", PROJECT), ("/home/a", HOME)].into_iter());
        for (text, public) in [
            ("(lambda at /home/a/sim/b.cpp:3:4)", "(lambda at b.cpp:3:4)"),
            ("in /home/a/sim. See /home/a/sim.old/x", "in .. See ~/sim.old/x"),
            ("-I/home/a/include \"/home/a\"", "-I~/include \"~\""),
            (r#""f(\"/home/a/sim\") /home/a/sim\n""#, r#""f(\".\") .\n""#),
            ("/mnt/home/a/x src/home/b/x", "/mnt/home/a/x src/home/b/x"),
            ("/home/ab/x -I/Users/b.c/y", "~/x -I~/y"),
            (r"(C:\Users\bo\x.c) D:/Users/bo/y.c", r"(~\x.c) ~/y.c"),
        ] {
            assert_eq!(private.hide(text), public);
        }
    }
}
