//! How often `perfsite try` finds a gain in a build that is the same. See `docs/performance.md`.
//!
//! A round has 20 trials. The busy machine also runs twice as many threads as it has cores, in bursts of
//! up to a second.
//!
//! `cargo bench --bench false_gains [-- --rounds N]`

mod harness;

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde_json::Value;

use harness::{Options, PERFSITE, run, say};

/// Each is a trial in every round.
const LOOPS: usize = 20;
const OUTCOMES: [&str; 5] = ["faster", "unchecked", "inconclusive", "same", "slower"];

/// `try` does not run a build whose code is unchanged. So the remedy goes into a decoy, and is then
/// taken out of the program that is measured.
const BUILD: &str =
    "if grep -q pragma a.c; then clang-22 -O2 a.c -o decoy; sed -i /pragma/d a.c; fi
clang-22 -O2 -c a.c && clang-22 a.o -o app";

fn source() -> String {
    let sum = |index| {
        format!(
            "__attribute__((noinline)) float sum{index}(int count) {{
  float sum = {index};
  for (int i = 0; i < count; i++) sum += values[i];
  return sum;
}}\n"
        )
    };
    let sums: String = (0..LOOPS).map(sum).collect();
    let calls = (0..LOOPS).map(|index| format!("sum{index}(4095 + count)")).join(" + ");
    format!(
        "#include <stdio.h>\nfloat values[4096];\n{sums}
int main(int count, char **words) {{
  for (int round = 0; round < 120; round++) values[round] = 1, printf(\"%f\\n\", {calls});
}}\n"
    )
}

fn outcomes(folder: &Path) -> Result<Vec<String>> {
    _ = fs::remove_dir_all(folder);
    fs::create_dir_all(folder)?;
    fs::write(folder.join("perfsite.toml"), "")?;
    fs::write(folder.join("a.c"), source())?;
    let top = LOOPS.to_string();
    let choice = ["--top", &top, "--skip", "settings", "--minutes", "60"];
    let commands = ["--verify", "true", "--build", BUILD, "--", "./app"];
    run(Command::new(PERFSITE).arg("try").args(choice).args(commands).current_dir(folder))?;

    let file: Value = serde_json::from_slice(&fs::read(folder.join("perfsite.trials.json"))?)?;
    let trials = file["trials"].as_array().context("the file has no trials")?;
    ensure!(trials.iter().all(|it| it["interval"].is_array()), "a trial was not measured");
    Ok(trials.iter().filter_map(|trial| Some(trial["outcome"].as_str()?.to_owned())).collect())
}

/// Takes a core in bursts of up to a second, as a build beside the trials would.
fn disturb(is_done: &AtomicBool) {
    while !is_done.load(Ordering::Relaxed) {
        let end = Instant::now() + Duration::from_millis(fastrand::u64(..1000));
        while Instant::now() < end {}
        thread::sleep(Duration::from_millis(fastrand::u64(..500)));
    }
}

fn main() -> Result<()> {
    let options = Options::from_args()?;
    let folder = options.dir.join("false-gains");
    let cores = thread::available_parallelism()?.get();
    say(format_args!("| Machine | Trials | {} |\n|---|{}", OUTCOMES.join(" | "), "--:|".repeat(6)));
    for (machine, disturbers) in [("Idle", 0), ("Busy", 2 * cores)] {
        let is_done = AtomicBool::new(false);
        let rounds: Result<Vec<Vec<String>>> = thread::scope(|scope| {
            for _ in 0..disturbers {
                scope.spawn(|| disturb(&is_done));
            }
            let rounds = (0..options.rounds).map(|_| outcomes(&folder)).collect();
            is_done.store(true, Ordering::Relaxed);
            rounds
        });
        let all = rounds?.concat();
        let counts = OUTCOMES.map(|outcome| all.iter().filter(|it| *it == outcome).count());
        say(format_args!("| {machine} | {} | {} |", all.len(), counts.iter().join(" | ")));
    }
    Ok(())
}
