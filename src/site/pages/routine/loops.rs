//! The verdict on each loop of a function.

use foldhash::HashMap;
use itertools::Itertools;

use super::{OPEN_ROWS, Sections};
use crate::analyze::costs::percent;
use crate::analyze::{Holder, Report};
use crate::model::{Outcome, Place, RoutineId};
use crate::site::fragments::{Inline, RemarkRow};
use crate::site::html::Html;
use crate::site::rows;

/// For each routine, the indices of its loops' verdicts, with its own copy. It has none of a loop
/// that is written in it and was compiled only in its callers.
#[derive(Default)]
pub struct Loops {
    of_routine: HashMap<RoutineId, Vec<(usize, Option<Holder>)>>,
}

/// Bounds one row. Copies seldom have more outcomes.
const SENTENCES: usize = 8;

impl Loops {
    pub fn of(report: &Report) -> Self {
        let mut loops = Loops::default();
        for (index, verdict) in report.verdicts.iter().enumerate() {
            for holder in &verdict.holders {
                loops.of_routine.entry(holder.routine).or_default().push((index, Some(*holder)));
            }
            let near = verdict.holders.first().map(|holder| report.routine(holder.routine));
            if let Some(id) = verdict.written_in.and_then(|identity| report.find(identity, near)) {
                loops.of_routine.entry(id).or_default().push((index, None));
            }
        }
        loops
    }
}

impl Sections<'_> {
    /// The loops of the machine code, the hottest first, and then the verdicts that fit none of them.
    pub fn loops(&mut self, loops: &Loops) -> Option<Html> {
        let report = self.page.site.report;
        let verdicts = &report.verdicts;
        let built = self
            .members
            .iter()
            .flat_map(|id| report.built.loops_of(*id).iter().chain(report.inlined_loops_of(*id)));
        let share_of = |index: usize| report.costs().and_then(|costs| costs.of_built_loop(index));
        let built = built.copied().unique().sorted_by_key(|index| {
            (
                std::cmp::Reverse(share_of(*index).map(f64::to_bits)),
                report.built.loops[*index].place,
            )
        });
        let built = built.collect_vec();
        let joined: foldhash::HashSet<usize> = built
            .iter()
            .filter_map(|index| Some(report.built.loops[*index].verdict.as_ref()?.source_loop))
            .collect();
        let built = built.into_iter().map(|index| {
            let (built, page) = (&report.built.loops[index], self.page);
            let mut message = Vec::from_iter(
                share_of(index).map(|it| Inline::words(format!("{} · ", percent(it)))),
            );
            if !self.members.contains(&built.routine) {
                message.extend([
                    Inline::words("in "),
                    page.routine(built.routine),
                    Inline::words(" · "),
                ]);
            }
            message.push(Inline::Markup(rows::verdict(page, built)));
            if let Some(code) =
                page.code_href(built.routine, Some(index)).filter(|_| share_of(index) > Some(0.0))
            {
                message.extend([
                    Inline::words(" · "),
                    Inline::Text("machine code".into(), Some(code)),
                ]);
            }
            let outcome = built.verdict.as_ref().map_or(Outcome::Info, |verdict| verdict.outcome);
            self.loop_row(Some(built.place), outcome, &message)
        });

        let own = self.members.iter().filter_map(|id| loops.of_routine.get(id)).flatten();
        let own = own.filter(|(index, _)| !joined.contains(&verdicts[*index].source_loop));
        let own = own.sorted_by_key(|(index, holder)| {
            (
                verdicts[*index].place,
                *index,
                holder.is_none(),
                holder.map(|it| it.outcome.position()),
            )
        });
        let rows = own.dedup_by(|(a, _), (b, _)| a == b).map(|&(index, holder)| {
            let verdict = &verdicts[index];
            let sentences = verdict.sentences(holder).take(SENTENCES);
            let text =
                sentences.reduce(|text, more| text.words(" · ").and(more)).unwrap_or_default();
            let copy = holder.or(verdict.holders.first().copied());
            self.loop_row(
                verdict.place,
                copy.map_or(Outcome::Info, |copy| copy.outcome),
                &[Inline::Markup(self.page.phrase(&text, Some(self.routines[0])))],
            )
        });
        let rows = built.chain(rows).collect_vec();
        self.overflow.table("loop", &[], &rows, OPEN_ROWS)
    }

    fn loop_row(&self, place: Option<Place>, outcome: Outcome, message: &[Inline]) -> Html {
        Html::of(&RemarkRow {
            class: rows::class(outcome),
            lead: place.map_or(Inline::words("no line"), |place| self.page.place(place)),
            message,
        })
    }
}
