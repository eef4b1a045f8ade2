//! One finding for each line of Julia that picks a method at run time.

use itertools::Itertools;

use super::Rule;
use crate::analyze::Report;
use crate::model::{
    Amount, Call, CallKind, Finding, Measure, OrderedMap, Phrase, Place, Routine, RoutineId,
    Severity, Span,
};
use crate::text::counted;

pub const RULE: Rule = Rule { name: "dynamic-dispatch", tag: "dispatch", find };

/// Fewer calls than this cost microseconds, as at a function barrier.
const FEW_CALLS: f64 = 100.0;

fn find(report: &Report) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (id, method) in report.routines() {
        let mut sites: OrderedMap<Option<Place>, Vec<&Call>> = OrderedMap::default();
        for call in method.calls.iter().filter(|call| call.kind == CallKind::Dispatched) {
            sites.entry(call.site).or_default().push(call);
        }
        findings.extend(
            sites.into_iter().filter_map(|(site, calls)| at_site(id, site, &calls, report)),
        );
        findings.extend(from_trace(id, method, report));
    }
    findings
}

fn at_site(
    id: RoutineId,
    site: Option<Place>,
    calls: &[&Call],
    report: &Report,
) -> Option<Finding> {
    let method = report.routine(id);
    let weight = calls.iter().filter_map(|call| call.amount).reduce(Amount::plus)?;
    let callees = calls.iter().filter_map(|call| call.callee.routine()).collect_vec();
    let functions =
        callees.iter().unique_by(|callee| callee.symbol).map(|callee| report.mention(*callee));
    let signatures = callees.iter().filter_map(|callee| report.find(*callee, Some(method)));
    let signatures =
        signatures.flat_map(|callee| &report.routine(callee).signatures).map(|seen| seen.text);

    let reached = Phrase::new(format!("It reaches {}", counted(callees.len(), "method")));
    let signatures = signatures.map(Span::Code).collect_vec();
    let reached =
        if signatures.is_empty() { reached } else { reached.words(", seen as ").list(signatures) };
    let title = Phrase::default().then(report.mention(method.identity));
    let (title, reasons, figure) = match weight.measure {
        Measure::Nanoseconds => (
            title.words(" dispatches at run time"),
            vec![Phrase::new(
                "Time samples fell in method lookup here; the recording has no call counts",
            )],
            format!("{weight} in dispatch"),
        ),
        _ => (
            title.words(" dispatches ").list(functions).words(" at run time"),
            vec![Phrase::new("The types of its arguments are not inferred"), reached],
            format!("{weight} {}", if weight.value == 1.0 { "call" } else { "calls" }),
        ),
    };
    let run = method.copy.map_or(String::new(), |run| format!(" ({run})"));
    Some(Finding {
        rule: RULE.name,
        severity: if weight.value < FEW_CALLS { Severity::Note } else { Severity::Warning },
        routine: Some(id),
        place: site,
        title: title.words(run),
        reasons,
        weight: Some(weight),
        priority: 0.5,
        figure: Some(figure),
        ..Finding::default()
    })
}

/// A trace names the callee only, and lists top-level calls too, so this is never a warning.
fn from_trace(id: RoutineId, method: &Routine, report: &Report) -> Option<Finding> {
    let signatures = method
        .signatures
        .iter()
        .filter(|seen| seen.dispatched)
        .map(|seen| Span::Code(seen.text))
        .collect_vec();
    let count = signatures.len();
    (count > 0 && !method.library && method.metrics.is_empty()).then(|| Finding {
        rule: RULE.name,
        severity: Severity::Note,
        routine: Some(id),
        place: method.place.filter(|place| place.line > 0),
        title: Phrase::default()
            .then(report.mention(method.identity))
            .words(" is entered by dynamic dispatch"),
        reasons: vec![
            Phrase::new("Seen as ").list(signatures),
            Phrase::new("A trace does not say how often, or from where"),
        ],
        priority: 0.5 - 0.4 / count as f64,
        figure: Some(counted(count, "signature")),
        ..Finding::default()
    })
}
