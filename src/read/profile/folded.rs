//! One stack a line, as flame graph tools write it: `main;histogram;tally_[i] 12`.

use super::without_offset;
use crate::model::Profile;
use crate::support::limits;

pub fn split(line: &str) -> Option<(&str, f64)> {
    let (stack, count) = line.trim().rsplit_once([' ', '\t'])?;
    let count = count.parse().ok().filter(|count| (0.0..=limits::STACK_SAMPLES).contains(count))?;
    Some((stack, count))
}

/// False if the line is not a stack.
pub fn add(line: &str, profile: &mut Profile) -> bool {
    let Some((stack, count)) = split(line) else { return false };
    let frames = stack.split(';').map(str::trim).filter(|frame| !frame.is_empty()).map(|frame| {
        // `_[k]` marks the kernel and `_[j]` a JIT. DTrace writes module`function.
        let marks = ["_[i]", "_[k]", "_[j]", "_[w]"];
        let name = marks.iter().find_map(|mark| frame.strip_suffix(mark)).unwrap_or(frame);
        let name = name.split_once('`').map_or(name, |(_, function)| function);
        (without_offset(name).into(), frame.ends_with("_[i]"))
    });
    profile.add(frames.collect(), count, None);
    true
}
