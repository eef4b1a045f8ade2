//! What a `compile_commands.json` says was compiled, and in which directory. Optimization records
//! do not name that directory.

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use itertools::Itertools;
use serde::Deserialize;

use super::objects;
use crate::support::{paths, text};

/// With one of these flags, the remarks are printed or written to another place.
const OTHER_PLACES: [&str; 3] = ["-foptimization-record-file", "-Rpass", "-fopt-info"];

/// One database, by each object's path without its extension.
#[derive(Default)]
pub struct CompileCommands(HashMap<PathBuf, Compile>);

pub struct Compile {
    pub directory: PathBuf,
    /// As the command names it.
    pub source: String,
    pub object: PathBuf,
    /// Whether its records would lie beside the object.
    pub writes_beside_object: bool,
}

#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    #[serde(default)]
    file: String,
    output: Option<String>,
    command: Option<String>,
    arguments: Option<Vec<String>>,
}

impl Entry {
    /// `directory` stands for the entry's own.
    fn compile(self, directory: PathBuf) -> Option<Compile> {
        let arguments = self.arguments.or_else(|| shlex::split(&self.command?)).unwrap_or_default();
        // CMake's `output` starts at the top of the build, and its `-o` at the directory.
        let named = arguments.iter().skip_while(|argument| *argument != "-o").nth(1).cloned();
        let implied = || Some(format!("{}.o", Path::new(&self.file).file_stem()?.display()));
        let object = PathBuf::from(named.or(self.output).or_else(implied)?);
        let object = object.strip_prefix(&self.directory).unwrap_or(&object);
        let is_elsewhere = |argument: &String| OTHER_PLACES.iter().any(|it| argument.contains(it));
        Some(Compile {
            object: paths::normalize(&directory.join(object)),
            directory,
            source: self.file,
            writes_beside_object: !arguments.iter().any(is_elsewhere),
        })
    }
}

impl CompileCommands {
    /// Empty if the folder has no readable database; the record's own folder is tried next.
    pub fn load(folder: &Path) -> Self {
        let path = folder.join("compile_commands.json");
        let entries: Vec<Entry> = (path.is_file().then(|| File::open(path).ok()).flatten())
            .and_then(|file| serde_json::from_reader(BufReader::new(text::decode(file))).ok())
            .unwrap_or_default();
        let mut directories: HashMap<PathBuf, PathBuf> = HashMap::default();
        let compiles = entries.into_iter().filter_map(|entry| {
            let known = directories.entry(entry.directory.clone());
            let directory = known.or_insert_with(|| where_now(&entry.directory, folder)).clone();
            entry.compile(directory)
        });
        CompileCommands(compiles.map(|it| (it.object.with_extension(""), it)).collect())
    }

    pub fn directory_of(&self, records: &Path) -> Option<&Path> {
        Some(&self.0.get(&objects::stem_of(records)?)?.directory)
    }

    /// Each with its object's path without the extension, in no order.
    pub fn compiles(&self) -> impl Iterator<Item = (&PathBuf, &Compile)> {
        self.0.iter()
    }
}

/// A directory of the database in `folder`. If the tree has moved, that is the longest end of its
/// path that is still under `folder`.
fn where_now(directory: &Path, folder: &Path) -> PathBuf {
    let stated = paths::real(&folder.join(directory));
    let is_related = stated.starts_with(folder) || folder.starts_with(&stated);
    if is_related {
        return stated;
    }
    let starts = stated.ancestors().collect_vec();
    let ends = starts.into_iter().rev().filter_map(|start| stated.strip_prefix(start).ok());
    let moved = ends.map(|end| paths::normalize(&folder.join(end))).find(|moved| moved.is_dir());
    moved.unwrap_or(stated)
}
