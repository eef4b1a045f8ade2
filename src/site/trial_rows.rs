//! A trial as a row of its own, and its patch under a finding.

use itertools::Itertools;

use super::fragments::{Inline, Patch, TrialRow};
use super::html::Html;
use super::page::{Page, clip_name};
use super::urls;
use crate::model::TrialOutcome;
use crate::support::{limits, text};

const PLACES: usize = 4;

pub fn whole(page: &Page, index: usize) -> Html {
    let trial = &page.site.report.trials.list[index];
    let places = trial.findings.iter().filter_map(|finding| finding.places.first());
    let places = places.unique_by(|place| (place.file, place.line)).take(PLACES);
    let places: Vec<Inline> = places.map(|place| page.location(*place)).collect();
    let rule = trial.findings.first().map(|finding| clip_name(finding.rule.as_str()));
    Html::of(&TrialRow {
        class: match trial.result.outcome {
            _ if trial.is_stale => "note",
            TrialOutcome::Faster => "fixed",
            TrialOutcome::Same | TrialOutcome::Failed => "note",
            TrialOutcome::Slower | TrialOutcome::ChangedOutput => "error",
        },
        headline: &trial.headline(),
        is_stale: trial.is_stale,
        title: page.phrase(&trial.title(), None),
        rule: rule.as_deref(),
        places: &places,
        evidence: &text::clip(&trial.evidence(), limits::MESSAGE_CHARS),
        log: trial
            .result
            .log
            .as_deref()
            .map(|log| text::clip(log, limits::MESSAGE_CHARS))
            .as_deref(),
        patch: patch(page, index, None, true),
    })
}

/// What to know before taking a remedy, and its patch. Only a gain's is open, and only if it
/// `has_room`. `label` tells it from the others of one finding.
pub fn patch(page: &Page, index: usize, label: Option<Html>, has_room: bool) -> Html {
    let trial = &page.site.report.trials.list[index];
    let text = text::clip(trial.patch.as_deref().unwrap_or_default(), limits::MESSAGE_CHARS);
    let class = |line: &str| match line.as_bytes() {
        [b'+', b'+', b'+', ..] | [b'-', b'-', b'-', ..] | [b'@', ..] => "soft",
        [b'+', ..] => "applied",
        [b'-', ..] => "missed",
        _ => "",
    };
    let file = urls::patch(index);
    Html::of(&Patch {
        is_open: has_room && trial.gain().is_some(),
        label,
        condition: &text::clip(&trial.condition, limits::MESSAGE_CHARS),
        lines: &text.lines().map(|line| (class(line), line)).collect_vec(),
        file: trial.patch.is_some().then(|| page.href(&file)),
    })
}
