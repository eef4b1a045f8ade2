//! The sections that only a Julia method has: dynamic calls, boxes, signatures and typed IR.

use itertools::Itertools;
use minijinja::Value;

use super::{OPEN_ROWS, Sections, section};
use crate::model::{Amount, Class, Measure, Method, Place, Routine, Subject};
use crate::site::fragments::{Cell, Column, Inline, Spans, table_row};
use crate::site::html::Html;
use crate::site::page::{Page, clip_name};
use crate::site::rows;
use crate::support::{limits, text};

pub const QUALITIES: &str = "≈ with ± is sampled, with one standard error; ≈ alone is an estimate; ≥ is a lower bound; any other number is exact.";

impl<'p> Sections<'p> {
    fn methods(&self) -> Vec<(&'p Routine, &'p Method)> {
        self.routines.iter().filter_map(|&routine| Some((routine, routine.julia()?))).collect()
    }

    pub fn julia(&mut self) -> Value {
        if self.methods().is_empty() {
            return Value::from(Vec::<Value>::new());
        }
        [self.dispatches(), self.allocations(), self.typed_ir()].into_iter().flatten().collect()
    }

    fn dispatches(&mut self) -> Option<Value> {
        let (page, methods) = (self.page, self.methods());
        let all = methods.iter().flat_map(|(routine, method)| {
            method.dispatches.iter().map(move |made| (routine, made))
        });
        let rows = all.sorted_by(|(_, a), (_, b)| b.amount.value.total_cmp(&a.amount.value)).map(
            |(routine, made)| {
                let mut callee = vec![page.subject(made.callee, Some(routine))];
                if let Some(library) = made.through {
                    callee.extend([
                        Inline::words(" inside "),
                        page.subject(Subject::Routine(library), Some(routine)),
                    ]);
                }
                let types = made.signature.map_or(Inline::words(""), |types| {
                    Inline::Code(text::clip(types.as_str(), limits::MESSAGE_CHARS), None)
                });
                table_row(&[
                    site(page, made.site, routine),
                    Cell::Html(Html::of(&Spans(&callee))),
                    Cell::Inline(types),
                    Cell::Number(Some(made.amount)),
                ])
            },
        );
        let rows = rows.collect_vec();
        let columns = [
            Column::text("Line"),
            Column::text("Reaches"),
            Column::text("Types that arrived"),
            Column::number("Calls, or lookup time"),
        ];
        section(
            "Dynamic calls that it makes",
            QUALITIES,
            self.overflow.table("call", &columns, &rows, OPEN_ROWS),
        )
    }

    fn allocations(&mut self) -> Option<Value> {
        let (page, methods) = (self.page, self.methods());
        let all = methods.iter().flat_map(|(routine, method)| {
            method.allocations.iter().map(move |made| (routine, made))
        });
        let rows = all.sorted_by(|(_, a), (_, b)| b.bytes.value.total_cmp(&a.bytes.value)).map(
            |(routine, made)| {
                let link = |method| page.subject(Subject::Routine(method), Some(routine));
                let what = match (made.class, made.callee) {
                    _ if made.holder != routine.identity => {
                        vec![Inline::words("its own boxed return, to "), link(made.holder)]
                    }
                    (Class::BoxedReturn, Some(callee)) => {
                        vec![Inline::words("boxed return of "), link(callee)]
                    }
                    (class, _) => vec![Inline::words(crate::site::vocabulary::class(class))],
                };
                table_row(&[
                    site(page, made.site, routine),
                    Cell::Html(Html::of(&Spans(&what))),
                    Cell::Inline(Inline::Code(clip_name(made.type_name.as_str()), None)),
                    Cell::Number(Some(made.count)),
                    Cell::Number(Some(made.bytes)),
                ])
            },
        );
        let rows = rows.collect_vec();
        let columns = [
            Column::text("Line"),
            Column::text("What"),
            Column::text("Type"),
            Column::number("Count"),
            Column::number("Bytes"),
        ];
        let note = "An input is known by its type and line, which is a guess. Small integers are cached, and are not seen.";
        section(
            "Boxes and allocations",
            note,
            self.overflow.table("allocation", &columns, &rows, OPEN_ROWS),
        )
    }

    fn typed_ir(&mut self) -> Option<Value> {
        let mut parts = Vec::new();
        for (routine, method) in self.methods().into_iter().filter(|_| self.page.site.with_source) {
            for ir in &method.ir {
                parts.push(rows::typed_ir(
                    self.page,
                    ir,
                    &routine.variant(),
                    parts.is_empty(),
                    &mut self.overflow,
                ));
            }
        }
        section(
            "Typed IR",
            "Dynamic calls and Core.Box are marked.",
            (!parts.is_empty()).then(|| parts.iter().collect()),
        )
    }

    pub fn signatures(&mut self) -> Option<Html> {
        let signatures = self.routines.iter().flat_map(|routine| routine.signatures());
        let signatures = signatures
            .sorted_by_key(|seen| (!seen.dispatched, seen.compile_time.is_none()))
            .unique_by(|seen| seen.text)
            .collect_vec();
        let width = if signatures.iter().any(|seen| seen.compile_time.is_some()) { 3 } else { 2 };
        let rows = signatures.iter().map(|seen| {
            let how = [
                (seen.dispatched, "dispatched"),
                (seen.compilations > 0, "compiled"),
                (seen.recompilations > 0, "recompiled"),
            ];
            table_row(
                &[
                    Cell::Inline(Inline::Code(
                        text::clip(&seen.text, 3 * limits::MESSAGE_CHARS),
                        None,
                    )),
                    Cell::words(
                        how.iter().filter(|(was, _)| *was).map(|(_, word)| word).join(", "),
                    ),
                    Cell::Number(
                        seen.compile_time
                            .map(|time| Amount::exact(time as u64, Measure::Nanoseconds)),
                    ),
                ][..width],
            )
        });
        let columns = [Column::text("Types"), Column::text("Seen"), Column::number("Compile time")];
        self.overflow.table("signature", &columns[..width], &rows.collect_vec(), 4 * OPEN_ROWS)
    }
}

/// With its run, where there are several.
fn site<'p>(page: &Page<'p>, site: Option<Place>, routine: &Routine) -> Cell<'p> {
    let line = site.map_or(Inline::words("not known"), |site| page.place(site));
    Cell::Noted(line, clip_name(routine.copy.unwrap_or_default().as_str()))
}
