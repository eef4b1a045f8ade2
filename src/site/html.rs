//! The one place where text becomes HTML. Both template engines escape through it.

use std::cell::Cell;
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
        Html::of_each([fragment])
    }

    /// The fragments, one after the other.
    pub fn of_each(fragments: impl IntoIterator<Item: Template>) -> Self {
        // Growing a new string for each of a million rows costs more than copying out of this one.
        thread_local!(static BUFFER: Cell<String> = const { Cell::new(String::new()) });
        let mut buffer = BUFFER.take();
        buffer.clear();
        // Writing to a string cannot fail.
        fragments.into_iter().for_each(|fragment| _ = fragment.render_into(&mut buffer));
        let html = Html(buffer.as_str().to_owned());
        BUFFER.set(buffer);
        html
    }

    pub fn push(&mut self, more: &Html) {
        self.0.push_str(&more.0);
    }

    pub fn push_text(&mut self, text: &str) {
        _ = escape(&mut self.0, text);
    }

    pub fn push_fragment(&mut self, fragment: &impl Template) {
        _ = fragment.render_into(&mut self.0);
    }

    /// For the output of a library that escapes by itself.
    pub fn trusted(markup: String) -> Self {
        Html(markup)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Points links such as `#L12` at `page`, for markup that is moved to another page. Escaped text
    /// has no `"`, so only real links match.
    pub fn with_anchors_on(&self, page: &impl fmt::Display) -> Self {
        Html(self.0.replace("href=\"#", &format!("href=\"{page}#")))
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
        Html(parts.into_iter().map(|part| part.0.as_str()).collect::<Vec<_>>().concat())
    }
}

impl fmt::Display for Html {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl askama::FastWritable for Html {
    fn write_into(&self, out: &mut dyn Write, _: &dyn askama::Values) -> askama::Result<()> {
        Ok(out.write_str(&self.0)?)
    }
}

impl From<Html> for minijinja::Value {
    fn from(html: Html) -> Self {
        minijinja::Value::from_safe_string(html.0)
    }
}

/// Escapes text for use between tags and in double-quoted attributes. A control character other
/// than tab or newline becomes its Unicode symbol, such as `␀`.
pub fn escape(mut out: impl Write, text: &str) -> fmt::Result {
    let mut rest = text;
    while let Some(at) = rest.bytes().position(|byte| IS_SPECIAL[usize::from(byte)]) {
        out.write_str(&rest[..at])?;
        match rest.as_bytes()[at] {
            b'<' => out.write_str("&lt;"),
            b'>' => out.write_str("&gt;"),
            b'&' => out.write_str("&amp;"),
            b'"' => out.write_str("&quot;"),
            control => out.write_char(char::from_u32(0x2400 + u32::from(control)).unwrap_or('?')),
        }?;
        rest = &rest[at + 1..];
    }
    out.write_str(rest)
}

const IS_SPECIAL: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0);
    while byte < 128 {
        table[byte as usize] = matches!(byte, b'<' | b'>' | b'&' | b'"' | 0..b'\t' | 0x0b..b' ');
        byte += 1;
    }
    table
};

#[derive(Clone, Copy)]
pub struct Escaper;

impl askama::filters::Escaper for Escaper {
    fn write_escaped_str<W: Write>(&self, out: W, text: &str) -> fmt::Result {
        escape(out, text)
    }
}
