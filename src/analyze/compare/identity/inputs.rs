//! Pairs the files, modules and runs of two builds.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use ustr::Ustr;

use super::path_end::{PATH_ENDS, path_end};
use super::routines::{file, records};
use crate::analyze::compare::pairing::{Matcher, Pairing};
use crate::analyze::compare::side::{Both, Side};
use crate::analyze::summary::Summary;

/// Modules pair with modules and runs with runs, by their paths. If each build has just one
/// module, or just one run, those pair whatever they are called.
pub fn pair_scopes(builds: Both<&Summary>) -> Pairing {
    let scopes = builds.map(|build| {
        let of_kind = build.scopes.iter().counts_by(|scope| scope.kind);
        build.scopes.iter().map(|scope| (scope, of_kind[&scope.kind] == 1)).collect()
    });
    let mut matcher = Matcher::new(&scopes, |_| ());
    for parts in PATH_ENDS {
        matcher.by_unique(|(scope, _)| Some((scope.kind, path_end(scope.label, parts))));
    }
    matcher.by_unique(|(scope, is_alone)| is_alone.then_some(scope.kind));
    matcher.finish()
}

pub fn pair(builds: Both<&Summary>, routines: &Pairing) -> Pairing {
    let paths = builds.map(|build| build.inputs.iter().map(|input| input.path).collect());
    let mut matcher = Matcher::new(&paths, |_| ());
    for parts in PATH_ENDS {
        matcher.by_unique(|path| Some(path_end(*path, parts)));
    }
    let mut inputs = matcher.finish();
    follow_routines(&mut inputs, builds, routines);
    inputs
}

/// The inputs of the baseline that were written again and are whole, or whose source was divided among
/// other files.
pub fn rebuilt(builds: Both<&Summary>, inputs: &Pairing, routines: &Pairing) -> HashSet<Ustr> {
    let paths = builds.map(|build| &build.inputs);
    let damaged = builds.after.damaged_inputs();
    let is_whole = |after: usize| !damaged.contains(&paths.after[after].path);
    let is_rebuilt = |before: &usize| inputs.partner(Side::Before, *before).is_some_and(is_whole);
    let moved_out = moved_out(builds, routines, &damaged);
    let gone =
        inputs.unpaired(Side::Before).filter(|it| moved_out.contains(&paths.before[*it].path));
    let rebuilt = (0..paths.before.len()).filter(is_rebuilt).chain(gone);
    rebuilt.map(|before| paths.before[before].path).collect()
}

/// The inputs of the baseline that have more functions in other sources now than they have missing.
fn moved_out(builds: Both<&Summary>, routines: &Pairing, damaged: &HashSet<Ustr>) -> HashSet<Ustr> {
    let (mut moved, mut missing) = (Vec::new(), Vec::new());
    for (index, old) in builds.before.routines.iter().enumerate() {
        if old.library || old.stands_for_a_file() {
            continue;
        }
        let new = routines.partner(Side::Before, index).map(|it| &builds.after.routines[it]);
        match new.filter(|new| !damaged.contains(&new.input)) {
            None => missing.push(old.input),
            // A name alone may be that of another program's `main`, or of another static function.
            Some(new) if file(new, 1) != file(old, 1) && records(new) == records(old) => {
                moved.push(old.input)
            }
            Some(_) => {}
        }
    }
    let missing = missing.into_iter().counts();
    let moved = moved.into_iter().counts().into_iter();
    moved
        .filter(|(input, count)| Some(count) > missing.get(input))
        .map(|(input, _)| input)
        .collect()
}

/// This build's inputs that the baseline compiled with other flags.
pub fn with_other_flags(builds: Both<&Summary>, inputs: &Pairing) -> HashSet<Ustr> {
    let changed = builds.after.inputs.iter().enumerate().filter(|(index, input)| {
        let earlier = inputs.partner(Side::After, *index).map(|it| &builds.before.inputs[it]);
        earlier.is_some_and(|it| it.compilation.has_other_flags_than(&input.compilation))
    });
    changed.map(|(_, input)| input.path).collect()
}

/// A file with a hash in its name gets a new name in each build. It pairs with the file that more
/// than half of its routines are in now.
fn follow_routines(inputs: &mut Pairing, builds: Both<&Summary>, routines: &Pairing) {
    let indices: Both<HashMap<Ustr, usize>> =
        builds.map(|build| build.inputs.iter().map(|input| input.path).zip(0..).collect());
    let input_of =
        |side, routine: usize| indices[side].get(&builds[side].routines[routine].input).copied();
    let code = || builds.before.routines.iter().positions(|routine| !routine.stands_for_a_file());
    let moves = code().filter_map(|before| {
        let after = routines.partner(Side::Before, before)?;
        input_of(Side::Before, before).zip(input_of(Side::After, after))
    });
    let sizes = code().counts_by(|index| builds.before.routines[index].input);
    let largest_first =
        moves.counts().into_iter().sorted_by_key(|&(files, count)| (Reverse(count), files));
    for ((before, after), moved) in largest_first {
        if 2 * moved > sizes[&builds.before.inputs[before].path] {
            inputs.join(before, after);
        }
    }
}
