//! `perfsite collect`, and what it says when the build has ended.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::terminal::{self, Terminal};
use crate::collect::{self, Outcome};
use crate::config::{Overrides, Settings};
use crate::discover::compiled_crate;
use crate::support::paths;
use crate::support::text::counted;

const REBUILD: &str = "\
If the build was up to date, clean it and collect again:
  Make    perfsite collect -- make -B
  CMake   perfsite collect -- cmake --build build --clean-first
  Meson   meson compile -C build --clean
  Cargo   cargo clean --release; only an optimized build, such as --release, is collected
If it did compile, see the limits in the guide's \"Collecting records\".";

const NOT_REACHED: &str = "\
The compiler was not reached, or it only assembled. If it is a GCC outside /usr, put its folder on
PATH or name it in CC. Otherwise add `-g -fsave-optimization-record` to the build's flags.
Then clean the build, and collect again.";

pub fn run(command: &[OsString], here: &Path) -> Result<ExitCode> {
    let (program, args) = command.split_first().context("name the build's command after --")?;
    let outcome = collect::run(program, args, here)?;
    // Standard output is the build's alone.
    let terminal = Terminal::new(true);
    outcome.notes.iter().for_each(|note| terminal.tell(&format!("note: {note}")));
    summary(&outcome, here).lines().for_each(|line| terminal.tell(line));
    Ok(collect::exit_like(outcome.status))
}

fn summary(outcome: &Outcome, here: &Path) -> String {
    let Outcome { status, written, kept, objects, .. } = outcome;
    let files = |files: &[PathBuf]| counted(files.len(), "record file");
    let next = next_command(outcome, here);
    match (written.len(), kept.len()) {
        _ if !status.success() => {
            format!("The build failed ({status}) after writing {}.", files(written))
        }
        (1.., 0) if written.iter().all(|file| is_empty_rust_records(file)) => {
            format!("Collected nothing: {}", terminal::NO_RUST_CODE)
        }
        (0, _) if *objects > 0 => {
            let objects = counted(*objects, "object file");
            format!("The build wrote {objects} and no records.\n{NOT_REACHED}")
        }
        (0, 0) => format!("Collected nothing: no compiler wrote records.\n{REBUILD}"),
        (0, _) => format!("Collected nothing new, and kept {}.\n{REBUILD}\n{next}", files(kept)),
        (_, 0) => format!("Collected {}.\n{next}", files(written)),
        (_, earlier) => {
            format!("Collected {}, and kept {earlier} from before.\n{next}", files(written))
        }
    }
}

/// Why a build that succeeded wrote no records, and the way out.
pub fn without_records(outcome: &Outcome) -> String {
    let way_out = if outcome.objects > 0 { NOT_REACHED } else { REBUILD };
    format!(
        "no compiler wrote records, so the report may lack source lines and verdicts.\n{way_out}"
    )
}

fn is_empty_rust_records(file: &Path) -> bool {
    compiled_crate(file).is_some() && file.metadata().is_ok_and(|file| file.len() == 0)
}

/// The record files that lie in `inputs`, and the nearest folder that holds all the others.
pub fn split_by_inputs<'o>(
    outcome: &'o Outcome,
    inputs: &[PathBuf],
) -> (Vec<&'o PathBuf>, Option<&'o Path>) {
    let files = outcome.written.iter().chain(&outcome.kept);
    let (inside, missed): (Vec<_>, Vec<_>) =
        files.partition(|file| inputs.iter().any(|input| file.starts_with(input)));
    let shared = missed.first().and_then(|first| {
        first.ancestors().skip(1).find(|folder| missed.iter().all(|file| file.starts_with(folder)))
    });
    (inside, shared)
}

/// Names the inputs only if a plain `perfsite build` would miss some records.
fn next_command(outcome: &Outcome, here: &Path) -> String {
    let settings = Settings::load(Overrides::default(), here);
    let crawled = settings.map_or_else(|_| vec![paths::real(here)], |settings| settings.inputs);
    let (inside, shared) = split_by_inputs(outcome, &crawled);
    let also = crawled.iter().map(PathBuf::as_path).filter(|_| !inside.is_empty());
    let inputs = shared.map(|shared| also.chain([shared])).into_iter().flatten();
    let inputs = inputs.map(terminal::typed).map(|input| match shlex::try_quote(&input) {
        Ok(quoted) => format!(" {quoted}"),
        Err(_) => format!(" {input}"),
    });
    format!("Next: perfsite build{} --open", inputs.format(""))
}
