//! Folds the chunks of one record file, in order, into its routines.

use std::io;

use ustr::Ustr;

use super::functions::{self, Functions};
use super::scanned::{Entry, Scanned};
use super::yaml::STRAY;
use crate::discover::{Origin, is_in_dsym};
use crate::model::{Format, Metric, Position, Problem, ProblemKind, Remark, Routine, Unit};
use crate::read::gpu;

const LINKED: &str = "dsymutil sorts records and drops repeats, so the order of inlining and the loop that a reason is about are inferred.";

pub struct RecordFile {
    unit: Unit,
    lines: u64,
    /// Whether all the damage is text outside records.
    only_strays: bool,
    functions: Functions,
}

impl RecordFile {
    pub fn new(path: Ustr, format: Format) -> Self {
        let unit = Unit::new(path, format);
        RecordFile { functions: Functions::new(&unit.input), unit, lines: 0, only_strays: true }
    }

    pub fn add(&mut self, scanned: io::Result<Scanned>) {
        let scanned = match scanned {
            Ok(scanned) => scanned,
            Err(error) => {
                let problem = Problem::unreadable(self.unit.input.path, &error);
                self.only_strays = false;
                let at = Some(Position::Line(self.lines + 1));
                return self.unit.problems.push(Problem { at, ..problem });
            }
        };
        for (at, reason) in scanned.damage {
            self.only_strays &= reason == STRAY;
            let at = match at {
                Position::Line(line) => Position::Line(self.lines + line + 1),
                byte => byte,
            };
            self.unit.damaged(at, reason);
        }
        self.lines += scanned.lines;
        for ((kind, pass), count) in scanned.counts {
            self.unit.input.count(kind, count);
            *self.unit.input.by_pass.entry(pass).or_default() += count;
        }
        let mut entries: Vec<_> = scanned.entries.into_iter().map(Some).collect();
        for index in scanned.order {
            // Only an ordered entry comes up again, so any other is moved.
            match entries[index].take_if(|entry| !entry.is_ordered) {
                Some(Entry { function, remark, .. }) => self.functions.add(function, remark),
                None => entries[index].iter().for_each(|Entry { function, remark, .. }| {
                    self.functions.add(*function, Remark { count: 1, ..remark.clone() });
                }),
            }
        }
    }

    /// Whether the file has text, and none of it is or starts a record.
    pub fn is_foreign(&self) -> bool {
        self.unit.input.records == 0 && self.only_strays && !self.unit.problems.is_empty()
    }

    pub fn finish(self, origin: &Origin) -> Unit {
        let mut unit = self.unit;
        unit.routines = self.functions.finish(origin);
        if let Some(target) =
            gpu::target::from_name(&unit.input.path).or_else(|| gpu::target::from_content(&unit))
        {
            gpu::describe(&mut unit.routines, target);
        }
        if is_in_dsym(unit.input.path.as_str()) {
            unit.input.note = Some(LINKED.into());
            unit.routines.iter_mut().for_each(forget_partial_mix);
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

/// Drops opcode counts that do not add up to the instruction count. Identical basic blocks give
/// identical records, and dsymutil keeps only one of those.
fn forget_partial_mix(routine: &mut Routine) {
    let counted: f64 = routine.opcodes.values().map(|count| *count as f64).sum();
    if routine.metrics.value(Metric::Instructions) != Some(counted) {
        routine.opcodes.clear();
    }
}
