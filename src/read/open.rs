//! Opens an input, which may be gzipped.

use std::io::{self, BufReader, Read};
use std::path::Path;

use super::gzip;
use super::steady::Steady;
use crate::support::{limits, text};

pub fn bytes(path: &Path) -> io::Result<Box<dyn Read + Send>> {
    gzip::unpack_if_packed(BufReader::new(Steady::open(path)?))
}

pub fn text(path: &Path) -> io::Result<impl Read + Send + use<>> {
    bytes(path).map(text::decode)
}

/// For the formats that are held in memory whole.
pub fn read_whole(stream: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    stream.take(limits::MODULE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limits::MODULE_BYTES {
        Err(io::Error::other("it is larger than 1 GiB"))
    } else {
        Ok(bytes)
    }
}
