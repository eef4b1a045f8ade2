//! Markdown to HTML that keeps the site's promises: no script, no dead link, no network.

mod cleaner;
pub mod marks;

use std::ops::Range;

use foldhash::HashMap;
use itertools::Itertools;
use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use serde::Deserialize;

use super::html::Html;

use super::page::clip_name;
use crate::support::{limits, yaml};
use cleaner::Cleaner;
use marks::{Drawn, Piece};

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
    /// From the front matter, or else the first paragraph's text.
    pub summary: String,
    pub order: Option<i64>,
    /// All its text.
    pub words: String,
    /// The top-level blocks, between which a long page can be split.
    pub blocks: Vec<Html>,
    /// Offsets in the text, and what is wrong there.
    pub mistakes: Vec<(usize, String)>,
}

#[derive(Default, Deserialize)]
#[serde(expecting = "lines such as `title: Notes`")]
struct FrontMatter {
    title: Option<String>,
    description: Option<String>,
    order: Option<i64>,
}

/// Each key that is nearly one of ours, by its offset. Other tools' keys, such as `date`, are fine.
fn misspelt_keys(front_matter: &str) -> impl Iterator<Item = (usize, String)> {
    const KEYS: [&str; 3] = ["title", "description", "order"];
    let mut end = 0;
    front_matter.split_inclusive('\n').filter_map(move |line| {
        let start = end;
        end += line.len();
        let (written, _) = line.split_once(':').filter(|_| !line.starts_with([' ', '#']))?;
        let written = written.trim_end();
        let is_near = |ours: &&str| strsim::damerau_levenshtein(ours, &written.to_lowercase()) <= 1;
        let meant = KEYS.into_iter().find(is_near).filter(|meant| *meant != written)?;
        Some((start, format!("`{written}` is ignored; did you mean `{meant}`?")))
    })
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
        let words = plain_text(block);
        if let Event::Start(Tag::Heading { id, .. }) = &mut block[0].0 {
            let name = heading_id(&words);
            let repeats = used.entry(name.clone()).and_modify(|count| *count += 1).or_default();
            *id = Some(
                if *repeats == 0 && !name.is_empty() { name } else { format!("{name}-{repeats}") }
                    .into(),
            );
        }
    }
    blocks
}

/// As on GitHub, so that links work in both places.
pub fn heading_id(words: &str) -> String {
    let is_dropped = |letter: char| !letter.is_alphanumeric() && !"-_".contains(letter);
    words.to_lowercase().replace(' ', "-").replace(is_dropped, "")
}

fn plain_text(block: &Block) -> String {
    let words = block.iter().filter_map(|(event, _)| match event {
        Event::Text(text) | Event::Code(text) => Some(text.as_ref()),
        Event::SoftBreak | Event::HardBreak => Some(" "),
        Event::End(TagEnd::Item | TagEnd::TableCell) => Some(" "),
        _ => None,
    });
    words.collect()
}

/// Where the text is meant as written: code, comments and the front matter. In order.
pub fn verbatim(text: &str) -> Vec<Range<usize>> {
    let events = Parser::new_ext(text, OPTIONS).into_offset_iter();
    let ranges = events.filter(|(event, range)| match event {
        Event::Code(_) | Event::Start(Tag::CodeBlock(_) | Tag::MetadataBlock(_)) => true,
        Event::InlineHtml(_) | Event::Start(Tag::HtmlBlock) => is_comment(&text[range.clone()]),
        _ => false,
    });
    ranges.map(|(_, range)| range).collect()
}

fn is_comment(html: &str) -> bool {
    html.starts_with("<!--") && html.trim_end().ends_with("-->")
}

/// The heading ids that links may name. A page long enough to be split offers none, since its
/// headings could move to another page.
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
    embeds: &[Drawn],
    mut resolve: impl FnMut(Link) -> Option<String>,
) -> Rendered {
    let mut rendered = Rendered::default();
    let mut room = Some(limits::LIVE_BYTES);
    for block in parse(text) {
        let (first, range) = block[0].clone();
        let words = plain_text(&block);
        if matches!(first, Event::Start(Tag::MetadataBlock(_))) {
            rendered.read_front_matter(&words, &text[range.clone()], range.start);
            continue;
        }
        if matches!(first, Event::Start(Tag::HtmlBlock)) && is_comment(&text[range.clone()]) {
            continue;
        }
        rendered.describe(&first, &words, embeds, is_embedded);

        let mut cleaner = Cleaner::new(is_embedded, &mut resolve);
        let events =
            block.into_iter().filter_map(|(event, range)| cleaner.clean(event, range.start));
        let html = to_html(&events.collect_vec(), embeds, &mut room);
        rendered.mistakes.extend(cleaner.dead.into_iter().map(|(offset, target)| {
            (
                offset,
                format!("the link to {target} leads nowhere, and is shown as text; correct it"),
            )
        }));
        let mut mistake = |reason: &str| rendered.mistakes.push((range.start, reason.to_owned()));
        match room {
            None => {
                mistake("there is too much live data, so the page ends here; split it");
                break;
            }
            _ if html.len() < limits::PAGE_BYTES => rendered.blocks.push(Html::trusted(html)),
            _ => mistake("a block too large for one page was left out; split it"),
        }
    }
    rendered
}

impl Rendered {
    /// `block` is the YAML with its `---` lines, and `start` is its offset in the text.
    fn read_front_matter(&mut self, yaml: &str, block: &str, start: usize) {
        if let Some(offset) = ["{{", "{%"].iter().filter_map(|opening| block.find(opening)).min() {
            let reason = "an expression in the front matter is not evaluated; put it in the page's heading or first paragraph";
            self.mistakes.push((start + offset, reason.to_owned()));
        }
        self.mistakes.extend(misspelt_keys(block).map(|(at, reason)| (start + at, reason)));
        match yaml::parse::<Option<FrontMatter>>(yaml).map(Option::unwrap_or_default) {
            Ok(FrontMatter { title, description, order }) => {
                (self.title, self.summary, self.order) =
                    (title, description.unwrap_or_default(), order);
            }
            Err(error) => {
                // The parser counts lines from the one after the opening `---`.
                let (fault, place) = error.split_once(" at line ").unwrap_or((&error, ""));
                let line = place.split(' ').next().and_then(|line| line.parse().ok()).unwrap_or(0);
                let offset: usize = block.split_inclusive('\n').take(line).map(str::len).sum();
                let reason = format!("the front matter was left out: {fault}; correct its YAML");
                self.mistakes.push((start + offset, reason));
            }
        }
    }

    /// Takes the title and summary from a block that starts with `first`.
    fn describe(&mut self, first: &Event, words: &str, embeds: &[Drawn], is_embedded: bool) {
        let words = marks::pieces(words, embeds).map(|piece| match piece {
            Piece::Text(text) => text,
            Piece::Embed(embed) => embed.words.as_deref().unwrap_or(""),
        });
        let words: String = words.collect();
        self.words.extend([&words, " "]);
        let is_title = matches!(first, Event::Start(Tag::Heading { level: HeadingLevel::H1, .. }));
        if self.blocks.is_empty() && is_title {
            self.title.get_or_insert(words);
            return;
        }
        if let Some(title) =
            self.title.as_deref().filter(|_| self.blocks.is_empty() && !is_embedded)
        {
            self.blocks.push(Html::trusted(format!("<h1>{}</h1>", Html::text(&clip_name(title)))));
        }
        if self.summary.is_empty() && matches!(first, Event::Start(Tag::Paragraph)) {
            self.summary = words;
        }
    }
}

/// One block, with its embeds in place of their marks. `room` becomes `None` when they fill it.
fn to_html(events: &[Event], embeds: &[Drawn], room: &mut Option<usize>) -> String {
    let mut filled = Vec::with_capacity(events.len());
    let mut holds_block = false;
    for event in events {
        let Event::Text(text) = event else {
            filled.push(event.clone());
            continue;
        };
        filled.extend(marks::pieces(text, embeds).filter_map(|piece| match piece {
            Piece::Text(text) => Some(Event::Text(text.into())),
            Piece::Embed(Drawn { html, words }) => {
                holds_block |= words.is_none();
                *room = room.and_then(|room| room.checked_sub(html.len()));
                room.map(|_| Event::InlineHtml(html.as_str().into()))
            }
        }));
    }
    let is_paragraph = |event: &Event| {
        matches!(event, Event::Start(Tag::Paragraph) | Event::End(TagEnd::Paragraph))
    };
    filled.retain(|event| !(holds_block && is_paragraph(event)));
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, filled.into_iter());
    if events.iter().any(|event| matches!(event, Event::Start(Tag::Table(_)))) {
        // A strict content policy blocks `style`. Text cannot match these, as its `<` is escaped.
        html = html
            .replace("<th style=\"text-align: ", "<th class=\"")
            .replace("<td style=\"text-align: ", "<td class=\"")
            .replace("<table>", "<div class=\"scroll\"><table>")
            .replace("</table>", "</table></div>");
    }
    html
}
