//! Links between pages.

use std::fmt;

/// A relative link to a page or to one of its lines. Page names need no escaping.
#[derive(Clone, Copy)]
pub struct Href<'s> {
    up: bool,
    page: &'s str,
    line: Option<u32>,
}

impl<'s> Href<'s> {
    /// A line of the page `to`, which may be the page `from` itself.
    pub fn to_line(from: &str, to: &'s str, line: u32) -> Self {
        let page =
            if from == to { Href { up: false, page: "", line: None } } else { Href::new(from, to) };
        Href { line: Some(line), ..page }
    }

    pub fn new(from: &str, to: &'s str) -> Self {
        let folder = from.find('/').map(|slash| &from[..=slash]);
        let sibling = folder.and_then(|folder| to.strip_prefix(folder));
        Href { up: folder.is_some() && sibling.is_none(), page: sibling.unwrap_or(to), line: None }
    }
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
        if let Some(line) = self.line {
            out.write_str("#L")?;
            out.write_str(itoa::Buffer::new().format(line))?;
        }
        Ok(())
    }
}
