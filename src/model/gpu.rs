//! What only GPU code has.

use ustr::Ustr;

use super::{Assembly, Identity, KernelCode, Metric, Place};

/// Why a GPU function is taken for a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KernelEvidence {
    Binary,
    ResourceUsage,
    SyclRecord,
    EntryFunction,
    CallingConvention,
    HostStub,
    OpenMpName,
    OpenClTwin,
    LaunchBounds,
    /// No function calls it. Unlike the other kinds of evidence, this is only a guess.
    NobodyCallsIt,
}

impl KernelEvidence {
    /// The one that a page should give as its reason.
    pub fn strongest(evidence: impl IntoIterator<Item = Option<Self>>) -> Option<Self> {
        evidence.into_iter().flatten().min_by_key(|evidence| match evidence {
            KernelEvidence::Binary | KernelEvidence::ResourceUsage => 0,
            KernelEvidence::SyclRecord => 1,
            KernelEvidence::EntryFunction => 2,
            KernelEvidence::CallingConvention => 3,
            KernelEvidence::HostStub => 4,
            KernelEvidence::OpenMpName => 5,
            KernelEvidence::OpenClTwin => 6,
            KernelEvidence::LaunchBounds => 7,
            KernelEvidence::NobodyCallsIt => 8,
        })
    }
}

/// Where a routine's figures come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Finality {
    /// Records, or a compiler's log.
    #[default]
    Said,
    /// An object or a log from before a device link.
    Unlinked,
    LinkLog,
    Object,
    LinkedFile,
}

impl Finality {
    /// Figures of a higher rank replace those of a lower one.
    pub fn rank(self) -> u8 {
        match self {
            Finality::Said => 0,
            Finality::Unlinked => 1,
            Finality::LinkLog => 2,
            Finality::Object => 3,
            Finality::LinkedFile => 4,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Gpu {
    pub finality: Finality,
    /// An architecture such as `sm_80`, or just its vendor's name.
    pub target: Ustr,
    pub evidence: Option<KernelEvidence>,
    /// The name that kernel-info uses for the function in callee remarks and in logs.
    pub info_name: Option<Ustr>,
    /// Metrics that the compiler reported without a value.
    pub unknown: Vec<Metric>,
    pub arithmetic: Option<Arithmetic>,
    pub arguments: Vec<Argument>,
    /// The SYCL kernel that this one wraps to round its range up. They share a page.
    pub rounds: Option<Identity>,
    /// Of its machine code, if a binary was read.
    pub digest: Option<u64>,
    /// Whether it calls a function of NVIDIA's driver, such as `printf`, `assert` or `malloc`. Only a
    /// binary tells.
    pub calls_driver: Option<bool>,
    /// Only Triton's kernels have one.
    pub configuration: Option<Configuration>,
    /// The functions that it calls and that were compiled into its own code, without being inlined.
    pub inner_callees: Vec<Ustr>,
    /// Machine code comes before PTX.
    pub code: Vec<KernelCode>,
}

/// What Triton compiled a kernel with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Configuration {
    /// Such as `num_warps=4, num_stages=3, tile 64×64×32, f16`.
    pub words: Ustr,
    /// Orders the configurations that have the same words, in the same way under any version of Triton.
    pub order: Ustr,
    pub version: Option<Ustr>,
}

impl Configuration {
    pub const FIRST_WORD: &str = "num_warps=";
}

/// A function's own floating-point work.
#[derive(Clone, Debug)]
pub struct Arithmetic {
    pub counter: Counter,
    pub sites: Vec<FloatSite>,
    /// Some branch had no weights, and was split evenly.
    pub has_even_split: bool,
}

/// Which tool counted the floating-point work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Counter {
    /// perfsite, from IR with a profile.
    Ir,
    /// LLVM's FLOP-counting patch to kernel-info (PR 110586).
    Patch,
    /// Early revisions of that patch, which give every operation a weight of 1.
    EarlyPatch,
}

/// One floating-point instruction.
#[derive(Clone, Debug)]
pub struct FloatSite {
    pub place: Option<Place>,
    /// `float` or `double`, also for a vector of them.
    pub scalar: Ustr,
    pub is_memory: bool,
    /// Operations, or bytes if it `is_memory`. `None` without a profile.
    pub amount: Option<f64>,
}

/// One argument of a SYCL kernel.
#[derive(Clone, Debug)]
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

impl Arithmetic {
    /// A sort key. When a function was counted twice, the count with the lower key is kept.
    fn preference(&self) -> (bool, u8) {
        let lacks_a_profile = self.sites.iter().any(|site| site.amount.is_none());
        let counter = match self.counter {
            Counter::Ir => 0,
            Counter::Patch => 1,
            Counter::EarlyPatch => 2,
        };
        (lacks_a_profile, counter)
    }
}

impl Gpu {
    pub fn on(target: Ustr) -> Self {
        Gpu { target, ..Gpu::default() }
    }

    pub fn machine_code(&self) -> Option<&KernelCode> {
        self.code.iter().find(|code| code.assembly != Assembly::Ptx)
    }

    /// The 90 of `sm_90a`.
    pub fn architecture(&self) -> Option<u32> {
        self.target.strip_prefix("sm_")?.trim_end_matches(['a', 'f']).parse().ok()
    }

    pub(super) fn merge(&mut self, other: Gpu) {
        self.finality =
            std::cmp::max_by_key(self.finality, other.finality, |finality| finality.rank());
        self.evidence = KernelEvidence::strongest([self.evidence, other.evidence]);
        self.digest = self.digest.or(other.digest);
        if self.digest == other.digest && self.code.len() < other.code.len() {
            self.code = other.code;
        }
        self.calls_driver = self.calls_driver.max(other.calls_driver);
        self.info_name = self.info_name.or(other.info_name);
        let new: Vec<_> =
            other.unknown.into_iter().filter(|name| !self.unknown.contains(name)).collect();
        self.unknown.extend(new);
        let both = self.arithmetic.take().into_iter().chain(other.arithmetic);
        self.arithmetic = both.min_by_key(Arithmetic::preference);
        if self.arguments.is_empty() {
            self.arguments = other.arguments;
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Vendor {
    Amd,
    Nvidia,
    /// Another vendor, or one that the input does not show.
    Unknown,
}

impl Vendor {
    pub fn of(target: &str) -> Self {
        let starts_with = |starts: [&str; 2]| starts.iter().any(|start| target.starts_with(start));
        if starts_with(["gfx", "amdgcn"]) {
            Vendor::Amd
        } else if starts_with(["sm_", "nvptx"]) {
            Vendor::Nvidia
        } else {
            Vendor::Unknown
        }
    }

    /// The target of code whose architecture is not known.
    pub fn name(self) -> &'static str {
        match self {
            Vendor::Amd => "amdgcn",
            Vendor::Nvidia => "nvptx64",
            Vendor::Unknown => "gpu",
        }
    }
}
