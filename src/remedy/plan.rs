//! A remedy as something that a machine can do: edits, flags, and a training run.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use ustr::Ustr;

use crate::model::{ExtraFlags, Place, source_digest};
use crate::source::{Edit, SourceFile};
use crate::support::paths;

/// In a flag or a command, this stands for the folder that a training run writes its profile to.
pub const PROFILE_FOLDER: &str = "{folder}";

#[derive(Clone, Default)]
pub struct Plan {
    /// A sentence without its full stop. Names are between backticks.
    pub title: String,
    /// All that the user must know before taking it. One workload's result cannot show this.
    pub condition: &'static str,
    /// It tells the compiler something about the program that may be false.
    pub is_promise: bool,
    /// By file.
    pub edits: BTreeMap<Ustr, Vec<Edit>>,
    /// For a promise about a loop, edits by which that loop never runs. They show whether the
    /// workload's result depends on it.
    pub edits_without_loop: BTreeMap<Ustr, Vec<Edit>>,
    /// The whole new text of each file of a user's own patch. `None` removes the file.
    pub files: BTreeMap<Ustr, Option<Vec<u8>>>,
    pub training: Option<Training>,
    pub flags: ExtraFlags,
    /// Those that the program then needs, if it is no longer all that it ran on.
    pub processors: Option<&'static str>,
}

/// What comes before the build that is measured: another build, and a run of that.
#[derive(Clone, PartialEq)]
pub struct Training {
    /// They take the place of the plan's.
    pub flags: ExtraFlags,
    /// A line for the shell, which makes what the run wrote ready for the compiler.
    pub merge: Option<String>,
}

impl Plan {
    pub fn new(title: String, condition: &'static str) -> Self {
        Plan { title, condition, ..Plan::default() }
    }

    /// `shown` is the setting as the user would write it.
    pub fn with_flags(shown: &str, flags: ExtraFlags, condition: &'static str) -> Self {
        Plan { flags, ..Plan::new(format!("Build everything with `{shown}`"), condition) }
    }

    pub fn editing(self, file: Ustr, edits: Vec<Edit>) -> Self {
        Plan { edits: BTreeMap::from([(file, edits)]), ..self }
    }

    /// Makes it a promise about the loop at `place`.
    pub fn promising_of_loop(self, place: Place, sources: &Sources) -> Self {
        let skip = sources.get(place.file).and_then(|source| source.skipping_loop(place));
        let edits_without_loop = BTreeMap::from_iter(skip.map(|edit| (place.file, vec![edit])));
        Plan { is_promise: true, edits_without_loop, ..self }
    }

    /// The instantiations of a template, for one, come to the same edit.
    pub fn does_the_same_as(&self, other: &Plan) -> bool {
        self.edits == other.edits && self.flags == other.flags
    }

    pub fn has_flags(&self) -> bool {
        self.flags != ExtraFlags::default()
    }
}

/// The user's sources, byte for byte as they were when they were first asked for.
pub struct Sources {
    project: PathBuf,
    files: RefCell<BTreeMap<Ustr, Option<Rc<SourceFile>>>>,
}

impl Sources {
    pub fn of(project: &Path) -> Self {
        Sources { project: project.to_owned(), files: RefCell::default() }
    }

    /// Of those of the files that exist.
    pub fn digests(&self, files: impl Iterator<Item = Ustr>) -> BTreeMap<Ustr, String> {
        files.filter_map(|file| Some((file, source_digest(&self.get(file)?.bytes)))).collect()
    }

    /// `None` for a file that is not the project's own, such as one that the build generates.
    pub fn get(&self, path: Ustr) -> Option<Rc<SourceFile>> {
        let read = || {
            let file = paths::real(&self.project.join(path.as_str()));
            let bytes = file.starts_with(&self.project).then(|| std::fs::read(file))?.ok()?;
            Some(Rc::new(SourceFile::new(&path, bytes)))
        };
        self.files.borrow_mut().entry(path).or_insert_with(read).clone()
    }
}
