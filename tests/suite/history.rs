//! The history that each site hands on, and the comparison of two sites. Builds are named by labels here.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::project::{Project, assert_contains, files, fixture, missed_loop, size};
use crate::spots::CASE;

const DATA: &str = "site/baseline.perfsite";

/// Replaces `site` by the next build's, in which the functions have these sizes.
fn next(project: &Project, label: &str, sizes: &[(&str, u32)]) {
    let records = sizes
        .iter()
        .enumerate()
        .map(|(line, (name, count))| size(&format!("a.c:{}:0", line + 1), name, *count));
    project.write("a.opt.yaml", records.collect::<String>());
    continue_as(project, label);
}

/// An empty label gives a build without one.
fn continue_as(project: &Project, label: &str) {
    let baseline = project.path("site").exists().then_some(["--baseline", "site"]);
    let label = (!label.is_empty()).then_some(["--label", label]);
    project.build(&baseline.into_iter().chain(label).flatten().collect_vec());
}

fn history(project: &Project) -> Vec<Value> {
    project.export(&["site"]).all("history").to_vec()
}

fn labels(project: &Project) -> String {
    history(project).iter().map(|entry| entry["label"].as_str().unwrap_or("-").to_owned()).join(" ")
}

fn figures(project: &Project, metric: &str) -> Vec<Option<u64>> {
    let figure = |entry: &Value| {
        let mut all = entry["figures"].as_array().unwrap().iter();
        all.find(|figure| figure["metric"] == metric)?["value"].as_u64()
    };
    history(project).iter().map(figure).collect()
}

/// Each with its build's label.
fn steps(project: &Project, metric: &str) -> Vec<(String, Value)> {
    let all = history(project).into_iter().flat_map(|entry| {
        let label = entry["label"].as_str().unwrap_or("-").to_owned();
        entry["steps"]
            .as_array()
            .unwrap()
            .clone()
            .into_iter()
            .map(move |step| (label.clone(), step))
    });
    all.filter(|(_, step)| step["metric"] == metric).collect()
}

#[test]
fn each_build_adds_an_entry_and_a_step_names_its_routine() {
    let project = Project::new();
    next(&project, "a", &[("f", 1000), ("g", 500)]);
    assert!(!project.path("site/history.html").exists());
    next(&project, "b", &[("f", 1005), ("g", 500)]);
    next(&project, "c", &[("f", 1005), ("g", 800)]);
    continue_as(&project, "c");
    assert_eq!(labels(&project), "a b c");
    assert_eq!(figures(&project, "code_instructions"), [1500, 1505, 1805].map(Some));
    let [(label, step)] = &steps(&project, "code_instructions")[..] else { panic!() };
    assert_eq!((label.as_str(), &step["since"]), ("c", &json!("b")));
    assert_eq!(step["places"][0]["message"], "`g` went from 500 to 800 instructions.");
    assert_contains(&project.select("history.html", ".step")[0], "+19.9%");
    assert_contains(
        &project.select("index.html", ".build")[0],
        "Built from c · LLVM · the baseline is c",
    );
}

#[test]
fn a_routines_series_outlives_a_rename_and_has_a_gap_where_it_was_not_built() {
    let project = Project::new();
    next(&project, "a", &[("old", 100), ("other", 7)]);
    next(&project, "b", &[("old", 200), ("other", 7)]);
    next(&project, "c", &[("new", 200), ("other", 7)]);
    next(&project, "d", &[("other", 7)]);
    next(&project, "e", &[("new", 300), ("other", 7)]);
    let export = project.export(&[]);
    let page = export.page("new");
    let rows = project.select(page, "#history tbody tr");
    assert_eq!(rows, ["eCode size in instructions200300", "bCode size in instructions100200"]);
    // Each of five builds has a fifth of the width, and the fourth has no line.
    assert_contains(project.read(&format!("site/{page}")), r#"d="M0 104H200V71H600M800 38H1000""#);
    assert_contains(
        &project.select(export.page("other"), "#history")[0],
        "The same wherever measured since a",
    );
}

#[test]
fn a_finding_keeps_the_build_that_first_had_it() {
    let project = Project::new();
    let records = |names: &[&str]| -> String {
        let loops = names.iter().map(|name| missed_loop(&format!("{name}.c:3:5"), name));
        loops.chain(["f", "g"].map(|name| size(&format!("{name}.c:1:0"), name, 50))).collect()
    };
    for (label, names) in [("a", &["f"][..]), ("b", &["f", "g"]), ("c", &["f", "g"])] {
        continue_as(project.write("a.opt.yaml", records(names)), label);
    }
    // A build that lacks the records has not fixed anything.
    std::fs::remove_file(project.path("a.opt.yaml")).unwrap();
    continue_as(project.write("b.opt.yaml", size("h.c:1:0", "h", 5)), "d");
    continue_as(project.write("a.opt.yaml", records(&["f", "g"])), "e");
    let export = project.export(&["site"]);
    let first_seen =
        |name| export.one("findings", json!({ "routine": name }))["first_seen"].clone();
    assert_eq!([first_seen("f"), first_seen("g")], ["a", "b"]);
    let rows = project.select("findings.html", ".finding").concat();
    assert!(rows.contains("already in a") && rows.contains("first seen in b"), "{rows}");
}

#[test]
fn a_workloads_step_keeps_its_cause_and_a_missing_run_is_a_gap() {
    let project = Project::of(CASE);
    project.build(&["--label", "a"]);
    let mut saved = 0;
    // The first build's history starts from its summary, so editing that changes its figures too.
    project.edit_baseline(DATA, |json| {
        saved = crate::cost_changes::run_less(&mut json["workloads"][0], "look_up", 0.5)
    });
    continue_as(&project, "b");
    std::fs::rename(project.path("perfsite-run"), project.path("../aside")).unwrap();
    continue_as(&project, "c");
    std::fs::rename(project.path("../aside"), project.path("perfsite-run")).unwrap();
    continue_as(&project, "d");

    let counted = project.export(&[]).all("workloads")[0]["instructions"].as_u64().unwrap();
    assert_eq!(
        figures(&project, "instructions"),
        [Some(counted - saved), Some(counted), None, Some(counted)]
    );
    let [(label, step)] = &steps(&project, "instructions")[..] else { panic!() };
    assert_eq!(label, "b");
    assert_eq!(
        (&step["places"][0]["cause"], &step["places"][0]["file"]),
        (&json!("work"), &json!("app.cpp"))
    );
    assert_contains(project.select("history.html", "#builds tbody tr").join("\n"), "c–");
}

#[test]
fn the_overview_shows_what_crept_in_since_the_last_release() {
    let project = Project::new();
    next(&project, "v1", &[("f", 1000)]);
    next(&project, "", &[("f", 1200)]);
    assert_eq!(project.select("index.html", "#release").len(), 0);
    next(&project, "", &[("f", 1400), ("g", 10)]);
    continue_as(&project, "");
    assert_contains(
        &project.select("index.html", "#release h2")[0],
        "Since the release v1 1 changed figure, 1 added routine",
    );
    next(&project, "v2", &[("f", 1400), ("g", 10)]);
    next(&project, "", &[("f", 1500), ("g", 10)]);
    continue_as(&project, "");
    assert_eq!(project.export(&["site"]).0["since_release"]["release"]["label"], "v2");
}

#[test]
fn a_damaged_or_newer_history_stops_the_build_and_stays() {
    type Edit = fn(&mut Value);
    let edits: [(Edit, &str); 4] = [
        (|history| history["version"] = 2.into(), "its history has version 2"),
        (|history| history["entries"] = json!([]), "its history is damaged"),
        (|history| history["own"]["tracks"] = json!([9]), "its history is damaged"),
        (|history| *history = "text".into(), "its history is damaged"),
    ];
    for (edit, message) in edits {
        let project = Project::new();
        next(&project, "a", &[("f", 1)]);
        next(&project, "b", &[("f", 2)]);
        project.edit_baseline(DATA, |json| edit(&mut json["history"]));
        let before = files(&project.path("site"));
        let run = project.run(&["build", "--baseline", "site"]);
        assert_eq!(run.status, 2);
        assert_contains(run.stderr, message);
        assert_eq!(files(&project.path("site")), before);
    }
}

#[test]
fn a_build_that_forgets_its_baseline_loses_no_history() {
    let project = Project::new();
    for (label, count) in [("a", 1), ("b", 2), ("c", 3)] {
        next(&project, label, &[("f", count)]);
    }
    let warning = project.build(&[]).stderr;
    let copy = warning.lines().next().unwrap().rsplit_once("--baseline ").unwrap().1;
    assert_eq!(project.build(&["--baseline", copy, "--label", "d", "-q"]).stderr, "");
    assert_eq!(labels(&project), "a b c d");
}

#[test]
fn a_build_against_an_old_release_loses_no_history() {
    let project = Project::new();
    next(&project, "a", &[("f", 1)]);
    std::fs::copy(project.path(DATA), project.path("../a.perfsite")).unwrap();
    for label in ["b", "c", "d"] {
        next(&project, label, &[("f", 2)]);
    }
    let against_a = |label| project.build(&["--baseline", "../a.perfsite", "--label", label, "-q"]);
    let warning = against_a("d").stderr;
    let copy = warning.trim().rsplit_once("--baseline ").unwrap().1;
    assert_eq!(project.export(&[copy]).all("history").len(), 4);
    assert_eq!(against_a("e").stderr, "");
}

#[test]
fn a_stale_build_gives_its_entry_to_the_true_one() {
    let project = Project::new();
    next(&project, "a", &[("f", 1000)]);
    next(&project, "b", &[("f", 1000)]);
    let problem =
        json!({ "path": "a.opt.yaml", "kind": "edited", "at": null, "reason": "is stale" });
    project.edit_baseline(DATA, |json| json["problems"] = json!([problem]));
    next(&project, "b", &[("f", 2000)]);
    assert_eq!(labels(&project), "a b");
    assert_eq!(figures(&project, "code_instructions"), [1000, 2000].map(Some));
}

#[test]
fn the_stored_history_of_version_1_goes_on() {
    let project = Project::of(CASE);
    let stored = fixture("stored/history-1/baseline.perfsite");
    project.build(&["--baseline", stored.to_str().unwrap(), "--label", "now"]);
    assert_eq!(labels(&project), "v1.0 - - now");
    let places =
        steps(&project, "instructions").into_iter().map(|(_, step)| step["places"][0].clone());
    assert_eq!(places.map(|place| place["cause"].clone()).collect_vec(), ["inlining"]);
    assert_eq!(history(&project)[0]["commit"].as_str().unwrap().len(), 40);
}

#[test]
fn a_label_stays_text() {
    let project = Project::new();
    next(&project, "<i>\"&", &[("f", 1)]);
    next(&project, "</svg><i>", &[("f", 2)]);
    assert_eq!(project.select("history.html", "i").len(), 0);
    assert_eq!(project.select("history.html", "#builds td:first-child"), ["</svg><i>", "<i>\"&"]);
    assert_eq!(project.run(&["build", "--label", "two\nlines"]).status, 2);
}

/// `../before` and `../after` as folders and as zips, and a project that has no records.
fn two_sites(before: &str, after: &str) -> (Project, Value) {
    let project = Project::new();
    let mut live = Value::Null;
    for (name, case) in [("before", before), ("after", after)] {
        let copied = files(&fixture(case));
        copied.iter().for_each(|(path, bytes)| _ = project.write(path, bytes));
        let (site, zip) = (format!("../{name}"), format!("../{name}.zip"));
        assert_eq!(project.run(&["build", "--label", name, "-o", &site, "--zip", &zip]).status, 0);
        let check =
            project.run(&["check", "--label", name, "--baseline", "../before", "--format", "json"]);
        live = serde_json::from_str(&check.stdout).unwrap();
        copied.keys().for_each(|path| std::fs::remove_file(project.path(path)).unwrap());
    }
    (project, live)
}

#[test]
fn two_published_reports_compare_as_their_builds_do() {
    let pairs = [
        ("llvm/diff/before", "llvm/diff/after"),
        ("julia", "julia"),
        ("wasm", "wasm"),
        ("gpu", "gpu"),
        (CASE, CASE),
    ];
    for (before, after) in pairs {
        let (project, live) = two_sites(before, after);
        for [site, baseline] in [["../after", "../before.zip"], ["../after.zip", "../before"]] {
            let run = project.run(&["check", site, "--baseline", baseline, "--format", "json"]);
            assert_eq!(run.status, i32::from(live["passed"] == false), "{after}: {}", run.stderr);
            let check: Value = serde_json::from_str(&run.stdout).unwrap();
            for field in ["summary", "build", "changes", "compared"] {
                assert_eq!(check[field], live[field], "{after}: {field}");
            }
        }
        project.build(&["../after.zip", "--baseline", "../before.zip", "-o", "site"]);
        assert_eq!(labels(&project), "before after");
        let new = project.select("changes.html", "#new").concat();
        assert_eq!(new.contains("curve is no longer inlined"), before != after, "{new}");
    }
}

#[test]
fn a_published_report_is_refused_where_records_are_needed() {
    let (project, _) = two_sites("llvm/diff/before", "llvm/diff/after");
    for command in [
        &["show", "tone"][..],
        &["export", "--format", "folded"],
        &["export", "--format", "snapshot"],
    ] {
        let run = project.run(&[command, &["../after.zip"]].concat());
        assert_eq!(run.status, 2);
        assert_contains(run.stderr, "is a published report, which keeps no records");
    }
    project.write("a.opt.yaml", size("a.c:1:0", "f", 1));
    assert_contains(
        project.run(&["export", ".", "../after/baseline.perfsite"]).stderr,
        "is a site's baseline data",
    );
}

#[test]
fn github_gets_an_annotation_on_the_line_from_the_root_of_the_checkout() {
    let project = Project::new();
    let copy = |version| {
        for (path, bytes) in files(&fixture(&format!("llvm/diff/{version}"))) {
            project.write(std::path::Path::new("a,b%").join(path), bytes);
        }
    };
    project.write("a,b%/book.toml", "");
    copy("before");
    project.build(&["--config", "a,b%/book.toml", "-o", "site"]);
    copy("after");
    let run = project.run(&[
        "check",
        "--config",
        "a,b%/book.toml",
        "--baseline",
        "site",
        "--format",
        "github",
    ]);
    assert_eq!(run.status, 1);
    assert_contains(
        &run.stdout,
        "::error file=a%2Cb%25/tone.c,line=7,title=perfsite%3A loop-not-vectorized::The loop in `tone`",
    );
    assert_contains(&run.stdout, "\n::notice title=perfsite%3A check::Failed: ");
    assert!(run.stdout.lines().all(|line| line.starts_with("::")));
}

#[test]
fn releases_are_included_while_there_is_room_and_never_leak_source() {
    let project = Project::new();
    project.write("a.c", "int secret;\n");
    for label in ["v1", "rel/v2"] {
        next(&project, label, &[("f", 1)]);
        let folder = format!("../releases/{}", label.replace('/', "-"));
        assert_eq!(project.run(&["build", "--label", label, "-o", &folder]).status, 0);
    }
    let build = |more: &[&str]| {
        project.build(&[&["--baseline", "site", "--releases", "../releases"], more].concat()).stderr
    };
    let is_whole =
        |name: &str| project.path(format!("site/releases/{name}/findings.html")).exists();
    assert_eq!(build(&[]), "");
    assert_contains(project.read("site/history.html"), "href=\"releases/rel-v2/index.html\"");
    assert_eq!([is_whole("v1"), is_whole("rel-v2")], [true, true]);
    assert_eq!(project.export(&["site/releases/v1"]).0["build"]["label"], "v1");

    assert_contains(
        build(&["--no-source"]),
        "left out the report of rel-v2, v1, because it holds source code",
    );
    assert!(!project.publishes("secret"));

    // Each release now has a little over 4 MB.
    for name in ["v1", "rel-v2"] {
        project.write(format!("../releases/{name}/assets/icon.svg"), vec![b' '; 4_000_000]);
    }
    project.write("book.toml", "[perfsite]\nmax-megabytes = 8\n");
    assert_contains(build(&[]), "left out the report of v1, because the site has no room");
    assert_eq!([is_whole("v1"), is_whole("rel-v2")], [false, true]);
    assert_contains(project.read("site/releases/v1/index.html"), "does not hold the report of v1");
}
