//! `perfsite export --format wasm`.

use std::fs;

use itertools::Itertools;
use serde_json::json;
use wasmparser::{Parser, Payload};

use crate::guide_steps::shell;
use crate::project::{Project, assert_contains};
use crate::wasm_pages::{bytes, with_section};

/// Each section's name or id, with its content.
fn sections(module: &[u8]) -> Vec<(String, Vec<u8>)> {
    let sections = Parser::new(0).parse_all(module).map(Result::unwrap).filter_map(|payload| {
        let (id, range) = payload.as_section()?;
        let name = match payload {
            Payload::CustomSection(custom) => custom.name().replace("metadata.code.", ""),
            _ => id.to_string(),
        };
        Some((name, module[range.start as usize..range.end as usize].to_vec()))
    });
    sections.collect()
}

fn export(project: &Project, module: &str, out: &str) -> crate::project::Run {
    project.run(&["export", module, "--format", "wasm", "-o", out])
}

#[test]
fn hints_go_before_the_code_and_all_else_keeps_its_bytes() {
    let project = Project::of("wasm-recorded/program");
    let old = fs::read(project.path("app.wasm")).unwrap();
    // An older section, which the recording replaces.
    project.write("app.wasm", with_section(old.clone(), "metadata.code.instr_freq", &[0]));
    assert_eq!(export(&project, "app.wasm", "dist/app.wasm").status, 0);

    let new = fs::read(project.path("dist/app.wasm")).unwrap();
    wasmparser::validate(&new).unwrap();
    let mut found = sections(&new);
    let code = found.iter().position(|(name, _)| name == "10").unwrap();
    let added = found.drain(code - 2..code).map(|(name, _)| name).collect_vec();
    assert_eq!(added, ["instr_freq", "call_targets"]);
    assert_eq!(found, sections(&old));
    let report = project.export(&["dist", "--strict"]);
    assert_eq!((report.all("findings").len(), &report.routine("hot")["line"]), (0, &json!(3)));

    assert_eq!(export(&project, "dist/app.wasm", "again.wasm").status, 0);
    assert_eq!(fs::read(project.path("again.wasm")).unwrap(), new);
}

#[test]
fn appended_hints_and_v8s_own_file_are_moved_before_the_code() {
    let project = Project::of("wasm/v8-generated");
    assert!(
        !project.export(&[]).matching("findings", json!({ "rule": "wasm/after-code" })).is_empty()
    );
    let with_priorities = |out| {
        project.run(&["export", "particles.wasm", "--format", "wasm", "--priorities", "-o", out])
    };
    assert_eq!(with_priorities("dist/appended.wasm").status, 0);
    project.write("particles.wasm", bytes("no-hints/particles.wasm"));
    let run = with_priorities("dist/joined.wasm");
    assert_contains(&run.stderr, "--experimental-wasm-compilation-hints");
    assert_contains(&run.stderr, "the time to start");
    let report = project.export(&["dist"]);
    assert_eq!(report.matching("inputs", json!({ "records": 28 })).len(), 2);
    assert!(report.matching("findings", json!({ "rule": "wasm/after-code" })).is_empty());
}

#[test]
fn stale_hints_are_refused_even_if_they_land_on_calls() {
    let project = Project::of("wasm-recorded/program");
    let mut module = fs::read(project.path("app.wasm")).unwrap();
    // `i32.const 1664525`, in `hot`.
    let constant = module.windows(4).position(|it| it == [0x41, 0x8d, 0xcc, 0xe5]).unwrap();
    module[constant + 1] += 1;
    project
        .write("app.wasm", module)
        .write("old/stale.wasm", bytes("stale-after-wasm-opt/stale.wasm"));
    for module in ["app.wasm", "old/stale.wasm"] {
        let run = export(&project, module, "out.wasm");
        assert_eq!((run.status, project.path("out.wasm").exists()), (2, false));
        assert_contains(run.stderr, "stale");
    }
    assert_contains(project.run(&["export", "app.wasm"]).stderr, "measured on other code");
}

#[test]
fn no_input_is_overwritten_and_useless_input_names_its_cause() {
    let project = Project::of("wasm-recorded/program");
    project.write("other/plain.wasm", bytes("no-hints/particles.wasm"));
    project.write("other/two.wasm", bytes("component/two.wasm"));
    project.write("other/cut.wasm", bytes("truncated/cut-in-code.wasm"));
    let before = crate::project::files(&project.path(""));
    for (module, out, words) in [
        ("app.wasm", "other/../app.wasm", "is an input"),
        ("app.wasm", "app.wasm-no-header", "is an input"),
        ("other/plain.wasm", "out.wasm", "it has no hints"),
        ("other/two.wasm", "out.wasm", "it is a component"),
        ("other/cut.wasm", "out.wasm", "build the module again"),
        ("app.c", "out.wasm", "not a wasm module"),
        ("other", "out.wasm", "name one module"),
    ] {
        let run = export(&project, module, out);
        assert_eq!(run.status, 2);
        assert_contains(run.stderr, words);
    }
    assert_eq!(crate::project::files(&project.path("")), before);
}

#[test]
fn a_source_map_moves_with_the_code() {
    let project = Project::of("wasm/binaryen");
    let module = bytes("binaryen/annotated.wasm");
    project.write(
        "annotated.wasm",
        with_section(module, "metadata.code.compilation_priority", &[1, 1, 0, 1, 0]),
    );
    let frames = |input| {
        let export = project.export(&[input]);
        let hints = export.all("routines").iter().flat_map(|it| it["hints"].as_array().unwrap());
        let frames = hints.filter_map(|hint| hint["frames"].as_array()).flatten();
        frames.map(|frame| (frame["line"].clone(), frame["column"].clone())).collect_vec()
    };
    let expected = frames("annotated.wasm");
    assert!(!expected.is_empty());

    assert!(!export(&project, "annotated.wasm", "dist/a.wasm").stderr.contains("warning"));
    assert!(project.path("dist/annotated.wasm.map").is_file());
    assert_contains(
        export(&project, "annotated.wasm", "b.wasm").stderr,
        "serve b.wasm.map under that name",
    );
    assert_eq!([frames("dist/a.wasm"), frames("b.wasm")], [expected.clone(), expected]);
    assert_eq!(
        fs::read(project.path("annotated.wasm.map")).unwrap(),
        bytes("binaryen/annotated.wasm.map")
    );

    // That map belongs to dist/a.wasm, which alone may replace it.
    project.write("dist/annotated.wasm.map", "kept");
    assert_contains(export(&project, "annotated.wasm", "dist/d.wasm").stderr, "dist/d.wasm.map");
    assert_eq!(project.read("dist/annotated.wasm.map"), "kept");
    fs::remove_file(project.path("dist/d.wasm")).unwrap();
    export(&project, "annotated.wasm", "dist/a.wasm");
    assert_ne!(project.read("dist/annotated.wasm.map"), "kept");

    fs::remove_file(project.path("annotated.wasm.map")).unwrap();
    assert_contains(export(&project, "annotated.wasm", "c.wasm").stderr, "was not adjusted");
}

/// The workload stands in for an engine that starts 0.2 s later on a hinted module.
#[test]
#[cfg(target_os = "linux")]
fn try_times_a_hinted_module_to_its_first_result_and_in_all() {
    let project = Project::of("wasm-recorded/program");
    let module = fs::read(project.path("app.wasm")).unwrap();
    let trial = |script: &str| {
        let command =
            format!("perfsite try --unconfined --hints app.wasm -- sh -c '{script}' < /dev/null");
        let output = shell(&project, &command, &[]);
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap())
    };
    let engine = "grep -q hot app.wasm || exit 1; grep -q instr_freq app.wasm && sleep 0.2; echo first; sleep 0.1";
    let [printed, notes] = trial(engine);
    let percent_more = |label: &str| -> f64 {
        let line = printed.lines().find_map(|line| line.trim().strip_prefix(label));
        let figure = line.and_then(|line| line.split_once("% more time"));
        figure.unwrap_or_else(|| panic!("{printed}{notes}")).0.parse().unwrap()
    };
    assert!(percent_more("To the first result: ") > percent_more("In all: "));
    assert_contains(&notes, "--experimental-wasm-compilation-hints");
    assert_eq!(fs::read(project.path("app.wasm")).unwrap(), module);

    assert_contains(&trial("echo unrelated")[1], "does not load that file");
    assert_contains(&trial("wc -c < app.wasm")[1], "another result with the hints");
}
