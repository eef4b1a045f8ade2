//! `check` does not pass what it could not compare, and says what it left out.

use serde_json::{Value, json};

use crate::guide_steps::succeed;
use crate::guide_steps::with_each_compiler;
use crate::project::{Project, assert_contains, missed_loop, size};

/// The records of a file with one function and one scalar loop.
fn unit(name: &str) -> String {
    size(&format!("{name}.c:1:0"), name, 5) + &missed_loop(&format!("{name}.c:2:3"), name)
}

/// A project of two record files, whose site is the baseline `../base`.
fn two_files() -> Project {
    let project = Project::new();
    project.write("a.opt.yaml", unit("a")).write("b.opt.yaml", unit("b"));
    assert_eq!(project.run(&["build", "-o", "../base"]).status, 0);
    project
}

/// The status and the last line.
fn verdict(project: &Project, more: &[&str]) -> (i32, String) {
    let run = project.run(&[&["check", "--baseline", "../base"], more].concat());
    (run.status, run.stdout.lines().last().unwrap_or_default().to_owned())
}

fn remove(project: &Project, path: &str) {
    std::fs::remove_file(project.path(path)).unwrap();
}

#[test]
fn code_that_was_not_compiled_passes_and_is_counted() {
    let project = two_files();
    assert_eq!(verdict(&project, &[]), (0, "Passed: no new warnings".to_owned()));
    remove(&project, "b.opt.yaml");
    let counted = "Passed: no new warnings; left out: 1 routine not in this build";
    assert_eq!(verdict(&project, &[]), (0, counted.to_owned()));
    assert_eq!(verdict(&project, &["--routine", "a"]), (0, "Passed: no new warnings".to_owned()));

    let said = project.build(&["--baseline", "../base"]).stdout;
    assert_contains(said, "only 1 of 2 routines compared: unchanged\n  Left out: 1 routine not in");
    for page in ["index.html", "changes.html"] {
        let text = project.select(page, "main").concat();
        assert_contains(&text, "Only 1 of 2 routines compared");
        assert_contains(&text, "Left out: 1 routine not in this build.");
        assert!(!text.contains("No change"), "{text}");
    }
}

#[test]
fn a_cut_file_beside_a_missing_one_fails_in_every_format() {
    let project = two_files();
    remove(&project, "b.opt.yaml");
    project.write("a.opt.yaml", &unit("a")[..unit("a").len() - 30]);
    let headline = "Failed: 1 damaged input; left out: 1 routine not in this build";
    assert_eq!(verdict(&project, &[]), (1, headline.to_owned()));

    let output =
        |format| project.run(&["check", "--baseline", "../base", "--format", format]).stdout;
    assert_contains(output("text"), "a.opt.yaml: error: This input is damaged: ");
    assert_contains(output("markdown"), &format!("**{headline}**"));
    assert_contains(output("markdown"), "- `a.opt.yaml` This input is damaged");
    let parsed = |format| serde_json::from_str::<Value>(&output(format)).unwrap();
    let json = parsed("json");
    let entry = |index: usize| {
        let entry = &json["left_out"][index];
        json!([entry["reason"], entry["file"], entry["fails"]])
    };
    assert_eq!(json["passed"], false);
    assert_eq!(entry(0), json!(["damaged", "a.opt.yaml", true]));
    assert_eq!(entry(1), json!(["not-in-this-build", "b.c", false]));
    assert_eq!(parsed("sarif")["runs"][0]["results"][0]["ruleId"], "not-compared");
    let export = project.export(&["--baseline", "../base"]);
    assert_eq!(export.0["left_out"], json["left_out"]);
    assert_eq!(export.0["compared"], json!({ "routines": 0, "of": 2 }));

    project.build(&["--baseline", "../base"]);
    let page = project.select("changes.html", "main").concat();
    assert_contains(page, "Nothing could be compared with the baseline");
    assert_contains(project.select("changes.html", "#left-out").concat(), "a.opt.yaml");
}

#[test]
fn damage_fails_only_with_a_baseline_and_in_code_that_is_checked() {
    let project = two_files();
    project.write("b.opt.yaml", &unit("b")[..unit("b").len() - 30]);
    assert_eq!(verdict(&project, &["--file", "b.c"]).0, 1);
    assert_eq!(verdict(&project, &["--file", "a.c"]).0, 0);
    let alone = project.run(&["check"]);
    assert_eq!(alone.status, 0);
    assert_contains(alone.stdout, "Passed: no errors; left out: 1 damaged input");

    project.write("perfsite.toml", "[[perfsite.ignore]]\nfile = 'b.c'\nrule = 'aliased-load'");
    assert_eq!(verdict(&project, &[]).0, 1);
    project.write("perfsite.toml", "[[perfsite.ignore]]\nfile = 'b.c'");
    let counted = "Passed: no new warnings; left out: 1 damaged input";
    assert_eq!(verdict(&project, &[]), (0, counted.to_owned()));
}

#[test]
fn nothing_to_compare_fails_unless_an_upgrade_is_the_reason() {
    let project = two_files();
    remove(&project, "a.opt.yaml");
    remove(&project, "b.opt.yaml");
    assert_eq!(verdict(&project, &[]).0, 1);
    project.write("c.opt.yaml", size("c.c:7:0", "c", 9));
    let nothing = "nothing could be compared; left out: 2 routines not in this build";
    assert_eq!(verdict(&project, &[]), (1, format!("Failed: {nothing}")));

    project.edit_baseline("../base/baseline.perfsite", |baseline| {
        baseline["readers"].as_object_mut().unwrap().remove("llvm-yaml");
    });
    assert_eq!(verdict(&project, &[]), (0, format!("Passed: {nothing}")));
}

#[test]
fn damage_that_only_a_revised_reader_may_see_passes() {
    let project = two_files();
    project.write("b.opt.yaml", &unit("b")[..unit("b").len() - 30]);
    project.edit_baseline("../base/baseline.perfsite", |it| it["readers"]["llvm-yaml"] = 0.into());
    let counted = "Passed: no new warnings; left out: 1 damaged input";
    assert_eq!(verdict(&project, &[]), (0, counted.to_owned()));
}

const ADD: &str = "void add(int *restrict a, const int *restrict b, int n) {
  for (int i = 0; i < n; i++) a[i] += b[i];
}\n";
const CALLS: &str = "void calls(int n) { for (int i = 0; i < n; i++) ext(i); }\n";
const LEAF: &str = "int leaf(int x) { return x + 1; }\n";
const HELPER: &str = "static int helper(int x) { return x * x + 3; }\n";
const USER: &str = "int user(int x) { return helper(x) + 1; }\n";
const OTHER: &str = "void other(int *a, int n) { for (int i = 0; i < n; i++) a[i] *= 3; }\n";
const COMPILERS: [&str; 2] = ["gcc", "clang-22"];
const BASELINES: [&str; 4] = ["../base", "../base.zip", "../base.snapshot", "../old"];

fn source() -> String {
    ["void ext(int);\n", ADD, CALLS, LEAF, HELPER, USER].concat()
}

fn compile(project: &Project, compiler: &str, name: &str, flags: &str) {
    let flags = format!("-g -fsave-optimization-record {flags}");
    succeed(project, &format!("mkdir -p build; {compiler} {flags} -c {name}.c -o build/{name}.o"));
}

/// `a.c` and `b.c` at `-O3`, with each of [`BASELINES`].
fn built(compiler: &str, source: &str) -> Project {
    let project = Project::new();
    project.write("a.c", source).write("b.c", OTHER);
    compile(&project, compiler, "a", "-O3");
    compile(&project, compiler, "b", "-O3");
    let keep = "perfsite build -q -o ../base --zip ../base.zip; cp -r build ../old
        perfsite export -q --format snapshot -o ../base.snapshot";
    succeed(&project, keep);
    project
}

/// The reason and the routine of what fails, which must be the same with each kind of baseline.
#[track_caller]
fn failures(project: &Project) -> Vec<String> {
    let each = BASELINES.map(|baseline| {
        let run = project.run(&["check", "--baseline", baseline, "--format", "json"]);
        let json: Value = serde_json::from_str(&run.stdout).unwrap();
        let failing = |list: &str, key: &str| {
            let entries = json[list].as_array().unwrap().iter().filter(|it| it["fails"] == true);
            let word = |value: &Value| value.as_str().unwrap_or_default().to_owned();
            entries
                .map(|it| format!("{} {}", word(&it[key]), word(&it["routine"])))
                .collect::<Vec<_>>()
        };
        let mut all = [failing("left_out", "reason"), failing("findings", "rule")].concat();
        all.sort();
        assert_eq!(run.status, i32::from(!all.is_empty()), "{}", run.stdout);
        all
    });
    assert!(each.iter().all(|failures| *failures == each[0]), "{each:?}");
    each[0].clone()
}

#[track_caller]
fn assert_fails(project: &Project, failure: &str, case: &str) {
    let failures = failures(project);
    assert!(failures.iter().any(|it| it == failure), "{case}: {failures:?}");
    assert!(!failures.iter().any(|it| it.ends_with(" other")), "{case}: {failures:?}");
    assert!(!verdict(project, &[]).1.contains("fixed"), "{case}");
}

/// The ways to switch the optimization of one function off.
fn switched_off(compiler: &str, function: &str) -> [String; 2] {
    let [attribute, start, end] = match compiler {
        "gcc" => [
            "__attribute__((optimize(\"O0\")))",
            "#pragma GCC push_options\n#pragma GCC optimize(\"O0\")",
            "#pragma GCC pop_options",
        ],
        _ => {
            ["__attribute__((optnone))", "#pragma clang optimize off", "#pragma clang optimize on"]
        }
    };
    let marked = [format!("{attribute} {function}"), format!("{start}\n{function}{end}\n")];
    marked.map(|marked| source().replace(function, &marked))
}

with_each_compiler!(a_file_at_o0_fails_with_or_without_its_object);
fn a_file_at_o0_fails_with_or_without_its_object(compiler: &str) {
    for (source, name) in [(source(), "add"), (LEAF.to_owned(), "leaf")] {
        let project = built(compiler, &source);
        compile(&project, compiler, "a", "-O0");
        assert_fails(&project, &format!("lost-optimization {name}"), compiler);
        remove(&project, "build/a.o");
        assert_fails(&project, &format!("lost-optimization {name}"), compiler);
    }
}

with_each_compiler!(a_function_whose_optimization_is_switched_off_fails);
fn a_function_whose_optimization_is_switched_off_fails(compiler: &str) {
    let project = built(compiler, &source());
    for (function, name) in [(ADD, "add"), (CALLS, "calls"), (LEAF, "leaf"), (HELPER, "helper")] {
        for marked in switched_off(compiler, function) {
            compile(project.write("a.c", &marked), compiler, "a", "-O3");
            assert_fails(&project, &format!("lost-optimization {name}"), &marked);
            if function != HELPER {
                remove(&project, "build/a.o");
                assert_fails(&project, &format!("lost-optimization {name}"), &marked);
            }
        }
    }
}

#[test]
#[ignore = "needs gcc and clang-22"]
fn an_attribute_from_the_command_line_fails_until_the_config_accepts_it() {
    for (compiler, attribute) in [("gcc", "optimize(0)"), ("clang-22", "optnone")] {
        let project = built(compiler, &source());
        project.write("a.c", source().replace("void add", "SLOW void add"));
        compile(&project, compiler, "a", &format!("-O3 '-DSLOW=__attribute__(({attribute}))'"));
        assert_eq!(failures(&project), ["lost-optimization add"], "{compiler}");
        assert_eq!(verdict(&project, &["--routine", "add"]).0, 1);
        assert_eq!(verdict(&project, &["--routine", "other"]).0, 0);

        project.write("perfsite.toml", "[[perfsite.ignore]]\nroutine = 'add'");
        let counted = "Passed: no new warnings; left out: 1 routine no longer optimized";
        assert_eq!(verdict(&project, &[]), (0, counted.to_owned()));
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn a_flag_that_stops_gccs_vectorizer_fails() {
    let project = built("gcc", &source());
    for flags in ["-O1", "-Os", "-Og", "-O3 -fno-tree-vectorize", "-O3 -fno-tree-loop-vectorize"] {
        compile(&project, "gcc", "a", flags);
        assert_fails(&project, "lost-vectors add", flags);
        remove(&project, "build/a.o");
        assert_fails(&project, "lost-vectors add", flags);
    }
    compile(&project, "gcc", "a", "-O2");
    assert_fails(&project, "loop-not-vectorized add", "-O2");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn a_loop_that_the_vectorizer_now_looks_at_is_not_newly_scalar() {
    let project = built("gcc", &source());
    compile(&project, "gcc", "a", "-O2 -fno-tree-vectorize");
    assert_eq!(project.run(&["build", "-o", "../base"]).status, 0);
    compile(&project, "gcc", "a", "-O2");
    let export = project.export(&["--baseline", "../base"]);
    let found = export.one("findings", json!({ "rule": "loop-not-vectorized", "routine": "add" }));
    assert_eq!((&found["change"], verdict(&project, &[]).0), (&Value::Null, 0));
}

#[test]
#[ignore = "needs gcc and clang-22"]
fn stale_or_emptied_records_fail() {
    for compiler in COMPILERS {
        let project = built(compiler, &source());
        let collect = format!("perfsite collect -- {compiler} -O3 -c a.c -o build/a.o");
        crate::guide_steps::succeed(&project, &collect);
        project.write("a.c", format!("// A comment.\n{}", source()));
        assert_eq!(failures(&project), ["stale "], "{compiler}");
    }
    let project = built("clang-22", &source());
    project.write("build/a.opt.yaml", "");
    assert_fails(&project, "missing-records add", "empty");
}

with_each_compiler!(harmless_edits_pass);
fn harmless_edits_pass(compiler: &str) {
    let copy = "void add(int *restrict a, const int *restrict b, int n) {
        for (int i = 0; i < n; i++) a[i] = b[i]; }\n";
    let branches =
        "void add(int *a, int *b, int n) { if (n > 3) a[0] = b[1]; else b[2] = a[1]; }\n";
    let project = built(compiler, &source());
    for edited in [
        source(),
        format!("// optnone is not used here.\n{}", source()),
        source().replace(ADD, ""),
        source().replace(ADD, &format!("#if 0\n{ADD}#endif\n")),
        source().replace(ADD, copy),
        source().replace(ADD, branches),
        source().replace("x + 1", "x * x * x + 5 * x + 1"),
        "int only_data = 1;\n".to_owned(),
    ] {
        compile(project.write("a.c", &edited), compiler, "a", "-O3");
        assert_eq!(failures(&project), [] as [&str; 0], "{compiler}: {edited}");
    }
    succeed(&project, "rm a.c build/a.*");
    assert_eq!(failures(&project), [] as [&str; 0], "{compiler}");
}

with_each_compiler!(a_function_that_was_unoptimized_in_the_baseline_passes);
fn a_function_that_was_unoptimized_in_the_baseline_passes(compiler: &str) {
    for function in [ADD, CALLS, LEAF] {
        let [marked, _] = switched_off(compiler, function);
        let project = built(compiler, &marked);
        let edited = format!("\n\n{}", marked.replace("x + 1", "x * x * x + 5 * x + 1"));
        compile(project.write("a.c", edited), compiler, "a", "-O3");
        assert_eq!(failures(&project), [] as [&str; 0], "{compiler}: {marked}");
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn gcc_follows_a_function_into_another_file() {
    let project = built("gcc", &source());
    project.write("a.c", source().replace(ADD, "")).write("moved.c", ADD);
    compile(&project, "gcc", "a", "-O3");
    compile(&project, "gcc", "moved", "-O3");
    assert_eq!(failures(&project), [""; 0]);
    compile(&project, "gcc", "moved", "-O0");
    assert_fails(&project, "lost-optimization add", "moved");

    let project = built("gcc", &source());
    let test = "static int leaf(void) { return 2; }\nint main(void) { return leaf(); }\n";
    project.write("a.c", source().replace(LEAF, "")).write("test.c", test);
    compile(&project, "gcc", "a", "-O3");
    compile(&project, "gcc", "test", "-O0");
    assert_eq!(failures(&project), [""; 0]);

    let project = built("gcc", ADD);
    succeed(&project, "rm a.c build/a.*");
    project.write("renamed.c", ADD.replace("a[i] ", "a[i] = 3 * a[i - 1], a[i] "));
    compile(&project, "gcc", "renamed", "-O3");
    assert_fails(&project, "loop-not-vectorized add", "renamed");
}

#[test]
#[ignore = "needs GCC and clang-22"]
fn one_of_two_compiles_of_a_source_fails_if_it_is_less_optimized() {
    let losses = ["-O0", "-O3 -fno-tree-vectorize"];
    for (compiler, object, loss) in itertools::iproduct!(COMPILERS, ["a", "twin"], losses) {
        let project = Project::new();
        let compile = |object: &str, level: &str| {
            succeed(
                &project,
                &format!("perfsite collect -- {compiler} {level} -c a.c -o {object}.o"),
            );
        };
        project.write("a.c", ADD);
        compile("a", "-O3");
        compile("twin", "-O3");
        succeed(&project, "perfsite build -q -o ../base");
        compile(object, loss);
        let run = project.run(&["check", "--baseline", "../base"]);
        assert_eq!(run.status, 1, "{compiler} {object} {loss}");
        assert_contains(run.stdout, if loss == "-O0" { "was optimized" } else { "was vectorized" });
    }
}

#[test]
#[ignore = "needs GCC and clang-22"]
fn a_loop_is_followed_into_a_function_in_another_file() {
    for compiler in COMPILERS {
        let start = "struct list { int n, *v; };\nvoid done(void), twice(struct list *);\n";
        let the_loop = "for (int i = 0; i < l->n; i++) l->v[i] *= 2;\n";
        let work =
            |middle| format!("{start}void work(struct list *l) {{\ndone();\n{middle}done();\n}}\n");
        let project = built(compiler, &work(the_loop));
        project.write("c.c", format!("{start}void twice(struct list *l) {{\n{the_loop}}}\n"));
        project.write("a.c", work("twice(l);\n"));
        ["a", "c"].iter().for_each(|name| compile(&project, compiler, name, "-O3"));
        assert_eq!(failures(&project), [""; 0], "{compiler}");
        assert!(!verdict(&project, &[]).1.contains("fixed"), "{compiler}");
    }
}

#[test]
#[ignore = "needs clang-22 and lld-22"]
fn the_remainder_of_a_loop_that_was_vectorized_before_the_link_is_no_finding() {
    let project = Project::new();
    let copy = "char out[5000];
__attribute__((noinline)) void copy(const char *from, int n) { for (int i = 0; i < n; i++) out[i] = from[i]; }";
    let main = "extern char out[];\nvoid copy(const char *, int);
int main(int n, char **words) { copy(words[0], n); return out[n]; }";
    project.write("a.c", copy).write("main.c", main);
    let build =
        "clang-22 -O2 -flto -c a.c main.c; clang-22 -O2 -flto -fuse-ld=lld-22 a.o main.o -o app";
    succeed(
        &project,
        &format!("perfsite collect -- sh -ec '{build}'; grep -q NotBeneficial app-opt.ld.yaml"),
    );
    let scalar = json!({ "rule": "loop-not-vectorized" });
    assert!(project.export(&[]).matching("findings", scalar).is_empty());
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn a_loop_that_gccs_profile_calls_cold_is_not_fixed() {
    let project = Project::new();
    let program = "int values[4096];
__attribute__((noinline)) void rare(int *p, int n) { for (int i = 1; i < n; i++) p[i] = p[i - 1] * 3 + i; }
int main(int n, char **words) { if (n > 1) rare(values, n * 1000); }";
    let commands = "perfsite collect -- gcc -O2 -c a.c; perfsite build -q -o ../base
        gcc -O2 -fprofile-generate -c a.c; gcc -fprofile-generate a.o -o app; ./app
        perfsite collect -- gcc -O2 -fprofile-use -c a.c";
    succeed(project.write("a.c", program), commands);
    project.export(&["../base"]).one("findings", json!({ "rule": "loop-not-vectorized" }));
    assert_eq!(verdict(&project, &[]), (0, "Passed: no new warnings".to_owned()));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn rust_at_opt_level_0_fails() {
    let project = Project::new();
    let source = "#[unsafe(no_mangle)]
pub fn sum(values: &[u32]) -> u32 {
    let mut total = 0_u32;
    for value in values { total = total.wrapping_add(*value); }
    total
}\n";
    let compile = |level: u32| {
        let flags =
            "--crate-type lib -Cremark=all -Zremark-dir=build -Cdebuginfo=1 -Ccodegen-units=1";
        let rustc = format!("RUSTC_BOOTSTRAP=1 rustc {flags} -Copt-level={level} lib.rs");
        succeed(&project, &format!("rm -rf build; mkdir build; {rustc}"));
    };
    project.write("lib.rs", source);
    compile(3);
    succeed(&project, "perfsite build -q -o ../base");
    compile(0);
    let run = project.run(&["check", "--baseline", "../base"]);
    assert_eq!(run.status, 1);
    assert_contains(run.stdout, "`sum` was optimized in the baseline, and is not now");
}
