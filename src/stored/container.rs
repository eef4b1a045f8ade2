//! What the packed formats share: a first line such as `perfsite-snapshot 1`, and then gzip.
//!
//! Unpacked and joined, the gzip members are lines of JSON in UTF-8. To look inside a file, run
//! `tail -n +2 FILE | gunzip`.

use std::io::{self, BufRead, BufReader, BufWriter, Read};

use anyhow::{Context, Result, anyhow, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::read::gzip;
use crate::support::limits;

pub const DAMAGED: &str = "it is damaged or cut short; get the file again";

pub struct Container {
    pub name: &'static str,
    /// The version that is written, which is the newest that can be read.
    pub version: u32,
}

impl Container {
    pub fn heading(&self) -> String {
        format!("{} {}\n", self.name, self.version)
    }

    pub fn is_in(&self, file: impl Read) -> bool {
        let mut start = Vec::new();
        _ = file.take(self.name.len() as u64 + 1).read_to_end(&mut start);
        start.strip_suffix(b" ") == Some(self.name.as_bytes())
    }

    /// The file's version, and its content. Damage fails the last read, by gzip's checksum.
    pub fn open<R: Read>(&self, file: R) -> Result<(u32, impl BufRead + use<R>)> {
        let (mut file, mut heading) = (BufReader::new(file), Vec::new());
        file.by_ref().take(64).read_until(b'\n', &mut heading).context(DAMAGED)?;
        ensure!(!heading.is_empty(), "it is empty; write it again");
        let heading = String::from_utf8_lossy(&heading);
        let version = heading.strip_prefix(self.name).and_then(|rest| rest.trim().parse().ok());
        let version = version.filter(|&version| version > 0);
        let version = version.context("its first line is damaged; get the file again")?;
        Ok((version, BufReader::new(gzip::unpack(file))))
    }

    pub fn too_new(&self, version: u32) -> anyhow::Error {
        let newest = self.version;
        anyhow!(
            "it has version {version}, and this perfsite reads up to {newest}; upgrade perfsite"
        )
    }
}

/// `None` at the end.
pub fn next_line(content: &mut impl BufRead) -> Result<Option<String>> {
    let mut line = String::new();
    let length = content.take(limits::STORED_LINE_BYTES).read_line(&mut line).context(DAMAGED)?;
    ensure!(
        (length as u64) < limits::STORED_LINE_BYTES,
        "it has a line longer than 1 GiB; use the build's own folder instead"
    );
    Ok((length > 0).then_some(line))
}

/// Makes one gzip member. Threads can each make one, and the members are then joined.
pub fn compress(
    level: u32,
    write: impl FnOnce(&mut BufWriter<GzEncoder<Vec<u8>>>) -> io::Result<()>,
) -> io::Result<Vec<u8>> {
    let encoder = GzEncoder::new(Vec::new(), Compression::new(level));
    let mut out = BufWriter::with_capacity(1 << 16, encoder);
    write(&mut out)?;
    out.into_inner()?.finish()
}
