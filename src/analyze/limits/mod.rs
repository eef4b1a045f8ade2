//! How often a loop or a function ran, and what limits its speed. The facts come from its machine code,
//! from callgrind's counts and from its measured time.

mod chain;
mod decide;
mod processor;
mod region;
mod words;
mod work;

use itertools::Itertools;

use super::Program;
use super::built::Built;
use super::costs::{Costs, percent};
use crate::model::{CodeIndex, Phrase, RoutineId, Span};
use crate::support::text::counted;
pub use decide::Limit;
use region::Region;
use work::Work;

/// A loop is vector code if this part of its instructions works on vectors.
const VECTOR_PART: f64 = 0.25;
/// A smaller part of a loop's cost is not worth a sentence.
const NOTABLE_PART: f64 = 0.05;
/// The limit of one machine loop or function stands for a whole spot if it has this much of its cost.
const MOST: f64 = 0.4;

/// With fewer iterations for each entry, a loop's length is why its vector body has little to do.
const SHORT_FOR_VECTORS: u64 = 32;

const FOR_SHORT_RUNS: &str = "Its runs are too short for the vector code: give it longer ones, or pad them to a multiple of its step";
const FOR_NARROW_VECTORS: &str = "No hot code has vectors wider than 16 bytes. If all your machines have AVX2, compile for x86-64-v3";

/// The machine code of a spot: a loop's versions, or a function's clones.
pub struct Code<'c> {
    /// The costliest first.
    regions: Vec<Region<'c>>,
}

#[derive(Default)]
pub struct Diagnosis {
    pub limit: Option<Limit>,
    /// Its limit is memory, or a chain of dependent loads that hit the cache.
    pub waits_for_loads: bool,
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
        let all = self.regions.iter().filter_map(Region::repeats).fold(0, u64::saturating_add);
        let hottest = self.regions.first()?;
        // valgrind may take another path than the processor did.
        hottest.repeats().filter(|repeats| *repeats > 0 || hottest.cost.weight == 0.0).map(|_| all)
    }

    /// A vector loop and its remainder are entered as one. Copies of one loop are each entered.
    pub fn entries(&self) -> Option<u64> {
        self.iterations()?;
        let ran = self.regions.iter().filter(|region| region.repeats().is_some_and(|it| it > 0));
        let ran: Vec<_> =
            ran.map(|region| Some((region, region.entries()?))).collect::<Option<_>>()?;
        let mut apart: Vec<(&Region, u64)> = Vec::new();
        for (region, entries) in ran.into_iter().sorted_by_key(|it| std::cmp::Reverse(it.1)) {
            if !apart.iter().any(|(other, _)| are_one_after_another(region, other)) {
                apart.push((region, entries));
            }
        }
        Some(apart.iter().fold(0, |sum, (_, entries)| sum.saturating_add(*entries)))
    }

    /// `share` is that of the whole spot.
    pub fn diagnose(&self, share: f64, program: &Program) -> Diagnosis {
        let mut diagnosis = Diagnosis::default();
        let Some(hottest) = self.regions.first() else { return diagnosis };
        let alike = self.regions.iter().filter(|it| it.positions.len() == hottest.positions.len());
        let stands_for_all = alike.map(|region| region.cost.weight).sum::<f64>() >= MOST * share;
        if let Some(work) = Work::of(hottest).filter(|_| stands_for_all) {
            let explained =
                decide::limit(&work).and_then(|it| Some((it, words::explain(it, &work, program)?)));
            match explained {
                Some((limit, words)) => {
                    diagnosis = Diagnosis {
                        limit: Some(limit),
                        waits_for_loads: limit == Limit::Memory
                            || limit == Limit::Latency && work.chain.first_load().is_some(),
                        facts: vec![words.evidence],
                        advice: words.advice,
                    };
                }
                None => diagnosis.facts.extend(words::without_limit(&work)),
            }
        }
        if hottest.machine_loop.is_some() {
            let (on_vectors, advice) = self.vectors(diagnosis.limit).unzip();
            diagnosis.facts.extend(on_vectors.into_iter().chain(self.bounds_checks()));
            diagnosis.advice = advice.flatten().map(Phrase::new).or(diagnosis.advice);
        }
        diagnosis
    }

    /// The width that its vectors really have, and how much of its cost is in scalar versions of it.
    /// Advice on them is only for a loop that does not wait for memory.
    fn vectors(&self, limit: Option<Limit>) -> Option<(Phrase, Option<&'static str>)> {
        let (vector, scalar): (Vec<_>, Vec<_>) = self.regions.iter().partition(|it| is_vector(it));
        let cost = |regions: &[&Region]| regions.iter().map(|it| it.cost.weight).sum::<f64>();
        let (bytes, _) = vector.first()?.vectors();
        let scalar_part = cost(&scalar) / (cost(&scalar) + cost(&vector));
        let is_remainder =
            scalar.first().is_some_and(|scalar| vector.iter().any(|it| it.leads_to(scalar)));
        let noun = if is_remainder { "the scalar remainder" } else { "a scalar version of it" };
        let has_run = !vector.iter().all(|region| region.repeats() == Some(0));
        let words = match has_run {
            false => format!(
                "Its code for {bytes}-byte vectors never ran, so all of its cost is in scalar code"
            ),
            true if scalar_part >= NOTABLE_PART => {
                format!(
                    "It works on {bytes}-byte vectors, but {} of its cost is in {noun}",
                    percent(scalar_part)
                )
            }
            true => format!("It works on {bytes}-byte vectors"),
        };

        let length = self
            .iterations()
            .zip(self.entries())
            .and_then(|(all, entries)| all.checked_div(entries));
        let is_short = length.is_some_and(|length| length < SHORT_FOR_VECTORS);
        let functions = self.regions[0].built.functions.iter();
        let mut operations =
            functions.flat_map(|it| &it.code.instructions).filter_map(|it| it.operation);
        let advice = match limit {
            Some(Limit::Memory) => None,
            _ if scalar_part >= MOST && is_short => Some(FOR_SHORT_RUNS),
            Some(Limit::Throughput)
                if scalar_part < MOST && operations.all(|it| it.vector_bytes <= 16) =>
            {
                Some(FOR_NARROW_VECTORS)
            }
            _ => None,
        };
        Some((Phrase::new(words), advice))
    }

    fn bounds_checks(&self) -> Option<Phrase> {
        let hottest = self.regions.first()?;
        let has_run =
            |position: usize| hottest.repeats().is_none() || hottest.count(position).executed > 0;
        let positions = hottest.positions.iter().copied();
        let checks = positions
            .filter(|it| hottest.instruction(*it).is_bounds_check && has_run(*it))
            .collect_vec();
        let lines = checks.iter().filter_map(|position| hottest.line(*position)).sorted().dedup();
        let lead =
            Phrase::new(format!("Its code has {}, at ", counted(checks.len(), "bounds check")));
        Some(lines.collect_vec())
            .filter(|lines| !lines.is_empty())
            .map(|it| lead.list(it.into_iter().map(Span::Place)))
    }
}

fn is_vector(region: &Region) -> bool {
    let (_, instructions) = region.vectors();
    instructions > 0 && instructions as f64 >= VECTOR_PART * region.positions.len() as f64
}

/// Whether two machine loops are stages of one run of a source loop. Copies that inlining or unrolling
/// made come through other calls, or have the same size and vectors.
fn are_one_after_another(one: &Region, other: &Region) -> bool {
    let calls = |region: &Region| {
        let chains = region.positions.iter().map(|it| region.code.chain(region.instruction(*it)));
        let shortest = chains.filter(|chain| !chain.is_empty()).min_by_key(|chain| chain.len());
        shortest.map(|chain| {
            chain[1..].iter().filter(|it| !it.library).map(|it| it.place).collect_vec()
        })
    };
    let shape = |region: &Region| (region.positions.len(), region.vectors());
    shape(one) != shape(other)
        && calls(one) == calls(other)
        && (one.leads_to(other) || other.leads_to(one))
}
