//! Julia's runs, and the details of a method.

use serde::{Deserialize, Serialize};
use ustr::Ustr;

use super::mirror::{Context, Stored, stored_enum, stored_struct};
use super::values::{Amount, Identity, InputPath, Metrics, Place, Subject};
use crate::model::{self, OrderedMap, State};

/// The order of each thread's times.
const STATES: [State; 7] = [
    State::Run,
    State::Dispatch,
    State::Alloc,
    State::Gc,
    State::Compile,
    State::Spin,
    State::Sleep,
];

#[derive(Serialize, Deserialize)]
pub struct Run {
    path: InputPath,
    description: String,
    runtime: Option<Ustr>,
    is_warm: bool,
    metrics: Metrics,
    threads: OrderedMap<u64, [Option<Amount>; STATES.len()]>,
    tasks: Vec<Task>,
    notes: Vec<String>,
}

impl Run {
    pub fn store(run: &model::Run) -> Self {
        let threads = run.threads.iter().map(|(thread, times)| {
            (*thread, STATES.map(|state| times.get(&state).map(Amount::store)))
        });
        Run {
            path: InputPath(run.path),
            description: run.description.clone(),
            runtime: run.runtime,
            is_warm: run.is_warm,
            metrics: Stored::store(&run.metrics),
            threads: threads.collect(),
            tasks: Stored::store(&run.tasks),
            notes: run.notes.clone(),
        }
    }

    pub fn restore(self, trees: Vec<model::Tree>, context: &Context) -> model::Run {
        let threads = self.threads.into_iter().map(|(thread, times)| {
            let sampled =
                |(state, time): (State, Option<Amount>)| Some((state, time?.restore(context)));
            (thread, STATES.into_iter().zip(times).filter_map(sampled).collect())
        });
        model::Run {
            path: self.path.restore(context),
            description: self.description,
            runtime: self.runtime,
            is_warm: self.is_warm,
            metrics: self.metrics.restore(context),
            threads: threads.collect(),
            tasks: self.tasks.restore(context),
            notes: self.notes,
            trees,
        }
    }
}

stored_struct!(Task for model::Task {
    name: Ustr,
    running: Option<Amount>,
    wall: Option<Amount>,
});

stored_struct!(Method for model::Method {
    run: Option<InputPath>,
    signatures: Vec<Signature>,
    dispatches: Vec<Dispatch>,
    allocations: Vec<Allocation>,
    ir: Vec<TypedIr>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    times: Vec<LineTime>,
});

stored_struct!(LineTime for model::LineTime {
    site: Place,
    share: f64,
    dispatch: f64,
    memory: f64,
    #[serde(default)]
    waiting: f64,
});

stored_struct!(Signature for model::Signature {
    text: Ustr,
    dispatched: bool,
    compilations: u64,
    recompilations: u64,
    compile_time: Option<f64>,
    recompile_time: Option<f64>,
});

stored_struct!(Dispatch for model::Dispatch {
    site: Option<Place>,
    callee: Subject,
    signature: Option<Ustr>,
    through: Option<Identity>,
    amount: Amount,
});

stored_struct!(Allocation for model::Allocation {
    class: Class,
    type_name: Ustr,
    site: Option<Place>,
    holder: Identity,
    callee: Option<Identity>,
    count: Amount,
    bytes: Amount,
});

stored_enum!(Class for model::Class {
    BoxedInput = "boxed-input",
    BoxedReturn = "boxed-return",
    BoxedOther = "boxed-other",
    Capture = "capture",
    Object = "object",
    Unknown = "unknown",
});

stored_struct!(TypedIr for model::TypedIr {
    signature: Option<Ustr>,
    lines: Vec<IrLine>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    facts: Option<IrFacts>,
});

stored_struct!(IrFacts for model::IrFacts {
    rank: Option<u32>,
    arguments: Vec<IrArgument>,
    unknown: Vec<Ustr>,
    results: Vec<IrResult>,
});

stored_struct!(IrArgument for model::IrArgument {
    name: Ustr,
    inferred: Ustr,
    is_nospecialize: bool,
});

stored_struct!(IrResult for model::IrResult {
    value: Ustr,
    method: Option<Place>,
});

stored_struct!(IrLine for model::IrLine {
    text: String,
    mark: Option<Mark>,
    place: Option<Place>,
});

stored_enum!(Mark for model::Mark {
    Dynamic = "dynamic",
    DynamicThrow = "dynamic-throw",
    Fallback = "fallback",
    Capture = "capture",
});
