//! A page being rendered: makes links from where it lies, and writes it.

use std::borrow::Cow;

use anyhow::Result;
use minijinja::{Value, context};

use ustr::Ustr;

use super::fragments::{Inline, PlaceText, Tabs};
use super::href::Href;
use super::html::Html;
use super::{Site, urls};
use crate::model::{Identity, Phrase, Place, Routine, RoutineId, Scope, Span, Subject, Width};
use crate::support::{limits, paths, text};

/// Bounds a sentence that lists what the input lists.
const SPANS: usize = 120;

#[derive(Clone, Copy)]
pub struct Page<'s> {
    pub site: &'s Site<'s>,
    /// From the site's root. A page that makes links is at most one folder deep.
    pub path: &'s str,
    /// The page of the tab that is lit.
    pub tab: &'s str,
    /// Places in this file are written without its name.
    pub file: Option<Ustr>,
}

pub fn clip_name(name: &str) -> Cow<'_, str> {
    text::clip(name, limits::NAME_CHARS)
}

impl<'s> Page<'s> {
    pub fn new(site: &'s Site<'s>, path: &'s str, tab: &'s str) -> Self {
        Page { site, path, tab, file: None }
    }

    pub fn write(&self, layout: &str, context: Value) -> Result<()> {
        let root = "../".repeat(self.path.matches('/').count());
        let tab_links = Html::of(&Tabs { tabs: &self.site.tabs, root: &root, current: self.tab });
        let context = context! { root, path => self.path, tab => self.tab, tab_links, ..context };
        self.site.output.write(self.path, self.site.theme.render(layout, context)?)
    }

    pub fn href<'t>(&self, to: &'t str) -> Href<'t> {
        Href::new(self.path, to)
    }

    pub fn place_href(&self, place: Place) -> Option<Href<'s>> {
        let page = self.site.listings.get(&place.file)?.page_of(place.line)?;
        Some(Href::to_line(self.path, page, place.line))
    }

    /// The routine's page, or else its line.
    pub fn routine_href(&self, id: RoutineId) -> Option<Href<'s>> {
        let page = self.site.urls.routine(id).map(|page| match self.site.urls.row(id) {
            Some(row) => Href::to_row(self.path, page, row),
            None => self.href(page),
        });
        page.or_else(|| self.place_href(self.site.report.routine(id).place?))
    }

    /// `None` if the routine's page has no machine code for that.
    pub fn code_href(&self, id: RoutineId, built_loop: Option<usize>) -> Option<Href<'s>> {
        let Site { report, urls, with_source, .. } = self.site;
        let functions = match built_loop {
            Some(index) => report.built.parts_of(index).into_iter().map(|part| part.0).collect(),
            None => report.built.functions_of(id).to_vec(),
        };
        let has_text = functions.into_iter().any(|index| report.built.functions[index].has_text());
        let has_section =
            has_text && *with_source && report.costs().is_some() && urls.row(id).is_none();
        Some(Href::to_code(self.path, urls.routine(id).filter(|_| has_section)?, built_loop))
    }

    /// A built loop's place, which links to its machine code if it has any, and else to its source.
    pub fn built_loop(&self, index: usize) -> Inline<'s> {
        let built = &self.site.report.built.loops[index];
        let has_run = self.site.report.costs().and_then(|it| it.of_built_loop(index)) > Some(0.0);
        match self.place(Place { column: 0, ..built.place }) {
            Inline::Place(text, source) if has_run => {
                Inline::Place(text, self.code_href(built.routine, Some(index)).or(source))
            }
            place => place,
        }
    }

    /// Opens a routine's page on its own target or run, and on the chart of this weight.
    pub fn view_href(&self, id: RoutineId, weight: Option<Width>) -> Option<Href<'s>> {
        let routine = self.site.report.routine(id);
        let is_of_one_run = routine.julia().is_some() && routine.copy.is_some();
        let Some(page) =
            self.site.urls.routine(id).filter(|_| routine.is_on_gpu() || is_of_one_run)
        else {
            return self.routine_href(id);
        };
        let variant = routine.variant();
        let weight = weight.map(|width| ("weight", width.words().0));
        let view: Vec<_> = [("target", variant.as_str())].into_iter().chain(weight).collect();
        Some(self.href(Ustr::from(&urls::with_view(page, &view)).as_str()))
    }

    pub fn identity_href(&self, identity: Identity, near: Option<&Routine>) -> Option<Href<'s>> {
        self.routine_href(self.site.report.find(identity, near)?)
    }

    pub fn subject_href(&self, subject: Subject, near: Option<&Routine>) -> Option<Href<'s>> {
        match subject {
            Subject::Routine(identity) => self.identity_href(identity, near),
            Subject::File(path) => self.site.urls.source(path).map(|page| self.href(page)),
            Subject::Label(_) => None,
        }
    }

    pub fn routine(&self, id: RoutineId) -> Inline<'s> {
        let name = self.site.report.names.of_routine(self.site.report.routine(id).identity);
        Inline::Code(clip_name(name.as_str()), self.view_href(id, None))
    }

    pub fn scope(&self, scope: Scope) -> Inline<'s> {
        let label = self.site.report.label_of(scope);
        Inline::Text(clip_name(label.as_str()), Some(self.href(self.site.urls.scope(scope))))
    }

    pub fn subject(&self, subject: Subject, near: Option<&Routine>) -> Inline<'s> {
        Inline::Code(
            clip_name(self.site.report.names.of_subject(subject)),
            self.subject_href(subject, near),
        )
    }

    /// `a.c:12:3`, or `12:3` in the page's own file.
    pub fn place(&self, place: Place) -> Inline<'s> {
        let Place { file, line, column } = place;
        let file = (self.file != Some(file)).then(|| clip_name(paths::file_name(file.as_str())));
        Inline::Place(PlaceText { file, line, column }, self.place_href(place))
    }

    /// `src/a.c:12`, or the file alone if the line is not known.
    pub fn location(&self, place: Place) -> Inline<'s> {
        let file = clip_name(place.file.as_str());
        match place.line {
            0 => Inline::Text(file, self.subject_href(Subject::File(place.file), None)),
            line => Inline::Place(
                PlaceText { file: Some(file), line, column: 0 },
                self.place_href(place),
            ),
        }
    }

    pub fn phrase(&self, phrase: &Phrase, near: Option<&Routine>) -> Html {
        let spans = phrase.0.iter().take(SPANS).map(|span| match span {
            Span::Words(words) => Inline::Text(text::clip(words, limits::NAME_CHARS), None),
            Span::Quote(words) => Inline::Quote(text::clip(words, 3 * limits::NAME_CHARS)),
            Span::Code(code) => Inline::Code(clip_name(code), None),
            Span::Routine { name, identity } => {
                // A link to the page that the reader is on would only lose their place.
                let href = self.identity_href(*identity, near);
                Inline::Code(clip_name(name), href.filter(|href| !href.is_top_of(self.path)))
            }
            Span::Place(place) => self.place(*place),
        });
        let cut = (phrase.0.len() > SPANS).then(|| Inline::words("…"));
        Html::of_each(spans.chain(cut))
    }
}
