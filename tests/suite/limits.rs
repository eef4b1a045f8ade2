//! Small inputs past a limit. `benches/limits.rs` has the large ones.

use serde_json::json;

use crate::llvm::inlined;
use crate::project::{Project, assert_contains, message, missed_loop};

#[test]
fn a_record_with_aliases_or_endless_brackets_is_refused_and_the_next_is_kept() {
    let start = "--- !Missed\nPass: a\nName: b\nFunction: refused\n";
    let aliases = format!("{start}Args: [&a {{String: x}}, *a]\n...\n");
    let brackets = format!("{start}Args: [{}]\n...\n", "{String: x},".repeat(1000));
    let project = Project::new();
    let export =
        project.write("a.opt.yaml", aliases + &brackets + &missed_loop("a.c:1:1", "f")).export(&[]);
    assert_eq!(export.one("routines", json!({}))["name"], "f");
    for line in [1, 7] {
        export.one("problems", json!({ "kind": "damaged", "line": line }));
    }
}

#[test]
fn an_overlong_line_is_named_and_the_next_is_kept() {
    let folded = format!("f a.jl:1 1\n#{}\ng a.jl:2 1\n", "x".repeat(16 << 20));
    let export = Project::new().write("a.folded", folded).export(&[]);
    export.routine("g");
    assert_contains(message(export.one("problems", json!({ "line": 2 }))), "longer than 16 MiB");
}

#[test]
fn an_overlong_path_is_cut() {
    let place = format!("{}.c:1:1", "/a".repeat(100_000));
    let export = Project::new().write("a.opt.yaml", missed_loop(&place, "f")).export(&[]);
    assert_eq!(export.routine("f")["file"], "/a".repeat(2048) + "…");
}

#[test]
fn long_mutual_inlining_is_drawn_with_guesses() {
    let turn = |line| inlined("a", "b", &[("b", line)]) + &inlined("b", "a", &[("a", line)]);
    let guesses = |turns| {
        let project = Project::new();
        project.write("a.opt.yaml", String::from_iter((0..turns).map(turn)));
        assert_eq!(project.run(&["build"]).status, 0);
        project.publishes("hatched: a guess")
    };
    assert_eq!([3, 600].map(guesses), [false, true]);
}

#[test]
fn a_long_expression_is_refused_in_a_page_and_in_a_layout() {
    let template = format!("{{% set x = 1 %}}\n{{{{ x{} }}}}", "+1".repeat(1_000));
    let project = Project::new();
    project.write("a.opt.yaml", missed_loop("a.c:1:1", "f"));
    for path in ["content/a.md", "theme/layouts/base.html"] {
        let run = project.write(path, &template).run(&["build"]);
        assert_contains(run.stderr, &format!("{path}: line 2: an expression may hold 2,000 bytes"));
    }
}
