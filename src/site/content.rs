//! The Markdown pages: the built-in guide, and the project's `content/`.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use include_dir::{Dir, include_dir};
use itertools::Itertools;

use super::href::Href;
use super::html::Html;
use super::live::{self, Expanded, Facts};
use super::markdown::{self, Link};
use super::page::Page;
use super::urls::{self, Namer};
use super::{Site, folder};
use crate::analyze::rules;
use crate::model::{Position, Problem, ProblemKind};
use crate::support::{limits, paths, text};

static GUIDE: Dir = include_dir!("$CARGO_MANIFEST_DIR/content/guide");
/// The page whose text is shown at the top of the overview.
const INDEX: &str = "index.md";
/// The anchors that the generated pages always have.
const SECTIONS: [(&str, &[&str]); 2] = [
    (
        urls::CHANGES,
        &[
            "whole-run",
            "new",
            "fixed",
            "loops",
            "figures",
            "added",
            "removed",
            "not-compared",
            "absent",
        ],
    ),
    (urls::INPUTS, &["problems"]),
];
/// Files that a page may link to. Anything else could be a script, or a secret.
const ATTACHMENTS: [&str; 10] =
    ["png", "jpg", "jpeg", "gif", "svg", "webp", "avif", "pdf", "csv", "txt"];

pub struct Article {
    pub page: String,
    pub title: String,
    pub summary: String,
    /// Its text, for the search.
    pub words: String,
    pub blocks: Vec<Html>,
    pub is_guide: bool,
}

#[derive(Default)]
pub struct Content {
    pub introduction: Vec<Html>,
    /// In reading order.
    pub articles: Vec<Article>,
    /// Files to copy, by their name in the site.
    pub attachments: BTreeMap<String, PathBuf>,
    pub problems: Vec<Problem>,
}

/// By path under `content/`.
#[derive(Default)]
pub struct Files {
    markdown: BTreeMap<String, String>,
    others: BTreeMap<String, PathBuf>,
}

fn problem(path: &str, kind: ProblemKind, line: Option<usize>, reason: &str) -> Problem {
    let reason = text::clip(reason, limits::MESSAGE_CHARS);
    let problem = Problem::new(format!("content/{path}").into(), kind, reason);
    Problem { at: line.map(|line| Position::Line(line as u64)), ..problem }
}

fn is_guide(path: &str) -> bool {
    path.starts_with("guide/")
}

impl Files {
    /// A page in the project's `content/guide/` replaces the built-in one of that name.
    pub fn gather(project: &Path, problems: &mut Vec<Problem>) -> Self {
        let mut files = Files::default();
        for file in GUIDE.files() {
            files.markdown.insert(
                format!("guide/{}", file.path().display()),
                file.contents_utf8().unwrap_or("").to_owned(),
            );
        }
        for (path, disk) in folder::files(project, "content", problems) {
            let extension = disk.extension().unwrap_or_default().to_string_lossy().to_lowercase();
            if extension == "md" {
                match folder::read_text(&disk) {
                    Ok(text) => drop(files.markdown.insert(path, text)),
                    Err(error) => {
                        let reason = format!("was left out: {error}; save it as UTF-8");
                        problems.push(problem(&path, ProblemKind::Missing, None, &reason));
                    }
                }
            } else if extension == "markdown" {
                let reason = "was left out; to make it a page, end its name with .md";
                problems.push(problem(&path, ProblemKind::Missing, None, reason));
            } else if ATTACHMENTS.contains(&extension.as_str()) {
                files.others.insert(path, disk);
            }
        }
        files
    }

    /// Such as `guide/register-spills.html#on-a-gpu`.
    pub fn guide_sections(&self) -> foldhash::HashSet<String> {
        let pages = self.markdown.iter().filter_map(|(path, text)| {
            Some((path.strip_prefix("guide/")?.strip_suffix(".md")?, text))
        });
        let sections = pages.flat_map(|(name, text)| {
            markdown::anchors(text).into_iter().map(move |id| format!("{}#{id}", urls::guide(name)))
        });
        sections.collect()
    }

    pub fn has_notes(&self) -> bool {
        self.markdown.keys().any(|path| path != INDEX && !is_guide(path))
    }

    /// Each file's name in the site.
    fn names(&self) -> BTreeMap<&str, String> {
        let mut namer = Namer::default();
        let names = self.markdown.keys().chain(self.others.keys()).map(|path| {
            let (stem, extension) = path.rsplit_once('.').unwrap_or((path, ""));
            let label = paths::file_name(stem);
            let name = match path.strip_prefix("guide/") {
                Some(file) if GUIDE.get_file(file).is_some() => urls::guide(label),
                _ if path == INDEX => urls::OVERVIEW.to_owned(),
                _ if self.markdown.contains_key(path) => namer.name("page", label, path, "html"),
                _ => namer.name("file", label, path, &extension.to_lowercase()),
            };
            (path.as_str(), name)
        });
        names.collect()
    }
}

/// What Markdown may link to.
struct Targets<'t> {
    names: BTreeMap<&'t str, String>,
    anchors: BTreeMap<&'t str, Vec<String>>,
    tabs: &'t [&'t str],
}

impl Targets<'_> {
    /// The path under `content/` that a link in the file `from` means, and its address.
    fn resolve(&self, from: &str, Link { file, anchor }: Link) -> Option<(String, String)> {
        let folder = Path::new(from).parent().unwrap_or(Path::new(""));
        let target = match file {
            "" => from.to_owned(),
            _ => paths::with_slashes(&paths::normalize(&folder.join(file))),
        };
        let tab = self.tabs.iter().copied().find(|page| *page == target);
        let href =
            Href::new(&self.names[from], self.names.get(&*target).map(String::as_str).or(tab)?);
        let address = match anchor {
            None => href.to_string(),
            Some(anchor) => {
                let is_view = tab.is_some() && anchor.contains('=');
                let is_section =
                    SECTIONS.iter().any(|(page, ids)| tab == Some(page) && ids.contains(&anchor));
                let is_known = is_view
                    || is_section
                    || self.anchors.get(&*target)?.iter().any(|id| id == anchor);
                is_known.then(|| format!("{href}#{anchor}"))?
            }
        };
        Some((target, address))
    }
}

impl Content {
    /// `tabs` are the generated pages that Markdown may link to.
    pub fn render(site: &Site, files: &Files, tabs: &[&str]) -> Self {
        let mut content = Content::default();
        let texts = content.expand(site, files);
        let anchors = texts.iter().map(|(path, page)| (*path, markdown::anchors(&page.text)));
        let targets = Targets { names: files.names(), anchors: anchors.collect(), tabs };

        let mut articles = Vec::new();
        for (&path, expanded) in &texts {
            let page = &targets.names[path];
            let embeds = live::draw(&Page::new(site, page, urls::NOTES), &expanded.embeds);
            let rendered = markdown::render(&expanded.text, path == INDEX, &embeds, |link| {
                let (target, address) = targets.resolve(path, link)?;
                if let Some(disk) = files.others.get(&target) {
                    content.attachments.insert(targets.names[&*target].clone(), disk.clone());
                }
                Some(address)
            });
            let mistakes = rendered.mistakes.iter().take(limits::PROBLEMS_PER_INPUT);
            content.problems.extend(mistakes.map(|(offset, reason)| {
                problem(path, ProblemKind::Missing, Some(expanded.line_at(*offset)), reason)
            }));
            if path == INDEX {
                content.introduction = rendered.blocks;
                continue;
            }
            let is_about_rule = rules::names().any(|rule| urls::guide(rules::guide(rule)) == *page);
            let article = Article {
                page: page.clone(),
                title: rendered.title.unwrap_or_else(|| path.trim_end_matches(".md").to_owned()),
                summary: rendered.summary,
                words: format!("{path} {}", rendered.words),
                blocks: rendered.blocks,
                is_guide: is_guide(path),
            };
            articles.push(((rendered.order.unwrap_or(i64::MAX), is_about_rule), article));
        }
        let articles = articles.into_iter().sorted_by_key(|(order, _)| *order);
        content.articles = articles.map(|(_, article)| article).collect();
        content
    }

    /// A page with a mistake in its live data shows its expressions as written.
    fn expand<'f>(&mut self, site: &Site, files: &'f Files) -> BTreeMap<&'f str, Expanded> {
        let facts = LazyCell::new(|| Arc::new(Facts::of(site.report)));
        let texts = files.markdown.iter().map(|(path, text)| {
            let expanded = live::expand(text, || facts.clone()).unwrap_or_else(|(line, reason)| {
                self.problems.push(problem(path, ProblemKind::Damaged, Some(line), &reason));
                Expanded::unchanged(text)
            });
            (path.as_str(), expanded)
        });
        texts.collect()
    }
}
