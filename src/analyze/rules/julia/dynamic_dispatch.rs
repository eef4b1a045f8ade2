//! One finding for each line of Julia that picks a method at run time, from the best evidence
//! that there is: a run, else typed IR, else a trace.

use itertools::Itertools;
use ustr::Ustr;

use super::cause::{Cause, Causes};
use super::{cost, in_method, many, methods};
use crate::analyze::Program;
use crate::analyze::rules::{Comparing, Find, RestsOn, Rule};
use crate::model::julia_syntax::{plain_type, readable, signature_types};
use crate::model::{
    About, Amount, Dispatch, Finding, Mark, Measure, Method, Observation, OrderedMap, Phrase,
    Place, Quality, Routine, RoutineId, Severity, Span,
};
use crate::support::text::counted;

pub const RULE: Rule = Rule {
    name: "dynamic-dispatch",
    tag: "dispatch",
    revision: 1,
    find: Find::InRecords(find),
    cost: cost::of_dispatch,
    // A few calls are left at a function barrier, which is the usual fix.
    comparing: Comparing {
        is_fixed_as_note: true,
        rests_on: RestsOn::Dispatches,
        ..Comparing::USUAL
    },
};

/// All that can be said without the line's typed IR.
const NOT_INFERRED: &str = "The function or the types of its arguments are not inferred";

const STRAY_SAMPLES: u64 = 10;

fn find(program: &Program) -> Vec<Finding> {
    let (mut findings, causes) = (Vec::new(), Causes::of(program));
    for (id, routine, method) in methods(program) {
        let explain = |finding: Finding| {
            let cause = causes.at(method.run, finding.place, id);
            with_cause(finding, cause)
        };
        let mut sites: OrderedMap<Option<Place>, Vec<&Dispatch>> = OrderedMap::default();
        let mut entered: OrderedMap<RoutineId, Amount> = OrderedMap::default();
        for made in &method.dispatches {
            let callee = made.callee.routine().filter(|_| routine.library);
            let callee = callee.and_then(|callee| program.find(callee, Some(routine)));
            match callee.filter(|callee| !program.routine(*callee).library) {
                Some(own) => {
                    _ = entered
                        .entry(own)
                        .and_modify(|sum| *sum = sum.plus(made.amount))
                        .or_insert(made.amount)
                }
                None => sites.entry(made.site).or_default().push(made),
            }
        }
        findings.extend(
            entered
                .into_iter()
                .map(|(callee, calls)| from_library(callee, routine, calls, program)),
        );
        let at_sites =
            sites.into_iter().filter_map(|(site, made)| from_run(id, site, &made, program));
        findings.extend(at_sites.map(explain));
        if method.run.is_none() {
            findings.extend(from_ir(id, method, program).into_iter().map(explain));
            findings.extend(from_trace(id, method, program));
        }
    }
    findings
}

fn with_cause(mut finding: Finding, cause: Option<&Cause>) -> Finding {
    if let Some(cause) = cause {
        finding.reasons.retain(|reason| *reason != Phrase::new(NOT_INFERRED));
        finding.reasons.splice(0..0, cause.reasons.iter().cloned());
        (finding.same_cause, finding.section) = (Some(cause.key), Some(cause.section));
    }
    finding
}

fn from_run(
    id: RoutineId,
    site: Option<Place>,
    made: &[&Dispatch],
    program: &Program,
) -> Option<Finding> {
    let weight = made.iter().map(|made| made.amount).reduce(Amount::plus)?;
    let made =
        made.iter().sorted_by(|a, b| b.amount.value.total_cmp(&a.amount.value)).collect_vec();
    let callees = made.iter().filter_map(|made| made.callee.routine()).unique().collect_vec();
    let functions = callees.iter().map(|callee| (Ustr::from(&readable(&callee.symbol)), *callee));
    let functions = functions
        .unique_by(|(name, _)| *name)
        .map(|(name, identity)| Span::Routine { name, identity });
    let signatures = made.iter().filter_map(|made| made.signature).unique().map(arguments);
    let signatures = signatures.unique().collect_vec();
    let libraries = made.iter().filter_map(|made| made.through).unique_by(|library| library.symbol);
    let libraries = libraries.map(|library| program.mention(library)).collect_vec();

    let (ending, reasons, figure) = if weight.measure == Measure::Count {
        let reached = Phrase::new(format!("It reaches {}", counted(callees.len(), "method")));
        let reached = if signatures.is_empty() {
            reached
        } else {
            reached.words(", with the arguments ").list(signatures)
        };
        let through = (!libraries.is_empty()).then(|| {
            Phrase::new("Calls are made inside ")
                .list(libraries)
                .words(", which samples show this line leading to")
        });
        (
            Phrase::new(" dispatches ").list(functions).words(" at run time"),
            [Phrase::new(NOT_INFERRED), reached].into_iter().chain(through).collect(),
            many(weight, "call", "calls"),
        )
    } else {
        let reason = Phrase::new("Samples fell in method lookup here; the run has no call counts");
        (Phrase::new(" dispatches at run time"), vec![reason], format!("{weight} in dispatch"))
    };
    let found = in_method(RULE.name, id, ending, Some(weight), program);
    let is_stray = site.is_some_and(|site| may_be_a_callees(program.routine(id), site, weight));
    let severity = if is_stray { Severity::Note } else { found.severity };
    // A library keeps its own calls only while no sample shows a line of the user's that leads to it.
    let is_placed_by_samples = weight.quality != Quality::Exact || program.routine(id).library;
    let callees = callees.iter().map(|callee| callee.symbol).unique().collect();
    let observation =
        is_placed_by_samples.then(|| Observation { callees, ..Observation::of(weight) });
    Some(Finding {
        severity,
        place: site,
        reasons,
        observation: observation.map(Box::new),
        priority: 0.5,
        figure: Some(figure),
        ..found
    })
}

/// `(IOBuffer, Char)`
fn arguments(signature: Ustr) -> Span {
    let types = signature_types(signature.as_str()).into_iter().skip(1).map(plain_type).join(", ");
    Span::Code(format!("({types})").into())
}

/// A stack may lose a frame, which puts a few of a callee's samples on a line whose IR has no dynamic call.
fn may_be_a_callees(routine: &Routine, site: Place, weight: Amount) -> bool {
    let dumps = routine.julia().map_or(&[][..], |method| &method.ir);
    let mut calls = dumps.iter().flat_map(|ir| ir.marked(Mark::Dynamic));
    let is_static = !dumps.is_empty() && calls.all(|call| call.place.is_some_and(|it| it != site));
    is_static && weight.samples.is_some_and(|samples| samples < STRAY_SAMPLES)
}

/// For a dynamic call from library code into the user's. No sample shows which of the user's lines
/// led to it, so the finding is placed on the method that is called.
fn from_library(id: RoutineId, caller: &Routine, calls: Amount, program: &Program) -> Finding {
    let ending =
        Phrase::new(" is entered by dynamic dispatch from ").then(program.mention(caller.identity));
    let starts_a_task = caller.identity.symbol.ends_with("start_task");
    let reason = match caller.identity.symbol.as_str() {
        _ if starts_a_task => "Every task starts so",
        name if name.contains("apply_iterate") => {
            "It is called with a splat whose length or types are not inferred"
        }
        name if name.contains("latest") => "It is called through invokelatest",
        _ => "That code does not know the types of the arguments that it passes",
    };
    let found = in_method(RULE.name, id, ending, Some(calls), program);
    Finding {
        severity: if starts_a_task { Severity::Note } else { found.severity },
        place: program.routine(id).place.filter(|place| place.line > 0),
        reasons: vec![Phrase::new(reason)],
        priority: 0.5,
        figure: Some(many(calls, "call", "calls")),
        about: Some(About::Name(caller.identity.symbol)),
        observation: Some(Box::new(Observation {
            callees: vec![program.routine(id).identity.symbol],
            ..Observation::of(calls)
        })),
        ..found
    }
}

fn from_ir(id: RoutineId, method: &Method, program: &Program) -> Vec<Finding> {
    let mut sites: OrderedMap<Option<Place>, usize> = OrderedMap::default();
    for ir in &method.ir {
        for (place, count) in ir
            .marked(Mark::Dynamic)
            .map(|line| line.place)
            .sorted()
            .dedup_with_count()
            .map(|(count, place)| (place, count))
        {
            sites.entry(place).and_modify(|most| *most = count.max(*most)).or_insert(count);
        }
    }
    let finding = |(place, count): (Option<Place>, usize)| Finding {
        place,
        reasons: vec![Phrase::new(format!(
            "Its typed IR has {}, and does not say how often that code runs",
            counted(count, "dynamic call")
        ))],
        priority: 0.6 - 0.2 / count as f64,
        figure: Some(counted(count, "call site")),
        ..in_method(RULE.name, id, Phrase::new(" dispatches at run time"), None, program)
    };
    sites.into_iter().map(finding).collect()
}

/// A trace names the callee only, and lists top-level calls too, so this is never a warning.
fn from_trace(id: RoutineId, method: &Method, program: &Program) -> Option<Finding> {
    let routine = program.routine(id);
    let signatures = method
        .signatures
        .iter()
        .filter(|seen| seen.dispatched)
        .map(|seen| Span::Code(seen.text))
        .collect_vec();
    let count = signatures.len();
    (count > 0 && !routine.library).then(|| Finding {
        severity: Severity::Note,
        place: routine.place.filter(|place| place.line > 0),
        reasons: vec![
            Phrase::new("Seen as ").list(signatures),
            Phrase::new("A trace does not say how often, or from where"),
        ],
        priority: 0.5 - 0.4 / count as f64,
        figure: Some(counted(count, "signature")),
        about: Some(About::EnteredByDispatch),
        ..in_method(RULE.name, id, Phrase::new(" is entered by dynamic dispatch"), None, program)
    })
}
