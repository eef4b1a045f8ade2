//! The distinct records in a part of a file, whichever format they came in.

use std::io;

use foldhash::HashMap;
use ustr::Ustr;

use super::{Record, functions};
use crate::discover::Origin;
use crate::model::{Message, Place, Position, Remark};

/// A file's pieces in order. There is at least one.
pub type Pieces = Box<dyn Iterator<Item = Piece> + Send>;
type Scan = dyn FnOnce(&Origin) -> io::Result<Scanned> + Send;

/// A part of a file that any thread can scan.
pub struct Piece {
    pub bytes: u64,
    pub scan: Box<Scan>,
}

#[derive(Default)]
pub struct Scanned {
    pub is_last: bool,
    pub(super) entries: Vec<Entry>,
    /// Indices of the entries in the file's order. Only an entry that `is_ordered` repeats.
    pub(super) order: Vec<usize>,
    /// Lines count from 0 within the chunk, and bytes from the start of the file.
    pub(super) damage: Vec<(Position, &'static str)>,
    pub(super) lines: u64,
}

/// A distinct record. Its remark still has the pass as written, and may have line 0.
pub(super) struct Entry {
    pub function: Ustr,
    pub remark: Remark,
    pub is_ordered: bool,
}

pub(super) struct Collector<'o> {
    origin: &'o Origin<'o>,
    files: HashMap<Ustr, Ustr>,
    pub scanned: Scanned,
}

impl<'o> Collector<'o> {
    pub fn new(origin: &'o Origin<'o>, is_last: bool) -> Self {
        let scanned = Scanned { is_last, ..Scanned::default() };
        Collector { origin, files: HashMap::default(), scanned }
    }

    pub fn count(&mut self, index: usize) {
        let entry = &mut self.scanned.entries[index];
        entry.remark.count += 1;
        if entry.is_ordered || entry.remark.count == 1 {
            self.scanned.order.push(index);
        }
    }

    /// Returns the index by which to count its repeats.
    pub fn add(&mut self, record: &mut Record) -> usize {
        let Record { tag, pass, name, function, hotness, .. } = *record;
        let mut resolve = |place: &mut Option<Place>, symbol: Ustr| {
            *place = place.filter(|place| !place.file.is_empty());
            if let Some(Place { file, .. }) = place {
                let own = || *self.files.entry(*file).or_insert_with(|| self.origin.resolve(*file));
                *file = self.origin.resolve_in_other_crate(file, &symbol).unwrap_or_else(own);
            }
        };
        resolve(&mut record.place, function);
        for arg in &mut record.args {
            resolve(&mut arg.place, if arg.key == "Callee" { arg.value } else { function });
        }
        let remark = Remark::new(tag, pass, name, record.place, Message::new(&record.args));
        let remark = Remark { hotness, count: 0, ..remark };
        let is_ordered = functions::is_ordered(&remark);
        self.scanned.entries.push(Entry { function, remark, is_ordered });
        self.count(self.scanned.entries.len() - 1);
        self.scanned.entries.len() - 1
    }
}
