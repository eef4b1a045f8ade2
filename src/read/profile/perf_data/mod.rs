//! What `perf record` writes, to a file or to a pipe.
//!
//! A crate parses the kernel's records. The container around them is read here, so that a cut file
//! keeps its samples, damage has a position, and no size in the file decides how much is allocated.

mod header;
mod order;
mod processes;
mod records;
mod replay;
mod unwind;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use byteorder::LittleEndian;
use linux_perf_event_reader::{RecordType, get_record_timestamp};

use super::raw::RawProfile;
use crate::model::{Position, ProblemKind, Unit};
use crate::support::{limits, text};
use header::Header;
use order::TimeOrder;
use records::{Record, Records, kind, u64_at};
use replay::Replay;

const MAGIC: &[u8] = b"PERFILE2";
const BIG_ENDIAN_MAGIC: &[u8] = b"2ELIFREP";
/// The magic and this number.
const PIPE_HEADER_BYTES: u64 = 16;
const BAD_HEADER: &str = "its header is cut or damaged; record it again";
const WAY_OUT: &str = "record it again, and let perf finish";

pub fn recognise(head: &[u8]) -> bool {
    head.starts_with(MAGIC) || head.starts_with(BIG_ENDIAN_MAGIC)
}

pub fn read(mut stream: impl Read, path: &Path, unit: &mut Unit) -> Result<RawProfile> {
    let mut start = Vec::new();
    stream.by_ref().take(PIPE_HEADER_BYTES).read_to_end(&mut start)?;
    ensure!(
        start.starts_with(MAGIC),
        "it is from a big-endian machine; convert it there with `perf script > perf.txt`"
    );
    let replay = if u64_at(&start, 8).context(BAD_HEADER)? == PIPE_HEADER_BYTES {
        let mut replay = Replay::new(Header::default(), path);
        play(Records::new(BufReader::new(stream), PIPE_HEADER_BYTES), &mut replay, unit);
        replay
    } else {
        read_file(path, unit)?
    };
    if replay.lost() > 0 {
        let lost = text::counted(replay.lost(), "sample");
        let reason = format!(
            "perf lost {lost}, so shares may be off; record with a lower -F or more --mmap-pages"
        );
        unit.problem(ProblemKind::Missing, reason);
    }
    Ok(replay.profile)
}

fn read_file(path: &Path, unit: &mut Unit) -> Result<Replay> {
    // The end is needed first.
    const NOT_SEEKABLE: &str =
        "a perf.data cannot be read from gzip or a pipe; name the file itself";
    ensure!(path.is_file(), NOT_SEEKABLE);
    let (mut file, mut magic) = (File::open(path)?, [0; MAGIC.len()]);
    file.read_exact(&mut magic)?;
    ensure!(magic == MAGIC, NOT_SEEKABLE);

    let (header, body) = Header::of_file(&file).context(BAD_HEADER)?;
    let file_bytes = file.metadata()?.len();
    let start = file.seek(SeekFrom::Start(body.start.min(file_bytes)))?;
    let stream =
        BufReader::with_capacity(limits::SNIFF_BYTES, file.take(body.size.unwrap_or(u64::MAX)));
    let mut replay = Replay::new(header, path);
    play(Records::new(stream, start), &mut replay, unit);
    if unit.problems.is_empty() && !body.has_whole_end {
        let reason = format!(
            "its end is missing or damaged, so it may lack samples and build ids; {WAY_OUT}"
        );
        unit.damaged(Position::Byte(file_bytes), reason);
    }
    Ok(replay)
}

/// Goes on past a record whose content is damaged, and stops where the next one cannot be found.
fn play(mut records: Records<impl BufRead>, replay: &mut Replay, unit: &mut Unit) {
    let mut order = TimeOrder::default();
    let (mut first_damage, mut damaged) = (None, 0_u64);
    let mut note = |outcome: Option<()>, record: &Record| {
        if outcome.is_none() {
            first_damage.get_or_insert(record.at);
            damaged += 1;
        }
    };
    let mut end = None;
    while end.is_none() {
        match records.next() {
            Ok(Some(record)) if record.kind == kind::FINISHED_ROUND => order.finish_round(),
            Ok(Some(record)) if RecordType(record.kind).is_user_type() => {
                note(replay.header.add(&record), &record);
            }
            Ok(Some(record)) => order.push(time(&record, &replay.header).unwrap_or(0), record),
            last => {
                end = Some(last.map(drop));
                order.finish();
            }
        }
        while let Some(record) = order.pop() {
            note(replay.add(&record), &record);
            if replay.processes.mappings > limits::MAPPINGS {
                end = Some(Err(io::Error::other("its processes map too much code")));
                break;
            }
        }
    }
    if let Some(at) = first_damage {
        let skipped = text::counted(damaged, "damaged record");
        unit.damaged(Position::Byte(at), format!("{skipped} skipped; {WAY_OUT}"));
    }
    if let Some(Err(error)) = end {
        let cause = match error.kind() {
            io::ErrorKind::UnexpectedEof => "it is cut inside a record".to_owned(),
            _ => error.to_string(),
        };
        let reason = format!("{cause}, so later samples are lost; {WAY_OUT}");
        unit.damaged(Position::Byte(records.at), reason);
    }
}

fn time(record: &Record, header: &Header) -> Option<u64> {
    let layout = &header.events[header.event_of(record)?].layout;
    get_record_timestamp::<LittleEndian>(RecordType(record.kind), record.body[..].into(), layout)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Cost, Weighing};
    use crate::read::profile::testing::{
        fixture, id_of, read, read_fixture, samples_by_object, stacks,
    };

    const APP_ID: &str = "63caafb69aa350be3769277ca6c68ccfdf76e19d";

    fn bytes(name: &str) -> Vec<u8> {
        std::fs::read(fixture(name)).unwrap()
    }

    #[test]
    fn samples_are_where_perf_report_has_them() {
        for (name, objects, samples) in [
            ("family.data", "[kernel] 2, app 13, fixed 43, libshared.so 24", 82.0),
            ("pipe.data", "app 13, libshared.so 6", 19.0),
            ("packed.data", "app 11, libshared.so 9", 20.0),
            ("events.data", "app 15, libshared.so 5", 20.0),
            ("dwarf.data", "app 11, libshared.so 9", 20.0),
        ] {
            let profile = read_fixture(name);
            assert_eq!(samples_by_object(&profile), objects, "{name}");
            assert_eq!(profile.stacks.total(), Cost { weight: samples * 2e6, samples }, "{name}");
            assert_eq!(profile.weighing, Some(Weighing::Time), "{name}");
            assert_eq!(profile.has_other_events, name == "events.data", "{name}");
            assert_eq!(profile.problems, [], "{name}");
        }
    }

    #[test]
    fn build_ids_come_from_the_header_or_the_mappings() {
        for name in ["family.data", "pipe.data"] {
            let profile = read_fixture(name);
            assert_eq!(id_of(&profile, "/app").unwrap(), APP_ID, "{name}");
            let short_id = id_of(&profile, "/libshared.so").unwrap();
            assert_eq!(short_id, "de1fd0db8b25e3631e6959fe74acf76a", "{name}");
        }
    }

    #[test]
    fn a_caller_is_inside_its_call() {
        // `perf script` prints 132d, 12ed, 12cf and 126f.
        let stack = "libc.so.6 @88914; fixed @132c; fixed @12ec; fixed @12ce; fixed @126f =";
        assert!(stacks(&read_fixture("family.data"))[0].starts_with(stack));
    }

    #[test]
    fn copies_of_the_stack_unwind_as_in_perf_script() {
        let stacks = stacks(&read_fixture("dwarf.data"));
        for end in [
            "libc.so.6 @27249; app @111d; app @1324; app @12e8; app @12ca; app @129c; app @127f =",
            "libc.so.6 @27249; app @111d; app @1337; libshared.so @1130 =",
        ] {
            assert!(stacks.iter().any(|stack| stack.contains(end)), "{stacks:?}");
        }
    }

    #[test]
    fn another_build_is_not_used_to_unwind() {
        let mut bytes = bytes("dwarf.data");
        let id = data_encoding::HEXLOWER.decode(APP_ID.as_bytes()).unwrap();
        let at = memchr::memmem::rfind(&bytes, &id).unwrap();
        bytes[at] ^= 1;
        let folder = tempfile::tempdir().unwrap();
        std::fs::copy(fixture("app"), folder.path().join("app")).unwrap();
        std::fs::write(folder.path().join("perf.data"), bytes).unwrap();
        let profile = crate::read::profile::files::read(&[folder.path().join("perf.data")]);
        assert!(stacks(&profile.unwrap())[0].starts_with("app @127f ="));
    }

    #[test]
    fn a_killed_recording_keeps_its_samples() {
        let mut bytes = bytes("family.data");
        let end = u64_at(&bytes, 40).unwrap() + u64_at(&bytes, 48).unwrap();
        bytes.truncate(end as usize);
        bytes[48..56].fill(0);
        let profile = read(bytes);
        assert_eq!(
            (profile.stacks.total().samples, profile.weighing),
            (82.0, Some(Weighing::Time))
        );
        assert_eq!(profile.problems[0].at, Some(Position::Byte(end)));
    }

    #[test]
    fn a_cut_names_the_record_that_it_falls_in() {
        let profile = read(&bytes("family.data")[..6001]);
        assert!((1.0..82.0).contains(&profile.stacks.total().samples));
        assert!(matches!(profile.problems[0].at, Some(Position::Byte(5800..6001))));
    }

    #[test]
    fn lost_samples_are_reported() {
        let mut bytes = bytes("pipe.data");
        // A record of kind 2 and 24 bytes, with an id and a count.
        bytes.extend([2 | 24 << 48, 0, 7_u64].map(u64::to_le_bytes).concat());
        let problem = &read(bytes).problems[0];
        assert_eq!(problem.kind, ProblemKind::Missing);
        assert!(problem.reason.starts_with("perf lost 7 samples"));
    }
}
