//! Follows a spot's cost up through wrappers and recursion, to the lines where it divides.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use ustr::Ustr;

use super::charge::NEGLIGIBLE;
use super::graph::{CallGraph, Node};
use super::ownership::{LIBRARY_FRAMES, Ownership};
use crate::analyze::costs::{Costs, percent};
use crate::model::{
    CountedCall, OrderedMap, Place, Role, RoutineId, Span, openmp, spelling, symbols,
};
use crate::support::text::compact;

/// A line with this much of a spot's cost only passes it on.
const NEARLY_ALL: f64 = 0.95;
/// The lines above a line say nothing about its cost if less than this part of it reaches them.
const LEAST_ARRIVING: f64 = 0.5;
/// A spot's cost is followed up through at most this many lines.
const LEVELS: usize = 24;
const CALLERS: usize = 20;

#[derive(Clone)]
pub struct Caller {
    /// The routine whose code has the line, and the function whose source has it.
    pub routine: RoutineId,
    pub written_in: Span,
    pub place: Place,
    /// The part of the spot's share that comes through this line.
    pub share: f64,
    /// The calls that the line makes on the way to the spot. `None` if they were not counted, or inlined.
    pub count: Option<u64>,
    /// Not every stack shows it, so its share is worked out from counted calls or from one thread.
    pub is_estimated: bool,
}

impl Caller {
    /// "1,200 calls, at 3.5 µs each". The cost is that in the spot alone.
    pub fn calls(&self, costs: &Costs) -> Option<String> {
        let count = self.count?;
        let each = costs.amount_of(self.share / count as f64).filter(|_| count > 1);
        let calls = if count == 1 {
            "1 call".to_owned()
        } else {
            format!("{} calls", compact(count as f64))
        };
        Some(each.map_or(calls.clone(), |each| format!("{calls}, at {each} each")))
    }

    /// "12.5%", or "about 12.5%" for an estimate.
    pub fn shown_share(&self) -> String {
        let shown = percent(self.share);
        let is_figure = shown.starts_with(|letter: char| letter.is_ascii_digit());
        if self.is_estimated && is_figure { format!("about {shown}") } else { shown }
    }
}

/// One of the user's lines in a frame.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Position {
    pub node: Node,
    /// An index into the location's lines. `None` stands below the first of them.
    pub line: Option<usize>,
    pub called: Called,
}

/// What a frame called on the way to the spot.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Called {
    /// The spot is in this frame's own code.
    Nothing,
    Group(usize),
    /// A function that the stack does not show.
    WithoutFrame,
}

/// What a spot's line asks of libraries.
pub struct LibraryCall {
    line: Place,
    /// The bare names of the functions whose calls count. Empty for all.
    callees: Vec<String>,
}

type Positions = OrderedMap<Position, f64>;

pub struct Callers<'c> {
    graph: &'c CallGraph<'c>,
    code: &'c Ownership<'c>,
    /// The counted calls, under each of the user's lines that their site is on.
    calls_by_line: HashMap<Place, Vec<&'c CountedCall>>,
    calls_by_callee: HashMap<usize, Vec<&'c CountedCall>>,
}

impl<'c> Callers<'c> {
    pub fn new(graph: &'c CallGraph<'c>, code: &'c Ownership<'c>) -> Self {
        let mut callers = Callers {
            graph,
            code,
            calls_by_line: HashMap::default(),
            calls_by_callee: HashMap::default(),
        };
        for call in code.profile.counts.calls.iter().filter(|call| !call.is_of_loader()) {
            let Some(target) = call.target else { continue };
            // callgrind takes a jump to or from a function's cold part for a call.
            let entered = code.location(target);
            let is_in_middle = entered.exact_code().is_some_and(|it| it.instruction > 0);
            if is_in_middle || call.callee.contains(".cold") {
                continue;
            }
            for line in code.lines(call.site).into_iter().unique() {
                callers.calls_by_line.entry(line).or_default().push(call);
            }
            callers.calls_by_callee.entry(graph.body(target)).or_default().push(call);
        }
        callers
    }

    /// How often the function at a location was called, by itself too.
    pub fn calls_of(&self, location: u32) -> Option<u64> {
        sum(self.calls_by_callee.get(&self.graph.body(location))?.iter().copied())
    }

    /// The calls of `callees` on a line. If one of them was counted under another name, or none is
    /// given, all the line's calls of libraries stand for them.
    pub fn library_call(&self, line: Place, callees: &[Ustr]) -> LibraryCall {
        let callees = callees.iter().map(|name| spelling::bare(name)).collect_vec();
        let counted = self.library_calls(line, line).map(|it| self.name_called(it)).collect_vec();
        let are_counted = callees.iter().all(|name| counted.contains(name));
        LibraryCall { line, callees: if are_counted { callees } else { Vec::new() } }
    }

    /// How often the copies of a call that were inlined at `outer` ran. Its own line gives all.
    pub fn calls_of_libraries(&self, call: &LibraryCall, outer: Place) -> Option<u64> {
        let is_meant = |counted: &&CountedCall| {
            call.callees.is_empty() || call.callees.contains(&self.name_called(counted))
        };
        sum(self.library_calls(call.line, outer).filter(is_meant))
    }

    fn library_calls(&self, line: Place, outer: Place) -> impl Iterator<Item = &'c CountedCall> {
        let is_library =
            |target| self.code.routine(target).is_none_or(|it| !self.code.is_users(it));
        let calls = self.calls_by_line.get(&outer).into_iter().flatten().copied();
        calls.filter(move |call| {
            self.code.lines(call.site).first() == Some(&line) && call.target.is_some_and(is_library)
        })
    }

    /// As the source names it, if the instruction tells.
    fn name_called(&self, call: &CountedCall) -> String {
        spelling::bare(&self.named_callee(call.site).unwrap_or(call.callee))
    }

    /// The largest first. If the cost never divides, these are the nearest lines that make a call.
    /// `call` is given if the spot is a call of a library.
    pub fn of(&self, start: Positions, call: Option<&LibraryCall>) -> Vec<Caller> {
        let mut positions = start;
        // The lesser lines of the levels below, and the answer if the cost never divides.
        let (mut passed, mut nearest, mut has_call) = (Vec::new(), Vec::new(), false);
        // How many times as much work all threads of a parallel region did as its first.
        let mut threads = 1.0;
        for _ in 0..LEVELS {
            let followed = share_of(&positions);
            let is_in_region = positions.keys().all(|it| self.is_in_parallel_region(it.node));
            let mut level = self.lines_above(positions);
            let arrived: f64 = level.values().map(share_of).sum();
            // Only the first thread's stacks lead to the line that starts a region.
            let loses_workers = is_in_region && arrived > 0.0 && arrived < NEARLY_ALL * followed;
            threads *= if loses_workers { followed / arrived } else { 1.0 };
            // Above `main`, only the strays of a few broken stacks are left.
            if !nearest.is_empty() && !loses_workers && arrived < LEAST_ARRIVING * followed {
                break;
            }
            level.sort_by(|_, a, _, b| share_of(b).total_cmp(&share_of(a)));
            let Some((_, largest)) = level.first() else { break };
            let listed =
                level.iter().filter_map(|(line, at)| self.caller(*line, at, call)).collect_vec();
            let mut answer = largest_first(listed.iter().chain(&passed).cloned());
            if share_of(largest) < NEARLY_ALL * arrived {
                return answer;
            }
            // A line that asks for all of the first thread's work asks for the others' too.
            if let Some(only) = answer.first_mut().filter(|_| threads > 1.0) {
                (only.share, only.is_estimated) = (only.share * threads, true);
            }
            let makes_call = largest.keys().any(|position| position.called != Called::Nothing);
            if nearest.is_empty() || makes_call && !has_call {
                (nearest, has_call) = (answer, makes_call);
            }
            passed.extend(listed.into_iter().skip(1));
            positions = largest.clone();
        }
        nearest
    }

    fn is_in_parallel_region(&self, node: Node) -> bool {
        let routine = self.code.routine(self.graph.location(node));
        let symbol = routine.map(|id| self.code.program.routine(id).identity.symbol);
        symbol.is_some_and(|symbol| openmp::is_region(&symbol))
    }

    /// Each position's next line outwards: the call that it was inlined at, or else its callers.
    fn lines_above(&self, positions: Positions) -> OrderedMap<Place, Positions> {
        let mut level: OrderedMap<Place, Positions> = OrderedMap::default();
        let mut pending = positions;
        for _ in 0..LIBRARY_FRAMES {
            for (position, share) in
                std::mem::take(&mut pending).into_iter().filter(|it| it.1 >= NEGLIGIBLE)
            {
                let location = self.graph.location(position.node);
                let next = position.line.map_or(0, |line| line + 1);
                if let Some(line) = self.code.lines(location).get(next) {
                    let above = Position { line: Some(next), ..position };
                    *level.entry(*line).or_default().entry(above).or_default() += share;
                    continue;
                }
                let called = Called::Group(self.graph.group(location));
                for (node, part) in self.graph.callers_of_group(position.node) {
                    *pending.entry(Position { node, line: None, called }).or_default() +=
                        part * share;
                }
            }
        }
        level
    }

    fn caller(
        &self,
        place: Place,
        positions: &Positions,
        call: Option<&LibraryCall>,
    ) -> Option<Caller> {
        let (heaviest, _) = positions.iter().max_by(|a, b| a.1.total_cmp(b.1))?;
        let counted = positions.iter().filter(|(it, _)| matches!(it.node, Node::Counted(_)));
        let share = share_of(positions);
        let location = self.graph.location(heaviest.node);
        let routine = self.code.routine(location)?;
        let written_in = self.code.written_in(location, heaviest.line?);
        Some(Caller {
            routine,
            written_in: written_in
                .unwrap_or(self.code.program.mention(self.code.program.routine(routine).identity)),
            place,
            share,
            count: self.count(place, positions).or_else(|| self.calls_of_libraries(call?, place)),
            is_estimated: counted.map(|(_, share)| share).sum::<f64>() > share / 2.0,
        })
    }

    fn count(&self, line: Place, positions: &Positions) -> Option<u64> {
        let calling = || positions.keys().filter(|position| position.called != Called::Nothing);
        let called: HashSet<Called> = calling().map(|position| position.called).collect();
        // The callee's own frame is missing if it ended with a jump, but the instruction names it.
        let names: HashSet<Ustr> = calling()
            .filter_map(|position| self.named_callee(self.graph.location(position.node)))
            .collect();
        let leads_there = |call: &&CountedCall| {
            let group = call.target.map(|target| self.graph.group(target));
            let is_recursive = group == Some(self.graph.group(call.site));
            let is_named = names.contains(&symbols::without_suffix(&call.callee).into());
            !is_recursive
                && (is_named || group.is_some_and(|group| called.contains(&Called::Group(group))))
        };
        sum(self.calls_by_line.get(&line)?.iter().copied().filter(leads_there))
    }

    fn named_callee(&self, site: u32) -> Option<Ustr> {
        match self.code.role(site)? {
            Role::Call(callee) => Some(symbols::without_suffix(&callee?).into()),
            _ => None,
        }
    }
}

fn share_of(positions: &Positions) -> f64 {
    positions.values().sum()
}

/// `None` if no call was counted.
fn sum<'c>(calls: impl Iterator<Item = &'c CountedCall>) -> Option<u64> {
    Some(calls.fold(0, |sum: u64, call| sum.saturating_add(call.count))).filter(|sum| *sum > 0)
}

/// A line that was met on two levels is listed once.
fn largest_first(callers: impl Iterator<Item = Caller>) -> Vec<Caller> {
    let mut by_line: OrderedMap<Place, Caller> = OrderedMap::default();
    for caller in callers {
        let none_yet = Caller { share: 0.0, ..caller.clone() };
        by_line.entry(caller.place).or_insert(none_yet).share += caller.share;
    }
    by_line.into_values().sorted_by(|a, b| b.share.total_cmp(&a.share)).take(CALLERS).collect()
}
