//! `perfsite try` with real compilers, and the report of its trials.

#![cfg(target_os = "linux")]

use serde_json::{Value, json};

use crate::guide_steps::{shell, succeed};
use crate::project::{Project, assert_contains, files, message, missed_loop, record};

/// clang's remedy for this sum adds a line above `MOVED`, which `EFFECT` may then act on.
pub const SUM: &str = r#"#include <stdio.h>
float values[4096];
float total(int count) {
  float sum = 0;
  for (int i = 0; i < count; i++)
    sum += values[i];
  return sum;
}
enum { MOVED = __LINE__ != 9 };
volatile int sink;
float (*volatile through)(int) = total;
int main(int count, char **words) {
  float sum = 0;
  for (int round = 0; round < 3000; round++) {
    values[round] = 1;
    sum += through(4095 + count);
  }
  printf("%.0f\n", sum);
  EFFECT;
}
"#;
pub const BUILD: &str = "clang-22 -O2 -c a.c && clang-22 a.o -o app";
/// These tests are about the edits. `trial_settings.rs` has those of the whole build.
pub const INSTRUCTIONS: &str = "--measure instructions --skip settings";

pub fn summing(effect: &str) -> Project {
    let project = Project::new();
    project.write("a.c", SUM.replace("EFFECT", effect));
    project
}

/// Also checks that nothing but the file of trials was written, and that the copy is gone.
#[track_caller]
pub fn trials(project: &Project, build: &str, rest: &str) -> Vec<Value> {
    let before = files(&project.path(""));
    let commands = format!(
        "mkdir -p ../tmp; TMPDIR=$(realpath ../tmp) perfsite try --build \"{build}\" {rest}; rmdir ../tmp"
    );
    succeed(project, &commands);
    let mut after = files(&project.path(""));
    after.remove(std::path::Path::new("perfsite.trials.json")).unwrap();
    assert!(after == before, "the project was touched");
    project.export(&["perfsite.trials.json"]).all("trials").to_vec()
}

#[track_caller]
pub fn only_trial(effect: &str, flags: &str) -> Value {
    let [trial] = trials(&summing(effect), BUILD, &format!("{flags} -- ./app")).try_into().unwrap();
    trial
}

#[test]
#[ignore = "needs clang-22, valgrind and git"]
fn a_gain_leads_fix_first_with_a_patch_that_applies() {
    let project = summing("");
    let [trial] = trials(&project, BUILD, &format!("{INSTRUCTIONS} -- ./app")).try_into().unwrap();
    assert_eq!(
        json!([trial["rule"], trial["routine"], trial["file"], trial["line"], trial["outcome"]]),
        json!(["loop-not-vectorized", "total", "a.c", 5, "faster"])
    );
    assert!(trial["change"].as_f64().unwrap() < -0.4, "{trial}");

    succeed(&project, &format!("perfsite collect -- sh -c '{BUILD}'"));
    project.build(&[]);
    let first = &project.select("index.html", ".finding")[0];
    assert_contains(first, "% fewer instructions");
    assert_contains(first, "+  #pragma clang loop vectorize(enable)");
    assert!(!project.select("trials.html", "main").concat().contains("faster"));
    succeed(&project, "cp site/patch/1.patch ..");
    project.build(&["--no-source"]);
    assert!(!project.publishes("values[4096]") && project.publishes("fewer instructions"));

    succeed(&project, "git init -q; git apply ../1.patch");
    assert_contains(project.read("a.c"), "  #pragma clang loop vectorize(enable)\n  for");
    assert_eq!(project.export(&[]).all("trials")[0]["stale"], true);
}

#[test]
#[ignore = "needs clang-22 and valgrind"]
fn a_loss_a_changed_output_and_a_failed_build_are_no_gains() {
    for (effect, outcome) in [
        ("for (int i = 0; i < MOVED * 30000000; i++) sink = i", "slower"),
        (r#"printf("%d\n", MOVED)"#, "changed-output"),
        ("return MOVED", "changed-output"),
        ("_Static_assert(!MOVED, \"moved\")", "failed"),
        ("while (MOVED) sink = 1", "failed"),
    ] {
        let trial = only_trial(effect, INSTRUCTIONS);
        assert_eq!(trial["outcome"], outcome, "{effect}: {trial}");
        assert_eq!(
            trial["change"].as_f64().map(|it| it > 0.0),
            (outcome == "slower").then_some(true)
        );
    }
}

#[test]
#[ignore = "needs clang-22, and perf or valgrind"]
fn time_has_an_interval_and_output_that_varies_is_said() {
    let project = summing(r#"int getpid(); printf("%d\n", getpid())"#);
    let [trial] = trials(&project, BUILD, "--skip settings -- ./app").try_into().unwrap();
    // Whether it is a gain depends on the machine.
    assert!(
        ["unchecked", "same", "inconclusive"].contains(&trial["outcome"].as_str().unwrap()),
        "{trial}"
    );
    let ordered = [&trial["interval"][0], &trial["change"], &trial["interval"][1]];
    assert!(ordered.map(|it| it.as_f64().unwrap()).is_sorted(), "{trial}");
    project.build(&[]);
    assert_contains(
        project.select("trials.html", ".notice").concat(),
        "varies by itself, first in line 2 of its standard output",
    );
}

const TWO_FAULTS: &str = r#"#include <math.h>
#include <stdio.h>
float in[4096], out[4096];
int levels[4096];
__attribute__((noinline)) static int curve(int v) { return v * 3 + 1; }
void tone(int count) {
  for (int i = 0; i < count; i++) levels[i] = curve(levels[i]) & 255;
}
void roots(int count) {
  for (int i = 0; i < count; i++) out[i] = sqrtf(in[i]);
}
void (*volatile steps[])(int) = {tone, roots};
int main(int count, char **words) {
  for (int round = 0; round < 400; round++) in[round] = round, steps[round % 2](4095 + count);
  printf("%d %f\n", levels[7], out[9]);
}
"#;

#[test]
#[ignore = "needs clang-22, cmake, make and valgrind"]
fn a_configured_build_and_absolute_paths_stay_apart_and_gains_are_tried_together() {
    let project = Project::new();
    let lists = "cmake_minimum_required(VERSION 3.20)\nproject(a C)\nadd_executable(app a.c)\ntarget_link_libraries(app m)\n";
    project.write("a.c", TWO_FAULTS).write("CMakeLists.txt", lists);
    succeed(
        &project,
        "CC=clang-22 cmake -S . -B build -DCMAKE_BUILD_TYPE=Release; cmake --build build",
    );
    let trials =
        trials(&project, "cmake --build $PWD/build", &format!("{INSTRUCTIONS} -- $PWD/build/app"));
    let remedies = trials
        .iter()
        .map(|it| json!([it["outcome"], it["patch"].is_string(), it["rule"].is_null()]));
    assert_eq!(
        remedies.collect::<Value>(),
        json!([["faster", true, true], ["faster", true, false], ["faster", false, false]]),
        "{trials:#?}"
    );
    // The two gains are in different functions, so they add up.
    let [both, inlined, flagged] = [0, 1, 2].map(|index| trials[index]["change"].as_f64().unwrap());
    assert!((both - inlined - flagged).abs() < 0.01, "{trials:#?}");
}

#[test]
#[ignore = "needs gcc and valgrind"]
fn gcc_takes_a_flag_and_never_its_optimize_attribute() {
    let project = Project::new();
    project.write("a.c", TWO_FAULTS.replace("__attribute__((noinline)) ", ""));
    let build = "gcc -O2 -Wall -Werror -c a.c && gcc a.o -o app -lm";
    let trials = trials(&project, build, "--measure instructions --skip pgo,lto,cpu -- ./app");
    let level = trials.iter().find(|it| it["remedy"] == "Build everything with `-O3`").unwrap();
    assert_eq!(level["outcome"], "faster");
    assert!(!trials.iter().any(|it| it["patch"].to_string().contains("optimize")), "{trials:#?}");
}

#[test]
#[ignore = "needs valgrind, and runs cargo"]
fn rust_gets_its_own_attribute() {
    let project = Project::new();
    project.write("Cargo.toml", "[package]\nname = 'app'\nedition = '2024'\n[workspace]\n").write(
        "src/main.rs",
        "#[inline(never)]\nfn curve(v: u32) -> u32 {\n    v.wrapping_mul(3) + 1\n}\n
        fn main() {
            let mut levels = vec![1; std::hint::black_box(4096)];
            (0..500).for_each(|_| levels.iter_mut().for_each(|level| *level = curve(*level) & 255));
            println!(\"{}\", levels[7]);
        }",
    );
    let build = "CARGO_TARGET_DIR=target cargo build --release";
    let trials = trials(&project, build, &format!("{INSTRUCTIONS} -- target/release/app"));
    assert_eq!(trials[0]["outcome"], "faster", "{trials:#?}");
    assert_contains(
        trials[0]["patch"].as_str().unwrap(),
        "-#[inline(never)]\n+#[inline(always)]\n",
    );
}

#[test]
#[ignore = "needs clang-22 and valgrind"]
fn an_interrupt_keeps_the_finished_trials_and_cleans_up() {
    let project = Project::new();
    project.write("a.c", TWO_FAULTS);
    // Once a trial is stored, the next build waits.
    let commands = format!(
        "mkdir ../tmp; set -m
        TMPDIR=$(realpath ../tmp) perfsite try {INSTRUCTIONS} --build \"{BUILD} -lm; [ ! -e \\$KEPT ] || sleep 500\" -- ./app &
        until [ -e perfsite.trials.json ]; do sleep 0.01; done; touch \"$KEPT\"
        kill -INT $!; wait $! || echo $?; rmdir ../tmp"
    );
    let kept = project.path("").parent().unwrap().join("kept");
    let output = shell(&project, &commands, &[("KEPT", kept.to_str().unwrap())]);
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(0), &b"130\n"[..]), "{output:?}");
    assert_eq!(project.export(&[]).all("trials").len(), 1);
}

#[test]
#[ignore = "needs clang-22 and valgrind"]
fn a_large_callee_is_kept_out_of_a_function_that_spills() {
    let project = Project::new();
    let mixes: String =
        (0..20).map(|it| format!("s[{it}] = s[{it}] * s[{}] + x;\n", (it + 7) % 20)).collect();
    let source = format!(
        "#include <stdio.h>\nstatic inline void\nmix(unsigned *s,\n    unsigned x)\n{{\n{mixes}}}
        int main(int count, char **words) {{
            unsigned s[20] = {{1}}, x = count;
            for (int i = 0; i < 300000; i++) {{\n{mixes} mix(s, x); x += s[3]; }}
            printf(\"%u\\n\", x);
        }}"
    );
    let trials = trials(project.write("a.c", source), BUILD, &format!("{INSTRUCTIONS} -- ./app"));
    let trial = trials.iter().find(|trial| trial["rule"] == "register-spills").unwrap();
    assert_contains(
        trial["patch"].as_str().unwrap(),
        "+__attribute__((noinline, unused)) static void\n",
    );
    assert!(trial["change"].is_number(), "{trial}");
}

#[test]
#[ignore = "needs clang-22 and valgrind"]
fn a_result_is_compared_although_a_timing_shares_its_line() {
    let trial =
        only_trial(r#"int getpid(); printf("%d in %d ms\n", MOVED, getpid())"#, INSTRUCTIONS);
    assert_eq!(trial["outcome"], "changed-output");
}

#[test]
#[ignore = "needs clang-22 and valgrind"]
fn a_build_without_optimization_or_another_program_is_refused() {
    let project = summing("");
    succeed(&project, "clang-22 -O2 -g -gdwarf-4 a.c -o ../installed");
    for (level, workload, why) in
        [(0, "./app", "not optimized"), (2, "../installed", "ran none of the code")]
    {
        let build = BUILD.replace("-O2", &format!("-O{level}"));
        let output = shell(
            &project,
            &format!("perfsite try --measure instructions --build '{build}' -- {workload}"),
            &[],
        );
        assert_contains(String::from_utf8_lossy(&output.stderr), why);
    }
}

#[test]
fn a_build_outside_the_project_is_refused() {
    let project = summing("");
    for build in ["cmake --build ../build", "cc a.c -o /srv/app", "cd /srv && make"] {
        let run = project.run(&["try", "--build", build, "--", "./app"]);
        assert_eq!(run.status, 2);
        assert_contains(run.stderr, "cannot be kept apart");
    }
}

fn stored(trials: &[(u32, &str, f64)]) -> String {
    let trials = trials.iter().map(|(line, outcome, change)| {
        let finding = json!({ "rule": "loop-not-vectorized", "routine": "f", "about": "f: FloatOrder", "places": [["a.c", line, 3]] });
        json!({
            "remedy": "Force `<b>` inline", "condition": "<script>", "patch": "+<script>\n", "measure": "time",
            "outcome": outcome, "change": change, "findings": [finding], "sources": {},
        })
    });
    json!({ "format": "perfsite-trials", "version": 1, "notes": [], "trials": trials.collect::<Value>() }).to_string()
}

#[test]
fn a_gain_moves_its_finding_up_and_a_trial_in_vain_moves_it_down() {
    let project = Project::new();
    let sum = |line: u32| {
        let place = format!("a.c:{line}:3");
        record("Analysis", "loop-vectorize/CantReorderFPOps", &place, "f", &["String: no"])
            + &missed_loop(&place, "f")
    };
    project.write("a.opt.yaml", [1, 2, 3, 4, 5].map(sum).concat());
    let trials =
        [(1, "same", 0.001), (2, "failed", 0.0), (4, "faster", -0.02), (5, "faster", -0.3)];
    let export = project.write("perfsite.trials.json", stored(&trials)).export(&[]);
    let lines = export.all("findings").iter().map(|finding| finding["line"].clone());
    assert_eq!(lines.collect::<Value>(), json!([5, 4, 2, 3, 1]));
    assert_contains(message(&export.all("findings")[0]), "30.0% less time");
    export.one("inputs", json!({ "format": "trials", "records": 4 }));
    project.build(&[]);
    assert_contains(&project.select("trials.html", ".trial")[0], "Force <b> inline");

    let cut = project.read("perfsite.trials.json")[..90].to_owned();
    let export = project.write("perfsite.trials.json", cut).export(&[]);
    export.one("problems", json!({ "path": "perfsite.trials.json", "kind": "damaged" }));
}

#[test]
fn only_a_gain_invites_to_apply_its_patch_and_a_doubt_moves_no_finding() {
    let project = Project::new();
    let loops = [1, 2, 3, 4].map(|line| {
        let place = format!("a.c:{line}:3");
        record("Analysis", "loop-vectorize/CantReorderFPOps", &place, "f", &["String: no"])
            + &missed_loop(&place, "f")
    });
    project.write("a.opt.yaml", loops.concat());
    let trials = [(1, "inconclusive", 0.1), (2, "changed-output", 0.0), (4, "unchecked", -0.5)];
    let export = project.write("perfsite.trials.json", stored(&trials)).export(&[]);
    let lines = export.all("findings").iter().map(|finding| finding["line"].clone());
    assert_eq!(lines.collect::<Value>(), json!([1, 3, 4, 2]));
    project.build(&[]);
    assert!(!project.publishes("git apply</code> on it") && !project.publishes("50.0% less"));
    assert!(!project.path("site/patch").exists());
}

#[test]
fn trials_of_version_1_open_without_the_commands_of_a_failed_build() {
    let project = Project::of("stored/trials-1");
    project.write("perfsite.trials.json", project.read("trials.json"));
    let export = project.export(&[]);
    let outcomes = export.all("trials").iter().map(|it| json!([it["routine"], it["outcome"]]));
    assert_eq!(outcomes.collect::<Value>(), json!([["tone", "faster"], ["total", "failed"]]));
    assert!(export.all("trials").iter().all(|trial| trial["stale"] == false));
    project.build(&[]);
    assert!(project.read("perfsite.trials.json").contains("TOKEN=hunter2"));
    assert!(project.publishes("static assertion failed") && !project.publishes("hunter2"));
}
