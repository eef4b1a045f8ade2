//! Whether a build passes: its budgets, and its findings against the baseline.

use anyhow::{Result, bail};
use itertools::Itertools;

use super::budget::{Breach, Checker, USUAL_GROWTH_PERCENT, Verdict};
use super::compare::left_out::{self, LeftOut, Reason};
use super::compare::runs::{CostChange, WorkloadChange};
use super::compare::{self, Changes, Figure, Owner};
use super::summary::{FindingEntry, Summary};
use super::{FindingView, Report};
use crate::config::{Selector, Settings, Traits};
use crate::model::{Phrase, Severity};
use crate::source::ACCEPTING;
use crate::support::text::counted;

const KEEP_THE_BASELINE: &str =
    "To check a change, measure it with `perfsite run -o FOLDER`, which keeps the earlier site";

/// Everything here is narrowed to the routines and files in focus.
pub struct Check<'c> {
    pub report: &'c Report,
    pub summary: &'c Summary,
    pub budgets: Vec<Verdict<'c>>,
    /// The workloads whose instructions grew too much, where no budget sets a limit.
    pub growths: Vec<Breach>,
    /// The places whose cost changed, the largest change first.
    pub costs: Vec<(&'c WorkloadChange, &'c CostChange)>,
    /// The ranks of all findings.
    pub ranks: Vec<usize>,
    /// The ranks of those that fail the check.
    pub failing: Vec<usize>,
    /// The ranks of others worth listing: all in a narrowed check, else the new ones.
    pub others: Vec<usize>,
    pub fixed: Vec<(&'c FindingEntry, Option<&'c Phrase>)>,
    pub figures: Vec<&'c Figure>,
    /// What could not be checked. Those that fail the check come first.
    pub left_out: Vec<LeftOut>,
}

impl<'c> Check<'c> {
    pub fn run(report: &'c Report, settings: &'c Settings, focus: &Selector) -> Result<Self> {
        refuse_a_replaced_baseline(report, settings)?;
        let summary = &*report.summary;
        let takes = |traits: Traits| focus.takes(traits);
        let is_in_focus = |rank: &usize| {
            // A function that was inlined everywhere is no routine, but titles name it.
            let finding = &summary.findings[*rank];
            let mut named = finding.title.names().take(1);
            summary.selects(finding, &takes, &report.ignore)
                || named.any(|name| {
                    takes(Traits { routine: Some(&name), ..summary.traits_of(finding) })
                })
        };
        let ranks = (0..report.findings.len()).filter(is_in_focus).collect_vec();
        let takes_file = |file: &str| takes(Traits { file: Some(file), ..Traits::default() });
        let mut left_out = match &report.changes {
            Some(changes) => changes.coverage.left_out.clone(),
            None => compare::without_baseline(summary),
        };
        left_out.retain(|entry| entry.affects.iter().any(|traits| takes(*traits)));
        let checks_a_run = focus.is_open() && !summary.workloads.is_empty();
        if ranks.is_empty()
            && !checks_a_run
            && !left_out.iter().any(|entry| entry.fails)
            && !summary.routines.iter().any(|routine| takes(summary.traits_of_routine(routine)))
            && !summary.scopes.iter().any(|scope| takes_file(&scope.label))
        {
            bail!(
                "no routine matches {}; `perfsite export` lists the names and files",
                focus.describe()
            );
        }

        let changes = report.changes.as_ref();
        let fails = |finding: &FindingView| match changes {
            Some(_) => finding.is_regression(),
            None => finding.severity == Severity::Error,
        };
        let candidates = match changes {
            Some(changes) if focus.is_open() => changes.new.keys().copied().collect(),
            _ => ranks.clone(),
        };
        let (failing, mut others): (Vec<_>, Vec<_>) =
            candidates.into_iter().partition(|&rank| fails(&report.findings[rank]));
        if changes.is_none() && focus.is_open() {
            others.clear();
        }
        let fixed = changes.into_iter().flat_map(|changes| {
            changes
                .fixed()
                .filter(|(finding, _)| changes.before.selects(finding, &takes, &report.ignore))
        });
        let figures =
            changes.into_iter().flat_map(|changes| &changes.figures).filter(|figure| match figure
                .owner
            {
                Owner::Routine(id) => takes(summary.traits_of_routine(&summary.routines[id.0])),
                Owner::Run(index) => takes_file(&report.runs[index].path),
                Owner::Profile => focus.is_open(),
            });
        let checker = Checker { report, summary, focus, project: &settings.project };
        let costs = changes.into_iter().flat_map(|changes| changes.costs());
        let costs = costs.filter(|(_, cost)| checker.is_in_focus(cost));
        Ok(Check {
            report,
            summary,
            budgets: settings.budgets.iter().filter_map(|budget| checker.check(budget)).collect(),
            growths: checker.check_growth(&settings.budgets),
            costs: costs.collect(),
            ranks,
            failing,
            others,
            fixed: fixed.collect(),
            figures: figures.collect(),
            left_out,
        })
    }

    /// Each with its budget's line in the config.
    pub fn breaches(&self) -> impl Iterator<Item = (usize, &Breach)> {
        self.budgets.iter().flat_map(|verdict| {
            verdict.breaches.iter().map(|breach| (verdict.budget.selector.line, breach))
        })
    }

    /// What fails the check because it could not be compared.
    pub fn failing_left_out(&self) -> impl Iterator<Item = &LeftOut> {
        self.left_out.iter().filter(|entry| entry.fails)
    }

    /// Whether the check fails because nothing was compared, where no file or routine says why.
    pub fn fails_for_nothing_compared(&self) -> bool {
        let coverage = self.report.changes.as_ref().map(|changes| &changes.coverage);
        coverage.is_some_and(|it| it.is_empty && !it.is_after_upgrade)
            && self.failing_left_out().next().is_none()
    }

    /// What limits the check without failing it, in sentences.
    pub fn caveats(&self) -> Vec<String> {
        // The notices of the comparison say why findings were left out.
        let counted_only =
            self.left_out.iter().filter(|it| !it.fails && it.reason != Reason::NotComparable);
        let by_reason = counted_only.into_group_map_by(|entry| entry.reason);
        let left_out = by_reason.into_iter().sorted_by_key(|(reason, _)| *reason);
        let left_out = left_out.filter_map(|(_, entries)| {
            let first = entries.first()?;
            let example = first.name.or(first.place.map(|place| place.file))?;
            Some(format!("Left out: {}, starting with {example}.", left_out::tally(entries)?))
        });
        let notices = self.report.changes.iter().flat_map(|changes| changes.notices.clone());
        let repeated = self.report.changes.iter().flat_map(|it| it.measured_only_once());
        let repeated = repeated.map(|name| {
            format!("The baseline has this very measurement of `{name}`, so no change in its cost can show. {KEEP_THE_BASELINE}.")
        });
        left_out.chain(notices).chain(repeated).collect()
    }

    /// How to accept a loss of optimization that is meant, if one fails the check.
    pub fn way_to_accept_a_loss(&self) -> Option<&'static str> {
        let mut reasons = self.failing_left_out().map(|entry| entry.reason);
        let has_loss = reasons.any(|it| it == Reason::LostOptimization || it.is_loss_of_vectors());
        has_loss.then_some(left_out::WAY_TO_ACCEPT)
    }

    /// The comment that would accept the first finding that fails and has a line.
    pub fn way_to_accept(&self) -> Option<String> {
        let mut failing = self.failing.iter().map(|&rank| &self.report.findings[rank]);
        failing.find(|it| it.place.is_some()).map(|it| format!("{ACCEPTING} {}", it.rule))
    }

    /// The budget that would accept the growth of a workload, if one fails the check.
    pub fn way_to_accept_growth(&self) -> Option<Phrase> {
        let way = Phrase::new("To allow more growth, add a ").code("[[perfsite.budget]]");
        let way = way.words(" with ").code("metric = \"run_events\"");
        (!self.growths.is_empty()).then(|| way.words(" and a ").code("max-growth").words("."))
    }

    pub fn passed(&self) -> bool {
        self.failing.is_empty()
            && self.growths.is_empty()
            && self.breaches().next().is_none()
            && self.failing_left_out().next().is_none()
            && !self.fails_for_nothing_compared()
    }

    /// What the failing findings are called.
    pub fn failing_noun(&self) -> &'static str {
        if self.report.changes.is_some() { "new finding" } else { "error" }
    }

    /// "Failed: 1 new finding, 2 of 3 budgets broken; left out: 2 routines not in this build"
    pub fn headline(&self) -> String {
        let broken = self.budgets.iter().filter(|verdict| !verdict.breaches.is_empty()).count();
        let is_nothing_compared =
            self.report.changes.as_ref().is_some_and(|it| it.coverage.is_empty);
        let losses = left_out::tally(self.failing_left_out());
        let others = self.others.iter().map(|rank| &self.report.findings[*rank]);
        let excused = others.filter(|finding| finding.is_serious_news()).count();
        let cost = self.report.changes.as_ref().and_then(|changes| changes.cost_in_brief());
        let cost = match self.growths.is_empty() {
            true => cost,
            false => cost.map(|cost| format!("{cost} (the limit is {USUAL_GROWTH_PERCENT}%)")),
        };
        let findings = match (self.failing.len(), &self.report.changes) {
            (0, Some(_)) if losses.is_some() => None,
            (0, Some(_)) if is_nothing_compared => Some("nothing could be compared".to_owned()),
            (0, Some(_)) if excused > 0 => {
                Some(format!("{} in code that got no costlier", counted(excused, "new finding")))
            }
            (0, Some(_)) => Some("no new warnings".to_owned()),
            (0, None) => Some("no errors".to_owned()),
            (count, _) => Some(counted(count, self.failing_noun())),
        };
        let unchecked_budgets = self.budgets.iter().filter(|it| it.is_growth_unchecked).count();
        let budgets = match (broken, self.budgets.len() - unchecked_budgets) {
            (_, 0) => None,
            (0, all) => Some(format!("{} met", counted(all, "budget"))),
            (_, all) => Some(format!("{broken} of {} broken", counted(all, "budget"))),
        };
        let fixed = (!self.fixed.is_empty()).then(|| format!("{} fixed", self.fixed.len()));
        let verdict = if self.passed() { "Passed" } else { "Failed" };
        let outcome = [cost, findings, losses, budgets, fixed].into_iter().flatten().join(", ");
        let code = left_out::tally(self.left_out.iter().filter(|entry| !entry.fails));
        let unjudged = |it: &Changes| it.workloads_not_compared() + it.measured_only_once().count();
        let unjudged = self.report.changes.as_ref().map_or(0, unjudged);
        let costs =
            (unjudged > 0).then(|| format!("the cost of {}", counted(unjudged, "workload")));
        let growth = (unchecked_budgets > 0)
            .then(|| format!("the growth in {}", counted(unchecked_budgets, "budget")));
        let left_out = [costs, growth, code].into_iter().flatten();
        match left_out.reduce(|first, second| format!("{first}, {second}")) {
            Some(left_out) => format!("{verdict}: {outcome}; left out: {left_out}"),
            None => format!("{verdict}: {outcome}"),
        }
    }
}

/// `run --baseline site` replaces the site that it compares with. A check against that site would then
/// hold the build against itself, and pass whatever the run found.
fn refuse_a_replaced_baseline(report: &Report, settings: &Settings) -> Result<()> {
    let is_own_site = settings.baseline.as_ref().is_some_and(|it| it.starts_with(&settings.out));
    let had_a_baseline = report.history().is_some_and(|history| history.own.entry > 0);
    let is_this_run = report.changes.iter().any(|changes| {
        let repeated = changes.measured_only_once().count();
        repeated > 0 && repeated == changes.measured().count()
    });
    if is_own_site && had_a_baseline && is_this_run {
        bail!(
            "the baseline is this run's own site, whose Changes page has the comparison with the earlier build. {KEEP_THE_BASELINE}"
        );
    }
    Ok(())
}
