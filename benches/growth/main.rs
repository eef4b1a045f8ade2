//! Inputs whose cost could grow with the square of their size, and the crawl of a large tree. See
//! `docs/performance.md`.
//!
//! `cargo bench --bench growth`

#[path = "../harness/mod.rs"]
mod harness;
mod inputs;

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::Result;

use harness::{Measured, Options, PERFSITE, measure, median, run, say, stage_seconds};

const TREE_FILES: usize = 200_000;

fn main() -> Result<()> {
    let options = Options::from_args()?;
    let (dir, site) = (options.dir.join("growth"), options.dir.join("sites/growth"));
    say(
        "| Input | n | Time at 10 n | × time | Peak memory at 10 n | × memory |\n|---|--:|--:|--:|--:|--:|",
    );
    for (case, n, files) in inputs::CASES {
        let folders = [n, 10 * n].map(|size| (size, dir.join(size.to_string())));
        _ = fs::remove_dir_all(&dir);
        for (size, folder) in &folders {
            fs::create_dir_all(folder)?;
            files(*size)
                .into_iter()
                .try_for_each(|(name, bytes)| fs::write(folder.join(name), bytes))?;
        }
        let mut runs = [Vec::new(), Vec::new()];
        for _ in 0..options.rounds {
            for ((_, folder), runs) in folders.iter().zip(&mut runs) {
                runs.push(build(folder, &site)?);
            }
        }
        let seconds = runs.each_ref().map(|runs| median(runs.iter().map(|run| run.seconds)));
        let memory = runs.map(|runs| runs.iter().map(|run| run.peak_megabytes).fold(0.0, f64::max));
        say(format_args!(
            "| {case} | {n} | {:.2} s | {:.1} | {:.0} MB | {:.1} |",
            seconds[1],
            seconds[1] / seconds[0],
            memory[1],
            memory[1] / memory[0]
        ));
    }
    crawl(&options, &site)
}

fn build(folder: &Path, site: &Path) -> Result<Measured> {
    let has_profile = folder.join(inputs::PROFILE).exists();
    let profile = if has_profile { &["--profile", inputs::PROFILE][..] } else { &[] };
    measure(&[&[PERFSITE, "build", "--timings"], profile, &["-o"]].concat(), folder, site)
}

fn crawl(options: &Options, site: &Path) -> Result<()> {
    let tree = options.dir.join("tree");
    if !tree.join("a.opt.yaml").exists() {
        write_tree(&tree)?;
    }
    let (mut crawls, mut finds) = (Vec::new(), Vec::new());
    for _ in 0..options.rounds {
        crawls.push(stage_seconds(&build(&tree, site)?, "Looking for records")?);
        let started = Instant::now();
        run(Command::new("find").args([".", "-name", "*.opt.yaml"]).current_dir(&tree))?;
        finds.push(started.elapsed().as_secs_f64());
    }
    let (crawl, find) = (median(crawls), median(finds));
    say(format_args!(
        "\nThe crawl of {TREE_FILES} files takes {crawl:.2} s, {:.1} times as long as `find`.",
        crawl / find
    ));
    Ok(())
}

/// A tenth of its files are real objects, whose headers perfsite reads to look for GPU code.
fn write_tree(tree: &Path) -> Result<()> {
    fs::create_dir_all(tree)?;
    fs::write(tree.join("a.c"), "int twice(int a) { return 2 * a; }")?;
    run(Command::new("clang-22").args(["-O2", "-g", "-c", "a.c"]).current_dir(tree))?;
    let object = fs::read(tree.join("a.o"))?;
    for index in 0..TREE_FILES {
        let folder = tree.join(format!("part{}/dir{}", index / 5000, index / 100));
        fs::create_dir_all(&folder)?;
        let (ending, content) = match index % 10 {
            0 => ("o", &object[..]),
            other => (["d", "cmake", "h"][other % 3], &[][..]),
        };
        fs::write(folder.join(format!("file{index}.{ending}")), content)?;
    }
    run(Command::new("clang-22")
        .args(["-O2", "-g", "-c", "-fsave-optimization-record", "a.c"])
        .current_dir(tree))?;
    Ok(())
}
