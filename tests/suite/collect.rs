//! `perfsite collect` around small builds of each kind, with the real programs.

#![cfg(any(target_os = "linux", target_os = "macos"))]

use std::os::unix::process::ExitStatusExt;

use serde_json::json;

use crate::guide_steps::shell;
use crate::project::{Export, Project, assert_contains};

const CARRY: &str =
    "void carry(int *a, int n) {\n  for (int i = 1; i < n; i++)\n    a[i] = a[i - 1] / a[i];\n}\n";
const MAIN: &str =
    "void carry(int *, int);\nint main(int n, char **v) {\n  carry((int *)v, n);\n  return 0;\n}\n";
const COMPILERS: [&str; 2] = ["gcc", "clang-22"];

/// Runs commands with `$CC` as an absolute path, and returns their standard error.
#[track_caller]
fn succeed(project: &Project, compiler: &str, commands: &str) -> String {
    let start = format!("unset CARGO_TARGET_DIR; export CC=$(command -v {compiler})");
    let output = shell(project, &format!("{start}\n{commands}"), &[]);
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert!(output.status.success(), "{compiler}: {commands}\n{stdout}\n{stderr}");
    stderr
}

fn c_project() -> Project {
    let project = Project::new();
    project.write("src/carry.c", CARRY).write("src/main.c", MAIN);
    project
}

/// The report has the two sources, and nothing of a configure check.
#[track_caller]
fn check_report(project: &Project) -> Export {
    let export = project.export(&["--strict"]);
    assert_eq!(export.0["problems"], json!([]));
    assert_eq!(export.all("inputs").len(), 2, "{:#}", export.0["inputs"]);
    let finding = json!({ "rule": "loop-not-vectorized", "file": "src/carry.c", "line": 2 });
    export.one("findings", finding);
    export.one("sources", json!({ "path": "src/carry.c", "found": true }));
    export
}

#[test]
fn output_and_status_are_the_builds_own() {
    let project = Project::new();
    // The second names nvcc, so its output is read on the way.
    for name in ["build", "nvcc"] {
        let script = "printf 'a\\nb'; echo c >&2; exit 7";
        let run = project.run(&["collect", "--", "/bin/sh", "-c", script, name]);
        assert_eq!((run.status, run.stdout.as_str()), (7, "a\nb"));
        assert!(run.stderr.starts_with("c\nThe build failed"), "{}", run.stderr);
    }
    let run = project.run(&["collect", "--", "absent"]);
    assert_eq!(run.status, 2);
    assert_contains(run.stderr, "cannot run `absent`");
    assert_contains(project.run(&["collect", "--", "/bin/sh", "-c", ":"]).stderr, "make -B");
}

#[test]
fn signals_pass_both_ways() {
    let project = Project::new();
    let status = |script| {
        let mut perfsite = std::process::Command::new(env!("CARGO_BIN_EXE_perfsite"));
        perfsite.args(["collect", "--", "/bin/sh", "-c", script]).current_dir(project.path(""));
        perfsite.output().unwrap().status
    };
    assert_eq!(status("kill -TERM $$").signal(), Some(15));
    let script =
        "trap 'exit 9' TERM; sleep 1; kill -TERM $PPID; for i in 1 2 3 4 5; do sleep 1; done";
    assert_eq!(status(script).code(), Some(9));
}

#[test]
#[ignore = "needs make, gcc, clang-22 and binutils"]
fn make_gives_the_same_code_and_an_incremental_build_the_same_report() {
    let makefile = "CFLAGS = -O3 -Wall -Werror
# Fails unless a flag can be tried on /dev/null.
CFLAGS += $(shell $(CC) -Werror -c -x c /dev/null -o /dev/null || echo --broken)
CFLAGS += $(shell echo 'int a;' | $(CC) -S -x c - -o - >/dev/null || echo --broken)
app: src/carry.o src/main.o src/empty.o\n\t$(CC) $(CFLAGS) $^ -o $@
%.o: %.s\n\t$(CC) -Werror -c $< -o $@\n";
    let code = "objdump -d app; objdump -s -j .rodata -j .data app";
    for compiler in COMPILERS {
        let project = c_project();
        project.write("Makefile", makefile).write("src/empty.s", ".text\n");
        succeed(
            &project,
            compiler,
            &format!("make; ({code}) > plain; ! readelf -S src/main.o | grep debug_line"),
        );
        let said = succeed(&project, compiler, "perfsite collect -- make");
        assert_contains(said, "Collected nothing: no compiler wrote records");

        let said = succeed(&project, compiler, "perfsite collect -- make -B -j4");
        assert_contains(said, "Collected 2 record files.\nNext: perfsite build --open");
        succeed(
            &project,
            compiler,
            &format!("({code}) | cmp - plain; readelf -S src/main.o | grep debug_line"),
        );
        let clean = check_report(&project);

        let said = succeed(&project, compiler, "rm src/main.o; perfsite collect -- make");
        assert_contains(said, "Collected 1 record file, and kept 1");
        assert_eq!(check_report(&project).0["findings"], clean.0["findings"]);
    }
}

#[test]
#[ignore = "needs gcc, clang-22 and lld-22"]
fn a_link_with_lto_writes_records() {
    for (compiler, flags) in [("gcc", "-flto"), ("clang-22", "-flto=thin -fuse-ld=lld-22")] {
        let project = c_project();
        let build = format!(
            "$CC -O3 -flto -fPIC -c src/carry.c && $CC -O3 {flags} -shared carry.o -o a.so"
        );
        succeed(&project, compiler, &format!("perfsite collect -- sh -c '{build}'"));
        project.export(&[]).one("findings", json!({ "rule": "loop-not-vectorized", "line": 2 }));
    }
}

#[test]
#[ignore = "needs autoconf, automake, make, gcc and clang-22"]
fn autotools_finds_the_same_answers() {
    let checks = "AC_INIT([app], [1])\nAM_INIT_AUTOMAKE([foreign subdir-objects])\nAC_PROG_CC
AC_CONFIG_HEADERS([config.h])\nAC_CHECK_FUNCS([strdup absent])\nAC_CHECK_HEADERS([stdio.h absent.h])
AC_CHECK_SIZEOF([long])\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n";
    for compiler in COMPILERS {
        let project = c_project();
        project.write("configure.ac", checks);
        project.write("Makefile.am", "bin_PROGRAMS = app\napp_SOURCES = src/carry.c src/main.c\n");
        let commands = "autoreconf -i; export CFLAGS=-O3; ./configure > plain; mv config.h plain.h
            perfsite collect -- sh -c './configure > collected && make -j4'
            diff plain collected; diff plain.h config.h";
        assert_contains(succeed(&project, compiler, commands), "Collected 2 record files.");
        check_report(&project);
    }
}

#[test]
#[ignore = "needs meson, ninja, gcc and clang-22"]
fn meson_finds_the_same_answers() {
    let build = "project('app', 'c', default_options: ['werror=true', 'buildtype=release'])
cc = meson.get_compiler('c')
assert(cc.has_argument('-Wshadow') and not cc.has_argument('-Wabsent'))
assert(cc.has_function('strdup') and not cc.has_function('absent') and cc.sizeof('char') == 1)
executable('app', 'src/carry.c', 'src/main.c')\n";
    for compiler in COMPILERS {
        let project = c_project();
        let commands = "perfsite collect -- sh -c 'meson setup build && meson compile -C build'";
        succeed(project.write("meson.build", build), compiler, commands);
        check_report(&project);
    }
}

const LISTS: &str = "cmake_minimum_required(VERSION 3.20)\nproject(app C)
include(CheckCCompilerFlag)\ncheck_c_compiler_flag(-Wshadow HAS)\ncheck_c_compiler_flag(-Wabsent LACKS)
if(LACKS OR NOT HAS)\nmessage(FATAL_ERROR wrong)\nendif()
add_compile_options(-Werror)\nadd_executable(app src/carry.c src/main.c)\n";

#[test]
#[ignore = "needs cmake, make, ccache, gcc and clang-22"]
fn cmake_writes_records_through_a_warm_ccache() {
    let start =
        "export CCACHE_DIR=$PWD/../cache CMAKE_C_COMPILER_LAUNCHER=ccache CMAKE_BUILD_TYPE=Release";
    let build = "cmake -B build $INCLUDE && cmake --build build -j4";
    for compiler in COMPILERS {
        for commands in [
            format!(
                "export CFLAGS='-g -fsave-optimization-record'; {build}; rm -r build; perfsite collect -- sh -c '{build}'"
            ),
            format!(
                "perfsite init --cmake; INCLUDE=-DCMAKE_PROJECT_INCLUDE=$PWD/perfsite.cmake; {build}; rm -r build; {build}"
            ),
        ] {
            let project = c_project();
            succeed(
                project.write("CMakeLists.txt", LISTS),
                compiler,
                &format!("{start}\n{commands}"),
            );
            if commands.contains("collect") {
                check_report(&project);
            } else {
                project.export(&[]).one("findings", json!({ "file": "src/carry.c", "line": 2 }));
            }
        }
    }
}

#[test]
#[ignore = "needs cmake, make, gcc and clang-22"]
fn a_build_folder_elsewhere_is_named_in_the_next_command() {
    for compiler in COMPILERS {
        let project = c_project();
        let commands = "CFLAGS=-O3 cmake -B ../out; perfsite collect -- cmake --build ../out";
        let said = succeed(project.write("CMakeLists.txt", LISTS), compiler, commands);
        let next = said.split_once("Next: ").unwrap().1.replace("--open", "");
        assert_contains(&next, "/out/");
        succeed(&project, compiler, &next);
    }
}

#[test]
#[ignore = "runs cargo"]
fn cargo_needs_no_nightly_and_keeps_one_set_of_records() {
    let project = Project::new();
    let total =
        "#[inline(never)]\npub fn total(values: &[f32]) -> f32 {\n    values.iter().sum()\n}\n";
    let main = "fn main() {\n    let values = std::hint::black_box(vec![1.0]);\n    println!(\"{}\", total(&values) + theirs::total(&values));\n}\n";
    let package = |name| format!("[package]\nname = '{name}'\nedition = '2024'\n");
    let rest = "[dependencies]\ntheirs.path = '../theirs'\n[features]\nmore = []\n[profile.release]\nlto = true\nstrip = true\n";
    project
        .write("Cargo.toml", package("sums") + rest)
        .write("src/main.rs", format!("{total}{main}"));
    project.write("build.rs", "fn main() { assert!(std::env::var(\"RUSTC_BOOTSTRAP\").is_err()) }");
    project.write("../theirs/Cargo.toml", package("theirs")).write("../theirs/src/lib.rs", total);

    let collect = "RUSTFLAGS=-Dwarnings perfsite collect -- cargo build --release";
    let said =
        succeed(&project, "cc", &format!("RUSTFLAGS=-Dwarnings cargo build --release; {collect}"));
    assert_contains(said, "one codegen unit and without LTO");
    let clean = project.export(&["--strict"]);
    clean.one("findings", json!({ "rule": "loop-not-vectorized", "routine": "sums::total" }));
    clean.one("sources", json!({ "path": "src/main.rs", "found": true }));
    assert!(clean.all("inputs").iter().all(|it| it["path"].to_string().contains("/sums.")));

    assert_contains(succeed(&project, "cc", collect), "Collected nothing new");
    succeed(&project, "cc", &format!("{collect} --features more"));
    assert_eq!(project.export(&[]).all("inputs").len(), clean.all("inputs").len());
}

#[test]
#[ignore = "needs clang-22, clang-tools-22 and lld-22"]
fn hip_keeps_the_devices_records_beside_the_hosts() {
    let project = Project::new();
    let launch = "struct dim3 { unsigned x, y, z; };\nextern \"C\" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);\n";
    let kernel = "__attribute__((global)) void scale(float *a) { *a *= 2; }\n";
    project.write("k.hip", format!("{CARRY}{launch}{kernel}"));
    let commands = "perfsite collect -- $CC -O2 -Werror --offload-arch=gfx90a -nogpulib -nogpuinc -c k.hip -o k.o";
    succeed(&project, "clang++-22", commands);
    let export = project.export(&["--strict"]);
    let kernel = export.one("routines", json!({ "kind": "kernel" }));
    assert!(kernel["metrics"]["NumVGPR"]["value"].is_u64(), "{kernel}");
    export.one("findings", json!({ "rule": "loop-not-vectorized", "line": 2 }));
}

#[test]
#[ignore = "needs nvcc, g++ and make"]
fn nvcc_keeps_a_log_for_each_source() {
    let project = Project::new();
    let kernel = |name| {
        format!(
            "__device__ __noinline__ float {name}_of(float a) {{ return a * a; }}\n__global__ void {name}(float *a) {{ *a = {name}_of(*a); }}\n"
        )
    };
    project.write("a.cu", kernel("first")).write("b.cu", kernel("second"));
    let targets = "-gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90";
    project.write("Makefile", format!("all: a.o b.o\n%.o: %.cu\n\t$(CC) {targets} -c $< -o $@\n"));
    let kernels =
        || project.export(&["--strict"]).matching("routines", json!({ "kind": "kernel" })).len();

    let said = succeed(&project, "nvcc", "perfsite collect -- make -O -j2");
    assert_contains(&said, "Collected 2 record files.");
    assert!(!said.contains("note:"), "{said}");
    assert_eq!(kernels(), 4);
    let clean = project.export(&[]);
    succeed(&project, "nvcc", "rm b.o; perfsite collect -- make");
    assert_eq!(project.export(&[]), clean);
    succeed(project.write("b.cu", ""), "nvcc", "rm b.o; perfsite collect -- make");
    assert_eq!(kernels(), 2);
}

#[test]
#[ignore = "needs make, gcc and binutils"]
fn a_gcc_that_was_moved_is_reached_too() {
    let project = c_project();
    let commands = r#"
        installed=$(dirname "$(gcc -print-libgcc-file-name)")
        copy=$PWD/../moved/lib/gcc/${installed#*/gcc/}
        mkdir -p ../moved/bin "$copy"; cp -L "$CC" ../moved/bin/gcc
        cp -rs "$installed"/* "$copy"; ln -sf "$(gcc -print-prog-name=cc1)" "$copy"
        build="make -B src/carry.o src/main.o CC=$PWD/../moved/bin/gcc"
        for pipe in "" -pipe; do
            $build CFLAGS="-O3 $pipe"; objdump -d src/*.o > plain; rm -f src/*.gz
            perfsite collect -- $build CFLAGS="-O3 $pipe"; objdump -d src/*.o | cmp - plain
        done"#;
    assert_contains(succeed(&project, "gcc", commands), "compiled twice");
    check_report(&project);
}
