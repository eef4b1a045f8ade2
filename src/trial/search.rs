//! Finds the combination of changes that gains most, with only the parts that pay.
//!
//! It may start from a likely combination. Each change is then tried alone, and together with the best
//! so far. At the end, those that were left out get one more try, and each part of the best is left out once.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::change::Change;
use crate::model::{TrialMeasure, TrialOutcome, TrialResult};

/// Edits that gain less are added to the best all at once, since each combination may take two builds.
const SMALL_GAIN: f64 = 0.03;

/// Indices into the search's parts.
type Members = BTreeSet<usize>;

struct Part {
    change: Change,
    /// What it changes alone. It is negative for a gain.
    alone: Option<f64>,
    has_had_last_try: bool,
}

pub struct Search {
    /// A part pays if it saves this share of the unchanged run.
    least_gain: f64,
    parts: Vec<Part>,
    /// With what it changes.
    best: Option<(Members, f64)>,
    next: Option<Members>,
    small_edits: Members,
    tried: BTreeSet<Members>,
}

pub struct Combination {
    pub change: Change,
    members: Members,
    /// The change that it must reach, and the one that all of its interval must be below.
    bars: [f64; 2],
}

impl Combination {
    pub fn is_enough(&self, result: &TrialResult) -> bool {
        result.change.is_some_and(|change| change <= self.bars[0])
            && result.interval.is_none_or(|[_, high]| high < self.bars[1])
    }
}

impl Search {
    pub fn new(measure: TrialMeasure) -> Self {
        let least_gain = if measure == TrialMeasure::Time { 0.01 } else { 0.005 };
        Search {
            least_gain,
            parts: Vec::new(),
            best: None,
            next: None,
            small_edits: Members::new(),
            tried: BTreeSet::new(),
        }
    }

    /// Takes in some changes that were tried together before any was tried alone.
    pub fn start_from(&mut self, changes: &[Change], gain: Option<f64>) {
        let members: Members = changes.iter().map(|change| self.index_of(change)).collect();
        self.tried.insert(members.clone());
        self.best = gain.map(|gain| (members, gain));
    }

    fn index_of(&mut self, change: &Change) -> usize {
        let is_it = |part: &Part| part.change.plans[0].does_the_same_as(&change.plans[0]);
        self.parts.iter().position(is_it).unwrap_or_else(|| {
            self.parts.push(Part { change: change.clone(), alone: None, has_had_last_try: false });
            self.parts.len() - 1
        })
    }

    /// Takes in a change that was tried alone. Returns whether it is the best so far.
    pub fn add(&mut self, change: &Change, result: &TrialResult) -> bool {
        let is_gain = result.outcome == TrialOutcome::Faster;
        // A setting may pay only with another, as LTO does with a profile. A promise must pay alone.
        let may_pay_later = change.has_flags() && !change.is_promise();
        let Some(alone) = result.change.filter(|_| is_gain || may_pay_later) else { return false };
        let index = self.index_of(change);
        self.parts[index].alone = Some(alone);
        let own = Members::from([index]);
        let is_small_edit = !change.has_flags() && alone > -SMALL_GAIN;
        self.next =
            self.best.as_ref().filter(|_| !is_small_edit).map(|(members, _)| members | &own);
        self.small_edits.extend(is_small_edit.then_some(index));
        self.tried.insert(own.clone());

        // It also replaces a combination whose other parts do not pay.
        let is_better = |(members, best): &(Members, f64)| {
            alone < best + if members.contains(&index) { self.least_gain } else { 0.0 }
        };
        let is_best = is_gain && self.best.as_ref().is_none_or(is_better);
        if is_best {
            self.best = Some((own, alone));
        }
        is_best
    }

    /// The last change that was added, together with the best before it.
    pub fn with_latest(&mut self) -> Option<Combination> {
        let members = self.next.take()?;
        self.combination(members)
    }

    /// The next to try once all changes have been added.
    pub fn refinement(&mut self) -> Option<Combination> {
        let (best, _) = self.best.clone()?;
        let small_edits = std::mem::take(&mut self.small_edits);
        if let Some(with_all) =
            self.combination(&best | &small_edits).filter(|_| !small_edits.is_empty())
        {
            small_edits.iter().for_each(|index| self.parts[*index].has_had_last_try = true);
            return Some(with_all);
        }
        let measured =
            self.parts.iter().enumerate().filter_map(|(index, it)| Some((index, it.alone?)));
        let by_gain = measured.sorted_by(|a, b| a.1.total_cmp(&b.1)).map(|(index, _)| index);
        let (inside, outside): (Vec<_>, Vec<_>) = by_gain.partition(|index| best.contains(index));
        for index in outside.into_iter().chain(inside.into_iter().rev()) {
            if !std::mem::replace(&mut self.parts[index].has_had_last_try, true)
                && let Some(combination) = self.combination(&best ^ &Members::from([index]))
            {
                return Some(combination);
            }
        }
        None
    }

    /// Makes a combination that was enough the best.
    pub fn accept(&mut self, combination: Combination, change: f64) {
        // A part that has only now joined must still show that it pays.
        let joined =
            self.best.iter().flat_map(|(earlier, _)| combination.members.difference(earlier));
        for index in joined.copied().collect_vec() {
            self.parts[index].has_had_last_try = false;
        }
        self.best = Some((combination.members, change));
    }

    /// `None` if it was tried already, or its parts do not fit together.
    fn combination(&mut self, members: Members) -> Option<Combination> {
        let (best, reached) = self.best.as_ref()?;
        if members.len() < 2 || !self.tried.insert(members.clone()) {
            return None;
        }
        let alone = members.iter().filter_map(|index| self.parts[*index].alone).fold(0.0, f64::min);
        let bars = match members.is_subset(best) {
            // Even so, it must be better than any of its parts.
            true => [(reached + self.least_gain).min(alone - self.least_gain), 0.0],
            false => [reached - self.least_gain, *reached],
        };
        let change = Change::together(members.iter().map(|index| &self.parts[*index].change))?;
        Some(Combination { change, members, bars })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ExtraFlags;
    use crate::remedy::Plan;

    /// The letters of the best combination. `percent` gives the gain of any.
    fn best_of(settings: &str, percent: impl Fn(&str) -> f64) -> String {
        let letters = |change: &Change| change.flags().clang.concat();
        let result = |change: &Change| {
            let gain = percent(&letters(change)) / 100.0;
            let outcome = if gain > 0.0 { TrialOutcome::Faster } else { TrialOutcome::Same };
            TrialResult { change: Some(-gain), ..TrialResult::unmeasured(outcome, "") }
        };
        let combine = |search: &mut Search, combination: Combination| {
            let result = result(&combination.change);
            if combination.is_enough(&result) {
                search.accept(combination, result.change.unwrap());
            }
        };
        let mut search = Search::new(TrialMeasure::Instructions);
        let changes = settings.chars().map(|letter| {
            let flags = ExtraFlags { clang: vec![letter.into()], ..ExtraFlags::default() };
            Change::of(Plan { flags, ..Plan::default() })
        });
        let changes = changes.collect_vec();
        search.start_from(
            &changes[..2],
            result(&Change::together(changes[..2].iter()).unwrap()).change,
        );
        for change in &changes {
            search.add(change, &result(change));
            search.with_latest().into_iter().for_each(|it| combine(&mut search, it));
        }
        while let Some(combination) = search.refinement() {
            combine(&mut search, combination);
        }
        search.best.unwrap().0.iter().map(|index| letters(&search.parts[*index].change)).collect()
    }

    /// Adds the gain of each rule whose letters are all there.
    fn sum(rules: &[(&str, f64)]) -> impl Fn(&str) -> f64 {
        |letters| {
            let applies = |needed: &str| needed.chars().all(|letter| letters.contains(letter));
            rules.iter().filter(|(needed, _)| applies(needed)).map(|(_, gain)| gain).sum()
        }
    }

    #[test]
    fn only_the_parts_that_pay_are_kept() {
        assert_eq!(best_of("abc", sum(&[("a", 10.0), ("b", 0.2), ("c", 3.0)])), "ac");
        // Together they are worse than the better alone.
        assert_eq!(best_of("ab", sum(&[("a", 5.0), ("b", 8.0), ("ab", -7.0)])), "b");
    }

    #[test]
    fn a_part_that_pays_only_with_a_later_one_is_found() {
        assert_eq!(best_of("abc", sum(&[("a", 10.0), ("c", 3.0), ("bc", 20.0)])), "abc");
    }

    #[test]
    fn a_part_that_a_later_one_makes_needless_is_dropped() {
        let rules = [("a", 4.0), ("b", 5.0), ("c", 20.0), ("ac", -4.0)];
        assert_eq!(best_of("abc", sum(&rules)), "bc");
    }
}
