//! Opens an input and tells its format from its first bytes.

mod steady;

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use super::julia::{self, folded};
use crate::discover::{Candidate, has_record_name, is_loose_hints};
use crate::model::Format;
use crate::{gzip, limits, text};
use steady::Steady;

const TOO_LARGE: &str = "is larger than 1 GiB, and was skipped; split it, or exclude it";
const LONE_RETURNS: &str =
    "ends its lines with carriage returns alone, and was skipped; save it with LF or CRLF";
const NOT_TEXT: &str =
    "is not text in UTF-8, and was skipped; if it is UTF-16, save it with a byte-order mark";

pub enum Content {
    Ours(Format),
    Foreign,
    /// These two hold the cause and the way out.
    Unsupported(&'static str),
    Damaged(&'static str),
}

pub fn open(path: &Path) -> io::Result<Box<dyn Read + Send>> {
    let mut file = BufReader::new(Steady::open(path)?);
    Ok(match file.fill_buf()?.starts_with(gzip::MAGIC) {
        true => Box::new(gzip::unpack(file)),
        false => Box::new(file),
    })
}

pub fn open_text(path: &Path) -> io::Result<impl Read + Send + use<>> {
    open(path).map(text::decode)
}

/// For the formats that are held whole.
pub fn read_whole(stream: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    stream.take(limits::MODULE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limits::MODULE_BYTES {
        Err(io::Error::other("it is larger than 1 GiB"))
    } else {
        Ok(bytes)
    }
}

pub fn identify(candidate: &Candidate) -> io::Result<Content> {
    let mut head = Vec::with_capacity(limits::SNIFF_BYTES);
    let outcome =
        open_text(&candidate.disk)?.take(limits::SNIFF_BYTES as u64).read_to_end(&mut head);
    // A cut archive still has a readable start; its reader reports where it ends.
    // A stranger's broken archive is no fault of this build.
    let is_strangers_archive =
        candidate.path.ends_with(".gz") && !candidate.named && !has_record_name(&candidate.path);
    if head.is_empty() && !is_strangers_archive {
        outcome?;
    }
    let head = String::from_utf8_lossy(&head);
    Ok(match recognise(&head, candidate) {
        Content::Ours(
            Format::Wasm | Format::WasmHints | Format::LlvmBitstream | Format::LlvmIr,
        ) if candidate.bytes > limits::MODULE_BYTES as u64 => Content::Damaged(TOO_LARGE),
        Content::Ours(Format::LlvmYaml | Format::LlvmIr)
            if !head.contains('\n') && head.contains('\r') && head.contains([':', '=']) =>
        {
            Content::Damaged(LONE_RETURNS)
        }
        content => content,
    })
}

/// Anything unrecognised is a text log, since our lines may start anywhere in one.
fn recognise(head: &str, candidate: &Candidate) -> Content {
    let name = candidate.path.trim_end_matches(".gz");
    let is_record_name = has_record_name(name);
    let has_records = has_tagged_documents(head) && head.contains("Pass:");
    let first_line = head.trim_start().lines().next().unwrap_or("");

    if head.starts_with("\0asm") {
        Content::Ours(Format::Wasm)
    } else if is_loose_hints(name) {
        Content::Ours(Format::WasmHints)
    } else if head.starts_with("RMRK")
        || is_record_name && name.ends_with(".bitstream") && !has_records
    {
        Content::Ours(Format::LlvmBitstream)
    } else if name.ends_with(".yaml-strtab") {
        Content::Unsupported(
            "holds string numbers in place of strings; compile with -fsave-optimization-record=yaml",
        )
    } else if name.ends_with(".opt-record.json") || is_gccs(head) {
        Content::Ours(Format::GccJson)
    } else if name.ends_with(".optrpt") {
        Content::Unsupported(
            "is icpx's text report, which is not read; compile with -fsave-optimization-record",
        )
    } else if name.ends_with(".ll") || head.starts_with("; ModuleID") {
        super::gpu::ir::vendor(head).map_or(Content::Foreign, |_| Content::Ours(Format::LlvmIr))
    } else if has_records || is_record_name && name.ends_with(".yaml") {
        Content::Ours(Format::LlvmYaml)
    } else if (first_line.starts_with('{') || name.ends_with(".jsonl"))
        && head.contains("\"perfsite-dispatch\"")
    {
        Content::Ours(Format::JuliaRecording)
    } else if name.ends_with(".dispatch.jsonl") && head.contains('\0') {
        Content::Damaged(NOT_TEXT)
    } else if name.ends_with(".dispatch.jsonl") && !first_line.is_empty() {
        Content::Damaged("does not start with a recording's header; record it again")
    } else if folded::is_folded(head)
        && (name.ends_with(".folded") || candidate.named && first_line.contains(';'))
    {
        let is_native = || ["::", "__libc_start", "_start;"].iter().any(|mark| head.contains(mark));
        match folded::has_julia_frames(head) || candidate.named && !is_native() {
            true => Content::Ours(Format::JuliaFolded),
            false => Content::Foreign,
        }
    } else {
        Content::Ours(Format::BuildLog)
    }
}

/// Why a file that the user named gave nothing.
pub fn explain_nothing(candidate: &Candidate) -> &'static str {
    let mut head = Vec::new();
    _ = open_text(&candidate.disk)
        .and_then(|text| text.take(limits::SNIFF_BYTES as u64).read_to_end(&mut head));
    let head = String::from_utf8_lossy(&head);
    match julia::way_out(&head) {
        Some(way_out) => way_out,
        None if folded::is_folded(&head) && head.contains(';') => {
            "holds folded stacks of native code; name it with --profile"
        }
        None if head.contains('\0') => NOT_TEXT,
        None => "holds no remarks, ptxas output, GPU IR, wasm module, Julia trace or recording",
    }
}

fn is_gccs(head: &str) -> bool {
    head.trim_start().starts_with('[')
        && ["\"generator\"", "\"optgroups\""].iter().all(|key| head.contains(key))
}

fn has_tagged_documents(head: &str) -> bool {
    head.lines().any(super::llvm::starts_record)
}
