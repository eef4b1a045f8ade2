//! What only Julia has: runs, and a method's dynamic calls, allocations, signatures and typed IR.

use ustr::Ustr;

use super::{Amount, Identity, Metrics, OrderedMap, Place, Subject, Tree};

/// One recording, or one file of folded stacks.
#[derive(Debug, Default)]
pub struct Run {
    pub path: Ustr,
    /// The runtime and the workload, in words.
    pub description: String,
    /// Such as `Julia 1.12.5`.
    pub runtime: Option<Ustr>,
    /// Whether the workload ran before it was measured, so that nothing should be left to compile.
    pub is_warm: bool,
    pub metrics: Metrics,
    /// Sampled time by thread and state.
    pub threads: OrderedMap<u64, OrderedMap<State, Amount>>,
    pub tasks: Vec<Task>,
    pub notes: Vec<String>,
    pub trees: Vec<Tree>,
}

#[derive(Debug)]
pub struct Task {
    pub name: Ustr,
    pub running: Option<Amount>,
    /// From its start to its end.
    pub wall: Option<Amount>,
}

/// What a thread was doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum State {
    Run,
    Dispatch,
    Alloc,
    Gc,
    Compile,
    /// Awake, but waiting for work or for a `SpinLock`.
    Spin,
    Sleep,
}

impl State {
    pub const ALL: [State; 7] = [
        State::Run,
        State::Dispatch,
        State::Alloc,
        State::Gc,
        State::Compile,
        State::Spin,
        State::Sleep,
    ];

    pub fn name(self) -> &'static str {
        match self {
            State::Run => "run",
            State::Dispatch => "dispatch",
            State::Alloc => "alloc",
            State::Gc => "gc",
            State::Compile => "compile",
            State::Spin => "spin",
            State::Sleep => "sleep",
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Method {
    /// The run that it was seen in. Runs are never added up.
    pub run: Option<Ustr>,
    pub signatures: Vec<Signature>,
    /// The dynamic calls that it makes.
    pub dispatches: Vec<Dispatch>,
    /// What it allocates, and what is boxed when it returns to a dynamic call.
    pub allocations: Vec<Allocation>,
    pub ir: Vec<TypedIr>,
    /// Empty for every method of a run that has too few samples.
    pub times: Vec<LineTime>,
}

/// A line's parts of the time that the run's threads were busy, each from 0 to 1.
#[derive(Clone, Copy, Debug)]
pub struct LineTime {
    pub site: Place,
    /// All of it, with the library code that the line calls.
    pub share: f64,
    /// In method lookup.
    pub dispatch: f64,
    /// In allocation and garbage collection.
    pub memory: f64,
    /// In waiting for a `SpinLock`.
    pub waiting: f64,
}

/// The argument types that a method was seen with.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Signature {
    pub text: Ustr,
    /// False when it is only known to have been compiled.
    pub dispatched: bool,
    pub compilations: u64,
    /// Those of them that replaced code that had been invalidated.
    pub recompilations: u64,
    /// Nanoseconds, where the trace has timings.
    pub compile_time: Option<f64>,
    pub recompile_time: Option<f64>,
}

impl Signature {
    /// Merges the same signature from another trace. Traces are of different runs, so the counts
    /// are not added: the more detailed one is kept.
    fn merge(&mut self, other: Signature) {
        let dispatched = self.dispatched || other.dispatched;
        let detail = |seen: &Signature| (seen.compile_time.is_some(), seen.compilations);
        *self =
            Signature { dispatched, ..if detail(&other) > detail(self) { other } else { *self } };
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Dispatch {
    pub site: Option<Place>,
    /// The method called, or a plain label if the run only has samples of method lookup.
    pub callee: Subject,
    /// The types of the arguments at run time.
    pub signature: Option<Ustr>,
    /// The library method that makes the call, when samples show that `site` leads to it.
    pub through: Option<Identity>,
    /// Calls; or, if those were not counted, the time or the samples in method lookup.
    pub amount: Amount,
}

#[derive(Clone, Copy, Debug)]
pub struct Allocation {
    pub class: Class,
    pub type_name: Ustr,
    pub site: Option<Place>,
    /// The method that contains `site`.
    pub holder: Identity,
    /// The method whose result was boxed.
    pub callee: Option<Identity>,
    pub count: Amount,
    pub bytes: Amount,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    /// An immutable value that seems to be an argument of a dynamic call on its line (a guess).
    BoxedInput,
    BoxedReturn,
    /// Any other immutable value.
    BoxedOther,
    /// A `Core.Box`.
    Capture,
    Object,
    Unknown,
}

impl Class {
    pub const ALL: [Class; 6] = [
        Class::BoxedInput,
        Class::BoxedReturn,
        Class::BoxedOther,
        Class::Capture,
        Class::Object,
        Class::Unknown,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Class::BoxedInput => "box_arg",
            Class::BoxedReturn => "box_return",
            Class::BoxedOther => "box_other",
            Class::Capture => "capture",
            Class::Object => "object",
            Class::Unknown => "unknown",
        }
    }

    pub fn is_box(self) -> bool {
        matches!(self, Class::BoxedInput | Class::BoxedReturn | Class::BoxedOther)
    }
}

/// What `@code_typed` printed for one specialization.
#[derive(Clone, Debug, PartialEq)]
pub struct TypedIr {
    pub signature: Option<Ustr>,
    pub lines: Vec<IrLine>,
    /// Only a recording has them.
    pub facts: Option<IrFacts>,
}

/// What Julia knew of the IR's values, and did not print.
#[derive(Clone, Debug, PartialEq)]
pub struct IrFacts {
    /// Its place, from 1, among the specializations whose own compiled code dispatched. `None` for
    /// any other, such as one that was only inlined.
    pub rank: Option<u32>,
    /// The function comes first.
    pub arguments: Vec<IrArgument>,
    /// The values, such as `%3` or an argument, whose type is too vague to resolve a call.
    pub unknown: Vec<Ustr>,
    /// Those of them that a method of the user's returns.
    pub results: Vec<IrResult>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct IrArgument {
    pub name: Ustr,
    pub inferred: Ustr,
    pub is_nospecialize: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct IrResult {
    pub value: Ustr,
    /// Where the method starts.
    pub method: Option<Place>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct IrLine {
    pub text: String,
    pub mark: Option<Mark>,
    /// For a marked statement or an `invoke`, its innermost source line that is in the user's code.
    pub place: Option<Place>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Dynamic,
    /// A dynamic call that only throws.
    DynamicThrow,
    /// The call that Julia 1.10 keeps after a union split, for when no method matches.
    Fallback,
    /// A `Core.Box`.
    Capture,
}

impl TypedIr {
    /// For a baseline, whose causes are not searched again.
    pub fn without_facts(&self) -> Self {
        TypedIr { facts: None, ..self.clone() }
    }

    pub fn marked(&self, mark: Mark) -> impl Iterator<Item = &IrLine> {
        self.lines.iter().filter(move |line| line.mark == Some(mark))
    }

    pub fn dynamic_sites(&self) -> usize {
        self.marked(Mark::Dynamic).count() + self.marked(Mark::DynamicThrow).count()
    }
}

impl Method {
    /// Its own lines' part of its run's time. `None` if none of them was sampled.
    pub fn own_share(&self) -> Option<f64> {
        self.times.iter().map(|line| line.share).reduce(|sum, share| sum + share)
    }

    pub(super) fn merge(&mut self, other: Method) {
        let mut known: OrderedMap<Ustr, Signature> =
            self.signatures.iter().map(|seen| (seen.text, *seen)).collect();
        for seen in other.signatures {
            known.entry(seen.text).and_modify(|ours| ours.merge(seen)).or_insert(seen);
        }
        self.signatures = known.into_values().collect();
        // The same code, saved with and without its source lines, is shown once.
        let statements =
            |ir: &TypedIr| ir.lines.iter().filter_map(|line| line.mark).collect::<Vec<_>>();
        let is_placed = |ir: &TypedIr| ir.lines.iter().any(|line| line.place.is_some());
        let ours = self.ir.len();
        for ir in other.ir {
            match self.ir[..ours].iter_mut().find(|known| statements(known) == statements(&ir)) {
                Some(known) if is_placed(&ir) && !is_placed(known) => *known = ir,
                Some(_) => {}
                None => self.ir.push(ir),
            }
        }
    }
}
