//! What a spot is called, and the sentences on how often it ran and where its cost goes.

use itertools::Itertools;
use ustr::Ustr;

use super::charge::Charge;
use crate::analyze::Program;
use crate::analyze::costs::{Costs, is_allocators, percent};
use crate::model::{OrderedMap, Phrase, Place, RoutineId, Span, spelling};
use crate::support::text::compact;

/// A smaller part of a spot's cost is not worth naming.
const NOTABLE_PART: f64 = 0.1;

fn times(count: u64) -> String {
    if count == 1 { "once".to_owned() } else { format!("{} times", compact(count as f64)) }
}

/// ", at 12 ns each"
fn each(share: f64, count: u64, costs: &Costs) -> String {
    let amount = costs.amount_of(share / count as f64).filter(|_| count > 1);
    amount.map_or(String::new(), |amount| format!(", at {amount} each"))
}

pub fn iterations(count: u64, entries: Option<u64>, share: f64, costs: &Costs) -> Phrase {
    let noun = if count == 1 { "iteration" } else { "iterations" };
    let all = format!("It runs {} {noun}{}", compact(count as f64), each(share, count, costs));
    Phrase::new(match entries {
        Some(1) => format!("{all}, and is entered once"),
        Some(entries @ 2..) => {
            let length = compact((10.0 * count as f64 / entries as f64).round() / 10.0);
            format!("{all}: {length} for each of its {} entries", compact(entries as f64))
        }
        _ => all,
    })
}

pub fn calls_of_function(count: u64, share: f64, costs: &Costs) -> Phrase {
    let amount = costs.amount_of(share / count as f64).filter(|_| count > 1);
    let own = amount
        .map_or(String::new(), |amount| format!(", and this code takes {amount} for each call"));
    Phrase::new(format!("It is called {}{own}", times(count)))
}

pub fn group(members: &[RoutineId], calls_of_first: Option<u64>, program: &Program) -> Phrase {
    let mention = |id: &RoutineId| program.mention(program.routine(*id).identity);
    let phrase = Phrase::default().list(members.iter().map(mention)).words(" call each other");
    match calls_of_first {
        Some(count) => phrase.words(format!(", and the first is called {}", times(count))),
        None => phrase,
    }
}

/// The functions that a line calls, the costliest first.
pub fn callees(charges: &[Charge]) -> Vec<Ustr> {
    let named = charges.iter().filter_map(|charge| Some((charge.callee?, charge.share)));
    let whole: f64 = charges.iter().map(|charge| charge.share).sum();
    let notable = summed(named).into_iter().filter(|(_, share)| *share >= NOTABLE_PART * whole);
    notable.map(|(callee, _)| callee).collect()
}

pub fn calls_of_library(
    charges: &[Charge],
    count: Option<u64>,
    costs: &Costs,
    program: &Program,
) -> Vec<Phrase> {
    let share: f64 = charges.iter().map(|charge| charge.share).sum();
    let in_kernel: f64 = charges.iter().filter(|it| it.is_in_kernel).map(|it| it.share).sum();
    let names =
        callees(charges).into_iter().map(|name| program.names.short(name)).unique().collect_vec();
    let calls = match (names.is_empty(), count) {
        (false, _) => Some(Phrase::new("The cost is in ").list(names.into_iter().map(Span::Code))),
        (true, _) if in_kernel < share / 2.0 => {
            Some(Phrase::new("The cost is in code outside this build"))
        }
        (true, _) => None,
    };
    let has_calls = calls.is_some();
    let calls = calls.map(|phrase| match count {
        Some(1) => phrase.words(". The line makes one such call"),
        Some(count) => phrase.words(format!(
            ". The line makes {} calls of libraries{}",
            compact(count as f64),
            each(share, count, costs)
        )),
        None => phrase,
    });
    let kernel = match has_calls {
        true => format!("{} of that is in the kernel", percent(in_kernel / share)),
        false => "The cost is in the kernel, as it is when memory is touched for the first time"
            .to_owned(),
    };
    calls
        .into_iter()
        .chain((in_kernel >= NOTABLE_PART * share).then(|| Phrase::new(kernel)))
        .collect()
}

/// For a line that makes many calls.
pub fn advice_on_calls(charges: &[Charge]) -> Option<Phrase> {
    let is_allocation = is_allocators(&spelling::bare(callees(charges).first()?));
    is_allocation.then(|| {
        Phrase::new("Allocate less often: use the memory again, or take it in large blocks")
    })
}

/// The lines with most of a spot's cost. `None` if it has few lines, or none but its own stands out.
pub fn hottest_lines(lines: &[(Place, f64)], own: Place, share: f64) -> Option<Phrase> {
    const NAMED: usize = 3;
    const MANY_LINES: usize = 5;
    let notable =
        lines.iter().take(NAMED).filter(|(_, part)| *part >= NOTABLE_PART * share).collect_vec();
    if lines.len() < MANY_LINES || notable.iter().all(|(line, _)| line.is_on_line_of(own)) {
        return None;
    }
    let mut phrase = Phrase::new("The costliest of its lines: ");
    for (index, (line, part)) in notable.into_iter().enumerate() {
        let lead = phrase.words(if index > 0 { ", " } else { "" });
        phrase = lead.then(Span::Place(*line)).words(format!(" ({})", percent(*part)));
    }
    Some(phrase)
}

/// The sum for each key, the largest first.
pub fn summed<K: std::hash::Hash + Eq>(parts: impl Iterator<Item = (K, f64)>) -> Vec<(K, f64)> {
    let mut sums: OrderedMap<K, f64> = OrderedMap::default();
    parts.for_each(|(key, share)| *sums.entry(key).or_default() += share);
    sums.into_iter().sorted_by(|a, b| b.1.total_cmp(&a.1)).collect()
}
