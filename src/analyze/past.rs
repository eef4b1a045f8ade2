//! All that a report knows of other builds: its baseline, its history and the last release.

use std::sync::Arc;

use super::compare::{self, Changes};
use super::history::{Histories, History, Order};
use super::summary::Summary;
use crate::config::Selector;
use crate::model::Problem;

pub struct Baseline {
    pub summary: Arc<Summary>,
    /// `None` if it knows no build but its own.
    pub history: Option<History>,
    /// Where the new build's commit stands in that history.
    pub order: Order,
    /// The damage in a baseline that was read from its records.
    pub problems: Vec<Problem>,
}

impl Baseline {
    pub fn new(summary: Arc<Summary>, history: Option<History>) -> Self {
        Baseline { summary, history, order: Order::Unknown, problems: Vec::new() }
    }
}

#[derive(Default)]
pub struct Past {
    pub changes: Option<Changes>,
    /// The baseline's.
    pub problems: Vec<Problem>,
    pub histories: Option<Histories>,
    /// `None` if there is no earlier release, or if that is the baseline.
    pub since_release: Option<Changes>,
}

impl Past {
    /// A published report brings its `own` history, which it keeps if that has all of the baseline's builds.
    pub fn of(
        summary: &Arc<Summary>,
        own: Option<History>,
        baseline: Option<Baseline>,
        ignore: &[Selector],
    ) -> Self {
        let compare = |before: &Arc<Summary>| compare::run(before.clone(), summary.clone(), ignore);
        let kept = |own| Histories { own, of_baseline: None };
        let mut past = Past::default();
        match baseline {
            None => past.histories = own.map(kept),
            Some(Baseline { summary: before, history, order, problems }) => {
                let start = || history.unwrap_or_else(|| History::start(&before));
                let (changes, earlier) = rayon::join(|| compare(&before), start);
                past.histories = Some(match own {
                    Some(own)
                        if !matches!(order, Order::Before(_))
                            && own.ends_with_its_own()
                            && own.includes(&earlier) =>
                    {
                        kept(own)
                    }
                    own => {
                        let mut grown = earlier.add(&changes, order, ignore);
                        if let Some(own) = own {
                            let both =
                                std::iter::once(&mut grown.own).chain(&mut grown.of_baseline);
                            both.for_each(|history| history.adopt_explanations(&own));
                        }
                        grown
                    }
                });
                (past.changes, past.problems) = (Some(changes), problems);
            }
        }
        let release = past.histories.as_ref().and_then(|it| it.own.earlier_release());
        let is_baseline = |release: &Arc<Summary>| {
            past.changes.as_ref().is_some_and(|changes| changes.before.build == release.build)
        };
        past.since_release =
            release.map(|it| &it.summary).filter(|it| !is_baseline(it)).map(compare);
        past
    }
}
