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
pub const METRICS: &[(&str, &str)] = &[
    ("NumVGPR", "Vector registers"),
    ("registers", "Registers"),
    ("Occupancy", "Occupancy, waves"),
    ("resident_warps", "Resident warps"),
    ("VGPRSpill", "Vector spills"),
    ("spill_store_bytes", "Spill stores"),
    ("ScratchSize", "Scratch a lane"),
    ("DynamicStack", "Dynamic stack"),
    ("BytesLDS", "Shared memory (LDS)"),
    ("shared_bytes", "Shared memory"),
    ("flops_inclusive", "FLOPs with callees"),
    ("flops", "Own FLOPs"),
    ("flops_per_byte", "Own FLOPs a byte"),
    ("flops_weighted", "Own FLOPs, weighted"),
    ("fp_bytes", "Own FP bytes"),
    ("arguments", "Arguments"),
    ("argument_bytes", "Argument bytes"),
    ("argument_bytes_used", "Argument bytes used"),
    ("instructions", "Instructions"),
    ("stack_bytes", "Stack frame"),
    ("spills", "Spills"),
    ("entry_count", "Calls in the profile"),
    ("NumAGPR", "Accumulator registers"),
    ("NumSGPR", "Scalar registers"),
    ("SGPRSpill", "Scalar spills"),
    ("spill_load_bytes", "Spill loads"),
    ("cumulative_stack_bytes", "Stack with callees"),
    ("barriers", "Barriers"),
    ("fp_bytes_inclusive", "FP bytes with callees"),
    ("AllocasStaticSizeSum", "Size of stack variables"),
    ("Allocas", "Stack variables"),
    ("AllocasDyn", "Dynamic stack variables"),
    ("DirectCallsToDefinedFunctions", "Calls to defined functions"),
    ("DirectCalls", "Direct calls, with intrinsics"),
    ("IndirectCalls", "Indirect calls"),
    ("InlineAssemblyCalls", "Inline assembly"),
    ("FlatAddrspaceAccesses", "Flat accesses (overstated on NVIDIA)"),
    ("maxntidx", "Launch bound, x"),
    ("maxntidy", "Launch bound, y"),
    ("maxntidz", "Launch bound, z"),
    ("amdgpu-flat-work-group-size[0]", "Work-group size, least"),
    ("amdgpu-flat-work-group-size[1]", "Work-group size, most"),
    ("amdgpu-waves-per-eu[0]", "Waves allowed, least"),
    ("amdgpu-waves-per-eu[1]", "Waves allowed, most"),
    ("omp_target_num_teams", "Teams"),
    ("omp_target_thread_limit", "Thread limit"),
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

pub fn order(metric: &str) -> usize {
    METRICS.iter().position(|(known, _)| *known == metric).unwrap_or(usize::MAX)
}

pub fn metric(name: &str) -> &str {
    METRICS.iter().find(|(known, _)| *known == name).map_or(name, |(_, label)| label)
}

pub fn kernel_evidence(evidence: KernelEvidence) -> &'static str {
    match evidence {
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

/// Remarks that come by the thousand and seldom lead to a fix. They are listed last, and a
/// routine's page only points to their lines.
pub fn is_noise(remark: &Remark) -> bool {
    match remark.pass.as_str() {
        "gvn" | "licm" | "TTI" | "size-info" | "stack-frame-layout" | "sdagisel" => true,
        "inline" => remark.name == "NoDefinition",
        "kernel-info" => remark.message.arg("Inst").is_some(),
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
        ("kernel-info", "Alloca") => "a variable that stays on the stack, in off-chip memory",
        ("kernel-info", "FlatAddrspaceAccess") => {
            "the kind of memory is found at run time; NVIDIA's later passes remove many"
        }
        ("kernel-info", "DirectCall") => {
            "a call of an intrinsic, or of a function in another module"
        }
        ("openmp-opt", code) => return openmp(code),
        _ => return None,
    })
}

fn openmp(code: &str) -> Option<&'static str> {
    Some(match code {
        "OMP100" | "OMP101" | "OMP102" | "OMP132" | "OMP133" => {
            "the worker threads keep their general state machine"
        }
        "OMP110" => "a variable that threads share was put on the stack, which is good",
        "OMP111" => "a variable that threads share was put in shared memory, which is good",
        "OMP112" => "a variable that threads share stays in slow memory that the runtime allocates",
        "OMP113" => "a call may keep a variable's address, so it cannot go on the stack",
        "OMP120" => "all threads now run the kernel from its start (SPMD mode), which is good",
        "OMP121" => {
            "a side effect keeps the kernel in generic mode, where one thread runs the serial parts"
        }
        "OMP130" => "the worker threads' state machine was removed, which is good",
        "OMP131" => "the worker threads' state machine was specialized, which is good",
        "OMP140" => "a function could not be made internal, so less is known about it",
        "OMP150" => "parallel regions were merged",
        "OMP160" => "a parallel region without effect was removed",
        "OMP170" => "equal runtime calls share one",
        "OMP180" => "a runtime call was replaced by its value",
        "OMP190" => "a needless barrier was removed",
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
