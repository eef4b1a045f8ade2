//! The `trials` list of the JSON export.

use serde_json::{Value, json};

use crate::analyze::Report;
use crate::model::{GainPlace, Price, TrialResult};

pub fn of(report: &Report) -> Vec<Value> {
    let trials = report.trials.list.iter().map(|trial| {
        let finding = trial.findings.first();
        let place = finding.and_then(|finding| finding.places.first());
        json!({
            "rule": finding.map(|finding| finding.rule),
            "routine": finding.and_then(|finding| finding.routine),
            "file": place.map(|place| place.file),
            "line": place.map(|place| place.line),
            "remedy": trial.remedy,
            "condition": trial.condition,
            "patch": trial.patch,
            "measure": trial.measure.name(),
            "outcome": trial.result.outcome.name(),
            "change": trial.result.change,
            "interval": trial.result.interval,
            "detail": trial.result.detail,
            "stale": trial.is_stale,
            "recipe": trial.recipe,
            "upper_estimate": trial.is_upper_estimate,
            "by_time": trial.by_time.as_ref().map(by_time),
            "price": trial.price.as_ref().map(price),
            "places": trial.places.iter().map(gain_place).collect::<Value>(),
        })
    });
    trials.collect()
}

fn by_time(result: &TrialResult) -> Value {
    json!({ "outcome": result.outcome.name(), "change": result.change, "interval": result.interval })
}

fn price(Price { size_bytes, peak_bytes, build_ns, processors }: &Price) -> Value {
    json!({ "size_bytes": size_bytes, "peak_bytes": peak_bytes, "build_ns": build_ns, "processors": processors })
}

fn gain_place(GainPlace { routine, place, change, cause, message }: &GainPlace) -> Value {
    let (file, line) = place.map(|place| (place.file, place.line)).unzip();
    json!({ "routine": routine, "file": file, "line": line, "change": change, "cause": cause, "message": message })
}
