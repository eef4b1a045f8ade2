//! One wasm module: its size, its hint sections, how much of its code they cover, and their faults.

use std::collections::BTreeMap;

use anyhow::Result;
use itertools::Itertools;
use minijinja::{Value, context};
use rayon::prelude::*;

use crate::model::{
    Amount, Coverage, Effect, Frequency, Hint, Kind, Meaning, Measure, ProblemKind, RoutineId,
    Scope, WasmModule, short_section,
};
use crate::site::fragments::{Cell, Column, Rows, Summary, table_row};
use crate::site::html::Html;
use crate::site::page::{Page, clip_name};
use crate::site::paging::Overflow;
use crate::site::{Site, charts, hints, rows, urls};
use crate::support::text::{compact, counted, thousands};

/// Room kept on the page for the tiles, the histogram, and links to sections that are moved.
const RESERVED_BYTES: usize = 40_000;
const OPEN_ROWS: usize = 20;

pub fn write_all(site: &Site) -> Result<()> {
    site.report
        .modules
        .par_iter()
        .enumerate()
        .try_for_each(|(index, module)| write(site, module, Scope::Module(index)))
}

fn write(site: &Site, module: &WasmModule, scope: Scope) -> Result<()> {
    let page = Page::new(site, site.urls.scope(scope), urls::table(Kind::Wasm));
    let mut overflow = Overflow::new(&page, RESERVED_BYTES);
    let functions =
        module.functions.iter().filter_map(|identity| site.report.find(*identity, None));
    let hints =
        functions.flat_map(|id| site.report.routine(id).hints().iter().map(move |hint| (id, hint)));
    let hints = hints.filter(|(_, hint)| hint.effect != Effect::Stale).collect_vec();

    let imported = module.imported as usize;
    let facts = [
        Some(counted(module.functions.len() - imported, "function")),
        Some(counted(imported, "import")),
        module.joined.map(|file| {
            format!(
                "with the hints of {}, which engines see only after perfsite export --format wasm",
                clip_name(&file)
            )
        }),
    ];
    let title = module.label();
    let context = context! {
        title => clip_name(&title),
        facts => facts.into_iter().flatten().collect::<Value>(),
        tiles => [("Direct calls", module.direct_calls), ("Indirect calls", module.indirect_calls), ("Branches", module.branches)]
            .into_iter()
            .map(tile)
            .collect::<Value>(),
        size => super::module_size::of(&page, module, &mut overflow),
        histogram => histogram(site, &hints)?,
        damage => damage(site, module),
        has_hints => !module.sections.is_empty(),
        sections => sections(module, &mut overflow),
        findings => rows::of_scope(&page, scope, &mut overflow),
        order => compilation_order(&page, &hints, &mut overflow),
    };
    page.write("module.html", context)?;
    overflow.finish(&title)
}

/// The first damage in the module's file.
fn damage(site: &Site, module: &WasmModule) -> Option<String> {
    let mut problems = site.report.input_problems.iter();
    let found = problems.find(|it| it.path == module.path && it.kind == ProblemKind::Damaged);
    found.map(super::inputs::message)
}

fn tile((label, Coverage { all, hinted }): (&str, Coverage)) -> Value {
    let detail = match all {
        0 => "the module has none".to_owned(),
        _ => format!(
            "{}% have a hint",
            compact((1000.0 * hinted as f64 / all as f64).floor() / 10.0)
        ),
    };
    context! { label, value => format!("{} of {}", thousands(hinted), thousands(all)), detail }
}

fn sections(module: &WasmModule, overflow: &mut Overflow) -> Html {
    let rows = module.sections.iter().map(|section| {
        let (class, effect) = hints::effect(section.effect);
        let place = format!(
            "byte {}{}",
            thousands(section.position),
            if section.follows_code { ", after the code" } else { "" }
        );
        table_row(&[
            Cell::Noted(
                crate::site::fragments::Inline::Code(
                    clip_name(short_section(section.name.as_str())),
                    None,
                ),
                place.into(),
            ),
            Cell::Html(Html::of(&Summary { class, label: &effect, detail: "" })),
            Cell::Number(section.hints.map(Amount::count)),
            Cell::Number(Some(Amount::exact(section.bytes, Measure::Bytes))),
        ])
    });
    let columns = [
        Column::text("Section"),
        Column::text("Engine"),
        Column::number("Hints"),
        Column::number("Size"),
    ];
    overflow.rows(&|| "Sections".to_owned(), Rows { columns: &columns, rows: &rows.collect_vec() })
}

/// A bar for each frequency from the lowest used to the highest. "Never", "always" and "not measured"
/// have one if they are used.
fn histogram(site: &Site, hints: &[(RoutineId, &Hint)]) -> Result<Option<Html>> {
    let mut counts: BTreeMap<Frequency, [u64; 1]> = BTreeMap::new();
    let mut unmeasured = [0];
    for (id, hint) in hints {
        if site.report.routine(*id).wasm().is_some_and(|function| function.is_unmeasured(hint)) {
            unmeasured[0] += 1;
        } else if let Meaning::Frequency(frequency) = hint.meaning {
            counts.entry(frequency).or_default()[0] += 1;
        }
    }
    let ranges =
        counts.keys().filter(|value| value.rate().is_some() && **value > Frequency::LOWEST);
    if let Some((lowest, highest)) = ranges.copied().minmax().into_option() {
        (lowest.0..highest.0).for_each(|value| _ = counts.entry(Frequency(value)).or_default());
    }
    let labels = counts
        .keys()
        .map(|&value| hints::frequency(value).replace(" (an order, not a count)", " (an order)"))
        .collect_vec();
    let bars = labels
        .iter()
        .zip(counts.values())
        .rev()
        .map(|(label, count)| (label.as_str(), &count[..]))
        .chain((unmeasured[0] > 0).then_some((hints::NOT_MEASURED, &unmeasured[..])))
        .collect_vec();
    (!bars.is_empty()).then(|| charts::histogram("Hints by frequency", &bars)).transpose()
}

fn compilation_order(
    page: &Page,
    hints: &[(RoutineId, &Hint)],
    overflow: &mut Overflow,
) -> Option<Html> {
    let ordered = hints.iter().filter_map(|&(id, hint)| match hint.meaning {
        Meaning::Priority { compilation, optimization } => {
            let words = optimization.map(|priority| match priority {
                Meaning::RUNS_ONCE => "runs once".to_owned(),
                _ => format!("priority {priority}"),
            });
            Some((compilation, optimization.unwrap_or(u32::MAX), id, words))
        }
        Meaning::Order { order, hotness } => {
            let words = hotness.map(|hotness| match hotness {
                0 => "runs once".to_owned(),
                _ => format!("hotness {hotness}"),
            });
            Some((order, u32::MAX - hotness.unwrap_or(0), id, words))
        }
        _ => None,
    });
    let rows = ordered.sorted().map(|(order, _, id, optimization)| {
        let optimization =
            optimization.map_or(Cell::Number(None), |words| Cell::Figure(words.into()));
        table_row(&[Cell::Inline(page.routine(id)), Cell::count(order as usize), optimization])
    });
    let columns =
        [Column::text("Function"), Column::number("Compilation"), Column::number("Optimization")];
    overflow.table("function", &columns, &rows.collect_vec(), OPEN_ROWS)
}
