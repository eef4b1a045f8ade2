//! Builds with records, and profiles that.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::{Bench, flags_for_valgrind};
use crate::model::TrialMeasure;
use crate::remedy::Sources;
use crate::trial::change::Change;
use crate::trial::runner::RunOptions;
use crate::trial::workspace::Tree;
use crate::trial::{diagnosis, tools};

/// In a shorter run, perf takes too few samples to rank by.
const SHORT_RUN: Duration = Duration::from_millis(100);

/// A build's folder and its profile's files. They last until the bench is used again.
pub struct Recording {
    pub folder: PathBuf,
    pub profile: Vec<PathBuf>,
}

impl Bench {
    /// Of the unchanged build, by the trials' own measure where that can be had.
    pub fn record(&mut self, sources: &Sources) -> Result<Recording> {
        self.build_with_records(&Change::default(), Tree::Unchanged, sources)?;
        let is_timed = self.meter.measure == TrialMeasure::Time;
        self.profile(is_timed && self.meter.reference.time > SHORT_RUN)
    }

    /// Counts the instructions of the last build that was recorded.
    pub fn count_recorded(&mut self) -> Result<Recording> {
        self.profile(false)
    }

    /// Of the best gain, whose change this is. Its instructions are counted, with the usual allocator.
    pub fn record_best(&mut self, change: &Change, sources: &Sources) -> Result<Recording> {
        self.build_with_records(change, Tree::Best, sources)?;
        self.count_recorded()
    }

    /// It gets the flags that the tree `like` has.
    fn build_with_records(&mut self, change: &Change, like: Tree, sources: &Sources) -> Result<()> {
        let mut flags = self.runner.flags_of(like);
        flags.extend(&flags_for_valgrind());
        // What an allocator saves would be booked to the code that calls it.
        (flags.keeps_symbols, flags.preload) = (true, None);
        self.start_edited([Tree::Recorded, Tree::Clean], change, flags, sources)?;
        let collect: [OsString; 3] =
            [std::env::current_exe()?.into(), "collect".into(), "--".into()];
        let options = RunOptions { wrapper: &collect, ..RunOptions::plain(Duration::MAX) };
        ensure!(
            self.runner.build(options)?.is_success(),
            "the build failed with records on; try it with `perfsite collect`\n{}",
            diagnosis::last_errors(&self.runner)
        );
        Ok(())
    }

    fn profile(&mut self, prefers_samples: bool) -> Result<Recording> {
        let limit = self.meter.reference.limit();
        let profile = tools::profile(&mut self.runner, prefers_samples, limit)?;
        Ok(Recording { folder: self.runner.trees()?.stage.clone(), profile })
    }
}
