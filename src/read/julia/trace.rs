//! `--trace-dispatch` logs, alone or mixed into other output.
//!
//! ```text
//! precompile(Tuple{typeof(Main.step), Int64})
//! #=   14.5 ms =# precompile(Tuple{typeof(Main.step), Int64}) # recompile
//! ```
//!
//! The second is from `--trace-compile`. A line appears once however often the call ran.

use ustr::Ustr;

use super::signature::{self, Unfinished};
use crate::model::{Identity, Kind, OrderedMap, OrderedSet, Position, Routine, Signature, Unit};
use crate::paths;

const CALL: &str = "precompile(";
const TUPLE: &str = "Tuple{";
/// A quoted name may hold newlines. One that is still open after this many was torn.
const LINES_IN_A_RECORD: usize = 4;
const TORN: &str = "a trace line is incomplete and was skipped; use --trace-dispatch=FILE to keep other output out of it";

pub struct Trace {
    /// Without timings the two kinds of trace look the same, so the file's name decides.
    is_compile_trace: bool,
    methods: OrderedMap<Ustr, OrderedSet<Signature>>,
    /// A record that goes on in the next line, and the line that it starts in.
    open: Option<(String, u64)>,
    /// Reported only if the log turns out to hold a trace.
    torn: Vec<u64>,
}

impl Trace {
    pub fn new(path: Ustr) -> Self {
        let name = paths::file_name(&path).to_lowercase();
        let is_compile_trace = name.contains("compile") && !name.contains("dispatch");
        Trace { is_compile_trace, methods: OrderedMap::default(), open: None, torn: Vec::new() }
    }

    pub fn add_line(&mut self, line: &str, number: u64, unit: &mut Unit) {
        let starts_record = line.contains(CALL);
        self.open = match self.open.take() {
            Some((start, number))
                if !starts_record && start.lines().count() < LINES_IN_A_RECORD =>
            {
                self.add(&format!("{start}\n{line}"), number, unit)
            }
            torn => {
                self.torn.extend(torn.map(|(_, number)| number));
                starts_record.then(|| self.add(line, number, unit)).flatten()
            }
        };
    }

    pub fn finish(self, unit: &mut Unit) {
        let torn = self.torn.into_iter().chain(self.open.map(|(_, number)| number));
        torn.filter(|_| !self.methods.is_empty())
            .for_each(|number| unit.damaged(Position::Line(number), TORN));
        let input = unit.input.path;
        unit.routines.extend(
            self.methods.into_iter().map(|(name, signatures)| method(name, signatures, input)),
        );
    }

    /// Takes the records in a line, and gives the line back if its last record goes on.
    fn add(&mut self, line: &str, number: u64, unit: &mut Unit) -> Option<(String, u64)> {
        let mut rest = line;
        while let Some((before, after)) = rest.split_once(CALL) {
            let list = after.strip_prefix(TUPLE).map(signature::split_list);
            match list {
                Some(Ok((types, length))) if after[TUPLE.len() + length..].starts_with(')') => {
                    let text;
                    (text, rest) = after.split_at(TUPLE.len() + length);
                    let is_compiled =
                        before.ends_with("ms =# ") || rest.starts_with(") # recompile");
                    self.add_record(&types, text, !is_compiled && !self.is_compile_trace, unit);
                    continue;
                }
                Some(Err(Unfinished::InQuote)) => {
                    return Some((format!("{before}{CALL}{after}"), number));
                }
                // Other mentions of the function, as in a stack trace, are not records.
                None if !before.is_empty() && !before.ends_with("ms =# ") => {}
                _ => self.torn.push(number),
            }
            rest = after;
        }
        None
    }

    fn add_record(&mut self, types: &[&str], text: &str, dispatched: bool, unit: &mut Unit) {
        unit.input.count(if dispatched { "dispatch" } else { "compile" }.into(), 1);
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
