//! What the object beside a record file adds to the records.

mod producer;

use std::fs::File;
use std::path::Path;

use object::{BinaryFormat, ReadCache};

use crate::discover::object_of;
use crate::model::{Compilation, Unit};

#[derive(Default)]
pub struct ObjectFacts {
    compilation: Compilation,
}

impl ObjectFacts {
    /// `None` without an ELF object. Only the sections that are needed are read.
    pub fn beside(records: &Path) -> Option<Self> {
        let cache = ReadCache::new(File::open(object_of(records)?).ok()?);
        let file =
            object::File::parse(&cache).ok().filter(|it| it.format() == BinaryFormat::Elf)?;
        Some(ObjectFacts { compilation: producer::read(&file) })
    }

    pub fn add_to(self, unit: &mut Unit) {
        let known = std::mem::take(&mut unit.input.compilation);
        unit.input.compilation = known.or(self.compilation);
    }
}
