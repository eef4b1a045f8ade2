//! Weighted stacks, whatever their frames stand for.

use ustr::Ustr;

use super::OrderedMap;
use crate::support::limits;

/// What the weights of a profile are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weighing {
    /// Nanoseconds: each sample of a clock weighs its period.
    Time,
    /// Each sample of this event weighs its period.
    Sampled(Ustr),
    /// Every one of these events was counted, as callgrind does.
    Counted(Ustr),
    /// Numbers of no stated unit, as in folded stacks. They may be sums of periods.
    Unstated,
}

impl Weighing {
    pub fn words(self) -> String {
        match self {
            Weighing::Time => "time".to_owned(),
            Weighing::Sampled(event) => format!("samples of {event}"),
            Weighing::Counted(event) => format!("counts of {event}"),
            Weighing::Unstated => "samples".to_owned(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cost {
    /// In the unit of the profile's [`Weighing`].
    pub weight: f64,
    /// How many samples that came from. A counted profile has none.
    pub samples: f64,
}

impl std::ops::AddAssign for Cost {
    fn add_assign(&mut self, more: Cost) {
        self.weight += more.weight;
        self.samples += more.samples;
    }
}

/// Each distinct stack once, as its innermost frame and the index of the stack that called it.
/// A caller's stack always comes first. Its cost is that of the samples that end there.
#[derive(Clone, Default)]
pub struct StackTable {
    stacks: OrderedMap<(Option<u32>, u32), Cost>,
    /// The table was full, so some samples have lost their outer callers.
    pub is_cut: bool,
}

impl StackTable {
    /// `frames` are outermost first. A sample without any is dropped, so give it an unknown one.
    pub fn add(&mut self, frames: &[u32], cost: Cost) {
        /// What a sample keeps once the table is full: where it was, and the call that led there.
        const INNERMOST: usize = 2;
        let mut frames = &frames[frames.len().saturating_sub(limits::FOLDED_DEPTH)..];
        if self.stacks.len() >= limits::PROFILE_STACKS
            && frames.len() > INNERMOST
            && !self.has(frames)
        {
            self.is_cut = true;
            frames = &frames[frames.len() - INNERMOST..];
        }
        let stack = frames.iter().fold(None, |caller, &frame| Some(self.insert(caller, frame)));
        if let Some(stack) = stack {
            self.stacks[stack as usize] += cost;
        }
    }

    /// Adds another table's stacks, whose frames `renumber` turns into ours.
    pub fn add_all(
        &mut self,
        other: &StackTable,
        mut renumber: impl FnMut(u32) -> u32,
        reweigh: impl Fn(Cost) -> Cost,
    ) {
        self.is_cut |= other.is_cut;
        for (mut frames, cost) in other.iter() {
            frames.iter_mut().for_each(|frame| *frame = renumber(*frame));
            self.add(&frames, reweigh(cost));
        }
    }

    /// Every stack, also those that only lead to others: the index of its caller's stack in this
    /// list, its innermost frame, and its cost.
    pub fn nodes(
        &self,
    ) -> impl ExactSizeIterator<Item = (Option<u32>, u32, Cost)> + DoubleEndedIterator {
        self.stacks.iter().map(|((caller, frame), cost)| (*caller, *frame, *cost))
    }

    fn insert(&mut self, caller: Option<u32>, frame: u32) -> u32 {
        let entry = self.stacks.entry((caller, frame));
        let index = entry.index() as u32;
        entry.or_default();
        index
    }

    fn has(&self, frames: &[u32]) -> bool {
        let find = |caller, &frame| Some(Some(self.stacks.get_index_of(&(caller, frame))? as u32));
        frames.iter().try_fold(None, find).is_some()
    }

    /// Each stack that samples end in, outermost frame first, with their cost.
    pub fn iter(&self) -> impl Iterator<Item = (Vec<u32>, Cost)> {
        let sampled = self.stacks.iter().filter(|(_, cost)| cost.weight > 0.0);
        sampled.map(|(innermost, cost)| {
            let caller = |(caller, _): &&(Option<u32>, u32)| {
                Some(self.stacks.get_index((*caller)? as usize)?.0)
            };
            let mut frames: Vec<u32> =
                std::iter::successors(Some(innermost), caller).map(|(_, frame)| *frame).collect();
            frames.reverse();
            (frames, *cost)
        })
    }

    /// The innermost frame of each of those stacks.
    pub fn innermost(&self) -> impl Iterator<Item = (u32, Cost)> {
        let sampled = self.stacks.iter().filter(|(_, cost)| cost.weight > 0.0);
        sampled.map(|((_, frame), cost)| (*frame, *cost))
    }

    pub fn total(&self) -> Cost {
        let mut total = Cost::default();
        self.stacks.values().for_each(|cost| total += *cost);
        total
    }
}
