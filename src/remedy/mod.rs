//! What can be done about slow code. A remedy is one row: the advice that a finding gives, and the
//! plan that `perfsite try` carries out. A new remedy is a file here and a line in [`REMEDIES`].
//! Those of the whole build need no finding, and are each a [`Setting`].
//!
//! Advice never changes what the code computes, unless it names the condition under which it does not.

mod attributes;
mod build;
mod by_hand;
mod inlining;
mod own_patch;
mod pgo;
mod plan;
mod pragmas;
pub mod recipe;
mod settings;
#[cfg(test)]
mod tests;
mod whole_build;

use ustr::Ustr;

use crate::model::{Cause, Place, Toolchain};
pub use build::{Build, BuildSystem};
pub use plan::{PROFILE_FOLDER, Plan, Sources, Training};
pub use whole_build::Setting;

/// The trials of one need are made in this order.
const REMEDIES: &[Remedy] = &[
    settings::NO_MATH_ERRNO,
    settings::FINITE_MATH,
    pragmas::REORDER,
    pragmas::NO_OVERLAP,
    pragmas::IGNORE_COST,
    inlining::FORCE_INLINE,
    inlining::KEEP_OUT,
    settings::WIDER_VECTORS,
    settings::O3,
    by_hand::REWRITE,
];

/// Both functions give `None` for a need that the remedy does not meet.
struct Remedy {
    /// A sentence for the finding, without its full stop.
    advice: fn(&Need) -> Option<&'static str>,
    /// How a machine applies it.
    plan: fn(&Need, &Sources) -> Option<Plan>,
}

/// Something in the way of faster code. A finding has any number of them.
#[derive(Clone, Copy, Debug)]
pub struct Need {
    pub target: Target,
    pub toolchain: Toolchain,
}

#[derive(Clone, Copy, Debug)]
pub enum Target {
    /// One obstacle of a loop that is not vectorized.
    Loop {
        cause: Cause,
        /// `None` if the loop is a library's.
        place: Option<Place>,
        /// Another of its obstacles keeps it scalar whatever the compiler is allowed.
        is_serial: bool,
    },
    /// A loop loads a value again and again. It has no place if its iterations depend on each other,
    /// since to promise that they do not would be false.
    RepeatedLoad { loop_place: Option<Place> },
    /// A call that an attribute on this callee would inline.
    RefusedCall(Definition),
    /// A large part of a function that spills.
    InlinedCallee(Definition),
}

/// A function of the user's, by the line that defines it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Definition {
    /// As the report shows it.
    pub name: Ustr,
    pub place: Place,
}

impl Need {
    pub fn advice(&self) -> Option<&'static str> {
        REMEDIES.iter().find_map(|remedy| (remedy.advice)(self))
    }

    pub fn plans(&self, sources: &Sources) -> Vec<Plan> {
        REMEDIES.iter().filter_map(|remedy| (remedy.plan)(self, sources)).collect()
    }

    /// The obstacle, if this is a loop's.
    fn cause(&self) -> Option<Cause> {
        match self.target {
            Target::Loop { cause, .. } => Some(cause),
            _ => None,
        }
    }

    /// The same, but only if the loop could be vectorized without it.
    fn decisive_cause(&self) -> Option<Cause> {
        match self.target {
            Target::Loop { cause, is_serial: false, .. } => Some(cause),
            _ => None,
        }
    }

    fn loop_place(&self) -> Option<Place> {
        match self.target {
            Target::Loop { place, .. } | Target::RepeatedLoad { loop_place: place } => place,
            _ => None,
        }
    }
}
