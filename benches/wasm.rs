//! Hints every call of DuckDB's module, and times perfsite against a bare walk of its operators.
//! See `docs/performance.md`. It needs `npm`.
//!
//! `cargo bench --bench wasm`

mod harness;

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use wasm_encoder::{CustomSection, Encode, Section};
use wasmparser::{Operator, Parser, Payload, TypeRef};

use harness::{Options, PERFSITE, measure, median, run, say, site_sizes, stage_seconds};

const PACKAGE: &str = "@duckdb/duckdb-wasm@1.32.0";
const MODULE: &str = "package/dist/duckdb-eh.wasm";

fn main() -> Result<()> {
    let options = Options::from_args()?;
    let dir = options.dir.join("wasm");
    fs::create_dir_all(&dir)?;
    if !dir.join(MODULE).exists() {
        let archive =
            run(Command::new("npm").args(["pack", "--silent", PACKAGE]).current_dir(&dir))?;
        run(Command::new("tar").args(["xzf", archive.trim(), MODULE]).current_dir(&dir))?;
    }
    let (hinted, calls) = with_hints(&fs::read(dir.join(MODULE))?)?;
    fs::write(dir.join("hinted.wasm"), hinted)?;

    let (mut walks, mut reads, mut builds) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..options.rounds {
        let started = Instant::now();
        std::hint::black_box(walk(&dir.join("hinted.wasm"))?);
        walks.push(started.elapsed().as_secs_f64());
        let build = measure(
            &[PERFSITE, "build", "hinted.wasm", "--timings", "-o"],
            &dir,
            &dir.join("site"),
        )?;
        ensure!(
            build.stdout.replace(',', "").contains(&format!(" {calls} records")),
            "{}",
            build.stdout
        );
        reads.push(stage_seconds(&build, "Reading")? + stage_seconds(&build, "Analyzing")?);
        builds.push(build);
    }
    let (walk, read) = (median(walks), median(reads));

    let sizes = site_sizes(&dir.join("site"))?;
    say(format_args!("{calls} hinted calls"));
    say(format_args!(
        "wasmparser's walk: {walk:.3} s; reading, checking and demangling: {read:.3} s, {:.2} times that",
        read / walk
    ));

    say(format_args!(
        "The whole build: {:.1} s, {:.0} MB of memory, a site of {:.0} MB whose largest page has {:.2} MB",
        median(builds.iter().map(|build| build.seconds)),
        builds.iter().map(|build| build.peak_megabytes).fold(0.0, f64::max),
        sizes.total_megabytes,
        sizes.largest_megabytes
    ));
    Ok(())
}

/// Reads the file and each of its operators, on one thread.
fn walk(path: &Path) -> Result<u64> {
    let (bytes, mut count) = (fs::read(path)?, 0);
    for payload in Parser::new(0).parse_all(&bytes) {
        if let Payload::CodeSectionEntry(body) = payload? {
            let mut operators = body.get_operators_reader()?;
            while !operators.eof() {
                std::hint::black_box(operators.read()?);
                count += 1;
            }
        }
    }
    Ok(count)
}

/// The module with a frequency on every call, from a quarter to four times, and how many calls it has.
fn with_hints(module: &[u8]) -> Result<(Vec<u8>, u64)> {
    let (mut function, mut functions, mut calls) = (0u32, 0u32, 0);
    let (mut entries, mut before_code, mut previous_end) = (Vec::new(), 0, 0);
    for payload in Parser::new(0).parse_all(module) {
        let payload = payload?;
        let end = payload.as_section().map_or(previous_end, |(_, range)| range.end as usize);
        match payload {
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    function += u32::from(matches!(import?.ty, TypeRef::Func(_)));
                }
            }
            Payload::CodeSectionStart { .. } => before_code = previous_end,
            Payload::CodeSectionEntry(body) => {
                let mut offsets = Vec::new();
                for read in body.get_operators_reader()?.into_iter_with_offsets() {
                    if let (Operator::Call { .. } | Operator::CallIndirect { .. }, position) = read?
                    {
                        offsets.push((position - body.range().start) as u32);
                    }
                }
                [function, offsets.len() as u32]
                    .iter()
                    .for_each(|number| number.encode(&mut entries));
                for offset in offsets {
                    offset.encode(&mut entries);
                    entries.extend([1, 30 + (calls % 5) as u8]);
                    calls += 1;
                }
                (function, functions) = (function + 1, functions + 1);
            }
            _ => {}
        }
        previous_end = end;
    }
    let (mut data, mut hinted) = (Vec::new(), module[..before_code].to_vec());
    functions.encode(&mut data);
    data.extend(entries);
    CustomSection { name: "metadata.code.instr_freq".into(), data: data.into() }
        .append_to(&mut hinted);
    hinted.extend(&module[before_code..]);
    Ok((hinted, calls))
}
