//! Measures a wasm module with hints against the same module without them.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::reference::Reference;
use super::runner::{RunOptions, Runner};
use super::workspace::Tree;
use super::{diagnosis, verdict};
use crate::model::{ExtraFlags, TrialMeasure, TrialResult};

/// It takes as many rounds as fit in this time, within these bounds. It ends at the lower one
/// if that has shown clear changes.
const TIME_FOR_ROUNDS: Duration = Duration::from_secs(90);
const ROUNDS: [usize; 2] = [12, 100];

pub struct Comparison {
    pub rounds: usize,
    /// From the start to the first output. `None` if the workload prints nothing.
    pub to_first_result: Option<Timing>,
    pub in_all: Option<Timing>,
    /// A sentence on how the results were compared.
    pub check: String,
}

pub struct Timing {
    /// The median without hints.
    pub original: Duration,
    pub result: TrialResult,
}

/// One run: its time to the first output, and in all.
type Times = [Option<Duration>; 2];

/// `module` is a path in the project, and `hinted` takes its place in a second copy.
pub fn compare(runner: &mut Runner, module: &Path, hinted: &[u8]) -> Result<Comparison> {
    runner.start(Tree::Unchanged, Tree::Clean, ExtraFlags::default())?;
    let mut reference = Reference::take(runner)?;
    let options = RunOptions { times_first_output: true, ..RunOptions::plain(reference.limit()) };

    replace(runner, module, b"not a module")?;
    let without_module = runner.run(Tree::Changed, options)?;
    ensure!(
        without_module.ended.status.is_none() || reference.difference(&without_module)?.is_some(),
        "the workload does the same without {}, so it does not load that file; name the module that it loads",
        module.display()
    );
    replace(runner, module, hinted)?;

    let (started, mut rounds) = (Instant::now(), Vec::new());
    let has_time = |runner: &Runner| {
        started.elapsed() < TIME_FOR_ROUNDS && Instant::now() + options.limit < runner.deadline
    };
    while rounds.len() < ROUNDS[0] || rounds.len() < ROUNDS[1] && has_time(runner) {
        // Chance decides which goes first, so that no rhythm of the machine can favour one.
        let mut run = |tree| timed(runner, &mut reference, tree, options);
        let before = fastrand::bool().then(|| run(Tree::Unchanged)).transpose()?;
        let with_hints = run(Tree::Changed)?;
        rounds.push([before.map_or_else(|| run(Tree::Unchanged), Ok)?, with_hints]);
        if rounds.len() == ROUNDS[0]
            && timings(&rounds).iter().flatten().all(|it| verdict::is_clear(&it.result))
        {
            break;
        }
    }
    let [to_first_result, in_all] = timings(&rounds);
    let check = reference.gap().unwrap_or_else(|| reference.expected.what_is_compared());
    Ok(Comparison { rounds: rounds.len(), to_first_result, in_all, check })
}

fn replace(runner: &mut Runner, module: &Path, bytes: &[u8]) -> Result<()> {
    runner.start(Tree::Changed, Tree::Clean, ExtraFlags::default())?;
    // The copy's file may be a link to another tree's, which must stay as it is.
    let file = runner.workspace.stage.join(module);
    let replaced = fs::remove_file(&file).and_then(|()| fs::write(&file, bytes));
    replaced.with_context(|| format!("cannot replace {} in the copy", module.display()))
}

fn timed(
    runner: &mut Runner,
    reference: &mut Reference,
    tree: Tree,
    options: RunOptions,
) -> Result<Times> {
    let run = runner.run(tree, options)?;
    ensure!(run.ended.status.is_some(), "the workload hung; choose one that always ends");
    if tree == Tree::Unchanged {
        reference.expected.learn(&run.outputs)?;
    }
    if let Some(how) = reference.difference(&run)? {
        let errors = diagnosis::last_errors(runner);
        if reference.finds_more_that_varies(runner)? {
            return timed(runner, reference, tree, options);
        }
        bail!("the workload has another result with the hints. {how}\n{errors}");
    }
    Ok([run.ended.first_output, Some(run.ended.time)])
}

/// Each round has the original's times, and then the hinted module's.
fn timings(rounds: &[[Times; 2]]) -> [Option<Timing>; 2] {
    [0, 1].map(|which| {
        let pairs = rounds.iter().map(|[original, hinted]| original[which].zip(hinted[which]));
        let mut pairs: Vec<_> = pairs.collect::<Option<_>>()?;
        let changes =
            pairs.iter().map(|(original, hinted)| hinted.div_duration_f64(*original) - 1.0);
        let result = verdict::of_series(changes.collect(), TrialMeasure::Time);
        pairs.sort();
        Some(Timing { original: pairs[pairs.len() / 2].0, result })
    })
}
