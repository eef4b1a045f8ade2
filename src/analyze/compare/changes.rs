//! The result of a comparison.

use std::sync::{Arc, OnceLock};

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use ustr::Ustr;

use super::coverage::Coverage;
use super::figures::{Figure, Owner};
use super::identity::Pairings;
use super::left_out::LeftOut;
use super::profiles::Profiles;
use super::recordings::{self, Totals};
use super::runs::{self, CostChange, WorkloadChange, diff};
use super::side::{Both, Side};
use super::vectors::Loss;
use crate::analyze::summary::{FindingEntry, RoutineEntry, ScopeEntry, Summary};
use crate::model::{Amount, Metric, OrderedMap, Phrase, RoutineId};
use crate::support::limits;
use crate::support::text::{clip, counted, thousands, upper_first};

const WORKLOADS_IN_BRIEF: usize = 3;

pub struct Changes {
    pub before: Arc<Summary>,
    pub after: Arc<Summary>,
    /// How the two builds differ in kind, and what kept them from being compared, in sentences.
    pub notices: Vec<String>,
    pub coverage: Coverage,
    /// Those that both builds ran.
    pub workloads: Vec<WorkloadChange>,
    /// By their index in this build's findings. A cause comes just before what it explains.
    pub new: OrderedMap<usize, NewFinding>,
    /// The same for the baseline's, each with the change that fixed it if that is known.
    pub(super) fixed: OrderedMap<usize, Option<Phrase>>,
    /// The findings that only one build has, and that the other could not have shown.
    pub not_compared: Both<Vec<usize>>,
    /// Those that only one recording of a Julia run has, and that the other may have missed by chance.
    pub by_chance: Both<Vec<usize>>,
    /// Those of the baseline's that this build has no usable records for.
    pub unseen: Vec<usize>,
    /// The runs' come first, and then those of the user's routines, the largest change first.
    pub figures: Vec<Figure>,
    /// The routines and runs whose figures are stale, or were read by a revised reader.
    pub(super) not_comparable: HashSet<Owner>,
    pub added: Vec<RoutineId>,
    /// Routines of the baseline whose input was built again without them.
    pub removed: Vec<usize>,
    /// Those that this build has no whole, current and optimized records of. Their findings are not fixed.
    pub absent: Vec<usize>,
    pub(super) pairs: Pairings,
    pub(super) by_owner: OnceLock<HashMap<Owner, OfOwner>>,
}

pub struct NewFinding {
    /// The change since the baseline that brought it about.
    pub cause: Option<Phrase>,
    /// The copies of its loop that lost their vectors.
    pub losses: Vec<Loss>,
    /// `perfsite run` counted its code in both builds, and that did not get costlier.
    pub costs_no_more: bool,
}

/// Indices into the figures, the baseline's findings, and what was left out.
#[derive(Default)]
pub(super) struct OfOwner {
    figures: Vec<usize>,
    fixed: Vec<usize>,
    left_out: Vec<usize>,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.cost_in_brief().is_none()
            && self.new.is_empty()
            && self.fixed.is_empty()
            && self.figures.is_empty()
            && self.added.is_empty()
            && self.removed.is_empty()
            && self.coverage.serial_sums() == 0
    }

    pub fn profiles(&self) -> Option<Profiles<'_>> {
        Profiles::of(Both { before: &self.before, after: &self.after })
    }

    /// The workloads that `perfsite run` measured in both builds.
    pub fn measured(&self) -> impl Iterator<Item = (Ustr, &WorkloadChange)> {
        self.workloads.iter().filter_map(|workload| Some((workload.name?, workload)))
    }

    /// How many of the baseline's workloads have no like in this build, or have lost their counts.
    pub fn workloads_not_compared(&self) -> usize {
        let has_lost_counts = |it: &WorkloadChange| {
            let was_counted = self.before.workloads[it.indices.before].instructions.is_some();
            was_counted && it.instructions.is_none()
        };
        let without_like = self.before.measured().len().saturating_sub(self.measured().count());
        without_like + self.measured().filter(|(_, it)| has_lost_counts(it)).count()
    }

    /// The workloads whose measurement is the baseline's own, and so cannot show a change.
    pub fn measured_only_once(&self) -> impl Iterator<Item = Ustr> {
        let is_one = |Both { before, after }: Both<usize>| {
            self.before.workloads[before].is_same_measurement(&self.after.workloads[after])
        };
        self.measured().filter(move |(_, workload)| is_one(workload.indices)).map(|(name, _)| name)
    }

    /// What two profiles say of the whole run, where no workload says it better.
    pub fn verdict_of_profiles(&self) -> Option<String> {
        self.profiles().filter(|_| self.measured().next().is_none()).map(Profiles::verdict)
    }

    /// The places whose cost changed, one workload after another.
    pub fn costs_by_workload(&self) -> impl Iterator<Item = (&WorkloadChange, &CostChange)> {
        self.workloads.iter().flat_map(|it| it.costs().iter().map(move |cost| (it, cost)))
    }

    /// The places of all workloads whose cost changed, the largest change first.
    pub fn costs(&self) -> Vec<(&WorkloadChange, &CostChange)> {
        let size = |cost: &CostChange| cost.executed.growth().abs();
        self.costs_by_workload().sorted_by(|a, b| size(b.1).total_cmp(&size(a.1))).collect()
    }

    /// `None` if it is the only workload, and needs no name.
    pub fn name_among_several(&self, workload: &WorkloadChange) -> Option<String> {
        let name = workload.name.filter(|_| self.workloads.len() > 1)?;
        Some(clip(&name, limits::NAME_CHARS).into_owned())
    }

    /// A part of a place's machine code, before and after. `None` if a build has not kept it.
    pub fn diff(
        &self,
        workload: &WorkloadChange,
        blocks: &Both<Vec<usize>>,
    ) -> Option<Vec<diff::DiffLine<'_>>> {
        let builds = Both { before: &self.before, after: &self.after };
        let ledgers =
            Both::of(|side| builds[side].workloads[workload.indices[side]].ledger.as_ref());
        diff::of(ledgers.zip()?, blocks)
    }

    /// "29% more instructions". With several workloads, each that changed is named.
    pub fn cost_in_brief(&self) -> Option<String> {
        if self.workloads.is_empty() {
            return self.profiles()?.in_brief();
        }
        let changed = self.workloads.iter().filter_map(|workload| {
            let name = self.name_among_several(workload);
            Some(workload.in_brief()? + &name.map_or(String::new(), |name| format!(" in {name}")))
        });
        changed.take(WORKLOADS_IN_BRIEF).reduce(|all, more| format!("{all}, {more}"))
    }

    /// The routine as it was in the baseline.
    pub fn earlier(&self, id: RoutineId) -> Option<&RoutineEntry> {
        self.pairs.routines.partner(Side::After, id.0).map(|index| &self.before.routines[index])
    }

    /// What a routine of the baseline is now.
    pub fn later(&self, index: usize) -> Option<RoutineId> {
        self.pairs.routines.partner(Side::Before, index).map(RoutineId)
    }

    /// The same, even if it was renamed.
    pub fn later_body(&self, index: usize) -> Option<RoutineId> {
        self.pairs.bodies.partner(Side::Before, index).map(RoutineId)
    }

    /// The reverse of [`Changes::later_body`], by indices into the summaries.
    pub fn earlier_body(&self, index: usize) -> Option<usize> {
        self.pairs.bodies.partner(Side::After, index)
    }

    pub fn earlier_finding(&self, index: usize) -> Option<usize> {
        self.pairs.findings.partner(Side::After, index)
    }

    pub fn earlier_scope(&self, index: usize) -> Option<&ScopeEntry> {
        self.pairs.scopes.partner(Side::After, index).map(|index| &self.before.scopes[index])
    }

    /// For a finding of the baseline.
    pub fn is_fixed(&self, index: usize) -> bool {
        self.fixed.contains_key(&index)
    }

    /// See [`runs::has_identical_code`].
    pub fn has_identical_code(&self, id: RoutineId) -> Option<bool> {
        let builds = Both { before: &*self.before, after: &*self.after };
        runs::has_identical_code(builds, &self.pairs, id.0)
    }

    /// The routines whose machine code is identical, or those whose code is not.
    pub fn with_identical_code(&self, is_identical: bool) -> Vec<RoutineId> {
        let all = (0..self.after.routines.len()).map(RoutineId);
        all.filter(|id| self.has_identical_code(*id) == Some(is_identical)).collect()
    }

    /// `None` if the builds have read the machine code of no routine in common.
    pub fn identical_in_brief(&self) -> Option<String> {
        let [same, other] = [true, false].map(|it| self.with_identical_code(it).len());
        let (all, same) = (same + other, thousands(same as u64));
        (all > 0).then(|| {
            format!(
                "Machine code is identical in {same} of {} whose code both builds read",
                counted(all, "routine")
            )
        })
    }

    pub fn can_compare_figures(&self, owner: Owner) -> bool {
        !self.not_comparable.contains(&owner)
    }

    /// A run's metric in the baseline. `scope` is an index into [`Summary::scopes`].
    pub fn earlier_in_run(&self, scope: usize, metric: Metric) -> Option<Amount> {
        self.earlier_scope(scope)?.metrics.get(metric)
    }

    /// Whether a run's metric is read off the clock, and the machine was busy during a recording.
    pub fn is_distorted_by_load(&self, scope: usize, metric: Metric) -> bool {
        let Some(earlier) = self.pairs.scopes.partner(Side::After, scope) else { return false };
        let before = &self.before.scopes[earlier].metrics;
        let after = &self.after.scopes[scope].metrics;
        after.get(metric).is_some_and(|amount| recordings::is_by_the_clock(metric, amount))
            && Totals(Both { before, after }).was_busy()
    }

    /// Whether both builds saved a method's typed IR, and it changed.
    pub fn has_other_ir(&self, id: RoutineId) -> bool {
        let (now, Some(earlier)) = (&self.after.routines[id.0], self.earlier(id)) else {
            return false;
        };
        // A fix often changes the signature, but chance too may save other specializations.
        let has_both = !now.ir.is_empty() && !earlier.ir.is_empty();
        recordings::has_other_ir(now, earlier).unwrap_or(has_both && !self.is_empty())
    }

    fn of_owner(&self, owner: Owner) -> Option<&OfOwner> {
        let by_owner = self.by_owner.get_or_init(|| {
            let mut by_owner: HashMap<Owner, OfOwner> = HashMap::default();
            for (index, figure) in self.figures.iter().enumerate() {
                by_owner.entry(figure.owner).or_default().figures.push(index);
            }
            for &index in self.fixed.keys() {
                if let Some(id) = self.before.findings[index].routine.and_then(|it| self.later(it))
                {
                    by_owner.entry(Owner::Routine(id)).or_default().fixed.push(index);
                }
            }
            for (index, entry) in self.coverage.left_out.iter().enumerate() {
                if let Some(id) = entry.routine {
                    by_owner.entry(Owner::Routine(id)).or_default().left_out.push(index);
                }
            }
            by_owner
        });
        by_owner.get(&owner)
    }

    pub fn figures_of(&self, owner: Owner) -> impl Iterator<Item = &Figure> {
        let indices = self.of_owner(owner).into_iter().flat_map(|own| &own.figures);
        indices.map(|&index| &self.figures[index])
    }

    pub fn fixed(&self) -> impl Iterator<Item = (&FindingEntry, Option<&Phrase>)> {
        self.fixed.iter().map(|(&index, cause)| (&self.before.findings[index], cause.as_ref()))
    }

    pub fn fixed_in(
        &self,
        id: RoutineId,
    ) -> impl Iterator<Item = (&FindingEntry, Option<&Phrase>)> {
        let indices = self.of_owner(Owner::Routine(id)).into_iter().flat_map(|own| &own.fixed);
        indices.map(|index| (&self.before.findings[*index], self.fixed[index].as_ref()))
    }

    /// Why a routine of this build was not compared.
    pub fn left_out_of(&self, id: RoutineId) -> Option<&LeftOut> {
        Some(&self.coverage.left_out[*self.of_owner(Owner::Routine(id))?.left_out.first()?])
    }

    /// "29% more instructions, 1 new finding, 5 changed figures", or "Only 2 of 9 routines compared: unchanged"
    pub fn headline(&self) -> String {
        let parts = [
            (self.new.len(), "new finding"),
            (self.coverage.serial_sums(), "newly serial sum"),
            (self.fixed.len(), "fixed finding"),
            (self.figures.len(), "changed figure"),
            (self.added.len(), "added routine"),
            (self.removed.len(), "removed routine"),
        ];
        let parts = parts.into_iter().filter(|(count, _)| *count > 0);
        let parts =
            self.cost_in_brief().into_iter().chain(parts.map(|(count, noun)| counted(count, noun)));
        let changed = (!self.is_empty()).then(|| parts.format(", ").to_string());
        let Coverage { routines, compared, is_empty, .. } = &self.coverage;
        let has_gaps = self.coverage.gaps().next().is_some();
        let extent = match changed {
            None if *is_empty => return "Nothing could be compared".to_owned(),
            _ if compared < routines => {
                let compared = thousands(*compared as u64);
                format!("Only {compared} of {} compared", counted(*routines, "routine"))
            }
            _ if *is_empty || has_gaps || self.workloads_not_compared() > 0 => {
                "Partly compared".to_owned()
            }
            None if self.measured().any(|(_, workload)| workload.has_unjudged_time()) => {
                return "No change that can be confirmed".to_owned();
            }
            _ => return changed.map_or("No change".to_owned(), |it| upper_first(&it)),
        };
        format!("{extent}: {}", changed.as_deref().unwrap_or("unchanged"))
    }
}
