//! Finds the routine that a call or a remark names.

use foldhash::HashMap;
use itertools::Itertools;
use smallvec::SmallVec;
use ustr::Ustr;

use crate::model::{Identity, Routine, RoutineId};
use crate::support::paths;

/// Nearly every routine has one copy, which then needs no allocation.
type Copies = SmallVec<[RoutineId; 2]>;

#[derive(Default)]
pub struct Index {
    by_identity: HashMap<Identity, Copies>,
    /// Holds native code only, so that a call to a C `main` never resolves to a wasm `main`.
    by_symbol: HashMap<Ustr, Copies>,
    /// The first copy on a target from an input, for each identity that has several.
    by_input: HashMap<(Identity, Option<Ustr>, Ustr), RoutineId>,
}

impl Index {
    pub fn of(routines: &[Routine]) -> Self {
        let mut index = Index::default();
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
        for (identity, copies) in index.by_identity.iter().filter(|(_, copies)| copies.len() > 1) {
            for id in copies {
                let routine = &routines[id.0];
                index.by_input.entry((*identity, routine.target(), routine.input)).or_insert(*id);
            }
        }
        index
    }

    /// Of an identity's several copies, the one from this input.
    pub fn copy_from(
        &self,
        identity: Identity,
        target: Option<Ustr>,
        input: Ustr,
    ) -> Option<RoutineId> {
        self.by_input.get(&(identity, target, input)).copied()
    }

    pub fn copies(&self, identity: Identity) -> &[RoutineId] {
        self.by_identity.get(&identity).map_or(&[], Copies::as_slice)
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
        let homeless = || self.by_identity.get_key_value(&Identity { home: None, ..identity });
        let found = self.by_identity.get_key_value(&identity).or_else(homeless);
        match found.map(|(known, copies)| (*known, copies.as_slice())) {
            Some((_, [only])) => Some(*only),
            Some((known, copies)) => match near {
                Some(near) => (self.copy_from(known, near.target(), near.input))
                    .or_else(|| copies.iter().copied().rev().max_by_key(nearness)),
                None => copies.first().copied(),
            },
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
