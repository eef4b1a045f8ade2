//! The two formats that users keep. Every version of either opens in every later release, so a
//! change to what they hold needs a default, or a new version and a migration.
//!
//! Both are a line such as `perfsite-snapshot 1`, and then gzip.

pub mod baseline;
mod frames;
pub mod snapshot;

use std::io::{self, BufRead, BufReader, BufWriter, Read};

use anyhow::{Context, Result, bail, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::{gzip, limits};

struct Container {
    name: &'static str,
    /// The one that is written, and the newest that is read.
    version: u32,
}

impl Container {
    fn heading(&self) -> String {
        format!("{} {}\n", self.name, self.version)
    }

    fn is_in(&self, file: impl Read) -> bool {
        let mut start = Vec::new();
        _ = file.take(self.name.len() as u64 + 1).read_to_end(&mut start);
        start.strip_suffix(b" ") == Some(self.name.as_bytes())
    }

    /// What follows the heading. gzip's checksum fails a read at the end of damaged content.
    fn open<R: Read>(&self, file: R) -> Result<impl BufRead + use<R>> {
        let (mut file, mut heading) = (BufReader::new(file), Vec::new());
        file.by_ref().take(64).read_until(b'\n', &mut heading)?;
        let heading = String::from_utf8_lossy(&heading);
        let version =
            heading.strip_prefix(self.name).and_then(|rest| rest.trim().parse::<u32>().ok());
        match version
            .filter(|&version| version > 0)
            .context("its first line is damaged; get the file again")?
        {
            version if version > self.version => bail!(
                "it has version {version}, and this perfsite reads up to {}; upgrade perfsite",
                self.version
            ),
            _ => Ok(BufReader::new(gzip::unpack(file))),
        }
    }
}

/// `None` at the end.
fn next_line(content: &mut impl BufRead) -> Result<Option<String>> {
    let mut line = String::new();
    let length = content.take(limits::STORED_LINE_BYTES).read_line(&mut line).context(DAMAGED)?;
    ensure!(
        (length as u64) < limits::STORED_LINE_BYTES,
        "it has a line longer than 1 GiB; use the build's own folder instead"
    );
    Ok((length > 0).then_some(line))
}

/// One gzip member. Members can be made apart, and joined.
fn compress(
    level: u32,
    write: impl FnOnce(&mut BufWriter<GzEncoder<Vec<u8>>>) -> io::Result<()>,
) -> io::Result<Vec<u8>> {
    let encoder = GzEncoder::new(Vec::new(), Compression::new(level));
    let mut out = BufWriter::with_capacity(1 << 16, encoder);
    write(&mut out)?;
    out.into_inner()?.finish()
}

const DAMAGED: &str = "it is damaged or cut short; get the file again";
