//! Findings and metrics as rows, the same on every page that shows them.

use itertools::Itertools;

use super::fragments::{
    Cell, FindingRow, Fold, Inline, IrRow, Rows, SourceLine, Summary, table_row,
};
use super::html::Html;
use super::page::{Page, clip_name};
use super::paging::Overflow;
use super::{builds, markdown, trial_rows, urls};
use crate::analyze::FindingView;
use crate::analyze::built::BuiltLoop;
use crate::analyze::gpu::occupancy::{self, Occupancy};
use crate::analyze::rules;
use crate::model::{Mark, Metric, Outcome, Place, Quality, Routine, Scope, Severity, TypedIr};
use crate::support::{limits, text};

/// Bounds on what one row lists.
const REASONS: usize = 12;
const PARTS: usize = 50;
const PATCHES: usize = 4;
const OPEN_FINDINGS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    /// The place and the main reason.
    Brief,
    /// For under the line itself. A note has only its main reason.
    AtLine,
    /// The place and every reason.
    Full,
    /// The same, but a note has only its main reason.
    Listed,
    WithExcerpt,
}

pub fn finding(page: &Page, finding: &FindingView, detail: Detail) -> Html {
    let near = page.site.report.holder(finding);
    let is_short = detail == Detail::Brief
        || matches!(detail, Detail::Listed | Detail::AtLine) && finding.severity == Severity::Note;
    let reasons = finding.sentences().skip(1).take(if is_short { 1 } else { REASONS });
    let guide = urls::guide(rules::guide(finding.rule));
    let section =
        finding.section.map(|heading| format!("{guide}#{}", markdown::heading_id(heading)));
    let guide = section.filter(|section| page.site.sections.contains(section)).unwrap_or(guide);
    Html::of(&FindingRow {
        severity: finding.severity.name(),
        is_new: finding.is_new(),
        first_seen: first_seen(page, finding),
        tag: (detail != Detail::AtLine).then(|| rules::tag(finding.rule)),
        title: page.phrase(&finding.title, near),
        reasons: reasons.map(|reason| page.phrase(reason, near)).collect(),
        location: finding
            .place
            .and_then(|place| match detail {
                Detail::Brief => {
                    Some(Page { file: None, ..*page }.place(Place { column: 0, ..place }))
                }
                Detail::AtLine => None,
                Detail::WithExcerpt => Some(page.place(Place { column: 0, ..place })),
                Detail::Full | Detail::Listed => Some(page.location(place)),
            })
            .or_else(|| {
                let scope = finding.scope.filter(|scope| {
                    detail != Detail::AtLine && page.site.urls.scope(*scope) != page.path
                });
                Some(page.scope(scope?))
            }),
        figure: finding.figure.as_deref(),
        guide: Some(page.href(&guide)),
        patches: patches(page, finding, detail),
        excerpt: finding
            .place
            .filter(|_| detail == Detail::WithExcerpt)
            .and_then(|place| excerpt(page, place)),
    })
}

/// `None` without a history, or if that build has no name.
fn first_seen(page: &Page, finding: &FindingView) -> Option<(&'static str, Html)> {
    let history = page.site.report.history()?;
    let entry = history.own.first_seen[finding.rank];
    let build = &history.entries[entry].build;
    // The history does not know what came before its first build.
    let words = if entry == 0 { "already in" } else { "first seen in" };
    build.is_named().then(|| (words, builds::name(page.site, build)))
}

/// A brief row has only a gain's, and has it folded.
fn patches(page: &Page, finding: &FindingView, detail: Detail) -> Vec<Html> {
    let trials =
        finding.tried.trials.iter().map(|index| (*index, &page.site.report.trials.list[*index]));
    let shown = trials.filter(|(_, trial)| detail != Detail::Brief || trial.gain().is_some());
    let patches = shown.take(PATCHES).map(|(index, trial)| {
        let label = (finding.tried.trials.len() > 1).then(|| page.phrase(&trial.title(), None));
        trial_rows::patch(page, index, label, detail == Detail::WithExcerpt)
    });
    patches.collect()
}

/// A finding in a list of all kinds, with the first of its parts folded under it.
pub fn with_parts(page: &Page, whole: &FindingView) -> Html {
    let row = finding(page, whole, Detail::Listed);
    if whole.parts.is_empty() {
        return row;
    }
    let parts =
        whole.parts.iter().take(PARTS).map(|part| finding(page, part, Detail::Full)).collect_vec();
    let detail =
        if parts.len() < whole.parts.len() { "· the module's page has them all" } else { "" };
    [row, Html::of(&Fold { summary: &parts_summary(whole, detail), rows: Rows::plain(&parts) })]
        .iter()
        .collect()
}

fn parts_summary(whole: &FindingView, detail: &str) -> Html {
    Html::of(&Summary {
        class: "info",
        label: &text::counted(whole.parts.len(), "single fault"),
        detail,
    })
}

/// Every finding about a module or a recording.
pub fn of_scope(page: &Page, scope: Scope, overflow: &mut Overflow) -> Option<Html> {
    let findings =
        page.site.mentions.of_scope(scope).iter().map(|rank| &page.site.report.findings[*rank]);
    let findings = findings.filter(|found| found.part_of.is_none());
    let rows = findings.map(|whole| {
        let parts = whole.parts.iter().map(|part| finding(page, part, Detail::Full)).collect_vec();
        let fold = (!parts.is_empty()).then(|| {
            overflow.fold(
                &|| "Single faults".to_owned(),
                &parts_summary(whole, ""),
                Rows::plain(&parts),
            )
        });
        [finding(page, whole, Detail::Full)].iter().chain(&fold).collect()
    });
    let rows: Vec<Html> = rows.collect();
    overflow.table("finding", &[], &rows, OPEN_FINDINGS)
}

/// A line with the one before it and the two after.
fn excerpt(page: &Page, place: Place) -> Option<Html> {
    let listing = page.site.listings.get(&place.file)?;
    listing.code(place.line, &[])?;
    let column = [place.column];
    let lines = (place.line - 1..=place.line.saturating_add(2)).filter_map(|number| {
        let is_hot = number == place.line;
        let code = Some(listing.code(number, if is_hot { &column } else { &[] })?);
        let href = page.place_href(Place { line: number, ..place });
        Some(SourceLine { number, href, is_linked: false, is_hot, share: None, code })
    });
    Some(Html::of_each(lines))
}

/// What the compiler said of a loop in the machine code.
pub fn verdict(page: &Page, built: &BuiltLoop) -> Html {
    match &built.verdict {
        Some(verdict) => page.phrase(&verdict.words, Some(page.site.report.routine(built.routine))),
        None if built.is_innermost => Html::text("no verdict found"),
        None => Html::text("an outer loop"),
    }
}

pub fn class(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Missed => "missed",
        Outcome::Applied => "applied",
        Outcome::Info => "info",
    }
}

/// A row for each metric that any of the routines has, with a column for each routine.
pub fn metrics(routines: &[&Routine]) -> Vec<Html> {
    let all = routines.iter().flat_map(|routine| {
        let measured = routine.metrics.iter().map(|(metric, _)| metric);
        measured.chain(routine.unknown_metrics().iter().copied())
    });
    let row = |wanted: Metric| {
        // On a GPU it stands beside the registers that were spilled, and one store may hold several.
        let is_ambiguous = wanted == Metric::Spills && routines.iter().any(|it| it.is_on_gpu());
        let label = Cell::words(if is_ambiguous {
            "Spill stores, of one or more registers each".into()
        } else {
            clip_name(wanted.label())
        });
        let values = routines.iter().map(|routine| metric(routine, wanted));
        table_row(&[label].into_iter().chain(values).collect_vec())
    };
    let has_occupancy = routines.iter().any(|routine| occupancy::as_launched(routine).is_some());
    let first = has_occupancy.then(|| {
        let cells = routines.iter().map(|routine| self::occupancy(routine));
        table_row(&[Cell::words("Occupancy")].into_iter().chain(cells).collect_vec())
    });
    first
        .into_iter()
        .chain(all.unique().sorted_by_cached_key(|metric| metric.position()).map(row))
        .collect()
}

/// As a percentage of what the target can hold, with what limits it.
pub fn occupancy(kernel: &Routine) -> Cell<'static> {
    let Some(found) = occupancy::as_launched(kernel) else {
        // A log does not name AMD's target, so the most that it holds is not known. That sorts last.
        let waves = kernel.metrics.value(Metric::Waves);
        return waves.map_or(Cell::Number(None), |waves| {
            Cell::Unsorted(text::counted(waves as u64, "wave"))
        });
    };
    occupancy_of(
        found,
        kernel.metrics.get(Metric::Waves).is_some_and(|it| it.quality == Quality::Exact),
    )
}

pub fn occupancy_of(found: Occupancy, is_stated: bool) -> Cell<'static> {
    let (about, percent) = (if is_stated { "" } else { "≈" }, found.percent());
    Cell::Difference(
        percent,
        match found.warps {
            0 => format!("cannot launch · {}", found.limit),
            warps if warps < found.most_warps => format!("{about}{percent:.0}% · {}", found.limit),
            _ => format!("{about}{percent:.0}%"),
        },
    )
}

pub fn metric(routine: &Routine, metric: Metric) -> Cell<'static> {
    match routine.metrics.get(metric) {
        Some(limit)
            if limit.value == f64::from(u32::MAX) && metric.name().starts_with("amdgpu-") =>
        {
            Cell::Figure("no limit".into())
        }
        None if routine.unknown_metrics().contains(&metric) => Cell::Figure("unknown".into()),
        amount => Cell::Number(amount),
    }
}

/// One specialization's IR, with its marks. `variant` names its run.
pub fn typed_ir(
    page: &Page,
    ir: &TypedIr,
    variant: &str,
    is_open: bool,
    overflow: &mut Overflow,
) -> Html {
    let rows = ir.lines.iter().map(|line| {
        let (class, words) = match line.mark {
            Some(Mark::Dynamic) => (Some("dynamic"), "dynamic call"),
            Some(Mark::DynamicThrow) => (None, "dynamic call that throws"),
            Some(Mark::Fallback) => (None, "runs only if the union split above finds no method"),
            Some(Mark::Capture) => (Some("captured"), "Core.Box"),
            None => (None, ""),
        };
        let place =
            line.mark.and(line.place).map(|place| [Inline::words(" · "), page.place(place)]);
        let note =
            line.mark.map(|_| Inline::words(words)).into_iter().chain(place.into_iter().flatten());
        Html::of(&IrRow {
            class,
            text: &text::clip(&line.text, limits::MESSAGE_CHARS),
            note: &note.collect_vec(),
        })
    });
    let label = [ir.signature.unwrap_or_default().as_str(), variant]
        .into_iter()
        .filter(|part| !part.is_empty())
        .join(" · ");
    let detail = text::counted(ir.dynamic_sites(), "dynamic call");
    let summary = Html::of(&Summary { class: "info", label: &clip_name(&label), detail: &detail });
    let (about, rows) = (&|| "Typed IR".to_owned(), rows.collect_vec());
    match is_open {
        true => [summary, overflow.as_many_as_fit(about, Rows::plain(&rows))].iter().collect(),
        false => overflow.fold(about, &summary, Rows::plain(&rows)),
    }
}
