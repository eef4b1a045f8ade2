//! Lines of a text input, in bounded memory.

use std::io::{BufRead, BufReader, Read};

use crate::limits;
use crate::model::{Problem, Unit};

pub struct Lines<R> {
    text: BufReader<R>,
    error: Option<std::io::Error>,
    /// Of the line last returned, from 1.
    pub number: u64,
}

impl<R: Read> Lines<R> {
    pub fn new(text: R) -> Self {
        Lines { text: BufReader::with_capacity(limits::SNIFF_BYTES, text), error: None, number: 0 }
    }

    /// Replaces `line` with the next one, without its ending. An overlong line is cut.
    pub fn read_into(&mut self, line: &mut Vec<u8>) -> bool {
        line.clear();
        let mut read = || {
            let length =
                (&mut self.text).take(limits::RECORD_BYTES as u64).read_until(b'\n', line)?;
            if length == limits::RECORD_BYTES && !line.ends_with(b"\n") {
                self.text.skip_until(b'\n')?;
            }
            Ok(length)
        };
        match read() {
            Ok(0) => return false,
            Ok(_) => self.number += 1,
            Err(error) => {
                self.error = Some(error);
                return false;
            }
        }
        while line.pop_if(|last| matches!(last, b'\n' | b'\r')).is_some() {}
        true
    }

    /// Reports the failed read that ended the lines early, if one did.
    pub fn finish(self, unit: &mut Unit) {
        unit.problems.extend(self.error.map(|error| Problem::unreadable(unit.input.path, &error)));
    }
}
