//! The results of all stages, which the site and the exports read.

use std::ops::Deref;
use std::sync::Arc;

use foldhash::HashMap;

use super::built::Built;
use super::compare::Changes;
use super::costs::{Costs, HOT_SHARE};
use super::history::{Histories, History};
use super::rank::FIX_FIRST;
use super::spots::Spot;
use super::summary::{Build, Summary};
use super::{FindingView, LoopVerdict, Program, Totals, change_chart, whole_build};
use crate::config::Selector;
use crate::model::{Kind, Phrase, Place, Problem, Routine, RoutineId, Tree, Trials, Workload};

/// Nothing changes it, so pages render in parallel without locks.
pub struct Report {
    pub program: Program,
    pub built: Built,
    /// By routine, the built loops that are written in it and were compiled into its callers.
    pub(super) inlined_loops: HashMap<RoutineId, Vec<usize>>,
    /// What `--profile` or a snapshot gave, even if it is of another program. See [`Report::costs`].
    pub profile: Option<Costs>,
    /// The costliest first. Empty without a profile of this build.
    pub spots: Vec<Spot>,
    /// In rank order.
    pub findings: Vec<FindingView>,
    /// What became of each source loop.
    pub verdicts: Vec<LoopVerdict>,
    pub totals: Totals,
    /// The best first.
    pub trials: Trials,
    /// Its first findings are those above, in the same order.
    pub summary: Arc<Summary>,
    /// Against the baseline, if there is one.
    pub changes: Option<Changes>,
    /// `None` if no other build is known.
    pub histories: Option<Histories>,
    /// Against the last release, unless that is the baseline.
    pub since_release: Option<Changes>,
    /// It was made from a site's summary, so it has no remarks, sources, profile or charts.
    pub is_published: bool,
    /// The config's `[[perfsite.ignore]]`.
    pub ignore: Vec<Selector>,
    /// This build's, and then those of a baseline that was read from its records.
    pub problems: Vec<Problem>,
}

impl Deref for Report {
    type Target = Program;

    fn deref(&self) -> &Program {
        &self.program
    }
}

impl Report {
    /// The routine that a finding is shown in, if it is in one.
    pub fn holder(&self, finding: &FindingView) -> Option<&Routine> {
        finding.routine.map(|id| self.routine(id))
    }

    /// `None` unless it has more builds than this one.
    pub fn history(&self) -> Option<&History> {
        self.histories.as_ref().map(|it| &it.own).filter(|history| history.entries.len() > 1)
    }

    /// "Built from v1.2 (1a2b3c4); the baseline is 5d6e7f8". `None` if neither has a name.
    pub fn builds_in_words(&self) -> Option<String> {
        let (build, baseline) =
            (&self.summary.build, self.changes.as_ref().map(|it| &it.before.build));
        let ending =
            baseline.map_or(String::new(), |baseline| format!("; the baseline is {baseline}"));
        (build.is_named() || baseline.is_some_and(Build::is_named))
            .then(|| format!("Built from {build}{ending}"))
    }

    /// The first build without uncommitted changes that had a finding, or else this one. The commit under
    /// such changes may not have it.
    pub fn first_seen(&self, finding: &FindingView) -> &Build {
        let first = self.history().and_then(|history| {
            let since =
                history.entries.get(history.own.first_seen[finding.rank]..=history.own.entry)?;
            since.iter().map(|entry| &entry.build).find(|build| !build.is_edited())
        });
        first.unwrap_or(&self.summary.build)
    }

    /// The profile, unless it is of another program.
    pub fn costs(&self) -> Option<&Costs> {
        self.profile.as_ref().filter(|costs| costs.matches_any())
    }

    pub fn workloads(&self) -> &[Workload] {
        self.profile.as_ref().map_or(&[], |costs| &costs.workloads)
    }

    /// The spots that the overview and the terminal lead with.
    pub fn leading_spots(&self) -> &[Spot] {
        const MOST: usize = 10;
        let hot = self.spots.iter().take(MOST).take_while(|spot| spot.share >= HOT_SHARE).count();
        &self.spots[..hot.max(1).min(self.spots.len())]
    }

    pub fn inlined_loops_of(&self, routine: RoutineId) -> &[usize] {
        self.inlined_loops.get(&routine).map_or(&[], Vec::as_slice)
    }

    /// The spots in some routines' code, and the loops that were inlined from them.
    pub fn spots_of(&self, routines: &[RoutineId]) -> impl Iterator<Item = &Spot> {
        self.spots.iter().filter(move |spot| {
            let is_inlined =
                |id| spot.built_loop.is_some_and(|it| self.inlined_loops_of(id).contains(&it));
            routines.iter().any(|id| spot.routines.contains(id) || is_inlined(*id))
        })
    }

    /// What the compiler said of the very copy of a loop that ran.
    pub fn verdict_at(&self, spot: &Spot) -> Option<&Phrase> {
        Some(&self.built.loops[spot.built_loop?].verdict.as_ref()?.words)
    }

    /// The findings that are about a spot's own code and worth fixing, in rank order.
    pub fn findings_at(&self, spot: &Spot) -> impl Iterator<Item = &FindingView> {
        let worth_fixing =
            self.findings.iter().filter(|it| it.is_worth_fixing && it.part_of.is_none());
        worth_fixing.filter(move |finding| {
            let is_on = |line: Place| finding.place.is_some_and(|place| place.is_on_line_of(line));
            let holds = |id| spot.routines.contains(id);
            let is_in_its_routine = finding.routine.iter().chain(&finding.also_in).any(holds);
            // The line of an inner loop also has the code that prepares it, which is the outer one's.
            let is_of_other_loop =
                self.spots.iter().any(|it| it.built_loop.is_some() && it.place.is_some_and(is_on));
            let is_within = spot.lines.iter().any(|(line, _)| is_on(*line)) && !is_of_other_loop;
            is_in_its_routine
                && (spot.place.is_some_and(is_on) || is_within && finding.source_loop.is_none())
        })
    }

    /// The lines that have samples, a loop of machine code, a spot or one of its callers.
    pub fn measured_places(&self) -> impl Iterator<Item = Place> {
        let sampled = self.profile.iter().flat_map(|profile| profile.lines.keys());
        let sampled = sampled.map(|&(file, line)| Place { file, line, column: 0 });
        let of_loops = self.built.loops.iter().map(|built| built.place);
        sampled.chain(of_loops).chain(self.spots.iter().flat_map(Spot::places))
    }

    /// The findings that the overview leads with. A profile may leave few of them, or none.
    pub fn fix_first(&self) -> &[FindingView] {
        let may_lead = |finding: &&FindingView| {
            finding.part_of.is_none() && (self.costs().is_none() || finding.is_worth_fixing)
        };
        &self.findings[..self.findings.iter().take(FIX_FIRST).take_while(may_lead).count()]
    }

    /// The warnings that the profile cannot weigh, in rank order. Empty without a profile.
    pub fn beyond_the_profile(&self) -> impl Iterator<Item = &FindingView> {
        let findings = if self.costs().is_some() { &self.findings[..] } else { &[] };
        findings.iter().filter(|finding| {
            let is_weighed = self.holder(finding).is_some_and(|routine| {
                routine.is_on_cpu() || routine.kind() == Kind::Wasm && finding.share.is_some()
            });
            !finding.severity.is_note() && finding.part_of.is_none() && !is_weighed
        })
    }

    /// Whether any input held a record.
    pub fn is_empty(&self) -> bool {
        self.routines.is_empty()
            && self.modules.is_empty()
            && self.runs.is_empty()
            && self.trials.is_empty()
            && self.workloads().is_empty()
            && self.gpu_time.rows.is_empty()
    }

    /// The whole build by folder and file, once for each weight that it has.
    pub fn whole_build(&self, title: &str) -> Vec<(String, Tree)> {
        whole_build::trees(self, title)
    }

    /// The changes since the baseline, each tree with the label of the button that switches to it.
    pub fn change_charts(&self) -> Vec<(String, Tree)> {
        self.changes.as_ref().map_or(Vec::new(), |changes| change_chart::trees(changes, self))
    }
}
