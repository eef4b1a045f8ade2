//! `perfsite run`, with real compilers, perf and valgrind.

#![cfg(target_os = "linux")]

use serde_json::{Value, json};

use crate::guide_steps::{shell, succeed};
use crate::project::{Export, Project, assert_contains, message};

const MEASUREMENT: &str = "perfsite-run/run/measurement";
const BUILD: &str = "--build 'gcc -O2 -pthread app.c -o app'";

/// `work` runs 1,000 iterations for each unit that it is asked for, and the standard input says how
/// many. The arguments choose who runs it besides the main thread.
const PROGRAM: &str = r#"#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
static int units;
__attribute__((noipa)) unsigned work(int n) {
  unsigned x = n;
  for (int i = 0; i < n * 1000; i++) x = x * 2654435761u + (x >> 7);
  return x;
}
static void *thread(void *unused) { return work(units) == 1 ? unused : &units; }
int main(int count, char **words) {
  if (scanf("%d", &units) != 1) { fputs("no input\n", stderr); return 3; }
  printf("%u\n", work(units));
  if (count > 1 && !strcmp(words[1], "thread")) {
    pthread_t other;
    pthread_create(&other, 0, thread, 0);
    pthread_join(other, 0);
  }
  if (count > 1 && !strcmp(words[1], "fork")) {
    if (!fork()) return work(units) == 1;
    wait(0);
  }
}
"#;

fn program() -> Project {
    let project = Project::new();
    project.write("app.c", PROGRAM).write("input", "10000");
    project
}

fn the_loop(export: &Export) -> &Value {
    export.one("spots", json!({ "kind": "loop", "routine": "work" }))
}

fn errors(project: &Project, commands: &str) -> (Option<i32>, String) {
    let output = shell(project, commands, &[]);
    (output.status.code(), String::from_utf8_lossy(&output.stderr).into_owned())
}

/// A line for the shell that hides some programs from the next commands.
fn hiding(programs: &str) -> String {
    format!(
        "mkdir ../bin; ln -s /usr/bin/* $(command -v perfsite) ../bin; (cd ../bin; rm {programs}); PATH=$PWD/../bin;"
    )
}

#[test]
#[ignore = "needs GCC, perf and valgrind"]
fn input_threads_children_and_scripts_are_counted_once() {
    for (workload, runs) in [
        ("./app < input", 1),
        ("./app thread < <(cat input)", 2),
        ("./app fork < input", 2),
        ("sh -c './app < input; cat input | ./app; (./app < input)'", 3),
    ] {
        let project = program();
        succeed(&project, &format!("perfsite run {BUILD} -- {workload}"));
        crate::links::check_site(&project.path("site"));
        let export = project.export(&[]);
        let found = the_loop(&export);
        assert_eq!([&found["entries"], &found["count"]], [runs, runs * 10_000_000], "{workload}");
        assert_eq!(found, &export.all("spots")[0]);
    }
}

#[test]
#[ignore = "needs GCC, perf and valgrind"]
fn the_totals_are_those_of_callgrind_and_of_the_memory_that_is_touched() {
    let project = program();
    let touching = "static volatile char large[100000000];\nint main() { for (int i = 0; i < sizeof large; i += 1000) large[i] = 1; }";
    succeed(
        project.write("large.c", touching),
        &format!(
            "perfsite run {BUILD} -- ./app < input
             valgrind -q --tool=callgrind --callgrind-out-file=../counts ./app < input
             perfsite run --no-counts --name large --build 'gcc -O2 large.c -o large' -- ./large"
        ),
    );
    let counts = project.read("../counts");
    let total = counts.lines().find_map(|line| line.strip_prefix("totals: ")).unwrap();
    let export = project.export(&[]);
    let figure = |name, field| export.one("workloads", json!({ "name": name }))[field].as_f64();
    // The loader reads the environment, which is not quite the same.
    assert!((figure("run", "instructions").unwrap() - total.parse::<f64>().unwrap()).abs() < 10e3);
    assert!((100e6..108e6).contains(&figure("large", "peak_bytes").unwrap()));
    assert!(figure("run", "peak_bytes").unwrap() < 8e6);
    assert_eq!(figure("large", "instructions"), None);
}

#[test]
#[ignore = "needs GCC, perf and valgrind"]
fn a_failure_keeps_the_last_measurement_and_a_rebuild_leaves_it_out() {
    let project = program();
    succeed(&project, &format!("perfsite run {BUILD} -- ./app < input"));
    let kept = std::fs::read(project.path(MEASUREMENT)).unwrap();
    for (command, words) in [
        ("perfsite run -- ./app < /dev/null", "no input\nThe last measurement of `run` was kept"),
        ("perfsite run -- ./absent", "cannot run `./absent`"),
        ("perfsite run --build false -- ./app", "the build failed"),
        ("perfsite run --name ../x -- ./app", "do not start with a dot"),
    ] {
        let (status, printed) = errors(&project, command);
        assert_eq!(status, Some(2), "{command}");
        assert_contains(printed, words);
        assert_eq!(std::fs::read(project.path(MEASUREMENT)).unwrap(), kept);
    }
    succeed(&project, "perfsite collect -- gcc -O1 -pthread app.c -o app");
    let export = project.export(&[]);
    assert_eq!(export.0["spots"], Value::Null);
    assert_contains(message(export.one("problems", json!({ "path": MEASUREMENT }))), "rebuilt");
}

#[test]
#[ignore = "needs GCC, perf and valgrind"]
fn it_does_what_it_can_with_one_profiler_and_names_the_other() {
    for (hidden, package, count) in
        [("perf", "linux-perf", json!(10_000_000)), ("valgrind", "valgrind", Value::Null)]
    {
        let project = program();
        let (status, printed) =
            errors(&project, &format!("{} perfsite run {BUILD} -- ./app < input", hiding(hidden)));
        assert_eq!(status, Some(0), "{printed}");
        assert_contains(&printed, "going on without");
        assert_contains(&printed, &format!("install Debian's {package}"));
        assert_eq!(the_loop(&project.export(&[]))["count"], count);
    }
    let project = program();
    let (status, printed) =
        errors(&project, &format!("{} perfsite run {BUILD} -- ./app", hiding("perf valgrind")));
    assert_eq!(status, Some(2));
    assert_contains(printed, "apt install linux-perf valgrind");
    assert!(!project.path("app").exists(), "it stops before the build");
}

#[test]
#[ignore = "needs GCC, perf and valgrind"]
fn nothing_of_the_environment_the_arguments_or_the_folder_is_kept() {
    let project = program();
    succeed(
        &project,
        &format!(
            "mkdir ../home ../tmp
             HOME=$PWD/../home TMPDIR=$PWD/../tmp TOKEN=hunter2 perfsite run {BUILD} -- ./app hunter3 < input
             tail -n +2 {MEASUREMENT} | gunzip > ../kept
             test -z \"$(find ../home ../tmp -mindepth 1)\""
        ),
    );
    let kept = project.read("../kept");
    assert_contains(&kept, "./app");
    let folder = project.path("").display().to_string();
    assert!(!kept.contains("hunter") && !kept.contains(&folder) && !project.publishes("hunter"));
}

#[test]
#[ignore = "needs GCC, perf and valgrind"]
fn a_threads_work_does_not_come_from_the_line_that_starts_it() {
    for tools in [String::new(), hiding("perf")] {
        let project = program();
        succeed(&project, &format!("{tools} perfsite run {BUILD} -- ./app thread < input"));
        let export = project.export(&[]);
        let callers = the_loop(&export)["callers"].as_array().unwrap().iter();
        let mut lines: Vec<_> =
            callers.map(|it| (it["line"].as_u64(), it["count"].as_u64())).collect();
        lines.sort();
        assert_eq!(lines, [(Some(12), Some(1)), (Some(15), Some(1))]);
    }
}

#[test]
#[ignore = "needs clang-22 and valgrind"]
fn a_loop_is_entered_once_whichever_of_its_versions_runs() {
    let project = Project::new();
    let source = "__attribute__((noinline)) unsigned work(unsigned x, int n) {
  for (int i = 0; i < n; i++) x = x * x + 1;
  return x;
}
int main(int one, char **words) {
  unsigned x = one;
  for (int i = 0; i < 3000; i++) x = work(work(work(x, 3 * one), 64 * one), 67 * one);
  return x == 7;
}";
    let run = "perfsite run --build 'clang-22 -O2 app.c -o app' -- ./app";
    succeed(project.write("app.c", source), &format!("{} {run}", hiding("perf")));
    let export = project.export(&[]);
    assert_contains(the_loop(&export)["verdict"].as_str().unwrap(), "unrolled");
    assert_eq!(the_loop(&export)["entries"], 9000);
}

#[test]
#[ignore = "needs GCC and valgrind"]
fn a_loop_that_is_also_entered_in_its_middle_is_counted() {
    let project = Project::new();
    let source = "volatile unsigned sink;
__attribute__((noipa)) void work(int left, int skips) {
  if (skips) goto middle;
  do {
    sink += 3;
  middle:
    sink *= 5;
  } while (--left);
}
int main(void) {
  for (int i = 0; i < 30; i++) work(100000, i % 3 == 0);
}";
    let run = "perfsite run --build 'gcc -Os app.c -o app' -- ./app";
    succeed(project.write("app.c", source), &format!("{} {run}", hiding("perf")));
    let export = project.export(&[]);
    assert_eq!(the_loop(&export)["entries"], 30);
    assert_eq!(the_loop(&export)["count"], 3_000_000);
}

#[test]
#[ignore = "needs GCC and valgrind"]
fn a_loop_that_is_left_before_its_header_is_counted_where_it_is_entered() {
    let project = Project::new();
    let source = "volatile unsigned sink;
__attribute__((noipa)) void work(int skips) {
  if (skips) goto middle;
  while (1) {
    if (sink++ == 0) break;
  middle:
    if (sink *= 5) break;
  }
}
int main(void) {
  for (int i = 0; i < 300000; i++) sink = 1, work(SKIPS);
}";
    for skips in [0, 1] {
        let run = format!("perfsite run --build 'gcc -Os -DSKIPS={skips} app.c -o app' -- ./app");
        succeed(
            project.write("app.c", source),
            &format!("rm -rf ../bin; {} {run}", hiding("perf")),
        );
        assert_eq!(the_loop(&project.export(&[]))["count"], 300_000);
    }
}

#[test]
#[ignore = "needs GCC and perf"]
fn perf_samples_the_program_alone_if_it_may_not_sample_the_kernel() {
    let project = program();
    let refusing = "#!/bin/sh\ncase \"$*\" in *cpu-clock:u*user-callchains*) exec /usr/bin/perf \"$@\";; esac\nexit 255\n";
    let run = format!(
        "chmod +x ../bin/perf; PATH=$PWD/../bin:$PATH perfsite run --no-counts {BUILD} -- ./app < input"
    );
    succeed(project.write("../bin/perf", refusing), &run);
    assert!(the_loop(&project.export(&[]))["share"].as_f64().unwrap() > 0.8);
}

#[test]
#[ignore = "needs perf and valgrind"]
fn an_interrupt_ends_the_workload_and_leaves_nothing() {
    let project = Project::new();
    succeed(
        &project,
        "mkdir ../tmp
         TMPDIR=$PWD/../tmp perfsite run -- sh -c 'echo $$ > pid; exec sleep 600' &
         until [ -s pid ]; do sleep 0.1; done
         kill $!; wait $! || [ $? = 143 ]
         test ! -e /proc/$(cat pid)
         test ! -e perfsite-run
         test -z \"$(ls ../tmp)\"",
    );
}

#[test]
#[ignore = "needs Cargo, perf and valgrind"]
fn cargo_run_measures_the_program_and_its_bounds_checks() {
    let project = Project::new();
    let source = "#[inline(never)]
fn work(table: &[u32], keys: &[usize]) -> u32 {
    let mut sum = 0u32;
    for key in keys {
        sum = sum.wrapping_add(table[*key]);
    }
    sum
}
fn main() {
    let rounds: usize = std::env::args().nth(1).unwrap().parse().unwrap();
    let table = vec![std::env::var(\"CARGO_PKG_NAME\").unwrap().len() as u32; rounds];
    let keys: Vec<usize> = (0..1000).collect();
    let sums = (0..rounds).map(|_| work(std::hint::black_box(&table), std::hint::black_box(&keys)));
    println!(\"{}\", sums.map(u64::from).sum::<u64>());
}
";
    project.write("Cargo.toml", "[package]\nname = \"app\"\nedition = \"2021\"\n");
    let direct = "perfsite run -- cargo run --release -- 20000";
    let scripted = "perfsite run --no-counts -- sh -c 'cargo run --release -- 200000'";
    project.write("src/main.rs", source);
    for (command, count) in [(direct, json!(20_000_000)), (scripted, Value::Null)] {
        succeed(&project, &format!("unset CARGO_TARGET_DIR; {command}"));
        let export = project.export(&[]);
        let found = export.one("spots", json!({ "kind": "loop", "routine": "app::work" }));
        assert_eq!((&found["line"], &found["count"]), (&json!(5), &count));
        export.one("findings", json!({ "rule": "bounds-check", "line": 5, "severity": "warning" }));
        assert!(count.is_null() || found["share"].as_f64().unwrap() > 0.7, "Cargo is not measured");
    }
}

#[test]
#[ignore = "needs GCC, perf and valgrind"]
fn a_call_in_an_inlined_function_has_its_share_and_a_cheap_call_is_not_counted() {
    // `rounds` is long and cold, so GCC refuses `mix` in it, and only then inlines it into `main`.
    let source = r#"#include <stdlib.h>
#include <string.h>
#define STEP x = x * 2654435761u + (x >> 7); x ^= table[x & 255];
#define TEN STEP STEP STEP STEP STEP STEP STEP STEP STEP STEP
unsigned table[256];
char text[1 << 20];
unsigned mix(unsigned x) { TEN TEN TEN return x; }
static __attribute__((cold)) unsigned rounds(unsigned x, int n) {
  for (int i = 0; i < n; i++) x = mix(x + i);
  TEN TEN TEN TEN return x;
}
int main(int one, char **words) {
  unsigned sum = rounds(one, 1000000 * one);
  for (int i = 0; i < 2000; i++) {
    memset(text, i, sizeof text - one), sum += rand();
    __asm__ volatile("" : : "r"(text) : "memory");
  }
  return sum == 1;
}
"#;
    let project = Project::new();
    succeed(project.write("app.c", source), &format!("perfsite run {BUILD} -- ./app"));
    let export = project.export(&[]);
    assert_eq!(export.one("spots", json!({ "kind": "call", "line": 15 }))["count"], 2_000);

    let share = |entry: &Value| entry["share"].as_f64().unwrap();
    let callee = export.one("spots", json!({ "kind": "function", "routine": "mix" }));
    let call = export.one("findings", json!({ "rule": "call-not-inlined", "line": 9 }));
    assert!(share(call) > 0.9 * share(callee), "{call:#}");
}

#[test]
#[ignore = "needs clang-22 and perf"]
fn a_call_that_was_merged_from_two_lines_stands_at_its_loop() {
    let source = r#"#include <stdlib.h>
char even[] = "1.25e10", odd[] = "3.5e-7";
int main(int one, char **words) {
  double number = 0;
#pragma nounroll
  for (int i = 0; i < 2000000 * one; i++) {
    if (number < 1)
      number = strtod(even, 0);
    else
      number = strtod(odd, 0);
  }
  return number == 1;
}
"#;
    let project = Project::new();
    let run = "perfsite run --no-counts --build 'clang-22 -O2 app.c -o app' -- ./app";
    succeed(project.write("app.c", source), run);
    let export = project.export(&[]);
    let costliest = &export.all("spots")[0];
    assert_eq!((&costliest["kind"], &costliest["line"]), (&json!("call"), &json!(6)));
}

#[test]
#[ignore = "needs Cargo, perf and valgrind"]
fn a_global_allocators_cost_is_charged_to_the_lines_that_allocate() {
    let source = "#[global_allocator]
static ALLOCATOR: std::alloc::System = std::alloc::System;
fn main() {
    for index in 0..20_000_000u64 {
        drop(std::hint::black_box(vec![index; 3]));
    }
}
";
    // With one codegen unit the allocator's shims are inlined, and with many they may be called.
    for units in [1, 16] {
        let project = Project::new();
        let manifest = format!(
            "[package]\nname = \"app\"\nedition = \"2021\"\n[profile.release]\ncodegen-units = {units}\n"
        );
        project.write("Cargo.toml", &manifest).write("src/main.rs", source);
        succeed(
            &project,
            "unset CARGO_TARGET_DIR; perfsite run --no-counts -- cargo run --release",
        );
        let export = project.export(&[]);
        let calls = export.one("spots", json!({ "kind": "call" }));
        assert_eq!((&calls["line"], &calls["routine"]), (&json!(5), &json!("app::main")));
    }
}

/// Without perf the result is the same on every machine. The benchmark `run` scores it with both.
#[test]
#[ignore = "needs clang-22, GCC and valgrind"]
fn loops_with_a_known_limit_get_it_from_the_counts() {
    let project = Project::of("limits");
    succeed(
        &project,
        &format!(
            "{} perfsite run --name first --build 'clang-22 -O2 first.c -o first' -- ./first
             perfsite run --name second --build 'gcc -O2 second.c -lm -o second' -- ./second",
            hiding("perf")
        ),
    );
    let export = project.export(&[]);
    let limits = ["memory", "branches", "division", "latency", "calls", "throughput"];
    let mut by_routine = std::collections::BTreeMap::new();
    for spot in export.matching("spots", json!({ "kind": "loop" })) {
        let routine = spot["routine"].as_str().unwrap();
        if let Some(label) = limits.iter().find(|limit| routine.starts_with(*limit)) {
            by_routine
                .entry(routine)
                .or_insert(spot["limit"].as_str().map(|limit| limit == *label));
        }
    }
    let number = |outcome| by_routine.values().filter(|it| **it == Some(outcome)).count();
    assert!(number(true) >= 23 && number(false) <= 1, "{by_routine:#?}");
}

#[test]
#[ignore = "needs g++, perf and valgrind"]
fn an_inlined_lambda_is_not_named_after_one_above_it() {
    let program = "#include <functional>
volatile unsigned sink;
int main(int one, char **) {
  std::function<unsigned(int)> cold = [&](int n) -> unsigned { return n < 2 ? n : cold(n - 1) ^ cold(n - 2) * 9; };
  sink = cold(10 + one);
  std::function<void(long)> hot[] = {[](long n) { for (long i = 0; i < n; i++) sink = i; }, cold};
  hot[one - 1](30000000);
}";
    let project = Project::new();
    let run = "perfsite run -q --build 'g++ -O2 app.cpp -o app' -- ./app";
    succeed(project.write("app.cpp", program), run);
    let spot = project.export(&[]).0["spots"][0].take();
    assert_eq!(spot["line"], 6);
    assert_contains(spot["title"].as_str().unwrap(), "Loop in `operator()`, inlined into");
}

/// The limit of the loop in `work`, had each of its iterations taken that long.
#[cfg(target_arch = "x86_64")]
fn limit_at(project: &Project, nanoseconds: f64) -> Value {
    let export = project.export(&[]);
    let [iterations, share] = ["count", "share"].map(|it| the_loop(&export)[it].as_f64().unwrap());
    let whole = (iterations * nanoseconds / share) as u64;
    project.edit_baseline(MEASUREMENT, |json| {
        json["timings"] =
            json!([{ "wall_ns": whole, "user_ns": whole, "system_ns": 0, "peak_bytes": 1 }]);
    });
    the_loop(&project.export(&[]))["limit"].clone()
}

#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "needs GCC, perf and valgrind"]
fn a_chain_is_the_limit_on_a_fast_processor_too() {
    let program = "double terms[16384];
__attribute__((noipa)) double work(double x) {
  double sum = 0;
  for (int i = 0; i < 16384; i++) sum = sum * x + terms[i];
  return sum;
}
int main(void) { for (int i = 0; i < 2000; i++) work(0.5); }";
    let project = Project::new();
    succeed(project.write("app.c", program), &format!("perfsite run -q {BUILD} -- ./app"));
    // Five cycles at 5.4 GHz, and seven at 3.3.
    assert_eq!([0.92, 2.1].map(|time| limit_at(&project, time)), ["latency", "latency"]);
    // Too fast for the chain, and too slow for the instructions alone.
    assert_eq!(limit_at(&project, 0.66), Value::Null);
}

#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "needs GCC, perf and valgrind"]
fn throughput_is_no_limit_while_mispredictions_fit_the_time() {
    let program = r#"#include <stdlib.h>
char coins[1 << 14];
__attribute__((noipa)) void work(void) {
  for (int i = 0; i < sizeof coins; i++) {
    __asm__ volatile(".rept 24; mov $1, %%r11d; .endr" ::: "r11");
    if (coins[i]) __asm__ volatile("mov $2, %%r11d" ::: "r11");
  }
}
int main(void) {
  for (int i = 0; i < sizeof coins; i++) coins[i] = rand() & 1;
  for (int i = 0; i < 1500; i++) work();
}"#;
    let project = Project::new();
    succeed(project.write("app.c", program), &format!("perfsite run -q {BUILD} -- ./app"));
    // Half a misprediction takes about 2.4 ns. A processor that learns the coins needs less in all.
    assert_eq!([1.2, 2.9].map(|time| limit_at(&project, time)), [json!("throughput"), Value::Null]);
}

#[test]
#[ignore = "needs GCC and objdump"]
fn a_stub_is_charged_to_the_call_that_goes_through_it() {
    let library = "unsigned mix(unsigned key) { return key * 31 + 7; }
unsigned total(void) {
  unsigned sum = 0;
  for (int i = 0; i < 100000000; i++) sum += mix(i);
  return sum;
}";
    let project = Project::new();
    // One sample in the stub, above the address that the call returns to.
    let script = r#"perfsite collect -- gcc -O2 -shared -fPIC lib.c -o lib.so
        start() { objdump -d lib.so | sed -n "s/^0*\(.*\) <$1>:/\1/p"; }
        back=$(objdump -d lib.so | grep -A1 'call.*<mix@plt>' | sed -n '2s/ *\([0-9a-f]*\):.*/\1/p')
        printf 'app 1 1.0: 1000 cpu-clock:\n\t%s [unknown] (%s)\n\t%s total+0x%x (%s)\n\n' \
            $(start mix@plt) $PWD/lib.so $back $((0x$back - 0x$(start total))) $PWD/lib.so > samples.txt"#;
    succeed(project.write("lib.c", library), script);
    let export = project.export(&["--profile", "samples.txt"]);
    let stub = export.one("spots", json!({ "title": "`mix@plt`, called in `total`" }));
    assert_eq!(stub["line"], 4);
}

#[test]
#[ignore = "needs GCC, perf and valgrind"]
fn a_library_that_is_reached_by_jumps_is_charged_to_the_last_of_them() {
    let program = r#"#include <stdio.h>
#include <string.h>
static char out[1 << 16], in[1 << 16];
void to_memory(size_t n) {
  memcpy(out, in, n);
}
void (*volatile writer)(size_t) = to_memory;
__attribute__((noipa)) void flush(size_t n) {
  if (n == 1) puts("never");
  writer(n);
}
int main(int count, char **words) {
  in[count] = 1;
  for (int i = 0; i < 60000; i++) flush(sizeof out);
  return out[9];
}"#;
    let project = Project::new();
    succeed(project.write("app.c", program), &format!("perfsite run -q {BUILD} -- ./app"));
    let export = project.export(&[]);
    let spot = &export.0["spots"][0];
    assert_eq!(json!([spot["routine"], spot["line"]]), json!(["to_memory", 5]), "{spot}");
}

#[test]
#[ignore = "needs GCC, perf and valgrind"]
fn a_library_that_ran_in_place_of_the_builds_is_named_and_gets_none_of_its_lines() {
    // The loader finds the system's libm, since it does not search the current folder.
    let library = "double cbrt(double x) { return x / 3; }";
    let program = "double cbrt(double);
int main(int count) {
  double sum = 0;
  for (int i = 0; i < 2000000; i++) sum += cbrt(i + count);
  return sum == 1;
}";
    let project = Project::new();
    project.write("m.c", library).write("app.c", program);
    let build =
        "perfsite collect -- sh -c 'gcc -O2 -shared -fPIC -Wl,-soname,libm.so.6 m.c -o libm.so.6
        gcc -O2 -fno-builtin app.c ./libm.so.6 -o app'";
    succeed(&project, &format!("{build}; perfsite run -q -- ./app"));
    let export = project.export(&[]);
    assert_contains(message(export.one("problems", json!({}))), "ran in place of this build's");
    let spot = &export.0["spots"][0];
    assert_eq!(json!([spot["file"], spot["line"]]), json!(["app.c", 4]), "{spot}");

    succeed(&project, "perfsite run -q -- env LD_LIBRARY_PATH=$PWD ./app");
    assert!(project.export(&[]).all("problems").is_empty());
}

#[test]
#[ignore = "needs GCC, perf and valgrind"]
fn functions_that_were_merged_are_all_named() {
    let twin = |name| {
        format!(
            "static __attribute__((noinline)) long {name}(unsigned long x, int n) {{
               for (int i = 0; i < n; i++) x = (x * 91 + 1) ^ (x >> 17);
               return x;
             }}\n"
        )
    };
    let main = "int main(int count) { return second(first(count, count), count << 24) == 1; }";
    let project = Project::new();
    project.write("app.c", &(twin("first") + &twin("second") + main));
    succeed(&project, &format!("perfsite run -q {BUILD} -- ./app"));
    let export = project.export(&[]);
    assert_contains(message(&export.0["spots"][0]), "`first` and `second` share this machine code");
}

#[test]
#[ignore = "needs GCC, perf and valgrind"]
fn each_function_that_a_macro_defines_on_a_line_is_named() {
    let program = r#"#include <string.h>
char out[1 << 16], in[1 << 16];
#define APART __attribute__((noipa)) int
#define BOTH APART fill(int n) { return !memset(out, 1, n) + out[1]; } APART copy(int n) { memcpy(out, in, n); return out[1]; }
BOTH
int main(void) {
  for (int i = 0; i < 20000; i++) in[1] = fill(sizeof out) + copy(sizeof out);
}"#;
    let project = Project::new();
    succeed(project.write("app.c", program), &format!("perfsite run -q {BUILD} -- ./app"));
    let export = project.export(&[]);
    let title = export.one("spots", json!({ "kind": "call", "line": 5 }))["title"].to_string();
    assert!(title.contains("`fill`") && title.contains("`copy`"), "{title}");
}

#[test]
#[ignore = "needs g++, perf and valgrind"]
fn a_line_is_told_apart_from_its_templates_instances_and_from_its_own_lambda() {
    let program = r#"#include <algorithm>
#include <string>
#include <vector>
void *volatile block;
template <int Size> struct Pool { [[gnu::noinline]] static void get() {
  block = malloc(Size);
  free(block), block = 0;
} };
int main() {
  for (int i = 0; i < 1000000; i++) Pool<120>::get(), Pool<80>::get();
  std::vector<std::string> words;
  for (int i = 0; i < 30000; i++) words.push_back(std::to_string(rand()) + std::string(20, 'x'));
  std::sort(words.begin(), words.end(), [](std::string a, std::string b) { return a < b; });
}"#;
    let project = Project::new();
    succeed(
        project.write("app.cpp", program),
        "perfsite run -q --build 'g++ -O2 app.cpp -o app' -- ./app",
    );
    let export = project.export(&[]);
    let allocation = export.one("spots", json!({ "kind": "call", "line": 6 }));
    assert_eq!(allocation["title"], "`malloc`, called in `Pool::get`");
    assert_eq!(allocation["count"], 2_000_000);
    let sort = export.one("spots", json!({ "kind": "call", "line": 13 }));
    assert_eq!(json!([sort["limit"], sort["callers"]]), json!([null, []]), "{sort}");
}

#[test]
#[ignore = "needs GCC, perf and valgrind"]
fn an_outer_loop_is_not_placed_at_the_copied_test_of_its_inner_loop() {
    let program = r#"unsigned char text[1 << 20];
volatile unsigned sink;
__attribute__((noinline)) void scan(unsigned char *at, unsigned char *end) {
  for (;;) {
#line 10 // stands for a copy of the inner loop's test
    if (at + sink % 2 > end) return;
#line 8
    do {
      at += 1 + (sink & 0);
      if (at > end) return;
    } while (*at);
    sink += at[1];
    sink *= at[2];
    sink ^= at[3];
    sink -= at[4];
  }
}
int main(void) {
  for (int i = 0; i < sizeof text; i++) text[i] = i % 5;
  for (int i = 0; i < 50; i++) scan(text, text + sizeof text - 9);
}"#;
    let project = Project::new();
    succeed(project.write("app.c", program), &format!("perfsite run -q {BUILD} -- ./app"));
    // A fifth of the bytes are 0, and the last iteration finds none.
    let iterations = 50 * (1 + ((1 << 20) - 9) / 5);
    let export = project.export(&[]);
    let outer = export.one("spots", json!({ "kind": "loop", "line": 4 }));
    assert_eq!(outer["count"], iterations);
}

#[test]
#[ignore = "needs GCC, perf and valgrind"]
fn each_of_two_jumps_gets_the_time_of_its_own_library_function() {
    let program = r#"#include <string.h>
char from[1 << 16], to[1 << 16];
__attribute__((noipa)) void *fill(int copies, size_t n) {
  if (copies)
    return memcpy(to, from, n);
  return memset(to, 1, n);
}
int main(void) { for (int i = 0; i < 30000; i++) fill(i % 2, sizeof to); }"#;
    let project = Project::new();
    succeed(project.write("app.c", program), &format!("perfsite run -q {BUILD} -- ./app"));
    let export = project.export(&[]);
    let title =
        export.one("spots", json!({ "kind": "call", "line": 6 }))["title"].as_str().unwrap();
    assert!(title.contains("memset") && !title.contains(" and "), "{title}");
}

#[test]
#[ignore = "needs GCC and valgrind"]
fn a_large_copy_is_not_counted_as_an_instruction_for_each_byte() {
    let program = r#"#include <string.h>
char from[1 << 14], to[1 << 14];
volatile size_t size = sizeof to;
int main(void) {
  for (int i = 0; i < 1000; i++) { memset(from, i, size); memcpy(to, from, size); }
}"#;
    let project = Project::new();
    succeed(project.write("app.c", program), &format!("perfsite run -q {BUILD} -- ./app"));
    let bytes = 2 * 1000 * (1 << 14);
    let counted = project.export(&[]).0["workloads"][0]["instructions"].as_u64().unwrap();
    assert!((bytes / 128..bytes / 4).contains(&counted), "{counted}");
}

#[test]
#[ignore = "needs GCC, perf and valgrind"]
fn a_child_that_is_killed_leaves_no_counts_and_one_that_ends_soon_is_counted() {
    let project = program();
    let killed = "sh -c '(./app < input; touch done; exec sleep 60) & until [ -e done ]; do sleep 0.1; done; rm done; kill -9 $!'";
    let (status, said) = errors(&project, &format!("perfsite run {BUILD} -- {killed}"));
    assert_eq!(status, Some(0), "{said}");
    assert_contains(said, "killed or left running");
    assert!(project.export(&[]).all("workloads")[0]["instructions"].is_null());

    succeed(&project, "perfsite run -- sh -c './app < input; sleep 0.2 &'");
    assert_eq!(the_loop(&project.export(&[]))["count"], 10_000_000);
}

#[test]
#[ignore = "needs GCC and perf"]
fn a_daemons_time_counts_whether_it_ends_or_is_left_running() {
    let project = Project::new();
    let daemon = "#include <stdio.h>\n#include <time.h>\n#include <unistd.h>
        int main(int words, char **word) {
            while (clock() < CLOCKS_PER_SEC / 5) {}
            fclose(fopen(\"done\", \"w\"));
            if (words > 1) pause();
        }";
    project.write("daemon.c", daemon);
    let ends = "(./daemon & echo $! > pid); while kill -0 $(cat pid); do sleep 0.05; done";
    let stays = "rm -f done; ./daemon stay & until [ -e done ]; do sleep 0.05; done";
    succeed(&project, "gcc -O2 -g daemon.c -o daemon");
    for script in [ends, stays] {
        succeed(&project, &format!("timeout 120 perfsite run --no-counts -- sh -c '{script}'"));
        let cpu_ns = project.export(&[]).all("workloads")[0]["cpu_ns"].as_u64();
        assert!(cpu_ns >= Some(200_000_000), "{script}: {cpu_ns:?}");
    }
}

#[test]
#[ignore = "needs Rust, perf and valgrind"]
fn a_run_without_records_makes_a_baseline_that_finds_more_work() {
    let source = "#[inline(never)]
        fn pick(table: &[u32], keys: &[usize]) -> u32 {
            let mut sum = 0;
            for key in keys { sum ^= table[*key]; }
            sum
        }
        fn main() {
            let (table, keys) = (vec![1; 100], vec![7; 100_000]);
            for _ in 0..ROUNDS { std::hint::black_box(pick(std::hint::black_box(&table), std::hint::black_box(&keys))); }
        }";
    let project = Project::new();
    for (rounds, site) in [("100", "../base"), ("200", "site")] {
        project.write("app.rs", source.replace("ROUNDS", rounds));
        succeed(&project, &format!("rustc -O -g app.rs; perfsite run -o {site} -- ./app"));
    }
    project.export(&[]).one("findings", json!({ "rule": "bounds-check" }));
    let run = project.run(&["check", "--baseline", "../base"]);
    assert_eq!(run.status, 1, "{}", run.stderr);
    assert_contains(run.stdout, "more instructions");
}

#[test]
#[ignore = "needs valgrind, and runs cargo"]
fn a_member_of_a_workspace_is_run_from_its_own_folder() {
    let project = Project::new();
    let package = |name: &str| format!("[package]\nname = '{name}'\nedition = '2024'\n");
    let library = "#[inline(never)]\npub fn mix(rounds: u32) -> u32 {
        (0..rounds).fold(1u32, |sum, round| sum.wrapping_mul(sum) ^ round)\n}";
    project
        .write("Cargo.toml", "[workspace]\nmembers = ['app', 'steps']\nresolver = '3'")
        .write("steps/Cargo.toml", package("steps"))
        .write("steps/src/lib.rs", library)
        .write("app/Cargo.toml", package("app") + "[dependencies]\nsteps.path = '../steps'")
        .write("app/src/main.rs", "fn main() { println!(\"{}\", steps::mix(20_000_000)) }");
    let commands = "unset CARGO_TARGET_DIR; cd app; perfsite run -- cargo run --release
        perfsite export > ../../export.json";
    succeed(&project, commands);
    let export: serde_json::Value = serde_json::from_str(&project.read("../export.json")).unwrap();
    assert_eq!(export["spots"][0]["file"], "steps/src/lib.rs");
    assert_ne!(export["inputs"], json!([]));

    // A config changes nothing, and neither does a build that is up to date.
    let commands = "unset CARGO_TARGET_DIR; cd app; perfsite init
        perfsite run -- cargo run --release 2> ../../said; perfsite export > ../../export.json";
    succeed(&project, commands);
    let said = project.read("../said");
    // Whether perf keeps up depends on what else the machine is doing.
    let is_fault = |line: &str| line.contains("warning") && !line.contains("perf lost");
    assert!(!said.lines().any(is_fault), "{said}");
    assert_contains(project.read("../export.json"), ".opt.yaml");
}

#[test]
#[ignore = "needs GCC and valgrind"]
fn split_dwarf_and_a_prefix_map_keep_the_counts_and_the_lines() {
    for lto in ["", "-flto"] {
        let project = program();
        let build = format!(
            "mkdir -p b; top=$PWD; cd b; gcc -O2 {lto} -gsplit-dwarf -ffile-prefix-map=$top=. -pthread $top/app.c -o ../app"
        );
        succeed(&project, &format!("perfsite run --build '{build}' -- ./app < input"));
        let export = project.export(&[]);
        assert_eq!(the_loop(&export)["count"], 10_000_000);
        assert_eq!(export.matching("sources", json!({ "path": "b/app.c" })), [] as [&Value; 0]);
    }
}

#[test]
#[ignore = "needs clang-22 and valgrind"]
fn the_run_goes_to_the_configuration_that_ran() {
    let project = program();
    let compile = |folder: &str, level: &str| {
        format!("mkdir -p obj/{folder}; clang-22 {level} -w -c app.c -o obj/{folder}/app.o;")
    };
    let build = compile("a", "-O0") + &compile("b", "-O2") + "clang-22 -pthread obj/b/app.o -o app";
    project.write("app.c", PROGRAM.replace("noipa", "noinline"));
    succeed(&project, &format!("perfsite run --build '{build}' -- ./app < input"));
    let export = project.export(&[]);
    let has_run = |copy| {
        export.one("routines", json!({ "name": "work", "copy": copy }))["metrics"]["self_events"]
            .is_object()
    };
    assert_eq!(["a", "b"].map(has_run), [false, true]);
}

#[test]
#[ignore = "needs clang-22, GCC and valgrind"]
fn the_run_goes_to_the_compiler_that_built_it() {
    let project = program();
    project.write("app.c", PROGRAM.replace("noipa", "noinline"));
    let build =
        "for cc in gcc clang-22; do mkdir $cc; (cd $cc; $cc -Os -w -pthread ../app.c -o app); done";
    succeed(&project, &format!("perfsite run --build '{build}' -- gcc/app < input"));
    let export = project.export(&[]);
    let copies = export.all("routines").iter().filter(|it| it["name"] == "work");
    let ran = copies.filter(|it| it["metrics"]["self_events"].is_object());
    assert_eq!(ran.map(|it| &it["copy"]).collect::<Vec<_>>(), ["gcc"]);
}
