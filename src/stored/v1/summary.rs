//! The parts of a baseline that both of its versions have. A field with a default may be absent from
//! version 1.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use ustr::Ustr;

use super::julia::TypedIr;
use super::measured::Weighing;
use super::mirror::{Context, Stored, stored_enum, stored_struct};
use super::values::{Amount, Kind, Metrics, Place};
use crate::analyze::summary;
use crate::model::{self, Phrase, Span};

stored_struct!(Scope for summary::ScopeEntry {
    kind: Kind,
    label: Ustr,
    format: Option<Ustr>,
    runtime: Option<Ustr>,
    metrics: Metrics,
});

stored_struct!(Routine for summary::RoutineEntry {
    kind: Kind,
    symbol: Ustr,
    name: Ustr,
    signature: Option<Ustr>,
    target: Option<Ustr>,
    copy: Option<Ustr>,
    input: Ustr,
    #[serde(default)] formats: Vec<Ustr>,
    scope: Option<usize>,
    place: Option<Place>,
    library: bool,
    metrics: Metrics,
    #[serde(default)] inlined: Vec<u32>,
    #[serde(default)] called: Vec<u32>,
    #[serde(default)] remarks: usize,
    #[serde(skip)] decisions: Option<u64>,
    #[serde(default = "optimized")] optimization: Optimization,
    #[serde(default)] may_hold_an_unoptimized_loop: bool,
    vectorizer: Option<Vectorizer>,
    #[serde(default)] objects: Vec<Ustr>,
    #[serde(skip_serializing_if = "Option::is_none")] digest: Option<u64>,
    #[serde(default)] ir: Vec<TypedIr>,
});

stored_struct!(Finding for summary::FindingEntry {
    rule: Ustr,
    severity: Severity,
    routine: Option<usize>,
    #[serde(default)] also_in: Vec<usize>,
    scope: Option<usize>,
    place: Option<Place>,
    in_loop: Option<usize>,
    #[serde(default = "no_topic")] topic: Topic,
    #[serde(default)] symptoms: Vec<Ustr>,
    #[serde(default)] blames: Vec<(Ustr, u32)>,
    hidden_by: Option<HiddenBy>,
    title: Title,
    weight: Option<Box<Amount>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    observation: Option<Box<Observation>>,
    figure: Option<String>,
});

stored_struct!(Observation for model::Observation {
    amount: Amount,
    size: f64,
    callees: Vec<Ustr>,
});

stored_struct!(Topic for model::Topic {
    name: Option<Ustr>,
    detail: Option<Ustr>,
});

stored_struct!(Loop for summary::LoopEntry {
    function: Ustr,
    place: Option<Place>,
    lines_in: Option<u32>,
    is_from_library: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_outer: bool,
    obstacles: Vec<Ustr>,
    copies: Vec<LoopCopy>,
});

stored_struct!(LoopCopy for summary::LoopCopy {
    routine: usize,
    vectorized: u64,
    refused: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    success: Option<Ustr>,
    #[serde(default, skip_serializing_if = "is_zero")]
    serial_sums: u64,
    #[serde(default, skip_serializing_if = "is_zero")]
    reordered_sums: u64,
});

fn is_zero(count: &u64) -> bool {
    *count == 0
}

stored_struct!(Profile for summary::CostSummary {
    weighing: Weighing,
    total: f64,
    samples: f64,
    frames: Vec<FrameShare>,
    loops: Vec<LoopShare>,
});

stored_struct!(FrameShare for summary::FrameShare {
    caller: Option<usize>,
    name: Ustr,
    share: f64,
});

stored_struct!(LoopShare for summary::LoopShare {
    routine: Ustr,
    place: Place,
    share: f64,
});

stored_enum!(Severity for model::Severity {
    Error = "error",
    Warning = "warning",
    Note = "note",
});

stored_enum!(Optimization for summary::Optimization {
    On = "on",
    Off = "off",
    Unknown = "unknown",
});

stored_enum!(Vectorizer for summary::Vectorizer {
    Ran = "ran",
    Skipped = "skipped",
});

stored_enum!(HiddenBy for summary::HiddenBy {
    Comment = "comment",
    Config = "config",
});

fn optimized() -> Optimization {
    Optimization::On
}

fn no_topic() -> Topic {
    Topic { name: None, detail: None }
}

impl Stored<summary::Callee> for u32 {
    fn store(callee: &summary::Callee) -> Self {
        callee.key
    }

    fn restore(self, _: &Context) -> summary::Callee {
        summary::Callee { key: self }
    }
}

impl Stored<summary::Blame> for (Ustr, u32) {
    fn store(blame: &summary::Blame) -> Self {
        (blame.name, blame.callee.key)
    }

    fn restore(self, _: &Context) -> summary::Blame {
        summary::Blame { name: self.0, callee: summary::Callee { key: self.1 } }
    }
}

pub type Revisions = BTreeMap<Ustr, u32>;

impl Stored<model::Revisions> for Revisions {
    fn store(revisions: &model::Revisions) -> Self {
        revisions.0.clone()
    }

    fn restore(self, _: &Context) -> model::Revisions {
        super::revisions::restore(self)
    }
}

/// Words at the even positions, and names at the odd ones. It starts and ends with words, which may
/// be empty.
#[derive(Serialize, Deserialize)]
pub struct Title(Vec<String>);

impl Stored<Phrase> for Title {
    fn store(phrase: &Phrase) -> Self {
        let (mut parts, mut words) = (Vec::new(), String::new());
        for span in &phrase.0 {
            match span {
                Span::Code(name) | Span::Routine { name, .. } => {
                    parts.extend([std::mem::take(&mut words), name.to_string()])
                }
                Span::Words(more) => words += more,
                span => words += &span.to_string(),
            }
        }
        parts.push(words);
        Title(parts)
    }

    fn restore(self, _: &Context) -> Phrase {
        let span = |(index, text): (usize, String)| match index % 2 {
            0 => Span::Words(text.into()),
            _ => Span::Code(text.into()),
        };
        Phrase(self.0.into_iter().enumerate().map(span).collect())
    }
}
