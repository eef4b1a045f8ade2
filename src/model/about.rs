//! What tells a finding from the others of its rule in one routine, in every build.
//!
//! The keys here are stored in baselines and hashed into SARIF fingerprints. They are constants:
//! changing one makes old findings look new.

use ustr::Ustr;

use super::{Cause, Request};

/// It holds no line and no figure, since those change with any edit.
#[derive(Clone, Copy, Debug)]
pub enum About {
    /// A loop, by the function that it is written in and its first obstacle.
    Loop {
        function: Ustr,
        cause: Cause,
    },
    Pragma {
        function: Ustr,
        request: Request,
    },
    /// The name of a function or of a hint section.
    Name(Ustr),
    SpillsInLoop,
    SpillsOutsideLoops,
    Frame,
    EnteredByDispatch,
}

/// An [`About`] as it is stored and compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Topic {
    /// Of a function or a hint section. A function keeps its findings when it is renamed.
    pub name: Option<Ustr>,
    pub detail: Option<Ustr>,
}

impl About {
    pub fn topic(self) -> Topic {
        let (name, detail) = match self {
            About::Loop { function, cause } => (Some(function), Some(cause.key())),
            About::Pragma { function, request } => (Some(function), Some(request.key())),
            About::Name(name) => (Some(name), None),
            About::SpillsInLoop => (None, Some("in a loop")),
            About::SpillsOutsideLoops => (None, Some("outside loops")),
            About::Frame => (None, Some("frame")),
            About::EnteredByDispatch => (None, Some("entered")),
        };
        Topic { name, detail: detail.map(Ustr::from) }
    }
}

impl Topic {
    /// Both parts as one text, such as `blur: FloatOrder`.
    pub fn key(self) -> Option<Ustr> {
        match (self.name, self.detail) {
            (Some(name), Some(detail)) => Some(format!("{name}: {detail}").into()),
            (name, detail) => name.or(detail),
        }
    }
}

/// Something that a rule saw. Symptoms tell apart findings that have the same [`About`], and are
/// no part of a fingerprint, so a finding stays the same when they change.
#[derive(Clone, Copy, Debug)]
pub enum Symptom {
    Obstacle(Cause),
    Recursion,
    DynamicStackVariable,
    SharedVariable,
    EscapingVariable,
}

impl Symptom {
    pub fn key(self) -> &'static str {
        match self {
            Symptom::Obstacle(cause) => cause.key(),
            Symptom::Recursion => "Recursion",
            Symptom::DynamicStackVariable => "DynamicStackVariable",
            Symptom::SharedVariable => "SharedVariable",
            Symptom::EscapingVariable => "EscapingVariable",
        }
    }
}

impl Cause {
    fn key(self) -> &'static str {
        match self {
            Cause::FloatOrder => "FloatOrder",
            Cause::FloatExtreme => "FloatExtreme",
            Cause::Errno => "Errno",
            Cause::Overlap => "Overlap",
            Cause::Reload => "Reload",
            Cause::OneAddress => "OneAddress",
            Cause::Call => "Call",
            Cause::NoGain => "NoGain",
            Cause::CheapOnly => "CheapOnly",
            Cause::UnknownCount => "UnknownCount",
            Cause::UnknownRange => "UnknownRange",
            Cause::Dependence => "Dependence",
            Cause::Scatter => "Scatter",
            Cause::EarlyExit => "EarlyExit",
            Cause::Branch => "Branch",
            Cause::CarriedValue => "CarriedValue",
            Cause::Switch => "Switch",
            Cause::Volatile => "Volatile",
            Cause::Operation => "Operation",
            Cause::NoCounter => "NoCounter",
            Cause::Disabled => "Disabled",
            Cause::Unknown => "Unknown",
        }
    }
}

impl Request {
    fn key(self) -> &'static str {
        match self {
            Request::Vectorize => "vectorized",
            Request::Interleave => "interleaved",
            Request::Distribute => "distributed",
            Request::UnrollAndJam => "unrolled and jammed",
            Request::Unroll => "unrolled",
            Request::Other => "transformed",
        }
    }
}
