//! Summaries that are written by hand, so no record or source exists.

use std::sync::Arc;

use super::left_out::Reason;
use super::{Changes, run};
use crate::analyze::summary::*;
use crate::model::{Kind, Metric, Metrics, Phrase, Place, Problem, ProblemKind, Severity, Topic};

/// No release has this rule, so its findings are compared in the usual way.
const RULE: &str = "a-new-rule";

/// Each routine is its name, its instructions, and the lines of its findings.
fn build(routines: &[(&str, u64, &[u32])]) -> Summary {
    let place = |line| Some(Place { file: "a.c".into(), line, column: 1 });
    let mut summary = Summary {
        workloads: Vec::new(),
        build: Default::default(),
        rules: [(RULE, 1)].into_iter().collect(),
        readers: [("format", 1)].into_iter().collect(),
        inputs: vec![InputEntry { path: "a.opt".into(), ..InputEntry::default() }],
        problems: Vec::new(),
        compilers: Vec::new(),
        opcodes: Vec::new(),
        callees: Vec::new(),
        scopes: Vec::new(),
        routines: Vec::new(),
        loops: Vec::new(),
        findings: Vec::new(),
        costs: None,
    };
    for (index, &(name, instructions, lines)) in routines.iter().enumerate() {
        let mut metrics = Metrics::default();
        metrics.set_exact(Metric::Instructions, instructions);
        summary.routines.push(RoutineEntry {
            kind: Kind::Function,
            symbol: name.into(),
            name: name.into(),
            signature: None,
            target: None,
            copy: None,
            input: "a.opt".into(),
            formats: vec!["format".into()],
            scope: None,
            place: place(lines.first().map_or(1, |line| line / 100 * 100)),
            library: false,
            metrics,
            inlined: Vec::new(),
            called: Vec::new(),
            remarks: 1,
            decisions: None,
            optimization: Optimization::On,
            may_hold_an_unoptimized_loop: false,
            vectorizer: None,
            objects: Vec::new(),
            digest: None,
            ir: Vec::new(),
        });
        summary.findings.extend(lines.iter().map(|line| FindingEntry {
            rule: RULE.into(),
            severity: Severity::Warning,
            routine: Some(index),
            also_in: Default::default(),
            scope: None,
            place: place(*line),
            in_loop: None,
            topic: Topic::default(),
            symptoms: Default::default(),
            blames: Default::default(),
            hidden_by: None,
            title: Phrase::default(),
            weight: None,
            observation: None,
            figure: None,
        }));
    }
    summary
}

fn compare(before: Summary, after: Summary) -> Changes {
    run(Arc::new(before), Arc::new(after), &[])
}

/// The lines of the new findings, and of the fixed ones.
fn lines(changes: &Changes) -> (Vec<u32>, Vec<u32>) {
    let line = |finding: &FindingEntry| finding.place.unwrap().line;
    let new = changes.new.keys().map(|index| line(&changes.after.findings[*index]));
    (new.collect(), changes.fixed().map(|(finding, _)| line(finding)).collect())
}

#[test]
fn a_rule_needs_no_code_in_the_comparison() {
    let before = build(&[("f", 10, &[105]), ("g", 20, &[205])]);
    let changes = compare(before, build(&[("f", 10, &[302, 305]), ("g", 21, &[])]));
    assert_eq!(lines(&changes), (vec![302], vec![205]));
    assert_eq!(changes.headline(), "1 new finding, 1 fixed finding, 1 changed figure");
}

#[test]
fn a_renamed_routine_keeps_its_findings_unless_it_was_rewritten_too() {
    let renamed =
        |size| lines(&compare(build(&[("f", 10, &[105])]), build(&[("g", size, &[205])])));
    assert_eq!([renamed(10), renamed(11)], [(vec![], vec![]), (vec![205], vec![105])]);
}

#[test]
fn a_finding_that_moves_with_inlined_code_is_no_change() {
    let apart = || {
        let mut apart = build(&[("caller", 10, &[]), ("callee", 50, &[205])]);
        apart.routines[0].called.push(Callee::new("callee".into()));
        apart
    };
    let merged = |is_inlined: bool| {
        let mut merged = build(&[("caller", 55, &[105])]);
        merged.routines[0].inlined.extend(is_inlined.then(|| Callee::new("callee".into())));
        merged
    };
    assert_eq!(lines(&compare(apart(), merged(true))), (vec![], vec![]));
    assert_eq!(lines(&compare(merged(true), apart())), (vec![], vec![]));
    assert_eq!(lines(&compare(apart(), merged(false))), (vec![105], vec![205]));
}

#[test]
fn what_a_revised_rule_or_reader_gives_is_not_compared() {
    let after_revising = |revise: fn(&mut Summary)| {
        let mut after = build(&[("f", 11, &[105])]);
        revise(&mut after);
        let changes = compare(build(&[("f", 10, &[])]), after);
        [changes.new.len(), changes.not_compared.after.len(), changes.figures.len()]
    };
    assert_eq!(after_revising(|_| ()), [1, 0, 1]);
    assert_eq!(after_revising(|it| it.rules = [(RULE, 2)].into_iter().collect()), [0, 1, 1]);
    assert_eq!(after_revising(|it| it.readers = [("format", 2)].into_iter().collect()), [0, 1, 0]);
}

#[test]
fn the_baseline_is_blamed_only_for_its_own_stale_records() {
    let with_stale = |is_the_baselines: bool| {
        let (mut before, mut after) = (build(&[("f", 10, &[])]), build(&[("f", 10, &[105])]));
        let stale = if is_the_baselines { &mut before } else { &mut after };
        stale.problems.push(Problem::new("a.opt".into(), ProblemKind::Outdated, "is stale"));
        let changes = compare(before, after);
        let mut reasons = changes.coverage.left_out.iter().map(|it| it.reason);
        let is_blamed = reasons.any(|it| it == Reason::NotComparable);
        (changes.not_compared.after.len(), changes.notices.len(), is_blamed)
    };
    assert_eq!([true, false].map(with_stale), [(1, 1, true), (1, 0, false)]);
}
