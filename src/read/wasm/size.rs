//! What takes a module's bytes, and how many of them never ran.

use std::cmp::Reverse;

use foldhash::HashSet;
use itertools::Itertools;
use wasmparser::FunctionBody;

use super::hint::Kind;
use super::lines::Lines;
use super::module::Module;
use super::section::Placement;
use crate::model::{FileBytes, ModuleSize};

/// The recorder adds this section if other processes ran the module too, and maybe other functions.
const PARTIAL: &str = "perfsite.partial";

fn bytes(body: &FunctionBody) -> u64 {
    body.as_bytes().len() as u64
}

pub fn of(module: &Module, lines: Option<&mut Lines>) -> ModuleSize {
    let never_ran = ran(module)
        .map(|ran| module.indexed_bodies().filter(|(index, _)| !ran.contains(index)).collect_vec());
    ModuleSize {
        code_bytes: module.bodies.iter().map(bytes).sum(),
        data_bytes: module.data_bytes,
        custom_bytes: module.custom_bytes,
        by_file: lines.map_or(Vec::new(), |lines| by_file(module, lines)),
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

fn by_file(module: &Module, lines: &mut Lines) -> Vec<FileBytes> {
    let declared = module.indexed_bodies().map(|(index, body)| {
        (lines.declaration(body, module.name(index)).map(|place| place.file), bytes(body))
    });
    let files = declared.into_group_map().into_iter().map(|(file, sizes)| FileBytes {
        file,
        functions: sizes.len() as u64,
        bytes: sizes.iter().sum(),
    });
    files.sorted_by_key(|it| (Reverse(it.bytes), it.file)).collect()
}
