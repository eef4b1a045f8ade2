//! Names and orders the configurations of one Triton kernel on one target.

use itertools::Itertools;

use super::{Configuration, Metric, Routine};

/// Those with the same words differ in a constant or an alignment, which Triton's cache does not
/// name. They are numbered from the second on.
pub fn label(copies: &mut [Routine]) {
    copies.sort_by_cached_key(|copy| {
        let name =
            copy.configuration().map(|it| (numbers_in(&it.words), it.words, it.version, it.order));
        // Never by their folders, whose names change with each version.
        (name, copy.metrics.value(Metric::CodeBytes).map(f64::to_bits))
    });
    let words = |copy: &Routine| copy.configuration().map(|it| it.words);
    for twins in copies.chunk_by_mut(|one, other| words(one) == words(other)) {
        let is_of_one_version =
            twins.iter().map(|it| it.configuration().map(|it| it.version)).all_equal();
        for (twin, number) in twins.iter_mut().zip(1..) {
            let Some(Configuration { words, version, .. }) = twin.configuration() else { continue };
            twin.copy = Some(match version.filter(|_| !is_of_one_version) {
                Some(version) => format!("{words} #{number}, Triton {version}").into(),
                None if number > 1 => format!("{words} #{number}").into(),
                None => words,
            });
        }
    }
}

fn numbers_in(words: &str) -> Vec<u64> {
    words.split(|letter: char| !letter.is_ascii_digit()).flat_map(str::parse).collect()
}
