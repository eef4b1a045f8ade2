//! What `check` makes of real edits, with real compilers and profilers.

use serde_json::{Value, json};

use crate::guide_steps::succeed;
use crate::project::{Project, assert_contains, missed_loop, record, size};

const CLANG: &str = "clang-22 -O2 -g -fsave-optimization-record";
const LOOPS: &str = "loop-not-vectorized";

/// Compiles `a.c` into `build`, and keeps that build's site as `../base` if `is_baseline`.
fn compile(project: &Project, source: &str, flags: &str, is_baseline: bool) {
    let keep = if is_baseline { "perfsite build -q -o ../base" } else { "" };
    let commands = format!("mkdir -p build; {CLANG} {flags} -c a.c -o build/a.o; {keep}");
    succeed(project.write("a.c", source), &commands);
}

fn check(project: &Project) -> (i32, String) {
    let run = project.run(&["check", "--baseline", "../base"]);
    (run.status, run.stdout)
}

fn changed_findings(project: &Project, more: &[&str]) -> Vec<Value> {
    let export = project.export(&[&["--baseline", "../base"], more].concat());
    let changed = export.all("findings").iter().filter(|finding| !finding["change"].is_null());
    changed.map(|it| json!([it["change"], it["rule"], it["routine"]])).collect()
}

const SHARED_LOOP: &str = "\
static inline void map(int *o, const int *i, int n, int (*f)(int)) {
  /* accepted? */
  for (int k = 0; k < n; k++) o[k] = f(i[k]);
}
__attribute__((noinline)) static int slow(int x) { return x * 5 + 1; }
ATTR static int fast(int x) { return x * 3 + 1; }
void cold(int *restrict o, int *restrict i, int n) { map(o, i, n, slow); }
void hot(int *restrict o, int *restrict i, int n) { map(o, i, n, fast); }
";
const INLINE: &str = "-DATTR=";
const NO_INLINE: &str = "'-DATTR=__attribute__((noinline))'";

#[test]
#[ignore = "needs clang-22"]
fn a_copy_that_loses_its_vectors_fails_until_a_comment_accepts_it() {
    let project = Project::new();
    compile(&project, SHARED_LOOP, INLINE, true);
    compile(&project, SHARED_LOOP, NO_INLINE, false);
    let (status, said) = check(&project);
    assert_eq!(status, 1, "{said}");
    assert_contains(&said, "It was vectorized 4 × 2 in `hot`");
    assert_contains(&said, "`perfsite: ignore loop-not-vectorized`");
    assert!(changed_findings(&project, &[]).contains(&json!(["new", LOOPS, "hot"])));

    for (rule, expected) in [("aliased-load", 1), (LOOPS, 0)] {
        let source = SHARED_LOOP.replace("accepted?", &format!("perfsite: ignore {rule}"));
        compile(&project, &source, NO_INLINE, false);
        assert_eq!(check(&project).0, expected, "{rule}");
    }
}

#[test]
#[ignore = "needs clang-22"]
fn a_comment_that_accepts_a_finding_does_not_fix_it() {
    let project = Project::new();
    compile(&project, SHARED_LOOP, NO_INLINE, true);
    let source = SHARED_LOOP.replace("accepted?", "perfsite: ignore loop-not-vectorized");
    compile(&project, &source, NO_INLINE, false);
    assert_eq!(changed_findings(&project, &[]), [] as [Value; 0]);
    assert_eq!(project.export(&[]).matching("findings", json!({ "rule": LOOPS })).len(), 0);
}

#[test]
#[ignore = "needs clang-22"]
fn an_inner_loop_or_no_optimization_fixes_nothing() {
    let project = Project::of("changes/outer-loop");
    let [before, after] = ["before.c", "after.c"].map(|file| project.read(file));
    compile(&project, &before, "", true);
    project.export(&[]).one("findings", json!({ "rule": LOOPS }));
    for (source, flags) in [(&after, ""), (&before, "-O0")] {
        compile(&project, source, flags, false);
        let changed = changed_findings(&project, &[]);
        assert!(changed.iter().all(|finding| finding[0] != "fixed"), "{flags}: {changed:?}");
    }
    let hoisted = before.replace("int i = 0; i < l->n", "int i = 0, n = l->n; i < n");
    compile(&project, &hoisted, "", false);
    assert!(changed_findings(&project, &[]).contains(&json!(["fixed", LOOPS, "twice"])));
}

#[test]
#[ignore = "needs clang-22"]
fn a_loop_is_the_same_whether_or_not_its_function_is_inlined() {
    let project = Project::of("changes/moved-by-noinline");
    let source = project.read("a.c");
    for [before, after] in [[INLINE, NO_INLINE], [NO_INLINE, INLINE]] {
        compile(&project, &source, before, true);
        compile(&project, &source, after, false);
        project.export(&[]).one("findings", json!({ "rule": LOOPS }));
        let changed = changed_findings(&project, &[]);
        assert!(changed.iter().all(|finding| finding[1] != LOOPS), "{changed:?}");
        assert_eq!(check(&project).0, 0);
    }
}

#[test]
fn architectures_in_a_namespace_are_no_change() {
    let export = Project::of("changes/cub-architectures").export(&["b", "--baseline", "a"]);
    assert!(!export.all("findings").is_empty());
    assert!(export.all("findings").iter().all(|finding| finding["change"].is_null()));
    let changes = &export.0["changes"];
    assert_eq!(changes["removed"], json!([]));
    let added = changes["added"].as_array().unwrap();
    assert!(!added.is_empty() && added.iter().all(|kernel| kernel["target"] == "sm_90"));
}

#[test]
#[ignore = "needs clang-22"]
fn what_the_baseline_lost_is_not_compared_in_any_of_its_forms() {
    let project = Project::new();
    compile(&project, SHARED_LOOP, NO_INLINE, false);
    let commands = "mkdir ../cut; head -c 700 build/a.opt.yaml > ../cut/a.opt.yaml
        perfsite build -q ../cut -o ../base --zip ../base.zip
        perfsite export -q ../cut --format snapshot -o ../base.snapshot";
    succeed(&project, commands);
    for baseline in ["../cut", "../base", "../base.zip", "../base.snapshot"] {
        assert_eq!(project.run(&["check", "--baseline", baseline]).status, 0, "{baseline}");
        project.build(&["--baseline", baseline]);
        assert_eq!(project.select("changes.html", "#new .finding"), [] as [&str; 0]);
        assert_contains(project.select("changes.html", "#not-compared").concat(), "map");
    }
}

#[test]
#[ignore = "needs clang-22 and perf"]
fn a_profile_on_either_side_makes_nothing_new() {
    let project = Project::of("changes/profile-flips-check");
    let record = "perf record -q -e cpu-clock -o";
    let commands = format!(
        "{CLANG} -c a.c; clang-22 a.o -o app; {record} ../1.data ./app; {record} ../2.data ./app"
    );
    succeed(&project, &commands);
    for before in ["", "--profile ../1.data"] {
        succeed(&project, &format!("perfsite build -q -o ../base {before}"));
        for after in [&[][..], &["--profile", "../2.data"]] {
            assert_eq!(changed_findings(&project, after), [] as [Value; 0], "{before} {after:?}");
        }
    }
}

#[test]
fn a_slower_machine_or_a_small_shift_is_no_change_of_time() {
    let project = Project::new();
    project.write("a.opt.yaml", size("a.c:1:0", "f", 5) + &size("a.c:5:0", "g", 5));
    project.write("../before", "f 3000\ng 7000\n").build(&["--profile", "../before"]);
    std::fs::rename(project.path("site"), project.path("../base")).unwrap();
    let grown = |stacks: &str| {
        project.write("../after", stacks).build(&[
            "--profile",
            "../after",
            "--baseline",
            "../base",
        ]);
        project.select("changes.html", "figure:first-of-type .grown").len()
    };
    assert_eq!(["f 6000\ng 14000\n", "f 3600\ng 6400\n", "f 6000\ng 7000\n"].map(grown), [0, 0, 1]);
}

/// Each round of a loop is a few instructions, so `first` doubles with `ROUNDS`.
const TWO_LOOPS: &str = "\
volatile int sink;
__attribute__((noinline)) void first(int n) {
  for (int i = 0; i < n; i++) sink = i;
}
__attribute__((noinline)) void second(int n) {
  for (int i = 0; i < n; i++) sink = -i;
}
int main(int n, char **v) { first(n * ROUNDS); second(n * 1000000); }
";

#[test]
#[ignore = "needs clang-22 and valgrind"]
fn callgrinds_counts_open_the_changes_and_can_be_budgeted() {
    let project = Project::new();
    let count = |rounds: u32| -> u64 {
        compile(&project, TWO_LOOPS, &format!("-gdwarf-4 -DROUNDS={rounds}"), false);
        let valgrind = "valgrind -q --tool=callgrind --dump-instr=yes --callgrind-out-file=../run";
        succeed(&project, &format!("clang-22 build/a.o -o app; {valgrind} ./app"));
        let counts = project.read("../run");
        counts.lines().find_map(|line| line.strip_prefix("totals: ")).unwrap().parse().unwrap()
    };
    let before = count(1_000_000);
    succeed(&project, "perfsite build -q -o ../base --profile ../run");
    let after = count(2_000_000);

    let compared = ["--baseline", "../base", "--profile", "../run"];
    project.build(&compared);
    let opening = project.select("changes.html", "#whole-run").concat().replace(',', "");
    assert_contains(opening, &format!("{after} instructions: {} more", after - before));
    let grown = project.select("changes.html", "figure:first-of-type .grown").concat();
    assert!(grown.contains("first") && !grown.contains("second"), "{grown}");
    let moved = &project.export(&compared).0["changes"]["loops"];
    assert_eq!(json!([moved.as_array().unwrap().len(), moved[0]["line"]]), json!([1, 3]));

    for (budget, expected) in [
        ("metric = 'run_events'\nmax-growth = '5%'", 1),
        ("metric = 'run_events'\nmax-growth = '100%'", 0),
        ("metric = 'self_events'\nroutine = 'first'\nmax-growth = '5%'", 1),
        ("metric = 'self_events'\nroutine = 'second'\nmax-growth = 0", 0),
    ] {
        project.write("perfsite.toml", format!("[[perfsite.budget]]\n{budget}"));
        let run = project.run(&[&["check"], &compared[..]].concat());
        assert_eq!(run.status, expected, "{budget}: {}", run.stdout);
    }

    let longer = format!("void added(volatile int *a) {{ *a += 1; }}\n\n\n{TWO_LOOPS}");
    compile(&project, &longer, "-gdwarf-4 -DROUNDS=9000000 -O1", false);
    succeed(&project, "clang-22 build/a.o -o app");
    let stale = project.export(&compared);
    stale.one("problems", json!({ "kind": "stale" }));
    assert_eq!(
        json!([stale.0["changes"]["costs"], stale.0["profile"]["lines"]]),
        json!([null, []])
    );
    let run = project.run(&[&["check"], &compared[..]].concat());
    assert_eq!(run.status, 1);
    assert_contains(run.stdout, "the profile is of another build");
}

#[test]
#[ignore = "needs Julia 1.12"]
fn a_box_that_became_an_object_is_not_fixed() {
    let project = Project::of("changes/julia-not-fixed");
    let package = crate::project::repository().join("julia");
    let julia = format!("julia --startup-file=no --project='{}' w.jl", package.display());
    succeed(&project, &format!("{julia} a; {julia} b"));
    project.export(&["a"]).one("findings", json!({ "rule": "boxing" }));
    let export = project.export(&["b", "--baseline", "a"]);
    assert_eq!(export.matching("findings", json!({ "change": "fixed" })), [] as [&Value; 0]);
}

#[test]
fn an_added_loop_is_new_and_not_its_like_that_moved_by_a_line() {
    for added in [20, 70] {
        let loops = |lines: &[u32]| {
            let loops = lines.iter().map(|line| missed_loop(&format!("a.c:{line}:3"), "f"));
            size("a.c:1:0", "f", 9) + &loops.collect::<String>()
        };
        let project = Project::new();
        project.write("a.opt.yaml", loops(&[50])).run(&["build", "-o", "../base"]);
        project.write("a.opt.yaml", loops(&[51, added]));
        let export = project.export(&["--baseline", "../base"]);
        assert_eq!(export.one("findings", json!({ "change": "new" }))["line"], added);
    }
}

#[test]
fn a_librarys_loop_that_loses_its_vectors_fails_although_its_line_is_another() {
    let library = |line: u32| format!("/usr/include/c++/12/bits/algo.h:{line}:3");
    let vectorized = record(
        "Passed",
        "loop-vectorize/Vectorized",
        &library(10),
        "f",
        &["String: vectorized loop"],
    );
    let own = size("a.cpp:1:0", "f", 50);
    let refused = missed_loop(&library(99), "f");
    let project = Project::new();
    project.write("a.cpp", "void f() {}\n").write("old/a.opt.yaml", vectorized.repeat(2) + &own);
    for (still_vectorized, is_lost) in [(1, true), (2, false)] {
        project.write("new/a.opt.yaml", vectorized.repeat(still_vectorized) + &refused + &own);
        let said = project.run(&["check", "new", "--baseline", "old"]).stdout;
        assert_eq!(said.contains("It was probably vectorized"), is_lost, "{said}");
    }
}

#[test]
#[ignore = "needs GCC and clang-22"]
fn a_loop_loses_its_vectors_with_the_clone_that_had_them() {
    let function = "void f(int n, long *restrict x, long *restrict y) {
  for (int i = 0; i < n; i++) if (x[i] > 0) y[i] += x[i];
}";
    let cloned = format!("__attribute__((target_clones(\"avx2\", \"default\"))) {function}");
    for compiler in ["gcc", "clang-22"] {
        let project = Project::new();
        let compile = format!("perfsite collect -- {compiler} -O3 -c a.c");
        succeed(project.write("a.c", &cloned), &format!("{compile}; perfsite build -o ../base"));
        assert_eq!(project.run(&["check", "--baseline", "../base"]).status, 0);
        succeed(project.write("a.c", function), &compile);
        assert_eq!(project.run(&["check", "--baseline", "../base"]).status, 1, "{compiler}");
    }
}
