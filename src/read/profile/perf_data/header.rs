//! What a recording says about itself: its events, and the build ids of what ran. A file has this
//! in sections around its records. A pipe has it in records.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use byteorder::LittleEndian;
use linux_perf_event_reader::constants::PERF_RECORD_MISC_BUILD_ID_SIZE;
use linux_perf_event_reader::{
    Endianness, HardwareEventId, PerfEventAttr, PerfEventType, RecordParseInfo, RecordType,
    SampleFormat, SamplingPolicy, get_record_id,
};
use ustr::Ustr;

use super::records::{Record, kind, u32_at, u64_at};
use crate::model::OrderedMap;
use crate::read::profile::perf_event;
use crate::support::limits;

const BUILD_ID_FEATURE: u64 = 2;
const EVENT_NAMES_FEATURE: u64 = 12;
const FOLDER_FEATURE: u64 = 24;
/// An offset and a size.
const SECTION_BYTES: usize = 16;

/// The fields that a sample may start with. Each takes eight bytes.
pub const FIXED_FIELDS: SampleFormat = SampleFormat::IDENTIFIER
    .union(SampleFormat::IP)
    .union(SampleFormat::TID)
    .union(SampleFormat::TIME)
    .union(SampleFormat::ADDR)
    .union(SampleFormat::ID)
    .union(SampleFormat::STREAM_ID)
    .union(SampleFormat::CPU)
    .union(SampleFormat::PERIOD);

pub struct Event {
    pub name: Ustr,
    pub layout: RecordParseInfo,
    /// For samples that do not state their own.
    pub period: Option<u64>,
    /// Its samples have callers, in fields that `layout` leaves out.
    pub has_unread_callers: bool,
}

#[derive(Default)]
pub struct Header {
    /// In the order of the command line.
    pub events: Vec<Event>,
    event_by_id: OrderedMap<u64, usize>,
    pub build_ids: OrderedMap<Ustr, Box<[u8]>>,
}

/// Where a file's records are.
pub struct Body {
    pub start: u64,
    /// perf writes this last, so a recording that was killed has none.
    pub size: Option<u64>,
    /// The sections after the records are all there.
    pub has_whole_end: bool,
    /// More records are in the files beside this one.
    pub is_in_folder: bool,
}

impl Header {
    /// `None` if not even the events can be read.
    pub fn of_file(file: &File) -> Option<(Header, Body)> {
        let mut header = Header::default();
        let fixed = read_at(file, 0, 104)?;
        let entry_bytes = usize::try_from(u64_at(&fixed, 16)?).ok()?;
        let attribute_bytes = entry_bytes.checked_sub(SECTION_BYTES)?;
        // Many entries could each point at the same long list.
        let mut id_bytes = 0;
        for entry in read_section(file, &fixed[24..])?.chunks_exact(entry_bytes) {
            let (attributes, ids) = entry.split_at(attribute_bytes);
            let ids = read_section(file, ids)?;
            id_bytes = Some(id_bytes + ids.len() as u64)
                .filter(|sum| *sum <= limits::PERF_SECTION_BYTES)?;
            header.add_event(attributes, &ids)?;
        }
        let (start, size) = (u64_at(&fixed, 40)?, u64_at(&fixed, 48).filter(|size| *size > 0));
        let end = size.and_then(|size| start.checked_add(size));
        let present = u64_at(&fixed, 72)?;
        let has_whole_end = end.and_then(|end| header.read_features(file, end, present)).is_some();
        let is_in_folder = present >> FOLDER_FEATURE & 1 == 1;
        Some((header, Body { start, size, has_whole_end, is_in_folder }))
    }

    /// After the records comes a table, with a section for each bit of `present`.
    fn read_features(&mut self, file: &File, table_start: u64, present: u64) -> Option<()> {
        let table_bytes = u64::from(present.count_ones()) * SECTION_BYTES as u64;
        let table = read_at(file, table_start, table_bytes)?;
        let file_bytes = file.metadata().ok()?.len();
        let features = (0..64).filter(|feature| present >> feature & 1 == 1);
        for (feature, section) in features.zip(table.chunks(SECTION_BYTES)) {
            u64_at(section, 0)?
                .checked_add(u64_at(section, 8)?)
                .filter(|end| *end <= file_bytes)?;
            if matches!(feature, BUILD_ID_FEATURE | EVENT_NAMES_FEATURE) {
                self.add_feature(feature, &read_section(file, section)?)?;
            }
        }
        Some(())
    }

    /// Takes one of perf's own records. `None` if it is damaged.
    pub fn add(&mut self, record: &Record) -> Option<()> {
        let body = &record.body;
        match record.kind {
            kind::ATTRIBUTES => {
                let (attributes, ids) = body.split_at_checked(u32_at(body, 4)? as usize)?;
                self.add_event(attributes, ids)
            }
            kind::FEATURE => self.add_feature(u64_at(body, 0)?, &body[8..]),
            kind::BUILD_ID => self.add_build_id(record),
            _ => Some(()),
        }
    }

    /// The index of the event that one of the kernel's records belongs to.
    pub fn event_of(&self, record: &Record) -> Option<usize> {
        // perf lays out all events so that the id is in the same place.
        let place = &self.events.first()?.layout.id_parse_info;
        let id =
            get_record_id::<LittleEndian>(RecordType(record.kind), record.body[..].into(), place);
        Some(id.and_then(|id| self.event_by_id.get(&id).copied()).unwrap_or(0))
    }

    fn add_event(&mut self, attributes: &[u8], ids: &[u8]) -> Option<()> {
        let (attributes, _) = PerfEventAttr::parse::<_, LittleEndian>(attributes).ok()?;
        let ids = ids.as_chunks().0.iter().map(|id| u64::from_le_bytes(*id));
        self.event_by_id.extend(ids.map(|id| (id, self.events.len())));
        let mut layout = RecordParseInfo::new(&attributes, Endianness::LittleEndian);
        let unread = unread_fields(layout.sample_format);
        layout.sample_format -= unread;
        let period = match attributes.sampling_policy {
            SamplingPolicy::Period(period) => Some(period.get()),
            _ => None,
        };
        self.events.push(Event {
            name: default_name(attributes.type_).into(),
            layout,
            period,
            has_unread_callers: unread.contains(SampleFormat::CALLCHAIN),
        });
        Some(())
    }

    fn add_feature(&mut self, feature: u64, mut bytes: &[u8]) -> Option<()> {
        match feature {
            BUILD_ID_FEATURE => {
                while !bytes.is_empty() {
                    self.add_build_id(&Record::read(&mut bytes, 0).ok()?)?;
                }
            }
            // Each event again: its attributes, a number of ids, its name, and the ids.
            EVENT_NAMES_FEATURE => {
                let (count, attribute_bytes) = (u32_at(bytes, 0)?, u32_at(bytes, 4)?);
                bytes = &bytes[8..];
                for event in self.events.iter_mut().take(count as usize) {
                    bytes = bytes.get(attribute_bytes as usize..)?;
                    let (ids, name_bytes) = (u32_at(bytes, 0)?, u32_at(bytes, 4)?);
                    let (name, rest) = bytes[8..].split_at_checked(name_bytes as usize)?;
                    event.name = perf_event::name(&string(name));
                    bytes = rest.get((ids as usize).checked_mul(8)?..)?;
                }
            }
            _ => {}
        }
        Some(())
    }

    /// A process, 20 bytes of id, its length, and a path.
    fn add_build_id(&mut self, record: &Record) -> Option<()> {
        let (id, path) = record.body.get(4..)?.split_at_checked(24)?;
        let length = match record.misc & PERF_RECORD_MISC_BUILD_ID_SIZE {
            // Before Linux 5.11, a shorter id was only padded with zeros.
            0 => [8, 16].into_iter().find(|&end| id[end..20].iter().all(|byte| *byte == 0)),
            _ => Some(usize::from(id[20]).min(20)),
        };
        self.build_ids.insert(string(path), id[..length.unwrap_or(20)].into());
        Some(())
    }
}

/// The fields of a sample after the last one that is needed. The parser misreads the counters of
/// `-e '{a,b}:S'`, so reading stops before those, and such samples have no callers.
fn unread_fields(format: SampleFormat) -> SampleFormat {
    let up_to_stack = SampleFormat::CALLCHAIN
        | SampleFormat::RAW
        | SampleFormat::BRANCH_STACK
        | SampleFormat::REGS_USER
        | SampleFormat::STACK_USER;
    let rest = format - FIXED_FIELDS;
    if format.contains(SampleFormat::READ) { rest } else { rest - up_to_stack }
}

/// For a recording that is cut before its names. `CpuClock` becomes `cpu-clock`, as perf has it.
fn default_name(event: PerfEventType) -> String {
    let variant = match event {
        PerfEventType::Hardware(HardwareEventId::CpuCycles, _) => return "cycles".to_owned(),
        PerfEventType::Hardware(event, _) => format!("{event:?}"),
        PerfEventType::Software(event) => format!("{event:?}"),
        _ => return "an unnamed event".to_owned(),
    };
    let mut name = String::new();
    for letter in variant.chars() {
        name.extend((letter.is_uppercase() && !name.is_empty()).then_some('-'));
        name.push(letter.to_ascii_lowercase());
    }
    name
}

/// The text before the first zero.
pub fn string(bytes: &[u8]) -> Ustr {
    let end = memchr::memchr(0, bytes).unwrap_or(bytes.len());
    String::from_utf8_lossy(&bytes[..end]).as_ref().into()
}

fn read_section(file: &File, section: &[u8]) -> Option<Vec<u8>> {
    read_at(file, u64_at(section, 0)?, u64_at(section, 8)?)
}

fn read_at(mut file: &File, start: u64, size: u64) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(start)).ok()?;
    file.take(size.min(limits::PERF_SECTION_BYTES)).read_to_end(&mut bytes).ok()?;
    (bytes.len() as u64 == size).then_some(bytes)
}
