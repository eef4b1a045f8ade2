//! Cuts the body of a recording into records, and unpacks those of `perf record -z`.

use std::io::{self, BufRead, Read};

use zstd_safe::{DCtx, InBuffer, OutBuffer};

use crate::support::limits;

/// The kinds of record that perf itself adds to the kernel's.
pub mod kind {
    pub const ATTRIBUTES: u32 = 64;
    pub const TRACING_DATA: u32 = 66;
    pub const BUILD_ID: u32 = 67;
    pub const FINISHED_ROUND: u32 = 68;
    pub const AUXTRACE: u32 = 71;
    pub const FEATURE: u32 = 80;
    pub const COMPRESSED: u32 = 81;
    pub const COMPRESSED_WITH_SIZE: u32 = 83;
    /// Far above any kind so far.
    pub const IMPOSSIBLE: u32 = 256;
}

const HEADER_BYTES: usize = 8;

pub struct Record {
    pub kind: u32,
    pub misc: u16,
    pub body: Vec<u8>,
    /// Where it starts in the file, or the compressed record that holds it does.
    pub at: u64,
}

impl Record {
    pub fn read(stream: &mut impl Read, at: u64) -> io::Result<Record> {
        let mut header = [0; HEADER_BYTES];
        stream.read_exact(&mut header)?;
        let [kind @ .., misc_low, misc_high, size_low, size_high] = header;
        let size = usize::from(u16::from_le_bytes([size_low, size_high]));
        let length = size.checked_sub(HEADER_BYTES).ok_or_else(not_a_record)?;
        let mut body = vec![0; length];
        stream.read_exact(&mut body)?;
        let misc = u16::from_le_bytes([misc_low, misc_high]);
        Ok(Record { kind: u32::from_le_bytes(kind), misc, body, at })
    }
}

fn not_a_record() -> io::Error {
    io::Error::other("this is not a record")
}

pub fn u32_at(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

pub fn u64_at(bytes: &[u8], at: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

pub struct Records<R> {
    stream: R,
    /// Where the next record starts, or the one that could not be read.
    pub at: u64,
    unpacker: Option<Unpacker>,
}

impl<R: BufRead> Records<R> {
    pub fn new(stream: R, at: u64) -> Self {
        Records { stream, at, unpacker: None }
    }

    pub fn next(&mut self) -> io::Result<Option<Record>> {
        loop {
            if let Some(unpacker) = &mut self.unpacker
                && let Some(record) = unpacker.next()?
            {
                return Ok(Some(record));
            }
            if self.stream.fill_buf()?.is_empty() {
                let is_cut = self.unpacker.as_ref().is_some_and(Unpacker::is_inside_record);
                return if is_cut { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(None) };
            }
            let record = self.next_in_file()?;
            if !matches!(record.kind, kind::COMPRESSED | kind::COMPRESSED_WITH_SIZE) {
                return Ok(Some(record));
            }
            self.unpacker.get_or_insert_default().feed(record).ok_or_else(not_a_record)?;
        }
    }

    fn next_in_file(&mut self) -> io::Result<Record> {
        let record = Record::read(&mut self.stream, self.at)?;
        // Two kinds are followed by data that their size leaves out.
        let attached = match record.kind {
            0 | kind::IMPOSSIBLE.. => None,
            kind::TRACING_DATA => u32_at(&record.body, 0).map(u64::from),
            kind::AUXTRACE => u64_at(&record.body, 0),
            _ => Some(0),
        };
        let attached = attached.ok_or_else(not_a_record)?;
        if attached > 0
            && io::copy(&mut (&mut self.stream).take(attached), &mut io::sink())? < attached
        {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.at += (HEADER_BYTES + record.body.len()) as u64 + attached;
        Ok(record)
    }
}

/// All compressed records are one zstd stream, and a record inside may span two of them.
#[derive(Default)]
struct Unpacker {
    context: DCtx<'static>,
    packed: Vec<u8>,
    packed_used: usize,
    /// Where `packed` is in the file.
    at: u64,
    unpacked: Vec<u8>,
    unpacked_used: usize,
    expanded_bytes: u64,
}

impl Unpacker {
    fn feed(&mut self, record: Record) -> Option<()> {
        self.packed = match record.kind {
            kind::COMPRESSED => record.body,
            _ => {
                let size = usize::try_from(u64_at(&record.body, 0)?).ok()?;
                record.body[8..].get(..size)?.to_vec()
            }
        };
        (self.packed_used, self.at) = (0, record.at);
        Some(())
    }

    fn is_inside_record(&self) -> bool {
        self.unpacked_used < self.unpacked.len()
    }

    /// `None` if it needs to be fed.
    fn next(&mut self) -> io::Result<Option<Record>> {
        loop {
            let mut rest = &self.unpacked[self.unpacked_used..];
            match Record::read(&mut rest, self.at) {
                Ok(record) => {
                    self.unpacked_used = self.unpacked.len() - rest.len();
                    return self.count(&record).map(|()| Some(record));
                }
                Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => return Err(error),
                Err(_) if !self.unpack_more()? => return Ok(None),
                Err(_) => {}
            }
        }
    }

    fn count(&mut self, record: &Record) -> io::Result<()> {
        /// Copies of one stack rightly shrink to almost nothing, so only this much of each counts.
        const COUNTED_BYTES: usize = 4096;
        self.expanded_bytes += (HEADER_BYTES + record.body.len()).min(COUNTED_BYTES) as u64;
        let allowed = self.at.saturating_mul(limits::EXPANSION).max(limits::FREELY_EXPANDED_BYTES);
        if self.expanded_bytes > allowed {
            let reason = format!("it expands to more than {} times its size", limits::EXPANSION);
            return Err(io::Error::other(reason));
        }
        Ok(())
    }

    /// False if nothing was left to unpack.
    fn unpack_more(&mut self) -> io::Result<bool> {
        self.unpacked.drain(..std::mem::take(&mut self.unpacked_used));
        let (kept, used) = (self.unpacked.len(), self.packed_used);
        self.unpacked.reserve(DCtx::out_size());
        let mut input = InBuffer { src: &self.packed, pos: used };
        let mut output = OutBuffer::around_pos(&mut self.unpacked, kept);
        let result = self.context.decompress_stream(&mut output, &mut input);
        result.map_err(|_| io::Error::other("its compressed data is damaged"))?;
        self.packed_used = input.pos;
        Ok(self.unpacked.len() > kept || self.packed_used > used)
    }
}
