//! Which rules and readers made a report, so that a comparison can tell a change in the code from
//! a change in perfsite.

use std::collections::BTreeMap;

use ustr::Ustr;

/// A revision for each rule, or for each input format, by its name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Revisions(pub BTreeMap<Ustr, u32>);

impl Revisions {
    /// Real revisions start at 1. This one equals none of them, and not itself either.
    pub const UNCERTAIN: u32 = 0;

    pub fn get(&self, name: Ustr) -> Option<u32> {
        self.0.get(&name).copied()
    }

    /// For a build whose parts were read by two releases.
    pub fn combine(self, other: Revisions) -> Revisions {
        let names = self.0.keys().chain(other.0.keys());
        let revision = |&name: &Ustr| {
            let agreed = self.get(name).filter(|ours| other.get(name) == Some(*ours));
            (name, agreed.unwrap_or(Revisions::UNCERTAIN))
        };
        Revisions(names.map(revision).collect())
    }
}

impl<'n> FromIterator<(&'n str, u32)> for Revisions {
    fn from_iter<I: IntoIterator<Item = (&'n str, u32)>>(revisions: I) -> Self {
        Revisions(revisions.into_iter().map(|(name, revision)| (name.into(), revision)).collect())
    }
}
