//! Holds a build to one `[[perfsite.budget]]`. What cannot be checked fails.

use std::path::Path;

use itertools::Itertools;
use ustr::Ustr;

use super::Report;
use super::compare::runs::{CostChange, START_INSTRUCTIONS, WorkloadChange};
use super::compare::{self, Owner};
use super::summary::{FindingEntry, RoutineEntry, Summary};
use crate::config::{Budget, Growth, Selector, Traits};
use crate::model::{Amount, Kind, Metric, Phrase, Place, ProblemKind, RoutineId, Span};
use crate::support::text::{compact, counted};

/// By how many percent a workload's instructions may grow, unless a budget says otherwise.
pub const USUAL_GROWTH_PERCENT: f64 = 5.0;

pub struct Verdict<'b> {
    pub budget: &'b Budget,
    /// Empty if the budget holds.
    pub breaches: Vec<Breach>,
    /// It is not broken, but it limits the growth of figures that the baseline's release read in another way.
    pub is_growth_unchecked: bool,
}

pub struct Breach {
    pub routine: Option<RoutineId>,
    pub place: Option<Place>,
    pub message: Phrase,
}

/// One number that a budget limits.
struct Limited {
    routine: Option<RoutineId>,
    place: Option<Place>,
    subject: Phrase,
    now: Option<Amount>,
    /// The same as `now` where the figures cannot be compared.
    before: Option<Amount>,
    /// Why it grew.
    cause: Option<Phrase>,
}

pub struct Checker<'c> {
    pub report: &'c Report,
    pub summary: &'c Summary,
    /// From `--routine` and `--file`.
    pub focus: &'c Selector,
    pub project: &'c Path,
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
        let whole = |message: Phrase| vec![Breach { routine: None, place: None, message }];
        let subject = || Phrase::default().code(budget.subject());
        let metric = budget.metric.as_deref().map(Metric::named);
        let is_about_focus =
            self.focus.is_open() || !routines.is_empty() || metric == Some(Metric::RunEvents);
        if metric.is_some_and(|it| it == Metric::RunEvents || it.is_from_profile())
            && let Some(program) = self.report.rebuilt_since_profile().filter(|_| is_about_focus)
        {
            let why = format!(
                " cannot be checked, since the profile is of another build of {program}; record it again"
            );
            let breaches = whole(subject().words(why));
            return Some(Verdict { budget, breaches, is_growth_unchecked: false });
        }
        let numbers = match metric {
            Some(Metric::RunEvents) => Some(self.in_whole_runs()).filter(|it| !it.is_empty())?,
            Some(metric) => {
                self.in_runs(metric, &takes).unwrap_or_else(|| self.in_routines(metric, &routines))
            }
            None => self.count(budget, &routines, &takes),
        };
        if numbers.is_empty() && routines.is_empty() && !self.focus.is_open() {
            return None;
        }
        let breaches = if numbers.is_empty() && routines.is_empty() {
            whole(Phrase::new(format!(
                "No routine matches {}; correct the selectors, or remove the budget",
                budget.selector.describe()
            )))
        } else if numbers.is_empty() {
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
                numbers.iter().flat_map(|number| number.breaches(budget)).collect_vec();
            if budget.max_growth.is_some() && numbers.iter().all(|number| number.before.is_none()) {
                breaches.extend(whole(subject().words(match self.report.changes {
                    None => " has a max-growth and nothing to compare with; name a baseline with --baseline",
                    Some(_) => " has a max-growth, and the baseline has no figure that compares with it",
                })));
            }
            let obstacle =
                self.without_input(budget, &takes).or_else(|| self.unsound(budget, &routines));
            breaches.extend(obstacle.into_iter().flat_map(whole));
            breaches
        };
        let is_revised = |number: &Limited| {
            let compared = self.report.changes.as_ref().zip(number.routine);
            compared.is_some_and(|(changes, id)| !changes.can_compare_figures(Owner::Routine(id)))
        };
        let is_growth_unchecked = budget.max_growth.is_some()
            && breaches.is_empty()
            && metric.is_some_and(|metric| metric != Metric::RunEvents)
            && numbers.iter().all(is_revised);
        Some(Verdict { budget, breaches, is_growth_unchecked })
    }

    /// The workloads whose instructions grew by more than is usual.
    pub fn check_growth(&self, budgets: &[Budget]) -> Vec<Breach> {
        let sets_the_limit = |budget: &Budget| {
            budget.max_growth.is_some()
                && budget.metric.as_deref() == Some(Metric::RunEvents.name())
        };
        let is_judged = !budgets.iter().any(sets_the_limit);
        let changes = self.report.changes.iter().filter(|_| is_judged);
        let breaches = changes.flat_map(|it| it.measured()).filter_map(|(name, workload)| {
            let totals = workload.instructions.filter(|_| self.judges(Some(workload)))?;
            let percent = 100.0 * totals.growth() / totals.before;
            let message = Phrase::new("The workload ").code(name).words(format!(
                " runs {percent:.1}% more instructions, past the limit of {USUAL_GROWTH_PERCENT}%"
            ));
            let loss = self.main_loss(workload);
            (percent > USUAL_GROWTH_PERCENT && totals.growth() > START_INSTRUCTIONS).then(|| {
                Breach {
                    routine: loss.and_then(|loss| loss.routines.first().copied()),
                    place: loss.and_then(CostChange::place),
                    message: message.and(loss.map(as_cause).unwrap_or_default()),
                }
            })
        });
        breaches.collect()
    }

    pub fn is_in_focus(&self, cost: &CostChange) -> bool {
        let file = cost.line.map(|(_, place)| place.file.as_str());
        let holders = cost.routines.iter().map(|id| self.summary.routines[id.0].name);
        let mut names = holders.chain([cost.name]).chain(cost.callee);
        names.any(|name| self.focus.takes(Traits { routine: Some(&name), file, target: None }))
    }

    /// The place in focus that grew most.
    fn main_loss<'w>(&self, workload: &'w WorkloadChange) -> Option<&'w CostChange> {
        workload.costs().iter().find(|cost| cost.executed.growth() > 0.0 && self.is_in_focus(cost))
    }

    /// A narrowed check judges a whole run only if code in its focus got costlier there.
    fn judges(&self, workload: Option<&WorkloadChange>) -> bool {
        // Small losses are not listed, but the routines' own counts have them.
        let growth = |(index, routine): (usize, &RoutineEntry)| {
            let earlier = self.report.changes.as_ref().and_then(|it| it.earlier(RoutineId(index)));
            let count = |routine: &RoutineEntry| routine.metrics.value(Metric::SelfEvents);
            let by = count(routine)? - earlier.and_then(count).unwrap_or(0.0);
            (by > 0.0 && self.focus.takes(self.summary.traits_of_routine(routine))).then_some(by)
        };
        let has_loss = |workload| {
            let in_routines = self.summary.routines.iter().enumerate().filter_map(growth);
            self.main_loss(workload).is_some() || in_routines.sum::<f64>() > START_INSTRUCTIONS
        };
        self.focus.is_open() || workload.is_some_and(has_loss)
    }

    /// A count of findings says nothing while the input of some that the baseline had is missing.
    fn without_input(&self, budget: &Budget, takes: &dyn Fn(Traits) -> bool) -> Option<Phrase> {
        let changes = self.report.changes.as_ref().filter(|_| budget.metric.is_none())?;
        let unseen = changes.unseen.iter().map(|&index| &changes.before.findings[index]);
        let unseen = unseen.filter(|finding| {
            let is_built = finding.routine.is_some_and(|it| changes.later_body(it).is_some());
            let has_source = finding.place.is_some_and(|it| self.project.join(&*it.file).is_file());
            (is_built || has_source)
                && budget.selector.takes_rule(&finding.rule)
                && changes.before.selects(finding, takes, &self.report.ignore)
        });
        let count = unseen.count();
        (count > 0).then(|| {
            Phrase::default().code(budget.subject()).words(format!(
                " cannot be checked, since the input for {} of the baseline is not in this build; build again from clean, with optimization, or check a part of it with --file",
                counted(count, "finding")
            ))
        })
    }

    /// Stale records say nothing of this build, and no rule finds anything in unoptimized code.
    fn unsound(&self, budget: &Budget, routines: &[RoutineId]) -> Option<Phrase> {
        let stale = self.summary.paths_with(&[ProblemKind::Outdated, ProblemKind::Edited]);
        let mut routines = routines.iter().map(|id| &self.summary.routines[id.0]);
        let mut inputs = routines.clone().map(|routine| routine.input);
        let reason = match inputs.find(|it| stale.contains(it)) {
            Some(input) => format!("{input} is stale; build again from clean"),
            None if budget.metric.is_none()
                && routines.len() > 0
                && routines.all(|it| it.is_unoptimized()) =>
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

    /// One for each workload, or else one for the profile.
    fn in_whole_runs(&self) -> Vec<Limited> {
        let (changes, metric) = (self.report.changes.as_ref(), Metric::RunEvents);
        let measured = self.summary.measured();
        let of_workloads = measured.iter().filter_map(|workload| {
            let mut compared = changes.into_iter().flat_map(|changes| &changes.workloads);
            let change = compared.find(|change| change.name == workload.name);
            let loss = change.and_then(|change| self.main_loss(change));
            self.judges(change).then(|| Limited {
                routine: loss.and_then(|loss| loss.routines.first().copied()),
                place: loss.and_then(CostChange::place),
                subject: Phrase::default()
                    .code(metric.name())
                    .words(" of ")
                    .code(workload.name.unwrap_or_default()),
                now: workload.instructions.map(|count| metric.exact(count)),
                before: change.and_then(|it| Some(metric.exact(it.instructions?.before as u64))),
                cause: loss.map(as_cause),
            })
        });
        if !measured.is_empty() {
            return of_workloads.collect();
        }
        let change = changes.and_then(|it| it.workloads.first());
        if !self.judges(change) {
            return Vec::new();
        }
        let counted = self.summary.costs.as_ref().filter(|costs| costs.is_exact());
        let earlier = changes.and_then(|it| it.profiles()?.whole_run());
        vec![Limited {
            routine: None,
            place: None,
            subject: Phrase::default().code(metric.name()).words(" of a callgrind profile"),
            now: counted.map(|costs| metric.exact(costs.total as u64)),
            before: earlier.map(|figure| figure.before),
            cause: change.and_then(|it| self.main_loss(it)).map(as_cause),
        }]
    }

    /// `None` unless the metric is a run's.
    fn in_runs(&self, metric: Metric, takes: &dyn Fn(Traits) -> bool) -> Option<Vec<Limited>> {
        let runs = self.summary.scopes.iter().enumerate().filter(|(_, scope)| {
            scope.kind == Kind::Method
                && takes(Traits { file: Some(&scope.label), ..Traits::default() })
        });
        let numbers = runs.map(|(index, run)| Limited {
            routine: None,
            place: None,
            subject: Phrase::default().code(metric.name()).words(" of ").code(run.label),
            cause: None,
            now: run.metrics.get(metric),
            before: self.report.changes.as_ref().and_then(|changes| {
                let owner = Owner::Run(index - self.report.modules.len());
                if changes.can_compare_figures(owner)
                    && !changes.is_distorted_by_load(index, metric)
                {
                    changes.earlier_in_run(index, metric)
                } else {
                    run.metrics.get(metric)
                }
            }),
        });
        Some(numbers.collect_vec())
            .filter(|numbers| numbers.iter().any(|number| number.now.is_some()))
    }

    fn in_routines(&self, metric: Metric, routines: &[RoutineId]) -> Vec<Limited> {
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
        let numbers = expected.map(|(id, routine)| {
            let variant = Some(routine.variant()).filter(|variant| !variant.is_empty());
            let subject = Phrase::default()
                .code(metric.name())
                .words(" of ")
                .then(self.report.mention(routine.identity));
            Limited {
                routine: Some(id),
                place: routine.place,
                subject: subject
                    .words(variant.map_or(String::new(), |variant| format!(" ({variant})"))),
                cause: None,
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
        numbers.collect()
    }

    fn count(
        &self,
        budget: &Budget,
        routines: &[RoutineId],
        takes: &dyn Fn(Traits) -> bool,
    ) -> Vec<Limited> {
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
            all.count()
                - count(&changes.before, &changes.not_compared.before)
                - count(&changes.before, &changes.by_chance.before)
                + count(&changes.after, &changes.by_chance.after)
                + count(&changes.after, &changes.not_compared.after)
        });
        let takes_a_scope = self
            .summary
            .scopes
            .iter()
            .any(|scope| takes(Traits { file: Some(&scope.label), ..Traits::default() }));
        let first = found.first();
        let number = Limited {
            routine: first.and_then(|finding| finding.routine).map(RoutineId),
            place: first.and_then(|finding| finding.place),
            subject: Phrase::new("The number of ")
                .code(Ustr::from(budget.subject()))
                .words(format!(" findings in {}", budget.selector.describe())),
            now: Some(Amount::count(found.len() as u64)),
            before: before.map(|count| Amount::count(count as u64)),
            cause: None,
        };
        Vec::from_iter((!routines.is_empty() || takes_a_scope || first.is_some()).then_some(number))
    }
}

/// A sentence to follow another.
fn as_cause(loss: &CostChange) -> Phrase {
    Phrase::new(". ").and(loss.sentences[0].clone())
}

impl Limited {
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
            message: self.subject.clone().words(ending).and(self.cause.clone().unwrap_or_default()),
        };
        endings.into_iter().map(breach).collect()
    }
}
