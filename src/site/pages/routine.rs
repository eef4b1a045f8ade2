//! The page of a function, kernel, wasm function or method, with its targets and copies.

use anyhow::Result;
use foldhash::HashMap;
use itertools::Itertools;
use minijinja::{Value, context};
use rayon::prelude::*;

use super::remarks;
use crate::analyze::symbols;
use crate::limits;
use crate::model::{Amount, Call, CallKind, Kind, OrderedMap, Routine, RoutineId, Subject};
use crate::site::flame::Chart;
use crate::site::fragments::{Cell, Column, Inline, Rows, Spans, Summary, table_row};
use crate::site::html::Html;
use crate::site::page::{Page, clip_name};
use crate::site::paging::Overflow;
use crate::site::rows::{self, Detail};
use crate::site::urls::{self, Group};
use crate::site::{Site, vocabulary};
use crate::text::{self, counted};

/// Targets and copies shown side by side. The family's table has a row for each.
const COLUMNS: usize = 12;
const WITH_EXCERPT: usize = 5;
/// A longer table starts folded.
const OPEN_ROWS: usize = 12;
const SITES: usize = 3;
/// The heading, and the links in place of moved sections.
const RESERVED_BYTES: usize = 120_000;

type Callers<'r> = HashMap<RoutineId, Vec<(RoutineId, &'r Call)>>;

pub fn write_all(site: &Site) -> Result<()> {
    let report = site.report;
    let mut callers = Callers::default();
    for (id, routine) in report.routines() {
        for call in &routine.calls {
            if let Some(callee) =
                call.callee.routine().and_then(|callee| report.find(callee, Some(routine)))
            {
                callers.entry(callee).or_default().push((id, call));
            }
        }
    }
    site.urls.groups.par_iter().with_max_len(16).try_for_each(|group| match &group.page {
        Some(path) => write(site, group, path, &callers),
        None => Ok(()),
    })
}

struct Sections<'p> {
    page: &'p Page<'p>,
    overflow: Overflow<'p>,
    members: &'p [RoutineId],
    routines: Vec<&'p Routine>,
}

fn write(site: &Site, group: &Group, path: &str, callers: &Callers) -> Result<()> {
    let routines = group.members.iter().map(|id| site.report.routine(*id)).collect_vec();
    let first = routines[0];
    let page = Page {
        file: first.place.map(|place| place.file),
        ..Page::new(site, path, urls::table(group.kind))
    };
    let mut sections = Sections {
        page: &page,
        overflow: Overflow::new(&page, RESERVED_BYTES),
        members: &group.members,
        routines,
    };

    let symbol = first.identity.symbol;
    let (name, short) = (site.report.names.qualified(symbol), site.report.names.short(symbol));
    let parameters = match group.kind {
        Kind::Method => first
            .identity
            .home
            .filter(|home| home.starts_with("Tuple{"))
            .unwrap_or_default()
            .to_string(),
        _ => symbols::parameters(&symbol, &name),
    };
    let clip = |text: &str| text::clip(text, limits::MESSAGE_CHARS).into_owned();
    let is_long = short.len() < name.len();
    let calls = group.members.iter().flat_map(|id| {
        site.report.routine(*id).calls.iter().map(move |call| (*id, call.callee, call))
    });
    let called_by = group.members.iter().filter_map(|id| callers.get(id)).flatten();
    let called_by =
        called_by.map(|&(id, call)| (id, Subject::Routine(site.report.routine(id).identity), call));
    // The order is that in which sections get the page's room.
    let context = context! {
        title => clip_name(&short),
        family => vocabulary::family(group.kind).0,
        name => clip(if is_long { &short } else { &name }),
        parameters => (!is_long).then(|| clip(&parameters)),
        declaration => is_long.then(|| clip(&format!("{name}{parameters}"))),
        location => match first.place {
            Some(place) => Html::of(&page.location(place)),
            None => Html::text(&clip_name(&first.input)),
        },
        facts => facts(first, sections.routines.len()),
        metrics => sections.metrics(),
        findings => sections.findings(),
        charts => sections.charts(),
        chart_title => match group.kind {
            Kind::Function => "What was inlined",
            Kind::Kernel | Kind::Wasm => "Call tree",
            Kind::Method => "Flame chart",
        },
        hints => sections.hints(),
        signatures => sections.signatures(),
        calls => sections.calls("callee", calls),
        callers => sections.calls("caller", called_by),
        remarks => remarks::of_routines(&page, &group.members, &mut sections.overflow),
    };
    page.write("routine.html", context)?;
    sections.overflow.finish(&short)
}

fn facts(routine: &Routine, variants: usize) -> Value {
    let facts = [
        routine
            .kernel_evidence
            .map(|evidence| format!("A kernel, since {}", vocabulary::kernel_evidence(evidence))),
        (routine.kind == Kind::Function && routine.target.is_some())
            .then(|| "A device function".to_owned()),
        routine.wasm.as_ref().map(|wasm| format!("Function {}", wasm.index)),
        routine.library.then(|| "Library code".to_owned()),
        (variants > COLUMNS).then(|| {
            format!("The first {COLUMNS} of {variants} copies are shown; the table lists all")
        }),
    ];
    facts.into_iter().flatten().collect()
}

impl Sections<'_> {
    /// `None` for no rows, so that the layout leaves the section out.
    fn table(
        &mut self,
        noun: &str,
        columns: &[Column],
        rows: &[Html],
        open_rows: usize,
    ) -> Option<Html> {
        let about = || counted(rows.len(), noun);
        let (open, rest) = rows.split_at(rows.len().min(open_rows));
        let open =
            (!open.is_empty()).then(|| self.overflow.rows(&about, Rows { columns, rows: open }));
        let rest = (!rest.is_empty()).then(|| {
            let label = if open.is_some() { format!("{} more", rest.len()) } else { about() };
            let summary = Html::of(&Summary { class: "info", label: &label, detail: "" });
            self.overflow.fold(&about, &summary, Rows { columns, rows: rest })
        });
        (!rows.is_empty()).then(|| open.iter().chain(&rest).collect())
    }

    fn metrics(&mut self) -> Option<Html> {
        let shown = self.routines.iter().copied().take(COLUMNS).collect_vec();
        let headings = shown.iter().map(|routine| Column::number(&clip_name(&routine.variant())));
        let columns = [Column::text("")].into_iter().chain(headings).collect_vec();
        // A resource that is only known as an expression keeps its row.
        let unknown = shown
            .iter()
            .flat_map(|routine| &routine.remarks)
            .filter(|remark| remark.pass == "kernel-resource-usage");
        let figures = rows::metrics(
            &shown.iter().map(|routine| &routine.metrics).collect_vec(),
            unknown.map(|remark| remark.name),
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
            self.table("figure", &columns, &figures, OPEN_ROWS),
            self.table("opcode", &columns, &opcodes.collect_vec(), 0),
        ];
        tables.iter().any(Option::is_some).then(|| tables.iter().flatten().collect())
    }

    fn findings(&mut self) -> Option<Html> {
        let findings = self.page.site.findings(self.members).into_iter().enumerate();
        let detail = |index| if index < WITH_EXCERPT { Detail::WithExcerpt } else { Detail::Full };
        let rows = findings
            .map(|(index, finding)| rows::finding(self.page, finding, detail(index)))
            .collect_vec();
        self.table("finding", &[], &rows, WITH_EXCERPT)
    }

    fn charts(&mut self) -> Html {
        let trees = self
            .routines
            .iter()
            .take(COLUMNS)
            .flat_map(|routine| routine.trees.iter().map(move |tree| (*routine, tree)));
        let charts = trees.enumerate().map(|(id, (routine, tree))| {
            let chart = [Chart { id, name: tree.width.words().0, tree, owner: Some(routine) }
                .draw(self.page)];
            self.overflow.rows(&|| "Flame chart".to_owned(), Rows::plain(&chart))
        });
        charts.collect_vec().iter().collect()
    }

    fn hints(&mut self) -> Option<Html> {
        let (page, routine) = (self.page, self.routines[0]);
        let rows = routine.hints().iter().map(|hint| {
            let callee = hint.callee.map(|callee| page.subject(Subject::Routine(callee), None));
            let instruction = match hint.instruction {
                Some(name) => Inline::Code(name.as_str().into(), None),
                None if hint.offset == 0 => Inline::words("the whole function"),
                None => Inline::words("none was found here"),
            };
            table_row(&[
                Cell::count(hint.offset as usize),
                Cell::Html(Html::of(&Spans(
                    &[instruction, Inline::words(" ")].into_iter().chain(callee).collect_vec(),
                ))),
                Cell::Html(page.phrase(&hint.meaning, None)),
                Cell::words(clip_name(hint.section.trim_start_matches("metadata.code."))),
                Cell::Inline(Inline::Code(clip_name(&hint.hex()).into_owned().into(), None)),
            ])
        });
        let columns = || {
            [Column::number("Offset")]
                .into_iter()
                .chain(["Instruction", "Hint", "Section", "Payload"].map(Column::text))
        };
        let rows = rows.collect_vec();
        (!rows.is_empty())
            .then(|| self.table("hint", &columns().collect_vec(), &rows, limits::TABLE_ROWS))?
    }

    fn signatures(&mut self) -> Option<Html> {
        let signatures = self.routines.iter().flat_map(|routine| &routine.signatures);
        let signatures =
            signatures.sorted_by_key(|seen| !seen.dispatched).unique_by(|seen| seen.text);
        let rows = signatures.map(|seen| {
            let text = Inline::Code(text::clip(&seen.text, 3 * limits::MESSAGE_CHARS), None);
            table_row(&[
                Cell::Inline(text),
                Cell::words(if seen.dispatched { "dispatched" } else { "compiled" }),
            ])
        });
        let rows = rows.collect_vec();
        self.table("signature", &["Types", "Seen"].map(Column::text), &rows, 4 * OPEN_ROWS)
    }

    /// Each call comes with the routine that makes it, and the other end to show.
    fn calls<'c>(
        &mut self,
        noun: &str,
        calls: impl Iterator<Item = (RoutineId, Subject, &'c Call)>,
    ) -> Option<Html> {
        let (page, report) = (self.page, self.page.site.report);
        let mut grouped: OrderedMap<_, (RoutineId, Vec<&Call>)> = OrderedMap::default();
        for (caller, other, call) in calls {
            // Measured calls of different runs stay apart.
            let run = call.amount.map(|_| caller);
            grouped
                .entry((other, call.kind, run))
                .or_insert_with(|| (caller, Vec::new()))
                .1
                .push(call);
        }
        let has_amounts = grouped.keys().any(|(.., run)| run.is_some());
        let groups = grouped.into_iter().map(|((other, kind, run), (caller, calls))| {
            (
                other,
                kind,
                run,
                caller,
                calls.iter().filter_map(|call| call.amount).reduce(Amount::plus),
                calls,
            )
        });
        let groups = groups.sorted_by_key(|(_, kind, .., amount, _)| {
            (
                *kind == CallKind::Inlined,
                std::cmp::Reverse(amount.map(|amount| amount.value.to_bits())),
            )
        });
        let rows = groups.map(|(other, kind, run, caller, amount, calls)| {
            let sites = calls.iter().filter_map(|call| call.site).sorted().dedup().collect_vec();
            let mut pieces = vec![Inline::words(match kind {
                CallKind::Inlined => "inlined",
                CallKind::NotInlined => "not inlined",
                CallKind::Called => "called",
                CallKind::Dispatched => "dispatched",
            })];
            for (index, site) in sites.iter().take(SITES).enumerate() {
                pieces.extend([
                    Inline::words(if index == 0 { " at " } else { ", " }),
                    page.place(*site),
                ]);
            }
            pieces.extend(
                (sites.len() > SITES)
                    .then(|| Inline::words(format!(" and {} more", sites.len() - SITES))),
            );
            let run = run.and_then(|run| report.routine(run).copy).unwrap_or_default();
            let cells = [
                Cell::Noted(
                    page.subject(other, Some(report.routine(caller))),
                    clip_name(run.as_str()),
                ),
                Cell::Html(Html::of(&Spans(&pieces))),
                Cell::Number(amount),
            ];
            table_row(&cells[..2 + usize::from(has_amounts)])
        });
        let rows = rows.collect_vec();
        let amounts = Column::number(if self.routines[0].kind == Kind::Wasm {
            "Each call"
        } else {
            "Recorded"
        });
        let columns = [Column::text("Name"), Column::text("How"), amounts];
        self.table(noun, &columns[..2 + usize::from(has_amounts)], &rows, OPEN_ROWS)
    }
}
