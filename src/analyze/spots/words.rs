//! What a spot is called, and the sentences on how often it ran and where its cost goes.

use itertools::Itertools;
use ustr::Ustr;

use crate::analyze::Program;
use crate::analyze::costs::{Costs, percent};
use crate::model::{OrderedMap, Phrase, Place, RoutineId, Span};
use crate::support::text::compact;

/// A smaller part of a spot's cost is not worth naming.
pub const NOTABLE_PART: f64 = 0.1;

pub fn title_of_loop(written_in: Option<Span>, host: Span) -> Phrase {
    let lead = Phrase::new("Loop in ");
    let without_suffix =
        |name: &Span| name.to_string().split('.').next().map(|it| it.trim_matches('`').to_owned());
    let identity = |name: &Span| match name {
        Span::Routine { identity, .. } => Some(*identity),
        _ => None,
    };
    // A clone such as `walk.constprop.0` is the function itself.
    match written_in.filter(|own| without_suffix(own) != without_suffix(&host)) {
        Some(own) if identity(&own).is_some_and(|it| identity(&host) == Some(it)) => lead.then(own),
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

pub fn times(count: u64) -> String {
    match count {
        1 => "once".to_owned(),
        2 => "twice".to_owned(),
        _ => format!("{} times", compact(count as f64)),
    }
}

/// ", at 12 ns each"
pub fn each(share: f64, count: u64, costs: &Costs) -> String {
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

pub fn merged(names: &[String]) -> Phrase {
    let names = names.iter().map(|name| Span::Code(Ustr::from(name)));
    Phrase::default().list(names).words(
        " share this machine code, so its lines may be of any of them, and its cost is of all",
    )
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
