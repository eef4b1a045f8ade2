//! Makes the summary of this build.

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;
use ustr::Ustr;

use super::costs::CostSummary;
use super::entries::{Blame, Callee, FindingEntry, HiddenBy, InputEntry, RoutineEntry, ScopeEntry};
use super::loops::LoopEntry;
use super::workloads::WorkloadEntry;
use super::{Build, Summary};
use crate::analyze::loops::SourceLoop;
use crate::analyze::optimization::{self, Optimization};
use crate::analyze::{Evidence, Program};
use crate::model::{
    About, CallKind, Compiler, Content, Finding, Input, Kind, Metric, Metrics, OrderedMap,
    ProblemKind, Remark, Revisions, Routine, RoutineId, Scope, TypedIr, hasher,
};

/// Enough to tell one instruction set from another.
const OPCODES: usize = 24;
const FLAWS: [ProblemKind; 4] =
    [ProblemKind::Damaged, ProblemKind::Outdated, ProblemKind::Edited, ProblemKind::Unrecorded];

impl Summary {
    pub fn of(
        evidence: Evidence,
        [source_loops, outer_loops]: [&[SourceLoop]; 2],
        findings: Vec<(&Finding, Option<HiddenBy>)>,
        workloads: Vec<WorkloadEntry>,
        rules: Revisions,
        build: Build,
    ) -> Self {
        let program = evidence.program;
        let (loop_indices, mut loops) = LoopEntry::all(source_loops, program);
        // Only the source shows that these are outer loops, and another build may lack its own source.
        let (_, outer) = LoopEntry::all(outer_loops, program);
        loops.extend(outer.into_iter().map(|entry| LoopEntry { is_outer: true, ..entry }));
        let findings = findings.into_par_iter().map(|(finding, hidden_by)| {
            let in_loop = finding.source_loop.and_then(|it| loop_indices.binary_search(&it).ok());
            finding_entry(finding, in_loop, hidden_by, program)
        });
        // Routines that only the profile knows are skipped. They come last, so indices stay valid.
        let routines = program.routines.par_iter().zip(optimization::of_routines(program));
        let routines = routines.enumerate().filter(|(_, (routine, _))| !routine.has_no_records());
        // A profile of another build can show no change in this one.
        let is_current = program.rebuilt_since_profile().is_none();
        let evidence = Evidence { costs: evidence.costs.filter(|_| is_current), ..evidence };
        let routines =
            routines.map(|(index, (_, it))| routine_entry(RoutineId(index), it, evidence));
        let compilers = program.inputs.iter().filter_map(|input| match input.content {
            Content::Records(Compiler::Gcc) => Some("GCC"),
            Content::Records(Compiler::Llvm) => Some("LLVM"),
            _ => None,
        });
        let problems = program.input_problems.iter().filter(|it| FLAWS.contains(&it.kind));
        let calls = program.routines.iter().flat_map(|routine| &routine.calls);
        let callees = calls.filter_map(|call| Some(call.callee.routine()?.symbol));
        let (callees, routines) =
            rayon::join(|| callees.unique_with_hasher(hasher()).collect(), || routines.collect());
        Summary {
            build,
            rules,
            readers: program.readers.clone(),
            inputs: input_entries(program),
            problems: problems.cloned().collect(),
            compilers: compilers.sorted().dedup().map(Ustr::from).collect(),
            opcodes: commonest_opcodes(program),
            callees,
            scopes: scope_entries(program),
            routines,
            loops,
            findings: findings.collect(),
            costs: CostSummary::of(evidence),
            workloads: if is_current { workloads } else { Vec::new() },
        }
    }
}

fn input_entries(program: &Program) -> Vec<InputEntry> {
    let by_input = program.routines.iter().into_group_map_by(|routine| routine.input);
    let entry = |input: &Input| {
        let routines = by_input.get(&input.path).map_or(&[][..], Vec::as_slice);
        let is_complete = |routine: &&Routine| {
            routine.metrics.has(Metric::Instructions)
                || routine.remarks.iter().any(Remark::is_in_every_gcc_function)
        };
        let is_gccs = input.content == Content::Records(Compiler::Gcc);
        let needs_source = is_gccs && input.undescribed.is_none();
        InputEntry {
            path: input.path,
            format: Some(input.format.into()),
            is_gccs,
            is_empty: input.records == 0 && matches!(input.content, Content::Records(_)),
            names_every_function: routines.iter().any(is_complete),
            undescribed: input.undescribed.clone(),
            switched_off: if needs_source { switched_off(routines, program) } else { Vec::new() },
            code_bytes: input.code_bytes,
            compilation: input.compilation.clone(),
        }
    };
    program.inputs.par_iter().map(entry).collect()
}

/// In the user's files that define these routines.
fn switched_off(routines: &[&Routine], program: &Program) -> Vec<Ustr> {
    let own = routines.iter().filter(|routine| !routine.library);
    let files = own.filter_map(|routine| Some(routine.place?.file)).unique();
    let texts = files.filter_map(|file| program.text_of(file));
    let names = texts.flat_map(|text| text.unoptimized_functions());
    names.map(|name| Ustr::from(&name)).sorted().dedup().collect()
}

fn scope_entries(program: &Program) -> Vec<ScopeEntry> {
    let formats: HashMap<Ustr, Ustr> =
        program.inputs.iter().map(|input| (input.path, input.format.into())).collect();
    let modules = program.modules.iter().map(|module| ScopeEntry {
        kind: Kind::Wasm,
        label: module.label(),
        format: formats.get(&module.path).copied(),
        runtime: None,
        metrics: Metrics::default(),
    });
    let runs = program.runs.iter().map(|run| ScopeEntry {
        kind: Kind::Method,
        label: run.path,
        format: formats.get(&run.path).copied(),
        runtime: run.runtime,
        metrics: run.metrics.clone(),
    });
    modules.chain(runs).collect()
}

fn scope_index(scope: Scope, program: &Program) -> usize {
    match scope {
        Scope::Module(index) => index,
        Scope::Run(index) => program.modules.len() + index,
    }
}

fn routine_entry(id: RoutineId, optimization: Optimization, evidence: Evidence) -> RoutineEntry {
    let (program, routine) = (evidence.program, evidence.program.routine(id));
    let (wasm, method) = (routine.wasm(), routine.julia());
    let module = wasm.and_then(|wasm| program.module_index(wasm)).map(Scope::Module);
    let run = method.and_then(|method| method.run);
    let run = run.and_then(|path| program.runs.iter().position(|run| run.path == path));
    let callees = |kind: CallKind| {
        let calls = routine.calls.iter().filter(|call| call.kind == kind);
        let symbols = calls.filter_map(|call| Some(call.callee.routine()?.symbol));
        symbols.unique_with_hasher(hasher()).map(Callee::new).collect()
    };
    let allocations = method.iter().flat_map(|method| &method.allocations);
    let objects = allocations.filter(|made| !made.class.is_box()).map(|made| made.type_name);
    let decisions = routine.remarks.iter().map(|remark| remark.digest_of_decision(routine.place));
    let mut metrics = routine.metrics.clone();
    if let Some(cost) = evidence.costs.and_then(|costs| costs.routines.get(&id)) {
        cost.metrics.iter().for_each(|(metric, amount)| metrics.set(metric, amount));
    }
    RoutineEntry {
        kind: routine.kind(),
        symbol: routine.identity.symbol,
        name: program.names.qualified(routine.identity.symbol),
        signature: wasm.map(|wasm| wasm.signature).or(routine.identity.signature()),
        target: routine.target(),
        copy: routine.copy,
        input: routine.input,
        formats: routine.formats.iter().copied().map(Ustr::from).collect(),
        scope: module.or(run.map(Scope::Run)).map(|scope| scope_index(scope, program)),
        place: routine.place,
        library: routine.library,
        metrics,
        inlined: callees(CallKind::Inlined),
        called: callees(CallKind::NotInlined),
        remarks: routine.remarks.len(),
        decisions: decisions.reduce(u64::wrapping_add),
        optimization,
        may_hold_an_unoptimized_loop: optimization::may_hold_an_unoptimized_loop(routine),
        vectorizer: optimization::vectorizer(routine),
        objects: objects.unique().collect(),
        digest: routine.gpu().map_or_else(|| evidence.built.digest_of(id), |gpu| gpu.digest),
        ir: method.iter().flat_map(|method| &method.ir).map(TypedIr::without_facts).collect(),
    }
}

fn finding_entry(
    finding: &Finding,
    in_loop: Option<usize>,
    hidden_by: Option<HiddenBy>,
    program: &Program,
) -> FindingEntry {
    let blames = finding.blames.iter().map(|callee| Blame {
        name: program.names.plain(callee.symbol),
        callee: Callee::new(callee.symbol),
    });
    // A finding in machine code may be in a routine that the summary skips.
    let index_of = |id: &RoutineId| (!program.routine(*id).has_no_records()).then_some(id.0);
    FindingEntry {
        rule: finding.rule.into(),
        severity: finding.severity,
        routine: finding.routine.as_ref().and_then(index_of),
        also_in: finding.also_in.iter().filter_map(index_of).collect(),
        scope: finding.scope.map(|scope| scope_index(scope, program)),
        place: finding.place,
        in_loop,
        topic: finding.about.map(About::topic).unwrap_or_default(),
        symptoms: finding.symptoms.iter().map(|symptom| symptom.key().into()).collect(),
        blames: blames.collect(),
        hidden_by,
        title: finding.title.without_links(),
        weight: finding.weight.clone(),
        observation: finding.observation.clone(),
        figure: finding.figure.clone(),
    }
}

fn commonest_opcodes(program: &Program) -> Vec<Ustr> {
    let mut counts: OrderedMap<Ustr, u64> = OrderedMap::default();
    let on_cpu = program.routines.iter().filter(|routine| routine.is_on_cpu());
    for (opcode, count) in on_cpu.flat_map(|routine| &routine.opcodes) {
        let sum = counts.entry(*opcode).or_default();
        *sum = sum.saturating_add(*count);
    }
    let named = counts.into_iter().filter(|(opcode, _)| !opcode.is_empty());
    let commonest = named.k_largest_by_key(OPCODES, |&(opcode, count)| (count, opcode));
    commonest.map(|(opcode, _)| opcode).collect()
}
