//! Gives a finding the share of its code, and words it for the copy that ran most.
//!
//! Whether there is a finding, how severe it is and what a baseline knows it by are decided
//! before, from the records alone.

use itertools::Itertools;

use crate::analyze::Report;
use crate::analyze::occurrence::Occurrence;
use crate::analyze::profile::{Reading, percent};
use crate::model::{Anchor, Fact, Finding, Grain, Place, Share};

/// What was built and what ran of one copy of a finding's code.
#[derive(Clone, Copy)]
pub struct Measurement {
    pub reading: Reading,
    /// The user's line, where the records have only a library's.
    pub place: Option<Place>,
}

impl Measurement {
    /// Of a copy that became these built loops.
    pub fn of_loops(copy: &Occurrence, loops: &[usize], report: &Report) -> Self {
        // One finding may stand for several uses of a library's loop. It is shown for the hottest.
        let share = |index: &usize| {
            report
                .matched_profile()
                .and_then(|profile| profile.of_built_loop(*index, report))
                .map(f64::to_bits)
        };
        let hottest = loops.iter().copied().rev().max_by_key(share);
        let loops = if copy.is_from_library(report) { hottest.as_slice() } else { loops };
        let written_in = || match copy.is_inlined_code(report) {
            true => copy.written_in(report).filter(|holder| *holder != copy.routine.identity),
            false => Some(copy.routine.identity),
        };
        let reading = report
            .matched_profile()
            .map(|profile| profile.of_loops(copy.id, loops, written_in, report));
        let place = loops.first().map(|index| report.built.loops[*index].place);
        Measurement {
            reading: reading.unwrap_or(Reading::Absent),
            place: place.filter(|place| copy.is_from_library(report) && !report.is_library(*place)),
        }
    }
}

/// What a finding's figure calls its code, when that was measured and when only functions were.
pub struct Nouns(pub &'static str, pub &'static str);

pub const LOOP: Nouns = Nouns("this loop", "function");

/// `said` is the finding for `copies` in their own order, and `measurements` has one for each of
/// them. `reword` makes the finding again with the copies in a given order.
pub fn apply(
    said: Finding,
    copies: &[Occurrence],
    measurements: &[Measurement],
    nouns: Nouns,
    report: &Report,
    reword: impl FnOnce(&[usize]) -> Option<Finding>,
) -> Finding {
    // A routine that holds the code twice has one measurement for both.
    let distinct = (0..measurements.len()).unique_by(|index| copies[*index].id).collect_vec();
    let readings = distinct.iter().map(|index| measurements[*index].reading).collect_vec();
    let heat = |index: &usize| measurements[*index].reading.value();
    let order = (0..measurements.len()).sorted_by(|a, b| heat(b).total_cmp(&heat(a))).collect_vec();
    let lead = order.first().copied().unwrap_or(0);
    let place = measurements.get(lead).and_then(|lead| lead.place);
    let share = sum(&readings).map(|value| Share { value, grain: grain(&readings, &copies[lead]) });
    if share.is_none() && place.is_none() {
        return said;
    }

    let anchor = Anchor { routine: said.routine, also_in: said.also_in.clone(), place: said.place };
    let mut finding = match reword(&order) {
        Some(Finding { routine, also_in, place, title, wordings, reasons, .. }) => {
            Finding { routine, also_in, place, title, wordings, reasons, ..said }
        }
        None => said,
    };
    if let (Some(share), Some(profile)) = (share, &report.profile) {
        let noun = if share.grain == Grain::Code { nouns.0 } else { nouns.1 };
        let noun = match readings.iter().filter(|reading| reading.value() > 0.0).count() {
            0 | 1 => noun.to_owned(),
            holders => format!("{noun}, in {holders} functions"),
        };
        finding.figure = Some(match share.value {
            0.0 => format!("{noun}: no {}", profile.unit()),
            value => format!("{noun}: {} of {}", percent(value), profile.unit()),
        });
    }
    Finding { share, place: place.or(finding.place), anchor: Some(anchor.into()), ..finding }
}

pub fn in_order<T: Copy>(items: &[T], order: &[usize]) -> Vec<T> {
    order.iter().map(|index| items[*index]).collect()
}

fn sum(readings: &[Reading]) -> Option<f64> {
    let value = readings.iter().fold(0.0, |sum, reading| sum + reading.value()).min(1.0);
    let is_known_cold =
        readings.contains(&Reading::Exact(0.0)) && !readings.contains(&Reading::Unknown);
    (value > 0.0 || is_known_cold).then_some(value)
}

fn grain(readings: &[Reading], lead: &Occurrence) -> Grain {
    if !readings.iter().any(|reading| matches!(reading, Reading::Function(_))) {
        return Grain::Code;
    }
    let verdicts =
        lead.routine.remarks.iter().filter(|remark| matches!(remark.fact, Fact::Verdict(_)));
    let is_only_loop = verdicts
        .map(|verdict| verdict.place)
        .all_equal_value()
        .is_ok_and(|place| place == lead.remark.place);
    if is_only_loop { Grain::OnlyLoop } else { Grain::Function }
}
