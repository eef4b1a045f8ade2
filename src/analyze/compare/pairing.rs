//! Pairs the items of two lists, by one key after another, the strictest first.

use std::collections::VecDeque;
use std::hash::Hash;

use foldhash::HashMap;

pub const BEFORE: usize = 0;
pub const AFTER: usize = 1;

pub struct Pairing {
    /// For each side, its items in the order that equal keys are paired in.
    order: [Vec<usize>; 2],
    /// For each side, each item's partner on the other.
    partners: [Vec<Option<usize>>; 2],
}

impl Pairing {
    pub fn new<K: Ord>(lengths: [usize; 2], order: impl Fn(usize, usize) -> K) -> Self {
        let sorted = |side: usize| {
            let mut items: Vec<usize> = (0..lengths[side]).collect();
            items.sort_by_cached_key(|&item| order(side, item));
            items
        };
        Pairing {
            order: [BEFORE, AFTER].map(sorted),
            partners: lengths.map(|length| vec![None; length]),
        }
    }

    pub fn partner(&self, side: usize, item: usize) -> Option<usize> {
        self.partners[side][item]
    }

    /// One number for both items of a pair.
    pub fn shared(&self, side: usize, item: usize) -> Option<usize> {
        self.partner(side, item).map(|partner| if side == AFTER { item } else { partner })
    }

    pub fn unpaired(&self, side: usize) -> impl Iterator<Item = usize> {
        self.order[side].iter().copied().filter(move |&item| self.partner(side, item).is_none())
    }

    pub fn join(&mut self, before: usize, after: usize) {
        if self.partner(BEFORE, before).is_none() && self.partner(AFTER, after).is_none() {
            self.partners[BEFORE][before] = Some(after);
            self.partners[AFTER][after] = Some(before);
        }
    }

    pub fn part(&mut self, before: usize) {
        if let Some(after) = self.partners[BEFORE][before].take() {
            self.partners[AFTER][after] = None;
        }
    }

    /// `key` takes a side and an item. An item without a key waits for the next pass.
    pub fn by<K: Hash + Eq>(&mut self, key: impl Fn(usize, usize) -> Option<K>) {
        self.by_if(key, |_, _| true);
    }

    /// `fits` takes an item of each side.
    pub fn by_if<K: Hash + Eq>(
        &mut self,
        key: impl Fn(usize, usize) -> Option<K>,
        fits: impl Fn(usize, usize) -> bool,
    ) {
        /// Keeps a pass linear when thousands of items share a key and none fits.
        const TRIED: usize = 64;
        let mut waiting = self.groups(BEFORE, &key);
        for after in self.unpaired(AFTER).collect::<Vec<_>>() {
            let Some(group) = key(AFTER, after).and_then(|key| waiting.get_mut(&key)) else {
                continue;
            };
            let position = group.iter().take(TRIED).position(|&before| fits(before, after));
            if let Some(before) = position.and_then(|position| group.remove(position)) {
                self.join(before, after);
            }
        }
    }

    /// Only where one item on each side has the key.
    pub fn by_unique<K: Hash + Eq>(&mut self, key: impl Fn(usize, usize) -> Option<K>) {
        let [before, after] = [BEFORE, AFTER].map(|side| self.groups(side, &key));
        for (key, olds) in before {
            if let Some(news) = after.get(&key).filter(|news| news.len() == 1 && olds.len() == 1) {
                self.join(olds[0], news[0]);
            }
        }
    }

    fn groups<K: Hash + Eq>(
        &self,
        side: usize,
        key: impl Fn(usize, usize) -> Option<K>,
    ) -> HashMap<K, VecDeque<usize>> {
        let mut groups: HashMap<K, VecDeque<usize>> = HashMap::default();
        for (key, item) in self.unpaired(side).filter_map(|item| Some((key(side, item)?, item))) {
            groups.entry(key).or_default().push_back(item);
        }
        groups
    }
}
