//! LLVM's bitstream format: container version 0 (LLVM 19 and earlier) and version 1 (LLVM 22).
//!
//! A file is held whole, and its remarks are scanned in pieces like those of a YAML file.

mod bits;
mod container;
mod sorted;
mod strings;

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use ustr::Ustr;

use super::Record;
use super::scanned::{Collector, Scanned};
use crate::discover::{Candidate, Origin, is_in_dsym};
use crate::limits;
use crate::model::{Arg, Place, Position, Problem, ProblemKind};
use crate::read::sniff;
use bits::{Abbreviation, Block, Entry};
use container::Container;

const KINDS: [&str; 7] =
    ["Unknown", "Passed", "Missed", "Analysis", "AnalysisFPCommute", "AnalysisAliasing", "Failure"];

const BAD_START: &str = "the start of the file is damaged or cut short; compile it again";
const NO_ENDING: &str = "the string table at the end of the file is missing or damaged, so no record can be read; let the compiler finish, or compile again";
const NO_OBJECT: &str = "has its strings in a Mach-O object, and none lies beside it (clang 19 and earlier store them nowhere for other targets); keep the .o file, or compile with -fsave-optimization-record=yaml";
const NO_REMARKS: &str =
    "is an object's section, which only names the file with the remarks; give perfsite that file";
const BAD_RECORD: &str = "a record is damaged, or its strings are from another compile, and was skipped; compile this file again";

#[derive(Default)]
struct File {
    bytes: Vec<u8>,
    layouts: Vec<Abbreviation>,
    strings: Vec<Ustr>,
    remarks: Vec<Block>,
    damage: Vec<(usize, &'static str)>,
    is_sorted: bool,
}

/// Some of a file's remarks.
pub struct Piece {
    file: Arc<File>,
    remarks: Range<usize>,
}

/// At least one piece, in the file's order.
pub fn open(candidate: &Candidate) -> Result<Vec<Piece>, Problem> {
    let bytes = sniff::open(&candidate.disk).and_then(sniff::read_whole);
    let bytes = bytes.map_err(|error| Problem::unreadable(candidate.path, &error))?;
    // A compile that had nothing to say leaves an empty file.
    let outline = if bytes.is_empty() { File::default() } else { outline(&bytes, candidate)? };
    let file = Arc::new(File { bytes, ..outline });
    let count = file.remarks.len();
    let size = if file.is_sorted { count.max(1) } else { limits::CHUNK_REMARKS };
    let piece = |start| Piece { file: file.clone(), remarks: start..count.min(start + size) };
    Ok((0..count.max(1)).step_by(size).map(piece).collect())
}

fn outline(bytes: &[u8], candidate: &Candidate) -> Result<File, Problem> {
    let skipped = |reason: &str| Problem::new(candidate.path, ProblemKind::Skipped, reason);
    let damaged = |at: usize, reason: &str| Problem {
        at: Some(Position::Byte(at as u64)),
        ..Problem::new(candidate.path, ProblemKind::Damaged, reason)
    };
    let mut container = Container::start(bytes).map_err(|at| damaged(at, BAD_START))?;
    if container.version > 1 {
        return Err(skipped(&format!(
            "is in version {} of LLVM's bitstream container, and only 0 and 1 are read; compile with -fsave-optimization-record=yaml",
            container.version
        )));
    }
    if container.remarks_path.is_some() {
        return Err(skipped(NO_REMARKS));
    }
    let (remarks, damage) = container.remarks(bytes);
    let strings = match container.strings {
        Some(table) => strings::split(table),
        None if container.version == 1 => {
            return Err(damaged(damage.last().map_or(bytes.len(), |(at, _)| *at), NO_ENDING));
        }
        None if remarks.is_empty() => Vec::new(),
        None => strings::from_object(&candidate.disk).ok_or_else(|| skipped(NO_OBJECT))?,
    };
    let (layouts, is_sorted) = (container.remark_layouts, is_in_dsym(&candidate.disk));
    Ok(File { bytes: Vec::new(), layouts, strings, remarks, damage, is_sorted })
}

impl Piece {
    pub fn scan(&self, origin: &Origin) -> Scanned {
        let file = &*self.file;
        let mut collector = Collector::new(origin, self.remarks.end == file.remarks.len());
        let (mut seen, mut record) = (HashMap::default(), Record::default());
        let mut damage = Vec::new();
        for block in &file.remarks[self.remarks.clone()] {
            // Blocks are aligned, so a repeat has the same bytes.
            let bytes = &file.bytes[block.bytes.clone()];
            if let Some(&index) = seen.get(bytes) {
                collector.count(index);
            } else if file.decode(block, &mut record).is_some() {
                record.hide(origin.private());
                seen.insert(bytes, collector.add(&mut record));
            } else {
                damage.push((block.bytes.start, BAD_RECORD));
            }
        }
        let mut scanned = collector.scanned;
        damage.extend(file.damage.iter().filter(|_| scanned.is_last));
        scanned.damage =
            damage.into_iter().map(|(at, reason)| (Position::Byte(at as u64), reason)).collect();
        if file.is_sorted {
            scanned.order = sorted::likely_order(&scanned.entries);
        }
        scanned
    }
}

impl File {
    fn decode(&self, block: &Block, record: &mut Record) -> Option<()> {
        let string = |index: u64| self.strings.get(usize::try_from(index).ok()?).copied();
        let place = |file: u64, line: u64, column: u64| {
            let (line, column) = (line.try_into().ok()?, column.try_into().ok()?);
            Some(Place { file: string(file)?, line, column })
        };
        let arg = |key, value, place| Some(Arg { key: string(key)?, value: string(value)?, place });
        (record.place, record.hotness) = (None, None);
        record.args.clear();
        let (mut entries, mut has_header) = (block.entries(&self.bytes)?, false);
        loop {
            let fields = match entries.next(&self.layouts)? {
                Entry::End => return has_header.then_some(()),
                Entry::Definition(_) => return None,
                Entry::Record(fields) => fields,
            };
            match *fields.numbers() {
                [5, kind, name, pass, function] => {
                    record.tag = (*KINDS.get(usize::try_from(kind).ok()?)?).into();
                    (record.name, record.pass) = (string(name)?, string(pass)?);
                    record.function = string(function)?;
                    has_header = true;
                }
                [6, file, line, column] => record.place = Some(place(file, line, column)?),
                [7, hotness] => record.hotness = Some(hotness),
                [8, key, value, file, line, column] => {
                    record.args.push(arg(key, value, Some(place(file, line, column)?))?)
                }
                [9, key, value] => record.args.push(arg(key, value, None)?),
                _ => return None,
            }
        }
    }
}
