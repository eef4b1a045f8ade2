//! The search index: pages, files, routines and findings, each in the order of their rank.

use std::borrow::Cow;

use anyhow::Result;
use itertools::Itertools;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::page::{Page, clip_name};
use super::urls::{self, Group};
use super::urls::{FINDINGS, OVERVIEW};
use super::{Site, data};
use crate::analyze::FindingView;
use crate::model::{Kind, Place, Scope, symbols};
use crate::support::text;

/// The part of a Markdown page that can be searched.
const ARTICLE_CHARS: usize = 100_000;
/// Symbols can be very long, and their start tells nearly all of them apart.
const SYMBOL_BYTES: usize = 200;

/// Its kind, label, detail and address, then words that find it without being shown, and the start of
/// its symbol if that is mangled.
type Entry<'s> = (&'static str, Cow<'s, str>, Cow<'s, str>, String, Cow<'s, str>, &'s str);

pub fn write(site: &Site) -> Result<()> {
    let Site { report, urls, content, .. } = site;
    let root = Page::new(site, OVERVIEW, OVERVIEW);
    let articles = content.articles.iter().map(|article| {
        let kind = if article.is_guide { "guide" } else { "note" };
        let words = text::clip(&article.words, ARTICLE_CHARS);
        (
            kind,
            clip_name(&article.title),
            clip_name(&article.summary),
            article.page.clone(),
            words,
            "",
        )
    });
    let file = |kind, path: &'static str, page: &str| {
        (kind, clip_name(path), "".into(), page.to_owned(), "".into(), "")
    };
    let scopes = Kind::ALL.into_iter().flat_map(|kind| report.scopes(kind)).map(|scope| {
        let kind = if matches!(scope, Scope::Module(_)) { "module" } else { "run" };
        file(kind, report.label_of(scope).as_str(), urls.scope(scope))
    });
    let sources = (report.sources.values().sorted_by_key(|source| source.library))
        .filter_map(|source| Some(file("file", source.path.as_str(), urls.source(source.path)?)));

    let first: Vec<Entry> = articles.chain(scopes).chain(sources).collect();
    let findings_start = first.len() + urls.groups.len();
    data::write(&site.output, "search", findings_start + report.findings.len(), |index| {
        if index < first.len() {
            first[index].clone()
        } else if index < findings_start {
            routine(&root, &urls.groups[index - first.len()])
        } else {
            finding(&root, &report.findings[index - findings_start])
        }
    })
}

fn location(place: Option<Place>) -> Option<Cow<'static, str>> {
    place.map(|Place { file, line, .. }| match line {
        0 => clip_name(file.as_str()),
        _ => format!("{}:{line}", clip_name(&file)).into(),
    })
}

fn routine(root: &Page, group: &Group) -> Entry<'static> {
    let routine = root.site.report.routine(group.members[0]);
    let name = clip_name(root.site.report.names.of_routine(routine.identity).as_str());
    let address = root.routine_href(group.members[0]).map_or_else(
        || {
            let words = utf8_percent_encode(&name, NON_ALPHANUMERIC);
            format!("{}#q={words}", urls::table(group.kind))
        },
        |href| href.to_string(),
    );
    let detail = location(routine.place).unwrap_or_else(|| clip_name(routine.input.as_str()));
    let parameters = root.site.overloads.parameters(routine);

    let detail = if parameters.is_empty() {
        detail
    } else {
        format!("{} · {detail}", clip_name(parameters)).into()
    };
    let symbol = symbols::without_suffix(routine.identity.symbol.as_str());
    let is_mangled = root.site.report.names.qualified(routine.identity.symbol) != symbol;
    let mangled = if is_mangled { symbol.get(..SYMBOL_BYTES).unwrap_or(symbol) } else { "" };
    (group.kind.name(), name, detail, address, "".into(), mangled)
}

fn finding(root: &Page, finding: &FindingView) -> Entry<'static> {
    let href = (finding.place.and_then(|place| root.place_href(place)))
        .or_else(|| root.routine_href(finding.routine?))
        .or_else(|| Some(root.href(root.site.urls.scope(finding.scope?))));
    let address =
        href.map_or_else(|| format!("{FINDINGS}#rule={}", finding.rule), |href| href.to_string());
    let title = clip_name(&finding.title.to_string()).replace('`', "");
    let detail = location(finding.place).unwrap_or_default();
    ("finding", title.into(), detail, address, finding.rule.into(), "")
}
