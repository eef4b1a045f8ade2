//! Cuts a stream of records into pieces that each hold whole records.

use std::io::{self, Read};

use memchr::memmem;

use crate::support::limits;

pub struct Chunk {
    pub bytes: Vec<u8>,
    pub is_last: bool,
}

/// Ends after a chunk that `is_last`, or after an error.
pub struct Chunks<R> {
    text: Option<R>,
    size: usize,
    /// The start of a record whose end has not been read.
    carried: Vec<u8>,
    /// Held back until the bytes before it have been handed out.
    error: Option<io::Error>,
}

impl<R: Read> Chunks<R> {
    pub fn new(text: R, size: usize) -> Self {
        Chunks { text: Some(text), size, carried: Vec::new(), error: None }
    }
}

impl<R: Read> Iterator for Chunks<R> {
    type Item = io::Result<Chunk>;

    fn next(&mut self) -> Option<Self::Item> {
        let Some(mut text) = self.text.take() else { return self.error.take().map(Err) };
        let mut bytes = std::mem::take(&mut self.carried);
        loop {
            bytes.reserve_exact(self.size);
            match (&mut text).take(self.size as u64).read_to_end(&mut bytes) {
                Ok(length) if length == self.size => {}
                outcome => {
                    self.error = outcome.err();
                    return Some(Ok(Chunk { bytes, is_last: self.error.is_none() }));
                }
            }
            // A record over the size limit is cut anyway, and the scanner reports it as damaged.
            let end = (memmem::rfind(&bytes, b"\n--- !").map(|newline| newline + 1))
                .or((bytes.len() > limits::RECORD_BYTES).then_some(bytes.len()));
            if let Some(end) = end {
                self.carried = bytes.split_off(end);
                self.text = Some(text);
                return Some(Ok(Chunk { bytes, is_last: false }));
            }
        }
    }
}
