//! WebAssembly's modules, and the details of a function.

use serde::{Deserialize, Serialize};
use ustr::Ustr;

use super::mirror::{Context, Stored, stored_enum, stored_struct};
use super::values::{Identity, InputPath, Place};
use crate::model::{self, Frequency, Tiering};

stored_struct!(Module for model::WasmModule {
    path: InputPath,
    ordinal: Option<u32>,
    joined: Option<Ustr>,
    functions: Vec<Identity>,
    imported: u32,
    sections: Vec<HintSection>,
    direct_calls: Coverage,
    indirect_calls: Coverage,
    branches: Coverage,
    faults: Vec<Fault>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    size: Option<ModuleSize>,
});

stored_struct!(ModuleSize for model::ModuleSize {
    code_bytes: u64,
    data_bytes: u64,
    custom_bytes: u64,
    by_file: Vec<FileBytes>,
    never_ran: Option<Vec<u32>>,
    never_ran_bytes: u64,
    has_names: bool,
});

stored_struct!(FileBytes for model::FileBytes {
    file: Option<Ustr>,
    functions: u64,
    bytes: u64,
});

impl Module {
    /// False for stored data that was changed by hand.
    pub fn is_consistent(&self) -> bool {
        self.faults.iter().all(|fault| fault.section < self.sections.len())
            && self.imported as usize <= self.functions.len()
    }
}

stored_struct!(Coverage for model::Coverage {
    all: u64,
    hinted: u64,
});

stored_struct!(HintSection for model::HintSection {
    name: Ustr,
    position: u64,
    bytes: u64,
    hints: Option<u64>,
    follows_code: bool,
    effect: Effect,
});

stored_enum!(Effect for model::Effect {
    Used = "used",
    NotRead = "not-read",
    Unused(lint: Lint) = "unused",
    Lost(lint: Lint) = "lost",
    Stale = "stale",
    NotLoaded = "not-loaded",
});

stored_struct!(Fault for model::Fault {
    lint: Lint,
    section: usize,
    function: Option<u32>,
    offset: Option<u32>,
    detail: Ustr,
    is_harmless: bool,
});

stored_enum!(Lint for model::Lint {
    Malformed = "malformed",
    FunctionOrder = "function-order",
    OffsetOrder = "offset-order",
    BadLength = "bad-length",
    BadValue = "bad-value",
    // Unlike the others, this differs from its rule's name, which ends in `over-100`.
    TargetsOver100 = "targets-over100",
    PriorityOffset = "priority-offset",
    PriorityLayout = "priority-layout",
    DuplicateSection = "duplicate-section",
    AfterCode = "after-code",
    LegacySection = "legacy-section",
    FunctionImport = "function-import",
    FunctionRange = "function-range",
    OffsetPastEnd = "offset-past-end",
    OffsetMidInstruction = "offset-mid-instruction",
    WrongInstruction = "wrong-instruction",
    FreqNotOnCall = "freq-not-on-call",
    TargetsWithoutFreq = "targets-without-freq",
    FreqWithoutTargets = "freq-without-targets",
    TargetRange = "target-range",
    TargetSignature = "target-signature",
});

stored_struct!(Function for model::WasmFunction {
    module: InputPath,
    index: u32,
    signature: Ustr,
    hints: Vec<Hint>,
    sites: Vec<CallSite>,
    tiering: Option<u8>,
    code: Option<Code>,
});

impl Stored<Tiering> for u8 {
    fn store(tiering: &Tiering) -> Self {
        tiering.0
    }

    fn restore(self, _: &Context) -> Tiering {
        Tiering(self)
    }
}

stored_struct!(Code for model::Code {
    body: Box<[u8]>,
    local_names: Vec<(u32, Ustr)>,
});

stored_struct!(CallSite for model::CallSite {
    offset: u32,
    callee: Option<u32>,
    rate: f64,
    basis: Basis,
});

stored_enum!(Basis for model::Basis {
    Hint = "hint",
    Inherited(offset: u32) = "inherited",
    Entry = "entry",
    Assumed = "assumed",
});

stored_struct!(Hint for model::Hint {
    section: Ustr,
    offset: u32,
    instruction: Option<Ustr>,
    payload: Box<[u8]>,
    meaning: Meaning,
    effect: Effect,
    frames: Vec<SourceFrame>,
});

stored_struct!(SourceFrame for model::SourceFrame {
    function: Option<Ustr>,
    place: Place,
});

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Meaning {
    Likely(bool),
    Frequency(u8),
    Targets(Box<[(u32, u32)]>),
    Priority { compilation: u32, optimization: Option<u32> },
    Order { order: u32, hotness: Option<u32> },
    InlineRate(f64),
    Inline(bool),
    RemovableIfUnused,
    Idempotent,
    CalledFromJs,
    TraceMark(u64),
    Unknown,
    Invalid,
}

impl Stored<model::Meaning> for Meaning {
    fn store(meaning: &model::Meaning) -> Self {
        use model::Meaning as Model;
        match meaning.clone() {
            Model::Likely(is_true) => Self::Likely(is_true),
            Model::Frequency(Frequency(byte)) => Self::Frequency(byte),
            Model::Targets(targets) => Self::Targets(targets),
            Model::Priority { compilation, optimization } => {
                Self::Priority { compilation, optimization }
            }
            Model::Order { order, hotness } => Self::Order { order, hotness },
            Model::InlineRate(rate) => Self::InlineRate(rate),
            Model::Inline(is_always) => Self::Inline(is_always),
            Model::RemovableIfUnused => Self::RemovableIfUnused,
            Model::Idempotent => Self::Idempotent,
            Model::CalledFromJs => Self::CalledFromJs,
            Model::TraceMark(mark) => Self::TraceMark(mark),
            Model::Unknown => Self::Unknown,
            Model::Invalid => Self::Invalid,
        }
    }

    fn restore(self, _: &Context) -> model::Meaning {
        use model::Meaning as Model;
        match self {
            Self::Likely(is_true) => Model::Likely(is_true),
            Self::Frequency(byte) => Model::Frequency(Frequency(byte)),
            Self::Targets(targets) => Model::Targets(targets),
            Self::Priority { compilation, optimization } => {
                Model::Priority { compilation, optimization }
            }
            Self::Order { order, hotness } => Model::Order { order, hotness },
            Self::InlineRate(rate) => Model::InlineRate(rate),
            Self::Inline(is_always) => Model::Inline(is_always),
            Self::RemovableIfUnused => Model::RemovableIfUnused,
            Self::Idempotent => Model::Idempotent,
            Self::CalledFromJs => Model::CalledFromJs,
            Self::TraceMark(mark) => Model::TraceMark(mark),
            Self::Unknown => Model::Unknown,
            Self::Invalid => Model::Invalid,
        }
    }
}
