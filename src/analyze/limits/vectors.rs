//! The width that a loop's vectors really have, and how much of its cost is in scalar versions of it.

use super::advice;
use super::decide::Limit;
use super::region::Region;
use crate::analyze::costs::percent;
use crate::model::Phrase;

/// A machine loop is vector code if this part of its instructions works on vectors.
const VECTOR_PART: f64 = 0.25;
/// Parts of a loop's cost, or of its instructions, that are worth a sentence and worth advice.
const NOTABLE_PART: f64 = 0.05;
const LARGE_PART: f64 = 0.4;
/// With fewer iterations for each entry, a loop's length is why its vector body has little to do.
const SHORT: u64 = 32;

/// A sentence, and any advice. `versions` are the loop's machine loops, the costliest first, and
/// `length` is its iterations for each entry. `None` if it has no vector code.
pub fn describe(
    versions: &[Region],
    length: Option<u64>,
    limit: Option<Limit>,
) -> Option<(Phrase, Option<&'static str>)> {
    let (vector, scalar): (Vec<_>, Vec<_>) =
        versions.iter().partition(|it| part_on_vectors(it) >= VECTOR_PART);
    let cost = |regions: &[&Region]| regions.iter().map(|region| region.cost.weight).sum::<f64>();
    let main = *vector.first()?;
    let scalar_part = cost(&scalar) / (cost(&scalar) + cost(&vector));

    let (bytes, instructions) = main.vectors();
    let never_ran = vector.iter().all(|it| it.repeats() == Some(0) && it.cost.weight == 0.0);
    let words = if never_ran {
        format!("Its code for {bytes}-byte vectors never ran, so all of its cost is in scalar code")
    } else if scalar_part >= NOTABLE_PART {
        let is_remainder = vector.iter().any(|it| it.leads_to(scalar[0]));
        let noun = if is_remainder { "the scalar remainder" } else { "a scalar version of it" };
        format!(
            "It works on {bytes}-byte vectors, but {} of its cost is in {noun}",
            percent(scalar_part)
        )
    } else {
        format!(
            "It works on {bytes}-byte vectors, with {instructions} of its {} instructions",
            main.positions.len()
        )
    };

    let advice = match limit {
        Some(Limit::Memory) => None,
        _ if scalar_part >= LARGE_PART => {
            length.is_some_and(|it| it < SHORT).then_some(advice::SHORT_VECTOR_LOOP)
        }
        Some(Limit::Throughput) if part_on_vectors(main) >= LARGE_PART => {
            let code = main.built.functions.iter().flat_map(|function| &function.code.instructions);
            let is_narrow = code.filter_map(|it| it.operation).all(|it| it.vector_bytes <= 16);
            is_narrow.then_some(advice::NARROW_VECTORS)
        }
        _ => None,
    };
    Some((Phrase::new(words), advice))
}

fn part_on_vectors(region: &Region) -> f64 {
    region.vectors().1 as f64 / region.positions.len() as f64
}
