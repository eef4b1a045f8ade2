//! `perfsite show`.

use crate::project::{Project, assert_contains, record};
use crate::spots::{CASE, line};

fn show(project: &Project, place: &str) -> String {
    let run = project.run(&["show", place]);
    assert_eq!(run.status, 0, "{}", run.stderr);
    assert!(run.stdout.lines().count() < 100, "{}", run.stdout);
    run.stdout
}

#[test]
fn a_line_of_a_loop_and_its_routine_show_the_limit_the_callers_and_the_code() {
    let project = Project::of(CASE);
    let (header, body) =
        (format!("app.cpp:{}", line("walk")), format!("./app.cpp:{}:5", line("walk") + 1));
    for place in [&header, &body, "walk", "walk(unsigned int, int)", "_Z4walkji"] {
        let text = show(&project, place);
        let caller = format!("Comes from app.cpp:{} in `main`", line("many walks"));
        for part in [
            "(limit: memory)",
            "for each of its 12 entries",
            &caller,
            "11 calls",
            "Machine code",
            "cache misses 100%",
        ] {
            assert_contains(&text, part);
        }
    }
}

#[test]
fn a_call_shows_its_instruction_and_a_caller_what_it_asks_for() {
    let project = Project::of(CASE);
    let text = show(&project, &format!("app.cpp:{}", line("malloc")));
    assert!(
        text.lines().any(|line| line.contains("2.0 M")
            && line.contains("call")
            && line.contains(" malloc ")),
        "{text}"
    );
    assert_contains(
        show(&project, &format!("app.cpp:{}", line("one walk"))),
        "Loop in `walk`, from",
    );
    assert_contains(show(&project, "main"), "Loop in `residues`, inlined into `main`");
}

#[test]
fn a_line_has_the_share_of_what_it_calls() {
    let project = Project::of(CASE);
    // Only this line and the next call `parity`, whose callees call each other.
    let share = |comment| {
        let text = show(&project, &format!("app.cpp:{}", line(comment)));
        let heading = text.lines().next().unwrap();
        assert!(heading.ends_with("what it calls"), "{heading}");
        let figure = heading.rsplit_once('%').unwrap().0.rsplit(' ').next().unwrap();
        figure.parse::<f64>().unwrap() / 100.0
    };
    let export = project.export(&[]);
    let parts = export
        .all("spots")
        .iter()
        .filter(|spot| ["is_even", "is_odd", "parity"].iter().any(|name| spot["routine"] == *name));
    let called: f64 = parts.map(|spot| spot["share"].as_f64().unwrap()).sum();
    let shown = share("many parities") + share("few parities");
    assert!(called > 0.02 && (shown - called).abs() < 0.01, "{shown} and {called}");
}

#[test]
fn a_librarys_function_shows_the_lines_that_call_it() {
    let text = show(&Project::of(CASE), "malloc");
    assert_contains(&text, &format!("app.cpp:{}: `malloc`, called in `allocate`", line("malloc")));
    assert!(!text.contains("`free`"), "{text}");
}

#[test]
fn without_a_run_it_shows_the_findings_and_says_what_is_missing() {
    let project = Project::of(CASE);
    std::fs::remove_dir_all(project.path("perfsite-run")).unwrap();
    let text = show(&project, "walk");
    assert_contains(&text, "[loop-not-vectorized]");
    assert_contains(&text, "Its cost was not measured");
}

#[test]
fn a_place_that_is_not_there_is_an_error_with_a_way_out() {
    let project = Project::of(CASE);
    for (place, words) in [
        ("wlak", "such as `walk`"),
        ("other.cpp:3", "no record or sample is of the file `other.cpp`"),
        ("app.cpp:9999", "has no line 9999"),
        ("app.cpp:0", "has no line 0"),
        ("", "give FILE:LINE"),
    ] {
        let run = project.run(&["show", place]);
        assert_eq!((run.status, &*run.stdout), (2, ""), "{place}");
        assert_contains(run.stderr, words);
    }
}

#[test]
fn a_large_file_gives_the_same_answer_although_most_of_it_is_skipped() {
    let project = Project::of(CASE);
    let places = ["walk", "main", "residues", &format!("app.cpp:{}", line("at"))];
    let small = places.map(|place| show(&project, place));
    let padding =
        record("Missed", "gvn/LoadClobbered", "other.c:1:1", "other", &["String: a load stayed"])
            .repeat(20_000);
    assert!(padding.len() > 2 << 20);
    project.write("app.opt.yaml", project.read("app.opt.yaml") + &padding);
    assert_eq!(places.map(|place| show(&project, place)), small);
}
