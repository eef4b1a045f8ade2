//! Pairs the items of two lists, by one key after another.

use std::collections::VecDeque;
use std::hash::Hash;

use foldhash::HashMap;
use itertools::Itertools;

use super::side::{Both, Side};

/// Which item of one side is which of the other, by their indices.
#[derive(Clone)]
pub struct Pairing {
    partners: Both<Vec<Option<usize>>>,
}

/// Equal for two items on different sides only if they are a pair.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Link {
    /// The index of the pair's later item.
    Paired(usize),
    Unpaired(Side),
}

impl Pairing {
    pub fn partner(&self, side: Side, item: usize) -> Option<usize> {
        self.partners[side][item]
    }

    pub fn link(&self, side: Side, item: usize) -> Link {
        match (self.partner(side, item), side) {
            (None, _) => Link::Unpaired(side),
            (Some(later), Side::Before) => Link::Paired(later),
            (Some(_), Side::After) => Link::Paired(item),
        }
    }

    pub fn unpaired(&self, side: Side) -> impl Iterator<Item = usize> {
        (0..self.partners[side].len()).filter(move |&item| self.partner(side, item).is_none())
    }

    /// Each pair, and each item without a partner.
    pub fn all(&self) -> Vec<Both<Option<usize>>> {
        let later = self.partners.after.iter().enumerate();
        let later = later.map(|(after, before)| Both { before: *before, after: Some(after) });
        let gone = self.unpaired(Side::Before).map(|it| Both { before: Some(it), after: None });
        later.chain(gone).collect()
    }

    /// Does nothing if either item has a partner already.
    pub fn join(&mut self, before: usize, after: usize) {
        if self.partners.before[before].is_none() && self.partners.after[after].is_none() {
            self.partners.before[before] = Some(after);
            self.partners.after[after] = Some(before);
        }
    }

    pub fn unpair(&mut self, before: usize) {
        if let Some(after) = self.partners.before[before].take() {
            self.partners.after[after] = None;
        }
    }
}

/// Makes a [`Pairing`] in passes. Each pass sees only the items that are still unpaired, so the
/// strictest comes first. An item for which a pass has no key waits for the next.
pub struct Matcher<'i, T> {
    items: &'i Both<Vec<T>>,
    /// The order in which items with equal keys are paired.
    order: Both<Vec<usize>>,
    pairing: Pairing,
}

impl<'i, T> Matcher<'i, T> {
    pub fn new<K: Ord>(items: &'i Both<Vec<T>>, order: impl Fn(&T) -> K) -> Self {
        let sorted = |side| {
            let mut indices: Vec<usize> = (0..items[side].len()).collect();
            indices.sort_by_cached_key(|&index| order(&items[side][index]));
            indices
        };
        let partners = Both::of(|side| vec![None; items[side].len()]);
        Matcher { items, order: Both::of(sorted), pairing: Pairing { partners } }
    }

    /// Keeps the pairs that were found for the same items before.
    pub fn start_from(&mut self, pairing: &Pairing) {
        self.pairing = pairing.clone();
    }

    /// Keeps these items out of the passes that follow.
    pub fn leave_out(&mut self, test: impl Fn(&T) -> bool) {
        for side in [Side::Before, Side::After] {
            self.order[side].retain(|item| !test(&self.items[side][*item]));
        }
    }

    pub fn finish(self) -> Pairing {
        self.pairing
    }

    pub fn by<K: Hash + Eq>(&mut self, key: impl Fn(&'i T) -> Option<K>) {
        self.by_if(key, |_, _| true);
    }

    /// `fits` takes the earlier item and then the later one.
    pub fn by_if<K: Hash + Eq>(
        &mut self,
        key: impl Fn(&'i T) -> Option<K>,
        fits: impl Fn(&T, &T) -> bool,
    ) {
        /// Keeps a pass linear when thousands of items share a key and none fits.
        const TRIED: usize = 64;
        let items = self.items;
        let mut waiting = self.groups(Side::Before, &key);
        for after in self.unpaired(Side::After).collect::<Vec<_>>() {
            let later = &items.after[after];
            let Some(group) = key(later).and_then(|key| waiting.get_mut(&key)) else { continue };
            let position =
                group.iter().take(TRIED).position(|&before| fits(&items.before[before], later));
            if let Some(before) = position.and_then(|position| group.remove(position)) {
                self.pairing.join(before, after);
            }
        }
    }

    /// Pairs in order, like [`Matcher::by`]. But where one side has more items of a key, those that stay
    /// unpaired are the farthest from the other side's.
    pub fn by_nearest<K: Hash + Eq>(
        &mut self,
        key: impl Fn(&'i T) -> Option<K>,
        position: impl Fn(&T) -> u32,
    ) {
        let Both { before, mut after } = Both::of(|side| self.groups(side, &key));
        for (key, before) in before {
            let Some(after) = after.remove(&key) else { continue };
            let (groups, items) = (Both { before, after }, self.items);
            let positions = Both::of(|side| {
                groups[side].iter().map(|item| position(&items[side][*item])).collect_vec()
            });
            let kept = Both::of(|side| nearest(&positions[side], &positions[side.other()]));
            for (before, after) in kept.before.into_iter().zip(kept.after) {
                self.pairing.join(groups.before[before], groups.after[after]);
            }
        }
    }

    /// Pairs only where exactly one item on each side has the key.
    pub fn by_unique<K: Hash + Eq>(&mut self, key: impl Fn(&'i T) -> Option<K>) {
        let Both { before, after } = Both::of(|side| self.groups(side, &key));
        for (key, olds) in before {
            if let Some(news) = after.get(&key).filter(|news| news.len() == 1 && olds.len() == 1) {
                self.pairing.join(olds[0], news[0]);
            }
        }
    }

    fn unpaired(&self, side: Side) -> impl Iterator<Item = usize> {
        self.order[side]
            .iter()
            .copied()
            .filter(move |&item| self.pairing.partner(side, item).is_none())
    }

    fn groups<K: Hash + Eq>(
        &self,
        side: Side,
        key: impl Fn(&'i T) -> Option<K>,
    ) -> HashMap<K, VecDeque<usize>> {
        let mut groups: HashMap<K, VecDeque<usize>> = HashMap::default();
        for index in self.unpaired(side) {
            if let Some(key) = key(&self.items[side][index]) {
                groups.entry(key).or_default().push_back(index);
            }
        }
        groups
    }
}

/// The indices of those of `own` that are nearest to one of `others`, and no more than `others` has.
fn nearest(own: &[u32], others: &[u32]) -> Vec<usize> {
    let others = others.iter().copied().sorted().collect_vec();
    let distance = |position: u32| {
        let next = others.partition_point(|other| *other < position);
        let around = others[next.saturating_sub(1)..].iter().take(2);
        around.map(|other| other.abs_diff(position)).min()
    };
    let by_distance = (0..own.len()).sorted_by_key(|index| distance(own[*index]));
    by_distance.take(others.len()).sorted().collect()
}
