//! clang's offload bundles, plain or compressed, which hold AMD's code objects.

use super::amd;
use super::image::{Flaw, Image, Packing, after_padding, number, part};

pub const PLAIN: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED: &[u8] = b"CCOB";

pub fn is_start(bytes: &[u8]) -> bool {
    bytes.starts_with(PLAIN) || bytes.starts_with(COMPRESSED)
}

/// The code objects in what a compressed bundle held.
pub fn unpacked(bundle: &[u8]) -> Result<Vec<Image<'_>>, Flaw> {
    let mut images = Vec::new();
    if bundle.starts_with(PLAIN) {
        add_plain(bundle, &mut images).map(|_| images)
    } else {
        Err(Flaw::UnknownLayout)
    }
}

/// Adds the code objects of each plain bundle in a section, and each compressed bundle whole.
pub fn add_images<'b>(mut section: &'b [u8], images: &mut Vec<Image<'b>>) -> Result<(), Flaw> {
    while !section.is_empty() {
        let length = match section {
            _ if section.starts_with(PLAIN) => add_plain(section, images)?,
            _ if section.starts_with(COMPRESSED) => add_compressed(section, images)?,
            _ => return Err(Flaw::UnknownLayout),
        };
        section = after_padding(section, length);
    }
    Ok(())
}

/// Returns the bundle's length, which it does not state.
fn add_plain<'b>(bundle: &'b [u8], images: &mut Vec<Image<'b>>) -> Result<u64, Flaw> {
    let (mut entry, mut end) = (PLAIN.len() as u64 + 8, 0);
    for _ in 0..number(bundle, PLAIN.len() as u64, 8)? {
        let (offset, length) = (number(bundle, entry, 8)?, number(bundle, entry + 8, 8)?);
        let target = part(bundle, entry + 24, number(bundle, entry + 16, 8)?)?;
        entry += 24 + target.len() as u64;
        // The host's entry is empty, and with `-fgpu-rdc` the others are bitcode.
        if length > 0 {
            let code = part(bundle, offset, length)?;
            images.extend(amd::is_start(code).then(|| Image::plain(code)));
            end = end.max(offset + length);
        }
    }
    Ok(end.max(entry))
}

fn add_compressed<'b>(bundle: &'b [u8], images: &mut Vec<Image<'b>>) -> Result<u64, Flaw> {
    const HASH_BYTES: u64 = 8;
    let version = number(bundle, 4, 2)?;
    let width = match version {
        1 | 2 => 4,
        3 => 8,
        _ => return Err(Flaw::UnknownLayout),
    };
    let packing = match number(bundle, 6, 2)? {
        0 => Packing::Zlib,
        1 => Packing::Zstd,
        _ => return Err(Flaw::UnknownLayout),
    };
    // Version 1 does not state its own length, so it ends where the next one starts.
    let (length, sizes) = match version {
        1 => (
            memchr::memmem::find(&bundle[1..], &bundle[..8]).map_or(bundle.len(), |it| it + 1)
                as u64,
            1,
        ),
        _ => (number(bundle, 8, width)?, 2),
    };
    let unpacked_length = number(bundle, 8 + (sizes - 1) * width, width)?;
    let header = 8 + sizes * width + HASH_BYTES;
    let mut bytes = part(bundle, header, length.checked_sub(header).ok_or(Flaw::Damaged)?)?;
    if let Packing::Zstd = packing {
        bytes = zstd_safe::find_frame_compressed_size(bytes).map_or(bytes, |frame| &bytes[..frame]);
    }
    images.push(Image { packing, unpacked_length, ..Image::plain(bytes) });
    Ok(length)
}
