//! The part of a module's page that says what takes its bytes.

use itertools::Itertools;
use minijinja::{Value, context};

use crate::analyze::costs::percent;
use crate::model::{Amount, Measure, Metric, ModuleSize, WasmModule};
use crate::site::fragments::{Cell, Column, Inline, table_row};
use crate::site::html::Html;
use crate::site::page::{Page, clip_name};
use crate::site::paging::Overflow;
use crate::site::unpaged::LARGEST;
use crate::support::text::counted;

const OPEN_ROWS: usize = 10;

pub fn of(page: &Page, module: &WasmModule, overflow: &mut Overflow) -> Option<Value> {
    let size = module.size.as_ref()?;
    let tile = |label: &str, bytes: u64, detail: String| {
        context! { label, value => Measure::Bytes.show(bytes as f64), detail }
    };
    let never_ran = size.never_ran.as_ref().map(|functions| {
        let share = percent(share_of_code(size.never_ran_bytes, size));
        let detail = format!("{share} of the code, in {}", counted(functions.len(), "function"));
        tile("Never ran in the recording", size.never_ran_bytes, detail)
    });
    let tiles = [
        tile(
            "Code",
            size.code_bytes,
            counted(module.functions.len() - module.imported as usize, "function"),
        ),
        tile("Data", size.data_bytes, "the first content of its memory".to_owned()),
        tile("Custom sections", size.custom_bytes, "names, debug information and hints".to_owned()),
    ];
    Some(context! {
        tiles => tiles.into_iter().chain(never_ran).collect::<Value>(),
        functions => functions(page, module, size, overflow),
        files => files(size, overflow),
        is_recorded => size.never_ran.is_some(),
        has_names => size.has_names,
    })
}

fn share_of_code(bytes: u64, size: &ModuleSize) -> f64 {
    bytes as f64 / size.code_bytes.max(1) as f64
}

fn size_cells(bytes: u64, size: &ModuleSize) -> [Cell<'static>; 2] {
    [
        Cell::Number(Some(Amount::exact(bytes, Measure::Bytes))),
        Cell::Share(share_of_code(bytes, size)),
    ]
}

fn functions(
    page: &Page,
    module: &WasmModule,
    size: &ModuleSize,
    overflow: &mut Overflow,
) -> Option<Html> {
    let report = page.site.report;
    let sized = (0..).zip(&module.functions).filter_map(|(index, identity)| {
        let id = report.find(*identity, None)?;
        Some((report.routine(id).metrics.value(Metric::CodeBytes)? as u64, index, id))
    });
    let largest = sized.sorted_by_key(|(bytes, ..)| std::cmp::Reverse(*bytes)).take(LARGEST);
    let rows = largest.map(|(bytes, index, id)| {
        let never_ran =
            size.never_ran.as_ref().is_some_and(|all| all.binary_search(&index).is_ok());
        let name = Cell::Noted(page.routine(id), if never_ran { "never ran" } else { "" }.into());
        table_row(&[name].into_iter().chain(size_cells(bytes, size)).collect_vec())
    });
    let columns = [Column::text("Function"), Column::number("Size"), Column::number("Of the code")];
    overflow.table("function", &columns, &rows.collect_vec(), OPEN_ROWS)
}

fn files(size: &ModuleSize, overflow: &mut Overflow) -> Option<Html> {
    let rows = size.by_file.iter().map(|it| {
        let file = it.file.map_or(Inline::words("No source line"), |file| {
            Inline::Code(clip_name(file.as_str()), None)
        });
        let name = Cell::Noted(file, counted(it.functions, "function").into());
        table_row(&[name].into_iter().chain(size_cells(it.bytes, size)).collect_vec())
    });
    let columns = [Column::text("File"), Column::number("Size"), Column::number("Of the code")];
    overflow.table("file", &columns, &rows.collect_vec(), OPEN_ROWS)
}
