//! How often a loop or a function ran, and what limits its speed. The facts come from its machine code,
//! from callgrind's counts and from its measured time.

mod advice;
mod chain;
mod decide;
mod entries;
mod processor;
mod region;
mod vectors;
mod words;
mod work;

use itertools::Itertools;

use super::built::Built;
use super::costs::Costs;
use crate::model::{CodeIndex, Phrase, RoutineId, Span};
use crate::support::text::{compact, counted};
pub use decide::Limit;
use region::Region;
use work::Work;

/// The limit of one machine loop or function stands for a whole spot if it has this much of its cost.
const MOST: f64 = 0.4;

/// The machine code of a spot: a loop's versions, or a function's clones.
pub struct Code<'c> {
    /// The costliest first.
    regions: Vec<Region<'c>>,
}

#[derive(Default)]
pub struct Diagnosis {
    pub limit: Option<Limit>,
    /// It waits for memory or for a chain that no compiler can shorten, so fewer instructions would not help.
    pub is_limited_otherwise: bool,
    /// The evidence for the limit comes first.
    pub facts: Vec<Phrase>,
    pub advice: Option<Phrase>,
}

impl<'c> Code<'c> {
    pub fn of_loop(built_loop: usize, built: &'c Built, costs: &'c Costs) -> Self {
        let parts = built.parts_of(built_loop).into_iter();
        Code::new(parts.map(|(function, index)| Region::new(function, Some(index), built, costs)))
    }

    pub fn outside_loops(routine: RoutineId, built: &'c Built, costs: &'c Costs) -> Self {
        Code::new(built.functions_of(routine).iter().map(|it| Region::new(*it, None, built, costs)))
    }

    fn new(regions: impl Iterator<Item = Region<'c>>) -> Self {
        let cost = |region: &Region| std::cmp::Reverse(region.cost.weight.to_bits());
        Code { regions: regions.sorted_by_cached_key(cost).collect() }
    }

    /// The first instruction of its costliest part.
    pub fn first_instruction(&self) -> Option<CodeIndex> {
        let region = self.regions.first()?;
        Some(region.index(*region.positions.first()?))
    }

    /// `None` if its costliest part was not counted.
    pub fn iterations(&self) -> Option<u64> {
        let all =
            self.that_ran().into_iter().filter_map(Region::repeats).fold(0, u64::saturating_add);
        let hottest = self.regions.first()?;
        // valgrind may take another path than the processor did.
        hottest.repeats().filter(|repeats| *repeats > 0 || hottest.cost.weight == 0.0).map(|_| all)
    }

    pub fn entries(&self) -> Option<u64> {
        self.iterations()?;
        entries::of(&self.that_ran())
    }

    /// Control may pass the start of a version only to choose another. That is no iteration.
    fn that_ran(&self) -> Vec<&Region<'c>> {
        let started = self.regions.iter().filter(|region| region.repeats() > Some(0));
        started.max_set_by_key(|region| region.has_reached_its_end())
    }

    /// Its iterations for each entry.
    fn length(&self) -> Option<u64> {
        self.iterations()?.checked_div(self.entries()?)
    }

    /// `share` is that of the whole spot.
    pub fn diagnose(&self, share: f64) -> Diagnosis {
        let mut diagnosis = Diagnosis::default();
        let Some(hottest) = self.regions.first() else { return diagnosis };
        let alike = self.regions.iter().filter(|it| it.positions.len() == hottest.positions.len());
        let stands_for_all = alike.map(|region| region.cost.weight).sum::<f64>() >= MOST * share;
        if let Some(work) = Work::of(hottest).filter(|_| stands_for_all) {
            let explained =
                decide::limit(&work).and_then(|it| Some((it, words::explain(it, &work)?)));
            match explained {
                Some((limit, words)) => {
                    diagnosis = Diagnosis {
                        limit: Some(limit),
                        is_limited_otherwise: limit == Limit::Memory
                            || limit == Limit::Latency && work.is_serial(),
                        facts: vec![words.evidence],
                        advice: words.advice,
                    };
                }
                None => diagnosis.facts.extend(words::without_limit(&work)),
            }
        }
        if hottest.machine_loop.is_some() {
            diagnosis.facts.extend(diagnosis.limit.and_then(|_| self.part_of_hottest()));
            let (on_vectors, advice) =
                vectors::describe(&self.regions, self.length(), diagnosis.limit).unzip();
            diagnosis.facts.extend(on_vectors.into_iter().chain(self.bounds_checks()));
            diagnosis.advice = advice.flatten().map(Phrase::new).or(diagnosis.advice);
        }
        diagnosis
    }

    /// Says whose iterations the limit is about, if other machine loops have most of them.
    fn part_of_hottest(&self) -> Option<Phrase> {
        let (own, all) = (self.regions.first()?.repeats()?, self.iterations()?);
        let (parts, iterations) = (self.that_ran().len(), compact(own as f64));
        let words = format!(
            "That holds for the costliest of its {parts} loops of machine code, with {iterations} of the iterations"
        );
        (own < all / 2).then(|| Phrase::new(words))
    }

    fn bounds_checks(&self) -> Option<Phrase> {
        let hottest = self.regions.first()?;
        let has_run =
            |position: usize| hottest.repeats().is_none() || hottest.count(position).executed > 0;
        let positions = hottest.positions.iter().copied();
        let all = positions.filter(|it| hottest.instruction(*it).is_bounds_check).collect_vec();
        let checks = all.iter().copied().filter(|it| has_run(*it)).collect_vec();
        let lines = checks.iter().filter_map(|position| hottest.line(*position)).sorted().dedup();
        let ran = if checks.len() < all.len() {
            format!(" of which {} ran,", checks.len())
        } else {
            String::new()
        };
        let lead =
            Phrase::new(format!("Its code has {},{ran} at ", counted(all.len(), "bounds check")));
        Some(lines.collect_vec())
            .filter(|lines| !lines.is_empty())
            .map(|it| lead.list(it.into_iter().map(Span::Place)))
    }
}
