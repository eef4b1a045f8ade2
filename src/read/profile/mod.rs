//! The profiles that `--profile` names or `perfsite run` took. Each file is first read as it is, and then each distinct
//! address is resolved once, through its binary.

mod addresses;
mod callgrind;
mod chrome_trace;
mod cpuprofile;
mod files;
mod folded;
mod gpu_trace;
mod locate;
pub mod measurement;
mod object;
mod perf_data;
mod perf_event;
mod perf_script;
mod raw;
mod samply;
mod stack_text;
#[cfg(test)]
mod testing;
mod wasm;
mod wasm_frames;

use std::path::Path;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use ustr::Ustr;

use crate::config::Settings;
use crate::discover::{Locator, Origin};
use crate::model::{
    Builder, CodeFrame, Location, Place, Profile, StackTable, Unit, Weighing, spelling,
};
use crate::support::paths;
pub use files::{read, read_even_if_empty};
pub use gpu_trace::FORMAT as GPU_TRACE;
use object::{Resolver, Sampled};
pub use raw::{Address, Object, RawLocation, RawProfile};
pub use wasm::WasmMatch;

/// Comes after the records have been read, since those tell which binaries are of this build.
pub fn resolve(
    raw: RawProfile,
    in_wasm: WasmMatch,
    settings: &Settings,
    locator: &Locator,
    builder: &mut Builder,
) {
    let known: HashSet<Ustr> = builder
        .routines()
        .filter(|routine| routine.is_on_cpu())
        .map(|routine| routine.identity.symbol)
        .collect();
    let users = builder.routines().filter(|routine| routine.is_on_cpu() && !routine.library);
    let declared = users.filter_map(|routine| {
        Some((routine.identity.symbol, paths::file_name(routine.place?.file.as_str())))
    });
    let declared = declared.collect();
    let origin = locator.origin(settings.profiles.first().unwrap_or(&settings.project));
    let objects = raw.objects.iter().map(GivenObject::of).collect_vec();
    let mut names = HashMap::default();
    let mut public = |name: Ustr| *names.entry(name).or_insert_with(|| public_name(name, &origin));
    let locations = raw.locations.iter().map(|given| {
        as_given(
            given,
            given.object.map(|index| &objects[index]),
            given.function.map(&mut public),
            &origin,
        )
    });
    let mut locations = locations.collect_vec();
    in_wasm.apply(&mut locations, &known, builder);
    let (mut shares, total) = (vec![0.0; locations.len()], raw.stacks.total().weight);
    raw.stacks.innermost().for_each(|(given, cost)| shares[given as usize] += cost.weight / total);
    let mut in_callee = vec![0.0; locations.len()];
    let nodes = raw.stacks.nodes().collect_vec();
    for (caller, _, cost) in &nodes {
        caller
            .iter()
            .for_each(|it| in_callee[nodes[*it as usize].1 as usize] += cost.weight / total);
    }

    let mut counted = vec![0.0; locations.len()];
    for counts in raw.workloads.iter().map(|workload| &workload.counts).chain([&raw.counts]) {
        let total = counts.executed() as f64;
        for (&location, count) in &counts.instructions {
            let most = &mut counted[location as usize];
            *most = f64::max(*most, count.executed as f64 / total);
        }
    }

    let mut needs_line = vec![false; locations.len()];
    let of_workloads = raw.workloads.iter().flat_map(|workload| &workload.counts.calls);
    let sites = raw.counts.calls.iter().chain(of_workloads).map(|call| call.site);
    nodes.iter().map(|node| node.1).chain(sites).for_each(|it| needs_line[it as usize] = true);

    let mut resolver = Resolver {
        settings,
        locator,
        known: &known,
        declared: &declared,
        functions: Vec::new(),
        linked: Vec::new(),
        imported: HashSet::default(),
        lookalikes: Vec::new(),
        problems: raw.problems.clone(),
    };
    let sampled =
        itertools::izip!(&raw.locations, shares, in_callee, counted, needs_line, &mut locations)
            .map(|(&given, share, in_callee, counted, needs_line, location)| Sampled {
                given,
                share,
                in_callee,
                counted,
                needs_line,
                location,
            });
    let mut by_object = sampled.into_group_map_by(|sampled| sampled.given.object);
    let mut strays = by_object.remove(&None).unwrap_or_default();
    for (index, object) in raw.objects.iter().enumerate().filter(|(_, object)| object.is_file()) {
        resolver.resolve(
            object,
            &mut by_object.remove(&Some(index)).unwrap_or_default(),
            &mut strays,
        );
    }

    let Resolver { functions, linked, imported, lookalikes, mut problems, .. } = resolver;
    drop((by_object, strays));
    problems.extend(lookalikes.iter().filter_map(|it| it.problem(&imported, &linked)));
    problems.into_iter().for_each(|problem| builder.add_problem(problem));
    let (mut counts, mut workloads) = (raw.counts, raw.workloads);
    let of_workloads = workloads.iter_mut().flat_map(|workload| &mut workload.counts.calls);
    counts.calls.iter_mut().chain(of_workloads).for_each(|call| call.callee = public(call.callee));
    builder.add_profile(Profile {
        weighing: raw.weighing.unwrap_or(Weighing::Unstated),
        has_other_events: raw.has_other_events,
        is_unoptimized: raw.is_unoptimized,
        stacks: without_repeated_inlining(raw.stacks, &locations),
        counts,
        workloads,
        locations,
        functions,
        linked,
    });
}

/// A GPU's trace is an input of the build, since it needs no binary.
pub fn add_traces(traces: Vec<Unit>, locator: &Locator, builder: &mut Builder) {
    for mut trace in traces {
        let origin = locator.origin(Path::new(&*trace.input.path));
        trace.input.launches.iter_mut().for_each(|it| it.name = public_name(it.name, &origin));
        builder.add(trace);
    }
}

/// What the profile itself says of an object.
struct GivenObject {
    name: Ustr,
    is_foreign: bool,
    is_systems: bool,
}

impl GivenObject {
    fn of(object: &Object) -> Self {
        let (path, in_engine) = (locate::recorded_path(object), object.part_of_engine());
        GivenObject {
            name: in_engine.unwrap_or_else(|| paths::file_name(&paths::with_slashes(&path)).into()),
            is_foreign: in_engine.is_some() || path == Path::new(Location::KERNEL),
            is_systems: locate::is_systems(&path),
        }
    }
}

/// The same of a location.
fn as_given(
    given: &RawLocation,
    object: Option<&GivenObject>,
    function: Option<Ustr>,
    origin: &Origin,
) -> Location {
    let line = given.line.filter(|_| !object.is_some_and(|object| object.is_systems));
    let frame = line.map(|(file, line)| {
        let file = origin.resolve(file);
        CodeFrame::new(function, Place { file, line, column: 0 }, origin.is_library(file))
    });
    Location {
        is_foreign: object.is_some_and(|object| object.is_foreign),
        object: object.map(|object| object.name),
        function,
        is_inlined: given.is_inlined,
        chain: frame.into_iter().collect(),
        code: None,
        is_by_line: false,
    }
}

fn public_name(name: Ustr, origin: &Origin) -> Ustr {
    origin.private().hide(&spelling::from_profiler(&name)).as_ref().into()
}

/// Where the binary has given a frame's inlined calls, the profiler's own list of them is dropped.
fn without_repeated_inlining(stacks: StackTable, locations: &[Location]) -> StackTable {
    if !locations.iter().any(|location| location.is_inlined) {
        return stacks;
    }
    let mut shorter = StackTable::default();
    shorter.is_cut = stacks.is_cut;
    for (mut stack, cost) in stacks.iter() {
        let mut is_host_resolved = false;
        stack.retain(|&index| {
            let location = &locations[index as usize];
            if !location.is_inlined {
                is_host_resolved = location.code.is_some();
            }
            !(location.is_inlined && is_host_resolved)
        });
        shorter.add(&stack, cost);
    }
    shorter
}
