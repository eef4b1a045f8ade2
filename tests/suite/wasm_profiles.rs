//! Profiles of wasm modules. The fixture's README says what is hot by construction.

use std::fs;

use serde_json::{Value, json};

use crate::project::{Export, Project, assert_contains, message, size};
use crate::wasm_pages::{bytes, module_page};

const USUAL: [&str; 3] = ["app.wasm", "--profile", "usual.cpuprofile"];

fn unhinted() -> Project {
    let project = Project::of("wasm-recorded/program");
    fs::remove_file(project.path("app.wasm-no-header")).unwrap();
    project
}

/// Renames the sections that have names, which moves no code.
fn strip_names(project: &Project) {
    let mut module = fs::read(project.path("app.wasm")).unwrap();
    let name = module.windows(6).rposition(|bytes| bytes == b"\x04name\x00").unwrap();
    module[name + 1] = b'x';
    let dwarf = module.windows(11).position(|bytes| bytes == b".debug_info").unwrap();
    module[dwarf] = b'x';
    project.write("app.wasm", module);
}

fn shares(export: &Export) -> Vec<(&str, f64)> {
    let functions = export.0["profile"]["functions"].as_array().unwrap().iter();
    functions.map(|it| (it["routine"].as_str().unwrap(), it["share"].as_f64().unwrap())).collect()
}

#[test]
fn a_module_without_hints_gets_pages_and_charts_of_time() {
    let project = unhinted();
    project.build(&USUAL);
    let export = project.export(&USUAL);
    let [("hot", hot), ("warm", warm), ..] = shares(&export)[..] else {
        panic!("{:?}", shares(&export))
    };
    assert!(hot > 0.7 && (6.0..16.0).contains(&(hot / warm)), "{hot} and {warm}");
    export.one("routines", json!({ "name": "hot", "kind": "wasm", "file": "app.c", "line": 3 }));
    assert_eq!(project.select(export.page("run"), "figcaption b"), ["Time"]);
    assert_contains(&project.select(export.page("run"), ".flame title")[1], "hot: ≈");
    assert_contains(project.select(&module_page(&project), "main").concat(), "has no hints");
    assert_contains(project.select("index.html", ".notice").concat(), "did not optimize");

    project.run(&[&["export", "--format", "snapshot", "-o", "a.snapshot"], &USUAL[..]].concat());
    assert_eq!(project.export(&["a.snapshot"]).0["profile"], export.0["profile"]);
}

#[test]
fn folded_stacks_match_by_name_or_index() {
    let project = unhinted();
    project.write("other.wasm", bytes("dag/dag.wasm"));
    project.write("a.folded", "main;run;hot 6\nmain;$run;wasm-function[3] 3\nmain 1\n");
    let export = project.export(&["--profile", "a.folded"]);
    assert_eq!(shares(&export), [("hot", 0.6), ("warm", 0.3)]);

    // An index alone could be either module's.
    project.write("a.folded", "wasm-function[3] 3\n");
    let export = project.export(&["--profile", "a.folded"]);
    assert_contains(message(&export.all("problems")[0]), "fit several modules");
}

#[test]
fn bare_names_stay_with_the_native_build_of_the_same_source() {
    let project = unhinted();
    project.write("a.opt.yaml", size("app.c:3:0", "hot", 20)).write("a.folded", "hot 6\n");
    let export = project.export(&["--profile", "a.folded"]);
    let native = export.one("routines", json!({ "name": "hot", "kind": "function" }));
    assert_eq!(native["metrics"]["self_samples"]["value"], 6);
}

#[test]
fn a_symbol_map_names_the_functions_of_a_stripped_module() {
    let project = unhinted();
    strip_names(&project);
    let hottest = || shares(&project.export(&USUAL))[0].0.to_owned();
    assert_eq!(hottest(), "func[2]");
    project.write("a.folded", "wasm-function[2] 1\n");
    project.write("app.js.symbols", "\u{feff}0:log\r\n1:run\r\n2:ns::hot\\28int\\29\r\n");
    let export = project.export(&["--profile", "a.folded"]);
    export.one("routines", json!({ "index": 2, "symbol": "ns::hot(int)" }));

    assert_contains(
        message(&project.export(&["--profile", "a.folded"]).all("problems")[0]),
        "only 2 of its 4",
    );

    project.write("app.js.symbols", "2:hot\n99:gone\n");
    assert_contains(message(&project.export(&USUAL).all("problems")[0]), "names function 99");
    assert_eq!(hottest(), "func[2]");
}

#[test]
fn indices_are_not_trusted_in_other_code() {
    let project = Project::new();
    let frame = |id: u32, start: u32| {
        let frame = json!({ "functionName": format!("wasm-function[{id}]"), "url": "wasm://wasm/1", "columnNumber": start });
        json!({ "id": id, "callFrame": frame, "hitCount": 1 })
    };
    project.write("a.wasm", bytes("basic/basic.wasm"));
    project.write("a.cpuprofile", json!({ "nodes": [frame(2, 5000), frame(3, 9000)] }).to_string());
    let export = project.export(&["--profile", "a.cpuprofile"]);
    assert_eq!(export.0["profile"], Value::Null);
    assert_contains(message(&export.all("problems")[0]), "no module among the inputs has its code");
}

#[test]
fn a_hot_call_that_is_hinted_as_cold_is_to_fix_first() {
    let project = Project::of("wasm-recorded/program");
    assert!(project.export(&USUAL).all("findings").is_empty());
    project.build(&["-o", "site", "app.wasm"]);

    // The profile is of the module before its hints moved its code.
    project.run(&["export", "app.wasm", "--format", "wasm", "-o", "dist/app.wasm"]);
    let export = project.export(&["dist", "--profile", "rare.cpuprofile"]);
    let expected = json!({ "rule": "wasm/cold-hint", "severity": "warning", "routine": "run", "line": 23, "fix_first": true });
    let finding = export.one("findings", expected);
    assert_eq!(export.all("findings").len(), 1);
    assert_contains(message(finding), "from `run` to `rare`");
    let (_, of_rare) = shares(&export).into_iter().find(|(name, _)| *name == "rare").unwrap();
    assert!((finding["share"].as_f64().unwrap() - of_rare).abs() < 0.01);

    // A baseline without a profile could not have had it.
    let check =
        project.run(&["check", "app.wasm", "--profile", "rare.cpuprofile", "--baseline", "site"]);
    assert_eq!(check.status, 0, "{}", check.stdout);
}

#[test]
fn chromes_trace_gives_the_shares_of_its_cpuprofile() {
    let project = unhinted();
    let profile: Value = serde_json::from_str(&project.read("usual.cpuprofile")).unwrap();
    let list = |name: &str| profile[name].as_array().unwrap();
    let half = list("samples").len() / 2;
    let chunk = |nodes: &[Value], part: std::ops::Range<usize>| {
        let piece = json!({ "nodes": nodes, "samples": list("samples")[part.clone()] });
        let data = json!({ "cpuProfile": piece, "timeDeltas": list("timeDeltas")[part] });
        json!({ "name": "ProfileChunk", "ph": "P", "pid": 7, "id": "0x1", "args": { "data": data } })
    };
    let events = json!([
        { "name": "thread_name", "cat": "__metadata", "ph": "M", "id": 3, "args": { "data": "other" } },
        chunk(list("nodes"), 0..half),
        chunk(&[], half..list("samples").len()),
    ]);
    let expected = project.export(&USUAL);
    for trace in [json!({ "traceEvents": events }), events.clone()] {
        project.write("Trace.json", trace.to_string());
        let export = project.export(&["app.wasm", "--profile", "Trace.json"]);
        assert_eq!(shares(&export), shares(&expected));
    }
    project.build(&USUAL);
    assert_eq!(project.select("wasm.html", "tbody td:first-child a")[..2], ["hot", "warm"]);
}
