//! What takes a module's bytes, and how many of them never ran.

use std::cmp::Reverse;

use foldhash::HashSet;
use itertools::Itertools;
use wasmparser::FunctionBody;

use super::hint::Kind;
use super::module::Module;
use super::section::Placement;
use crate::model::{FileBytes, ModuleSize, Routine};

/// The recorder adds this section if other processes ran the module too, and maybe other functions.
const PARTIAL: &str = "perfsite.partial";

fn bytes(body: &FunctionBody) -> u64 {
    body.as_bytes().len() as u64
}

/// `located` are the module's routines, if it has source lines.
pub fn of(module: &Module, located: Option<&[Routine]>) -> ModuleSize {
    let never_ran = ran(module)
        .map(|ran| module.indexed_bodies().filter(|(index, _)| !ran.contains(index)).collect_vec());
    ModuleSize {
        code_bytes: module.bodies.iter().map(bytes).sum(),
        data_bytes: module.data_bytes,
        custom_bytes: module.custom_bytes,
        by_file: located.map_or(Vec::new(), by_file),
        never_ran_bytes: never_ran.iter().flatten().map(|(_, body)| bytes(body)).sum(),
        never_ran: never_ran.map(|all| all.into_iter().map(|(index, _)| index).collect()),
        has_names: module.indexed_bodies().any(|(index, _)| module.name(index).is_some()),
    }
}

/// V8 compiles a function at its first call, and its recording gives a priority to each that it
/// compiled. Priorities inside a module may have been written by hand, so they show nothing.
fn ran(module: &Module) -> Option<HashSet<u32>> {
    if module.custom.contains_key(PARTIAL) {
        return None;
    }
    let mut sections = module.sections.iter().filter(|section| section.damage.is_none());
    let recorded =
        sections.find(|it| it.kind == Kind::Priority && it.placement == Placement::Loose)?;
    Some(recorded.groups.iter().map(|(function, _)| *function).collect())
}

fn by_file(routines: &[Routine]) -> Vec<FileBytes> {
    let declared = routines.iter().filter_map(|routine| {
        let code = routine.wasm()?.code.as_ref()?;
        Some((routine.place.map(|place| place.file), code.body.len() as u64))
    });
    let files = declared.into_group_map().into_iter().map(|(file, sizes)| FileBytes {
        file,
        functions: sizes.len() as u64,
        bytes: sizes.iter().sum(),
    });
    files.sorted_by_key(|it| (Reverse(it.bytes), it.file)).collect()
}
