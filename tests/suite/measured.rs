//! A recording that is resolved through its binary. `profiled/lines.txt` is perf's own report of it,
//! and `profiled/filter.c` says what each function is slow for. The C library's samples get names
//! only on a machine with the very same library, so no test here may expect them.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::project::{Export, Project, assert_contains, fixture, message, record};

const PROFILE: [&str; 2] = ["--profile", "perf.data"];
const SAMPLES: f64 = 664.0;

fn share(entry: &Value) -> f64 {
    entry["share"].as_f64().unwrap()
}

/// The samples on these lines, by `perf report`.
fn perfs_share(lines: &[u32]) -> f64 {
    let report = std::fs::read_to_string(fixture("profiled/lines.txt")).unwrap();
    let rows = report.lines().map(|row| row.split_whitespace().collect_tuple().unwrap());
    let rows =
        rows.filter(|(_, _, place)| lines.iter().any(|line| *place == format!("filter.c:{line}")));
    rows.map(|(_, samples, _)| samples.parse::<f64>().unwrap()).sum::<f64>() / SAMPLES
}

fn list<'e>(export: &'e Export, name: &str) -> &'e [Value] {
    export.0["profile"][name].as_array().unwrap()
}

fn loop_at(export: &Export, line: u32) -> &Value {
    list(export, "loops").iter().filter(|found| found["line"] == line).exactly_one().unwrap()
}

#[test]
fn each_line_has_perfs_share() {
    let export = Project::of("profiled").export(&PROFILE);
    let lines = list(&export, "lines");
    let numbers = lines.iter().map(|line| line["line"].as_u64().unwrap() as u32).collect_vec();
    assert_eq!(numbers, [15, 37, 14, 8, 52, 38, 22, 51, 57]);
    for (line, number) in lines.iter().zip(numbers) {
        assert!((share(line) - perfs_share(&[number])).abs() < 1e-9, "{line}");
    }
}

#[test]
fn a_loop_includes_its_inlined_code_and_has_its_verdict() {
    let export = Project::of("profiled").export(&PROFILE);
    let (inner, vectorized) = (loop_at(&export, 14), loop_at(&export, 21));
    assert_eq!([&inner["routine"], &inner["innermost"]], [&json!("energy"), &json!(true)]);
    assert!(share(inner) >= perfs_share(&[8, 15]) && share(inner) <= perfs_share(&[0, 8, 14, 15]));
    assert_contains(vectorized["verdict"].as_str().unwrap(), "vectorized 4");
    assert!(list(&export, "loops").iter().map(share).is_sorted_by(|a, b| a >= b));
}

#[test]
fn fix_first_is_what_is_hot_and_has_a_remedy() {
    let project = Project::of("profiled");
    let export = project.export(&PROFILE);
    let first = export.matching("findings", json!({ "fix_first": true }));
    let named = first
        .iter()
        .map(|found| (found["routine"].as_str().unwrap(), found["rule"].as_str().unwrap()));
    assert_eq!(
        named.take(2).collect_vec(),
        [("energy", "loop-not-vectorized"), ("checksum", "register-spills")]
    );
    assert_contains(message(first[1]), "of its time is on its stack accesses");

    let serial = export.one("findings", json!({ "rule": "loop-not-vectorized", "line": 37 }));
    assert!(share(serial) >= perfs_share(&[37, 38]) - 1e-9);
    assert_eq!(serial["severity"], "note");
    // It is inlined into a hot function, and never runs.
    assert_eq!(
        export.one("findings", json!({ "rule": "loop-not-vectorized", "line": 27 }))["share"],
        0.0
    );
    project.build(&PROFILE);
    assert_eq!(project.select("index.html", ".brief .finding").len(), first.len());
    assert!(!first.contains(&serial));
}

#[test]
fn a_profile_lowers_only_spills_that_cost_nothing_and_fails_no_check() {
    let project = Project::of("profiled");
    let severities = |export: Export| {
        let findings = export.all("findings").iter();
        findings
            .map(|found| format!("{} {} {}", found["rule"], found["line"], found["severity"]))
            .sorted()
            .collect_vec()
    };
    let (measured, recorded) =
        (severities(project.export(&PROFILE)), severities(project.export(&[])));
    let changed = measured.iter().zip_eq(&recorded).filter(|(a, b)| a != b).map(|(it, _)| it);
    assert_eq!(changed.collect_vec(), [r#""register-spills" 65 "note""#]);
    for (before, after) in [(&PROFILE[..], &[][..]), (&[], &PROFILE)] {
        project.build(before);
        let run = project.run(&[&["check", "--baseline", "site"], after].concat());
        assert_eq!(run.status, 0, "{}", run.stdout);
    }
}

#[test]
fn spills_that_cost_nothing_are_a_note_that_no_check_depends_on() {
    let project = Project::of("profiled");
    project.build(&PROFILE);
    let spills = |place: &str, name: &str| {
        record("Missed", &format!("regalloc/{name}"), place, "energy", &["NumSpills: '9'"])
    };
    // This loop is the hottest, and has no stack access.
    let made_up = spills("filter.c:14:3", "LoopSpillReloadCopies")
        + &spills("filter.c:12:1", "SpillReloadCopies");
    project.write("filter.opt.yaml", project.read("filter.opt.yaml") + &made_up);
    let wanted = json!({ "rule": "register-spills", "routine": "energy" });
    assert_eq!(project.export(&[]).one("findings", wanted.clone())["severity"], "warning");

    let export = project.export(&PROFILE);
    let cheap = export.one("findings", wanted);
    assert_eq!(cheap["severity"], "note");
    let mut later = export.all("findings").iter().skip_while(|found| *found != cheap);
    assert!(later.all(|found| found["severity"] == "note"));

    let check = |more: &[&str]| project.run(&[&["check", "--baseline", "site"], more].concat());
    assert_eq!([check(&PROFILE).status, check(&[]).status], [1, 1]);
    project.build(&PROFILE);
    assert_eq!([check(&PROFILE).status, check(&[]).status], [0, 0]);
    assert_contains(
        check(&["--profile", "perf.data", "--format", "sarif"]).stdout,
        "`energy` runs out",
    );
}

#[test]
fn the_pages_show_lines_loops_and_machine_code() {
    let project = Project::of("profiled");
    let export = project.export(&PROFILE);
    project.build(&PROFILE);
    let time = project.select("index.html", ".time").concat();
    for words in ["filter.c:14", "filter.c:21", "vectorized 4", "Outside the build"] {
        assert_contains(&time, words);
    }
    assert_eq!(project.select(export.source_page("filter.c"), "#L15 data"), ["32.7%"]);
    assert_contains(project.select(export.page("energy"), ".machine").concat(), "addss");
    assert_contains(project.select(export.page("energy"), ".flame").concat(), "square");
    assert!(project.select(export.page("amplify"), ".machine .tag").contains(&"vector".to_owned()));
    assert!(project.select(export.page("checksum"), ".machine .tag").contains(&"stack".to_owned()));
    assert_eq!(project.select("index.html", ".guess"), [""; 0]);

    project.build(&["--no-source", "--profile", "perf.data"]);
    assert!(!project.publishes("addss"));
    assert_eq!(project.select(export.source_page("filter.c"), "#L15 data"), ["32.7%"]);
    project.build(&[]);
    assert_contains(project.select("index.html", ".guess").concat(), "perfsite run -- ./app");
}

#[test]
fn a_snapshot_keeps_the_profile_without_the_binary() {
    let project = Project::of("profiled");
    let direct = project.export(&PROFILE);
    project.run(&["export", "--profile", "perf.data", "--format", "snapshot", "-o", "kept"]);
    std::fs::remove_file(project.path("filter")).unwrap();
    assert_eq!(project.export(&["kept"]), direct);
}

/// Never write this fixture again: users have files like it.
#[test]
fn what_version_2_stored_still_opens_whole() {
    let export = Project::of("stored/v2").export(&["profiled.snapshot"]);
    assert!((share(&list(&export, "lines")[0]) - perfs_share(&[15])).abs() < 1e-9);
    assert_contains(
        message(
            export.one("findings", json!({ "rule": "register-spills", "routine": "checksum" })),
        ),
        "of its time is on its stack accesses",
    );
}

#[test]
fn a_named_binary_gives_loops_without_a_profile() {
    let project = Project::of("profiled");
    let export = project.export(&["filter"]);
    export.one("inputs", json!({ "path": "filter", "format": "binary" }));
    project.build(&["filter"]);
    let loops = project.select(export.page("main"), ".loops > div").concat();
    assert_contains(&loops, "an outer loop");
    assert_contains(&loops, "69:");
    assert!(export.0.get("profile").is_none());
}

#[test]
fn a_wrong_or_damaged_binary_gives_no_lines_and_says_why() {
    let project = Project::of("profiled");
    let whole = std::fs::read(project.path("filter")).unwrap();
    let other = std::fs::read(fixture("profile-formats/app")).unwrap();
    for (bytes, why) in
        [(&other[..], "not the build that was profiled"), (&whole[..3000], "damaged")]
    {
        let export = project.write("filter", bytes).export(&PROFILE);
        assert_contains(export.0["problems"].to_string(), why);
        assert!(export.0["profile"]["lines"].as_array().is_none_or(Vec::is_empty));
    }
}

#[test]
fn no_changed_byte_of_a_binary_panics() {
    let project = Project::of("profiled");
    let whole = std::fs::read(project.path("filter")).unwrap();
    for at in (0..whole.len()).step_by(whole.len() / 40) {
        let mut bytes = whole.clone();
        bytes[at..].iter_mut().step_by(97).take(6).for_each(|byte| *byte ^= 0xa5);
        let run = project.write("filter", bytes).run(&[
            "export",
            ".",
            "filter",
            "--profile",
            "perf.data",
        ]);
        assert_eq!(run.status, 0, "byte {at}: {}", run.stderr);
    }
}

#[test]
fn machine_code_from_outside_the_roots_is_not_published() {
    let project = Project::of("profiled");
    project.write("../elsewhere/filter", std::fs::read(project.path("filter")).unwrap());
    std::fs::remove_file(project.path("filter")).unwrap();
    let map = format!("/srv/demo/project={}", project.path("../elsewhere").display());
    let args = ["--profile", "perf.data", "--path-map", &map];
    assert!(!list(&project.export(&args), "loops").is_empty());
    project.build(&args);
    assert!(!project.publishes("addss"));
}

#[test]
fn a_sample_weighs_its_period() {
    let export = Project::of("profile-weights/periods").export(&["build", "--profile", "app.perf"]);
    let percents = list(&export, "functions")
        .iter()
        .map(|function| (function["routine"].as_str().unwrap(), (100.0 * share(function)).round()));
    assert_eq!(percents.take(2).collect_vec(), [("dense", 96.0), ("sparse", 4.0)]);
}

#[test]
fn half_demangled_rust_names_match_as_demangled_ones_do() {
    let project = Project::of("profile-weights/rust-symbols");
    let [half, whole] = ["half-demangled.perf", "demangled.perf"]
        .map(|file| project.export(&["input", "--profile", file]));
    assert_eq!(half, whole);
    assert_contains(
        half.0["profile"]["summary"].as_str().unwrap(),
        "100% of the profile's 77 samples matched",
    );
    assert_contains(half.0["profile"]["summary"].as_str().unwrap(), "too short to trust");
}
