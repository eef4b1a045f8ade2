//! Runs the guide's commands and examples with real compilers. `.ci/run` installs them.

use std::process::Command;

use serde_json::json;

use crate::project::{Project, metrics, repository};

/// The guide's code blocks in one language.
fn examples(page: &str, language: &str) -> Vec<String> {
    let text =
        std::fs::read_to_string(repository().join(format!("content/guide/{page}.md"))).unwrap();
    text.split(&format!("```{language}\n"))
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap().to_owned())
        .collect()
}

/// Runs the guide's commands that hold `word`, with Debian's names for clang 22.
fn follow_guide(project: &Project, word: &str, more_flags: &str) {
    let commands =
        examples("collecting", "sh").into_iter().find(|block| block.contains(word)).unwrap();
    let commands = commands
        .replace("clang ", "clang-22 ")
        .replace("clang++ ", &format!("clang++-22 {more_flags} "));
    let commands = commands.replace("perfsite ", &format!("'{}' ", env!("CARGO_BIN_EXE_perfsite")));
    let mut shell = Command::new("sh");
    let output = shell
        .args(["-ec", &commands])
        .current_dir(project.path(""))
        .env_remove("CARGO_TARGET_DIR")
        .output()
        .unwrap();
    assert!(output.status.success(), "{commands}\n{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
#[ignore = "needs clang-22"]
fn each_example_has_its_finding_until_it_is_fixed() {
    for rule in ["loop-not-vectorized", "call-not-inlined"] {
        let findings = examples(rule, "c").into_iter().map(|source| {
            let project = Project::new();
            follow_guide(project.write("src/a.c", source).write("build/.keep", ""), "src/a.c", "");
            project.build(&["build"]);
            project
                .export(&["build"])
                .matching("findings", json!({ "rule": rule, "file": "src/a.c" }))
                .len()
        });
        assert_eq!(findings.collect::<Vec<_>>(), [1, 0], "{rule}");
    }
}

#[test]
#[ignore = "needs clang-22 and lld-22"]
fn the_hip_flags_give_kernels_with_their_resources() {
    let project = Project::new();
    project.write(
        "kernels.cu",
        std::fs::read(crate::project::fixture("gpu/kernels/kernels.cu")).unwrap(),
    );
    follow_guide(&project, "-x hip", "-nogpulib -nogpuinc --no-gpu-bundle-output");
    let export = project.export(&[]);
    assert_eq!(
        export.matching("routines", json!({ "kind": "kernel", "target": "gfx90a" })).len(),
        6
    );
    // 512 floats.
    assert_eq!(metrics(export.routine("blur"), ["BytesLDS"]), [Some(2048)]);
}

#[test]
#[ignore = "runs cargo"]
fn the_cargo_flags_give_a_loop_that_is_not_vectorized() {
    let project = Project::new();
    project.write("Cargo.toml", "[package]\nname = 'sums'\nedition = '2024'\n");
    project.write(
        "src/lib.rs",
        "#[inline(never)]\npub fn total(values: &[f32]) -> f32 {\n    values.iter().sum()\n}\n",
    );
    follow_guide(&project, "cargo build", "");
    let export = project.export(&["target/remarks"]);
    export.one(
        "findings",
        json!({ "rule": "loop-not-vectorized", "routine": "sums::total", "severity": "warning" }),
    );
    export.one("sources", json!({ "path": "src/lib.rs", "found": true }));
}
