//! What `perf record` writes, to a file or to a pipe.
//!
//! A crate parses the kernel's records. The container around them is read here, so that a cut file
//! keeps its samples, damage has a position, and no size in the file decides how much is allocated.

mod branches;
mod folder;
mod header;
mod order;
mod processes;
mod records;
mod replay;
mod unwind;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use byteorder::LittleEndian;
use linux_perf_event_reader::{RecordType, get_record_timestamp};

use super::raw::RawProfile;
use crate::model::{Position, ProblemKind, Unit};
use crate::support::{limits, reads, text};
pub use folder::first_file;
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
/// The kernel drops a sample now and then. Losing this part of them moves no share by more than
/// one percentage point.
const HARMLESS_LOSS: f64 = 0.01;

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
        let records = Records::new(BufReader::new(stream), PIPE_HEADER_BYTES);
        play(vec![Stream { records, name: None }], &mut replay, unit);
        replay
    } else {
        read_file(path, unit)?
    };
    if let Some(reason) = harmful_loss(replay.lost(), replay.profile.stacks.total().samples as u64)
    {
        unit.problem(ProblemKind::Missing, reason);
    }
    if replay.has_unread_callers() {
        let reason = "the callers in samples of an event group are not read; record without `:S`, \
            or convert it with `perf script > perf.txt`";
        unit.problem(ProblemKind::Missing, reason.to_owned());
    }
    Ok(replay.profile)
}

/// What to tell the user, if perf lost enough samples to matter.
fn harmful_loss(lost: u64, kept: u64) -> Option<String> {
    let taken = lost.saturating_add(kept);
    (lost as f64 > HARMLESS_LOSS * taken as f64).then(|| {
        format!(
            "perf lost {} of {}, so shares may be off; measure again on a quieter machine, \
             or give `perf record` a lower -F or more --mmap-pages",
            text::thousands(lost),
            text::counted(taken, "sample"),
        )
    })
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
    let mut streams = vec![Stream { records: Records::new(stream, start), name: None }];
    let mut recording = path;
    if body.is_in_folder {
        for path in folder::thread_files(path)? {
            let records = Records::new(BufReader::new(reads::open(&path)?.take(u64::MAX)), 0);
            let name = path.file_name().map(|name| name.to_string_lossy().into_owned());
            streams.push(Stream { records, name });
        }
        recording = path.parent().unwrap_or(path);
    }
    let lacks_thread_files = body.is_in_folder && streams.len() == 1;
    let mut replay = Replay::new(header, recording);
    play(streams, &mut replay, unit);
    ensure!(
        !lacks_thread_files || replay.profile.stacks.total().samples > 0.0,
        "`perf record --threads` put its samples in data.0 and other files beside it; name that whole folder"
    );
    if unit.problems.is_empty() && !body.has_whole_end {
        let reason = format!(
            "its end is missing or damaged, so it may lack samples and build ids; {WAY_OUT}"
        );
        unit.damaged(Position::Byte(file_bytes), reason);
    }
    Ok(replay)
}

/// The records of one file.
struct Stream<R> {
    records: Records<R>,
    /// `None` for the file that has the header.
    name: Option<String>,
}

impl<R> Stream<R> {
    fn report(&self, at: u64, damage: &str, unit: &mut Unit) {
        let file = self.name.as_ref().map_or(String::new(), |name| format!("in {name}, "));
        unit.damaged(Position::Byte(at), format!("{file}{damage}; {WAY_OUT}"));
    }
}

/// Goes on past a record whose content is damaged, and leaves a stream where its next one cannot be found.
fn play(mut streams: Vec<Stream<impl BufRead>>, replay: &mut Replay, unit: &mut Unit) {
    let mut order = TimeOrder::default();
    let (mut first_damage, mut damaged) = (None, 0_u64);
    let mut note = |outcome: Option<()>, record: &Record| {
        if outcome.is_none() {
            first_damage.get_or_insert(record.at);
            damaged += 1;
        }
    };
    // A round says nothing about other streams. To keep them in step, the one that lags is read next.
    let has_rounds = streams.len() == 1;
    let mut unfinished: BinaryHeap<_> =
        (0..streams.len()).map(|index| Reverse((0, index))).collect();
    let mut failures = Vec::new();
    while let Some(Reverse((mut reached, index))) = unfinished.pop() {
        let next = streams[index].records.next();
        let has_more = matches!(next, Ok(Some(_)));
        match next {
            Ok(Some(record)) if record.kind == kind::FINISHED_ROUND && has_rounds => {
                order.finish_round();
            }
            Ok(Some(record)) if RecordType(record.kind).is_user_type() => {
                note(replay.header.add(&record), &record);
            }
            Ok(Some(record)) => {
                reached = time(&record, &replay.header).unwrap_or(0);
                order.push(reached, record);
            }
            Ok(None) => {}
            Err(error) => failures.push((index, error)),
        }
        if has_more {
            unfinished.push(Reverse((reached, index)));
        } else if unfinished.is_empty() {
            order.finish();
        }
        while let Some(record) = order.pop() {
            note(replay.add(&record), &record);
            if replay.processes.mappings > limits::MAPPINGS {
                failures = vec![(index, io::Error::other("its processes map too much code"))];
                unfinished.clear();
                break;
            }
        }
    }
    if let Some(at) = first_damage {
        let skipped = text::counted(damaged, "damaged record");
        unit.damaged(Position::Byte(at), format!("{skipped} skipped; {WAY_OUT}"));
    }
    for (index, error) in failures {
        let cause = match error.kind() {
            io::ErrorKind::UnexpectedEof => "it is cut inside a record".to_owned(),
            _ => error.to_string(),
        };
        let stream = &streams[index];
        stream.report(stream.records.at, &format!("{cause}, so later samples are lost"), unit);
    }
}

fn time(record: &Record, header: &Header) -> Option<u64> {
    let layout = &header.events[header.event_of(record)?].layout;
    get_record_timestamp::<LittleEndian>(RecordType(record.kind), record.body[..].into(), layout)
}

#[cfg(test)]
mod tests {
    use linux_perf_event_reader::{BranchSampleFormat, SampleFormat};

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

    /// `family.data` as `--threads` would write it, with its records dealt out to two files.
    fn as_folder() -> tempfile::TempDir {
        let mut whole = bytes("family.data");
        let [start, size] = [40, 48].map(|at| u64_at(&whole, at).unwrap() as usize);
        let (mut parts, mut at) = ([Vec::new(), Vec::new()], start);
        for index in 0.. {
            let Some(record) = whole[..start + size].get(at..at + 8) else { break };
            let end = at + usize::from(u16::from_le_bytes([record[6], record[7]]));
            parts[index % 2].extend(&whole[at..end]);
            whole[at..at + 4].copy_from_slice(&kind::FINISHED_ROUND.to_le_bytes());
            at = end;
        }
        // The table of sections needs a row for the folder's feature, and has none that is read after it.
        let present = u64_at(&whole, 72).unwrap();
        let later = present >> 24 << 24;
        whole[72..80].copy_from_slice(&(present - later + (1 << 24)).to_le_bytes());
        let folder = tempfile::tempdir().unwrap();
        for (name, content) in [("data", &whole), ("data.0", &parts[0]), ("data.1", &parts[1])] {
            std::fs::write(folder.path().join(name), content).unwrap();
        }
        folder
    }

    #[test]
    fn the_files_of_perfs_threads_are_one_recording() {
        let folder = as_folder();
        let read = |name: &str| crate::read::profile::files::read(&[folder.path().join(name)]);
        for name in ["", "data"] {
            let profile = read(name).unwrap();
            assert_eq!(stacks(&profile), stacks(&read_fixture("family.data")));
            assert_eq!(profile.problems, []);
        }

        std::fs::write(folder.path().join("data.2"), [9, 0, 0, 0, 0, 0, 64, 0]).unwrap();
        let profile = read("").unwrap();
        assert_eq!(profile.stacks.total().samples, 82.0);
        assert!(profile.problems[0].reason.starts_with("in data.2, it is cut"));

        for name in ["data.0", "data.1", "data.2"] {
            std::fs::remove_file(folder.path().join(name)).unwrap();
        }
        assert!(format!("{:#}", read("data").err().unwrap()).contains("name that whole folder"));
    }

    /// A pipe with one event, a mapping of `/app` at 0x1000, and a sample at 0x1300 that ends in `rest`.
    fn one_sample(fields: SampleFormat, branches: BranchSampleFormat, rest: &[u64]) -> Vec<u8> {
        let record = |kind: u64, body: &[u64]| {
            let (in_user_mode, size) = (2 << 32, 8 + 8 * body.len() as u64);
            [&[kind | in_user_mode | size << 48], body].concat()
        };
        let mut attributes = [0; 14];
        let fields = fields | SampleFormat::IP | SampleFormat::TID | SampleFormat::CALLCHAIN;
        (attributes[0], attributes[3], attributes[9]) = (112 << 32, fields.bits(), branches.bits());
        let words = [
            vec![u64::from_le_bytes(*b"PERFILE2"), PIPE_HEADER_BYTES],
            record(kind::ATTRIBUTES.into(), &attributes),
            record(1, &[7, 0x1000, 0x1000, 0, u64::from_le_bytes(*b"/app\0\0\0\0")]),
            record(9, &[&[0x1300, 7], rest].concat()),
        ];
        words.concat().into_iter().flat_map(u64::to_le_bytes).collect()
    }

    #[test]
    fn the_processors_list_of_calls_gives_callers_and_other_branches_do_not() {
        let with_branches = |kind| {
            let (no_chain, count, index) = (0, 2, 5);
            let rest = [no_chain, count, index, 0x1210, 0x12f0, 0, 0x1110, 0x1200, 0];
            let format = kind | BranchSampleFormat::HW_INDEX;
            stacks(&read(one_sample(SampleFormat::BRANCH_STACK, format, &rest)))
        };
        assert_eq!(
            with_branches(BranchSampleFormat::CALL_STACK),
            ["app @110; app @210; app @300 = 1"]
        );
        assert_eq!(with_branches(BranchSampleFormat::ANY), ["app @300 = 1"]);
    }

    #[test]
    fn callers_that_are_not_read_are_reported() {
        let profile = read(one_sample(SampleFormat::READ, BranchSampleFormat::empty(), &[1, 0]));
        assert!(profile.problems[0].reason.contains("record without `:S`"));
    }

    #[test]
    fn lost_samples_are_reported() {
        let mut bytes = bytes("pipe.data");
        // A record of kind 2 and 24 bytes, with an id and a count.
        bytes.extend([2 | 24 << 48, 0, 7_u64].map(u64::to_le_bytes).concat());
        let profile = read(bytes);
        let taken = profile.stacks.total().samples + 7.0;
        assert_eq!(profile.problems[0].kind, ProblemKind::Missing);
        assert!(profile.problems[0].reason.starts_with(&format!("perf lost 7 of {taken} samples")));
    }

    #[test]
    fn a_loss_of_up_to_one_sample_in_a_hundred_is_not_reported() {
        for (lost, kept) in [(0, 0), (1, 1534), (10, 990)] {
            assert_eq!(harmful_loss(lost, kept), None, "{lost} and {kept}");
        }
        assert!(harmful_loss(11, 989).unwrap().starts_with("perf lost 11 of 1,000 samples"));
        assert!(harmful_loss(1, 0).is_some());
    }
}
