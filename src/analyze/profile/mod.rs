//! Charges a profile's samples to the routines.

mod matching;

use foldhash::HashMap;
use itertools::Itertools;
use ustr::Ustr;

use super::Report;
use crate::model::symbols;
use crate::model::{
    Amount, Identity, Metric, Profile, Quality, Stacks, Step, Subject, Tone, Tree, Width,
};
use crate::support::limits;
use crate::support::text::compact;
use matching::{Match, Matcher};

/// Weights are in the unit of `width`. A function is known here by the profiler's name for it.
pub struct Matched {
    pub width: Width,
    /// The call stacks of the whole profile.
    pub stacks: Option<Tree>,
    samples: f64,
    total: f64,
    /// The weight in the build's functions, in code that they call, and in names that fit several.
    matched: f64,
    below: f64,
    ambiguous: f64,
    event: Option<(Ustr, bool)>,
    has_callers: bool,
    names: HashMap<Identity, Vec<Ustr>>,
    /// The weight in a function's own code, with all that was inlined into it.
    own: HashMap<Ustr, f64>,
    /// The part of that in one inlined function, by its bare name.
    inlined: HashMap<(Ustr, Ustr), f64>,
    /// The weight in a callee's own code, by its caller and its bare name.
    called: HashMap<(Ustr, Ustr), f64>,
}

/// Runs before the rules.
pub fn apply(report: &mut Report, mut profile: Profile) -> Matched {
    report.problems.append(&mut profile.problems);
    let matcher = Matcher::new(report);
    let frames = profile.stacks.keys().flatten().map(|(name, _)| *name).unique().collect_vec();
    let matches: HashMap<Ustr, Match> =
        frames.iter().map(|&name| (name, matcher.find(name))).collect();
    let is_timed =
        profile.stacks.values().all(|samples| samples.nanoseconds.is_some_and(|time| time > 0.0));
    let mut matched = Matched {
        width: if is_timed { Width::Time } else { Width::Samples },
        stacks: None,
        samples: profile.samples(),
        total: 0.0,
        matched: 0.0,
        below: 0.0,
        ambiguous: 0.0,
        event: profile.event,
        has_callers: false,
        names: HashMap::default(),
        own: HashMap::default(),
        inlined: HashMap::default(),
        called: HashMap::default(),
    };
    let mut steps = HashMap::default();
    for &name in &frames {
        let routines = &matches[&name].routines;
        routines.iter().for_each(|routine| matched.names.entry(*routine).or_default().push(name));
        let (subject, tone) = match routines[..] {
            [only] => (Subject::Routine(only), Tone::Code),
            _ => (Subject::label(&symbols::names(&name).1), Tone::Group),
        };
        steps.insert(name, Step { subject, place: None, tone });
    }

    let mut stacks = Stacks::new(matched.width, Subject::label("all samples"));
    for (stack, samples) in &profile.stacks {
        let stack = &stack[stack.len().saturating_sub(limits::FOLDED_DEPTH)..];
        let value = samples.nanoseconds.filter(|_| is_timed).unwrap_or(samples.count);
        matched.charge(stack, value, &matches);
        // A folded count may be a sum of periods, which says nothing of the error.
        let samples = is_timed.then_some(samples.count as u64);
        let weight =
            Amount { value, measure: matched.width.measure(), quality: Quality::Sampled, samples };
        stacks.add(&stack.iter().map(|(name, _)| steps[name]).collect_vec(), weight);
    }
    let (whole, mut trees) = stacks.into_trees();
    matched.stacks = whole;

    // Nothing says which copy of a function ran, so the first one with code takes the samples.
    let [own_name, total_name] = matched.metrics();
    let routines = report.routines.iter_mut().filter(|routine| routine.is_on_cpu());
    for routine in routines.sorted_by_key(|routine| routine.metrics.is_empty()) {
        let Some(tree) = trees.swap_remove(&routine.identity) else { continue };
        let own = matched.in_functions([routine.identity].into_iter(), None);
        if own > 0.0 {
            routine.metrics.set(own_name, tree.amount(own));
        }
        if matched.has_callers {
            routine.metrics.set(total_name, tree.amount(tree.total()));
        }
        routine.trees.push(tree);
    }
    matched
}

impl Matched {
    fn charge(&mut self, stack: &[(Ustr, bool)], value: f64, matches: &HashMap<Ustr, Match>) {
        self.total += value;
        // The last frame that is a function of its own, and the one that called it.
        let (mut host, mut caller): (Option<usize>, Option<usize>) = (None, None);
        for (depth, (name, is_marked)) in stack.iter().enumerate() {
            let found = &matches[name];
            // Folding tools may drop the mark, but a function with no code cannot have been called.
            let has_no_code = |host: &Match| {
                !host.routines.is_empty()
                    && (found.routines.is_empty() || host.has_code && !found.has_code)
            };
            let is_inlined = host.is_some_and(|host| {
                *is_marked || found.was_inlined && has_no_code(&matches[&stack[host].0])
            });
            if !is_inlined {
                caller = host.replace(depth);
            }
        }
        let Some(host) = host else { return };
        let name = stack[host].0;
        if let Some(caller) = caller {
            self.has_callers = true;
            *self.called.entry((stack[caller].0, matches[&name].bare_name)).or_default() += value;
        }
        match matches[&name].routines.len() {
            0 if stack.iter().any(|(name, _)| !matches[name].routines.is_empty()) => {
                self.below += value
            }
            0 => {}
            routines => {
                self.matched += value;
                self.ambiguous += if routines > 1 { value } else { 0.0 };
                *self.own.entry(name).or_default() += value;
                for inner in
                    stack[host + 1..].iter().map(|(inner, _)| matches[inner].bare_name).unique()
                {
                    *self.inlined.entry((name, inner)).or_default() += value;
                }
            }
        }
    }

    /// The metrics for a function's own code, and for that with its callees.
    pub fn metrics(&self) -> [Metric; 2] {
        match self.width {
            Width::Time => [Metric::SelfTime, Metric::TotalTime],
            _ => [Metric::SelfSamples, Metric::TotalSamples],
        }
    }

    pub fn matches_any(&self) -> bool {
        self.matched + self.below > 0.0
    }

    fn names_of(&self, routines: impl Iterator<Item = Identity>) -> impl Iterator<Item = Ustr> {
        routines.filter_map(|routine| self.names.get(&routine)).flatten().copied().unique()
    }

    /// The weight in the routines' own code; or in `holder` inside them, where the profile shows it.
    pub fn in_functions(
        &self,
        routines: impl Iterator<Item = Identity>,
        holder: Option<Identity>,
    ) -> f64 {
        let holder = holder.map(|holder| matching::bare_name(holder.symbol));
        let weights = self.names_of(routines).filter_map(|name| {
            holder.and_then(|holder| self.inlined.get(&(name, holder))).or(self.own.get(&name))
        });
        weights.sum()
    }

    /// The weight in the callees' own code when the routines called them. Without stacks, that is
    /// all of the callees' weight, if a caller ran.
    pub fn in_callees(
        &self,
        routines: impl Iterator<Item = Identity>,
        callees: &[Identity],
    ) -> f64 {
        let callers = self.names_of(routines).collect_vec();
        if callers.is_empty() {
            return 0.0;
        } else if !self.has_callers {
            return self.in_functions(callees.iter().copied(), None);
        }
        let callees = callees.iter().map(|callee| matching::bare_name(callee.symbol)).unique();
        let pairs = callees.flat_map(|callee| callers.iter().map(move |caller| (*caller, callee)));
        pairs.filter_map(|pair| self.called.get(&pair)).sum()
    }

    pub fn amount(&self, value: f64) -> Amount {
        let unscaled = Amount {
            value,
            measure: self.width.measure(),
            quality: Quality::Sampled,
            samples: None,
        };
        self.stacks.as_ref().map_or(unscaled, |tree| tree.amount(value))
    }

    pub fn share(&self, value: f64) -> f64 {
        value / self.total
    }

    /// A sentence for the terminal and the overview.
    pub fn summary(&self) -> String {
        let share = |value| percent(self.share(value));
        let samples = compact(self.samples);
        let mut text = format!(
            "{} of the profile's {samples} samples matched functions of this build",
            share(self.matched)
        );
        if self.below > 0.0 {
            text += &format!(", and {} more are in other code that those call", share(self.below));
        }
        if !self.matches_any() {
            text += ", so it ranks nothing. Profile the program that these records are of, with its symbols";
        }
        if self.ambiguous > 0.0 {
            text += &format!(
                ". {} have a name that fits several functions; `perf script --no-demangle` tells C++ and Rust names apart",
                share(self.ambiguous)
            );
        }
        if let Some((event, true)) = self.event {
            text += &format!(
                ". Only its first event, {}, is counted",
                crate::support::text::clip(&event, limits::NAME_CHARS)
            );
        }
        text + "."
    }
}

/// Never rounds a part to nothing or to the whole.
pub fn percent(share: f64) -> String {
    match 100.0 * share {
        percent if percent > 0.0 && percent < 0.1 => "under 0.1%".to_owned(),
        percent if percent > 99.9 && percent < 100.0 - 1e-9 => "over 99.9%".to_owned(),
        percent => format!("{}%", compact((percent * 10.0).round() / 10.0)),
    }
}
