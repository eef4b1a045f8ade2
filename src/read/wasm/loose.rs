//! V8's `.wasm-no-header` file: hint sections without their module, which is sought beside it.

use std::io;
use std::path::Path;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use ustr::Ustr;
use wasmparser::{BinaryReader, BinaryReaderError, CustomSectionReader};

use super::module::{self, Module};

use super::section::Placement;
use crate::discover::{Candidate, hints_beside, is_loose_hints};
use crate::model::{Position, ProblemKind, Unit};
use crate::read::open;
use crate::support::paths;

/// Our recorder adds this section to V8's: the CRC-32 of the code that ran, lowest byte first.
pub const CHECKSUM: &str = "perfsite.code_crc32";

/// Why a file of hints is joined to no module.
enum Refusal {
    OtherCode,
    /// It tells the user what to do.
    Because(String),
}

/// What other files say about each module.
#[derive(Default)]
pub struct Joins {
    /// By the module's path: the path and bytes of its file of hints.
    by_module: HashMap<Ustr, (Ustr, Vec<u8>)>,
    /// Why a file of hints was not joined, by its path.
    refusals: HashMap<Ustr, String>,
    /// The modules that were built again after the recorder measured their hints.
    rebuilt: HashSet<Ustr>,
}

/// How a file of hints suits a module.
#[derive(Clone, Copy, PartialEq)]
pub enum Fit {
    Fits,
    /// It fits, but the module has such hints already.
    Replaces,
    OtherCode,
}

impl Joins {
    pub fn find(candidates: &[Candidate]) -> Self {
        let mut joins = Joins::default();
        let mut claims: Vec<(&Candidate, (&Candidate, Vec<u8>))> = Vec::new();
        for loose in candidates.iter().filter(|candidate| is_loose_hints(&candidate.path)) {
            // An unreadable file is reported later, by `Joins::read`.
            let Ok(bytes) = load(&loose.disk) else { continue };
            let is_beside = |other: &&Candidate| {
                other.disk.parent() == loose.disk.parent()
                    && other.path.trim_end_matches(".gz").ends_with(".wasm")
            };
            // The recorder names its file after the module, and V8 after a hash.
            let beside = candidates.iter().filter(is_beside);
            let modules = beside.max_set_by_key(|module| is_named_after(loose, module));
            let own = modules.iter().find(|module| is_named_after(loose, module)).map(|it| it.path);
            match choose(&bytes, modules) {
                Ok(module) => claims.push((module, (loose, bytes))),
                Err(Refusal::OtherCode) => {
                    joins.rebuilt.extend(own);
                    let reason = "fits no module beside it: it was measured on other code. Record the final module again";
                    joins.refusals.insert(loose.path, reason.to_owned());
                }
                Err(Refusal::Because(reason)) => _ = joins.refusals.insert(loose.path, reason),
            }
        }
        for (path, claims) in claims.into_iter().into_group_map_by(|(module, _)| module.path) {
            let (mut named, mut others): (Vec<_>, Vec<_>) =
                claims.into_iter().partition(|(module, (loose, _))| is_named_after(loose, module));
            let chosen = named.pop().or_else(|| (others.len() == 1).then(|| others.remove(0)));
            joins.by_module.extend(chosen.map(|(_, (loose, bytes))| (path, (loose.path, bytes))));
            let name = paths::file_name(&path);
            let reason =
                format!("is one of several files of hints that fit {name}; delete the older ones");
            joins
                .refusals
                .extend(others.into_iter().map(|(_, (loose, _))| (loose.path, reason.clone())));
        }
        joins
    }

    /// Adds the sections that were found for the module at `path`, and says from which file.
    pub fn add_to<'b>(&'b self, module: &mut Module<'b>, path: Ustr) -> Option<Ustr> {
        let (file, bytes) = self.by_module.get(&path)?;
        add_sections(bytes, module).ok().map(|()| *file)
    }

    pub fn has_stale_hints(&self, module: Ustr) -> bool {
        self.rebuilt.contains(&module) && !self.by_module.contains_key(&module)
    }

    /// Reads the file of hints as an input of its own, so that it is listed with its problems.
    pub fn read(&self, loose: &Candidate) -> io::Result<Unit> {
        let (bytes, mut sections) = (load(&loose.disk)?, Module::default());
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

pub fn load(path: &Path) -> io::Result<Vec<u8>> {
    open::read_whole(open::bytes(path)?)
}

fn is_named_after(loose: &Candidate, module: &Candidate) -> bool {
    loose.disk == hints_beside(&module.disk)
}

pub fn add_sections<'b>(bytes: &'b [u8], module: &mut Module<'b>) -> Result<(), BinaryReaderError> {
    let mut reader = BinaryReader::new(bytes, 0);
    while !reader.eof() {
        // The id of a custom section.
        reader.read_u8()?;
        module.add_custom(&CustomSectionReader::new(reader.read_reader()?)?, Placement::Loose);
    }
    Ok(())
}

/// The one module that the hints fit.
fn choose<'c>(hints: &[u8], modules: Vec<&'c Candidate>) -> Result<&'c Candidate, Refusal> {
    if hints.is_empty() {
        return Err(Refusal::Because("is empty; record the program again".to_owned()));
    }
    let name = |module: &Candidate| paths::file_name(module.path.as_str());
    let mut tried = Vec::new();
    for module in modules {
        let Ok(bytes) = load(&module.disk) else { continue };
        if memchr::memmem::find(&bytes, hints).is_some() {
            let name = name(module);
            return Err(Refusal::Because(format!(
                "is part of {name} already, and is counted there; it can be deleted"
            )));
        }
        tried.push((module, fit(hints, &bytes)));
    }
    let with = |wanted| tried.iter().filter(move |(_, fit)| *fit == wanted).map(|(it, _)| *it);
    let reason = match (&with(Fit::Fits).collect_vec()[..], with(Fit::Replaces).next()) {
        ([only], _) => return Ok(only),
        ([], _) if tried.is_empty() => {
            "has no module beside it; put it in its module's folder".to_owned()
        }
        ([], Some(hinted)) => format!(
            "is not shown, since {0} has hints of its own; `perfsite export {0} --format wasm -o FILE` replaces them",
            hinted.path
        ),
        ([], None) => return Err(Refusal::OtherCode),
        (several, _) => format!(
            "fits {}; name it after its own, as in {}-no-header",
            several.iter().map(|module| name(module)).join(" and "),
            name(several[0])
        ),
    };
    Err(Refusal::Because(reason))
}

pub fn fit<'b>(hints: &'b [u8], bytes: &'b [u8]) -> Fit {
    let (mut modules, None) = module::parse(bytes) else { return Fit::OtherCode };
    let [module @ Module { ordinal: None, .. }] = &mut modules[..] else { return Fit::OtherCode };
    // The module's own hints are set aside, so that only the new ones are checked.
    let own = std::mem::take(&mut module.sections);
    module.custom.clear();
    if add_sections(hints, module).is_err() {
        return Fit::OtherCode;
    }
    let checksum = module.code_checksum().to_le_bytes();
    if module.custom.get(CHECKSUM).is_some_and(|recorded| *recorded != checksum)
        || super::lint::check(module).faults.iter().any(|fault| fault.shows_other_code())
    {
        Fit::OtherCode
    } else if own.iter().any(|section| module.custom.contains_key(section.name.as_str())) {
        Fit::Replaces
    } else {
        Fit::Fits
    }
}
