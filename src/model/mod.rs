//! What every reader fills and every later stage reads.
//!
//! Strings are [`ustr::Ustr`]: stored once, copied as a pointer, and ordered by their text, so
//! nothing depends on which thread saw a string first.

mod about;
mod amount;
mod builder;
mod call;
mod compilation;
mod configurations;
mod copies;
mod counts;
pub mod dialect;
mod fact;
mod final_figures;
mod finding;
pub mod flags;
mod gpu;
mod gpu_code;
pub mod graph;
mod identity;
mod input;
mod julia;
pub mod julia_syntax;
mod language;
mod launch;
mod literals;
mod lto;
mod machine;
mod manifest;
mod metric;
pub mod openmp;
mod operation;
mod phrase;
mod price;
mod profile;
mod remark;
mod revisions;
mod routine;
mod sampling;
mod source;
pub mod spelling;
mod stacks;
pub mod symbols;
mod tree;
mod trial;
mod wasm;
mod workload;

pub use about::{About, Symptom, Topic};
pub use amount::{Amount, Measure, Quality};
pub use builder::{Builder, Unit};
pub use call::{Call, CallKind, Subject};
pub use compilation::{
    CargoUse, Compilation, Compile, CompilerKind, FlagSource, Flags, compiler_in,
};
pub use counts::{Count, CountedCall, CountedJump, Counts};
pub use fact::{Cause, Decision, Extent, Fact, OpenMpFault, Region, Request, Verdict};
pub use finding::{Finding, Granularity, HintAt, Observation, Scope, Severity, Share};
pub use gpu::{
    Argument, Arithmetic, Configuration, Counter, Finality, FloatSite, Gpu, KernelEvidence, Vendor,
};
pub use gpu_code::{Assembly, GpuInstruction, GpuLoop, KernelCode, Mix, Work};
pub use identity::{Home, Identity, without_unit_hash};
pub use input::{Content, Format, Input, Position, Problem, ProblemKind};
pub use julia::{
    Allocation, Class, Dispatch, IrArgument, IrFacts, IrLine, IrResult, LineTime, Mark, Method,
    Run, Signature, State, Task, TypedIr,
};
pub use language::{ExtraFlags, Language, Toolchain};
pub use launch::{LaunchShape, Launches};
pub use machine::{Chain, CodeFrame, Instruction, MachineFunction, Role};
pub use manifest::{FileState, ManifestEntry};
pub use metric::{Metric, Metrics};
pub use openmp::OpenMpSymbol;
pub use operation::{Access, Operation, OperationKind, Registers};
pub use phrase::{Phrase, Span};
pub use price::Price;
pub use profile::{CodeIndex, Location, Profile};
pub use remark::{Arg, Message, Outcome, Remark};
pub use revisions::Revisions;
pub use routine::{Compiler, Family, Kind, Routine, RoutineId};
pub use sampling::{Cost, StackTable, Weighing};
pub use source::{Availability, Place, Source};
pub use stacks::{Stacks, Step};
pub use tree::{Branch, ChartFrame, Tone, Tree, Width};
pub use trial::{
    GainPlace, TOGETHER, Trial, TrialMeasure, TrialOutcome, TrialResult, Trials, TriedFinding,
    source_digest, text_digest,
};
pub use wasm::{
    Basis, CallSite, Code, Coverage, Effect, Fault, FileBytes, Frequency, Hint, HintSection, Lint,
    Meaning, ModuleSize, SourceFrame, Tiering, WasmFunction, WasmModule, short_section,
};
pub use workload::{Conditions, Timing, Workload};

/// Iterates in insertion order, which keeps the output repeatable.
pub type OrderedMap<K, V> = indexmap::IndexMap<K, V, foldhash::fast::RandomState>;
pub type OrderedSet<T> = indexmap::IndexSet<T, foldhash::fast::RandomState>;

/// For the `_with_hasher` methods of itertools, whose usual hasher is several times slower.
pub fn hasher() -> foldhash::fast::RandomState {
    foldhash::fast::RandomState::default()
}

/// Everything that was read.
#[derive(Default)]
pub struct Model {
    pub inputs: Vec<Input>,
    pub routines: Vec<Routine>,
    pub modules: Vec<WasmModule>,
    pub runs: Vec<Run>,
    /// The functions of the binaries that were named as inputs.
    pub code: Vec<MachineFunction>,
    pub profile: Option<Profile>,
    /// These are added last, and are no part of a snapshot.
    pub trials: Trials,
    pub problems: Vec<Problem>,
    /// The readers of the release that read it. `None` until something has been read.
    pub readers: Option<Revisions>,
}

impl Model {
    /// Whether no input held anything to report.
    pub fn is_empty(&self) -> bool {
        let has_code = !self.code.is_empty()
            || self
                .profile
                .as_ref()
                .is_some_and(|it| !it.functions.is_empty() || !it.workloads.is_empty());
        let has_trace = self.inputs.iter().any(|input| !input.launches.is_empty());
        self.routines.is_empty()
            && self.modules.is_empty()
            && self.runs.is_empty()
            && !has_code
            && !has_trace
    }

    /// Puts another part of the build after this one, without merging any routines.
    pub fn append(&mut self, mut part: Model) {
        self.inputs.append(&mut part.inputs);
        self.routines.append(&mut part.routines);
        self.modules.append(&mut part.modules);
        self.runs.append(&mut part.runs);
        self.code.append(&mut part.code);
        self.problems.append(&mut part.problems);
        match (&mut self.profile, part.profile) {
            (_, None) => {}
            (Some(ours), Some(theirs)) if ours.weighing == theirs.weighing => ours.append(theirs),
            (Some(ours), Some(theirs)) => {
                let (kept, dropped) = (ours.weighing.words(), theirs.weighing.words());
                let reason = format!(
                    "of {dropped} was left out, since another is of {kept}; give profiles of one kind"
                );
                self.problems.push(Problem::new(
                    "a snapshot's profile".into(),
                    ProblemKind::Skipped,
                    reason,
                ));
            }
            (none, theirs) => *none = theirs,
        }
        self.readers =
            self.readers.take().into_iter().chain(part.readers).reduce(Revisions::combine);
    }
}
