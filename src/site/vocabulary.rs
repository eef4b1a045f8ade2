//! Plain words for the names that compilers use.

use crate::model::{KernelEvidence, Kind, Remark};

/// A family's tab, and one of its members.
pub fn family(kind: Kind) -> (&'static str, &'static str) {
    match kind {
        Kind::Function => ("Functions", "function"),
        Kind::Kernel => ("Kernels", "kernel"),
        Kind::Wasm => ("Wasm", "wasm function"),
        Kind::Method => ("Methods", "method"),
    }
}

/// In the order of a routine's page. A metric that is not here is shown after them, by its name.
pub const METRICS: [(&str, &str); 36] = [
    ("NumVGPR", "Vector registers"),
    ("NumAGPR", "Accumulator registers"),
    ("NumSGPR", "Scalar registers"),
    ("Occupancy", "Occupancy, waves"),
    ("VGPRSpill", "Vector spills"),
    ("SGPRSpill", "Scalar spills"),
    ("ScratchSize", "Scratch a lane"),
    ("DynamicStack", "Dynamic stack"),
    ("BytesLDS", "Shared memory"),
    ("instructions", "Instructions"),
    ("stack_bytes", "Stack frame"),
    ("spills", "Spills"),
    ("entry_count", "Calls in the profile"),
    ("Allocas", "Stack variables"),
    ("AllocasStaticSizeSum", "Size of stack variables"),
    ("AllocasDyn", "Stack variables of dynamic size"),
    ("DirectCallsToDefinedFunctions", "Calls to defined functions"),
    ("DirectCalls", "Direct calls, with intrinsics"),
    ("IndirectCalls", "Indirect calls"),
    ("InlineAssemblyCalls", "Inline assembly"),
    ("FlatAddrspaceAccesses", "Flat accesses (overstated on NVIDIA)"),
    ("hints", "Hints"),
    ("code_bytes", "Code size"),
    ("dispatch_calls", "Entered by dispatch"),
    ("num_dynamic_dispatches", "Entered by dispatch (the fork's count)"),
    ("dynamic_dispatch_ns", "Lookup time (the fork's figure)"),
    ("wall", "Wall time"),
    ("dispatch.calls", "Dynamic dispatches"),
    ("compile.time", "Compiling"),
    ("alloc.count", "Allocations"),
    ("alloc.bytes", "Allocated"),
    ("gc.time", "Garbage collection"),
    ("gc.pauses", "Collections"),
    ("gc.time_to_safepoint", "Time to safepoint"),
    ("lock.conflicts", "Lock conflicts"),
    ("Invokes", "Invokes"),
];

pub fn metric(name: &str) -> &str {
    METRICS.iter().find(|(known, _)| *known == name).map_or(name, |(_, label)| label)
}

pub fn kernel_evidence(evidence: KernelEvidence) -> &'static str {
    match evidence {
        KernelEvidence::ResourceUsage => "the compiler reported its resource usage",
        KernelEvidence::SyclRecord => "the compiler listed its SYCL arguments",
        KernelEvidence::HostStub => "the host code has a stub that launches it",
        KernelEvidence::OpenMpName => "it is an OpenMP target region",
        KernelEvidence::OpenClTwin => "it has an OpenCL kernel's twin",
        KernelEvidence::LaunchBounds => "it has launch bounds",
        KernelEvidence::NobodyCallsIt => "nothing calls it, which is a guess",
    }
}

/// Remarks that come by the thousand and seldom lead to a fix. They are listed last, and a
/// routine's page only points to their lines.
pub fn is_noise(remark: &Remark) -> bool {
    match remark.pass.as_str() {
        "gvn" | "licm" | "TTI" | "size-info" | "stack-frame-layout" | "sdagisel" => true,
        "inline" => remark.name == "NoDefinition",
        "slp-vectorizer" => remark.name == "NotPossible" || remark.name == "NotBeneficial",
        "regalloc" => remark.message.args().first().is_some_and(|first| first.key == "NumVRCopies"),
        _ => false,
    }
}

/// What the commonest remarks mean.
pub fn remark(remark: &Remark) -> Option<&'static str> {
    Some(match (remark.pass.as_str(), remark.name.as_str()) {
        ("gvn", "LoadClobbered") => {
            "a load is repeated, since a store or call in between may change its value"
        }
        ("gvn", "LoadElim" | "LoadPRE") => "a load was replaced by a value already at hand",
        ("licm", "LoadWithLoopInvariantAddressInvalidated") => {
            "a load stays in its loop, since the loop may change its value"
        }
        ("licm", "LoadWithLoopInvariantAddressCondExecuted") => {
            "a load stays in its loop, since it does not always run"
        }
        ("licm", "Hoisted" | "InstSunk" | "PromoteLoopAccessesToScalar") => {
            "work was moved out of a loop"
        }
        ("inline", "Inlined" | "AlwaysInline") => "a call was replaced by the callee's code",
        ("inline", "TooCostly") => "the callee is too large to inline here",
        ("inline", "NeverInline") => "the callee cannot be inlined",
        ("inline", "NoDefinition") => "the callee is in another file, so only LTO could inline it",
        ("loop-vectorize", "Vectorized") => "a loop handles several elements at once",
        ("loop-vectorize", "MissedDetails") => "a loop handles one element at a time",
        ("loop-unroll", _) => "a loop's body was repeated to save branches",
        ("slp-vectorizer", "NotPossible" | "NotBeneficial") => {
            "neighbouring operations were not joined into a vector"
        }
        ("TTI", "DontUnroll") => "a loop with a call in it is not worth unrolling",
        ("regalloc", _) => "values moved between registers, or to the stack and back",
        ("kernel-resource-usage", _) => {
            "unknown: the value depends on code that is not in this file"
        }
        _ => return None,
    })
}

/// A success worth a badge beside its line.
pub fn badge(remark: &Remark) -> Option<String> {
    let number = |key| remark.message.number::<u32>(key);
    match remark.name.as_str() {
        "Vectorized" => {
            let width = remark.message.arg("VectorizationFactor")?.value;
            Some(format!(
                "vectorized {} × {}",
                crate::text::clip(&width, 16),
                number("InterleaveCount")?
            ))
        }
        "FullyUnrolled" => Some("fully unrolled".to_owned()),
        "PartialUnrolled" => Some(format!("unrolled {}", number("UnrollCount")?)),
        _ => None,
    }
}
