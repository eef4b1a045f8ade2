//! The code for one GPU, as a container holds it.

use std::borrow::Cow;
use std::io::Read;

use crate::support::limits;

pub type Elf<'b> = object::read::elf::ElfFile64<'b, object::LittleEndian>;

/// Why some GPU code could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Flaw {
    Damaged,
    UnknownLayout,
}

#[derive(Clone, Copy)]
pub enum Packing {
    None,
    Lz4,
    Zstd,
    Zlib,
}

#[derive(Clone)]
pub struct Image<'b> {
    pub bytes: &'b [u8],
    pub packing: Packing,
    pub unpacked_length: u64,
    /// The `a` of `sm_90a` or the `f` of `sm_100f`, where the container says.
    pub suffix: Option<&'static str>,
    /// What a cubin was compiled from, where the container has that.
    pub ptx: Option<Box<Image<'b>>>,
}

impl<'b> Image<'b> {
    pub fn plain(bytes: &'b [u8]) -> Self {
        Image { bytes, packing: Packing::None, unpacked_length: 0, suffix: None, ptx: None }
    }

    pub fn unpack(&self) -> Result<Cow<'b, [u8]>, Flaw> {
        let allowed =
            (limits::EXPANSION * self.bytes.len() as u64).max(limits::FREELY_EXPANDED_BYTES);
        if self.unpacked_length > allowed.min(limits::MODULE_BYTES as u64) {
            return Err(Flaw::Damaged);
        }
        let mut out = vec![0; self.unpacked_length as usize];
        let length = match self.packing {
            Packing::None => return Ok(self.bytes.into()),
            Packing::Lz4 => lz4_flex::block::decompress_into(self.bytes, &mut out).ok(),
            Packing::Zstd => zstd_safe::decompress(&mut out[..], self.bytes).ok(),
            Packing::Zlib => flate2::read::ZlibDecoder::new(self.bytes)
                .read_exact(&mut out)
                .ok()
                .map(|()| out.len()),
        };
        if length == Some(out.len()) { Ok(out.into()) } else { Err(Flaw::Damaged) }
    }
}

/// The little-endian number of `width` bytes at `offset`.
pub fn number(bytes: &[u8], offset: u64, width: u64) -> Result<u64, Flaw> {
    Ok(part(bytes, offset, width)?
        .iter()
        .rev()
        .fold(0, |number, byte| number << 8 | u64::from(*byte)))
}

pub fn part(bytes: &[u8], offset: u64, length: u64) -> Result<&[u8], Flaw> {
    object::ReadRef::read_bytes_at(bytes, offset, length).map_err(|_| Flaw::Damaged)
}

/// What follows the first `length` bytes and the zeros that a linker pads them with.
pub fn after_padding(bytes: &[u8], length: u64) -> &[u8] {
    let rest = bytes.get(length as usize..).unwrap_or_default();
    &rest[rest.iter().take_while(|byte| **byte == 0).count()..]
}
