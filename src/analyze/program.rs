//! The first stage: the routines of the build with their names, and what the records say of them.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;
use ustr::Ustr;

use super::index::Index;
use super::{Names, built, gpu, optimization};
use crate::config::StatedLaunch;
use crate::model::{
    Availability, Branch, ChartFrame, Content, Finding, Identity, Input, Kind, MachineFunction,
    Metric, Metrics, Model, OrderedMap, Place, Problem, ProblemKind, Profile, Revisions, Routine,
    RoutineId, Run, Scope, Source, Span, Subject, Tree, WasmFunction, WasmModule, Width, spelling,
    symbols,
};
use crate::source::{self, SourceFile};

pub struct Program {
    pub inputs: Vec<Input>,
    pub input_problems: Vec<Problem>,
    pub readers: Revisions,
    pub routines: Vec<Routine>,
    pub modules: Vec<WasmModule>,
    pub runs: Vec<Run>,
    /// The files that a routine, remark or call lies in.
    pub sources: BTreeMap<Ustr, Source>,
    pub names: Names,
    pub index: Index,
    pub devices: gpu::Devices,
    pub gpu_time: gpu::GpuTime,
    /// The inputs that give the size of any function. In those, a function without one has no machine code.
    pub sized_inputs: HashSet<Ustr>,
    /// The paths of the runs that have enough samples to give lines a share.
    pub timed_runs: HashSet<Ustr>,
    /// By label.
    module_indices: HashMap<Ustr, usize>,
    texts: source::Cache,
    /// By file, each function's first line, in order.
    declared_in: OnceLock<HashMap<Ustr, Vec<(u32, Identity)>>>,
}

/// How many lambdas and local functions may be declared between a function's start and one of its lines.
const NESTED_DECLARATIONS: usize = 16;

/// The functions of the binaries, each with its routine if it has one.
pub type MachineCode = Vec<(MachineFunction, Option<RoutineId>)>;

/// What a profile measured of one routine.
#[derive(Default)]
pub struct RoutineCost {
    pub metrics: Metrics,
    /// `None` if it was counted, and has no samples.
    pub chart: Option<Tree>,
}

impl Program {
    /// Also hands on what the next stages take: the machine code and the profile.
    pub(super) fn of(
        model: Model,
        mut sources: BTreeMap<Ustr, Source>,
        stated_launches: &[StatedLaunch],
    ) -> (Self, MachineCode, Option<Profile>) {
        let Model {
            mut inputs, mut routines, modules, runs, code, mut profile, mut problems, ..
        } = model;
        let mut files = files_in_use(&routines);
        files.extend(profile.iter().flat_map(Profile::places).map(|place| place.file));
        files.extend(code.iter().flat_map(MachineFunction::places).map(|place| place.file));
        sources.retain(|path, _| files.contains(path));

        let code = built::find_or_add(all_code(profile.as_mut(), code), &mut routines);
        optimization::add_absent_spills(&mut routines);
        let names = Names::of(&routines);
        gpu::classify(&mut routines, &names);
        let index = Index::of(&routines);
        // A trace says what ran, and is no part of the build.
        let traces = inputs.extract_if(.., |input| input.content == Content::Trace);
        let launches = traces.flat_map(|trace| trace.launches).collect();
        let gpu_time = gpu::GpuTime::of(launches, stated_launches, &mut routines, &names);
        let devices = gpu::complete(&mut routines, &index, &names);
        problems.extend(gpu::gaps(&routines, &inputs, &names));
        for method in routines.iter_mut().filter(|routine| routine.kind() == Kind::Method) {
            if method.trees.is_empty() {
                method.trees.push(signature_tree(method));
            }
        }

        let methods = routines.iter().filter_map(Routine::julia);
        let timed = methods.filter(|method| !method.times.is_empty());
        let sized = routines.iter().filter(|routine| routine.metrics.has(Metric::Instructions));
        let program = Program {
            sized_inputs: sized.map(|routine| routine.input).collect(),
            timed_runs: timed.filter_map(|method| method.run).collect(),
            module_indices: modules.iter().map(WasmModule::label).zip(0..).collect(),
            input_problems: problems,
            readers: model.readers.unwrap_or_default(),
            texts: source::Cache::default(),
            declared_in: OnceLock::new(),
            inputs,
            routines,
            modules,
            runs,
            sources,
            names,
            index,
            devices,
            gpu_time,
        };
        (program, code, profile)
    }

    /// For routines that a summary describes.
    pub(super) fn without_records(
        routines: Vec<Routine>,
        modules: Vec<WasmModule>,
        runs: Vec<Run>,
    ) -> Self {
        Program {
            inputs: Vec::new(),
            input_problems: Vec::new(),
            readers: Revisions::default(),
            sources: BTreeMap::new(),
            names: Names::of(&routines),
            index: Index::of(&routines),
            devices: gpu::Devices::default(),
            gpu_time: gpu::GpuTime::default(),
            sized_inputs: HashSet::default(),
            timed_runs: HashSet::default(),
            module_indices: modules.iter().map(WasmModule::label).zip(0..).collect(),
            texts: source::Cache::default(),
            declared_in: OnceLock::new(),
            routines,
            modules,
            runs,
        }
    }

    /// The program as pages show it: with each routine's cost among its figures and charts, and with
    /// the functions that findings only name. No rule or comparison sees this.
    pub(super) fn for_output(
        mut self,
        costs: Option<&OrderedMap<RoutineId, RoutineCost>>,
        only_named: Vec<Routine>,
    ) -> Self {
        for (id, cost) in costs.into_iter().flatten() {
            // Without hints, a tree of calls is all guesses.
            let module = self.routine(*id).wasm().and_then(|function| self.module_of(function));
            let is_unhinted = module.is_some_and(|module| module.sections.is_empty());
            let routine = &mut self.routines[id.0];
            cost.metrics.iter().for_each(|(metric, amount)| routine.metrics.set(metric, amount));
            if let Some(chart) = &cost.chart {
                routine.trees.retain(|tree| tree.width != Width::Functions && !is_unhinted);
                routine.trees.push(chart.clone());
            }
        }
        self.gpu_time.add_metrics(&mut self.routines);
        if !only_named.is_empty() {
            self.routines.extend(only_named);
            self.index = Index::of(&self.routines);
        }
        Program { texts: source::Cache::default(), declared_in: OnceLock::new(), ..self }
    }

    /// The path of a program that is no longer the one that was profiled.
    pub fn rebuilt_since_profile(&self) -> Option<Ustr> {
        let mut problems = self.input_problems.iter();
        problems.find(|problem| problem.kind == ProblemKind::Rebuilt).map(|problem| problem.path)
    }

    pub fn routine(&self, id: RoutineId) -> &Routine {
        &self.routines[id.0]
    }

    pub fn routines(&self) -> impl Iterator<Item = (RoutineId, &Routine)> {
        self.routines.iter().enumerate().map(|(index, routine)| (RoutineId(index), routine))
    }

    /// The routine of an identity, on the target and from the build of `near` if there is one.
    pub fn find(&self, identity: Identity, near: Option<&Routine>) -> Option<RoutineId> {
        self.index.find(&self.routines, identity, near)
    }

    /// The routine of a symbol from a binary. If it is static, it is declared in `file`.
    pub fn find_symbol(
        &self,
        symbol: Ustr,
        file: Ustr,
        near: Option<&Routine>,
    ) -> Option<RoutineId> {
        let identities = [Identity::in_file(symbol, Some(file)), Identity::homeless(symbol)];
        identities.into_iter().find_map(|identity| self.find(identity, near))
    }

    /// The routine whose source has a place, from what the debug information calls it. With only line
    /// tables, that is a C++ function's last name and not its symbol.
    pub fn find_written(
        &self,
        name: Ustr,
        place: Place,
        near: Option<&Routine>,
    ) -> Option<RoutineId> {
        self.find_symbol(name, place.file, near).or_else(|| {
            let mut nearest = self.declared_above(name, place);
            let (line, identity) = nearest.next()?;
            // The instantiations of a template share their line, and nothing says which one is meant.
            let is_rival = |(other_line, other)| other_line == line && other != identity;
            if nearest.any(is_rival) { None } else { self.find(identity, near) }
        })
    }

    /// The functions of this last name that are declared a little above a place, the nearest first.
    /// Each comes with its line.
    pub fn declared_above(
        &self,
        name: Ustr,
        place: Place,
    ) -> impl Iterator<Item = (u32, Identity)> {
        let in_file = self.declared_in.get_or_init(|| self.declarations()).get(&place.file);
        let in_file = in_file.map_or(&[][..], Vec::as_slice);
        let above = &in_file[..in_file.partition_point(|(line, _)| *line <= place.line)];
        let wanted = spelling::bare(&name);
        let nearest = above.iter().copied().rev().take(NESTED_DECLARATIONS);
        nearest.filter(move |(line, identity)| {
            symbols::last_part(&spelling::bare(&self.names.qualified(identity.symbol))) == wanted
                // Closures share their name, so one that is declared above the place's own is another.
                && self.first_line_of_closure(&wanted, place).is_none_or(|start| *line >= start)
        })
    }

    /// `None` unless `own_name` is one that closures have, and the source is at hand.
    pub fn first_line_of_closure(&self, own_name: &str, place: Place) -> Option<u32> {
        self.text_of(place.file)?.first_line_of_closure(place.line, own_name)
    }

    fn declarations(&self) -> HashMap<Ustr, Vec<(u32, Identity)>> {
        let mut by_file: HashMap<Ustr, Vec<(u32, Identity)>> = HashMap::default();
        for routine in self.routines.iter().filter(|routine| routine.is_on_cpu()) {
            if let Some(place) = routine.place {
                by_file.entry(place.file).or_default().push((place.line, routine.identity));
            }
        }
        by_file.values_mut().for_each(|declared| declared.sort_by_key(|(line, _)| *line));
        by_file
    }

    /// The routine that a finding is in, if it is in one.
    pub fn routine_of(&self, finding: &Finding) -> Option<&Routine> {
        finding.routine.map(|id| self.routine(id))
    }

    /// Whether a finding is in code that the user cannot edit. A fault in a hint is the module's,
    /// whoever wrote the function. A library's kernel may run the user's lambda, as Thrust's do.
    pub fn is_in_library(&self, finding: &Finding) -> bool {
        let Some(routine) = self.routine_of(finding) else { return false };
        let is_users = |place: Place| {
            let source = self.sources.get(&place.file).filter(|source| !source.library);
            source.is_some_and(|source| source.availability.found().is_some())
                && routine.place.is_none_or(|own| own.file != place.file)
        };
        let is_in_users_lambda = || routine.is_on_gpu() && finding.place.is_some_and(is_users);
        finding.hint.is_none() && routine.library && !is_in_users_lambda()
    }

    /// `None` if the source is not on disk.
    pub fn text_of(&self, file: Ustr) -> Option<Arc<SourceFile>> {
        match &self.sources.get(&file)?.availability {
            Availability::Found(disk) | Availability::Withheld(disk) => self.texts.get(disk),
            Availability::Refused(_) | Availability::Missing { .. } => None,
        }
    }

    /// The modules or recordings of a family.
    pub fn scopes(&self, kind: Kind) -> impl Iterator<Item = Scope> {
        let count = |of, count| if kind == of { count } else { 0 };
        let modules = (0..count(Kind::Wasm, self.modules.len())).map(Scope::Module);
        modules.chain((0..count(Kind::Method, self.runs.len())).map(Scope::Run))
    }

    /// What a module or a recording is called.
    pub fn label_of(&self, scope: Scope) -> Ustr {
        match scope {
            Scope::Module(index) => self.modules[index].label(),
            Scope::Run(_) => self.path_of(scope),
        }
    }

    /// The path of a module or a recording.
    pub fn path_of(&self, scope: Scope) -> Ustr {
        match scope {
            Scope::Module(index) => self.modules[index].path,
            Scope::Run(index) => self.runs[index].path,
        }
    }

    pub fn module_index(&self, function: &WasmFunction) -> Option<usize> {
        self.module_indices.get(&function.module).copied()
    }

    pub fn module_of(&self, function: &WasmFunction) -> Option<&WasmModule> {
        Some(&self.modules[self.module_index(function)?])
    }

    pub fn is_library(&self, place: Place) -> bool {
        self.sources.get(&place.file).is_some_and(|source| source.library)
    }

    /// A routine's name, for a sentence.
    pub fn mention(&self, identity: Identity) -> Span {
        Span::Routine { name: self.names.of_routine(identity), identity }
    }
}

/// The profile's functions, and then the others of the binaries that were named.
fn all_code(profile: Option<&mut Profile>, named: Vec<MachineFunction>) -> Vec<MachineFunction> {
    let mut code = profile.map_or(Vec::new(), |profile| std::mem::take(&mut profile.functions));
    let key = |function: &MachineFunction| {
        (function.symbol, function.instructions.first().map(|first| first.address))
    };
    let sampled: HashSet<_> = code.iter().map(key).collect();
    code.extend(named.into_iter().filter(|function| !sampled.contains(&key(function))));
    code
}

fn files_in_use(routines: &[Routine]) -> HashSet<Ustr> {
    routines
        .par_iter()
        .flat_map_iter(|routine| routine.places().map(|place| place.file).dedup())
        .collect()
}

/// All that can be drawn of a method that was never sampled or counted.
fn signature_tree(method: &Routine) -> Tree {
    let seen = method.signatures().iter().map(|signature| signature.text).unique();
    let branches: Vec<_> = seen
        .map(|text| Branch::once(ChartFrame::new(Subject::Label(text), 1.0, Vec::new())))
        .collect();
    let (width, own) =
        if branches.is_empty() { (Width::Functions, 1.0) } else { (Width::Signatures, 0.0) };
    let root = ChartFrame::new(Subject::Routine(method.identity), own, branches);
    let note = "No call site or time sample names this method. A trace never has either.";
    Tree { note: Some(note.into()), ..Tree::new(width, root.into()) }
}
