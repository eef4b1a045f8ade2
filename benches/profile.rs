//! What a profile adds to a site, against `perf report`. See `docs/performance.md`.
//!
//! The profile is of zstd as it compresses and reads back a 9 MB file. It needs Debian's `linux-perf`.
//!
//! `cargo bench --bench profile [-- --rounds N]`

mod harness;

use std::fs;
use std::process::Command;

use anyhow::Result;

use harness::{Options, PERFSITE, measure, median, run, say};

/// Each sample of the large recording holds 32 kB of stack, so a short run gives over 1 GB.
const RECORDINGS: [&str; 2] = [
    "perf record -N -e cpu-clock -o perf.data ./app ../sqlite/sqlite3.c",
    "perf record -N -e cpu-clock -m 32M --call-graph dwarf,32768 -o large.data ./app ../sqlite/sqlite3.c 3",
];

fn main() -> Result<()> {
    let options = Options::from_args()?;
    let (zstd, site) = (options.corpus()?.join("zstd"), options.dir.join("sites/profile"));
    for recording in RECORDINGS {
        run(Command::new("sh").args(["-c", recording]).current_dir(&zstd))?;
    }
    let cases: [(&str, &[&str]); 4] = [
        ("No profile", &[PERFSITE, "build", "build", "-o"]),
        ("With perf.data", &[PERFSITE, "build", "build", "--profile", "perf.data", "-o"]),
        // The shell takes the site's folder, which perf has no use for, as its own name.
        ("`perf report --sort srcline`", &["sh", "-c", "perf report --stdio --sort srcline"]),
        (
            "With the large recording",
            &[PERFSITE, "build", "build", "--profile", "large.data", "-o"],
        ),
    ];
    let mut runs = cases.map(|_| Vec::new());
    for _ in 0..options.rounds {
        for ((_, command), runs) in cases.iter().zip(&mut runs) {
            runs.push(measure(command, &zstd, &site)?);
        }
    }

    say("| Case | Time | × no profile | Peak memory |\n|---|--:|--:|--:|");
    let seconds = runs.each_ref().map(|runs| median(runs.iter().map(|run| run.seconds)));
    for (index, (name, _)) in cases.iter().enumerate() {
        let peak = runs[index].iter().map(|run| run.peak_megabytes).fold(0.0, f64::max);
        say(format_args!(
            "| {name} | {:.2} s | {:.2} | {peak:.0} MB |",
            seconds[index],
            seconds[index] / seconds[0]
        ));
    }
    for file in ["perf.data", "large.data"] {
        say(format_args!("{file} has {:.1} MB", fs::metadata(zstd.join(file))?.len() as f64 / 1e6));
    }
    Ok(fs::remove_file(zstd.join("large.data"))?)
}
