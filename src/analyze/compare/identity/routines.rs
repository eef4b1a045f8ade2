//! Pairs the routines of two builds. Each pass is a method that gives a routine's key.

use std::hash::Hash;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;
use ustr::Ustr;
use xxhash_rust::xxh3::xxh3_64;

use super::path_end::{PATH_ENDS, path_end};
use crate::analyze::compare::pairing::{Link, Matcher, Pairing};
use crate::analyze::compare::side::{Both, Side};
use crate::analyze::summary::stable::{without_closure_numbers, without_versions};
use crate::analyze::summary::{RoutineEntry, Summary};
use crate::model::{Configuration, Kind, OrderedMap, openmp, spelling, symbols};

pub fn pair(builds: Both<&Summary>, scopes: &Pairing) -> Pairing {
    let routines = Both::of(|side| Routine::all(side, builds, scopes));
    let mut matcher =
        Matcher::new(&routines, |routine| routine.entry.place.map(|place| place.line));
    // Among thousands of nameless functions, many have the same size.
    matcher.by(|routine| Some((routine.with_the_same_index()?, routine.unchanged())));
    matcher.by(|routine| Some((routine.unchanged(), routine.entry.target)));
    matcher.by(Routine::unchanged);
    matcher.by(Routine::with_the_same_index);
    matcher.leave_out(|routine| routine.entry.is_nameless());
    for parts in PATH_ENDS {
        matcher.by(|routine| routine.in_the_same_copy(parts));
    }
    matcher.by(Routine::in_any_copy);
    matcher.by(Routine::with_the_same_declaration);
    matcher.by_unique(Routine::with_the_same_name);
    matcher.by_unique(|routine| Some((routine.in_any_module()?, file(routine.entry, 1))));
    matcher.by_unique(|routine| Some((routine.in_any_module()?, records(routine.entry))));
    matcher.by_unique(Routine::of_the_same_kernel_template);
    matcher.finish()
}

/// Undoes a pair across files where the earlier file was not compiled again. A function cannot have
/// moved out of such a file, so the later one is another, such as a static function of the same name.
pub fn unpair_same_names(builds: Both<&Summary>, routines: &mut Pairing, rebuilt: &HashSet<Ustr>) {
    for (before, old) in builds.before.routines.iter().enumerate() {
        let Some(after) = routines.partner(Side::Before, before) else { continue };
        let files = file(old, 1).zip(file(&builds.after.routines[after], 1));
        if files.is_some_and(|(old, new)| old != new) && !rebuilt.contains(&old.input) {
            routines.unpair(before);
        }
    }
}

/// A source may be compiled twice, as for a static and a shared library. While the copies of a function
/// are alike they are one routine. Once the flags of one change, a copy is left without a partner.
/// This gives the baseline's routine for each such copy.
pub fn twins(
    builds: Both<&Summary>,
    bodies: &Pairing,
    with_other_flags: &HashSet<Ustr>,
) -> OrderedMap<usize, usize> {
    let Both { before, after } = builds;
    let key = |routine: &RoutineEntry| (routine.symbol, file(routine, 1), routine.target);
    let copies = after.routines.iter().enumerate().filter(|(_, routine)| routine.copy.is_some());
    let paired =
        copies.filter_map(|(index, it)| Some((key(it), bodies.partner(Side::After, index)?)));
    // A routine that had several copies already has one partner for each.
    let paired: HashMap<_, usize> =
        paired.filter(|(_, it)| before.routines[*it].copy.is_none()).collect();
    let has_other_flags = |index: usize| with_other_flags.contains(&after.routines[index].input);
    let with_origin = bodies.unpaired(Side::After).filter_map(|index| {
        let origin = *paired.get(&key(&after.routines[index]))?;
        has_other_flags(index).then_some((index, origin))
    });
    with_origin.collect()
}

pub fn file(routine: &RoutineEntry, parts: usize) -> Option<&'static str> {
    routine.place.map(|place| path_end(place.file, parts))
}

/// Equal for a function that was compiled alike.
pub fn records(routine: &RoutineEntry) -> impl Hash + Eq + use<> {
    (routine.built_figures(), routine.remarks)
}

/// The copies and the targets in one log are numbered in the order that their jobs finished.
fn unnumbered(label: Ustr) -> &'static str {
    label.as_str().rsplit_once(" #").map_or(label.as_str(), |(name, _)| name)
}

/// By module, a digest of the indices and the types of its nameless functions, in any order.
fn numberings(build: &Summary) -> HashMap<Option<usize>, u64> {
    let mut digests: HashMap<Option<usize>, u64> = HashMap::default();
    for routine in build.routines.iter().filter(|routine| routine.is_nameless()) {
        let declaration = format!("{} {}", routine.symbol, routine.signature.unwrap_or_default());
        *digests.entry(routine.scope).or_default() ^= xxh3_64(declaration.as_bytes());
    }
    digests
}

/// By function, how many OpenMP regions it has.
fn region_counts(build: &Summary) -> HashMap<&'static str, usize> {
    let symbols = build.routines.iter().map(|routine| routine.symbol.as_str());
    let hosts = symbols.filter(|it| openmp::is_region(it)).map(openmp::without_region);
    hosts.counts().into_iter().collect()
}

/// A routine, with what the passes compare.
struct Routine<'s> {
    entry: &'s RoutineEntry,
    /// Its kind, its module or run, and its GPU. All the targets that only one build has count as one,
    /// since one has then taken the place of another.
    family: (Kind, Option<Link>, Option<&'static str>),
    /// `None` for a wasm function that has only a number.
    symbol: Option<String>,
    types: Option<String>,
    /// For such a function, its module's entry in [`numberings`].
    numbering: Option<u64>,
}

impl<'s> Routine<'s> {
    fn all(side: Side, builds: Both<&'s Summary>, scopes: &Pairing) -> Vec<Self> {
        let other_targets: HashSet<_> = builds[side.other()]
            .routines
            .iter()
            .map(|other| other.target.map(unnumbered))
            .collect();
        let numberings = numberings(builds[side]);
        let regions = builds.map(region_counts);
        // A region's number names it only while its function has as many as before.
        let symbol_of = |entry: &RoutineEntry| {
            let (symbol, host) = (entry.stable_symbol(), openmp::without_region(&entry.symbol));
            match regions.before.get(host) == regions.after.get(host) {
                true => symbol,
                false => openmp::without_region_number(&symbol).to_owned(),
            }
        };
        let describe = |entry: &'s RoutineEntry| {
            // A build with fewer records may take a kernel for a device function.
            let kind = if entry.kind == Kind::Kernel { Kind::Function } else { entry.kind };
            let target = entry.target.map(unnumbered);
            let is_shared = other_targets.contains(&target);
            let target = target.map(|target| if is_shared { target } else { "" });
            Routine {
                entry,
                family: (kind, entry.scope.map(|scope| scopes.link(side, scope)), target),
                symbol: (!entry.is_nameless()).then(|| symbol_of(entry)),
                types: entry.signature.map(|types| without_closure_numbers(&types)),
                numbering: entry.is_nameless().then(|| numberings[&entry.scope]),
            }
        };
        builds[side].routines.par_iter().map(describe).collect()
    }

    /// The build that it is a copy from. A run's label is no build, and the scope tells runs apart.
    fn copy(&self) -> Option<&'static str> {
        let label = self.entry.copy.filter(|_| self.entry.scope.is_none())?;
        Some(unnumbered(label))
    }

    /// Routines of one name, such as closures and Rust's instantiations, are told apart by their figures.
    fn unchanged(&self) -> Option<impl Hash + Eq> {
        Some((self.in_the_same_copy(1), records(self.entry)))
    }

    /// An index names a function only while the whole module is numbered as before.
    fn with_the_same_index(&self) -> Option<impl Hash + Eq> {
        Some((self.family, self.numbering?, self.entry.symbol))
    }

    fn in_the_same_copy(&self, path_parts: usize) -> Option<impl Hash + Eq> {
        Some((self.in_any_copy(), file(self.entry, path_parts), self.copy()))
    }

    fn in_any_copy(&self) -> Option<impl Hash + Eq> {
        Some((self.family, &self.symbol, &self.types, file(self.entry, 1), self.configuration()))
    }

    /// Two of Triton's configurations are two kernels, and not two builds of one.
    fn configuration(&self) -> Option<&'static str> {
        self.copy().filter(|label| label.starts_with(Configuration::FIRST_WORD))
    }

    /// It moved to another file, or its namespace holds another version or other architectures.
    fn with_the_same_declaration(&self) -> Option<impl Hash + Eq> {
        let parameters = symbols::parameters(&self.entry.symbol, &self.entry.name);
        Some((
            self.with_the_same_name()?,
            without_versions(&parameters),
            &self.types,
            self.configuration(),
        ))
    }

    /// A change of parameters changes the symbol, and leaves the qualified name.
    fn with_the_same_name(&self) -> Option<impl Hash + Eq> {
        let name = without_versions(&without_closure_numbers(&self.entry.name));
        Some((self.family, name))
    }

    /// gfortran's symbols hold the name of their module, which may change.
    fn in_any_module(&self) -> Option<impl Hash + Eq> {
        Some((self.family, self.symbol.as_ref()?.split_once("_MOD_")?.1))
    }

    /// A kernel is tuned through its template's arguments, such as the size of a tile.
    fn of_the_same_kernel_template(&self) -> Option<impl Hash + Eq> {
        let is_instance = self.entry.target.is_some() && self.entry.name.contains('<');
        is_instance.then(|| (self.family, spelling::bare(&self.entry.name), file(self.entry, 1)))
    }
}
