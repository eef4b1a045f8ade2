//! The parts of a function's machine code that are worth reading, in the order of their addresses.

use foldhash::HashSet;
use itertools::Itertools;

use super::Report;
use super::built::Function;
use super::costs::{Costs, percent};
use super::spots::SpotKind;
use crate::model::{Instruction, Place, Role, symbols};
use crate::support::text::counted;

/// Instructions this near to a sample are shown, since a sample often lands just after its cause.
const CONTEXT: usize = 3;
/// A loop with this share is shown whole, unless it is very long.
const HOT_LOOP_SHARE: f64 = 0.005;
const WHOLE_LOOP_INSTRUCTIONS: usize = 200;
/// A path is rare if it is taken in fewer than one of this many iterations.
const RARE: u64 = 200;
/// So few instructions are shown, and not replaced by a line that says they were left out.
const SHORT_GAP: usize = 4;
/// Misses and mispredictions are noted from this part of an instruction's runs.
const NOTABLE_RATE: f64 = 0.05;

pub enum Entry {
    /// The code below is in another loop, or in none. `position` is its first instruction.
    Heading { position: usize, is_continued: bool },
    /// Words for the instructions that are left out.
    Gap(String),
    /// With its source line, where that changes.
    Instruction { position: usize, line: Option<Place> },
}

pub struct Listing<'l> {
    pub function: &'l Function,
    /// Of `function` among the built functions.
    index: usize,
    costs: &'l Costs,
    /// Every instruction but the padding.
    positions: Vec<usize>,
    /// The instructions that ask libraries or the kernel for work, each with the share of that.
    calls: Vec<(usize, f64)>,
}

impl<'l> Listing<'l> {
    /// `None` if the function is not hot, or its code may not be published.
    pub fn of(index: usize, report: &'l Report) -> Option<Self> {
        let function =
            Some(&report.built.functions[index]).filter(|function| function.has_text())?;
        let calls =
            report.spots.iter().filter(|spot| spot.kind == SpotKind::Call).filter_map(|spot| {
                let code = spot.code.filter(|code| code.function as usize == index)?;
                Some((code.instruction as usize, spot.share))
            });
        let positions = function.code.instructions.iter().positions(|it| !it.is_padding).collect();
        Some(Listing { function, index, costs: report.costs()?, positions, calls: calls.collect() })
    }

    pub fn instruction(&self, position: usize) -> &'l Instruction {
        &self.function.code.instructions[position]
    }

    /// With that of the padding before it.
    pub fn share(&self, position: usize) -> f64 {
        let padding = (0..position).rev().take_while(|before| self.instruction(*before).is_padding);
        padding.chain([position]).map(|it| self.costs.of_instruction(self.index, it).weight).sum()
    }

    /// `None` if it was not counted.
    pub fn executed(&self, position: usize) -> Option<u64> {
        let counts = &self.costs.counts;
        counts.covers(self.index).then(|| counts.at(self.index, position).executed)
    }

    pub fn callee(&self, position: usize) -> Option<String> {
        let Role::Call(Some(symbol)) = self.instruction(position).role else { return None };
        Some(symbols::names(&symbol).1)
    }

    /// What slows an instruction down. The rates are simulated.
    pub fn notes(&self, position: usize) -> Vec<String> {
        let count = self.costs.counts.at(self.index, position);
        let rate = |words: &str, events: u64| {
            let rate =
                Some(events as f64 / count.executed as f64).filter(|it| *it >= NOTABLE_RATE)?;
            Some(format!("{words} {:.0}%", 100.0 * rate.min(1.0)))
        };
        let call =
            self.calls.iter().find(|(site, share)| *site == position && *share >= HOT_LOOP_SHARE);
        let notes = [
            call.map(|(_, share)| format!("its line asks for {}", percent(*share))),
            rate("cache misses", count.first_level_misses),
            rate("mispredicted", count.mispredictions),
            self.instruction(position).is_bounds_check.then(|| "bounds check".to_owned()),
        ];
        notes.into_iter().flatten().collect()
    }

    /// About `most` instructions, from those that are `wanted`.
    pub fn entries(&self, most: usize, wanted: impl Fn(usize) -> bool) -> Vec<Entry> {
        let positions = self.positions.iter().copied().filter(|it| wanted(*it)).collect_vec();
        let shown = self.choose(&positions, most);
        let Some((first, last)) = positions.first().zip(positions.last()) else {
            return Vec::new();
        };
        let span =
            self.positions.iter().copied().filter(|position| (first..=last).contains(&position));
        let mut entries = Vec::new();
        let (mut last_loop, mut last_line, mut begun) = (None, None, HashSet::default());
        for (is_shown, stretch) in &span.chunk_by(|it| shown.contains(it)) {
            if !is_shown {
                entries.push(self.gap(&stretch.collect_vec()));
                last_line = None;
                continue;
            }
            for position in stretch {
                let instruction = self.instruction(position);
                if last_loop.replace(instruction.in_loop) != Some(instruction.in_loop) {
                    let is_continued =
                        !begun.insert(self.function.nest(instruction.in_loop).next());
                    entries.push(Entry::Heading { position, is_continued });
                    last_line = None;
                }
                let line = self.function.code.line_of(instruction);
                let line = line.filter(|line| last_line.replace(*line) != Some(*line));
                entries.push(Entry::Instruction { position, line });
            }
        }
        if shown.is_empty() { Vec::new() } else { entries }
    }

    /// First the hot loops that fit, and then the hottest instructions with their neighbours.
    fn choose(&self, positions: &[usize], most: usize) -> HashSet<usize> {
        let in_loop = |position: usize| self.instruction(position).in_loop;
        let share_of = |body: &[usize]| body.iter().map(|it| self.share(*it)).sum::<f64>();
        let bodies = positions.iter().copied().filter(|it| in_loop(*it).is_some());
        let bodies = bodies.into_group_map_by(|it| in_loop(*it)).into_values();
        let bodies = bodies
            .filter(|it| it.len() <= WHOLE_LOOP_INSTRUCTIONS && share_of(it) >= HOT_LOOP_SHARE);
        let bodies =
            bodies.sorted_by(|a, b| share_of(b).total_cmp(&share_of(a)).then(a[0].cmp(&b[0])));

        let asked_for =
            |position: usize| self.calls.iter().find(|call| call.0 == position).map(|call| call.1);
        let heat =
            positions.iter().map(|it| (*it, self.share(*it) + asked_for(*it).unwrap_or(0.0)));
        let hottest = heat.filter(|(_, heat)| *heat > 0.0).sorted_by(|a, b| b.1.total_cmp(&a.1));
        let neighbourhoods = hottest.map(|(position, _)| {
            self.neighbours(position).filter(|it| positions.binary_search(it).is_ok()).collect_vec()
        });
        let bodies = bodies.map(|body| self.without_rare_paths(body));
        let mut shown = HashSet::default();
        for part in bodies.chain(neighbourhoods) {
            if shown.len() + part.iter().filter(|it| !shown.contains(*it)).count() <= most {
                shown.extend(part);
            }
        }

        let stretches =
            positions.chunk_by(|a, b| shown.contains(a) == shown.contains(b)).collect_vec();
        for (before, gap, after) in stretches.into_iter().tuple_windows() {
            let joined = before.last().into_iter().chain(gap).chain(after.first());
            if gap.len() <= SHORT_GAP && joined.map(|it| in_loop(*it)).all_equal() {
                shown.extend(gap);
            }
        }
        shown
    }

    /// Leaves out the instructions of a loop that cost little and were counted in few iterations.
    fn without_rare_paths(&self, mut body: Vec<usize>) -> Vec<usize> {
        let most = body.iter().filter_map(|position| self.executed(*position)).max().unwrap_or(0);
        let is_usual = |position: usize| self.executed(position).is_none_or(|it| it >= most / RARE);
        body.retain(|position| is_usual(*position) || self.share(*position) >= HOT_LOOP_SHARE);
        body
    }

    /// An instruction with those that run just before and after it, in its own loop.
    fn neighbours(&self, position: usize) -> impl Iterator<Item = usize> {
        let in_loop = self.instruction(position).in_loop;
        let is_near = move |other: &usize| self.instruction(*other).in_loop == in_loop;
        let goes_on = |other: usize| !self.instruction(other).ends_path;
        let before = (0..position).rev().take_while(move |it| is_near(it) && goes_on(*it));
        let after = (position + 1..self.function.code.instructions.len())
            .take_while(move |it| is_near(it) && goes_on(it - 1));
        before.take(CONTEXT).chain([position]).chain(after.take(CONTEXT))
    }

    fn gap(&self, positions: &[usize]) -> Entry {
        let cost = match positions.iter().map(|position| self.share(*position)).sum::<f64>() {
            0.0 => format!("no {}", self.costs.unit()),
            share => percent(share),
        };
        Entry::Gap(format!("… {} with {cost}", counted(positions.len(), "instruction")))
    }
}
