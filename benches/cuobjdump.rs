//! Reads a real library's kernels, against `cuobjdump -res-usage`. See `docs/performance.md`.
//!
//! It fails unless the registers, stack and shared memory of all of cuRAND's kernels are equal. It needs
//! `cuobjdump` and `pip`.
//!
//! `cargo bench --bench cuobjdump [-- --rounds N]`

mod harness;

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use harness::{Options, PERFSITE, measure, median, run, say};

const PACKAGE: &str = "nvidia-curand==10.4.0.35";
const LIBRARY: &str = "nvidia/cu13/lib/libcurand.so.10";

/// A kernel's symbol and target, with its registers, stack and shared memory.
type Figures = BTreeSet<(String, String, [u64; 3])>;

fn main() -> Result<()> {
    let options = Options::from_args()?;
    let (folder, out) = (options.dir.join("curand"), options.dir.join("sites/curand"));
    if !folder.join(LIBRARY).exists() {
        run(Command::new("python3")
            .args(["-m", "pip", "install", "--no-deps", PACKAGE, "--target"])
            .arg(&folder))?;
    }
    // Each gets the output's folder as its last argument, which the shell calls $0.
    let ours = format!("'{PERFSITE}' export {LIBRARY} -o \"$0/kernels.json\"");
    let theirs = format!("cuobjdump -res-usage {LIBRARY}");
    let (mut seconds, mut usage) = ([Vec::new(), Vec::new()], String::new());
    for _ in 0..options.rounds {
        let peer = measure(&["sh", "-c", &theirs], &folder, &out)?;
        seconds[0].push(peer.seconds);
        usage = peer.stdout;
        seconds[1].push(measure(&["sh", "-c", &ours], &folder, &out)?.seconds);
    }
    let (expected, read) =
        (of_cuobjdump(&usage)?, of_export(&fs::read_to_string(out.join("kernels.json"))?)?);
    ensure!(
        expected == read,
        "the figures differ: {:?}",
        expected.symmetric_difference(&read).next()
    );
    let [theirs, ours] = seconds.map(median);
    say(format_args!(
        "{} kernels and targets agree. cuobjdump took {theirs:.2} s, and perfsite {ours:.2} s: {:.2} times as long",
        read.len(),
        ours / theirs
    ));
    Ok(())
}

fn of_cuobjdump(usage: &str) -> Result<Figures> {
    let pattern = regex::Regex::new(
        r"arch = sm_(\d+)(\w*)|Function (\S+):\s+REG:([1-9]\d*) STACK:(\d+) SHARED:(\d+)",
    )?;
    let (mut figures, mut target, mut reserved) = (Figures::new(), String::new(), 0);
    for found in pattern.captures_iter(usage) {
        if found.get(1).is_some() {
            target = format!("sm_{}{}", &found[1], &found[2]);
            reserved = if found[1].parse::<u32>()? >= 90 { 1024 } else { 0 };
        } else {
            let shared = found[6].parse::<u64>()?.saturating_sub(reserved);
            figures.insert((
                found[3].to_owned(),
                target.clone(),
                [found[4].parse()?, found[5].parse()?, shared],
            ));
        }
    }
    Ok(figures)
}

fn of_export(json: &str) -> Result<Figures> {
    let export: Value = serde_json::from_str(json)?;
    let kernels =
        export["routines"].as_array().into_iter().flatten().filter(|it| it["kind"] == "kernel");
    let figures = kernels.map(|kernel| {
        let figure = |name: &str| kernel["metrics"][name]["value"].as_u64();
        let numbers = [figure("registers")?, figure("stack_bytes")?, figure("shared_bytes")?];
        Some((
            kernel["symbol"].as_str()?.to_owned(),
            kernel["target"].as_str()?.to_owned(),
            numbers,
        ))
    });
    figures.collect::<Option<_>>().context("a kernel lacks a figure")
}
