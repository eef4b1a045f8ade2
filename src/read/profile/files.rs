//! Recognises each profile by its content, and adds them up.

use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::raw::RawProfile;
use super::stack_text::{self, FORMATS};
use super::{callgrind, chrome_trace, cpuprofile, gpu_trace, perf_data, samply};
use crate::model::{Content, Cost, Format, Unit, Weighing};
use crate::read::open;
use crate::support::{limits, text};

const FORMAT: Format = Format { name: "profile", content: Content::Other };

pub fn read(paths: &[PathBuf]) -> Result<RawProfile> {
    let mut parts: Vec<RawProfile> = Vec::new();
    // With `--separate-threads`, callgrind leaves an empty file beside one for each thread.
    let is_empty = |path: &PathBuf| path.metadata().is_ok_and(|it| it.is_file() && it.len() == 0);
    let is_beside_its_parts = |path: &PathBuf| {
        let start = format!("{}-", path.display());
        paths
            .iter()
            .any(|other| other.display().to_string().starts_with(&start) && !is_empty(other))
    };
    for path in paths.iter().unique().filter(|path| !(is_empty(path) && is_beside_its_parts(path)))
    {
        let part = read_next(path, &parts);
        parts.push(part.with_context(|| format!("cannot use the profile {}", path.display()))?);
    }
    // All that folded stacks have in common with a recording is the number of samples.
    let is_unstated = parts.iter().any(|part| part.weighing == Some(Weighing::Unstated));
    let weighing = if is_unstated { Some(Weighing::Unstated) } else { stated_weighing(&parts) };
    let reweigh =
        |cost: Cost| if is_unstated { Cost { weight: cost.samples, ..cost } } else { cost };
    let mut whole = RawProfile { weighing, ..RawProfile::default() };
    parts.into_iter().for_each(|part| whole.add(part, reweigh));
    Ok(whole)
}

fn stated_weighing(parts: &[RawProfile]) -> Option<Weighing> {
    parts.iter().filter_map(|part| part.weighing).find(|weighing| *weighing != Weighing::Unstated)
}

fn read_next(path: &Path, earlier: &[RawProfile]) -> Result<RawProfile> {
    let part = read_one(path, stated_weighing(earlier))?;
    let mut weighings = earlier.iter().filter_map(|part| part.weighing);
    if let Some(ours) = part.weighing
        && let Some(theirs) = weighings.find(|theirs| !can_be_added(ours, *theirs))
    {
        let (ours, theirs) = (ours.words(), theirs.words());
        bail!("it measures {ours}, and an earlier profile {theirs}; give profiles of one event");
    }
    Ok(part)
}

fn can_be_added(one: Weighing, other: Weighing) -> bool {
    match (one, other) {
        (Weighing::Counted(_), _) | (_, Weighing::Counted(_)) => one == other,
        (Weighing::Unstated, _) | (_, Weighing::Unstated) => true,
        _ => one == other,
    }
}

fn read_one(path: &Path, earlier: Option<Weighing>) -> Result<RawProfile> {
    let profile = parse(path, earlier)?;
    if profile.stacks.total().weight <= 0.0 && profile.traces.is_empty() {
        match profile.problems.first() {
            Some(problem) => bail!("it holds no whole sample: {}", problem.message()),
            None => bail!("it holds no samples; record a longer run"),
        }
    }
    Ok(profile)
}

/// For a file that is only a part of a run.
pub fn read_even_if_empty(path: &Path) -> Result<RawProfile> {
    parse(path, None)
}

fn parse(path: &Path, earlier: Option<Weighing>) -> Result<RawProfile> {
    let first_file = perf_data::first_file(path);
    ensure!(!first_file.is_dir(), "it is a folder; {FORMATS}");
    // Only its problems are kept. They go on the site, so they do not name the folder.
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let mut unit = Unit::new(name.as_ref().into(), FORMAT);
    let (head, bytes) = peek(open::bytes(&first_file)?);
    let mut start = Vec::new();
    text::decode(&head[..]).read_to_end(&mut start)?;
    let start = String::from_utf8_lossy(&start);
    if let Some(tool) = gpu_trace::recognise(&start).filter(|_| !perf_data::recognise(&head)) {
        let mut trace = Unit::new(unit.input.path, gpu_trace::FORMAT);
        gpu_trace::read(tool, text::decode(bytes), &mut trace)?;
        return Ok(RawProfile { traces: vec![trace], ..RawProfile::default() });
    }
    let mut profile = if perf_data::recognise(&head) {
        perf_data::read(bytes, &first_file, &mut unit)?
    } else if chrome_trace::recognise(&start) {
        chrome_trace::read(text::decode(bytes), &mut unit)?
    } else if is_json(&start) && cpuprofile::recognise(&start) {
        cpuprofile::read(text::decode(bytes), &mut unit)?
    } else if is_json(&start) {
        samply::read(text::decode(bytes), path, &mut unit)?
    } else if callgrind::recognise(&start) {
        callgrind::read(text::decode(bytes), &mut unit)
    } else {
        stack_text::read(text::decode(bytes), earlier, &mut unit)?
    };
    profile.problems = unit.problems;
    Ok(profile)
}

/// A folded stack may start with a brace too, as `{{closure}};work 3` does.
fn is_json(start: &str) -> bool {
    start.trim_start().strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with('"'))
}

/// The first bytes, and the stream from its start again. A pipe can be opened only once.
fn peek(mut stream: impl Read) -> (Vec<u8>, impl Read) {
    let mut head = Vec::new();
    let error = stream.by_ref().take(limits::SNIFF_BYTES as u64).read_to_end(&mut head).err();
    (head.clone(), Cursor::new(head).chain(Postponed(error)).chain(stream))
}

/// An error, kept until the bytes before it have been read.
struct Postponed(Option<io::Error>);

impl Read for Postponed {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.0.take().map_or(Ok(0), Err)
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::{self, fixture};
    use super::*;

    #[test]
    fn files_add_up_and_each_path_counts_once() {
        let profile = read(&["packed.data", "dwarf.perf", "packed.data"].map(fixture)).unwrap();
        assert_eq!(profile.weighing, Some(Weighing::Time));
        assert_eq!(profile.stacks.total(), Cost { weight: 80e6, samples: 40.0 });
    }

    #[test]
    fn beside_folded_stacks_each_sample_weighs_one() {
        let folded = testing::file("main;work 5\n");
        let mut paths = [fixture("packed.data"), folded.path().to_owned()];
        for _ in 0..2 {
            let profile = read(&paths).unwrap();
            assert_eq!(profile.weighing, Some(Weighing::Unstated));
            assert_eq!(profile.stacks.total(), Cost { weight: 25.0, samples: 25.0 });
            paths.reverse();
        }
    }

    #[test]
    fn counts_are_not_added_to_samples() {
        let folded = testing::file("main;work 5\n");
        for samples in [fixture("packed.data"), folded.path().to_owned()] {
            let error = read(&[samples, fixture("lines.callgrind.gz")]).err().unwrap();
            let words = "lines.callgrind.gz: it measures counts of instructions, and an earlier";
            assert!(format!("{error:#}").contains(words), "{error:#}");
        }
    }

    #[test]
    fn a_later_file_is_read_for_the_event_of_the_first() {
        let sample = |event| format!("app 7 1.5: 10 {event}: 11ef work+0x7f (/bin/app)\n");
        let first = testing::file(sample("cycles"));
        let second = testing::file(sample("page-faults") + &sample("cycles"));
        let profile = read(&[first.path().into(), second.path().into()]).unwrap();
        assert_eq!(profile.weighing, Some(Weighing::Sampled("cycles".into())));
        assert_eq!((profile.stacks.total().samples, profile.has_other_events), (2.0, true));
    }

    #[test]
    fn a_useless_file_is_refused_with_the_cause() {
        for (content, words) in [
            ("", "it holds no samples"),
            ("main;work 0\n", "it holds no samples"),
            ("\nmain;work NaN\n", "line 2 is not a sample; --profile takes"),
            ("PERFILE2\0\0", "its header is cut or damaged"),
            ("2ELIFREP\0\0", "big-endian"),
            ("{\"libs\": []}", "not a whole profile from samply"),
            ("{\"nodes\": []}", "it holds no samples"),
            ("{\"nodes\": 3}", "not a whole .cpuprofile"),
            ("[{\"cat\": \"__metadata\", \"ph\": \"M\"}]", "a trace from Chrome without samples"),
            (
                "{\"traceEvents\": [{\"cat\": \"__metadata\"",
                "a trace from Chrome, but not a whole one",
            ),
            ("# callgrind format\nevents: Ir\n", "it holds no whole sample"),
        ] {
            let error = format!("{:#}", testing::try_read(content).err().unwrap());
            assert!(error.contains(words), "{error}");
        }
    }

    #[test]
    fn a_cut_gzip_keeps_its_start() {
        let bytes = std::fs::read(fixture("lines.callgrind.gz")).unwrap();
        let profile = testing::read(&bytes[..3000]);
        assert!(profile.problems[0].reason.contains("could not be read to its end"));
    }

    #[test]
    fn no_cut_or_changed_byte_panics() {
        let names = ["family.data", "pipe.data", "packed.data", "events.data", "dwarf.data"];
        let others = ["dwarf.perf", "samply.json.gz", "instructions.callgrind.gz"];
        for name in names.into_iter().chain(others) {
            let mut bytes = open::read_whole(open::bytes(&fixture(name)).unwrap()).unwrap();
            bytes.truncate(30_000);
            for at in (0..bytes.len()).step_by((bytes.len() / 100) | 1) {
                let _ = testing::try_read(&bytes[..at]);
                for change in [0x01, 0xff] {
                    bytes[at] ^= change;
                    let _ = testing::try_read(&bytes);
                    bytes[at] ^= change;
                }
            }
        }
    }
}
