//! Runs the guide's commands and examples with real compilers. `.ci/run` installs them.

use std::process::Command;

use serde_json::json;

use crate::project::{Project, metrics, repository};

/// The guide's code blocks in one language.
pub fn examples(page: &str, language: &str) -> Vec<String> {
    let text =
        std::fs::read_to_string(repository().join(format!("content/guide/{page}.md"))).unwrap();
    text.split(&format!("```{language}\n"))
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap().to_owned())
        .collect()
}

/// Runs the guide's commands that hold `word`, with Debian's names for clang 22 and no GPU SDK.
fn follow_guide(project: &Project, word: &str) {
    follow_guide_with(project, word, "");
}

/// The same, with more flags for clang.
pub fn follow_guide_with(project: &Project, word: &str, flags: &str) {
    let mut blocks = ["collecting", "gpu"].into_iter().flat_map(|page| examples(page, "sh"));
    let commands = blocks.find(|block| block.contains(word)).unwrap();
    let without_sdk = "-x hip -nogpulib -nogpuinc -no-hip-rt -nodefaultlibs -include launch.h";
    let commands =
        commands.replace("-x hip", without_sdk).replace("llvm-profdata", "llvm-profdata-22");
    let commands = commands
        .replace("clang ", &format!("clang-22 {flags} "))
        .replace("clang++ ", "clang++-22 ");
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

/// What HIP's headers would declare.
const LAUNCH: &str = r#"struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);"#;

#[test]
#[ignore = "needs clang-22 and lld-22"]
fn the_hip_flags_give_kernels_with_their_resources_and_calls() {
    let project = Project::new();
    project.write("launch.h", LAUNCH).write(
        "kernels.cu",
        std::fs::read(crate::project::fixture("gpu/kernels/kernels.cu")).unwrap(),
    );
    follow_guide(&project, "--lto-partitions");
    project.build(&[]);
    for (inputs, target) in [(".", "gfx90a"), ("build.log", "amdgcn")] {
        let export = project.export(&[inputs]);
        assert_eq!(export.0["problems"], json!([]));
        assert_eq!(export.matching("routines", json!({ "kind": "kernel" })).len(), 6);
        assert_eq!(crate::gpu::kernels(&export, target), crate::gpu::KERNELS);
        // 512 floats, and one call.
        assert_eq!(
            metrics(export.routine("blur"), ["BytesLDS", "DirectCallsToDefinedFunctions"]),
            [Some(2048), Some(1)]
        );
        export.one("findings", json!({ "rule": "local-array", "routine": "smooth", "line": 23 }));
    }
}

#[test]
#[ignore = "needs clang-22, llvm-22 and libclang-rt-22-dev"]
fn the_profile_steps_count_the_flops_of_a_known_run() {
    let project = Project::of("gpu/flops-ir");
    follow_guide(project.write("launch.h", LAUNCH), "-fprofile-generate");
    // 1,750 calls of 11 rounds and 200 of 3, each a multiply and an add.
    assert_eq!(metrics(project.export(&["poly.ll"]).routine("horner"), ["flops"]), [Some(39_700)]);
}

#[test]
#[ignore = "needs clang-22"]
fn a_log_of_remarks_gives_the_findings_of_its_record_file() {
    let project = Project::of("llvm/c-pgo");
    let flags = "-O2 -g -c histo.c -fsave-optimization-record -Rpass=.* -Rpass-missed=.* -Rpass-analysis=loop-vectorize -fcolor-diagnostics";
    let output = Command::new("clang-22")
        .args(flags.split(' '))
        .current_dir(project.path(""))
        .output()
        .unwrap();
    project.write("build.log", output.stderr);
    let findings = |input| {
        let export = project.export(&[input]);
        let of_lines =
            export.all("findings").iter().filter(|finding| finding["rule"] != "register-spills");
        itertools::sorted(
            of_lines.map(|finding| json!([finding["rule"], finding["line"]]).to_string()),
        )
        .collect::<Vec<_>>()
    };
    assert!(findings("histo.opt.yaml").len() > 5);
    assert_eq!(findings("build.log"), findings("histo.opt.yaml"));
    assert_eq!(
        project.export(&[]).0["routines"],
        project.export(&["histo.opt.yaml"]).0["routines"]
    );
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn the_cargo_flags_give_a_loop_that_is_not_vectorized() {
    let project = Project::new();
    project.write("Cargo.toml", "[package]\nname = 'sums'\nedition = '2024'\n");
    project.write(
        "src/lib.rs",
        "#[inline(never)]\npub fn total(values: &[f32]) -> f32 {\n    values.iter().sum()\n}\n",
    );
    follow_guide(&project, "cargo build");
    let export = project.export(&["target/remarks"]);
    export.one(
        "findings",
        json!({ "rule": "loop-not-vectorized", "routine": "sums::total", "severity": "warning" }),
    );
    export.one("sources", json!({ "path": "src/lib.rs", "found": true }));
}
