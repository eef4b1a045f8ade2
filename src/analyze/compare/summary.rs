//! What a comparison needs of one build. Sites store it, so fields may be added and never changed.

use std::collections::BTreeSet;

use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use ustr::Ustr;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::stable;
use crate::analyze::Report;
use crate::config::{Selector, Traits};
use crate::model::{
    Amount, CallKind, Finding, Format, Kind, Metrics, OrderedMap, Phrase, Place, ProblemKind,
    Routine, Scope, Severity, Span, TypedIr,
};

/// Enough to tell one instruction set from another.
const OPCODES: usize = 24;

#[derive(Serialize, Deserialize)]
pub struct Summary {
    pub inputs: Vec<Ustr>,
    /// The inputs of which a part was lost.
    pub damaged: BTreeSet<Ustr>,
    /// `GCC`, `LLVM` or both, where there are optimization records.
    pub compilers: Vec<Ustr>,
    /// The commonest on the CPU, which no record names.
    pub opcodes: Vec<Ustr>,
    /// The modules, and then the runs.
    pub scopes: Vec<ScopeEntry>,
    pub routines: Vec<RoutineEntry>,
    /// In rank order, and then the ignored ones.
    pub findings: Vec<FindingEntry>,
}

#[derive(Serialize, Deserialize)]
pub struct ScopeEntry {
    pub kind: Kind,
    pub label: Ustr,
    pub runtime: Option<Ustr>,
    pub metrics: Metrics,
}

#[derive(Serialize, Deserialize)]
pub struct RoutineEntry {
    pub kind: Kind,
    pub symbol: Ustr,
    pub name: Ustr,
    /// A method's or a wasm function's types.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signature: Option<Ustr>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<Ustr>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub copy: Option<Ustr>,
    pub input: Ustr,
    pub scope: Option<usize>,
    pub place: Option<Place>,
    pub library: bool,
    pub metrics: Metrics,
    /// For a closure, whose name may be another's next time: a hash of what its remarks say where.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shape: Option<u32>,
    /// Each callee's [`stable::callee_key`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inlined: Vec<u32>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ir: Vec<TypedIr>,
}

#[derive(Serialize, Deserialize)]
pub struct FindingEntry {
    pub rule: Ustr,
    pub severity: Severity,
    pub routine: Option<usize>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub also_in: Vec<usize>,
    pub scope: Option<usize>,
    pub place: Option<Place>,
    pub about: Option<Ustr>,
    /// Which of its routine's loops it is at, and how many there are.
    pub nth_loop: Option<(usize, usize)>,
    /// Each callee's name and [`stable::callee_key`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blames: Vec<(Ustr, u32)>,
    /// Words and code, in turns.
    pub title: Vec<String>,
    /// A hash of its sentences without their figures and places.
    pub wording: u32,
    pub weight: Option<Amount>,
    pub figure: Option<String>,
}

impl Summary {
    pub fn of(report: &Report, with_source: bool) -> Self {
        let modules = report.modules.iter().map(|module| ScopeEntry {
            kind: Kind::Wasm,
            label: module.label(),
            runtime: None,
            metrics: Metrics::default(),
        });
        let runs = report.runs.iter().map(|run| ScopeEntry {
            kind: Kind::Method,
            label: run.path,
            runtime: run.runtime,
            metrics: run.metrics.clone(),
        });
        let damage = report.problems.iter().filter(|problem| problem.kind == ProblemKind::Damaged);
        let compilers = report.inputs.iter().filter_map(|input| match input.format {
            Format::GccJson => Some("GCC"),
            Format::LlvmYaml | Format::LlvmBitstream => Some("LLVM"),
            _ => None,
        });
        let loops: Vec<_> = report.routines.par_iter().map(loop_places).collect();
        let findings = report.findings.par_iter().chain(&report.ignored);
        Summary {
            inputs: report.inputs.iter().map(|input| input.path).collect(),
            damaged: damage.map(|problem| problem.path).collect(),
            compilers: compilers.sorted().dedup().map(Ustr::from).collect(),
            opcodes: commonest_opcodes(report),
            scopes: modules.chain(runs).collect(),
            routines: (report.routines.par_iter())
                .map(|routine| RoutineEntry::of(routine, report, with_source))
                .collect(),
            findings: findings.map(|finding| FindingEntry::of(finding, &loops, report)).collect(),
        }
    }

    /// False for stored data that was changed by hand.
    pub fn is_consistent(&self) -> bool {
        let scopes = self.routines.iter().map(|routine| routine.scope);
        let mut scopes = scopes.chain(self.findings.iter().map(|finding| finding.scope)).flatten();
        let mut routines = self.findings.iter().flat_map(FindingEntry::holders);
        scopes.all(|scope| scope < self.scopes.len())
            && routines.all(|routine| routine < self.routines.len())
    }

    pub fn holder(&self, finding: &FindingEntry) -> Option<&RoutineEntry> {
        finding.routine.map(|index| &self.routines[index])
    }

    pub fn traits_of_routine(&self, routine: &RoutineEntry) -> Traits<'static> {
        let scope = routine.scope.map(|scope| self.scopes[scope].label);
        Traits {
            routine: Some(routine.name.as_str()),
            file: routine.place.map(|place| place.file).or(scope).map(|file| file.as_str()),
            target: routine.target.map(|target| target.as_str()),
        }
    }

    /// The finding's own file, with the name and target of its routine.
    pub fn traits_of(&self, finding: &FindingEntry) -> Traits<'static> {
        let holder = self.holder(finding).map(|routine| self.traits_of_routine(routine));
        let holder = holder.unwrap_or_default();
        let scope = finding.scope.map(|scope| self.scopes[scope].label.as_str());
        let file = finding.place.map(|place| place.file.as_str()).or(holder.file).or(scope);
        Traits { file, ..holder }
    }

    /// Whether `takes` accepts the finding as it is, or as part of a routine that holds it, and
    /// `ignore` does not hide it there.
    pub fn selects(
        &self,
        finding: &FindingEntry,
        takes: &dyn Fn(Traits) -> bool,
        ignore: &[Selector],
    ) -> bool {
        let own = self.traits_of(finding);
        let holders = finding.holders().map(|index| self.traits_of_routine(&self.routines[index]));
        [own].into_iter().chain(holders).any(|traits| {
            takes(traits)
                && !Selector::hides(ignore, &finding.rule, Traits { file: own.file, ..traits })
        })
    }
}

fn scope_index(scope: Scope, report: &Report) -> usize {
    match scope {
        Scope::Module(index) => index,
        Scope::Run(index) => report.modules.len() + index,
    }
}

fn commonest_opcodes(report: &Report) -> Vec<Ustr> {
    let mut counts: OrderedMap<Ustr, u64> = OrderedMap::default();
    let on_cpu = report.routines.iter().filter(|routine| routine.target.is_none());
    for (opcode, count) in on_cpu.flat_map(|routine| &routine.opcodes) {
        let sum = counts.entry(*opcode).or_default();
        *sum = sum.saturating_add(*count);
    }
    let named = counts.into_iter().filter(|(opcode, _)| !opcode.is_empty());
    named
        .k_largest_by_key(OPCODES, |&(opcode, count)| (count, opcode))
        .map(|(opcode, _)| opcode)
        .collect()
}

fn loop_places(routine: &Routine) -> Vec<Place> {
    let verdicts = routine.remarks.iter().filter(|remark| {
        matches!(remark.name.as_str(), "Vectorized" | "MissedDetails" | "FullyUnrolled")
    });
    verdicts.filter_map(|remark| remark.place).sorted().dedup().collect()
}

fn shape(routine: &Routine) -> u32 {
    let mut hasher = Xxh3::new();
    for remark in &routine.remarks {
        hasher.update(remark.name.as_bytes());
        hasher.update(&remark.place.map_or(0, |place| place.column).to_le_bytes());
    }
    hasher.digest() as u32
}

impl RoutineEntry {
    /// It holds the remarks that name no function.
    pub fn stands_for_a_file(&self) -> bool {
        self.place.is_some_and(|place| {
            self.symbol.ends_with(crate::paths::file_name(&place.file)) && self.metrics.is_empty()
        })
    }

    fn of(routine: &Routine, report: &Report, with_source: bool) -> Self {
        let (wasm, method) = (routine.wasm.as_deref(), routine.julia.as_deref());
        let module = wasm.and_then(|wasm| report.module_index(wasm)).map(Scope::Module);
        let run = method.and_then(|method| method.run);
        let run = run.and_then(|path| report.runs.iter().position(|run| run.path == path));
        let inlined = routine.calls.iter().filter(|call| call.kind == CallKind::Inlined);
        let inlined = inlined.filter_map(|call| Some(call.callee.routine()?.symbol));
        let types =
            routine.identity.home.filter(|home| method.is_some() && home.starts_with("Tuple{"));
        let name = report.names.qualified(routine.identity.symbol);
        RoutineEntry {
            kind: routine.kind,
            symbol: routine.identity.symbol,
            name,
            signature: wasm.map(|wasm| wasm.signature).or(types),
            target: routine.target,
            copy: routine.copy,
            input: routine.input,
            scope: module.or(run.map(Scope::Run)).map(|scope| scope_index(scope, report)),
            place: routine.place,
            library: routine.library,
            metrics: routine.metrics.clone(),
            shape: (stable::may_be_closure(&name) && !routine.remarks.is_empty())
                .then(|| shape(routine)),
            inlined: inlined.unique().map(|symbol| stable::callee_key(&symbol)).collect(),
            ir: method.filter(|_| with_source).map_or(Vec::new(), |method| method.ir.clone()),
        }
    }
}

impl FindingEntry {
    fn of(finding: &Finding, loops: &[Vec<Place>], report: &Report) -> Self {
        let nth_loop = finding.routine.zip(finding.place).and_then(|(id, place)| {
            Some((loops[id.0].binary_search(&place).ok()?, loops[id.0].len()))
        });
        let blames = finding.blames.iter().map(|callee| callee.symbol);
        FindingEntry {
            rule: finding.rule.into(),
            severity: finding.severity,
            routine: finding.routine.map(|id| id.0),
            also_in: finding.also_in.iter().map(|id| id.0).collect(),
            scope: finding.scope.map(|scope| scope_index(scope, report)),
            place: finding.place,
            about: finding.about.or(finding.hint.map(|hint| hint.section)),
            nth_loop,
            blames: blames
                .map(|symbol| (report.names.short(symbol), stable::callee_key(&symbol)))
                .collect(),
            title: in_turns(&finding.title),
            wording: wording(finding),
            weight: finding.weight,
            figure: finding.figure.clone(),
        }
    }

    pub fn holders(&self) -> impl Iterator<Item = usize> {
        self.routine.iter().chain(&self.also_in).copied()
    }

    pub fn title(&self) -> Phrase {
        let span = |(index, text): (usize, &String)| match index % 2 {
            0 => Span::Words(text.clone()),
            _ => Span::Code(text.as_str().into()),
        };
        Phrase(self.title.iter().enumerate().map(span).collect())
    }

    /// Equal in every build, for findings of one kind in one routine.
    pub fn fingerprint(&self, summary: &Summary) -> u64 {
        let routine = summary.holder(self).map(stable::stable_symbol).unwrap_or_default();
        let file = crate::paths::file_name(summary.traits_of(self).file.unwrap_or(""));
        let about = stable::stable_about(&self.about.unwrap_or_default());
        xxh3_64([&self.rule, routine.as_str(), file, &about].join("\0").as_bytes())
    }
}

fn in_turns(phrase: &Phrase) -> Vec<String> {
    let (mut turns, mut words) = (Vec::new(), String::new());
    for span in &phrase.0 {
        match span {
            Span::Code(name) | Span::Routine { name, .. } => {
                turns.extend([std::mem::take(&mut words), name.to_string()])
            }
            span => words += &span.to_string(),
        }
    }
    turns.push(words);
    turns
}

fn wording(finding: &Finding) -> u32 {
    let mut hasher = Xxh3::new();
    for span in [&finding.title].into_iter().chain(&finding.reasons).flat_map(|phrase| &phrase.0) {
        let text = match span {
            Span::Words(words) | Span::Quote(words) => words.as_str(),
            Span::Code(name) | Span::Routine { name, .. } => name.as_str(),
            Span::Place(_) => "",
        };
        text.as_bytes().split(u8::is_ascii_digit).for_each(|part| hasher.update(part));
    }
    hasher.digest() as u32
}
