//! A trial as a row of its own, and its patch under a finding.

use itertools::Itertools;

use super::fragments::{Inline, Patch, TrialRow};
use super::html::Html;
use super::page::{Page, clip_name};
use super::urls;
use crate::model::{Phrase, Price, Trial, TrialOutcome};
use crate::support::{limits, text};

const PLACES: usize = 4;
const GAIN_PLACES: usize = 8;
const RECIPE_CHARS: usize = 4000;

pub fn whole(page: &Page, index: usize) -> Html {
    row(page, index, true)
}

/// Without its places, its patch and its recipe.
pub fn brief(page: &Page, index: usize) -> Html {
    row(page, index, false)
}

fn row(page: &Page, index: usize, is_whole: bool) -> Html {
    let trial = &page.site.report.trials.list[index];
    let places = trial.findings.iter().filter_map(|finding| finding.places.first());
    let places = places.unique_by(|place| (place.file, place.line)).take(PLACES);
    let places: Vec<Inline> = places.map(|place| page.location(*place)).collect();
    let rule = trial.findings.first().map(|finding| clip_name(finding.rule.as_str()));
    let evidence = [Some(trial.evidence()), trial.confirmation()];
    let price = trial.price.as_ref().map(Price::words);
    let gain_places = trial.places.iter().filter(|_| is_whole).map(|gain| {
        let location = gain.place.filter(|_| !trial.is_stale).map(|place| page.location(place));
        (100.0 * gain.change, page.phrase(&Phrase::with_backticks(&gain.message), None), location)
    });
    Html::of(&TrialRow {
        class: match trial.result.outcome {
            _ if trial.is_stale => "note",
            TrialOutcome::Faster => "fixed",
            TrialOutcome::Slower | TrialOutcome::ChangedOutput => "error",
            _ => "note",
        },
        headline: &trial.headline(),
        is_stale: trial.is_stale,
        title: page.phrase(&trial.title(), None),
        rule: rule.as_deref(),
        places: &places,
        workload: workload_number(&page.site.report.trials.list, trial),
        evidence: &text::clip(&evidence.into_iter().flatten().join(" "), limits::MESSAGE_CHARS),
        price: price.as_deref().map(|words| text::clip(words, limits::MESSAGE_CHARS)).as_deref(),
        gain_places: &gain_places.take(GAIN_PLACES).collect_vec(),
        log: trial
            .result
            .log
            .as_deref()
            .map(|log| text::clip(log, limits::MESSAGE_CHARS))
            .as_deref(),
        patch: is_whole.then(|| patch(page, index, None, index == 0 || trial.recipe.is_none())),
    })
}

/// Tells apart the trials of several workloads, whose commands are not stored.
fn workload_number(trials: &[Trial], trial: &Trial) -> Option<usize> {
    let workloads = trials.iter().map(|trial| &trial.workload).unique().collect_vec();
    let index = workloads.iter().position(|workload| **workload == trial.workload)?;
    (workloads.len() > 1).then_some(index + 1)
}

/// A remedy's condition, its patch and its recipe. Only a gain's can be downloaded, and it is open if it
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
    let is_gain = trial.gain().is_some();
    let file = page.site.report.trials.patch_number(index).map(urls::patch);
    let recipe =
        text::clip(trial.recipe.as_deref().filter(|_| is_gain).unwrap_or_default(), RECIPE_CHARS);
    // Prose and code alternate, and a block of code starts with its language.
    let steps = recipe.split("```").chunks(2);
    let steps = steps.into_iter().filter_map(|mut step| {
        let prose = Some(step.next()?.trim()).filter(|prose| !prose.is_empty())?;
        let code = step.next().and_then(|block| Some(block.split_once('\n')?.1));
        Some((page.phrase(&Phrase::with_backticks(prose), None), code))
    });
    Html::of(&Patch {
        is_gain,
        is_open: has_room && is_gain,
        label,
        condition: &text::clip(&trial.condition, limits::MESSAGE_CHARS),
        lines: &text.lines().map(|line| (class(line), line)).collect_vec(),
        file: file.as_ref().map(|file| page.href(file)),
        steps: &steps.collect_vec(),
    })
}
