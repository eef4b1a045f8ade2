//! Pairs the routines of two builds. Each pass is a method that gives a routine's key.

use std::hash::Hash;

use foldhash::HashSet;

use rayon::prelude::*;
use ustr::Ustr;

use super::path_end::{PATH_ENDS, path_end};
use crate::analyze::compare::entries::RoutineEntry;
use crate::analyze::compare::pairing::{Link, Matcher, Pairing};
use crate::analyze::compare::side::{Both, Side};
use crate::analyze::compare::stable::{without_closure_numbers, without_versions};
use crate::analyze::compare::summary::Summary;
use crate::model::{Kind, julia_syntax, symbols};

pub fn pair(builds: Both<&Summary>, scopes: &Pairing) -> Pairing {
    let routines = Both::of(|side| Routine::all(side, builds, scopes));
    let mut matcher =
        Matcher::new(&routines, |routine| routine.entry.place.map(|place| place.line));
    matcher.by(Routine::unchanged);
    matcher.by(Routine::closure_of_the_same_shape);
    for parts in PATH_ENDS {
        matcher.by(|routine| routine.in_the_same_copy(parts));
    }
    matcher.by(Routine::unchanged_in_any_copy);
    matcher.by(Routine::in_any_copy);
    matcher.by(Routine::of_another_release);
    matcher.by_unique(Routine::with_other_parameters);
    matcher.by_unique(Routine::in_any_file);
    matcher.by_unique(Routine::method_in_any_module);
    matcher.by(Routine::unnamed_of_the_same_type);
    matcher.by(Routine::on_a_replaced_target);
    matcher.finish()
}

/// Undoes a pair across files where the earlier file was not compiled again. A function cannot have
/// moved out of such a file, so the later one is another, such as a static function of the same name.
pub fn part_namesakes(builds: Both<&Summary>, routines: &mut Pairing, rebuilt: &HashSet<Ustr>) {
    for (before, old) in builds.before.routines.iter().enumerate() {
        let Some(after) = routines.partner(Side::Before, before) else { continue };
        let files = file(old, 1).zip(file(&builds.after.routines[after], 1));
        if files.is_some_and(|(old, new)| old != new) && !rebuilt.contains(&old.input) {
            routines.part(before);
        }
    }
}

fn file(routine: &RoutineEntry, parts: usize) -> Option<&'static str> {
    routine.place.map(|place| path_end(place.file, parts))
}

/// A routine, with what the passes compare.
struct Routine<'s> {
    entry: &'s RoutineEntry,
    /// Its kind, and its module or run.
    family: (Kind, Option<Link>),
    /// `None` for a wasm function that has only a number.
    symbol: Option<String>,
    types: Option<String>,
    /// The other build has nothing for its target.
    is_target_replaced: bool,
}

impl<'s> Routine<'s> {
    fn all(side: Side, builds: Both<&'s Summary>, scopes: &Pairing) -> Vec<Self> {
        let other_targets: HashSet<_> =
            builds[side.other()].routines.iter().map(|other| other.target).collect();
        let describe = |entry: &'s RoutineEntry| {
            // A build with fewer records may take a kernel for a device function.
            let kind = if entry.kind == Kind::Kernel { Kind::Function } else { entry.kind };
            let is_unnamed = kind == Kind::Wasm && entry.symbol.starts_with("func[");
            Routine {
                entry,
                family: (kind, entry.scope.map(|scope| scopes.link(side, scope))),
                symbol: (!is_unnamed).then(|| entry.stable_symbol()),
                types: entry.signature.map(|types| without_closure_numbers(&types)),
                is_target_replaced: entry.target.is_some()
                    && !other_targets.contains(&entry.target),
            }
        };
        builds[side].routines.par_iter().map(describe).collect()
    }

    fn name(&self) -> Option<impl Hash + Eq> {
        Some((self.family, self.symbol.as_ref()?, self.entry.target))
    }

    /// The build that it is a copy from. A run's label is no build, and the scope tells runs apart.
    fn copy(&self) -> Option<&'static str> {
        let label = self.entry.copy.filter(|_| self.entry.scope.is_none())?;
        // The copies in one log are numbered in the order that their jobs finished.
        Some(label.as_str().rsplit_once(" #").map_or(label.as_str(), |(log, _)| log))
    }

    /// Routines of one name, such as Rust's instantiations, are told apart by their figures.
    fn unchanged(&self) -> Option<impl Hash + Eq> {
        Some((self.unchanged_in_any_copy(), self.copy()))
    }

    fn unchanged_in_any_copy(&self) -> Option<impl Hash + Eq> {
        let Routine { entry, family, symbol, types, .. } = self;
        Some((
            family,
            symbol,
            entry.target,
            file(entry, 1),
            types,
            entry.built_figures(),
            entry.shape,
        ))
    }

    /// A library's namespace may hold its version, or the architectures that it is built for.
    fn of_another_release(&self) -> Option<impl Hash + Eq> {
        let RoutineEntry { name, symbol, target, .. } = self.entry;
        let whole =
            name.contains("::").then(|| format!("{name}{}", symbols::parameters(symbol, name)))?;
        Some((self.family, target, without_versions(&whole)))
    }

    fn closure_of_the_same_shape(&self) -> Option<impl Hash + Eq> {
        Some((self.name()?, file(self.entry, 1), self.entry.shape?))
    }

    fn in_the_same_copy(&self, path_parts: usize) -> Option<impl Hash + Eq> {
        Some((self.name()?, file(self.entry, path_parts), &self.types, self.copy()))
    }

    fn in_any_copy(&self) -> Option<impl Hash + Eq> {
        Some((self.name()?, file(self.entry, 1), &self.types))
    }

    /// A change of parameters changes the symbol, and leaves the qualified name.
    fn with_other_parameters(&self) -> Option<impl Hash + Eq> {
        let name = self.symbol.as_ref().map(|_| without_closure_numbers(&self.entry.name))?;
        Some((self.family, self.entry.target, name, file(self.entry, 1)))
    }

    /// It moved to another file, or one build has no locations.
    fn in_any_file(&self) -> Option<impl Hash + Eq> {
        self.name()
    }

    /// Saved IR names a method without its module, and belongs to no run.
    fn method_in_any_module(&self) -> Option<impl Hash + Eq> {
        let symbol = self
            .symbol
            .as_ref()
            .filter(|_| self.entry.kind == Kind::Method && !self.entry.library)?;
        Some(julia_syntax::split_module(symbol).1)
    }

    /// A wasm function without a name, whose code changed.
    fn unnamed_of_the_same_type(&self) -> Option<impl Hash + Eq> {
        self.symbol.is_none().then_some((self.family, &self.types))
    }

    /// One target took the place of another.
    fn on_a_replaced_target(&self) -> Option<impl Hash + Eq> {
        self.is_target_replaced.then(|| (self.family, &self.symbol, file(self.entry, 1)))
    }
}
