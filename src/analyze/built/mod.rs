//! What was built: the loops of the machine code, joined to the routines and to what the compiler
//! said about them.

mod join;
mod place;
mod routines;
mod sites;
mod written;

use std::collections::BTreeSet;

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;
use ustr::Ustr;

use super::Program;
use super::loops::SourceLoop;
use crate::model::{
    CodeIndex, Instruction, MachineFunction, OrderedMap, Outcome, Phrase, Place, RoutineId,
    Toolchain,
};
use join::Claim;
pub use routines::find_or_add;

#[derive(Default)]
pub struct Built {
    /// A profile's functions come first, at the indices that its locations use.
    pub functions: Vec<Function>,
    pub loops: Vec<BuiltLoop>,
    functions_of: HashMap<RoutineId, Vec<usize>>,
    loops_of: HashMap<RoutineId, Vec<usize>>,
}

pub struct Function {
    pub code: MachineFunction,
    /// `None` for a library's function that has no records.
    pub routine: Option<RoutineId>,
    /// For each loop of `code`, an index into [`Built::loops`], if the loop has a line.
    loops: Vec<Option<usize>>,
}

/// One source loop in one routine. It may be several loops of machine code: a vector body and its
/// remainder, or the copies that inlining made.
pub struct BuiltLoop {
    pub routine: RoutineId,
    /// The user's own line, also where the loop itself is a library's.
    pub place: Place,
    /// The symbol or the name of the function whose source has it. That may have been inlined.
    pub written_in: Option<Ustr>,
    pub is_innermost: bool,
    pub verdict: Option<JoinedVerdict>,
}

impl BuiltLoop {
    /// The routine whose source has it.
    pub fn home(&self, program: &Program) -> Option<RoutineId> {
        program.find_written(self.written_in?, self.place, Some(program.routine(self.routine)))
    }
}

#[derive(Clone)]
pub struct JoinedVerdict {
    /// An index into the source loops.
    pub source_loop: usize,
    pub outcome: Outcome,
    pub words: Phrase,
}

impl Built {
    /// Each function comes with its routine.
    pub fn of(
        functions: Vec<(MachineFunction, Option<RoutineId>)>,
        source_loops: &[SourceLoop],
        program: &Program,
    ) -> Self {
        let mut built = Built::default();
        for (index, (code, routine)) in functions.into_iter().enumerate() {
            if let Some(routine) = routine {
                built.functions_of.entry(routine).or_default().push(index);
            }
            built.functions.push(Function { loops: vec![None; code.loops.len()], code, routine });
        }
        if built.functions.is_empty() { built } else { built.with_loops(source_loops, program) }
    }

    fn with_loops(mut self, source_loops: &[SourceLoop], program: &Program) -> Self {
        let claims =
            Claim::by_routine(source_loops, |id| self.functions_of.contains_key(&id), program);
        let joined = self.functions.par_iter().map(|function| {
            let Some(routine) = function.routine else { return Vec::new() };
            let claims = claims.get(&routine).map_or(&[][..], Vec::as_slice);
            let sites = sites::of(&function.code, program);
            let is_gcc = Toolchain::of(program.routine(routine), None).is_gcc;
            let chosen = join::choose(&sites, claims, program);
            let loops = sites.into_iter().zip(chosen).map(|(site, claim)| {
                let (place, written_in) = place::of(&site, claim, is_gcc, program);
                let verdict = claim.map(|claim| claim.verdict(source_loops, program));
                let is_innermost = site.is_innermost;
                (site.loops, BuiltLoop { routine, place, written_in, is_innermost, verdict })
            });
            loops.collect_vec()
        });
        let joined: Vec<_> = joined.collect();

        let mut distinct = OrderedMap::default();
        for (function, loops) in self.functions.iter_mut().zip(joined) {
            for (parts, found) in loops {
                let said =
                    found.verdict.as_ref().map(|said| (said.source_loop, said.outcome.position()));
                let Place { file, line, .. } = found.place;
                let entry = distinct.entry((found.routine, file, line, found.is_innermost, said));
                parts.iter().for_each(|part| function.loops[*part as usize] = Some(entry.index()));
                entry.or_insert(found);
            }
        }
        self.loops = distinct.into_values().collect();
        for (index, found) in self.loops.iter().enumerate() {
            self.loops_of.entry(found.routine).or_default().push(index);
        }
        self
    }

    pub fn instruction(&self, code: CodeIndex) -> &Instruction {
        &self.functions[code.function as usize].code.instructions[code.instruction as usize]
    }

    /// The innermost built loop around an instruction.
    pub fn loop_around(&self, code: CodeIndex) -> Option<usize> {
        self.functions[code.function as usize].nest(self.instruction(code).in_loop).next()
    }

    /// The machine loops that a built loop consists of, each with the index of its function.
    pub fn parts_of(&self, built_loop: usize) -> Vec<(usize, u32)> {
        let functions = self.functions_of(self.loops[built_loop].routine).iter();
        let parts = functions.flat_map(|&function| {
            let own =
                self.functions[function].loops.iter().positions(move |it| *it == Some(built_loop));
            own.map(move |machine_loop| (function, machine_loop as u32))
        });
        parts.collect()
    }

    /// Indices into `functions`. A clone or a cold part is a further function of its routine.
    pub fn functions_of(&self, routine: RoutineId) -> &[usize] {
        self.functions_of.get(&routine).map_or(&[], Vec::as_slice)
    }

    /// One digest for all the machine code of a routine that was read.
    pub fn digest_of(&self, routine: RoutineId) -> Option<u64> {
        let parts = self.functions_of(routine).iter().map(|it| self.functions[*it].code.digest);
        parts.collect::<Option<BTreeSet<u64>>>()?.into_iter().reduce(u64::wrapping_add)
    }

    /// Indices into `loops`.
    pub fn loops_of(&self, routine: RoutineId) -> &[usize] {
        self.loops_of.get(&routine).map_or(&[], Vec::as_slice)
    }

    /// By routine, the loops that are written in it and were compiled into its callers.
    pub fn inlined_loops(&self, program: &Program) -> HashMap<RoutineId, Vec<usize>> {
        let mut by_home: HashMap<RoutineId, Vec<usize>> = HashMap::default();
        for (index, found) in self.loops.iter().enumerate() {
            if let Some(home) = found.home(program).filter(|home| *home != found.routine) {
                by_home.entry(home).or_default().push(index);
            }
        }
        by_home
    }

    /// What a source loop became in a routine, where the vectorizer refused it.
    pub fn refused_loops(&self, routine: RoutineId, source_loop: usize) -> Vec<usize> {
        let is_it = |said: &JoinedVerdict| {
            said.source_loop == source_loop && said.outcome == Outcome::Missed
        };
        let loops = self.loops_of(routine).iter().copied();
        loops.filter(|&index| self.loops[index].verdict.as_ref().is_some_and(is_it)).collect()
    }

    /// The loops of a routine that start at `place`, for a remark that is no verdict.
    pub fn loops_at(&self, routine: RoutineId, place: Place) -> Vec<usize> {
        let starts_there = |index: &usize| self.loops[*index].place.is_on_line_of(place);
        let by_start = self.loops_of(routine).iter().copied().filter(starts_there).collect_vec();
        if !by_start.is_empty() {
            // An outer loop holds the inner loops of its line, which must not count twice.
            return by_start.into_iter().min_set_by_key(|index| self.loops[*index].is_innermost);
        }
        // A library's line may control many loops, and then none of them is known to be meant.
        let controlled =
            self.loops_with(routine, place, |instruction| instruction.role.controls_loop());
        if controlled.len() == 1 { controlled } else { Vec::new() }
    }

    /// The loops of a routine whose own code has a wanted instruction from the line of `place`.
    pub fn loops_with(
        &self,
        routine: RoutineId,
        place: Place,
        is_wanted: impl Fn(&Instruction) -> bool,
    ) -> Vec<usize> {
        let mut loops = Vec::new();
        for function in self.functions_of(routine).iter().map(|index| &self.functions[*index]) {
            for instruction in
                function.code.instructions.iter().filter(|instruction| is_wanted(instruction))
            {
                if function
                    .code
                    .chain(instruction)
                    .iter()
                    .any(|frame| frame.place.is_on_line_of(place))
                {
                    loops.extend(function.nest(instruction.in_loop).next());
                }
            }
        }
        loops.into_iter().unique().collect()
    }
}

impl Function {
    /// Whether it has its disassembly.
    pub fn has_text(&self) -> bool {
        self.code.instructions.first().is_some_and(|first| first.text.is_some())
    }

    /// The built loops that hold a machine loop, innermost first.
    pub fn nest(&self, innermost: Option<u32>) -> impl Iterator<Item = usize> {
        self.code.nest(innermost).filter_map(|index| self.loops[index as usize]).unique()
    }
}
