//! Adds a build to its baseline's history.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::readings::{self, Taken};
use super::series::Series;
use super::{Entry, Explanation, History, Links, Reason, Release, Track, reasons};
use crate::analyze::compare::{self, Both, Changes};
use crate::analyze::summary::Summary;
use crate::config::Selector;
use crate::model::ProblemKind;

/// An explanation keeps this many reasons, and counts the rest.
const REASONS: usize = 4;

pub struct Histories {
    pub own: History,
    /// Set if this build comes before its baseline. It has the same builds, but goes with the baseline's
    /// summary, which stays the one to compare the next commit with.
    pub of_baseline: Option<History>,
}

/// Where a build's commit stands among those of a history.
#[derive(Clone, Copy, Default)]
pub enum Order {
    /// So many of the history's last builds are of commits that descend from it.
    Before(usize),
    /// It comes last, unless the history has it already.
    #[default]
    Unknown,
    /// It comes last even then, as after a force push back to it.
    Newest,
}

/// Where a build's readings go.
#[derive(Clone, Copy)]
struct Slot {
    entry: usize,
    builds: usize,
    /// The entry is of an earlier build of the same commit.
    is_repeat: bool,
    /// Steps may rest on the entry's readings, so only its gaps are filled.
    is_settled: bool,
}

impl History {
    pub fn start(summary: &Summary) -> Self {
        let mut history = History { entries: vec![Entry::of(summary)], ..History::default() };
        let slot = Slot { entry: 0, builds: 1, is_repeat: false, is_settled: false };
        record(&mut history.totals, readings::of_build(summary), slot);
        history.own.tracks = history.record_routines(summary, |_| None, slot);
        history.own.first_seen = vec![0; summary.findings.len()];
        history
    }

    /// `self` goes with the baseline of `changes`.
    pub fn add(mut self, changes: &Changes, order: Order, ignore: &[Selector]) -> Histories {
        self.follow_renamed_scopes(changes);
        let totals = readings::of_build(&changes.after);
        let explained = self.explain(&totals, self.own.entry, changes);
        // Figures from before an edit are not those of the baseline's commit, so a repeat replaces them.
        let was_stale = !changes.before.paths_with(&[ProblemKind::Edited]).is_empty();
        let slot = self.make_slot(&changes.after, order, !explained.is_empty() && !was_stale);
        let since = self.own.entry;
        record(&mut self.totals, totals, slot);
        if !slot.is_repeat && since < slot.entry {
            self.keep(explained, since, slot.entry);
        } else if !slot.is_repeat {
            // In the order of the commits, the baseline is the later build.
            let forward = compare::run(changes.after.clone(), changes.before.clone(), ignore);
            let explained = self.explain(&readings::of_build(&forward.after), slot.entry, &forward);
            self.keep(explained, slot.entry, since);
        }

        let earlier = std::mem::take(&mut self.own);
        let track_of = |routine| earlier.tracks[changes.earlier_body(routine)?];
        let tracks = self.record_routines(&changes.after, track_of, slot);
        let own = Links { tracks, ..follow_findings(&earlier, changes, slot.entry) };

        let builds = [(since, &changes.before), (slot.entry, &changes.after)];
        let of_baseline = (slot.entry < since).then(|| History {
            release: self.newest_release(builds, since),
            own: with_earlier_sightings(earlier, &own, changes),
            ..self.clone()
        });
        let release = self.newest_release(builds, slot.entry);
        Histories { own: History { release, own, ..self }, of_baseline }
    }

    /// A Julia run or a module keeps its series when its file gets another name.
    fn follow_renamed_scopes(&mut self, changes: &Changes) {
        for (index, scope) in changes.after.scopes.iter().enumerate() {
            let Some(earlier) = changes.earlier_scope(index) else { continue };
            if self.totals.iter().all(|series| series.subject != Some(scope.label)) {
                let own = self.totals.iter_mut().filter(|it| it.subject == Some(earlier.label));
                own.for_each(|series| series.subject = Some(scope.label));
            }
        }
    }

    /// The totals that made a step since an entry, each with its reasons.
    fn explain(
        &self,
        totals: &[Taken],
        since: usize,
        changes: &Changes,
    ) -> Vec<(usize, Vec<Reason>)> {
        let explained = self.totals.iter().enumerate().filter_map(|(index, series)| {
            let before = series.at(since)?;
            let after = totals.iter().find(|taken| belongs(taken, series))?.reading;
            let values = Both { before: before.value, after: after.value };
            let reasons = reasons::of(series, values, changes);
            Some((index, reasons.filter(|_| before.basis == after.basis)?))
        });
        explained.collect()
    }

    fn keep(&mut self, explained: Vec<(usize, Vec<Reason>)>, since: usize, at: usize) {
        self.explanations.extend(explained.into_iter().map(|(series, mut reasons)| {
            let more = reasons.len().saturating_sub(REASONS);
            reasons.truncate(REASONS);
            Explanation { series, since, at, reasons, more }
        }));
    }

    /// Takes over what another history says of two builds that this one has with the same readings.
    pub fn adopt_explanations(&mut self, other: &History) {
        let at_own_build = other.explanations.iter().filter(|it| it.at == other.own.entry);
        let adopted = at_own_build.filter_map(|explanation| {
            let theirs = &other.totals[explanation.series];
            let series = (self.totals.iter())
                .position(|it| (it.quantity, it.subject) == (theirs.quantity, theirs.subject))?;
            let own_entry = |entry: usize| {
                let build = &other.entries[entry].build;
                let own = self.entries.iter().rposition(|it| it.build.is_same_as(build))?;
                (self.totals[series].at(own) == theirs.at(entry)).then_some(own)
            };
            let (since, at) = (own_entry(explanation.since)?, own_entry(explanation.at)?);
            let is_known = self
                .explanations
                .iter()
                .any(|it| (it.series, it.since, it.at) == (series, since, at));
            (since < at && !is_known).then(|| Explanation {
                series,
                since,
                at,
                ..explanation.clone()
            })
        });
        let adopted = adopted.collect_vec();
        self.explanations.extend(adopted);
    }

    /// A build that repeats another shares its entry, unless the comparison of the two found a step.
    fn make_slot(&mut self, summary: &Summary, order: Order, has_steps: bool) -> Slot {
        let build = &summary.build;
        let repeated = self.entries.iter().rposition(|entry| entry.build.is_same_as(build));
        let (baseline, builds) = (self.own.entry, self.entries.len());
        let repeated = repeated.filter(|entry| match order {
            Order::Newest => *entry + 1 == builds,
            // A label or an edit says too little to pick out any build but the baseline.
            _ => *entry == baseline || build.commit.is_some() && !build.is_edited(),
        });
        let entry = match (repeated, order) {
            (Some(entry), _) if entry == baseline && has_steps => entry + 1,
            (Some(entry), _) => {
                if build.is_release {
                    self.entries[entry].build = build.clone();
                }
                let is_settled = entry != baseline || entry + 1 < builds;
                return Slot { entry, builds, is_repeat: true, is_settled };
            }
            (None, Order::Before(descendants)) => builds.saturating_sub(descendants),
            (None, _) => builds,
        };
        self.make_room(entry);
        self.entries.insert(entry, Entry::of(summary));
        Slot { entry, builds: builds + 1, is_repeat: false, is_settled: false }
    }

    /// Renumbers the builds from `entry` on.
    fn make_room(&mut self, entry: usize) {
        let series =
            self.totals.iter_mut().chain(self.tracks.iter_mut().flat_map(|it| &mut it.series));
        let Links { entry: own, first_seen, out_of_sight, .. } = &mut self.own;
        let builds = (series.flat_map(|it| &mut it.points).map(|point| &mut point.at))
            .chain(self.explanations.iter_mut().flat_map(|it| [&mut it.since, &mut it.at]))
            .chain(self.release.iter_mut().map(|release| &mut release.entry))
            .chain(first_seen.iter_mut().chain([own]))
            .chain(out_of_sight.iter_mut().map(|(_, build)| build));
        builds.filter(|build| **build >= entry).for_each(|build| *build += 1);
    }

    /// Returns each routine's track. `track_of` gives the one that it had in the baseline.
    fn record_routines(
        &mut self,
        summary: &Summary,
        track_of: impl Fn(usize) -> Option<usize>,
        slot: Slot,
    ) -> Vec<Option<usize>> {
        let mut links = (0..summary.routines.len()).map(track_of).collect_vec();
        let linked: HashSet<usize> = links.iter().flatten().copied().collect();
        let spare = self.tracks.iter().enumerate().filter(|(index, _)| !linked.contains(index));
        let mut spare = spare.map(|(index, track)| (track.key, index)).into_group_map();

        let all = summary.routines.iter().zip(readings::of_routines(summary)).zip(&mut links);
        for ((routine, taken), link) in all {
            if link.is_none() && taken.is_empty() {
                continue;
            }
            let key = readings::key_of(routine);
            let index = link.or_else(|| spare.get_mut(&key)?.pop()).unwrap_or_else(|| {
                self.tracks.push(Track { key, series: Vec::new() });
                self.tracks.len() - 1
            });
            self.tracks[index].key = key;
            record(&mut self.tracks[index].series, taken, slot);
            *link = Some(index);
        }
        for index in spare.into_values().flatten() {
            record(&mut self.tracks[index].series, Vec::new(), slot);
        }
        links
    }

    /// Of the one that is kept already and these builds. The entry `own` is left out.
    fn newest_release(&self, builds: [(usize, &Arc<Summary>); 2], own: usize) -> Option<Release> {
        let releases =
            builds.into_iter().filter(|(entry, _)| self.entries[*entry].build.is_release);
        let releases = releases.map(|(entry, summary)| Release { entry, summary: summary.clone() });
        let all = self.release.clone().into_iter().chain(releases);
        all.filter(|release| release.entry != own).max_by_key(|release| release.entry)
    }
}

impl Entry {
    pub fn of(summary: &Summary) -> Self {
        Entry { build: summary.build.clone(), compilers: summary.compiler_versions() }
    }
}

fn belongs(taken: &Taken, series: &Series) -> bool {
    (taken.quantity, taken.subject) == (series.quantity, series.subject)
}

/// A series without a reading gets a gap.
fn record(all: &mut Vec<Series>, readings: Vec<Taken>, slot: Slot) {
    for taken in &readings {
        if !all.iter().any(|series| belongs(taken, series)) {
            let Taken { quantity, subject, .. } = *taken;
            all.push(Series { quantity, subject, is_rough: false, points: Vec::new() });
        }
    }
    for series in all {
        let taken = readings.iter().find(|taken| belongs(taken, series));
        series.is_rough |= taken.is_some_and(|taken| taken.is_rough);
        let (new, old) = (taken.map(|taken| taken.reading), series.at(slot.entry));
        let reading = match (slot.is_repeat, slot.is_settled) {
            (false, _) => new,
            (true, false) => new.or(old),
            (true, true) => old.or(new),
        };
        series.set(slot.entry, reading, slot.builds);
    }
}

/// The links of the new build, but for its tracks.
fn follow_findings(earlier: &Links, changes: &Changes, entry: usize) -> Links {
    let (before, after) = (&*changes.before, &*changes.after);
    let partners = (0..after.findings.len()).map(|it| changes.earlier_finding(it)).collect_vec();
    let paired: HashSet<usize> = partners.iter().flatten().copied().collect();
    let mut out_of_sight: HashMap<u64, usize> = earlier.out_of_sight.iter().copied().collect();
    for (index, finding) in before.findings.iter().enumerate() {
        if !paired.contains(&index) && !changes.is_fixed(index) {
            out_of_sight.entry(finding.fingerprint(before)).or_insert(earlier.first_seen[index]);
        }
    }
    let first_seen =
        after.findings.iter().zip(partners).enumerate().map(|(index, (finding, partner))| {
            let seen = match partner {
                // It has become worse.
                Some(_) if changes.new.contains_key(&index) => None,
                Some(partner) => Some(earlier.first_seen[partner]),
                None => out_of_sight.remove(&finding.fingerprint(after)),
            };
            seen.map_or(entry, |seen| seen.min(entry))
        });
    let first_seen = first_seen.collect();
    let out_of_sight = out_of_sight.into_iter().sorted().collect();
    Links { entry, tracks: Vec::new(), first_seen, out_of_sight }
}

/// The baseline's links, once an older build has shown that some of its findings were there before.
fn with_earlier_sightings(mut links: Links, older: &Links, changes: &Changes) -> Links {
    for (index, seen) in older.first_seen.iter().enumerate() {
        if let Some(partner) = changes.earlier_finding(index) {
            links.first_seen[partner] = links.first_seen[partner].min(*seen);
        }
    }
    links
}
