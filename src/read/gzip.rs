//! Unpacks gzip, and stops a small file that would expand for minutes.

use std::io::{self, BufRead, Read, Take};

use flate2::bufread::MultiGzDecoder;

use crate::support::limits;

pub const MAGIC: &[u8] = b"\x1f\x8b";

pub struct Unpacked<R> {
    /// `Take` only counts the compressed bytes read: its limit goes down from `u64::MAX`.
    decoder: MultiGzDecoder<Take<R>>,
    bytes: u64,
}

pub fn unpack<R: BufRead>(packed: R) -> Unpacked<R> {
    Unpacked { decoder: MultiGzDecoder::new(packed.take(u64::MAX)), bytes: 0 }
}

/// The content of a stream that may be gzipped.
pub fn unpack_if_packed(
    mut file: impl BufRead + Send + 'static,
) -> io::Result<Box<dyn Read + Send>> {
    Ok(match file.fill_buf()?.starts_with(MAGIC) {
        true => Box::new(unpack(file)),
        false => Box::new(file),
    })
}

impl<R: BufRead> Read for Unpacked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let packed = u64::MAX - self.decoder.get_ref().limit();
        if self.bytes > limits::FREELY_EXPANDED_BYTES.max(packed * limits::EXPANSION) {
            let reason = format!("it expands to more than {} times its size", limits::EXPANSION);
            return Err(io::Error::other(reason));
        }
        self.decoder.read(buffer).inspect(|length| self.bytes += *length as u64)
    }
}

#[cfg(test)]
mod tests {
    use flate2::Compression;
    use flate2::read::GzEncoder;

    use super::*;

    #[test]
    fn zeros_are_stopped_once_they_pass_the_free_size() {
        let mut mebibyte = Vec::new();
        let mut encoder = GzEncoder::new(io::repeat(0).take(1 << 20), Compression::default());
        encoder.read_to_end(&mut mebibyte).unwrap();
        let unpacked = |times| io::copy(&mut unpack(&mebibyte.repeat(times)[..]), &mut io::sink());
        assert_eq!(unpacked(2).unwrap(), 2 << 20);
        assert!(unpacked(65).unwrap_err().to_string().contains("500 times its size"));
    }
}
