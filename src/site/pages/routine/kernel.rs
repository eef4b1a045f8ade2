//! The sections that only GPU code has: configurations, occupancy, FLOPs and SYCL arguments.

use itertools::Itertools;
use minijinja::Value;

use super::{COLUMNS, OPEN_ROWS, Sections, section};
use crate::analyze::gpu::occupancy;
use crate::model::{Amount, Counter, FloatSite, Measure, Metric, Place, Routine};
use crate::site::fragments::{Cell, Column, Inline, table_row};
use crate::site::html::Html;
use crate::site::page::clip_name;
use crate::site::pages::{family, gpu_time};
use crate::support::limits;

const BLOCK_SIZES: [u64; 6] = [32, 64, 128, 256, 512, 1024];

fn row(label: Cell, values: impl Iterator<Item = Cell<'static>>) -> Html {
    table_row(
        &[label].into_iter().chain(values.take(COLUMNS).map(|cell| cell as Cell)).collect_vec(),
    )
}

impl Sections<'_> {
    pub fn gpu(&mut self) -> Value {
        if self.routines.iter().all(|routine| !routine.is_on_gpu()) {
            return Value::from(Vec::<Value>::new());
        }
        let sections = [self.kernel_code(), self.occupancy(), self.flops(), self.arguments()];
        sections.into_iter().flatten().collect()
    }

    /// The tables that take the page's whole width, and come first.
    pub fn leading_tables(&mut self) -> Value {
        let launches = gpu_time::launches(self.page, self.members, &mut self.overflow);
        let note = "A kernel's own occupancy is for its costliest launch.";
        [self.configurations(), section("Launches", note, launches)].into_iter().flatten().collect()
    }

    /// Whether a table of configurations takes the place of the figures side by side.
    pub fn has_configurations(&self) -> bool {
        self.routines.len() > 1
            && self.routines.iter().all(|kernel| kernel.configuration().is_some())
    }

    fn configurations(&mut self) -> Option<Value> {
        self.routines.first().filter(|_| self.has_configurations())?;
        let time = &self.page.site.report.gpu_time;
        let figures = family::figures_of_kernels(&self.routines);
        let by_time = self
            .members
            .iter()
            .enumerate()
            .sorted_by(|a, b| time.at_most(*b.1).total_cmp(&time.at_most(*a.1)));
        let rows = by_time.map(|(member, _)| {
            let kernel = self.routines[member];
            let names = [kernel.copy, kernel.target()]
                .map(|it| Cell::words(clip_name(it.unwrap_or_default().as_str())));
            let cells = names.into_iter().chain(figures.iter().map(|figure| figure.cell(kernel)));
            table_row(&cells.collect_vec())
        });
        let rows = rows.collect_vec();
        let columns = ["Configuration", "Target"].map(Column::text).into_iter();
        let columns = columns.chain(figures.iter().map(|it| Column::number(it.heading())));
        let note = "A tile is M×N×K of the first tl.dot, or else the largest load or store. – is not measured.";
        section(
            "Configurations",
            note,
            self.overflow.table("configuration", &columns.collect_vec(), &rows, 2 * OPEN_ROWS),
        )
    }

    fn occupancy(&mut self) -> Option<Value> {
        // Triton's kernels have one size of block.
        let is_free =
            |it: &&&Routine| it.metrics.has(Metric::ResidentWarps) && it.configuration().is_none();
        self.routines.iter().find(is_free)?;
        let rows = BLOCK_SIZES.map(|threads| {
            let cells =
                self.routines.iter().map(|kernel| match occupancy::estimate(kernel, threads) {
                    Some(_)
                        if occupancy::launch_bound(kernel).is_some_and(|bound| threads > bound) =>
                    {
                        Cell::Figure("above its launch bound".into())
                    }
                    Some(estimate) if estimate.warps == 0 => {
                        Cell::Figure(format!("cannot launch · {}", estimate.limit).into())
                    }
                    Some(estimate) if estimate.warps == estimate.most_warps => {
                        Cell::Figure(format!("{0} of {0}", estimate.warps).into())
                    }
                    Some(estimate) => Cell::Figure(
                        format!(
                            "{} of {} · {}",
                            estimate.warps, estimate.most_warps, estimate.limit
                        )
                        .into(),
                    ),
                    None => Cell::Number(None),
                });
            row(Cell::words(threads.to_string()), cells)
        });
        let dynamic =
            match self.routines.iter().any(|it| it.metrics.has(Metric::DynamicSharedBytes)) {
                true => "Each size is taken to have the launch's dynamic shared memory.",
                false => "Dynamic shared memory would lower them.",
            };
        let note = &format!("Estimated resident warps, and what limits them. {dynamic}");
        section(
            "Occupancy",
            note,
            self.overflow.table(
                "block size",
                &self.variant_columns("Threads a block"),
                &rows,
                OPEN_ROWS,
            ),
        )
    }

    fn flops(&mut self) -> Option<Value> {
        let works = || self.routines.iter().filter_map(|routine| routine.arithmetic());
        let operations = || works().flat_map(|work| &work.sites).filter(|site| !site.is_memory);
        let cells = |picks: &dyn Fn(&FloatSite) -> bool| {
            self.routines
                .iter()
                .map(|routine| flops_where(routine, picks))
                .collect_vec()
                .into_iter()
        };
        let by_type = operations().map(|site| site.scalar).unique().map(|scalar| {
            row(
                Cell::Inline(Inline::Code(clip_name(scalar.as_str()), None)),
                cells(&|site| site.scalar == scalar),
            )
        });
        let line = |site: &FloatSite| site.place.map(|place| Place { column: 0, ..place });
        let flops_at = |place: &Place| {
            operations()
                .filter(|site| line(site) == Some(*place))
                .filter_map(|site| site.amount)
                .sum::<f64>()
        };
        let lines = operations().filter_map(line).sorted().dedup().take(limits::TABLE_ROWS);
        let by_line = lines.map(|place| {
            (
                flops_at(&place),
                row(Cell::Inline(self.page.place(place)), cells(&|site| line(site) == Some(place))),
            )
        });
        let most_first =
            by_line.chain(self.callees_lines()).sorted_by(|(a, _), (b, _)| b.total_cmp(a));
        let rows = by_type.chain(most_first.map(|(_, row)| row)).collect_vec();

        let counters = works().map(|work| work.counter).unique().map(|counter| match counter {
            Counter::Ir => "Counted by perfsite from IR with a profile: 1 for each add, multiply, divide and square root, 2 for a fused multiply-add, times the vector lanes.",
            Counter::Patch => "Counted by LLVM PR 110586, in whose weighting a division is 14 and a square root 17.",
            Counter::EarlyPatch => "Counted by an early revision of LLVM PR 110586, 1 for each operation.",
        });
        let guess = works()
            .any(|work| work.has_even_split)
            .then_some("Some branches had no counts, and were split evenly.");
        let unknown = operations()
            .any(|site| site.amount.is_none())
            .then_some("Without a profile, the count is unknown.");
        let note = counters.chain(guess).chain(unknown).join(" ");
        let columns = self.variant_columns("By type and by line");
        let table = self.overflow.table("line", &columns, &rows, 2 * OPEN_ROWS);
        // A kernel that leaves all its arithmetic to its callees still says who counted.
        section("Own FLOPs", &note, table.or((!note.is_empty()).then(Html::default)))
    }

    /// The line with the most FLOPs in each function that the first kernel reaches.
    fn callees_lines(&self) -> Vec<(f64, Html)> {
        let report = self.page.site.report;
        let callees = report.devices.counted_callees(self.members[0]).iter();
        let rows = callees.take(limits::TABLE_ROWS).filter_map(|&id| {
            let (place, flops) = report
                .routine(id)
                .flops_by_line()
                .into_iter()
                .max_by(|(_, a), (_, b)| a.total_cmp(b))?;
            let callee = report.names.short(report.routine(id).identity.symbol);
            let label = Cell::Noted(
                self.page.place(place),
                format!("in {}, for all its callers", clip_name(&callee)).into(),
            );
            let first = Cell::Number(Some(Amount::estimated(flops.round(), Measure::Count)));
            let others = self.routines[1..].iter().map(|_| Cell::words(""));
            Some((flops, row(label, [first].into_iter().chain(others))))
        });
        rows.collect()
    }

    fn arguments(&mut self) -> Option<Value> {
        let kernel = self.routines.iter().find(|routine| !routine.arguments().is_empty())?;
        let captures = kernel.arguments().chunk_by(|a, b| a.capture == b.capture);
        let rows =
            captures.flat_map(|parts| parts.iter().enumerate()).map(|(position, argument)| {
                let code = |text: &'static str| Inline::Code(clip_name(text), None);
                let capture = if position == 0 { argument.capture.as_str() } else { "" };
                let field =
                    if argument.name == argument.capture { "" } else { argument.name.as_str() };
                table_row(&[
                    Cell::Noted(
                        code(capture),
                        clip_name(if position == 0 { argument.description.as_str() } else { "" }),
                    ),
                    Cell::count(argument.index as usize),
                    Cell::Noted(code(argument.type_name.as_str()), clip_name(field)),
                    Cell::Number(argument.bytes.map(|bytes| Amount::exact(bytes, Measure::Bytes))),
                    Cell::words(if argument.removed { "removed" } else { "" }),
                ])
            });
        let rows = rows.collect_vec();
        let columns = [
            Column::text("Capture"),
            Column::number("Index"),
            Column::text("Type"),
            Column::number("Size"),
            Column::text("Optimizer"),
        ];
        let note = "Each variable that the kernel captures becomes one or more arguments.";
        section(
            "Arguments",
            note,
            self.overflow.table("argument", &columns, &rows, limits::TABLE_ROWS),
        )
    }
}

fn flops_where(routine: &Routine, picks: &dyn Fn(&FloatSite) -> bool) -> Cell<'static> {
    let Some(work) = routine.arithmetic() else { return Cell::Number(None) };
    let picked = work.sites.iter().filter(|site| !site.is_memory && picks(site));
    match (
        routine.metrics.get(Metric::Flops),
        picked.map(|site| site.amount).try_fold(0.0, |sum, amount| Some(sum + amount?)),
    ) {
        (Some(total), Some(flops)) => {
            Cell::Number(Some(Amount { value: f64::round(flops), ..total }))
        }
        _ => Cell::Figure("unknown".into()),
    }
}
