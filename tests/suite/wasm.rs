//! Hints, faults, source frames and chart rows, against each fixture's `expected.json`.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde_json::{Value, json};

use crate::project::{Export, Project, assert_contains, files, fixture, message};

/// Each module that an `expected.json` describes, with its project and its export.
fn cases() -> Vec<(Project, Export, Value)> {
    let mut cases = Vec::new();
    for (path, bytes) in files(&fixture("wasm")) {
        if !path.to_str().unwrap().ends_with("expected.json") {
            continue;
        }
        let expected: Value = serde_json::from_slice(&bytes).unwrap();
        for case in expected["cases"].as_array().cloned().unwrap_or(vec![expected]) {
            // The only case without hints.
            if !path.starts_with("no-hints") {
                let project = Project::of(&format!("wasm/{}", path.parent().unwrap().display()));
                let export = project.export(&[case["file"].as_str().unwrap()]);
                cases.push((project, export, case));
            }
        }
    }
    assert_eq!(cases.len(), 43);
    cases
}

fn list<'v>(case: &'v Value, key: &str) -> Vec<&'v Value> {
    let modules = case["modules"].as_array().map_or(vec![case], |modules| modules.iter().collect());
    modules.into_iter().filter_map(|module| module[key].as_array()).flatten().collect()
}

fn hint<'e>(export: &'e Export, expected: &Value) -> &'e Value {
    let functions = export.matching("routines", json!({ "index": expected["function_index"] }));
    let mut hints =
        functions.into_iter().flat_map(|function| function["hints"].as_array().unwrap());
    let found =
        hints.find(|hint| ["section", "offset"].iter().all(|key| hint[key] == expected[key]));
    found.unwrap_or_else(|| panic!("no {expected}"))
}

#[test]
fn each_hint_is_resolved_to_its_function_instruction_and_source() {
    for (_, export, case) in
        cases().iter().filter(|(.., case)| case.get("v8_uses_hint_at_main_11").is_none())
    {
        let (hints, decoded) = (list(case, "hints"), list(case, "decoded"));
        assert_eq!(
            export.all("inputs")[0]["records"],
            hints.len() + decoded.len(),
            "{}",
            case["file"]
        );
        // A hint on a function that does not exist has no routine to be listed under.
        let is_missing = |hint: &Value| {
            let fault = |fault: &&Value| {
                fault["rule"] == "function-range"
                    && fault["function_index"] == hint["function_index"]
            };
            list(case, "faults").iter().any(fault)
        };
        let hints = hints.into_iter().filter(|hint| !is_missing(hint)).collect_vec();
        let listed: usize = export
            .all("routines")
            .iter()
            .map(|routine| routine["hints"].as_array().unwrap().len())
            .sum();
        assert_eq!(listed, hints.len(), "{}", case["file"]);

        for expected in hints {
            let found = hint(export, expected);
            assert_eq!(
                [&found["instruction"], &found["payload"]],
                [&expected["instruction"], &expected["raw_value"]]
            );
            if !expected["function_name"].is_null() {
                export.one("routines", json!({ "symbol": expected["function_name"], "index": expected["function_index"] }));
            }
            if let Some(frames) = expected["source_frames"].as_array() {
                let text = |frame: &Value| {
                    format!(
                        "{}@./{}:{}:{}",
                        frame["function"], frame["file"], frame["line"], frame["column"]
                    )
                    .replace('"', "")
                };
                assert_eq!(
                    &found["frames"].as_array().unwrap().iter().map(text).collect_vec(),
                    frames
                );
            }
            if let Some(map) = expected.get("source_map") {
                let column = map["column0"].as_u64().unwrap() + 1;
                assert_eq!(
                    found["frames"],
                    json!([{ "function": null, "file": map["source"], "line": map["line"], "column": column }])
                );
            }
        }
        for expected in decoded {
            let found = &export.one("routines", json!({ "index": expected["function_index"] }))["compilation_hint"];
            let fields = |hint: &Value, payload| {
                [payload, "strategy", "baseline_tier", "top_tier"].map(|key| hint[key].clone())
            };
            assert_eq!(fields(found, "payload"), fields(expected, "raw_value"));
        }
    }
}

#[test]
fn each_fault_is_a_finding_and_agrees_with_what_v8_did() {
    let mut rules = BTreeSet::new();
    for (project, export, case) in cases() {
        let key = |fault: &Value| {
            let rule = fault["rule"].as_str().unwrap().trim_start_matches("wasm/");
            json!([rule, fault["section"], fault["function_index"], fault["offset"]]).to_string()
        };
        let found = export.all("findings").iter().filter(|finding| finding["rule"] != "wasm/stale");
        assert_eq!(
            found.map(key).sorted().collect_vec(),
            list(&case, "faults").into_iter().map(key).sorted().collect_vec(),
            "{}",
            case["file"]
        );
        rules.extend(export.all("findings").iter().map(|finding| finding["rule"].to_string()));
        if let Some(is_used) = case["v8_uses_hint_at_main_11"].as_bool() {
            let hints = export.all("routines").iter().filter(|routine| routine["name"] == "main");
            let mut hints = hints.flat_map(|main| main["hints"].as_array().unwrap());
            let is_it = |hint: &Value| {
                hint["offset"] == 11 && hint["section"] == "metadata.code.instr_freq"
            };
            assert_eq!(
                hints.any(|hint| is_it(hint) && hint["used_by_v8"] == true),
                is_used,
                "{}",
                case["file"]
            );
        }
        project.build(&[case["file"].as_str().unwrap()]);
    }
    assert_eq!(rules.len(), 22);
}

#[test]
fn a_fault_that_loses_a_section_is_an_error() {
    let export = Project::of("wasm/lint").export(&[]);
    let rules = |severity| {
        let findings = export.matching("findings", json!({ "severity": severity }));
        findings
            .iter()
            .map(|finding| &finding["rule"].as_str().unwrap()[5..])
            .sorted()
            .dedup()
            .join(" ")
    };
    assert_eq!(
        rules("error"),
        "bad-length bad-value function-order malformed offset-order priority-offset targets-over-100"
    );
    assert_eq!(rules("note"), "after-code freq-not-on-call");
    let layout = export.one(
        "findings",
        json!({ "rule": "wasm/priority-layout", "severity": "warning", "routine": null }),
    );
    assert_contains(message(layout), "discards the whole section");
}

#[test]
fn calls_are_estimated_down_the_tree() {
    for (project, export, case) in cases().iter().filter(|(.., case)| case.get("chart").is_some()) {
        let chart = case["chart"].as_array().unwrap();
        let mut stacks = project.folded(&[case["file"].as_str().unwrap()]);
        stacks.retain(|stack, _| stack.split(';').next() == chart[0]["path"].as_str());
        let mut sums: BTreeMap<&str, [f64; 2]> = BTreeMap::new();
        for row in chart {
            let path = row["path"].as_str().unwrap();
            let sum = sums.entry(path).or_default();
            *sum =
                [sum[0] + row["calls"].as_f64().unwrap(), sum[1] + row["width"].as_f64().unwrap()];
            if let Some(caller) = path.rsplit(';').nth(1) {
                let sites = export.routine(caller)["call_sites"].as_array().unwrap();
                let site = sites.iter().find(|site| site["offset"] == row["site_offset"]).unwrap();
                // An order is a badge beside the basis, as in `inherited+always`.
                assert_eq!(
                    site["basis"].as_str(),
                    row["basis"].as_str().unwrap().split('+').next(),
                    "{row}"
                );
            }
        }
        assert_eq!(stacks.keys().collect_vec(), sums.keys().collect_vec());
        for (path, expected) in sums {
            let below = stacks.iter().filter(|(stack, _)| stack.starts_with(&format!("{path};")));
            let width = stacks[path] + below.map(|(_, calls)| calls).sum::<f64>();
            for (found, expected) in [stacks[path], width].into_iter().zip(expected) {
                assert!(
                    (found - expected).abs() <= 1e-9 * expected.max(1.0),
                    "{path} has {found}, not {expected}"
                );
            }
        }
    }
}

#[test]
fn a_tree_with_two_to_the_41_paths_is_drawn_within_the_budget() {
    let project = Project::of("wasm/dag");
    project.build(&[]);
    let frames = project.select(project.export(&[]).page("a0"), ".flame title");
    assert!(frames.len() <= 400);
    assert_contains(&frames[0], "a0: ≈ 2.2e12");
    let total: f64 = project
        .folded(&[])
        .iter()
        .filter(|(stack, _)| stack.starts_with("a0"))
        .map(|(_, weight)| weight)
        .sum();
    assert!((total / (2f64.powi(41) - 1.0) - 1.0).abs() < 1e-9);
}

#[test]
fn a_function_without_a_name_takes_its_export_or_its_index() {
    let export = Project::of("wasm/no-names").export(&[]);
    assert_eq!(["main", "func[4]"].map(|name| &export.routine(name)["index"]), [2, 4]);
}

#[test]
fn a_cut_module_keeps_what_came_before() {
    let export = Project::of("wasm/truncated").export(&[]);
    assert_eq!(export.one("inputs", json!({ "path": "cut-in-code.wasm" }))["records"], 17);
    assert_eq!(export.one("inputs", json!({ "path": "header-only.wasm" }))["records"], 0);
    let cut = export.one("problems", json!({ "path": "cut-in-code.wasm", "kind": "damaged" }));
    assert!(cut["offset"].as_u64().is_some_and(|offset| offset <= 349));
    let main = export.one("routines", json!({ "name": "main", "metrics": { "hints": { "value": 8, "unit": "count", "quality": "exact" }, "code_bytes": { "value": 46, "unit": "bytes", "quality": "exact" } } }));
    assert!(
        main["hints"]
            .as_array()
            .unwrap()
            .iter()
            .any(|hint| hint["offset"] == 11 && hint["instruction"] == "call")
    );

    assert_contains(
        Project::of("wasm/linked").run(&["export"]).stderr,
        "instr_freq has bytes left over",
    );
}
