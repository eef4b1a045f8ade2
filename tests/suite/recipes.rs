//! `init --cmake` and `init --cargo`, and the commands that they print, run as they are written.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::project::{Export, Project, assert_contains};

const CARRIED: &str =
    "void carry(int *a, int n) {\n  for (int i = 1; i < n; i++)\n    a[i] = a[i - 1] / a[i];\n}\n";

/// Runs the indented lines that `init` prints after "Next", and exports what the last one reads.
fn follow(project: &Project, flag: &str, environment: &[(&str, &str)]) -> Export {
    let said = project.run(&["init", flag]).stdout;
    let steps = said.split_once("Next").unwrap().1.lines().filter(|line| line.starts_with("  "));
    let steps: Vec<_> = steps.collect();
    let perfsite = Path::new(env!("CARGO_BIN_EXE_perfsite")).parent().unwrap();
    let output = Command::new("sh")
        .args(["-ec", &steps.join("\n")])
        .current_dir(project.path(""))
        .env("PATH", format!("{}:{}", perfsite.display(), std::env::var("PATH").unwrap()))
        .env_remove("CARGO_TARGET_DIR")
        .envs(environment.iter().copied())
        .output()
        .unwrap();
    assert!(output.status.success(), "{steps:?}\n{}", String::from_utf8_lossy(&output.stderr));
    crate::links::check_site(&project.path("site"));
    project.export(&["--strict", steps.last().unwrap().rsplit(' ').next().unwrap()])
}

#[test]
fn each_recipe_prints_its_commands_and_overwrites_nothing() {
    let project = Project::new();
    let said = project.run(&["init", "--cmake", "--cargo"]).stdout;
    for words in
        ["Wrote perfsite.cmake", "cmake --build", "Wrote .cargo/config.toml", "cargo perfsite"]
    {
        assert_contains(&said, words);
    }
    assert!(!project.run(&["init", "--cargo"]).stdout.contains("Add this"));

    let settings = project.read(".cargo/config.toml");
    project.write("perfsite.cmake", "# mine").write(".cargo/config.toml", "# mine");
    let said = project.run(&["init", "--cmake", "--cargo"]).stdout;
    assert_eq!(["perfsite.cmake", ".cargo/config.toml"].map(|it| project.read(it)), ["# mine"; 2]);
    assert_contains(&said, "Add this to .cargo/config.toml");
    assert_contains(&said, &settings);
}

fn check_cmake(c: &str, cxx: &str, settings: &str, format: &str) {
    let project = Project::new();
    let lists = format!(
        "cmake_minimum_required(VERSION 3.10)\nproject(app C)\n{settings}\nadd_compile_options(-Werror)\nadd_subdirectory(lib)\n"
    );
    project.write("CMakeLists.txt", lists).write("lib/carry.c", CARRIED);
    project.write("lib/other.cpp", CARRIED.replace("carry", "other"));
    project.write(
        "lib/CMakeLists.txt",
        "project(lib C CXX)\nadd_library(lib SHARED carry.c other.cpp)\n",
    );
    let export = follow(&project, "--cmake", &[("CC", c), ("CXX", cxx)]);
    assert_eq!(export.0["problems"], json!([]));
    assert!(export.all("inputs").iter().all(|input| input["format"] == format));
    for file in ["lib/carry.c", "lib/other.cpp"] {
        export.one("findings", json!({ "rule": "loop-not-vectorized", "file": file, "line": 2 }));
        export.one("sources", json!({ "path": file, "found": true }));
    }
}

#[test]
#[ignore = "needs cmake, make, clang-22 and lld-22"]
fn cmake_with_clang_writes_records_with_and_without_lto() {
    for lto in ["", "add_compile_options(-flto=thin)\nadd_link_options(-flto=thin -fuse-ld=lld-22)"]
    {
        check_cmake("clang-22", "clang++-22", lto, "llvm-yaml");
    }
}

#[test]
#[ignore = "needs cmake, make and g++"]
fn cmake_with_gcc_writes_records_with_and_without_lto() {
    for lto in ["", "add_compile_options(-flto)\nadd_link_options(-flto)"] {
        check_cmake("gcc", "g++", lto, "gcc-json");
    }
}

#[test]
#[ignore = "needs cmake, make, clang-22 and lld-22"]
fn cmake_keeps_the_records_of_every_gpu() {
    let project = Project::new();
    let kernel = "__attribute__((global)) void scale(float *a) { *a *= 2; }\n";
    let launch = "struct dim3 { unsigned x, y, z; };\nextern \"C\" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);\n";
    // The first lines stand in for ROCm.
    let lists = "cmake_minimum_required(VERSION 3.21)
        set(CMAKE_HIP_COMPILER_ROCM_ROOT ${CMAKE_SOURCE_DIR}/rocm)
        set(CMAKE_HIP_COMPILER_FORCED ON)
        set(CMAKE_HIP_ARCHITECTURES gfx90a)
        project(app NONE)
        enable_language(HIP)
        add_subdirectory(gpu)";
    let targets = "add_library(one OBJECT k.hip)
        add_library(two OBJECT k.hip)
        set_property(TARGET two PROPERTY HIP_ARCHITECTURES gfx908 gfx1100)";
    project.write("CMakeLists.txt", lists).write("gpu/CMakeLists.txt", targets);
    project.write("gpu/k.hip", format!("{launch}{kernel}"));
    project.write("rocm/lib/cmake/hip-lang/hip-lang-config.cmake", "");
    let without_sdk = [("HIPCXX", "clang++-22"), ("HIPFLAGS", "-nogpulib -nogpuinc -no-hip-rt")];
    let export = follow(&project, "--cmake", &without_sdk);
    for target in ["gfx90a", "gfx908", "gfx1100"] {
        let kernel = export.one("routines", json!({ "kind": "kernel", "target": target }));
        assert!(kernel["metrics"]["NumVGPR"]["value"].is_u64(), "{kernel}");
    }
}

#[test]
#[ignore = "needs cmake, ninja, clang-cl-22 and llvm-lib-22"]
fn cmake_with_clang_cl_keeps_apart_sources_of_one_name() {
    let project = Project::new();
    // Without Windows' libraries, nothing can be linked.
    let toolchain = "set(CMAKE_SYSTEM_NAME Windows)
        set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
        set(CMAKE_AR llvm-lib-22)
        set(CMAKE_RC_COMPILER llvm-rc-22)";
    let lists = "cmake_minimum_required(VERSION 3.20)
        project(app C)
        add_compile_options(/WX)
        add_library(app STATIC a/carry.c b/carry.c)";
    project.write("windows.cmake", toolchain).write("CMakeLists.txt", lists);
    project.write("a/carry.c", CARRIED).write("b/carry.c", CARRIED.replace("carry", "other"));
    let toolchain = project.path("windows.cmake");
    let environment = [
        ("CC", "clang-cl-22"),
        ("CMAKE_GENERATOR", "Ninja"),
        ("CMAKE_TOOLCHAIN_FILE", toolchain.to_str().unwrap()),
    ];
    let export = follow(&project, "--cmake", &environment);
    for file in ["a/carry.c", "b/carry.c"] {
        export.one("findings", json!({ "rule": "loop-not-vectorized", "file": file, "line": 2 }));
    }
}

#[test]
#[ignore = "needs cmake, make, g++ and nvcc"]
fn cmake_makes_ptxas_speak_under_msvc_too() {
    let project = Project::new();
    // The second line stands in for cl as the host's compiler.
    let lists = "cmake_minimum_required(VERSION 3.20)
        set(MSVC ON)
        set(CMAKE_CUDA_ARCHITECTURES 80)
        project(app CUDA)
        add_library(app OBJECT k.cu)";
    project.write("CMakeLists.txt", lists);
    project.write("k.cu", "__global__ void scale(float *a) { *a *= 2; }\n");
    let steps = "perfsite init --cmake
        cmake -B build -DCMAKE_PROJECT_INCLUDE=$PWD/perfsite.cmake
        cmake --build build > build/build.log 2>&1";
    let output = crate::guide_steps::shell(&project, steps, &[]);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    project
        .export(&["build/build.log"])
        .one("routines", json!({ "name": "scale", "target": "sm_80" }));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn cargo_writes_records_for_the_workspace_alone() {
    let project = Project::new();
    let total =
        "#[inline(never)]\npub fn total(values: &[f32]) -> f32 {\n    values.iter().sum()\n}\n";
    let package = |name| format!("[package]\nname = '{name}'\nedition = '2024'\n");
    let workspace =
        "[workspace]\nmembers = ['sums']\nresolver = '3'\n[profile.release]\nlto = true\n";
    let manifest = package("sums") + "[dependencies]\ntheirs.path = '../../theirs'\n";
    project.write("Cargo.toml", workspace).write("sums/Cargo.toml", manifest);
    project.write("sums/src/lib.rs", total).write("sums/build.rs", "fn main() {}");
    project.write("../theirs/Cargo.toml", package("theirs")).write("../theirs/src/lib.rs", total);

    let export = follow(&project, "--cargo", &[("RUSTFLAGS", "-Dwarnings")]);
    export.one("findings", json!({ "rule": "loop-not-vectorized", "routine": "sums::total" }));
    export.one("sources", json!({ "path": "sums/src/lib.rs", "found": true }));
    assert!(export.all("inputs").iter().all(|it| it["path"].to_string().contains("/sums.")));
    assert_eq!(export.0["problems"], json!([]));
    assert!(!project.path("../theirs/target").exists());
}
