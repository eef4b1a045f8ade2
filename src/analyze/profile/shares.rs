//! The share of the code that one copy of a finding is about.

use super::Measured;
use crate::analyze::Report;
use crate::model::{Identity, RoutineId, spelling};

/// What the profile says about some code in one routine.
#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    /// The share of that very code.
    Exact(f64),
    /// Only the share of the whole function around it is known.
    Function(f64),
    /// It may have run, but its part could not be told.
    Unknown,
    /// The profile does not cover the routine: it was inlined everywhere, or is in another program.
    Absent,
}

impl Reading {
    pub fn value(self) -> f64 {
        match self {
            Reading::Exact(share) | Reading::Function(share) => share,
            Reading::Unknown | Reading::Absent => 0.0,
        }
    }
}

impl Measured {
    /// `loops` are built loops of the routine. Their source is in the function `written_in`.
    pub fn of_loops(
        &self,
        routine: RoutineId,
        loops: &[usize],
        written_in: impl FnOnce() -> Option<Identity>,
        report: &Report,
    ) -> Reading {
        if !self.has_samples(routine) {
            self.without_samples(routine, report)
        } else if !self.is_located(routine) {
            written_in()
                .map_or(Reading::Unknown, |holder| self.of_function(routine, holder, report))
        } else if loops.is_empty() {
            Reading::Unknown
        } else {
            Reading::Exact(loops.iter().map(|index| self.loops[*index].whole).sum())
        }
    }

    /// `None` if the profile does not cover the loop.
    pub fn of_built_loop(&self, index: usize, report: &Report) -> Option<f64> {
        match self.of_loops(report.built.loops[index].routine, &[index], || None, report) {
            Reading::Exact(share) => Some(share),
            _ => None,
        }
    }

    /// The share of the instructions in `loops` that access the stack, if instructions were measured.
    pub fn on_stack(&self, routine: RoutineId, loops: &[usize], report: &Report) -> Option<f64> {
        let has_only_lines = report
            .built
            .functions_of(routine)
            .iter()
            .any(|index| self.by_line.contains(&(*index as u32)));
        (!has_only_lines && !loops.is_empty())
            .then(|| loops.iter().map(|index| self.loops[*index].on_stack).sum())
    }

    pub fn has_samples(&self, routine: RoutineId) -> bool {
        self.functions_of(routine).any(|index| self.own[index] > 0.0)
    }

    pub fn is_located(&self, routine: RoutineId) -> bool {
        self.functions_of(routine).any(|index| self.functions[index].is_located)
    }

    /// "No samples" is a measurement only for code that the profiled program holds.
    pub(super) fn without_samples(&self, routine: RoutineId, report: &Report) -> Reading {
        let is_linked = self.linked.contains(&report.routine(routine).identity.symbol);
        if is_linked || self.is_located(routine) { Reading::Exact(0.0) } else { Reading::Absent }
    }

    /// Code that was inlined never gets its host's share, but only what the profiler saw in it.
    fn of_function(&self, routine: RoutineId, holder: Identity, report: &Report) -> Reading {
        let functions = self.functions_of(routine);
        if holder == report.routine(routine).identity {
            return Reading::Function(functions.map(|index| self.own[index]).sum());
        }
        let name = spelling::bare(&holder.symbol).into();
        let seen = functions.filter_map(|index| self.inlined.get(&(index, name)).copied());
        seen.reduce(|sum, share| sum + share).map_or(Reading::Unknown, Reading::Function)
    }
}
