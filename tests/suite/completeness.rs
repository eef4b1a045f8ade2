//! Records that no longer describe their build, and builds that only look so. With real compilers.

use serde_json::json;

use crate::guide_steps::shell;
use crate::guide_steps::with_each_compiler;
use crate::project::{Project, assert_contains, message};

const SCALAR: &str = "struct l { int n, *v; };
void twice(struct l *l) { for (int i = 0; i < l->n; i++) l->v[i] *= 2; }\n";
const VECTORIZED: &str = "struct l { int n, *v; };
void twice(struct l *l) { int n = l->n; for (int i = 0; i < n; i++) l->v[i] *= 2; }\n";
const OTHER: &str = "int other(int a) { return a + 1; }\n";
const COMPILERS: [&str; 2] = ["gcc", "clang-22"];

/// `record NAME` compiles `src/NAME.c` with `collect`, `by_flag NAME` with records but no manifest, and
/// `plain NAME` without records.
#[track_caller]
fn run(project: &Project, compiler: &str, commands: &str) {
    let start = format!(
        "mkdir -p build; plain() {{ $RUNNER {compiler} -O3 -g -Iinclude -c src/$1.c -o build/$1.o $2; }}
        by_flag() {{ plain $1 -fsave-optimization-record; }}
        record() {{ RUNNER='perfsite collect --' plain $1; }}"
    );
    let output = shell(project, &format!("{start}\n{commands}"), &[]);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

fn built(compiler: &str) -> Project {
    let project = Project::new();
    project.write("src/a.c", SCALAR).write("src/b.c", OTHER).write("good.c", VECTORIZED);
    run(&project, compiler, "record a; record b; perfsite build -o ../before");
    project
}

/// The one problem's kind and message.
#[track_caller]
fn problem(project: &Project) -> String {
    let export = project.export(&[]);
    let problem = export.one("problems", json!({}));
    format!("{} {}", problem["kind"].as_str().unwrap(), message(problem))
}

#[test]
#[ignore = "needs ccache, gcc and clang-22"]
fn a_hit_in_a_cache_leaves_stale_records_that_fix_nothing() {
    for compiler in COMPILERS {
        let project = built(compiler);
        let commands = "export CCACHE_DIR=$PWD/../cache; cp src/a.c bad.c
            RUNNER=ccache by_flag a; cp good.c src/a.c; record a; cp bad.c src/a.c; RUNNER=ccache by_flag a";
        run(&project, compiler, commands);
        assert_contains(problem(&project), "stale is stale: build/a.o was built again");
        let check = project.run(&["check", "--baseline", "../before"]).stdout;
        assert_contains(&check, "stale");
        assert!(!check.contains("fixed"), "{check}");
        assert_eq!(project.run(&["check", "--strict"]).status, 1);
    }
}

with_each_compiler!(an_object_with_other_code_is_noticed_although_no_source_changed);
fn an_object_with_other_code_is_noticed_although_no_source_changed(compiler: &str) {
    let project = built(compiler);
    run(&project, compiler, "plain a -g0");
    assert_eq!(project.export(&[]).0["problems"], json!([]));
    run(&project, compiler, "plain a -O0");
    assert_contains(problem(&project), "build/a.o was built again");
}

with_each_compiler!(an_edited_header_makes_only_its_own_records_stale);
fn an_edited_header_makes_only_its_own_records_stale(compiler: &str) {
    let project = built(compiler);
    project.write("src/a.c", format!("#include <outer.h>\n{SCALAR}"));
    project.write("include/outer.h", "#include \"deep/inner.h\"\n");
    run(project.write("include/deep/inner.h", "#define STEP 1\n"), compiler, "record a");
    project.write("include/deep/inner.h", "#define STEP 2\n");
    assert_contains(problem(&project), "include/deep/inner.h was edited");
    assert_eq!(project.run(&["check", "--strict", "build"]).status, 1);
    run(&project, compiler, "record a");
    assert_eq!(project.export(&[]).0["problems"], json!([]));
}

with_each_compiler!(a_clean_build_ends_the_staleness_of_what_is_no_longer_built);
fn a_clean_build_ends_the_staleness_of_what_is_no_longer_built(compiler: &str) {
    let project = built(compiler);
    run(&project, compiler, "echo >> src/b.c; rm build/*.o; record a");
    let export = project.export(&["--strict"]);
    assert_eq!((export.all("problems").len(), export.all("inputs").len()), (0, 1));
}

with_each_compiler!(a_build_folder_beside_the_project_is_checked_too);
fn a_build_folder_beside_the_project_is_checked_too(compiler: &str) {
    let project = Project::new();
    let build =
        format!("mkdir ../out; perfsite collect -- {compiler} -O3 -c src/a.c -o ../out/a.o");
    run(project.write("src/a.c", SCALAR), compiler, &build);
    assert_eq!(project.run(&["check", "--strict", "../out"]).status, 0);
    assert_eq!(
        project.write("src/a.c", VECTORIZED).run(&["check", "--strict", "../out"]).status,
        1
    );
}

with_each_compiler!(a_deleted_record_file_is_named_unless_its_object_went_too);
fn a_deleted_record_file_is_named_unless_its_object_went_too(compiler: &str) {
    let project = built(compiler);
    run(&project, compiler, "rm build/a*.opt*");
    assert_contains(problem(&project), "missing was compiled and has no records");
    assert_eq!(project.run(&["check", "--baseline", "../before"]).status, 1);
    run(&project, compiler, "rm build/a.o");
    assert_eq!(project.export(&[]).0["problems"], json!([]));
}

#[test]
#[ignore = "needs gcc and clang-22"]
fn without_a_manifest_only_what_is_sure_is_reported() {
    let project = Project::new();
    run(
        project.write("src/a.c", SCALAR).write("src/b.c", OTHER),
        "clang-22",
        "by_flag a; sleep 0.05",
    );
    // clang's DWARF 5 has a digest of the source.
    assert_contains(
        problem(project.write("src/a.c", SCALAR.replace("*= 2", "*= 3"))),
        "src/a.c was edited",
    );
    run(&project, "clang-22", "plain b; mv build/b.o build/a.o");
    assert_contains(problem(&project), "a.o has none of its functions");
}

with_each_compiler!(an_edited_source_is_named_and_its_earlier_build_is_still_a_baseline);
fn an_edited_source_is_named_and_its_earlier_build_is_still_a_baseline(compiler: &str) {
    let project = built(compiler);
    run(&project, compiler, "cp -r build ../old; sed -i 's/\\*= 2/*= 3/' src/a.c");
    assert_contains(problem(&project), "src/a.c was edited");
    run(&project, compiler, "perfsite build -o ../edited; cp good.c src/a.c; record a");
    for baseline in ["../old", "../edited"] {
        let check = project.run(&["check", "--strict", "--baseline", baseline]);
        assert_contains(check.stdout, "Passed: no new warnings, 1 fixed");
    }
}

with_each_compiler!(the_records_of_a_renamed_source_are_left_out);
fn the_records_of_a_renamed_source_are_left_out(compiler: &str) {
    for also in ["", "rm build/a.o"] {
        let project = built(compiler);
        run(&project, compiler, &format!("mv src/a.c src/c.c; by_flag c; {also}"));
        assert_contains(problem(&project), "src/a.c is gone");
        assert_eq!(project.export(&[]).one("findings", json!({}))["file"], "src/c.c");
        let check = project.run(&["check", "--strict", "--baseline", "../before"]);
        assert_eq!(check.stdout.lines().last(), Some("Passed: no new warnings"));

        // Without any of its sources, a build folder has only been moved.
        run(&project, compiler, "rm -r src");
        assert_eq!(project.export(&[]).0["problems"], json!([]));
    }
}

with_each_compiler!(a_compiled_source_without_records_is_named_and_cannot_make_a_finding_new);
fn a_compiled_source_without_records_is_named_and_cannot_make_a_finding_new(compiler: &str) {
    let project = built(compiler);
    let entry = |name| {
        let command = format!("cc -c ../src/{name}.c -o {name}.o");
        json!({ "directory": "/elsewhere/build", "file": format!("../src/{name}.c"), "command": command })
    };
    let database = json!([entry("a"), entry("b"), entry("never_built")]);
    project.write("build/compile_commands.json", database.to_string());
    run(
        &project,
        compiler,
        "rm build/a.* perfsite.collected.json; plain a; perfsite build -o ../partial",
    );
    assert_contains(problem(&project), "missing was compiled and has no records");
    project.export(&[]).one("problems", json!({ "path": "src/a.c" }));

    run(&project, compiler, "record a");
    let check = project.run(&["check", "--baseline", "../partial"]);
    assert_eq!(check.status, 0, "{}", check.stdout);
    assert_contains(check.stdout, "not compared");
}

#[test]
#[ignore = "needs gcc, clang-22 and tar"]
fn copying_or_unpacking_a_build_raises_no_problem() {
    let later = |files: &str| format!("sleep 0.05; touch {files}");
    for compiler in COMPILERS {
        let project = built(compiler);
        for commands in [
            "cp -r build src ..; rm -r build src; cp -r ../build ../src .".to_owned(),
            "tar cf ../build.tar build; rm -r build; touch src/*; tar xf ../build.tar".to_owned(),
            [later("build/*.opt*"), later("src/*"), later("build/*.o")].join("; "),
            "touch -d '1 hour ago' build/*.opt*; touch -d '1 hour' src/* build/*.o".to_owned(),
            "sed -i 's/$/\\r/' src/a.c".to_owned(),
        ] {
            run(&project, compiler, &commands);
            assert_eq!(project.export(&[]).0["problems"], json!([]), "{compiler}: {commands}");
        }
    }
}

with_each_compiler!(a_build_without_optimization_fixes_nothing_and_meets_no_budget);
fn a_build_without_optimization_fixes_nothing_and_meets_no_budget(compiler: &str) {
    let project = built(compiler);
    run(&project, compiler, "plain a '-O0 -fsave-optimization-record'; perfsite build -o ../debug");
    let check = project.run(&["check", "--baseline", "../before"]).stdout;
    assert_contains(&check, "Failed: 1 routine no longer optimized");
    assert!(!check.contains("fixed"), "{check}");

    project.write("perfsite.toml", "[[perfsite.budget]]\nrule = 'loop-not-vectorized'\nmax = 1\n");
    assert_contains(project.run(&["check", "--baseline", "../before"]).stdout, "cannot be checked");
    run(&project, compiler, "record a");
    assert_eq!(project.run(&["check", "--baseline", "../debug"]).status, 0);
}
