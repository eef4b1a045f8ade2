//! What was read, and what could not be.

use std::collections::BTreeMap;
use std::fmt;

use ustr::Ustr;

use super::{Compilation, Compiler, Launches};

/// The table of readers in `read/mod.rs` lists the formats.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    /// What exports and stored files call it.
    pub name: &'static str,
    pub content: Content,
}

/// All that the stages after reading need to know about a format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    /// A compiler's optimization records.
    Records(Compiler),
    /// Lines among other output. They may repeat a record file, and seldom name their function.
    Log,
    /// A module, which need not have any hints.
    Module,
    /// What a GPU ran.
    Trace,
    Other,
}

/// Counts records as the producer wrote them: in its words, repeats included.
#[derive(Clone, Debug)]
pub struct Input {
    pub path: Ustr,
    /// The format's name.
    pub format: &'static str,
    pub content: Content,
    pub records: u64,
    pub by_kind: BTreeMap<Ustr, u64>,
    pub by_pass: BTreeMap<Ustr, u64>,
    /// What had to be assumed to read it.
    pub note: Option<Ustr>,
    /// The functions that its object defines and no record mentions. `None` without the object.
    pub undescribed: Option<Vec<Ustr>>,
    /// The machine code in that object.
    pub code_bytes: Option<u64>,
    pub compilation: Compilation,
    /// Only a GPU's trace has any.
    pub launches: Vec<Launches>,
}

impl Input {
    pub fn new(path: Ustr, format: Format) -> Self {
        Input {
            path,
            format: format.name,
            content: format.content,
            records: 0,
            by_kind: BTreeMap::new(),
            by_pass: BTreeMap::new(),
            note: None,
            undescribed: None,
            code_bytes: None,
            compilation: Compilation::default(),
            launches: Vec::new(),
        }
    }

    pub fn count(&mut self, kind: Ustr, records: u64) {
        self.records += records;
        *self.by_kind.entry(kind).or_default() += records;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProblemKind {
    /// Part of the input is lost.
    Damaged,
    /// The input is whole, but perfsite does not read it.
    Skipped,
    /// The input lacks something that a flag would supply.
    Missing,
    /// A source was compiled and has no records. The problem's path is the source's.
    Unrecorded,
    /// The records are of an earlier compile than their object or module.
    Outdated,
    /// A source has changed since. The records still describe their object.
    Edited,
    /// What it describes is gone, so it was left out: the source of records, or a measured program.
    Orphaned,
    /// A program has been built again since the profile that `--profile` names.
    Rebuilt,
}

impl ProblemKind {
    /// Whether the report may be wrong because of it. `--strict` fails on these.
    pub fn is_serious(self) -> bool {
        use ProblemKind::*;
        matches!(self, Damaged | Outdated | Edited | Rebuilt)
    }
    pub fn name(self) -> &'static str {
        match self {
            ProblemKind::Damaged => "damaged",
            ProblemKind::Skipped => "skipped",
            ProblemKind::Missing | ProblemKind::Unrecorded => "missing",
            ProblemKind::Outdated
            | ProblemKind::Edited
            | ProblemKind::Orphaned
            | ProblemKind::Rebuilt => "stale",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    Line(u64),
    Byte(u64),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub path: Ustr,
    pub kind: ProblemKind,
    pub at: Option<Position>,
    /// What is wrong and the way out.
    pub reason: String,
}

impl Problem {
    pub fn new(path: Ustr, kind: ProblemKind, reason: impl Into<String>) -> Self {
        Problem { path, kind, at: None, reason: reason.into() }
    }

    pub fn unreadable(path: Ustr, error: &dyn fmt::Display) -> Self {
        let reason =
            format!("could not be read to its end: {error}; check the file, or exclude it");
        Problem::new(path, ProblemKind::Damaged, reason)
    }

    /// The position and the reason.
    pub fn message(&self) -> String {
        match self.at {
            Some(Position::Line(line)) => format!("line {line}: {}", self.reason),
            Some(Position::Byte(offset)) => format!("byte {offset}: {}", self.reason),
            None => self.reason.clone(),
        }
    }
}
