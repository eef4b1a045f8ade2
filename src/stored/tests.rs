//! The files that earlier releases wrote decode whole. No rule runs here: what is read is stored
//! again, and must give the same JSON.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;
use itertools::Itertools;
use serde_json::Value;

use super::{baseline, snapshot};
use crate::discover::Candidate;
use crate::model::{Availability, Family, Home, Lint, Source};

fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/stored").join(path)
}

fn json_lines(file: &[u8]) -> Vec<Value> {
    let packed = &file[memchr::memchr(b'\n', file).unwrap() + 1..];
    let lines = serde_json::Deserializer::from_reader(MultiGzDecoder::new(packed));
    lines.into_iter().map(Result::unwrap).collect()
}

fn read_snapshot(path: &str) -> snapshot::Merged {
    let file = Candidate {
        disk: fixture(path),
        path: path.into(),
        bytes: 0,
        named: true,
        has_record_name: false,
    };
    snapshot::read_all(&[file]).unwrap()
}

/// The lines with each frame's index replaced by a hash of that frame, in an order of their own.
/// Reading may put routines, and so their frames, in another order.
fn without_order(lines: Vec<Value>) -> Vec<String> {
    let mut frames: Vec<Value> = Vec::new();
    let lines = lines.into_iter().map(|mut line| {
        let (kind, value) = line.as_object_mut().unwrap().iter_mut().next().unwrap();
        let indices: Vec<&mut Value> = match kind.as_str() {
            "frame" => list(&mut value["branches"]).map(|branch| &mut branch[0]).collect(),
            "run" | "routine" => {
                list(&mut value["trees"]).flat_map(|tree| list(&mut tree["roots"])).collect()
            }
            _ => Vec::new(),
        };
        for index in indices {
            *index = frames[index.as_u64().unwrap() as usize].clone();
        }
        if kind == "frame" {
            frames.push(xxhash_rust::xxh3::xxh3_64(value.to_string().as_bytes()).into());
        }
        line.to_string()
    });
    lines.sorted().collect()
}

fn list(value: &mut Value) -> impl Iterator<Item = &mut Value> {
    value.as_array_mut().unwrap().iter_mut()
}

#[test]
fn snapshots_of_version_1_decode_whole() {
    for path in ["v1-variants/all.snapshot", "v1/build.snapshot"] {
        let merged = read_snapshot(path);
        let source = |&(path, library)| {
            (path, Source { path, library, availability: Availability::Refused("") })
        };
        let sources: BTreeMap<_, _> = merged.sources.iter().map(source).collect();
        let mut again = Vec::new();
        snapshot::Draft::of(&merged.model, &sources, Default::default()).write(&mut again).unwrap();
        let [stored, again] = [fs::read(fixture(path)).unwrap(), again].map(|file| {
            // 0.1.0 wrote no line of readers, so the count in the last line differs too.
            let mut lines = json_lines(&file);
            lines.retain(|line| line.get("readers").or(line.get("end")).is_none());
            without_order(lines)
        });
        assert_eq!(stored.len(), again.len(), "{path}");
        stored.iter().zip(&again).for_each(|(stored, again)| assert_eq!(stored, again));
    }
}

#[test]
fn baselines_of_version_1_decode_whole() {
    let paths =
        ["v1-variants/baseline.perfsite", "v1/baseline.perfsite", "27ad3a6/before.perfsite"];
    for path in paths {
        let summary = baseline::read(&fixture(path)).unwrap().unwrap().summary;
        let stored = json_lines(&fs::read(fixture(path)).unwrap()).remove(0);
        let again = json_lines(&baseline::encode(&summary, None, true).unwrap()).remove(0);
        for (list, fields) in [
            ("scopes", "kind label runtime metrics"),
            (
                "routines",
                "kind symbol name signature target copy input scope place library metrics",
            ),
            ("findings", "rule severity routine scope place in_loop title weight figure"),
            ("loops", "function place lines_in obstacles copies"),
        ] {
            let [stored, again] = [&stored, &again].map(|file| {
                let entries = file[list].as_array().into_iter().flatten();
                entries
                    .cartesian_product(fields.split(' '))
                    .map(|(it, field)| &it[field])
                    .collect_vec()
            });
            assert_eq!(stored, again, "{path}: {list}");
        }
        let keys = summary.findings.iter().map(|finding| serde_json::json!(finding.topic.key()));
        assert!(
            keys.eq(stored["findings"].as_array().unwrap().iter().map(|it| it["about"].clone()))
        );
    }
}

#[test]
fn two_stored_baselines_are_compared_without_their_records_or_sources() {
    let [before, after] = ["before", "after"].map(|name| {
        baseline::read(&fixture(&format!("27ad3a6/{name}.perfsite"))).unwrap().unwrap().summary
    });
    let changes = crate::analyze::compare::run(before.into(), after.into(), &[]);
    let causes = changes.new.values().filter_map(|new| Some(new.cause.as_ref()?.to_string()));
    assert_eq!(causes.unique().collect_vec(), ["`curve` is no longer inlined"]);
}

#[test]
fn the_fixtures_hold_every_format_lint_and_rule_of_the_first_release() {
    let model = read_snapshot("v1-variants/all.snapshot").model;
    let formats = model.inputs.iter().map(|input| input.format).sorted().dedup();
    assert_eq!(formats.count(), 11);
    let faults = model.modules.iter().flat_map(|module| &module.faults);
    assert_eq!(faults.map(|fault| fault.lint).unique().map(Lint::rule).count(), 21);

    let summary =
        baseline::read(&fixture("v1-variants/baseline.perfsite")).unwrap().unwrap().summary;
    let rules = summary.findings.iter().map(|finding| finding.rule).sorted().dedup();
    assert_eq!(rules.count(), 43);
}

#[test]
fn a_stored_home_gets_its_kind_back() {
    let routines = read_snapshot("v1-variants/all.snapshot").model.routines;
    let homes =
        routines.iter().filter_map(|routine| Some((&routine.family, routine.identity.home?)));
    let kinds = homes.map(|(family, home)| match (family, home) {
        (Family::Cpu(_) | Family::Gpu(_), Home::File(_)) => "function",
        (Family::Wasm(_), Home::Module(_)) => "wasm",
        (Family::Julia(_), Home::Signature(types)) if types.starts_with("Tuple") => "typed method",
        (Family::Julia(_), Home::File(file)) if !file.starts_with("Tuple") => "placed method",
        (_, home) => panic!("{home:?} is of the wrong kind"),
    });
    assert_eq!(kinds.unique().count(), 4);
}
