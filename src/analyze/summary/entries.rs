//! An input, a routine and a finding, as a summary has them.

use itertools::Itertools;
use thin_vec::ThinVec;
use ustr::Ustr;

use super::stable;
use crate::analyze::optimization::{Optimization, Vectorizer};
use crate::model::julia_syntax::{readable, split_module};
use crate::model::{
    Amount, Compilation, Kind, Metric, Metrics, Observation, Phrase, Place, Severity, Topic,
    TypedIr,
};
use crate::support::paths;

#[derive(Default)]
pub struct InputEntry {
    pub path: Ustr,
    /// Version 1 of the baseline has only the path.
    pub format: Option<Ustr>,
    pub is_gccs: bool,
    /// It is a record file without a record.
    pub is_empty: bool,
    /// It would have a record for every function that is optimized.
    pub names_every_function: bool,
    /// The functions that its object defines and no record mentions. `None` without the object.
    pub undescribed: Option<Vec<Ustr>>,
    /// For GCC's records without their object: the functions whose source switches optimization off.
    pub switched_off: Vec<Ustr>,
    /// The machine code in its object.
    pub code_bytes: Option<u64>,
    pub compilation: Compilation,
}

impl InputEntry {
    pub fn is_gccs_with_a_profile(&self) -> bool {
        let mut flags = self.compilation.flags.iter().flat_map(|flags| &flags.list);
        self.is_gccs && flags.any(|flag| flag.starts_with("-fprofile-use"))
    }
}

/// A wasm module or a Julia run.
pub struct ScopeEntry {
    pub kind: Kind,
    pub label: Ustr,
    pub format: Option<Ustr>,
    pub runtime: Option<Ustr>,
    pub metrics: Metrics,
}

pub struct RoutineEntry {
    pub kind: Kind,
    pub symbol: Ustr,
    pub name: Ustr,
    /// A method's or a wasm function's types.
    pub signature: Option<Ustr>,
    pub target: Option<Ustr>,
    pub copy: Option<Ustr>,
    /// The first input that described it, and the formats of all that did.
    pub input: Ustr,
    pub formats: Vec<Ustr>,
    pub scope: Option<usize>,
    pub place: Option<Place>,
    pub library: bool,
    pub metrics: Metrics,
    pub inlined: Vec<Callee>,
    /// The callees that were not inlined.
    pub called: Vec<Callee>,
    /// How many distinct remarks it has.
    pub remarks: usize,
    /// Equal where the compiler decided the same at the same places. It holds only within one process.
    pub decisions: Option<u64>,
    pub optimization: Optimization,
    /// It has the jump and the loads of a loop that no optimizer touched.
    pub may_hold_an_unoptimized_loop: bool,
    pub vectorizer: Option<Vectorizer>,
    /// The types of the mutable objects that a method allocates.
    pub objects: Vec<Ustr>,
    /// Of its machine code, if a binary was read.
    pub digest: Option<u64>,
    pub ir: Vec<TypedIr>,
}

/// A function that another one calls. It equals the same function in any build.
#[derive(Clone, Copy, PartialEq)]
pub struct Callee {
    /// See [`stable::callee_key`].
    pub key: u32,
}

/// A callee that causes a finding.
#[derive(Clone, Copy)]
pub struct Blame {
    pub name: Ustr,
    pub callee: Callee,
}

#[derive(Clone, Copy, PartialEq)]
pub enum HiddenBy {
    Comment,
    Config,
}

/// Its routine and its place are those that the records alone give.
pub struct FindingEntry {
    pub rule: Ustr,
    pub severity: Severity,
    pub routine: Option<usize>,
    pub also_in: ThinVec<usize>,
    pub scope: Option<usize>,
    pub place: Option<Place>,
    /// An index into the loops, if it is about one.
    pub in_loop: Option<usize>,
    pub topic: Topic,
    /// The key of each [`crate::model::Symptom`].
    pub symptoms: ThinVec<Ustr>,
    pub blames: ThinVec<Blame>,
    pub hidden_by: Option<HiddenBy>,
    pub title: Phrase,
    pub weight: Option<Box<Amount>>,
    pub observation: Option<Box<Observation>>,
    pub figure: Option<String>,
}

impl Callee {
    pub fn new(symbol: Ustr) -> Self {
        Callee { key: stable::callee_key(&symbol) }
    }
}

impl PartialEq for Blame {
    fn eq(&self, other: &Self) -> bool {
        self.callee == other.callee
    }
}

impl RoutineEntry {
    pub fn is_unoptimized(&self) -> bool {
        self.optimization == Optimization::Off
    }

    pub fn as_callee(&self) -> Callee {
        Callee::new(self.symbol)
    }

    /// A wasm function that is known only by its index, which moves when another is added.
    pub fn is_nameless(&self) -> bool {
        self.kind == Kind::Wasm && self.symbol.starts_with("func[")
    }

    /// Whether it is no function, but holds a file's remarks that name none.
    pub fn stands_for_a_file(&self) -> bool {
        let name = paths::file_name(&self.symbol);
        let is_named_so = match self.place {
            Some(place) => name == paths::file_name(&place.file),
            None => name.contains('.') && paths::file_name(&self.input).starts_with(name),
        };
        is_named_so && self.metrics.is_empty()
    }

    /// A recording lists a constructor that never ran, to say where its struct is declared.
    pub fn stands_for_a_struct(&self) -> bool {
        let is_constructor = split_module(&self.symbol).1.starts_with(char::is_uppercase);
        self.kind == Kind::Method && is_constructor && self.metrics.is_empty()
    }

    /// The figures that its code alone decides, in a form that can be a key.
    pub fn built_figures(&self) -> Vec<(&'static str, u64)> {
        let is_built = |(metric, amount): &(Metric, Amount)| {
            !metric.is_from_profile() && amount.samples.is_none()
        };
        let figures = self.metrics.iter().filter(is_built);
        figures.map(|(metric, amount)| (metric.name(), amount.value.to_bits())).sorted().collect()
    }

    /// For one that only the baseline has.
    pub fn shown_name(&self) -> Ustr {
        if self.kind == Kind::Method { readable(&self.name).into() } else { self.name }
    }

    /// The same in every build of one source.
    pub fn stable_symbol(&self) -> String {
        match self.kind {
            Kind::Method => stable::without_closure_numbers(&self.symbol),
            _ if stable::may_be_closure(&self.name) => stable::without_closure_numbers(&self.name),
            _ => stable::stable(&self.symbol),
        }
    }
}

impl FindingEntry {
    pub fn holders(&self) -> impl Iterator<Item = usize> {
        self.routine.iter().chain(&self.also_in).copied()
    }

    pub fn is_accepted(&self) -> bool {
        self.hidden_by == Some(HiddenBy::Comment)
    }
}
