//! Logs as people have them: from CI services and IDEs, and from every compiler's text output.

use itertools::Itertools;
use serde_json::json;

use crate::project::{Project, assert_contains, message, metrics, missed_loop, size};

const LOG: &str = "\
my src/a.c:5:9: remark: loop not vectorized: cannot prove it is safe to reorder floating-point operations [-Rpass-analysis=loop-vectorize]
my src/a.c:4:3: remark: loop not vectorized [-Rpass-missed=loop-vectorize]
ptxas info    : Compiling entry function 'walk' for 'sm_80'
ptxas info    : Function properties for walk
    64 bytes stack frame, 8 bytes spill stores, 12 bytes spill loads
ptxas info    : Used 26 registers
";

#[test]
fn a_prefix_or_another_spelling_changes_nothing() {
    let project = Project::new();
    let plain = project.write("build.log", LOG).export(&[]);
    assert_eq!(plain.all("findings").len(), 2);
    let prefixes = [
        "[2026-01-02T03:04:05.123Z] ",
        "#12 3.141 ",
        "build (linux)\tCompile: all\t2026-01-02T03:04:05.1234567Z ",
        "2026-01-02T03:04:05.123456Z 01O ",
        "12:03:04  ",
        "  12>",
        "[build] ",
        "builder-1  | ",
        "      ",
    ];
    let prefixed =
        prefixes.map(|prefix| LOG.lines().map(|line| format!("{prefix}{line}\n")).join(""));
    let respelled = [
        LOG.replace(":5:9:", "(5,9):")
            .replace(":4:3:", "(4,3):")
            .replace("]\n", "] [C:\\a\\b.vcxproj]\n"),
        LOG.replace("ptxas info    :", "ptxas : info :"),
    ];
    for log in prefixed.iter().chain(&respelled) {
        assert_eq!(project.write("build.log", log).export(&[]), plain, "{log}");
    }
}

#[test]
fn each_compilers_text_gives_its_finding() {
    for (case, rule, line, words) in [
        ("pass-failed", "pragma-ignored", 3, "not vectorized as its pragma asks"),
        ("gcc-text", "loop-not-vectorized", 6, "It contains a call"),
        ("rustc-text", "loop-not-vectorized", 4, "may not be reordered"),
    ] {
        let export = Project::of(&format!("spellings/{case}")).export(&[]);
        assert_eq!(export.all("findings").len(), 1, "{case}");
        assert_contains(
            message(export.one("findings", json!({ "rule": rule, "line": line }))),
            words,
        );
    }
}

#[test]
fn a_warning_of_spills_counts_once() {
    let warning = "ptxas warning : Registers are spilled to local memory in function 'walk', 8 bytes spill stores, 12 bytes spill loads\n";
    let project = Project::new();
    for log in [warning.to_owned(), format!("{warning}{LOG}")] {
        let export = project.write("build.log", log).export(&[]);
        assert_eq!(
            metrics(export.routine("walk"), ["spill_store_bytes", "spill_load_bytes"]),
            [Some(8), Some(12)]
        );
    }
}

#[test]
fn the_attribute_files_of_macos_are_not_inputs() {
    let project = Project::new();
    let plain = project.write("build.log", LOG).export(&[]);
    assert_eq!(
        project.write("._a.opt.yaml", b"\0\x05\x16\x07\0\x02\0\0Mac OS X").export(&[]),
        plain
    );
}

#[test]
fn a_binary_file_is_called_what_it_is() {
    let project = Project::new();
    project.write("build.log", LOG);
    for (bytes, words) in [
        (&b"!<arch>\n\0\0"[..], "static library"),
        (b"PERFILE2\0\0", "--profile"),
        (b"\x89PNG\0\0\0\x0d", "binary file"),
    ] {
        let export = project.write("named", bytes).export(&["build.log", "named"]);
        assert_contains(message(export.one("problems", json!({ "path": "named" }))), words);
    }
}

#[test]
fn a_log_that_an_incremental_build_emptied_fixes_nothing() {
    let project = Project::new();
    project.write("build/k-cuda-nvptx64-nvidia-cuda-sm_80.opt.yaml", size("k.cu:1:0", "walk", 20));
    project.write("book.toml", "[[perfsite.budget]]\nrule = \"register-spills\"\nmax = 0\n");
    project.write("build/build.log", LOG).build(&["build"]);
    let check = ["check", "build", "--baseline", "site"];
    let run = project.write("build/build.log", "").run(&check);
    assert_eq!(run.status, 1);
    assert_contains(run.stdout, "cannot be checked");
    let export = project.export(&check[1..]);
    assert_eq!(export.matching("findings", json!({ "change": "fixed" })).len(), 0);

    let without_spills =
        LOG.replace("64 bytes stack frame, 8 bytes", "0 bytes stack frame, 0 bytes");
    assert_eq!(project.write("build/build.log", without_spills).run(&check).status, 0);
}

#[test]
fn a_budget_fails_for_missing_records_but_not_for_a_deleted_source() {
    let project = Project::new();
    let slow = |file: &str, name| {
        size(&format!("{file}:1:0"), name, 9) + &missed_loop(&format!("{file}:2:1"), name)
    };
    project
        .write("a.opt.yaml", slow("a.c", "f"))
        .write("b.opt.yaml", slow("b.c", "g"))
        .write("b.c", "");
    project
        .write("book.toml", "[[perfsite.budget]]\nrule = \"loop-not-vectorized\"\nmax = 2\n")
        .build(&[]);
    std::fs::remove_file(project.path("b.opt.yaml")).unwrap();
    assert_eq!(project.run(&["check", "--baseline", "site"]).status, 1);
    std::fs::remove_file(project.path("b.c")).unwrap();
    assert_eq!(project.run(&["check", "--baseline", "site"]).status, 0);
}
