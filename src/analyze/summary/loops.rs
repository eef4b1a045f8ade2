//! A source loop, with what became of each of its copies.

use itertools::Itertools;
use rayon::prelude::*;
use ustr::Ustr;

use crate::analyze::Program;
use crate::analyze::loops::{self, SourceLoop};
use crate::analyze::occurrence::Occurrence;
use crate::model::dialect::Sum;
use crate::model::{Cause, OrderedMap, Place, Symptom};

pub struct LoopEntry {
    /// The function that it is written in. For a library's loop, the user's function that uses it.
    pub function: Ustr,
    pub place: Option<Place>,
    /// From the start of that function.
    pub lines_in: Option<u32>,
    pub is_from_library: bool,
    /// The source shows another loop in it, so its refusal is no finding.
    pub is_outer: bool,
    /// The key of each obstacle.
    pub obstacles: Vec<Ustr>,
    /// In the order of their routines.
    pub copies: Box<[LoopCopy]>,
}

/// What one routine holds of a loop.
#[derive(Clone, Default)]
pub struct LoopCopy {
    pub routine: usize,
    /// How many times the loop was vectorized there, and refused.
    pub vectorized: u64,
    pub refused: u64,
    /// Such as "vectorized 4 × 2".
    pub success: Option<Ustr>,
    /// How many of the vectorized ones are known to have each kind of sum. A serial one that a comment
    /// accepts is not counted.
    pub serial_sums: u64,
    pub reordered_sums: u64,
}

impl LoopEntry {
    /// Also gives the index of each among `loops`. A loop without a verdict has no entry.
    pub fn all(loops: &[SourceLoop], program: &Program) -> (Vec<usize>, Vec<LoopEntry>) {
        let entries = loops.par_iter().enumerate();
        entries.filter_map(|(index, it)| Some((index, LoopEntry::of(it, program)?))).unzip()
    }

    fn of(source_loop: &SourceLoop, program: &Program) -> Option<Self> {
        let SourceLoop { vectorized, refused, unrolled, obstacles, .. } = source_loop;
        let is_gone = |copy: &Occurrence| source_loop.is_unrolled_away(copy.id);
        let gone = unrolled
            .iter()
            .filter(|copy| is_gone(copy))
            .filter(|copy| !copy.is_from_library(program));
        let first = refused.iter().chain(vectorized).chain(gone.clone()).next()?;

        let mut copies: OrderedMap<usize, LoopCopy> = OrderedMap::default();
        for copy in vectorized {
            let held = copies.entry(copy.id.0).or_default();
            // Intrinsics may be known only from the source. A build without it must lose no vectors.
            let Some(words) = copy.remark.loop_success() else { continue };
            held.vectorized += copy.remark.count;
            held.success.get_or_insert_with(|| words.into());
            let is_accepted = |place: Place| {
                program
                    .text_of(place.file)
                    .is_some_and(|text| text.accepts(place.line, loops::RULE))
            };
            if copy.remark.has_sum(Sum::Reordered) {
                held.reordered_sums += copy.remark.count;
            } else if copy.remark.has_sum(Sum::Serial)
                && !copy.remark.place.is_some_and(is_accepted)
            {
                held.serial_sums += copy.remark.count;
            }
        }
        for copy in refused.iter().filter(|copy| !is_gone(copy)) {
            copies.entry(copy.id.0).or_default().refused += copy.remark.count;
        }
        gone.for_each(|copy| _ = copies.entry(copy.id.0).or_default());
        let copies = copies.into_iter().map(|(routine, copy)| LoopCopy { routine, ..copy });

        let is_from_library = first.is_from_library(program);
        let declared = (!is_from_library).then(|| first.declaration(program)).flatten();
        let start = declared.map(|(start, _)| start).or(first.routine.place);
        let function = declared.map_or(first.routine.identity, |(_, function)| function);
        let place = source_loop.place_of(first, program);
        let in_one_file = start.zip(place).filter(|(start, place)| start.file == place.file);
        let in_one_file = in_one_file.filter(|(start, _)| start.line > 0);
        Some(LoopEntry {
            function: program.names.qualified(function.symbol),
            place,
            lines_in: in_one_file.and_then(|(start, place)| place.line.checked_sub(start.line)),
            is_from_library,
            is_outer: false,
            obstacles: obstacles
                .iter()
                .map(|it| Symptom::Obstacle(it.cause).key().into())
                .collect(),
            copies: copies.sorted_by_key(|copy| copy.routine).collect(),
        })
    }

    pub fn copy_in(&self, routine: usize) -> Option<&LoopCopy> {
        let index = self.copies.binary_search_by_key(&routine, |copy| copy.routine).ok()?;
        Some(&self.copies[index])
    }

    pub fn has(&self, cause: Cause) -> bool {
        self.obstacles.iter().any(|key| *key == Symptom::Obstacle(cause).key())
    }

    pub fn is_ever_vectorized(&self) -> bool {
        self.copies.iter().any(|copy| copy.vectorized > 0)
    }

    pub fn is_ever_refused(&self) -> bool {
        self.copies.iter().any(|copy| copy.refused > 0)
    }

    pub fn column(&self) -> Option<u32> {
        self.place.map(|place| place.column)
    }

    /// Whether `inner` lies as a loop inside this one would: further down, and further in.
    pub fn may_hold(&self, inner: &LoopEntry) -> bool {
        self.lines_in.is_some() && self.lines_in < inner.lines_in && self.column() < inner.column()
    }
}
