//! The verdict on each loop of a function.

use foldhash::HashMap;
use itertools::Itertools;

use super::{OPEN_ROWS, Sections};
use crate::analyze::Report;
use crate::model::{Outcome, Phrase, Place, RoutineId};
use crate::site::fragments::{Inline, RemarkRow};
use crate::site::html::Html;
use crate::site::rows;

/// Each loop's place and sentences, and for each routine its loops with what became of its copy.
#[derive(Default)]
pub struct Loops {
    verdicts: Vec<(Option<Place>, Vec<Phrase>)>,
    of_routine: HashMap<RoutineId, Vec<(usize, Outcome)>>,
}

/// Bounds one row. Copies seldom have more outcomes.
const SENTENCES: usize = 8;

impl Loops {
    pub fn of(report: &Report) -> Self {
        let mut loops = Loops::default();
        for (index, verdict) in report.verdicts().into_iter().enumerate() {
            for (holder, outcome) in verdict.holders {
                loops.of_routine.entry(holder).or_default().push((index, outcome));
            }
            loops.verdicts.push((verdict.place, verdict.outcomes));
        }
        loops
    }
}

impl Sections<'_> {
    pub fn loops(&mut self, loops: &Loops) -> Option<Html> {
        let own = self.members.iter().filter_map(|id| loops.of_routine.get(id)).flatten();
        let own =
            own.sorted_by_key(|(index, outcome)| (loops.verdicts[*index].0, *index, *outcome));
        let rows = own.dedup_by(|(a, _), (b, _)| a == b).map(|&(index, outcome)| {
            let (place, sentences) = &loops.verdicts[index];
            let sentences = sentences.iter().take(SENTENCES).cloned();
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
