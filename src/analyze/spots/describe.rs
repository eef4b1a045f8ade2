//! Makes a spot of an account's charges: its place, its title, its counts, its limit and its callers.

use itertools::Itertools;

use super::callers::{Called, Callers, LibraryCall, Position};
use super::calls::Calls;
use super::charge::{Account, Charge, share_of};
use super::graph::CallGraph;
use super::ownership::Ownership;
use super::spot::{Spot, SpotKind};
use super::words::{self, NOTABLE_PART, summed};
use crate::analyze::limits::{Code, Diagnosis, Limit};
use crate::model::{OrderedMap, Phrase, Place, Span, spelling, symbols};

pub struct Describer<'d> {
    graph: &'d CallGraph<'d>,
    code: &'d Ownership<'d>,
    callers: Callers<'d>,
}

impl<'d> Describer<'d> {
    pub fn new(graph: &'d CallGraph<'d>, code: &'d Ownership<'d>) -> Self {
        Describer { callers: Callers::new(graph, code), graph, code }
    }

    pub fn spot(&self, account: Account, charges: &[Charge]) -> Spot {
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
        spot.facts.extend(self.merged_functions(&spot));
        spot.callers = self.callers.of(self.starts(&spot, charges), call.as_ref());
        if spot.kind == SpotKind::Call {
            // A lambda is often on the line that passes it to a library.
            spot.callers.retain(|caller| Some(caller.place) != spot.place);
        }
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
        let costs = self.code.costs;
        let framed = charges.iter().filter(|charge| !charge.is_frame_missing);
        let heaviest = framed.max_by(|a, b| a.share.total_cmp(&b.share));
        (spot.kind, spot.place, spot.lines) = (SpotKind::Call, Some(line), Vec::new());
        spot.code =
            heaviest.and_then(|charge| self.code.location(self.graph.location(charge.node)).code);
        let mut calls = Calls::of(charges);
        let call = self.callers.library_call(line, calls.costly_callees());
        calls.count = self.callers.calls_of_libraries(&call, line);
        (spot.count, spot.callees) = (calls.count, calls.callees.clone());
        (spot.title, spot.facts) =
            (calls.title(self.functions_on_line(spot, charges)), calls.facts(costs));
        let count_of = |callee| {
            self.callers.calls_of_libraries(&self.callers.library_call(line, &[callee]), line)
        };
        if calls.are_short(count_of, costs) {
            (spot.limit, spot.advice) = (Some(Limit::Calls), calls.advice());
        }
        call
    }

    /// The functions that make a line's notable calls, the costliest first. One use of a macro, such
    /// as Rust's `derive`, may define several.
    fn functions_on_line(&self, spot: &Spot, charges: &[Charge]) -> Vec<Span> {
        let program = self.code.program;
        let framed = charges.iter().filter(|charge| !charge.is_frame_missing);
        let by_location = summed(framed.map(|it| (self.graph.location(it.node), it.share)));
        let mut functions: OrderedMap<String, (Span, f64)> = OrderedMap::default();
        for (location, share) in by_location {
            let Some(function) = self.code.written_in(location, 0) else { continue };
            let bare = spelling::bare(function.to_string().trim_matches('`'));
            let entry = functions.entry(symbols::last_part(&bare).to_owned());
            let (shown, sum) = entry.or_insert_with(|| (function.clone(), 0.0));
            *sum += share;
            // The instances of a template are one function of the source.
            if *shown != function && shown.to_string().contains('<') {
                *shown = Span::Code(bare.into());
            }
        }
        let mut by_cost = functions.into_values().sorted_by(|a, b| b.1.total_cmp(&a.1));
        let host = || program.mention(program.routine(spot.routine()).identity);
        let first = by_cost.next().map_or_else(host, |(function, _)| function);
        let notable = by_cost.filter(|(_, share)| *share >= NOTABLE_PART * spot.share);
        [first].into_iter().chain(notable.map(|(function, _)| function)).collect()
    }

    /// `None` unless other functions share the spot's machine code.
    fn merged_functions(&self, spot: &Spot) -> Option<Phrase> {
        let function = &self.code.built.functions[spot.code?.function as usize].code;
        let all = [&function.symbol].into_iter().chain(&function.aliases);
        // The variants of a constructor have several symbols and one name.
        let names = all
            .map(|it| symbols::in_a_sentence(symbols::without_suffix(it)))
            .unique()
            .collect_vec();
        (names.len() > 1).then(|| words::merged(&names))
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
