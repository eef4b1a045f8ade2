//! A finding's share of its Julia run.

use crate::analyze::Evidence;
use crate::analyze::copies::FindingCost;
use crate::analyze::costs::percent;
use crate::model::{Class, Finding, Phrase};

pub fn of_objects(finding: &Finding, evidence: Evidence) -> Option<FindingCost> {
    of_line(finding, is_object, false, evidence)
}

pub fn of_boxes(finding: &Finding, evidence: Evidence) -> Option<FindingCost> {
    of_line(finding, Class::is_box, false, evidence)
}

pub fn of_captures(finding: &Finding, evidence: Evidence) -> Option<FindingCost> {
    of_line(finding, |class| class == Class::Capture, false, evidence)
}

/// Method lookup, and the boxes that come with it.
pub fn of_dispatch(finding: &Finding, evidence: Evidence) -> Option<FindingCost> {
    // Such a finding is about the method that is entered, and no line of the user's makes the call.
    if finding.about.is_some() {
        return None;
    }
    of_line(finding, |class| !is_object(class), true, evidence)
}

/// What a program asks for, and Julia does not make for want of a type.
pub fn is_object(class: Class) -> bool {
    !class.is_box() && class != Class::Capture
}

/// A time sample does not say what was being allocated, so a line's time in allocation and garbage
/// collection is divided by its bytes. `None` if the run has too few samples.
fn of_line(
    finding: &Finding,
    is_its: fn(Class) -> bool,
    with_lookup: bool,
    evidence: Evidence,
) -> Option<FindingCost> {
    let (routine, place) = (evidence.program.routine_of(finding)?, finding.place?);
    let method = routine.julia()?;
    let Some(line) = method.times.iter().find(|line| line.site == place) else {
        let is_timed = evidence.program.timed_runs.contains(&method.run?);
        return is_timed.then(|| FindingCost::exact(0.0));
    };
    let made = method.allocations.iter();
    let made = made.filter(|made| made.site == finding.place && made.holder == routine.identity);
    let all_bytes: f64 = made.clone().map(|made| made.bytes.value).sum();
    let own_bytes: f64 = made.filter(|made| is_its(made.class)).map(|made| made.bytes.value).sum();
    let of_memory = if all_bytes > 0.0 { own_bytes / all_bytes } else { 0.0 };
    let share = line.memory * of_memory + if with_lookup { line.dispatch } else { 0.0 };

    let reason = (share > 0.0).then(|| {
        let [whole, part] = [line.share, share].map(percent);
        let spent_on = match with_lookup {
            true => "dispatch and its boxes",
            false => "allocating and collecting these",
        };
        let is_divided = line.memory > 0.0 && own_bytes > 0.0 && own_bytes < all_bytes;
        let method = if is_divided { ", going by their bytes" } else { "" };
        Phrase::new(format!(
            "The line has {whole} of the run's time, and {part} goes to {spent_on}{method}"
        ))
    });
    Some(FindingCost { figure: figure(share, finding), reason, ..FindingCost::exact(share) })
}

/// "12% of the run · 20.0 M calls"
pub fn figure(share: f64, finding: &Finding) -> Option<String> {
    let of_run = (share > 0.0).then(|| format!("{} of the run", percent(share)));
    of_run.into_iter().chain(finding.figure.clone()).reduce(|share, own| format!("{share} · {own}"))
}
