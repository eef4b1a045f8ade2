//! One verdict for each source loop, whichever compiler gave it.

use itertools::Itertools;

use super::SourceLoop;
use crate::analyze::Report;
use crate::analyze::occurrence::Occurrence;
use crate::model::{Extent, Fact, OrderedMap, Outcome, Phrase, Place, Remark, RoutineId, Verdict};
use crate::support::text::{clip, counted};

pub struct LoopVerdict {
    /// An index into the source loops.
    pub source_loop: usize,
    pub place: Option<Place>,
    /// The routines that hold a copy, each with what became of that copy.
    pub holders: Vec<(RoutineId, Outcome)>,
    pub vectorized_in: Vec<RoutineId>,
    /// One sentence for each outcome. Where there are several, each names its routines.
    pub outcomes: Vec<Phrase>,
}

pub fn verdicts(loops: &[SourceLoop], report: &Report) -> Vec<LoopVerdict> {
    loops
        .iter()
        .enumerate()
        .filter_map(|(index, source_loop)| source_loop.verdict(index, report))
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
    pub fn words_in(&self, routine: RoutineId, outcome: Outcome, report: &Report) -> Phrase {
        let decided = if outcome == Outcome::Missed { &self.refused } else { &self.vectorized };
        let copies = decided.iter().chain(&self.unrolled).filter(|copy| copy.id == routine);
        // This copy is still a loop, so it is not the one that was fully unrolled.
        let copies = copies.filter(|copy| copy.remark.fact != Fact::Unrolled(Extent::Full));
        let words =
            copies.map(|copy| copy.remark.loop_success().unwrap_or_else(|| REFUSED.to_owned()));
        let words = Phrase::new(words.unique().join(", "));
        match self.first_obstacle(report).filter(|_| outcome == Outcome::Missed) {
            Some(why) => words.words(" · ").and(why),
            None => words,
        }
    }

    /// The loop's finding names them all.
    fn first_obstacle(&self, report: &Report) -> Option<Phrase> {
        let summary = self.obstacles.first()?.summary(self.refused.first()?.remark.place, report);
        Some(match self.obstacles.len() - 1 {
            0 => summary,
            more => summary.words(format!(" (+{})", counted(more, "obstacle"))),
        })
    }

    fn verdict(&self, index: usize, report: &Report) -> Option<LoopVerdict> {
        let copies = || self.vectorized.iter().chain(&self.refused).chain(&self.unrolled);
        let first = copies().next()?;
        // All uses of a library's loop share a place, so an unrolling there may be of any of them.
        let is_partly_unrolled =
            |copy: &Occurrence| copy.remark.fact == Fact::Unrolled(Extent::Partial);
        if first.is_from_library(report) && copies().all(is_partly_unrolled) {
            return None;
        }
        let mut by_routine: OrderedMap<RoutineId, Vec<String>> = OrderedMap::default();
        for copy in copies() {
            let words = copy.remark.loop_success().unwrap_or_else(|| REFUSED.to_owned());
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
            if by_outcome.len() == 1 {
                return Phrase::new(words);
            }
            let holders = holders.iter().map(|id| report.routine(*id).identity);
            let holders = holders.unique_by(|holder| report.names.short(holder.symbol));
            Phrase::new(words).words(" in ").list(holders.map(|holder| report.mention(holder)))
        });
        let holders = by_routine.iter().map(|(id, outcomes)| {
            (*id, if outcomes[0] == REFUSED { Outcome::Missed } else { Outcome::Applied })
        });
        Some(LoopVerdict {
            source_loop: index,
            place: self.place_of(first, report),
            holders: holders.collect(),
            vectorized_in: self.vectorized.iter().map(|copy| copy.id).collect(),
            outcomes: outcomes.chain(self.first_obstacle(report)).collect(),
        })
    }
}

const REFUSED: &str = "not vectorized";
