//! The container that every hint section shares.
//!
//! ```text
//! count:u32 { function:u32 n:u32 { offset:u32 length:u32 payload } * n } * count
//! ```

use std::ops::Range;

use ustr::Ustr;
use wasmparser::{BinaryReader, BinaryReaderError, CustomSectionReader};

use super::hint::Kind;

pub struct Section<'b> {
    pub name: Ustr,
    pub kind: Kind,
    /// The byte offset of its content, in the file that holds it.
    pub position: u64,
    pub data: &'b [u8],
    pub placement: Placement,
    /// Whether each function has the count `n`. Only priorities may lack it, as V8 expects them to.
    pub is_counted: bool,
    pub entries: Vec<Entry<'b>>,
    /// Each function as it is listed, with its entries.
    pub groups: Vec<(u32, Range<usize>)>,
    /// Where it stops making sense, and how. It then has no entries, since none can be trusted.
    pub damage: Option<(u64, &'static str)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Placement {
    BeforeCode,
    AfterCode,
    /// In V8's file, and not yet in the module.
    Loose,
    /// After another of its name, and so never read.
    Duplicate,
}

pub struct Entry<'b> {
    pub offset: u32,
    pub payload: &'b [u8],
}

impl<'b> Section<'b> {
    pub fn parse(custom: &CustomSectionReader<'b>, kind: Kind, placement: Placement) -> Self {
        let unread = || Section {
            name: custom.name().into(),
            kind,
            position: custom.data_offset(),
            data: custom.data(),
            placement,
            is_counted: true,
            entries: Vec::new(),
            groups: Vec::new(),
            damage: None,
        };
        let read = |is_counted| {
            let mut section = Section { is_counted, ..unread() };
            match section.read_all() {
                None => section,
                damage => Section { damage, ..unread() },
            }
        };
        match kind {
            _ if placement == Placement::Duplicate => unread(),
            Kind::Priority | Kind::Order => {
                // The third number is `n`, or in V8's flat layout the offset, which is always 0.
                let looks_counted =
                    super::hint::numbers(custom.data()).nth(2).is_some_and(|next| next > 0);
                let likely = read(looks_counted);
                let other = || Some(read(!looks_counted)).filter(|other| other.damage.is_none());
                likely.damage.and_then(|_| other()).unwrap_or(likely)
            }
            _ => read(true),
        }
    }

    fn read_all(&mut self) -> Option<(u64, &'static str)> {
        let mut reader = BinaryReader::new(self.data, self.position);
        match self.read_entries(&mut reader) {
            Err(error) => Some((error.offset(), "ends early")),
            Ok(()) if !reader.eof() => Some((reader.original_position(), "has bytes left over")),
            Ok(()) => None,
        }
    }

    fn read_entries(&mut self, reader: &mut BinaryReader<'b>) -> Result<(), BinaryReaderError> {
        for _ in 0..reader.read_var_u32()? {
            // The old V8 section is a byte for each defined function, and no more.
            if self.kind == Kind::Tiering {
                self.entries.push(Entry { offset: 0, payload: reader.read_bytes(1)? });
                continue;
            }
            let (function, first) = (reader.read_var_u32()?, self.entries.len());
            for _ in 0..if self.is_counted { reader.read_var_u32()? } else { 1 } {
                let offset = reader.read_var_u32()?;
                let length = reader.read_var_u32()?;
                let payload = reader.read_bytes(length as usize)?;
                self.entries.push(Entry { offset, payload });
            }
            self.groups.push((function, first..self.entries.len()));
        }
        Ok(())
    }
}
