//! V8's `.wasm-no-header` file: hint sections without their module, which is sought beside it.

use std::io;

use foldhash::HashMap;
use itertools::Itertools;
use ustr::Ustr;
use wasmparser::{BinaryReader, BinaryReaderError, CustomSectionReader};

use super::module::{self, Module};
use super::section::Placement;
use crate::discover::{Candidate, is_loose_hints};
use crate::model::{Lint, Position, ProblemKind, Unit};
use crate::read::open;
use crate::support::paths;

/// Which file belongs to which module.
#[derive(Default)]
pub struct Joins {
    /// By the module's path: the other file's path and bytes.
    by_module: HashMap<Ustr, (Ustr, Vec<u8>)>,
    /// Why a file was not joined, by its path.
    refusals: HashMap<Ustr, String>,
}

impl Joins {
    pub fn find(candidates: &[Candidate]) -> Self {
        let mut joins = Joins::default();
        let mut claims: Vec<(Ustr, (Ustr, Vec<u8>))> = Vec::new();
        for loose in candidates.iter().filter(|candidate| is_loose_hints(&candidate.path)) {
            // An unreadable file is reported later, by `Joins::read`.
            let Ok(bytes) = load(loose) else { continue };
            let is_beside = |other: &&Candidate| {
                other.disk.parent() == loose.disk.parent()
                    && other.path.trim_end_matches(".gz").ends_with(".wasm")
            };
            match choose(&bytes, candidates.iter().filter(is_beside)) {
                Ok(module) => claims.push((module, (loose.path, bytes))),
                Err(reason) => drop(joins.refusals.insert(loose.path, reason)),
            }
        }
        for (module, mut files) in claims.into_iter().into_group_map() {
            if files.len() == 1 {
                joins.by_module.extend(files.pop().map(|file| (module, file)));
            }
            let name = paths::file_name(&module);
            let reason =
                format!("is one of several files of hints that fit {name}; delete the older ones");
            joins.refusals.extend(files.into_iter().map(|(path, _)| (path, reason.clone())));
        }
        joins
    }

    pub fn has(&self, module: Ustr) -> bool {
        self.by_module.contains_key(&module)
    }

    /// Adds the sections that were found for the module at `path`, and says from which file.
    pub fn add_to<'b>(&'b self, module: &mut Module<'b>, path: Ustr) -> Option<Ustr> {
        let (file, bytes) = self.by_module.get(&path)?;
        add_sections(bytes, module).ok().map(|()| *file)
    }

    /// Reads the file of hints as an input of its own, so that it is listed with its problems.
    pub fn read(&self, loose: &Candidate) -> io::Result<Unit> {
        let (bytes, mut sections) = (load(loose)?, Module::default());
        let mut unit = Unit::new(loose.path, super::LOOSE);
        if let Err(error) = add_sections(&bytes, &mut sections) {
            let reason =
                format!("{}, so the file was skipped; generate the hints again", error.message());
            unit.damaged(Position::Byte(error.offset()), reason);
        } else if let Some(reason) = self.refusals.get(&loose.path) {
            unit.problem(ProblemKind::Skipped, reason);
        } else {
            super::count(sections.sections.iter(), &mut unit);
        }
        Ok(unit)
    }
}

fn load(candidate: &Candidate) -> io::Result<Vec<u8>> {
    open::read_whole(open::bytes(&candidate.disk)?)
}

fn add_sections<'b>(bytes: &'b [u8], module: &mut Module<'b>) -> Result<(), BinaryReaderError> {
    let mut reader = BinaryReader::new(bytes, 0);
    while !reader.eof() {
        // The id of a custom section.
        reader.read_u8()?;
        module.add_custom(&CustomSectionReader::new(reader.read_reader()?)?, Placement::Loose);
    }
    Ok(())
}

/// The one module that the hints fit. The error tells the user what to do.
fn choose<'c>(hints: &[u8], modules: impl Iterator<Item = &'c Candidate>) -> Result<Ustr, String> {
    if hints.is_empty() {
        return Err(
            "is empty; run the module before calling %GenerateWasmCompilationHints".to_owned()
        );
    }
    let (mut fitting, mut tried) = (Vec::new(), 0);
    for (candidate, bytes) in
        modules.filter_map(|candidate| Some((candidate, load(candidate).ok()?)))
    {
        if memchr::memmem::find(&bytes, hints).is_some() {
            let name = paths::file_name(&candidate.path);
            return Err(format!(
                "is part of {name} already, and is counted there; it can be deleted"
            ));
        }
        tried += 1;
        fitting.extend(fits(hints, &bytes).then_some(candidate.path));
    }
    let append = "append it to its own, as in `cat app.wasm *.wasm-no-header > hinted.wasm`";
    match fitting[..] {
        [only] => Ok(only),
        [] if tried == 0 => Err(format!("has no module beside it; put the module in the same folder, or {append}")),
        [] => Err("fits no module beside it: each has other code, or such hints of its own. Generate the hints again from the final module".to_owned()),
        _ => Err(format!("fits {}; {append}", fitting.iter().map(|path| paths::file_name(path)).join(" and "))),
    }
}

fn fits<'b>(hints: &'b [u8], bytes: &'b [u8]) -> bool {
    let (mut modules, None) = module::parse(bytes) else { return false };
    let [module @ Module { ordinal: None, .. }] = &mut modules[..] else { return false };
    let own = module.sections.len();
    let is_misfit = |lint: Lint| {
        lint.is_misplacement() || lint.loses_one_target() || lint == Lint::DuplicateSection
    };
    add_sections(hints, module).is_ok()
        && !super::lint::check(module)
            .faults
            .iter()
            .any(|fault| fault.section >= own && is_misfit(fault.lint))
}
