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

pub fn title_of_loop(written_in: Option<Span>, host: Span) -> Phrase {
    let lead = Phrase::new("Loop in ");
    match written_in.filter(|own| own.to_string() != host.to_string()) {
        Some(own) => lead.then(own).words(", inlined into ").then(host),
        None => lead.then(host),
    }
}

pub fn title_of_functions(routines: &[RoutineId], has_loops: bool, program: &Program) -> Phrase {
    let first = Phrase::default().then(program.mention(program.routine(routines[0]).identity));
    let others = if routines.len() > 1 {
        format!(" and {} more", routines.len() - 1)
    } else {
        String::new()
    };
    first.words(others).words(if has_loops { ", outside loops" } else { "" })
}

/// "`malloc`, called in `parse`"
pub fn title_of_call(charges: &[Charge], written_in: Span, program: &Program) -> Phrase {
    let names =
        callees(charges).into_iter().map(|name| program.names.short(name)).unique().collect_vec();
    let lead = match names.is_empty() {
        false => Phrase::default().list(names.into_iter().map(Span::Code)).words(", called in "),
        true if is_the_kernels(charges) => Phrase::new("The kernel, working for "),
        true => Phrase::new("Other code, called in "),
    };
    lead.then(written_in)
}

fn part_in_kernel(charges: &[Charge]) -> f64 {
    let in_kernel = charges.iter().filter(|charge| charge.is_in_kernel);
    in_kernel.map(|it| it.share).sum::<f64>() / charges.iter().map(|it| it.share).sum::<f64>()
}

/// Whether the line enters the kernel without calling a library.
fn is_the_kernels(charges: &[Charge]) -> bool {
    callees(charges).is_empty() && part_in_kernel(charges) > 0.5
}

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
fn callees(charges: &[Charge]) -> Vec<Ustr> {
    let named = charges.iter().filter_map(|charge| Some((charge.callee?, charge.share)));
    let whole: f64 = charges.iter().map(|charge| charge.share).sum();
    let notable = summed(named).into_iter().filter(|(_, share)| *share >= NOTABLE_PART * whole);
    notable.map(|(callee, _)| callee).collect()
}

pub fn calls_of_library(charges: &[Charge], count: Option<u64>, costs: &Costs) -> Vec<Phrase> {
    if is_the_kernels(charges) {
        return vec![Phrase::new(
            "No library is called for that. The usual cause is page faults, on memory that is touched for the first time",
        )];
    }
    let share: f64 = charges.iter().map(|charge| charge.share).sum();
    let calls = count.map(|count| {
        format!("The line calls a library {}{}", times(count), each(share, count, costs))
    });
    let in_kernel = Some(part_in_kernel(charges)).filter(|part| *part >= NOTABLE_PART);
    let in_kernel = in_kernel.map(|part| format!("{} of its cost is in the kernel", percent(part)));
    calls.into_iter().chain(in_kernel).map(Phrase::new).collect()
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
