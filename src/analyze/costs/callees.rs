//! What each of the user's lines costs together with all that it calls.

use foldhash::HashMap;
use itertools::Itertools;
use ustr::Ustr;

use crate::model::{OrderedMap, Profile};

/// By file and line, the share of the stacks that pass through it.
pub fn shares_of_lines(profile: &Profile) -> HashMap<(Ustr, u32), f64> {
    // Each line's weight, and the last stack that added to it, so that recursion counts once.
    let mut lines: OrderedMap<(Ustr, u32), (f64, Option<usize>)> = OrderedMap::default();
    let lines_of_locations = profile.locations.iter().map(|location| {
        let users = location.chain.iter().filter(|frame| frame.is_users());
        let indices = users.map(|frame| {
            let entry = lines.entry((frame.place.file, frame.place.line));
            let index = entry.index();
            entry.or_default();
            index
        });
        indices.collect_vec()
    });
    let lines_of_locations = lines_of_locations.collect_vec();

    for (number, (stack, cost)) in profile.stacks.iter().enumerate() {
        for &index in stack.iter().flat_map(|location| &lines_of_locations[*location as usize]) {
            let (weight, last_stack) = &mut lines[index];
            if last_stack.replace(number) != Some(number) {
                *weight += cost.weight;
            }
        }
    }
    let total = profile.stacks.total().weight;
    lines.into_iter().map(|(line, (weight, _))| (line, (weight / total).min(1.0))).collect()
}
