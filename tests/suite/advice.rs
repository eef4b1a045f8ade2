//! Compiles the examples of the CPU rules' guide pages, before and after their fix.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::project::{Project, assert_contains, message};
use crate::toolchain::{examples, follow_guide_with};

/// The rule's findings in each example, and whether clang vectorized a loop of it.
fn compile_examples(rule: &str) -> Vec<(Vec<Value>, bool)> {
    let compile = |source: String| {
        let flags = source.lines().find_map(|line| line.strip_prefix("// Compile with "));
        let project = Project::new();
        project.write("src/a.c", &source).write("build/.keep", "");
        follow_guide_with(&project, "src/a.c", flags.unwrap_or(""));
        let export = project.export(&["build"]);
        let findings = export.matching("findings", json!({ "rule": rule, "file": "src/a.c" }));
        let is_vectorized = project.read("build/a.opt.yaml").contains("VectorizationFactor");
        (findings.into_iter().cloned().collect(), is_vectorized)
    };
    examples(rule, "c").into_iter().map(compile).collect()
}

#[test]
#[ignore = "needs clang-22"]
fn each_rules_example_has_its_warning_until_it_is_fixed() {
    for rule in [
        "call-not-inlined",
        "register-spills",
        "aliased-load",
        "pragma-ignored",
        "large-stack-frame",
    ] {
        let severities = compile_examples(rule).into_iter().map(|(findings, _)| {
            findings.iter().map(|finding| finding["severity"].clone()).collect_vec()
        });
        assert_eq!(severities.collect_vec(), [vec![json!("warning")], vec![]], "{rule}");
    }
}

#[test]
#[ignore = "needs clang-22"]
fn each_causes_example_has_that_cause_until_it_is_vectorized() {
    let page = include_str!("../../content/guide/loop-not-vectorized.md");
    let headings = page.lines().filter_map(|line| line.strip_prefix("## ")).collect_vec();
    let compiled = compile_examples("loop-not-vectorized");
    assert_eq!((headings.len(), compiled.len()), (13, 26));
    for (heading, (before, after)) in headings.into_iter().zip(compiled.into_iter().tuples()) {
        assert_eq!((before.0.len(), before.1), (1, false), "{heading}");
        assert_contains(
            message(&before.0[0]),
            &heading.replace("calls a function", "calls `curve`"),
        );
        assert_eq!(after, (vec![], true), "{heading}");
    }
}
