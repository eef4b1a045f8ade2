//! Follows the Julia and WebAssembly guides with the real programs. `.ci/run` installs them.

use std::path::Path;
use std::process::{Command, Output};

use serde_json::json;

use crate::project::{Project, fixture, metrics};
use crate::toolchain::examples;

/// Runs shell commands with `perfsite` on the path. Julia can ignore any signal but SIGKILL.
pub fn shell(project: &Project, commands: &str, variables: &[(&str, &str)]) -> Output {
    let folder = Path::new(env!("CARGO_BIN_EXE_perfsite")).parent().unwrap();
    let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
    let mut command = Command::new("timeout");
    command.args(["--signal=KILL", "600", "bash", "-ec", commands]).current_dir(project.path(""));
    command.env("PATH", path).envs(variables.iter().copied()).output().unwrap()
}

#[track_caller]
pub fn succeed(project: &Project, commands: &str) {
    let output = shell(project, commands, &[]);
    assert!(output.status.success(), "{commands}\n{}", String::from_utf8_lossy(&output.stderr));
}

/// Makes two tests of a function that takes a compiler. GCC is the one that Rust links with on Linux,
/// so its test runs by default.
macro_rules! with_each_compiler {
    ($test:ident) => {
        mod $test {
            #[test]
            #[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
            fn gcc() {
                super::$test("gcc");
            }

            #[test]
            #[ignore = "needs clang-22"]
            fn clang() {
                super::$test("clang-22");
            }
        }
    };
}
pub(crate) use with_each_compiler;

#[test]
#[ignore = "needs Julia 1.12"]
fn julias_dispatches_are_counted_at_their_line_until_they_are_fixed() {
    let (workload, steps) = (&examples("julia", "julia")[0], &examples("julia", "sh")[0]);
    let project = Project::new();
    succeed(project.write("workload.jl", workload), steps);
    // 1,000 particles, and two multiplications for each.
    let export = project.export(&[]);
    assert_eq!(metrics(&export.all("runs")[0], ["dispatch.calls"]), [Some(2000)]);
    assert_eq!(
        export.routine("Base.*")["metrics"]["dispatch_calls"],
        json!({ "value": 2000, "unit": "count", "quality": "exact" })
    );
    let first = &export.all("findings")[0];
    assert_eq!(
        json!([first["rule"], first["file"], first["line"]]),
        json!(["dynamic-dispatch", "workload.jl", 5])
    );
    assert_eq!(project.select(export.page("Main.energy"), "pre.dynamic").len(), 2);
    crate::project::assert_contains(&project.select("index.html", ".finding")[0], "2,000 calls");
    project.build(&["--out", "../before"]);

    succeed(
        project.write("workload.jl", workload.replace("    mass\n", "    mass::Float64\n")),
        steps,
    );
    let export = project.export(&[]);
    assert_eq!(metrics(&export.all("runs")[0], ["dispatch.calls"]), [Some(0)]);
    assert_eq!(export.0["findings"], json!([]));

    project.build(&["--baseline", "../before"]);
    let page = project.select(export.page("Main.energy"), "main").concat();
    for part in ["Before", "Now", "mul_float", "dynamic call"] {
        crate::project::assert_contains(&page, part);
    }
    // On a busy machine, only the CPU time is compared.
    assert!(page.contains("Wall time") || page.contains("CPU time"), "{page}");
}

#[test]
#[ignore = "needs Julia 1.12"]
fn a_captured_variable_is_found_until_it_is_a_ref() {
    let found = examples("captured-variable", "julia").into_iter().map(|source| {
        let project = Project::new();
        project.write(
            "total.jl",
            source
                + "using InteractiveUtils\ndisplay(@code_typed debuginfo=:source total([1.0]))\n",
        );
        succeed(&project, "julia --startup-file=no total.jl > total.txt");
        project
            .export(&[])
            .matching("findings", json!({ "rule": "captured-variable", "file": "total.jl" }))
            .len()
    });
    assert_eq!(found.collect::<Vec<_>>(), [1, 0]);
}

#[test]
#[ignore = "needs Node 26, wabt and Binaryen"]
fn hints_by_hand_pass_the_check_until_wasm_opt_rewrites_the_module() {
    let steps = examples("wasm", "sh");
    let project = Project::new();
    project.write("dist/app.wasm", std::fs::read(fixture("wasm/basic/basic.wasm")).unwrap());
    succeed(&project, &steps[3]);

    succeed(project.write("app.wat", &examples("wasm", "wat")[0]), &steps[2]);
    assert_eq!(project.export(&["app.wasm"]).routine("run")["hints"][0]["payload"], "26");

    project.write("basic.wasm", std::fs::read(fixture("wasm/basic/basic.wasm")).unwrap());
    succeed(&project, "wasm-opt -O2 -g basic.wasm -o dist/app.wasm");
    assert_eq!(shell(&project, &steps[3], &[]).status.code(), Some(1));
}
