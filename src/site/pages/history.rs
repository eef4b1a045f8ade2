//! The History page, and the series on a routine's page.

use anyhow::Result;
use askama::Template;
use foldhash::HashSet;
use itertools::Itertools;
use minijinja::{Value, context};
use ustr::Ustr;

use crate::analyze::history::{History, Quantity, Series, Step};
use crate::model::{Measure, RoutineId};
use crate::site::builds::{self, External, anchor};
use crate::site::fragments::{Cell, Column, Rows, table_row};
use crate::site::html::Html;
use crate::site::page::{Page, clip_name};
use crate::site::paging::Overflow;
use crate::site::trend::{self, Mark};
use crate::site::urls::HISTORY;
use crate::site::{Site, releases};
use crate::support::text::counted;

/// Older steps move to further pages.
const BUILDS_WITH_STEPS: usize = 200;
/// The largest steps of a series get a dot.
const MARKS: usize = 40;
const OPEN_ROWS: usize = 10;
const COLUMNS: usize = 8;
/// On a routine's page.
const ROUTINE_CHARTS: usize = 12;
const ROUTINE_MOVES: usize = 6;
/// A routine's figure that moves by less is drawn, but not listed.
const LISTED_PART: f64 = 0.01;

/// The steps of one build.
#[derive(Template)]
#[template(path = "step.html")]
struct StepRow {
    anchor: String,
    build: Html,
    /// A push of several commits makes one build, so a step may come from any of them.
    commits: Html,
    facts: Vec<String>,
    parts: Vec<StepPart>,
}

struct StepPart {
    is_loss: bool,
    change: String,
    figures: String,
    /// The build that it is measured from, unless that is the one before.
    since: Option<Html>,
    /// Each with its cause and its place.
    reasons: Vec<(Option<Ustr>, Html, Option<Html>)>,
    note: Option<String>,
}

pub fn write(site: &Site) -> Result<()> {
    let Some(history) = site.history() else { return Ok(()) };
    let page = Page::new(site, HISTORY, HISTORY);
    let mut overflow = Overflow::new(&page, 300_000);
    let steps = history.steps();

    let by_build = steps.chunk_by(|step, next| step.at == next.at).rev();
    let rows = by_build.map(|steps| (steps[0].at, step_row(&page, history, steps))).collect_vec();
    let kept = rows
        .iter()
        .take(BUILDS_WITH_STEPS)
        .map_while(|(_, row)| overflow.keep_if_room(row.clone()));
    let mut shown = kept.collect_vec();
    let on_this_page: HashSet<usize> =
        rows[..shown.len()].iter().map(|(build, _)| *build).collect();
    let older = rows[shown.len()..].iter().map(|(_, row)| row.clone()).collect_vec();
    if !older.is_empty() {
        shown.push(overflow.relocate("Earlier steps", Rows::plain(&older)));
    }

    let charts = in_order(history).filter_map(|(index, series)| {
        let own = steps.iter().filter(|step| step.index == index);
        let largest = own.k_largest_by_key(MARKS, |step| {
            (step.values.before.abs_diff(step.values.after), step.at)
        });
        let marks = largest.sorted_by_key(|step| step.at).map(|step| Mark {
            at: step.at,
            title: format!(
                "{} at {}",
                step.change(),
                clip_name(history.entries[step.at].build.short_name())
            ),
            anchor: on_this_page.contains(&step.at).then(|| anchor(step.at)),
        });
        trend::draw(&series.title(), series, history, &marks.collect_vec())
    });
    let charts = charts.collect_vec();
    let charts = (!charts.is_empty())
        .then(|| overflow.as_many_as_fit(&|| "Trends".to_owned(), Rows::plain(&charts)));

    let table = Table::new(site, history);
    let all = (0..history.entries.len()).collect_vec();
    let of_releases =
        history.entries.iter().positions(|entry| entry.build.is_release).collect_vec();
    let releases = table.rows(&of_releases).into_iter().chain(table.reports_without_a_build());
    let builds = table.rows(&all);
    let context = context! {
        title => "History",
        summary => format!("{}, {} with a step", counted(history.entries.len(), "build"), rows.len()),
        build => builds::own(site),
        charts,
        steps => (!shown.is_empty()).then(|| shown.iter().collect::<Html>()),
        releases => overflow.table("release", &table.columns(), &releases.collect_vec(), OPEN_ROWS / 2),
        builds => overflow.table("build", &table.columns(), &builds, OPEN_ROWS),
    };
    page.write("history.html", context)?;
    overflow.finish("History")
}

/// The totals with their indices: each workload's together, then the others that a build still has.
fn in_order(history: &History) -> impl Iterator<Item = (usize, &Series)> {
    history.totals.iter().enumerate().sorted_by_key(|(_, series)| {
        let group = match series.quantity {
            Quantity::Metric(_) => 1,
            Quantity::Warnings | Quantity::Notes => 2,
            _ => 0,
        };
        (group, series.subject, series.quantity != Quantity::Executed)
    })
}

/// `steps` are those of one build.
fn step_row(page: &Page, history: &History, steps: &[Step]) -> Html {
    let at = steps[0].at;
    let entry = &history.entries[at];
    let previous = &history.entries[at.saturating_sub(1)];
    let earlier = &previous.compilers;
    let compilers = (*earlier != entry.compilers
        && !earlier.is_empty()
        && !entry.compilers.is_empty())
    .then(|| {
        let [before, after] = [earlier, &entry.compilers].map(|all| all.iter().join(", "));
        clip_name(&format!("the compiler went from {before} to {after}")).into_owned()
    });
    Html::of(&StepRow {
        anchor: anchor(at),
        build: builds::name(page.site, &entry.build),
        commits: builds::since(page.site, &previous.build, &entry.build),
        facts: entry.build.day().into_iter().chain(compilers).collect(),
        parts: steps.iter().take(2 * COLUMNS).map(|step| step_part(page, history, step)).collect(),
    })
}

fn step_part(page: &Page, history: &History, step: &Step) -> StepPart {
    let build = |index: usize| &history.entries[index].build;
    let reasons = step.explanation.iter().flat_map(|explanation| {
        explanation.reasons.iter().take(OPEN_ROWS).map(|reason| {
            let place =
                reason.place.map(|place| builds::place(page.site, build(explanation.at), place));
            (reason.cause, page.phrase(&reason.text, None), place)
        })
    });
    let note = match step.explanation {
        None => Some("The two builds were never compared, so the step has no cause.".to_owned()),
        Some(it) if (it.since, it.at) != (step.since, step.at) && !it.reasons.is_empty() => Some(
            format!("That is from the comparison of {} with {}.", build(it.at), build(it.since)),
        ),
        Some(it) => (it.more > 0).then(|| format!("And {} more.", it.more)),
    };
    let [before, after] = [step.values.before, step.values.after].map(|it| step.series.show(it));
    StepPart {
        is_loss: step.values.after >= step.values.before,
        change: step.change(),
        figures: format!("{}: {before} → {after}", clip_name(&step.series.title())),
        since: (step.since + 1 != step.at).then(|| builds::name(page.site, build(step.since))),
        reasons: reasons.collect(),
        note: note.map(|note| clip_name(&note).into_owned()),
    }
}

/// Builds as rows, with their main figures.
struct Table<'s> {
    site: &'s Site<'s>,
    history: &'s History,
    series: Vec<&'s Series>,
}

impl<'s> Table<'s> {
    fn new(site: &'s Site<'s>, history: &'s History) -> Self {
        let all = in_order(history).map(|(_, series)| series);
        let main = all.filter(|it| ![Quantity::Elapsed, Quantity::Notes].contains(&it.quantity));
        Table { site, history, series: main.take(COLUMNS).collect() }
    }

    fn columns(&self) -> Vec<Column> {
        let figures = self.series.iter().map(|series| Column::number(&clip_name(&series.title())));
        let report = (!self.site.releases.is_empty()).then(|| Column::text("Report"));
        [Column::text("Build")]
            .into_iter()
            .chain(report)
            .chain([Column::text("Date")])
            .chain(figures)
            .collect()
    }

    /// For builds in their order, the newest first.
    fn rows(&self, builds: &[usize]) -> Vec<Html> {
        (0..builds.len()).rev().map(|at| self.row(builds[at], &builds[..at])).collect()
    }

    /// A figure is marked if it does not compare with the last that one of the `earlier` builds has.
    fn row(&self, index: usize, earlier: &[usize]) -> Html {
        let build = &self.history.entries[index].build;
        let folder = build.label.as_deref().map(releases::folder_name);
        let figures = self.series.iter().map(|series| {
            let Some(reading) = series.at(index) else { return Cell::Number(None) };
            let last = earlier.iter().rev().find_map(|build| series.at(*build));
            let mark =
                if last.is_some_and(|last| last.basis != reading.basis) { "† " } else { "" };
            Cell::Figure(format!("{mark}{}", series.show(reading.value)).into())
        });
        let start = [Cell::Html(builds::name(self.site, build))]
            .into_iter()
            .chain(self.report(folder.as_deref()));
        table_row(
            &start
                .chain([Cell::words(build.day().unwrap_or_default())])
                .chain(figures)
                .collect_vec(),
        )
    }

    /// Such as those of releases from another branch.
    fn reports_without_a_build(&self) -> impl Iterator<Item = Html> {
        let builds = self.history.entries.iter().map(|it| &it.build).filter(|it| it.is_release);
        let known: HashSet<String> =
            builds.map(|it| releases::folder_name(it.short_name())).collect();
        self.site.releases.iter().filter(move |report| !known.contains(&report.name)).map(
            |report| {
                let start = [Cell::words(report.name.as_str())]
                    .into_iter()
                    .chain(self.report(Some(&report.name)));
                let figures = self.series.iter().map(|_| Cell::Number(None));
                table_row(&start.chain([Cell::words("")]).chain(figures).collect_vec())
            },
        )
    }

    /// `None` if the table has no such column.
    fn report(&self, folder: Option<&str>) -> Option<Cell<'s>> {
        let report = self.site.releases.iter().find(|report| Some(report.name.as_str()) == folder);
        let link = report.map(|it| Html::of(&External { text: "Open", url: Some(it.page()) }));
        (!self.site.releases.is_empty()).then(|| Cell::Html(link.unwrap_or_default()))
    }
}

/// For the page of these routines. `None` if no earlier build measured them.
pub fn of_routines(page: &Page, routines: &[RoutineId], overflow: &mut Overflow) -> Option<Value> {
    let history = page.site.report.history()?;
    let builds = history.entries.len();
    let all = routines
        .iter()
        .flat_map(|id| history.series_of(*id).iter().map(move |series| (*id, series)));
    let first =
        all.clone().filter_map(|(_, series)| series.stretches(builds).next()).map(|it| it.first);
    let first = first.min().filter(|first| *first < history.own.entry)?;
    let title = |id: RoutineId, series: &Series| match page.site.report.routine(id).variant() {
        variant if variant.is_empty() => series.title(),
        variant => format!("{} · {variant}", series.title()),
    };
    let (moving, steady): (Vec<_>, Vec<_>) = all
        .partition(|(_, series)| !series.stretches(builds).map(|it| it.reading.value).all_equal());

    let (mut charts, mut moves) = (Vec::new(), Vec::new());
    for &(id, series) in moving.iter().take(ROUTINE_CHARTS) {
        let mut marks = Vec::new();
        for (at, [before, after]) in last_moves(series, builds) {
            let [before, after] = [before, after].map(|value| series.show(value));
            let name = clip_name(history.entries[at].build.short_name());
            marks.push(Mark { at, title: format!("{before} → {after} at {name}"), anchor: None });
            moves.push((at, title(id, series), before, after));
        }
        charts.extend(trend::draw(&title(id, series), series, history, &marks));
    }
    moves.sort_by_key(|(at, ..)| std::cmp::Reverse(*at));
    let rows = moves.into_iter().take(ROUTINE_MOVES).map(|(at, figure, before, after)| {
        let build = Cell::Html(builds::name(page.site, &history.entries[at].build));
        let figure = Cell::words(clip_name(&figure).into_owned());
        table_row(&[build, figure, Cell::Figure(before.into()), Cell::Figure(after.into())])
    });
    let columns = [
        Column::text("Changed in"),
        Column::text("Figure"),
        Column::earlier("Before"),
        Column::number("After"),
    ];
    let steady = steady.iter().filter(|(_, series)| series.at(first).is_some());
    let steady = steady.map(|(id, series)| title(*id, series)).take(ROUTINE_CHARTS).join(", ");
    Some(context! {
        charts => (!charts.is_empty()).then(|| overflow.rows(&|| "History".to_owned(), Rows::plain(&charts))),
        moves => overflow.table("change", &columns, &rows.collect_vec(), ROUTINE_MOVES),
        steady => clip_name(&steady),
        since => builds::name(page.site, &history.entries[first].build),
    })
}

/// Each with its build, and the values before and after. A time or a sample moves in every build, and has none.
fn last_moves(series: &Series, builds: usize) -> Vec<(usize, [u64; 2])> {
    if series.is_rough || series.quantity.measure() == Measure::Nanoseconds {
        return Vec::new();
    }
    let moves = series.stretches(builds).tuple_windows().filter_map(|(earlier, later)| {
        let values = [earlier.reading.value, later.reading.value];
        let is_large = values[0].abs_diff(values[1]) as f64 > LISTED_PART * values[0] as f64;
        (is_large && earlier.reading.basis == later.reading.basis).then_some((later.first, values))
    });
    moves.tail(ROUTINE_MOVES).collect()
}
