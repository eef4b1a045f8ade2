//! A finding beside its entries in the tables of costs and groups.

use foldhash::HashMap;

use super::copies::{Copies, FindingCost, Found};
use super::costs::HOT_SHARE;
use crate::model::{Finding, Phrase, Place, RoutineId, Scope, Severity, Share};

#[derive(Clone, Copy)]
pub struct Row<'r> {
    /// The finding's index in every table.
    pub id: usize,
    pub finding: &'r Finding,
    pub copies: Option<&'r dyn Copies>,
    pub cost: Option<&'r FindingCost>,
    pub group: Option<&'r Membership>,
}

/// A finding's part in a group of findings that one fix removes.
pub enum Membership {
    /// It stands for the group, with the share and the figure of all.
    Whole {
        share: Option<Share>,
        figure: Option<String>,
        summary: Vec<Phrase>,
    },
    Part {
        whole_rule: &'static str,
        whole_place: Option<Place>,
    },
}

pub type Groups = HashMap<usize, Membership>;

impl<'r> Row<'r> {
    pub fn join(found: &[&'r Found], costs: &'r [Option<Box<FindingCost>>]) -> Vec<Self> {
        let rows = found.iter().zip(costs).enumerate().map(|(id, (found, cost))| Row {
            id,
            finding: &found.finding,
            copies: found.copies.as_deref(),
            cost: cost.as_deref(),
            group: None,
        });
        rows.collect()
    }

    pub fn with_groups(rows: Vec<Self>, groups: &'r Groups) -> Vec<Self> {
        rows.into_iter().map(|row| Row { group: groups.get(&row.id), ..row }).collect()
    }

    /// That of the copy that ran most.
    pub fn routine(&self) -> Option<RoutineId> {
        self.cost
            .and_then(|cost| cost.lead)
            .map_or(self.finding.routine, |(routine, _)| Some(routine))
    }

    pub fn place(&self) -> Option<Place> {
        self.cost.and_then(|cost| cost.lead).map_or(self.finding.place, |(_, place)| place)
    }

    /// As it is shown and ranked. A comparison takes the finding's own, which sampling cannot change.
    pub fn severity(&self) -> Severity {
        match self.cost.is_some_and(FindingCost::is_negligible) {
            true => Severity::Note,
            false => self.finding.severity,
        }
    }

    pub fn share(&self) -> Option<Share> {
        match self.group {
            Some(Membership::Whole { share, .. }) => *share,
            _ => self.cost?.share,
        }
    }

    /// Its share is then of a Julia run, and not of the profile.
    pub fn is_of_julia_run(&self) -> bool {
        matches!(self.finding.scope, Some(Scope::Run(_)))
    }

    /// Its share of the profile, if that is large.
    pub fn hot_share(&self) -> Option<f64> {
        Some(self.share()?.value).filter(|share| *share >= HOT_SHARE && !self.is_of_julia_run())
    }

    /// False also where the run shows that the remedy could save next to nothing.
    pub fn has_remedy(&self) -> bool {
        let removable = self.cost.and_then(|cost| cost.removable_share);
        let lead = self.cost.and_then(|cost| cost.order.first().copied()).unwrap_or(0);
        self.finding.has_remedy
            && !self.cost.is_some_and(|cost| cost.is_limited_otherwise)
            && self.copies.is_none_or(|copies| copies.has_remedy(lead))
            && removable.is_none_or(|share| share >= HOT_SHARE)
    }

    pub fn is_hot_with_remedy(&self) -> bool {
        self.has_remedy() && self.hot_share().is_some()
    }

    /// The rule of the finding that stands for this one in Fix first.
    pub fn part_of(&self) -> Option<&'static str> {
        match self.group? {
            Membership::Part { whole_rule, .. } => Some(whole_rule),
            Membership::Whole { .. } => None,
        }
    }
}
