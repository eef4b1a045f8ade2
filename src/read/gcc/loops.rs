//! What became of each loop. The vectorizer writes, at the top level:
//!
//! ```text
//! scope    === analyze_loop_nest ===       holds an attempt for each vector size
//! failure  statement clobbers memory: …    why the last attempt failed
//! failure  couldn't vectorize loop         or success: loop vectorized using 16 byte vectors
//! ```

use std::sync::LazyLock;

use foldhash::HashSet;
use ustr::Ustr;

use super::record::Record;
use super::sums::SumNotes;
use crate::model::dialect::{CHEAP_ONLY, FEW_ITERATIONS, GCC_NOTE, VECTORIZER};
use crate::model::{Arg, Place, Remark};
use crate::read::wording::{Wordings, arg};

/// LLVM's nearest name for a reason, or one of ours, by a part of GCC's text. The first match wins.
const REASONS: [(&str, &[&str]); 16] = [
    (GCC_NOTE, &["__asm__"]),
    (CHEAP_ONLY, &CHEAP_COST_MODEL),
    ("GccCall", &["function is not vectorizable"]),
    ("GccVolatile", &["volatile type"]),
    ("GccEarlyExit", &["early exit", "early break"]),
    ("CantVectorizeLibcall", &["clobbers memory", "contains function calls", "can throw"]),
    ("CantReorderMemOps", &["versioning for alias", "runtime alias check", "run-time tests"]),
    ("UnsafeDep", &["dependence", "possible alias"]),
    (FLOAT_ORDER, &["unsafe fp math", "in-order", "not commutative/associative", "no reduc code"]),
    ("CantComputeNumberOfIterations", &["number of iterations cannot be computed"]),
    (FEW_ITERATIONS, &["iteration count too small"]),
    ("VectorizationNotBeneficial", &["profitable", "costings", "iteration count"]),
    ("NoCFGForSelect", &["control flow in loop"]),
    ("NonReductionValueUsedOutsideLoop", &["unsupported use in stmt"]),
    ("CantIdentifyArrayBounds", &["not affine", "data ref analysis", "not suitable for"]),
    (
        "CantVectorizeInstruction",
        &["stmt not supported", "no vectype", "data-type", "bad operation"],
    ),
];

const FLOAT_ORDER: &str = "CantReorderFPOps";

/// GCC's verdict on a loop that stays scalar.
pub const REFUSED: &str = "couldn't vectorize loop";

/// What only the cost model of `-O2` objects to.
const CHEAP_COST_MODEL: [&str; 2] =
    ["would need to be peeled", "one iteration of the vector loop would be more expensive"];

/// Phrases that GCC uses only for a loop that contains another loop.
const OUTER: [&str; 4] = [
    "Considering outer-loop",
    "multiple nested loops",
    "consecutive inner loops",
    "outerloop form",
];

/// Up to GCC 13, an inner and an outer loop with a branch are refused in the same words, from two lines
/// of one function. Those lie about 22 and 58 lines below its start. Later versions have only one.
const BRANCH: &str = "not vectorized: control flow in loop";
const LINES_TO_OUTER_BRANCH: u32 = 40;

static VECTORIZED: LazyLock<Wordings<()>> = LazyLock::new(|| {
    Wordings::new(&[((), r"^(?:epilogue )?loop vectorized using (?:\D*(?<VectorBytes>\d+) byte)?")])
});

#[derive(Default)]
pub struct Loops {
    /// The analysis of the loop whose verdict has not been read yet.
    analysis: Option<Analysis>,
    vectorized: HashSet<(Option<Ustr>, Option<Place>)>,
    /// Where GCC gave a nest of loops a second copy, for strides other than 1.
    versioned: HashSet<Body>,
    /// The vectorized loops there whose second copy has not been refused.
    fallbacks: HashSet<(Body, Option<Place>)>,
}

/// A function's own code, or what it inlined at one call.
type Body = (Option<Ustr>, Option<Place>);

fn body_of(record: &Record) -> Body {
    (record.function, record.inlined_at())
}

struct Analysis {
    /// An outer loop's failure is dropped, to match LLVM, which reports only on inner loops.
    is_outer: bool,
    /// An outer loop with a branch keeps its remarks, but they are no verdict.
    is_only_noted: bool,
    /// The line of GCC's source where its look at the loop's form starts.
    form_line: Option<u32>,
    /// Why the first attempt failed, if that differs from the last. GCC reports the last attempt,
    /// which has the narrowest vectors and often fails for that reason alone.
    first_failure: Option<Remark>,
    sum_notes: SumNotes,
}

impl Loops {
    /// The remarks for a top-level record. `None` if it is only a note.
    pub fn translate(&mut self, record: &Record) -> Option<Vec<Remark>> {
        if record.is("scope", "vect") && record.text().starts_with("=== analyze_loop_nest") {
            self.analysis = Some(Analysis::of(record));
            return None;
        }
        if record.is("success", "lversion") {
            self.versioned.insert(body_of(record));
        }
        if !["vect", "cunroll", "cunrolli", "loop2_unroll"].contains(&record.pass?.as_str()) {
            return None;
        }
        let (args, rest) = record.first_line();
        let text: String = args.iter().map(|arg| arg.value.as_str()).collect();
        let this_loop = (record.function, record.location);
        let mut remarks = if record.is("failure", "vect") {
            self.failure(record, &text, args)?
        } else if record.kind != "success" {
            return None;
        } else {
            let (pass, name, mut parsed) = success(&text)?;
            let analysis = self.analysis.take_if(|_| pass == VECTORIZER);
            // A second success at one place, with no new analysis, is about the remainder loop.
            let is_remainder = match pass {
                VECTORIZER => !self.vectorized.insert(this_loop) && analysis.is_none(),
                _ => self.vectorized.contains(&this_loop),
            };
            if is_remainder {
                return None;
            }
            if pass == VECTORIZER && self.versioned.contains(&body_of(record)) {
                self.fallbacks.insert((body_of(record), record.location));
            }
            let sum = analysis.and_then(|analysis| analysis.sum_notes.sum());
            parsed.extend(sum.map(|sum| arg(sum.key(), "")));
            vec![record.remark(
                "Passed",
                pass,
                name,
                if pass == VECTORIZER { parsed } else { args },
            )]
        };
        remarks.extend(record.note(&rest));
        Some(remarks)
    }

    fn failure(&mut self, record: &Record, text: &str, args: Vec<Arg>) -> Option<Vec<Remark>> {
        if text.starts_with(REFUSED) {
            let first_failure = match self.analysis.take() {
                Some(Analysis { is_outer: true, .. }) => return None,
                // Fortran's `x(:)` gives every loop such a second copy, and it hardly ever runs.
                _ if self.fallbacks.remove(&(body_of(record), record.location)) => {
                    return Some(vec![record.remark("Missed", VECTORIZER, GCC_NOTE, args)]);
                }
                Some(Analysis { is_only_noted: true, .. }) => {
                    return Some(vec![record.remark("Missed", VECTORIZER, GCC_NOTE, args)]);
                }
                analysis => analysis.and_then(|analysis| analysis.first_failure),
            };
            let verdict = record.remark("Missed", VECTORIZER, "MissedDetails", args);
            return Some(first_failure.into_iter().chain([verdict]).collect());
        }
        let analysis = self.analysis.as_mut()?;
        analysis.is_outer |= is_about_outer_loop(text);
        if analysis.is_outer_branch(record, text) {
            analysis.is_only_noted = true;
            return Some(vec![record.remark("Missed", VECTORIZER, GCC_NOTE, args)]);
        }
        let is_the_reason =
            !analysis.is_outer && analysis.first_failure.is_none() && !text.is_empty();
        is_the_reason.then(|| vec![record.remark("Analysis", VECTORIZER, reason_name(text), args)])
    }
}

/// The analysis of a loop for one vector size.
#[derive(Default)]
struct Attempt<'r> {
    /// The last record that summarizes the failure, with its first line.
    summary: Option<(&'r Record, String)>,
    blamed: Option<Place>,
}

impl<'r> Attempt<'r> {
    fn add_failure(&mut self, record: &'r Record, line: &str) {
        // GCC prints the precise reason at the top level. Here it leaves an empty record, whose
        // location is the statement at fault.
        if line.is_empty() {
            self.blamed = record.location;
        } else if line.starts_with("can't operate on partial vectors") {
            // This only rules out one way to handle the remainder, and the analysis goes on.
        } else if line.starts_with("bad operation") && self.words().is_some_and(is_decisive) {
            // This only repeats that the attempt has failed.
        } else if ["bad ", "not vectorized", "can't "].iter().any(|it| line.starts_with(it))
            || is_decisive(line)
        {
            self.summary = Some((record, line.to_owned()));
        }
    }

    fn words(&self) -> Option<&str> {
        self.summary.as_ref().map(|(_, words)| words.as_str())
    }

    fn reason(&self) -> Option<Remark> {
        let (record, words) = self.summary.as_ref()?;
        let reason =
            record.remark("Analysis", VECTORIZER, reason_name(words), vec![arg("String", words)]);
        Some(Remark { place: self.blamed.or(reason.place), ..reason })
    }
}

impl Analysis {
    fn of(scope: &Record) -> Self {
        let (mut is_outer, mut attempts) = (false, vec![Attempt::default()]);
        let mut form: Option<&Record> = None;
        let mut sum_notes = SumNotes::default();
        for record in scope.all() {
            let text = record.text();
            is_outer |= is_about_outer_loop(&text);
            sum_notes.add(&text);
            if text.starts_with("=== vect_analyze_loop_form") {
                form.get_or_insert(record);
            }
            if text.contains("Re-trying analysis") {
                attempts.push(Attempt::default());
            } else if let Some(attempt) = attempts.last_mut().filter(|_| record.kind == "failure") {
                attempt.add_failure(record, text.lines().next().unwrap_or(""));
            }
        }
        let first_failure = match &attempts[..] {
            [first, ..] if first.words().is_some_and(is_decisive) => first.reason(),
            [first, .., last] if first.words() != last.words() => first.reason(),
            _ => None,
        };
        let form_line = form.and_then(|it| Some(it.impl_location?.line));
        Analysis { is_outer, is_only_noted: false, form_line, first_failure, sum_notes }
    }

    fn is_outer_branch(&self, failure: &Record, text: &str) -> bool {
        let lines = self.form_line.zip(failure.impl_location);
        text.starts_with(BRANCH)
            && lines
                .is_some_and(|(start, at)| at.line.saturating_sub(start) > LINES_TO_OUTER_BRANCH)
    }
}

/// These end an attempt, and GCC then prints only a vague reason at the top level.
fn is_decisive(text: &str) -> bool {
    matches!(reason_name(text), CHEAP_ONLY | FLOAT_ORDER | "GccCall")
}

/// LLVM's pass and name for what GCC did to a loop, with the text as arguments.
pub fn success(text: &str) -> Option<(&'static str, &'static str, Vec<Arg>)> {
    let unrolled = |name| Some(("loop-unroll", name, vec![arg("String", text)]));
    match VECTORIZED.parse(text) {
        Some(((), args)) => Some((VECTORIZER, "Vectorized", args)),
        None if text.contains("completely unrolled") => unrolled("FullyUnrolled"),
        None if text.starts_with("loop unrolled") => unrolled("PartialUnrolled"),
        None => None,
    }
}

pub fn is_about_outer_loop(text: &str) -> bool {
    OUTER.iter().any(|words| text.contains(words))
}

pub fn reason_name(text: &str) -> &'static str {
    let known = REASONS.iter().find(|(_, parts)| parts.iter().any(|part| text.contains(part)));
    known.map_or(GCC_NOTE, |(name, _)| name)
}
