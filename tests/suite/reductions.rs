//! Loops that reduce to one value. GCC calls a sum vectorized even if it may not reorder it, and compilers
//! write loops of their own for OpenMP's.

#![cfg(target_os = "linux")]

use serde_json::json;

use crate::guide_steps::succeed;
use crate::project::{Project, assert_contains, message};

const SUM: &str = "s += x[i] * x[i];";
const SIMD: &str = "#pragma omp simd reduction(+:s)";

/// `directive` is on line 3, and the loop starts on line 4.
fn reducing(directive: &str, statement: &str) -> String {
    let head = "float f(int n, float *x) {\n  float s = 1;";
    format!(
        "{head}\n{directive}\n  for (int i = 0; i < n; i++)\n    {statement}\n  return s;\n}}\n"
    )
}

fn collect(project: &Project, source: &str, compiler: &str) {
    succeed(project.write("a.c", source), &format!("perfsite collect -- {compiler} -c a.c"));
}

/// The status and the last line of a check. Each build is a source and its flags.
fn check(before: (&str, &str), after: (&str, &str)) -> (i32, String) {
    let project = Project::new();
    collect(&project, before.0, &format!("gcc -O3 {}", before.1));
    succeed(
        &project,
        "perfsite build -q -o ../base; perfsite export --format snapshot -o ../snapshot",
    );
    collect(&project, after.0, &format!("gcc -O3 {}", after.1));
    let [of_site, of_snapshot] = ["../base", "../snapshot"].map(|baseline| {
        let run = project.run(&["check", "--baseline", baseline]);
        (run.status, run.stdout.lines().last().unwrap().to_owned())
    });
    assert_eq!(of_site, of_snapshot);
    of_site
}

#[test]
fn a_sum_that_gcc_no_longer_reorders_fails_a_check() {
    let (plain, simd) = (reducing("", SUM), reducing(SIMD, SUM));
    let passed = (0, "Passed: no new warnings".to_owned());
    for fast in [(&*plain, "-ffast-math"), (&*simd, "-fopenmp-simd")] {
        assert_eq!(check(fast, (&plain, "")), (1, "Failed: 1 sum no longer vectorized".into()));
        assert_eq!(check((&plain, ""), fast), passed);
    }

    let in_doubles = plain.replace("float", "double");
    assert_eq!(check((&in_doubles, "-ffast-math"), (&in_doubles, "")).0, 1);

    let accepted = reducing("// perfsite: ignore loop-not-vectorized", SUM);
    assert_eq!(check((&plain, "-ffast-math"), (&accepted, "")), passed);
}

#[test]
fn a_sum_that_only_takes_another_loops_place_is_no_loss() {
    let both = |first: &str, directive: &str, second: &str| {
        format!("{first}\n{directive}\n  for (int i = 0; i < n; i++) {second}")
    };
    let scaling = "x[i] *= 2;";
    for (before, after) in [
        (reducing("", scaling), reducing("", SUM)),
        (reducing("", SUM).replace("float", "int"), reducing("", SUM)),
        (reducing("", scaling), reducing("", &both(SUM, "", scaling))),
        (reducing("", &both(scaling, "", SUM)), reducing("", &both(SUM, "", scaling))),
        (reducing(SIMD, &both(SUM, "", SUM)), reducing("", &both(SUM, SIMD, SUM))),
    ] {
        let outcome = check((&before, "-fopenmp-simd"), (&after, "-fopenmp-simd"));
        assert_eq!(outcome, (0, "Passed: no new warnings".to_owned()), "{after}");
    }
}

#[test]
#[ignore = "needs clang-22"]
fn a_parallel_sum_that_gains_a_call_has_lost_its_vectors() {
    let source = |statement| {
        let parallel = reducing("#pragma omp parallel for reduction(+:s)", statement);
        format!("int g(int);\n{}", parallel.replace("float", "int"))
    };
    let project = Project::new();
    collect(&project, &source(SUM), "clang-22 -O3 -fopenmp");
    succeed(&project, "perfsite build -q -o ../base");
    collect(&project, &source("s += g(x[i]);"), "clang-22 -O3 -fopenmp");
    assert_contains(project.run(&["check", "--baseline", "../base"]).stdout, "It was vectorized");
}

#[test]
fn gcc_needs_leave_to_reorder_a_product_or_a_sum_of_two_terms() {
    for statement in ["s *= x[i];", "s = s + x[i] + x[i] * x[i];"] {
        let project = Project::new();
        collect(&project, &reducing("", statement), "gcc -O3");
        let flags = "-fassociative-math -fno-signed-zeros -fno-trapping-math";
        assert_contains(message(project.export(&[]).one("findings", json!({ "line": 4 }))), flags);
        collect(&project, &reducing("", statement), &format!("gcc -O3 {flags}"));
        assert_eq!(project.export(&[]).all("findings").len(), 0, "{statement}");
    }
}

#[test]
#[ignore = "needs gcc and clang-22"]
fn a_parallel_maximum_has_only_its_own_obstacle() {
    let source = reducing("#pragma omp parallel for reduction(max:s)", "s = x[i] > s ? x[i] : s;");
    for compiler in ["gcc", "clang-22"] {
        let project = Project::new();
        collect(&project, &source, &format!("{compiler} -O3 -fopenmp"));
        let export = project.export(&[]);
        let found = message(export.one("findings", json!({ "rule": "loop-not-vectorized" })));
        assert_contains(found, "Compile with -ffinite-math-only -fno-signed-zeros");
        assert!(!found.contains("no counter"), "{found}");

        let flags = "-O3 -fopenmp -ffinite-math-only -fno-signed-zeros";
        collect(&project, &source, &format!("{compiler} {flags}"));
        let rule = json!({ "rule": "loop-not-vectorized" });
        assert_eq!(project.export(&[]).matching("findings", rule).len(), 0, "{compiler}");
    }
}

#[test]
#[ignore = "needs gcc and valgrind"]
fn a_sum_in_order_is_the_cause_of_a_slower_run() {
    let main = "float f(int, float *), x[4000];\nint main() { for (int r = 0; r < 3000; r++) f(4000, x); }\n";
    let project = Project::new();
    project.write("a.c", reducing("", SUM)).write("main.c", main);
    for (flags, out) in [("-ffast-math", "../base"), ("", "site")] {
        let build = format!("gcc -O3 {flags} a.c main.c -o app");
        succeed(&project, &format!("perfsite run -q --build '{build}' -o {out} -- ./app"));
    }
    let export = project.export(&["--baseline", "../base"]);
    let cost = &export.0["changes"]["costs"][0];
    assert_eq!(json!([cost["line"], cost["cause"]]), json!([4, "vectorization"]));
    assert_contains(message(cost), "now sums one element at a time");
    let said = project.build(&["--baseline", "../base"]).stdout;
    assert_contains(&said, "more instructions, 1 newly serial sum");
    assert!(!said.contains("Left out"), "{said}");
    let verdict = &export.one("spots", json!({ "kind": "loop", "file": "a.c" }))["verdict"];
    assert_contains(verdict.to_string(), "but it sums one element at a time");
}

#[test]
fn each_release_of_gcc_tells_of_its_serial_sum() {
    for release in ["gcc12", "gcc13", "gcc14", "gcc15", "gcc16"] {
        let project = Project::of(&format!("compilers/{release}"));
        project.build(&[]);
        project.edit_baseline("site/baseline.perfsite", |baseline| {
            let loops = baseline["loops"].as_array().unwrap().iter();
            let serial = loops.filter(|it| it["copies"][0]["serial_sums"] == 1);
            let functions: Vec<_> = serial.map(|it| &it["function"]).collect();
            assert_eq!(functions, ["float_order"], "{release}");
        });
    }
}
