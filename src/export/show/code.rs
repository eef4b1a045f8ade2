//! Hot machine code as text.

use itertools::Itertools;

use crate::analyze::Report;
use crate::analyze::costs::percent;
use crate::analyze::listing::{Entry, Listing};
use crate::model::Place;
use crate::support::text::compact;

/// At most `room` lines of one built function, from the instructions that are `wanted`.
pub fn lines(
    function: usize,
    wanted: impl Fn(usize) -> bool,
    room: usize,
    report: &Report,
) -> Vec<String> {
    let Some(costs) = report.costs() else { return Vec::new() };
    let Some(listing) = Listing::of(function, report) else { return Vec::new() };
    // Headings and gaps take lines too, so fewer instructions are asked for until all fits.
    let mut sizes = (1..room).rev().step_by(4).map(|most| listing.entries(most, &wanted));
    let Some(entries) = sizes.find(|entries| (1..room).contains(&entries.len())) else {
        return Vec::new();
    };

    let counts = if listing.executed(0).is_some() { ", times run" } else { "" };
    let simulated =
        if costs.counts.is_simulated { "; misses and mispredictions are simulated" } else { "" };
    let title = format!("Machine code, with share{counts} and source line{simulated}:");
    let lines = entries.into_iter().map(|entry| match entry {
        Entry::Heading { position, is_continued } => {
            let around = listing.function.nest(listing.instruction(position).in_loop).next();
            let place = around.map(|index| Place { column: 0, ..report.built.loops[index].place });
            let again = if is_continued { ", continued" } else { "" };
            place.map_or("  Outside any loop".to_owned(), |place| {
                format!("  Loop at {place}{again}")
            })
        }
        Entry::Gap(words) => format!("  {words}"),
        Entry::Instruction { position, line } => instruction(&listing, position, line),
    });
    [title].into_iter().chain(lines).collect()
}

fn instruction(listing: &Listing, position: usize, line: Option<Place>) -> String {
    let instruction = listing.instruction(position);
    let share = match listing.share(position) {
        0.0 => String::new(),
        ..0.001 => "<0.1%".to_owned(),
        share => percent(share),
    };
    let executed = listing
        .executed(position)
        .map_or(String::new(), |it| format!(" {:>8}", compact(it as f64)));
    let text = instruction
        .text
        .iter()
        .map(|text| text.to_string())
        .chain(listing.callee(position))
        .join(" ");
    let line = line.map(Place::short);
    let remarks = line.into_iter().chain(listing.notes(position)).join(", ");
    format!("  {share:>5}{executed} {:>7x}  {text:<40} {remarks}", instruction.address)
        .trim_end()
        .to_owned()
}
