//! What a comparison needs of one build. Sites store it as their baseline data.

use std::collections::BTreeSet;

use itertools::Itertools;
use rayon::prelude::*;

use ustr::Ustr;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::stable;
use crate::analyze::{Report, rules};
use crate::config::{Selector, Traits};
use crate::model::{
    About, Amount, Anchor, CallKind, Compiler, Content, Extent, Fact, Finding, Kind, Metrics,
    OrderedMap, Phrase, Place, ProblemKind, Revisions, Routine, Scope, Severity, TypedIr, Verdict,
};

/// Enough to tell one instruction set from another.
const OPCODES: usize = 24;

pub struct Summary {
    /// The rules and the readers of the release that made it.
    pub rules: Revisions,
    pub readers: Revisions,
    pub inputs: Vec<Ustr>,
    /// The inputs of which a part was lost, and the record files that are empty.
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

pub struct ScopeEntry {
    pub kind: Kind,
    pub label: Ustr,
    pub runtime: Option<Ustr>,
    pub metrics: Metrics,
}

pub struct RoutineEntry {
    pub kind: Kind,
    pub symbol: Ustr,
    pub name: Ustr,
    /// A method's or a wasm function's types.
    pub signature: Option<Ustr>,

    pub target: Option<Ustr>,

    pub copy: Option<Ustr>,
    pub input: Ustr,
    pub scope: Option<usize>,
    pub place: Option<Place>,
    pub library: bool,
    pub metrics: Metrics,
    /// A hash of a closure's remarks and their columns. Its name may be another closure's next time.
    pub shape: Option<u32>,
    /// Each callee's [`stable::callee_key`].
    pub inlined: Vec<u32>,
    /// How many of its loops were vectorized or unrolled, and calls inlined. The first release did not say.
    pub applied: Option<usize>,

    pub ir: Vec<TypedIr>,
}

pub struct FindingEntry {
    pub rule: Ustr,
    pub severity: Severity,
    pub routine: Option<usize>,

    pub also_in: Vec<usize>,
    pub scope: Option<usize>,
    pub place: Option<Place>,
    /// The keys of [`Finding::about`] and [`Finding::symptoms`].
    pub about: Option<Ustr>,
    pub symptoms: Vec<Ustr>,
    pub nth_loop: Option<NthLoop>,
    /// Each callee's name and [`stable::callee_key`].
    pub blames: Vec<(Ustr, u32)>,
    pub title: Phrase,
    pub weight: Option<Amount>,
    pub figure: Option<String>,
}

/// Which of its routine's loops a finding is at, counting from 0 in the order of their places.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct NthLoop {
    pub index: usize,
    pub of: usize,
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
        let empty = report
            .inputs
            .iter()
            .filter(|input| input.records == 0 && matches!(input.content, Content::Records(_)));
        let compilers = report.inputs.iter().filter_map(|input| match input.content {
            Content::Records(Compiler::Gcc) => Some("GCC"),
            Content::Records(Compiler::Llvm) => Some("LLVM"),
            _ => None,
        });
        let loops: Vec<_> = report.routines.par_iter().map(loop_places).collect();
        let findings = report.findings.par_iter().chain(&report.ignored);
        Summary {
            rules: rules::revisions(),
            readers: report.readers.clone(),
            inputs: report.inputs.iter().map(|input| input.path).collect(),
            damaged: damage
                .map(|problem| problem.path)
                .chain(empty.map(|input| input.path))
                .collect(),
            compilers: compilers.sorted().dedup().map(Ustr::from).collect(),
            opcodes: commonest_opcodes(report),
            scopes: modules.chain(runs).collect(),
            // Those that only a binary shows come last. They are not there without the profile.
            routines: (report
                .routines
                .par_iter()
                .filter(|routine| !routine.is_only_built())
                .collect::<Vec<_>>()
                .into_par_iter())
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
    let on_cpu = report.routines.iter().filter(|routine| routine.is_on_cpu());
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
        matches!(
            remark.fact,
            Fact::Verdict(Verdict::Vectorized | Verdict::NotVectorized)
                | Fact::Unrolled(Extent::Full)
        )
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
    /// Whether it is no function, but holds a file's remarks that name none.
    pub fn stands_for_a_file(&self) -> bool {
        self.place.is_some_and(|place| {
            self.symbol.ends_with(crate::support::paths::file_name(&place.file))
                && self.metrics.is_empty()
        })
    }

    /// The same in every build of one source.
    pub fn stable_symbol(&self) -> String {
        match self.kind {
            Kind::Method => stable::without_closure_numbers(&self.symbol),
            _ if stable::may_be_closure(&self.name) => stable::without_closure_numbers(&self.name),
            _ => stable::stable(&self.symbol),
        }
    }

    fn of(routine: &Routine, report: &Report, with_source: bool) -> Self {
        let (wasm, method) = (routine.wasm(), routine.julia());
        let module = wasm.and_then(|wasm| report.module_index(wasm)).map(Scope::Module);
        let run = method.and_then(|method| method.run);
        let run = run.and_then(|path| report.runs.iter().position(|run| run.path == path));
        let inlined = routine.calls.iter().filter(|call| call.kind == CallKind::Inlined);
        let inlined = inlined.filter_map(|call| Some(call.callee.routine()?.symbol));
        let applied = routine.remarks.iter().filter(|remark| {
            remark.fact.is_inlined()
                || matches!(remark.fact, Fact::Verdict(Verdict::Vectorized) | Fact::Unrolled(_))
        });
        let name = report.names.qualified(routine.identity.symbol);
        RoutineEntry {
            kind: routine.kind(),
            symbol: routine.identity.symbol,
            name,
            signature: wasm.map(|wasm| wasm.signature).or(routine.identity.signature()),
            target: routine.target(),
            copy: routine.copy,
            input: routine.input,
            scope: module.or(run.map(Scope::Run)).map(|scope| scope_index(scope, report)),
            place: routine.place,
            library: routine.library,
            metrics: routine.metrics.clone(),
            shape: (stable::may_be_closure(&name) && !routine.remarks.is_empty())
                .then(|| shape(routine)),
            inlined: inlined.unique().map(|symbol| stable::callee_key(&symbol)).collect(),
            applied: routine.is_native().then(|| applied.count()),
            ir: method.filter(|_| with_source).map_or(Vec::new(), |method| method.ir.clone()),
        }
    }
}

impl FindingEntry {
    fn of(finding: &Finding, loops: &[Vec<Place>], report: &Report) -> Self {
        let Anchor { routine, also_in, place } = finding.anchor();
        let nth_loop = routine.zip(place).and_then(|(id, place)| {
            Some(NthLoop { index: loops[id.0].binary_search(&place).ok()?, of: loops[id.0].len() })
        });
        let blames = finding.blames.iter().map(|callee| callee.symbol);
        FindingEntry {
            rule: finding.rule.into(),
            severity: finding.severity,
            routine: routine.map(|id| id.0),
            also_in: also_in.iter().map(|id| id.0).collect(),
            scope: finding.scope.map(|scope| scope_index(scope, report)),
            place,
            about: finding.about.map(About::key),
            symptoms: finding.symptoms.iter().map(|symptom| symptom.key().into()).collect(),
            nth_loop,
            blames: blames
                .map(|symbol| (report.names.short(symbol), stable::callee_key(&symbol)))
                .collect(),
            title: finding.title.without_links(),
            weight: finding.weight,
            figure: finding.figure.clone(),
        }
    }

    pub fn holders(&self) -> impl Iterator<Item = usize> {
        self.routine.iter().chain(&self.also_in).copied()
    }

    /// Equal in every build, for findings of one kind in one routine.
    pub fn fingerprint(&self, summary: &Summary) -> u64 {
        let routine = summary.holder(self).map(RoutineEntry::stable_symbol).unwrap_or_default();
        let file = crate::support::paths::file_name(summary.traits_of(self).file.unwrap_or(""));
        let about = stable::stable_about(&self.about.unwrap_or_default());
        xxh3_64([&self.rule, routine.as_str(), file, &about].join("\0").as_bytes())
    }
}
