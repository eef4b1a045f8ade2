//! One Julia run: its totals and flame charts, and what its threads and tasks did.

use anyhow::Result;
use itertools::Itertools;
use minijinja::{Value, context};
use rayon::prelude::*;

use crate::analyze::compare::Owner;
use crate::analyze::costs::percent;
use crate::model::{Amount, Kind, Metric, Quality, Run, Scope, State};
use crate::site::flame::Chart;
use crate::site::fragments::{Cell, Column, Rows, table_row};
use crate::site::html::Html;
use crate::site::page::{Page, clip_name};
use crate::site::paging::Overflow;
use crate::site::{Site, charts, rows, urls, vocabulary};
use crate::support::{limits, text};

const TILES: [Metric; 8] = [
    Metric::WallTime,
    Metric::CpuTime,
    Metric::Samples,
    Metric::RunDispatches,
    Metric::AllocCount,
    Metric::GcTime,
    Metric::GcTimeToSafepoint,
    Metric::LockConflicts,
];
const CHARTED_THREADS: usize = 64;
const OPEN_ROWS: usize = 40;
/// Room kept on the page for the tiles and the chart of threads.
const RESERVED_BYTES: usize = 100_000;

pub fn write_all(site: &Site) -> Result<()> {
    site.report.runs.par_iter().enumerate().try_for_each(|(index, run)| write(site, run, index))
}

fn write(site: &Site, run: &Run, index: usize) -> Result<()> {
    let scope = Scope::Run(index);
    let page = Page::new(site, site.urls.scope(scope), urls::table(Kind::Method));
    let mut overflow = Overflow::new(&page, RESERVED_BYTES);
    let charts =
        run.trees.iter().enumerate().map(|(id, tree)| {
            Chart { id, name: tree.width.words().0, tree, owner: None }.draw(&page)
        });
    let charts = charts
        .map(|chart| overflow.rows(&|| "Flame chart".to_owned(), Rows::plain(&[chart])))
        .collect_vec();
    let notes = run
        .notes
        .iter()
        .map(|note| table_row(&[Cell::words(text::clip(note, limits::MESSAGE_CHARS))]))
        .collect_vec();
    let tiles = TILES.iter().filter_map(|&metric| { let amount = run.metrics.get(metric)?;
        Some(context! { label => metric.label(), value => amount.to_string(), detail => quality(amount) })
    });
    let is_forks = |name: &str| name.starts_with("box.") || name.starts_with("sched.");
    let context = context! {
        title => clip_name(&run.path),
        description => clip_name(&run.description),
        tiles => tiles.collect::<Value>(),
        charts => charts.iter().collect::<Html>(),
        notes => overflow.table("note", &[Column::text("")], &notes, OPEN_ROWS),
        counters => counters(run, |name| !is_forks(name) && !name.ends_with(']'), &mut overflow),
            fork => counters(run, is_forks, &mut overflow),
            thread_chart => thread_chart(run)?,
            threads => threads(run, &mut overflow),
            tasks => tasks(run, &mut overflow),
            changes => super::changes::of_owners(&page, &[Owner::Run(index)], &mut overflow),
    findings => rows::of_scope(&page, scope, &mut overflow),
        };
    page.write("run.html", context)?;
    overflow.finish(&run.path)
}

fn quality(amount: Amount) -> String {
    match (amount.quality, amount.samples) {
        (Quality::Sampled, Some(samples)) => text::counted(samples, "sample"),
        (quality, _) => quality.name().replace('_', " "),
    }
}

fn counters(run: &Run, is_wanted: impl Fn(&str) -> bool, overflow: &mut Overflow) -> Option<Html> {
    let wanted = run.metrics.iter().filter(|(metric, _)| is_wanted(metric.name()));
    let rows = wanted.sorted_by_key(|(metric, _)| metric.position()).map(|(metric, amount)| {
        table_row(&[
            Cell::words(clip_name(metric.label())),
            Cell::Number(Some(amount)),
            Cell::Figure(quality(amount).into()),
        ])
    });
    overflow.table(
        "counter",
        &[Column::text(""), Column::number(""), Column::number("")],
        &rows.collect_vec(),
        OPEN_ROWS,
    )
}

fn thread_chart(run: &Run) -> Result<Option<Html>> {
    let threads = run.threads.iter().sorted_by_key(|(thread, _)| **thread).take(CHARTED_THREADS);
    let bars = threads
        .map(|(thread, states)| {
            (
                format!("Thread {thread}"),
                State::ALL.map(|state| states.get(&state).map_or(0, |time| time.value as u64)),
            )
        })
        .collect_vec();
    let bars = bars.iter().map(|(label, times)| (label.as_str(), &times[..])).collect_vec();
    (!bars.is_empty())
        .then(|| charts::thread_time(&State::ALL.map(vocabulary::state), &bars))
        .transpose()
}

fn threads(run: &Run, overflow: &mut Overflow) -> Option<Html> {
    let rows = run.threads.iter().sorted_by_key(|(thread, _)| **thread).map(|(thread, states)| {
        let total: f64 = states.values().map(|time| time.value).sum();
        let shares = State::ALL.map(|state| match states.get(&state).filter(|_| total > 0.0) {
            Some(time) => Cell::Difference(
                time.value,
                format!("{} · {}", percent(time.value / total), time.measure.show(time.value)),
            ),
            None => Cell::Figure("no sample".into()),
        });
        let whole =
            states.values().copied().reduce(Amount::plus).map(|it| Amount { samples: None, ..it });
        table_row(
            &[Cell::words(thread.to_string()), Cell::Number(whole)]
                .into_iter()
                .chain(shares)
                .collect_vec(),
        )
    });
    let columns = [Column::text("Thread"), Column::number("Total")]
        .into_iter()
        .chain(State::ALL.map(vocabulary::state).map(Column::number));
    overflow.table("thread", &columns.collect_vec(), &rows.collect_vec(), OPEN_ROWS)
}

fn tasks(run: &Run, overflow: &mut Overflow) -> Option<Html> {
    let running = |task: &&crate::model::Task| {
        std::cmp::Reverse(task.running.map(|time| time.value.to_bits()))
    };
    let rows = run.tasks.iter().sorted_by_key(running).map(|task| {
        let waiting = task.wall.zip(task.running).map(|(wall, running)| Amount {
            value: (wall.value - running.value).max(0.0),
            ..wall.plus(running)
        });
        table_row(&[
            Cell::words(clip_name(&task.name)),
            Cell::Number(task.running),
            Cell::Number(waiting),
            Cell::Number(task.wall),
        ])
    });
    let columns = [
        Column::text("Task"),
        Column::number("Running"),
        Column::number("Waiting"),
        Column::number("Start to end"),
    ];
    overflow.table("task", &columns, &rows.collect_vec(), OPEN_ROWS)
}
