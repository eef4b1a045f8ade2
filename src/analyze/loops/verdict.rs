//! One verdict for each source loop, whichever compiler gave it.

use itertools::Itertools;

use super::SourceLoop;
use crate::analyze::Report;
use crate::analyze::rules::Copy;
use crate::model::{OrderedMap, Outcome, Phrase, Place, Remark, RoutineId};
use crate::text::{clip, counted};

pub struct Verdict {
    pub place: Option<Place>,
    /// The routines that hold a copy, each with what became of that copy.
    pub holders: Vec<(RoutineId, Outcome)>,
    /// One sentence for each outcome. Where there are several, each names its routines.
    pub outcomes: Vec<Phrase>,
}

impl Report {
    pub fn verdicts(&self) -> Vec<Verdict> {
        super::diagnosed(self).iter().filter_map(|source_loop| source_loop.verdict(self)).collect()
    }
}

impl Remark {
    /// What was done to a loop, in a few words.
    pub fn loop_success(&self) -> Option<String> {
        let number = |key| self.message.number::<u32>(key);
        Some(match self.name.as_str() {
            "Vectorized" => {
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
            "FullyUnrolled" => "fully unrolled".to_owned(),
            "PartialUnrolled" => match number("UnrollCount") {
                Some(times) => format!("unrolled {times}"),
                None => "unrolled".to_owned(),
            },
            _ => return None,
        })
    }
}

impl SourceLoop<'_> {
    fn verdict(&self, report: &Report) -> Option<Verdict> {
        let copies = || self.vectorized.iter().chain(&self.refused).chain(&self.unrolled);
        let first = copies().next()?;
        // A library's loops share a place, so this cannot be joined to the vectorizer's verdict.
        let is_partly_unrolled = |copy: &Copy| copy.remark.name == "PartialUnrolled";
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
        // The loop's finding has them all.
        let why = self.obstacles.first().map(|why| {
            let summary = why.summary(first.remark.place, report);
            match self.obstacles.len() - 1 {
                0 => summary,
                more => summary.words(format!(" (+{})", counted(more, "obstacle"))),
            }
        });
        let holders = by_routine.iter().map(|(id, outcomes)| {
            (*id, if outcomes[0] == REFUSED { Outcome::Missed } else { Outcome::Applied })
        });
        Some(Verdict {
            place: self.place_of(first, report),
            holders: holders.collect(),
            outcomes: outcomes.chain(why).collect(),
        })
    }
}

const REFUSED: &str = "not vectorized";
