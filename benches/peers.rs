//! Runs perfsite and its peers in turn on three real builds. See `docs/performance.md`.
//!
//! Each run writes a whole site into an empty folder. It fails if a count of records differs from
//! `llvm-remarkutil`'s, or if a link is dead. The first run compiles the workloads and installs
//! cargo-remark. `--opt-viewer` needs Debian's `llvm-22-tools`, `python3-yaml` and `python3-pygments`.
//!
//! `cargo bench --bench peers [-- --opt-viewer] [-- --rounds N] [-- --binary FILE]`

mod harness;
#[path = "../tests/suite/links.rs"]
mod links;

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use harness::{Measured, Options, PERFSITE, WORKLOADS, measure, median, run, say, site_sizes};

const OPT_VIEWER: &str = "/usr/lib/llvm-22/share/opt-viewer/opt-viewer.py";

struct Tool<'t> {
    name: &'static str,
    /// Run in a workload's folder, with the output folder appended.
    command: Vec<&'t str>,
    rounds: u8,
    runs: Vec<Measured>,
}

fn main() -> Result<()> {
    let options = Options::from_args()?;
    let corpus = options.corpus()?;
    let cargo_remark = options.dir.join("peers/bin/analyze-remarks");
    if !cargo_remark.exists() {
        run(Command::new("cargo")
            .args(["install", "cargo-remark", "--root"])
            .arg(options.dir.join("peers")))?;
    }

    say(
        "| Workload | Tool | Time | × perfsite | Peak memory | Site | Largest page |\n|---|---|--:|--:|--:|--:|--:|",
    );
    for name in WORKLOADS {
        let workload = corpus.join(name);
        let site = |tool: &Tool| options.dir.join("sites").join(format!("{name}-{}", tool.name));
        let mut tools = tools(&options, cargo_remark.to_str().context("--dir is not UTF-8")?);
        for round in 0..options.rounds {
            for tool in tools.iter_mut().filter(|tool| round < tool.rounds) {
                let measured = measure(&tool.command, &workload, &site(tool))?;
                tool.runs.push(measured);
            }
        }
        let seconds = |tool: &Tool| median(tool.runs.iter().map(|run| run.seconds));
        for tool in &tools {
            let sizes = site_sizes(&site(tool))?;
            say(format_args!(
                "| {name} | {} | {:.3} s | {:.2} | {:.0} MB | {:.0} MB | {:.1} MB |",
                tool.name,
                seconds(tool),
                seconds(tool) / seconds(&tools[0]),
                tool.runs.iter().map(|run| run.peak_megabytes).fold(0.0, f64::max),
                sizes.total_megabytes,
                sizes.largest_megabytes,
            ));
        }
        check_records(&workload)?;
        links::check_site(&site(&tools[0]));
    }
    say("\nRecord counts equal llvm-remarkutil's, and every link resolves.");
    Ok(())
}

fn tools<'t>(options: &'t Options, cargo_remark: &'t str) -> Vec<Tool<'t>> {
    let tool = |name, command, rounds| Tool { name, command, rounds, runs: Vec::new() };
    let mut tools = vec![
        tool("perfsite", vec![&options.binary, "build", "build", "-o"], options.rounds),
        tool(
            "cargo-remark",
            vec![cargo_remark, "--source-dir", ".", "build", "--output-dir"],
            options.rounds,
        ),
        tool("cat", vec!["sh", "-c", "cat build/*.opt.yaml >/dev/null"], options.rounds),
    ];
    // Debian's own Python is the one that has python3-yaml and python3-pygments.
    let opt_viewer =
        vec!["/usr/bin/python3", OPT_VIEWER, "--source-dir", ".", "build", "--output-dir"];
    tools.extend(options.opt_viewer.then(|| tool("opt-viewer", opt_viewer, 1)));
    tools
}

fn check_records(workload: &Path) -> Result<()> {
    let export = run(Command::new(PERFSITE).args(["export", "build"]).current_dir(workload))?;
    let export: serde_json::Value = serde_json::from_str(&export)?;
    for input in export["inputs"].as_array().context("the export has no inputs")? {
        let path = input["path"].as_str().context("an input has no path")?;
        // llvm-remarkutil refuses an empty file.
        if workload.join(path).metadata()?.len() == 0 {
            continue;
        }
        let count = ["count", "--parser=yaml", "--group-by=total", path];
        let table = run(Command::new("llvm-remarkutil-22").args(count).current_dir(workload))?;
        let theirs: u64 = table
            .lines()
            .skip(1)
            .filter_map(|row| row.rsplit(',').next()?.parse::<u64>().ok())
            .sum();
        ensure!(
            input["records"] == theirs,
            "{path}: perfsite counts {}, llvm-remarkutil {theirs}",
            input["records"]
        );
    }
    Ok(())
}
