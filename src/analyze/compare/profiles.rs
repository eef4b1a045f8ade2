//! What two profiles of one event say about each other.
//!
//! Counts are exact, and are compared as they are. A sampled time must also have changed as a share of
//! its run, since a busy machine stretches all times alike.

use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;
use ustr::Ustr;

use super::identity::path_end::path_end;
use super::noise::STANDARD_ERRORS;
use super::pairing::Matcher;
use super::side::{Both, Side};
use crate::analyze::summary::{CostSummary, LoopShare, Summary};
use crate::model::{
    Amount, Branch, ChartFrame, Identity, Measure, Metric, Quality, Subject, Tone, Tree, Weighing,
    Width,
};
use crate::support::limits;
use crate::support::text::{clip, compact, thousands};

const ROUNDING: f64 = 1e-12;
/// More samples than this make a share no surer, since it also varies from run to run.
const USEFUL_SAMPLES: f64 = 2_500.0;
/// Two runs of one program can differ by a third in how they divide their time, whatever the samples.
const NOTABLE_RATIO: f64 = 1.5;
/// Two sampled times of one code can differ by this part of the longer.
const TIME_PART: f64 = 0.25;
/// Code with this share of both runs has nothing to be measured against. Its time alone then counts,
/// if that changed by more than a busy machine explains.
const NEARLY_ALL: f64 = 0.9;
const BUSY_RATIO: f64 = 2.0;
/// A smaller change of an exact count, as a part of the run, is not worth a row or a colour.
const NOTABLE_SHARE: f64 = 0.001;

#[derive(Clone, Copy)]
pub struct Profiles<'c>(Both<&'c CostSummary>);

/// A loop whose part of the run changed. One side is `None` if that build has no such loop.
pub type MovedLoop<'c> = Both<Option<&'c LoopShare>>;

/// Says why two profiles are not compared, unless the workloads' notices or their counts do.
/// `has_other_time` is whether a CPU time changed in a way that the counts do not account for.
pub fn notice(builds: Both<&Summary>, has_other_time: bool) -> Option<String> {
    let Both { before, after } = builds.map(|build| Some(build.costs.as_ref()?.weighing)).zip()?;
    let has_workloads = builds.map(|build| !build.measured().is_empty());
    let [before, after] =
        [before, after].map(|it| clip(&it.words(), limits::NAME_CHARS).into_owned());
    let consequence = match has_workloads {
        _ if before == after => return None,
        Both { before: false, after: false } => {
            "they are not compared. Profile both builds in the same way"
        }
        _ if has_other_time => {
            "the change in time has no place. Measure both with perf, and with a workload of at least 0.1 seconds"
        }
        _ => return None,
    };
    Some(format!(
        "The baseline's profile is of {before}, and this build's of {after}, so {consequence}."
    ))
}

/// Profiles that `--profile` named have none, and are taken to be of the same.
fn have_same_workloads(builds: Both<&Summary>) -> bool {
    let named = builds.map(Summary::measured);
    named.before.len() == named.after.len()
        && named.after.iter().all(|later| named.before.iter().any(|it| it.is_same_as(later)))
}

fn ratio(totals: Both<f64>) -> String {
    let ratio = totals.after / totals.before;
    if ratio < 1.0 { format!("{ratio:.2}") } else { format!("{ratio:.1}") }
}

impl<'c> Profiles<'c> {
    /// `None` unless both builds have a profile, of one event and of the same workloads.
    pub fn of(builds: Both<&'c Summary>) -> Option<Self> {
        let costs = builds.map(|build| build.costs.as_ref()).zip()?;
        let is_alike = costs.before.weighing == costs.after.weighing && have_same_workloads(builds);
        is_alike.then_some(Profiles(costs))
    }

    /// The exact count of the whole run, whether or not it changed.
    pub fn whole_run(self) -> Option<Both<Amount>> {
        self.0
            .after
            .is_exact()
            .then(|| self.0.map(|costs| Metric::RunEvents.exact(costs.total as u64)))
    }

    /// "a profile 3.0 times as long". `None` for counts, or if chance may explain the samples.
    pub fn in_brief(self) -> Option<String> {
        let totals = self.0.map(|costs| costs.total);
        let is_notable =
            totals.before.max(totals.after) >= BUSY_RATIO * totals.before.min(totals.after);
        (is_notable
            && !self.0.after.is_exact()
            && self.has_other_time(Both { before: 1.0, after: 1.0 }))
        .then(|| format!("a profile {} times as long", ratio(totals)))
    }

    /// What the totals of the samples show, and what they cannot.
    fn verdict_of_samples(self) -> String {
        let totals = self.0.map(|costs| costs.total);
        let Both { before, after } = totals.map(|total| match self.0.after.weighing {
            Weighing::Time => Measure::Nanoseconds.show(total),
            _ => compact(total),
        });
        let unit = match self.0.after.weighing {
            Weighing::Sampled(event) => clip(&event, limits::NAME_CHARS).into_owned(),
            Weighing::Time => "of CPU time".to_owned(),
            _ => "in all".to_owned(),
        };
        let outcome = match self.has_other_time(Both { before: 1.0, after: 1.0 }) {
            true => format!("so this run was {} times as long", ratio(totals)),
            false => "which chance may explain".to_owned(),
        };
        format!(
            "The samples add up to {after} {unit}, against the baseline's {before}, {outcome}. One profile of each build cannot tell the code from the machine or the input; `perfsite run` can."
        )
    }

    /// Says whether the edit helped, as far as the profiles can tell.
    pub fn verdict(self) -> String {
        let Weighing::Counted(event) = self.0.after.weighing else {
            return self.verdict_of_samples();
        };
        let event = clip(&event, limits::NAME_CHARS);
        let Both { before, after } = self.0.map(|costs| costs.total as u64);
        let way = if after < before { "fewer" } else { "more" };
        let percent = 100.0 * after.abs_diff(before) as f64 / before as f64;
        let [before, after, by] = [before, after, after.abs_diff(before)].map(thousands);
        match before == after {
            true => format!("The run counted {after} {event}, exactly as the baseline did."),
            false => format!(
                "The run counted {after} {event}: {by} {way} ({percent:.2}%) than the baseline's {before}."
            ),
        }
    }

    /// By how much some code's cost grew, as a part of the longer run. 0 if chance or noise may explain it.
    pub fn growth(self, shares: Both<f64>) -> f64 {
        let costs = Both::of(|side| shares[side] * self.0[side].total);
        let by = costs.growth() / self.0.before.total.max(self.0.after.total);
        let is_real = self.0.after.is_exact() || {
            let has_moved = self.has_other_share(shares) && shares.growth() * by > 0.0;
            let stands_alone = shares.before.min(shares.after) >= NEARLY_ALL
                && costs.before.max(costs.after) >= BUSY_RATIO * costs.before.min(costs.after);
            self.has_other_time(shares) && (has_moved || stands_alone)
        };
        if is_real && by.abs() > NOTABLE_SHARE { by } else { 0.0 }
    }

    fn has_other_time(self, shares: Both<f64>) -> bool {
        let times = Both::of(|side| shares[side] * self.0[side].total);
        // The variance of a count of samples is that count.
        let variance =
            |side: Side| times[side] * self.0[side].total / self.0[side].samples.max(1.0);
        let error = (variance(Side::Before) + variance(Side::After)).sqrt();
        times.growth().abs()
            > (STANDARD_ERRORS * error).max(TIME_PART * times.before.max(times.after))
    }

    fn has_other_share(self, shares: Both<f64>) -> bool {
        let share = shares.before.midpoint(shares.after);
        let variance =
            |costs: &CostSummary| share * (1.0 - share) / costs.samples.clamp(1.0, USEFUL_SAMPLES);
        let error = (variance(self.0.before) + variance(self.0.after)).max(0.0).sqrt();
        let odds = shares.map(|share| share / (1.0 - share));
        odds.before.max(odds.after) >= NOTABLE_RATIO * odds.before.min(odds.after)
            && shares.growth().abs() > STANDARD_ERRORS * error
    }

    /// Whether a routine's sampled figure changed by more than the whole run's did.
    pub fn confirms(self, figure: Both<Amount>) -> bool {
        let whole = |costs: &CostSummary| {
            if let Weighing::Sampled(_) = costs.weighing { costs.samples } else { costs.total }
        };
        let shares = Both {
            before: figure.before.value / whole(self.0.before),
            after: figure.after.value / whole(self.0.after),
        };
        self.0.after.is_exact() || self.growth(shares) != 0.0
    }

    /// The largest change first, each with its [`Profiles::growth`].
    pub fn moved_loops(self) -> Vec<(MovedLoop<'c>, f64)> {
        let loops = self.0.map(|costs| costs.loops.iter().collect_vec());
        let home = |it: &LoopShare| (it.routine, path_end(it.place.file, 1));
        let siblings = self.0.map(|costs| costs.loops.iter().counts_by(home));
        let has_as_many =
            |it: &LoopShare| siblings.before.get(&home(it)) == siblings.after.get(&home(it));
        let mut matcher = Matcher::new(&loops, |it| it.place);
        matcher.by(|it| has_as_many(it).then(|| home(it)));
        matcher.by(|it| Some((home(it), it.place.line)));
        matcher.by_unique(|it| Some((home(it), it.place.column)));
        // Its function was renamed, or is now inlined.
        matcher.by_unique(|it| Some((path_end(it.place.file, 1), it.place.line)));
        let pairs = matcher.finish();

        let now = loops.after.iter().enumerate().map(|(index, it)| Both {
            before: pairs.partner(Side::After, index).map(|earlier| loops.before[earlier]),
            after: Some(*it),
        });
        let gone = pairs
            .unpaired(Side::Before)
            .map(|it| Both { before: Some(loops.before[it]), after: None });
        let grown =
            now.chain(gone).map(|it| (it, self.growth(it.map(|it| it.map_or(0.0, |it| it.share)))));
        grown
            .filter(|(_, by)| *by != 0.0)
            .sorted_by(|(_, a), (_, b)| b.abs().total_cmp(&a.abs()))
            .collect()
    }

    /// Each build's profile, coloured by what changed. What is gone is only in the baseline's.
    /// `routines` gives the routine of this build that a frame's name stands for.
    pub fn trees(self, routines: &HashMap<Ustr, Identity>) -> Vec<(String, Tree)> {
        let named = [("Profile now", Side::After), ("Profile before", Side::Before)];
        named
            .into_iter()
            .filter_map(|(name, side)| Some((name.to_owned(), self.tree(side, routines)?)))
            .collect()
    }

    fn tree(self, side: Side, routines: &HashMap<Ustr, Identity>) -> Option<Tree> {
        let (costs, others) = (self.0[side], &self.0[side.other()].frames);
        let by_call: HashMap<(Option<usize>, Ustr), usize> =
            others.iter().enumerate().map(|(index, it)| ((it.caller, it.name), index)).collect();
        let mut partners: Vec<Option<usize>> = Vec::new();
        for frame in &costs.frames {
            let caller = frame.caller.map_or(Some(None), |caller| partners[caller].map(Some));
            partners.push(caller.and_then(|caller| by_call.get(&(caller, frame.name)).copied()));
        }

        let (width, whole) = match costs.weighing {
            Weighing::Time => (Width::Time, costs.total),
            Weighing::Counted(_) => (Width::Events, costs.total),
            Weighing::Sampled(_) => (Width::Samples, costs.samples),
            Weighing::Unstated => (Width::Samples, costs.total),
        };
        let mut callees: Vec<Vec<Branch>> = vec![Vec::new(); costs.frames.len()];
        let mut root = None;
        for (index, frame) in costs.frames.iter().enumerate().rev() {
            let there = partners[index].map_or(0.0, |partner| others[partner].share);
            let tone =
                match self.growth(Both::of(|it| if it == side { frame.share } else { there })) {
                    0.0 => Tone::Group,
                    // The whole of a sampled run also grows on a slower machine.
                    _ if frame.caller.is_none() && !costs.is_exact() => Tone::Group,
                    by if by > 0.0 => Tone::Grown,
                    _ => Tone::Shrunk,
                };
            let branches = std::mem::take(&mut callees[index]);
            let own = frame.share * whole - branches.iter().map(|it| it.frame.total).sum::<f64>();
            // The shares of its callees may miss its own by a rounding error.
            let own = if own > ROUNDING * whole { own } else { 0.0 };
            let routine = routines.get(&frame.name).copied();
            let subject = routine.map_or(Subject::Label(frame.name), Subject::Routine);
            let drawn = Arc::new(ChartFrame::new(subject, own, branches).toned(tone));
            match frame.caller {
                Some(caller) => callees[caller].push(Branch::once(drawn)),
                None => root = Some(drawn),
            }
        }
        let (quality, note) = match costs.is_exact() {
            true => (
                Quality::Exact,
                "Colour compares the counts. Grey changed by under 0.1% of the run.",
            ),
            false => (
                Quality::Sampled,
                "Colour compares the times. Grey is within noise, or changed as all the rest did.",
            ),
        };
        Some(Tree {
            quality,
            note: Some(note.into()),
            ..Tree::new(width, root.filter(|it| it.total > 0.0)?)
        })
    }
}
