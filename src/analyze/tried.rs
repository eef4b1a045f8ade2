//! Chooses the findings to try, and ranks by what came of trying them.

use itertools::Itertools;
use thin_vec::ThinVec;
use ustr::Ustr;

use super::Report;
use super::row::Row;
use crate::model::{GainPlace, Language, OrderedMap, Phrase, Toolchain, Trial, TriedFinding};
use crate::remedy::{Definition, Need, Target};

/// With less of the run than this, no gain could be told from noise.
const LEAST_SHARE: f64 = 0.005;
const GAIN_PLACES: usize = 8;
const INLINING_EDITS: usize = 5;
/// About what a call costs, with its arguments and the registers that are saved around it.
const CALL_INSTRUCTIONS: f64 = 10.0;

/// A finding's entry in the table of trials.
#[derive(Clone, Default)]
pub struct Tried {
    /// Indices into the trials of its remedies, and a sentence for each.
    pub trials: ThinVec<usize>,
    pub sentences: ThinVec<Phrase>,
    /// The best change that a trial measured, which is negative.
    pub gain: Option<f64>,
    /// A trial is known not to help, and none does.
    pub did_not_help: bool,
}

/// The needs of each finding that is worth a trial, the hottest first.
pub fn candidates(report: &Report) -> Vec<(TriedFinding, Vec<Need>)> {
    let Some(costs) = report.costs() else { return Vec::new() };
    let mut weighed = Vec::new();
    for (finding, entry) in report.findings.iter().zip(&report.summary.findings) {
        // Without call stacks, a call may have no share. Its callee's then stands in.
        let of_callee =
            || Some(costs.of_routine(report.find(finding.callee?, report.holder(finding))?));
        let share = finding.share.map(|share| share.value).or_else(of_callee);
        let Some(share) = share.filter(|share| *share >= LEAST_SHARE) else { continue };
        let tried = TriedFinding {
            rule: entry.rule,
            routine: report.holder(finding).map(|it| report.names.qualified(it.identity.symbol)),
            about: entry.topic.key(),
            places: finding.place.into_iter().chain(entry.place).dedup().collect(),
        };
        weighed.push((share, (tried, finding.needs.to_vec())));
    }
    weighed.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    weighed.into_iter().map(|(_, candidate)| candidate).collect()
}

/// The user's files that hold a notable part of the run.
pub fn hot_files(report: &Report) -> Vec<Ustr> {
    let hot = report.spots.iter().filter(|spot| spot.share >= LEAST_SHARE);
    hot.filter_map(|spot| Some(spot.place?.file)).unique().collect()
}

/// Where a gain comes from. `report` compares its build with the unchanged one.
pub fn places_of_gain(report: &Report) -> Vec<GainPlace> {
    let costs = report.changes.iter().flat_map(|changes| changes.costs());
    let places = costs.take(GAIN_PLACES).filter_map(|(workload, cost)| {
        Some(GainPlace {
            routine: cost.name,
            place: cost.place(),
            change: cost.executed.growth() / workload.instructions?.before,
            cause: cost.cause.name().to_owned(),
            message: format!("{}.", cost.sentences.first()?),
        })
    });
    places.collect()
}

/// The part of a gain in instructions that this comparison, which has the usual allocator, leaves over.
pub fn place_of_allocator(report: &Report, gain: f64) -> Option<GainPlace> {
    let totals = report.changes.as_ref()?.workloads.first()?.instructions?;
    Some(GainPlace {
        routine: "(allocator)".into(),
        place: None,
        change: gain - totals.growth() / totals.before,
        cause: "allocator".to_owned(),
        message: "This is the effect of the other allocator.".to_owned(),
    })
}

/// The few functions whose inlining saves most calls in that comparison, as needs of the unchanged build.
pub fn inlining_needs(report: &Report, is_gcc: bool) -> Vec<Need> {
    let mut saved: OrderedMap<Definition, f64> = OrderedMap::default();
    for (workload, cost) in report.changes.iter().flat_map(|changes| changes.costs()) {
        let Some(totals) = workload.instructions.filter(|_| cost.executed.growth() < 0.0) else {
            continue;
        };
        for &(name, place, calls) in &cost.now_inlined {
            *saved.entry(Definition { name, place }).or_default() +=
                CALL_INSTRUCTIONS * calls / totals.before;
        }
    }
    saved.retain(|_, share| *share >= LEAST_SHARE);
    let largest = saved.sorted_by(|_, a, _, b| b.total_cmp(a)).take(INLINING_EDITS);
    let needs = largest.map(|(callee, _)| {
        let language = Language::of_file(&callee.place.file).unwrap_or(Language::C);
        let language = if language == Language::C && callee.name.contains("::") {
            Language::Cpp
        } else {
            language
        };
        Need { target: Target::RefusedCall(callee), toolchain: Toolchain { language, is_gcc } }
    });
    needs.collect()
}

/// Gives the rows in their new order, and an entry for each. Those with a gain move to the front, and
/// those that were tried in vain move behind all that still has promise.
pub fn rerank<'r>(ranked: Vec<Row<'r>>, trials: &[Trial]) -> (Vec<Row<'r>>, Vec<Tried>) {
    // One remedy may be offered at many calls, and its gain counts only for the best of them.
    let mut unclaimed_gains = trials.iter().map(Trial::gain).collect_vec();
    let mut rows = Vec::with_capacity(ranked.len());
    for row in ranked {
        let indices = trials.iter().positions(|trial| is_of(trial, &row)).collect_vec();
        let own = || indices.iter().map(|index| &trials[*index]);
        let gains = indices.iter().filter_map(|index| unclaimed_gains[*index].take());
        let tried = Tried {
            sentences: own().map(sentence).collect(),
            gain: gains.reduce(f64::min),
            did_not_help: own().any(Trial::did_not_help)
                && own().all(|trial| trial.gain().is_none()),
            trials: indices.into(),
        };
        rows.push((row, tried));
    }

    let has_promise = |(row, tried): &(Row, Tried)| {
        !row.severity().is_note() || tried.gain.is_some() || row.is_hot_with_remedy()
    };
    let promising = rows.iter().rposition(has_promise).map_or(0, |last| last + 1);
    rows[..promising].sort_by_key(|(_, tried)| tried.did_not_help);
    rows.sort_by(|(_, a), (_, b)| a.gain.unwrap_or(0.0).total_cmp(&b.gain.unwrap_or(0.0)));
    rows.into_iter().unzip()
}

fn is_of(trial: &Trial, row: &Row) -> bool {
    let finding = TriedFinding {
        rule: row.finding.rule.into(),
        routine: None,
        about: row.finding.about.and_then(|about| about.topic().key()),
        places: row.place().into_iter().chain(row.finding.place).collect(),
    };
    trial.findings.iter().any(|tried| tried.is(&finding))
}

fn sentence(trial: &Trial) -> Phrase {
    let lead =
        if trial.is_stale { "Tried before the source or the build changed: " } else { "Tried: " };
    Phrase::new(lead).and(trial.title()).words(format!(" → {}", trial.headline()))
}
