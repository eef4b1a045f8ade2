//! `perfsite try` on the whole build. Each recipe is followed without perfsite, and valgrind counts its gain.

#![cfg(target_os = "linux")]

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::guide_steps::{shell, succeed};
use crate::project::{Project, assert_contains};
use crate::trials::trials;

const COUNTED: &str = "--measure instructions";
const ONLY_LTO: &str = "--measure instructions --skip pgo,o3,cpu,allocator,edits";

/// Only LTO can inline `scramble`, and only a profile tells which function `chosen` leads to.
const MAIN: &str = r#"#include <stdio.h>
#include <stdlib.h>
unsigned scramble(unsigned);
static unsigned add(unsigned x) { return x + 3; }
unsigned (*volatile chosen)(unsigned) = add;
int main(int count, char **words) {
  unsigned sum = 0, (*step)(unsigned) = chosen;
  for (int i = atoi(words[1]); i > 0; i--) sum = scramble(sum);
  for (int i = atoi(words[1]); i > 0; i--) sum = step(step(step(sum)));
  printf("%u\n", sum);
}
"#;
const OTHER: &str = "unsigned scramble(unsigned x) { return x * 5 ^ 1; }\n";

fn in_c(compiler: &str) -> Project {
    let project = Project::new();
    let makefile =
        format!("CC = {compiler}\nCFLAGS = -O2 -Werror\napp: main.o other.o\n\t$(CC) $^ -o $@\n");
    let lists = "cmake_minimum_required(VERSION 3.20)\nproject(app C)\nadd_executable(app main.c other.c)\n";
    project.write("main.c", MAIN).write("other.c", OTHER);
    project.write("Makefile", makefile).write("CMakeLists.txt", lists);
    project
}

fn instructions(project: &Project, workload: &str) -> f64 {
    let count = "valgrind -q --tool=cachegrind --cache-sim=no --cachegrind-out-file=../counted";
    succeed(project, &workload.replacen('@', count, 1));
    let counted = project.read("../counted");
    counted.lines().find_map(|line| line.strip_prefix("summary:")).unwrap().trim().parse().unwrap()
}

/// Does what a gain's recipe says, and checks that this gives the gain.
#[track_caller]
fn follow(project: &Project, gain: &Value, build: &str, workload: &str, training: &str) {
    succeed(project, build);
    let before = instructions(project, &format!("@ {workload}"));
    let (mut rebuild, mut setting) = (format!("touch -c *.c *.f90; {build}"), "");
    let parts: Vec<&str> = gain["recipe"].as_str().unwrap().split("```").collect();
    for step in parts.chunks_exact(2) {
        let (prose, code) = (step[0], step[1].split_once('\n').unwrap().1);
        match prose.split('`').nth(1) {
            Some(file @ ("Makefile" | "Cargo.toml")) => {
                _ = project.write(file, project.read(file) + code)
            }
            Some(file @ "CMakeLists.txt") => {
                project.write(
                    file,
                    project.read(file).replacen("add_exe", &format!("{code}add_exe"), 1),
                );
            }
            Some(file) => _ = project.write(file, code),
            None => setting = code,
        }
        if prose.contains("pgo.sh") {
            rebuild = format!("sh pgo.sh '{build}' '{training}'");
        }
    }
    succeed(project, &rebuild);
    // Outside Cargo, a later plain build keeps the gain.
    if !build.starts_with("cargo") {
        succeed(project, &format!("touch -c *.c *.f90 CMakeLists.txt; {build}"));
    }
    let change = instructions(project, &format!("{setting}@ {workload}")) / before - 1.0;
    assert!((change - gain["change"].as_f64().unwrap()).abs() < 0.01, "{change}: {gain:#}");
}

fn remedies(trials: &[Value]) -> Vec<&str> {
    trials.iter().map(|trial| trial["remedy"].as_str().unwrap()).collect()
}

#[test]
#[ignore = "needs clang-22, its profile library, llvm-22, GCC, make, cmake and valgrind"]
fn the_best_combination_has_a_recipe_that_gives_its_gain() {
    let cmake = "cmake -S . -B out -DCMAKE_C_COMPILER=clang-22 -DCMAKE_BUILD_TYPE=Release && cmake --build out";
    for (compiler, build, program) in [("gcc", "make", "./app"), ("clang-22", cmake, "out/app")] {
        let (project, training) = (in_c(compiler), format!("{program} 50000"));
        let rest = format!("{COUNTED} --skip cpu,edits --train '{training}' -- {program} 1000000");
        let trials = trials(&project, build, &rest);
        let best = &trials[0];
        let together = "The gains together: Use profile-guided optimization (PGO); Build everything with `-flto`";
        assert_eq!(
            json!([best["remedy"], best["rule"], best["upper_estimate"]]),
            json!([together, null, false]),
            "{trials:#?}"
        );
        // CMake's release build has -O3 already.
        assert_eq!(remedies(&trials).contains(&"Build everything with `-O3`"), build == "make");

        assert!(
            best["by_time"]["interval"].is_array() && trials[1]["by_time"].is_null(),
            "{best:#}"
        );
        let [size, memory, time] =
            ["size_bytes", "peak_bytes", "build_ns"].map(|it| &best["price"][it]);
        assert!(
            [size, memory, time]
                .iter()
                .all(|pair| pair[0].as_u64() > Some(0) && pair[1].as_u64() > Some(0))
        );
        assert_contains(best["places"].to_string(), "` is now inlined into `main`");

        project.build(&[]);
        assert_contains(
            project.select("index.html", "#gains").concat(),
            "Its price: code and data",
        );
        assert_contains(
            project.select("trials.html", ".trial").concat(),
            "Its time was not measured",
        );
        assert_contains(project.read("site/recipe/1.md"), best["recipe"].as_str().unwrap());
        assert!(!project.publishes("50000") && !project.publishes("/tmp/"));
        follow(&project, best, build, &format!("{program} 1000000"), &training);
    }
}

#[test]
#[ignore = "needs GCC, make and valgrind"]
fn the_script_for_pgo_works_for_a_subfolder_in_a_path_with_a_space() {
    let project = in_c("gcc");
    let rest = format!("{COUNTED} --skip lto,o3,cpu,allocator,edits -- ./app 1000000");
    let trials = trials(&project, "make", &rest);
    let blocks: Vec<&str> = trials[0]["recipe"].as_str().unwrap().split("```").collect();
    let code = |language: &str| blocks.iter().find_map(|it| it.strip_prefix(language)).unwrap();
    project.write("my app/src/Makefile", project.read("Makefile") + code("make\n"));
    project.write("my app/pgo.sh", code("sh\n"));
    succeed(
        &project,
        "make; cp *.c 'my app/src'; cd 'my app'; sh pgo.sh 'make -C src' 'src/app 1000000'",
    );
    let change = instructions(&project, "@ 'my app/src/app' 1000000")
        / instructions(&project, "@ ./app 1000000")
        - 1.0;
    assert!((change - trials[0]["change"].as_f64().unwrap()).abs() < 0.01, "{change}");
}

#[test]
#[ignore = "needs GCC, make, mimalloc and valgrind"]
fn if_the_best_build_is_slower_by_time_the_one_before_it_is_timed() {
    let waits_with_another_allocator = r#"#include <stdlib.h>
        #include <string.h>
        #include <unistd.h>
        __attribute__((constructor)) static void start(void) {
          const char *loaded = getenv("LD_PRELOAD");
          if (loaded && strstr(loaded, "malloc")) usleep(100000);
        }
        void *volatile kept[64];
        __attribute__((noinline)) static void renew(unsigned x) { free(kept[x % 64]); kept[x % 64] = malloc(x % 4000); }
        unsigned scramble(unsigned x) { if (x % 8 == 0) renew(x); return x * 5 + 1; }"#;
    let project = in_c("gcc");
    project.write("other.c", waits_with_another_allocator);
    let trials =
        trials(&project, "make", &format!("{COUNTED} --skip pgo,o3,cpu,edits -- ./app 400000"));
    let of_allocator = trials.iter().find(|it| it["remedy"].to_string().contains("allocator"));
    assert_eq!(of_allocator.unwrap()["outcome"], "inconclusive", "{trials:#?}");
    let of_lto = trials.iter().filter(|it| it["remedy"] == "Build everything with `-flto`");
    let [of_lto] = of_lto.collect::<Vec<_>>()[..] else { panic!("{trials:#?}") };
    assert!(of_lto["by_time"]["interval"].is_array(), "{trials:#?}");
}

#[test]
#[ignore = "needs clang-22 and valgrind"]
fn a_flag_that_promises_is_a_gain_only_if_the_result_depends_on_its_loop() {
    let source = r#"#include <math.h>
#include <stdio.h>
float in[4096], out[4096];
__attribute__((noinline)) void roots(void) {
  for (int i = 0; i < 4096; i++) out[i] = sqrtf(in[i]);
}
int main(void) {
  for (int i = 0; i < 2000; i++) in[i] = i, roots();
  printf("%.0f items\n", SHOWN);
}"#;
    for (shown, outcome) in [("out[1600]", "faster"), ("4096.0", "unchecked")] {
        let project = Project::new();
        project.write("a.c", source.replace("SHOWN", shown));
        let rest = format!("{COUNTED} --skip settings -- ./app");
        let trials = trials(&project, "clang-22 -O2 a.c -o app -lm", &rest);
        let of_flag =
            trials.iter().find(|it| it["remedy"] == "Build everything with `-fno-math-errno`");
        assert_eq!(of_flag.unwrap()["outcome"], outcome, "{trials:#?}");
    }
}

#[test]
#[ignore = "needs llvm-22 and valgrind, and runs cargo"]
fn cargos_recipe_gives_its_gain_and_reaches_the_dependencies() {
    let project = Project::new();
    let package = |name: &str| format!("[package]\nname = '{name}'\nedition = '2024'\n");
    let library = "fn add(x: u32) -> u32 { x.wrapping_add(3) }
        pub fn sum(rounds: u32) -> u32 {
            let step: fn(u32) -> u32 = std::hint::black_box(add);
            (0..rounds).fold(0, |sum, round| step(step(sum)) ^ round)
        }";
    let main = "fn main() { println!(\"{}\", steps::sum(std::env::args().nth(1).unwrap().parse().unwrap())) }";
    let rest = "[dependencies]\nsteps.path = 'steps'\n[workspace]\nexclude = ['steps']\n";
    project.write("Cargo.toml", package("app") + rest);
    project.write("steps/Cargo.toml", package("steps")).write("steps/src/lib.rs", library);
    // The recipe must not hide the project's own flags.
    let guard = "#[cfg(not(own))]\ncompile_error!(\"a flag is missing\");";
    project.write("src/main.rs", format!("#![allow(unexpected_cfgs)]\n{guard}\n{main}"));
    project.write(".cargo/config.toml", "[build]\nrustflags = ['--cfg', 'own']\n");
    succeed(&project, "cargo generate-lockfile");

    let build = "cargo build --release --target-dir target";
    let workload = "cargo run --release --target-dir target 2000000";
    let trials = trials(
        &project,
        build,
        &format!("{COUNTED} --skip lto,codegen-units,cpu,edits -- {workload}"),
    );
    let [guided] = &trials[..] else { panic!("{trials:#?}") };
    assert!(
        guided["change"].as_f64() < Some(-0.2) && guided["upper_estimate"] == true,
        "{guided:#}"
    );
    project.build(&[]);
    let page = project.select("trials.html", "main").concat();
    ["up to ", "upper estimate", "has it already: opt-level = 3"]
        .iter()
        .for_each(|it| assert_contains(&page, it));
    follow(&project, guided, build, "target/release/app 2000000", "target/release/app 2000000");
}

#[test]
#[ignore = "needs gfortran, make and valgrind"]
fn fortran_gets_the_same_settings() {
    let project = Project::new();
    let scale = "subroutine scale(y, n)\n  real :: y(n)\n  y = y * 0.5 + 1\nend subroutine\n";
    let main = "real :: y(4099)\ny = 0\ndo k = 1, 500\n  call scale(y, 4099)\nend do\nprint *, y(7)\nend\n";
    let makefile =
        "FC = gfortran\nFFLAGS = -O2\napp: main.f90 scale.f90\n\t$(FC) $(FFLAGS) $^ -o $@\n";
    project.write("scale.f90", scale).write("main.f90", main).write("Makefile", makefile);
    let trials = trials(&project, "make", &format!("{COUNTED} --skip lto,edits -- ./app"));
    let level = trials.iter().find(|it| it["remedy"] == "Build everything with `-O3`").unwrap();
    assert_eq!(level["outcome"], "faster");
    follow(&project, &trials[0], "make", "./app", "./app");
}

#[test]
#[ignore = "needs GCC, valgrind and libmimalloc2.0"]
fn another_allocator_is_tried_only_where_the_allocator_has_a_part_of_the_run() {
    let rest = format!("{COUNTED} --skip pgo,lto,o3,cpu,edits -- ./app 100000");
    let project = in_c("gcc");
    succeed(&project, &format!("perfsite try --build make {rest}"));
    assert!(!project.read("perfsite.trials.json").contains("mimalloc"));

    let allocating = "#include <stdlib.h>
        void *volatile kept[64];
        unsigned scramble(unsigned x) { free(kept[x % 64]); kept[x % 64] = malloc(x % 4000); return x * 5 + 1; }";
    std::fs::remove_file(project.path("perfsite.trials.json")).unwrap();
    let trials = trials(project.write("other.c", allocating), "make", &rest);
    assert_contains(remedies(&trials)[0], "Run with the allocator");
    follow(&project, &trials[0], "make", "./app 100000", "");
}

#[test]
#[ignore = "needs clang-22, its profile library, llvm-22 and valgrind"]
fn what_pgo_inlined_is_tried_as_an_edit() {
    let cases: String = (0..60)
        .map(|it| format!("if (x == {it} * 77777u + 9) printf(\"%u {it}\", x);\n"))
        .collect();
    let source = format!(
        "#include <stdio.h>\nunsigned step(unsigned x) {{\nif (x % 77777 == 9 && x < 9) {{\n{cases}}}
        for (unsigned i = 0; i < x && x < 2; i++) {{\n{}}}\nreturn x * 5 + 1;\n}}
        int main(int one, char **words) {{
          unsigned sum = 1 + one;
          for (int i = 0; i < 1000000; i++) sum = step(sum) | 2;
          printf(\"%u\\n\", sum);
        }}",
        "putchar(x + i);\n".repeat(20)
    );
    let project = Project::new();
    let rest = format!("{COUNTED} --skip lto,o3,cpu -- ./app");
    let trials = trials(project.write("a.c", source), "clang-22 -O2 a.c -o app", &rest);
    let edit =
        trials.iter().find(|it| it["remedy"].as_str().unwrap().starts_with("Force `step` inline"));
    assert_eq!(edit.unwrap()["outcome"], "faster", "{trials:#?}");
}

#[test]
#[ignore = "needs GCC, make and valgrind"]
fn a_gain_is_stale_once_it_is_taken_or_its_code_is_rewritten_and_then_goes() {
    let project = in_c("gcc");
    let rest = format!("{ONLY_LTO} -- ./app 100000");
    let is_stale = || project.export(&[]).all("trials")[0]["stale"] == true;
    assert_eq!(trials(&project, "make", &rest)[0]["outcome"], "faster");
    succeed(&project, "perfsite collect -- make");
    assert!(!is_stale());
    for file in ["other.c", "Makefile"] {
        let text = project.read(file);
        project.write(file, format!("\n{text}"));
        assert!(is_stale(), "{file}");
        project.write(file, text);
    }
    succeed(&project, "perfsite collect -- make -B CFLAGS='-O2 -flto'");
    project.build(&[]);
    assert!(is_stale() && !project.path("site/recipe").exists());

    succeed(&project, &format!("perfsite try --build \"make CFLAGS='-O2 -flto'\" {rest}"));
    assert_contains(
        project.read("perfsite.trials.json"),
        "the build has it already: link-time optimization",
    );
    assert_eq!(project.export(&[]).0["trials"], json!([]));
}

#[test]
#[ignore = "needs clang-22 and valgrind"]
fn a_missing_tool_is_named_with_its_package() {
    let project = in_c("clang-22");
    project
        .write("../bin/llvm-profdata-22", "#!/bin/sh\nexit 1")
        .write("../bin/llvm-profdata", "#!/bin/sh\necho LLVM version 14.0.6");
    project.write("../bin/clang", "#!/bin/sh\nexit 1");
    let command = "perfsite try --skip lto,o3,cpu,edits --build make -- ./app 100000";
    let output = shell(
        &project,
        &format!("chmod +x ../bin/*; PATH=$(realpath ../bin):$PATH {command}"),
        &[],
    );
    assert_contains(String::from_utf8_lossy(&output.stdout), "Install Debian's llvm-22");
}

#[test]
#[ignore = "needs GCC, make and valgrind"]
fn the_time_runs_out_with_the_best_so_far() {
    let project = in_c("gcc");
    // The build with records comes after the trial of LTO, and is made to hang.
    let build = "make && if ls | grep -q opt-record; then sleep 600; fi";
    let trials = trials(&project, build, &format!("{ONLY_LTO} --minutes 0.6 -- ./app 100000"));
    assert_eq!(trials[0]["outcome"], "faster");
    assert_contains(project.read("perfsite.trials.json"), "The time ran out before all was tried");
}

#[test]
#[ignore = "needs GCC, make and valgrind"]
fn without_a_gain_the_trials_get_all_the_time_and_a_slow_build_is_named() {
    let project = in_c("gcc");
    // The first build takes over a fifth of the time, and the trial's never ends.
    let build = "make && if mkdir $OUTSIDE/built; then sleep 4; else sleep 600; fi";
    let command = format!(
        "export OUTSIDE=$(realpath ../outside)
        perfsite try --allow-write $OUTSIDE --minutes 0.3 --build '{build}' {ONLY_LTO} -- ./app 100"
    );
    let started = Instant::now();
    let output = shell(&project, &command, &[]);

    assert!(started.elapsed() >= Duration::from_secs(18));
    assert_contains(String::from_utf8_lossy(&output.stderr), "before the first result");
    assert_contains(project.read("perfsite.trials.json"), "The time ran out");
}

#[test]
#[ignore = "needs GCC, make and valgrind"]
fn a_makefile_that_names_its_compiler_gets_no_variable_and_a_bad_training_is_refused() {
    let project = in_c("gcc");
    project.write("Makefile", "app: main.c other.c\n\tgcc -O2 $^ -o $@\n");
    let rest = format!("{ONLY_LTO} -- ./app 100000");
    assert_contains(
        trials(&project, "make", &rest)[0]["recipe"].to_string(),
        "every command that compiles",
    );

    let output = shell(&project, &format!("perfsite try --build make --train ./ap {rest}"), &[]);
    assert_eq!(output.status.code(), Some(2));
    assert_contains(String::from_utf8_lossy(&output.stderr), "--train ended with");
}

#[test]
#[ignore = "needs valgrind, and runs cargo"]
fn a_profile_of_cargos_and_a_variable_of_flags_get_their_own_recipes() {
    let project = Project::new();
    let manifest = "[package]\nname = 'app'\nedition = '2024'\n[workspace]\n\
        [profile.my-dist]\ninherits = 'release'\nopt-level = 1\n";
    let main = "fn main() {
        let values = std::hint::black_box(vec![3u32; 4096]);
        let total = |_| std::hint::black_box(&values).iter().fold(0u32, |sum, it| sum ^ (it * 7));
        println!(\"{}\", (0..2000).map(total).fold(0, u32::wrapping_add));
    }";
    project.write("Cargo.toml", manifest).write("src/main.rs", main);
    succeed(&project, "cargo generate-lockfile");
    let build = "RUSTFLAGS='--cfg own' cargo build --profile my-dist --target-dir target";
    let skipped = "--skip pgo,lto,codegen-units,allocator,edits";
    let trials = trials(&project, build, &format!("{COUNTED} {skipped} -- target/my-dist/app"));
    let recipe = trials[0]["recipe"].as_str().unwrap();
    assert_contains(recipe, "[profile.my-dist]\nopt-level = 3");
    assert_eq!(recipe.contains("RUSTFLAGS"), recipe.contains("target-cpu"), "{recipe}");
}

#[test]
#[ignore = "needs GCC, make and valgrind"]
fn a_shared_library_gains_from_calling_its_own_functions_directly() {
    let library = "unsigned scramble(unsigned x) { return x * 5 ^ 1; }
unsigned churn(unsigned x, int n) {\n  while (n-- > 0) x = scramble(x);\n  return x;\n}\n";
    let main = "#include <stdio.h>\nunsigned churn(unsigned, int);
int main() { printf(\"%u\\n\", churn(1, 1000000)); }\n";
    let makefile = "CC = gcc\napp: main.c libchurn.so\n\t$(CC) -O2 $^ '-Wl,-rpath,$$ORIGIN' -o $@
libchurn.so: churn.c\n\t$(CC) -O2 -fPIC -shared $^ -o $@\n";
    let project = Project::new();
    project.write("churn.c", library).write("main.c", main).write("Makefile", makefile);
    let trials =
        trials(&project, "make", &format!("{COUNTED} --skip pgo,lto,o3,cpu,edits -- ./app"));
    assert_eq!(remedies(&trials), ["Build everything with `-fno-semantic-interposition`"]);
    assert!(trials[0]["change"].as_f64().unwrap() < -0.3, "{trials:#?}");

    succeed(&project, "perfsite collect -- make");
    let export = project.export(&[]);
    let call = export.one("findings", json!({ "rule": "call-not-inlined" }));
    assert_contains(call["message"].to_string(), "may be replaced by another definition");
    follow(&project, &trials[0], "make", "./app", "");
}
