//! The code that this build still compiles, and no longer optimizes as the baseline did.
//!
//! A compiler says nothing about a pass that it did not run, so such code has no finding. It looks
//! like a deleted function or loop, until its machine code, its object or its source shows otherwise.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use ustr::Ustr;

use super::identity::Pairings;
use super::left_out::Reason;
use super::side::{Both, Side};
use crate::analyze::summary::stable::callee_key;
use crate::analyze::summary::{InputEntry, Optimization, RoutineEntry, Summary, Vectorizer};
use crate::model::{Metric, Place, symbols};
use crate::source::own_name;

/// A routine or a loop that cannot be compared any more.
pub struct Lost {
    pub reason: Reason,
    /// Its routine in each build. The baseline has none for a function that it inlined everywhere.
    pub routines: Both<Option<usize>>,
    pub name: Ustr,
    pub place: Option<Place>,
    pub is_library: bool,
}

pub fn find(builds: Both<&Summary>, pairs: &Pairings) -> Vec<Lost> {
    let search = Search::new(builds, pairs);
    let mut lost = search.unoptimized_routines();
    lost.extend(search.vanished_routines());
    lost.extend(search.vanished_callees());
    let explained: HashSet<usize> = lost.iter().filter_map(|it| it.routines.before).collect();
    lost.extend(search.unoptimized_twins(&explained));
    lost.extend(search.skipped_loops(&explained));
    lost
}

/// One record file of this build, with what its routines show about the compile.
struct Compile<'r> {
    input: &'r InputEntry,
    /// The [`callee_key`] of each of [`InputEntry::undescribed`].
    undescribed: Option<HashSet<u32>>,
    has_functions: bool,
    /// It has loops, and GCC's vectorizer ran on none of them.
    skips_loops: bool,
    is_unoptimized: bool,
}

struct Search<'c> {
    builds: Both<&'c Summary>,
    pairs: &'c Pairings,
    /// The whole and current compiles of this build, by the path of the baseline's input.
    compiles: HashMap<Ustr, Compile<'c>>,
    /// The functions that have moved to a new file, in which GCC has no record of them.
    moved_without_records: HashSet<u32>,
    /// The baseline's routines in which the vectorizer judged a loop.
    had_loops: HashSet<usize>,
    /// The functions that were inlined, by the input of the routine that they were inlined into.
    inlined_before: HashSet<(Ustr, u32)>,
    inlined_now: HashSet<u32>,
}

impl<'c> Search<'c> {
    fn new(builds: Both<&'c Summary>, pairs: &'c Pairings) -> Self {
        let Both { before, after } = builds;
        let serious = after.problems.iter().filter(|problem| problem.kind.is_serious());
        let flawed: HashSet<Ustr> = serious.map(|problem| problem.path).collect();
        let by_input = after.routines.iter().into_group_map_by(|routine| routine.input);
        let compile = |input: &'c InputEntry| {
            Compile::of(input, by_input.get(&input.path).map_or(&[][..], Vec::as_slice))
        };
        let mut compiles = HashMap::default();
        for (index, input) in after.inputs.iter().enumerate() {
            if let Some(earlier) = pairs.inputs.partner(Side::After, index)
                && !flawed.contains(&input.path)
            {
                compiles.insert(before.inputs[earlier].path, compile(input));
            }
        }

        let new_inputs = pairs.inputs.unpaired(Side::After).map(|index| &after.inputs[index]);
        let new_compiles =
            new_inputs.filter(|it| it.is_gccs && !flawed.contains(&it.path)).map(compile);
        let unpaired = pairs.bodies.unpaired(Side::Before);
        let vanished: HashSet<u32> =
            unpaired.map(|it| origin_key(&before.routines[it].symbol)).collect();
        // A few shared names prove no move, since static functions may have any name.
        let is_mostly_moved =
            |keys: &HashSet<u32>| 2 * keys.intersection(&vanished).count() > keys.len();
        let moved_without_records = new_compiles
            .filter(|it| it.is_unoptimized || it.input.names_every_function)
            .filter_map(|it| it.undescribed.filter(is_mostly_moved))
            .flatten()
            // Every new program has a `main` of its own.
            .filter(|key| *key != callee_key("main"))
            .collect();

        let mut inlined_before = HashSet::default();
        for routine in before.routines.iter().filter(|routine| !routine.is_unoptimized()) {
            inlined_before.extend(routine.inlined.iter().map(|callee| (routine.input, callee.key)));
        }
        let copies = before.loops.iter().flat_map(|entry| &entry.copies);
        let inlined_now = after.routines.iter().flat_map(|routine| &routine.inlined);
        Search {
            builds,
            pairs,
            compiles,
            moved_without_records,
            had_loops: copies.map(|copy| copy.routine).collect(),
            inlined_before,
            inlined_now: inlined_now.map(|callee| callee.key).collect(),
        }
    }

    /// LLVM describes the machine code of a function that it did not optimize.
    fn unoptimized_routines(&self) -> Vec<Lost> {
        let earlier_inputs: HashMap<Ustr, Ustr> =
            self.compiles.iter().map(|(earlier, compile)| (compile.input.path, *earlier)).collect();
        let mut lost = Vec::new();
        for (after, now) in self.builds.after.routines.iter().enumerate() {
            let before = self.pairs.predecessor(after);
            let was_inlined = || {
                let input = earlier_inputs.get(&now.input);
                input
                    .is_some_and(|it| self.inlined_before.contains(&(*it, callee_key(&now.symbol))))
            };
            let has_lost = match before {
                Some(before) => self.has_lost_optimization(Both { before, after }),
                None => now.is_unoptimized() && was_inlined(),
            };
            if has_lost && !now.stands_for_a_file() {
                let routines = Both { before, after: Some(after) };
                lost.push(Lost::of(Reason::LostOptimization, routines, now));
            }
        }
        lost
    }

    fn has_lost_optimization(&self, routine: Both<usize>) -> bool {
        let Both { before, after } = Both::of(|side| &self.builds[side].routines[routine[side]]);
        if before.optimization != Optimization::On {
            return false;
        }
        if self.had_loops.contains(&routine.before) {
            return after.is_unoptimized() || after.may_hold_an_unoptimized_loop;
        }
        let sizes = Both { before, after }.map(|it| it.metrics.value(Metric::Instructions));
        after.is_unoptimized() && sizes.before != sizes.after
    }

    /// GCC has no record at all of a function that it did not optimize.
    fn vanished_routines(&self) -> Vec<Lost> {
        let mut lost = Vec::new();
        for index in self.pairs.bodies.unpaired(Side::Before) {
            let routine = &self.builds.before.routines[index];
            if routine.is_unoptimized() || routine.stands_for_a_file() || routine.target.is_some() {
                continue;
            }
            let compile = self.compiles.get(&routine.input);
            let reason = compile.and_then(|compile| self.why_vanished(routine, compile));
            if let Some(reason) = reason.or_else(|| self.why_lost_in_a_move(routine)) {
                let routines = Both { before: Some(index), after: None };
                lost.push(Lost::of(reason, routines, routine));
            }
        }
        lost
    }

    /// `None` if the function is really gone.
    fn why_vanished(&self, routine: &RoutineEntry, compile: &Compile) -> Option<Reason> {
        let (key, input) = (origin_key(&routine.symbol), compile.input);
        let is_switched_off =
            own_name(&routine.name).is_some_and(|it| input.switched_off.contains(&it.into()));
        let is_compiled = match &compile.undescribed {
            // Without optimization there are no clones, so the symbols differ from the baseline's.
            Some(keys) if compile.is_unoptimized => !keys.is_empty(),
            Some(keys) => keys.contains(&key),
            None if !input.is_gccs || self.inlined_now.contains(&key) => false,
            None if input.names_every_function => is_switched_off,
            // Neither these records nor an object say whether it is gone.
            None => true,
        };
        if !is_compiled {
            return None;
        }
        Some(match input.is_gccs {
            true if input.names_every_function || compile.is_unoptimized || is_switched_off => {
                Reason::LostOptimization
            }
            false if input.names_every_function || input.is_empty => Reason::MissingRecords,
            _ => Reason::FewerRecords,
        })
    }

    fn why_lost_in_a_move(&self, routine: &RoutineEntry) -> Option<Reason> {
        let key = origin_key(&routine.symbol);
        // One that is now inlined only shares its name with the new file's.
        let has_moved =
            self.moved_without_records.contains(&key) && !self.inlined_now.contains(&key);
        has_moved.then_some(Reason::LostOptimization)
    }

    /// The files that GCC no longer optimizes, and whose functions all have records from another
    /// compile, as when a source goes into a static and a shared library.
    fn unoptimized_twins(&self, explained: &HashSet<usize>) -> Vec<Lost> {
        let routines = self.builds.before.routines.iter().enumerate();
        let is_settled = |(index, it): &(usize, &RoutineEntry)| {
            explained.contains(index) || it.is_unoptimized() && it.stands_for_a_file()
        };
        let settled: HashSet<Ustr> = routines.filter(is_settled).map(|(_, it)| it.input).collect();
        let optimized = self.builds.before.routines.iter().filter(|it| !it.is_unoptimized());
        let optimized: HashMap<u32, &RoutineEntry> =
            optimized.map(|it| (origin_key(&it.symbol), it)).collect();

        let compiles = self.compiles.iter().sorted_by_key(|(earlier, _)| **earlier);
        let twins =
            compiles.filter(|(earlier, it)| it.is_unoptimized && !settled.contains(earlier));
        let symbols = twins.flat_map(|(_, it)| it.input.undescribed.iter().flatten());
        let earlier = symbols.filter_map(|symbol| optimized.get(&origin_key(symbol)));
        earlier.map(|it| Lost::of(Reason::LostOptimization, Both::default(), it)).collect()
    }

    /// The functions that GCC inlined everywhere in the baseline, and now compiles without a record.
    fn vanished_callees(&self) -> Vec<Lost> {
        let had_records: HashSet<u32> =
            self.builds.before.routines.iter().map(|it| origin_key(&it.symbol)).collect();
        let compiles = self.compiles.iter().sorted_by_key(|(earlier, _)| **earlier);
        let mut lost = Vec::new();
        for (earlier, compile) in
            compiles.filter(|(_, it)| it.input.is_gccs && it.input.names_every_function)
        {
            for symbol in compile.input.undescribed.iter().flatten() {
                // GCC's records have only the name of a function that got no code of its own.
                let name = Ustr::from(&symbols::qualified(symbol));
                let keys = [callee_key(symbol), callee_key(&name)];
                let was_inlined =
                    keys.iter().any(|it| self.inlined_before.contains(&(*earlier, *it)));
                if was_inlined && !keys.iter().any(|key| had_records.contains(key)) {
                    let file = compile.input.path;
                    lost.push(Lost {
                        reason: Reason::LostOptimization,
                        routines: Both::default(),
                        name,
                        place: Some(Place { file, line: 0, column: 0 }),
                        is_library: false,
                    });
                }
            }
        }
        lost
    }

    /// The loops that GCC's vectorizer no longer looks at. `explained` are the baseline's routines
    /// that were found already.
    fn skipped_loops(&self, explained: &HashSet<usize>) -> Vec<Lost> {
        let Both { before, after } = self.builds;
        let is_skipping = |routine: &RoutineEntry| routine.vectorizer == Some(Vectorizer::Skipped);
        let skipping: HashSet<Ustr> =
            after.routines.iter().filter(|it| is_skipping(it)).map(|it| it.name).collect();
        let partner = |routine| self.pairs.bodies.partner(Side::Before, routine);
        let compile = |routine: usize| self.compiles.get(&before.routines[routine].input);
        let skips = |routine: usize| {
            self.pairs.successors(routine).any(|now| is_skipping(&after.routines[now]))
        };
        let lose = |reason, routine: usize| {
            let routines = Both { before: Some(routine), after: partner(routine) };
            Lost::of(reason, routines, &before.routines[routine])
        };

        let mut lost = Vec::new();
        for (index, entry) in before.loops.iter().enumerate() {
            let is_gone = self.pairs.loops.partner(Side::Before, index).is_none();
            // Other flags inline other calls, so the loop may now be in any routine of its file.
            let has_moved = |routine: usize| {
                skipping.contains(&entry.function)
                    || compile(routine).is_some_and(|it| it.skips_loops)
            };
            let has_no_records = |routine: usize| {
                let is_silent = compile(routine)
                    .is_some_and(|it| it.input.is_gccs && !it.is_unoptimized && !it.has_functions);
                is_silent && explained.contains(&routine)
            };
            let vectorized = entry.copies.iter().filter(|copy| copy.vectorized > 0);
            for routine in vectorized.map(|copy| copy.routine) {
                let is_unoptimized = compile(routine).is_some_and(|it| it.is_unoptimized);
                let is_skipped =
                    skips(routine) || is_gone && (has_moved(routine) || has_no_records(routine));
                if is_skipped && !is_unoptimized {
                    lost.push(Lost { place: entry.place, ..lose(Reason::LostVectors, routine) });
                }
            }
        }
        // A scalar loop that the vectorizer no longer reports is not fixed.
        let named: HashSet<usize> = lost.iter().filter_map(|it| it.routines.before).collect();
        let others = self.had_loops.iter().copied().sorted();
        let others = others.filter(|it| !named.contains(it) && !explained.contains(it));
        let others =
            others.filter(|it| skips(*it) || compile(*it).is_some_and(|it| it.skips_loops));
        lost.extend(others.map(|routine| lose(Reason::FewerRecords, routine)));
        lost
    }
}

/// The same for a function and its clones, such as `f.constprop.0`.
fn origin_key(symbol: &str) -> u32 {
    callee_key(symbols::without_suffix(symbol))
}

impl<'r> Compile<'r> {
    fn of(input: &'r InputEntry, routines: &[&RoutineEntry]) -> Self {
        let keys = |symbols: &Vec<Ustr>| symbols.iter().map(|it| callee_key(it)).collect();
        let any_has = |vectorizer| routines.iter().any(|it| it.vectorizer == Some(vectorizer));
        Compile {
            input,
            undescribed: input.undescribed.as_ref().map(keys),
            has_functions: routines.iter().any(|it| !it.stands_for_a_file()),
            skips_loops: any_has(Vectorizer::Skipped) && !any_has(Vectorizer::Ran),
            is_unoptimized: routines.iter().any(|it| it.is_unoptimized() && it.stands_for_a_file()),
        }
    }
}

impl Lost {
    pub fn of(reason: Reason, routines: Both<Option<usize>>, entry: &RoutineEntry) -> Self {
        Lost { reason, routines, name: entry.name, place: entry.place, is_library: entry.library }
    }
}
