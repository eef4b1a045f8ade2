//! LLVM's offload binaries, in which OpenMP keeps the code for each GPU.

use std::ops::Range;

use super::image::{Flaw, after_padding, number, part};

pub const SECTION: &str = ".llvm.offloading";
const MAGIC: &[u8] = b"\x10\xff\x10\xad";
const ENTRY_BYTES: u64 = 40;

/// Where each image lies in a section. Before the link, these are bitcode.
pub fn images(section: &[u8]) -> Result<Vec<Range<u64>>, Flaw> {
    let (mut images, mut rest) = (Vec::new(), section);
    while rest.starts_with(MAGIC) {
        let start = (section.len() - rest.len()) as u64;
        let binary = part(rest, 0, number(rest, 8, 8)?)?;
        // Version 1 has one entry, and states its size where later ones state their number.
        let count = if number(binary, 4, 4)? == 1 { 1 } else { number(binary, 24, 8)? };
        let entries = part(binary, number(binary, 16, 8)?, count.saturating_mul(ENTRY_BYTES))?;
        for entry in entries.chunks(ENTRY_BYTES as usize) {
            let offset = number(entry, 24, 8)?;
            let length = part(binary, offset, number(entry, 32, 8)?)?.len() as u64;
            images.extend((length > 0).then(|| start + offset..start + offset + length));
        }
        rest = after_padding(rest, binary.len() as u64);
    }
    Ok(images)
}
