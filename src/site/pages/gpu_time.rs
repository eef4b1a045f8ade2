//! What a trace says: the overview's table of kernels by time, and a kernel's launches.

use itertools::Itertools;
use minijinja::{Value, context};

use crate::analyze::gpu::{TimedKernel, occupancy};
use crate::model::{Amount, LaunchShape, Measure, RoutineId};
use crate::site::fragments::{Cell, Column, Inline, table_row};
use crate::site::html::Html;
use crate::site::page::{Page, clip_name};
use crate::site::paging::Overflow;
use crate::site::rows;

const OPEN_ROWS: usize = 10;
const COST: [&str; 3] = ["Share", "GPU time", "Launches"];
const SHAPE: [&str; 4] = ["Threads a block", "Registers", "Shared memory", "Occupancy"];

/// `None` without a trace.
pub fn overview(page: &Page, overflow: &mut Overflow) -> Option<Value> {
    let time = &page.site.report.gpu_time;
    let rows = time.rows.iter().map(|row| {
        let cells = [name(page, row)].into_iter().chain(cost(page, row.count, row.nanoseconds));
        let mut shape = shape(page, row, &row.shapes[0].shape);
        if let Some(only) = row.only_kernel() {
            shape[3] = rows::occupancy(page.site.report.routine(only));
        }
        table_row(&cells.chain(shape).collect_vec())
    });
    let rows = overflow.table("kernel", &columns("Kernel"), &rows.collect_vec(), OPEN_ROWS);
    Some(context! { summary => time.summary()?, rows })
}

/// Each shape in which these kernels were launched.
pub fn launches(page: &Page, kernels: &[RoutineId], overflow: &mut Overflow) -> Option<Html> {
    let report = page.site.report;
    let own =
        kernels.iter().flat_map(|id| report.gpu_time.rows_of(*id)).unique_by(|row| &row.kernels);
    let shapes = own.flat_map(|row| row.shapes.iter().map(move |launches| (row, launches)));
    let rows = shapes.sorted_by(|a, b| b.1.nanoseconds.total_cmp(&a.1.nanoseconds)).map(
        |(row, launches)| {
            let variants = row.kernels.iter().map(|id| report.routine(*id).variant()).join(" or ");
            let cells = [Cell::words(clip_name(&variants).into_owned())].into_iter();
            let cells = cells.chain(cost(page, launches.count, launches.nanoseconds));
            table_row(&cells.chain(shape(page, row, &launches.shape)).collect_vec())
        },
    );
    overflow.table("launch", &columns("Of"), &rows.collect_vec(), OPEN_ROWS)
}

fn columns(first: &str) -> Vec<Column> {
    [Column::text(first)]
        .into_iter()
        .chain(COST.into_iter().chain(SHAPE).map(Column::number))
        .collect()
}

fn name<'p>(page: &Page<'p>, row: &TimedKernel) -> Cell<'p> {
    let note = match row.kernels[..] {
        [] if row.is_of_another_build => {
            "the build's has other parameters, target, registers or block".to_owned()
        }
        [] => "not in the build".to_owned(),
        [only] => {
            let kernel = page.site.report.routine(only);
            format!("{} {}", page.site.overloads.parameters(kernel), kernel.variant())
                .trim_start()
                .to_owned()
        }
        ref several => format!("one of {} copies", several.len()),
    };
    let name = match row.kernels.first() {
        Some(id) => page.routine(*id),
        None => Inline::Code(clip_name(&row.short_name()).into_owned().into(), None),
    };
    Cell::Noted(name, clip_name(&note).into_owned().into())
}

fn cost(page: &Page, count: u64, nanoseconds: f64) -> [Cell<'static>; 3] {
    [
        Cell::Share(page.site.report.gpu_time.share(nanoseconds)),
        Cell::Number(Some(Amount::exact(nanoseconds.round() as u64, Measure::Nanoseconds))),
        Cell::Number(Some(Amount::count(count))),
    ]
}

fn shape(page: &Page, row: &TimedKernel, shape: &LaunchShape) -> [Cell<'static>; 4] {
    let count = |value: Option<u32>| Cell::Number(value.map(|value| Amount::count(value.into())));
    let shared = shape.shared_bytes.map(|bytes| match shape.shared_doubt {
        0 => Amount::exact(bytes.into(), Measure::Bytes),
        _ => Amount::estimated(bytes.into(), Measure::Bytes),
    });
    let kernel = row.only_kernel().map(|id| page.site.report.routine(id));
    let occupancy = occupancy::of_shape(shape, kernel)
        .map_or(Cell::Number(None), |it| rows::occupancy_of(it, false));
    [count(shape.threads), count(shape.registers), Cell::Number(shared), occupancy]
}
