//! Measures what the last gain costs.

use std::time::Duration;

use anyhow::Result;

use super::{Bench, limit_after};
use crate::model::Price;
use crate::remedy::Sources;
use crate::trial::change::Change;
use crate::trial::code::Programs;
use crate::trial::runner::RunOptions;
use crate::trial::tools;
use crate::trial::workspace::Tree;

impl Bench {
    /// `change` is that of the last trial, which was a gain.
    pub fn price(&mut self, change: &Change, sources: &Sources) -> Result<Price> {
        let limit = self.meter.reference.limit();
        if self.peak_bytes.is_none() {
            self.peak_bytes = tools::peak_memory(&mut self.runner, Tree::Unchanged, limit)?;
        }
        let after = tools::peak_memory(&mut self.runner, Tree::Gain, limit)?;
        let size = Programs::under(&self.runner.workspace.stage).bytes;
        let processors = change.plans.iter().find_map(|plan| plan.processors);
        Ok(Price {
            size_bytes: [self.programs.bytes, size],
            peak_bytes: self.peak_bytes.zip(after).map(Into::into),
            // This may take two builds, which are not worth the loss of the other figures.
            build_ns: self.build_times(change, sources).ok().flatten(),
            processors: processors.map(str::to_owned),
        })
    }

    fn build_times(&mut self, change: &Change, sources: &Sources) -> Result<Option<[u64; 2]>> {
        // The first build was watched, which slowed it.
        if self.plain_build_time.is_none() {
            self.plain_build_time =
                self.time_clean_build(&Change::default(), Tree::Unchanged, sources)?;
        }
        let own = match self.last_build_time {
            None if change.files(sources).is_empty() => self.plain_build_time,
            None => self.time_clean_build(change, Tree::Gain, sources)?,
            known => known,
        };
        let both = self.plain_build_time.zip(own).map(<[Duration; 2]>::from);
        Ok(both.map(|both| both.map(|time| time.as_nanos() as u64)))
    }

    /// It gets the flags that the tree `like` has.
    fn time_clean_build(
        &mut self,
        change: &Change,
        like: Tree,
        sources: &Sources,
    ) -> Result<Option<Duration>> {
        let flags = self.runner.flags_of(like);
        self.start_edited([Tree::Changed, Tree::Clean], change, flags, sources)?;
        let built = self.runner.build(RunOptions::plain(limit_after(self.build_time)))?;
        Ok(built.is_success().then_some(built.time))
    }
}
