//! A checked module's functions as routines.

use itertools::Itertools;
use rayon::prelude::*;

use super::call_tree;
use super::hint::Kind as HintKind;
use super::lines::Lines;
use super::lint::Function;
use super::module::Module;
use crate::discover::Origin;
use crate::model::graph::Edge;
use crate::model::{
    Amount, Basis, Call, CallKind, CallSite, Effect, Family, Identity, Meaning, Measure, Metric,
    Metrics, Routine, Subject, Tiering, WasmFunction, WasmModule,
};

/// Makes a routine of each defined function, and of each import that has hints.
pub fn of(module: &Module, functions: Vec<Function>, described: &mut WasmModule) -> Vec<Routine> {
    let labels = call_tree::Labels::new();
    let (sites, edges): (Vec<_>, Vec<_>) =
        functions.par_iter().map(|function| call_tree::sites(function, module, &labels)).unzip();
    let tiering = module.sections.iter().find(|section| section.kind == HintKind::Tiering);
    let tiering = |index: usize| {
        Some(Tiering(tiering?.entries.get(index.checked_sub(module.imported())?)?.payload[0]))
    };
    let is_hinted = |index: usize| !functions[index].hints.is_empty() || tiering(index).is_some();
    let is_wanted = |index: usize| module.body(index).is_some() || is_hinted(index);
    let is_wanted = (0..functions.len()).map(is_wanted).collect_vec();
    let has_stale_hints = described.sections.iter().any(|section| section.effect == Effect::Stale);
    let identities = described.functions.clone();
    let (trees, ()) = rayon::join(
        || call_tree::trees(&identities, &edges, has_stale_hints),
        || {
            functions
                .iter()
                .zip(&sites)
                .for_each(|(function, sites)| add_coverage(function, sites, described));
        },
    );

    let label = described.label();
    let parts = (functions, sites, edges, trees).into_par_iter().enumerate();
    let routines = parts.filter(|(index, _)| is_wanted[*index]).map(
        |(index, (function, sites, edges, tree))| {
            let code = module.code(index);
            let mut metrics = Metrics::default();
            metrics.set_exact(Metric::Hints, function.hints.len() as u64);
            if let Some(code) = &code {
                metrics.set_exact(Metric::CodeBytes, code.body.len() as u64);
            }
            let family = Family::Wasm(Box::new(WasmFunction {
                module: label,
                index: index as u32,
                signature: module
                    .type_indices
                    .get(index)
                    .map(|own| module.types.text(*own))
                    .unwrap_or_default(),
                hints: function.hints.into_iter().map(|(_, hint)| hint).collect(),
                sites,
                tiering: tiering(index),
                code,
            }));
            Routine {
                metrics,
                calls: calls(&edges, &identities),
                trees: vec![tree],
                ..Routine::new(family, identities[index], described.path)
            }
        },
    );
    routines.collect()
}

fn add_coverage(function: &Function, sites: &[CallSite], module: &mut WasmModule) {
    let hints =
        || function.hints.iter().map(|(_, hint)| hint).filter(|hint| hint.effect != Effect::Stale);
    let on_calls = hints().filter(|hint| {
        matches!(
            hint.meaning,
            Meaning::Frequency(_)
                | Meaning::Targets(_)
                | Meaning::InlineRate(_)
                | Meaning::Inline(_)
        )
    });
    let mut offsets = on_calls.map(|hint| hint.offset).peekable();
    for site in sites {
        while offsets.next_if(|offset| *offset < site.offset).is_some() {}
        let coverage = if site.callee.is_some() {
            &mut module.direct_calls
        } else {
            &mut module.indirect_calls
        };
        coverage.all += 1;
        coverage.hinted += u64::from(offsets.peek() == Some(&site.offset));
    }
    let is_on_branch =
        |offset| function.body.at(offset).is_some_and(|it| it.role == super::body::Role::Condition);
    let on_branches = hints()
        .filter(|hint| matches!(hint.meaning, Meaning::Likely(_)) && is_on_branch(hint.offset));
    module.branches.all += function.body.conditions;
    module.branches.hinted += on_branches.map(|hint| hint.offset).dedup().count() as u64;
}

/// One call per callee. It has no amount if the rate of any of its call sites is unknown.
fn calls(edges: &[Edge], identities: &[Identity]) -> Vec<Call> {
    let by_callee = edges.chunk_by(|a, b| a.callee == b.callee).map(|edges| Call {
        callee: edges[0]
            .callee
            .map_or_else(|unknown| unknown, |callee| Subject::Routine(identities[callee])),
        kind: CallKind::Called,
        site: None,
        amount: match edges {
            [Edge { times, guessed: false, .. }] => Some(Amount::estimated(*times, Measure::Count)),
            _ => None,
        },
    });
    by_callee.collect()
}

/// Gives a routine, its hints and its calls their source lines. Stale hints get none, since their
/// offsets now point at other code.
pub fn locate(
    routine: &mut Routine,
    module: &Module,
    identities: &[Identity],
    lines: &mut Lines,
    origin: &Origin,
) {
    let Family::Wasm(function) = &mut routine.family else { return };
    let Some(code) = module.body(function.index as usize) else { return };
    routine.place = lines.declaration(code, module.name(function.index));
    routine.library = routine.place.is_some_and(|place| origin.is_library(place.file));
    for hint in function
        .hints
        .iter_mut()
        .filter(|hint| hint.instruction.is_some() && hint.effect != Effect::Stale)
    {
        hint.frames = lines.frames(code, hint.offset);
    }
    // A known callee now gets a call for each line, in place of one for all.
    let mut calls =
        routine.calls.iter().filter(|call| call.callee.routine().is_none()).cloned().collect_vec();
    for site in &function.sites {
        let line = lines.frames(code, site.offset).first().map(|frame| frame.place);
        for (callee, percent) in function.shares_of(site) {
            let times = Amount::estimated(site.rate * f64::from(percent) / 100.0, Measure::Count);
            calls.extend(identities.get(callee as usize).map(|callee| Call {
                callee: Subject::Routine(*callee),
                kind: CallKind::Called,
                site: line,
                amount: (site.basis != Basis::Assumed).then_some(times),
            }));
        }
    }
    routine.calls = Call::by_site(calls);
}
