//! The parts of a module that hints refer to: its functions, their names and their code.

use foldhash::HashMap;
use ustr::Ustr;
use wasmparser::{
    BinaryReaderError, CustomSectionReader, Encoding, ExternalKind, FunctionBody, KnownCustom,
    Name, NameMap, NameSectionReader, Parser, Payload, TypeRef,
};

use super::hint::Kind;
use super::section::{Placement, Section};
use super::types::Types;
use crate::discover::PrivateFolders;
use crate::model::{Code, Home, Identity};

#[derive(Default)]
pub struct Module<'b> {
    /// Which of a component's core modules it is.
    pub ordinal: Option<u32>,
    /// Module and field. Imported functions take the first indices.
    imports: Vec<(&'b str, &'b str)>,
    pub types: Types,
    /// The type of each function.
    pub type_indices: Vec<u32>,
    /// The position that DWARF's addresses count from.
    pub code_start: Option<u64>,
    /// The content of the code section.
    code: &'b [u8],
    pub data_bytes: u64,
    pub custom_bytes: u64,
    pub bodies: Vec<FunctionBody<'b>>,
    names: HashMap<u32, &'b str>,
    /// From a symbol map, or from DWARF.
    pub mapped_names: HashMap<u32, String>,
    local_names: HashMap<u32, NameMap<'b>>,
    exports: HashMap<u32, &'b str>,
    pub sections: Vec<Section<'b>>,

    /// The content of every custom section, by name. Of several with one name, the first is kept.
    pub custom: HashMap<&'b str, &'b [u8]>,
    /// The file ends, or stops making sense, inside this module.
    pub is_cut: bool,
}

/// The core modules of a file, and the fault that ended it early. What came before that is kept.
pub fn parse(bytes: &[u8]) -> (Vec<Module<'_>>, Option<BinaryReaderError>) {
    let mut modules: Vec<Module> = Vec::new();
    let mut in_module = false;
    let outcome = Parser::new(0).parse_all(bytes).try_for_each(|payload| {
        match payload? {
            Payload::Version { encoding: Encoding::Module, range, .. } => {
                let ordinal = (range.start > 0).then_some(modules.len() as u32);
                modules.push(Module { ordinal, ..Module::default() });
                in_module = true;
            }
            Payload::End(_) => in_module = false,
            payload => {
                if let Some(module) = modules.last_mut().filter(|_| in_module) {
                    module.add(payload, bytes)?;
                }
            }
        }
        Ok(())
    });
    modules.last_mut().into_iter().for_each(|module| module.is_cut = in_module);
    (modules, outcome.err())
}

impl<'b> Module<'b> {
    fn add(&mut self, payload: Payload<'b>, file: &'b [u8]) -> Result<(), BinaryReaderError> {
        match payload {
            Payload::TypeSection(types) => self.types = Types::of(&types).unwrap_or_default(),
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    let import = import?;
                    if let TypeRef::Func(index) | TypeRef::FuncExact(index) = import.ty {
                        self.imports.push((import.module, import.name));
                        self.type_indices.push(index);
                    }
                }
            }
            Payload::FunctionSection(types) => {
                for index in types {
                    self.type_indices.push(index?);
                }
            }
            Payload::ExportSection(exports) => {
                for export in exports {
                    let export = export?;
                    if matches!(export.kind, ExternalKind::Func | ExternalKind::FuncExact) {
                        self.exports.entry(export.index).or_insert(export.name);
                    }
                }
            }
            Payload::CodeSectionStart { unchecked_range, .. } => {
                self.code_start = Some(unchecked_range.start);
                let range = unchecked_range.start as usize..unchecked_range.end as usize;
                self.code = file.get(range).unwrap_or_default();
            }
            Payload::CodeSectionEntry(body) => self.bodies.push(body),
            Payload::DataSection(data) => self.data_bytes = data.range().end - data.range().start,
            Payload::CustomSection(custom) => {
                self.custom_bytes += custom.range().end - custom.range().start;
                let placement = if self.code_start.is_some() {
                    Placement::AfterCode
                } else {
                    Placement::BeforeCode
                };
                self.add_custom(&custom, placement);
            }
            _ => {}
        }
        Ok(())
    }

    pub fn add_custom(&mut self, custom: &CustomSectionReader<'b>, placement: Placement) {
        let is_first = !self.custom.contains_key(custom.name());
        self.custom.entry(custom.name()).or_insert(custom.data());
        if let Some(kind) = Kind::of(custom.name()) {
            let placement = if is_first { placement } else { Placement::Duplicate };
            self.sections.push(Section::parse(custom, kind, placement));
        } else if let KnownCustom::Name(names) = custom.as_known() {
            self.add_names(names);
        }
    }

    /// As in engines, a faulty name section costs only the names after the fault.
    fn add_names(&mut self, names: NameSectionReader<'b>) {
        for subsection in names.map_while(Result::ok) {
            match subsection {
                Name::Function(functions) => {
                    let namings = functions.into_iter().map_while(Result::ok);
                    self.names.extend(namings.map(|naming| (naming.index, naming.name)));
                }
                Name::Local(functions) => {
                    let namings = functions.into_iter().map_while(Result::ok);
                    self.local_names.extend(namings.map(|naming| (naming.index, naming.names)));
                }
                _ => {}
            }
        }
    }

    pub fn name(&self, index: u32) -> Option<&str> {
        self.names.get(&index).copied().or(self.mapped_names.get(&index).map(String::as_str))
    }

    /// Each body with its function's index, which counts the imports too.
    pub fn indexed_bodies(&self) -> impl Iterator<Item = (u32, &FunctionBody<'_>)> {
        (self.imported() as u32..).zip(&self.bodies)
    }

    pub fn name_the_nameless(&mut self, name_of: impl Fn(&FunctionBody) -> Option<String>) {
        let nameless = self.indexed_bodies().filter(|(index, _)| self.name(*index).is_none());
        let found: Vec<_> =
            nameless.filter_map(|(index, body)| Some((index, name_of(body)?))).collect();
        self.mapped_names.extend(found);
    }

    pub fn export(&self, index: u32) -> Option<&str> {
        self.exports.get(&index).copied()
    }

    pub fn code_checksum(&self) -> u32 {
        crc32fast::hash(self.code)
    }

    pub fn imported(&self) -> usize {
        self.imports.len()
    }

    pub fn function_count(&self) -> usize {
        self.type_indices.len().max(self.imports.len() + self.bodies.len())
    }

    /// False if the file is cut before it says how many functions it has.
    pub fn knows_functions(&self) -> bool {
        !self.is_cut || self.code_start.is_some()
    }

    pub fn body(&self, index: usize) -> Option<&FunctionBody<'b>> {
        self.bodies.get(index.checked_sub(self.imports.len())?)
    }

    pub fn code(&self, index: usize) -> Option<Code> {
        let names = self.local_names.get(&(index as u32)).cloned().into_iter().flatten();
        Some(Code {
            body: self.body(index)?.as_bytes().into(),
            local_names: names
                .map_while(Result::ok)
                .map(|naming| (naming.index, naming.name.into()))
                .collect(),
        })
    }

    /// Each function's identity, by index. Functions that share a name are numbered among
    /// themselves, so that an identity stays the same when function indices shift.
    pub fn identities(&self, label: Ustr, private: &PrivateFolders) -> Vec<Identity> {
        let mut seen: HashMap<Ustr, usize> = HashMap::default();
        let identity = |index: usize| {
            let key = index as u32;
            let mut symbol = match (self.name(key).or(self.export(key)), self.imports.get(index)) {
                (Some(name), _) => Ustr::from(name),
                (None, Some((module, field))) => format!("{module}.{field}").into(),
                (None, None) => format!("func[{index}]").into(),
            };
            private.hide_in(&mut symbol);
            let home = match seen.entry(symbol).and_modify(|count| *count += 1).or_insert(1) {
                1 => label,
                count => format!("{label} ({count})").into(),
            };
            Identity { symbol, home: Some(Home::Module(home)) }
        };
        (0..self.function_count()).map(identity).collect()
    }
}
