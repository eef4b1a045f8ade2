//! Parses one record in exactly the layout that LLVM writes.
//!
//! ```text
//! --- !Missed
//! Pass:            inline
//! Name:            NoDefinition
//! DebugLoc:        { File: 'a/path/that/passes/the/wrap/column.c',
//!                    Line: 27, Column: 7 }
//! Function:        peaks
//! Args:
//!   - Callee:          report
//!     DebugLoc:        { File: signal.c, Line: 2, Column: 0 }
//! ...
//! ```

use foldhash::{HashMap, HashMapExt};
use ustr::Ustr;

use super::{RECORD_START, Record, scalar};
use crate::model::{Arg, Place};

const BLOCK_INDENT: &str = "      ";

/// Caches the text that it has parsed, which also avoids the locks of the shared string table.
pub struct Scanner<'t, A> {
    scalars: HashMap<&'t str, Ustr>,
    args: HashMap<&'t str, A>,
    places: HashMap<&'t str, Place>,
}

impl<A> Default for Scanner<'_, A> {
    fn default() -> Self {
        const USUAL: usize = 1_500;
        Scanner {
            scalars: HashMap::with_capacity(USUAL),
            args: HashMap::with_capacity(USUAL),
            places: HashMap::with_capacity(USUAL),
        }
    }
}

struct Cursor<'t>(&'t str);

impl<'t> Cursor<'t> {
    /// Takes the rest of the line, without blanks at either end.
    fn line(&mut self) -> &'t str {
        self.line_as_written().trim_ascii()
    }

    fn line_as_written(&mut self) -> &'t str {
        let end = memchr::memchr(b'\n', self.0.as_bytes()).map_or(self.0.len(), |end| end + 1);
        let line;
        (line, self.0) = self.0.split_at(end);
        line
    }

    /// Takes the rest of the line, and the indented lines that continue it.
    fn item(&mut self) -> &'t str {
        let start = self.0;
        self.line_as_written();
        while self.0.starts_with("    ") {
            self.line_as_written();
        }
        &start[..start.len() - self.0.len()]
    }

    #[inline]
    fn skip(&mut self, prefix: &str) -> bool {
        self.0.strip_prefix(prefix).map(|rest| self.0 = rest).is_some()
    }

    #[inline]
    fn field(&mut self, key: &str) -> Option<&'t str> {
        self.skip(key).then(|| self.line())
    }
}

impl<'t, A: Copy> Scanner<'t, A> {
    /// Fills `record` and returns what follows its `...`. `None` for any other layout.
    /// Each distinct argument goes through `prepare` once.
    pub fn record(
        &mut self,
        text: &'t str,
        record: &mut Record<A>,
        mut prepare: impl FnMut(Arg) -> A,
    ) -> Option<&'t str> {
        let mut cursor = Cursor(text);
        record.tag = self.scalar(cursor.field(RECORD_START)?)?;
        record.pass = self.scalar(cursor.field("Pass:")?)?;
        record.name = self.scalar(cursor.field("Name:")?)?;
        record.place = if cursor.skip("DebugLoc:") { Some(self.place(&mut cursor)?) } else { None };
        record.function = self.scalar(cursor.field("Function:")?)?;
        record.hotness = cursor.field("Hotness:").map(str::parse).transpose().ok()?;
        record.args.clear();
        if cursor.field("Args:").is_some_and(|rest| !rest.is_empty()) {
            return None;
        }
        while cursor.skip("  - ") {
            let start = cursor.0;
            let item = cursor.item();
            if let Some(known) = self.args.get(item) {
                record.args.push(*known);
                continue;
            }
            cursor.0 = start;
            let (arg, is_block) = self.arg(&mut cursor)?;
            let arg = prepare(arg);
            // A block may go on after an empty line, where an item ends.
            if !is_block && start.len() - cursor.0.len() == item.len() {
                self.args.insert(item, arg);
            }
            record.args.push(arg);
        }
        cursor.skip("...").then_some(cursor.0)
    }

    fn scalar(&mut self, written: &'t str) -> Option<Ustr> {
        if let Some(text) = self.scalars.get(written) {
            return Some(*text);
        }
        let text = Ustr::from(&scalar::unquote(written)?);
        self.scalars.insert(written, text);
        Some(text)
    }

    /// Also returns whether its value is a block of lines.
    fn arg(&mut self, cursor: &mut Cursor<'t>) -> Option<(Arg, bool)> {
        let line = cursor.line();
        // PTX opcodes make keys such as 'INST_a: b', which are quoted.
        let key_end = match line.as_bytes().first()? {
            b'\'' => line.find("': ")? + 1,
            b'"' => line.find("\": ")? + 1,
            _ => line.find(": ")?,
        };
        let key = self.scalar(&line[..key_end])?;
        let written = line[key_end + 1..].trim_ascii_start();
        let is_block = written == "|";
        let value = if is_block { block(cursor) } else { self.scalar(written)? };
        let place = if cursor.skip("    DebugLoc:") { Some(self.place(cursor)?) } else { None };
        Some((Arg { key, value, place }, is_block))
    }

    /// Reads `{ File: f, Line: 1, Column: 2 }` from its end, since commas in `f` are not quoted.
    fn place(&mut self, cursor: &mut Cursor<'t>) -> Option<Place> {
        let start = cursor.0;
        // It may wrap before `Line` and before `Column`.
        (0..3).find(|_| cursor.line().ends_with('}'))?;
        let flow = start[..start.len() - cursor.0.len()].trim_ascii();
        if let Some(place) = self.places.get(flow) {
            return Some(*place);
        }
        let (rest, column) = last_number(flow.strip_suffix(" }")?, "Column: ")?;
        let (rest, line) = last_number(rest, "Line: ")?;
        let place = Place { file: self.scalar(rest.strip_prefix("{ File: ")?)?, line, column };
        self.places.insert(flow, place);
        Some(place)
    }
}

/// Splits `rest, Key: 12` into `rest` and 12.
#[inline]
fn last_number<'t>(text: &'t str, key: &str) -> Option<(&'t str, u32)> {
    let digits = text.bytes().rev().take_while(u8::is_ascii_digit).count();
    let (rest, number) = text.split_at(text.len() - digits);
    Some((rest.strip_suffix(key)?.trim_ascii_end().strip_suffix(',')?, number.parse().ok()?))
}

/// LLVM indents a block by six spaces and gives no indicator, so further spaces are text.
fn block(cursor: &mut Cursor) -> Ustr {
    let mut text = String::new();
    while cursor.skip(BLOCK_INDENT) || cursor.0.starts_with(['\n', '\r']) {
        text.push_str(cursor.line_as_written().trim_end_matches(['\n', '\r']));
        text.push('\n');
    }
    text.into()
}
