//! What every reader fills and every later stage reads.
//!
//! Strings are [`ustr::Ustr`]: stored once, copied as a pointer, and ordered by their text, so
//! nothing depends on which thread saw a string first.

mod builder;
mod call;
mod finding;
mod gpu;
pub mod graph;
mod input;
mod julia;
mod metric;
mod openmp;
mod profile;
mod remark;
mod routine;
mod source;
mod stacks;
mod tree;
mod wasm;

pub use builder::{Builder, Unit};
pub use call::{Call, CallKind, Subject};
pub use finding::{Finding, HintAt, Phrase, Scope, Severity, Span};
pub use gpu::{Argument, Arithmetic, Counter, FloatSite, Gpu, KernelEvidence};
pub use input::{Format, Input, Position, Problem, ProblemKind};
pub use julia::{
    Allocation, Class, Dispatch, IrLine, Mark, Method, Run, Signature, State, Task, TypedIr,
};
pub use metric::{Amount, Measure, Metrics, Quality};
pub use openmp::OpenMpSymbol;
pub use profile::Profile;
pub use remark::{Arg, Message, Outcome, Remark};
pub use routine::{Identity, Kind, Routine, RoutineId, without_unit_hash};
pub use source::{Availability, Place, Source};
pub use stacks::{Stacks, Step};
pub use tree::{Branch, Frame, Tone, Tree, Width};
pub use wasm::{
    Basis, CallSite, Code, Coverage, Effect, Fault, Frequency, Hint, HintSection, Lint, Meaning,
    SourceFrame, Tiering, WasmFunction, WasmModule, short_section,
};

/// Iterates in insertion order, which keeps the output repeatable.
pub type OrderedMap<K, V> = indexmap::IndexMap<K, V, foldhash::fast::RandomState>;
pub type OrderedSet<T> = indexmap::IndexSet<T, foldhash::fast::RandomState>;

/// Everything that was read.
#[derive(Default)]
pub struct Model {
    pub inputs: Vec<Input>,
    pub routines: Vec<Routine>,
    pub modules: Vec<WasmModule>,
    pub runs: Vec<Run>,
    pub problems: Vec<Problem>,
}
