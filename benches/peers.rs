//! Runs perfsite and its peers in turn on three real builds. See `docs/performance.md`.
//!
//! `cargo bench [-- --opt-viewer] [-- --rounds N]`

#[path = "../tests/suite/links.rs"]
mod links;

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use walkdir::WalkDir;

const WORKLOADS: [&str; 3] = ["zstd", "gtest", "sqlite"];
const OPT_VIEWER: &str = "/usr/lib/llvm-22/share/opt-viewer/opt-viewer.py";

#[derive(Parser)]
struct Options {
    /// Also run opt-viewer.py, once, which takes minutes
    #[arg(long)]
    opt_viewer: bool,
    /// Runs of each other tool; the median is shown
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,
    /// Where the workloads, the peer and the sites are kept
    #[arg(long, default_value = concat!(env!("CARGO_TARGET_TMPDIR"), "/bench"))]
    dir: PathBuf,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

struct Tool {
    name: &'static str,
    /// Run in a workload's folder, with the output folder appended.
    command: Vec<OsString>,
    rounds: u8,
    /// Seconds and peak bytes.
    runs: Vec<(f64, u64)>,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let dir = std::path::absolute(&options.dir)?;
    run(Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/make-corpus"))
        .arg(dir.join("corpus")))?;
    let cargo_remark = dir.join("peers/bin/analyze-remarks");
    if !cargo_remark.exists() {
        run(Command::new("cargo")
            .args(["install", "cargo-remark", "--root"])
            .arg(dir.join("peers")))?;
    }

    let mut out = io::stdout();
    writeln!(
        out,
        "| Workload | Tool | Time | × perfsite | Peak memory | Site | Largest page |\n|---|---|--:|--:|--:|--:|--:|"
    )?;
    for name in WORKLOADS {
        let workload = dir.join("corpus").join(name);
        let site = |tool: &Tool| dir.join("sites").join(format!("{name}-{}", tool.name));
        let mut tools = tools(&options, &cargo_remark);
        for round in 0..options.rounds {
            for tool in tools.iter_mut().filter(|tool| round < tool.rounds) {
                let measured = measure(tool, &workload, &site(tool), &dir.join("peak"))?;
                tool.runs.push(measured);
            }
        }
        for tool in &tools {
            let sizes = file_sizes(&site(tool))?;
            let megabytes = |bytes: Option<u64>| bytes.unwrap_or(0) as f64 / 1e6;
            writeln!(
                out,
                "| {name} | {} | {:.2} s | {:.1} | {:.0} MB | {:.0} MB | {:.1} MB |",
                tool.name,
                tool.median(),
                tool.median() / tools[0].median(),
                megabytes(tool.runs.iter().map(|(_, peak)| *peak).max()),
                megabytes(Some(sizes.iter().sum())),
                megabytes(sizes.iter().copied().max()),
            )?;
        }
        check_records(&workload)?;
        links::check_site(&site(&tools[0]));
    }
    Ok(writeln!(out, "\nRecord counts equal llvm-remarkutil's, and every link resolves.")?)
}

fn tools(options: &Options, cargo_remark: &Path) -> Vec<Tool> {
    let tool = |name, program: &Path, args: &[&str], rounds| {
        let command = [program.into()].into_iter().chain(args.iter().map(OsString::from)).collect();
        Tool { name, command, rounds, runs: Vec::new() }
    };
    let mut tools = vec![
        tool(
            "perfsite",
            env!("CARGO_BIN_EXE_perfsite").as_ref(),
            &["build", "build", "--config", "book.toml", "-o"],
            options.rounds,
        ),
        tool(
            "cargo-remark",
            cargo_remark,
            &["--source-dir", ".", "build", "--output-dir"],
            options.rounds,
        ),
    ];
    // Debian's own Python is the one that has python3-yaml and python3-pygments.
    let opt_viewer = tool(
        "opt-viewer",
        "/usr/bin/python3".as_ref(),
        &[OPT_VIEWER, "--source-dir", ".", "build", "--output-dir"],
        1,
    );
    tools.extend(options.opt_viewer.then_some(opt_viewer));
    tools
}

impl Tool {
    fn median(&self) -> f64 {
        let mut seconds: Vec<f64> = self.runs.iter().map(|(seconds, _)| *seconds).collect();
        seconds.sort_by(f64::total_cmp);
        seconds[seconds.len() / 2]
    }
}

/// Every run starts without a site. The peak is that of the largest process.
fn measure(tool: &Tool, workload: &Path, site: &Path, peak_file: &Path) -> Result<(f64, u64)> {
    _ = fs::remove_dir_all(site);
    fs::create_dir_all(site)?;
    // Marks the project, which would otherwise be this repository.
    fs::write(workload.join("book.toml"), "")?;
    let started = Instant::now();
    run(Command::new("/usr/bin/time")
        .args(["-f", "%M", "-o"])
        .arg(peak_file)
        .args(&tool.command)
        .arg(site)
        .current_dir(workload))?;
    let seconds = started.elapsed().as_secs_f64();
    Ok((seconds, fs::read_to_string(peak_file)?.trim().parse::<u64>()? * 1024))
}

fn file_sizes(folder: &Path) -> Result<Vec<u64>> {
    let files = WalkDir::new(folder)
        .into_iter()
        .filter(|entry| entry.as_ref().map_or(true, |entry| entry.file_type().is_file()));
    files.map(|entry| Ok(entry?.metadata()?.len())).collect()
}

fn check_records(workload: &Path) -> Result<()> {
    let export = run(Command::new(env!("CARGO_BIN_EXE_perfsite"))
        .args(["export", "build"])
        .current_dir(workload))?;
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

fn run(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| {
        format!("cannot run {command:?}; docs/performance.md lists what to install")
    })?;
    ensure!(
        output.status.success(),
        "{command:?} failed:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
