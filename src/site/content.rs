//! The Markdown pages: the built-in guide, and the project's `content/`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use walkdir::WalkDir;

use super::html::Html;
use super::markdown::{self, Link};
use super::page::Href;
use super::urls::{self, Namer};
use crate::model::{Position, Problem, ProblemKind};
use crate::{paths, text};

static GUIDE: Dir = include_dir!("$CARGO_MANIFEST_DIR/content/guide");
/// Opens the overview.
const INDEX: &str = "index.md";
/// Files that a page may link to. Anything else could be a script, or a secret.
const ATTACHMENTS: [&str; 10] =
    ["png", "jpg", "jpeg", "gif", "svg", "webp", "avif", "pdf", "csv", "txt"];

pub struct Article {
    pub page: String,
    pub title: String,
    pub summary: String,
    pub blocks: Vec<Html>,
    pub is_guide: bool,
}

#[derive(Default)]
pub struct Content {
    pub introduction: Vec<Html>,
    pub articles: Vec<Article>,
    /// Files to copy, by their name in the site.
    pub attachments: BTreeMap<String, PathBuf>,
    pub problems: Vec<Problem>,
}

/// By path under `content/`.
#[derive(Default)]
struct Files {
    markdown: BTreeMap<String, String>,
    others: BTreeMap<String, PathBuf>,
}

fn problem(path: &str, line: Option<usize>, reason: String) -> Problem {
    let problem = Problem::new(format!("content/{path}").into(), ProblemKind::Missing, reason);
    Problem { at: line.map(|line| Position::Line(line as u64)), ..problem }
}

impl Content {
    /// `site_pages` are the generated pages that Markdown may link to.
    pub fn load(project: &Path, site_pages: &[&str]) -> Self {
        let mut content = Content::default();
        let files = content.gather(&project.join("content"));
        let mut namer = Namer::default();
        let mut pages = BTreeMap::new();
        for path in files.markdown.keys() {
            let stem = path.trim_end_matches(".md");
            let page = match stem
                .strip_prefix("guide/")
                .filter(|name| GUIDE.contains(format!("{name}.md")))
            {
                Some(name) => urls::guide(name),
                None if path == INDEX => "index.html".to_owned(),
                None => namer.name("page", paths::file_name(stem), path, "html"),
            };
            pages.insert(path.clone(), page);
        }
        for path in files.others.keys() {
            let (stem, extension) = path.rsplit_once('.').unwrap_or((path, ""));
            pages.insert(
                path.clone(),
                namer.name("file", paths::file_name(stem), path, &extension.to_lowercase()),
            );
        }
        let anchors: BTreeMap<_, _> =
            files.markdown.iter().map(|(path, text)| (path, markdown::anchors(text))).collect();

        for (path, text) in &files.markdown {
            let page = &pages[path];
            let rendered = markdown::render(text, path == INDEX, |Link { file, anchor }| {
                let folder = Path::new(path).parent().unwrap_or(Path::new(""));
                let target = if file.is_empty() {
                    path.clone()
                } else {
                    paths::with_slashes(&paths::normalize(&folder.join(file)))
                };
                let to = pages
                    .get(&target)
                    .map(String::as_str)
                    .or(site_pages.iter().copied().find(|page| *page == target))?;
                content
                    .attachments
                    .extend(files.others.get(&target).map(|disk| (to.to_owned(), disk.clone())));
                let href = Href::new(page, to);
                match anchor {
                    None => Some(href.to_string()),
                    Some(anchor) => anchors
                        .get(&target)?
                        .iter()
                        .any(|known| known == anchor)
                        .then(|| format!("{href}#{anchor}")),
                }
            });
            content.problems.extend(
                rendered
                    .mistakes
                    .into_iter()
                    .map(|(line, reason)| problem(path, Some(line), reason)),
            );
            if path == INDEX {
                content.introduction = rendered.blocks;
                continue;
            }
            content.articles.push(Article {
                page: page.clone(),
                title: rendered.title.unwrap_or_else(|| path.trim_end_matches(".md").to_owned()),
                summary: rendered.summary,
                blocks: rendered.blocks,
                is_guide: path.starts_with("guide/"),
            });
        }
        content
    }

    /// A page in the project's `content/guide/` replaces the built-in one of that name.
    fn gather(&mut self, folder: &Path) -> Files {
        let mut files = Files::default();
        for file in GUIDE.files() {
            files.markdown.insert(
                format!("guide/{}", file.path().display()),
                file.contents_utf8().unwrap_or("").to_owned(),
            );
        }
        // Links are not followed and hidden files not entered, so nothing private is published.
        let is_visible =
            |entry: &walkdir::DirEntry| !entry.file_name().as_encoded_bytes().starts_with(b".");
        let entries = WalkDir::new(folder).follow_root_links(false).sort_by_file_name().into_iter();
        for entry in entries
            .filter_entry(is_visible)
            .flatten()
            .filter(|entry| entry.depth() > 0 && entry.file_type().is_file())
        {
            let path = paths::relative(entry.path(), folder);
            let extension =
                entry.path().extension().unwrap_or_default().to_string_lossy().to_lowercase();
            if extension == "md" {
                match text::read_to_string(entry.path()) {
                    Ok(text) => drop(files.markdown.insert(path, text)),
                    Err(error) => self.problems.push(problem(
                        &path,
                        None,
                        format!("was left out: {error}; save it as UTF-8"),
                    )),
                }
            } else if ATTACHMENTS.contains(&extension.as_str()) {
                files.others.insert(path, entry.into_path());
            }
        }
        files
    }
}
