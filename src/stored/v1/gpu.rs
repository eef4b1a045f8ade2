//! The GPU details of a routine in a snapshot.

use serde::{Deserialize, Serialize};
use ustr::Ustr;

use super::mirror::{Context, Stored, stored_enum, stored_struct};
use super::values::{Identity, Place};
use crate::model;

/// Every routine has one. It is empty unless the routine has a target.
#[derive(Default, Serialize, Deserialize)]
pub struct Gpu {
    evidence: Option<KernelEvidence>,
    info_name: Option<Ustr>,
    unknown: Vec<Ustr>,
    arithmetic: Option<Arithmetic>,
    arguments: Vec<Argument>,
    rounds: Option<Identity>,
    #[serde(skip_serializing_if = "Option::is_none")]
    finality: Option<Finality>,
    #[serde(skip_serializing_if = "Option::is_none")]
    digest: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    calls_driver: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    configuration: Option<Configuration>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    inner_callees: Vec<Ustr>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    code: Vec<KernelCode>,
}

impl Gpu {
    pub fn store(gpu: &model::Gpu) -> Self {
        let mut code = gpu.code.clone();
        code.iter_mut().filter(|code| !code.is_public).for_each(model::KernelCode::withhold_text);
        Gpu {
            configuration: Stored::store(&gpu.configuration),
            inner_callees: gpu.inner_callees.clone(),
            code: Stored::store(&code),
            evidence: Stored::store(&gpu.evidence),
            info_name: gpu.info_name,
            digest: gpu.digest,
            calls_driver: gpu.calls_driver,
            unknown: Stored::store(&gpu.unknown),
            arithmetic: Stored::store(&gpu.arithmetic),
            arguments: Stored::store(&gpu.arguments),
            rounds: Stored::store(&gpu.rounds),
            finality: Stored::store(
                &Some(gpu.finality).filter(|finality| *finality != model::Finality::Said),
            ),
        }
    }

    pub fn restore(self, target: Ustr, context: &Context) -> model::Gpu {
        let mut code: Vec<model::KernelCode> = self.code.restore(context);
        code.retain(model::KernelCode::is_consistent);
        model::Gpu {
            target,
            configuration: self.configuration.restore(context),
            inner_callees: self.inner_callees,
            code,
            evidence: self.evidence.restore(context),
            info_name: self.info_name,
            digest: self.digest,
            calls_driver: self.calls_driver,
            unknown: self.unknown.restore(context),
            arithmetic: self.arithmetic.restore(context),
            arguments: self.arguments.restore(context),
            rounds: self.rounds.restore(context),
            finality: self.finality.map(|finality| finality.restore(context)).unwrap_or_default(),
        }
    }
}

stored_enum!(Finality for model::Finality {
    Said = "said",
    Unlinked = "unlinked",
    LinkLog = "link-log",
    Object = "object",
    LinkedFile = "linked-file",
});

stored_enum!(KernelEvidence for model::KernelEvidence {
    Binary = "binary",
    ResourceUsage = "resource-usage",
    SyclRecord = "sycl-record",
    EntryFunction = "entry-function",
    CallingConvention = "calling-convention",
    HostStub = "host-stub",
    OpenMpName = "open-mp-name",
    OpenClTwin = "open-cl-twin",
    LaunchBounds = "launch-bounds",
    NobodyCallsIt = "nobody-calls-it",
});

stored_struct!(Arithmetic for model::Arithmetic {
    counter: Counter,
    sites: Vec<FloatSite>,
    has_even_split: bool,
});

stored_enum!(Counter for model::Counter {
    Ir = "ir",
    Patch = "patch",
    EarlyPatch = "early-patch",
});

stored_struct!(FloatSite for model::FloatSite {
    place: Option<Place>,
    scalar: Ustr,
    is_memory: bool,
    amount: Option<f64>,
});

stored_struct!(Argument for model::Argument {
    index: u32,
    name: Ustr,
    description: Ustr,
    type_name: Ustr,
    bytes: Option<u64>,
    removed: bool,
    capture: Ustr,
});

stored_struct!(Configuration for model::Configuration {
    words: Ustr,
    order: Ustr,
    version: Option<Ustr>,
});

stored_struct!(KernelCode for model::KernelCode {
    assembly: Assembly,
    instructions: Vec<GpuInstruction>,
    loops: Vec<GpuLoop>,
    is_public: bool,
});

stored_enum!(Assembly for model::Assembly {
    Sass = "sass",
    Amd = "amdgcn",
    Ptx = "ptx",
});

stored_struct!(GpuInstruction for model::GpuInstruction {
    #[serde(skip_serializing_if = "Option::is_none")]
    label: Option<Box<str>>,
    text: Box<str>,
    place: Option<Place>,
    in_loop: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    work: Option<Work>,
});

stored_struct!(GpuLoop for model::GpuLoop {
    outer: Option<u32>,
    place: Option<Place>,
});

stored_enum!(Work for model::Work {
    Tensor = "tensor",
    Load(bytes: u8) = "load",
    BulkLoad = "bulk-load",
    Store(bytes: u8) = "store",
    Atomic = "atomic",
    AtomicLoop = "atomic-loop",
    Double = "double",
    Widening = "widening",
    Stack = "stack",
    Spill = "spill",
});

stored_struct!(Launches for model::Launches {
    name: Ustr,
    shape: LaunchShape,
    count: u64,
    nanoseconds: f64,
});

stored_struct!(LaunchShape for model::LaunchShape {
    is_transfer: bool,
    architecture: Option<u32>,
    threads: Option<u32>,
    registers: Option<u32>,
    shared_bytes: Option<u32>,
    shared_doubt: u32,
});
