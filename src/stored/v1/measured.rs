//! The two kinds of line that a snapshot of version 2 adds: machine code, and a resolved profile.

use ustr::Ustr;

use super::counted::{Conditions, Counts, Stacks, Timing};
use super::mirror::{stored_enum, stored_struct};
use super::values::Place;
use crate::model;

stored_struct!(Function for model::MachineFunction {
    binary: Ustr,
    symbol: Ustr,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    aliases: Vec<Ustr>,
    instructions: Vec<Instruction>,
    chains: Vec<Vec<ChartFrame>>,
    loops: Vec<Option<u32>>,
    #[serde(default)]
    headers: Vec<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    digest: Option<u64>,
});

stored_struct!(Instruction for model::Instruction {
    address: u64,
    chain: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    in_loop: Option<u32>,
    role: Role,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    targets: Vec<u64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    ends_path: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_padding: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_bounds_check: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    has_borrowed_line: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_vector: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    uses_stack: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    shape: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<Box<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    operation: Option<Operation>,
});

stored_struct!(Operation for model::Operation {
    kind: OperationKind,
    reads: u64,
    writes: u64,
    divisor: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    access: Option<Access>,
    vector_bytes: u8,
});

stored_enum!(OperationKind for model::OperationKind {
    Copy = "copy",
    Simple = "simple",
    Multiply = "multiply",
    FloatAdd = "float-add",
    FloatMultiply = "float-multiply",
    FusedMultiplyAdd = "fused-multiply-add",
    FloatOther = "float-other",
    Division = "division",
    FloatDivision = "float-division",
    SquareRoot = "square-root",
    Unpredictable = "unpredictable",
});

stored_struct!(Access for model::Access {
    registers: u64,
    offset: i64,
    bytes: u8,
    is_read: bool,
    is_written: bool,
});

stored_enum!(Role for model::Role {
    Plain = "plain",
    BackEdge = "back-edge",
    Exit = "exit",
    Call(callee: Option<Ustr>) = "call",
});

stored_struct!(ChartFrame for model::CodeFrame {
    function: Option<Ustr>,
    place: Place,
    library: bool,
});

stored_enum!(Weighing for model::Weighing {
    Time = "time",
    Sampled(event: Ustr) = "sampled",
    Counted(event: Ustr) = "counted",
    Unstated = "unstated",
});

stored_struct!(Location for model::Location {
    object: Option<Ustr>,
    is_foreign: bool,
    function: Option<Ustr>,
    is_inlined: bool,
    chain: Vec<ChartFrame>,
    code: Option<CodeIndex>,
    is_by_line: bool,
});

stored_struct!(CodeIndex for model::CodeIndex {
    function: u32,
    instruction: u32,
});

stored_struct!(Workload for model::Workload {
    name: Ustr,
    timings: Vec<Timing>,
    instructions: Option<u64>,
    #[serde(default)]
    conditions: Conditions,
    stacks: Stacks,
    #[serde(default)]
    counts: Counts,
});

stored_struct!(Profile for model::Profile {
    weighing: Weighing,
    has_other_events: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_unoptimized: bool,
    #[serde(rename = "spots")]
    locations: Vec<Location>,
    stacks: Stacks,
    #[serde(flatten)]
    counts: Counts,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    workloads: Vec<Workload>,
    functions: Vec<Function>,
    linked: Vec<Ustr>,
});

fn is_index<T>(index: u32, items: &[T]) -> bool {
    (index as usize) < items.len()
}

impl Function {
    /// False for data that was changed by hand.
    pub fn is_consistent(&self) -> bool {
        let mut loops = self.loops.iter().zip(0..);
        loops.all(|(outer, index)| outer.is_none_or(|outer| outer < index))
            && self.instructions.iter().all(|instruction| {
                is_index(instruction.chain, &self.chains)
                    && instruction.in_loop.is_none_or(|index| is_index(index, &self.loops))
            })
    }
}

impl Profile {
    pub fn is_consistent(&self) -> bool {
        let is_instruction = |code: &CodeIndex| {
            let function = self.functions.get(code.function as usize);
            function.is_some_and(|function| is_index(code.instruction, &function.instructions))
        };
        let locations = self.locations.len();
        self.functions.iter().all(Function::is_consistent)
            && self
                .locations
                .iter()
                .filter_map(|location| location.code.as_ref())
                .all(is_instruction)
            && self.stacks.is_consistent(locations)
            && self.stacks.has_weight()
            && self.counts.is_consistent(locations)
            && self.workloads.iter().all(|it| {
                it.stacks.is_consistent(locations)
                    && it.counts.is_consistent(locations)
                    && !it.timings.is_empty()
            })
    }
}
