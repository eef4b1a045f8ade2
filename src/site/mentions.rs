//! Which findings each routine's page shows. A finding is on the page of every routine that it names.

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;

use crate::analyze::FindingView;
use crate::analyze::Report;
use crate::model::{Identity, RoutineId, Scope, hasher};

/// What a routine has to do with a finding, from the closest relation to the loosest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Relation {
    /// The finding is worded for it.
    Own,
    /// It holds a copy of the code, or is a kernel that calls it.
    Copy,
    /// A warning names it, or the finding's loop is written in it.
    Named,
    /// A note only names it, as it does a callee.
    Mentioned,
}

/// Findings are given by their rank.
pub struct Mentions {
    by_routine: HashMap<RoutineId, Vec<(Relation, usize)>>,
    by_scope: std::collections::HashMap<Scope, Vec<usize>>,
}

impl Mentions {
    pub fn of(report: &Report) -> Self {
        let verdicts =
            report.verdicts.iter().filter_map(|it| Some((it.source_loop, it.written_in?)));
        let written_in: HashMap<usize, Identity> = verdicts.collect();
        let relations = report.findings.par_iter().map(|finding| {
            let home = finding.source_loop.and_then(|index| written_in.get(&index).copied());
            relations(finding, home, report)
        });
        let relations: Vec<_> = relations.collect();
        let mut by_routine: HashMap<_, Vec<_>> = HashMap::default();
        for (rank, relations) in relations.into_iter().enumerate() {
            relations.into_iter().for_each(|(id, relation)| {
                by_routine.entry(id).or_default().push((relation, rank))
            });
        }
        let scopes =
            report.findings.iter().enumerate().filter_map(|(rank, it)| Some((it.scope?, rank)));
        Mentions { by_routine, by_scope: scopes.into_group_map() }
    }

    pub fn of_scope(&self, scope: Scope) -> &[usize] {
        self.by_scope.get(&scope).map_or(&[], Vec::as_slice)
    }

    pub fn has_any(&self, id: RoutineId) -> bool {
        self.by_routine.contains_key(&id)
    }

    /// The findings of the routines that share a page, each once. Those in their own code come first, and
    /// among those the warnings.
    pub fn on_page_of(&self, routines: &[RoutineId], report: &Report) -> Vec<(Relation, usize)> {
        let all = routines.iter().filter_map(|id| self.by_routine.get(id)).flatten().copied();
        let closest = all.sorted().unique_by_with_hasher(|(_, rank)| *rank, hasher());
        closest
            .sorted_by_key(|&(relation, rank)| {
                (
                    relation > Relation::Copy,
                    report.findings[rank].severity.is_note(),
                    relation,
                    rank,
                )
            })
            .collect()
    }

    /// The findings that a routine's page shows in full.
    pub fn listed_for(&self, id: RoutineId) -> impl Iterator<Item = usize> {
        let all = self.by_routine.get(&id).into_iter().flatten();
        all.filter(|(relation, _)| *relation != Relation::Mentioned).map(|(_, rank)| *rank)
    }
}

/// `home` is the function that the finding's loop is written in.
fn relations(
    finding: &FindingView,
    home: Option<Identity>,
    report: &Report,
) -> Vec<(RoutineId, Relation)> {
    let holder = report.holder(finding);
    let named = finding.named().filter_map(|identity| report.find(identity, holder)).collect_vec();
    let copies = finding.also_in.iter().filter_map(|id| {
        let is_same_routine = holder.is_some_and(|it| it.identity == report.routine(*id).identity);
        // A note about inlined code would fill the page of every function that uses it.
        let is_shown = !finding.severity.is_note() || named.contains(id);
        if is_same_routine {
            Some((*id, Relation::Own))
        } else {
            is_shown.then_some((*id, Relation::Copy))
        }
    });
    let own = finding.routine.map(|id| (id, Relation::Own));
    let others = named.iter().map(|&id| {
        let is_close = !finding.severity.is_note() || home == Some(report.routine(id).identity);
        (id, if is_close { Relation::Named } else { Relation::Mentioned })
    });
    let all = own.into_iter().chain(copies).chain(others);
    all.unique_by_with_hasher(|(id, _)| *id, hasher()).collect()
}
