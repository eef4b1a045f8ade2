//! Tells kernels from device functions, with the evidence that spans several inputs.

use foldhash::{HashMap, HashSet};
use ustr::Ustr;

use crate::analyze::Names;
use crate::model::symbols;
use crate::model::{KernelEvidence, Metric, OpenMpSymbol, Routine};

pub const HOST_STUB: &str = "__device_stub__";
/// For each OpenCL kernel, clang 22 also emits a plain function named with this prefix.
pub const OPENCL_TWIN: &str = "__clang_ocl_kern_imp_";

/// Their kernels are compiled into the user's files, and may have no line to tell them by.
const LIBRARIES: [&str; 7] =
    ["cub::", "thrust::", "cuda::", "cutlass::", "rocprim::", "hipcub::", "rocthrust::"];

pub fn classify(routines: &mut [Routine], names: &Names) {
    let signature = |symbol: Ustr| {
        let name = names.qualified(symbol);
        format!("{name}{}", symbols::parameters(&symbol, &name))
    };
    let stubs: HashSet<String> = (routines.iter().map(|routine| routine.identity.symbol))
        .filter(|symbol| symbol.contains(HOST_STUB))
        .map(|symbol| signature(symbol).replace(HOST_STUB, ""))
        .collect();
    let on_gpu = || routines.iter().filter(|routine| routine.is_on_gpu());
    let twins: HashSet<&str> = on_gpu()
        .filter_map(|routine| routine.identity.symbol.as_str().strip_prefix(OPENCL_TWIN))
        .collect();
    let called: HashSet<Ustr> = on_gpu()
        .flat_map(|routine| {
            routine.calls.iter().filter_map(|call| Some(call.callee.routine()?.symbol))
        })
        .collect();
    // An input with one of these kinds of evidence has it for all its kernels, so its other
    // functions need not be guessed at.
    let fully_listed: HashSet<Ustr> = on_gpu()
        .filter(|routine| {
            matches!(
                routine.kernel_evidence(),
                Some(
                    KernelEvidence::Binary
                        | KernelEvidence::ResourceUsage
                        | KernelEvidence::EntryFunction
                        | KernelEvidence::CallingConvention
                )
            )
        })
        .map(|routine| routine.input)
        .collect();

    let mut strongest = HashMap::default();
    for routine in on_gpu() {
        let symbol = routine.identity.symbol;
        let is_uncalled = routine.metrics.value(Metric::ExternalNotKernel) == Some(0.0)
            && !called.contains(&symbol)
            && !fully_listed.contains(&routine.input)
            && OpenMpSymbol::parse(&symbol).is_none()
            && !symbol.starts_with("_ZL");
        let evidence = [
            routine.kernel_evidence(),
            (!stubs.is_empty() && stubs.contains(&signature(symbol)))
                .then_some(KernelEvidence::HostStub),
            twins.contains(symbol.as_str()).then_some(KernelEvidence::OpenClTwin),
            is_uncalled.then_some(KernelEvidence::NobodyCallsIt),
            strongest.get(&routine.identity).copied(),
        ];
        strongest.extend(KernelEvidence::strongest(evidence).map(|best| (routine.identity, best)));
    }
    for routine in routines.iter_mut().filter(|routine| routine.is_on_gpu()) {
        let name = names.qualified(routine.identity.symbol);
        routine.library |= LIBRARIES.iter().any(|library| name.starts_with(library));
        let is_ruled_out = routine.metrics.value(Metric::ExternalNotKernel) == Some(1.0);
        let evidence = strongest.get(&routine.identity).copied().filter(|_| !is_ruled_out);
        routine.gpu_mut().into_iter().for_each(|gpu| gpu.evidence = evidence);
    }
}
