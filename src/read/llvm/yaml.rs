//! Turns a chunk of YAML into its distinct records. Most records are repeats, and are never parsed.

use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};
use memchr::{memchr_iter, memmem};

use super::chunks::{Chunk, Chunks};
use super::focus::Focus;
use super::scanned::{Collector, Piece, Pieces, Prepared, Scanned};
use super::scanner::Scanner;
use super::{RECORD_START, Record, reformatted};
use crate::discover::{Candidate, Origin};
use crate::model::{Compiler, Content, Format, Position, Problem};
use crate::read::head::{Head, Recognition};
use crate::read::open;
use crate::support::{limits, text};

pub const FORMAT: Format = Format { name: "llvm-yaml", content: Content::Records(Compiler::Llvm) };

const STRING_TABLE: &str =
    "holds string numbers in place of strings; compile with -fsave-optimization-record=yaml";
const TEXT_REPORT: &str =
    "is icpx's text report, which is not read; compile with -fsave-optimization-record";
const CUT: &str = "the record is cut short and was skipped; compile this file again";
const MALFORMED: &str = "the record is not valid YAML, or lacks a field, and was skipped; compile again, with one record file for each compile";
const TOO_LARGE: &str = "the record is larger than 16 MiB, or than 64 KiB in another layout than LLVM's, and was skipped; compile this file again";
const UNTAGGED: &str = "a record without its first line, such as `--- !Missed`, was skipped; give each compile its own record file, and keep the tags if a tool rewrites it";
const NOT_TEXT: &str = "bytes that are not text were skipped; compile this file again, or if it is UTF-16, save it with a byte-order mark";
pub(super) const STRAY: &str =
    "text outside any record was skipped; give each compile its own record file";

/// An estimate for presizing the table of records, since growing it rehashes all their text.
const BYTES_FOR_A_DISTINCT_RECORD: usize = 400;

pub fn recognise(head: &Head) -> Option<Recognition> {
    if head.name.ends_with(".yaml-strtab") {
        return Some(Recognition::Unsupported(STRING_TABLE));
    } else if head.name.ends_with(".optrpt") {
        return Some(Recognition::Unsupported(TEXT_REPORT));
    }
    let is_ours = has_records(head) || head.file.has_record_name && head.name.ends_with(".yaml");
    is_ours.then(|| head.lone_returns().unwrap_or(Recognition::Ours))
}

pub(super) fn has_records(head: &Head) -> bool {
    head.text.lines().any(starts_record) && head.text.contains("Pass:")
}

/// Whether a line is `--- !Tag`. Other tools' tags have a second `!`, a colon or a slash.
fn starts_record(line: &str) -> bool {
    let tag = line.strip_prefix(RECORD_START).and_then(|rest| rest.split_whitespace().next());
    tag.is_some_and(|tag| tag.bytes().all(|byte| byte.is_ascii_alphanumeric()))
}

/// With a `focus`, the functions that have that text in no record lose most of their records.
pub fn pieces(file: &Candidate, focus: Option<&str>) -> Result<Pieces, Problem> {
    let focus = Arc::new(focus.and_then(|text| Focus::on(text, file)));
    let text = open::text(&file.disk).map_err(|error| Problem::unreadable(file.path, &error))?;
    Ok(Box::new(Chunks::new(text, limits::CHUNK_BYTES).map(move |chunk| {
        let focus = focus.clone();
        Piece {
            bytes: chunk.as_ref().map_or(0, |chunk| chunk.bytes.len() as u64),
            scan: Box::new(move |origin| {
                chunk.map(|chunk| scan(&chunk, (*focus).as_ref(), origin))
            }),
        }
    })))
}

struct Scan<'t> {
    text: &'t str,
    scanner: Scanner<'t, Prepared>,
    seen: HashMap<&'t str, usize>,
    record: Record<Prepared>,
    /// An offset and its line, so that counting lines up to each fault stays linear.
    counted: (usize, u64),
    collector: Collector<'t>,
}

pub(super) fn scan(chunk: &Chunk, focus: Option<&Focus>, origin: &Origin) -> Scanned {
    let text = text::from_utf8(&chunk.bytes);
    let mut scan = Scan {
        text: &text,
        scanner: Scanner::default(),
        seen: HashMap::with_capacity(text.len() / BYTES_FOR_A_DISTINCT_RECORD),
        record: Record::empty(),
        counted: (0, 0),
        collector: Collector::new(origin, chunk.is_last),
    };
    let mut start = 0;
    for end in memmem::find_iter(text.as_bytes(), b"\n--- !").map(|at| at + 1).chain([text.len()]) {
        if !focus.is_some_and(|focus| focus.skips(&text[start..end])) {
            scan.piece(start, end);
        }
        start = end;
    }
    Scanned { lines: scan.line_at(text.len()), ..scan.collector.finish() }
}

impl<'t> Scan<'t> {
    /// Takes the text from one record's start to the next one's.
    fn piece(&mut self, start: usize, end: usize) {
        let text = &self.text[start..end];
        if let Some(&index) = self.seen.get(text) {
            return self.collector.count(index);
        }
        if let Some((index, after)) = self.collect(text) {
            if self.is_blank(after, end) {
                self.seen.insert(text, index);
            }
        } else if bare_separators(text).next().is_some() {
            let mut from = start;
            for to in bare_separators(text).map(|at| start + at).chain([end]) {
                self.piece(from, to);
                from = to;
            }
        } else if let Some(record) = parse_reformatted(text) {
            self.seen.insert(text, self.collector.add_written(&record));
        } else {
            if text.starts_with(RECORD_START) {
                self.damaged(start, fault_of_record(text));
            } else if self.is_blank(text, end) {
                return;
            }
            // A torn record has no final newline, so a whole one may start in mid-line.
            if let Some(glued) = text.rfind(RECORD_START).filter(|&at| at > 0) {
                self.collect(&text[glued..]);
            }
        }
    }

    /// The index of a record in LLVM's own layout, and the text that follows it.
    fn collect(&mut self, text: &'t str) -> Option<(usize, &'t str)> {
        let prepare = |arg| self.collector.prepare(arg);
        let after = self.scanner.record(text, &mut self.record, prepare)?;
        Some((self.collector.add(&self.record), after))
    }

    /// Reports text between records, which ends at `end`, unless it is blank or a comment.
    fn is_blank(&mut self, between: &str, end: usize) -> bool {
        let is_blank = between == "\n"
            || between.lines().all(|line| line.trim().is_empty() || line.starts_with(['#', '%']));
        if !is_blank {
            self.damaged(end - between.trim_start().len(), fault_between_records(between));
        }
        is_blank
    }

    fn damaged(&mut self, offset: usize, reason: &'static str) {
        let line = self.line_at(offset);
        self.collector.scanned.damage.push((Position::Line(line), reason));
    }

    fn line_at(&mut self, offset: usize) -> u64 {
        let (from, line) = self.counted;
        let newlines = memchr_iter(b'\n', &self.text.as_bytes()[from..offset]).count();
        self.counted = (offset, line + newlines as u64);
        self.counted.1
    }
}

/// Where each `---` line after the first starts. yq and Prettier put the tag on the next line.
fn bare_separators(text: &str) -> impl Iterator<Item = usize> {
    let starts = memmem::find_iter(text.as_bytes(), b"\n---").map(|newline| newline + 1);
    starts.filter(|&start| text[start + "---".len()..].starts_with(['\n', '\r']))
}

fn fault_of_record(text: &str) -> &'static str {
    match (has_ending(text), text.len()) {
        (_, limits::RECORD_BYTES..) => TOO_LARGE,
        (true, _) => MALFORMED,
        (false, limits::REFORMATTED_RECORD_BYTES..) if !has_llvms_padding(text) => TOO_LARGE,
        (false, _) => CUT,
    }
}

fn fault_between_records(text: &str) -> &'static str {
    if RECORD_START.starts_with(text.trim()) {
        CUT
    } else if text.contains('\0') {
        NOT_TEXT
    } else if text.contains("Pass") && text.contains("Function") {
        UNTAGGED
    } else {
        STRAY
    }
}

fn has_llvms_padding(text: &str) -> bool {
    text.contains("\nPass:            ")
}

fn has_ending(text: &str) -> bool {
    text.lines().any(|line| line.trim_end() == "...")
}

/// Other tools omit the closing `...`, but in LLVM's own layout its absence means a cut record.
fn parse_reformatted(text: &str) -> Option<Record> {
    let is_cut = has_llvms_padding(text) && !has_ending(text);
    let is_worth_trying = !is_cut && text.len() <= limits::REFORMATTED_RECORD_BYTES;
    is_worth_trying.then(|| reformatted::record(text)).flatten()
}
