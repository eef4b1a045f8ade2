//! One finding for each call in the source that the inliner refused.

use foldhash::HashSet;
use itertools::Itertools;

use crate::analyze::Report;
use crate::analyze::rules::{Copy, Rule, copies, group_copies};
use crate::model::{
    Arg, CallKind, Finding, Outcome, Phrase, Place, Remark, RoutineId, Severity, Span,
};
use crate::text::counted;

pub const RULE: Rule = Rule { name: "call-not-inlined", tag: "inline", find };

/// LLVM's threshold for a call that it expects to be rare.
const COLD_THRESHOLD: i64 = 45;
/// Inlining a callee of this many instructions saves little beside what it does.
const LARGE_CALLEE: f64 = 300.0;

/// A callee whose code is in another file is left out: that is most calls, and is expected.
fn refused_callee(remark: &Remark) -> Option<&Arg> {
    let is_refusal = remark.pass == "inline"
        && remark.outcome == Outcome::Missed
        && remark.name != "NoDefinition";
    is_refusal.then(|| remark.message.arg("Callee"))?
}

fn find(report: &Report) -> Vec<Finding> {
    let mut inlined = HashSet::default();
    let mut in_loops = HashSet::default();
    for (id, routine) in report.routines() {
        let calls = routine.calls.iter().filter(|call| call.kind == CallKind::Inlined);
        for (site, callee) in
            calls.filter_map(|call| Some((call.site, call.callee.routine()?.symbol)))
        {
            inlined.extend([(Some(id), site, callee), (None, site, callee)]);
        }
        let sites = routine.remarks.iter().filter_map(call_in_a_loop).unique();
        let certain = sites.filter(|site| copies::only_callee_at(routine, Some(*site)).is_some());
        in_loops.extend(certain.map(|site| (id, site)));
    }
    // The instantiations of a template share their declaration.
    let groups = group_copies(report, |_, remark| {
        refused_callee(remark).map(|callee| callee.place.ok_or(callee.value))
    });
    let findings = groups.filter_map(|mut copies| {
        // A refusal can be overturned later, in the same function or in one that it is inlined into.
        copies.retain(|copy| {
            let callee = refused_callee(copy.remark).map(|callee| callee.value).unwrap_or_default();
            let judge = (!copy.routine.metrics.is_empty() || copy.remark.place.is_none())
                .then_some(copy.id);
            !inlined.contains(&(judge, copy.remark.place, callee))
        });
        finding(&copies, &in_loops, report)
    });
    findings.collect()
}

/// No record says that a call is in a loop, except those that blame it for something.
fn call_in_a_loop(remark: &Remark) -> Option<Place> {
    match remark.name.as_str() {
        "DontUnroll" => remark.message.arg("Call")?.place,
        "CantVectorizeLibcall" => remark.place,
        _ => None,
    }
}

fn finding(
    copies: &[Copy],
    in_loops: &HashSet<(RoutineId, Place)>,
    report: &Report,
) -> Option<Finding> {
    let Copy { id, routine, remark } = *copies.first()?;
    let callee = refused_callee(remark)?.identity();
    let size = report
        .find(callee, Some(routine))
        .and_then(|callee| report.routine(callee).metrics.value("instructions"));
    let is_in_loop = remark
        .place
        .is_some_and(|site| copies.iter().any(|copy| in_loops.contains(&(copy.id, site))));
    let (reason, is_fixable) = why(remark);
    let (weight, figure) = copies::hotness(copies);
    let is_users = remark.place.is_none_or(|site| !report.is_library(site));
    let runs_often = weight.map_or(is_in_loop, |runs| runs.value > 1.0);
    let smallness = size.map_or(0.3, |size| (1.0 - size / LARGE_CALLEE).max(0.0));
    let title = Phrase::default().then(report.mention(callee)).words(" is not inlined into ");
    Some(Finding {
        rule: RULE.name,
        severity: if is_fixable && is_users && runs_often {
            Severity::Warning
        } else {
            Severity::Note
        },
        routine: Some(id),
        also_in: copies::other_holders(copies),
        place: remark.place,
        title: title.then(report.mention(routine.identity)).words(if is_in_loop {
            ", in a loop"
        } else {
            ""
        }),
        reasons: [reason].into_iter().chain(copies::elsewhere(copies, report)).collect(),
        weight,
        priority: (0.1 + 0.45 * smallness)
            * if is_in_loop { 1.0 } else { 0.3 }
            * if is_fixable { 1.0 } else { 0.3 },
        figure: figure
            .or(size.map(|size| format!("callee: {}", counted(size as u64, "instruction")))),
        ..Finding::default()
    })
}

/// The reason, and whether it is neither deliberate nor inherent.
fn why(remark: &Remark) -> (Phrase, bool) {
    let message = &remark.message;
    if let (Some(cost), Some(threshold)) =
        (message.number::<i64>("Cost"), message.number("Threshold"))
    {
        // The inliner stops adding up once it passes the threshold.
        let figures = format!("Its cost is at least {cost}, against a threshold of {threshold}");
        return match threshold {
            ..=COLD_THRESHOLD => (Phrase::new(figures).words(" for a call that looks rare"), false),
            _ => (Phrase::new(figures), true),
        };
    }
    let reason = message
        .arg("Reason")
        .map_or_else(|| remark.name.to_string(), |reason| reason.value.to_string());
    let (phrase, is_fixable) = match reason.as_str() {
        "noinline function attribute" | "noinline call site attribute" => {
            (Phrase::new("It is marked ").code("noinline"), false)
        }
        "conflicting attributes" => {
            (Phrase::new("It is compiled for other CPU features or options than its caller"), true)
        }
        "interposable" => (Phrase::new("Another definition may replace it at link time"), true),
        "varargs" => (Phrase::new("It takes a variable number of arguments"), false),
        recursive if recursive.starts_with("recursive") => (Phrase::new("It is recursive"), false),
        _ => (Phrase::new("The inliner refused it"), false),
    };
    (phrase.then(Span::Quote(reason)), is_fixable)
}
