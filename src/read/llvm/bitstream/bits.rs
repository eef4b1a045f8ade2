//! The part of LLVM's bit stream that remarks use: flat blocks, whose records have a few numbers
//! and at most one blob. `None` always means damage.
//!
//! The llvm-bitcode crate is not used: it allocates and recurses by counts in the file, so a
//! damaged file could abort the process.

use std::ops::Range;

/// Blocks are aligned to words of this size.
pub const WORD_BYTES: usize = 4;
pub const HEADER_BYTES: usize = 2 * WORD_BYTES;
/// The longest record has a code and five operands.
const OPERANDS: usize = 8;

struct Bits<'b> {
    bytes: &'b [u8],
    /// In bits.
    at: usize,
}

impl<'b> Bits<'b> {
    /// Up to 32 bits, least significant first.
    fn fixed(&mut self, width: usize) -> Option<u64> {
        let bytes = self.bytes.get(self.at / 8..(self.at + width).div_ceil(8))?;
        let word = bytes.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte));
        let value = word >> (self.at % 8) & ((1 << width) - 1);
        self.at += width;
        Some(value)
    }

    /// Chunks of two bits or more, whose top bit says that another follows.
    fn variable(&mut self, width: usize) -> Option<u64> {
        let (more, mut value) = (1 << (width - 1), 0);
        for shift in (0..64).step_by(width - 1) {
            let chunk = self.fixed(width)?;
            value |= (chunk & !more) << shift;
            if chunk & more == 0 {
                return Some(value);
            }
        }
        None
    }

    fn width(&mut self, chunk: usize, least: u64) -> Option<usize> {
        self.variable(chunk).filter(|width| (least..=32).contains(width)).map(|it| it as usize)
    }

    fn align(&mut self) {
        self.at = self.at.next_multiple_of(8 * WORD_BYTES);
    }

    fn blob(&mut self) -> Option<&'b [u8]> {
        let length = usize::try_from(self.variable(6)?).ok()?;
        self.align();
        let blob = self.bytes.get(self.at / 8..)?.get(..length)?;
        self.at += 8 * length;
        self.align();
        Some(blob)
    }
}

#[derive(Clone, Copy)]
pub enum Operand {
    Literal(u64),
    Fixed(usize),
    Variable(usize),
    Blob,
}

/// The layout of one kind of record.
pub type Abbreviation = Vec<Operand>;

#[derive(Default)]
pub struct Fields<'b> {
    numbers: [u64; OPERANDS],
    length: usize,
    pub blob: &'b [u8],
}

impl Fields<'_> {
    /// The record's code, then its operands.
    pub fn numbers(&self) -> &[u64] {
        &self.numbers[..self.length]
    }

    /// Drops numbers that do not fit. Only the unused names of blocks and records are that long.
    fn push(&mut self, number: u64) {
        if let Some(slot) = self.numbers.get_mut(self.length) {
            *slot = number;
            self.length += 1;
        }
    }
}

pub enum Entry<'b> {
    End,
    Definition(Abbreviation),
    Record(Fields<'b>),
}

/// A block at the top level, by where it lies in the file.
pub struct Block {
    pub id: u64,
    id_width: usize,
    /// Its bytes, header included. If the length is damaged, the range may pass the file's end.
    pub bytes: Range<usize>,
}

impl Block {
    pub fn at(file: &[u8], start: usize) -> Option<Block> {
        let mut bits = Bits { bytes: file.get(start..)?.get(..HEADER_BYTES)?, at: 0 };
        bits.fixed(2).filter(|entry| *entry == 1)?;
        let (id, id_width) = (bits.variable(8)?, bits.width(4, 2)?);
        bits.fixed(32usize.checked_sub(bits.at)?).filter(|padding| *padding == 0)?;
        let length = (bits.fixed(32)? as usize).saturating_mul(WORD_BYTES);
        Some(Block { id, id_width, bytes: start..(start + HEADER_BYTES).saturating_add(length) })
    }

    pub fn entries<'b>(&self, file: &'b [u8]) -> Option<Entries<'b>> {
        let bytes = file.get(self.bytes.start + HEADER_BYTES..self.bytes.end)?;
        Some(Entries { bits: Bits { bytes, at: 0 }, id_width: self.id_width })
    }
}

pub struct Entries<'b> {
    bits: Bits<'b>,
    id_width: usize,
}

impl<'b> Entries<'b> {
    pub fn next(&mut self, abbreviations: &[Abbreviation]) -> Option<Entry<'b>> {
        let (bits, mut fields) = (&mut self.bits, Fields::default());
        match bits.fixed(self.id_width)? {
            0 => {
                bits.align();
                return (bits.at / 8 == bits.bytes.len()).then_some(Entry::End);
            }
            1 => return None,
            2 => return definition(bits).map(Entry::Definition),
            3 => {
                fields.push(bits.variable(6)?);
                for _ in 0..bits.variable(6)? {
                    fields.push(bits.variable(6)?);
                }
            }
            id => {
                for operand in abbreviations.get(id as usize - 4)? {
                    match *operand {
                        Operand::Literal(value) => fields.push(value),
                        Operand::Fixed(width) => fields.push(bits.fixed(width)?),
                        Operand::Variable(width) => fields.push(bits.variable(width)?),
                        Operand::Blob => fields.blob = bits.blob()?,
                    }
                }
            }
        }
        Some(Entry::Record(fields))
    }
}

fn definition(bits: &mut Bits) -> Option<Abbreviation> {
    let count = bits.variable(5).filter(|count| *count <= OPERANDS as u64)?;
    let operand = |_| {
        if bits.fixed(1)? == 1 {
            return bits.variable(8).map(Operand::Literal);
        }
        match bits.fixed(3)? {
            1 => bits.width(5, 0).map(Operand::Fixed),
            2 => bits.width(5, 2).map(Operand::Variable),
            5 => Some(Operand::Blob),
            _ => None,
        }
    };
    (0..count).map(operand).collect()
}
