//! Real profilers on programs that are compiled here, and whose hot loops are known by construction.

use std::collections::BTreeMap;
use std::process::Command;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::project::{Export, Project, assert_contains};

const CLANG: &str = "clang-22 -O2 -g -fsave-optimization-record";
const GCC: &str = "gcc -O2 -g -fsave-optimization-record";
/// Not every machine has counters, and `-N` leaves the user's cache of binaries alone.
const RECORD: &str = "perf record -q -N -e cpu-clock -F 2000 -o perf.data";

fn shell(project: &Project, script: &str) -> String {
    let output =
        Command::new("sh").args(["-ec", script]).current_dir(project.path("")).output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn after(script: &str) -> Project {
    let project = Project::of("profile-programs");
    shell(&project, script);
    project
}

fn share(entry: &Value) -> f64 {
    entry["share"].as_f64().unwrap()
}

fn loops(export: &Export) -> Vec<(u64, f64)> {
    let loops = export.0["profile"]["loops"].as_array().unwrap().iter();
    loops.map(|found| (found["line"].as_u64().unwrap(), share(found))).collect()
}

fn assert_lines_are_perfs(project: &Project, export: &Export) {
    let report = shell(
        project,
        "perf report --stdio -q -n --no-children --no-inline -g none --sort dso,srcline",
    );
    let rows = report.lines().filter_map(|row| row.split_whitespace().next_tuple::<(_, _, _, _)>());
    let rows = rows
        .map(|(_, samples, object, line)| (samples.parse::<f64>().unwrap(), object, line))
        .collect_vec();
    let total: f64 = rows.iter().map(|(samples, ..)| samples).sum();
    let mut perfs = BTreeMap::new();
    for (samples, object, line) in rows {
        let has_number = line
            .rsplit_once(':')
            .is_some_and(|(_, number)| number.parse::<u32>().is_ok_and(|number| number > 0));
        if object == "app" && has_number {
            *perfs.entry(line.to_owned()).or_insert(0.0) += samples;
        }
    }
    let mut ours = BTreeMap::new();
    for line in export.0["profile"]["lines"].as_array().unwrap() {
        let name = line["file"].as_str().unwrap().rsplit('/').next().unwrap();
        *ours.entry(format!("{name}:{}", line["line"])).or_insert(0.0) +=
            (share(line) * total).round();
    }
    assert!(!ours.is_empty());
    assert_eq!(ours, perfs);
}

#[test]
#[ignore = "needs perf, clang-22 and gcc"]
fn a_cold_loop_in_a_hot_function_has_no_share() {
    for compiler in [CLANG, GCC] {
        let project =
            after(&format!("{compiler} -c cold-loop.c; cc cold-loop.o -o app; {RECORD} ./app"));
        let export = project.export(&["--profile", "perf.data"]);
        assert_lines_are_perfs(&project, &export);
        let [(5, hot)] = loops(&export)[..] else { panic!("{compiler}: {:?}", loops(&export)) };
        assert!(hot > 0.9);
        assert_eq!(export.all("findings")[0]["line"], 5);
        assert_eq!(
            export.one("findings", json!({ "rule": "loop-not-vectorized", "line": 1 }))["share"],
            0.0
        );
    }
}

#[test]
#[ignore = "needs perf and gcc"]
fn a_clone_keeps_its_samples_in_a_recording_and_in_its_text() {
    let project = after(&format!(
        "{GCC} clone.c -o app; {RECORD} -F 500 --call-graph dwarf ./app; perf script >app.perf"
    ));
    let [recorded, printed] =
        ["perf.data", "app.perf"].map(|file| project.export(&["--profile", file]));
    assert_lines_are_perfs(&project, &recorded);
    for export in [&recorded, &printed] {
        // It takes eight times as many steps as `light`.
        let hottest = &export.0["profile"]["functions"][0];
        assert!(hottest["routine"] == "heavy" && share(hottest) > 0.6, "{hottest}");
        assert_eq!(loops(export)[0].0, 3);
    }
}

#[test]
#[ignore = "needs perf"]
fn a_loop_in_an_iterator_is_at_the_users_line() {
    let flags = "-O -g -Ccodegen-units=1 -Cremark=all -Zremark-dir=remarks";
    let project =
        after(&format!("RUSTC_BOOTSTRAP=1 rustc {flags} iterators.rs -o app; {RECORD} ./app"));
    let export = project.export(&["--profile", "perf.data"]);
    assert_lines_are_perfs(&project, &export);
    assert_eq!(loops(&export).iter().take(2).map(|(line, _)| *line).collect_vec(), [5, 3]);
    for export in [export, project.export(&["remarks", "app"])] {
        let findings = export.matching("findings", json!({ "routine": "iterators::two" }));
        assert_eq!(
            findings.iter().map(|found| found["line"].as_u64().unwrap()).sorted().collect_vec(),
            [3, 5]
        );
    }
}

#[test]
#[ignore = "needs perf and clang-22"]
fn a_hot_loop_that_cannot_be_fixed_fails_no_check() {
    let project = after(&format!("{CLANG} -c flips.c; cc flips.o -o app; {RECORD} ./app"));
    let profile = ["--profile", "perf.data"];
    for (before, after) in [(&profile[..], &[][..]), (&[], &profile)] {
        project.build(before);
        let run = project.run(&[&["check", "--baseline", "site"], after].concat());
        assert_eq!(run.status, 0, "{}", run.stdout);
    }
    assert!(
        share(
            project
                .export(&profile)
                .one("findings", json!({ "rule": "loop-not-vectorized", "line": 4 }))
        ) > 0.1
    );
}

#[test]
#[ignore = "needs valgrind and gcc"]
fn callgrind_counts_the_hot_loop() {
    for flag in ["", "--dump-instr=yes"] {
        let build = format!("sed -i s/400000000u/4000000u/ cold-loop.c; {GCC} cold-loop.c -o app");
        let project = after(&format!(
            "{build}; valgrind -q --tool=callgrind {flag} --callgrind-out-file=counts ./app"
        ));
        let export = project.export(&["--profile", "counts"]);
        let [(5, hot)] = loops(&export)[..] else { panic!("{flag}: {:?}", loops(&export)) };
        assert!(hot > 0.98);
        assert_eq!(export.routine("hot")["metrics"]["self_events"]["quality"], "exact");
    }
}

#[test]
#[ignore = "needs perf, clang-22 and llvm-22"]
fn lines_are_found_in_every_kind_of_debug_file() {
    let apart = "objcopy --only-keep-debug app app.debug; strip app; objcopy --add-gnu-debuglink=app.debug app";
    for (flags, step) in [
        ("-gz", ":"),
        ("-gsplit-dwarf", ":"),
        ("-gsplit-dwarf", "llvm-dwp-22 -e app -o app.dwp; rm *.dwo"),
        ("", apart),
    ] {
        let build =
            format!("{CLANG} {flags} -c cold-loop.c; clang-22 {flags} cold-loop.o -o app; {step}");
        let project = after(&format!("{build}; {RECORD} ./app"));
        assert_eq!(loops(&project.export(&["--profile", "perf.data"]))[0].0, 5, "{flags} {step}");
    }
    let project = after(&format!(
        "{CLANG} -c cold-loop.c; cc cold-loop.o -o app; strip -g app; {RECORD} ./app"
    ));
    let export = project.export(&["--profile", "perf.data"]);
    assert_contains(export.0["problems"].to_string(), "functions only, because");
    assert_eq!(export.0["profile"]["functions"][0]["routine"], "hot");
    assert_eq!(
        export.one("findings", json!({ "rule": "loop-not-vectorized", "line": 1 }))["share"],
        json!(null)
    );
}

/// These cannot run here, so the profile has one sample on each instruction that objdump lists.
#[test]
#[ignore = "needs clang-22, lld-22 and llvm-22"]
fn loops_are_found_in_aarch64_and_mach_o_code() {
    let mach_o = |arch| {
        format!(
            "ld64.lld-22 -dylib -arch {arch} -platform_version macos 12 12 nest.o -o app; dsymutil-22 app"
        )
    };
    for (target, link) in [
        ("aarch64-linux-gnu", "ld.lld-22 -shared nest.o -o app".to_owned()),
        ("arm64-apple-macos12", mach_o("arm64")),
        ("x86_64-apple-macos12", mach_o("x86_64")),
    ] {
        let project = after(&format!("{CLANG} --target={target} -c nest.c; {link}; rm nest.o"));
        let listing = shell(&project, "llvm-objdump-22 -d --no-show-raw-insn app");
        let addresses = listing
            .lines()
            .filter_map(|row| u64::from_str_radix(row.split_once(':')?.0.trim(), 16).ok())
            .collect_vec();
        let sample = |address: &u64| {
            format!(
                "app 7 1.5: 1000 cpu-clock: {address:x} scale+0x{:x} (/build/app)\n",
                address - addresses[0]
            )
        };
        project.write("app.perf", addresses.iter().map(sample).join(""));
        let export = project.export(&["--profile", "app.perf"]);
        let inner = export.0["profile"]["loops"]
            .as_array()
            .unwrap()
            .iter()
            .map(|found| (found["line"].as_u64().unwrap(), found["innermost"] == true));
        assert_eq!(inner.collect_vec(), [(2, false), (3, true)], "{target}");
        project.build(&["--profile", "app.perf"]);
        assert!(
            project.select(export.page("scale"), ".machine .tag").contains(&"vector".to_owned()),
            "{target}"
        );
    }
}

#[test]
#[ignore = "needs perf, valgrind and clang-22"]
fn a_rare_call_never_gets_the_time_of_other_callers() {
    let callgrind = "valgrind -q --tool=callgrind --callgrind-out-file=perf.data";
    let with_stacks = format!("{RECORD} --call-graph dwarf,1024");
    for hot in ["pointer", "tail"] {
        for (profiler, calls) in
            [(RECORD, 100_000_000), (&with_stacks, 100_000_000), (callgrind, 1_000_000)]
        {
            let build = format!(
                "{CLANG} -gdwarf-4 -DHOT={hot} -DCALLS={calls} -c callers.c; cc callers.o -o app"
            );
            let export =
                after(&format!("{build}; {profiler} ./app")).export(&["--profile", "perf.data"]);
            let call = export.one("findings", json!({ "rule": "call-not-inlined", "line": 10 }));
            assert!(
                call["share"].as_f64().is_none_or(|share| share < 0.05),
                "{hot}, {profiler}: {call}"
            );
            assert!(profiler != callgrind || share(call) > 0.0);
        }
    }
}

#[test]
#[ignore = "needs perf and clang-22"]
fn of_two_uses_of_one_algorithm_the_hot_one_has_the_finding() {
    let project = after(&format!("{CLANG} -c twice.cpp; c++ twice.o -o app; {RECORD} ./app"));
    let export = project.export(&["--profile", "perf.data"]);
    let first = &export.all("findings")[0];
    assert!(first["line"] == 6 && share(first) > 0.9, "{first}");
}

#[test]
#[ignore = "needs perf, valgrind and gcc"]
fn a_stripped_or_edited_program_is_named() {
    let build = format!("{GCC} cold-loop.c -o app");
    let stripped = format!("{build}; strip app; {RECORD} ./app");
    let counted = "valgrind -q --tool=callgrind --callgrind-out-file=perf.data ./app";
    let edited = format!(
        r"sed -i s/400000000u/4000000u/ cold-loop.c; {build}; {counted}; sed -i '1s/^/\n\n\n\n\n\n/' cold-loop.c; {build}"
    );
    for (script, why) in
        [(stripped, "it has no symbols"), (edited, "not the build that was profiled")]
    {
        assert_contains(
            after(&script).export(&["--profile", "perf.data"]).0["problems"].to_string(),
            why,
        );
    }
}

#[test]
#[ignore = "needs valgrind and gcc"]
fn every_case_of_a_switch_is_in_its_loop_and_each_thread_has_a_file() {
    let count = "valgrind -q --tool=callgrind --dump-instr=yes --collect-jumps=yes";
    let project = after(&format!(
        "{GCC} switch.c -o app; nm app | grep run.cold
         {count} --separate-threads=yes --callgrind-out-file=counts ./app; test ! -s counts"
    ));
    let export = project.export(&["--profile", "counts", "--profile", "counts-01"]);
    let found = export.one("spots", json!({ "routine": "run", "kind": "loop" }));
    assert_eq!([&found["count"], &found["entries"]], [400_000, 100]);
    assert!(share(found) > 0.95, "{found}");
}

#[test]
#[ignore = "needs valgrind and gcc"]
fn the_c_library_is_not_this_build_for_sharing_a_name() {
    let project = Project::new();
    project.write("a.c", "void step(int *a, int n) { for (int i = 0; i < n; i++) a[i] += i; }");
    let count = "valgrind -q --tool=callgrind --dump-instr=yes --callgrind-out-file=counts";
    shell(&project, &format!("{GCC} -c a.c; seq 1000 | {count} sort -g"));
    assert_eq!(project.export(&["--profile", "counts"]).0["profile"], Value::Null);
}
