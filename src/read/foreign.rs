//! Says what a named file is, when it is not text and no reader takes it.

use std::io::Read;

use super::head::NOT_TEXT;
use super::open;
use crate::discover::Candidate;

/// By the bytes that a file starts with.
const KINDS: [(&[u8], &str); 9] = [
    (b"PERFILE2", "is a recording of perf; name it with --profile"),
    (b"\x7fELF", "is a compressed executable or library; unpack it"),
    (
        b"!<arch>\n",
        "is a static library; name the folder of its records, or the program that it is linked into",
    ),
    (
        b"BC\xc0\xde",
        "is LLVM bitcode; name the folder of its records, or turn GPU code into text with llvm-dis",
    ),
    (
        b"MZ",
        "is a Windows executable or library, whose code is not read; name the folder of its records",
    ),
    (
        b"PK\x03\x04",
        "is a zip archive; unpack it, or if it is a site, name it with --baseline or as the only input",
    ),
    (b"\x28\xb5\x2f\xfd", "is compressed with Zstandard; unpack it"),
    (b"\xfd7zXZ\0", "is compressed with xz; unpack it"),
    (b"BZh", "is compressed with bzip2; unpack it"),
];

/// The kind of file and the way out, if it is one that people name by mistake.
pub fn other_binary(file: &Candidate) -> Option<&'static str> {
    let mut start = Vec::new();
    open::bytes(&file.disk).ok()?.take(8).read_to_end(&mut start).ok()?;
    KINDS.iter().find(|(magic, _)| start.starts_with(magic)).map(|(_, words)| *words)
}

/// For a start that has zero bytes. In UTF-16, every second byte of ASCII text is one.
pub fn not_text(head: &str) -> &'static str {
    if head.contains("\0\0") {
        "is a binary file of a kind that perfsite does not read, and was skipped"
    } else {
        NOT_TEXT
    }
}
