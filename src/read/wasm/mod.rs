//! WebAssembly hint sections, each hint resolved to its function and instruction.

mod body;
mod call_tree;
mod hint;
mod module;
mod section;

use std::io::{self, Read};

use itertools::Itertools;
use rayon::prelude::*;
use ustr::Ustr;

use crate::model::graph::Edge;
use crate::model::{
    Amount, Call, CallKind, Format, Hint, Kind, Measure, OrderedMap, Position, ProblemKind,
    Routine, Subject, Unit, WasmFunction,
};
use crate::text;
use body::Body;
use module::Module;
use section::{Entry, Section};

pub fn read(stream: impl Read, path: Ustr) -> io::Result<Unit> {
    let bytes = super::sniff::read_whole(stream)?;
    let mut unit = Unit::new(path, Format::Wasm);
    for module in module::parse(&bytes, &mut unit) {
        if !module.sections.is_empty() {
            add_module(&module, &mut unit);
        }
    }
    Ok(unit)
}

fn add_module(module: &Module, unit: &mut Unit) {
    let mut hinted: Vec<Vec<&Entry>> = vec![Vec::new(); module.function_count()];
    for entry in module.sections.iter().flat_map(|section| &section.entries) {
        unit.input.count(entry.section, 1);
        if let Some(entries) = hinted.get_mut(entry.function as usize) {
            entries.push(entry);
        }
    }
    let bodies: Vec<Body> = (hinted.par_iter().enumerate())
        .map(|(index, entries)| {
            module.body(index).map_or_else(Body::default, |code| Body::walk(code, entries))
        })
        .collect();
    for error in bodies.iter().filter_map(|body| body.error.as_ref()) {
        let reason = format!(
            "{}; the rest of this function was skipped. Build the module again",
            error.message()
        );
        unit.damaged(Position::Byte(error.offset()), reason);
    }

    let stale = (module.sections.iter())
        .filter(|section| report_misplaced(section, &bodies, module, unit))
        .map(|section| section.name)
        .collect_vec();
    let edges: Vec<Vec<Edge>> = (bodies.par_iter().zip(&hinted))
        .map(|(body, entries)| {
            let fresh = entries.iter().copied().filter(|entry| !stale.contains(&entry.section));
            call_tree::edges(body, fresh, hinted.len())
        })
        .collect();
    let trees = call_tree::trees(module, &edges);

    // A function gets a page if it has hints, or is called by one that has.
    let with_hints = || hinted.iter().positions(|entries| !entries.is_empty());
    let callees = with_hints().flat_map(|index| &edges[index]).filter_map(|edge| edge.callee.ok());
    let defined_callees = callees.filter(|&callee| module.body(callee).is_some());
    for index in with_hints().chain(defined_callees).sorted_unstable().dedup() {
        let mut routine = Routine::new(Kind::Wasm, module.identity(index), unit.input.path);
        let hints = hinted[index].iter().sorted_by_key(|entry| entry.offset);
        let hints = hints.map(|entry| resolve(entry, &bodies[index], module)).collect_vec();
        routine.metrics.set("hints", Amount::count(hints.len() as u64));
        if let Some(code) = module.body(index) {
            routine
                .metrics
                .set("code_bytes", Amount::exact(code.as_bytes().len() as u64, Measure::Bytes));
        }
        routine.wasm = Some(WasmFunction { index: index as u32, hints });
        routine.calls = calls(&edges[index], module);
        routine.trees.push(trees[index].clone());
        unit.routines.push(routine);
    }
}

fn resolve(entry: &Entry, body: &Body, module: &Module) -> Hint {
    let instruction = body.at(entry.offset);
    Hint {
        section: entry.section,
        offset: entry.offset,
        instruction: instruction.map(|instruction| instruction.name()),
        callee: instruction
            .and_then(|instruction| instruction.callee)
            .map(|callee| module.identity(callee)),
        payload: entry.payload.to_vec(),
        meaning: hint::meaning(entry, module),
    }
}

fn calls(edges: &[Edge], module: &Module) -> Vec<Call> {
    let mut rates: OrderedMap<Subject, Option<f64>> = OrderedMap::default();
    for edge in edges {
        let rate =
            rates
                .entry(edge.callee.map_or_else(
                    |unknown| unknown,
                    |callee| Subject::Routine(module.identity(callee)),
                ))
                .or_insert(Some(0.0));
        *rate = rate.filter(|_| !edge.guessed).map(|sum| sum + edge.times);
    }
    let estimate = |value| Amount::estimated(value, Measure::Count);
    (rates.into_iter())
        .map(|(callee, rate)| Call {
            callee,
            kind: CallKind::Called,
            site: None,
            amount: rate.map(estimate),
        })
        .collect()
}

/// Reports hints that miss their instruction. True if the whole section is stale: a tool that
/// rewrites code moves sections it does not know to the end, with their old offsets.
fn report_misplaced(section: &Section, bodies: &[Body], module: &Module, unit: &mut Unit) -> bool {
    let is_misplaced = |entry: &&Entry| match bodies.get(entry.function as usize) {
        Some(body) => body.error.is_none() && !hint::fits(entry, body.at(entry.offset)),
        None => true,
    };
    let is_cut_off =
        |entry: &&Entry| module.is_cut && module.body(entry.function as usize).is_none();
    let mut misplaced =
        section.entries.iter().filter(|entry| !is_cut_off(entry)).filter(is_misplaced);
    let Some(first) = misplaced.next() else { return false };
    let count =
        format!("{} of {}", misplaced.count() + 1, text::counted(section.entries.len(), "hint"));
    let consequence = match section.follows_code {
        true => {
            "the code was rewritten after they were made, so none of them is charted. Add hints after wasm-opt and linking"
        }
        false => "an engine will not use them. Generate the hints again",
    };
    unit.problem(
        ProblemKind::Skipped,
        format!(
            "{count} in {} are misplaced (the first: function {}, offset {}); {consequence}",
            section.name, first.function, first.offset
        ),
    );
    section.follows_code
}
