//! Lets `perfsite show` skip most of a large file. A first, quick pass finds the functions that the
//! place is about. Their findings depend on their own records, and on those of their callees.

use foldhash::HashSet;
use itertools::Itertools;
use memchr::memmem::{self, Finder};
use rayon::prelude::*;

use super::chunks::Chunks;
use crate::discover::Candidate;
use crate::read::open;
use crate::support::limits;

/// A smaller file is not worth two passes.
const LARGE_FILE_BYTES: u64 = 2 << 20;

const RECORD: &str = "\n--- !";
const FUNCTION: &str = "\nFunction:";
const CALLEE: &str = "\n  - Callee:";
/// How some records begin, in LLVM's own layout. The first gives every function its place and size.
const OF_SIZE: &str =
    "--- !Analysis\nPass:            asm-printer\nName:            InstructionCount";
/// Four fifths of all records say why one load stayed, which matters only in its own function.
const OF_ONE_LOAD: [&str; 2] = [
    "--- !Missed\nPass:            gvn\n",
    "--- !Missed\nPass:            licm\nName:            LoadWithLoopInvariant",
];

/// A symbol as the file spells it.
type Name = Box<[u8]>;

struct Call {
    caller: Name,
    callee: Name,
    was_inlined: bool,
}

pub struct Focus {
    holders: HashSet<Name>,
    callees: HashSet<Name>,
    function: Finder<'static>,
}

impl Focus {
    /// On the functions that have `text` in any record, and those that they were inlined into. `None` if the whole file is to be read.
    pub fn on(text: &str, file: &Candidate) -> Option<Self> {
        let stream = (file.bytes >= LARGE_FILE_BYTES).then(|| open::text(&file.disk).ok())??;
        let mut focus = Focus {
            holders: HashSet::default(),
            callees: HashSet::default(),
            function: Finder::new(FUNCTION),
        };
        let chunks = Chunks::new(stream, limits::CHUNK_BYTES).par_bridge().filter_map(Result::ok);
        let found: Vec<_> =
            chunks.map(|it| (focus.holders(text, &it.bytes), focus.calls(&it.bytes))).collect();
        let (holders, calls): (Vec<_>, Vec<_>) = found.into_iter().unzip();
        let calls: Vec<Call> = calls.into_iter().flatten().collect();
        let inlined = calls.iter().filter(|call| call.was_inlined);
        let hosts = inlined.map(|call| (&call.callee, &call.caller)).into_group_map();
        let mut pending: Vec<&Name> = holders.iter().flatten().collect();
        while let Some(holder) = pending.pop() {
            if focus.holders.insert(holder.clone()) {
                pending.extend(hosts.get(holder).into_iter().flatten());
            }
        }
        let own_calls = calls.iter().filter(|call| focus.holders.contains(&call.caller));
        focus.callees = own_calls.map(|call| call.callee.clone()).collect();
        Some(focus)
    }

    pub fn skips(&self, record: &str) -> bool {
        let Some(function) = self.function_of(record.as_bytes()) else { return false };
        let is_of_one_load = || OF_ONE_LOAD.iter().any(|start| record.starts_with(start));
        let is_wanted = self.holders.contains(function)
            || record.starts_with(OF_SIZE)
            || self.callees.contains(function) && !is_of_one_load();
        !is_wanted
    }

    fn holders(&self, text: &str, records: &[u8]) -> HashSet<Name> {
        let functions = memmem::find_iter(records, text)
            .filter_map(|at| self.function_of(from_start(records, at)));
        functions.collect::<HashSet<_>>().into_iter().map(Name::from).collect()
    }

    fn calls(&self, records: &[u8]) -> Vec<Call> {
        let calls = memmem::find_iter(records, CALLEE).filter_map(|at| {
            let record = from_start(records, at);
            Some(Call {
                caller: self.function_of(record)?.into(),
                callee: value(&records[at + CALLEE.len()..])?.into(),
                was_inlined: record.starts_with(b"--- !Passed"),
            })
        });
        calls.collect()
    }

    fn function_of<'r>(&self, record: &'r [u8]) -> Option<&'r [u8]> {
        value(&record[self.function.find(record)? + FUNCTION.len()..])
    }
}

/// All from the start of the record that holds the byte `at`.
fn from_start(records: &[u8], at: usize) -> &[u8] {
    &records[memmem::rfind(&records[..at], RECORD.as_bytes()).map_or(0, |newline| newline + 1)..]
}

/// The rest of a line, after its key.
fn value(rest: &[u8]) -> Option<&[u8]> {
    Some(rest[..memchr::memchr(b'\n', rest)?].trim_ascii())
}
