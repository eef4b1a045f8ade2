//! Merges inputs into one model as they arrive, so that repeated data takes no extra memory.

use std::mem::{Discriminant, discriminant};

use itertools::Itertools;
use ustr::Ustr;

use super::copies::{add_copy, fold_unmeasured, is_saved_ir, label};
use super::julia_syntax::split_module;
use super::{
    Family, Finality, Format, Identity, Input, MachineFunction, Model, OrderedMap, OrderedSet,
    Place, Position, Problem, ProblemKind, Profile, Revisions, Routine, Run, WasmModule,
    configurations, final_figures,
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
