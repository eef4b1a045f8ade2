//! `perfsite try`: builds and measures remedies in a copy of the project.

mod cargo;
mod change;
mod code;
mod edit;
mod interval;
mod measure;
mod output;
mod process;
mod relocation;
mod tools;
mod tree;
mod workspace;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail, ensure};

pub use change::{Change, Sources};
pub use process::Interrupt;
pub use workspace::Workspace;

use crate::collect::ExtraFlags;
use crate::model::{Flag, Remedy, Trial, TrialOutcome, TrialResult, Yardstick};
use code::Programs;
use measure::Reference;
use workspace::Tree;

const BUILD_FAILED: &str = "the build failed in a copy of the project, which has no .git and none of Cargo's or Meson's build folders; give --build a command that works from the sources alone";

/// The unchanged build, and all that is needed to compare others with it.
pub struct Bench {
    workspace: Workspace,
    yardstick: Yardstick,
    reference: Reference,
    programs: Programs,
    build_time: Duration,
}

/// Whether this processor could run the result.
pub fn can_run(remedy: Remedy) -> bool {
    #[cfg(target_arch = "x86_64")]
    let has_wider_vectors = std::arch::is_x86_feature_detected!("avx2");
    #[cfg(not(target_arch = "x86_64"))]
    let has_wider_vectors = false;
    remedy != Remedy::Flag(Flag::WiderVectors) || has_wider_vectors
}

/// Many a valgrind gives up on clang's DWARF 5. This changes no code, and does not turn `-g` on.
fn flags_for_valgrind() -> ExtraFlags {
    ExtraFlags { clang: vec!["-fdebug-default-version=4"], ..ExtraFlags::default() }
}

fn usual_flags(yardstick: Yardstick) -> ExtraFlags {
    if yardstick == Yardstick::Instructions { flags_for_valgrind() } else { ExtraFlags::default() }
}

impl Bench {
    /// Builds the project as it is, and runs the workload.
    pub fn new(mut workspace: Workspace, yardstick: Yardstick) -> Result<Self> {
        workspace.start(Tree::Unchanged, Tree::Clean)?;
        let copied = Programs::under(&workspace.stage).last_written;
        let built = workspace.build(&[], &usual_flags(yardstick), Duration::MAX)?;
        ensure!(built.is_success(), "{BUILD_FAILED}\n{}", workspace.last_errors());
        let programs = Programs::under(&workspace.stage);
        ensure!(
            programs.last_written > copied,
            "the build made no executable or shared library inside the project; give --build a command that does"
        );
        let reference = Reference::take(&mut workspace, yardstick)?;
        Ok(Bench { workspace, yardstick, reference, programs, build_time: built.time })
    }

    /// Builds it again with records, and profiles that. Returns its folder and the profile's files,
    /// which last until the first trial.
    pub fn record(&mut self) -> Result<(PathBuf, Vec<PathBuf>)> {
        let workspace = &mut self.workspace;
        workspace.start(Tree::Recorded, Tree::Clean)?;
        let collect: [OsString; 3] =
            [std::env::current_exe()?.into(), "collect".into(), "--".into()];
        if !workspace.build(&collect, &flags_for_valgrind(), Duration::MAX)?.is_success() {
            bail!(
                "the build failed with records on; try it with `perfsite collect`\n{}",
                workspace.last_errors()
            );
        }
        let profile =
            tools::profile(workspace, self.yardstick, self.reference.time, self.reference.limit())?;
        Ok((workspace.stage.clone(), profile))
    }

    /// A guess at how long a trial takes.
    pub fn cost(&self) -> Duration {
        self.build_time + self.reference.cost()
    }

    /// What limits all trials so far, in sentences.
    pub fn notes(&self) -> Vec<String> {
        let status = self.reference.expected.status;
        let failing = (!status.success())
            .then(|| format!("The workload ends with {status} even with no change made."));
        failing.into_iter().chain(self.reference.expected.caveat()).collect()
    }

    pub fn run(&mut self, change: &Change, sources: &Sources) -> Result<Trial> {
        self.workspace.discard(Tree::Recorded)?;
        let mut result = match self.build(change, sources)? {
            Some(without_running) => without_running,
            None => self.reference.compare(&mut self.workspace)?,
        };
        if result.outcome == TrialOutcome::Faster {
            result.detail =
                self.reference.expected.caveat().or(Some("Its output is the same.".to_owned()));
        }
        Ok(Trial {
            findings: change.findings.clone(),
            remedy: change.words(),
            condition: change.condition(),
            patch: change.patch(sources),
            yardstick: self.yardstick,
            result,
            sources: change.digests(sources),
            is_stale: false,
        })
    }

    /// Returns the result if the build alone decides it.
    fn build(&mut self, change: &Change, sources: &Sources) -> Result<Option<TrialResult>> {
        let mut flags = usual_flags(self.yardstick);
        change.add_flags(&mut flags);
        let limit = Duration::from_secs(30) + 10 * self.build_time;
        let starts = if change.needs_clean_build() {
            &[Tree::Clean][..]
        } else {
            &[Tree::Unchanged, Tree::Clean]
        };
        let workspace = &mut self.workspace;
        for from in starts {
            workspace.start(Tree::Changed, *from)?;
            change.files(sources).try_for_each(|(path, text)| workspace.write(&path, &text))?;
            let built = workspace.build(&[], &flags, limit)?;
            if !built.is_success() {
                let why = if built.status.is_some() {
                    "The build failed.".to_owned()
                } else {
                    format!("The build hung, and was stopped after {} s.", limit.as_secs())
                };
                return Ok(Some(TrialResult {
                    log: Some(workspace.last_errors()),
                    ..measure::failed(why)
                }));
            }
            let programs = Programs::under(&workspace.stage);
            if programs.digests != self.programs.digests {
                return Ok(None);
            }
            // If nothing was compiled, the build has missed the edit, as when one source includes another.
            if programs.last_compiled > self.programs.last_compiled || change.is_of_rust() {
                break;
            }
        }
        Ok(Some(TrialResult::unmeasured(
            TrialOutcome::Same,
            "The machine code did not change, so it was not run.",
        )))
    }
}
