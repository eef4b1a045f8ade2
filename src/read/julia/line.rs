//! The lines of a recording: format `perfsite-dispatch`, one JSON object each.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::from_slice;
use ustr::Ustr;

use crate::discover::PrivateFolders;
use crate::model::{Amount, Measure, Quality};

pub const VERSION: u64 = 1;

pub enum Line {
    Header(Header),
    Method(Method),
    Frame(RecordedFrame),
    Sample(Sample),
    Call(Call),
    Alloc(Alloc),
    Ir(Ir),
    Counter(Counter),
    Note(Note),
    End(End),
    Unknown,
}

#[derive(Deserialize)]
struct Kind {
    t: Ustr,
}

impl Line {
    /// serde's own tagged enums copy each line into a tree first, and lose an unknown kind's name.
    fn of(kind: &str, bytes: &[u8]) -> serde_json::Result<Line> {
        match kind {
            "header" => from_slice(bytes).map(Line::Header),
            "method" => from_slice(bytes).map(Line::Method),
            "frame" => from_slice(bytes).map(Line::Frame),
            "sample" => from_slice(bytes).map(Line::Sample),
            "call" => from_slice(bytes).map(Line::Call),
            "alloc" => from_slice(bytes).map(Line::Alloc),
            "ir" => from_slice(bytes).map(Line::Ir),
            "counter" => from_slice(bytes).map(Line::Counter),
            "note" => from_slice(bytes).map(Line::Note),
            "end" => from_slice(bytes).map(Line::End),
            _ => Ok(Line::Unknown),
        }
    }
}

/// Parses a line and returns it with its kind. Private folders are hidden everywhere except in the
/// fields whose paths are still needed to find source files.
pub fn parse(bytes: &[u8], private: &PrivateFolders) -> serde_json::Result<(Ustr, Line)> {
    let Kind { t: kind } = from_slice(bytes)?;
    let line = Line::of(&kind, bytes)?;
    let text = String::from_utf8_lossy(bytes);
    let Cow::Owned(public) = private.hide(&text) else { return Ok((kind, line)) };
    let public = match (line, Line::of(&kind, public.as_bytes())?) {
        (Line::Method(Method { file, .. }), Line::Method(rest)) => {
            Line::Method(Method { file, ..rest })
        }
        (Line::Frame(RecordedFrame { file, .. }), Line::Frame(rest)) => {
            Line::Frame(RecordedFrame { file, ..rest })
        }
        (Line::Ir(Ir { text, .. }), Line::Ir(rest)) => Line::Ir(Ir { text, ..rest }),
        (_, public) => public,
    };
    Ok((kind, public))
}

#[derive(Deserialize)]
pub struct Header {
    pub version: u64,
    pub runtime_version: Option<String>,
    pub label: Option<String>,
    pub threads: Option<u64>,
    pub runs: Option<u64>,
}

#[derive(Deserialize)]
pub struct Method {
    pub id: u64,
    pub name: Ustr,
    pub scope: Option<Ustr>,
    pub file: Option<Ustr>,
    pub line: Option<i64>,
    pub sig: Option<Ustr>,
}

#[derive(Deserialize)]
pub struct RecordedFrame {
    pub id: u64,
    pub name: Ustr,
    pub file: Option<Ustr>,
    pub line: Option<i64>,
    pub method: Option<u64>,
    /// Numbers the specializations of a library's methods.
    pub instance: Option<u64>,
    #[serde(default)]
    pub native: bool,
}

#[derive(Deserialize)]
pub struct Sample {
    pub thread: Option<u64>,
    pub state: Ustr,
    pub stack: Vec<u64>,
    pub ns: Quantity,
}

#[derive(Deserialize)]
pub struct Call {
    pub callee: u64,
    pub count: Quantity,
    /// One chain of inlined frames, outermost first.
    #[serde(default)]
    pub site: Vec<u64>,
    pub sig: Option<Ustr>,
    pub lookup_ns: Option<Quantity>,
    pub source: Option<Ustr>,
}

#[derive(Deserialize)]
pub struct Alloc {
    pub stack: Vec<u64>,
    pub class: Option<Ustr>,
    pub r#type: Option<Ustr>,
    pub count: Quantity,
    pub bytes: Quantity,
    /// The values' own size, without the header of each.
    pub payload: Option<Quantity>,
    pub callee: Option<u64>,
}

#[derive(Deserialize)]
pub struct Ir {
    pub method: u64,
    pub sig: Option<Ustr>,
    pub text: String,
    pub facts: Option<IrFacts>,
}

#[derive(Deserialize)]
pub struct IrFacts {
    pub rank: Option<u32>,
    pub arguments: Vec<IrArgument>,
    pub unknown: Vec<Ustr>,
    pub results: Vec<IrResult>,
}

#[derive(Deserialize)]
pub struct IrArgument {
    pub name: Ustr,
    pub r#type: Ustr,
    #[serde(default)]
    pub nospecialize: bool,
}

#[derive(Deserialize)]
pub struct IrResult {
    pub value: Ustr,
    pub method: u64,
}

#[derive(Deserialize)]
pub struct Counter {
    pub name: Ustr,
    pub unit: Ustr,
    pub value: Quantity,
    pub task: Option<Ustr>,
}

#[derive(Deserialize)]
pub struct Note {
    pub text: String,
}

#[derive(Deserialize)]
pub struct End {
    pub records: Option<u64>,
}

#[derive(Clone, Copy, Deserialize)]
pub struct Quantity {
    v: f64,
    q: Ustr,
    n: Option<u64>,
    /// One standard error. Earlier recorders give none.
    se: Option<f64>,
}

impl Quantity {
    pub fn of(self, measure: Measure) -> Amount {
        let quality = match self.q.as_str() {
            "exact" => Quality::Exact,
            "sampled" => Quality::Sampled,
            "at_least" => Quality::AtLeast,
            _ => Quality::Estimated,
        };
        // The format's values are 64-bit integers, so sums of them stay finite.
        let bounded = |number: f64| number.clamp(0.0, u64::MAX as f64);
        let value = bounded(self.v);
        // One record's samples are of one type, so their sizes are alike. Those of two records are not.
        let of_like_sizes = self.n.map(|samples| value / (samples.max(1) as f64).sqrt());
        let error = self.se.map(bounded).or(of_like_sizes).filter(|_| measure == Measure::Bytes);
        Amount { value, measure, quality, samples: self.n, error }
    }
}
