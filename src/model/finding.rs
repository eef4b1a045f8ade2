//! What a person should look at.

use std::fmt;

use ustr::Ustr;

use super::{About, Amount, Identity, Place, RoutineId, Symptom};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Severity {
    /// An engine drops or misapplies a whole section of hints.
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
    pub grain: Grain,
}

/// What a share was measured of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grain {
    /// The very loop or call.
    Code,
    /// Only functions were sampled, but the finding is about the function's only loop.
    OnlyLoop,
    /// Only functions were sampled, and the time may be anywhere in this one.
    Function,
}

/// Where the records alone put a finding. A baseline knows it by this, with or without a profile.
#[derive(Clone, Debug)]
pub struct Anchor {
    pub routine: Option<RoutineId>,
    pub also_in: Vec<RoutineId>,
    pub place: Option<Place>,
}

/// A finding as another routine's page words it.
#[derive(Clone, Debug)]
pub struct Wording {
    pub routine: RoutineId,
    pub title: Phrase,
    pub reason: Phrase,
}

#[derive(Clone, Debug, Default)]
pub struct Finding {
    pub rule: &'static str,
    pub severity: Severity,
    /// `None` if it is about its `scope` as a whole.
    pub routine: Option<RoutineId>,
    pub scope: Option<Scope>,
    /// Other routines that hold a copy of the same code.
    pub also_in: Vec<RoutineId>,
    pub place: Option<Place>,
    pub title: Phrase,
    /// For each routine of `also_in` whose figures are its own.
    pub wordings: Vec<Wording>,
    /// Why, the main reason first.
    pub reasons: Vec<Phrase>,
    /// How often the code ran, or how long it took, where that was measured.
    pub weight: Option<Amount>,
    pub share: Option<Share>,
    /// A change is known that would help. Among the findings with a share, only these are to fix first.
    pub has_remedy: bool,
    /// Set where a binary or a profile may have moved it.
    pub anchor: Option<Box<Anchor>>,
    /// From 0 to 1: the rule's order for findings that have no weight. Never shown.
    pub priority: f64,
    /// A few words with the finding's main number, such as "ran 2.0 M times".
    pub figure: Option<String>,
    pub about: Option<About>,
    pub symptoms: Vec<Symptom>,
    /// The callees that cause it.
    pub blames: Vec<Identity>,
    /// For a finding about one loop, an index into the source loops.
    pub source_loop: Option<usize>,
    /// A comment in the source hides it.
    pub is_accepted: bool,
    pub hint: Option<HintAt>,
    /// The heading in its rule's guide that is about its reason.
    pub section: Option<&'static str>,
    /// Indices into the trials of its remedies, and a sentence for each.
    pub trials: Vec<usize>,
    pub tried: Vec<Phrase>,
    /// The best change that a trial measured, which is negative.
    pub gain: Option<f64>,
    /// Lesser findings that this one explains. They are not ranked.
    pub parts: Vec<Finding>,
    /// What Julia's findings with one cause have in common.
    pub same_cause: Option<Ustr>,
    /// The rule of the finding that stands for this one in Fix first.
    pub part_of: Option<&'static str>,
    /// The `figure` without the share of the run.
    pub own_figure: Option<String>,
    /// The baseline does not have it.
    pub is_new: bool,
    /// The change since the baseline that brought it about.
    pub cause: Option<Phrase>,
    /// What the baseline had in its place, such as vectors. With this, even a note fails a check.
    pub lost: Option<Phrase>,
}

impl Finding {
    pub fn anchor(&self) -> Anchor {
        let unmoved =
            || Anchor { routine: self.routine, also_in: self.also_in.clone(), place: self.place };
        self.anchor.as_deref().cloned().unwrap_or_else(unmoved)
    }

    /// Whether it fails a check against a baseline.
    pub fn is_regression(&self) -> bool {
        self.is_new && (!self.severity.is_note() || self.lost.is_some())
    }

    pub fn sentences(&self) -> impl Iterator<Item = &Phrase> {
        let since_baseline = self.lost.iter().chain(&self.cause);
        std::iter::once(&self.title).chain(since_baseline).chain(&self.tried).chain(&self.reasons)
    }

    /// The routines that its sentences name.
    pub fn named(&self) -> impl Iterator<Item = Identity> {
        self.sentences().flat_map(|sentence| &sentence.0).filter_map(|span| match span {
            Span::Routine { identity, .. } => Some(*identity),
            _ => None,
        })
    }

    /// The sentences as plain text.
    pub fn message(&self) -> String {
        itertools::join(self.sentences(), ". ") + "."
    }
}

/// A sentence without its full stop, whose names and places each output shows in its own way.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Phrase(pub Vec<Span>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Span {
    Words(String),
    /// The compiler's own words.
    Quote(String),
    Code(Ustr),
    Routine {
        name: Ustr,
        identity: Identity,
    },
    Place(Place),
}

impl Phrase {
    pub fn new(words: impl Into<String>) -> Self {
        Phrase::default().words(words)
    }

    pub fn words(self, words: impl Into<String>) -> Self {
        self.then(Span::Words(words.into()))
    }

    pub fn code(self, code: impl Into<Ustr>) -> Self {
        self.then(Span::Code(code.into()))
    }

    pub fn and(mut self, more: Phrase) -> Self {
        self.0.extend(more.0);
        self
    }

    pub fn then(mut self, span: Span) -> Self {
        self.0.push(span);
        self
    }

    /// For a sentence about another build, whose routines and lines may be gone.
    pub fn without_links(&self) -> Phrase {
        let spans = self.0.iter().map(|span| match span {
            Span::Code(name) | Span::Routine { name, .. } => Span::Code(*name),
            span => Span::Words(span.to_string()),
        });
        Phrase(spans.collect())
    }

    /// The names of code and of routines in it, in order.
    pub fn names(&self) -> impl Iterator<Item = Ustr> {
        self.0.iter().filter_map(|span| match span {
            Span::Code(name) | Span::Routine { name, .. } => Some(*name),
            _ => None,
        })
    }

    /// Adds "a, b and 3 more".
    pub fn list(mut self, items: impl IntoIterator<Item = Span>) -> Self {
        const NAMED: usize = 3;
        let items: Vec<Span> = items.into_iter().collect();
        let total = items.len();
        for (index, item) in items.into_iter().take(NAMED).enumerate() {
            self = match index {
                0 => self,
                _ if index + 1 == total => self.words(" and "),
                _ => self.words(", "),
            }
            .then(item);
        }
        if total > NAMED { self.words(format!(" and {} more", total - NAMED)) } else { self }
    }
}

impl fmt::Display for Phrase {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|span| span.fmt(out))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Span::Words(words) => out.write_str(words),
            Span::Quote(words) => write!(out, " (\"{words}\")"),
            Span::Code(name) | Span::Routine { name, .. } => write!(out, "`{name}`"),
            Span::Place(place) => place.fmt(out),
        }
    }
}
