//! GCC's records. Counts come from Python's `json`, verdicts from `-fopt-info`, and inlining from
//! the objects' DWARF.

use std::fs::{self, File};
use std::io::{self, Read};

use serde_json::{Value, json};

use crate::damage::gzip;
use crate::project::{Export, Project, assert_contains, fixture, message};

const SIGNAL: &str = "signal.c.opt-record.json.gz";

pub fn unpacked(path: &str) -> String {
    io::read_to_string(flate2::read::GzDecoder::new(File::open(fixture(path)).unwrap())).unwrap()
}

fn signal() -> String {
    unpacked(&format!("gcc/gcc12/{SIGNAL}"))
}

fn refused_loops(export: &Export) -> Vec<(&str, u64)> {
    let findings = export.matching("findings", json!({ "rule": "loop-not-vectorized" }));
    let places =
        findings.iter().map(|it| (it["file"].as_str().unwrap(), it["line"].as_u64().unwrap()));
    itertools::sorted(places).collect()
}

fn refusal<'e>(export: &'e Export, routine: &str) -> &'e str {
    message(export.one("findings", json!({ "rule": "loop-not-vectorized", "routine": routine })))
}

#[test]
fn records_are_counted_at_all_depths_in_gccs_words() {
    let export = Project::of("gcc/gcc12").export(&["--strict"]);
    let input = export.one("inputs", json!({ "format": "gcc-json", "records": 1924 }));
    assert_eq!(
        input["by_kind"],
        json!({ "success": 8, "failure": 52, "note": 1707, "scope": 157 })
    );
    assert_eq!(["vect", "slp", "einline"].map(|pass| &input["by_pass"][pass]), [1817, 52, 6]);
    export.one("routines", json!({ "name": "echo", "file": "signal.c", "line": 12 }));
}

#[test]
fn only_a_loop_that_failed_in_the_end_is_a_finding() {
    let export = Project::of("gcc/gcc12").export(&[]);
    assert_eq!(refused_loops(&export), [("signal.c", 13), ("signal.c", 25)]);
    // GCC's last word, "no vectype", is about its attempt with 4-byte vectors.
    assert_contains(refusal(&export, "echo"), "bad data dependence");
    assert!(!refusal(&export, "echo").contains("vectype"));
    assert_contains(refusal(&export, "peaks"), "control flow in loop");
}

#[test]
fn a_reason_keeps_gccs_words_and_an_outer_loop_is_no_finding() {
    let export = Project::of("gcc/calls").export(&[]);
    assert_contains(refusal(&export, "length"), "number of iterations cannot be computed");
    assert_contains(refusal(&export, "use"), "statement clobbers memory");
    assert_contains(refusal(&export, "use"), "`next`");
    // The call was refused in `refill`, which was inlined later.
    assert_contains(refusal(&export, "again"), "`next`");
    assert_eq!(export.matching("findings", json!({ "routine": "nest" })), [] as [&Value; 0]);
    export.one("routines", json!({ "name": "use", "symbol": "_Z3usePii", "file": "calls.cpp" }));
}

#[test]
fn verdicts_and_notes_are_on_the_source_page() {
    let project = Project::of("gcc/calls");
    project.build(&[]);
    let page =
        project.select_with_scripts(project.export(&[]).source_page("calls.cpp"), "body").concat();
    for words in
        ["16 byte vectors", "completely unrolled", "unrolled 3 times", "will not early inline"]
    {
        assert_contains(&page, words);
    }
}

#[test]
fn both_inliners_fill_the_tree() {
    let stacks = Project::of("gcc/calls").folded(&[]);
    let under = |root: &str| -> Vec<_> {
        let inside = stacks.iter().filter_map(|(stack, n)| Some((stack.strip_prefix(root)?, *n)));
        inside.collect()
    };
    assert_eq!(under("early;"), [("n::twice", 1.0), ("n::twice;n::leaf", 2.0)]);
    assert_eq!(under("use;"), [("fill", 1.0)]);
    assert_eq!(
        under("late;"),
        [("n::outer", 1.0), ("n::outer;n::inner", 1.0), ("n::outer;n::inner;n::leaf", 1.0)]
    );
}

#[test]
fn only_the_refusal_that_stands_is_a_finding() {
    let export = Project::of("gcc/calls").export(&[]);
    let finding = export.one("findings", json!({ "rule": "call-not-inlined" }));
    assert_eq!((&finding["routine"], &finding["line"]), (&json!("early"), &json!(12)));
    assert_contains(message(finding), "n::never");
}

#[test]
fn only_a_measured_count_is_hotness() {
    // 50 calls of 1,000 iterations.
    let project = Project::of("gcc/profile");
    project.build(&[]);
    assert_contains(project.select("findings.html", "main").concat(), "50,000");

    let guessed = unpacked("gcc/profile/chain.c.opt-record.json.gz")
        .replace("precise", "guessed_local")
        .replace("adjusted", "guessed");
    project.write("chain.c.opt-record.json.gz", gzip(guessed.as_bytes())).build(&[]);
    assert!(!project.select("findings.html", "main").concat().contains("50,000"));
}

#[test]
fn other_builds_of_a_source_stay_apart() {
    let project = Project::new();
    let clang = fs::read(fixture("llvm/clang22/signal.opt.yaml")).unwrap();
    project.write("signal.c", "").write("clang/signal.opt.yaml", clang);
    project.write(format!("sse/{SIGNAL}"), signal()).write(format!("sse-again/{SIGNAL}"), signal());
    project.write(
        format!("avx/{SIGNAL}"),
        signal().replace("16 byte", "32 byte").replace("\"16\"", "\"32\""),
    );
    let export = project.export(&[]);
    let copies = export.matching("routines", json!({ "name": "gain" }));
    assert_eq!(
        copies.iter().map(|copy| &copy["copy"]).collect::<Vec<_>>(),
        ["avx", "clang", "sse-again"]
    );
}

#[test]
fn the_compile_database_gives_the_working_directory() {
    let project = Project::new();
    let database = json!([{ "directory": project.path("src"), "output": "../out/signal.c.o" }]);
    project.write("compile_commands.json", database.to_string()).write("src/signal.c", "");
    let export = project.write("out/signal.c.c.opt-record.json.gz", signal()).export(&[]);
    export.one("sources", json!({ "path": "src/signal.c", "found": true }));
}

#[test]
fn an_unpacked_reformatted_or_renamed_file_is_read() {
    let findings = |name: &str, bytes: &[u8]| {
        Project::of("gcc/gcc12").write(name, bytes).export(&[name, "--strict"]).0["findings"].take()
    };
    let pretty = format!("\u{feff}{:#}", serde_json::from_str::<Value>(&signal()).unwrap());
    let clean = findings(SIGNAL, &gzip(signal().as_bytes()));
    assert_eq!(findings("signal.c.opt-record.json", pretty.as_bytes()), clean);
    assert_eq!(findings("records", &gzip(signal().as_bytes())), clean);
}

#[test]
fn damage_keeps_the_records_before_it_and_names_the_byte() {
    let text = signal();
    let at = text.find("\"energy\"").unwrap();
    let broken = format!("{}?{}", &text[..at], &text[at..]);
    for (json, words) in [(&text[..at], "cut short"), (&broken, "expected value")] {
        let export = Project::new().write(SIGNAL, gzip(json.as_bytes())).export(&[]);
        assert_eq!(refused_loops(&export), [("signal.c", 13)]);
        let problem = message(export.one("problems", json!({ "kind": "damaged" })));
        assert_contains(problem, &format!("byte {at}: "));
        assert_contains(problem, words);
    }

    let mut archive = Vec::new();
    File::open(fixture("gcc/gcc12").join(SIGNAL))
        .unwrap()
        .take(25_000)
        .read_to_end(&mut archive)
        .unwrap();
    let export = Project::new().write(SIGNAL, archive).export(&[]);
    export.routine("gain");
    assert_contains(message(export.one("problems", json!({ "kind": "damaged" }))), "cut short");
}

#[test]
fn endless_nesting_and_a_later_version_are_problems() {
    let start = r#"[{"format": "1"}, [], ["#;
    let project = Project::of("gcc/gcc12");
    let scope = r#"{"kind": "scope", "message": [], "children": ["#;
    project.write("deep.c.opt-record.json", start.to_owned() + &scope.repeat(100_000));
    project.write("new.c.opt-record.json", start.replace('1', "2") + "]]");
    let export = project.export(&[]);
    export.one("problems", json!({ "path": "deep.c.opt-record.json", "kind": "damaged" }));
    export.one("problems", json!({ "path": "new.c.opt-record.json", "kind": "skipped" }));
}

#[test]
fn an_outer_loop_with_a_branch_gets_no_verdict() {
    // GCC 12 refuses the loops of lines 2 and 8 in the same words, but only the second is innermost.
    assert_eq!(refused_loops(&Project::of("gcc/nested").export(&[])), [("nested.c", 8)]);
}

#[test]
fn the_source_shows_an_outer_loop_where_gcc_does_not() {
    // Of the refused loops on lines 2, 11, 12, 16 and 24, only that of line 12 holds no other.
    let project = Project::of("gcc/nests");
    let in_records = project.export(&["nests.c.opt-record.json.gz"]);
    assert_eq!(refused_loops(&in_records), [("nests.c", 12)]);
    // The loop of line 24 inlines its inner loop, which a log does not say.
    assert_eq!(refused_loops(&project.export(&["gcc.log"])), [("nests.c", 12), ("nests.c", 24)]);
}

#[test]
fn the_source_shows_an_outer_loop_in_fortran_too() {
    let source = "do j = 1, m\n  do i = 2, n\n    c(i) = c(i-1) + j\n  end do\nend do\n";
    let refusal = |line| format!("a.f90:{line}:8: missed: couldn't vectorize loop\n");
    let project = Project::new();
    project.write("a.f90", source).write("gcc.log", refusal(1) + &refusal(2));
    assert_eq!(refused_loops(&project.export(&[])), [("a.f90", 2)]);
}

#[test]
fn an_outer_loop_is_not_fixed_because_the_baselines_source_has_moved() {
    let project = Project::of("gcc/nests");
    let log = project.read("gcc.log");
    let moved = log.lines().map(|line| {
        let (number, rest) = line["nests.c:".len()..].split_once(':').unwrap();
        format!("nests.c:{}:{rest}\n", number.parse::<u32>().unwrap() + 3)
    });
    project.write("old/gcc.log", &log).write("new/gcc.log", moved.collect::<String>());
    project.write("nests.c", format!("\n\n\n{}", project.read("nests.c")));
    let run = project.run(&["check", "new", "--baseline", "old"]);
    assert_eq!(run.stdout.lines().last(), Some("Passed: no new warnings"), "{}", run.stdout);
}
