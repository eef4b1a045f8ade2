//! What changed since the baseline: its own page, and its part of the overview and of a routine's.

use anyhow::Result;
use itertools::Itertools;
use minijinja::{Value, context};
use rayon::prelude::*;

use super::cost_changes;
use crate::analyze::compare::left_out::{self, LeftOut};
use crate::analyze::compare::{Changes, Figure, Owner, Profiles};
use crate::analyze::costs::percent;
use crate::analyze::rules;
use crate::analyze::summary::{FindingEntry, LoopShare, RoutineEntry};
use crate::model::{IrLine, Metric, Phrase, Place, RoutineId, Scope, TypedIr};
use crate::site::flame::Chart;
use crate::site::fragments::{Cell, Column, FindingRow, Inline, Rows, table_row};
use crate::site::html::Html;
use crate::site::page::{Page, clip_name};
use crate::site::paging::Overflow;
use crate::site::rows::{self, Detail};
use crate::site::urls::CHANGES;
use crate::site::{Site, builds, list, urls};
use crate::support::limits;
use crate::support::text::{clip, thousands};

const WITH_EXCERPT: usize = 5;
const OPEN_ROWS: usize = 25;
const ON_OVERVIEW: usize = 3;

pub fn write(site: &Site) -> Result<()> {
    let Some(changes) = &site.report.changes else { return Ok(()) };
    let page = Page::new(site, CHANGES, CHANGES);
    let mut overflow = Overflow::new(&page, 50_000);
    let costs = cost_changes::all(&page, changes, &mut overflow);
    let new = changes.new.keys().collect_vec().into_par_iter().enumerate().map(|(index, &rank)| {
        let detail = if index < WITH_EXCERPT { Detail::WithExcerpt } else { Detail::Full };
        rows::finding(&page, &site.report.findings[rank], detail)
    });
    let new = overflow.table("new finding", &[], &new.collect::<Vec<_>>(), OPEN_ROWS);
    let fixed =
        changes.fixed().map(|(finding, cause)| fixed_row(&page, finding, cause)).collect_vec();
    let fixed = overflow.table("fixed finding", &[], &fixed, OPEN_ROWS);
    let not_compared = changes
        .not_compared
        .after
        .iter()
        .map(|&rank| rows::finding(&page, &site.report.findings[rank], Detail::Brief));
    let not_compared = overflow.table("finding", &[], &not_compared.collect_vec(), OPEN_ROWS / 2);
    let failing = changes.coverage.left_out.iter().filter(|entry| entry.fails);
    let failing = failing.map(|entry| left_out_row(&page, entry)).collect_vec();
    let failing = overflow.table("error", &[], &failing, OPEN_ROWS / 2);
    let moved = changes.profiles().and_then(|profiles| moved_loops(&page, profiles, &mut overflow));
    let charts = (site.report.change_charts().iter().enumerate())
        .map(|(id, (name, tree))| Chart { id, name, tree, owner: None }.draw(&page))
        .map(|chart| overflow.rows(&|| "Flame chart".to_owned(), Rows::plain(&[chart])))
        .collect_vec();

    let figures: Vec<_> =
        changes.figures.par_iter().map(|figure| figure_row(&page, figure)).collect();
    let all_figures = urls::companion(CHANGES, "figures");
    let has_more_figures = figures.len() > OPEN_ROWS;
    if has_more_figures {
        let context = context! { title => "Changed figures", summary => changes.headline() };
        list::write(
            &Page { path: &all_figures, ..page },
            "table.html",
            context,
            Rows { columns: &figure_columns(), rows: &figures },
            &[],
        )?;
    }
    let figures = overflow.table(
        "figure",
        &figure_columns(),
        &figures[..figures.len().min(OPEN_ROWS)],
        OPEN_ROWS,
    );

    let mut routines = |noun: &str, listed: Vec<(Option<RoutineId>, &RoutineEntry)>| {
        let rows = listed.into_iter().sorted_by_key(|(_, routine)| routine.library).map(
            |(id, routine)| {
                let name = id
                    .map_or(Inline::Code(clip_name(routine.shown_name().as_str()), None), |id| {
                        page.routine(id)
                    });
                let file = routine.place.map_or(routine.input, |place| place.file);
                table_row(&[
                    Cell::Noted(name, clip_name(routine.target.unwrap_or_default().as_str())),
                    Cell::words(clip_name(file.as_str())),
                ])
            },
        );
        overflow.table(
            noun,
            &["Routine", "File"].map(Column::text),
            &rows.collect_vec(),
            OPEN_ROWS / 2,
        )
    };
    let earlier = |indices: &[usize]| {
        indices.iter().map(|&index| (None, &changes.before.routines[index])).collect()
    };
    let now = |ids: &[RoutineId]| {
        ids.iter().map(|id| (Some(*id), &changes.after.routines[id.0])).collect()
    };
    let context = context! {
        title => "Changes",
        build => builds::own(site),
        summary => changes.headline(),
        notices => changes.notices.iter().take(OPEN_ROWS).map(|notice| clip_name(notice).into_owned()).collect::<Value>(),
        is_compared => !(changes.coverage.is_empty && changes.is_empty()),
        left_out => left_out::tally(changes.coverage.gaps()),
        failing, new, fixed, figures, not_compared, moved, costs,
        workloads => cost_changes::whole_run(changes),
        whole_run => changes.verdict_of_profiles(),
        is_sampled => changes.after.costs.as_ref().is_some_and(|costs| !costs.is_exact()),
        charts => charts.iter().collect::<Html>(),
        all_figures => has_more_figures.then(|| context! { page => all_figures.as_str(), count => thousands(changes.figures.len() as u64) }),
        added => routines("added routine", now(&changes.added)),
        identical => changes.identical_in_brief(),
        other_code => routines("routine", now(&changes.with_identical_code(false))),
        removed => routines("removed routine", earlier(&changes.removed)),
        absent => routines("routine", earlier(&changes.absent)),
    };
    page.write("changes.html", context)?;
    overflow.finish("Changes")
}

fn moved_loops(page: &Page, profiles: Profiles, overflow: &mut Overflow) -> Option<Html> {
    let rows = profiles.moved_loops().into_iter().filter_map(|(sides, by)| {
        let named = sides.after.or(sides.before)?;
        let place = match sides.after {
            Some(now) => page.place(Place { column: 0, ..now.place }),
            None => Inline::words(format!(
                "was at {}:{}",
                clip_name(&named.place.file),
                named.place.line
            )),
        };
        let share =
            |side: Option<&LoopShare>| side.map_or(Cell::Number(None), |it| Cell::Share(it.share));
        let sign = if by > 0.0 { "+" } else { "−" };
        Some(table_row(&[
            Cell::Inline(place),
            Cell::Inline(Inline::Code(clip_name(named.routine.as_str()), None)),
            share(sides.before),
            share(sides.after),
            Cell::Difference(by, format!("{sign}{}", percent(by.abs()))),
        ]))
    });
    let columns = [
        Column::text("Loop"),
        Column::text("Function"),
        Column::earlier("Share before"),
        Column::number("Share now"),
        Column::number("Change, as a part of the longer run"),
    ];
    overflow.table("loop", &columns, &rows.collect_vec(), OPEN_ROWS / 2)
}

/// For the overview.
pub fn in_brief(page: &Page, changes: &Changes) -> Value {
    let new = changes
        .new
        .keys()
        .map(|&rank| rows::finding(page, &page.site.report.findings[rank], Detail::Brief));
    let failing = changes.coverage.left_out.iter().filter(|entry| entry.fails);
    let failing = failing.map(|entry| left_out_row(page, entry));
    let fixed = changes.fixed().map(|(finding, cause)| fixed_row(page, finding, cause));
    // Sizes of code say little beside what it costs.
    let room = if changes.costs().is_empty() { ON_OVERVIEW } else { 0 };
    let figures =
        changes.figures.iter().take(room).map(|figure| figure_row(page, figure)).collect_vec();
    context! {
        summary => changes.headline(),
        workloads => cost_changes::whole_run(changes),
        whole_run => changes.verdict_of_profiles(),
        costs => cost_changes::first(page, changes, ON_OVERVIEW),
        left_out => left_out::tally(changes.coverage.gaps()),
        notice => changes.notices.first().map(|notice| clip_name(notice).into_owned()),
        findings => new.chain(failing).chain(fixed).take(ON_OVERVIEW).collect_vec().iter().collect::<Html>(),
        figures => (!figures.is_empty()).then(|| Html::of(&Rows { columns: &figure_columns(), rows: &figures })),
    }
}

/// For the overview, where many small steps add up.
pub fn since_release(page: &Page, changes: &Changes) -> Value {
    context! {
        name => clip_name(changes.before.build.short_name()),
        summary => changes.headline(),
        workloads => cost_changes::whole_run(changes),
        whole_run => changes.verdict_of_profiles(),
        costs => cost_changes::first(page, changes, ON_OVERVIEW),
        notice => changes.notices.first().map(|notice| clip_name(notice).into_owned()),
    }
}

/// For the page of these routines, or of this run. `None` if they did not change.
pub fn of_owners(page: &Page, owners: &[Owner], overflow: &mut Overflow) -> Option<Value> {
    let changes = page.site.report.changes.as_ref()?;
    // A function without records of its own takes no part in a comparison.
    let has_records = |id: &RoutineId| !page.site.report.routine(*id).has_no_records();
    let routines =
        owners.iter().filter_map(|owner| owner.routine()).filter(has_records).collect_vec();
    let figures = owners.iter().flat_map(|owner| changes.figures_of(*owner));
    let mut figures = figures.map(|figure| figure_row(page, figure)).collect_vec();
    let fixed = routines.iter().flat_map(|id| changes.fixed_in(*id));
    let fixed = fixed.map(|(finding, cause)| fixed_row(page, finding, cause)).collect_vec();
    let is_new =
        !routines.is_empty() && routines.iter().all(|id| changes.added.binary_search(id).is_ok());
    let ir = routines.iter().filter(|_| page.site.with_source).find_map(|id| {
        let sides = [&changes.earlier(*id)?.ir, &changes.after.routines[id.0].ir];
        changes.has_other_ir(*id).then_some(sides)
    });
    // A method whose code changed shows what became of its run's time.
    let runs = routines.iter().filter(|_| ir.is_some() || !fixed.is_empty());
    let runs = runs.filter_map(|id| {
        let path = page.site.report.routine(*id).julia()?.run?;
        page.site.report.runs.iter().position(|run| run.path == path)
    });
    let times = runs.flat_map(|run| changes.figures_of(Owner::Run(run)));
    let times = times.filter(|it| [Metric::WallTime, Metric::CpuTime].contains(&it.metric));
    figures.extend(times.map(|it| figure_row(page, it)));
    let left_out = routines.iter().find_map(|id| changes.left_out_of(*id));
    let left_out = left_out.map(|entry| format!("{}.", entry.message()).replace('`', ""));
    let held = owners.iter().filter_map(|owner| owner.routine()).collect_vec();
    let costs = cost_changes::of_routines(page, changes, &held);
    let is_identical = !routines.is_empty()
        && routines.iter().all(|id| changes.has_identical_code(*id) == Some(true));
    (is_new || is_identical || !costs.is_empty() || left_out.is_some() || ir.is_some() || !figures.is_empty() || !fixed.is_empty()).then(|| {
        let mut show = |all: &[TypedIr], label: &str| -> Html {
            let each = all.iter().enumerate().map(|(index, ir)| rows::typed_ir(page, &without_places(ir), label, index == 0, overflow));
            each.collect_vec().iter().collect()
        };
        let ir = ir.map(|[before, after]| context! { before => show(before, "Before"), after => show(after, "Now") });
        context! {
            is_new, is_identical, ir,
            costs => overflow.table("place", &[], &costs, ON_OVERVIEW),
            left_out => left_out.as_deref().map(|it| clip(it, limits::MESSAGE_CHARS).into_owned()),
            fixed => overflow.table("fixed finding", &[], &fixed, WITH_EXCERPT),
            figures => overflow.table("changed figure", &figure_columns(), &figures, OPEN_ROWS),
        }
    })
}

/// The baseline's lines are not today's.
fn without_places(ir: &TypedIr) -> TypedIr {
    let lines = ir.lines.iter().map(|line| IrLine { place: None, ..line.clone() });
    TypedIr { signature: ir.signature, lines: lines.collect(), facts: None }
}

fn fixed_row(page: &Page, finding: &FindingEntry, cause: Option<&Phrase>) -> Html {
    let was_at =
        finding.place.map(|place| format!("was at {}:{}", clip_name(&place.file), place.line));
    Html::of(&FindingRow {
        severity: "fixed",
        is_new: false,
        first_seen: None,
        tag: Some(rules::tag(&finding.rule)),
        title: page.phrase(&finding.title, None),
        reasons: cause.map(|cause| page.phrase(cause, None)).into_iter().collect(),
        location: was_at.map(Inline::words),
        figure: finding.figure.as_deref().map(clip_name).as_deref(),
        guide: None,
        excerpt: None,
        patches: Vec::new(),
    })
}

fn left_out_row(page: &Page, entry: &LeftOut) -> Html {
    // The line may be the baseline's, so it links to nothing.
    let location =
        entry.place.map(|place| clip_name(&Place { column: 0, ..place }.to_string()).into_owned());
    Html::of(&FindingRow {
        severity: "error",
        is_new: false,
        first_seen: None,
        tag: Some("not compared"),
        title: page.phrase(&entry.message(), None),
        reasons: Vec::new(),
        location: location.map(Inline::words),
        figure: None,
        guide: None,
        excerpt: None,
        patches: Vec::new(),
    })
}

fn figure_columns() -> [Column; 5] {
    [
        Column::text("Routine or run"),
        Column::text("Figure"),
        Column::earlier("Before"),
        Column::number("Now"),
        Column::number("Change"),
    ]
}

fn figure_row(page: &Page, figure: &Figure) -> Html {
    table_row(&[
        match figure.owner {
            Owner::Routine(id) => Cell::Noted(
                page.routine(id),
                clip_name(&page.site.report.routine(id).variant()).into_owned().into(),
            ),
            Owner::Run(index) => Cell::Inline(page.scope(Scope::Run(index))),
            Owner::Profile => Cell::words("The whole run"),
        },
        Cell::words(clip_name(figure.metric.label())),
        Cell::Number(Some(figure.before)),
        Cell::Number(Some(figure.after)),
        Cell::Difference(figure.after.value - figure.before.value, figure.difference()),
    ])
}
