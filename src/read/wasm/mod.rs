//! WebAssembly modules: their size, and their hint sections, with each hint resolved to its function, instruction and source line.

mod body;
mod call_tree;
mod hint;
mod hinted;
mod lines;
mod lint;
mod loose;
mod module;
mod outline;
mod routines;
mod section;
mod size;
mod symbol_map;
mod types;

use std::io;

use ustr::Ustr;

pub use hinted::{Hinted, hinted, source_map_named_by};
pub use loose::Joins;
pub use outline::Outline;

use super::head::{Head, Recognition};
use super::open;
use crate::discover::{Candidate, Origin, is_loose_hints};
use crate::model::{
    Content, Coverage, Format, HintSection, Position, ProblemKind, Unit, WasmModule,
};
use lines::Lines;
use module::Module;
use section::{Placement, Section};

pub const MODULE: Format = Format { name: "wasm", content: Content::Module };
/// V8's hint sections, without their module.
pub const LOOSE: Format = Format { name: "wasm-hints", content: Content::Other };

pub fn recognise_module(head: &Head) -> Option<Recognition> {
    head.text.starts_with("\0asm").then(|| head.too_large().unwrap_or(Recognition::Ours))
}

pub fn recognise_loose_hints(head: &Head) -> Option<Recognition> {
    is_loose_hints(head.name).then(|| head.too_large().unwrap_or(Recognition::Ours))
}

pub fn read(candidate: &Candidate, joins: &Joins, origin: &Origin) -> io::Result<Unit> {
    let mut unit = Unit::new(candidate.path, MODULE);
    let bytes = open::read_whole(open::bytes(&candidate.disk)?)?;
    let (modules, error) = module::parse(&bytes);
    if let Some(error) = error {
        let reason = format!("{}; the rest was skipped. Build the module again", error.message());
        unit.damaged(Position::Byte(error.offset()), reason);
    }
    if joins.has_stale_hints(candidate.path) {
        let reason =
            "was built again after its hints were recorded; record it again, or delete their file";
        unit.problem(ProblemKind::Outdated, reason);
    }
    for mut module in modules {
        count(module.sections.iter(), &mut unit);
        let joined = joins.add_to(&mut module, candidate.path);
        // An object file's functions are in the module that it is linked into.
        let is_worth_a_page = !module.bodies.is_empty() && !module.custom.contains_key("linking");
        if module.sections.is_empty() && !is_worth_a_page {
            continue;
        }
        if let Err(reason) = symbol_map::add_names(&mut module, &candidate.disk) {
            unit.problem(ProblemKind::Missing, reason);
        }
        let external = lines::external_dwarf(&module, &candidate.disk).unwrap_or_default();
        let (external, _) = module::parse(&external);
        let lines =
            Lines::open(&module, external.first().unwrap_or(&module), &candidate.disk, origin);
        let lines = lines.unwrap_or_else(|reason| {
            unit.problem(ProblemKind::Missing, format!("has no source lines, because {reason}"));
            None
        });
        if let Some(lines) = &lines {
            module.name_the_nameless(|body| lines.name(body));
        }
        add_module(&module, joined, lines, origin, &mut unit);
    }
    Ok(unit)
}

fn count<'s>(sections: impl Iterator<Item = &'s Section<'s>>, unit: &mut Unit) {
    for section in sections {
        if !section.entries.is_empty() {
            unit.input.count(section.name, section.entries.len() as u64);
        }
        if let Some((offset, how)) = section.damage {
            let reason = format!(
                "{} {how}, and was skipped; generate the hints after linking",
                section.name
            );
            unit.damaged(Position::Byte(offset), reason);
        }
    }
}

fn add_module(
    module: &Module,
    joined: Option<Ustr>,
    mut lines: Option<Lines>,
    origin: &Origin,
    unit: &mut Unit,
) {
    let label = WasmModule::label_of(unit.input.path, module.ordinal);
    let (lint::Checked { functions, faults, effects }, identities) =
        rayon::join(|| lint::check(module), || module.identities(label, origin.private()));
    for error in functions.iter().filter_map(|function| function.body.error.as_ref()) {
        let reason = format!(
            "{}; the rest of this function was skipped. Build the module again",
            error.message()
        );
        unit.damaged(Position::Byte(error.offset()), reason);
    }
    let sections = module.sections.iter().zip(effects).map(|(section, effect)| HintSection {
        name: section.name,
        position: section.position,
        bytes: section.data.len() as u64,
        hints: (section.damage.is_none() && section.placement != Placement::Duplicate)
            .then_some(section.entries.len() as u64),
        follows_code: section.placement == Placement::AfterCode,
        effect,
    });
    let mut described = WasmModule {
        path: unit.input.path,
        ordinal: module.ordinal,
        joined,
        functions: identities,
        imported: module.imported() as u32,
        sections: sections.collect(),
        direct_calls: Coverage::default(),
        indirect_calls: Coverage::default(),
        branches: Coverage::default(),
        faults,
        size: None,
    };
    let mut routines = routines::of(module, functions, &mut described);
    if let Some(lines) = &mut lines {
        routines.iter_mut().for_each(|routine| {
            routines::locate(routine, module, &described.functions, lines, origin)
        });
    }
    let located = lines.is_some().then_some(&routines[..]);
    described.size = (!module.is_cut).then(|| size::of(module, located));
    unit.routines.append(&mut routines);
    unit.modules.push(described);
}
