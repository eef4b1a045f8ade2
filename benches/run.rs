//! What `perfsite run` and `perfsite show` cost, and how often a known limit is found. See
//! `docs/performance.md`.
//!
//! It builds sqlite with clang, and measures inserts and queries. The loops are in C, C++ and Rust, and
//! each is built to have one limit. It needs Debian's `linux-perf` and `valgrind`.
//!
//! `cargo bench --bench run [-- --rounds N]`

mod harness;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use harness::{Options, PERFSITE, measure, median, run, say};

const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");
const LIMITS: [&str; 6] = ["memory", "branches", "division", "latency", "calls", "throughput"];
const KNOWN_LOOPS: [(&str, &str); 4] = [
    ("first.c", "clang-22 -O2 first.c -o app"),
    ("second.c", "gcc -O2 second.c -lm -o app"),
    ("third.cpp", "clang++-22 -O3 third.cpp -o app"),
    ("fourth.rs", "rustc -O -g fourth.rs -o app"),
];

const BUILD: &str = "clang-22 -O2 -c sqlite3.c && clang-22 -O2 workload.c sqlite3.o -lm -o app";
/// Each profiler once, as a user would start it to get the same facts.
const PROFILERS: &str = "perf record -q -N -e cpu-clock -F 9999 --call-graph dwarf,16384 -o perf.data ./app \
    && valgrind -q --tool=callgrind --dump-instr=yes --collect-jumps=yes --cache-sim=yes --branch-sim=yes \
    --callgrind-out-file=callgrind.data ./app && rm perf.data callgrind.data";

fn main() -> Result<()> {
    let options = Options::from_args()?;
    score_limits(&options.dir.join("limits"))?;

    let (sqlite, site) = (options.dir.join("run"), options.dir.join("sites/run"));
    fs::create_dir_all(&sqlite)?;
    for file in ["sqlite3.c", "sqlite3.h"] {
        fs::copy(options.corpus()?.join("sqlite").join(file), sqlite.join(file))?;
    }
    fs::copy(Path::new(REPOSITORY).join("benches/sqlite-workload.c"), sqlite.join("workload.c"))?;

    // A shell takes the site's folder, which it has no use for, as its own name.
    let by_hand = format!("'{PERFSITE}' collect -- sh -c '{BUILD}' && {PROFILERS}");
    let whole = format!("'{PERFSITE}' run --build '{BUILD}' -o \"$0\" -- ./app");
    let commands = [("The build and the profilers", by_hand), ("`run`", whole)];
    compare(&commands, options.rounds.min(3), &sqlite, &site)?;

    fs::write(sqlite.join("unmeasured.toml"), "[perfsite]\nexclude = [\"perfsite-run\"]\n")?;
    let perfsite = |words: &str| format!("exec '{PERFSITE}' {words}");
    let without = ("`build` without the run", perfsite("build --config unmeasured.toml -o \"$0\""));
    let with = ("`build` with the run", perfsite("build -o \"$0\""));
    compare(&[without, with.clone()], options.rounds, &sqlite, &site)?;

    run(Command::new(PERFSITE).args(["build", "-o", "earlier"]).current_dir(&sqlite))?;
    let compared = ("`build` with a baseline too", perfsite("build --baseline earlier -o \"$0\""));
    compare(&[with.clone(), compared], options.rounds, &sqlite, &site)?;
    let size = |file: &str| fs::metadata(sqlite.join(file)).map(|file| file.len() as f64);
    let percent = 100.0 * size("earlier/baseline.perfsite")? / size("sqlite3.opt.yaml")?;
    say(format_args!("The baseline's data is {percent:.2}% of the records"));

    let export = export(&sqlite)?;
    let hottest = &export["spots"][0];
    let routine = hottest["routine"].as_str().context("the run has no spot")?;
    let of_routine = ("`show` of the hottest routine", perfsite(&format!("show {routine}")));
    let of_line = ("`show` of its line", perfsite(&format!("show sqlite3.c:{}", hottest["line"])));
    compare(&[with, of_routine, of_line], options.rounds, &sqlite, &site)?;
    let bytes = fs::metadata(sqlite.join("perfsite-run/run/measurement"))?.len();
    say(format_args!("The measurement has {} kB", bytes / 1000));
    Ok(())
}

/// Runs each named line of the shell in turn. The ratios are to the first.
fn compare(cases: &[(&str, String)], rounds: u8, folder: &Path, site: &Path) -> Result<()> {
    let mut runs: Vec<Vec<_>> = cases.iter().map(|_| Vec::new()).collect();
    for _ in 0..rounds {
        for ((_, line), runs) in cases.iter().zip(&mut runs) {
            runs.push(measure(&["sh", "-c", line], folder, site)?);
        }
    }
    say("\n| Case | Time | Ratio | Peak memory |\n|---|--:|--:|--:|");
    let first = median(runs[0].iter().map(|run| run.seconds));
    for ((name, _), runs) in cases.iter().zip(&runs) {
        let seconds = median(runs.iter().map(|run| run.seconds));
        let peak = runs.iter().map(|run| run.peak_megabytes).fold(0.0, f64::max);
        say(format_args!("| {name} | {seconds:.2} s | {:.2} | {peak:.0} MB |", seconds / first));
    }
    Ok(())
}

fn export(folder: &Path) -> Result<Value> {
    let json = run(Command::new(PERFSITE).args(["export", "-q"]).current_dir(folder))?;
    Ok(serde_json::from_str(&json)?)
}

/// The hottest loop of each function whose name starts with a limit should get that limit.
fn score_limits(folder: &Path) -> Result<()> {
    let (mut right, mut wrong, mut all) = (0, 0, 0);
    for (source, build) in KNOWN_LOOPS {
        let project = folder.join(source);
        let original = Path::new(REPOSITORY).join("tests/fixtures/limits").join(source);
        fs::create_dir_all(&project)?;
        fs::copy(original, project.join(source))?;
        fs::write(project.join("book.toml"), "")?;
        run(Command::new(PERFSITE)
            .args(["run", "--build", build, "--", "./app"])
            .current_dir(&project))?;

        let export = export(&project)?;
        let label_of = |routine: &str| {
            let name = routine.rsplit("::").next()?;
            LIMITS.into_iter().find(|limit| name.starts_with(&format!("{limit}_")))
        };
        let mut hottest = BTreeMap::new();
        for spot in
            export["spots"].as_array().into_iter().flatten().filter(|it| it["kind"] == "loop")
        {
            hottest.entry(spot["routine"].as_str()).or_insert(spot["limit"].as_str());
        }
        for routine in export["routines"].as_array().into_iter().flatten() {
            let name = routine["name"].as_str();
            let Some(label) = name.and_then(label_of) else { continue };
            let given = hottest.get(&name).copied().flatten();
            all += 1;
            right += usize::from(given == Some(label));
            wrong += usize::from(given.is_some_and(|given| given != label));
            if given != Some(label) {
                say(format_args!("{} got {}", routine["name"], given.unwrap_or("no limit")));
            }
        }
    }
    say(format_args!("Of {all} loops, {right} got their limit, and {wrong} a wrong one"));
    Ok(())
}
