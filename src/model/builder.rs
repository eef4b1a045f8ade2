//! Merges inputs into one model as they arrive, so that repeated data takes no extra memory.

use std::mem::{Discriminant, discriminant};

use itertools::Itertools;
use ustr::Ustr;

use super::julia_syntax::split_module;
use super::{
    Compiler, Fact, Family, Finality, Format, Identity, Input, MachineFunction, Model, OrderedMap,
    OrderedSet, Outcome, Place, Position, Problem, ProblemKind, Profile, Remark, Revisions,
    Routine, Run, WasmModule, configurations, final_figures,
};
use crate::support::{limits, paths, text};

/// What one input holds.
#[derive(Debug)]
pub struct Unit {
    pub input: Input,
    pub routines: Vec<Routine>,
    pub modules: Vec<WasmModule>,
    pub run: Option<Run>,
    pub code: Vec<MachineFunction>,
    pub problems: Vec<Problem>,
    unlisted_damage: u64,
}

impl Unit {
    pub fn new(path: Ustr, format: Format) -> Self {
        let input = Input::new(path, format);
        Unit {
            input,
            routines: Vec::new(),
            modules: Vec::new(),
            run: None,
            code: Vec::new(),
            problems: Vec::new(),
            unlisted_damage: 0,
        }
    }

    pub fn damaged(&mut self, at: Position, reason: impl Into<String>) {
        if self.problems.len() < limits::PROBLEMS_PER_INPUT {
            let problem = Problem::new(self.input.path, ProblemKind::Damaged, reason);
            self.problems.push(Problem { at: Some(at), ..problem });
        } else {
            self.unlisted_damage += 1;
        }
    }

    pub fn problem(&mut self, kind: ProblemKind, reason: impl Into<String>) {
        self.problems.push(Problem::new(self.input.path, kind, reason));
    }
}

/// What the copies of one routine have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    family: Discriminant<Family>,
    identity: Identity,
    target: Option<Ustr>,
}

impl Key {
    fn of(routine: &Routine) -> Self {
        Key {
            family: discriminant(&routine.family),
            identity: routine.identity,
            target: routine.target(),
        }
    }
}

#[derive(Default)]
pub struct Builder {
    model: Model,
    /// The copies of each routine: one, unless their numbers differ.
    copies: OrderedMap<Key, Vec<Routine>>,
}

impl Builder {
    pub fn add(&mut self, mut unit: Unit) {
        if unit.unlisted_damage > 0 {
            let more = text::counted(unit.unlisted_damage, "more damaged record");
            unit.problem(ProblemKind::Damaged, format!("{more} skipped"));
        }
        let Unit { input, mut routines, modules, run, code, problems, .. } = unit;
        routines.iter_mut().for_each(|routine| routine.formats.insert(0, input.format));
        self.add_model(Model {
            inputs: vec![input],
            routines,
            modules,
            runs: Vec::from_iter(run),
            code,
            problems,
            ..Model::default()
        });
    }

    /// Merges a partial model from [`Builder::pause`], which may come from another machine.
    pub fn add_model(&mut self, mut part: Model) {
        let routines = std::mem::take(&mut part.routines);
        self.model.append(part);
        for routine in routines {
            let key = Key::of(&routine);
            add_copy(self.copies.entry(key).or_insert_with(|| Vec::with_capacity(1)), routine);
        }
    }

    /// Records the revisions of the readers that read a part of the build.
    pub fn add_readers(&mut self, readers: Revisions) {
        self.model.append(Model { readers: Some(readers), ..Model::default() });
    }

    pub fn add_profile(&mut self, profile: Profile) {
        self.model.append(Model { profile: Some(profile), ..Model::default() });
    }

    /// The model before the joins that need to see the whole build.
    pub fn pause(self) -> Model {
        Model { routines: self.copies.into_values().flatten().collect(), ..self.model }
    }

    pub fn routines(&self) -> impl Iterator<Item = &Routine> {
        self.copies.values().flatten()
    }

    /// The copies so far of `identity`, in the family and on the target of `like`.
    pub fn copies(&self, identity: Identity, like: &Routine) -> &[Routine] {
        self.copies.get(&Key { identity, ..Key::of(like) }).map_or(&[], Vec::as_slice)
    }

    pub fn modules(&self) -> &[WasmModule] {
        &self.model.modules
    }

    pub fn inputs(&self) -> &[Input] {
        &self.model.inputs
    }

    pub fn problems(&self) -> &[Problem] {
        &self.model.problems
    }

    pub fn add_problem(&mut self, problem: Problem) {
        self.model.problems.push(problem);
    }

    pub fn finish(mut self) -> Model {
        self.model.inputs.sort_by_key(|input| input.path);
        self.model.problems.sort_by_key(|problem| problem.path);
        self.join_aliases();
        self.join_unqualified_methods();
        self.join_built_kernels();
        for mut copies in self.copies.into_values() {
            fold_unmeasured(&mut copies);
            let (mut configured, mut copies): (Vec<_>, Vec<_>) =
                copies.into_iter().partition(|copy| copy.configuration().is_some());
            label(&mut copies);
            configurations::label(&mut configured);
            self.model.routines.extend(copies.into_iter().chain(configured));
        }
        self.model
    }

    /// Merges identities that are the same function. One without a home joins the only function
    /// with its symbol, and a static function joins the `f.llvm.N` that ThinLTO renamed it to.
    fn join_aliases(&mut self) {
        let mut owners: OrderedMap<Key, Vec<Key>> = OrderedMap::default();
        for key in self.copies.keys() {
            let aliases =
                [Some(Identity { home: None, ..key.identity }), key.identity.before_renaming()];
            for identity in aliases.into_iter().flatten().filter(|alias| *alias != key.identity) {
                let copies = self.copies.get(&Key { identity, ..*key });
                if copies.is_some_and(|copies| !copies.iter().any(is_saved_ir)) {
                    owners.entry(Key { identity, ..*key }).or_default().push(*key);
                }
            }
        }
        for (alias, owners) in owners {
            if let [owner] = owners[..] {
                self.move_copies(alias, owner);
            }
        }
    }

    /// Saved Julia IR names a method without its module. This merges it into the user's method.
    fn join_unqualified_methods(&mut self) {
        let is_method = |copies: &[Routine]| copies.first().is_some_and(|it| it.julia().is_some());
        let methods = || self.copies.iter().filter(|(_, copies)| is_method(copies));
        let own = methods().flat_map(|(key, copies)| copies.iter().map(move |copy| (*key, copy)));
        let by_name = own.filter(|(_, method)| !method.library && !is_saved_ir(method)).filter_map(
            |(key, method)| {
                let name = split_module(key.identity.symbol.as_str()).1;
                Some((name, Namesake { key, start: method.place, run: method.julia()?.run }))
            },
        );
        let by_name = by_name.into_group_map();
        let aliases = methods().map(|(key, _)| *key).filter(|key| key.identity.home.is_none());
        for alias in aliases.collect_vec() {
            let Some(namesakes) = by_name.get(alias.identity.symbol.as_str()) else { continue };
            for saved in std::mem::take(&mut self.copies[&alias]) {
                match owner_of(&saved, namesakes, &self.model.runs) {
                    Some(owner) => add_copy(
                        &mut self.copies[&owner],
                        Routine { identity: owner.identity, ..saved },
                    ),
                    None => self.copies[&alias].push(saved),
                }
            }
        }
    }

    fn join_built_kernels(&mut self) {
        let is_built = |routine: &Routine| routine.finality() != Finality::Said;
        let built: OrderedSet<Ustr> =
            self.routines().filter(|it| is_built(it)).map(|it| it.identity.symbol).collect();
        let mut by_symbol: OrderedMap<Ustr, Vec<Routine>> = OrderedMap::default();
        for (key, copies) in self.copies.iter_mut().filter(|(key, _)| key.target.is_some()) {
            if built.contains(&key.identity.symbol) {
                by_symbol.entry(key.identity.symbol).or_default().append(copies);
            }
        }
        for routine in by_symbol.into_values().flat_map(final_figures::join) {
            self.copies.entry(Key::of(&routine)).or_default().push(routine);
        }
    }

    fn move_copies(&mut self, alias: Key, owner: Key) {
        for routine in std::mem::take(&mut self.copies[&alias]) {
            add_copy(&mut self.copies[&owner], Routine { identity: owner.identity, ..routine });
        }
    }
}

fn is_saved_ir(routine: &Routine) -> bool {
    let has_module = || split_module(&routine.identity.symbol).0.is_some();
    routine.julia().is_some() && routine.identity.home.is_none() && !has_module()
}

/// A method that saved IR may be about.
struct Namesake {
    key: Key,
    start: Option<Place>,
    run: Option<Ustr>,
}

/// The method of the run nearest to the saved IR. Of several, it is the last that starts at or before its line.
fn owner_of(saved: &Routine, namesakes: &[Namesake], runs: &[Run]) -> Option<Key> {
    let nearness = |run: Ustr| paths::shared_depth(&run, &saved.input);
    let nearest = runs.iter().map(|run| nearness(run.path)).max();
    let near =
        namesakes.iter().filter(|it| it.run.is_none_or(|run| Some(nearness(run)) == nearest));
    match (&near.unique_by(|it| it.key).collect_vec()[..], saved.place) {
        ([only], None) | ([only @ Namesake { start: None, .. }], _) => Some(only.key),
        (several, within) => {
            let within = within?;
            let in_file =
                several.iter().filter(|it| it.start.is_some_and(|start| start.file == within.file));
            let is_before =
                |it: &&&Namesake| it.start.is_some_and(|start| start.line <= within.line);
            // A method that was only seen inlined starts at its first sampled line, which may be later.
            let inlined = || in_file.clone().find(|it| it.key.identity.signature().is_none());
            in_file
                .clone()
                .filter(is_before)
                .max_by_key(|it| it.start)
                .or_else(inlined)
                .map(|it| it.key)
        }
    }
}

fn add_copy(copies: &mut Vec<Routine>, routine: Routine) {
    let latest = copies.iter_mut().rev().take(limits::COMPARED_COPIES);
    let same = latest.filter(|copy| is_same_copy(copy, &routine));
    match same.max_by_key(|copy| {
        (is_recorded(copy) || is_from_gcc(copy))
            .then(|| paths::shared_depth(&copy.input, &routine.input))
    }) {
        Some(copy) => copy.merge(routine),
        None => copies.push(routine),
    }
}

/// A method from a recording belongs to that run, even if it was only seen on a stack.
fn is_recorded(routine: &Routine) -> bool {
    routine.julia().is_some_and(|method| method.run.is_some())
}

/// GCC's records have no metrics to compare, so its copies are told from LLVM's by the compiler.
fn is_from_gcc(routine: &Routine) -> bool {
    matches!(routine.family, Family::Cpu(Compiler::Gcc))
}

fn is_measured(routine: &Routine) -> bool {
    !routine.metrics.is_empty() || is_recorded(routine)
}

fn is_same_copy(known: &Routine, new: &Routine) -> bool {
    is_measured(known) == is_measured(new)
        && !is_recorded(new)
        && known.configuration() == new.configuration()
        && !known.metrics.contradicts(&new.metrics)
        && is_from_gcc(known) == is_from_gcc(new)
        && !(is_from_gcc(new) && is_another_build(known, new))
        && !(is_saved_ir(new) && folder(known) != folder(new))
}

/// IR that was saved in another folder may belong to another run.
fn folder(routine: &Routine) -> Option<&str> {
    routine.input.rsplit_once('/').map(|(folder, _)| folder)
}

/// Whether one source was compiled in two folders, and the compiler said different things, or twice,
/// and only once with the vectorizer.
fn is_another_build(known: &Routine, new: &Routine) -> bool {
    let said =
        |routine: &Routine| routine.remarks.iter().map(Remark::digest).collect::<OrderedSet<_>>();
    let has = |routine: &Routine, test: fn(&Remark) -> bool| routine.remarks.iter().any(test);
    let have_loops = || [known, new].iter().all(|it| has(it, Remark::is_in_every_gcc_loop));
    let has_other_vectorizer =
        || has(known, Remark::shows_a_vectorizer) != has(new, Remark::shows_a_vectorizer);
    let is_in_two_folders = paths::file_name(&known.input) == paths::file_name(&new.input);
    known.input != new.input
        && (is_in_two_folders && !said(new).is_subset(&said(known))
            || have_loops() && has_other_vectorizer())
}

/// Merges the copy without metrics (from before linking, or from a file that inlined every call)
/// into the measured copy from the nearest folder. If their inputs have the same file name, they
/// are two builds, such as Debug and Release, and stay apart.
fn fold_unmeasured(copies: &mut Vec<Routine>) {
    let Some(index) = copies.iter().position(|copy| !is_measured(copy) && !is_from_gcc(copy))
    else {
        return;
    };
    let mut stray = copies.remove(index);
    let nearness = |copy: &&mut Routine| paths::shared_depth(&copy.input, &stray.input);
    match copies.iter_mut().rev().filter(|copy| !is_from_gcc(copy)).max_by_key(nearness) {
        Some(nearest) if paths::file_name(&nearest.input) != paths::file_name(&stray.input) => {
            // With full LTO the vectorizer runs again in the link. Its earlier refusals stay only as text.
            if nearest.remarks.iter().any(Remark::is_from_vectorizer) {
                let refusals = stray
                    .remarks
                    .iter_mut()
                    .filter(|it| it.is_from_vectorizer() && it.outcome != Outcome::Applied);
                refusals.for_each(|remark| remark.fact = Fact::Other);
            }
            nearest.merge(stray)
        }
        _ => copies.insert(index, stray),
    }
}

/// Names each copy by the first part of its input's path that the others do not share.
fn label(copies: &mut [Routine]) {
    let [first, others @ ..] = &*copies else { return };
    let depths = others.iter().map(|other| paths::shared_depth(&first.input, &other.input));
    let Some(shared) = depths.min() else { return };
    let parts = |copy: &Routine| copy.input.as_str().split('/').skip(shared);
    let folders_suffice = copies.iter().map(|copy| parts(copy).next()).all_unique();
    let crowded: Vec<Ustr> = copies.iter().map(|copy| copy.input).duplicates().collect();
    for (index, copy) in copies.iter_mut().enumerate() {
        let label = parts(copy).take(if folders_suffice { 1 } else { usize::MAX }).join("/");
        let label = if label.is_empty() { copy.input } else { label.into() };
        // One log may describe several compiles.
        let is_crowded = crowded.contains(&copy.input);
        copy.copy = Some(if is_crowded { format!("{label} #{}", index + 1).into() } else { label });
    }
}
