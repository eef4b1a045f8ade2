//! SARIF 2.1.0, for code scanning.

use std::io::{self, Write};

use foldhash::HashMap;
use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::checkout::Checkout;
use super::place_of;
use crate::analyze::check::Check;
use crate::analyze::compare::left_out::{self, NOTHING_COMPARED};
use crate::analyze::rules;
use crate::config::Settings;
use crate::discover::public_path;
use crate::model::{Place, Severity};
use crate::support::{limits, paths, text};

/// GitHub keeps this many results of a run.
const RESULTS: usize = 5_000;
const BUDGET: &str = "budget";
const NOT_COMPARED: &str = "not-compared";
const IN_A_PATH: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

pub fn write(check: &Check, settings: &Settings, mut out: impl Write) -> io::Result<()> {
    let (report, summary) = (check.report, check.summary);
    let base_url = settings.base_url.as_deref();
    // A budget without a routine is reported at its line in the config.
    let config = settings.config.as_ref().map(|file| public_path(file, &settings.project));
    let mut checkout = Checkout::new(report, &settings.project);
    let mut seen: HashMap<u64, usize> = HashMap::default();
    // Findings that are alike are numbered in the order of their lines.
    let mut numbered = |hash: u64| {
        format!("{hash:016x}:{}", seen.entry(hash).and_modify(|count| *count += 1).or_insert(1))
    };
    let by_line = (0..report.findings.len()).sorted_by_key(|&rank| report.findings[rank].place);
    let fingerprints: HashMap<usize, String> =
        by_line.map(|rank| (rank, numbered(summary.findings[rank].fingerprint(summary)))).collect();

    let mut results = Vec::new();
    for verdict in &check.budgets {
        let in_config = config.as_deref().map(|file| Place {
            file: file.into(),
            line: verdict.budget.selector.line as u32,
            column: 0,
        });
        for breach in &verdict.breaches {
            let routine = breach.routine.filter(|_| verdict.budget.metric.is_some());
            let name = routine.map(|id| summary.routines[id.0].name).unwrap_or_default();
            let key =
                [BUDGET, verdict.budget.subject(), &verdict.budget.selector.describe(), &name]
                    .join("\0");
            let message = format!("{}.", breach.message);
            results.push(result(
                BUDGET,
                Severity::Error,
                &message,
                breach.place.or(in_config),
                &numbered(xxh3_64(key.as_bytes())),
                &mut checkout,
            ));
        }
    }
    for breach in &check.growths {
        let workload = breach.message.names().next().unwrap_or_default();
        results.push(result(
            BUDGET,
            Severity::Error,
            &format!("{}.", breach.message),
            breach.place.or(config.as_deref().map(|file| Place {
                file: file.into(),
                line: 0,
                column: 0,
            })),
            &numbered(xxh3_64([BUDGET, &workload].join("\0").as_bytes())),
            &mut checkout,
        ));
    }
    for entry in check.failing_left_out() {
        let file = entry.place.map(|place| place.file).unwrap_or_default();
        let key = [entry.reason.name(), &entry.name.unwrap_or_default(), paths::file_name(&file)];
        results.push(result(
            NOT_COMPARED,
            Severity::Error,
            &format!("{}.", entry.message()),
            entry.place,
            &numbered(xxh3_64(key.join("\0").as_bytes())),
            &mut checkout,
        ));
    }
    let warnings =
        check.ranks.iter().filter(|&&rank| !report.findings[rank].recorded_severity.is_note());
    for &rank in check.failing.iter().chain(warnings).chain(&check.others).unique() {
        let finding = &report.findings[rank];
        let mut result = result(
            finding.rule,
            finding.recorded_severity,
            &finding.message(),
            place_of(finding, report),
            &fingerprints[&rank],
            &mut checkout,
        );
        if report.changes.is_some() {
            result["baselineState"] = if finding.is_new() { "new" } else { "unchanged" }.into();
        }
        results.push(result);
    }
    let cut = results.len().saturating_sub(RESULTS);
    results.truncate(RESULTS);

    let rules = results.iter().filter_map(|result| result["ruleId"].as_str()).sorted().dedup().map(|rule| {
        let mut descriptor = json!({ "id": rule, "shortDescription": { "text": rule }, "properties": { "tags": ["performance"] } });
        if let Some(base_url) = base_url.filter(|url| url.starts_with("http")) {
            let page = if [BUDGET, NOT_COMPARED].contains(&rule) { "changes" } else { rules::guide(rule) };
            descriptor["helpUri"] = format!("{base_url}/guide/{page}.html").into();
        }
        descriptor
    });
    // Code scanning refuses a result without a place, so these are notifications.
    let nothing = check.fails_for_nothing_compared().then(|| NOTHING_COMPARED.to_owned());
    let counted = left_out::tally(&check.left_out).map(|tally| format!("Left out: {tally}."));
    let cut = (cut > 0).then(|| format!("The lowest {cut} results are left out."));
    let notifications = [("error", nothing), ("warning", counted), ("note", cut)]
        .into_iter()
        .filter_map(|(level, text)| Some(json!({ "level": level, "message": { "text": text? } })));
    let run = json!({
        "tool": { "driver": { "name": "perfsite", "version": env!("CARGO_PKG_VERSION"), "rules": rules.collect_vec() } },
        "invocations": [{ "executionSuccessful": true, "toolExecutionNotifications": Vec::from_iter(notifications) }],
        "results": results,
    });
    let schema = "https://json.schemastore.org/sarif-2.1.0.json";
    serde_json::to_writer_pretty(
        &mut out,
        &json!({ "$schema": schema, "version": "2.1.0", "runs": [run] }),
    )?;
    writeln!(out)
}

fn result(
    rule: &str,
    severity: Severity,
    message: &str,
    place: Option<Place>,
    fingerprint: &str,
    checkout: &mut Checkout,
) -> Value {
    // In a message, `[a](b)` is a link and `{0}` a placeholder.
    let message = text::one_line(&text::clip(message, limits::MESSAGE_CHARS));
    let message = message.replace("](", "\\](").replace('{', "{{").replace('}', "}}");
    // Ours survives an edit to the finding's line. GitHub's needs the source, and survives only a move.
    let mut fingerprints = json!({ "perfsite/v1": fingerprint });
    if let Some(hash) = place.and_then(|place| checkout.line_hash(place)) {
        fingerprints["primaryLocationLineHash"] = hash.into();
    }
    json!({
        "ruleId": rule,
        "level": severity.name(),
        "message": { "text": message },
        "locations": Vec::from_iter(place.map(|place| location(&checkout.path(place.file), place.line))),
        "partialFingerprints": fingerprints,
    })
}

/// Without a column: records count bytes, and SARIF counts characters.
fn location(file: &str, line: u32) -> Value {
    let path = utf8_percent_encode(file, IN_A_PATH).to_string();
    let artifact = match paths::is_absolute(file) {
        true => json!({ "uri": format!("file:///{}", path.trim_start_matches('/')) }),
        false => json!({ "uri": path, "uriBaseId": "%SRCROOT%" }),
    };
    let mut physical = json!({ "artifactLocation": artifact });
    if line > 0 {
        physical["region"] = json!({ "startLine": line });
    }
    json!({ "physicalLocation": physical })
}
