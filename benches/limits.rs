//! Inputs that are too large for `cargo test`, each under a cap on memory and time. It fails if
//! one is not read or refused as `docs/limits.md` says.
//!
//! The caps are 8 GB of address space and 120 s, on two threads. It needs `sh`, `timeout` and GNU time.
//!
//! `cargo bench --bench limits`

mod harness;
#[allow(dead_code)]
#[path = "../tests/suite/links.rs"]
mod links;

use std::fs::{self, File};
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::read::GzEncoder;

use harness::{Options, PERFSITE, measure, say, site_sizes};

/// Address space in kB, and seconds. Status 2 is a refusal, whose message is checked.
const CAPPED: &str =
    r#"ulimit -v 8000000; timeout 120 "$0" build -j2 . input.* -o "$1"; [ $? -le 2 ]"#;

struct Case {
    name: &'static str,
    write: fn(&Path) -> io::Result<()>,
    /// What the terminal must show.
    says: &'static str,
}

const CASES: &[Case] = &[
    Case {
        name: "600,000 functions",
        write: |dir| {
            let function = |index| {
                record(
                    "Analysis",
                    "asm-printer",
                    "InstructionCount",
                    index % 1000 + 1,
                    &format!("f{index}"),
                    "NumInstructions: '9'",
                )
            };
            fs::write(dir.join("input.opt.yaml"), each(0..600_000, function))
        },
        says: "600,001 functions",
    },
    Case {
        name: "A source of 250,000 lines, with a remark on every fifth",
        write: |dir| {
            fs::write(
                dir.join("a.c"),
                each(0..250_000, |line| format!("sum += a[{line}] * b[i]; // step\n")),
            )?;
            let remark = |index| {
                record(
                    "Missed",
                    "gvn",
                    "LoadClobbered",
                    5 * index + 1,
                    &format!("f{}", index / 100),
                    "String: load",
                )
            };
            fs::write(dir.join("input.opt.yaml"), each(0..50_000, remark))
        },
        says: "50,001 records",
    },
    Case {
        name: "Two functions inlined into each other 50,000 times",
        write: |dir| {
            let inlined =
                |line, caller, callee| record("Passed", "inline", "Inlined", line, caller, callee);
            let turn = |line| inlined(line, "a", "Callee: b") + &inlined(line, "b", "Callee: a");
            fs::write(dir.join("input.opt.yaml"), each(1..50_001, turn))
        },
        says: "100,001 records",
    },
    Case {
        name: "Symbols and Julia types nested 5,000 to 200,000 deep",
        write: |dir| {
            let symbols = [
                format!("_Z1f{}i", "P".repeat(16_000)),
                format!("_R{}", "INv".repeat(5_000)),
                format!("'?a@@3{}HA'", "PEA".repeat(5_000)),
            ];
            fs::write(
                dir.join("input.opt.yaml"),
                symbols.map(|symbol| missed_loop(&symbol)).concat(),
            )?;
            let (open, close) = ("Type{".repeat(200_000), "}".repeat(200_000));
            fs::write(dir.join("input.log"), format!("precompile(Tuple{{{open}Int{close}}})\n"))
        },
        says: "5 records",
    },
    Case {
        name: "Typed IR that is inlined 50,000 deep",
        write: |dir| {
            let levels = "│ ┌ @ int.jl:1 within `f`\n│ %1 = dynamic f(x)::Any\n│ unreachable\n"
                .repeat(50_000);
            fs::write(dir.join("input.txt"), format!("CodeInfo(\n{levels}) => Any\n"))
        },
        says: "1 method",
    },
    Case {
        name: "A line of 100,000 torn traces",
        write: |dir| {
            let torn = "precompile(Tuple{".repeat(100_000);
            fs::write(
                dir.join("input.log"),
                format!("precompile(Tuple{{typeof(Main.f)}})\n{torn}\n"),
            )
        },
        says: "line 2: a trace line is incomplete",
    },
    Case {
        name: "A record of 40 MiB",
        write: |dir| fs::write(dir.join("input.opt.yaml"), missed_loop(&"x".repeat(40 << 20))),
        says: "line 1: the record is larger than 16 MiB",
    },
    Case {
        name: "Records that unpack to 16 GiB of zeros",
        write: |dir| fs::write(dir.join("input.opt.yaml.gz"), packed_zeros()?),
        says: "more than 500 times its size",
    },
    Case {
        name: "A snapshot of the same",
        write: |dir| {
            fs::write(
                dir.join("input.snapshot"),
                [b"perfsite-snapshot 1\n".into(), packed_zeros()?].concat(),
            )
        },
        says: "more than 500 times its size",
    },
    Case {
        name: "A wasm module of 2 GiB",
        write: |dir| lengthened(&dir.join("input.wasm"), b"\0asm\x01\0\0\0", 2 << 30),
        says: "larger than 1 GiB",
    },
    Case {
        name: "A source of 300 MiB",
        write: |dir| {
            lengthened(&dir.join("a.c"), b"int a;", 300 << 20)?;
            fs::write(dir.join("input.opt.yaml"), missed_loop("f"))
        },
        says: "2 records",
    },
];

fn main() -> Result<()> {
    let dir = Options::from_args()?.dir.join("limits");
    let (project, site) = (dir.join("project"), dir.join("site"));
    say("| Input | Time | Peak memory | Largest page |\n|---|--:|--:|--:|");
    for Case { name, write, says } in CASES {
        _ = fs::remove_dir_all(&project);
        fs::create_dir_all(&project)?;
        fs::write(project.join("whole.opt.yaml"), missed_loop("whole"))?;
        write(&project)?;
        let run = measure(&["sh", "-c", CAPPED, PERFSITE], &project, &site).context(*name)?;
        let shown = run.stdout + &run.stderr;
        ensure!(shown.contains(says), "{name}: no `{says}` in:\n{shown}");
        let largest = if site.join("index.html").exists() {
            links::check_site(&site);
            format!("{:.2} MB", site_sizes(&site)?.largest_megabytes)
        } else {
            "no site".to_owned()
        };
        say(format_args!(
            "| {name} | {:.1} s | {:.0} MB | {largest} |",
            run.seconds, run.peak_megabytes
        ));
    }
    Ok(fs::remove_dir_all(dir)?)
}

fn each(numbers: Range<usize>, text: impl Fn(usize) -> String) -> String {
    numbers.map(text).collect()
}

fn record(tag: &str, pass: &str, name: &str, line: usize, function: &str, arg: &str) -> String {
    format!(
        "--- !{tag}\nPass: {pass}\nName: {name}\nDebugLoc: {{ File: a.c, Line: {line}, Column: 1 }}\nFunction: {function}\nArgs:\n  - {arg}\n...\n"
    )
}

fn missed_loop(function: &str) -> String {
    record("Missed", "loop-vectorize", "MissedDetails", 1, function, "String: loop not vectorized")
}

fn packed_zeros() -> io::Result<Vec<u8>> {
    let mut member = Vec::new();
    GzEncoder::new(io::repeat(0).take(16 << 20), Compression::default())
        .read_to_end(&mut member)?;
    Ok(member.repeat(1024))
}

/// The rest is a hole, which takes no room on the disk.
fn lengthened(path: &Path, start: &[u8], bytes: u64) -> io::Result<()> {
    fs::write(path, start)?;
    File::options().write(true).open(path)?.set_len(bytes)
}
