//! Cleans a page's Markdown events, so that raw HTML becomes text and no link is dead.

use percent_encoding::percent_decode_str;
use pulldown_cmark::{CowStr, Event, HeadingLevel, Tag, TagEnd};

use super::Link;

pub struct Cleaner<'r, R> {
    is_embedded: bool,
    resolve: &'r mut R,
    /// What closes each open link or image; `None` where it became text.
    ends: Vec<Option<TagEnd>>,
    /// Links that lead nowhere, with their offsets.
    pub dead: Vec<(usize, String)>,
}

impl<'r, R: FnMut(Link) -> Option<String>> Cleaner<'r, R> {
    pub fn new(is_embedded: bool, resolve: &'r mut R) -> Self {
        Cleaner { is_embedded, resolve, ends: Vec::new(), dead: Vec::new() }
    }

    pub fn clean<'t>(&mut self, event: Event<'t>, offset: usize) -> Option<Event<'t>> {
        let lower = |level: HeadingLevel| {
            HeadingLevel::try_from(level as usize + usize::from(self.is_embedded)).unwrap_or(level)
        };
        Some(match event {
            Event::InlineHtml(comment) if comment.starts_with("<!--") => return None,
            Event::Html(markup) | Event::InlineHtml(markup) => Event::Text(markup),
            Event::Start(Tag::HtmlBlock) => Event::Start(Tag::Paragraph),
            Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::Paragraph),
            Event::Start(Tag::Heading { level, id, classes, attrs }) => {
                Event::Start(Tag::Heading { level: lower(level), id, classes, attrs })
            }
            Event::End(TagEnd::Heading(level)) => Event::End(TagEnd::Heading(lower(level))),
            Event::Start(tag @ (Tag::Link { .. } | Tag::Image { .. })) => {
                let tag = self.link(tag, offset);
                self.ends.push(tag.as_ref().map(Tag::to_end));
                Event::Start(tag?)
            }
            Event::End(TagEnd::Link | TagEnd::Image) => Event::End(self.ends.pop()??),
            event => event,
        })
    }

    fn link<'t>(&mut self, mut tag: Tag<'t>, offset: usize) -> Option<Tag<'t>> {
        let (Tag::Link { link_type, dest_url, title, id }
        | Tag::Image { link_type, dest_url, title, id }) = &mut tag
        else {
            return None;
        };
        let is_outside =
            ["https://", "http://", "mailto:"].iter().any(|scheme| dest_url.starts_with(scheme));
        if is_outside || *link_type == pulldown_cmark::LinkType::Email {
            // An image from the web becomes a link, since pages load nothing from the network.
            return Some(Tag::Link {
                link_type: *link_type,
                dest_url: dest_url.clone(),
                title: title.clone(),
                id: id.clone(),
            });
        }
        let written = percent_decode_str(dest_url).decode_utf8_lossy().into_owned();
        let (file, anchor) = written
            .split_once('#')
            .map_or((written.as_str(), None), |(file, anchor)| (file, Some(anchor)));
        let Some(address) = (self.resolve)(Link { file, anchor }) else {
            self.dead.push((offset, written));
            return None;
        };
        *dest_url = CowStr::from(address);
        Some(tag)
    }
}
