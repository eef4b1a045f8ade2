//! How much of the two builds was compared, and what is left out.
//!
//! What this build makes impossible to compare fails the check. What the baseline lacks, and what
//! this build did not compile, is only counted.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use ustr::Ustr;

use super::identity::Pairings;
use super::identity::path_end::path_end;
use super::left_out::{LeftOut, Reason};
use super::lost::Lost;
use super::profiles::Profiles;
use super::revisions;
use super::side::{Both, Side};
use super::visibility::Visibility;
use crate::analyze::rules;
use crate::analyze::summary::{RoutineEntry, Summary};
use crate::config::{Selector, Traits};
use crate::model::{Place, Problem, ProblemKind, RoutineId};

pub struct Coverage {
    /// How many routines the baseline has, and how many of them were compared.
    pub routines: usize,
    pub compared: usize,
    /// Not one routine, module, run or profile was compared.
    pub is_empty: bool,
    /// This release reads some of the build in another way than the baseline's release did.
    pub is_after_upgrade: bool,
    /// Those that fail the check come first.
    pub left_out: Vec<LeftOut>,
}

impl Coverage {
    /// Those that were really not compared. A serial sum is listed beside them only since it has no finding.
    pub fn gaps(&self) -> impl Iterator<Item = &LeftOut> {
        self.left_out.iter().filter(|entry| entry.reason != Reason::SerialSum)
    }

    pub fn serial_sums(&self) -> usize {
        self.left_out.len() - self.gaps().count()
    }
}

/// What a comparison knows when it is asked what it left out.
pub struct Compared<'c> {
    pub builds: Both<&'c Summary>,
    pub pairs: &'c Pairings,
    pub visibility: &'c Visibility<'c>,
    pub lost: &'c [Lost],
    pub ignore: &'c [Selector],
}

/// What a check without a baseline cannot see. None of it fails that check.
pub fn without_baseline(build: &Summary) -> Vec<LeftOut> {
    let files = flawed_files(build, &HashMap::default()).into_iter().map(|(_, file)| file);
    let unoptimized = build
        .routines
        .iter()
        .enumerate()
        .filter(|(_, routine)| routine.is_unoptimized() && !routine.stands_for_a_file());
    let unoptimized = unoptimized.map(|(index, routine)| LeftOut {
        routine: Some(RoutineId(index)),
        ..of_routine(Reason::Unoptimized, build, routine)
    });
    files.chain(unoptimized).collect()
}

impl Compared<'_> {
    /// `findings` are those of this build that the baseline could not have shown.
    pub fn coverage(&self, findings: &[usize], is_after_upgrade: bool) -> Coverage {
        let Both { before, after } = self.builds;
        let code = before.routines.iter().positions(|it| !it.stands_for_a_file()).collect_vec();
        let is_seen = |index: &usize| self.visibility.sees_routine(Side::Before, *index);
        let compared = code.iter().copied().filter(is_seen).count();
        // A log's remarks name no function, so each of its files stands in for one.
        let has_logged_file = before.routines.iter().enumerate().any(|(index, routine)| {
            routine.stands_for_a_file()
                && routine.place.is_some()
                && code.is_empty()
                && is_seen(&index)
        });
        let has_scope = (0..after.scopes.len()).any(|it| self.visibility.compares_scope(it));

        let mut left_out = self.files();
        let in_files: HashSet<Ustr> =
            left_out.iter().filter_map(|it| Some(it.place?.file)).collect();
        left_out.extend(self.losses(&in_files));
        left_out.extend(self.other_routines(&in_files));
        left_out.extend(findings.iter().map(|index| self.finding(*index)));
        for entry in &mut left_out {
            entry.fails &= !self.is_ignored(entry);
        }
        left_out.sort_by_key(|it| (!it.fails, it.reason));
        let has_workload = after
            .workloads
            .iter()
            .any(|later| before.workloads.iter().any(|it| it.is_same_as(later)));
        let has_run = has_workload || Profiles::of(self.builds).is_some();
        let is_empty = compared == 0 && !has_logged_file && !has_scope && !has_run;
        Coverage { routines: code.len(), compared, is_empty, is_after_upgrade, left_out }
    }

    fn is_ignored(&self, entry: &LeftOut) -> bool {
        let rule = if entry.reason.is_loss_of_vectors() { rules::for_lost_vectors() } else { "" };
        let hides = |traits: &Traits| Selector::hides(self.ignore, rule, *traits);
        let own_file = Traits { file: entry.place.map(|it| it.file.as_str()), ..Traits::default() };
        hides(&own_file) || entry.affects.iter().all(hides)
    }

    fn files(&self) -> Vec<LeftOut> {
        let Both { before, after } = self.builds;
        let mut earlier: HashMap<&str, Vec<Traits>> = HashMap::default();
        for routine in &before.routines {
            let source = routine.place.map(|place| place.file);
            for path in [routine.input].into_iter().chain(source) {
                earlier.entry(path.as_str()).or_default().push(before.traits_of_routine(routine));
            }
        }
        let was_damaged: HashSet<&str> =
            before.damaged_inputs().iter().map(|it| path_end(*it, 1)).collect();
        let is_another_release = before.rules != after.rules || before.readers != after.readers;
        let was_unrecorded = before.paths_with(&[ProblemKind::Unrecorded]);
        let formats = formats_by_path(after);
        let is_read_alike = |path: Ustr| {
            formats.get(&path).is_none_or(|format| revisions::is_read_alike(self.builds, *format))
        };
        let files = flawed_files(after, &earlier).into_iter().map(|(path, file)| {
            let fails = match file.reason {
                // Damage that only an upgrade brings to light is no change in the build.
                Reason::Damaged => {
                    let is_old = is_another_release && was_damaged.contains(path_end(path, 1));
                    is_read_alike(path) && !is_old
                }
                Reason::Unrecorded => {
                    earlier.contains_key(path.as_str()) && !was_unrecorded.contains(&path)
                }
                _ => true,
            };
            LeftOut { fails, ..file }
        });
        files.collect()
    }

    fn losses(&self, flawed: &HashSet<Ustr>) -> Vec<LeftOut> {
        let Both { before, after } = self.builds;
        let is_current = |lost: &&Lost| {
            lost.routines.after.is_none_or(|it| !flawed.contains(&after.routines[it].input))
        };
        let losses = self.lost.iter().filter(is_current).map(|lost| {
            let earlier = lost.routines.before.map(|it| &before.routines[it]);
            let traits = Traits {
                routine: Some(lost.name.as_str()),
                file: lost.place.map(|place| place.file.as_str()),
                target: earlier.and_then(|it| it.target).map(|it| it.as_str()),
            };
            LeftOut {
                reason: lost.reason,
                name: Some(lost.name),
                routine: lost.routines.after.map(RoutineId),
                place: lost.place,
                problem: None,
                affects: vec![traits],
                fails: lost.reason != Reason::FewerRecords && !lost.is_library,
            }
        });
        losses.collect()
    }

    /// The routines that were not compared, and that no file or loss accounts for.
    fn other_routines(&self, flawed: &HashSet<Ustr>) -> Vec<LeftOut> {
        let lost: Both<HashSet<usize>> =
            Both::of(|side| self.lost.iter().filter_map(|it| it.routines[side]).collect());
        let mut left_out = Vec::new();
        for side in [Side::Before, Side::After] {
            for (index, routine) in self.builds[side].routines.iter().enumerate() {
                let partner = self.pairs.bodies.partner(side, index);
                let now = if side == Side::After { Some(index) } else { partner };
                let input = match now {
                    Some(now) => Some(self.builds.after.routines[now].input),
                    None => self.visibility.later_input(routine.input).or(Some(routine.input)),
                };
                let source = routine.place.map(|place| place.file).filter(|_| now.is_none());
                let is_explained = lost[side].contains(&index)
                    || input.iter().chain(&source).any(|path| flawed.contains(path));
                if is_explained
                    || routine.stands_for_a_file()
                    || self.visibility.sees_routine(side, index)
                {
                    continue;
                }
                let is_ambiguous = self.visibility.is_ambiguous(side, index);
                let reason = match (side, partner) {
                    (Side::After, _) if is_ambiguous => Reason::Nameless,
                    (Side::Before, _) if is_ambiguous => continue,
                    (Side::After, _) if routine.is_unoptimized() => Reason::Unoptimized,
                    (Side::After, _) => Reason::NotInBaseline,
                    (Side::Before, None) => Reason::NotInThisBuild,
                    // Its partner is listed.
                    (Side::Before, Some(it)) if !self.visibility.sees_routine(Side::After, it) => {
                        continue;
                    }
                    (Side::Before, Some(_)) => Reason::FewerRecords,
                };
                let entry = of_routine(reason, self.builds[side], routine);
                left_out.push(LeftOut { routine: now.map(RoutineId), ..entry });
            }
        }
        left_out
    }

    fn finding(&self, index: usize) -> LeftOut {
        let (build, finding) = (self.builds.after, &self.builds.after.findings[index]);
        LeftOut {
            reason: Reason::NotComparable,
            name: build.holder(finding).map(|routine| routine.name),
            routine: None,
            place: finding.place,
            problem: None,
            affects: vec![build.traits_of(finding)],
            fails: false,
        }
    }
}

fn of_routine(reason: Reason, build: &Summary, routine: &RoutineEntry) -> LeftOut {
    LeftOut {
        reason,
        name: Some(routine.shown_name()),
        routine: None,
        place: routine.place,
        problem: None,
        affects: vec![build.traits_of_routine(routine)],
        fails: false,
    }
}

fn formats_by_path(build: &Summary) -> HashMap<Ustr, Ustr> {
    build.inputs.iter().filter_map(|input| Some((input.path, input.format?))).collect()
}

/// This build's damaged, stale and missing records, each with its path. `earlier` has the
/// baseline's routines, by the paths of their input and their source.
fn flawed_files(
    build: &Summary,
    earlier: &HashMap<&str, Vec<Traits<'static>>>,
) -> Vec<(Ustr, LeftOut)> {
    let formats = formats_by_path(build);
    // A profile, a file of trials or an unreadable folder holds no records.
    let holds_records = |path: Ustr| match formats.get(&path) {
        Some(format) => build.readers.get(*format).is_some(),
        None => earlier.contains_key(path.as_str()) || path_end(path, 1).contains(".opt"),
    };
    let reason = |problem: &Problem| match problem.kind {
        ProblemKind::Damaged if holds_records(problem.path) => Some(Reason::Damaged),
        ProblemKind::Outdated | ProblemKind::Edited => Some(Reason::Stale),
        ProblemKind::Unrecorded => Some(Reason::Unrecorded),
        _ => None,
    };
    let problems = build.problems.iter().filter_map(|it| Some((it, reason(it)?)));
    let by_input = build.routines.iter().into_group_map_by(|routine| routine.input);
    let files = problems.unique_by(|(problem, _)| problem.path).map(|(problem, reason)| {
        let path = problem.path;
        let now = by_input.get(&path).into_iter().flatten().map(|it| build.traits_of_routine(it));
        let before = earlier.get(path.as_str()).into_iter().flatten().copied();
        let mut affects = now.chain(before).filter(|it| it.file.is_some()).collect_vec();
        if affects.is_empty() {
            affects.push(Traits { file: Some(path.as_str()), ..Traits::default() });
        }
        let place = Some(Place { file: path, line: 0, column: 0 });
        let problem = Some(problem.message());
        (path, LeftOut { reason, name: None, routine: None, place, problem, affects, fails: false })
    });
    files.collect()
}
