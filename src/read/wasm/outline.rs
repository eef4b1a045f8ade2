//! As much of a module as it takes to tell whether a profile's frames are in it.

use foldhash::HashMap;
use ustr::Ustr;

use super::module::{self, Module};
use super::{loose, symbol_map};
use crate::discover::{Candidate, hints_beside};
use crate::model::WasmModule;

pub struct Outline {
    pub label: Ustr,
    pub code_checksum: u32,
    pub has_own_hints: bool,
    /// The recorder's file is beside it.
    pub has_recorded_hints: bool,

    imported: u32,
    /// For each defined function, the byte at which its code starts.
    starts: Vec<u64>,
    names: HashMap<u32, String>,
    /// With the names of exports. `None` for a name that several functions have.
    by_name: HashMap<String, Option<u32>>,
}

impl Outline {
    /// Nothing for a file that is not a module. Its reader reports any damage.
    pub fn all_in(file: &Candidate) -> Vec<Outline> {
        if !file.path.trim_end_matches(".gz").ends_with(".wasm") {
            return Vec::new();
        }
        let bytes = loose::load(&file.disk).unwrap_or_default();
        let outline = |mut module: Module| {
            _ = symbol_map::add_names(&mut module, &file.disk);
            Outline::of(&module, file)
        };
        module::parse(&bytes).0.into_iter().map(outline).collect()
    }

    fn of(module: &Module, file: &Candidate) -> Self {
        let (mut names, mut by_name) = (HashMap::default(), HashMap::default());
        for index in module.imported() as u32..module.function_count() as u32 {
            names.extend(module.name(index).map(|name| (index, name.to_owned())));
            if let Some(name) = module.name(index).or(module.export(index)) {
                by_name
                    .entry(name.to_owned())
                    .and_modify(|only| *only = None)
                    .or_insert(Some(index));
            }
        }
        Outline {
            label: WasmModule::label_of(file.path, module.ordinal),
            code_checksum: module.code_checksum(),
            has_own_hints: !module.sections.is_empty(),
            has_recorded_hints: hints_beside(&file.disk).is_file(),

            imported: module.imported() as u32,
            starts: module.bodies.iter().map(|body| body.range().start).collect(),
            names,
            by_name,
        }
    }

    pub fn has_names(&self) -> bool {
        !self.names.is_empty()
    }

    pub fn named(&self, name: &str) -> Option<u32> {
        *self.by_name.get(name)?
    }

    /// `None` for an import, or a function that does not exist.
    pub fn start_of(&self, index: u32) -> Option<u64> {
        self.starts.get(index.checked_sub(self.imported)? as usize).copied()
    }

    pub fn starting_at(&self, position: u64) -> Option<u32> {
        Some(self.starts.binary_search(&position).ok()? as u32 + self.imported)
    }

    /// Whether nothing that a frame says contradicts that it is in the function at `index`.
    pub fn agrees(&self, index: u32, name: Option<&str>, stated_index: Option<u32>) -> bool {
        let names = name.zip(self.names.get(&index));
        stated_index.is_none_or(|stated| stated == index)
            && names.is_none_or(|(stated, own)| stated == own.trim_start_matches('$'))
    }
}
