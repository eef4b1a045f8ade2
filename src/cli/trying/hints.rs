//! `perfsite try --hints`: whether a wasm module's recorded hints pay.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::cli::args::TryArgs;
use crate::cli::terminal::{self, Terminal, typed};
use crate::model::{Measure, TrialMeasure};
use crate::read::{self, Hinted};
use crate::support::paths;
use crate::support::text::{counted, one_line};
use crate::trial::Runner;
use crate::trial::hints::{self, Timing};

/// The end of both Node's flag and Chromium's.
const FLAG: &str = "wasm-compilation-hints";

pub struct Hints {
    /// From the project's folder.
    module: PathBuf,
    hinted: Hinted,
}

impl Hints {
    pub fn load(module: &Path, project: &Path, args: &TryArgs) -> Result<Self> {
        let hinted = read::hinted(module, None, args.priorities)
            .with_context(|| format!("cannot add hints to {}", typed(module)))?;
        let inside = paths::real(module).strip_prefix(project).map(Path::to_owned).ok();
        let outside = || format!("{} is outside the project; copy it there", typed(module));
        Ok(Hints { module: inside.with_context(outside)?, hinted })
    }

    pub fn measure(&self, mut runner: Runner, args: &TryArgs, terminal: &Terminal) -> Result<()> {
        let has_flag = args.workload.iter().any(|word| word.to_string_lossy().contains(FLAG));
        if self.hinted.needs_flag && !has_flag {
            terminal.tell(&format!(
                "note: V8 passes over the hints unless it is started with a flag, as in `node --experimental-{FLAG}`"
            ));
        }
        terminal.long_step("Running it with and without the hints");
        let compared = hints::compare(&mut runner, &self.module, &self.hinted.bytes)?;
        terminal.clear();
        let silent = "not measured, since the workload prints nothing";
        let shown = |timing: &Option<Timing>| timing.as_ref().map_or(silent.to_owned(), words);
        let lines = [
            format!(
                "{} with {}, against the original in {}:",
                self.module.display(),
                counted(self.hinted.hints, "hint"),
                counted(compared.rounds, "round")
            ),
            format!("  To the first result: {}", shown(&compared.to_first_result)),
            format!("  In all: {}", shown(&compared.in_all)),
            compared.check,
        ];
        lines.iter().for_each(|line| terminal::say(&one_line(line)));
        Ok(())
    }
}

/// "2.0% more time (between +1.1% and +2.6% of 124 ms, with 99% confidence)"
fn words(Timing { original, result }: &Timing) -> String {
    let [low, high] = result.interval.unwrap_or_default().map(|end| 100.0 * end);
    format!(
        "{} (between {low:+.1}% and {high:+.1}% of {}, with 99% confidence)",
        result.headline(TrialMeasure::Time),
        Measure::Nanoseconds.show(original.as_nanos() as f64)
    )
}
