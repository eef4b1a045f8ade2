//! Markdown to HTML that keeps the site's promises: no script, no dead link, no network.

use std::ops::Range;

use foldhash::HashMap;
use percent_encoding::percent_decode_str;
use pulldown_cmark::{CowStr, Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use serde::Deserialize;

use super::html::Html;
use crate::{limits, yaml};

const OPTIONS: Options = Options::ENABLE_TABLES
    .union(Options::ENABLE_STRIKETHROUGH)
    .union(Options::ENABLE_YAML_STYLE_METADATA_BLOCKS);

/// A relative link as written, without percent escapes.
pub struct Link<'l> {
    pub file: &'l str,
    pub anchor: Option<&'l str>,
}

#[derive(Default)]
pub struct Rendered {
    /// From the front matter, or else the heading that opens the page.
    pub title: Option<String>,
    /// The first paragraph's text.
    pub summary: String,
    /// The top-level blocks, between which a long page can be split.
    pub blocks: Vec<Html>,
    /// Lines, and what is wrong there.
    pub mistakes: Vec<(usize, String)>,
}

#[derive(Default, Deserialize)]
struct FrontMatter {
    title: Option<String>,
}

type Block<'t> = Vec<(Event<'t>, Range<usize>)>;

/// The top-level blocks, with an id on each heading.
fn parse(text: &str) -> Vec<Block<'_>> {
    let mut blocks: Vec<Block> = Vec::new();
    let mut depth = 0;
    for (event, range) in Parser::new_ext(text, OPTIONS).into_offset_iter() {
        if depth == 0 {
            blocks.push(Vec::new());
        }
        depth +=
            i32::from(matches!(event, Event::Start(_))) - i32::from(matches!(event, Event::End(_)));
        if let Some(block) = blocks.last_mut() {
            block.push((event, range));
        }
    }
    let mut used: HashMap<String, usize> = HashMap::default();
    for block in &mut blocks {
        let words = plain_text(block).to_lowercase();
        if let Event::Start(Tag::Heading { id, .. }) = &mut block[0].0 {
            // As on GitHub, so that links work in both places.
            let name = words
                .replace(' ', "-")
                .replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "");
            let repeats = used.entry(name.clone()).and_modify(|count| *count += 1).or_default();
            *id = Some(
                if *repeats == 0 && !name.is_empty() { name } else { format!("{name}-{repeats}") }
                    .into(),
            );
        }
    }
    blocks
}

fn plain_text(block: &Block) -> String {
    let words = block.iter().filter_map(|(event, _)| match event {
        Event::Text(text) | Event::Code(text) => Some(text.as_ref()),
        Event::SoftBreak => Some(" "),
        _ => None,
    });
    words.collect()
}

/// The ids that a link may name. A page that may be split has none, as they could move.
pub fn anchors(text: &str) -> Vec<String> {
    let blocks = if text.len() > limits::PAGE_BYTES / 16 { Vec::new() } else { parse(text) };
    let ids = blocks.into_iter().filter_map(|block| match &block[0].0 {
        Event::Start(Tag::Heading { id, .. }) => id.as_deref().map(str::to_owned),
        _ => None,
    });
    ids.collect()
}

/// `resolve` gives the address of a relative link, if its target exists. A page that
/// `is_embedded` in another has its headings one level down.
pub fn render(
    text: &str,
    is_embedded: bool,
    mut resolve: impl FnMut(Link) -> Option<String>,
) -> Rendered {
    let mut rendered = Rendered::default();
    let line_at = |offset: usize| text[..offset].matches('\n').count() + 1;
    for block in parse(text) {
        let start = block[0].1.start;
        match &block[0].0 {
            Event::Start(Tag::MetadataBlock(_)) => {
                match yaml::parse::<Option<FrontMatter>>(&plain_text(&block)) {
                    Ok(front) => rendered.title = front.and_then(|front| front.title),
                    Err(error) => rendered.mistakes.push((
                        line_at(start),
                        format!("the front matter is not valid YAML: {error}"),
                    )),
                }
                continue;
            }
            Event::Start(Tag::HtmlBlock)
                if text[start..].starts_with("<!--")
                    && text[block[0].1.clone()].trim_end().ends_with("-->") =>
            {
                continue;
            }
            Event::Start(Tag::Heading { level: HeadingLevel::H1, .. })
                if rendered.blocks.is_empty() =>
            {
                rendered.title.get_or_insert_with(|| plain_text(&block));
            }
            Event::Start(Tag::Paragraph) if rendered.summary.is_empty() => {
                rendered.summary = plain_text(&block)
            }
            _ => {}
        }
        if rendered.blocks.is_empty()
            && !is_embedded
            && !matches!(block[0].0, Event::Start(Tag::Heading { level: HeadingLevel::H1, .. }))
        {
            rendered.blocks.extend(
                rendered
                    .title
                    .as_deref()
                    .map(|title| Html::trusted(format!("<h1>{}</h1>", Html::text(title)))),
            );
        }
        let mut cleaner =
            Cleaner { is_embedded, resolve: &mut resolve, ends: Vec::new(), dead: Vec::new() };
        let mut html = String::new();
        pulldown_cmark::html::push_html(
            &mut html,
            block.into_iter().filter_map(|(event, range)| cleaner.clean(event, range.start)),
        );
        for (offset, target) in cleaner.dead {
            rendered.mistakes.push((
                line_at(offset),
                format!("the link to {target} leads nowhere, and is shown as text; correct it"),
            ));
        }
        match html.len() < limits::PAGE_BYTES {
            true => rendered.blocks.push(Html::trusted(html)),
            false => rendered.mistakes.push((
                line_at(start),
                "a block too large for one page was left out; split it".to_owned(),
            )),
        }
    }
    rendered
}

struct Cleaner<'r, R> {
    is_embedded: bool,
    resolve: &'r mut R,
    /// What closes each open link or image; `None` where it became text.
    ends: Vec<Option<TagEnd>>,
    dead: Vec<(usize, String)>,
}

impl<R: FnMut(Link) -> Option<String>> Cleaner<'_, R> {
    fn clean<'t>(&mut self, event: Event<'t>, offset: usize) -> Option<Event<'t>> {
        let lower = |level: HeadingLevel| {
            HeadingLevel::try_from(level as usize + usize::from(self.is_embedded)).unwrap_or(level)
        };
        Some(match event {
            Event::InlineHtml(comment) if comment.starts_with("<!--") => return None,
            Event::Html(markup) | Event::InlineHtml(markup) => Event::Text(markup),
            Event::Start(Tag::HtmlBlock) => Event::Start(Tag::Paragraph),
            Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::Paragraph),
            // Alignment would be written as a `style` attribute.
            Event::Start(Tag::Table(_)) => Event::Start(Tag::Table(Vec::new())),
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
