//! What came of trying a remedy.

use std::collections::BTreeMap;

use itertools::Itertools;
use ustr::Ustr;

use super::{Input, Phrase, Place, Price};

/// Begins the remedy of a trial of several gains, whose own remedies follow with "; " between them.
pub const TOGETHER: &str = "The gains together: ";
const UPPER_ESTIMATE: &str = "It was trained on the workload that was measured, so this is an upper \
    estimate. --train COMMAND gives it another input.";
const WRONG_ELSEWHERE: &str = "The same remedy changed the output of another workload, in a trial that \
    is still in perfsite.trials.json. If that trial no longer matters, delete the file and try again.";

/// What `perfsite try` wrote.
#[derive(Default)]
pub struct Trials {
    /// What limits them all, in sentences.
    pub notes: Vec<String>,
    pub list: Vec<Trial>,
}

#[derive(Clone, Debug)]
pub struct Trial {
    /// The findings that offered the remedy, the hottest first. Empty for a combined or a whole-build trial.
    pub findings: Vec<TriedFinding>,
    pub remedy: String,
    /// What must be true for it to be safe.
    pub condition: String,
    /// A unified diff from the project's root. `None` for a flag.
    pub patch: Option<String>,
    pub measure: TrialMeasure,
    pub result: TrialResult,
    /// The result by time, for the best gain of those whose instructions were counted.
    pub by_time: Option<TrialResult>,
    /// It was trained on the very workload that was measured.
    pub is_upper_estimate: bool,
    /// How to keep a gain that is more than a patch, in Markdown.
    pub recipe: Option<String>,
    pub price: Option<Price>,
    /// Where the best gain comes from, the largest change first.
    pub places: Vec<GainPlace>,
    /// The starts of the flags that it adds, and that no file of the build had.
    pub flags: Vec<Ustr>,
    /// A digest of the commands and the standard input. Version 1 of the file has none.
    pub workload: Option<String>,
    /// The [`source_digest`] of each file that it is about, by its path.
    pub sources: BTreeMap<Ustr, String>,
    /// One of those files has changed since, or the build now has one of those flags.
    pub is_stale: bool,
}

/// A place whose instructions a gain changes.
#[derive(Clone, Debug)]
pub struct GainPlace {
    pub routine: Ustr,
    pub place: Option<Place>,
    /// As a part of the unchanged run. It is negative for fewer instructions.
    pub change: f64,
    /// As a comparison names it.
    pub cause: String,
    /// Its names are between backticks.
    pub message: String,
}

#[derive(Clone, Debug)]
pub struct TrialResult {
    pub outcome: TrialOutcome,
    /// Relative, and negative when less. `None` if it was not measured.
    pub change: Option<f64>,
    /// For a measure that varies, the range that holds the true change with 99% confidence.
    pub interval: Option<[f64; 2]>,
    /// Why it was not measured, or what limits the measurement.
    pub detail: Option<String>,
    /// The compiler's errors, which may quote source. Only version 1 of the file has them.
    pub log: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TrialOutcome {
    Faster,
    /// It measured as a gain, but it promises something, and its result could not be compared.
    Unchecked,
    /// The measure was too noisy to tell.
    Inconclusive,
    Same,
    Slower,
    ChangedOutput,
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TrialMeasure {
    Time,
    Instructions,
}

/// What a later report knows a finding by.
#[derive(Clone, Debug, PartialEq)]
pub struct TriedFinding {
    pub rule: Ustr,
    pub routine: Option<Ustr>,
    pub about: Option<Ustr>,
    /// Where it is shown with the profile, and then where it is without one.
    pub places: Vec<Place>,
}

/// A checkout on another system may differ in its line endings alone.
pub fn text_digest(text: &[u8]) -> u64 {
    let mut digest = xxhash_rust::xxh3::Xxh3::new();
    text.split(|byte| *byte == b'\r').for_each(|part| digest.update(part));
    digest.digest()
}

pub fn source_digest(text: &[u8]) -> String {
    format!("{:016x}", text_digest(text))
}

impl Trials {
    pub fn is_empty(&self) -> bool {
        self.list.is_empty() && self.notes.is_empty()
    }

    /// Adds a new trial. Of the earlier ones, only those go that are stale or that it replaces.
    pub fn add(&mut self, trial: Trial) {
        self.list.retain(|earlier| !earlier.is_stale && !trial.replaces(earlier));
        self.list.push(trial);

        // A remedy that gave a wrong result on one workload is not offered for its gain on another.
        let is_wrong = |trial: &&Trial| trial.result.outcome == TrialOutcome::ChangedOutput;
        let wrong = self.list.iter().filter(is_wrong).cloned().collect_vec();
        for gain in self.list.iter_mut().filter(|trial| trial.gain().is_some()) {
            if wrong.iter().any(|wrong| gain.includes(wrong)) {
                gain.result.outcome = TrialOutcome::Unchecked;
                gain.result.detail = Some(WRONG_ELSEWHERE.to_owned());
            }
        }
    }

    /// `has_flag` tells whether today's build has a flag that starts so.
    pub fn mark_taken(&mut self, has_flag: impl Fn(&str) -> bool) {
        for trial in &mut self.list {
            trial.is_stale |= trial.flags.iter().any(|flag| has_flag(flag));
        }
    }

    /// The same for the build that wrote these inputs.
    pub fn mark_taken_in(&mut self, inputs: &[Input]) {
        let flags = inputs.iter().filter_map(|input| input.compilation.flags.as_ref());
        let flags = flags.flat_map(|flags| &flags.list);
        self.mark_taken(|start| flags.clone().any(|flag| flag.starts_with(start)));
    }

    /// The number of a gain's patch, from 1 for the largest gain that has one. They must be sorted.
    pub fn patch_number(&self, index: usize) -> Option<usize> {
        let earlier = self.list[..index].iter().filter(|trial| trial.patch_to_apply().is_some());
        self.list[index].patch_to_apply().map(|_| earlier.count() + 1)
    }

    /// By outcome, and the largest gain first.
    pub fn sort(&mut self) {
        let position = |trial: &Trial| {
            (trial.is_stale, TrialOutcome::ALL.iter().position(|it| *it == trial.result.outcome))
        };
        let change = |trial: &Trial| trial.result.change.unwrap_or(0.0);
        self.list
            .sort_by(|a, b| position(a).cmp(&position(b)).then(change(a).total_cmp(&change(b))));
    }

    /// For `--no-source`.
    pub fn withhold_source(&mut self) {
        for trial in &mut self.list {
            (trial.patch, trial.result.log) = (None, None);
        }
    }
}

impl TriedFinding {
    /// Whether both are one finding, in two reports of the same source.
    pub fn is(&self, other: &TriedFinding) -> bool {
        (self.rule, self.about) == (other.rule, other.about)
            && other.places.iter().any(|place| self.places.contains(place))
    }
}

impl TrialOutcome {
    /// In the order that they are listed in.
    pub const ALL: [TrialOutcome; 7] = [
        TrialOutcome::Faster,
        TrialOutcome::Unchecked,
        TrialOutcome::Inconclusive,
        TrialOutcome::Same,
        TrialOutcome::Slower,
        TrialOutcome::ChangedOutput,
        TrialOutcome::Failed,
    ];

    pub fn name(self) -> &'static str {
        match self {
            TrialOutcome::Faster => "faster",
            TrialOutcome::Unchecked => "unchecked",
            TrialOutcome::Inconclusive => "inconclusive",
            TrialOutcome::Same => "same",
            TrialOutcome::Slower => "slower",
            TrialOutcome::ChangedOutput => "changed-output",
            TrialOutcome::Failed => "failed",
        }
    }
}

impl TrialMeasure {
    pub fn name(self) -> &'static str {
        match self {
            TrialMeasure::Time => "time",
            TrialMeasure::Instructions => "instructions",
        }
    }
}

impl TrialResult {
    pub fn unmeasured(outcome: TrialOutcome, why: impl Into<String>) -> Self {
        TrialResult { outcome, change: None, interval: None, detail: Some(why.into()), log: None }
    }

    /// A count of instructions is never called speed.
    pub fn headline(&self, measure: TrialMeasure) -> String {
        let percent = 100.0 * self.change.unwrap_or(0.0).abs();
        match (self.outcome, measure) {
            (TrialOutcome::Faster, TrialMeasure::Time) => format!("{percent:.1}% less time"),
            (TrialOutcome::Slower, TrialMeasure::Time) => format!("{percent:.1}% more time"),
            (TrialOutcome::Faster, _) => format!("{percent:.1}% fewer instructions"),
            (TrialOutcome::Slower, _) => format!("{percent:.1}% more instructions"),
            (TrialOutcome::Same, _) if self.change.is_none() => "no effect".to_owned(),
            (TrialOutcome::Same, measure) => format!("no change in {}", measure.name()),
            (TrialOutcome::Unchecked, _) => "unchecked".to_owned(),
            (TrialOutcome::Inconclusive, _) => "inconclusive".to_owned(),
            (TrialOutcome::ChangedOutput, _) => "changed the output".to_owned(),
            (TrialOutcome::Failed, _) => "failed".to_owned(),
        }
    }

    fn confidence(&self) -> Option<String> {
        let [low, high] = self.interval?.map(|end| 100.0 * end);
        Some(format!("With 99% confidence, the change is between {low:+.1}% and {high:+.1}%."))
    }
}

impl Trial {
    /// The change, if it is a gain that still describes the source.
    pub fn gain(&self) -> Option<f64> {
        self.result.change.filter(|_| self.result.outcome == TrialOutcome::Faster && !self.is_stale)
    }

    /// For a gain in instructions. It is none if it takes more time.
    pub fn add_time(&mut self, timed: TrialResult) {
        if timed.outcome == TrialOutcome::Slower {
            let (counted, time) = (self.headline(), timed.headline(TrialMeasure::Time));
            self.result.outcome = TrialOutcome::Inconclusive;
            self.result.detail = Some(format!("It runs {counted}, but takes {time}."));
            (self.recipe, self.price) = (None, None);
        }
        self.by_time = Some(timed);
    }

    pub fn is_combination(&self) -> bool {
        self.remedy.starts_with(TOGETHER)
    }

    /// `None` unless it is a gain whose patch `git apply` would take. A patch cannot quote a line
    /// that is not UTF-8.
    pub fn patch_to_apply(&self) -> Option<&str> {
        let patch = self.patch.as_deref().filter(|_| self.gain().is_some())?;
        (!patch.contains(char::REPLACEMENT_CHARACTER)).then_some(patch)
    }

    /// Whether it is known not to help.
    pub fn did_not_help(&self) -> bool {
        !self.is_stale && self.is_conclusive() && self.result.outcome != TrialOutcome::Faster
    }

    fn is_conclusive(&self) -> bool {
        use TrialOutcome::*;
        let takes_longer = self.by_time.as_ref().is_some_and(|timed| timed.outcome == Slower);
        takes_longer || matches!(self.result.outcome, Faster | Same | Slower | ChangedOutput)
    }

    /// Whether this trial is a later word on all that `earlier` says.
    fn replaces(&self, earlier: &Trial) -> bool {
        let is_same_workload = earlier.workload.is_none() || earlier.workload == self.workload;
        (&self.remedy, &self.patch, self.measure)
            == (&earlier.remedy, &earlier.patch, earlier.measure)
            && is_same_workload
            && (self.is_conclusive() || !earlier.is_conclusive())
    }

    /// Whether it makes the change of `other`, alone or together with more.
    fn includes(&self, other: &Trial) -> bool {
        let own = self.remedy.strip_prefix(TOGETHER).unwrap_or(&self.remedy);
        self.remedy == other.remedy || own.split("; ").any(|remedy| remedy == other.remedy)
    }

    /// Such as "2.8% fewer instructions".
    pub fn headline(&self) -> String {
        let is_bound = self.is_upper_estimate && self.result.outcome == TrialOutcome::Faster;
        format!("{}{}", if is_bound { "up to " } else { "" }, self.result.headline(self.measure))
    }

    /// The interval, the detail and what else limits a gain, in sentences.
    pub fn evidence(&self) -> String {
        let is_gain = self.result.outcome == TrialOutcome::Faster;
        let bound = (is_gain && self.is_upper_estimate).then(|| UPPER_ESTIMATE.to_owned());
        let sentences = [self.result.confidence(), self.result.detail.clone(), bound];
        sentences.into_iter().flatten().join(" ")
    }

    /// What time says of a gain in instructions, in sentences. `None` for any other trial.
    pub fn confirmation(&self) -> Option<String> {
        self.gain().filter(|_| self.measure == TrialMeasure::Instructions)?;
        let Some(timed) = &self.by_time else {
            return Some("Its time was not measured.".to_owned());
        };
        let found = timed.headline(TrialMeasure::Time);
        let verdict = match timed.outcome {
            TrialOutcome::Faster => format!("Time confirms it: {found}."),
            TrialOutcome::Same | TrialOutcome::Slower => {
                format!("Time did not confirm it: {found}.")
            }
            _ => "Time did not confirm it, since the runs were too noisy to tell.".to_owned(),
        };
        Some([verdict].into_iter().chain(timed.confidence()).join(" "))
    }

    pub fn title(&self) -> Phrase {
        Phrase::with_backticks(&self.remedy)
    }
}
