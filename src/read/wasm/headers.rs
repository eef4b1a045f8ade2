//! Detects a module without hints from its section headers alone, without reading the sections.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use wasmparser::{BinaryReader, Parser};

use super::hint::Kind;

/// An id, a size, and enough of a name to know it.
const HEADER_BYTES: u64 = 64;

/// Also false for anything that needs a full read: a component, an archive, or a damaged module.
pub fn is_whole_and_unhinted(path: &Path) -> bool {
    scan(path).is_some()
}

fn scan(path: &Path) -> Option<()> {
    let mut file = File::open(path).ok()?;
    let length = file.metadata().ok()?.len();
    let mut read_at = |position| {
        let mut header = Vec::new();
        file.seek(SeekFrom::Start(position)).ok()?;
        (&mut file).take(HEADER_BYTES).read_to_end(&mut header).ok().map(|_| header)
    };
    Parser::is_core_wasm(&read_at(0)?).then_some(())?;
    let mut position = 8;
    while position < length {
        let header = read_at(position)?;
        let mut reader = BinaryReader::new(&header, position);
        let (id, size) = (reader.read_u8().ok()?, reader.read_var_u32().ok()?);
        position = reader.original_position() + u64::from(size);
        if id == 0 {
            let name_bytes = reader.read_var_u32().ok()? as usize;
            let name = reader.read_bytes(name_bytes.min(reader.bytes_remaining())).ok()?;
            Kind::of(&String::from_utf8_lossy(name)).is_none().then_some(())?;
        }
    }
    (position == length).then_some(())
}
