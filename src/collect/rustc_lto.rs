//! The records of rustc's link-time optimization.
//!
//! With several codegen units or with LTO, that stage does the vectorizing, and writes no records.
//! LLVM can print them instead. A printed remark does not name its function, so LLVM is also told to
//! print each pass that it starts, and to work on one thread, which keeps the lines in order:
//!
//! ```text
//!  Running pass 491 LoopVectorizePass on _ZN3app3add17h0123456789abcdefE
//! remark: src/main.rs:5:19: vectorized loop (vectorization width: 4, interleaved count: 2)
//! ```

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::LazyLock;

use regex::Regex;

use super::cargo::Wrapped;
use super::rustc_earlier;
use crate::model::dialect::RUSTC_LTO_ENDING;
use crate::read;
use crate::support::text::pattern;

const ONE_THREAD: &str = "-Zno-parallel-backend";
const PRINTING: [&str; 4] = [
    "-Cllvm-args=-print-pass-numbers",
    "-Cllvm-args=-pass-remarks=^(loop-vectorize|loop-unroll|inline)$",
    "-Cllvm-args=-pass-remarks-missed=^(loop-vectorize|inline)$",
    "-Cllvm-args=-pass-remarks-analysis=^loop-vectorize$",
];

/// ThinLTO gives this ending to a local function that another unit now calls.
static RENAMED: LazyLock<Regex> = LazyLock::new(|| pattern(r"\.llvm\.[0-9]+"));

/// Whether this compile has such a stage, and this rustc can be made to tell of it.
pub fn is_needed(wrapped: &Wrapped) -> bool {
    let has_stage = match wrapped.setting("lto") {
        Some("off" | "no" | "n" | "false") => false,
        Some(_) => true,
        // A later crate or the linker does it.
        None if wrapped.setting("linker-plugin-lto").is_some() => false,
        None => wrapped.setting("codegen-units") != Some("1"),
    };
    has_stage && wrapped.has_option(ONE_THREAD)
}

/// Writes what LLVM prints to a record file in `folder`, and passes on all other output at once.
pub fn run(
    mut rustc: Command,
    wrapped: &Wrapped,
    folder: &Path,
    name: &str,
) -> io::Result<ExitStatus> {
    let mut printed = tempfile::tempfile_in(folder)?;
    let mut child = rustc.arg(ONE_THREAD).args(PRINTING).stderr(Stdio::piped()).spawn()?;
    let sorted = child.stderr.take().map(|lines| {
        sort_lines(BufReader::with_capacity(1 << 16, lines), BufWriter::new(&printed), io::stderr())
    });
    let status = child.wait()?;
    sorted.transpose()?;

    if printed.stream_position()? > 0 {
        let mut out =
            BufWriter::new(File::create(folder.join(format!("{name}{RUSTC_LTO_ENDING}")))?);
        rustc_earlier::write(folder, wrapped.setting("lto").is_some(), &mut out)?;
        printed.rewind()?;
        io::copy(&mut printed, &mut out)?;
        out.flush()?;
    }
    Ok(status)
}

fn sort_lines(
    printed: impl BufRead,
    mut records: impl Write,
    mut others: impl Write,
) -> io::Result<()> {
    let (mut function, mut remark) = (String::new(), String::new());
    // The last line makes the last remark end.
    for line in printed.split(b'\n').chain([Ok(b" Running pass ".to_vec())]) {
        let bytes = line?;
        let line = String::from_utf8_lossy(&bytes);
        let pass = line.strip_prefix(" Running pass ");
        // Only this remark goes on for another line.
        if remark.contains("unsafe dependent memory")
            && pass.is_none()
            && !line.starts_with("remark: ")
            && !line.starts_with('{')
        {
            remark += &format!(" {line}");
            continue;
        }
        if !remark.is_empty() {
            let [line, holder] = [&remark, &function].map(|text| RENAMED.replace_all(text, ""));
            records.write_all(read::as_record(&line, &holder).unwrap_or_default().as_bytes())?;
            remark.clear();
        }
        match pass {
            Some(pass) => pass.rsplit(' ').next().unwrap_or_default().clone_into(&mut function),
            None if line.starts_with("remark: ") => remark = line.into_owned(),
            None => others.write_all(&[&bytes[..], b"\n"].concat())?,
        }
    }
    records.flush()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_remark_gets_its_function_and_other_lines_pass() {
        let printed = " Running pass 7 LoopVectorizePass on add.llvm.42
remark: a.rs:5:19: loop not vectorized: unsafe dependent memory operations in loop.
Backward loop carried data dependence.
{\"artifact\":\"a.rmeta\"}
";
        let (mut records, mut others) = (Vec::new(), Vec::new());
        super::sort_lines(printed.as_bytes(), &mut records, &mut others).unwrap();
        let records = String::from_utf8(records).unwrap();
        for part in ["UnsafeDep\n", "Function:        'add'\n", "Line: 5,", "loop. Backward loop"] {
            assert!(records.contains(part), "{part} in {records}");
        }
        assert_eq!(others, b"{\"artifact\":\"a.rmeta\"}\n");
    }
}
