//! Large inputs, made from the three workloads or by construction.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use walkdir::WalkDir;

use crate::harness::WORKLOADS;

/// Fills `dir` unless an earlier run did.
pub fn once(dir: &Path, write: &dyn Fn(&Path) -> Result<()>) -> Result<PathBuf> {
    if !dir.join(".done").exists() {
        fs::create_dir_all(dir)?;
        write(dir)?;
        fs::write(dir.join(".done"), "")?;
    }
    Ok(dir.to_owned())
}

fn create(path: &Path) -> Result<BufWriter<File>> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    Ok(BufWriter::new(File::create(path)?))
}

/// Each copy has its own sources, and a suffix on every function's name.
pub fn copies(corpus: &Path, dir: &Path, times: usize) -> Result<()> {
    for entry in WORKLOADS.iter().flat_map(|name| WalkDir::new(corpus.join(name))) {
        let entry = entry?;
        let relative = entry.path().strip_prefix(corpus)?;
        if !entry.file_type().is_file() {
            continue;
        }
        let bytes = fs::read(entry.path())?;
        for copy in 0..times {
            let mut out = create(&dir.join(format!("copy{copy}")).join(relative))?;
            match relative.to_string_lossy().ends_with(".opt.yaml") {
                true => renamed(str::from_utf8(&bytes)?, &format!(".part.{copy}"), &mut out)?,
                false => out.write_all(&bytes)?,
            }
            out.flush()?;
        }
    }
    Ok(())
}

fn renamed(records: &str, suffix: &str, out: &mut impl Write) -> Result<()> {
    let fields = || records.lines().map(|line| (line, line.split_once(": ").unwrap_or_default()));
    let is_name =
        |key: &str| ["Function", "Callee", "Caller"].iter().any(|name| key.ends_with(name));
    let names: HashSet<&str> =
        fields().filter(|(_, (key, _))| is_name(key)).map(|(_, (_, name))| name.trim()).collect();
    for (line, (key, value)) in fields() {
        let is_renamed = (is_name(key) || key.ends_with("String")) && names.contains(value.trim());
        writeln!(
            out,
            "{line}{}",
            if is_renamed && !line.ends_with(['\'', '"']) { suffix } else { "" }
        )?;
    }
    Ok(())
}

/// About 1 MB of whole records, mostly about headers.
fn header_records(corpus: &Path) -> Result<String> {
    let records = fs::read_to_string(corpus.join("gtest/build/gtest.opt.yaml"))?;
    let end = records[..1_000_000].rfind("\n--- !").map_or(0, |at| at + 1);
    Ok(records[..end].to_owned())
}

pub fn repeating_files(corpus: &Path, dir: &Path, count: usize) -> Result<()> {
    let records = header_records(corpus)?;
    (0..count)
        .try_for_each(|index| Ok(fs::write(dir.join(format!("unit{index}.opt.yaml")), &records)?))
}

pub fn repeats(corpus: &Path, dir: &Path, bytes: usize) -> Result<()> {
    let (records, mut out) = (header_records(corpus)?, create(&dir.join("repeats.opt.yaml"))?);
    (0..bytes / records.len()).try_for_each(|_| out.write_all(records.as_bytes()))?;
    Ok(out.flush()?)
}

/// One method for each 200 lines, with its calls, time samples and boxes.
pub fn recording(dir: &Path, lines: usize) -> Result<()> {
    let mut out = create(&dir.join("run.dispatch.jsonl"))?;
    writeln!(
        out,
        r#"{{"t":"header","format":"perfsite-dispatch","version":1,"runtime":"julia","runtime_version":"1.12.5","threads":1,"runs":4}}"#
    )?;
    let (methods, amount) = (lines / 200, r#"{"v":5000,"q":"sampled","n":5}"#);
    for id in 1..=methods {
        let place = format!(r#""file":"src/m{}.jl","line":{}"#, id / 50, id % 50 * 10 + 1);
        writeln!(out, r#"{{"t":"method","id":{id},"name":"m{id}","scope":"Main",{place}}}"#)?;
        writeln!(out, r#"{{"t":"frame","id":{id},"name":"m{id}",{place},"method":{id}}}"#)?;
    }
    for line in 0..lines - 2 * methods {
        let [a, b, c] = [line / 200, line / 20 * 7, line * 13].map(|number| number % methods + 1);
        match line % 3 {
            0 => writeln!(
                out,
                r#"{{"t":"call","site":[{b}],"callee":{c},"count":{{"v":9,"q":"exact"}}}}"#
            ),
            1 => writeln!(
                out,
                r#"{{"t":"sample","thread":1,"state":"run","stack":[{a},{b},{c}],"ns":{amount}}}"#
            ),
            _ => writeln!(
                out,
                r#"{{"t":"alloc","stack":[{a},{b}],"class":"box_other","type":"Float64","count":{amount},"bytes":{amount},"payload":{amount}}}"#
            ),
        }?;
    }
    writeln!(out, r#"{{"t":"end","records":{}}}"#, lines + 1)?;
    Ok(out.flush()?)
}

/// A build's output, in which one line of ten is a distinct remark.
pub fn log(dir: &Path, bytes: usize) -> Result<()> {
    let (mut out, mut written) = (create(&dir.join("build.log"))?, 0);
    for index in 0.. {
        let (file, line) = (index / 200, index % 200 + 1);
        let other = format!(
            "[{index}] clang -O2 -g -Iinclude -Ithird_party/include -DNDEBUG -c src/unit{file}.c -o unit{file}.o\n"
        );
        let remark = format!(
            "src/unit{file}.c:{line}:3: remark: loop not vectorized [-Rpass-missed=loop-vectorize]\n"
        );
        let lines = other.repeat(9) + &remark;
        out.write_all(lines.as_bytes())?;
        written += lines.len();
        if written >= bytes {
            break;
        }
    }
    Ok(out.flush()?)
}
