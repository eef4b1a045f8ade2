//! The order of findings. `content/guide/ranking.md` gives users the outline.
//!
//! Findings that neither a trial nor a share lifts go by severity, the user's code before libraries,
//! evidence that the code ran, its count or share, and last their rule's guess at a priority.

use std::cmp::Reverse;

use foldhash::HashMap;
use itertools::Itertools;

use super::costs::{Costs, HOT_SHARE};
use super::row::Row;
use super::{Evidence, Program};
use crate::model::{About, Identity, Measure};

/// How many findings the overview shows.
pub const FIX_FIRST: usize = 6;
/// How many of those one rule may take while another rule's warning waits.
const FROM_ONE_RULE: usize = 3;
/// What each further finding on one topic, and of one rule, keeps of its priority.
const TOPIC_DISCOUNT: f64 = 0.7;
const RULE_DISCOUNT: f64 = 0.93;
/// Findings further down are discounted alike.
const REPEATS: i32 = 20;
/// What the whole of a Julia run ranks as, beside findings that have only a count.
const EVENTS_IN_A_RUN: f64 = 1e8;
/// About the size of a box, so that a box and its bytes rank alike.
const BYTES_IN_AN_EVENT: f64 = 32.0;

/// What is known of whether a finding's code ran.
#[derive(PartialEq)]
enum Execution {
    Counted,
    /// The profile has samples in it.
    Sampled,
    NotMeasured,
    NeverRan,
}

impl Execution {
    fn of(row: &Row) -> Self {
        match (row.share(), row.finding.weight.as_deref()) {
            (Some(_), _) if row.is_of_julia_run() => Execution::Counted,
            (Some(share), _) if share.value > 0.0 => Execution::Sampled,
            (None, Some(weight)) if weight.value > 0.0 => Execution::Counted,
            (None, None) => Execution::NotMeasured,
            _ => Execution::NeverRan,
        }
    }

    fn rank(self) -> u8 {
        match self {
            Execution::Counted => 0,
            Execution::Sampled => 1,
            Execution::NotMeasured => 2,
            Execution::NeverRan => 3,
        }
    }
}

pub fn sorted<'r>(mut rows: Vec<Row<'r>>, evidence: Evidence) -> Vec<Row<'r>> {
    let program = evidence.program;
    rows.sort_by_cached_key(|row| order(row, Repeats::default(), program));

    // A second sort discounts each finding by how many like it came before.
    let mut seen: HashMap<Theme, i32> = HashMap::default();
    let mut count = |theme| *seen.entry(theme).and_modify(|count| *count += 1).or_default();
    let mut keyed = Vec::with_capacity(rows.len());
    for row in rows {
        let repeats = Theme::of(&row, program).map_or(Repeats::default(), |theme| Repeats {
            of_theme: count(theme),
            of_rule: count(Theme::Rule(row.finding.rule)),
        });
        keyed.push((order(&row, repeats, program), row));
    }
    keyed.sort_by(|(a, _), (b, _)| a.cmp(b));
    let mut rows = keyed.into_iter().map(|(_, row)| row).collect_vec();

    match evidence.costs {
        // The sort is stable, so the findings that are not hot keep their order.
        Some(costs) => rows.sort_by_key(|row| {
            let heat = heat(row, costs).map(f64::to_bits);
            let is_hot_note = heat.is_some() && row.severity().is_note() && !row.has_remedy();
            (!row.is_hot_with_remedy(), heat.is_none(), is_hot_note, Reverse(heat))
        }),
        None => share_the_top(&mut rows),
    }
    rows
}

/// How many findings like this one rank higher.
#[derive(Default)]
struct Repeats {
    of_theme: i32,
    of_rule: i32,
}

fn order(row: &Row, repeats: Repeats, program: &Program) -> impl Ord + use<> {
    let magnitude = magnitude(row) / f64::from(1 + repeats.of_theme);
    let discount = TOPIC_DISCOUNT.powi(repeats.of_theme.min(REPEATS))
        * RULE_DISCOUNT.powi(repeats.of_rule.min(REPEATS));
    // Neither number is negative, so their bits sort as they do.
    let size = Reverse((magnitude.to_bits(), (row.finding.priority * discount).to_bits()));
    (
        row.part_of().is_some(),
        row.severity().rank(),
        program.is_in_library(row.finding),
        Execution::of(row).rank(),
        size,
        row.place(),
    )
}

/// What lifts a finding above those that are not hot. It is never shown.
fn heat(row: &Row, costs: &Costs) -> Option<f64> {
    let finding = row.finding;
    // A note about a call of a hot function says nothing about why that function is slow.
    let is_about_loop = matches!(finding.about, Some(About::Loop { .. }));
    // Spills that were measured to cost little are not lifted by their loop's other work.
    let may_matter =
        !row.severity().is_note() && !matches!(finding.about, Some(About::SpillsInLoop));
    if !may_matter && !row.has_remedy() && !is_about_loop {
        return None;
    }
    // Without a binary, a loop that was inlined into a hot function has no share, but may be hot.
    let is_unmeasured_loop = is_about_loop && row.share().is_none();
    let host = row.routine().filter(|host| is_unmeasured_loop && !costs.is_located(*host));
    let of_host = host.map(|host| costs.of_routine(host)).filter(|share| *share >= HOT_SHARE);
    row.hot_share().or(of_host)
}

/// Counts and times have no common unit; a microsecond ranks as one event.
fn magnitude(row: &Row) -> f64 {
    let weight = row.finding.weight.as_deref();
    match row.share() {
        // Its count only orders the findings that have no sample.
        Some(share) if row.is_of_julia_run() => {
            share.value * EVENTS_IN_A_RUN + weight.map_or(0.0, |weight| weight.value.ln_1p())
        }
        Some(share) => share.value,
        None => weight.map_or(0.0, |weight| match weight.measure {
            Measure::Nanoseconds => weight.value / 1e3,
            // Profilers take about a thousand a second.
            Measure::Samples => weight.value * 1e3,
            Measure::Bytes if row.is_of_julia_run() => weight.value / BYTES_IN_AN_EVENT,
            _ => weight.value,
        }),
    }
}

/// What several findings may have in common, so that all but the first say less.
#[derive(PartialEq, Eq, Hash)]
enum Theme {
    Callee(Identity),
    RuleIn(&'static str, Identity),
    Rule(&'static str),
}

impl Theme {
    /// `None` for a finding that is not in CPU code, or that has a count or a share of its own.
    fn of(row: &Row, program: &Program) -> Option<Self> {
        let routine = program.routine(row.routine()?);
        if !routine.is_on_cpu() || row.share().is_some() || row.finding.weight.is_some() {
            return None;
        }
        Some(match row.finding.blames[..] {
            [callee] => Theme::Callee(callee),
            _ => Theme::RuleIn(row.finding.rule, routine.identity),
        })
    }
}

/// Keeps one rule from filling Fix first while another rule's warning waits.
fn share_the_top(rows: &mut [Row]) {
    let mut taken: HashMap<&str, usize> = HashMap::default();
    for position in 0..FIX_FIRST.min(rows.len()) {
        // A measured share is never passed over for the sake of variety.
        let has_room = |row: &Row| {
            row.share().is_some()
                || taken.get(row.finding.rule).is_none_or(|&count| count < FROM_ONE_RULE)
        };
        let mut deserving = rows[position..].iter().take_while(|row| {
            !row.severity().is_note()
                && row.part_of().is_none()
                && Execution::of(row) != Execution::NeverRan
        });
        let next = deserving.position(has_room).unwrap_or(0);
        rows[position..=position + next].rotate_right(1);
        *taken.entry(rows[position].finding.rule).or_default() += 1;
    }
}
