//! Finds the directory that a compiler ran in. Optimization records do not name it.

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use serde::Deserialize;

use crate::support::{paths, text};

/// The working directories in one `compile_commands.json`, by object path without its extension.
#[derive(Default)]
pub struct CompileCommands(HashMap<PathBuf, PathBuf>);

#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    output: Option<String>,
    command: Option<String>,
    arguments: Option<Vec<String>>,
}

impl Entry {
    fn object(self) -> Option<String> {
        self.output.or_else(|| {
            let arguments = self.arguments.or_else(|| shlex::split(&self.command?))?;
            arguments.into_iter().skip_while(|argument| argument != "-o").nth(1)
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
        let mut directories = HashMap::default();
        for entry in entries {
            let directory = paths::real(&folder.join(&entry.directory));
            let Some(object) = entry.object() else { continue };
            let stem = |base: &Path| paths::normalize(&base.join(&object)).with_extension("");
            // If the tree has moved, the database's own folder stands in for the directory.
            directories.entry(stem(folder)).or_insert_with(|| folder.to_owned());
            directories.insert(stem(&directory), directory);
        }
        CompileCommands(directories)
    }

    pub fn directory_of(&self, records: &Path) -> Option<&Path> {
        let name = records.file_name()?.to_str()?;
        // For `a.c.o`, clang writes `a.c.opt.yaml` and GCC `a.c.c.opt-record.json.gz`.
        let (stem, _) = match name.rsplit_once(".opt-record.") {
            Some((with_language, _)) => with_language.rsplit_once('.')?,
            None => name.rsplit_once(".opt.")?,
        };
        self.0.get(&records.with_file_name(stem)).map(PathBuf::as_path)
    }
}
