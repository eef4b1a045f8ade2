//! What the object beside a record file adds to the records.

mod producer;

use std::fs::File;
use std::path::Path;

use object::{BinaryFormat, Object, ObjectSection, ReadCache, SectionKind};

use crate::discover::object_of;
use crate::model::{Compilation, Unit};

#[derive(Default)]
pub struct ObjectFacts {
    compilation: Compilation,
    /// `None` for an object that leaves its code to the link.
    code_bytes: Option<u64>,
}

impl ObjectFacts {
    /// `None` without an ELF object. Only the sections that are needed are read.
    pub fn beside(records: &Path) -> Option<Self> {
        let cache = ReadCache::new(File::open(object_of(records)?).ok()?);
        let file =
            object::File::parse(&cache).ok().filter(|it| it.format() == BinaryFormat::Elf)?;
        let code = file.sections().filter(|section| section.kind() == SectionKind::Text);
        let code_bytes = code.map(|section| section.size()).fold(0, u64::saturating_add);
        let has_code = code_bytes > 0 || file.section_by_name(".gnu.lto_.opts").is_none();
        Some(ObjectFacts {
            compilation: producer::read(&file),
            code_bytes: has_code.then_some(code_bytes),
        })
    }

    pub fn add_to(self, unit: &mut Unit) {
        let known = std::mem::take(&mut unit.input.compilation);
        unit.input.compilation = known.or(self.compilation);
        unit.input.code_bytes = self.code_bytes;
    }
}
