//! The workloads that were measured, and the spots where their cost lies.

use itertools::Itertools;
use minijinja::{Value, context};

use crate::analyze::costs::{Costs, percent};
use crate::analyze::spots::{Caller, Spot, SpotKind};
use crate::model::{Measure, Phrase, Place, RoutineId, Span, Timing, Workload};
use crate::site::fragments::{Cell, Column, Inline, Rows, Spans, SpotRow, table_row};
use crate::site::html::Html;
use crate::site::page::{Page, clip_name};
use crate::site::paging::Overflow;
use crate::site::urls;
use crate::support::text::{compact, counted};

const WORKLOADS: usize = 50;
const CALLERS: usize = 4;
const FINDINGS: usize = 2;
/// On a routine's page.
const OPEN_SPOTS: usize = 3;
const LEAST_SHARE: f64 = 0.001;

pub fn workloads(page: &Page) -> Option<Html> {
    let all = page.site.report.workloads();
    let numbers = ["Elapsed", "CPU time", "Peak memory", "Instructions"].map(Column::number);
    let columns = [Column::text("Workload")].into_iter().chain(numbers).collect_vec();
    let rows = all.iter().take(WORKLOADS).map(workload).collect_vec();
    (!rows.is_empty()).then(|| Html::of(&Rows { columns: &columns, rows: &rows }))
}

fn workload(workload: &Workload) -> Html {
    let figure = |measure: Measure, value: u64| Cell::Figure(measure.show(value as f64).into());
    let runs = format!("median of {}", counted(workload.timings.len(), "run"));
    table_row(&[
        Cell::Noted(Inline::words(clip_name(&workload.name)), runs.into()),
        figure(Measure::Nanoseconds, workload.median(|run| run.wall_ns)),
        figure(Measure::Nanoseconds, workload.median(Timing::cpu_ns)),
        figure(Measure::Bytes, workload.median(|run| run.peak_bytes)),
        workload
            .instructions
            .map_or(Cell::Number(None), |it| Cell::Figure(compact(it as f64).into())),
    ])
}

pub fn overview(page: &Page, overflow: &mut Overflow) -> Option<Value> {
    let report = page.site.report;
    let (costs, spots) = (report.costs()?, report.leading_spots());
    let rows = spots.iter().map(|spot| row(page, spot, costs)).collect_vec();
    (!rows.is_empty()).then(|| {
        context! {
            unit => costs.unit(),
            covered => percent(spots.iter().map(|spot| spot.share).sum::<f64>().min(1.0)),
            rows => overflow.rows(&|| "Where the time goes".to_owned(), Rows::plain(&rows)),
        }
    })
}

/// Those in the routines' code, or written in them and inlined elsewhere.
pub fn of_routines(page: &Page, routines: &[RoutineId], overflow: &mut Overflow) -> Option<Html> {
    let report = page.site.report;
    let costs = report.costs()?;
    let own = report.spots_of(routines).filter(|spot| spot.share >= LEAST_SHARE);
    overflow.table("spot", &[], &own.map(|spot| row(page, spot, costs)).collect_vec(), OPEN_SPOTS)
}

fn row(page: &Page, spot: &Spot, costs: &Costs) -> Html {
    let report = page.site.report;
    let phrase = |phrase: &Phrase| page.phrase(phrase, Some(report.routine(spot.routine())));
    let sentences = spot.facts.iter().map(|fact| fact.clone().words("."));
    let facts = sentences.reduce(|text, more| text.words(" ").and(more));

    let mut details = Vec::new();
    let callers = spot.callers.iter().take(CALLERS).map(|it| caller(page, it, costs));
    let more = (spot.callers.len() > CALLERS).then(|| Html::text("and further lines"));
    details.extend(labelled("Comes from", callers.chain(more)));
    details.extend(
        spot.shares_of(report.workloads()).map(|it| ("Workloads", Html::text(&clip_name(&it)))),
    );
    details.extend(labelled("Compiler", report.verdict_at(spot).map(phrase).into_iter()));
    details.extend(labelled("Try", spot.advice.iter().map(|it| phrase(&it.clone().words(".")))));
    let findings = report.findings_at(spot).take(FINDINGS).map(|finding| {
        let place = finding.place.map(|place| Phrase::new(" · ").then(Span::Place(place)));
        phrase(&finding.title.clone().and(place.unwrap_or_default()))
    });
    details.extend(labelled("Findings", findings));

    let guide = spot.limit.map(|limit| (limit.name(), urls::guide(&limit.guide())));
    let line = spot.place.filter(|_| spot.kind != SpotKind::Function);
    let source = line.and_then(|line| page.site.listings.get(&line.file)?.code(line.line, &[]));
    Html::of(&SpotRow {
        share: spot.share,
        title: phrase(&spot.title),
        location: spot.place.map(|place| page.location(place)),
        code: page.code_href(spot.routine(), spot.built_loop),
        limit: guide.as_ref().map(|(name, guide)| (*name, page.href(guide))),
        source: source.map(|(code, _)| code.without_indent()),
        facts: facts.as_ref().map(phrase),
        details: &details,
    })
}

/// Only the first has the label.
pub fn labelled(
    label: &'static str,
    items: impl Iterator<Item = Html>,
) -> impl Iterator<Item = (&'static str, Html)> {
    items.enumerate().map(move |(index, item)| (if index == 0 { label } else { "" }, item))
}

fn caller(page: &Page, caller: &Caller, costs: &Costs) -> Html {
    let calls = caller.calls(costs).map_or(String::new(), |calls| format!(" · {calls}"));
    Html::of(&Spans(&[
        page.place(Place { column: 0, ..caller.place }),
        Inline::words(" in "),
        Inline::Markup(page.phrase(&Phrase::default().then(caller.written_in.clone()), None)),
        Inline::words(format!(": {}{calls}", caller.shown_share())),
    ]))
}
