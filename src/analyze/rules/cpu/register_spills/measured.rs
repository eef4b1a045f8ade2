//! What a profile says about the loops that spill.

use crate::analyze::Report;
use crate::analyze::occurrence::Occurrence;
use crate::analyze::rules::cpu::measure::Measurement;

/// A loop with a record of spills, as it ran.
#[derive(Clone, Copy)]
pub struct SpillingLoop {
    /// Its position among the records that were given.
    pub index: usize,
    pub measurement: Measurement,
    /// The share of the run that is on its stack accesses.
    pub on_stack: Option<f64>,
}

/// Of one routine's records of loops, the one whose stack accesses cost most. A loop includes its
/// inner loops, so the smallest with most of that cost is the culprit. `None` if none of them ran.
pub fn costliest(records: &[Occurrence], report: &Report) -> Option<SpillingLoop> {
    let profile = report.matched_profile()?;
    let sampled = records.iter().enumerate().filter_map(|(index, record)| {
        let loops = report.built.loops_at(record.id, record.remark.place?);
        // Of loops that start on one line, the outermost holds the others.
        let hottest = loops.into_iter().max_by(|a, b| {
            let share = |index: &usize| profile.of_built_loop(*index, report).unwrap_or(0.0);
            share(a).total_cmp(&share(b))
        });
        let loops = [hottest?];
        let measurement = Measurement::of_loops(record, &loops, report);
        let on_stack = profile.on_stack(record.id, &loops, report);
        (measurement.reading.value() > 0.0).then_some(SpillingLoop { index, measurement, on_stack })
    });
    let sampled: Vec<SpillingLoop> = sampled.collect();
    let has_stack_time = sampled.iter().any(|found| found.on_stack > Some(0.0));
    let share = |found: &SpillingLoop| found.measurement.reading.value();
    let cost = |found: &SpillingLoop| {
        if has_stack_time { found.on_stack.unwrap_or(0.0) } else { share(found) }
    };
    let most = sampled.iter().map(cost).fold(0.0, f64::max);
    let costly = sampled.into_iter().filter(|found| cost(found) >= most / 2.0);
    costly.min_by(|a, b| share(a).total_cmp(&share(b)))
}
