use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::project::{Project, assert_contains, message};

fn expected(project: &Project) -> Value {
    serde_json::from_str(&project.read("expected.json")).unwrap()
}

#[test]
fn each_hint_is_resolved_to_its_function_and_instruction() {
    for case in [
        "basic",
        "priority-counted",
        "no-names",
        "stale-after-wasm-opt",
        "c-dwarf",
        "v8-generated",
        "scope",
        "dag",
        "gc-eh",
        "component",
        "other-sections",
    ] {
        let project = Project::of(&format!("wasm/{case}"));
        let (export, expected) = (project.export(&[]), expected(&project));
        let modules = expected["modules"].as_array().cloned().unwrap_or(vec![expected]);
        let hints =
            modules.iter().flat_map(|module| module["hints"].as_array().unwrap()).collect_vec();
        assert_eq!(export.all("inputs")[0]["records"], hints.len(), "{case}");

        // A hint on a function that does not exist has no routine to be listed under.
        let functions = |module: &Value| {
            module["imported_functions"].as_u64().unwrap()
                + module["defined_functions"].as_u64().unwrap()
        };
        let hints = hints
            .into_iter()
            .filter(|hint| hint["function_index"].as_u64() < modules.iter().map(functions).max());
        let wanted = hints.map(|hint| {
            if !hint["function_name"].is_null() {
                export.one("routines", json!({ "symbol": hint["function_name"], "index": hint["function_index"], "kind": "wasm" }));
            }
            json!([hint["function_index"], hint["section"], hint["offset"], hint["instruction"], hint["raw_value"]]).to_string()
        });
        let found = export.all("routines").iter().flat_map(|routine| {
            let hints = routine["hints"].as_array().unwrap().iter();
            hints.map(|hint| {
                json!([
                    routine["index"],
                    hint["section"],
                    hint["offset"],
                    hint["instruction"],
                    hint["payload"]
                ])
                .to_string()
            })
        });
        assert_eq!(found.sorted().collect_vec(), wanted.sorted().collect_vec(), "{case}");
    }
}

#[test]
fn calls_are_estimated_down_the_tree() {
    for case in ["basic", "scope", "gc-eh", "c-dwarf"] {
        let project = Project::of(&format!("wasm/{case}"));
        let mut calls: BTreeMap<String, f64> = BTreeMap::new();
        let chart = expected(&project)["chart"].clone();
        for row in chart.as_array().unwrap() {
            *calls.entry(row["path"].as_str().unwrap().to_owned()).or_default() +=
                row["calls"].as_f64().unwrap();
        }
        let mut stacks = project.folded(&[]);
        stacks.retain(|stack, _| stack.split(';').next() == chart[0]["path"].as_str());
        assert_eq!(stacks.keys().collect_vec(), calls.keys().collect_vec(), "{case}");
        for (stack, calls) in calls {
            assert!(
                (stacks[&stack] - calls).abs() <= 1e-9 * calls.max(1.0),
                "{case}: {stack} has {}, not {calls}",
                stacks[&stack]
            );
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
fn the_page_says_what_a_hint_means_and_hatches_a_guess() {
    let project = Project::of("wasm/basic");
    project.build(&[]);
    let export = project.export(&[]);
    assert_contains(
        project.select(export.page("main"), "tr").concat(),
        "11call stepruns 64 to 128 times a call",
    );
    assert_contains(
        project.select(export.page("step"), "tr").concat(),
        "calls square 73%, circle 21%",
    );
    assert_eq!(
        project.select(export.page("main"), ".flame a:has(.guess) title"),
        ["fail: ≈ 2 (0%), ≈ 1 of its own"]
    );
}

#[test]
fn a_function_without_a_name_takes_its_export_or_its_index() {
    let export = Project::of("wasm/no-names").export(&[]);
    assert_eq!(["main", "func[4]"].map(|name| &export.routine(name)["index"]), [2, 4]);
}

#[test]
fn stale_hints_are_reported_and_not_charted() {
    let project = Project::of("wasm/stale-after-wasm-opt");
    let problems = project.export(&[]).all("problems").iter().map(message).join("\n");
    assert_contains(problems, "of 10 hints in metadata.code.instr_freq are misplaced");
    assert!(project.folded(&[]).values().all(|calls| calls.fract() == 0.0 && *calls < 4.0));
    assert_eq!(Project::of("wasm/v8-generated").export(&[]).0["problems"], json!([]));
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
