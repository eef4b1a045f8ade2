//! The trials of one `try`: how they are added to the file, and summed up at the end.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use itertools::Itertools;
use ustr::Ustr;

use crate::cli::{save, terminal};
use crate::model::{Trial, TrialOutcome, Trials};
use crate::stored::trials;
use crate::support::text::{counted, one_line};

/// The terminal names this many places of the best gain.
const PLACES: usize = 3;

pub struct Log {
    project: PathBuf,
    pub trials: Vec<Trial>,
    /// What limits them all, and what was not tried, in sentences.
    pub notes: Vec<String>,
    /// Those that the unchanged build has. An earlier trial of one of them is stale.
    pub flags: Vec<Ustr>,
    /// The first combination of this run, whose workload and measure tell which earlier ones it replaces.
    first_combination: Option<Trial>,
}

impl Log {
    pub fn open(project: &Path) -> Result<Self> {
        let (trials, notes, flags) = Default::default();
        let log =
            Log { project: project.to_owned(), trials, notes, flags, first_combination: None };
        log.stored()?;
        Ok(log)
    }

    /// Gives the trial back as it is stored. What the earlier trials know may have changed its outcome.
    pub fn add(&mut self, trial: Trial) -> Result<&mut Trial> {
        if trial.is_combination() {
            self.first_combination.get_or_insert(trial.clone());
        }
        self.trials.push(trial);
        let mut stored = self.save()?;
        let last = self.trials.len() - 1;
        self.trials[last] = stored.list.pop().unwrap_or(self.trials[last].clone());
        Ok(&mut self.trials[last])
    }

    /// The file is written after each step, so that nothing that is finished can be lost.
    pub fn save(&self) -> Result<Trials> {
        let mut stored = self.stored()?;
        stored.mark_taken(|start| self.flags.iter().any(|flag| flag.starts_with(start)));
        let is_replaced = |earlier: &Trial| {
            let mut own = self.first_combination.iter().filter(|_| earlier.is_combination());
            own.any(|it| (&it.workload, it.measure) == (&earlier.workload, earlier.measure))
        };
        stored.list.retain(|earlier| !earlier.is_stale && !is_replaced(earlier));
        self.trials.iter().for_each(|trial| stored.add(trial.clone()));
        stored.notes.clone_from(&self.notes);
        save::update(&self.file(), |out| trials::write(&stored, out))?;
        Ok(stored)
    }

    fn file(&self) -> PathBuf {
        self.project.join(trials::FILE_NAME)
    }

    fn stored(&self) -> Result<Trials> {
        if !self.file().exists() {
            return Ok(Trials::default());
        }
        match trials::read(&self.file(), &self.project) {
            Ok((_, trials)) => Ok(trials),
            Err(problem) => {
                bail!("cannot add to {}: {}", terminal::typed(&self.file()), problem.reason)
            }
        }
    }

    /// Saves the notes too, and says what came of it all.
    pub fn finish(self) -> Result<()> {
        let kept = self.save()?.list.len().saturating_sub(self.trials.len());
        let file = terminal::typed(&self.file());
        let mut own = Trials { notes: self.notes, list: self.trials };
        own.sort();
        let gains = own.list.iter().filter(|trial| trial.gain().is_some()).collect_vec();

        let mut lines = vec![tally(&own.list)];
        lines.extend(gains.iter().map(|gain| format!("  {}: {}", gain.headline(), gain.remedy)));
        let timed =
            own.list.iter().filter(|trial| trial.gain().is_none() && trial.by_time.is_some());
        lines.extend(
            timed.map(|trial| format!("  not a gain: {}. {}", trial.remedy, trial.evidence())),
        );
        lines.extend(own.notes.iter().cloned());
        lines.extend(gains.first().into_iter().flat_map(|best| in_full(best)));
        if !own.list.is_empty() {
            let kept = match kept {
                0 => String::new(),
                some => format!(", and kept {} in it", counted(some, "earlier trial")),
            };
            lines.push(format!(
                "Wrote {file}{kept}. Next: build with `perfsite collect`, and run `perfsite build --open`"
            ));
        }
        lines.iter().for_each(|line| terminal::say(&one_line(line)));
        Ok(())
    }
}

/// "2 gains in 7 trials, 1 inconclusive"
fn tally(trials: &[Trial]) -> String {
    let gains = trials.iter().filter_map(Trial::gain).count();
    let mut count = format!("{} in {}", counted(gains, "gain"), counted(trials.len(), "trial"));
    for outcome in [TrialOutcome::Unchecked, TrialOutcome::Inconclusive, TrialOutcome::Failed] {
        match trials.iter().filter(|trial| trial.result.outcome == outcome).count() {
            0 => {}
            some => count += &format!(", {some} {}", outcome.name()),
        }
    }
    count
}

fn in_full(best: &Trial) -> Vec<String> {
    let mut lines =
        vec![String::new(), format!("The best gain is {}. {}", best.headline(), best.evidence())];
    lines.extend(best.confirmation());
    lines.extend(best.price.iter().map(|price| format!("Its price: {}.", price.words())));
    lines.extend(
        (!best.places.is_empty())
            .then(|| "Where it comes from, as shares of the instructions:".to_owned()),
    );
    lines.extend(best.places.iter().take(PLACES).map(|gain| {
        let place = gain.place.map(|place| format!("{place}: ")).unwrap_or_default();
        format!("  {:+.1}% {place}{}", 100.0 * gain.change, gain.message)
    }));
    lines.push(format!("Before you take it: {}", best.condition));
    lines.push(String::new());
    let patch = best
        .patch_to_apply()
        .map(|_| "The report will have its patch, for `git apply`.".to_owned());
    lines.extend(patch);
    lines.extend(
        best.recipe.iter().flat_map(|recipe| recipe.lines().chain([""])).map(str::to_owned),
    );
    lines
}
