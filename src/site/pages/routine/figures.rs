//! A routine's metrics and opcodes, with its targets and copies side by side.

use itertools::Itertools;

use super::{COLUMNS, OPEN_ROWS, Sections};
use crate::model::Amount;
use crate::site::fragments::{Cell, Column, table_row};
use crate::site::html::Html;
use crate::site::page::clip_name;
use crate::site::rows;

impl Sections<'_> {
    /// A column of labels, then one for each target and copy.
    pub fn variant_columns(&self, labels: &str) -> Vec<Column> {
        let headings = self
            .routines
            .iter()
            .take(COLUMNS)
            .map(|routine| Column::number(&clip_name(&routine.variant())));
        [Column::text(labels)].into_iter().chain(headings).collect()
    }

    pub fn metrics(&mut self) -> Option<Html> {
        let shown = self.routines.iter().copied().take(COLUMNS).collect_vec();
        let columns = self.variant_columns("");
        let figures = rows::metrics(
            &shown.iter().map(|routine| (&routine.metrics, &routine.gpu.unknown[..])).collect_vec(),
        );

        let opcodes = shown
            .iter()
            .flat_map(|routine| &routine.opcodes)
            .filter(|(opcode, _)| !opcode.is_empty());
        let opcodes = opcodes
            .sorted_by_key(|(_, count)| std::cmp::Reverse(**count))
            .map(|(opcode, _)| opcode)
            .unique();
        let opcodes = opcodes.map(|opcode| {
            let counts = shown.iter().map(|routine| {
                let count = routine.opcodes.get(opcode).copied().unwrap_or(0);
                Cell::Number((!routine.opcodes.is_empty()).then(|| Amount::count(count)))
            });
            table_row(&[Cell::words(clip_name(opcode))].into_iter().chain(counts).collect_vec())
        });
        let tables = [
            self.overflow.table("figure", &columns, &figures, OPEN_ROWS),
            self.overflow.table("opcode", &columns, &opcodes.collect_vec(), 0),
        ];
        tables.iter().any(Option::is_some).then(|| tables.iter().flatten().collect())
    }
}
