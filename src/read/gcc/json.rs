//! Streams `[metadata, passes, records]`, holding one top-level record at a time.
//!
//! Scopes nest a few deep. serde_json refuses more than 128 levels, which bounds the recursion.

use std::cell::Cell;
use std::fmt;
use std::io::{self, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use foldhash::HashMap;
use serde::de::{DeserializeSeed, Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use ustr::Ustr;

use super::record::Record;
use crate::model::{Position, compiler_in};
use crate::read::wording;
use crate::support::limits;

#[derive(Deserialize)]
struct Metadata {
    format: String,
    #[serde(default)]
    generator: serde_json::Value,
}

#[derive(Deserialize)]
struct Pass {
    id: Ustr,
    name: Ustr,
    #[serde(default)]
    children: Vec<Pass>,
}

/// Why the reading ended early.
pub enum Stop {
    OtherVersion(String),
    /// Bytes count from the start of the unpacked text.
    Damage(Position, String),
}

/// Hands `take` each whole record, with the names of passes in place of their ids. `compiler`
/// gets the name and version of the one that wrote them.
pub fn read(
    text: impl Read,
    compiler: &mut Option<Ustr>,
    take: impl FnMut(Record),
) -> Result<(), Stop> {
    // GCC copies the bytes of a file's name, whatever their encoding.
    let text = DecodeReaderBytesBuilder::new().encoding(Some(encoding_rs::UTF_8)).build(text);
    let progress = Progress::default();
    let text = BufReader::with_capacity(limits::SNIFF_BYTES, Metered { text, progress: &progress });
    let mut json = serde_json::Deserializer::from_reader(text);
    let mut records = Records { take, passes: HashMap::default(), progress: &progress };
    let mut other_version = None;
    let file = File { records: &mut records, other_version: &mut other_version, compiler };
    let Err(error) = json.deserialize_seq(file).and_then(|()| json.end()) else { return Ok(()) };
    let at = match error.line() {
        _ if error.is_io() || error.is_eof() => Position::Byte(progress.read.get()),
        ..=1 => Position::Byte((error.column() as u64).saturating_sub(1)),
        line => Position::Line(line as u64),
    };
    let cause = match error.io_error_kind() {
        _ if error.is_eof() => "the file is cut short".to_owned(),
        Some(io::ErrorKind::UnexpectedEof) => "the file is cut short".to_owned(),
        _ => wording::json_fault(&error),
    };
    Err(other_version.map_or(Stop::Damage(at, cause), Stop::OtherVersion))
}

#[derive(Default)]
struct Progress {
    read: Cell<u64>,
    /// The value of `read` at the end of the last complete record.
    taken: Cell<u64>,
}

struct Metered<'p, R> {
    text: R,
    progress: &'p Progress,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Progress { read, taken } = self.progress;
        if read.get() - taken.get() > limits::SCOPE_BYTES {
            return Err(io::Error::other("a record is larger than 256 MiB"));
        }
        self.text.read(buffer).inspect(|length| read.set(read.get() + *length as u64))
    }
}

struct File<'f, 'p, F> {
    records: &'f mut Records<'p, F>,
    other_version: &'f mut Option<String>,
    compiler: &'f mut Option<Ustr>,
}

impl<'de, F: FnMut(Record)> Visitor<'de> for File<'_, '_, F> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a list of metadata, passes and records")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut parts: A) -> Result<(), A::Error> {
        let missing = |part| A::Error::missing_field(part);
        let Metadata { format, generator } =
            parts.next_element()?.ok_or_else(|| missing("metadata"))?;
        if format != "1" {
            *self.other_version = Some(format);
            return Err(A::Error::custom("another version"));
        }
        let version = generator["version"].as_str().unwrap_or_default();
        *self.compiler = compiler_in(&format!("GCC: {version}"));
        let mut passes: Vec<Pass> = parts.next_element()?.ok_or_else(|| missing("passes"))?;
        while let Some(Pass { id, name, children }) = passes.pop() {
            self.records.passes.insert(id, name);
            passes.extend(children);
        }
        parts.next_element_seed(self.records)?.ok_or_else(|| missing("records"))
    }
}

struct Records<'p, F> {
    take: F,
    /// Names by id, which is an address in that run of the compiler.
    passes: HashMap<Ustr, Ustr>,
    progress: &'p Progress,
}

impl<'de, F: FnMut(Record)> DeserializeSeed<'de> for &mut Records<'_, F> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_seq(self)
    }
}

impl<'de, F: FnMut(Record)> Visitor<'de> for &mut Records<'_, F> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a list of records")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut records: A) -> Result<(), A::Error> {
        while let Some(mut record) = records.next_element::<Record>()? {
            self.progress.taken.set(self.progress.read.get());
            record.change_all(|record| {
                record.pass = record.pass.and_then(|id| self.passes.get(&id).copied())
            });
            (self.take)(record);
        }
        Ok(())
    }
}
