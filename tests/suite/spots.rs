//! Spots, callers, counts and limits, from a stored measurement of a program whose counts are known
//! from its source.

use serde_json::{Value, json};

use crate::project::{Export, Project, assert_contains, fixture, message};

pub const CASE: &str = "stored/run-1";
const MEASUREMENT: &str = "perfsite-run/run/measurement";

/// The line of the program that ends with this comment.
pub fn line(comment: &str) -> usize {
    let source = std::fs::read_to_string(fixture(CASE).join("app.cpp")).unwrap();
    1 + source.lines().position(|line| line.ends_with(&format!("// {comment}"))).unwrap()
}

#[track_caller]
fn spot<'e>(export: &'e Export, kind: &str, comment: &str) -> &'e Value {
    export.one("spots", json!({ "kind": kind, "file": "app.cpp", "line": line(comment) }))
}

/// Each caller's line and calls.
fn callers(spot: &Value) -> Vec<(usize, Option<u64>)> {
    let callers = spot["callers"].as_array().unwrap().iter();
    callers.map(|it| (it["line"].as_u64().unwrap() as usize, it["count"].as_u64())).collect()
}

fn share(entry: &Value) -> f64 {
    entry["share"].as_f64().unwrap()
}

fn without(part: &str) -> Project {
    let project = Project::of(CASE);
    project.edit_baseline(MEASUREMENT, |json| match part {
        "perf" => json["samples"]["sampled"] = json!([]),
        _ => json["counts"] = json!({ "calls": [] }),
    });
    project
}

#[test]
fn a_loop_has_its_iterations_its_entries_and_its_limit() {
    let export = Project::of(CASE).export(&[]);
    for (name, count, entries, limit) in [
        ("walk", 1_500_000, 12, "memory"),
        ("residues", 8_000_000, 1, "division"),
        ("look_up", 20_000_000, 20_000, "throughput"),
        // Each of 2 million calls runs one vector iteration, and three of the remainder.
        ("scale", 8_000_000, 2_000_000, "throughput"),
    ] {
        let found = spot(&export, "loop", name);
        assert_eq!(
            [&found["count"], &found["entries"], &found["limit"]],
            [&json!(count), &json!(entries), &json!(limit)],
            "{name}"
        );
    }
    assert_contains(message(spot(&export, "loop", "walk")), "chain of dependent loads");
    assert_contains(message(spot(&export, "loop", "walk")), "(simulated)");
    assert_contains(message(spot(&export, "loop", "scale")), "in the scalar remainder");
    assert_eq!(spot(&export, "loop", "scale")["verdict"], "vectorized 4 × 1");
    assert_contains(
        spot(&export, "loop", "residues")["advice"].as_str().unwrap(),
        "divisor does not change",
    );
}

#[test]
fn callers_are_the_lines_where_the_cost_divides() {
    for project in [Project::of(CASE), without("perf")] {
        let export = project.export(&[]);
        let walks = [(line("many walks"), Some(11)), (line("one walk"), Some(1))];
        assert_eq!(callers(spot(&export, "loop", "walk")), walks);

        // The cost of `malloc` is charged to the wrapper's line, and comes from two lines above that.
        let allocation = spot(&export, "call", "malloc");
        assert_eq!(allocation["count"], 2_000_000);
        assert_eq!(
            callers(allocation),
            [(line("many blocks"), Some(1_500_000)), (line("few blocks"), Some(500_000))]
        );

        // Two functions that call each other are one spot. `parity` only passes their cost on.
        let group = export.matching("spots", json!({ "kind": "function" })).into_iter();
        let group = group.filter(|it| it["routine"].as_str().unwrap().starts_with("is_"));
        let [group] = group.collect::<Vec<_>>()[..] else { panic!("{:#}", export.0["spots"]) };
        assert_eq!(
            callers(group),
            [(line("many parities"), Some(300_000)), (line("few parities"), Some(100_000))]
        );
        let parts: f64 = group["callers"].as_array().unwrap().iter().map(share).sum();
        assert!((parts - share(group)).abs() < 1e-6);
    }
}

#[test]
fn a_few_broken_stacks_do_not_replace_the_true_caller() {
    let project = Project::of(CASE);
    let true_callers = callers(spot(&project.export(&[]), "loop", "residues"));
    project.edit_baseline(MEASUREMENT, |json| {
        let stacks = json["samples"]["sampled"].as_array_mut().unwrap();
        let frames = |stack: &Value| stack[0].as_array().unwrap().clone();
        let all = stacks.clone();
        // Each stack gets a stray copy, which seems to be called from where another stack ends.
        for (stack, other) in all.iter().zip(all.iter().rev()) {
            let broken = [&frames(other)[frames(other).len() - 1..], &frames(stack)].concat();
            stacks.push(json!([broken, stack[1].as_f64().unwrap() / 100.0, 1.0]));
        }
    });
    assert_eq!(callers(spot(&project.export(&[]), "loop", "residues")), true_callers);
}

#[test]
fn spots_are_sorted_and_do_not_overlap() {
    for project in [Project::of(CASE), without("perf"), without("valgrind")] {
        let shares: Vec<f64> = project.export(&[]).all("spots").iter().map(share).collect();
        assert!(shares.is_sorted_by(|a, b| a >= b));
        assert!((0.97..=1.0 + 1e-9).contains(&shares.iter().sum::<f64>()), "{shares:?}");
    }
}

#[test]
fn counts_alone_divide_a_cost_by_the_instructions_of_each_call() {
    let export = without("perf").export(&[]);
    let walk = spot(&export, "loop", "walk");
    let part = share(&walk["callers"][0]) / share(walk);
    assert!((part - 11.0 / 15.0).abs() < 0.001, "{part}");
    assert_eq!(
        (&walk["callers"][0]["estimated"], &walk["limit"]),
        (&json!(true), &json!("memory"))
    );
}

#[test]
fn samples_alone_give_no_count_and_no_guess() {
    let export = without("valgrind").export(&[]);
    let walk = spot(&export, "loop", "walk");
    assert_eq!([&walk["count"], &walk["entries"], &walk["limit"]], [&Value::Null; 3]);
    assert_contains(message(walk), "chain of dependent loads");
    assert_eq!(callers(walk), [(line("many walks"), None), (line("one walk"), None)]);
    assert_eq!(export.all("workloads")[0]["instructions"], Value::Null);
}

#[test]
fn any_profile_with_stacks_gives_callers() {
    let project = Project::of(CASE);
    project.write("../time.folded", "main;parity;is_even;is_odd;is_even 60\nmain;is_odd;is_even 20\nmain;allocate;malloc;sbrk 20\n");
    let export = project.export(&["--profile", "../time.folded"]);
    assert_eq!(export.0["workloads"], Value::Null);
    let group = export.one("spots", json!({ "routine": "is_even", "kind": "function" }));
    let from = group["callers"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| (it["routine"].as_str().unwrap(), share(it)));
    assert_eq!(from.collect::<Vec<_>>(), [("parity", 0.6), ("main", 0.2)]);
    assert_eq!(share(export.one("spots", json!({ "routine": "allocate", "kind": "call" }))), 0.2);
}

#[test]
fn a_check_that_remains_in_a_loop_is_a_finding() {
    let export = Project::of(CASE).export(&[]);
    let finding = export.one("findings", json!({ "rule": "bounds-check" }));
    assert_eq!(
        (&finding["line"], &finding["severity"]),
        (&json!(line("look_up")), &json!("warning"))
    );
    assert_contains(message(finding), &format!("checks an index at app.cpp:{}", line("at")));
}

#[test]
fn a_check_against_a_baseline_without_a_run_passes() {
    let project = Project::of(CASE);
    project.build(&["app.opt.yaml"]);
    let run = project.run(&["check", "--baseline", "site"]);
    assert_eq!(run.status, 0, "{}{}", run.stdout, run.stderr);
}

#[test]
fn vectors_are_not_advised_for_a_loop_that_waits_for_memory() {
    let project = Project::of(CASE);
    project.build(&[]);
    let first = project.select("index.html", ".brief .finding").concat();
    assert!(first.contains("look_up") && !first.contains("walk"), "{first}");
}

#[test]
fn workloads_stand_side_by_side() {
    let project = Project::of(CASE);
    project
        .write("perfsite-run/again/measurement", std::fs::read(project.path(MEASUREMENT)).unwrap());
    let export = project.export(&[]);
    let names: Vec<_> =
        export.all("workloads").iter().map(|it| it["name"].as_str().unwrap()).collect();
    assert_eq!(names, ["again", "run"]);
    let walk = spot(&export, "loop", "walk");
    assert_eq!(walk["count"], 3_000_000);
    assert!((walk["workloads"]["again"].as_f64().unwrap() - share(walk)).abs() < 1e-9);
    project.build(&[]);
    assert_eq!(project.select("index.html", ".workloads tbody tr").len(), 2);
}

#[test]
fn a_measurement_that_no_longer_holds_is_left_out_with_the_cause() {
    let bytes = std::fs::read(fixture(CASE).join(MEASUREMENT)).unwrap();
    let other_program = std::fs::read(fixture("profiled/filter")).unwrap();
    let newer = [b"perfsite-run 2", &bytes["perfsite-run 1".len()..]].concat();
    for (file, content, words) in [
        ("app", Some(&other_program[..]), "app has been rebuilt"),
        ("app", None, "app is gone"),
        (MEASUREMENT, Some(&bytes[..bytes.len() - 3]), "damaged or cut short"),
        (MEASUREMENT, Some(&newer[..]), "upgrade perfsite"),
    ] {
        let project = Project::of(CASE);
        match content {
            Some(content) => _ = project.write(file, content),
            None => std::fs::remove_file(project.path(file)).unwrap(),
        }
        let export = project.export(&[]);
        assert_eq!([&export.0["spots"], &export.0["workloads"]], [&Value::Null; 2]);
        assert_contains(message(export.one("problems", json!({ "path": MEASUREMENT }))), words);
    }
}

#[test]
fn a_measurement_with_a_bad_index_is_damaged() {
    for pointer in [
        "/counts/executed/0/0",
        "/counts/calls/0/site",
        "/counts/jumps/0/1",
        "/samples/sampled/0/0/0",
        "/locations/0/0",
    ] {
        let project = Project::of(CASE);
        project.edit_baseline(MEASUREMENT, |json| {
            *json.pointer_mut(pointer).unwrap() = json!(9_999_999)
        });
        assert_contains(
            message(project.export(&[]).one("problems", json!({ "path": MEASUREMENT }))),
            "damaged",
        );
    }
}

#[test]
fn a_snapshot_keeps_the_run() {
    let project = Project::of(CASE);
    project.run(&["export", "--format", "snapshot", "-o", "../all.snapshot"]);
    let (direct, stored) = (project.export(&[]), project.export(&["../all.snapshot"]));
    assert_eq!(direct.0["workloads"], stored.0["workloads"]);
    let facts = |export: &Export| {
        let spots = export.all("spots").iter().filter(|spot| share(spot) > 0.02);
        spots
            .map(|it| (it["message"].clone(), it["limit"].clone(), callers(it)))
            .collect::<Vec<_>>()
    };
    assert_eq!(facts(&direct), facts(&stored));
}

#[test]
fn the_overview_leads_with_spots_that_link_to_their_machine_code() {
    let project = Project::of(CASE);
    project.build(&[]);
    let headings = project.select("index.html", "h2");
    assert_contains(&headings[0], "Where the time goes");
    assert_contains(&project.select("index.html", ".spot")[0], "Loop in walk");

    let overview = project.read("site/index.html");
    let link = overview.split("\">machine code").next().unwrap().rsplit('"').next().unwrap();
    let (page, anchor) = link.split_once('#').unwrap();
    assert_contains(
        &project.select(page, &format!("#{anchor}"))[0],
        &format!("Loop at line {}", line("walk")),
    );

    let page = project.export(&[]).page("main").to_owned();
    let addresses = project.select(&page, ".machine:not(.gap) > :nth-child(2)");
    assert!(
        addresses.len() > 20
            && addresses.iter().map(|it| u64::from_str_radix(it, 16).unwrap()).is_sorted()
    );
    assert!(!project.select(&page, ".machine").concat().contains("nop"));

    project.build(&["--no-source"]);
    assert!(
        !project.publishes("machine code</a>")
            && !project.publishes("next[at]")
            && !project.publishes("%rax")
    );
}

#[test]
fn a_function_that_was_inlined_everywhere_shows_its_loops_with_their_shares() {
    let project = Project::of(CASE);
    project.build(&[]);
    let export = project.export(&[]);
    let percent = format!("{:.1}%", 100.0 * share(spot(&export, "loop", "residues")));
    assert_contains(&project.select(export.page("residues"), ".spot")[0], &percent);
    assert_contains(project.select(export.page("residues"), ".loops").concat(), "% · in main");
}

#[test]
#[ignore = "needs gcc and valgrind"]
fn the_loop_around_a_switch_is_not_placed_at_the_case_that_leaves_it() {
    let source = "__attribute__((noinline)) long run(const unsigned char *code, long n) {
  long a = 1, b = 2, at = 0;
  for (;;) {
    switch (code[at++]) {
    case 0: a += b; break;
    case 1: b ^= a; break;
    case 2: a *= 3; break;
    case 3: b -= 7; break;
    case 4: a >>= 1; break;
    case 5: if (--n == 0) return a + b; at = 0; break;
    }
  }
}
unsigned char code[] = {0, 1, 2, 3, 4, 0, 1, 2, 3, 5};
volatile long sink;
int main() { sink = run(code, 1000000); }
";
    let project = Project::new();
    let run = "perfsite run -q --build 'gcc -O2 a.c -o app' -- ./app";
    crate::guide_steps::succeed(project.write("a.c", source), run);
    let line = project.export(&[]).one("spots", json!({ "kind": "loop" }))["line"].clone();
    assert!(line == 3 || line == 4, "{line}");
}
