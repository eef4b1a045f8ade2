//! A table of the routines of one family.

use anyhow::Result;
use itertools::Itertools;
use minijinja::context;
use rayon::prelude::*;

use crate::analyze::gpu::occupancy;
use crate::model::{
    Amount, CallKind, KernelEvidence, Kind, Measure, Metric, Quality, Routine, RoutineId, Width,
};
use crate::site::fragments::{Cell, Column, Rows, table_row};
use crate::site::html::Html;
use crate::site::list::Facet;
use crate::site::page::{Page, clip_name};
use crate::site::{Site, charts, list, rows, urls, vocabulary};
use crate::support::text::counted;

/// Bounds the table of all metrics, since kernel-info may have any number of properties.
const METRIC_COLUMNS: usize = 64;
/// Modules or recordings above the table. The Inputs page links to all of them.
const SCOPE_LINKS: usize = 12;
const PLOTTED_KERNELS: usize = 60;
const OWN_CODE: &str = "own";

/// A numeric column. One that no routine has a value for is left out.
#[derive(Clone, Copy)]
pub enum Figure {
    Measured(Metric),
    Derived(&'static str, fn(&Routine) -> Option<Amount>),
    /// The first of these that a routine has, since each vendor has its own name for it.
    Either(&'static str, &'static [Metric]),
    Occupancy,
    /// A method's own lines' part of its run's time.
    OwnShare,
}

fn own_share(routine: &Routine) -> Option<f64> {
    routine.julia()?.own_share()
}

fn count(count: usize) -> Option<Amount> {
    Some(Amount::count(count as u64))
}

fn tree_total(routine: &Routine, width: Width) -> Option<Amount> {
    routine.trees.iter().find(|tree| tree.width == width).map(|tree| tree.amount(tree.total()))
}

fn figures(kind: Kind) -> &'static [Figure] {
    use Figure::{Derived, Either, Measured};
    match kind {
        Kind::Function => &[
            Measured(Metric::SelfTime),
            Measured(Metric::SelfSamples),
            Measured(Metric::EntryCount),
            Measured(Metric::Instructions),
            Measured(Metric::StackBytes),
            Measured(Metric::Spills),
            Derived("Inlined calls", |routine| {
                count(routine.calls.iter().filter(|call| call.kind == CallKind::Inlined).count())
            }),
            Derived("Remarks", |routine| count(routine.remarks.len())),
        ],
        Kind::Kernel => &[
            Measured(Metric::GpuTime),
            Figure::Occupancy,
            Either("Registers", &[Metric::Registers, Metric::VectorRegisters]),
            Derived("Shared memory", occupancy::shared_bytes),
            Either("Stack", &[Metric::ScratchBytes, Metric::StackBytes]),
            Measured(Metric::VectorSpills),
            Measured(Metric::SpillInstructions),
            Measured(Metric::SpillsInLoops),
            Measured(Metric::SpillStoreBytes),
            Measured(Metric::FlopsInclusive),
            Measured(Metric::ArgumentBytes),
        ],
        Kind::Wasm => &[
            Measured(Metric::SelfTime),
            Measured(Metric::SelfSamples),
            Measured(Metric::TotalTime),
            Measured(Metric::TotalSamples),
            Derived("Index", |routine| count(routine.wasm()?.index as usize)),
            Measured(Metric::Hints),
            Measured(Metric::CodeBytes),
            Derived("Calls, with callees", |routine| tree_total(routine, Width::EstimatedCalls)),
        ],
        Kind::Method => &[
            Figure::OwnShare,
            Derived("Dispatches made", |routine| {
                let made = routine.dispatches().iter().map(|made| made.amount);
                made.filter(|calls| calls.measure == Measure::Count).reduce(Amount::plus)
            }),
            Derived("Bytes boxed", |routine| {
                let own = routine
                    .julia()?
                    .allocations
                    .iter()
                    .filter(|made| made.holder == routine.identity);
                own.filter(|made| made.class.is_box()).map(|made| made.bytes).reduce(Amount::plus)
            }),
            Measured(Metric::DispatchCalls),
            Measured(Metric::DynamicSites),
            Measured(Metric::CompileTime),
            Derived("Samples, with callees", |routine| tree_total(routine, Width::Samples)),
            Derived("Time, with callees", |routine| tree_total(routine, Width::Time)),
            Derived("Allocated, with callees", |routine| tree_total(routine, Width::Allocated)),
            Derived("Signatures", |routine| {
                count(routine.signatures().iter().unique_by(|seen| seen.text).count())
            }),
        ],
    }
}

/// The main figures that any of these has.
pub fn figures_of_kernels(kernels: &[&Routine]) -> Vec<Figure> {
    let is_filled = |figure: &Figure| kernels.iter().any(|kernel| figure.of(kernel).is_some());
    figures(Kind::Kernel).iter().copied().filter(is_filled).collect()
}

impl Figure {
    pub fn heading(&self) -> &'static str {
        match self {
            Figure::Measured(metric) => metric.label(),
            Figure::Derived(heading, _) | Figure::Either(heading, _) => heading,
            Figure::Occupancy => "Occupancy",
            Figure::OwnShare => "Own time",
        }
    }

    pub fn cell(&self, routine: &Routine) -> Cell<'static> {
        match self {
            Figure::Measured(metric) => rows::metric(routine, *metric),
            Figure::Derived(..) | Figure::Either(..) => Cell::Number(self.of(routine)),
            Figure::Occupancy => rows::occupancy(routine),
            Figure::OwnShare => own_share(routine).map_or(Cell::Number(None), Cell::Share),
        }
    }

    fn of(&self, routine: &Routine) -> Option<Amount> {
        match self {
            Figure::Measured(metric) => routine.metrics.get(*metric),
            Figure::Derived(_, derive) => derive(routine),
            Figure::Either(_, metrics) => {
                metrics.iter().find_map(|metric| routine.metrics.get(*metric))
            }
            Figure::OwnShare => {
                own_share(routine).map(|share| Amount::estimated(share, Measure::Count))
            }
            Figure::Occupancy => {
                routine.metrics.get(Metric::Waves).or(routine.metrics.get(Metric::ResidentWarps))
            }
        }
    }
}

pub fn write_all(site: &Site) -> Result<()> {
    let tables = Kind::ALL.map(|kind| (kind, false)).into_par_iter().chain([(Kind::Kernel, true)]);
    tables.try_for_each(|(kind, has_all_metrics)| write(site, kind, has_all_metrics))
}

/// Kernels have too many metrics for one screen, so a second table `has_all_metrics`.
fn write(site: &Site, kind: Kind, has_all_metrics: bool) -> Result<()> {
    let groups = site.urls.groups.iter().filter(|group| group.kind == kind).collect_vec();
    let mut members: Vec<RoutineId> =
        groups.iter().flat_map(|group| &group.members).copied().collect();
    let time = |id: &RoutineId| match kind {
        Kind::Function => 0.0,
        Kind::Kernel => site.report.gpu_time.at_most(*id),
        Kind::Wasm => site.report.costs().map_or(0.0, |costs| costs.of_routine(*id)),
        Kind::Method => own_share(site.report.routine(*id)).unwrap_or(0.0),
    };
    let is_timed = members.iter().any(|id| time(id) > 0.0);
    if is_timed {
        members.sort_by_cached_key(|id| std::cmp::Reverse(time(id).to_bits()));
    }
    let scopes = site.report.scopes(kind).take(SCOPE_LINKS).map(|scope| {
        context! { page => site.urls.scope(scope), path => clip_name(&site.report.label_of(scope)) }
    });
    let unlinked = site.report.scopes(kind).skip(SCOPE_LINKS).count();
    let more = (unlinked > 0)
        .then(|| context! { page => urls::INPUTS, path => format!("and {unlinked} more") });
    let scopes = scopes.chain(more).collect_vec();
    if members.is_empty() && scopes.is_empty() {
        return Ok(());
    }
    let all_metrics = urls::companion(urls::table(kind), "all");
    let page = Page::new(
        site,
        if has_all_metrics { &all_metrics } else { urls::table(kind) },
        urls::table(kind),
    );
    let (links, links_label) = match kind {
        Kind::Kernel if has_all_metrics => {
            (vec![context! { page => urls::table(kind), path => "The main figures" }], "Show")
        }
        Kind::Kernel => (vec![context! { page => &all_metrics, path => "All figures" }], "Show"),
        Kind::Wasm => (scopes, "Modules"),
        _ => (scopes, "Recordings"),
    };
    let is_filled =
        |figure: &&Figure| members.iter().any(|id| figure.of(site.report.routine(*id)).is_some());
    let kernels =
        || members.iter().map(|id| site.report.routine(*id)).filter(|_| kind == Kind::Kernel);
    let metrics =
        kernels().flat_map(|kernel| kernel.metrics.iter()).map(|(metric, _)| metric).unique();
    let metrics = metrics
        .sorted_by_key(|metric| metric.position())
        .take(METRIC_COLUMNS)
        .map(Figure::Measured);
    let figures = if has_all_metrics {
        metrics.collect_vec()
    } else {
        figures(kind).iter().filter(is_filled).copied().collect()
    };
    let columns = [Column::text("Name"), Column::text("Where"), Column::number("Findings")];
    let columns = columns
        .into_iter()
        .chain(figures.iter().map(|figure| Column::number(&clip_name(figure.heading()))))
        .collect_vec();

    let rows: Vec<_> = (members.par_iter())
        .map(|&id| {
            let routine = site.report.routine(id);
            let guess = (routine.kernel_evidence() == Some(KernelEvidence::NobodyCallsIt))
                .then(|| "probably a kernel".to_owned());
            // The next cell names the module only where there is no source line.
            let module =
                routine.wasm().filter(|_| routine.place.is_some()).map(|it| it.module.to_string());
            // A copy names its run already.
            let is_one_of_several = site.report.runs.len() > 1 && routine.copy.is_none();
            let run = routine.julia().and_then(|method| method.run).filter(|_| is_one_of_several);
            let run = run.map(|run| run.to_string());
            let notes = [site.overloads.parameters(routine).to_owned(), routine.variant()]
                .into_iter()
                .filter(|variant| !variant.is_empty())
                .chain(guess)
                .chain(module)
                .chain(run)
                .join(" · ");
            let cells = [
                Cell::Noted(page.routine(id), clip_name(&notes).into_owned().into()),
                routine.place.map_or_else(
                    || Cell::words(clip_name(routine.input.as_str())),
                    |place| Cell::Inline(page.location(place)),
                ),
                Cell::count(site.mentions.listed_for(id).count()),
            ];
            table_row(
                &cells
                    .into_iter()
                    .chain(figures.iter().map(|figure| figure.cell(routine)))
                    .collect_vec(),
            )
        })
        .collect();
    let (title, noun) = vocabulary::family(kind);
    let in_rows = match rows.len() > groups.len() {
        true => format!(" in {}, one for each target and copy", counted(rows.len(), "row")),
        false => String::new(),
    };
    let order = if is_timed { "most time" } else { "top findings" };
    let legend = match kind {
        Kind::Function => {
            "– is not measured: a function that was inlined everywhere has no code of its own"
        }
        _ => "– is not measured",
    };
    let context = context! {
        title,
        summary => format!("{}{in_rows}, those with the {order} first · {legend}", counted(groups.len(), noun)),
        notice => without_page(site, Some(kind)),
        chart => intensity_chart(site, kernels())?,
        runs => links,
        runs_label => links_label,
    };
    list::write(
        &page,
        "table.html",
        context,
        Rows { columns: &columns, rows: &rows },
        &facets(site, &members),
    )
}

/// A filter that would offer no choice is left out.
fn facets(site: &Site, members: &[RoutineId]) -> Vec<Facet<'static>> {
    let facet = |name, value: fn(&Routine) -> &'static str| {
        let values = members.iter().map(|id| value(site.report.routine(*id))).collect_vec();
        values.iter().any(|value| !["", OWN_CODE].contains(value)).then_some(Facet {
            name,
            is_menu: true,
            values,
        })
    };
    let code = facet("code", |routine| if routine.library { "library" } else { OWN_CODE });
    let spills = facet("spills", |routine| match routine.spills() {
        Some(0.0) => "none",
        Some(_) => "some",
        None => "",
    });
    code.into_iter().chain(spills).collect()
}

/// Places the kernels with the most FLOPs by those and by FLOPs a byte, callees included.
fn intensity_chart<'r>(
    site: &Site,
    kernels: impl Iterator<Item = &'r Routine>,
) -> Result<Option<Html>> {
    let points = kernels.filter_map(|kernel| {
        let (flops, bytes) = (
            kernel.metrics.get(Metric::FlopsInclusive)?,
            kernel.metrics.value(Metric::FpBytesInclusive)?,
        );
        // A lower bound divided by a lower bound is no figure at all.
        let is_placeable = flops.quality != Quality::AtLeast && flops.value > 0.0 && bytes > 0.0;
        is_placeable.then(|| {
            (
                site.report.names.short(kernel.identity.symbol).as_str(),
                flops.value / bytes,
                flops.value,
            )
        })
    });
    let points =
        points.sorted_by(|a, b| b.2.total_cmp(&a.2)).dedup().take(PLOTTED_KERNELS).collect_vec();
    (!points.is_empty()).then(|| charts::scatter("FLOPs a byte", "FLOPs", &points)).transpose()
}

/// Says how many routines are past `max-pages`, if any are.
pub fn without_page(site: &Site, kind: Option<Kind>) -> Option<String> {
    let is_of_kind = |group: &&urls::Group| kind.is_none_or(|kind| group.kind == kind);
    let count = site.urls.past_max_pages().filter(is_of_kind).count();
    (count > 0).then(|| {
        format!(
            "The {} ranked lowest have a row and no page, because max-pages is {}. Their remarks are on the source pages.",
            counted(count, "routine"),
            site.settings.max_pages
        )
    })
}
