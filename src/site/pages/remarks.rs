//! A routine's remarks, folded by their kind.

use itertools::Itertools;

use crate::model::{OrderedMap, Place, Remark, RoutineId};
use crate::site::fragments::{Inline, RemarkRow, Rows, Summary};
use crate::site::html::Html;
use crate::site::page::{Page, clip_name};
use crate::site::paging::Overflow;
use crate::site::{explanations, rows};
use crate::support::text::thousands;

/// The most kinds that get a fold of their own, since an input may have any number of kinds.
const KINDS: usize = 100;
/// A kind with more remarks than this is listed as links to the source page, which has their text.
const IN_FULL: usize = 3;
/// Lines this near each other share a link.
const NEARBY_LINES: u32 = 60;
const LINKS_IN_A_ROW: usize = 500;

type Said<'r> = (RoutineId, &'r Remark);

pub fn of_routines(page: &Page, members: &[RoutineId], overflow: &mut Overflow) -> Option<Html> {
    let mut kinds: OrderedMap<_, Vec<Said>> = OrderedMap::default();
    for &id in members {
        for remark in &page.site.report.routine(id).remarks {
            let key = (remark.is_noise(), remark.outcome, remark.pass, remark.name);
            kinds.entry(key).or_default().push((id, remark));
        }
    }
    kinds.sort_by_cached_key(|&(is_noise, outcome, pass, name), _| {
        (is_noise, outcome.position(), pass, name)
    });
    if page.site.defers_remarks {
        return counted_kinds(page, kinds.into_values().collect(), overflow);
    }
    let rest = kinds.split_off(kinds.len().min(KINDS)).into_values().flatten().collect_vec();

    let mut folds = Vec::new();
    for ((is_noise, outcome, pass, name), said) in kinds {
        let heading = format!("{} · {}", clip_name(&pass), clip_name(&name));
        let detail =
            explanations::remark(said[0].1).map_or(String::new(), |words| format!(": {words}"));
        let detail = format!("{}{detail}", thousands(said.len() as u64));
        let summary =
            Html::of(&Summary { class: rows::class(outcome), label: &heading, detail: &detail });
        // The chart and the table of calls already name what was inlined.
        let is_inlining = said[0].1.fact.is_inlined();
        let rows = if is_noise || is_inlining || said.len() > IN_FULL {
            by_line(page, said)
        } else {
            in_full(page, said)
        };
        folds.push(overflow.fold(&|| heading.clone(), &summary, Rows::plain(&rows)));
    }
    if !rest.is_empty() {
        let summary = Html::of(&Summary {
            class: "info",
            label: "other kinds",
            detail: &thousands(rest.len() as u64),
        });
        folds.push(overflow.fold(
            &|| "Other kinds".to_owned(),
            &summary,
            Rows::plain(&in_full(page, rest)),
        ));
    }
    (!folds.is_empty()).then(|| folds.iter().collect())
}

/// In a large build a remark is only beside its line. This counts each pass's, and links to the lines.
fn counted_kinds(page: &Page, kinds: Vec<Vec<Said>>, overflow: &mut Overflow) -> Option<Html> {
    let mut counts: OrderedMap<_, usize> = OrderedMap::default();
    for said in &kinds {
        *counts.entry((said[0].1.pass, rows::class(said[0].1.outcome))).or_default() += said.len();
    }
    let counts = counts.iter().take(KINDS).map(|((pass, outcome), count)| {
        let outcome = if *outcome == "info" { "" } else { outcome };
        format!("{} {} {outcome}", clip_name(pass), thousands(*count as u64))
    });
    let counts = counts.map(|count| count.trim_end().to_owned()).join(" · ");
    let (placed, unplaced): (Vec<Said>, Vec<Said>) =
        kinds.into_iter().flatten().partition(|(_, remark)| remark.place.is_some());
    let way = if placed.is_empty() { "" } else { ". Read them at their lines:" };
    let rows = [Html::text(&format!("{counts}{way}"))].into_iter().chain(by_line(page, placed));
    let placed = overflow.rows(&|| "Remarks".to_owned(), Rows::plain(&rows.collect_vec()));
    let unplaced = overflow.table("unplaced remark", &[], &in_full(page, unplaced), 0);
    (!counts.is_empty()).then(|| [placed].iter().chain(&unplaced).collect())
}

fn in_full(page: &Page, mut said: Vec<Said>) -> Vec<Html> {
    said.sort_by_key(|(_, remark)| remark.place);
    let row = |said: &Said| {
        let variant = page.site.report.routine(said.0).variant();
        let lead = match said.1.place.map(|place| page.place(place)) {
            Some(Inline::Text(place, href)) if !variant.is_empty() => {
                Inline::Text(format!("{place} {}", clip_name(&variant)).into(), href)
            }
            lead => lead.unwrap_or_else(|| Inline::words(clip_name(&variant))),
        };
        rows::remark(page, lead, &[*said], Some(page.site.report.routine(said.0).identity))
    };
    said.iter().map(row).collect()
}

/// Links to the lines where the source page lists them. Those without a line are listed here.
fn by_line(page: &Page, said: Vec<Said>) -> Vec<Html> {
    let (placed, unplaced): (Vec<Said>, Vec<Said>) =
        said.into_iter().partition(|(_, remark)| remark.place.is_some());
    let lines = placed
        .iter()
        .filter_map(|(_, remark)| remark.place)
        .map(|place| Place { column: 0, ..place });
    // A span is its first place, its last line, and the number of remarks in it.
    let spans =
        lines.sorted().map(|place| (place, place.line, 1)).coalesce(|span, next| {
            match span.0.file == next.0.file && next.1 - span.0.line <= NEARBY_LINES {
                true => Ok((span.0, next.1, span.2 + 1)),
                false => Err((span, next)),
            }
        });
    let spans = spans.collect_vec();
    let same_file =
        spans.chunk_by(|a, b| a.0.file == b.0.file).flat_map(|spans| spans.chunks(LINKS_IN_A_ROW));
    let mut rows = (same_file.map(|lines| {
        let links = lines.iter().flat_map(|&(first, last, count)| {
            let label = if last == first.line {
                last.to_string()
            } else {
                format!("{}–{last}", first.line)
            };
            let after =
                if count == 1 { Inline::words(" ") } else { Inline::words(format!("×{count} ")) };
            [Inline::Text(label.into(), page.place_href(first)), after]
        });
        let lead =
            Inline::words(clip_name(crate::support::paths::file_name(lines[0].0.file.as_str())));
        Html::of(&RemarkRow {
            class: "info",
            lead,
            message: &links.collect_vec(),
            count: 1,
            hotness: None,
            owners: &[],
            more_owners: 0,
        })
    }))
    .collect_vec();
    rows.extend(in_full(page, unplaced));
    rows
}

/// Remarks that no other page has: their routine has no page, and they have no line.
pub fn without_a_page(page: &Page) -> Vec<Html> {
    let members = page
        .site
        .urls
        .groups
        .iter()
        .filter(|group| group.page.is_none())
        .flat_map(|group| &group.members);
    let said = members.flat_map(|&id| {
        page.site.report.routine(id).remarks.iter().map(move |remark| (id, remark))
    });
    let unplaced = said.filter(|(_, remark)| remark.place.is_none());
    unplaced
        .map(|said| rows::remark(page, Inline::words(clip_name(&said.1.pass)), &[said], None))
        .collect()
}
