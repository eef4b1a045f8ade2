//! `perfsite try` with the user's own patch, and with workloads as people have them.

#![cfg(target_os = "linux")]

use serde_json::json;

use crate::guide_steps::{shell, succeed};
use crate::project::{Project, assert_contains};
use crate::trials::{BUILD, INSTRUCTIONS, SUM, summing, trials};

#[test]
#[ignore = "needs clang-22, valgrind and git"]
fn a_patch_of_the_users_is_measured_and_checked() {
    // Only the first 3,000 values are ever set.
    for (old, new, outcome) in [
        ("4095 + count", "2999 + count", "faster"),
        ("4095 + count", "999 + count", "changed-output"),
        ("%.0f", "%.1f", "changed-output"),
        ("float sum = 0;\n  for (int i", "for (int i", "failed"),
    ] {
        let project = summing("");
        project.write("../edited.c", project.read("a.c").replace(old, new));
        succeed(&project, "diff -u a.c ../edited.c > ../mine.patch || true");
        let rest = "--measure instructions --patch ../mine.patch -- ./app";
        let [trial] = trials(&project, BUILD, rest).try_into().unwrap();
        assert_eq!(
            json!([trial["remedy"], trial["outcome"]]),
            json!(["Your patch `mine.patch`", outcome])
        );
        if outcome == "faster" {
            let expected = 3000.0 / 4096.0 - 1.0;
            assert!((trial["change"].as_f64().unwrap() - expected).abs() < 0.01, "{trial:#}");
            assert_eq!(trial["places"][0]["routine"], "total");
            project.build(&[]);
            succeed(&project, "git init -q; git apply site/patch/1.patch; cmp a.c ../edited.c");
        }
    }
}

/// A project whose `../mine.patch` makes `total` faster, with whatever else `edits` do to a checkout.
fn with_patch(edits: &str) -> Project {
    let project = Project::new();
    project.write("a.c", TOTAL).write(".env", "KEY=private\nLEVEL=1\n");
    succeed(
        &project,
        &format!(
            "git init -q; git add .; sed -i 's/i < count/i < 3000/' a.c; {edits}
            git diff --output=../mine.patch; git checkout -q ."
        ),
    );
    project
}

/// `total` needs only the first 3,000 values.
const TOTAL: &str = r#"#include <stdio.h>
unsigned values[9000];
__attribute__((noipa)) unsigned total(int count) {
  unsigned sum = 0;
  for (int i = 0; i < count; i++) sum += values[i];
  return sum;
}
int main(void) {
  unsigned sum = 0;
  for (int i = 0; i < 3000; i++) values[i] = i, sum += total(9000);
  printf("%u\n", sum);
}
"#;
const WITH_PATCH: &str = "--measure instructions --patch ../mine.patch --";

#[test]
#[ignore = "needs GCC, valgrind and git"]
fn a_patch_may_add_a_script_and_publishes_no_hidden_file() {
    let script = "printf '#!/bin/sh\\n' > new.sh; chmod +x new.sh; git add -N new.sh";
    let project = with_patch(&format!("sed -i s/LEVEL=1/LEVEL=2/ .env; {script}"));
    succeed(&project, "rm -f new.sh");
    let build = "if [ -e new.sh ]; then ./new.sh; fi && gcc -O1 a.c -o app";
    assert_eq!(trials(&project, build, &format!("{WITH_PATCH} ./app"))[0]["outcome"], "faster");
    project.build(&[]);
    assert!(project.publishes("new.sh") && !project.publishes("KEY=private"));
}

#[test]
#[ignore = "needs GCC, valgrind, git and gzip"]
fn a_workload_that_refuses_linked_files_gets_copies() {
    let rest = format!("{WITH_PATCH} sh -c './app; gzip -nk a.txt'");
    let project = with_patch("true");
    project.write("a.txt", "some text");
    let trials = trials(&project, "gcc -O1 a.c -o app", &rest);
    assert_eq!(trials[0]["outcome"], "faster", "{trials:#?}");
}

#[test]
fn a_patch_that_does_not_fit_is_refused_before_any_build() {
    let project = summing("");
    project.write("mine.patch", "--- a/a.c\n+++ b/a.c\n@@ -1 +1 @@\n-no such line\n+other\n");
    let run = project.run(&["try", "--patch", "mine.patch", "--build", "false", "--", "./app"]);
    assert_eq!(run.status, 2);
    assert_contains(run.stderr, "cannot use the patch mine.patch: it does not fit a.c");
}

#[test]
#[ignore = "needs clang-22, GCC and valgrind"]
fn a_stripped_program_gets_its_edits() {
    for build in [
        format!("{BUILD} -s"),
        format!("{BUILD} && strip app"),
        "clang-22 -O2 -c a.c && gcc -s a.o -o app".into(),
    ] {
        let trials = trials(&summing(""), &build, &format!("{INSTRUCTIONS} -- ./app"));
        assert_eq!([&trials[0]["routine"], &trials[0]["outcome"]], ["total", "faster"], "{build}");
    }
}

#[test]
#[ignore = "needs clang-22, libomp-22-dev and valgrind"]
fn a_loop_under_openmp_gets_its_pragma() {
    let project = Project::new();
    let parallel = "#pragma omp parallel for reduction(+:sum) num_threads(1)\n  for (int i";
    project.write("a.c", SUM.replace("EFFECT", "").replace("  for (int i", parallel));
    let trials =
        trials(&project, "clang-22 -O2 -fopenmp a.c -o app", &format!("{INSTRUCTIONS} -- ./app"));
    assert_eq!(trials[0]["outcome"], "faster", "{trials:#?}");
}

#[test]
#[ignore = "needs clang-22 and valgrind"]
fn a_file_that_is_not_utf_8_is_tried_and_gets_no_patch_to_apply() {
    let project = summing("");
    let latin = project.read("a.c").replace("(int count) {", "(int count) { // ?");
    project.write(
        "a.c",
        latin.bytes().map(|byte| if byte == b'?' { 0xf6 } else { byte }).collect::<Vec<_>>(),
    );
    let [trial] = trials(&project, BUILD, &format!("{INSTRUCTIONS} -- ./app")).try_into().unwrap();
    assert_eq!(trial["outcome"], "faster");
    project.build(&[]);
    assert!(project.publishes("is not UTF-8") && !project.path("site/patch").exists());
}

#[test]
#[ignore = "needs g++ and libbenchmark-dev"]
fn a_benchmark_that_runs_for_a_fixed_time_is_judged_by_what_it_prints() {
    let source = |steps: u32| {
        format!(
            "#include <benchmark/benchmark.h>
            void count(benchmark::State &state) {{
              for (auto _ : state) for (int i = 0; i < {steps}; i++) benchmark::DoNotOptimize(i);
            }}
            BENCHMARK(count);\nBENCHMARK_MAIN();\n"
        )
    };
    let project = Project::new();
    project.write("a.cpp", source(20_000)).write("../edited.cpp", source(1_000));
    succeed(&project, "diff -u a.cpp ../edited.cpp > ../mine.patch || true");
    let rest = "--measure instructions --verify true --patch ../mine.patch -- ./app";
    let [trial] = trials(&project, "g++ -O2 a.cpp -lbenchmark -o app", rest).try_into().unwrap();
    assert_eq!([&trial["measure"], &trial["outcome"]], ["time", "faster"], "{trial:#}");
    assert!(trial["change"].as_f64() < Some(-0.5), "{trial:#}");
}

#[test]
#[ignore = "needs clang-22 and valgrind"]
fn data_is_linked_into_each_trial_and_one_that_writes_it_spoils_no_other() {
    let project = summing("");
    project.write("data", "as it was\n");
    // The first build has a copy of its own. Each later one checks the file, and then writes it.
    let check = "stat -c %h data >> \\$LINKS; grep -q was data; [ \\$(wc -l < \\$LINKS) != 2 ] || echo spoilt > data";
    let commands = format!(
        "mkdir ../out; export LINKS=$(realpath ../out)/links
        perfsite try {INSTRUCTIONS} --allow-write ../out --build \"set -e; {BUILD}; {check}\" -- ./app"
    );
    let output = shell(&project, &commands, &[]);
    assert!(output.status.success(), "{output:?}");
    assert_eq!(project.export(&[]).all("trials")[0]["outcome"], "faster");
    assert_eq!(project.read("../out/links").lines().take(3).collect::<Vec<_>>(), ["1", "2", "1"]);
    assert_eq!(project.read("data"), "as it was\n");
}

#[test]
fn an_installed_library_is_named_and_the_builds_own_shows_the_line_that_differs() {
    let project = Project::new();
    let main = "#include <stdio.h>\nint answer(void);\nint main(void) { printf(\"is %d\\n\", answer()); }\n";
    project.write("main.c", main).write("answer.c", "int answer(void) { return 42; }\n");
    project.write("../edited.c", "int answer(void) { return 43; }\n");
    let said = |libraries: &str| {
        let commands = format!(
            "mkdir -p ../lib; cc -shared answer.c -o ../lib/libanswer.so
            diff -u answer.c ../edited.c > ../mine.patch || true
            LD_LIBRARY_PATH={libraries} perfsite try --patch ../mine.patch --minutes 0.2 \
              --build 'cc -O2 -shared answer.c -o libanswer.so; cc main.c -L. -lanswer -o app' -- ./app 2>&1"
        );
        String::from_utf8(shell(&project, &commands, &[]).stdout).unwrap()
    };
    assert_contains(said("$(realpath ../lib)"), "loads an installed libanswer.so");

    let with_its_own = said(".");
    assert!(!with_its_own.contains("installed"), "{with_its_own}");
    assert_contains(&with_its_own, "unchanged: is 42\n    changed:   is 43");
    assert!(!project.read("perfsite.trials.json").contains("is 43"));
}

#[test]
#[ignore = "needs valgrind"]
fn fewer_instructions_in_more_time_are_no_gain() {
    let program = |rounds: u32, pause: u32| {
        format!(
            "#include <stdio.h>\n#include <unistd.h>\nint main(void) {{\n  for (volatile int i = 0; i < {rounds}; i++) {{}}\n  usleep({pause});\n  puts(\"sum 42\");\n}}\n"
        )
    };
    let project = Project::new();
    project.write("a.c", program(1_000_000, 0)).write("../edited.c", program(1000, 100_000));
    succeed(&project, "diff -u a.c ../edited.c > ../mine.patch || true");
    let rest = "--measure instructions --patch ../mine.patch -- ./app";
    let [trial] = trials(&project, "cc -O2 a.c -o app", rest).try_into().unwrap();
    assert_eq!(trial["outcome"], "inconclusive");
    assert_contains(trial.to_string(), "fewer instructions, but takes");
}
