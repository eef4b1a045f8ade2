//! Finds the GPU code in a file from its headers alone, since most objects have none.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use object::read::archive::ArchiveFile;
use object::{FileKind, Object, ObjectKind, ObjectSection, ReadCache, ReadRef};

use super::{amd, bundle, cubin, cupy, fatbin, offload};
use crate::model::Vendor;
use crate::read::open;

/// COFF cuts a section's name at eight bytes in a linked file.
const SECTIONS: [(&str, Vendor); 3] =
    [(".nv_fatb", Vendor::Nvidia), ("__nv_rel", Vendor::Nvidia), (".hip_fat", Vendor::Amd)];

/// One read of a file this small is faster than one for each of its headers and names.
const READ_AT_ONCE: u64 = 64 << 10;

/// Enough to tell GPU code and its containers by.
const HEAD_BYTES: u64 = 24;
/// How much of a file that is cut short is searched for GPU code.
const SEARCHED_BYTES: u64 = 64 << 20;

#[derive(Default)]
pub struct Host {
    /// Each holds fat binaries, offload bundles, or the code for one GPU.
    pub parts: Vec<(Vendor, Range<u64>)>,
    /// It is an executable or a shared library.
    pub is_linked: bool,
    pub has_line_table: bool,
    pub is_cupys: bool,
    /// Where an archive's first member starts that is cut short or cannot be found, or where an object ends too soon.
    pub cut_at: Option<u64>,
    /// It has lost its table of sections, and what is left has the look of GPU code.
    has_remains: bool,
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

    pub fn has_gpu_code(&self) -> bool {
        !self.parts.is_empty() || self.has_remains
    }

    /// The bytes of one of its parts.
    pub fn bytes(&self, file: &Path, range: &Range<u64>) -> io::Result<Vec<u8>> {
        let mut stream = File::open(file)?;
        stream.seek(SeekFrom::Start(range.start))?;
        let mut bytes = open::read_whole(stream.take(range.end - range.start))?;
        // CuPy takes NVRTC's cubin for a C string, and drops the zero that it ends with.
        bytes.extend(self.is_cupys.then_some(0));
        Ok(bytes)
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
            _ => match cupy::start_of_code(&bytes) {
                Some(start) => host.add_cupys(&bytes, start),
                None => host.add(&bytes, 0),
            },
        }
        host
    }

    /// The code reaches from `start` to the end of the file.
    fn add_cupys<'b>(&mut self, file: impl ReadRef<'b>, start: u64) {
        let Ok(length) = file.len() else { return };
        self.is_cupys = true;
        match file.read_bytes_at(start, HEAD_BYTES) {
            Ok(head) => self.parts.extend(vendor_of(head).map(|vendor| (vendor, start..length))),
            Err(()) => self.cut_at = Some(length),
        }
    }

    fn add<'b>(&mut self, bytes: impl ReadRef<'b>, start: u64) {
        let (Ok(head), Ok(length)) = (bytes.read_bytes_at(0, HEAD_BYTES), bytes.len()) else {
            return;
        };
        let whole = start..start.saturating_add(length);
        if let Some(vendor) = vendor_of(head) {
            return self.parts.push((vendor, whole));
        }
        let is_host = |kind| !matches!(kind, FileKind::MachO32 | FileKind::MachO64);
        let Some(Ok(file)) =
            FileKind::parse(bytes).is_ok_and(is_host).then(|| object::File::parse(bytes))
        else {
            if head.starts_with(b"\x7fELF")
                && bytes.read_bytes_at(0, length.min(SEARCHED_BYTES)).is_ok_and(has_container)
            {
                (self.has_remains, self.cut_at) = (true, Some(whole.end));
            }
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
            if let (offload::SECTION, Some((offset, _))) = (name, section.file_range()) {
                self.add_offloaded(section.data().unwrap_or_default(), start + offset);
            }
        }
    }

    fn add_offloaded(&mut self, section: &[u8], start: u64) {
        let Ok(images) = offload::images(section) else {
            (self.has_remains, self.cut_at) = (true, Some(start));
            return;
        };
        for image in images {
            let vendor = vendor_of(&section[image.start as usize..image.end as usize]);
            self.parts.extend(vendor.map(|it| (it, start + image.start..start + image.end)));
        }
    }
}

/// `None` unless the bytes start with machine code for a GPU, or with a container of that.
fn vendor_of(head: &[u8]) -> Option<Vendor> {
    if cubin::is_start(head) || head.starts_with(&fatbin::MAGIC) {
        return Some(Vendor::Nvidia);
    }
    (amd::is_start(head) || bundle::is_start(head)).then_some(Vendor::Amd)
}

fn has_container(bytes: &[u8]) -> bool {
    [&fatbin::MAGIC, bundle::PLAIN].iter().any(|magic| memchr::memmem::find(bytes, magic).is_some())
}
