//! What `samply record --save-only` writes: the Firefox Profiler's processed format.

mod sidecar;
mod tables;

use std::io::Read;
use std::path::Path;

use anyhow::{Result, anyhow};
use data_encoding::HEXLOWER_PERMISSIVE;

use super::raw::{Address, Object, RawLocation, RawProfile, function_name};
use crate::model::{Cost, OrderedMap, ProblemKind, Unit, Weighing};
use crate::read::open;
use crate::support::{limits, text};
use tables::{Document, Library, Samples, Thread};

pub fn read(text: impl Read, path: &Path, unit: &mut Unit) -> Result<RawProfile> {
    let document: Document = serde_json::from_slice(&open::read_whole(text)?).map_err(|error| {
        anyhow!(
            "it is JSON, but not a whole profile from samply ({error}); \
             make one with `samply record --save-only`"
        )
    })?;
    let clock = Clock::of(&document);
    let mut reader = Reader {
        document: &document,
        objects: document
            .libs
            .iter()
            .map(|library| Object::new(&library.path, id(library)))
            .collect(),
        names: sidecar::read(path, &document.libs, unit),
        profile: RawProfile { weighing: Some(clock.weighing()), ..RawProfile::default() },
        broken_stacks: 0,
    };
    // `--per-cpu-threads` repeats every sample in a process of this name.
    let is_real = |thread: &&Thread| thread.process_name.as_deref() != Some("CPU");
    document.threads.iter().filter(is_real).for_each(|thread| reader.add_thread(thread, clock));
    if reader.broken_stacks > 0 {
        let stacks = text::counted(reader.broken_stacks, "stack");
        let reason = format!("its tables lack the frames of {stacks}; record it again");
        unit.problem(ProblemKind::Damaged, reason);
    }
    Ok(reader.profile)
}

/// The ELF build id or the Mach-O UUID.
fn id(library: &Library) -> Option<Box<[u8]>> {
    let is_windows = library.debug_name.ends_with(".pdb") || library.path.contains('\\');
    let digits = match (&library.code_id, &library.arch) {
        _ if is_windows => return None,
        (Some(code_id), _) => code_id.as_str(),
        // Only Mach-O states an architecture. This id is then its UUID and an age.
        (None, Some(_)) => library.breakpad_id.get(..32)?,
        (None, None) => return None,
    };
    let id = HEXLOWER_PERMISSIVE.decode(digits.as_bytes()).ok()?;
    id.iter().any(|byte| *byte != 0).then(|| id.into())
}

/// What a sample weighs. Sleeping threads are sampled too, and only CPU time leaves them out.
#[derive(Clone, Copy)]
enum Clock {
    CpuTime { unit_nanoseconds: f64 },
    CpuCycles,
    Interval { nanoseconds: f64 },
}

impl Clock {
    fn of(document: &Document) -> Self {
        let deltas = document.threads.iter().filter_map(|thread| thread.samples.cpu_delta.as_ref());
        let has_deltas = deltas.flatten().flatten().any(|delta| *delta > 0.0);
        let units = document.meta.sample_units.as_ref().filter(|_| has_deltas);
        match units.map(|units| units.cpu_delta.as_str()) {
            Some("ns") => Clock::CpuTime { unit_nanoseconds: 1.0 },
            Some("µs") => Clock::CpuTime { unit_nanoseconds: 1e3 },
            Some("variable CPU cycles") => Clock::CpuCycles,
            _ => Clock::Interval { nanoseconds: document.meta.interval * 1e6 },
        }
    }

    fn weighing(self) -> Weighing {
        match self {
            Clock::CpuCycles => Weighing::Sampled("cycles".into()),
            Clock::CpuTime { .. } | Clock::Interval { .. } => Weighing::Time,
        }
    }

    /// `None` for a sample that counts for nothing.
    fn cost(self, samples: &Samples, row: usize) -> Option<Cost> {
        let stated = samples.weight.as_ref().and_then(|weights| weights.get(row).copied());
        let stated = stated.unwrap_or(1.0);
        let delta = || *samples.cpu_delta.as_ref()?.get(row)?;
        let (weight, samples) = match (self, samples.weight_type.as_deref().unwrap_or("samples")) {
            (Clock::CpuTime { unit_nanoseconds }, _) => (delta()? * unit_nanoseconds, 1.0),
            (Clock::CpuCycles, _) => (delta()?, 1.0),
            (Clock::Interval { nanoseconds }, "samples") => (stated * nanoseconds, stated),
            (Clock::Interval { .. }, "tracing-ms") => (stated * 1e6, 1.0),
            (Clock::Interval { .. }, _) => return None,
        };
        let is_sound = |number: f64| number > 0.0 && number <= limits::STACK_SAMPLES;
        (is_sound(weight) && is_sound(samples)).then_some(Cost { weight, samples })
    }
}

struct Reader<'a> {
    document: &'a Document,
    /// One for each library.
    objects: Vec<Object>,
    names: sidecar::Names,
    profile: RawProfile,
    broken_stacks: u64,
}

impl Reader<'_> {
    fn add_thread(&mut self, thread: &Thread, clock: Clock) {
        let stacks = thread.stack_table.as_ref().unwrap_or(&self.document.shared.stack_table);
        let mut costs = OrderedMap::<Option<usize>, Cost>::default();
        for row in 0..thread.samples.stack.rows() {
            if let Some(cost) = clock.cost(&thread.samples, row) {
                *costs.entry(thread.samples.stack.get(row)).or_default() += cost;
            }
        }
        let mut locations = OrderedMap::default();
        for (innermost, cost) in costs {
            let rows = std::iter::successors(innermost, |row| stacks.caller(*row));
            let frames = rows.take(limits::FOLDED_DEPTH).map(|row| {
                let frame = stacks.frame.get(row)?;
                *locations.entry(frame).or_insert_with(|| self.location(thread, frame))
            });
            let mut frames = frames.collect::<Option<Vec<u32>>>().unwrap_or_else(|| {
                self.broken_stacks += 1;
                Vec::new()
            });
            if frames.is_empty() {
                frames.push(self.profile.location(RawLocation::default()));
            }
            frames.reverse();
            self.profile.stacks.add(&frames, cost);
        }
    }

    fn location(&mut self, thread: &Thread, frame: usize) -> Option<u32> {
        let Document { shared, meta, .. } = self.document;
        let strings = thread.string_array.as_ref().unwrap_or(&shared.string_array);
        let frames = thread.frame_table.as_ref().unwrap_or(&shared.frame_table);
        let functions = thread.func_table.as_ref().unwrap_or(&shared.func_table);
        let resources = thread.resource_table.as_ref().unwrap_or(&shared.resource_table);

        let function = frames.func.get(frame)?;
        let name = strings.get(functions.name.get(function)?)?;
        let of_function = || resources.lib.get(functions.resource.get(function)?);
        let library = frames.lib.get(frame).or_else(of_function);
        let address = frames.address.get(frame);
        let category = frames.category.get(frame).and_then(|row| meta.categories.get(row));
        let object = match category.is_some_and(|category| category.name == "Kernel") {
            true => Some(Object::new(Object::KERNEL, None)),
            false => library.and_then(|library| self.objects.get(library)).cloned(),
        };
        let is_inlined = frames.inline_depth.get(frame).is_some_and(|depth| depth > 0);
        let has_address = !is_inlined && object.as_ref().is_some_and(Object::is_file);
        let source = || shared.sources.filename.get(functions.source.get(function)?);
        let file =
            functions.file_name.get(function).or_else(source).and_then(|row| strings.get(row));
        let line = frames.line.get(frame).and_then(|line| u32::try_from(line).ok());
        let location = RawLocation {
            object: object.map(|object| self.profile.object(object)),
            address: address.filter(|_| has_address).map(|at| Address::InImage(at as u64)),
            function: function_name(name)
                .or_else(|| self.names.get(&library.zip(address)?).copied()),
            is_inlined,
            line: file.map(|file| file.as_str().into()).zip(line.filter(|line| *line > 0)),
        };
        Some(self.profile.location(location))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::super::testing::{fixture, id_of, read, read_fixture, samples_by_object, stacks};

    #[test]
    fn samples_are_where_perf_report_has_them() {
        let profile = read_fixture("samply.json.gz");
        assert_eq!(samples_by_object(&profile), "[kernel] 2, app 13, fixed 43, libshared.so 24");
        assert_eq!(profile.stacks.total().weight, 164e6);
        assert_eq!(id_of(&profile, "/fixed").unwrap(), "97ad6f0a86c638ec638741c4d6465c9cdb011066");
        assert!(stacks(&profile)[0].contains("fixed @132c; fixed @12ec; fixed @12ce; fixed @126f"));
    }

    #[test]
    fn the_sidecar_gives_names() {
        let sidecar = json!({
            "string_table": ["UNKNOWN", "work"],
            "data": [{
                "debug_name": "fixed",
                "debug_id": "0a6fad97-c686-ec38-6387-41c4d6465c9c",
                "symbol_table": [{ "rva": 0x1300, "symbol": 1 }],
                "known_addresses": [[0x132c, 0]],
            }],
        });
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("profile.json.gz");
        std::fs::copy(fixture("samply.json.gz"), &path).unwrap();
        std::fs::write(folder.path().join("profile.json.syms.json"), sidecar.to_string()).unwrap();
        let stacks = stacks(&crate::read::profile::files::read(&[path]).unwrap());
        assert!(stacks[0].contains("fixed work @132c"), "{stacks:?}");
    }

    /// The layout in which all tables are shared, with names and lines.
    fn symbolicated(samples: Value) -> Value {
        json!({
            "meta": { "interval": 2, "sampleUnits": { "threadCPUDelta": "µs" } },
            "libs": [
                { "path": "/opt/app", "arch": "arm64", "breakpadId": "00112233445566778899AABBCCDDEEFF0" },
                { "path": "C:\\a.dll", "debugName": "a.pdb", "codeId": "5EBA814695000A" },
            ],
            "shared": {
                "stringArray": ["main", "tally", "a.c", "wait"],
                "stackTable": { "frame": [0, 1, 2], "prefixOffset": [0, 1, 2] },
                "frameTable": {
                    "func": [0, 1, 2], "address": [16, 16, 32], "inlineDepth": [0, 1, 0],
                    "line": [9, 3, null],
                },
                "funcTable": { "name": [0, 1, 3], "resource": [0, 0, 1], "source": [0, 0, null] },
                "resourceTable": { "lib": [0, 1] },
                "sources": { "filename": [2] },
            },
            "threads": [{ "samples": samples }],
        })
    }

    #[test]
    fn a_sleeping_thread_counts_for_nothing() {
        let samples = json!({ "stack": [1, 2], "weight": [1, 90], "threadCPUDelta": [7, 0] });
        let profile = read(symbolicated(samples).to_string());
        assert_eq!(stacks(&profile), ["app main @10 a.c:9; app tally inlined a.c:3 = 7000"]);
    }

    #[test]
    fn without_cpu_time_a_sample_weighs_the_interval() {
        let profile = read(symbolicated(json!({ "stack": [2], "weight": [3] })).to_string());
        assert_eq!(stacks(&profile), ["app main @10 a.c:9; a.dll wait @20 = 6000000"]);
        assert_eq!(id_of(&profile, "app").unwrap(), "00112233445566778899aabbccddeeff");
        assert_eq!(id_of(&profile, "a.dll"), None);
    }

    #[test]
    fn from_version_70_a_frame_has_its_own_library() {
        let mut document = symbolicated(json!({ "stack": [2] }));
        document["shared"]["resourceTable"] = json!({ "name": [0, 3] });
        document["shared"]["frameTable"]["lib"] = json!([0, 0, -1]);
        assert_eq!(stacks(&read(document.to_string())), ["app main @10 a.c:9; wait = 2000000"]);
    }

    #[test]
    fn a_stack_outside_the_tables_is_damage() {
        let profile = read(symbolicated(json!({ "stack": [0, 99] })).to_string());
        assert_eq!(profile.stacks.total().samples, 2.0);
        assert!(profile.problems[0].reason.contains("1 stack"));
    }
}
