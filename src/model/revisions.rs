//! Which rules and readers made a report, so that a comparison can tell a change in the code from
//! a change in perfsite.

use std::collections::BTreeMap;

use ustr::Ustr;

/// A revision for each rule, or for each input format, by its name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Revisions(pub BTreeMap<Ustr, u32>);

impl Revisions {
    pub fn get(&self, name: Ustr) -> Option<u32> {
        self.0.get(&name).copied()
    }

    /// What can be said of a build whose parts were read by two releases: only the formats that
    /// both read, at the older revision.
    pub fn oldest(self, other: Revisions) -> Revisions {
        let shared = self
            .0
            .into_iter()
            .filter_map(|(name, ours)| other.get(name).map(|theirs| (name, ours.min(theirs))));
        Revisions(shared.collect())
    }
}

impl<'n> FromIterator<(&'n str, u32)> for Revisions {
    fn from_iter<I: IntoIterator<Item = (&'n str, u32)>>(revisions: I) -> Self {
        Revisions(revisions.into_iter().map(|(name, revision)| (name.into(), revision)).collect())
    }
}
