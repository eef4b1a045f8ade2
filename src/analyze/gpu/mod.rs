//! What follows from the GPU records together: kernels, their call trees, FLOPs and occupancy.

mod arguments;
pub mod bounds;
mod call_tree;
mod flops;
mod gaps;
mod kernels;
mod limit;
pub mod occupancy;
mod reach;
mod time;
mod traced_names;
mod waves;

use foldhash::HashMap;
use itertools::Itertools;

use super::Names;
use super::index::Index;
use crate::model::graph::{self, Edge};
use crate::model::{Call, CallKind, Kind, Metric, OpenMpSymbol, Routine, RoutineId, Subject};
use call_tree::KernelGroup;
pub use gaps::find as gaps;
pub use kernels::{OPENCL_TWIN, classify};
pub use time::{GpuTime, TimedKernel};

/// What the call graph shows about the device functions.
#[derive(Default)]
pub struct Devices {
    groups: Vec<KernelGroup>,
    /// Indices into `groups`: for each function or outlined part those that reach it, and for each kernel its own.
    reached_by: HashMap<RoutineId, Vec<usize>>,
    group_of: HashMap<RoutineId, usize>,
    /// Each recursive function's calls back into its own cycle.
    pub recursive: Vec<(RoutineId, Call)>,
}

impl Devices {
    pub fn kernels_reaching(&self, function: RoutineId) -> impl Iterator<Item = RoutineId> {
        let groups = self.reached_by.get(&function).into_iter().flatten();
        groups.flat_map(|group| &self.groups[*group].kernels).copied().sorted()
    }

    /// The functions with FLOPs that a kernel reaches.
    pub fn counted_callees(&self, kernel: RoutineId) -> &[RoutineId] {
        self.group_of.get(&kernel).map_or(&[], |group| &self.groups[*group].reached)
    }
}

/// The calls in the final code of every GPU routine.
struct CallGraph {
    /// By routine; empty for those that are not a GPU's.
    edges: Vec<Vec<Edge>>,
    /// The call behind each edge. An OpenMP kernel's link to its outlined part has none.
    calls: Vec<Vec<Option<Call>>>,
    /// The graph's strongly connected components, callees before callers.
    cycles: Vec<Vec<usize>>,
}

/// Adds metrics and trees to the GPU routines.
pub fn complete(routines: &mut [Routine], index: &Index, names: &Names) -> Devices {
    if routines.iter().all(|routine| !routine.is_on_gpu()) {
        return Devices::default();
    }
    let graph = CallGraph::of(routines, index);
    let mut groups = call_tree::add_to_kernels(routines, &graph.edges, names);
    flops::add(routines, &graph);
    arguments::add(routines);
    routines.iter_mut().for_each(occupancy::add_metric);

    let mut recursive = Vec::new();
    for mut cycle in graph.cycles {
        cycle.sort_unstable();
        for &caller in &cycle {
            let edges = graph.edges[caller].iter().zip(&graph.calls[caller]);
            let back = edges.filter(|(edge, _)| {
                edge.callee.is_ok_and(|callee| cycle.binary_search(&callee).is_ok())
            });
            // Count only calls in the final code. A recursive call that the inliner refused may
            // have been turned into a loop later.
            let calls = back
                .filter_map(|(_, call)| call.clone())
                .filter(|call| call.kind == CallKind::Called);
            recursive.extend(calls.map(|call| (RoutineId(caller), call)));
        }
    }
    let (mut reached_by, mut group_of) = (HashMap::<_, Vec<_>>::default(), HashMap::default());
    for (index, group) in groups.iter_mut().enumerate() {
        group_of.extend(group.kernels.iter().map(|kernel| (*kernel, index)));
        group
            .reached
            .iter()
            .for_each(|function| reached_by.entry(*function).or_default().push(index));
        group.reached.retain(|function| routines[function.0].metrics.has(Metric::Flops));
        group.reached.sort_unstable();
    }
    Devices { groups, reached_by, group_of, recursive }
}

impl CallGraph {
    fn of(routines: &[Routine], index: &Index) -> Self {
        let parts = outlined_parts(routines);
        let (mut edges, mut calls) = (Vec::new(), Vec::new());
        for routine in routines {
            let edge = |callee| Edge { callee, times: 1.0, guessed: false };
            let own = final_calls(routine).map(|call| {
                let found = call
                    .callee
                    .routine()
                    .and_then(|callee| index.find(routines, callee, Some(routine)));
                let found = found.filter(|callee| routines[callee.0].target() == routine.target());
                (edge(found.map(|callee| callee.0).ok_or(call.callee)), Some(call.clone()))
            });
            let outlined = parts
                .get(&(routine.identity.symbol.as_str(), routine.target()))
                .filter(|_| routine.kind() == Kind::Kernel);
            let (own_edges, own_calls) = own
                .chain(outlined.into_iter().flatten().map(|&part| (edge(Ok(part)), None)))
                .unzip();
            edges.push(own_edges);
            calls.push(own_calls);
        }
        CallGraph { cycles: graph::cycles(&edges), edges, calls }
    }
}

/// kernel-info and IR list the calls in the final code.
fn lists_calls(routine: &Routine) -> bool {
    routine.info_name().is_some() || routine.arithmetic().is_some()
}

/// The calls in the final code or, if no input lists those, the calls that the inliner refused.
fn final_calls(routine: &Routine) -> impl Iterator<Item = &Call> {
    let kind = if lists_calls(routine) { CallKind::Called } else { CallKind::NotInlined };
    routine.calls.iter().filter(move |call| routine.is_on_gpu() && call.kind == kind)
}

/// The outlined parts of each OpenMP kernel, keyed by its symbol and target. The OpenMP runtime
/// calls them, so no call in the records names them.
fn outlined_parts(routines: &[Routine]) -> HashMap<(&str, Option<ustr::Ustr>), Vec<usize>> {
    let mut parts: HashMap<_, Vec<usize>> = HashMap::default();
    for (index, routine) in routines.iter().enumerate() {
        let symbol = routine.identity.symbol.as_str();
        if let Some(name) =
            OpenMpSymbol::parse(symbol).filter(|name| name.part.starts_with(['_', '.']))
        {
            parts
                .entry((&symbol[..symbol.len() - name.part.len()], routine.target()))
                .or_default()
                .push(index);
        }
    }
    parts
}

fn subject(routine: &Routine) -> Subject {
    Subject::Routine(routine.identity)
}
