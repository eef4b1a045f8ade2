//! Live data: the `{{ … }}` and `{% … %}` of a Markdown page, evaluated before it is parsed.
//!
//! Only the page is a template. An expression's result is escaped or, if it is markup, replaced by
//! a numbered mark until the Markdown has been rendered.

mod embeds;
mod facts;
mod functions;

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use minijinja::{AutoEscape, Environment, Error, ErrorKind, OutputSpanKind, UndefinedBehavior};

pub use embeds::{Embed, draw};
pub use facts::Facts;

use super::{markdown, theme};
use crate::support::limits;

/// Stands for a `{` that opens no expression. It has the same length, so offsets hold.
const INERT_BRACE: &str = "\u{1}";

/// Markdown with its expressions evaluated.
pub struct Expanded {
    pub text: String,
    pub embeds: Vec<Embed>,
    /// For each stretch of `text`: its offset, its line in the file, and whether it was copied from
    /// the file (true) or produced by an expression.
    origins: Vec<(usize, usize, bool)>,
}

impl Expanded {
    pub fn unchanged(source: &str) -> Self {
        Expanded { text: source.to_owned(), embeds: Vec::new(), origins: vec![(0, 1, true)] }
    }

    /// The line of the file that gave this byte of `text`.
    pub fn line_at(&self, offset: usize) -> usize {
        match self.origins.iter().rfind(|(start, ..)| *start <= offset) {
            Some(&(start, line, true)) => line + self.text[start..offset].matches('\n').count(),
            Some(&(_, line, false)) => line,
            None => 1,
        }
    }
}

/// `facts` is called only for a page that has an expression. An error is a line and its mistake.
pub fn expand(
    source: &str,
    facts: impl FnOnce() -> Arc<Facts>,
) -> Result<Expanded, (usize, String)> {
    let is_live = |text: &str| text.contains("{{") || text.contains("{%");
    let template = is_live(source).then(|| protect(source, &markdown::verbatim(source)));
    let Some(template) = template.filter(|template| is_live(template)) else {
        return Ok(Expanded::unchanged(source));
    };
    if template.len() > limits::TEMPLATE_BYTES {
        let line = template.lines().position(is_live).unwrap_or(0) + 1;
        return Err((line, "a page with live data may hold 64 kB; split it".to_owned()));
    }
    if let Some(line) = theme::line_of_long_expression(&template) {
        return Err((line, theme::LONG_EXPRESSION.to_owned()));
    }
    let template = without_gaps_in_tables(&template);
    let embeds = Arc::new(Mutex::default());
    let mut environment = environment();
    functions::add(&mut environment, facts(), embeds.clone());
    let rendered =
        environment.template_from_str(&template).and_then(|page| page.render_with_spans(()));
    let (text, spans) = rendered.map_err(|error| (error.line().unwrap_or(1), explain(&error)))?;
    let origins = spans.iter().map(|span| {
        (span.output_range().start, span.line(), span.kind() != OutputSpanKind::Expression)
    });
    let embeds = std::mem::take(&mut *embeds.lock().unwrap_or_else(PoisonError::into_inner));
    Ok(Expanded { text: text.replace(INERT_BRACE, "{"), embeds, origins: origins.collect() })
}

/// Hides the braces that start no expression: those in code (`{{1, 2}}` is valid C++), in `\{`, and
/// in a heading's `{#name}`.
fn protect(source: &str, verbatim: &[Range<usize>]) -> String {
    let mut template = source.to_owned();
    for (at, _) in source.match_indices('{') {
        let around = verbatim.get(verbatim.partition_point(|range| range.end <= at));
        if around.is_some_and(|range| range.contains(&at))
            || source[..at].ends_with('\\')
            || source[at..].starts_with("{#")
        {
            template.replace_range(at..=at, INERT_BRACE);
        }
    }
    template
}

/// A tag on a line of its own would leave an empty line, which ends a table. Its line break moves
/// inside the tag, so that the lines keep their numbers.
fn without_gaps_in_tables(template: &str) -> String {
    let is_row = |line: &str| line.trim_start().starts_with('|');
    let is_tag = |line: &str| line.trim().starts_with("{%") && line.trim().ends_with("%}");
    let (mut closed, mut is_in_table) = (String::with_capacity(template.len()), false);
    let mut lines = template.split_inclusive('\n').peekable();
    while let Some(line) = lines.next() {
        is_in_table = is_row(line) || is_in_table && is_tag(line);
        let goes_on = lines.peek().is_some_and(|next| is_row(next) || is_tag(next));
        match line.trim().strip_suffix("%}").filter(|tag| !tag.ends_with(['-', '+'])) {
            Some(tag) if is_in_table && is_tag(line) && goes_on => closed.extend([tag, "\n%}"]),
            _ => closed.push_str(line),
        }
    }
    closed
}

fn environment<'s>() -> Environment<'s> {
    let mut environment = Environment::new();
    environment.set_fuel(Some(limits::LIVE_STEPS));
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    // With any escaping on, what a macro gives counts as safe and is not escaped twice.
    environment.set_auto_escape_callback(|_| AutoEscape::Html);
    environment.set_formatter(|out, _, value| {
        Ok(match value.as_str() {
            Some(markdown) if value.is_safe() => out.write_str(markdown),

            _ => out.write_str(&escape(&value.to_string())),
        }?)
    });
    environment
}

/// Escapes text so that Markdown shows it literally.
fn escape(text: &str) -> String {
    let mut markdown = String::with_capacity(text.len());
    for character in text.chars() {
        markdown.extend(character.is_ascii_punctuation().then_some('\\'));
        markdown.push(if character.is_control() { ' ' } else { character });
    }
    markdown
}

fn explain(error: &Error) -> String {
    let way_out = match error.kind() {
        ErrorKind::InvalidOperation => "",
        ErrorKind::OutOfFuel => "; shorten its loops, or split the page",
        ErrorKind::SyntaxError => "; correct it, or write \\{ for a plain brace",
        _ => {
            "; the functions are metric(ROUTINE, NAME), value(ROUTINE, NAME), link(ROUTINE), \
             flame(ROUTINE), findings() and count_findings(), with names in quotes"
        }
    };
    theme::fault(error) + way_out
}
