//! A report that is made from a site's summary alone, so that two sites can be compared without a build.
//!
//! It has the routines' figures and the findings' titles. It has no remarks, sources or charts.

use std::sync::Arc;

use super::built::Built;
use super::history::History;
use super::summary::{HiddenBy, RoutineEntry, ScopeEntry, Summary};
use super::{Baseline, Past, Program, Report, Totals, view};
use crate::config::Selector;
use crate::model::{
    Compiler, Family, Gpu, Home, Identity, KernelEvidence, Kind, Method, Routine, Run, Trials,
    WasmFunction, WasmModule,
};

/// `history` is the one that was stored with the summary.
pub fn report(
    mut summary: Summary,
    history: Option<History>,
    baseline: Option<Baseline>,
    ignore: Vec<Selector>,
) -> Report {
    let shown = summary.findings.iter().take_while(|it| it.hidden_by.is_none()).count();
    // Today's config keeps a finding from being new, as it does for a build.
    for index in 0..shown {
        let finding = &summary.findings[index];
        if Selector::hides(&ignore, &finding.rule, summary.traits_of(finding)) {
            summary.findings[index].hidden_by = Some(HiddenBy::Config);
        }
    }
    let (modules, runs) = summary.scopes.split_at(summary.modules());
    let program = Program::without_records(
        summary.routines.iter().map(|entry| routine(entry, &summary)).collect(),
        modules.iter().map(module).collect(),
        runs.iter().map(run).collect(),
    );

    let summary = Arc::new(summary);
    let Past { changes, problems, histories, since_release } =
        Past::of(&summary, history, baseline, &ignore);
    Report {
        findings: view::of_summary(&summary, shown, changes.as_ref(), &program),
        problems: [summary.problems.clone(), problems].concat(),
        program,
        is_published: true,
        built: Built::default(),
        inlined_loops: Default::default(),
        profile: None,
        spots: Vec::new(),
        verdicts: Vec::new(),
        totals: Totals::default(),
        trials: Trials::default(),
        summary,
        changes,
        histories,
        since_release,
        ignore,
    }
}

fn routine(entry: &RoutineEntry, summary: &Summary) -> Routine {
    let scope = entry.scope.map(|scope| summary.scopes[scope].label);
    let in_file = entry.place.map(|place| Home::File(place.file));
    let (family, home) = match (entry.kind, entry.target) {
        (Kind::Method, _) => {
            let method = Method { run: scope, ..Method::default() };
            (Family::Julia(method.into()), entry.signature.map(Home::Signature).or(in_file))
        }
        (Kind::Wasm, _) => {
            let (module, signature) =
                (scope.unwrap_or(entry.input), entry.signature.unwrap_or_default());
            let function = WasmFunction { module, signature, ..WasmFunction::default() };
            (Family::Wasm(function.into()), Some(Home::Module(module)))
        }
        (kind, Some(target)) => {
            let evidence = (kind == Kind::Kernel).then_some(KernelEvidence::EntryFunction);
            (Family::Gpu(Gpu { evidence, target, ..Gpu::default() }.into()), in_file)
        }
        (_, None) => (Family::Cpu(Compiler::Llvm), in_file),
    };
    Routine {
        copy: entry.copy,
        place: entry.place,
        library: entry.library,
        metrics: entry.metrics.clone(),
        ..Routine::new(family, Identity { symbol: entry.symbol, home }, entry.input)
    }
}

fn module(scope: &ScopeEntry) -> WasmModule {
    WasmModule { path: scope.label, ..WasmModule::default() }
}

fn run(scope: &ScopeEntry) -> Run {
    Run {
        path: scope.label,
        runtime: scope.runtime,
        metrics: scope.metrics.clone(),
        ..Run::default()
    }
}
