//! Plain words for the names that compilers use.

use crate::model::{Class, KernelEvidence, Kind, State};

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
    ("self_time", "Time in its own code"),
    ("total_time", "Time with callees"),
    ("self_samples", "Samples in its own code"),
    ("total_samples", "Samples with callees"),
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
    ("dynamic_sites", "Dynamic calls in its IR"),
    ("boxed_inputs", "Inputs that it boxes"),
    ("boxed_input_bytes", "Bytes of those inputs"),
    ("boxed_returns", "Its returns, boxed"),
    ("boxed_return_bytes", "Bytes of those returns"),
    ("compile_time", "Compile time"),
    ("recompilations", "Recompilations"),
    ("wall", "Wall time"),
    ("dispatch.calls", "Dynamic dispatches"),
    ("compile.time", "Compiling"),
    ("alloc.count", "Allocations"),
    ("alloc.bytes", "Allocated"),
    ("gc.time", "Garbage collection"),
    ("gc.pauses", "Collections"),
    ("gc.time_to_safepoint", "Time to safepoint"),
    ("lock.conflicts", "Lock conflicts"),
    ("samples", "Samples"),
    ("samples.in_apply_generic", "Samples under ijl_apply_generic"),
    ("time.run", "Thread time running"),
    ("samples.run", "Samples running"),
    ("time.dispatch", "Thread time in dispatch"),
    ("samples.dispatch", "Samples in dispatch"),
    ("time.alloc", "Thread time allocating"),
    ("samples.alloc", "Samples allocating"),
    ("time.gc", "Thread time in GC"),
    ("samples.gc", "Samples in GC"),
    ("time.compile", "Thread time compiling"),
    ("samples.compile", "Samples compiling"),
    ("time.spin", "Thread time spinning"),
    ("time.sleep", "Thread time sleeping"),
    ("samples.sleep", "Samples sleeping"),
    ("alloc.box_arg.count", "Boxed inputs"),
    ("alloc.box_arg.bytes", "Boxed inputs, bytes"),
    ("alloc.box_arg.payload", "Boxed inputs, bytes without headers"),
    ("alloc.box_return.count", "Boxed returns"),
    ("alloc.box_return.bytes", "Boxed returns, bytes"),
    ("alloc.box_return.payload", "Boxed returns, bytes without headers"),
    ("alloc.box_other.count", "Other boxed values"),
    ("alloc.box_other.bytes", "Other boxed values, bytes"),
    ("alloc.box_other.payload", "Other boxed values, bytes without headers"),
    ("alloc.capture.count", "Captured variables"),
    ("alloc.capture.bytes", "Captured variables, bytes"),
    ("alloc.object.count", "Mutable objects"),
    ("alloc.object.bytes", "Mutable objects, bytes"),
    ("alloc.unknown.count", "Allocations of unknown type"),
    ("alloc.unknown.bytes", "Allocations of unknown type, bytes"),
    ("sched.threads_awake", "Threads awake: wakes less sleeps"),
    ("sched.tasks_alive", "Tasks alive: created less finished"),
    ("sched.queue_length", "Queue length: pushes less pops"),
    ("sched.tasks_running", "Tasks running: resumes less suspends"),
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
    ["Running", "Dispatch", "Allocation", "GC", "Compiling", "Spinning", "Sleeping"][state as usize]
}
