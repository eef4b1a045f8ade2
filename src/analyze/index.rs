//! Finds the routine that a call or a remark names.

use foldhash::HashMap;
use itertools::Itertools;
use ustr::Ustr;

use crate::model::{Identity, Routine, RoutineId};
use crate::support::paths;

pub struct Index {
    by_identity: HashMap<Identity, Vec<RoutineId>>,
    /// Holds native code only, so that a call to a C `main` never resolves to a wasm `main`.
    by_symbol: HashMap<Ustr, Vec<RoutineId>>,
}

impl Index {
    pub fn of(routines: &[Routine]) -> Self {
        let mut index = Index { by_identity: HashMap::default(), by_symbol: HashMap::default() };
        for (position, routine) in routines.iter().enumerate() {
            for identity in routine.identity.before_renaming().into_iter().chain([routine.identity])
            {
                index.by_identity.entry(identity).or_default().push(RoutineId(position));
            }
            if routine.is_native() {
                index
                    .by_symbol
                    .entry(routine.identity.symbol)
                    .or_default()
                    .push(RoutineId(position));
            }
        }
        index
    }

    pub fn copies(&self, identity: Identity) -> &[RoutineId] {
        self.by_identity.get(&identity).map_or(&[], Vec::as_slice)
    }

    pub fn find(
        &self,
        routines: &[Routine],
        identity: Identity,
        near: Option<&Routine>,
    ) -> Option<RoutineId> {
        let nearness = |id: &RoutineId| {
            let routine = &routines[id.0];
            near.map(|near| {
                (
                    routine.target() == near.target(),
                    paths::shared_depth(&routine.input, &near.input),
                )
            })
        };
        let is_beside = |id: &RoutineId| {
            let routine = &routines[id.0];
            near.is_some_and(|near| {
                (routine.target(), routine.input) == (near.target(), near.input)
            })
        };
        let homeless = || self.by_identity.get(&Identity { home: None, ..identity });
        match self.by_identity.get(&identity).or_else(homeless).map(Vec::as_slice) {
            Some([only]) => Some(*only),
            Some(copies) => (copies.iter().copied().find(is_beside))
                .or_else(|| copies.iter().copied().rev().max_by_key(nearness)),
            None if identity.home.is_some() => None,
            // Only the symbol is known. Take the nearest routine that has it, and give up on a tie
            // between different functions.
            None => {
                let nearest =
                    self.by_symbol.get(&identity.symbol)?.iter().copied().max_set_by_key(nearness);
                nearest.iter().map(|id| routines[id.0].identity).all_equal().then(|| nearest[0])
            }
        }
    }
}
