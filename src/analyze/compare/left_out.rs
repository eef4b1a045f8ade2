//! What a check or a comparison left out, and why. Every output takes its words from here.

use itertools::Itertools;
use ustr::Ustr;

use crate::config::Traits;
use crate::model::{Phrase, Place, RoutineId};
use crate::support::text::counted;

/// Why something was left out, in the order that they are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Reason {
    Damaged,
    Stale,
    /// A source was compiled and has no records.
    Unrecorded,
    /// The record file is empty or ends early, although the object has the routine.
    MissingRecords,
    LostOptimization,
    /// The baseline vectorized a loop that GCC's vectorizer no longer looks at.
    LostVectors,
    /// GCC still calls the loop vectorized, and no longer reorders its sum.
    SerialSum,
    /// The routine was not optimized in the baseline either, or is new.
    Unoptimized,
    /// The routine was compiled, and its records say less than the baseline's.
    FewerRecords,
    NotInThisBuild,
    /// The baseline has no usable records of the routine.
    NotInBaseline,
    /// A changed wasm function that has only an index, which may have moved.
    Nameless,
    /// A finding that the baseline's records, or its release of perfsite, could not have shown.
    NotComparable,
}

/// One file, routine, loop or finding that was left out.
#[derive(Clone)]
pub struct LeftOut {
    pub reason: Reason,
    /// The routine's name. `None` for a whole file.
    pub name: Option<Ustr>,
    /// The routine, if this build has it.
    pub routine: Option<RoutineId>,
    pub place: Option<Place>,
    /// What the reader said about a file, with the way out.
    pub problem: Option<String>,
    /// The code that it affects, for `--routine` and `--file`.
    pub affects: Vec<Traits<'static>>,
    /// Whether it fails the check.
    pub fails: bool,
}

/// Why a check fails although no single file or routine does.
pub const NOTHING_COMPARED: &str = "Nothing could be compared, since no code has usable, optimized \
    records in both builds. Build what the baseline built, with the same flags, or make the baseline again.";

/// The way out where the loss is meant.
pub const WAY_TO_ACCEPT: &str = "If you meant to optimize that code less, name its `routine` or \
    `file` in a `[[perfsite.ignore]]` without a `rule`, in the config.";

impl Reason {
    /// What the JSON formats call it.
    pub fn name(self) -> &'static str {
        match self {
            Reason::Damaged => "damaged",
            Reason::Stale => "stale",
            Reason::Unrecorded => "unrecorded",
            Reason::MissingRecords => "missing-records",
            Reason::LostOptimization => "lost-optimization",
            Reason::LostVectors => "lost-vectors",
            Reason::SerialSum => "serial-sum",
            Reason::Unoptimized => "unoptimized",
            Reason::FewerRecords => "fewer-records",
            Reason::NotInThisBuild => "not-in-this-build",
            Reason::NotInBaseline => "not-in-baseline",
            Reason::Nameless => "nameless",
            Reason::NotComparable => "not-comparable",
        }
    }

    pub fn is_loss_of_vectors(self) -> bool {
        matches!(self, Reason::LostVectors | Reason::SerialSum)
    }

    /// "2 routines not in this build"
    fn count(self, count: usize) -> String {
        let (noun, ending) = match self {
            Reason::Damaged => ("damaged input", ""),
            Reason::Stale => ("stale record file", ""),
            Reason::Unrecorded => ("source", " compiled without records"),
            Reason::MissingRecords => ("routine", " compiled without records"),
            Reason::LostOptimization => ("routine", " no longer optimized"),
            Reason::LostVectors => ("loop", " no longer vectorized"),
            Reason::SerialSum => ("sum", " no longer vectorized"),
            Reason::Unoptimized => ("unoptimized routine", ""),
            Reason::FewerRecords => ("routine", " with fewer records than before"),
            Reason::NotInThisBuild => ("routine", " not in this build"),
            Reason::NotInBaseline => ("routine", " without usable records in the baseline"),
            Reason::Nameless => ("changed function", " without a name"),
            Reason::NotComparable => ("finding", " that the baseline could not have shown"),
        };
        counted(count, noun) + ending
    }
}

impl LeftOut {
    /// The cause and, where it can fail a check, the way out. The place is not part of it.
    pub fn message(&self) -> Phrase {
        let about = |start: &str, end: &str| match self.name {
            Some(name) => Phrase::new(start).code(name).words(end),
            None => Phrase::new(format!("{start}this file{end}")),
        };
        let problem = self.problem.as_deref().unwrap_or_default();
        match self.reason {
            Reason::Damaged => Phrase::new(format!("This input is damaged: {problem}")),
            Reason::MissingRecords => about("", " is in the object, and its records are missing. ")
                .words("Build from clean with ")
                .code("perfsite collect"),
            Reason::Stale | Reason::Unrecorded => Phrase::new(format!("This file {problem}")),
            Reason::LostOptimization => about("", " was optimized in the baseline, and is not now. ")
                .words("Build with the baseline's optimization level, and remove any ")
                .code("optnone")
                .words(" or ")
                .code("optimize")
                .words(" attribute or pragma"),
            Reason::LostVectors => about("A loop in ", " was vectorized in the baseline, and GCC's vectorizer no longer runs on it. ")
                .words("Build with the baseline's flags: -O1, -Os, -Og and -fno-tree-vectorize switch it off"),
            Reason::SerialSum => about("A loop in ", " was wholly vectorized in the baseline, and now sums one element at a time. ")
                .words("GCC reorders a floating-point sum only with -fassociative-math, which -ffast-math includes, or with OpenMP's ")
                .code("simd reduction"),
            Reason::Unoptimized => about("", " is not optimized"),
            Reason::FewerRecords => about("The records of ", " say less than the baseline's"),
            Reason::NotInThisBuild => about("This build has no records of ", ""),
            Reason::NotInBaseline => about("The baseline has no usable records of ", ""),
            Reason::Nameless => about("", " has no name by which to find it in the baseline"),
            Reason::NotComparable => about("The baseline could not have shown a finding in ", ""),
        }
    }
}

/// "1 damaged input, 2 routines not in this build". `None` if nothing was left out.
pub fn tally<'l>(left_out: impl IntoIterator<Item = &'l LeftOut>) -> Option<String> {
    let counts = left_out.into_iter().counts_by(|it| it.reason);
    let mut parts = counts.into_iter().sorted().map(|(reason, count)| reason.count(count));
    Some(parts.join(", ")).filter(|words| !words.is_empty())
}
