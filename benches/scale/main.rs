//! How time and memory grow with threads and with the size of the input. See `docs/performance.md`.
//!
//! `cargo bench --bench scale`. It writes 8 GB of inputs the first time.

#[path = "../harness/mod.rs"]
mod harness;
mod inputs;

use std::path::Path;

use anyhow::Result;

use harness::{Measured, Options, PERFSITE, WORKLOADS, measure, median, say};

/// A folder to build, and flags.
type Job<'j> = (&'j Path, &'j [&'j str]);

struct Typical {
    seconds: f64,
    megabytes: f64,
}

fn main() -> Result<()> {
    let options = Options::from_args()?;
    let (corpus, dir) = (options.corpus()?, options.dir.join("scale"));
    let made =
        |name: &str, write: &dyn Fn(&Path) -> Result<()>| inputs::once(&dir.join(name), write);
    say(
        "| Case | Time | Peak memory | Against | Time | Peak memory | Ratio of times |\n|---|--:|--:|---|--:|--:|--:|",
    );
    let row = |case: &str, job: Job, against: &str, other: Job| -> Result<()> {
        let [a, b] = interleaved([job, other], &options)?;
        say(format_args!(
            "| {case} | {:.2} s | {:.0} MB | {against} | {:.2} s | {:.0} MB | {:.2} |",
            a.seconds,
            a.megabytes,
            b.seconds,
            b.megabytes,
            a.seconds / b.seconds
        ));
        Ok(())
    };

    for name in WORKLOADS {
        let workload = corpus.join(name);
        row(
            &format!("{name}, one thread"),
            (&workload, &["build", "-j1"]),
            "two",
            (&workload, &["build", "-j2"]),
        )?;
    }
    let sized = |case: &str, name: &str, write: &dyn Fn(&Path, usize) -> Result<()>| {
        let whole = made(&format!("{name}-10"), &|dir| write(dir, 10))?;
        let tenth = made(&format!("{name}-1"), &|dir| write(dir, 1))?;
        row(case, (&whole, &[]), "a tenth", (&tenth, &[]))
    };
    sized("The three workloads, ten times", "copies", &|dir, times| {
        inputs::copies(&corpus, dir, times)
    })?;
    sized("1,000 files of one header's remarks", "files", &|dir, times| {
        inputs::repeating_files(&corpus, dir, 100 * times)
    })?;
    sized("One 2 GB file of repeats", "repeats", &|dir, times| {
        inputs::repeats(&corpus, dir, 200_000_000 * times)
    })?;
    sized("A recording of a million lines", "recording", &|dir, times| {
        inputs::recording(dir, 100_000 * times)
    })?;
    sized("A 200 MB build log", "log", &|dir, times| inputs::log(dir, 20_000_000 * times))?;

    Ok(())
}

fn build((folder, flags): Job, options: &Options) -> Result<Measured> {
    measure(
        &[&[PERFSITE, "build"], flags, &["-o"]].concat(),
        folder,
        &options.dir.join("sites/scale"),
    )
}

fn interleaved(jobs: [Job; 2], options: &Options) -> Result<[Typical; 2]> {
    let mut runs = [Vec::new(), Vec::new()];
    for _ in 0..options.rounds {
        for (job, runs) in jobs.iter().zip(&mut runs) {
            runs.push(build(*job, options)?);
        }
    }
    Ok(runs.map(|runs| Typical {
        seconds: median(runs.iter().map(|run| run.seconds)),
        megabytes: runs.iter().map(|run| run.peak_megabytes).fold(0.0, f64::max),
    }))
}
