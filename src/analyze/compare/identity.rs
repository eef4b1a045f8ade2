//! Which input, routine and finding of one build is which of the other. No key holds a line
//! number, a checkout's path, or a number that a compiler hands out in order.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;
use ustr::Ustr;

use super::pairing::{AFTER, BEFORE, Pairing};
use super::stable::{stable_about, stable_symbol, without_closure_numbers};
use super::summary::{RoutineEntry, Summary};
use crate::model::{Kind, Severity};
use crate::paths;

type Sides<'s> = [&'s Summary; 2];

/// How many of a path's last parts are compared, in turn.
const PATH_ENDS: [usize; 5] = [usize::MAX, 4, 3, 2, 1];

/// The last `parts` parts of a path.
fn path_end(path: Ustr, parts: usize) -> &'static str {
    let path = path.as_str();
    path.rmatch_indices('/').nth(parts - 1).map_or(path, |(slash, _)| &path[slash + 1..])
}

/// Modules with modules and runs with runs: by path, else the only one left on each side.
pub fn scopes(sides: Sides) -> Pairing {
    let entry = |side: usize, index: usize| &sides[side].scopes[index];
    let mut pairs = Pairing::new(sides.map(|side| side.scopes.len()), |_, index| index);
    for parts in PATH_ENDS {
        pairs.by_unique(|side, index| {
            Some((entry(side, index).kind, path_end(entry(side, index).label, parts)))
        });
    }
    // Two that are left over among others are more likely one dropped and one added.
    let is_alone = |side: usize, kind| {
        sides[side].scopes.iter().filter(|scope| scope.kind == kind).count() == 1
    };
    pairs.by_unique(|side, index| {
        Some(entry(side, index).kind).filter(|&kind| is_alone(side, kind))
    });
    pairs
}

pub fn routines(sides: Sides, scopes: &Pairing) -> Pairing {
    let entry = |side: usize, index: usize| &sides[side].routines[index];
    let symbols = sides.map(|side| side.routines.par_iter().map(stable_symbol).collect::<Vec<_>>());
    let targets = sides
        .map(|side| side.routines.iter().map(|routine| routine.target).collect::<HashSet<_>>());
    // A kernel may be taken for a device function in a build with fewer records.
    let family = |side, index| {
        let routine = entry(side, index);
        let scope = routine.scope.map(|scope| scopes.shared(side, scope).ok_or(side));
        (routine.kind.max(Kind::Kernel), scope)
    };
    let is_unnamed = |side, index| {
        entry(side, index).kind == Kind::Wasm && entry(side, index).symbol.starts_with("func[")
    };
    let symbol = |side: usize, index: usize| {
        if is_unnamed(side, index) { "" } else { symbols[side][index].as_str() }
    };
    let base = |side, index| (family(side, index), symbol(side, index), entry(side, index).target);
    let named = |side, index| Some(base(side, index)).filter(|_| !is_unnamed(side, index));
    let file =
        |side, index, parts| entry(side, index).place.map(|place| path_end(place.file, parts));
    let types =
        |side, index| entry(side, index).signature.map(|types| without_closure_numbers(&types));
    let figures = |side, index| {
        entry(side, index)
            .metrics
            .iter()
            .map(|(name, amount)| (name, amount.value.to_bits()))
            .sorted()
            .collect_vec()
    };
    let build =
        |side, index| entry(side, index).copy.filter(|_| entry(side, index).scope.is_none());

    let lengths = sides.map(|side| side.routines.len());
    let mut pairs =
        Pairing::new(lengths, |side, index| entry(side, index).place.map(|place| place.line));
    // Namesakes, such as Rust's instantiations and a function's closures, go by their figures first.
    pairs.by(|side, index| {
        Some((
            base(side, index),
            file(side, index, 1),
            types(side, index),
            build(side, index),
            figures(side, index),
            entry(side, index).shape,
        ))
    });
    pairs.by(|side, index| {
        Some((named(side, index)?, file(side, index, 1), entry(side, index).shape?))
    });
    for parts in PATH_ENDS {
        pairs.by(|side, index| {
            Some((
                named(side, index)?,
                file(side, index, parts),
                types(side, index),
                build(side, index),
            ))
        });
    }
    pairs.by(|side, index| Some((named(side, index)?, file(side, index, 1), types(side, index))));
    // It takes other parameters now.
    pairs.by_unique(|side, index| {
        let routine = entry(side, index);
        let name = without_closure_numbers(&routine.name);
        Some((family(side, index), routine.target, name, file(side, index, 1)))
            .filter(|_| !is_unnamed(side, index))
    });
    // It moved to another file, or one side has no locations. [`part_namesakes`] may undo this.
    pairs.by_unique(named);
    // A wasm function without a name, whose code changed.
    pairs.by(|side, index| {
        Some((base(side, index), types(side, index))).filter(|_| is_unnamed(side, index))
    });
    // One target took the place of another.
    pairs.by(|side, index| {
        let target = entry(side, index).target;
        let is_replaced = target.is_some() && !targets[1 - side].contains(&target);
        is_replaced.then(|| (family(side, index), symbol(side, index), file(side, index, 1)))
    });
    pairs
}

/// The inputs of the baseline that were written again and are whole, under whatever name.
pub fn rebuilt_inputs(sides: Sides, routines: &Pairing) -> HashSet<Ustr> {
    let sizes = sides[BEFORE].routines.iter().counts_by(|routine| routine.input);
    let mut pairs = Pairing::new(sides.map(|side| side.inputs.len()), |_, index| index);
    for parts in PATH_ENDS {
        pairs.by_unique(|side, index| Some(path_end(sides[side].inputs[index], parts)));
    }
    // A name with a hash in it changes, so the rest go where most of their routines went.
    let positions =
        sides.map(|side| side.inputs.iter().copied().zip(0..).collect::<HashMap<Ustr, usize>>());
    let input = |side: usize, routine: usize| {
        positions[side].get(&sides[side].routines[routine].input).copied()
    };
    let moves = (0..sides[BEFORE].routines.len()).filter_map(|before| {
        input(BEFORE, before).zip(input(AFTER, routines.partner(BEFORE, before)?))
    });
    for ((before, after), count) in moves
        .counts()
        .into_iter()
        .sorted_by_key(|&(inputs, count)| (std::cmp::Reverse(count), inputs))
    {
        if 2 * count > sizes[&sides[BEFORE].inputs[before]] {
            pairs.join(before, after);
        }
    }
    let is_whole = |after: usize| !sides[AFTER].damaged.contains(&sides[AFTER].inputs[after]);
    let inputs = sides[BEFORE].inputs.iter().enumerate();
    inputs
        .filter(|(index, _)| pairs.partner(BEFORE, *index).is_some_and(is_whole))
        .map(|(_, path)| *path)
        .collect()
}

/// A function did not move out of a file that was not compiled: the other is a static namesake.
pub fn part_namesakes(sides: Sides, routines: &mut Pairing, rebuilt: &HashSet<Ustr>) {
    for (before, old) in sides[BEFORE].routines.iter().enumerate() {
        let file = |routine: &RoutineEntry| {
            routine.place.map(|place| paths::file_name(place.file.as_str()))
        };
        let new = routines.partner(BEFORE, before).map(|after| &sides[AFTER].routines[after]);
        if file(old).zip(new.and_then(file)).is_some_and(|(old, new)| old != new)
            && !rebuilt.contains(&old.input)
        {
            routines.part(before);
        }
    }
}

/// A note and a warning are paired last, so that two warnings find each other first.
pub fn findings(sides: Sides, scopes: &Pairing, routines: &Pairing) -> Pairing {
    let entry = |side: usize, index: usize| &sides[side].findings[index];
    let abouts = sides.map(|side| {
        let about = |about: Ustr| stable_about(&about);
        side.findings.par_iter().map(|finding| finding.about.map(about)).collect::<Vec<_>>()
    });
    let kind = |side: usize, index: usize| {
        let scope = entry(side, index).scope.map(|scope| scopes.shared(side, scope).ok_or(side));
        (entry(side, index).rule, scope, abouts[side][index].as_deref())
    };
    let owned = |side, index| {
        let routine =
            entry(side, index).routine.map(|routine| routines.shared(side, routine).ok_or(side));
        (kind(side, index), routine)
    };
    let is_note = |side, index| entry(side, index).severity == Severity::Note;
    let base = |side, index| (owned(side, index), is_note(side, index));
    let column = |side, index| entry(side, index).place.map(|place| place.column);
    let file =
        |side, index| entry(side, index).place.map(|place| paths::file_name(place.file.as_str()));
    let lines_in = |side: usize, index| {
        let (start, place) =
            (sides[side].holder(entry(side, index))?.place?, entry(side, index).place?);
        (start.file == place.file).then(|| place.line.wrapping_sub(start.line))
    };
    // Among as many loops as before, the second is not the first.
    let may_be_one =
        |before, after| match (entry(BEFORE, before).nth_loop, entry(AFTER, after).nth_loop) {
            (Some(old), Some(new)) => old.1 != new.1 || old.0 == new.0,
            _ => true,
        };
    let share_a_holder = |before, after| {
        let mut holders =
            entry(BEFORE, before).holders().filter_map(|old| routines.partner(BEFORE, old));
        holders.any(|holder| entry(AFTER, after).holders().contains(&holder))
    };

    let lengths = sides.map(|side| side.findings.len());
    let mut pairs = Pairing::new(lengths, |side, index| {
        entry(side, index).place.map(|place| (place.line, place.column))
    });
    let worded = |side, index| (base(side, index), file(side, index), entry(side, index).wording);
    pairs.by(|side, index| Some((worded(side, index), lines_in(side, index), column(side, index))));
    pairs.by_if(|side, index| Some((worded(side, index), column(side, index))), may_be_one);
    pairs.by_if(|side, index| Some(worded(side, index)), may_be_one);
    pairs.by_if(|side, index| Some(base(side, index)), may_be_one);
    // The same loop, with another obstacle.
    pairs.by(|side, index| {
        Some((
            entry(side, index).rule,
            owned(side, index).1,
            is_note(side, index),
            entry(side, index).nth_loop?,
        ))
    });
    // Another copy of the code stands for it now.
    let placed = |side, index| {
        Some((kind(side, index), is_note(side, index), file(side, index)?, column(side, index)))
    };
    pairs.by_if(placed, |before, after| {
        let is_same_routine = owned(BEFORE, before) == owned(AFTER, after);
        !is_same_routine && share_a_holder(before, after)
    });
    pairs.by_if(|side, index| Some(owned(side, index)), may_be_one);
    pairs.by(|side, index| {
        Some((entry(side, index).rule, owned(side, index).1, entry(side, index).nth_loop?))
    });
    pairs
}
