//! Compiles the examples of the CPU rules' guide pages, before and after their fix.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::guide_steps::succeed;
use crate::project::{Project, assert_contains, message};
use crate::toolchain::{examples, follow_guide_with};

/// The rule's findings in each example.
fn compile_examples(rule: &str) -> Vec<Vec<Value>> {
    let compile = |source: String| {
        let flags = source.lines().find_map(|line| line.strip_prefix("// Compile with "));
        let project = Project::new();
        project.write("src/a.c", &source).write("build/.keep", "");
        follow_guide_with(&project, "src/a.c", flags.unwrap_or(""));
        let export = project.export(&["build"]);
        let findings = export.matching("findings", json!({ "rule": rule, "file": "src/a.c" }));
        findings.into_iter().cloned().collect()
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
        let severities = compile_examples(rule).into_iter().map(|findings| {
            findings.iter().map(|finding| finding["severity"].clone()).collect_vec()
        });
        assert_eq!(severities.collect_vec(), [vec![json!("warning")], vec![]], "{rule}");
    }
}

const RUSTC: &str = "RUSTC_BOOTSTRAP=1 rustc --edition 2024 --crate-type lib -O -Cremark=all \
    -Zremark-dir=. -Cdebuginfo=1 -Ccodegen-units=1 -Zcross-crate-inline-threshold=never --emit obj a.rs";
const RECORDS: &str = "-g -fsave-optimization-record -c";

/// The loop findings of one block of the guide, and whether its machine code has packed arithmetic.
fn compile_loop_example(block: &str) -> (Vec<Value>, bool) {
    let (language, source) = block.split_once('\n').unwrap();
    let first = source.lines().next().unwrap();
    let command = match (language, first.strip_prefix("// GCC, with ")) {
        ("rust", _) => RUSTC.to_owned(),
        (_, Some(flags)) => format!("gcc {flags} {RECORDS} a.c"),
        _ => format!(
            "clang-22 -O2 {} {RECORDS} a.c",
            first.strip_prefix("// Compile with ").unwrap_or("")
        ),
    };
    let project = Project::new();
    project.write(if language == "rust" { "a.rs" } else { "a.c" }, source);
    succeed(&project, &format!("{command}; objdump -d a.o > code"));
    let export = project.export(&[]);
    let findings = export.matching("findings", json!({ "rule": "loop-not-vectorized" }));
    let packed =
        regex::Regex::new(r"\t((add|mul|div|sqrt|max)ps|padd|psub|pmul|psra|pcmpgt|por)").unwrap();
    (findings.into_iter().cloned().collect(), packed.is_match(&project.read("code")))
}

#[test]
#[ignore = "needs clang-22, gcc and binutils"]
fn each_causes_example_has_that_cause_until_it_is_vectorized() {
    let page = include_str!("../../content/guide/loop-not-vectorized.md");
    let mut pairs = 0;
    for section in page.split("\n## ").skip(1) {
        let heading = section.lines().next().unwrap();
        for (before, after) in section.split("```").skip(1).step_by(2).tuples() {
            let ((findings, _), fixed) =
                (compile_loop_example(before), compile_loop_example(after));
            assert_eq!(findings.len(), 1, "{before}");
            // GCC has its own words for these two.
            if !before.contains("// GCC, with -O3") {
                assert_contains(
                    message(&findings[0]),
                    &heading.replace("calls a function", "calls `"),
                );
            }
            // Rust's blocks are vectorized as straight code, inside a loop that is not.
            let is_loop_left = !fixed.0.is_empty() && !after.contains("blocks");
            assert!(fixed.1 && !is_loop_left, "{after}: {fixed:?}");
            pairs += 1;
        }
    }
    assert_eq!(pairs, 21);
}

/// The severity and the message of each finding about a loop.
fn loops_of(case: &str, command: &str) -> Vec<(String, String)> {
    let project = Project::of(&format!("advice/{case}"));
    succeed(&project, command);
    let export = project.export(&[]);
    let loops = export.matching("findings", json!({ "rule": "loop-not-vectorized" }));
    loops
        .iter()
        .map(|it| (it["severity"].as_str().unwrap().to_owned(), message(it).to_owned()))
        .collect()
}

#[test]
#[ignore = "needs clang-22 and gcc"]
fn a_prefix_sum_a_search_and_a_loop_of_the_compilers_own_are_notes() {
    for compiler in ["clang-22", "gcc"] {
        let serial = loops_of("unsafe-advice", &format!("{compiler} -O3 {RECORDS} a.c"));
        let implicit = loops_of("static-destructor", &format!("{compiler} -O3 {RECORDS} a.cpp"));
        assert_eq!(serial.iter().map(|(severity, _)| severity).collect_vec(), ["note"; 2]);
        assert_eq!(implicit[0].0, "note");
        assert_contains(&implicit[0].1, "The compiler wrote this loop itself");
    }
}

#[test]
#[ignore = "needs clang-22"]
fn advice_is_in_the_codes_language_and_names_each_call_and_reason_once() {
    let (_, advice) = &loops_of("rust-restrict", RUSTC)[0];
    assert!(advice.contains("&mut slice") && !advice.contains("restrict"), "{advice}");
    assert_contains(
        &loops_of("rust-call-site", RUSTC)[0].1,
        "`a::refill` at a.rs:6:9, and makes another call",
    );
    let (_, reasons) = &loops_of("reason-twice", &format!("clang-22 -O3 {RECORDS} a.cpp"))[0];
    assert_eq!(reasons.matches("is recursive").count(), 1, "{reasons}");
}

#[test]
#[ignore = "needs clang-22 and gcc"]
fn the_source_tells_a_scatter_a_maximum_and_a_moving_bound() {
    for compiler in ["clang-22", "gcc"] {
        let loops = loops_of("general-reasons", &format!("{compiler} -O3 {RECORDS} a.c"));
        let of = |name: &str| {
            let named = loops.iter().filter(|(_, words)| words.contains(&format!("in `{name}`")));
            named.exactly_one().unwrap()
        };
        assert_contains(&of("peak").1, "-ffinite-math-only -fno-signed-zeros");
        assert!(!of("best").1.contains("-ffinite-math-only"), "{loops:?}");
        for name in ["chain", "shrink", "shrink_by_call"] {
            assert_eq!(of(name).0, "note", "{compiler}: {loops:?}");
        }
        if compiler != "gcc" {
            assert_contains(&of("shrink_by_call").1, "changes its own bound");
        }
    }
}

#[test]
#[ignore = "needs clang-22 and gcc"]
fn a_loop_that_a_static_initializer_inlines_is_not_the_compilers() {
    for compiler in ["clang-22", "gcc"] {
        let loops = loops_of("static-initializer", &format!("{compiler} -O3 {RECORDS} a.cpp"));
        assert_eq!(loops.len(), 2, "{loops:?}");
        assert!(!loops.iter().any(|(_, words)| words.contains("compiler wrote")), "{loops:?}");
    }
}

#[test]
#[ignore = "needs clang-22 and gcc, on x86-64"]
fn only_the_loop_without_vector_intrinsics_has_a_finding() {
    for command in [
        format!("clang-22 -O2 -mavx2 {RECORDS} a.c"),
        format!("gcc -O3 -mavx2 {RECORDS} a.c"),
        format!("clang-22 --target=aarch64-linux-gnu -ffreestanding -O2 {RECORDS} neon.c"),
        RUSTC.to_owned(),
    ] {
        let loops = loops_of("intrinsics", &command);
        assert_eq!(loops.len(), 1, "{command}: {loops:?}");
        assert_contains(&loops[0].1, "scalar`");
    }
}

#[test]
fn how_to_fix_opens_the_section_of_the_findings_reason() {
    let project = Project::of("llvm/diff/after");
    project.build(&[]);
    let links =
        |page: &str| project.select("findings.html", &format!("a[href='guide/{page}']")).len();
    assert_eq!(links("loop-not-vectorized.html#it-calls-a-function"), 1);
    assert_eq!(links("call-not-inlined.html#it-is-marked-noinline"), 1);
    // A page that replaces the guide's may lack the section.
    project.write("content/guide/call-not-inlined.md", "# Ours\n").build(&[]);
    assert_eq!(links("call-not-inlined.html"), 1);
}
