//! A routine's remarks: counted by their pass, with links to the lines that have their text.

use itertools::Itertools;

use crate::model::{OrderedMap, Outcome, Place, RoutineId};
use crate::site::fragments::{Inline, RemarkRow, Rows};
use crate::site::html::Html;
use crate::site::page::{Page, clip_name};
use crate::site::paging::Overflow;
use crate::site::raw_remarks::{RemarkWriter, Said};
use crate::site::rows;
use crate::support::text::thousands;

/// The most passes that are counted, since an input may have any number of them.
const PASSES: usize = 100;
/// Lines this near each other share a link.
const NEARBY_LINES: u32 = 60;
const LINKS_IN_A_ROW: usize = 500;

pub fn of_routines(page: &Page, members: &[RoutineId], overflow: &mut Overflow) -> Option<Html> {
    let remarks = |id| page.site.report.routine(id).remarks.iter().map(move |remark| (id, remark));
    let all = members.iter().flat_map(|id| remarks(*id));
    let places = all.clone().filter_map(|(_, remark)| remark.place).collect_vec();
    let mut unplaced = all.clone().filter(|(_, remark)| remark.place.is_none()).collect_vec();
    if places.is_empty() && unplaced.is_empty() {
        return None;
    }
    let way = if places.is_empty() { "" } else { ". Read them at their lines:" };
    let mut rows = vec![Html::text(&(counts(all) + way))];
    rows.extend(links_to_lines(page, places));
    let placed = overflow.rows(&|| "Remarks".to_owned(), Rows::plain(&rows));

    unplaced.sort_by_cached_key(|(_, it)| (it.is_noise(), it.outcome.position(), it.pass));
    let unplaced = in_full(page, &unplaced);
    let unplaced = overflow.bulk_table("unplaced remark", Rows::plain(&unplaced), 0);
    Some([placed].iter().chain(&unplaced).collect())
}

/// "inline 12 missed · licm 3 applied". Passes that have only noise come last.
fn counts<'r>(all: impl Iterator<Item = Said<'r>>) -> String {
    let mut counts: OrderedMap<_, (u64, bool)> = OrderedMap::default();
    for (_, remark) in all {
        let (count, is_noise) = counts.entry((remark.pass, remark.outcome)).or_insert((0, true));
        *count += 1;
        *is_noise = *is_noise && remark.is_noise();
    }
    counts.sort_by_key(|&(pass, outcome), &(_, is_noise)| (is_noise, outcome.position(), pass));
    let mut each = counts.iter().take(PASSES).map(|(&(pass, outcome), (count, _))| {
        let outcome = if outcome == Outcome::Info { "other" } else { rows::class(outcome) };
        [&clip_name(&pass), " ", &thousands(*count), " ", outcome].concat()
    });
    each.join(" · ")
}

/// For remarks without a line, which no source page has.
fn in_full(page: &Page, unplaced: &[Said]) -> Vec<Html> {
    let mut writer = RemarkWriter::new(page);
    let row = |said: &Said| {
        let routine = page.site.report.routine(said.0);
        writer.unplaced(routine.variant().into(), *said, Some(routine.identity))
    };
    unplaced.iter().map(row).collect()
}

fn links_to_lines(page: &Page, places: Vec<Place>) -> Vec<Html> {
    let lines = places.into_iter().map(|place| Place { column: 0, ..place });
    // A span is its first place, its last line, and the number of remarks in it.
    let spans = lines.sorted_unstable().map(|place| (place, place.line, 1)).coalesce(
        |span, next| match span.0.file == next.0.file && next.1 - span.0.line <= NEARBY_LINES {
            true => Ok((span.0, next.1, span.2 + 1)),
            false => Err((span, next)),
        },
    );
    let spans = spans.collect_vec();
    let same_file =
        spans.chunk_by(|a, b| a.0.file == b.0.file).flat_map(|spans| spans.chunks(LINKS_IN_A_ROW));
    let rows = same_file.map(|lines| {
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
        Html::of(&RemarkRow { class: "info", lead, message: &links.collect_vec() })
    });
    rows.collect()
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
    let mut writer = RemarkWriter::new(page);
    unplaced.map(|said| writer.unplaced(said.1.pass, said, None)).collect()
}
