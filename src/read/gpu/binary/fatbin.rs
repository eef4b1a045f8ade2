//! NVIDIA's fat binaries. The layout is not documented, and was checked with CUDA 12.9 and 13.

use super::image::{Flaw, Image, Packing, after_padding, number, part};

pub const MAGIC: [u8; 4] = 0xBA55_ED50_u32.to_le_bytes();
const VERSION: u64 = 1;
const PTX: u64 = 1;
const CUBIN: u64 = 2;
const SHORTEST_ENTRY_HEADER: u64 = 64;

const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
const ONE_ARCHITECTURE: u64 = 0x10_0000;
const ONE_FAMILY: u64 = 0x20_0000;

/// Adds the cubins of each fat binary in a section. The other entries are PTX or IR.
pub fn add_cubins<'b>(mut section: &'b [u8], images: &mut Vec<Image<'b>>) -> Result<(), Flaw> {
    while !section.is_empty() {
        if !section.starts_with(&MAGIC) || number(section, 4, 2)? != VERSION {
            return Err(Flaw::UnknownLayout);
        }
        let (header, length) = (number(section, 6, 2)?.max(16), number(section, 8, 8)?);
        let mut entries = section.get(header as usize..).ok_or(Flaw::Damaged)?;
        let is_cut = (entries.len() as u64) < length;
        entries = part(entries, 0, length).unwrap_or(entries);
        let mut read = Vec::new();
        let outcome = add_entries(entries, &mut read);
        images.extend(cubins_with_their_ptx(&read));
        outcome?;
        if is_cut {
            return Err(Flaw::Damaged);
        }
        section = after_padding(section, header + length);
    }
    Ok(())
}

struct Entry<'b> {
    kind: u64,
    architecture: u64,
    image: Image<'b>,
}

fn add_entries<'b>(mut entries: &'b [u8], read: &mut Vec<Entry<'b>>) -> Result<(), Flaw> {
    while !entries.is_empty() {
        entries = add_entry(entries, read)?;
    }
    Ok(())
}

/// PTX for another architecture may come from other branches of the source.
fn cubins_with_their_ptx<'b>(entries: &[Entry<'b>]) -> impl Iterator<Item = Image<'b>> {
    entries.iter().filter(|entry| entry.kind == CUBIN).map(|cubin| {
        let ptx = entries.iter().find(|it| (it.kind, it.architecture) == (PTX, cubin.architecture));
        Image { ptx: ptx.map(|ptx| ptx.image.clone().into()), ..cubin.image.clone() }
    })
}

/// Returns the entries after it.
fn add_entry<'b>(entries: &'b [u8], read: &mut Vec<Entry<'b>>) -> Result<&'b [u8], Flaw> {
    let (kind, header, length) =
        (number(entries, 0, 2)?, number(entries, 4, 4)?, number(entries, 8, 8)?);
    if header < SHORTEST_ENTRY_HEADER {
        return Err(Flaw::UnknownLayout);
    }
    let (payload, flags) = (part(entries, header, length)?, number(entries, 40, 8)?);
    let has = |flag| flags & flag != 0;
    let packing =
        [(LZ4, Packing::Lz4), (ZSTD, Packing::Zstd)].into_iter().find(|(flag, _)| has(*flag));
    let suffix =
        [(ONE_ARCHITECTURE, "a"), (ONE_FAMILY, "f")].into_iter().find(|(flag, _)| has(*flag));
    let suffix = Some(suffix.map_or("", |(_, suffix)| suffix));
    let image = match packing {
        _ if kind != CUBIN && kind != PTX => None,
        None => Some(Image { suffix, ..Image::plain(payload) }),
        Some((_, packing)) => {
            let bytes = part(payload, 0, number(entries, 16, 4)?)?;
            Some(Image {
                bytes,
                packing,
                unpacked_length: number(entries, 56, 8)?,
                suffix,
                ptx: None,
            })
        }
    };
    let architecture = number(entries, 28, 4)?;
    read.extend(image.map(|image| Entry { kind, architecture, image }));
    Ok(&entries[(header + length) as usize..])
}
