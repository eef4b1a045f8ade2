//! `--trace-dispatch` logs, alone or mixed into other output.
//!
//! ```text
//! precompile(Tuple{typeof(Main.step), Int64})
//! #=   14.5 ms =# precompile(Tuple{typeof(Main.step), Int64}) # recompile
//! ```
//!
//! The second is from `--trace-compile`. A line appears once however often the call ran.

use ustr::Ustr;

use crate::model::julia_syntax::signature::{self, Unfinished};
use crate::model::{
    Family, Identity, Method, Metric, Metrics, OrderedMap, Position, Routine, Signature, Unit,
};
use crate::support::{limits, paths};

const CALL: &str = "precompile(";
const TUPLE: &str = "Tuple{";
/// A quoted name may hold newlines. A record still open after this many lines counts as torn.
const LINES_IN_A_RECORD: usize = 4;
const TORN: &str = "a trace line is incomplete and was skipped; use --trace-dispatch=FILE to keep other output out of it";

#[derive(Default)]
pub struct Trace {
    /// By method and signature. The number counts lines that could be from either kind of trace.
    methods: OrderedMap<Ustr, OrderedMap<Ustr, (Signature, u64)>>,
    /// A record that goes on in the next line, and the line that it starts in.
    open: Option<(String, u64)>,
    /// The line numbers of incomplete records. They are reported only if the log holds a trace.
    torn: Vec<u64>,
}

impl Trace {
    pub fn add_line(&mut self, line: &str, number: u64) {
        let starts_record = line.contains(CALL);
        self.open = match self.open.take() {
            Some((start, number))
                if !starts_record && start.lines().count() < LINES_IN_A_RECORD =>
            {
                self.add(&format!("{start}\n{line}"), number)
            }
            torn => {
                self.torn.extend(torn.map(|(_, number)| number));
                starts_record.then(|| self.add(line, number)).flatten()
            }
        };
    }

    pub fn finish(self, unit: &mut Unit) {
        let torn = self.torn.into_iter().chain(self.open.map(|(_, number)| number));
        torn.filter(|_| !self.methods.is_empty())
            .for_each(|number| unit.damaged(Position::Line(number), TORN));
        let lines = || self.methods.values().flat_map(|signatures| signatures.values());
        let has_timings = lines().any(|(seen, _)| seen.compile_time.is_some());
        let is_unclear = !has_timings && lines().any(|(_, unclear)| *unclear > 0);
        let are_compiled = is_unclear && go_by_name(unit);
        for (name, signatures) in self.methods {
            let signatures = signatures.into_values().map(|(seen, unclear)| match are_compiled {
                true => (Signature { compilations: seen.compilations + unclear, ..seen }, 0),
                false => (Signature { dispatched: unclear > 0, ..seen }, unclear),
            });
            let (signatures, dispatches): (Vec<_>, Vec<u64>) = signatures.unzip();
            let compilations = signatures.iter().map(|seen| seen.compilations).sum();
            for (kind, records) in
                [("dispatch", dispatches.iter().sum()), ("compile", compilations)]
            {
                if records > 0 {
                    unit.input.count(kind.into(), records);
                }
            }
            unit.routines.push(method(name, signatures, unit.input.path));
        }
    }

    /// Takes the records in a line, and gives the line back if its last record goes on.
    fn add(&mut self, line: &str, number: u64) -> Option<(String, u64)> {
        let (mut rest, most_torn) = (line, self.torn.len() + limits::TORN_IN_A_LINE);
        while let Some((before, after)) = rest.split_once(CALL)
            && self.torn.len() < most_torn
        {
            let list = after.strip_prefix(TUPLE).map(signature::split_list);
            match list {
                Some(Ok((types, length))) if after[TUPLE.len() + length..].starts_with(')') => {
                    let text;
                    (text, rest) = after.split_at(TUPLE.len() + length);
                    self.add_record(
                        &types,
                        text,
                        timing(before),
                        rest.starts_with(") # recompile"),
                    );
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

    fn add_record(&mut self, types: &[&str], text: &str, time: Option<f64>, is_again: bool) {
        let (signatures, text) = (
            self.methods.entry(signature::callee_name(types).into()).or_default(),
            Ustr::from(text),
        );
        let (seen, unclear) =
            signatures.entry(text).or_insert((Signature { text, ..Signature::default() }, 0));
        let add = |sum: Option<f64>| sum.into_iter().chain(time).reduce(|sum, time| sum + time);
        if time.is_none() && !is_again {
            *unclear += 1;
            return;
        }
        (seen.compilations, seen.compile_time) = (seen.compilations + 1, add(seen.compile_time));
        if is_again {
            (seen.recompilations, seen.recompile_time) =
                (seen.recompilations + 1, add(seen.recompile_time));
        }
    }
}

/// Nanoseconds, from a text that ends in `#=   14.5 ms =# `.
fn timing(before: &str) -> Option<f64> {
    let milliseconds: f64 =
        before.strip_suffix(" ms =# ")?.rsplit_once("#=")?.1.trim().parse().ok()?;
    (0.0..1e12).contains(&milliseconds).then(|| (milliseconds * 1e6).round())
}

/// Without timings, compile and dispatch traces look the same. True if the file's name says that it
/// is a compile trace.
fn go_by_name(unit: &mut Unit) -> bool {
    let name = paths::file_name(&unit.input.path).to_lowercase();
    let (is_compile, is_dispatch) = (name.contains("compile"), name.contains("dispatch"));
    unit.input.note = Some(match (is_compile, is_dispatch) {
        (true, false) => "taken for a compile trace by its name, since the lines of the two traces look the same",
        (false, true) => "taken for a dispatch trace by its name, since the lines of the two traces look the same",
        _ => "taken for a dispatch trace, since neither its lines nor its name say which it is; put `compile` in the name of a compile trace",
    }.into());
    is_compile && !is_dispatch
}

fn method(name: Ustr, signatures: Vec<Signature>, input: Ustr) -> Routine {
    let mut metrics = Metrics::default();
    if let Some(time) =
        signatures.iter().filter_map(|seen| seen.compile_time).reduce(|sum, time| sum + time)
    {
        metrics.set_exact(Metric::CompileTime, time as u64);
    }
    if signatures.iter().any(|seen| seen.compilations > 0) {
        let recompilations = signatures.iter().map(|seen| seen.recompilations).sum();
        metrics.set_exact(Metric::Recompilations, recompilations);
    }
    let family = Family::Julia(Box::new(Method { signatures, ..Method::default() }));
    let library = super::is_standard(&name);
    Routine { metrics, library, ..Routine::new(family, Identity::homeless(name), input) }
}
