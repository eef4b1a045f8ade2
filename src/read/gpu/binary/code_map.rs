//! Where the bytes of a kernel come from in the source, as a flame chart and as its spills' lines.

use std::ops::Range;

use itertools::Itertools;
use ustr::Ustr;

use crate::model::{Amount, Identity, Place, Routine, Stacks, Step, Subject, Tone, Tree, Width};

/// A line, and the function that it is in. That is `None` for the routine's own code.
pub type Level = (Option<Ustr>, Place);

/// Some of a routine's bytes, with their lines: the routine's own first, and then each inlined call's.
pub struct Stretch {
    pub bytes: Range<u64>,
    pub levels: Vec<Level>,
}

/// The stretches are in the order of their bytes.
#[derive(Default)]
pub struct CodeMap(pub Vec<Stretch>);

impl CodeMap {
    pub fn start(&self) -> Option<Place> {
        Some(self.0.first()?.levels.first()?.1)
    }

    /// The outermost first.
    pub fn lines_at(&self, offset: u64) -> Vec<Place> {
        let stretch = self.0.get(self.0.partition_point(|it| it.bytes.end <= offset));
        let levels = stretch.filter(|stretch| stretch.bytes.contains(&offset)).map(|it| &it.levels);
        levels.into_iter().flatten().map(|(_, place)| *place).collect()
    }

    /// By function and line. `whole` is all of the routine's bytes, and `size` turns bytes into `width`.
    pub fn chart(
        &self,
        routine: &Routine,
        width: Width,
        whole: u64,
        size: impl Fn(Range<u64>) -> u64,
    ) -> Option<Tree> {
        let mut stacks = Stacks::new(width, Subject::Routine(routine.identity));
        let amount = |size| Amount::exact(size, width.measure());
        let mut drawn = 0;
        for stretch in self.0.iter().filter(|stretch| stretch.bytes.end <= whole) {
            let (_, line) = *stretch.levels.last()?;
            let callees = stretch.levels.iter().filter_map(|(function, place)| {
                let subject = Subject::Routine(Identity::homeless((*function)?));
                Some(Step { subject, place: Some(*place), tone: Tone::Code })
            });
            let label = line.short();
            let last =
                Step { subject: Subject::label(&label), place: Some(line), tone: Tone::File };
            stacks.add(&callees.chain([last]).collect_vec(), amount(size(stretch.bytes.clone())));
            drawn += size(stretch.bytes.clone());
        }
        stacks.add(&[], amount(size(0..whole).saturating_sub(drawn)));
        let note = match self.0.is_empty() {
            true => "For its functions and lines, compile with nvcc's -lineinfo or clang's -g.",
            false => {
                "This is the final code, by function and line. Padding counts with the last line."
            }
        };
        Some(Tree { note: Some(note.into()), ..stacks.into_trees().0? })
    }
}
