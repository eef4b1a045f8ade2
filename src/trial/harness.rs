//! Google Benchmark and Criterion run for a fixed time, so a faster build only makes more iterations.
//! The times that they print are measured instead.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use crate::support::text::pattern;

/// No harness prints more.
const MOST_BYTES: u64 = 10_000_000;
const UNITS: [(&str, f64); 6] =
    [("ps", 1e-12), ("ns", 1e-9), ("us", 1e-6), ("µs", 1e-6), ("ms", 1e-3), ("s", 1.0)];
/// Stands for a row of times, so that two runs must have as many.
const ROW: &str = "(a benchmark's time)";

static GOOGLES_HEADING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^Benchmark +Time .*Iterations"));
/// `BM_sum/8   12.3 ns   12.2 ns   56000000`
static GOOGLES_ROW: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\S.*? +([\d.e+]+) (ns|us|ms|s) +(?:[\d.e+]+ \w+ +)?\d+(?: .*)?$"));
/// `sum   time:   [12.1 ns 12.3 ns 12.6 ns]`
static CRITERIONS_ROW: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\btime: +\[[\d.]+ \S+ ([\d.]+) (\S+) [\d.]+ \S+\]"));
/// What the two, and Cargo, print about the machine and about their own statistics.
static CHATTER: LazyLock<Regex> = LazyLock::new(|| {
    let googles = r"\d{4}-\d\d-\d\d[T ]|Running |Run on \(|CPU Caches:|L\d \w+ |Load Average:|\*\*\*WARNING|-+$|Benchmark +Time|\S.*_(mean|median|stddev|cv|BigO|RMS) ";
    let criterions = r"Benchmarking |(\S+ +)?(time|thrpt|change):|Found \d+ outliers|\d+ \(.*%\) (low|high) |Performance has |No change in performance|Change within noise|Warning: Unable to complete|Gnuplot not found";
    pattern(&format!(r"^\s*($|Finished |test result: |{googles}|{criterions})"))
});

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Harness {
    Google,
    Criterion,
}

impl Harness {
    /// `printed` is a file with the workload's standard output.
    pub fn of(printed: &Path) -> Option<Self> {
        let text = read(printed)?;
        let harness =
            if GOOGLES_HEADING.is_match(&text) { Harness::Google } else { Harness::Criterion };
        text.lines().any(|line| harness.seconds_in(line).is_some()).then_some(harness)
    }

    /// Arguments that make each benchmark take a moment. Many short runs in turn tell more than a few long ones.
    pub fn short_run(self) -> &'static str {
        match self {
            Harness::Google => "--benchmark_min_time=0.05",
            Harness::Criterion => {
                "--warm-up-time 0.05 --measurement-time 0.15 --sample-size 10 --nresamples 1001 --noplot"
            }
        }
    }

    /// Whether it keeps its statistics in a file of this path.
    pub fn keeps(self, file: &Path) -> bool {
        self == Harness::Criterion && file.iter().any(|part| part == "criterion")
    }

    /// Leaves only what the program itself printed in the files of its streams, and gives the geometric
    /// mean of the times, in seconds.
    pub fn take_times(self, streams: [&Path; 2]) -> std::io::Result<Option<f64>> {
        let mut logarithms = Vec::new();
        for file in streams {
            let Some(text) = read(file) else { continue };
            let mut own = text.lines().filter_map(|line| match self.seconds_in(line) {
                Some(seconds) => {
                    logarithms.push(seconds.ln());
                    Some(ROW)
                }
                None => (!CHATTER.is_match(line)).then_some(line),
            });
            let own = own.join("\n");
            // The run may have put a link in its place.
            fs::remove_file(file)?;
            fs::write(file, own)?;
        }
        let mean = logarithms.iter().sum::<f64>() / logarithms.len() as f64;
        Ok(mean.is_finite().then(|| mean.exp()))
    }

    fn seconds_in(self, line: &str) -> Option<f64> {
        let row = match self {
            Harness::Google => GOOGLES_ROW.captures(line).filter(|_| !CHATTER.is_match(line))?,
            Harness::Criterion => CRITERIONS_ROW.captures(line)?,
        };
        let (_, unit) = UNITS.iter().find(|(name, _)| *name == &row[2])?;
        Some(row[1].parse::<f64>().ok().filter(|time| *time > 0.0)? * unit)
    }
}

fn read(file: &Path) -> Option<String> {
    file.metadata().ok().filter(|it| it.len() <= MOST_BYTES)?;
    fs::read_to_string(file).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The mean time in nanoseconds, and what is left of the output.
    fn taken(printed: &str) -> Option<(f64, String)> {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("output");
        fs::write(&file, printed).unwrap();
        let seconds =
            Harness::of(&file)?.take_times([&file, &folder.path().join("none")]).unwrap()?;
        Some(((seconds * 1e9).round(), fs::read_to_string(file).unwrap()))
    }

    #[test]
    fn the_times_are_averaged_and_the_programs_own_lines_are_left() {
        let googles = "----------\nBenchmark       Time        CPU   Iterations\n----------\n\
            BM_a<int, 2>/8    100 ns    99.5 ns   7000 items_per_second=1G/s\nsum 42\n\
            BM_b    0.400 us    0.4 us   1800\nBM_b_stddev   0.002 us   0.002 us   3\n";
        let criterions = "a   time:   [90.0 ns 100.0 ns 110.0 ns]\n    change: [-1.0% +0.1% +2.0%] (p = 0.7 > 0.05)\n\
            Found 1 outliers among 10 measurements (10.00%)\n  1 (10.00%) high mild\nsum 42\n\n\
            b   time:   [0.39 µs 0.40 µs 0.41 µs]\n";
        for printed in [googles, criterions] {
            assert_eq!(taken(printed), Some((200.0, format!("{ROW}\nsum 42\n{ROW}"))));
        }
        assert_eq!(taken("step 3 ms 42\ntime: 5 ms\n"), None);
    }
}
