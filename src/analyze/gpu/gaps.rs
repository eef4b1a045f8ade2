//! GPU data that the inputs show to be missing, with the flags that would supply it.

use foldhash::HashSet;
use itertools::Itertools;

use super::kernels::HOST_STUB;
use crate::analyze::Names;
use crate::model::{
    Compiler, Content, Input, KernelEvidence, Kind, Metric, OpenMpSymbol, Problem, ProblemKind,
    Routine, Vendor,
};

const OVERWRITTEN: &str = "has the host's records and none from its kernels: with -o, the host's overwrite each device's. \
    Give each architecture a file, as in -Xarch_sm_80 -foptimization-record-file=kernels-sm_80.opt.yaml, or -Xarch_gfx90a for AMD";
const NO_KERNEL_INFO: &str = "has no kernel-info, which lists calls and stack variables and runs only in device LTO; \
    compile and link with clang 22 and -fgpu-rdc -foffload-lto -Rpass=kernel-info";
const NO_RESOURCES: &str = "has no registers, spills or occupancy; add -Rpass-analysis=kernel-resource-usage, \
    and with LTO -Xoffload-linker --lto-partitions=1. Without LTO, clang 23 also needs --no-offload-new-driver";

pub fn find(routines: &[Routine], inputs: &[Input], names: &Names) -> Vec<Problem> {
    let (devices, hosts): (Vec<_>, Vec<_>) =
        routines.iter().partition(|routine| routine.is_on_gpu());
    // The name shared by a kernel and the host function that launches it.
    let launched = |routine: &Routine| match OpenMpSymbol::parse(&routine.identity.symbol) {
        Some(region) => format!("{}_l{}", region.host, region.line),
        None => names.qualified(routine.identity.symbol).replace(HOST_STUB, ""),
    };
    let paths_of = |content| -> HashSet<_> {
        inputs.iter().filter(|input| input.content == content).map(|input| input.path).collect()
    };
    let logs = paths_of(Content::Log);
    let recorded = devices.iter().filter(|routine| !logs.contains(&routine.input));
    let on_devices: HashSet<String> = recorded.map(|routine| launched(routine)).collect();
    let launches = |routine: &&Routine| {
        routine.identity.symbol.contains(HOST_STUB)
            || OpenMpSymbol::parse(&routine.identity.symbol).is_some()
    };
    let record_files = paths_of(Content::Records(Compiler::Llvm));
    let by_input = hosts
        .into_iter()
        .filter(launches)
        .filter(|stub| record_files.contains(&stub.input))
        .chunk_by(|stub| stub.input);
    let overwritten = by_input.into_iter().filter_map(|(input, mut stubs)| {
        (!stubs.any(|stub| on_devices.contains(&launched(stub)))).then_some(input)
    });
    let mut gaps = overwritten.unique().map(|input| (input, OVERWRITTEN)).collect_vec();

    // Each target is reported once. A target known only by its vendor is skipped, since it has no
    // device link whose flags could be fixed.
    let is_offloaded = |routine: &&Routine| {
        record_files.contains(&routine.input)
            && routine
                .target()
                .is_some_and(|target| target.starts_with("sm_") || target.starts_with("gfx"))
    };
    for first in devices.iter().copied().filter(is_offloaded).unique_by(|routine| routine.target())
    {
        let on_target = || devices.iter().filter(|routine| routine.target() == first.target());
        if on_target().all(|routine| routine.info_name().is_none()) {
            gaps.push((first.input, NO_KERNEL_INFO));
        }
        let is_amd = first.vendor() == Some(Vendor::Amd);
        let has_resources = |routine: &&Routine| {
            routine.kind() == Kind::Kernel && routine.metrics.has(Metric::LdsBytes)
        };
        let is_from_ir = |routine: &&Routine| {
            routine.kernel_evidence() == Some(KernelEvidence::CallingConvention)
        };
        if is_amd && !on_target().any(|routine| has_resources(routine) || is_from_ir(routine)) {
            gaps.push((first.input, NO_RESOURCES));
        }
    }
    gaps.into_iter()
        .map(|(input, reason)| Problem::new(input, ProblemKind::Missing, reason))
        .collect()
}
