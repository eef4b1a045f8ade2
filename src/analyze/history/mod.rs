//! The figures of earlier builds. Each site stores its history, and a build carries its baseline's forward.
//!
//! `readings.rs` takes a build's figures, `growth.rs` adds them, `reasons.rs` keeps what the comparison
//! said of them, and `steps.rs` finds the steps. A `usize` that names a build is an index into `entries`.

mod growth;
mod readings;
mod reasons;
mod series;
mod steps;

use std::sync::Arc;

use ustr::Ustr;

use super::summary::{Build, Summary};
use crate::model::{Phrase, Place, RoutineId};
pub use growth::{Histories, Order};
pub use series::{Point, Quantity, Reading, Series, Stretch};
pub use steps::Step;

#[derive(Clone, Default)]
pub struct History {
    /// The oldest first.
    pub entries: Vec<Entry>,
    /// The figures of whole builds.
    pub totals: Vec<Series>,
    /// One for each routine that ever had a figure.
    pub tracks: Vec<Track>,
    pub explanations: Vec<Explanation>,
    /// The newest release, other than the site's own build.
    pub release: Option<Release>,
    pub own: Links,
}

#[derive(Clone)]
pub struct Entry {
    pub build: Build,
    pub compilers: Vec<Ustr>,
}

/// A routine's figures, under whatever names it had.
#[derive(Clone)]
pub struct Track {
    /// A digest of its last name, by which it is found again after builds that lacked it.
    pub key: u64,
    pub series: Vec<Series>,
}

/// What the comparison of two builds said about a change in one of the totals.
#[derive(Clone)]
pub struct Explanation {
    /// An index into the totals.
    pub series: usize,
    pub since: usize,
    pub at: usize,
    /// The weightiest first.
    pub reasons: Vec<Reason>,
    /// How many further reasons were not kept.
    pub more: usize,
}

#[derive(Clone, Default)]
pub struct Reason {
    pub routine: Option<Ustr>,
    /// As it was in that build.
    pub place: Option<Place>,
    /// A cause of a change in cost, `new` or `fixed`.
    pub cause: Option<Ustr>,
    pub text: Phrase,
}

#[derive(Clone)]
pub struct Release {
    pub entry: usize,
    pub summary: Arc<Summary>,
}

/// Joins the history to the summary that it is stored with.
#[derive(Clone, Default)]
pub struct Links {
    /// That summary's build. It is the last, unless a later commit was built first.
    pub entry: usize,
    /// For each of its routines, an index into the tracks.
    pub tracks: Vec<Option<usize>>,
    /// For each of its findings, the first build that had it.
    pub first_seen: Vec<usize>,
    /// The same for findings that have gone without being fixed, by their fingerprints.
    pub out_of_sight: Vec<(u64, usize)>,
}

impl History {
    pub fn series_of(&self, routine: RoutineId) -> &[Series] {
        let track = self.own.tracks.get(routine.0).copied().flatten();
        track.map_or(&[], |index| &self.tracks[index].series)
    }

    /// The last release before the site's own build.
    pub fn earlier_release(&self) -> Option<&Release> {
        self.release.as_ref().filter(|release| release.entry < self.own.entry)
    }

    pub fn ends_with_its_own(&self) -> bool {
        self.own.entry + 1 == self.entries.len()
    }

    /// Whether it has every build of another history, under the same label.
    pub fn includes(&self, other: &History) -> bool {
        other.builds_missing_from(self) == 0
    }

    pub fn builds_missing_from(&self, other: &History) -> usize {
        let mut spare = Vec::from_iter(other.entries.iter().map(|entry| &entry.build));
        let mut missing = 0;
        for Entry { build, .. } in &self.entries {
            let is_it = |it: &&Build| it.is_same_as(build) && (it.is_release || !build.is_release);
            match spare.iter().position(is_it) {
                Some(index) => _ = spare.remove(index),
                None => missing += 1,
            }
        }
        missing
    }

    /// False for stored data that was changed by hand.
    pub fn is_consistent(&self, summary: &Summary) -> bool {
        let Links { entry, tracks, first_seen, out_of_sight } = &self.own;
        let mut builds = (first_seen.iter().chain([entry]))
            .chain(out_of_sight.iter().map(|(_, entry)| entry))
            .chain(self.explanations.iter().flat_map(|it| [&it.since, &it.at]))
            .chain(self.release.iter().map(|release| &release.entry));
        let mut series = self.totals.iter().chain(self.tracks.iter().flat_map(|it| &it.series));
        builds.all(|index| *index < self.entries.len())
            && series.all(|series| series.is_consistent(self.entries.len()))
            && (tracks.len(), first_seen.len()) == (summary.routines.len(), summary.findings.len())
            && tracks.iter().flatten().all(|index| *index < self.tracks.len())
            && self.explanations.iter().all(|it| it.series < self.totals.len())
            && self.release.iter().all(|release| release.summary.is_consistent())
    }
}
