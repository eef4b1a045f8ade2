//! For scripts. Findings and figures are those of the JSON export.

use std::io::{self, Write};

use itertools::Itertools;
use serde_json::{Value, json};

use crate::analyze::budget::Breach;
use crate::analyze::check::Check;
use crate::export::{changes, history, json as export};

pub fn write(check: &Check, mut out: impl Write) -> io::Result<()> {
    let report = check.report;
    let failure = |breach: &Breach| {
        let routine = breach.routine.map(|id| &check.summary.routines[id.0]);
        json!({
            "routine": routine.map(|routine| routine.name),
            "target": routine.and_then(|routine| routine.target),
            "file": breach.place.map(|place| place.file),
            "line": breach.place.map(|place| place.line).filter(|&line| line > 0),
            "message": format!("{}.", breach.message),
        })
    };
    let budgets = check.budgets.iter().map(|verdict| {
        let breaches = verdict.breaches.iter().map(failure);
        let budget = verdict.budget;
        json!({
            "config_line": budget.selector.line,
            "metric": budget.metric,
            "rule": budget.selector.rule.as_ref().map(|rule| &rule.text),
            "passed": verdict.breaches.is_empty(),
            "failures": breaches.collect_vec(),
        })
    });
    let listed = |ranks: &[usize], fails: bool| {
        let findings =
            ranks.iter().map(|&rank| json!(export::finding(&report.findings[rank], report)));
        findings.update(|finding| finding["fails"] = fails.into()).collect_vec()
    };
    let fixed = report.changes.iter().flat_map(|all| {
        check
            .fixed
            .iter()
            .map(|(finding, cause)| json!(export::fixed(finding, *cause, &all.before)))
    });
    let fixed = fixed.update(|finding| finding["fails"] = false.into()).collect();
    let findings: Vec<Value> =
        [listed(&check.failing, true), listed(&check.others, false), fixed].concat();
    let document = json!({
        "schema": export::SCHEMA,
        "build": history::build(report),
        "passed": check.passed(),
        "summary": check.headline(),
        "compared": changes::compared(report),
        "left_out": check.left_out.iter().map(changes::left_out).collect_vec(),
        "budgets": budgets.collect_vec(),
        "growths": check.growths.iter().map(failure).collect_vec(),
        "findings": findings,
        "changes": changes::of(report, check.figures.iter().copied(), &check.costs),
    });
    serde_json::to_writer_pretty(&mut out, &document)?;
    writeln!(out)
}
