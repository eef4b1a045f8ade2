//! What was read, and what could not be.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use ustr::Ustr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    LlvmYaml,
    LlvmBitstream,
    GccJson,
    LlvmIr,
    BuildLog,
    Wasm,
    /// V8's hint sections, without their module.
    WasmHints,
    JuliaTrace,
    JuliaRecording,
    JuliaIr,
    JuliaFolded,
}

impl Format {
    pub fn name(self) -> &'static str {
        match self {
            Format::LlvmYaml => "llvm-yaml",
            Format::LlvmBitstream => "llvm-bitstream",
            Format::GccJson => "gcc-json",
            Format::LlvmIr => "llvm-ir",
            Format::BuildLog => "build-log",
            Format::Wasm => "wasm",
            Format::WasmHints => "wasm-hints",
            Format::JuliaTrace => "julia-trace",
            Format::JuliaRecording => "julia-recording",
            Format::JuliaIr => "julia-ir",
            Format::JuliaFolded => "julia-folded",
        }
    }
}

/// Counts records as the producer wrote them: in its words, repeats included.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Input {
    pub path: Ustr,
    pub format: Format,
    pub records: u64,
    pub by_kind: BTreeMap<Ustr, u64>,
    pub by_pass: BTreeMap<Ustr, u64>,
    /// What had to be assumed to read it.
    pub note: Option<Ustr>,
}

impl Input {
    pub fn new(path: Ustr, format: Format) -> Self {
        Input {
            path,
            format,
            records: 0,
            by_kind: BTreeMap::new(),
            by_pass: BTreeMap::new(),
            note: None,
        }
    }

    pub fn count(&mut self, kind: Ustr, records: u64) {
        self.records += records;
        *self.by_kind.entry(kind).or_default() += records;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ProblemKind {
    /// Part of the input is lost. `--strict` fails on these.
    Damaged,
    /// The input is whole, but perfsite does not read it.
    Skipped,
    /// The input lacks something that a flag would supply.
    Missing,
}

impl ProblemKind {
    pub fn name(self) -> &'static str {
        match self {
            ProblemKind::Damaged => "damaged",
            ProblemKind::Skipped => "skipped",
            ProblemKind::Missing => "missing",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Position {
    Line(u64),
    Byte(u64),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
