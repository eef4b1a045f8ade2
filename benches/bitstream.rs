//! Builds sqlite's site from YAML and from bitstream, in turn. See `docs/performance.md`.
//!
//! It also checks that both give the same findings.
//!
//! `cargo bench --bench bitstream [-- --rounds N]`

mod harness;

use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::Value;

use harness::{Options, PERFSITE, measure, median, run, say, stage_seconds};

const WORKLOADS: [&str; 2] = ["sqlite", "sqlite-bitstream"];

fn main() -> Result<()> {
    let options = Options::from_args()?;
    let corpus = options.corpus()?;
    let mut runs = [Vec::new(), Vec::new()];
    for _ in 0..options.rounds {
        for (name, runs) in WORKLOADS.iter().zip(&mut runs) {
            let command = [PERFSITE, "build", "build", "--timings", "-o"];
            runs.push(measure(
                &command,
                &corpus.join(name),
                &options.dir.join("sites").join(name),
            )?);
        }
    }

    say("| Workload | Reading | Time | × YAML | Peak memory |\n|---|--:|--:|--:|--:|");
    let seconds = runs.each_ref().map(|runs| median(runs.iter().map(|run| run.seconds)));
    for ((name, runs), time) in WORKLOADS.iter().zip(&runs).zip(seconds) {
        let reading: Result<Vec<_>> =
            runs.iter().map(|run| stage_seconds(run, "Reading")).collect();
        say(format_args!(
            "| {name} | {:.2} s | {time:.2} s | {:.2} | {:.0} MB |",
            median(reading?),
            time / seconds[0],
            runs.iter().map(|run| run.peak_megabytes).fold(0.0, f64::max),
        ));
    }

    let [yaml, bitstream] = WORKLOADS.map(|name| -> Result<Value> {
        let mut export = Command::new(PERFSITE);
        export.args(["export", "build", "--strict"]).current_dir(corpus.join(name));
        Ok(serde_json::from_str(&run(&mut export)?)?)
    });
    let (yaml, bitstream) = (yaml?, bitstream?);
    for part in ["/findings", "/routines", "/inputs/0/by_kind", "/inputs/0/by_pass"] {
        ensure!(yaml.pointer(part).is_some(), "the export has no {part}");
        ensure!(
            yaml.pointer(part) == bitstream.pointer(part),
            "{part} differs between the formats"
        );
    }
    let findings = yaml["findings"].as_array().map_or(0, Vec::len);
    say(format_args!("\nBoth give the same {findings} findings, routines and record counts."));
    Ok(())
}
