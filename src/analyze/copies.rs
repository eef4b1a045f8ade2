//! A finding whose code was compiled several times, by inlining or as a template.
//!
//! The records decide that there is a finding. A run, or a comparison, decides only which copy it is
//! shown for.

use itertools::Itertools;

use super::costs::{CodeShare, percent};
use super::occurrence::{self, Occurrence};
use super::{Evidence, Program};
use crate::model::{Fact, Finding, Granularity, Phrase, Place, RoutineId, Share};
use crate::remedy::Need;

const NEGLIGIBLE_SHARE: f64 = 0.001;

/// A rule's result.
pub struct Found<'p> {
    pub finding: Finding,
    pub copies: Option<Box<dyn Copies + 'p>>,
}

/// What a rule can say of each copy. `lead` and `order` are indices into [`Copies::all`].
pub trait Copies: Send + Sync {
    /// The first is the one that the finding itself names.
    fn all(&self) -> &[Occurrence<'_>];

    fn title(&self, lead: usize, program: &Program) -> Phrase;

    fn place(&self, lead: usize, program: &Program) -> Option<Place>;

    /// One for each copy, and what to call the code that was measured.
    fn measure(&self, evidence: Evidence) -> (Vec<CopyCost>, Nouns);

    /// What replaces the first copy's account in the finding, if it is shown for another copy.
    fn account(&self, _lead: usize, _: &Program) -> Option<Account> {
        None
    }

    /// False if the finding's remedy is only for other copies.
    fn has_remedy(&self, _lead: usize) -> bool {
        true
    }

    /// They follow the finding's own reasons.
    fn reasons(&self, order: &[usize], _: Option<&FindingCost>, program: &Program) -> Vec<Phrase> {
        let in_order = order.iter().map(|index| self.all()[*index]).collect_vec();
        Vec::from_iter(occurrence::elsewhere(&in_order, program))
    }

    /// A first reason for the page of that copy's routine, if those of `lead` do not hold there.
    fn own_reason(
        &self,
        _copy: usize,
        _lead: usize,
        _: Option<&FindingCost>,
        _: &Program,
    ) -> Option<Phrase> {
        None
    }

    /// What stands in the way, for the remedies that `perfsite try` can apply.
    fn needs(&self, _lead: usize, _: Evidence) -> Vec<Need> {
        Vec::new()
    }
}

/// The fields of a [`Finding`] that say why one copy is slow.
#[derive(Default)]
pub struct Account {
    pub reasons: Vec<Phrase>,
    pub figure: Option<String>,
    pub section: Option<&'static str>,
}

/// What a finding's figure calls its code.
#[derive(Clone, Copy)]
pub struct Nouns {
    pub measured: &'static str,
    /// Where only functions were sampled.
    pub function: &'static str,
}

pub const LOOP: Nouns = Nouns { measured: "this loop", function: "function" };

/// A finding's entry in the table of costs.
#[derive(Default)]
pub struct FindingCost {
    pub share: Option<Share>,
    /// The most that a remedy could save, where that is known to be less than the share.
    pub removable_share: Option<f64>,
    /// The run shows that its loop has a limit which no finding's remedy lifts.
    pub is_limited_otherwise: bool,
    /// In place of the finding's own.
    pub figure: Option<String>,
    /// After the finding's own.
    pub reason: Option<Phrase>,
    pub copies: Vec<CopyCost>,
    /// Indices into the copies, with the one that ran most first.
    pub order: Vec<usize>,
    /// The routine and the place of that copy.
    pub lead: Option<(RoutineId, Option<Place>)>,
}

/// What was built and what ran of one copy.
#[derive(Clone, Copy)]
pub struct CopyCost {
    pub share: CodeShare,
    /// A better place than the records give, such as the user's line for a library's loop.
    pub place: Option<Place>,
    /// For spills, which of the routine's loops cost most, and the share of its stack accesses.
    pub worst_loop: Option<usize>,
    pub on_stack: Option<f64>,
}

impl CopyCost {
    pub fn new(share: CodeShare) -> Self {
        CopyCost { share, place: None, worst_loop: None, on_stack: None }
    }

    /// Of a copy that became these built loops.
    pub fn of_loops(copy: &Occurrence, loops: &[usize], evidence: Evidence) -> Self {
        let Evidence { program, built, costs } = evidence;
        // One finding may stand for several uses of a library's loop. It is shown for the hottest.
        let share_of = |index: &usize| costs?.of_built_loop(*index).map(f64::to_bits);
        let hottest = loops.iter().copied().rev().max_by_key(share_of);
        let is_from_library = copy.is_from_library(program);
        let loops = if is_from_library { hottest.as_slice() } else { loops };

        let share = costs.map_or(CodeShare::Absent, |costs| costs.of_copy(copy, loops, program));
        let built_at = loops.first().map(|index| built.loops[*index].place);
        let place = built_at.filter(|place| is_from_library && !program.is_library(*place));
        CopyCost { place, ..CopyCost::new(share) }
    }
}

impl FindingCost {
    /// Of code that was measured as it is.
    pub fn exact(share: f64) -> Self {
        let share = Share { value: share.min(1.0), granularity: Granularity::Code };
        FindingCost { share: Some(share), ..FindingCost::default() }
    }

    /// Whether the run shows, for every copy that it covers, that a remedy could save next to nothing.
    pub fn is_negligible(&self) -> bool {
        let is_measured =
            |copy: &CopyCost| copy.on_stack.is_some() || copy.share == CodeShare::Absent;
        self.removable_share.is_some_and(|share| share < NEGLIGIBLE_SHARE)
            && self.copies.iter().all(is_measured)
    }

    /// `None` if neither a binary nor a profile adds anything to the records.
    pub fn of_copies(copies: &dyn Copies, evidence: Evidence) -> Option<Self> {
        if evidence.costs.is_none() && evidence.built.loops.is_empty() {
            return None;
        }
        let (costs, nouns) = copies.measure(evidence);
        let value_of = |index: &usize| costs[*index].share.value();
        let order = (0..costs.len()).sorted_by(|a, b| value_of(b).total_cmp(&value_of(a)));
        let order = order.collect_vec();
        let lead = *order.first()?;

        // A routine that holds the code twice has one measurement for both.
        let distinct = (0..costs.len()).unique_by(|index| copies.all()[*index].id);
        let shares = distinct.map(|index| costs[index].share).collect_vec();
        let granularity = granularity(&shares, &copies.all()[lead]);
        let share = sum(&shares).map(|value| Share { value, granularity });
        if share.is_none() && costs[lead].place.is_none() {
            return None;
        }
        let figure = share.zip(evidence.costs).map(|(share, all)| {
            let holders = shares.iter().filter(|share| share.value() > 0.0).count();
            figure(share, nouns, holders, &all.unit())
        });
        let place = costs[lead].place.or_else(|| copies.place(lead, evidence.program));
        Some(FindingCost {
            share,
            removable_share: costs.iter().filter_map(|cost| cost.on_stack).sum1(),
            is_limited_otherwise: false,
            figure,
            reason: None,
            lead: Some((copies.all()[lead].id, place)),
            copies: costs,
            order,
        })
    }
}

/// "this loop, in 2 functions: 12% of samples"
fn figure(share: Share, nouns: Nouns, holders: usize, unit: &str) -> String {
    let noun = if share.granularity == Granularity::Code { nouns.measured } else { nouns.function };
    let spread = if holders > 1 { format!(", in {holders} functions") } else { String::new() };
    match share.value {
        0.0 => format!("{noun}{spread}: no {unit}"),
        value => format!("{noun}{spread}: {} of {unit}", percent(value)),
    }
}

fn sum(shares: &[CodeShare]) -> Option<f64> {
    let value = shares.iter().fold(0.0, |sum, share| sum + share.value()).min(1.0);
    let is_known_cold =
        shares.contains(&CodeShare::Exact(0.0)) && !shares.contains(&CodeShare::Unknown);
    (value > 0.0 || is_known_cold).then_some(value)
}

fn granularity(shares: &[CodeShare], lead: &Occurrence) -> Granularity {
    if !shares.iter().any(|share| matches!(share, CodeShare::Function(_))) {
        return Granularity::Code;
    }
    let verdicts = lead.routine.remarks.iter().filter(|it| matches!(it.fact, Fact::Verdict(_)));
    let only_loop = verdicts.map(|verdict| verdict.place).all_equal_value();
    match only_loop {
        Ok(place) if place == lead.remark.place => Granularity::OnlyLoop,
        _ => Granularity::Function,
    }
}
