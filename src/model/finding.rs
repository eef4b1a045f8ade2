//! What a person should look at.

use thin_vec::ThinVec;
use ustr::Ustr;

use super::{About, Amount, Identity, Phrase, Place, RoutineId, Symptom};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Severity {
    /// An engine drops or misapplies a whole section of hints, or a launch fails.
    Error,
    /// It has a fix.
    #[default]
    Warning,
    /// It is deliberate, or too small to matter.
    Note,
}

impl Severity {
    /// Findings are listed with the lowest rank first.
    pub fn rank(self) -> u8 {
        match self {
            Severity::Error => 0,
            Severity::Warning => 1,
            Severity::Note => 2,
        }
    }

    pub fn is_worse_than(self, other: Severity) -> bool {
        self.rank() < other.rank()
    }

    pub fn is_note(self) -> bool {
        self == Severity::Note
    }

    pub fn name(self) -> &'static str {
        match self {
            Severity::Error => "error",
            Severity::Warning => "warning",
            Severity::Note => "note",
        }
    }
}

/// An input with a page of its own, as an index into the model's modules or runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    Module(usize),
    Run(usize),
}

/// A place in a hint section.
#[derive(Clone, Copy, Debug)]
pub struct HintAt {
    pub section: Ustr,
    pub function: Option<u32>,
    pub offset: Option<u32>,
}

/// The part of a profile that a finding's code has.
#[derive(Clone, Copy, Debug)]
pub struct Share {
    /// From 0 to 1.
    pub value: f64,
    pub granularity: Granularity,
}

/// What a share was measured of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Granularity {
    /// The very loop or call.
    Code,
    /// Only functions were sampled, but the finding is about the function's only loop.
    OnlyLoop,
    /// Only functions were sampled, and the time may be anywhere in this one.
    Function,
}

/// The measurement that a finding of a Julia run rests on, for telling a change from chance.
#[derive(Clone, Debug)]
pub struct Observation {
    pub amount: Amount,
    /// What one allocation adds to the amount.
    pub size: f64,
    /// The functions that are called, if samples decided which line the calls are charged to.
    pub callees: Vec<Ustr>,
}

impl Observation {
    pub fn of(amount: Amount) -> Self {
        Observation { amount, size: 1.0, callees: Vec::new() }
    }
}

/// What a rule found. Nothing changes it afterwards: its cost, its trials and its change since the
/// baseline are kept in tables beside it.
///
/// A build may have a million, so a field that is mostly empty takes one pointer.
#[derive(Clone, Debug, Default)]
pub struct Finding {
    pub rule: &'static str,
    pub severity: Severity,
    /// `None` if it is about its `scope` as a whole.
    pub routine: Option<RoutineId>,
    /// Other routines that hold a copy of the same code, and the kernels that reach it.
    pub also_in: ThinVec<RoutineId>,
    pub scope: Option<Scope>,
    pub place: Option<Place>,
    /// For a finding about one loop, an index into the source loops.
    pub source_loop: Option<usize>,
    pub hint: Option<Box<HintAt>>,

    pub about: Option<About>,
    pub symptoms: ThinVec<Symptom>,
    /// The callees that cause it.
    pub blames: ThinVec<Identity>,
    /// What Julia's findings with one cause have in common.
    pub same_cause: Option<Ustr>,
    /// Lesser findings that this one explains. They are not ranked.
    pub parts: ThinVec<Finding>,

    /// How often the code ran, or how long it took, where the records say so.
    pub weight: Option<Box<Amount>>,
    /// `None` if the weight says it all.
    pub observation: Option<Box<Observation>>,
    /// From 0 to 1: the rule's order for findings that have no weight. Never shown.
    pub priority: f64,
    /// A change is known that is likely to help.
    pub has_remedy: bool,

    pub title: Phrase,
    /// Why, the main reason first. These hold for every copy of the code.
    pub reasons: Vec<Phrase>,
    /// A few words with the finding's main number, such as "ran 2.0 M times".
    pub figure: Option<String>,
    /// The heading in its rule's guide that is about its reason.
    pub section: Option<&'static str>,
}
