//! Whether a build passes: its budgets, and its findings against the baseline.

use anyhow::{Result, bail};
use itertools::Itertools;

use super::Report;
use super::budget::{Breach, Checker, Verdict};
use super::compare::{Figure, FindingEntry, Owner, Summary};
use super::source_text::ACCEPTING;
use crate::config::{Budget, Selector, Traits};
use crate::model::{Finding, Phrase, ProblemKind, Severity};
use crate::support::text::counted;

/// Everything here is narrowed to the routines and files in focus.
pub struct Check<'c> {
    pub report: &'c Report,
    pub summary: &'c Summary,
    pub budgets: Vec<Verdict<'c>>,
    /// The ranks of all findings.
    pub ranks: Vec<usize>,
    /// The ranks of those that fail the check.
    pub failing: Vec<usize>,
    /// The ranks of others worth listing: all in a narrowed check, else the new ones.
    pub others: Vec<usize>,
    pub fixed: Vec<(&'c FindingEntry, Option<&'c Phrase>)>,
    pub figures: Vec<&'c Figure>,
}

impl<'c> Check<'c> {
    pub fn run(
        report: &'c Report,
        summary: &'c Summary,
        budgets: &'c [Budget],
        focus: &Selector,
    ) -> Result<Self> {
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
        if ranks.is_empty()
            && !summary.routines.iter().any(|routine| takes(summary.traits_of_routine(routine)))
            && !summary.scopes.iter().any(|scope| takes_file(&scope.label))
        {
            bail!(
                "no routine matches {}; `perfsite export` lists the names and files",
                focus.describe()
            );
        }

        let changes = report.changes.as_ref();
        let fails = |finding: &Finding| match changes {
            Some(_) => finding.is_regression(),
            None => finding.severity == Severity::Error,
        };
        let candidates = match changes {
            Some(changes) if focus.is_open() => changes.new.clone(),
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
        let checker = Checker { report, summary, focus };
        Ok(Check {
            report,
            summary,
            budgets: budgets.iter().filter_map(|budget| checker.check(budget)).collect(),
            ranks,
            failing,
            others,
            fixed: fixed.collect(),
            figures: figures.collect(),
        })
    }

    /// Each with its budget's line in the config.
    pub fn breaches(&self) -> impl Iterator<Item = (usize, &Breach)> {
        self.budgets.iter().flat_map(|verdict| {
            verdict.breaches.iter().map(|breach| (verdict.budget.selector.line, breach))
        })
    }

    /// What limits the check, in sentences.
    pub fn caveats(&self) -> Vec<String> {
        let changes = self.report.changes.as_ref();
        let absent = changes.map(|changes| changes.absent.len()).filter(|&count| count > 0);
        let absent = absent.map(|count| {
            format!("Not in this build, and so not compared: {}.", counted(count, "routine"))
        });
        let problems = |kinds: &[ProblemKind], effect: &str, noun: &str| {
            let problems = self.report.own_problems().iter().filter(|it| kinds.contains(&it.kind));
            let paths = problems.map(|problem| problem.path).unique().collect_vec();
            let count = counted(paths.len(), noun);
            paths.first().map(|first| format!("{effect}: {count}, starting with {first}."))
        };
        let flaws = [
            problems(&[ProblemKind::Damaged], "Findings may be missing", "damaged input"),
            problems(
                &[ProblemKind::Outdated, ProblemKind::Edited],
                "Not checked",
                "stale record file",
            ),
            problems(
                &[ProblemKind::Unrecorded],
                "Compiled without records, and so not checked",
                "source",
            ),
        ];
        flaws
            .into_iter()
            .flatten()
            .chain(absent)
            .chain(changes.into_iter().flat_map(|changes| changes.notices.clone()))
            .collect()
    }

    /// The comment that would accept the first finding that fails and has a line.
    pub fn way_to_accept(&self) -> Option<String> {
        let mut failing = self.failing.iter().map(|&rank| &self.report.findings[rank]);
        failing.find(|it| it.place.is_some()).map(|it| format!("{ACCEPTING} {}", it.rule))
    }

    /// What the profiles say of the whole run, where they are exact.
    pub fn whole_run(&self) -> Option<String> {
        self.report.changes.as_ref()?.profiles()?.verdict()
    }

    pub fn passed(&self) -> bool {
        self.failing.is_empty() && self.breaches().next().is_none()
    }

    /// What the failing findings are called.
    pub fn failing_noun(&self) -> &'static str {
        if self.report.changes.is_some() { "new finding" } else { "error" }
    }

    /// "Failed: 1 new finding, 2 of 3 budgets broken"
    pub fn headline(&self) -> String {
        let broken = self.budgets.iter().filter(|verdict| !verdict.breaches.is_empty()).count();
        let findings = match (self.failing.len(), &self.report.changes) {
            (0, Some(_)) => "no new warnings".to_owned(),
            (0, None) => "no errors".to_owned(),
            (count, _) => counted(count, self.failing_noun()),
        };
        let budgets = match (broken, self.budgets.len()) {
            (_, 0) => None,
            (0, all) => Some(format!("{} met", counted(all, "budget"))),
            (_, all) => Some(format!("{broken} of {} broken", counted(all, "budget"))),
        };
        let fixed = (!self.fixed.is_empty()).then(|| format!("{} fixed", self.fixed.len()));
        let verdict = if self.passed() { "Passed" } else { "Failed" };
        format!("{verdict}: {}", [findings].into_iter().chain(budgets).chain(fixed).join(", "))
    }
}
