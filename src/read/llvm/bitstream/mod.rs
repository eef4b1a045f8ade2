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

use super::scanned::{Collector, Piece, Pieces, Scanned};
use super::{Record, yaml};
use crate::discover::{Candidate, Origin, is_in_dsym};
use crate::model::{Arg, Compiler, Content, Format, Place, Position, Problem, ProblemKind};
use crate::read::head::{Head, Recognition};
use crate::read::open;
use crate::support::limits;
use bits::{Abbreviation, Block, Entry};
use container::Container;

pub const FORMAT: Format =
    Format { name: "llvm-bitstream", content: Content::Records(Compiler::Llvm) };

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

pub fn recognise(head: &Head) -> Option<Recognition> {
    let has_its_name = head.file.has_record_name && head.name.ends_with(".bitstream");
    let is_ours = head.text.starts_with("RMRK") || has_its_name && !yaml::has_records(head);
    is_ours.then(|| head.too_large().unwrap_or(Recognition::Ours))
}

pub fn pieces(candidate: &Candidate) -> Result<Pieces, Problem> {
    let bytes = open::bytes(&candidate.disk).and_then(open::read_whole);
    let bytes = bytes.map_err(|error| Problem::unreadable(candidate.path, &error))?;
    // A compile that had nothing to say leaves an empty file.
    let outline = if bytes.is_empty() { File::default() } else { outline(&bytes, candidate)? };
    let file = Arc::new(File { bytes, ..outline });
    let count = file.remarks.len();
    let size = if file.is_sorted { count.max(1) } else { limits::CHUNK_REMARKS };
    let starts = (0..count.max(1)).step_by(size);
    let bytes = candidate.bytes.div_ceil(starts.len() as u64);
    Ok(Box::new(starts.map(move |start| {
        let (file, remarks) = (file.clone(), start..count.min(start + size));
        Piece { bytes, scan: Box::new(move |origin| Ok(scan(&file, remarks, origin))) }
    })))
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

fn scan(file: &File, remarks: Range<usize>, origin: &Origin) -> Scanned {
    let mut collector = Collector::new(origin, remarks.end == file.remarks.len());
    let (mut seen, mut record) = (HashMap::default(), Record::empty());
    let mut damage = Vec::new();
    for block in &file.remarks[remarks] {
        // Blocks are aligned, so a repeat has the same bytes.
        let bytes = &file.bytes[block.bytes.clone()];
        if let Some(&index) = seen.get(bytes) {
            collector.count(index);
        } else if file.decode(block, &mut record).is_some() {
            seen.insert(bytes, collector.add_written(&record));
        } else {
            damage.push((block.bytes.start, BAD_RECORD));
        }
    }
    let mut scanned = collector.finish();
    damage.extend(file.damage.iter().filter(|_| scanned.is_last));
    scanned.damage =
        damage.into_iter().map(|(at, reason)| (Position::Byte(at as u64), reason)).collect();
    if file.is_sorted {
        scanned.order = sorted::likely_order(&scanned.entries);
    }
    scanned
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
