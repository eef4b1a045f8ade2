//! What each build could see. A finding that only one build has is new or fixed only if the other
//! would have shown it.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use ustr::Ustr;

use super::identity::Pairings;
use super::identity::path_end::path_end;
use super::lost::Lost;
use super::side::{Both, Side};
use crate::analyze::rules::{self, Requires};
use crate::analyze::summary::{FindingEntry, RoutineEntry, Summary};
use crate::model::dialect::is_of_gccs_link;
use crate::model::{Kind, Metric, ProblemKind, Severity};

/// One figure from each kind of input that may describe a kernel: ptxas's log, AMD's remarks and
/// `kernel-info`.
const OF_AN_INPUT: [Metric; 4] =
    [Metric::Registers, Metric::SpillStoreBytes, Metric::VectorRegisters, Metric::StackVariables];

pub struct Visibility<'c> {
    builds: Both<&'c Summary>,
    pairs: &'c Pairings,
    stale: Both<HashSet<Ustr>>,
    /// The inputs that lack a part, are stale, or describe no optimized code.
    flawed: Both<HashSet<Ustr>>,
    /// This build's inputs that the baseline has no whole counterpart of, although it should.
    unmatched: HashSet<Ustr>,
    /// The baseline's inputs whose counterpart in this build is flawed.
    now_flawed: HashSet<Ustr>,
    targets: Both<HashSet<Option<Ustr>>>,
    has_gcc_lto: Both<bool>,
    /// This build's path for each input of the baseline.
    later_inputs: HashMap<Ustr, Ustr>,
    /// The baseline's routines that this build compiles with less optimization or fewer records.
    lost: HashSet<usize>,
    /// Both builds have nameless functions without a partner, and any two of them may be one.
    pub has_ambiguous_functions: bool,
}

impl<'c> Visibility<'c> {
    pub fn new(builds: Both<&'c Summary>, pairs: &'c Pairings, lost: &[Lost]) -> Self {
        // An edit since then does not make an earlier build's records stale.
        let stale = Both {
            before: builds.before.paths_with(&[ProblemKind::Outdated]),
            after: builds.after.paths_with(&[ProblemKind::Outdated, ProblemKind::Edited]),
        };
        let flawed = Both::of(|side| {
            let mut flawed = builds[side].damaged_inputs();
            flawed.extend(&stale[side]);
            let files = builds[side].routines.iter().filter(|it| it.stands_for_a_file());
            flawed.extend(files.filter(|file| file.is_unoptimized()).map(|file| file.input));
            flawed
        });
        let targets = builds.map(|build| build.routines.iter().map(|it| it.target).collect());
        let unmatched = unmatched_inputs(builds, pairs, &flawed.before);
        let now_flawed =
            paired_inputs(builds, pairs).filter(|pair| flawed.after.contains(&pair.after));
        let now_flawed = now_flawed.map(|pair| pair.before).collect();
        let later_inputs = paired_inputs(builds, pairs).map(|it| (it.before, it.after)).collect();
        let lost = lost.iter().filter_map(|it| it.routines.before).collect();
        let has_lone_nameless = Both::of(|side| {
            pairs.bodies.unpaired(side).any(|index| builds[side].routines[index].is_nameless())
        });
        Visibility {
            builds,
            pairs,
            stale,
            flawed,
            unmatched,
            now_flawed,
            targets,
            has_gcc_lto: builds.map(|it| it.inputs.iter().any(|it| is_of_gccs_link(&it.path))),
            later_inputs,
            lost,
            has_ambiguous_functions: has_lone_nameless.before && has_lone_nameless.after,
        }
    }

    /// What an input of the baseline is called in this build.
    pub fn later_input(&self, input: Ustr) -> Option<Ustr> {
        self.later_inputs.get(&input).copied()
    }

    /// Whether a module or a run of this build is whole, and the baseline has it too.
    pub fn compares_scope(&self, scope: usize) -> bool {
        let earlier = self.pairs.scopes.partner(Side::After, scope);
        earlier.is_some_and(|earlier| self.sees_scope(Side::Before, earlier))
    }

    /// Whether the other build would have shown a finding that only `side` has.
    pub fn can_compare(&self, side: Side, finding: &FindingEntry) -> bool {
        // An error fails a check even without a baseline.
        if side == Side::After && finding.severity == Severity::Error {
            return true;
        }
        let (own, other) = (self.builds[side], self.builds[side.other()]);
        let has_llvm = |build: &Summary| build.compilers.contains(&"LLVM".into());
        let is_on_cpu = own.holder(finding).is_some_and(|routine| routine.target.is_none());
        let lacks_evidence = match rules::comparing(&finding.rule).requires {
            Requires::Nothing => false,
            Requires::LlvmRecords => is_on_cpu && has_llvm(own) && !has_llvm(other),
            Requires::InlinersRefusals => self.has_gcc_lto[side.other()] && !self.has_gcc_lto[side],
            Requires::Profile => other.costs.is_none(),
        };
        let sees = |routine| self.sees_routine(side, routine);
        let sees_holders = match side {
            Side::Before => finding.holders().all(sees),
            Side::After => finding.routine.is_none() || finding.holders().any(sees),
        };
        sees_holders && !lacks_evidence && finding.scope.is_none_or(|it| self.sees_scope(side, it))
    }

    /// Whether both builds have whole, current and optimized records of a routine, or the one that
    /// lacks the routine really does.
    pub fn sees_routine(&self, side: Side, index: usize) -> bool {
        let (routine, other) = (&self.builds[side].routines[index], side.other());
        let is_lost = side == Side::Before && self.lost.contains(&index);
        if self.stale[side].contains(&routine.input) || routine.is_unoptimized() || is_lost {
            return false;
        }
        match self.pairs.bodies.partner(side, index) {
            Some(partner) => {
                let partner = &self.builds[other].routines[partner];
                !self.flawed[other].contains(&partner.input)
                    && !partner.is_unoptimized()
                    && !has_figures_beyond(routine, partner)
            }
            None if self.is_ambiguous(side, index) => false,
            None if let Some(scope) = routine.scope => self.sees_scope(side, scope),
            None if routine.target.is_some() && !self.targets[other].contains(&routine.target) => {
                false
            }
            None if side == Side::After => !self.unmatched.contains(&routine.input),
            None => self.is_rebuilt(routine.input),
        }
    }

    /// Whether it is a nameless function without a partner, which the other build may have too.
    pub fn is_ambiguous(&self, side: Side, index: usize) -> bool {
        self.has_ambiguous_functions
            && self.builds[side].routines[index].is_nameless()
            && self.pairs.bodies.partner(side, index).is_none()
    }

    /// Whether a finding of this build comes only from stale records.
    pub fn is_stale(&self, finding: &FindingEntry) -> bool {
        let routines = &self.builds.after.routines;
        let is_stale = |holder: usize| self.stale.after.contains(&routines[holder].input);
        finding.routine.is_some() && finding.holders().all(is_stale)
    }

    /// This build's routines whose records are stale, here or in the baseline.
    pub fn stale_routines(&self) -> impl Iterator<Item = usize> {
        let is_stale = |side: Side, index: usize| {
            self.stale[side].contains(&self.builds[side].routines[index].input)
        };
        (0..self.builds.after.routines.len()).filter(move |&index| {
            let earlier = self.pairs.routines.partner(Side::After, index);
            is_stale(Side::After, index) || earlier.is_some_and(|it| is_stale(Side::Before, it))
        })
    }

    /// The baseline's routines that this build says nothing sound about.
    pub fn absent(&self) -> Vec<usize> {
        let routines = self.builds.before.routines.iter().enumerate();
        let is_absent = |(index, routine): &(usize, &RoutineEntry)| {
            let was_flawed =
                routine.is_unoptimized() || self.flawed.before.contains(&routine.input);
            let is_still_listed = self.pairs.bodies.partner(Side::Before, *index).is_some();
            let is_unchanged = was_flawed && is_still_listed;
            !is_unchanged
                && !routine.stands_for_a_file()
                && !self.is_ambiguous(Side::Before, *index)
                && !self.sees_routine(Side::Before, *index)
        };
        routines.filter(is_absent).map(|(index, _)| index).collect()
    }

    fn is_rebuilt(&self, input: Ustr) -> bool {
        self.pairs.rebuilt.contains(&input) && !self.now_flawed.contains(&input)
    }

    /// A module or a run that was added beside others of its kind is new code.
    fn sees_scope(&self, side: Side, scope: usize) -> bool {
        let others = &self.builds[side.other()].scopes;
        let kind: Kind = self.builds[side].scopes[scope].kind;
        match self.pairs.scopes.partner(side, scope) {
            Some(partner) => !self.flawed[side.other()].contains(&others[partner].label),
            None => side == Side::After && others.iter().any(|other| other.kind == kind),
        }
    }
}

/// As when the log that had a kernel's figures is missing, or empty after an incremental build.
fn has_figures_beyond(routine: &RoutineEntry, partner: &RoutineEntry) -> bool {
    OF_AN_INPUT
        .into_iter()
        .any(|metric| routine.metrics.has(metric) && !partner.metrics.has(metric))
}

fn paired_inputs(builds: Both<&Summary>, pairs: &Pairings) -> impl Iterator<Item = Both<Ustr>> {
    builds.after.inputs.iter().enumerate().filter_map(move |(index, after)| {
        Some(Both {
            before: builds.before.inputs[pairs.inputs.partner(Side::After, index)?].path,
            after: after.path,
        })
    })
}

fn unmatched_inputs(
    builds: Both<&Summary>,
    pairs: &Pairings,
    flawed: &HashSet<Ustr>,
) -> HashSet<Ustr> {
    let Both { before, after } = builds;
    let ending = |path: &Ustr| path.as_str().rsplit('.').next();
    let of_flawed = paired_inputs(builds, pairs).filter(|pair| flawed.contains(&pair.before));

    // An input without a counterpart is new code, unless the baseline shows that it was there: it
    // lost a file of that kind, compiled that source without records, or called its functions.
    let earlier: HashSet<Ustr> = paired_inputs(builds, pairs).map(|pair| pair.before).collect();
    let lost: BTreeSet<_> =
        before.damaged_inputs().iter().filter(|path| !earlier.contains(path)).map(ending).collect();
    let unrecorded: HashSet<&str> = before
        .paths_with(&[ProblemKind::Unrecorded])
        .iter()
        .map(|source| path_end(*source, 1))
        .collect();
    let called: HashSet<u32> =
        before.routines.iter().flat_map(|it| &it.called).map(|it| it.key).collect();
    let lone: HashSet<Ustr> =
        pairs.inputs.unpaired(Side::After).map(|it| after.inputs[it].path).collect();
    let added = pairs.bodies.unpaired(Side::After).map(|it| &after.routines[it]);
    let were_there = added.filter(|routine| {
        lone.contains(&routine.input)
            && (lost.contains(&ending(&routine.input))
                || routine.place.is_some_and(|place| unrecorded.contains(path_end(place.file, 1)))
                || !routine.library && called.contains(&routine.as_callee().key))
    });
    of_flawed.map(|pair| pair.after).chain(were_there.map(|routine| routine.input)).collect()
}
