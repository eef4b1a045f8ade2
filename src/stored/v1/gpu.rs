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
}

impl Gpu {
    pub fn store(gpu: &model::Gpu) -> Self {
        Gpu {
            evidence: Stored::store(&gpu.evidence),
            info_name: gpu.info_name,
            digest: gpu.digest,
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
        model::Gpu {
            target,
            evidence: self.evidence.restore(context),
            info_name: self.info_name,
            digest: self.digest,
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
