//! One page for a header's library functions that were inlined everywhere and have no finding.

use anyhow::Result;
use itertools::Itertools;
use minijinja::context;
use rayon::prelude::*;

use super::calls::Callers;
use crate::model::{Kind, RoutineId, hasher};
use crate::site::Site;
use crate::site::fragments::{Anchored, Cell, Column, Inline, Rows, Summary, table_row};
use crate::site::html::Html;
use crate::site::page::{Page, clip_name};
use crate::site::paging::Overflow;
use crate::site::urls::{self, Group};
use crate::support::paths;
use crate::support::text::{counted, thousands};

/// The callers that a row names before its fold.
const CALLERS: usize = 3;
/// The callers in one row of that fold, which bounds the row's size.
const FOLDED_CALLERS: usize = 50;
/// The rows without their folds.
const RESERVED_BYTES: usize = 700_000;

pub fn write_all(site: &Site, callers: &Callers) -> Result<()> {
    let sharing = site.urls.groups.iter().filter(|group| group.row.is_some());
    let pages = sharing.filter_map(|group| Some((group.page.as_deref()?, group))).into_group_map();
    pages.into_par_iter().try_for_each(|(path, mut groups)| {
        groups.sort_by_key(|group| group.row);
        let file = site.report.routine(groups[0].members[0]).place.map(|place| place.file);
        let page = Page { file, ..Page::new(site, path, urls::table(Kind::Function)) };
        let mut overflow = Overflow::new(&page, RESERVED_BYTES);
        let rows = groups.iter().map(|group| row(&page, group, callers, &mut overflow)).collect_vec();
        let title = format!("Inlined from {}", clip_name(paths::file_name(&file.unwrap_or_default())));
        let columns = ["Function", "Declared at", "Inlined into"].map(Column::text);
        let context = context! {
            title => &title,
            summary => format!(
                "{} with no finding, and no machine code of their own: every call was inlined or removed",
                counted(groups.len(), "library function")
            ),
            is_index => true,
            rows => Html::of(&Rows { columns: &columns, rows: &rows }),
        };
        page.write("table.html", context)?;
        overflow.finish(&title)
    })
}

fn row(page: &Page, group: &Group, callers: &Callers, overflow: &mut Overflow) -> Html {
    let routine = page.site.report.routine(group.members[0]);
    let name = Anchored {
        row: group.row.unwrap_or_default(),
        name: &clip_name(page.site.report.names.of_routine(routine.identity).as_str()),
        parameters: &clip_name(page.site.overloads.parameters(routine)),
    };
    let callers = group.members.iter().filter_map(|id| callers.get(id)).flatten();
    let callers = callers.map(|(id, _)| *id).unique_with_hasher(hasher()).collect_vec();
    let (first, rest) = callers.split_at(callers.len().min(CALLERS));
    let fold = (!rest.is_empty()).then(|| {
        let label = format!("{} more", thousands(rest.len() as u64));
        let summary = Html::of(&Summary { class: "info", label: &label, detail: "" });
        let rows = rest.chunks(FOLDED_CALLERS).enumerate();
        let rows = rows.map(|(index, callers)| names(page, callers, index > 0)).collect_vec();
        overflow.fold(&|| format!("{} is inlined into", name.name), &summary, Rows::plain(&rows))
    });
    table_row(&[
        Cell::Html(Html::of(&name)),
        routine.place.map_or(Cell::words(""), |place| Cell::Inline(page.place(place))),
        Cell::Html([names(page, first, false)].iter().chain(&fold).collect()),
    ])
}

/// Links with commas between them, and one before them if they continue a list.
fn names(page: &Page, routines: &[RoutineId], continues: bool) -> Html {
    let named = routines.iter().enumerate().flat_map(|(index, id)| {
        [Inline::words(if index > 0 || continues { ", " } else { "" }), page.routine(*id).plain()]
    });
    Html::of_each(named)
}
