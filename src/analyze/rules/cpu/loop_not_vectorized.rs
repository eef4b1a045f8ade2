//! One finding for each source loop that the vectorizer gave up on, with its reasons.

use foldhash::HashMap;
use itertools::Itertools;

use crate::analyze::Report;
use crate::analyze::loops::{self, SourceLoop};
use crate::analyze::rules::{Copy, Rule, copies};
use crate::model::{Finding, OrderedMap, Phrase, Place, Remark, RoutineId, Severity, Span};
use crate::text::counted;

pub const RULE: Rule = Rule { name: "loop-not-vectorized", tag: "vectorize", find };

/// A reason in plain words, and from 0 to 1 how often a small change removes it.
fn explain(reason: &str) -> Option<(&'static str, f64)> {
    Some(match reason {
        "CantReorderFPOps" => ("Its floating-point operations may not be reordered", 0.8),
        "CantReorderMemOps" => {
            ("Its pointers may overlap, and checking them at run time costs too much", 0.8)
        }
        "UnsafeDep" | "UnsafeMemDep" => ("One iteration may depend on what another writes", 0.6),
        "CantIdentifyArrayBounds" => ("The range of a memory access is unknown", 0.55),
        "CantVectorizeStoreToLoopInvariantAddress" => {
            ("Every iteration writes to one address", 0.55)
        }
        "VectorizationNotBeneficial" => ("The cost model expects no gain on this target", 0.35),
        call if CALL_REASONS.contains(&call) => ("It contains a call", 0.4),
        "CantComputeNumberOfIterations" | "UnsupportedUncountableLoop" => {
            ("Its number of iterations is not known when it starts", 0.3)
        }
        "NonReductionValueUsedOutsideLoop" => {
            ("It carries a value between iterations that is not a plain reduction", 0.25)
        }
        "NoCFGForSelect" => ("A branch in it cannot be turned into a select", 0.25),
        "LoopContainsUnsupportedSwitch" | "LoopContainsSwitch" => ("It contains a switch", 0.15),
        "NonSimpleLoad" | "NonSimpleStore" => ("It makes an atomic or volatile access", 0.1),
        "NoInductionVariable" | "NoIntegerInductionVariable" => ("It has no counter", 0.1),
        "MissedExplicitlyDisabled" => ("A pragma or flag turns vectorization off", 0.0),
        exit if exit.contains("EarlyExit") || exit.contains("PotentiallyFaulting") => {
            ("It can exit early", 0.2)
        }
        _ => return None,
    })
}

/// With this many, a loop is a note unless a profile says that it matters.
const MANY_OBSTACLES: usize = 3;
const UNKNOWN_REASON: f64 = 0.2;
const CALL_REASONS: [&str; 2] = ["CantVectorizeLibcall", "CantVectorizeCall"];

type Reasons<'r> = HashMap<(RoutineId, u64), Vec<&'r Remark>>;

fn find(report: &Report) -> Vec<Finding> {
    let mut reasons = Reasons::default();
    for (id, routine) in report.routines() {
        for remark in routine.remarks.iter().filter(|remark| loops::is_reason(remark)) {
            reasons.entry((id, remark.attempt)).or_default().push(remark);
        }
    }
    loops::all(report)
        .iter()
        .filter_map(|source_loop| finding(source_loop, &reasons, report))
        .collect()
}

fn finding(source_loop: &SourceLoop, reasons: &Reasons, report: &Report) -> Option<Finding> {
    let SourceLoop { vectorized, refused } = source_loop;
    let Copy { id, routine, remark: verdict } = *refused.first()?;
    let in_library =
        verdict.place.is_some_and(|place| !routine.library && report.is_library(place));
    let name = report.mention(routine.identity);
    let title = match refused[0].written_in(report) {
        _ if verdict.place.is_none() || in_library => Phrase::new("A loop in ").then(name),
        Some(holder) if holder == routine.identity => Phrase::new("The loop in ").then(name),
        Some(holder) => Phrase::new("The loop in ")
            .then(report.mention(holder))
            .words(", inlined into ")
            .then(name)
            .words(","),
        None => Phrase::new("A loop inlined into ").then(name),
    };

    // Reasons that come to the same in plain words are one obstacle.
    let mut obstacles: OrderedMap<&str, Vec<Copy>> = OrderedMap::default();
    for copy in refused {
        let joined = reasons.get(&(copy.id, copy.remark.attempt)).into_iter().flatten().copied();
        let own = explain(&copy.remark.name).map(|_| copy.remark);
        for remark in joined.chain(own) {
            let key = explain(&remark.name).map_or(remark.name.as_str(), |(plain, _)| plain);
            obstacles.entry(key).or_default().push(Copy { remark, ..*copy });
        }
    }
    // This follows a more precise reason, and then says nothing more.
    if obstacles.len() > 1 {
        obstacles.shift_remove("CantVectorizeInstruction");
    }
    let chances = (obstacles.values())
        .map(|said| explain(&said[0].remark.name).map_or(UNKNOWN_REASON, |(_, chance)| chance))
        .collect_vec();
    let hardest = chances.iter().copied().reduce(f64::min).unwrap_or(UNKNOWN_REASON);
    let discount = if !vectorized.is_empty() {
        0.6
    } else if in_library {
        0.9
    } else {
        1.0
    };

    let mut phrases =
        obstacles.values().map(|said| describe(said, verdict.place, report)).collect_vec();
    let place = if in_library {
        phrases.extend(verdict.place.map(|place| {
            Phrase::new("The loop is inlined from a library, at ").then(Span::Place(place))
        }));
        let blamed = obstacles
            .values()
            .flatten()
            .filter_map(|copy| copy.remark.place)
            .find(|place| !report.is_library(*place));
        let start = routine.place.filter(|place| place.line > 0);
        refused[0].users_call(report).or(blamed).or(start).or(verdict.place)
    } else {
        verdict.place
    };
    phrases.extend(copies::elsewhere(refused, report));
    if let Some(copy) = vectorized.first() {
        let variant = copy.routine.copy.map_or(String::new(), |label| format!(" ({label})"));
        let phrase = Phrase::new(format!(
            "It is vectorized in {}, such as in ",
            counted(vectorized.len(), "other place")
        ));
        phrases.push(phrase.then(report.mention(copy.routine.identity)).words(variant));
    }
    let (weight, figure) = copies::hotness(refused);
    let is_hopeless = hardest == 0.0 || chances.len() >= MANY_OBSTACLES && weight.is_none();
    Some(Finding {
        rule: RULE.name,
        severity: if is_hopeless { Severity::Note } else { Severity::Warning },
        routine: Some(id),
        also_in: copies::other_holders(refused),
        place,
        title: title.words(" is not vectorized"),
        reasons: phrases,
        weight,
        priority: discount * hardest / (0.7 + 0.3 * chances.len().max(1) as f64),
        figure: figure
            .or_else(|| (!chances.is_empty()).then(|| counted(chances.len(), "obstacle"))),
        ..Finding::default()
    })
}

/// One reason, with every place that it was given for and the compiler's own words.
fn describe(said: &[Copy], loop_place: Option<Place>, report: &Report) -> Phrase {
    let first = said[0].remark;
    let words = said.iter().unique_by(|copy| copy.remark.name).map(|copy| {
        let words = copy.remark.message.text();
        words.trim_start_matches("loop not vectorized: ").trim_end_matches('.').replace('\n', ". ")
    });
    let words = words.collect_vec().join("; ");
    let callees = (said.iter().filter(|copy| CALL_REASONS.contains(&copy.remark.name.as_str())))
        .filter_map(|copy| copies::only_callee_at(copy.routine, copy.remark.place))
        .unique_by(|callee| report.names.short(callee.symbol))
        .collect_vec();
    let phrase = match explain(&first.name) {
        _ if !callees.is_empty() => {
            Phrase::new("It calls ").list(callees.into_iter().map(|callee| report.mention(callee)))
        }
        Some((plain, _)) => Phrase::new(plain),
        None => Phrase::new("The compiler cannot vectorize part of it"),
    };
    let places = said.iter().map(|copy| copy.remark.place).filter(|place| *place != loop_place);
    let places = places.flatten().unique().map(Span::Place).collect_vec();
    if places.is_empty() { phrase } else { phrase.words(" at ").list(places) }
        .then(Span::Quote(words))
}
