//! The attributes in a cubin's `.nv.info` and `.nv.compat` sections.

use super::image::{Flaw, number, part};

/// These three are in `.nv.info`, each as a symbol's index and a number.
pub const REGISTERS: u8 = 0x2f;
pub const FRAME_BYTES: u8 = 0x11;
pub const STACK_BYTES: u8 = 0x12;

/// These are in a function's own section.
pub const LAUNCH_BOUND: u8 = 0x05;
/// The functions that it calls and that are not in the cubin.
pub const EXTERNAL_CALLEES: u8 = 0x0f;
pub const EXACT_LAUNCH_BOUND: u8 = 0x10;
pub const PARAMETER_BYTES: u8 = 0x19;
pub const REGISTER_LIMIT: u8 = 0x1b;
pub const TOOLKIT: u8 = 0x37;
pub const BARRIERS: u8 = 0x4c;
/// Pairs of a kind and an instruction's offset.
pub const ANNOTATIONS: u8 = 0x55;
pub const SPILL_OR_RELOAD: u64 = 1;

/// In `.nv.compat`.
pub const IS_FOR_ONE_ARCHITECTURE: u8 = 0x09;

/// Each has a format, its kind and a 16-bit value, which in the last format is the length of a payload.
const WITH_PAYLOAD: u64 = 4;

#[derive(Default)]
pub struct Attributes(Vec<(u8, Vec<u64>)>);

impl Attributes {
    pub fn parse(mut section: &[u8]) -> Result<Self, Flaw> {
        let mut all = Vec::new();
        while !section.is_empty() {
            let (format, kind, value) =
                (number(section, 0, 1)?, number(section, 1, 1)?, number(section, 2, 2)?);
            let payload = match format {
                WITH_PAYLOAD => part(section, 4, value)?,
                1..WITH_PAYLOAD => &[],
                _ => return Err(Flaw::UnknownLayout),
            };
            let words = payload.chunks_exact(4).flat_map(|word| number(word, 0, 4));
            all.push((
                kind as u8,
                if format == WITH_PAYLOAD { words.collect() } else { vec![value] },
            ));
            section = &section[4 + payload.len()..];
        }
        Ok(Attributes(all))
    }

    /// The numbers of each attribute of a kind.
    pub fn all(&self, kind: u8) -> impl Iterator<Item = &[u64]> {
        self.0.iter().filter(move |(other, _)| *other == kind).map(|(_, numbers)| &numbers[..])
    }

    pub fn first(&self, kind: u8) -> Option<u64> {
        self.all(kind).next()?.first().copied()
    }
}
