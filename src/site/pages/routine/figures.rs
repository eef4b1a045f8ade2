//! A routine's metrics and opcodes, with its targets and copies side by side.

use itertools::Itertools;

use super::{COLUMNS, OPEN_ROWS, Sections};
use crate::model::{Amount, OrderedMap, OrderedSet, Routine};
use crate::site::fragments::{Cell, Column, Rows, Summary, table_row};
use crate::site::html::Html;
use crate::site::page::clip_name;
use crate::site::rows;
use crate::support::text::counted;

/// One copy's opcodes need no table, unless there are more than any real target has.
const OPCODES_IN_A_LINE: usize = 1_000;
const OPERATIONS: usize = 6;

/// `MOV` of `MOV64rm`: an opcode ends with the sizes and kinds of its operands.
fn operation(opcode: &str) -> &str {
    opcode.split(|character: char| !character.is_ascii_uppercase()).next().unwrap_or(opcode)
}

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

    /// The commonest operations of a CPU function's first copy, such as `MOV 41% · ADD 12%`.
    pub fn mix(&self) -> Option<String> {
        let routine = self.routines.iter().find(|routine| !routine.opcodes.is_empty())?;
        let mut operations: OrderedMap<&str, f64> = OrderedMap::default();
        for (opcode, count) in &routine.opcodes {
            *operations.entry(operation(opcode)).or_default() += *count as f64;
        }
        let total: f64 = operations.values().sum();
        operations.retain(|operation, count| !operation.is_empty() && *count > 0.0);
        operations.sort_by(|_, a, _, b| b.total_cmp(a));
        let mut shares = operations.iter().take(OPERATIONS).map(|(operation, count)| {
            format!("{} {:.0}%", clip_name(operation), 100.0 * count / total)
        });
        (routine.is_on_cpu() && !operations.is_empty()).then(|| shares.join(" · "))
    }

    pub fn metrics(&mut self) -> Option<Html> {
        let shown = self.routines.iter().copied().take(COLUMNS).collect_vec();
        let columns = self.variant_columns("");
        let figures = rows::metrics(&shown);

        let opcodes = shown
            .iter()
            .flat_map(|routine| &routine.opcodes)
            .filter(|(opcode, _)| !opcode.is_empty());
        let opcodes = opcodes.sorted_by_key(|(_, count)| std::cmp::Reverse(**count));
        let opcodes: OrderedSet<_> = opcodes.map(|(opcode, _)| opcode).collect();
        let count = opcodes.len();
        let in_a_line = |routine: &Routine| {
            let pieces = opcodes.iter().map(|&opcode| (clip_name(opcode), routine.opcodes[opcode]));
            let line = pieces
                .format_with(" · ", |(name, count), put| put(&format_args!("{name} {count}")));
            Html::text(&line.to_string())
        };
        let opcodes = opcodes.iter().map(|&opcode| {
            let counts = shown.iter().map(|routine| {
                let count = routine.opcodes.get(opcode).copied().unwrap_or(0);
                Cell::Number((!routine.opcodes.is_empty()).then(|| Amount::count(count)))
            });
            table_row(&[Cell::words(clip_name(opcode))].into_iter().chain(counts).collect_vec())
        });
        let figures = self.overflow.table("figure", &columns, &figures, OPEN_ROWS);
        let opcodes = match shown[..] {
            [only] if (1..=OPCODES_IN_A_LINE).contains(&count) => {
                let summary = Html::of(&Summary {
                    class: "info",
                    label: &counted(count, "opcode"),
                    detail: "",
                });
                Some(self.overflow.fold(
                    &|| "Opcodes".to_owned(),
                    &summary,
                    Rows::plain(&[in_a_line(only)]),
                ))
            }
            _ => self.overflow.table("opcode", &columns, &opcodes.collect_vec(), 0),
        };
        let tables = [figures, opcodes];
        tables.iter().any(Option::is_some).then(|| tables.iter().flatten().collect())
    }
}
