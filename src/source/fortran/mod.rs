//! Fortran, for which there is no grammar here. It is read line by line.

mod loops;
mod procedures;

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::SourceFile;
use crate::model::Language;
use crate::support::text::pattern;
pub use procedures::Procedure;

static STRING_OR_COMMENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?<string>'[^']*'|"[^"]*")|!.*"#));
/// A comment that the compiler reads, such as `!$omp` or `CDIR$`.
static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^(?:\s*!|[c*])[a-z]{0,3}\$"));

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// A line that starts with `C` or `*` is a comment.
    Fixed,
    Free,
}

impl Form {
    /// `None` for a file of another language.
    pub fn of_file(path: &str) -> Option<Self> {
        // The free form came with Fortran 90, and its files are named after their standard's year.
        let is_free = path.ends_with(|last: char| last.is_ascii_digit()) && !path.ends_with("77");
        let form = if is_free { Form::Free } else { Form::Fixed };
        (Language::of_file(path) == Some(Language::Fortran)).then_some(form)
    }
}

impl SourceFile {
    /// A line without its strings and comments.
    fn statements(&self, line: u32) -> Option<String> {
        Some(STRING_OR_COMMENT.replace_all(&self.unless_a_comment(line)?, "").into_owned())
    }

    /// All that the compiler reads of a line.
    fn meaningful(&self, line: u32) -> Option<String> {
        let text = self.text_of_line(line)?;
        if DIRECTIVE.is_match(&text) {
            return Some(text);
        }
        let keep_string =
            |found: &Captures| found.name("string").map_or("", |it| it.as_str()).to_owned();
        Some(STRING_OR_COMMENT.replace_all(&self.unless_a_comment(line)?, keep_string).into_owned())
    }

    /// Empty for a comment of the fixed form.
    fn unless_a_comment(&self, line: u32) -> Option<String> {
        let text = self.text_of_line(line)?;
        let is_comment = self.fortran == Some(Form::Fixed) && text.starts_with(['c', 'C', '*']);
        Some(if is_comment { String::new() } else { text })
    }
}
