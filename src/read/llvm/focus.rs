//! Lets `perfsite show` skip most of a large file. Four fifths of all records say why one load stayed
//! where it is, and they matter only to the function that they are about.

use std::path::Path;

use foldhash::HashSet;
use memchr::memmem;
use rayon::prelude::*;

use super::chunks::Chunks;
use crate::read::open;
use crate::support::limits;

const RECORD: &[u8] = b"\n--- !";
const FUNCTION: &[u8] = b"\nFunction:";
/// How those records begin, in LLVM's own layout.
const ABOUT_ONE_LOAD: [&str; 2] = [
    "--- !Missed\nPass:            gvn\n",
    "--- !Missed\nPass:            licm\nName:            LoadWithLoopInvariant",
];

/// The functions of one file whose records are all wanted.
pub struct Focus {
    /// As the file spells them.
    functions: HashSet<Vec<u8>>,
    function: memmem::Finder<'static>,
}

impl Focus {
    /// Those that have `text` in any record. `None` if the file cannot be read, which its reader reports.
    pub fn on(text: &str, file: &Path) -> Option<Self> {
        let mut focus =
            Focus { functions: HashSet::default(), function: memmem::Finder::new(FUNCTION) };
        let chunks = Chunks::new(open::text(file).ok()?, limits::CHUNK_BYTES).par_bridge();
        let found =
            chunks.filter_map(Result::ok).flat_map_iter(|chunk| focus.holders(text, &chunk.bytes));
        focus.functions = found.collect();
        Some(focus)
    }

    fn holders(&self, text: &str, records: &[u8]) -> HashSet<Vec<u8>> {
        let starts =
            memmem::find_iter(records, text).map(|at| memmem::rfind(&records[..at], RECORD));
        let functions = starts.filter_map(|start| self.function_of(&records[start.unwrap_or(0)..]));
        functions.collect::<HashSet<_>>().into_iter().map(Vec::from).collect()
    }

    fn function_of<'r>(&self, record: &'r [u8]) -> Option<&'r [u8]> {
        let rest = &record[self.function.find(record)? + FUNCTION.len()..];
        Some(&rest[..memchr::memchr(b'\n', rest)?])
    }

    pub fn skips(&self, record: &str) -> bool {
        ABOUT_ONE_LOAD.iter().any(|start| record.starts_with(start))
            && self.function_of(record.as_bytes()).is_some_and(|it| !self.functions.contains(it))
    }
}
