//! The parts of a module that hints refer to: its functions, their names and their code.

use foldhash::HashMap;
use ustr::Ustr;
use wasmparser::{
    BinaryReaderError, Encoding, ExternalKind, FunctionBody, KnownCustom, Name, NameSectionReader,
    Parser, Payload, TypeRef,
};

use super::section::{self, Section};
use crate::model::{Identity, Position, ProblemKind, Unit};

#[derive(Default)]
pub struct Module<'b> {
    /// The file and, in a component, which of its core modules this is.
    label: String,
    /// Module and field. Imported functions take the first indices.
    imports: Vec<(&'b str, &'b str)>,
    declared: usize,
    bodies: Vec<FunctionBody<'b>>,
    names: HashMap<u32, &'b str>,
    exports: HashMap<u32, &'b str>,
    pub sections: Vec<Section<'b>>,
    /// The file ends, or stops making sense, inside this module.
    pub is_cut: bool,
}

/// The core modules of a file. On a fault, what came before it is kept.
pub fn parse<'b>(bytes: &'b [u8], unit: &mut Unit) -> Vec<Module<'b>> {
    let mut modules: Vec<Module> = Vec::new();
    let mut in_module = false;
    let mut payloads = Parser::new(0).parse_all(bytes);
    let outcome = payloads.try_for_each(|payload| {
        match payload? {
            Payload::Version { encoding: Encoding::Module, .. } => {
                let label = format!("{}#{}", unit.input.path, modules.len());
                modules.push(Module { label, ..Module::default() });
                in_module = true;
            }
            Payload::End(_) => in_module = false,
            payload => {
                if let Some(module) = modules.last_mut().filter(|_| in_module) {
                    module.add(payload, unit)?;
                }
            }
        }
        Ok::<_, BinaryReaderError>(())
    });
    if let Err(error) = outcome {
        let reason = format!("{}; the rest was skipped. Build the module again", error.message());
        unit.damaged(Position::Byte(error.offset()), reason);
        modules.last_mut().into_iter().for_each(|module| module.is_cut = in_module);
    }
    modules
}

impl<'b> Module<'b> {
    fn add(&mut self, payload: Payload<'b>, unit: &mut Unit) -> Result<(), BinaryReaderError> {
        match payload {
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    let import = import?;
                    if matches!(import.ty, TypeRef::Func(_) | TypeRef::FuncExact(_)) {
                        self.imports.push((import.module, import.name));
                    }
                }
            }
            // Counted one by one, since a declared count may be anything.
            Payload::FunctionSection(types) => self.declared = types.into_iter().flatten().count(),
            Payload::ExportSection(exports) => {
                for export in exports {
                    let export = export?;
                    if matches!(export.kind, ExternalKind::Func | ExternalKind::FuncExact) {
                        self.exports.entry(export.index).or_insert(export.name);
                    }
                }
            }
            Payload::CodeSectionEntry(body) => self.bodies.push(body),
            Payload::CustomSection(custom) if section::holds_hints(custom.name()) => {
                if self.sections.iter().any(|section| section.name == custom.name()) {
                    let name = custom.name();
                    let reason = format!(
                        "has a second {name} section, and engines read only the first; write one"
                    );
                    unit.problem(ProblemKind::Skipped, reason);
                } else {
                    self.sections.push(Section::parse(&custom, !self.bodies.is_empty(), unit));
                }
            }
            Payload::CustomSection(custom) => {
                if let KnownCustom::Name(names) = custom.as_known() {
                    self.add_names(names);
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// As in engines, a faulty name section costs only the names after the fault.
    fn add_names(&mut self, names: NameSectionReader<'b>) {
        for subsection in names.map_while(Result::ok) {
            if let Name::Function(functions) = subsection {
                let namings = functions.into_iter().map_while(Result::ok);
                self.names.extend(namings.map(|naming| (naming.index, naming.name)));
            }
        }
    }

    pub fn function_count(&self) -> usize {
        self.imports.len() + self.declared.max(self.bodies.len())
    }

    pub fn body(&self, index: usize) -> Option<&FunctionBody<'b>> {
        self.bodies.get(index.checked_sub(self.imports.len())?)
    }

    /// Names can repeat, so the index is what tells functions apart.
    pub fn identity(&self, index: usize) -> Identity {
        let key = index as u32;
        let symbol =
            match (self.names.get(&key).or(self.exports.get(&key)), self.imports.get(index)) {
                (Some(name), _) => Ustr::from(name),
                (None, Some((module, field))) => format!("{module}.{field}").into(),
                (None, None) => format!("func[{index}]").into(),
            };
        Identity { symbol, home: Some(format!("{}#{index}", self.label).into()) }
    }
}
