//! A source file as rows, and the parts that its page is split into.
//!
//! Parts depend on the text alone, so a link to a line is known before any page is rendered.

use std::fs::File;
use std::io::Read;
use std::ops::Range;

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;
use ustr::Ustr;

use super::highlight::{Code, Language, OpenBlock};
use super::urls::{self, Urls};
use crate::analyze::Report;
use crate::model::{Availability, Source};
use crate::support::{limits, text};

pub struct Listing {
    language: &'static Language,
    text: Vec<u8>,
    lines: Vec<Line>,
    /// Lines that records name and the text lacks: all of them, if the text is not shown.
    bare_lines: Vec<u32>,
    pub parts: Vec<Part>,
    /// Why a file that was found could not be read.
    pub error: Option<String>,
}

struct Line {
    shown: Range<u32>,
    is_cut: bool,
    open: OpenBlock,
}

pub struct Part {
    pub page: String,
    /// Indices of rows: the text's lines, then the bare lines.
    rows: Range<usize>,
}

pub fn load_all(report: &Report, urls: &Urls, with_text: bool) -> HashMap<Ustr, Listing> {
    let mut named: HashMap<Ustr, Vec<u32>> = HashMap::default();
    for place in report
        .routines
        .iter()
        .flat_map(|routine| routine.places())
        .chain(report.measured_places())
        .filter(|place| place.line > 0)
        .dedup()
    {
        named.entry(place.file).or_default().push(place.line);
    }
    let listings = report.sources.par_iter().map(|(path, source)| {
        let named = named.get(path).map_or(&[][..], Vec::as_slice);
        (*path, Listing::load(source, with_text, named, urls.source(*path).unwrap_or_default()))
    });
    listings.collect()
}

/// Each line, and an upper bound on its bytes as HTML.
fn measure(text: &[u8], language: &Language) -> (Vec<Line>, Vec<usize>) {
    const LINES_AT_ONCE: usize = 4096;
    let ends = memchr::memchr_iter(b'\n', text).map(|newline| newline + 1).chain([text.len()]);
    let spans: Vec<(usize, usize)> = [0].into_iter().chain(ends).dedup().tuple_windows().collect();
    let one = |&(start, end): &(usize, usize), open: &mut OpenBlock| {
        let whole = text[start..end].trim_ascii_end();
        let shown = &whole[..whole.len().min(limits::SOURCE_LINE_BYTES)];
        let line = Line {
            shown: start as u32..(start + shown.len()) as u32,
            is_cut: shown.len() < whole.len(),
            open: *open,
        };
        let (size, after) = language.measure(shown, *open);
        *open = if line.is_cut { language.measure(whole, *open).1 } else { after };
        (line, size, *open)
    };
    // Each run of lines is taken to start outside a comment. The few lines that did not are done again.
    let runs = spans
        .par_chunks(LINES_AT_ONCE)
        .flat_map_iter(|run| run.iter().scan(None, |open, span| Some(one(span, open))));
    let mut open = None;
    let settled = runs.collect::<Vec<_>>().into_iter().zip(&spans).map(|(guess, span)| {
        let (line, size, after) = if guess.0.open == open { guess } else { one(span, &mut open) };
        open = after;
        (line, size)
    });
    settled.unzip()
}

impl Listing {
    fn load(source: &Source, with_text: bool, named: &[u32], page: &str) -> Self {
        let mut text = Vec::new();
        let error = match &source.availability {
            Availability::Found(disk) if with_text => File::open(disk)
                .and_then(|file| {
                    text::decode(file).take(limits::SOURCE_BYTES).read_to_end(&mut text)
                })
                .err()
                .map(|error| error.to_string()),
            _ => None,
        };
        let language = Language::of(&source.path);
        let (lines, mut sizes) = measure(&text, language);
        let bare_lines = named
            .iter()
            .copied()
            .filter(|&line| line as usize > lines.len())
            .sorted_unstable()
            .dedup()
            .collect_vec();
        sizes.resize(lines.len() + bare_lines.len(), 0);
        let ranges =
            super::parts::split(sizes, limits::SOURCE_PAGE_LINES, limits::SOURCE_PAGE_TEXT_BYTES);
        let parts = ranges
            .into_iter()
            .enumerate()
            .map(|(index, rows)| Part { page: urls::part(page, index), rows });
        Listing { language, text, lines, bare_lines, parts: parts.collect(), error }
    }

    pub fn has_text(&self) -> bool {
        !self.lines.is_empty()
    }

    /// Whether records name lines past the end, as after an edit.
    pub fn is_outdated(&self) -> bool {
        self.has_text() && !self.bare_lines.is_empty()
    }

    /// The page that has a row for `line`, if any has.
    pub fn page_of(&self, line: u32) -> Option<&str> {
        let row = match (line as usize).checked_sub(1)? {
            row if row < self.lines.len() => row,
            _ => self.lines.len() + self.bare_lines.binary_search(&line).ok()?,
        };
        Some(&self.parts[self.parts.partition_point(|part| part.rows.end <= row)].page)
    }

    pub fn first_line(&self, part: &Part) -> u32 {
        self.lines_in(part).next().unwrap_or(1)
    }

    pub fn lines_in(&self, part: &Part) -> impl Iterator<Item = u32> + Clone {
        part.rows.clone().map(|row| {
            row.checked_sub(self.lines.len()).map_or(row as u32 + 1, |bare| self.bare_lines[bare])
        })
    }

    /// A line's text, and whether its end is left out. `None` for a bare line.
    pub fn code<'c>(&'c self, line: u32, columns: &'c [u32]) -> Option<(Code<'c>, bool)> {
        let Line { shown, is_cut, open } = self.lines.get((line as usize).checked_sub(1)?)?;
        let line = &self.text[shown.start as usize..shown.end as usize];
        Some((Code { language: self.language, line, open: *open, columns }, *is_cut))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comment_stays_open_across_the_runs_that_threads_take() {
        let text = ["/*\n", &"if\n".repeat(10_000), "*/\nif"].concat();
        let (lines, _) = measure(text.as_bytes(), Language::of("a.c"));
        assert_eq!(lines.iter().positions(|line| line.open.is_none()).collect_vec(), [0, 10_002]);
    }
}
