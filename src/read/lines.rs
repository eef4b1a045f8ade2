//! Lines of a text input, in bounded memory.

use std::io::{self, BufRead, BufReader, Read};

use crate::model::{Position, Problem, Unit};
use crate::support::limits;

const OVERLONG: &str =
    "the line is longer than 16 MiB, and its end was skipped; split or remove it";

pub struct Lines<R> {
    text: BufReader<R>,
    /// The text up to a line feed, and where its next line starts.
    held: Vec<u8>,
    next: Option<usize>,
    overlong: Vec<u64>,
    error: Option<io::Error>,
    /// The number of the line last returned, from 1. Only line feeds count, as in an editor.
    pub number: u64,
    /// No line feed follows that line.
    pub is_unfinished: bool,
}

impl<R: Read> Lines<R> {
    pub fn new(text: R) -> Self {
        let text = BufReader::with_capacity(limits::SNIFF_BYTES, text);
        Lines {
            text,
            held: Vec::new(),
            next: None,
            overlong: Vec::new(),
            error: None,
            number: 0,
            is_unfinished: false,
        }
    }

    /// Replaces `line` with the next one, without its ending. A lone carriage return ends a line
    /// too: a progress meter writes one, and the next message follows it.
    pub fn read_into(&mut self, line: &mut Vec<u8>) -> bool {
        let Some(start) = self.next.or_else(|| self.hold_next().then_some(0)) else { return false };
        let end = memchr::memchr(b'\r', &self.held[start..]).map(|length| start + length);
        line.clear();
        line.extend_from_slice(&self.held[start..end.unwrap_or(self.held.len())]);
        self.next = end.map(|end| end + 1);
        true
    }

    fn hold_next(&mut self) -> bool {
        let held = &mut self.held;
        held.clear();
        let mut read = || {
            let length =
                (&mut self.text).take(limits::RECORD_BYTES as u64).read_until(b'\n', held)?;
            if length == limits::RECORD_BYTES && !held.ends_with(b"\n") {
                self.overlong.push(self.number + 1);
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
        self.is_unfinished = !held.ends_with(b"\n");
        while held.pop_if(|last| matches!(last, b'\n' | b'\r')).is_some() {}
        true
    }

    /// Reports the lines that were too long, and any read error that ended the input early.
    pub fn finish(self, unit: &mut Unit) {
        self.overlong.into_iter().for_each(|line| unit.damaged(Position::Line(line), OVERLONG));
        let at = Some(Position::Line(self.number + 1));
        let failure = |error| Problem { at, ..Problem::unreadable(unit.input.path, &error) };
        unit.problems.extend(self.error.map(failure));
    }
}
