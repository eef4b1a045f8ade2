//! Folds the chunks of one record file, in order, into its routines.

use std::io;

use ustr::Ustr;

use super::functions::{self, Functions};
use super::scanned::{Entry, STRAY, Scanned};
use crate::discover::Origin;
use crate::model::{Format, Position, Problem, ProblemKind, Remark, Routine, Unit};
use crate::read::gpu;

pub struct RecordFile {
    unit: Unit,
    lines: u64,
    /// Whether all the damage is text outside records.
    only_strays: bool,
    functions: Functions,
}

impl RecordFile {
    pub fn new(path: Ustr) -> Self {
        let unit = Unit::new(path, Format::LlvmYaml);
        RecordFile { functions: Functions::new(&unit.input), unit, lines: 0, only_strays: true }
    }

    pub fn add(&mut self, scanned: io::Result<Scanned>) {
        let scanned = match scanned {
            Ok(scanned) => scanned,
            Err(error) => {
                return self.unit.problems.push(Problem::unreadable(self.unit.input.path, &error));
            }
        };
        for (line, reason) in scanned.damage {
            self.only_strays &= reason == STRAY;
            self.unit.damaged(Position::Line(self.lines + line + 1), reason);
        }
        self.lines += scanned.lines;
        for Entry { remark, .. } in &scanned.entries {
            self.unit.input.count(remark.kind, remark.count);
            *self.unit.input.by_pass.entry(remark.pass).or_default() += remark.count;
        }
        for index in scanned.order {
            let Entry { function, remark, is_ordered } = &scanned.entries[index];
            let count = if *is_ordered { 1 } else { remark.count };
            self.functions.add(*function, Remark { count, ..remark.clone() });
        }
    }

    /// Whether the file has text, and none of it is or starts a record.
    pub fn is_foreign(&self) -> bool {
        let is_stray = |problem: &Problem| problem.at.is_some();
        self.unit.input.records == 0 && self.only_strays && self.unit.problems.iter().any(is_stray)
    }

    pub fn finish(self, origin: &Origin) -> Unit {
        let mut unit = self.unit;
        unit.routines = self.functions.finish(origin);
        if let Some(target) =
            gpu::target::from_name(&unit.input.path).or_else(|| gpu::target::from_content(&unit))
        {
            gpu::describe(&mut unit.routines, target);
        }
        let is_written =
            |routine: &Routine| !routine.remarks.is_empty() && !functions::is_generated(routine);
        let has_remarks = unit.routines.iter().any(is_written);
        if has_remarks && unit.routines.iter().all(|routine| routine.place.is_none()) {
            unit.problem(
                ProblemKind::Missing,
                "has no source locations; compile with -g (rustc: -Cdebuginfo=1) to see remarks beside the code",
            );
        }
        unit
    }
}
