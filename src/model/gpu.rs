//! What only GPU code has.

use serde::{Deserialize, Serialize};
use ustr::Ustr;

use super::{Identity, Place};

/// Why a GPU function is taken for a kernel, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum KernelEvidence {
    ResourceUsage,
    SyclRecord,
    EntryFunction,
    CallingConvention,
    HostStub,
    OpenMpName,
    OpenClTwin,
    LaunchBounds,
    /// A guess.
    NobodyCallsIt,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Gpu {
    pub evidence: Option<KernelEvidence>,
    /// What kernel-info calls the function, as a callee and in logs.
    pub info_name: Option<Ustr>,
    /// Metrics that the compiler reported without a value.
    pub unknown: Vec<Ustr>,
    pub arithmetic: Option<Arithmetic>,
    pub arguments: Vec<Argument>,
    /// The SYCL kernel that this one wraps to round its range up. They share a page.
    pub rounds: Option<Identity>,
}

/// A function's own floating-point work.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Arithmetic {
    pub counter: Counter,
    pub sites: Vec<FloatSite>,
    /// Some branch had no weights, and was split evenly.
    pub has_even_split: bool,
}

/// Who counted, the preferred first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Counter {
    /// perfsite, from IR with a profile.
    Ir,
    /// LLVM PR 110586.
    Patch,
    /// Its early revisions, which weigh every operation 1.
    EarlyPatch,
}

/// One floating-point instruction.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FloatSite {
    pub place: Option<Place>,
    /// `float` or `double`, also for a vector of them.
    pub scalar: Ustr,
    pub is_memory: bool,
    /// Operations, or bytes if it `is_memory`. `None` without a profile.
    pub amount: Option<f64>,
}

/// One argument of a SYCL kernel.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Argument {
    pub index: u32,
    pub name: Ustr,
    /// Why the compiler made it, such as `base class`. Empty for a plain capture.
    pub description: Ustr,
    pub type_name: Ustr,
    pub bytes: Option<u64>,
    pub removed: bool,
    /// The variable, member or base class in the source that it is part of.
    pub capture: Ustr,
}

impl Gpu {
    pub(super) fn merge(&mut self, other: Gpu) {
        self.evidence = self.evidence.into_iter().chain(other.evidence).min();
        self.info_name = self.info_name.or(other.info_name);
        let new: Vec<_> =
            other.unknown.into_iter().filter(|name| !self.unknown.contains(name)).collect();
        self.unknown.extend(new);
        let both = self.arithmetic.take().into_iter().chain(other.arithmetic);
        let is_unprofiled = |work: &Arithmetic| work.sites.iter().any(|site| site.amount.is_none());
        self.arithmetic = both.min_by_key(|work| (is_unprofiled(work), work.counter));
        if self.arguments.is_empty() {
            self.arguments = other.arguments;
        }
    }
}

/// The vendor of a target, or `gpu` if it is not AMD or NVIDIA.
pub fn vendor(target: &str) -> &'static str {
    let vendors =
        [("gfx", "amdgcn"), ("amdgcn", "amdgcn"), ("sm_", "nvptx64"), ("nvptx", "nvptx64")];
    vendors
        .into_iter()
        .find(|(start, _)| target.starts_with(start))
        .map_or("gpu", |(_, vendor)| vendor)
}
