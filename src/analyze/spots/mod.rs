//! The places in the user's own source where a run's cost lies. No cost is in two of them.

mod callers;
mod calls;
pub(super) mod charge;
pub(super) mod graph;
mod last_steps;
pub(super) mod ownership;
mod words;

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;
use ustr::Ustr;

use super::Program;
use super::built::Built;
use super::costs::{Costs, percent};
use super::limits::{Code, Diagnosis, Limit};
use crate::model::{CodeIndex, OrderedMap, Phrase, Place, Profile, RoutineId, Workload};
pub use callers::Caller;
use callers::{Called, Callers, LibraryCall, Position};
use calls::Calls;
use charge::{Account, Charge};
use graph::CallGraph;
use ownership::Ownership;
use words::summed;

const SPOTS: usize = 200;
const LEAST_SHARE: f64 = 0.0001;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SpotKind {
    /// Without its inner loops.
    Loop,
    /// What is not in a loop, of a function or of several that call each other.
    Function,
    /// What a line costs in libraries, the allocator and the kernel.
    Call,
}

impl SpotKind {
    pub fn name(self) -> &'static str {
        match self {
            SpotKind::Loop => "loop",
            SpotKind::Function => "function",
            SpotKind::Call => "call",
        }
    }
}

pub struct Spot {
    pub kind: SpotKind,
    /// The routines that hold it, the costliest first. There is at least one.
    pub routines: Vec<RoutineId>,
    /// Such as "Loop in `walk`".
    pub title: Phrase,
    pub place: Option<Place>,
    pub share: f64,
    /// An index into the built loops.
    pub built_loop: Option<usize>,
    /// Where its machine code is, if that was read.
    pub code: Option<CodeIndex>,
    /// A loop's iterations as the machine code runs them, or the calls.
    pub count: Option<u64>,
    pub entries: Option<u64>,
    pub limit: Option<Limit>,
    pub is_limited_otherwise: bool,
    /// What limits it, how often it ran, and what else its code shows.
    pub facts: Vec<Phrase>,
    pub advice: Option<Phrase>,
    /// The innermost lines of the user's that have its cost, the costliest first.
    pub lines: Vec<(Place, f64)>,
    pub callers: Vec<Caller>,
    /// For a call, the functions of libraries that have a notable part of its cost.
    pub callees: Vec<Ustr>,
    /// Its share of each workload by itself. Empty unless there are several.
    pub in_workloads: Vec<Option<f64>>,
}

impl Spot {
    pub fn routine(&self) -> RoutineId {
        self.routines[0]
    }

    /// "40% of small, 2% of large". `None` unless there are several workloads.
    pub fn shares_of(&self, workloads: &[Workload]) -> Option<String> {
        let shares = workloads.iter().zip(&self.in_workloads);
        let mut words =
            shares.filter_map(|(it, share)| Some(format!("{} of {}", percent((*share)?), it.name)));
        Some(words.join(", ")).filter(|words| !words.is_empty())
    }

    /// The lines that a page links to.
    pub fn places(&self) -> impl Iterator<Item = Place> {
        self.place.into_iter().chain(self.callers.iter().map(|caller| caller.place))
    }
}

/// The costliest first.
pub fn all(profile: &Profile, program: &Program, built: &Built, costs: &Costs) -> Vec<Spot> {
    let code = Ownership::of(&profile.stacks, profile, program, built, costs);
    let graph = CallGraph::of(&profile.stacks, &profile.stacks, &profile.counts, costs);
    let accounts = charge::all(&profile.stacks, &graph, &code);
    let in_workloads =
        profile.workloads.iter().filter(|_| profile.workloads.len() > 1).map(|workload| {
            let graph = CallGraph::of(&workload.stacks, &profile.stacks, &profile.counts, costs);
            let accounts = charge::all(&workload.stacks, &graph, &code);
            let shares = accounts.iter().map(|(account, charges)| (*account, share_of(charges)));
            (workload.stacks.total().weight > 0.0).then(|| shares.collect::<HashMap<_, _>>())
        });
    let in_workloads = in_workloads.collect_vec();

    let by_share = summed(accounts.iter().map(|(account, charges)| (*account, share_of(charges))));
    let largest = by_share.into_iter().take(SPOTS).filter(|(_, share)| *share >= LEAST_SHARE);
    let describer = Describer { callers: Callers::new(&graph, &code), graph: &graph, code: &code };
    let spots = largest.collect_vec().into_par_iter().map(|(account, _)| {
        let part = |shares: &Option<HashMap<_, f64>>| {
            Some(*shares.as_ref()?.get(&account).unwrap_or(&0.0))
        };
        Spot {
            in_workloads: in_workloads.iter().map(part).collect(),
            ..describer.spot(account, &accounts[&account])
        }
    });
    spots.collect()
}

/// The parts of a whole can add up to a little more than 1.
fn share_of(charges: &[Charge]) -> f64 {
    charges.iter().map(|charge| charge.share).sum::<f64>().min(1.0)
}

struct Describer<'d> {
    graph: &'d CallGraph<'d>,
    code: &'d Ownership<'d>,
    callers: Callers<'d>,
}

impl Describer<'_> {
    fn spot(&self, account: Account, charges: &[Charge]) -> Spot {
        let lines = charges.iter().filter_map(|charge| {
            let frame = self.code.frames(self.graph.location(charge.node)).next()?;
            Some((Place { column: 0, ..frame.place }, charge.share))
        });
        let routines = summed(charges.iter().map(|charge| (charge.routine, charge.share)));
        let mut spot = Spot {
            kind: SpotKind::Function,
            routines: routines.into_iter().map(|(routine, _)| routine).collect(),
            place: None,
            share: share_of(charges),
            built_loop: None,
            title: Phrase::default(),
            code: None,
            count: None,
            entries: None,
            limit: None,
            is_limited_otherwise: false,
            facts: Vec::new(),
            advice: None,
            lines: summed(lines),
            callers: Vec::new(),
            callees: Vec::new(),
            in_workloads: Vec::new(),
        };
        let mut call = None;
        match account {
            Account::Loop(index) => self.describe_loop(&mut spot, index),
            Account::Functions(_) => self.describe_functions(&mut spot, charges),
            Account::Call(line) => call = Some(self.describe_call(&mut spot, line, charges)),
        }
        spot.facts
            .extend(spot.place.and_then(|own| words::hottest_lines(&spot.lines, own, spot.share)));
        spot.callers = self.callers.of(self.starts(&spot, charges), call.as_ref());
        spot
    }

    fn describe_loop(&self, spot: &mut Spot, index: usize) {
        let Ownership { program, built, costs, .. } = *self.code;
        let code = Code::of_loop(index, built, costs);
        (spot.kind, spot.built_loop) = (SpotKind::Loop, Some(index));
        spot.place = self.users_place(Some(built.loops[index].place), spot);
        let (found, host) = (&built.loops[index], program.routine(spot.routine()));
        let written_in =
            found.written_in.map(|symbol| self.code.mention(symbol, found.place, host));
        spot.title = words::title_of_loop(written_in, program.mention(host.identity));
        (spot.count, spot.entries) = (code.iterations(), code.entries());
        spot.code = code.first_instruction();
        let how_often =
            spot.count.map(|count| words::iterations(count, spot.entries, spot.share, costs));
        spot.add(code.diagnose(spot.share), how_often);
    }

    fn describe_functions(&self, spot: &mut Spot, charges: &[Charge]) {
        let Ownership { program, built, costs, .. } = *self.code;
        let first = spot.routine();
        let code = Code::outside_loops(first, built, costs);
        let own = charges.iter().filter(|charge| charge.routine == first);
        let heaviest =
            own.max_by(|a, b| a.share.total_cmp(&b.share)).map(|it| self.graph.location(it.node));
        spot.place = self.users_place(program.routine(first).place, spot);
        let has_loops = spot.routines.iter().any(|routine| !built.loops_of(*routine).is_empty());
        spot.title = words::title_of_functions(&spot.routines, has_loops, program);
        spot.count = heaviest.and_then(|location| self.callers.calls_of(location));
        spot.code = heaviest.and_then(|location| self.code.location(location).code);
        match spot.routines[..] {
            [_] => {
                let how_often =
                    spot.count.map(|count| words::calls_of_function(count, spot.share, costs));
                spot.add(code.diagnose(spot.share), how_often);
            }
            _ => spot.facts.push(words::group(&spot.routines, spot.count, program)),
        }
    }

    fn describe_call(&self, spot: &mut Spot, line: Place, charges: &[Charge]) -> LibraryCall {
        let Ownership { program, costs, .. } = *self.code;
        let framed = charges.iter().filter(|charge| !charge.is_frame_missing);
        let heaviest = framed.max_by(|a, b| a.share.total_cmp(&b.share));
        (spot.kind, spot.place, spot.lines) = (SpotKind::Call, Some(line), Vec::new());
        spot.code =
            heaviest.and_then(|charge| self.code.location(self.graph.location(charge.node)).code);
        let written_in =
            heaviest.and_then(|it| self.code.written_in(self.graph.location(it.node), 0));
        let written_in =
            written_in.unwrap_or(program.mention(program.routine(spot.routine()).identity));
        let mut calls = Calls::of(charges);
        let call = self.callers.library_call(line, calls.costly_callees());
        calls.count = self.callers.calls_of_libraries(&call, line);
        (spot.count, spot.callees) = (calls.count, calls.callees.clone());
        (spot.title, spot.facts) = (calls.title(written_in), calls.facts(costs));
        if calls.are_short(costs) {
            (spot.limit, spot.advice) = (Some(Limit::Calls), calls.advice());
        }
        call
    }

    /// Code that a library declares is shown at the user's line that has most of its cost.
    fn users_place(&self, declared: Option<Place>, spot: &Spot) -> Option<Place> {
        let own = declared.filter(|place| place.line > 0 && !self.code.program.is_library(*place));
        own.or(spot.lines.first().map(|(line, _)| *line)).map(|place| Place { column: 0, ..place })
    }

    /// For each charge, the line that is the spot's own. Its callers lie above that.
    fn starts(&self, spot: &Spot, charges: &[Charge]) -> OrderedMap<Position, f64> {
        let written_in = spot.built_loop.and_then(|index| self.code.built.loops[index].written_in);
        let outermost = |location| self.code.lines(location).len().saturating_sub(1);
        let of_loop =
            |location| self.code.frames(location).position(|it| it.function == written_in);
        // The optimizer moves instructions of the callers into an inlined loop. Where those come from
        // says nothing about the loop, so its other instructions stand for them.
        let is_of_loop = |charge: &&Charge| of_loop(self.graph.location(charge.node)).is_some();
        let telling = match spot.kind == SpotKind::Loop && charges.iter().any(|it| is_of_loop(&it))
        {
            true => charges.iter().filter(is_of_loop).collect_vec(),
            false => charges.iter().collect(),
        };
        let scale = spot.share / telling.iter().map(|charge| charge.share).sum::<f64>();

        let mut starts = OrderedMap::default();
        for charge in telling {
            let location = self.graph.location(charge.node);
            let line = match spot.kind {
                SpotKind::Call => 0,
                SpotKind::Loop => of_loop(location).unwrap_or_else(|| outermost(location)),
                SpotKind::Function => outermost(location),
            };
            let start = match charge.is_frame_missing {
                true => Position { node: charge.node, line: None, called: Called::WithoutFrame },
                false => Position { node: charge.node, line: Some(line), called: Called::Nothing },
            };
            *starts.entry(start).or_default() += scale * charge.share;
        }
        starts
    }
}

impl Spot {
    fn add(&mut self, diagnosis: Diagnosis, how_often: Option<Phrase>) {
        let Diagnosis { limit, is_limited_otherwise, mut facts, advice } = diagnosis;
        self.is_limited_otherwise = is_limited_otherwise;
        let after_evidence = usize::from(limit.is_some());
        facts.splice(after_evidence..after_evidence, how_often);
        (self.limit, self.facts, self.advice) = (limit, facts, advice);
    }
}
