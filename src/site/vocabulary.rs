//! Plain words for the names that compilers use.

use crate::analyze::FindingView;
use crate::analyze::Report;
use crate::model::{Class, Family, KernelEvidence, Kind, Scope, State};

pub const FAMILIES: [&str; 4] = ["CPU", "GPU", "Wasm", "Julia"];

pub fn family_of(report: &Report, finding: &FindingView) -> &'static str {
    let [cpu, gpu, wasm, julia] = FAMILIES;
    match (report.holder(finding).map(|routine| &routine.family), finding.scope) {
        (Some(Family::Wasm(_)), _) | (_, Some(Scope::Module(_))) => wasm,
        (Some(Family::Julia(_)), _) | (_, Some(Scope::Run(_))) => julia,
        (Some(Family::Gpu(_)), _) => gpu,
        (Some(Family::Cpu(_)) | None, None) => cpu,
    }
}

/// A family's tab, and one of its members.
pub fn family(kind: Kind) -> (&'static str, &'static str) {
    match kind {
        Kind::Function => ("Functions", "function"),
        Kind::Kernel => ("Kernels", "kernel"),
        Kind::Wasm => ("Wasm", "wasm function"),
        Kind::Method => ("Methods", "method"),
    }
}

pub fn kernel_evidence(evidence: KernelEvidence) -> &'static str {
    match evidence {
        KernelEvidence::Binary => "its binary marks it as one",
        KernelEvidence::ResourceUsage => "the compiler reported its resource usage",
        KernelEvidence::SyclRecord => "the compiler listed its SYCL arguments",
        KernelEvidence::EntryFunction => "ptxas compiled it as an entry function",
        KernelEvidence::CallingConvention => "the IR declares it as one",
        KernelEvidence::HostStub => "the host code has a stub that launches it",
        KernelEvidence::OpenMpName => "it is an OpenMP target region",
        KernelEvidence::OpenClTwin => "it has an OpenCL kernel's twin",
        KernelEvidence::LaunchBounds => "it has launch bounds",
        KernelEvidence::NobodyCallsIt => "nothing calls it, which is a guess",
    }
}

pub fn class(class: Class) -> &'static str {
    match class {
        Class::BoxedInput => "boxed input",
        Class::BoxedReturn => "boxed return",
        Class::BoxedOther => "other boxed value",
        Class::Capture => "captured variable",
        Class::Object => "mutable object",
        Class::Unknown => "of unknown type",
    }
}

pub fn state(state: State) -> &'static str {
    match state {
        State::Run => "Running",
        State::Dispatch => "Dispatch",
        State::Alloc => "Allocation",
        State::Gc => "GC",
        State::Compile => "Compiling",
        State::Spin => "Waiting",
        State::Sleep => "Sleeping",
    }
}
