//! A table of the routines of one family.

use anyhow::Result;
use itertools::Itertools;
use minijinja::context;
use rayon::prelude::*;

use crate::model::{Amount, CallKind, KernelEvidence, Kind, Routine, RoutineId, Width};
use crate::site::fragments::{Cell, Column, Rows, table_row};
use crate::site::page::{Page, clip_name};
use crate::site::{Site, paging, urls, vocabulary};
use crate::text::counted;

/// A numeric column. One that no routine has a value for is left out.
enum Figure {
    Metric(&'static str),
    Derived(&'static str, fn(&Routine) -> Option<Amount>),
}

fn count(count: usize) -> Option<Amount> {
    Some(Amount::count(count as u64))
}

fn tree_total(routine: &Routine, width: Width) -> Option<Amount> {
    routine.trees.iter().find(|tree| tree.width == width).map(|tree| tree.amount(tree.total()))
}

fn figures(kind: Kind) -> &'static [Figure] {
    use Figure::{Derived, Metric};
    match kind {
        Kind::Function => &[
            Metric("entry_count"),
            Metric("instructions"),
            Metric("stack_bytes"),
            Metric("spills"),
            Derived("Inlined calls", |routine| {
                count(routine.calls.iter().filter(|call| call.kind == CallKind::Inlined).count())
            }),
            Derived("Remarks", |routine| count(routine.remarks.len())),
        ],
        Kind::Kernel => &[
            Metric("NumVGPR"),
            Metric("Occupancy"),
            Metric("VGPRSpill"),
            Metric("ScratchSize"),
            Metric("BytesLDS"),
            Metric("instructions"),
            Metric("AllocasStaticSizeSum"),
        ],
        Kind::Wasm => &[
            Derived("Index", |routine| count(routine.wasm.as_ref()?.index as usize)),
            Metric("hints"),
            Metric("code_bytes"),
            Derived("Calls, with callees", |routine| tree_total(routine, Width::EstimatedCalls)),
        ],
        Kind::Method => &[
            Metric("dispatch_calls"),
            Derived("Time, with callees", |routine| tree_total(routine, Width::Time)),
            Derived("Allocated, with callees", |routine| tree_total(routine, Width::Allocated)),
            Derived("Signatures", |routine| {
                count(routine.signatures.iter().unique_by(|seen| seen.text).count())
            }),
        ],
    }
}

impl Figure {
    fn heading(&self) -> &'static str {
        match self {
            Figure::Metric(name) => vocabulary::metric(name),
            Figure::Derived(heading, _) => heading,
        }
    }

    fn of(&self, routine: &Routine) -> Option<Amount> {
        match self {
            Figure::Metric(name) => routine.metrics.get(name),
            Figure::Derived(_, derive) => derive(routine),
        }
    }
}

pub fn write_all(site: &Site) -> Result<()> {
    Kind::ALL.par_iter().try_for_each(|&kind| write(site, kind))
}

fn write(site: &Site, kind: Kind) -> Result<()> {
    let groups = site.urls.groups.iter().filter(|group| group.kind == kind).collect_vec();
    let members: Vec<RoutineId> = groups.iter().flat_map(|group| &group.members).copied().collect();
    let has_runs = kind == Kind::Method && !site.report.runs.is_empty();
    if members.is_empty() && !has_runs {
        return Ok(());
    }
    let page = Page::new(site, urls::table(kind), urls::table(kind));
    let is_filled =
        |figure: &&Figure| members.iter().any(|id| figure.of(site.report.routine(*id)).is_some());
    let figures = figures(kind).iter().filter(is_filled).collect_vec();
    let columns = [Column::text("Name"), Column::text("Where"), Column::number("Findings")];
    let columns = columns
        .into_iter()
        .chain(figures.iter().map(|figure| Column::number(figure.heading())))
        .collect_vec();

    let rows: Vec<_> = (members.par_iter())
        .map(|&id| {
            let routine = site.report.routine(id);
            let guess = (routine.kernel_evidence == Some(KernelEvidence::NobodyCallsIt))
                .then(|| "probably a kernel".to_owned());
            let notes = [routine.variant()]
                .into_iter()
                .filter(|variant| !variant.is_empty())
                .chain(guess)
                .join(" · ");
            let cells = [
                Cell::Noted(page.routine(id), clip_name(&notes).into_owned().into()),
                routine.place.map_or_else(
                    || Cell::words(clip_name(routine.input.as_str())),
                    |place| Cell::Inline(page.location(place)),
                ),
                Cell::count(site.findings_of.get(&id).map_or(0, Vec::len)),
            ];
            table_row(
                &cells
                    .into_iter()
                    .chain(figures.iter().map(|figure| Cell::Number(figure.of(routine))))
                    .collect_vec(),
            )
        })
        .collect();
    let (title, noun) = vocabulary::family(kind);
    let legend = match kind {
        Kind::Function => {
            "– is not measured: a function that was inlined everywhere has no code of its own"
        }
        _ => "– is not measured",
    };
    let context = context! {
        title,
        summary => format!("{}, those with the top findings first · {legend}", counted(groups.len(), noun)),
        notice => without_page(site, Some(kind)),
        runs => has_runs.then(|| super::run::links(site)),
    };
    paging::write_list(&page, "table.html", context, Rows { columns: &columns, rows: &rows })
}

/// Says how many routines are past `max-pages`, if any are.
pub fn without_page(site: &Site, kind: Option<Kind>) -> Option<String> {
    let groups = site.urls.groups.iter().filter(|group| kind.is_none_or(|kind| group.kind == kind));
    let count = groups.filter(|group| group.page.is_none()).count();
    (count > 0).then(|| {
        format!(
            "The {} ranked lowest have a row and no page, because max-pages is {}. Their remarks are on the source pages.",
            counted(count, "routine"),
            site.settings.max_pages
        )
    })
}
