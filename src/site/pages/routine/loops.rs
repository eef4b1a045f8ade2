//! The verdict on each loop of a function.

use foldhash::HashMap;
use itertools::Itertools;

use super::{OPEN_ROWS, Sections};
use crate::analyze::{LoopVerdict, Report};
use crate::model::{Outcome, RoutineId};
use crate::site::fragments::{Inline, RemarkRow};
use crate::site::html::Html;
use crate::site::rows;

/// For each routine, the indices of its loops' verdicts, with what became of its own copy.
#[derive(Default)]
pub struct Loops {
    of_routine: HashMap<RoutineId, Vec<(usize, Outcome)>>,
}

/// Bounds one row. Copies seldom have more outcomes.
const SENTENCES: usize = 8;

impl Loops {
    pub fn of(report: &Report) -> Self {
        let mut loops = Loops::default();
        for (index, verdict) in report.verdicts.iter().enumerate() {
            for &(holder, outcome) in &verdict.holders {
                loops.of_routine.entry(holder).or_default().push((index, outcome));
            }
        }
        loops
    }
}

impl Sections<'_> {
    pub fn loops(&mut self, loops: &Loops) -> Option<Html> {
        let verdicts = &self.page.site.report.verdicts;
        let own = self.members.iter().filter_map(|id| loops.of_routine.get(id)).flatten();
        let own = own
            .sorted_by_key(|(index, outcome)| (verdicts[*index].place, *index, outcome.position()));
        let rows = own.dedup_by(|(a, _), (b, _)| a == b).map(|&(index, outcome)| {
            let LoopVerdict { place, outcomes, .. } = &verdicts[index];
            let sentences = outcomes.iter().take(SENTENCES).cloned();
            let text =
                sentences.reduce(|text, more| text.words(" · ").and(more)).unwrap_or_default();
            Html::of(&RemarkRow {
                class: rows::class(outcome),
                lead: place.map_or(Inline::words("no line"), |place| self.page.place(place)),
                message: &[Inline::Markup(self.page.phrase(&text, Some(self.routines[0])))],
                count: 1,
                hotness: None,
                owners: &[],
                more_owners: 0,
            })
        });
        let rows = rows.collect_vec();
        self.overflow.table("loop", &[], &rows, OPEN_ROWS)
    }
}
