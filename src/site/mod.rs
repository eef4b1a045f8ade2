//! The report as a static site. Pages know nothing of file formats.

pub mod archive;
mod builds;
mod charts;
mod content;
mod data;
mod explanations;
mod flame;
mod folder;
mod fragments;
mod highlight;
mod hints;
mod href;
pub mod html;
mod list;
mod listing;
mod live;
mod markdown;
mod mentions;
mod output;
mod overloads;
mod page;
mod pages;
mod paging;
mod parts;
mod raw_remarks;
mod releases;
mod repository;
mod rows;
mod search;
mod theme;
mod trend;
mod trial_rows;
mod undrawn;
mod unpaged;
mod urls;
mod vocabulary;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use minijinja::{Value, context};

use ustr::Ustr;

pub use output::check as check_output;
pub use theme::default_theme_files;
pub use urls::BEST_RECIPE;
pub use urls::Urls;
pub use urls::{CHANGES, HISTORY, OVERVIEW};

use crate::analyze::Report;
use crate::analyze::history::History;
use crate::config::Settings;
use crate::model::{Kind, Problem};
use crate::support::{limits, text};
use content::Content;
use listing::Listing;
use mentions::Mentions;
use output::Output;
use overloads::Overloads;
use page::{Page, clip_name};
use releases::ReleaseReport;
use repository::Repository;
use theme::Theme;

pub struct Written {
    pub size: output::Size,
    /// Routines past `max-pages`, which got a row and no page.
    pub without_page: usize,
    /// Mistakes in the project's Markdown and theme.
    pub problems: Vec<Problem>,
    /// About the releases that were left out.
    pub warnings: Vec<String>,
}

/// What every page reads.
pub struct Site<'r> {
    report: &'r Report,
    settings: &'r Settings,
    with_source: bool,
    /// Pages and their labels.
    tabs: Vec<(&'static str, &'static str)>,
    urls: Urls,
    listings: HashMap<Ustr, Listing>,
    content: Content,
    /// The address of each heading in the guide, which a project may have replaced.
    sections: HashSet<String>,
    mentions: Mentions,
    overloads: Overloads,
    /// The reports that `--releases` names, the newest first.
    releases: Vec<ReleaseReport>,
    /// Stands in for a history, if there is none and the releases need its page.
    own_history: Option<History>,
    repository: Option<Repository>,
    theme: Theme,
    output: Output,
}

pub fn write(report: &Report, settings: &Settings) -> Result<Written> {
    let with_source = settings.with_source;
    let mut problems = Vec::new();
    let files = content::Files::gather(&settings.project, &mut problems);
    problems.extend(folder::of_inner_projects(&settings.project, &report.inputs));
    let releases = releases::find(settings, report.history())?;
    let own_history = (report.history().is_none() && !releases.is_empty())
        .then(|| History::start(&report.summary));
    let tabs = tabs(report, files.has_notes(), report.history().is_some() || own_history.is_some());
    let repository = settings
        .repository_url
        .as_deref()
        .map(|url| Repository::new(url, &settings.project, &report.summary.build));
    let globals = context! {
        title => clip_name(&settings.title),
        description => settings.description.as_deref().map(|text| text::clip(text, limits::MESSAGE_CHARS)),
        base_url => settings.base_url.as_deref(),
        repository_url => repository.as_ref().map(|repository| repository.home.as_str()),
        tabs => tabs.iter().map(|&(page, label)| context! { page, label }).collect::<Value>(),
    };
    let theme = Theme::load(&settings.project, globals, &mut problems)?;
    let name_pages = || {
        let mentions = Mentions::of(report);
        let urls = Urls::given(&mentions, report, settings.max_pages);
        (listing::load_all(report, &urls, with_source), urls, mentions)
    };
    let ((listings, urls, mentions), overloads) = rayon::join(name_pages, || Overloads::of(report));

    let output = Output::begin(&settings.out)?;
    let content = Content::default();
    let mut site = Site {
        report,
        settings,
        with_source,
        tabs,
        urls,
        listings,
        content,
        sections: if theme.shows_articles() { files.guide_sections() } else { HashSet::default() },
        mentions,
        overloads,
        releases,
        own_history,
        repository,
        theme,
        output,
    };
    // Markdown comes last, since its live data links to everything else.
    site.content =
        Content::render(&site, &files, &site.tabs.iter().map(|(page, _)| *page).collect_vec());
    site.content.problems.extend(problems);

    site.theme.write_assets(&site.output)?;
    pages::write_all(&site)?;
    let warnings = releases::copy(&site.releases, &site.output, settings, &|release, reason| {
        let context = context! { title => &release.name, reason };
        Page::new(&site, &release.page(), urls::HISTORY).write("absent.html", context)
    })?;
    let without_page = site.urls.past_max_pages().count();
    let size = site.output.commit(with_source)?;
    Ok(Written { size, without_page, problems: site.content.problems, warnings })
}

impl Site<'_> {
    /// `None` if the site has no History page.
    fn history(&self) -> Option<&History> {
        self.report.history().or(self.own_history.as_ref())
    }
}

/// Pages and their labels. A family with no data has no tab.
fn tabs(report: &Report, has_notes: bool, has_history: bool) -> Vec<(&'static str, &'static str)> {
    let families = Kind::ALL.into_iter().filter(|kind| {
        report.routines.iter().any(|routine| routine.kind() == *kind)
            || report.scopes(*kind).next().is_some()
    });
    [(urls::OVERVIEW, "Overview"), (urls::FINDINGS, "Findings")]
        .into_iter()
        .chain(report.changes.is_some().then_some((urls::CHANGES, "Changes")))
        .chain(has_history.then_some((urls::HISTORY, "History")))
        .chain((!report.trials.is_empty()).then_some((urls::TRIALS, "Trials")))
        .chain(families.map(|kind| (urls::table(kind), vocabulary::family(kind).0)))
        .chain((!report.sources.is_empty()).then_some((urls::SOURCES, "Sources")))
        .chain(has_notes.then_some((urls::NOTES, "Notes")))
        .chain([(urls::GUIDE, "Guide"), (urls::INPUTS, "Inputs")])
        .collect()
}
