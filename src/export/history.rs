//! What the JSON formats say of this build and of earlier ones.

use itertools::Itertools;
use serde_json::{Value, json};

use super::costs;
use crate::analyze::Report;
use crate::analyze::history::{Entry, History, Reason, Series, Step};
use crate::analyze::summary::Summary;

fn entry(Entry { build, compilers }: &Entry) -> Value {
    json!({
        "commit": build.commit_id(),
        "label": build.label,
        "date": build.date(),
        "release": build.is_release,
        "dirty": build.has_changes,
        "compilers": compilers,
    })
}

fn named(summary: &Summary) -> Value {
    entry(&Entry::of(summary))
}

/// This build, with its baseline.
pub fn build(report: &Report) -> Value {
    let mut build = named(&report.summary);
    build["baseline"] = report.changes.as_ref().map(|changes| named(&changes.before)).into();
    build
}

/// The oldest first. This build is the last, even if a later commit was built before it.
pub fn all(report: &Report) -> Vec<Value> {
    let history = match &report.histories {
        Some(histories) => &histories.own,
        None => &History::start(&report.summary),
    };
    let steps = history.steps().into_iter().into_group_map_by(|step| step.at);
    let others = (0..history.entries.len()).filter(|index| *index != history.own.entry);
    let entries = others.chain([history.own.entry]).map(|index| {
        let figures = history
            .totals
            .iter()
            .filter_map(|series| Some(about(series, json!({ "value": series.at(index)?.value }))));
        let mut entry = entry(&history.entries[index]);
        entry["figures"] = figures.collect();
        entry["steps"] =
            steps.get(&index).into_iter().flatten().map(|it| step(it, history)).collect();
        entry
    });
    entries.collect()
}

/// Adds the fields that say which series it is of.
fn about(series: &Series, mut object: Value) -> Value {
    object["metric"] = series.quantity.name().into();
    object["of"] = json!(series.subject);
    object
}

fn step(step: &Step, history: &History) -> Value {
    let reasons = step.explanation.iter().flat_map(|it| &it.reasons);
    let places = reasons.map(|Reason { routine, place, cause, text }| {
        json!({
            "routine": routine,
            "file": place.map(|place| place.file),
            "line": place.map(|place| place.line).filter(|line| *line > 0),
            "cause": cause,
            "message": format!("{text}."),
        })
    });
    let since = &history.entries[step.since].build;
    let fields = json!({
        "before": step.values.before,
        "after": step.values.after,
        "since": since.reference(),
        "places": places.collect_vec(),
    });
    about(step.series, fields)
}

pub fn since_release(report: &Report) -> Option<Value> {
    let changes = report.since_release.as_ref()?;
    Some(json!({
        "release": named(&changes.before),
        "summary": changes.headline(),
        "workloads": costs::workloads_as_json(changes),
        "costs": costs::places_as_json(&changes.costs(), changes),
    }))
}
