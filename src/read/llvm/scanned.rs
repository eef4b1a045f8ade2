//! The distinct records in a part of a file, whichever format they came in.

use std::io;

use foldhash::HashMap;
use internment::Intern;
use ustr::Ustr;

use super::{Record, functions};
use crate::discover::{Origin, may_be_of_other_crate};
use crate::model::{Arg, OrderedMap, Place, Position, Remark};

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
    /// How many records have each kind and pass.
    pub(super) counts: OrderedMap<(Ustr, Ustr), u64>,
}

/// A distinct record. Its remark still has the pass as written, and may have line 0.
pub(super) struct Entry {
    pub function: Ustr,
    pub remark: Remark,
    pub is_ordered: bool,
}

/// An argument without private folders. Most are the same in every record that has them.
#[derive(Clone, Copy)]
pub(super) enum Prepared {
    Done(Intern<Arg>),
    /// Its place is a Rust path, whose crate may depend on the record's function.
    Unresolved(Arg),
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

    pub fn finish(mut self) -> Scanned {
        let remarks = self.scanned.entries.iter().map(|entry| &entry.remark);
        for remark in remarks.filter(|remark| !functions::is_repeated(remark)) {
            *self.scanned.counts.entry((remark.kind, remark.pass)).or_default() += remark.count;
        }
        self.scanned
    }

    pub fn count(&mut self, index: usize) {
        let entry = &mut self.scanned.entries[index];
        entry.remark.count += 1;
        if entry.is_ordered || entry.remark.count == 1 {
            self.scanned.order.push(index);
        }
    }

    pub fn prepare(&mut self, mut arg: Arg) -> Prepared {
        self.origin.private().hide_in(&mut arg.value);
        if arg.key != "Callee" && arg.place.is_some_and(|it| may_be_of_other_crate(&it.file)) {
            return Prepared::Unresolved(arg);
        }
        Prepared::Done(Arg { place: self.resolve(arg.place, arg.value), ..arg }.intern())
    }

    /// `symbol` is the function that the place lies in.
    fn resolve(&mut self, place: Option<Place>, symbol: Ustr) -> Option<Place> {
        let place = place.filter(|place| !place.file.is_empty())?;
        let own =
            || *self.files.entry(place.file).or_insert_with(|| self.origin.resolve(place.file));
        let file = self.origin.resolve_in_other_crate(&place.file, &symbol).unwrap_or_else(own);
        Some(Place { file, ..place })
    }

    /// Like `add`, for a record whose arguments are as they were written.
    pub fn add_written(&mut self, record: &Record) -> usize {
        let Record { tag, pass, name, place, function, hotness, .. } = *record;
        let args = record.args.iter().map(|arg| self.prepare(*arg)).collect();
        self.add(&Record { tag, pass, name, place, function, hotness, args })
    }

    /// Returns the index by which to count its repeats.
    pub fn add(&mut self, record: &Record<Prepared>) -> usize {
        let Record { tag, pass, name, place, mut function, hotness, .. } = *record;
        self.origin.private().hide_in(&mut function);
        let place = self.resolve(place, function);
        let args = record.args.iter().map(|arg| match *arg {
            Prepared::Done(arg) => arg,
            Prepared::Unresolved(arg) => {
                Arg { place: self.resolve(arg.place, function), ..arg }.intern()
            }
        });
        let remark = Remark::new(tag, pass, name, place, args.collect());
        let remark = Remark { hotness, count: 0, ..remark };
        let is_ordered = functions::is_ordered(&remark);
        self.scanned.entries.push(Entry { function, remark, is_ordered });
        self.count(self.scanned.entries.len() - 1);
        self.scanned.entries.len() - 1
    }
}
