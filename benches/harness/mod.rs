//! What the benchmarks share: their flags, and running a program under GNU time.

// Each benchmark uses a part of this.
#![allow(dead_code)]

use std::ffi::OsStr;
use std::fmt::Display;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use walkdir::WalkDir;

pub const PERFSITE: &str = env!("CARGO_BIN_EXE_perfsite");

pub const WORKLOADS: [&str; 3] = ["zstd", "gtest", "sqlite"];

#[derive(Parser)]
pub struct Options {
    /// Also run opt-viewer.py, once, which takes minutes
    #[arg(long)]
    pub opt_viewer: bool,
    /// Runs of each other tool; the median is shown
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..))]
    pub rounds: u8,
    /// Where the workloads, the peer and the sites are kept
    #[arg(long, default_value = concat!(env!("CARGO_TARGET_TMPDIR"), "/bench"))]
    pub dir: PathBuf,
    /// The perfsite that `peers` measures, such as that of a package
    #[arg(long, default_value = PERFSITE)]
    pub binary: String,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

impl Options {
    pub fn from_args() -> Result<Self> {
        let options = Options::parse();
        Ok(Options { dir: std::path::absolute(&options.dir)?, ..options })
    }

    /// The folder with zstd, gtest and sqlite, which are compiled the first time.
    pub fn corpus(&self) -> Result<PathBuf> {
        let corpus = self.dir.join("corpus");
        run(Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/make-corpus")).arg(&corpus))?;
        Ok(corpus)
    }
}

pub struct Measured {
    pub seconds: f64,
    /// Of the largest process.
    pub peak_megabytes: f64,
    pub stdout: String,
    pub stderr: String,
}

/// Runs `command` in `folder`, with `site` as its last argument. Every run starts without a site.
pub fn measure(command: &[impl AsRef<OsStr>], folder: &Path, site: &Path) -> Result<Measured> {
    _ = fs::remove_dir_all(site);
    fs::create_dir_all(site)?;
    // Marks the project, which would otherwise be this repository.
    fs::write(folder.join("book.toml"), "")?;
    let (peak, started) = (site.with_extension("peak"), Instant::now());
    let mut timed = Command::new("/usr/bin/time");
    let output = succeed(
        timed.args(["-f", "%M", "-o"]).arg(&peak).args(command).arg(site).current_dir(folder),
    )?;
    Ok(Measured {
        seconds: started.elapsed().as_secs_f64(),
        peak_megabytes: fs::read_to_string(peak)?.trim().parse::<f64>()? * 1024.0 / 1e6,
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    })
}

/// From a run with `--timings`.
pub fn stage_seconds(measured: &Measured, stage: &str) -> Result<f64> {
    let time =
        measured.stderr.lines().find_map(|line| line.strip_prefix(stage)?.strip_suffix(" ms"));
    Ok(time.with_context(|| format!("no time for {stage}"))?.trim().parse::<f64>()? / 1e3)
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub struct Sizes {
    pub total_megabytes: f64,
    pub largest_megabytes: f64,
}

/// The largest is of the pages alone.
pub fn site_sizes(folder: &Path) -> Result<Sizes> {
    let mut sizes = Sizes { total_megabytes: 0.0, largest_megabytes: 0.0 };
    for entry in WalkDir::new(folder) {
        let entry = entry?;
        let megabytes =
            if entry.file_type().is_file() { entry.metadata()?.len() as f64 / 1e6 } else { 0.0 };
        sizes.total_megabytes += megabytes;
        if entry.path().extension().is_some_and(|ending| ending == "html") {
            sizes.largest_megabytes = sizes.largest_megabytes.max(megabytes);
        }
    }
    Ok(sizes)
}

pub fn say(line: impl Display) {
    _ = writeln!(io::stdout(), "{line}");
}

pub fn run(command: &mut Command) -> Result<String> {
    Ok(String::from_utf8_lossy(&succeed(command)?.stdout).into_owned())
}

fn succeed(command: &mut Command) -> Result<Output> {
    let output = command.output().with_context(|| {
        format!("cannot run {command:?}; docs/performance.md lists what to install")
    })?;
    ensure!(
        output.status.success(),
        "{command:?} failed:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(output)
}
