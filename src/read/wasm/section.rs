//! The container that every hint section shares.
//!
//! ```text
//! count:u32 { function:u32 n:u32 { offset:u32 length:u32 payload } * n } * count
//! ```

use ustr::Ustr;
use wasmparser::{BinaryReader, BinaryReaderError, CustomSectionReader};

use super::hint::PRIORITY;
use crate::model::{Position, Unit};

pub struct Section<'b> {
    pub name: Ustr,
    pub follows_code: bool,
    pub entries: Vec<Entry<'b>>,
}

pub struct Entry<'b> {
    pub section: Ustr,
    pub function: u32,
    pub offset: u32,
    pub payload: &'b [u8],
}

pub fn holds_hints(name: &str) -> bool {
    name.starts_with("metadata.code.")
}

impl<'b> Section<'b> {
    /// Keeps the entries before a fault.
    pub fn parse(custom: &CustomSectionReader<'b>, follows_code: bool, unit: &mut Unit) -> Self {
        let mut section = Section { name: custom.name().into(), follows_code, entries: Vec::new() };
        let mut reader = BinaryReader::new(custom.data(), custom.data_offset());
        let fault = match section.read_entries(&mut reader) {
            Err(error) => Some((error.offset(), "ends early")),
            Ok(()) if !reader.eof() => Some((reader.original_position(), "has bytes left over")),
            Ok(()) => None,
        };
        if let Some((offset, fault)) = fault {
            let name = section.name;
            let reason = format!(
                "{name} {fault}, so V8 discards all of it; generate the hints after linking"
            );
            unit.damaged(Position::Byte(offset), reason);
        }
        section
    }

    fn read_entries(&mut self, reader: &mut BinaryReader<'b>) -> Result<(), BinaryReaderError> {
        let mut is_flat = None;
        for _ in 0..reader.read_var_u32()? {
            let function = reader.read_var_u32()?;
            // V8 writes priorities without `n`, so the offset, always 0, follows the function.
            let starts_with_zero = || reader.clone().read_var_u32().is_ok_and(|next| next == 0);
            let is_flat =
                *is_flat.get_or_insert_with(|| self.name == PRIORITY && starts_with_zero());
            for _ in 0..if is_flat { 1 } else { reader.read_var_u32()? } {
                let offset = reader.read_var_u32()?;
                let length = reader.read_var_u32()?;
                let payload = reader.read_bytes(length as usize)?;
                self.entries.push(Entry { section: self.name, function, offset, payload });
            }
        }
        Ok(())
    }
}
