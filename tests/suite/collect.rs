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
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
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
    let is_stripped = "! readelf -S target/release/sums | grep -E 'symtab|debug_line'";
    succeed(
        &project,
        "cc",
        &format!("RUSTFLAGS=-Dwarnings cargo build --release; {collect}; {is_stripped}"),
    );
    let clean = project.export(&["--strict"]);
    clean.one("findings", json!({ "rule": "loop-not-vectorized", "routine": "sums::total" }));
    clean.one("sources", json!({ "path": "src/main.rs", "found": true }));
    assert!(clean.all("inputs").iter().all(|it| it["path"].to_string().contains("/sums.")));

    assert_contains(succeed(&project, "cc", collect), "Collected nothing new");
    succeed(&project, "cc", &format!("{collect} --features more"));
    assert_eq!(project.export(&[]).all("inputs").len(), clean.all("inputs").len());
}

/// A binary, a library of its workspace, and a dependency outside it. Each has a loop in `src/lib.rs`
/// or `src/main.rs`.
fn workspace() -> Project {
    let project = Project::new();
    let package = |name| format!("[package]\nname = '{name}'\nedition = '2024'\n");
    let sum = |head: &str| {
        format!(
            "{head}(values: &[f32]) -> f32 {{\n    let (mut sum, mut i) = (0.0, 0);\n    while i < values.len() {{\n        sum += values[i];\n        i += 1;\n    }}\n    sum\n}}\n"
        )
    };
    let main = "fn main() {
    let values = std::hint::black_box(vec![1.0; 2_000_000]);
    println!(\"{}\", sums::total(&values) + theirs::total(&values));\n}\n";
    project
        .write("Cargo.toml", package("sums") + "[dependencies]\ntheirs.path = '../theirs'\n")
        .write("src/lib.rs", sum("#[inline(never)]\npub fn total"))
        .write("src/main.rs", main)
        .write("../theirs/Cargo.toml", package("theirs"))
        .write("../theirs/src/lib.rs", sum(&format!("{}#[inline]\npub fn total", "\n".repeat(40))));
    project
}

#[test]
#[ignore = "runs cargo, and needs llvm-22 and valgrind"]
fn cargo_makes_the_same_functions_with_each_kind_of_lto_and_their_loops_have_verdicts() {
    // The hash in a symbol differs between any two profiles.
    let functions = "llvm-nm-22 -SC target/release/sums | grep -i ' t ' | cut -c18-33,36- |
        sed -E 's/::h[0-9a-f]{16}.*//; s/ ?\\(?\\.(llvm\\.)?[0-9]+\\)?$//' | sort";
    let in_target = "target/release/sums";
    for (lto, program) in [("false", in_target), ("thin", in_target), ("fat", "./copied")] {
        let project = workspace();
        let commands = format!(
            "export CARGO_PROFILE_RELEASE_LTO={lto}; functions() {{ {functions}; }}
            CARGO_PROFILE_RELEASE_DEBUG=1 cargo build --release; functions > plain
            perfsite collect -- cargo build --release; functions | diff plain -
            if readelf -S target/release/sums | grep debug_line; then exit 1; fi
            cp target/release/sums copied
            valgrind -q --tool=callgrind --dump-instr=yes --callgrind-out-file=../run {program}"
        );
        succeed(&project, "cc", &commands);
        let export = project.export(&["--strict", "--profile", "../run"]);
        assert_eq!(export.0["problems"], json!([]), "{lto}");
        let mut loops = export.0["profile"]["loops"].as_array().unwrap().iter();
        let own = loops.find(|it| it["routine"] == "sums::total" && it["file"] == "src/lib.rs");
        assert_contains(own.unwrap()["verdict"].as_str().unwrap(), "not vectorized");

        // The dependency's loop is at line 44 of its own `src/lib.rs`, and ours has 9 lines.
        let in_own_file = export.matching("findings", json!({ "file": "src/lib.rs" }));
        assert!(in_own_file.iter().all(|it| it["line"].as_u64() < Some(10)), "{in_own_file:#?}");

        project.write("src/lib.rs", project.read("src/lib.rs").replace("+= values", "-= values"));
        assert_contains(project.export(&[]).0["problems"].to_string(), "src/lib.rs was edited");
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn a_check_sees_cargos_lower_levels_and_not_the_standard_library_under_lto() {
    let project = workspace();
    let add = "#[inline(never)]\npub fn add(a: &mut [u32], b: &[u32]) {
        for (x, y) in a.iter_mut().zip(b) { *x = x.wrapping_add(*y); }\n}\n";
    project.write("src/lib.rs", project.read("src/lib.rs") + add);
    let collect = "perfsite collect -- cargo build --release";
    succeed(&project, "cc", &format!("{collect}; perfsite build -q -o ../base"));
    let check_with = |setting: &str| {
        succeed(&project, "cc", &format!("CARGO_PROFILE_RELEASE_{setting} {collect}"));
        project.run(&["check", "--baseline", "../base"])
    };
    for (level, cause) in [(0, "`sums::add` was optimized"), (1, "It was probably vectorized")] {
        let run = check_with(&format!("OPT_LEVEL={level}"));
        assert_eq!(run.status, 1, "{level}");
        assert_contains(run.stdout, cause);
    }
    let with_lto = check_with("LTO=true").stdout;
    assert!(!with_lto.lines().any(|line| line.starts_with("new warning")), "{with_lto}");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn a_loop_that_only_cargos_lto_vectorizes_is_a_finding_only_without_it() {
    let project = workspace();
    let each = "#[inline(never)]\nfn each(a: &mut [u32]) { let mut i = 0;
        while i < a.len() { a[i] = sums::scaled(a[i]); i += 1; } }
        fn main() { each(std::hint::black_box(&mut [1; 999])); }";
    // rustc inlines a function that makes a call into another crate only with LTO.
    let scaled = "pub fn scaled(x: u32) -> u32 { times(x, 7) }
        fn times(x: u32, n: u32) -> u32 { if n == 0 { 0 } else { x.wrapping_add(times(x, n - 1)) } }";
    project.write("src/main.rs", each).write("src/lib.rs", scaled);
    for (lto, findings) in [("false", 1), ("fat", 0)] {
        let collect = "perfsite collect -- cargo build --release";
        succeed(&project, "cc", &format!("CARGO_PROFILE_RELEASE_LTO={lto} {collect}"));
        let scalar = json!({ "rule": "loop-not-vectorized", "routine": "sums::each" });
        succeed(&project, "cc", "perfsite export --format snapshot -o ../build.snapshot");
        for input in [".", "../build.snapshot"] {
            let found = project.export(&[input]).matching("findings", scalar.clone()).len();
            assert_eq!(found, findings, "{lto} {input}");
        }
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn a_crate_that_a_build_script_uses_too_has_only_its_optimized_records() {
    let project = Project::new();
    let uses =
        "[dependencies]\nhelper.path = 'helper'\n[build-dependencies]\nhelper.path = 'helper'\n";
    let main = "fn main() { println!(\"{}\", helper::third(std::env::args().count())); }";
    project
        .write(
            "Cargo.toml",
            format!("[package]\nname = 'app'\nedition = '2024'\n[workspace]\n{uses}"),
        )
        .write("src/main.rs", main)
        .write("build.rs", main)
        .write("helper/Cargo.toml", "[package]\nname = 'helper'\nedition = '2024'\n")
        .write("helper/src/lib.rs", "#[inline(never)]\npub fn third(a: usize) -> usize { a / 3 }");
    let collect = "perfsite collect -- cargo build --release";
    succeed(&project, "cc", collect);
    assert_contains(succeed(&project, "cc", collect), "Collected nothing new");
    project.export(&["--strict"]).routine("helper::third");
    assert_eq!(project.run(&["check"]).stdout.lines().last(), Some("Passed: no errors"));

    project.write("Cargo.toml", project.read("Cargo.toml") + "[profile.quick]\ninherits = 'dev'\n");
    shell(&project, "unset CARGO_TARGET_DIR; perfsite collect -- cargo build --profile quick", &[]);
    assert!(
        project.path("target/quick/app").exists()
            && !project.path("target/quick/perfsite").exists()
    );
}

#[test]
#[ignore = "needs GCC and clang-22"]
fn a_program_that_one_command_builds_again_has_stale_records() {
    for compiler in ["gcc", "clang-22"] {
        for (flag, program) in [("-o app", "app"), ("", "a.out")] {
            let project = Project::new();
            project.write("a.c", "int main(int count, char **words) { return count / 3; }");
            let build = |level: &str| format!("{compiler} {level} a.c {flag}");
            succeed(&project, "cc", &format!("perfsite collect -- {0}; {0} -s", build("-O2")));
            assert_eq!(project.export(&[]).0["problems"], json!([]), "{compiler}");
            succeed(&project, "cc", &build("-O0"));
            let problems = project.export(&[]).0["problems"].to_string();
            assert_contains(problems, &format!("{program} was built again without records"));
        }
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn the_records_follow_cargo_back_to_a_variant_that_it_has_built_before() {
    let project = workspace();
    project.write("Cargo.toml", project.read("Cargo.toml") + "[features]\nmore = []\n");
    let more =
        "#[cfg(feature = \"more\")]\n#[inline(never)]\npub fn more(a: u32) -> u32 { a / 3 }\n";
    project.write("src/lib.rs", project.read("src/lib.rs") + more);
    for flags in ["--features more", "", "--features more"] {
        succeed(&project, "cc", &format!("perfsite collect -- cargo build --release {flags}"));
        let routines = project.export(&["--strict"]).0["routines"].to_string();
        assert_eq!(routines.contains("sums::more"), !flags.is_empty());
    }
    let said = succeed(&project, "cc", "perfsite collect -- cargo test --release --no-run");
    assert!(!said.contains("written over"), "{said}");
    assert_eq!(project.export(&[]).0["problems"], json!([]));

    project.write("src/lib.rs", format!("#![feature(never_type)]\n{}", project.read("src/lib.rs")));
    succeed(&project, "cc", "! perfsite collect -- cargo build --release");
}

#[test]
#[ignore = "needs make and clang-22"]
fn long_commands_in_parallel_are_all_in_the_manifest() {
    let project = Project::new();
    for index in 0..12 {
        project.write(format!("{index}.c"), format!("#include \"all.h\"\n{CARRY}"));
    }
    let commands =
        "touch all.h; export CFLAGS=\"-O2 $(seq -f -Isome/long/folder/of/headers/%g -s ' ' 200)\"
        perfsite collect -- make -j4 $(seq -f %g.o 0 11); echo '// Edited.' > all.h";
    succeed(&project, "clang-22", commands);
    assert_eq!(project.export(&[]).all("problems").len(), 12);
}

#[test]
#[ignore = "runs cargo, and needs sccache"]
fn cargos_own_wrappers_keep_working() {
    let project = workspace();
    project.write("wrapper", "#!/bin/sh\necho \"$@\" >> \"$0.log\"\nexec \"$@\"\n").write(
        ".cargo/config.toml",
        "[build]\nrustc-wrapper = 'sccache'\nrustc-workspace-wrapper = './wrapper'\n",
    );
    let commands =
        "chmod +x wrapper; export SCCACHE_SERVER_UDS=$PWD/../socket SCCACHE_DIR=$PWD/../cache
        perfsite collect -- cargo build --release; [ ! -e ../socket ]";
    succeed(&project, "cc", commands);
    assert_contains(project.read("wrapper.log"), "-Zremark-dir");
    project
        .export(&[])
        .one("findings", json!({ "rule": "loop-not-vectorized", "routine": "sums::total" }));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn a_library_without_code_says_what_to_build() {
    let project = Project::new();
    project.write("Cargo.toml", "[package]\nname = 'any'\nedition = '2024'\n");
    project.write("src/lib.rs", "pub fn same<T>(value: T) -> T { value }\n");
    let said = succeed(&project, "cc", "perfsite collect -- cargo build --release");
    assert_contains(said, "rustc generated no code");
    assert_contains(project.run(&["build"]).stderr, "rustc generated no code");
}

#[test]
#[ignore = "needs gcc, clang-22 and valgrind"]
fn valgrind_reads_the_lines_of_what_was_built() {
    for compiler in COMPILERS {
        let commands = "perfsite collect -- $CC -O2 src/carry.c src/main.c -o app
            valgrind -q --tool=callgrind --callgrind-out-file=../run ./app 2> ../said; [ ! -s ../said ]";
        let project = c_project();
        succeed(&project, compiler, commands);
        assert_contains(project.read("../run"), "src/carry.c");
    }
}

#[test]
#[ignore = "needs clang-22, clang-tools-22 and lld-22"]
fn hip_keeps_the_records_of_each_gpu_beside_the_hosts() {
    let project = Project::new();
    let launch = "struct dim3 { unsigned x, y, z; };\nextern \"C\" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);\n";
    let kernel = "__attribute__((global)) void scale(float *a) { *a *= 2; }\n";
    project.write("k.hip", format!("{CARRY}{launch}{kernel}"));
    let commands = "perfsite collect -- $CC -O2 -Werror --offload-arch=gfx90a,gfx1100 -nogpulib -nogpuinc -c k.hip -o k.o";
    succeed(&project, "clang++-22", commands);
    let export = project.export(&["--strict"]);
    for target in ["gfx90a", "gfx1100"] {
        let kernel = export.one("routines", json!({ "kind": "kernel", "target": target }));
        assert!(kernel["metrics"]["NumVGPR"]["value"].is_u64(), "{kernel}");
    }
    succeed(&project, "clang++-22", &commands.replace("gfx90a,", ""));
    assert_eq!(
        project.export(&[]).one("routines", json!({ "kind": "kernel" }))["target"],
        "gfx1100"
    );
    export.one("findings", json!({ "rule": "loop-not-vectorized", "line": 2 }));
}

#[test]
#[ignore = "needs clang-22 and lld-22"]
fn two_gpus_that_write_one_file_each_keep_their_records() {
    let project = Project::new();
    project.write("k.cl", "kernel void scale(global float *a) { *a *= 2; }");
    let compile = "$CC -target amdgcn-amd-amdhsa -nogpulib -O2 k.cl";
    let both = format!("{compile} -mcpu=gfx90a -o a.hsaco; {compile} -mcpu=gfx1100 -o b.hsaco");
    succeed(&project, "clang-22", &format!("perfsite collect -- sh -c \"{both}\""));
    let export = project.export(&["--strict"]);
    let kernels = export.matching("routines", json!({ "kind": "kernel" }));
    assert_eq!(
        json!([kernels[0]["target"], kernels[1]["target"], kernels.len()]),
        json!(["gfx1100", "gfx90a", 2])
    );
    assert!(kernels.iter().all(|kernel| kernel["metrics"]["instructions"].is_object()));
}

#[test]
#[ignore = "needs clang-22, clang-tools-22 and lld-22"]
fn openmps_kernels_are_found_in_an_object_and_in_a_library() {
    let source = "void scale(float *a) {\n#pragma omp target map(a[0:1])\n  *a *= 2;\n}\n";
    let compile = "perfsite collect -- $CC -fopenmp -nogpulib -O2 --offload-arch=gfx90a -fPIC k.c";
    let linking = "-shared -nostdlib -o libk.so -Xoffload-linker --unresolved-symbols=ignore-all";
    for (rest, is_linked) in [("-c -o k.o", false), (linking, true)] {
        let project = Project::new();
        succeed(project.write("k.c", source), "clang-22", &format!("{compile} {rest}"));
        let export = project.export(&["--strict"]);
        let kernel = export.one("routines", json!({ "kind": "kernel", "target": "gfx90a" }));
        assert_eq!(kernel["metrics"]["NumVGPR"].is_object(), is_linked, "{kernel}");
    }
}

#[test]
#[ignore = "needs GCC"]
fn a_copy_of_a_build_has_its_own_sources() {
    let project = Project::new();
    let commands =
        "mkdir -p first/src; mv carry.c first; cd first; echo '#include <carry.c>' > src/a.c
        perfsite collect -- sh -c \"cd src; $CC -O3 -I$PWD -c a.c\"
        cd ..; cp -r first/. .; echo 'edited' > first/carry.c; mv first ..";
    succeed(project.write("carry.c", CARRY), "gcc", commands);
    let export = project.export(&["--strict"]);
    assert_eq!(export.one("sources", json!({ "path": "carry.c" }))["found"], true);
    project.build(&[]);
    assert!(!project.publishes("first/carry.c"));
}

#[test]
#[ignore = "needs GCC"]
fn the_way_to_a_project_through_a_link_is_not_published() {
    for collect in ["perfsite collect -- $CC", "$CC -g -fsave-optimization-record"] {
        let project = Project::new();
        let commands = format!(
            "ln -sfn \"$PWD\" ../shortcut; cd ../shortcut; {collect} -O3 -c $PWD/carry.c; perfsite build"
        );
        succeed(project.write("carry.c", CARRY), "gcc", &commands);
        assert!(project.publishes("Analyzing loop at") && !project.publishes("shortcut/"));
    }
}

#[test]
#[ignore = "needs GCC"]
fn a_link_inside_the_project_gives_no_file_the_source_of_another() {
    for (link, linked) in [("../lib/a.c", "app/a.c"), ("../lib", "app/lib/a.c")] {
        let project = Project::new();
        let other = |name| CARRY.replace("carry", name);
        project.write("lib/a.c", CARRY).write("app/b.c", other("wanted"));
        project.write("b.c", other("unwanted")).write("lib/b.c", other("unwanted"));
        let commands =
            format!("ln -s {link} app; perfsite collect -- $CC -O3 -c $PWD/{linked} $PWD/app/b.c");
        succeed(&project, "gcc", &commands);
        assert_eq!(project.export(&[]).routine("wanted")["file"], "app/b.c", "{link}");
    }
}

#[test]
#[ignore = "needs clang-22"]
fn a_compiled_module_is_not_published_as_a_source() {
    let project = Project::new();
    project.write("m.cppm", format!("export module m;\nexport {CARRY}"));
    let compile = "$CC -std=c++20 -O2";
    let commands = format!(
        "perfsite collect -- sh -c \"{compile} --precompile m.cppm -o m.pcm; {compile} -c m.pcm -o m.o\""
    );
    succeed(&project, "clang++-22", &commands);
    let export = project.export(&[]);
    assert_eq!(export.one("sources", json!({ "path": "m.pcm" }))["found"], false);
    assert!(export.all("routines").iter().any(|it| it["name"] == "carry"));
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
    clean.one("routines", json!({ "name": "first", "target": "sm_80", "file": "a.cu", "line": 2 }));
    succeed(&project, "nvcc", "rm b.o; perfsite collect -- make");
    assert_eq!(project.export(&[]), clean);
    assert_contains(
        project.write("b.cu", "").export(&[]).0["problems"].to_string(),
        "b.cu was edited",
    );
    succeed(&project, "nvcc", "rm b.o; perfsite collect -- make");
    assert_eq!(kernels(), 2);
    succeed(
        &project,
        "nvcc",
        "perfsite collect -- $CC -arch=sm_80 -G -Werror all-warnings -c a.cu",
    );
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

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn gccs_verdicts_have_the_places_that_full_debug_information_gives() {
    let source = "int wait(int *);
void drain(int *busy) {
  while (*busy != 0) {
    wait(busy);
  }
}
int find(int *a, int n) {
  for (int i = 0; i < n; i++) {
    if (a[i] == 7)
      return i;
  }
  return -1;
}
";
    let places = |flags: &str| {
        let project = Project::new();
        succeed(
            project.write("a.c", source),
            "gcc",
            &format!("perfsite collect -- gcc -O3 {flags} -c a.c"),
        );
        let export = project.export(&[]);
        let found = export.matching("findings", json!({ "rule": "loop-not-vectorized" }));
        found.iter().map(|it| json!([it["line"], it["column"]])).collect::<Vec<_>>()
    };
    assert_eq!(places(""), places("-g"));
    assert_ne!(places(""), places("-g1"));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn gccs_selective_scheduler_gets_no_flag_that_it_warns_of() {
    let build =
        "perfsite collect -- gcc -O2 -fselective-scheduling2 -Werror -c src/carry.c src/main.c";
    let project = c_project();
    succeed(&project, "gcc", build);
    project
        .export(&[])
        .one("findings", json!({ "rule": "loop-not-vectorized", "file": "src/carry.c" }));
}
