//! The last stage: each finding is worded, once, from its entries in all tables.

use itertools::Itertools;
use rayon::prelude::*;
use thin_vec::ThinVec;

use super::compare::{Changes, NewFinding};
use super::copies::Account;
use super::row::{Membership, Row};
use super::summary::{FindingEntry, Summary};
use super::tried::Tried;
use super::{Evidence, Program};
use crate::model::{
    Finding, HintAt, Identity, Phrase, Place, RoutineId, Scope, Severity, Share, Span,
};
use crate::remedy::Need;

/// A finding as every page and export shows it.
#[derive(Clone, Default)]
pub struct FindingView {
    /// Its index in the report and in the summary. A part has that of its whole.
    pub rank: usize,
    pub rule: &'static str,
    /// A run may have lowered it to a note, unless it is new: that fails a check all the same.
    pub severity: Severity,
    /// What the records alone give, which no run changes.
    pub recorded_severity: Severity,
    /// Of the copy that it is shown for. `None` if it is about its `scope` as a whole.
    pub routine: Option<RoutineId>,
    pub also_in: ThinVec<RoutineId>,
    pub scope: Option<Scope>,
    pub place: Option<Place>,
    pub source_loop: Option<usize>,
    pub hint: Option<Box<HintAt>>,
    /// The first callee that it blames.
    pub callee: Option<Identity>,

    pub title: Phrase,
    pub reasons: Vec<Phrase>,
    pub figure: Option<String>,
    pub section: Option<&'static str>,
    /// For each routine of `also_in` whose figures or reasons are its own.
    pub wordings: ThinVec<Wording>,
    pub parts: ThinVec<FindingView>,
    /// The rule of the finding that stands for this one in Fix first.
    pub part_of: Option<&'static str>,

    pub share: Option<Share>,
    /// A trial found a gain, or it is hot and has a remedy that no trial has ruled out.
    pub is_worth_fixing: bool,
    /// Empty without a profile, since `perfsite try` always has one.
    pub needs: ThinVec<Need>,
    pub tried: Tried,
    /// `None` unless it is new since the baseline.
    pub change: Option<Box<SinceBaseline>>,
}

#[derive(Clone)]
pub struct SinceBaseline {
    /// What the baseline had in its place, such as vectors. With this, even a note fails a check.
    pub lost: Option<Phrase>,
    pub cause: Option<Phrase>,
    /// Says that its code ran and got no costlier. With this, it fails no check.
    pub excuse: Option<Phrase>,
}

/// A finding as another routine's page words it.
#[derive(Clone)]
pub struct Wording {
    pub routine: RoutineId,
    pub title: Phrase,
    pub reason: Phrase,
}

/// `tried` has an entry for each row.
pub fn all(
    ranked: &[Row],
    tried: Vec<Tried>,
    changes: Option<&Changes>,
    evidence: Evidence,
) -> Vec<FindingView> {
    let views = ranked.par_iter().zip(tried).enumerate().map(|(rank, (row, tried))| {
        let new = changes.and_then(|changes| Some((changes.new.get(&rank)?, changes)));
        let losses = new.iter().flat_map(|(new, _)| &new.losses);
        let worse_copies = losses.map(|loss| RoutineId(loss.routines.after)).collect_vec();
        let mut view = FindingView::of(row.finding, rank);
        view.show_copy(row, &worse_copies, evidence);
        view.add_cost_and_group(row);
        FindingView {
            severity: if new.is_some() { row.finding.severity } else { row.severity() },
            is_worth_fixing: tried.gain.is_some()
                || row.is_hot_with_remedy() && !tried.did_not_help,
            change: new
                .map(|(new, changes)| SinceBaseline::of(new, rank, changes, evidence.program)),
            tried,
            ..view
        }
    });
    views.collect()
}

/// The first `shown` findings of a summary, which knows only their titles.
pub fn of_summary(
    summary: &Summary,
    shown: usize,
    changes: Option<&Changes>,
    program: &Program,
) -> Vec<FindingView> {
    let views = summary.findings[..shown].iter().enumerate().map(|(rank, finding)| FindingView {
        rank,
        rule: finding.rule.as_str(),
        severity: finding.severity,
        recorded_severity: finding.severity,
        routine: finding.routine.map(RoutineId),
        also_in: finding.also_in.iter().copied().map(RoutineId).collect(),
        scope: finding.scope.map(|index| match index.checked_sub(program.modules.len()) {
            Some(run) => Scope::Run(run),
            None => Scope::Module(index),
        }),
        place: finding.place,
        title: finding.title.clone(),
        figure: finding.figure.clone(),
        change: changes
            .and_then(|it| Some(SinceBaseline::of(it.new.get(&rank)?, rank, it, program))),
        ..FindingView::default()
    });
    views.collect()
}

impl SinceBaseline {
    fn of(new: &NewFinding, rank: usize, changes: &Changes, program: &Program) -> Box<Self> {
        Box::new(SinceBaseline {
            lost: what_was_lost(new, &changes.after.findings[rank], changes, program),
            cause: new.cause.clone(),
            excuse: (new.costs_no_more)
                .then(|| Phrase::new("Its code ran, and added under 0.1% to the run")),
        })
    }
}

/// "It was vectorized 4 × 2", and where, if the loop has other copies or has moved.
fn what_was_lost(
    new: &NewFinding,
    finding: &FindingEntry,
    changes: &Changes,
    program: &Program,
) -> Option<Phrase> {
    let first = new.losses.first()?;
    let phrase = Phrase::new(format!("It was {}", first.was));
    let has_stayed = changes.later_body(first.routines.before) == finding.routine.map(RoutineId);
    if has_stayed && finding.also_in.is_empty() {
        return Some(phrase);
    }
    let alike = new.losses.iter().filter(|loss| loss.was == first.was);
    let names = alike.map(|loss| match changes.later_body(loss.routines.before) {
        Some(id) => program.mention(program.routine(id).identity),
        None => Span::Code(changes.before.routines[loss.routines.before].name),
    });
    Some(phrase.words(" in ").list(names.unique()))
}

impl FindingView {
    /// The view before costs, trials and the baseline are applied.
    fn of(finding: &Finding, rank: usize) -> Self {
        FindingView {
            rank,
            rule: finding.rule,
            severity: finding.severity,
            recorded_severity: finding.severity,
            routine: finding.routine,
            also_in: finding.also_in.clone(),
            scope: finding.scope,
            place: finding.place,
            source_loop: finding.source_loop,
            hint: finding.hint.clone(),
            callee: finding.blames.first().copied(),
            title: finding.title.clone(),
            reasons: finding.reasons.clone(),
            figure: finding.figure.clone(),
            section: finding.section,
            parts: finding.parts.iter().map(|part| FindingView::of(part, rank)).collect(),
            ..FindingView::default()
        }
    }

    /// Shows the copy that ran most. Without a share, it shows the first that got `worse`, if any did.
    fn show_copy(&mut self, row: &Row, worse: &[RoutineId], evidence: Evidence) {
        let (Some(copies), program) = (row.copies, evidence.program) else { return };
        let all = copies.all();
        let mut order =
            row.cost.map_or_else(|| (0..all.len()).collect(), |cost| cost.order.clone());
        self.place = row.place();
        if let Some(position) = order.iter().position(|index| worse.contains(&all[*index].id))
            && position > 0
            && row.share().is_none()
        {
            order[..=position].rotate_right(1);
            self.place = copies.place(order[0], program);
        }

        let (lead, shown) = (order[0], all[order[0]].id);
        if lead != 0 {
            self.title = copies.title(lead, program);
            self.also_in.splice(..0, self.routine.replace(shown));
            self.also_in.retain(|id| *id != shown);
            if let Some(Account { reasons, figure, section }) = copies.account(lead, program) {
                (self.reasons, self.figure, self.section) = (reasons, figure, section);
            }
        }
        self.reasons.extend(copies.reasons(&order, row.cost, program));
        for &index in &order[1..] {
            if let Some(reason) = copies.own_reason(index, lead, row.cost, program) {
                let title = copies.title(index, program);
                self.wordings.push(Wording { routine: all[index].id, title, reason });
            }
        }
        if evidence.costs.is_some() && all[lead].routine.is_on_cpu() {
            self.needs = copies.needs(lead, evidence).into();
        }
    }

    fn add_cost_and_group(&mut self, row: &Row) {
        self.share = row.share();
        self.part_of = row.part_of();
        if let Some(cost) = row.cost {
            self.figure = cost.figure.clone().or(self.figure.take());
            self.reasons.extend(cost.reason.clone());
        }
        match row.group {
            Some(Membership::Whole { figure, summary, .. }) => {
                self.figure.clone_from(figure);
                self.reasons.extend_from_slice(summary);
            }
            Some(Membership::Part { whole_rule, whole_place }) => {
                let pointer = Phrase::new(format!("This is part of the {whole_rule} finding at "));
                self.reasons.insert(0, pointer.list(whole_place.map(Span::Place)));
            }
            None => {}
        }
    }

    pub fn is_new(&self) -> bool {
        self.change.is_some()
    }

    /// Whether it is new, and more than a note.
    pub fn is_serious_news(&self) -> bool {
        self.change.as_ref().is_some_and(|change| !self.severity.is_note() || change.lost.is_some())
    }

    /// Whether it fails a check against a baseline.
    pub fn is_regression(&self) -> bool {
        self.is_serious_news() && self.change.as_ref().is_some_and(|change| change.excuse.is_none())
    }

    pub fn sentences(&self) -> impl Iterator<Item = &Phrase> {
        let since_baseline =
            self.change.iter().flat_map(|it| it.lost.iter().chain(&it.cause).chain(&it.excuse));
        let lead = std::iter::once(&self.title).chain(since_baseline);
        lead.chain(&self.tried.sentences).chain(&self.reasons)
    }

    /// The routines that its sentences name.
    pub fn named(&self) -> impl Iterator<Item = Identity> {
        self.sentences().flat_map(|sentence| &sentence.0).filter_map(|span| match span {
            Span::Routine { identity, .. } => Some(*identity),
            _ => None,
        })
    }

    /// The sentences as plain text.
    pub fn message(&self) -> String {
        self.sentences().join(". ") + "."
    }
}
