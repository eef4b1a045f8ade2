//! One verdict for each source loop, whichever compiler gave it.

use itertools::Itertools;
use rayon::prelude::*;
use ustr::Ustr;

use super::SourceLoop;
use crate::analyze::Program;
use crate::analyze::occurrence::Occurrence;
use crate::model::dialect::Sum;
use crate::model::{
    Extent, Fact, Identity, OrderedMap, Outcome, Phrase, Place, Remark, RoutineId, Span, Verdict,
};
use crate::support::text::{clip, counted};

pub struct LoopVerdict {
    /// An index into the source loops.
    pub source_loop: usize,
    pub place: Option<Place>,
    /// The function whose source has the loop, if a record declares it.
    pub written_in: Option<Identity>,
    pub holders: Vec<Holder>,
    pub vectorized_in: Vec<RoutineId>,
    /// What became of the copies, such as "not vectorized", each with the routines that it holds for.
    outcomes: Box<[(Ustr, Phrase)]>,
    /// The distinct first obstacles of the holders, each with the first routine that has it.
    obstacles: Box<[(Phrase, Span)]>,
}

/// A routine that holds a copy of a loop.
#[derive(Clone, Copy)]
pub struct Holder {
    pub routine: RoutineId,
    pub outcome: Outcome,
    /// An index into the verdict's outcomes.
    words: usize,
    /// An index into the verdict's obstacles.
    obstacle: Option<usize>,
}

impl LoopVerdict {
    /// What became of the loop in `holder` and why, and then what became of it elsewhere. Without a
    /// holder, every outcome names its routines.
    pub fn sentences(&self, holder: Option<Holder>) -> impl Iterator<Item = Phrase> {
        let own = holder.map(|holder| holder.words);
        let first = own.map(|index| Phrase::new(self.outcomes[index].0));
        let others = self.outcomes.iter().enumerate().filter(move |(index, _)| own != Some(*index));
        let others = others
            .map(|(_, (words, routines))| Phrase::new(words).words(" in ").and(routines.clone()));
        let is_refused_here = holder.is_some_and(|holder| holder.outcome == Outcome::Missed);
        let why = match holder.and_then(|holder| holder.obstacle) {
            Some(index) => Some(self.obstacles[index].0.clone()),
            None if is_refused_here => None,
            None => self.obstacle_elsewhere(),
        };
        let (why_here, why_there) = if is_refused_here { (why, None) } else { (None, why) };
        first.into_iter().chain(why_here).chain(others).chain(why_there)
    }

    /// It names its routine if other copies have other obstacles.
    fn obstacle_elsewhere(&self) -> Option<Phrase> {
        let (why, routine) = self.obstacles.first().cloned()?;
        Some(match self.obstacles.len() {
            1 => why,
            _ => Phrase::new("In ").then(routine).words(": ").and(why),
        })
    }
}

pub fn verdicts(loops: &[SourceLoop], program: &Program) -> Vec<LoopVerdict> {
    loops
        .par_iter()
        .enumerate()
        .filter_map(|(index, source_loop)| source_loop.verdict(index, program))
        .collect()
}

impl Remark {
    /// What was done to a loop, in a few words.
    pub fn loop_success(&self) -> Option<String> {
        let number = |key| self.message.number::<u32>(key);
        Some(match self.fact {
            Fact::Verdict(Verdict::Vectorized) => {
                match (self.message.arg("VectorizationFactor"), number("VectorBytes")) {
                    // A scalable width is written `vscale x 4`.
                    (Some(width), _) => {
                        let times = number("InterleaveCount").map(|times| format!(" × {times}"));
                        format!(
                            "vectorized {}{}",
                            clip(&width.value, 16),
                            times.unwrap_or_default()
                        )
                    }
                    (None, Some(bytes)) if self.has_sum(Sum::Serial) => {
                        format!("vectorized, {bytes} bytes wide, but it sums one element at a time")
                    }
                    (None, Some(bytes)) => format!("vectorized, {bytes} bytes wide"),
                    (None, None) => "vectorized".to_owned(),
                }
            }
            Fact::Unrolled(Extent::Full) | Fact::Jammed(Extent::Full) => {
                "fully unrolled".to_owned()
            }
            Fact::Unrolled(Extent::Partial) | Fact::Jammed(Extent::Partial) => {
                match number("UnrollCount") {
                    Some(times) => format!("unrolled {times}"),
                    None => "unrolled".to_owned(),
                }
            }
            _ => return None,
        })
    }
}

impl SourceLoop<'_> {
    /// What became of its copies in one routine that had this outcome.
    pub fn words_in(&self, routine: RoutineId, outcome: Outcome, program: &Program) -> Phrase {
        let decided = if outcome == Outcome::Missed { &self.refused } else { &self.vectorized };
        let copies = decided.iter().chain(&self.unrolled).filter(|copy| copy.id == routine);
        // This copy is still a loop, so it is not the one that was fully unrolled.
        let copies = copies.filter(|copy| copy.remark.fact != Fact::Unrolled(Extent::Full));
        let otherwise = if outcome == Outcome::Missed { REFUSED } else { BY_HAND };
        let words = copies.map(|copy| outcome_of(copy, otherwise));
        let words = Phrase::new(words.unique().join(", "));
        match self.first_obstacle(routine, program).filter(|_| outcome == Outcome::Missed) {
            Some(why) => words.words(" · ").and(why),
            None => words,
        }
    }

    /// The loop's finding names them all.
    fn first_obstacle(&self, routine: RoutineId, program: &Program) -> Option<Phrase> {
        let obstacles = self.obstacles_in(routine);
        let summary = obstacles.first()?.summary(self.refused.first()?.remark.place, program);
        Some(match obstacles.len() - 1 {
            0 => summary,
            more => summary.words(format!(" (+{})", counted(more, "obstacle"))),
        })
    }

    fn verdict(&self, index: usize, program: &Program) -> Option<LoopVerdict> {
        let copies = || self.vectorized.iter().chain(&self.refused).chain(&self.unrolled);
        let first = copies().next()?;
        // All uses of a library's loop share a place, so an unrolling there may be of any of them.
        let is_partly_unrolled =
            |copy: &Occurrence| copy.remark.fact == Fact::Unrolled(Extent::Partial);
        if first.is_from_library(program) && copies().all(is_partly_unrolled) {
            return None;
        }
        let mut by_routine: OrderedMap<RoutineId, Vec<String>> = OrderedMap::default();
        for (index, copy) in copies().enumerate() {
            let words =
                outcome_of(copy, if index < self.vectorized.len() { BY_HAND } else { REFUSED });
            let outcomes = by_routine.entry(copy.id).or_default();
            if !outcomes.contains(&words) {
                outcomes.push(words);
            }
        }
        let mut by_outcome: OrderedMap<String, Vec<RoutineId>> = OrderedMap::default();
        for (id, outcomes) in &by_routine {
            by_outcome.entry(outcomes.join(", ")).or_default().push(*id);
        }
        let outcomes = by_outcome.iter().map(|(words, holders)| {
            let holders = holders.iter().map(|id| program.routine(*id).identity);
            let holders = holders.unique_by(|holder| program.names.short(holder.symbol));
            (
                Ustr::from(words),
                Phrase::default().list(holders.map(|holder| program.mention(holder))),
            )
        });
        let mut obstacles: OrderedMap<Phrase, Span> = OrderedMap::default();
        let mut holders = Vec::with_capacity(by_routine.len());
        for (words, (text, routines)) in by_outcome.iter().enumerate() {
            let outcome =
                if text.starts_with(REFUSED) { Outcome::Missed } else { Outcome::Applied };
            for &routine in routines {
                let obstacle = self.first_obstacle(routine, program).map(|why| {
                    let entry = obstacles.entry(why);
                    let index = entry.index();
                    entry.or_insert_with(|| program.mention(program.routine(routine).identity));
                    index
                });
                holders.push(Holder { routine, outcome, words, obstacle });
            }
        }
        Some(LoopVerdict {
            source_loop: index,
            place: self.place_of(first, program),
            written_in: self
                .refused
                .first()
                .unwrap_or(first)
                .written_in(program)
                .filter(|_| !first.is_from_library(program)),
            holders,
            vectorized_in: self.vectorized.iter().map(|copy| copy.id).collect(),
            outcomes: outcomes.collect(),
            obstacles: obstacles.into_iter().collect(),
        })
    }
}

const REFUSED: &str = "not vectorized";
const BY_HAND: &str = "vectorized by hand, with intrinsics";

/// `if_refused` is for a copy that the compiler did nothing to.
fn outcome_of(copy: &Occurrence, if_refused: &str) -> String {
    copy.remark.loop_success().unwrap_or_else(|| if_refused.to_owned())
}
