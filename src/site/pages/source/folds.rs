//! The fold under a line: its lesser findings, and then the compiler's raw remarks.

use anyhow::Result;
use itertools::Itertools;
use smallvec::SmallVec;

use super::notes::Notes;
use crate::model::{Hint, OrderedMap, Outcome, Place, RoutineId};
use crate::site::fragments::{Deferred, Fold, Inline, RemarkRow, Rows, Spans, Summary};
use crate::site::html::Html;
use crate::site::page::{Page, clip_name};
use crate::site::paging::Overflow;
use crate::site::raw_remarks::{Lead, RemarkWriter, Said};
use crate::site::rows::{self, Detail};
use crate::site::{data, explanations, hints};
use crate::support::text::{counted, lower_first};

/// An upper bound on a fold's own markup, with a pass's name of the usual length.
pub const SUMMARY_BYTES: usize = 130;
/// A line with more markup takes several rows of data, so that each fits a script.
const STRETCH_BYTES: usize = 50_000;

type Copies<'r> = SmallVec<[Said<'r>; 1]>;

/// The findings after the first `shown`, and how many they are.
pub fn findings(
    page: &Page,
    number: u32,
    notes: &Notes,
    shown: usize,
    overflow: &mut Overflow,
) -> (usize, Html) {
    let folded = notes.findings[shown..].iter();
    let rows = folded.map(|finding| rows::finding(page, finding, Detail::AtLine)).collect_vec();
    (rows.len(), overflow.rows(&|| format!("Line {number}"), Rows::plain(&rows)))
}

/// The remarks that a page leaves to its script.
pub struct DeferredRemarks<'p> {
    writer: RemarkWriter<'p>,
    markup: Html,
    /// The line of each stretch of the markup, and where that ends.
    stretches: Vec<(u32, usize)>,
}

impl<'p> DeferredRemarks<'p> {
    pub fn new(page: &'p Page<'p>) -> Self {
        let writer = RemarkWriter::new(page);
        DeferredRemarks { writer, markup: Html::default(), stretches: Vec::new() }
    }

    /// Writes them, and gives the markup that leads the script to them.
    pub fn write(self, page: &Page) -> Result<Html> {
        if self.stretches.is_empty() {
            return Ok(Html::default());
        }
        let name = page.path.trim_end_matches(".html").replace("source/", "remarks-");
        data::write(&page.site.output, &name, self.stretches.len(), |index| {
            let (line, end) = self.stretches[index];
            let start = index.checked_sub(1).map_or(0, |previous| self.stretches[previous].1);
            (line, &self.markup.as_str()[start..end])
        })?;
        Ok(Html::of(&Deferred { name: &name }))
    }

    /// Each of `same` is what several copies said alike.
    fn add(&mut self, page: &Page, number: u32, notes: &Notes, same: &[Copies]) {
        if same.is_empty() {
            return;
        }
        let mut start = self.markup.len();
        // Most lines are compiled in one function only, which is then named at most once.
        let mut owners = notes.remarks.iter().map(|(id, _)| page.site.report.routine(*id).identity);
        let only_owner = owners.all_equal_value().ok();
        let only_owner = only_owner.filter(|owner| same.len() > 1 || Some(*owner) == notes.within);
        if only_owner.is_some() && only_owner != notes.within {
            let heading = [Inline::words("In "), page.routine(notes.remarks[0].0)];
            self.markup.push_fragment(&Spans(&heading));
        }

        let mut meanings = SmallVec::<[&str; 4]>::new();
        for said in same {
            let remark = said[0].1;
            let column = remark.place.map_or(0, |place| place.column);
            let lead = Lead { position: Some((number, column)), label: remark.pass };
            if self.markup.len() - start > STRETCH_BYTES {
                start = self.markup.len();
                self.stretches.push((number, start));
            }
            self.writer.append(&mut self.markup, lead, said, only_owner.or(notes.within));
            meanings.extend(explanations::remark(remark).filter(|it| !meanings.contains(it)));
        }
        for (index, meaning) in meanings.iter().enumerate() {
            self.markup.push_text(if index == 0 { "In plain words: " } else { "; " });
            // Some are worded as sentences of their own.
            self.markup.push_text(&lower_first(meaning));
        }
        self.markup.push_text(if meanings.is_empty() { "" } else { "." });
        self.stretches.push((number, self.markup.len()));
    }
}

/// `None` if the line has nothing to fold. Copies that say the same share a row.
pub fn fold(
    page: &Page,
    number: u32,
    notes: &Notes,
    (finding_count, findings): (usize, Html),
    overflow: &mut Overflow,
    deferred: &mut DeferredRemarks,
) -> Option<Html> {
    let mut same: OrderedMap<_, Copies> = OrderedMap::default();
    same.reserve(notes.remarks.len());
    for &(id, remark) in &notes.remarks {
        let column = remark.place.map_or(0, |place| place.column);
        same.entry((column, remark.kind, remark.pass, remark.name, &remark.message))
            .or_default()
            .push((id, remark));
    }
    let mut same = same.into_values().collect_vec();
    same.sort_by_cached_key(|said| {
        let remark = said[0].1;
        (remark.is_noise(), remark.outcome.position(), remark.place.map(|place| place.column))
    });
    let (class, label) = match same.first().map(|said| said[0].1) {
        _ if finding_count > 0 => ("note", counted(finding_count, "finding").into()),
        Some(remark) if remark.is_noise() || remark.outcome == Outcome::Info => {
            ("info", clip_name(&remark.pass))
        }
        Some(remark) => (rows::class(remark.outcome), clip_name(&remark.pass)),
        None if !notes.hints.is_empty() => ("info", counted(notes.hints.len(), "wasm hint").into()),
        None => return None,
    };
    let detail = match same.len() {
        0 => String::new(),
        count => ["· ", &counted(count, "remark")].concat(),
    };
    let summary = Html::of(&Summary { class, label: &label, detail: &detail });

    deferred.add(page, number, notes, &same);
    let hints = notes.hints.iter().filter_map(|&(id, hint, depth)| hint_row(page, id, hint, depth));
    let rows = hints.collect_vec();
    let rest = overflow.rows(&|| format!("Line {number}"), Rows::plain(&rows));
    Some(Html::of(&Fold { summary: &summary, rows: Rows::plain(&[findings, rest]) }))
}

fn hint_row(page: &Page, id: RoutineId, hint: &Hint, depth: usize) -> Option<Html> {
    let report = page.site.report;
    let function = report.routine(id).wasm()?;
    let module = report.module_of(function)?;
    let instruction = hint.instruction.unwrap_or_default();
    let mut places = vec![
        Inline::words(format!("{instruction} at ")),
        page.routine(id),
        Inline::words(format!("+{}", hint.offset)),
    ];
    if depth > 0 {
        places.extend([Inline::words(", inlined here from "), page.place(hint.frames[0].place)]);
    }
    let Place { line, column, .. } = hint.frames[depth].place;
    Some(Html::of(&RemarkRow {
        class: hints::effect(hint.effect).0,
        lead: Inline::words(format!("{line}:{column}")),
        message: &[Inline::Markup(hints::note(page, hint, function, module, &places))],
    }))
}
