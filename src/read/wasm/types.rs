//! Whether a function fits an indirect call. Equal types may have different indices, and a subtype
//! fits too, so the validator's canonical types decide.

use ustr::Ustr;
use wasmparser::types::CoreTypeId;
use wasmparser::{CompositeInnerType, Encoding, TypeSectionReader, Validator, WasmFeatures};

/// By type index. Empty if the type section is not valid.
#[derive(Default)]
pub struct Types(Vec<Type>);

struct Type {
    /// Itself, then its supertypes.
    lineage: Vec<CoreTypeId>,
    text: Ustr,
}

impl Types {
    pub fn of(section: &TypeSectionReader) -> Option<Types> {
        let mut validator = Validator::new_with_features(WasmFeatures::all());
        validator.version(1, Encoding::Module, &(0..8)).ok()?;
        validator.type_section(section).ok()?;
        let types = validator.types(0)?;
        let describe = |index| {
            let id = types.core_type_at_in_module(index);
            let text = match &types[id].composite_type.inner {
                CompositeInnerType::Func(function) => function.to_string(),
                _ => String::new(),
            };
            let text = text.strip_prefix("(func").and_then(|rest| rest.strip_suffix(')'));
            Type {
                lineage: std::iter::successors(Some(id), |id| types.supertype_of(*id)).collect(),
                text: text.unwrap_or_default().trim().into(),
            }
        };
        Some(Types((0..types.core_type_count_in_module()).map(describe).collect()))
    }

    /// `(param i32) (result i32)`; empty if it has neither, or is not known.
    pub fn text(&self, index: u32) -> Ustr {
        self.0.get(index as usize).map(|known| known.text).unwrap_or_default()
    }

    /// `None` if either type is not known.
    pub fn fits(&self, function: u32, call: u32) -> Option<bool> {
        Some(
            self.0.get(function as usize)?.lineage.contains(&self.0.get(call as usize)?.lineage[0]),
        )
    }
}
