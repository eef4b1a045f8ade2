//! Charges a profile's samples to the routines.

use super::Report;
use crate::model::Profile;

pub struct Matched {}

/// Runs before the rules.
pub fn apply(_: &mut Report, _: Profile) -> Matched {
    Matched {}
}

impl Matched {
    /// A sentence for the terminal and the overview.
    pub fn summary(&self) -> String {
        String::new()
    }
}
