//! The report as a static site. Pages know nothing of file formats.

mod charts;
mod content;
mod explanations;
mod flame;
mod fragments;
mod highlight;
mod hints;
pub mod html;
mod listing;
mod markdown;
mod output;
mod page;
mod pages;
mod paging;
mod rows;
mod theme;
mod urls;
mod vocabulary;

use anyhow::Result;
use foldhash::HashMap;
use itertools::Itertools;
use minijinja::{Value, context};
use ustr::Ustr;

pub use output::check as check_output;
pub use urls::Urls;

use crate::analyze::Report;
use crate::config::Settings;
use crate::model::{Finding, Kind, Problem, RoutineId, Severity};
use content::Content;
use listing::Listing;
use output::Output;
use page::clip_name;
use theme::Theme;

pub struct Written {
    pub pages: usize,
    /// Routines that got a row and no page.
    pub without_page: usize,
    /// Mistakes in the project's Markdown.
    pub problems: Vec<Problem>,
}

/// What every page reads.
pub struct Site<'r> {
    report: &'r Report,
    settings: &'r Settings,
    with_source: bool,
    urls: Urls,
    listings: HashMap<Ustr, Listing>,
    content: Content,
    /// Each routine's findings, as ranks.
    findings_of: HashMap<RoutineId, Vec<usize>>,
    theme: Theme,
    output: Output,
}

pub fn write(report: &Report, settings: &Settings, with_source: bool) -> Result<Written> {
    let urls = Urls::new(report, settings.max_pages);
    let mut tabs = tabs(report);
    let (listings, content) = rayon::join(
        || listing::load_all(report, &urls, with_source),
        || {
            Content::load(
                &settings.project,
                &tabs.iter().map(|(page, _)| *page).collect::<Vec<_>>(),
            )
        },
    );
    if content.articles.iter().any(|article| !article.is_guide) {
        tabs.insert(tabs.len() - 2, (pages::NOTES, "Notes"));
    }
    let mut findings_of: HashMap<_, Vec<_>> = HashMap::default();
    for (rank, finding) in report.findings.iter().enumerate() {
        // A note about inlined code would fill the page of every function that uses it.
        let identity = report.holder(finding).map(|routine| routine.identity);
        let is_shown = |id: &&RoutineId| {
            finding.severity < Severity::Note || Some(report.routine(**id).identity) == identity
        };
        for id in finding.also_in.iter().filter(is_shown).chain(&finding.routine).unique() {
            findings_of.entry(*id).or_default().push(rank);
        }
    }
    let theme = Theme::new(context! {
        title => clip_name(&settings.title),
        description => settings.description.as_deref().map(|text| crate::text::clip(text, crate::limits::MESSAGE_CHARS)),
        base_url => settings.base_url.as_deref(),
        repository_url => settings.repository_url.as_deref(),
        tabs => tabs.into_iter().map(|(page, label)| context! { page, label }).collect::<Value>(),
    })?;
    let output = Output::begin(&settings.out)?;
    let site =
        Site { report, settings, with_source, urls, listings, content, findings_of, theme, output };

    theme::write_assets(&site.output)?;
    pages::write_all(&site)?;
    let without_page = site.urls.groups.iter().filter(|group| group.page.is_none()).count();
    Ok(Written { pages: site.output.commit()?, without_page, problems: site.content.problems })
}

/// Pages and their labels. A family with no data has no tab.
fn tabs(report: &Report) -> Vec<(&'static str, &'static str)> {
    let families = Kind::ALL.into_iter().filter(|kind| {
        report.routines.iter().any(|routine| routine.kind == *kind)
            || report.scopes(*kind).next().is_some()
    });
    [(pages::OVERVIEW, "Overview"), (pages::FINDINGS, "Findings")]
        .into_iter()
        .chain(families.map(|kind| (urls::table(kind), vocabulary::family(kind).0)))
        .chain((!report.sources.is_empty()).then_some((pages::SOURCES, "Sources")))
        .chain([(pages::GUIDE, "Guide"), (pages::INPUTS, "Inputs")])
        .collect()
}

impl Site<'_> {
    /// In rank order.
    fn findings(&self, routines: &[RoutineId]) -> Vec<&Finding> {
        let ranks = routines.iter().filter_map(|id| self.findings_of.get(id)).flatten();
        ranks.sorted().dedup().map(|&rank| &self.report.findings[rank]).collect()
    }
}
