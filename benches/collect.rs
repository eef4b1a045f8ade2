//! What `perfsite collect` adds to a build that has its flags already, and to one that has not.
//! See `docs/performance.md`.
//!
//! It makes 60 C files with and without `collect`, and gives the median of the ratios of the times.
//! GCC starts perfsite for each compile, which takes about 3 ms. A shell script would save most of that,
//! but it would repeat every exception in `collect/gcc.rs`, and fail in a folder mounted `noexec`.
//!
//! `cargo bench --bench collect [-- --rounds N]`

mod harness;

use std::fs;
use std::process::Command;
use std::time::Instant;

use anyhow::Result;

use harness::{Options, PERFSITE, median, run, say};

const MAKEFILE: &str = "all: $(patsubst %.c,%.o,$(wildcard *.c))\n";
const FLAGS: [&str; 2] = ["-O2 -g -fsave-optimization-record", "-O2"];

/// `collect` costs a little for each compile, so short ones show it best.
const SOURCES: usize = 60;

fn source(functions: usize) -> String {
    let function = |index| {
        format!("void f{index}(int *v, int n) {{ for (int i = 0; i < n; i++) v[i] *= {index}; }}\n")
    };
    (2..functions + 2).map(function).collect()
}

fn main() -> Result<()> {
    let options = Options::from_args()?;
    let folder = options.dir.join("collect");
    say(
        "| Compiler | Flags | Functions in each file | Plain | With `collect` | Ratio |\n|---|---|--:|--:|--:|--:|",
    );
    for (compiler, flags, functions) in itertools::iproduct!(["clang-22", "gcc"], FLAGS, [1, 30]) {
        _ = fs::remove_dir_all(&folder);
        fs::create_dir_all(&folder)?;
        fs::write(folder.join("Makefile"), MAKEFILE)?;
        for index in 0..SOURCES {
            fs::write(folder.join(format!("{index}.c")), source(functions))?;
        }
        let mut seconds = [Vec::new(), Vec::new()];
        for _ in 0..options.rounds {
            let commands = [&["env"][..], &[PERFSITE, "collect", "--"]];
            for (command, seconds) in commands.iter().zip(&mut seconds) {
                let mut build = Command::new(command[0]);
                build
                    .args(&command[1..])
                    .args(["make", "-B", "-j2"])
                    .envs([("CC", compiler), ("CFLAGS", flags)]);
                let started = Instant::now();
                run(build.current_dir(&folder))?;
                seconds.push(started.elapsed().as_secs_f64());
            }
        }
        // The machine's speed drifts, so each build is compared with the one just before it.
        let rounds = seconds[0].iter().zip(&seconds[1]);
        let ratio = median(rounds.map(|(plain, collected)| collected / plain));
        let [plain, collected] = seconds.map(median);
        say(format_args!(
            "| {compiler} | {flags} | {functions} | {plain:.2} s | {collected:.2} s | {ratio:.2} |"
        ));
    }
    Ok(())
}
