//! One place where a run's cost lies, and what is known of it.

use itertools::Itertools;
use ustr::Ustr;

use super::callers::Caller;
use crate::analyze::costs::percent;
use crate::analyze::limits::Limit;
use crate::model::{CodeIndex, Phrase, Place, RoutineId, Workload};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SpotKind {
    /// Without its inner loops.
    Loop,
    /// What is not in a loop, of a function or of several that call each other.
    Function,
    /// What a line costs in libraries, the allocator and the kernel.
    Call,
}

impl SpotKind {
    pub fn name(self) -> &'static str {
        match self {
            SpotKind::Loop => "loop",
            SpotKind::Function => "function",
            SpotKind::Call => "call",
        }
    }
}

pub struct Spot {
    pub kind: SpotKind,
    /// The routines that hold it, the costliest first. There is at least one.
    pub routines: Vec<RoutineId>,
    /// Such as "Loop in `walk`".
    pub title: Phrase,
    pub place: Option<Place>,
    pub share: f64,
    /// An index into the built loops.
    pub built_loop: Option<usize>,
    /// Where its machine code is, if that was read.
    pub code: Option<CodeIndex>,
    /// A loop's iterations as the machine code runs them, or the calls.
    pub count: Option<u64>,
    pub entries: Option<u64>,
    pub limit: Option<Limit>,
    pub is_limited_otherwise: bool,
    /// What limits it, how often it ran, and what else its code shows.
    pub facts: Vec<Phrase>,
    pub advice: Option<Phrase>,
    /// The innermost lines of the user's that have its cost, the costliest first.
    pub lines: Vec<(Place, f64)>,
    pub callers: Vec<Caller>,
    /// For a call, the functions of libraries that have a notable part of its cost.
    pub callees: Vec<Ustr>,
    /// Its share of each workload by itself. Empty unless there are several.
    pub in_workloads: Vec<Option<f64>>,
}

impl Spot {
    pub fn routine(&self) -> RoutineId {
        self.routines[0]
    }

    /// "40% of small, 2% of large". `None` unless there are several workloads.
    pub fn shares_of(&self, workloads: &[Workload]) -> Option<String> {
        let shares = workloads.iter().zip(&self.in_workloads);
        let mut words =
            shares.filter_map(|(it, share)| Some(format!("{} of {}", percent((*share)?), it.name)));
        Some(words.join(", ")).filter(|words| !words.is_empty())
    }

    /// The lines that a page links to.
    pub fn places(&self) -> impl Iterator<Item = Place> {
        self.place.into_iter().chain(self.callers.iter().map(|caller| caller.place))
    }
}
