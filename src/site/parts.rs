//! Splits what is too long for one file.

use std::ops::Range;

/// Cuts items into runs of bounded length and size. There is always at least one run.
pub fn split(
    sizes: impl IntoIterator<Item = usize>,
    most_items: usize,
    most_bytes: usize,
) -> Vec<Range<usize>> {
    let (mut runs, mut run, mut bytes) = (Vec::new(), 0..0, 0);
    for size in sizes {
        if !run.is_empty() && (run.len() == most_items || bytes + size > most_bytes) {
            let next = run.end..run.end;
            runs.push(std::mem::replace(&mut run, next));
            bytes = 0;
        }
        run.end += 1;
        bytes += size;
    }
    runs.push(run);
    runs
}
