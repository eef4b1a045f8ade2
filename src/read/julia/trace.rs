//! `--trace-dispatch` logs, alone or mixed into other output.
//!
//! ```text
//! precompile(Tuple{typeof(Main.step), Int64})
//! #=   14.5 ms =# precompile(Tuple{typeof(Main.step), Int64}) # recompile
//! ```
//!
//! The second is from `--trace-compile`. A line appears once however often the call ran.

use std::io::Read;

use memchr::memmem::Finder;
use ustr::Ustr;

use super::signature::{self, Unfinished};
use crate::model::{
    Format, Identity, Kind, OrderedMap, OrderedSet, Position, Routine, Signature, Unit,
};
use crate::paths;
use crate::read::lines::Lines;

const CALL: &str = "precompile(";
const TUPLE: &str = "Tuple{";
/// A quoted name may hold newlines. One that is still open after this many was torn.
const LINES_IN_A_RECORD: usize = 4;
const TORN: &str = "a trace line is incomplete and was skipped; use --trace-dispatch=FILE to keep other output out of it";

struct Trace {
    unit: Unit,
    /// Without timings the two kinds of trace look the same, so the file's name decides.
    is_compile_trace: bool,
    methods: OrderedMap<Ustr, OrderedSet<Signature>>,
}

/// `None` if the text holds no trace.
pub fn read(text: impl Read, path: Ustr) -> Option<Unit> {
    let name = paths::file_name(&path).to_lowercase();
    let mut trace = Trace {
        unit: Unit::new(path, Format::JuliaTrace),
        is_compile_trace: name.contains("compile") && !name.contains("dispatch"),
        methods: OrderedMap::default(),
    };
    let finder = Finder::new(CALL);
    let mut lines = Lines::new(text);
    let mut line = Vec::new();
    // A record that goes on in the next line, and the line that it starts in.
    let mut open: Option<(String, u64)> = None;
    while lines.read_into(&mut line) {
        let starts_record = finder.find(&line).is_some();
        open = match open.take() {
            Some((start, number))
                if !starts_record && start.lines().count() < LINES_IN_A_RECORD =>
            {
                trace.add(format!("{start}\n{}", String::from_utf8_lossy(&line)), number)
            }
            torn => {
                torn.into_iter()
                    .for_each(|(_, number)| trace.unit.damaged(Position::Line(number), TORN));
                starts_record
                    .then(|| trace.add(String::from_utf8_lossy(&line).into_owned(), lines.number))
                    .flatten()
            }
        };
    }
    let Trace { mut unit, methods, .. } = trace;
    open.into_iter().for_each(|(_, number)| unit.damaged(Position::Line(number), TORN));
    lines.finish(&mut unit);
    unit.routines =
        methods.into_iter().map(|(name, signatures)| method(name, signatures, path)).collect();
    (unit.input.records > 0).then_some(unit)
}

impl Trace {
    /// Takes the records in a line, and gives the line back if its last record goes on.
    fn add(&mut self, line: String, number: u64) -> Option<(String, u64)> {
        let mut rest = line.as_str();
        while let Some((before, after)) = rest.split_once(CALL) {
            let list = after.strip_prefix(TUPLE).map(signature::split_list);
            match list {
                Some(Ok((types, length))) if after[TUPLE.len() + length..].starts_with(')') => {
                    let text;
                    (text, rest) = after.split_at(TUPLE.len() + length);
                    let is_compiled =
                        before.ends_with("ms =# ") || rest.starts_with(") # recompile");
                    self.add_record(&types, text, !is_compiled && !self.is_compile_trace);
                    continue;
                }
                Some(Err(Unfinished::InQuote)) => {
                    return Some((format!("{before}{CALL}{after}"), number));
                }
                // Other mentions of the function, as in a stack trace, are not records.
                None if !before.is_empty() && !before.ends_with("ms =# ") => {}
                _ => self.unit.damaged(Position::Line(number), TORN),
            }
            rest = after;
        }
        None
    }

    fn add_record(&mut self, types: &[&str], text: &str, dispatched: bool) {
        self.unit.input.count(if dispatched { "dispatch" } else { "compile" }.into(), 1);
        let signatures = self.methods.entry(signature::callee_name(types).into()).or_default();
        signatures.insert(Signature { text: text.into(), dispatched });
    }
}

fn method(name: Ustr, signatures: OrderedSet<Signature>, input: Ustr) -> Routine {
    let mut routine = Routine::new(Kind::Method, Identity { symbol: name, home: None }, input);
    routine.library = super::is_standard(&name);
    routine.signatures = signatures.into_iter().collect();
    routine
}
