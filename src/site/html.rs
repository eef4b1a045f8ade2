//! The one place where text becomes HTML. Both template engines escape through it.

use std::fmt::{self, Write};

use askama::Template;

/// Markup that a template or this module made. Anything else is escaped where it is used.
#[derive(Clone, Default)]
pub struct Html(String);

impl Html {
    pub fn text(text: &str) -> Self {
        let mut html = String::with_capacity(text.len());
        _ = escape(&mut html, text);
        Html(html)
    }

    pub fn of(fragment: &impl Template) -> Self {
        // Fragments only write to a string, which cannot fail.
        Html(fragment.render().unwrap_or_default())
    }

    /// For the output of a library that escapes by itself.
    pub fn trusted(markup: String) -> Self {
        Html(markup)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<'h> FromIterator<&'h Html> for Html {
    fn from_iter<I: IntoIterator<Item = &'h Html>>(parts: I) -> Self {
        Html(parts.into_iter().map(|part| part.0.as_str()).collect())
    }
}

impl fmt::Display for Html {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl askama::filters::HtmlSafe for Html {}

impl From<Html> for minijinja::Value {
    fn from(html: Html) -> Self {
        minijinja::Value::from_safe_string(html.0)
    }
}

/// Safe between tags and in double-quoted attributes. A control character becomes its picture.
pub fn escape(mut out: impl Write, text: &str) -> fmt::Result {
    let mut written = 0;
    for (at, byte) in text.bytes().enumerate() {
        let entity = match byte {
            b'<' => Some("&lt;"),
            b'>' => Some("&gt;"),
            b'&' => Some("&amp;"),
            b'"' => Some("&quot;"),
            b'\t' | b'\n' | b' '.. => continue,
            _ => None,
        };
        out.write_str(&text[written..at])?;
        match entity {
            Some(entity) => out.write_str(entity)?,
            None => out.write_char(char::from_u32(0x2400 + u32::from(byte)).unwrap_or('?'))?,
        }
        written = at + 1;
    }
    out.write_str(&text[written..])
}

#[derive(Clone, Copy)]
pub struct Escaper;

impl askama::filters::Escaper for Escaper {
    fn write_escaped_str<W: Write>(&self, out: W, text: &str) -> fmt::Result {
        escape(out, text)
    }
}
