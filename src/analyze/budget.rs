//! Holds a build to one `[[perfsite.budget]]`. What cannot be checked fails.

use itertools::Itertools;
use ustr::Ustr;

use super::Report;
use super::compare::{self, FindingEntry, Owner, Summary};
use crate::config::{Budget, Growth, Selector, Traits};
use crate::model::{Amount, Kind, Metric, Phrase, Place, RoutineId, Span};
use crate::support::text::{compact, counted};

pub struct Verdict<'b> {
    pub budget: &'b Budget,
    /// Empty if the budget holds.
    pub breaches: Vec<Breach>,
}

pub struct Breach {
    pub routine: Option<RoutineId>,
    pub place: Option<Place>,
    pub message: Phrase,
}

/// One number that a budget limits.
struct Reading {
    routine: Option<RoutineId>,
    place: Option<Place>,
    subject: Phrase,
    now: Option<Amount>,
    /// The same as `now` where an upgrade of perfsite may have changed the figure.
    before: Option<Amount>,
}

pub struct Checker<'c> {
    pub report: &'c Report,
    pub summary: &'c Summary,
    /// From `--routine` and `--file`.
    pub focus: &'c Selector,
}

impl Checker<'_> {
    /// `None` if the budget is about nothing in focus.
    pub fn check<'b>(&self, budget: &'b Budget) -> Option<Verdict<'b>> {
        let takes = |traits: Traits| budget.selector.takes(traits) && self.focus.takes(traits);
        let routines = self
            .summary
            .routines
            .iter()
            .positions(|routine| takes(self.summary.traits_of_routine(routine)));
        let routines = routines.map(RoutineId).collect_vec();
        let readings = match &budget.metric {
            Some(name) => {
                let metric = Metric::named(name);
                match metric {
                    Metric::RunEvents if self.focus.is_open() => vec![self.in_whole_run()],
                    Metric::RunEvents => return None,
                    _ => self
                        .in_runs(metric, &takes)
                        .unwrap_or_else(|| self.in_routines(metric, &routines)),
                }
            }
            None => self.count(budget, &routines, &takes),
        };
        if readings.is_empty() && routines.is_empty() && !self.focus.is_open() {
            return None;
        }
        let whole = |message: Phrase| vec![Breach { routine: None, place: None, message }];
        let subject = || Phrase::default().code(budget.subject());
        let breaches = if readings.is_empty() && routines.is_empty() {
            whole(Phrase::new(format!(
                "No routine matches {}; correct the selectors, or remove the budget",
                budget.selector.describe()
            )))
        } else if readings.is_empty() {
            let names = routines
                .iter()
                .flat_map(|id| self.report.routine(*id).metrics.iter())
                .map(|(metric, _)| Ustr::from(metric.name()));
            let nearest = names
                .unique()
                .sorted_by_key(|name| strsim::damerau_levenshtein(name, budget.subject()));
            let message =
                subject().words(format!(" was not measured for {}", budget.selector.describe()));
            whole(match nearest.map(Span::Code).collect_vec() {
                names if names.is_empty() => message.words(", and neither was any other metric"),
                names => message.words(", which has ").list(names),
            })
        } else {
            let mut breaches =
                readings.iter().flat_map(|reading| reading.breaches(budget)).collect_vec();
            if budget.max_growth.is_some()
                && readings.iter().all(|reading| reading.before.is_none())
            {
                breaches.extend(whole(subject().words(match self.report.changes {
                    None => " has a max-growth and nothing to compare with; name a baseline with --baseline",
                    Some(_) => " has a max-growth, and was not measured in the baseline",
                })));
            }
            let obstacle =
                self.without_input(budget, &takes).or_else(|| self.unsound(budget, &routines));
            breaches.extend(obstacle.into_iter().flat_map(whole));
            breaches
        };
        Some(Verdict { budget, breaches })
    }

    /// A count of findings says nothing while the input of some that the baseline had is missing.
    fn without_input(&self, budget: &Budget, takes: &dyn Fn(Traits) -> bool) -> Option<Phrase> {
        let changes = self.report.changes.as_ref().filter(|_| budget.metric.is_none())?;
        let unseen = changes.unseen.iter().map(|&index| &changes.before.findings[index]);
        let unseen = unseen.filter(|finding| {
            budget.selector.takes_rule(&finding.rule)
                && changes.before.selects(finding, takes, &self.report.ignore)
        });
        let count = unseen.count();
        (count > 0).then(|| {
            Phrase::default().code(budget.subject()).words(format!(
                " cannot be checked, since the input for {} of the baseline is not in this build; build again from clean, with optimization",
                counted(count, "finding")
            ))
        })
    }

    /// Stale records say nothing of this build, and no rule finds anything in unoptimized code.
    fn unsound(&self, budget: &Budget, routines: &[RoutineId]) -> Option<Phrase> {
        let Summary { outdated, edited, .. } = self.summary;
        let mut routines = routines.iter().map(|id| &self.summary.routines[id.0]);
        let mut inputs = routines.clone().map(|routine| routine.input);
        let reason = match inputs.find(|it| outdated.contains(it) || edited.contains(it)) {
            Some(input) => format!("{input} is stale; build again from clean"),
            None if budget.metric.is_none()
                && routines.len() > 0
                && routines.all(|it| it.is_unoptimized) =>
            {
                "its code was not optimized; build with -O2".to_owned()
            }
            None => return None,
        };
        Some(
            Phrase::default()
                .code(budget.subject())
                .words(format!(" cannot be checked, since {reason}")),
        )
    }

    fn in_whole_run(&self) -> Reading {
        let counted = self.summary.ran.as_ref().filter(|ran| ran.is_exact());
        let earlier = self.report.changes.as_ref().and_then(|it| it.profiles()?.whole_run());
        Reading {
            routine: None,
            place: None,
            subject: Phrase::default()
                .code(Metric::RunEvents.name())
                .words(" of a callgrind profile"),
            now: counted.map(|ran| Metric::RunEvents.exact(ran.total as u64)),
            before: earlier.map(|figure| figure.before),
        }
    }

    /// `None` unless the metric is a run's.
    fn in_runs(&self, metric: Metric, takes: &dyn Fn(Traits) -> bool) -> Option<Vec<Reading>> {
        let runs = self.summary.scopes.iter().enumerate().filter(|(_, scope)| {
            scope.kind == Kind::Method
                && takes(Traits { file: Some(&scope.label), ..Traits::default() })
        });
        let readings = runs.map(|(index, run)| Reading {
            routine: None,
            place: None,
            subject: Phrase::default().code(metric.name()).words(" of ").code(run.label),
            now: run.metrics.get(metric),
            before: self.report.changes.as_ref().and_then(|changes| {
                let owner = Owner::Run(index - self.report.modules.len());
                if changes.can_compare_figures(owner) {
                    changes.earlier_in_run(index, metric)
                } else {
                    run.metrics.get(metric)
                }
            }),
        });
        Some(readings.collect_vec())
            .filter(|readings| readings.iter().any(|reading| reading.now.is_some()))
    }

    fn in_routines(&self, metric: Metric, routines: &[RoutineId]) -> Vec<Reading> {
        let routines = routines.iter().map(|id| (*id, self.report.routine(*id)));
        let measured = routines.clone().filter(|(_, routine)| routine.metrics.has(metric));
        let peers =
            measured.map(|(_, routine)| (routine.kind(), routine.target())).unique().collect_vec();
        // Kernels of one target all have the same figures. Other routines may rightly lack one:
        // a function that was inlined everywhere, or a method that never boxed.
        let expected = routines.filter(|(_, routine)| {
            routine.metrics.has(metric)
                || routine.kind() == Kind::Kernel
                    && peers.contains(&(routine.kind(), routine.target()))
        });
        let readings = expected.map(|(id, routine)| {
            let variant = Some(routine.variant()).filter(|variant| !variant.is_empty());
            let subject = Phrase::default()
                .code(metric.name())
                .words(" of ")
                .then(self.report.mention(routine.identity));
            Reading {
                routine: Some(id),
                place: routine.place,
                subject: subject
                    .words(variant.map_or(String::new(), |variant| format!(" ({variant})"))),
                now: routine.metrics.get(metric),
                before: self.report.changes.as_ref().and_then(|changes| {
                    if changes.can_compare_figures(Owner::Routine(id)) {
                        changes.earlier(id)?.metrics.get(metric)
                    } else {
                        routine.metrics.get(metric)
                    }
                }),
            }
        });
        readings.collect()
    }

    fn count(
        &self,
        budget: &Budget,
        routines: &[RoutineId],
        takes: &dyn Fn(Traits) -> bool,
    ) -> Vec<Reading> {
        let is_counted = |summary: &Summary, finding: &FindingEntry| {
            budget.selector.takes_rule(&finding.rule)
                && summary.selects(finding, takes, &self.report.ignore)
        };
        let found = self
            .summary
            .findings
            .iter()
            .filter(|finding| is_counted(self.summary, finding))
            .collect_vec();
        let before = self.report.changes.as_ref().map(|changes| {
            let count = |build: &Summary, indices: &[usize]| {
                indices.iter().filter(|&&index| is_counted(build, &build.findings[index])).count()
            };
            let all = changes
                .before
                .findings
                .iter()
                .filter(|finding| is_counted(&changes.before, finding));
            // Findings that could not be compared count as they are now.
            all.count() - count(&changes.before, &changes.not_compared.before)
                + count(&changes.after, &changes.not_compared.after)
        });
        let takes_a_scope = self
            .summary
            .scopes
            .iter()
            .any(|scope| takes(Traits { file: Some(&scope.label), ..Traits::default() }));
        let first = found.first();
        let reading = Reading {
            routine: first.and_then(|finding| finding.routine).map(RoutineId),
            place: first.and_then(|finding| finding.place),
            subject: Phrase::new("The number of ")
                .code(Ustr::from(budget.subject()))
                .words(format!(" findings in {}", budget.selector.describe())),
            now: Some(Amount::count(found.len() as u64)),
            before: before.map(|count| Amount::count(count as u64)),
        };
        Vec::from_iter(
            (!routines.is_empty() || takes_a_scope || first.is_some()).then_some(reading),
        )
    }
}

impl Reading {
    fn breaches(&self, budget: &Budget) -> Vec<Breach> {
        let endings = match self.now {
            None => vec![" was not measured".to_owned()],
            Some(now) => {
                let show = |limit| now.measure.show(limit);
                let over = budget.max.filter(|max| now.value > *max);
                let under = budget.min.filter(|min| now.value < *min);
                let grown = budget.max_growth.zip(self.before).and_then(|(growth, before)| {
                    let (allowed, words) = match growth {
                        Growth::Percent(percent) => {
                            (before.value.abs() * percent / 100.0, format!("{}%", compact(percent)))
                        }
                        Growth::Absolute(amount) => (amount, show(amount)),
                    };
                    let by = now.value - before.value;
                    let is_real = by <= 0.0 || by > compare::tolerance(before, now);
                    (by > allowed && is_real).then(|| {
                        format!(" went from {before} to {now}, past the max-growth of {words}")
                    })
                });
                (over.map(|max| format!(" is {now}, over the max of {}", show(max))).into_iter())
                    .chain(under.map(|min| format!(" is {now}, under the min of {}", show(min))))
                    .chain(grown)
                    .collect()
            }
        };
        let breach = |ending| Breach {
            routine: self.routine,
            place: self.place,
            message: self.subject.clone().words(ending),
        };
        endings.into_iter().map(breach).collect()
    }
}
