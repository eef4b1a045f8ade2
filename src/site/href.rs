//! Links between pages.

use std::fmt;

use crate::support::paths;

/// A relative link to a page, or to one of its lines or rows. Page names need no escaping.
#[derive(Clone, Copy)]
pub struct Href<'s> {
    up: bool,
    page: &'s str,
    /// Such as `#L` and 12.
    anchor: Option<(&'static str, u32)>,
}

impl<'s> Href<'s> {
    /// A line of the page `to`, which may be the page `from` itself.
    pub fn to_line(from: &str, to: &'s str, line: u32) -> Self {
        Href::to_anchor(from, to, ("#L", line))
    }

    /// A function's row on a page that it shares.
    pub fn to_row(from: &str, to: &'s str, row: u32) -> Self {
        Href::to_anchor(from, to, ("#F", row))
    }

    /// The machine code on a routine's page: a built loop's, or else its start.
    pub fn to_code(from: &str, to: &'s str, built_loop: Option<usize>) -> Self {
        Href::to_anchor(from, to, ("#C", code_anchor(built_loop)))
    }

    fn to_anchor(from: &str, to: &'s str, anchor: (&'static str, u32)) -> Self {
        let page = if from == to {
            Href { up: false, page: "", anchor: None }
        } else {
            Href::new(from, to)
        };
        Href { anchor: Some(anchor), ..page }
    }

    pub fn new(from: &str, to: &'s str) -> Self {
        let folder = from.find('/').map(|slash| &from[..=slash]);
        let sibling = folder.and_then(|folder| to.strip_prefix(folder));
        Href {
            up: folder.is_some() && sibling.is_none(),
            page: sibling.unwrap_or(to),
            anchor: None,
        }
    }

    /// Whether this link, on the page `from`, only loads that page again.
    pub fn is_top_of(&self, from: &str) -> bool {
        !self.up && self.anchor.is_none() && self.page == paths::file_name(from)
    }
}

pub fn code_anchor(built_loop: Option<usize>) -> u32 {
    built_loop.map_or(0, |index| index as u32 + 1)
}

impl fmt::Display for Href<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        askama::FastWritable::write_into(self, out, askama::NO_VALUES).map_err(|_| fmt::Error)
    }
}

impl askama::FastWritable for Href<'_> {
    fn write_into(&self, out: &mut dyn fmt::Write, _: &dyn askama::Values) -> askama::Result<()> {
        out.write_str(if self.up { "../" } else { "" })?;
        out.write_str(self.page)?;
        if let Some((prefix, number)) = self.anchor {
            out.write_str(prefix)?;
            out.write_str(itoa::Buffer::new().format(number))?;
        }
        Ok(())
    }
}
