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
        let build_time = match self.last_build_time {
            _ if !change.changes_the_build() => None,
            None => self.time_clean_build(change, Tree::Gain, sources)?,
            known => known,
        };
        Ok(Price {
            size_bytes: [self.programs.bytes, size].map(Some),
            peak_bytes: [self.peak_bytes, after],
            build_ns: [self.plain_build_time, build_time].map(|time| time.map(nanoseconds)),
            processors: processors.map(str::to_owned),
        })
    }

    /// The first build was watched, which slowed it. So the first call takes another.
    pub fn plain_build_ns(&mut self, sources: &Sources) -> Result<Option<u64>> {
        if self.plain_build_time.is_none() {
            self.plain_build_time =
                self.time_clean_build(&Change::default(), Tree::Unchanged, sources)?;
        }
        Ok(self.plain_build_time.map(nanoseconds))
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

fn nanoseconds(time: Duration) -> u64 {
    time.as_nanos() as u64
}
