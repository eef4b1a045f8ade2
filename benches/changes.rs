//! Snapshots and comparisons on three real builds. See `docs/performance.md`.
//!
//! It also checks that each snapshot gives the report of its records, and that zstd with its lines
//! moved has no change.
//!
//! `cargo bench --bench changes`

mod harness;

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::Value;
use walkdir::WalkDir;

use harness::{Options, PERFSITE, WORKLOADS, measure, median, run, say, site_sizes};

const COMPILE_ZSTD: &str = r#"mkdir build && ls lib/common/*.c lib/compress/*.c lib/decompress/*.c lib/dictBuilder/*.c |
    xargs -P 2 -I{} sh -c 'clang-22 -O3 -DZSTD_DISABLE_ASM -g -fsave-optimization-record -c {} -o build/$(basename {} .c).o' && touch book.toml .done"#;

fn main() -> Result<()> {
    let options = Options::from_args()?;
    let corpus = options.corpus()?;
    let [earlier, later] = ["earlier", "later"].map(|name| options.dir.join("sites").join(name));
    say(
        "| Workload | Snapshot | Share of its YAML | Build | With `--baseline` | More time |\n|---|--:|--:|--:|--:|--:|",
    );
    for name in WORKLOADS {
        let workload = corpus.join(name);
        let (mut plain, mut compared) = (Vec::new(), Vec::new());
        for _ in 0..options.rounds {
            plain.push(measure(&[PERFSITE, "build", "build", "-o"], &workload, &earlier)?.seconds);
            let command =
                [PERFSITE, "build", "build", "--baseline", &earlier.to_string_lossy(), "-o"];
            compared.push(measure(&command, &workload, &later)?.seconds);
        }
        let snapshot = options.dir.join(format!("{name}.snapshot")).to_string_lossy().into_owned();
        run(Command::new(PERFSITE)
            .args(["export", "build", "--format", "snapshot", "-o", &snapshot])
            .current_dir(&workload))?;
        let [whole, stored] = [export(&workload, &["build"])?, export(&workload, &[&snapshot])?];
        ensure!(
            ["routines", "findings"].iter().all(|list| whole[list] == stored[list]),
            "{name}'s snapshot gives another report"
        );

        let megabytes = fs::metadata(&snapshot)?.len() as f64 / 1e6;
        let share = 100.0 * megabytes / site_sizes(&workload.join("build"))?.total_megabytes;
        let (plain, compared) = (median(plain), median(compared));
        let more = 100.0 * (compared / plain - 1.0);
        say(format_args!(
            "| {name} | {megabytes:.1} MB | {share:.1}% | {plain:.2} s | {compared:.2} s | {more:.0}% |"
        ));
    }

    let (zstd, moved) = (corpus.join("zstd"), options.dir.join("zstd-moved"));
    rebuild_with_a_comment(&zstd, &moved)?;
    let report = export(&moved, &["build", "--baseline", &zstd.join("build").to_string_lossy()])?;
    let findings = report["findings"].as_array().into_iter().flatten();
    let lists = report["changes"].as_object().into_iter().flat_map(|lists| lists.values());
    let changes: Vec<&Value> = (findings.filter(|finding| !finding["change"].is_null()))
        .chain(lists.filter_map(Value::as_array).flatten())
        .collect();
    ensure!(
        report["changes"].is_object() && changes.is_empty(),
        "moving zstd's lines changed {changes:#?}"
    );
    say(
        "\nEach snapshot gives the report of its records. zstd with its lines moved has no change.",
    );
    Ok(())
}

fn export(folder: &Path, args: &[&str]) -> Result<Value> {
    Ok(serde_json::from_str(&run(Command::new(PERFSITE)
        .arg("export")
        .args(args)
        .current_dir(folder))?)?)
}

/// In another folder, with one more line at the top of every file.
fn rebuild_with_a_comment(zstd: &Path, moved: &Path) -> Result<()> {
    if moved.join(".done").exists() {
        return Ok(());
    }
    _ = fs::remove_dir_all(moved);
    for entry in WalkDir::new(zstd.join("lib")) {
        let entry = entry?;
        let copy = moved.join(entry.path().strip_prefix(zstd)?);
        match entry.file_type().is_dir() {
            true => fs::create_dir_all(copy)?,
            false => fs::write(
                copy,
                [&b"/* One more line. */\n"[..], &fs::read(entry.path())?].concat(),
            )?,
        }
    }
    run(Command::new("sh").args(["-ec", COMPILE_ZSTD]).current_dir(moved)).map(drop)
}
