//! Finds the GPU code in a file from its headers alone, since most objects have none.

use std::fs::File;
use std::io::{Cursor, Read, Seek};
use std::ops::Range;

use object::read::archive::ArchiveFile;
use object::{FileKind, Object, ObjectKind, ObjectSection, ReadCache, ReadRef};

use super::{amd, bundle, cubin, fatbin};
use crate::model::Vendor;

/// COFF cuts a section's name at eight bytes in a linked file.
const SECTIONS: [(&str, Vendor); 3] =
    [(".nv_fatb", Vendor::Nvidia), ("__nv_rel", Vendor::Nvidia), (".hip_fat", Vendor::Amd)];

/// One read of a file this small is faster than one for each of its headers and names.
const READ_AT_ONCE: u64 = 64 << 10;

#[derive(Default)]
pub struct Host {
    /// Each holds fat binaries, offload bundles, or the code for one GPU.
    pub parts: Vec<(Vendor, Range<u64>)>,
    /// It is an executable or a shared library.
    pub is_linked: bool,
    pub has_line_table: bool,
    /// Where an archive's first member starts that is cut short or cannot be found.
    pub cut_at: Option<u64>,
}

impl Host {
    /// A file that cannot be parsed has no parts.
    pub fn of(mut file: File) -> Self {
        match file.metadata().map(|facts| facts.len()) {
            Ok(length @ ..=READ_AT_ONCE) => {
                let mut bytes = vec![0; length as usize];
                file.read_exact(&mut bytes)
                    .map_or(Host::default(), |()| Host::in_stream(Cursor::new(bytes)))
            }
            _ => Host::in_stream(file),
        }
    }

    fn in_stream(stream: impl Read + Seek) -> Self {
        let (bytes, mut host) = (ReadCache::new(stream), Host::default());
        match ArchiveFile::parse(&bytes) {
            Ok(archive) if !archive.is_thin() => {
                let (whole, mut end) = ((&bytes).len().unwrap_or(0), 0);
                for member in archive.members() {
                    let range = member.ok().map(|member| member.file_range());
                    let Some((start, length)) =
                        range.filter(|(start, length)| start.saturating_add(*length) <= whole)
                    else {
                        host.cut_at = Some(end);
                        break;
                    };
                    host.add(bytes.range(start, length), start);
                    end = start + length;
                }
            }
            _ => host.add(&bytes, 0),
        }
        host
    }

    fn add<'b>(&mut self, bytes: impl ReadRef<'b>, start: u64) {
        let (Ok(head), Ok(length)) = (bytes.read_bytes_at(0, 24), bytes.len()) else { return };
        let whole = start..start.saturating_add(length);
        if cubin::is_start(head) || head.starts_with(&fatbin::MAGIC) {
            return self.parts.push((Vendor::Nvidia, whole));
        } else if amd::is_start(head) || bundle::is_start(head) {
            return self.parts.push((Vendor::Amd, whole));
        }
        let is_host = |kind| !matches!(kind, FileKind::MachO32 | FileKind::MachO64);
        let Some(Ok(file)) =
            FileKind::parse(bytes).is_ok_and(is_host).then(|| object::File::parse(bytes))
        else {
            return;
        };
        self.is_linked = file.kind() != ObjectKind::Relocatable;
        for section in file.sections() {
            let name = section.name().unwrap_or_default();
            self.has_line_table |= name == ".debug_line" || name == ".gnu_debuglink";
            let vendor = SECTIONS.iter().find(|(known, _)| name.starts_with(known));
            if let (Some((_, vendor)), Some((offset, length))) = (vendor, section.file_range()) {
                let from = start.saturating_add(offset);
                self.parts
                    .extend((length > 0).then(|| (*vendor, from..from.saturating_add(length))));
            }
        }
    }
}
