//! A small table-driven lexer: comments, strings, numbers and keywords.
//!
//! It works on bytes, because columns count bytes and a source need not be valid UTF-8.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::LazyLock;

use foldhash::HashSet;

use super::html;
use crate::model;
use crate::support::text;

pub struct Language {
    line_comment: &'static [u8],
    /// Tokens that may span lines: their start, their end and their class.
    blocks: &'static [(&'static [u8], &'static [u8], Class)],
    keywords: LazyLock<HashSet<&'static [u8]>>,
    /// rustc counts columns in characters; clang counts bytes.
    counts_characters: bool,
}

fn words(list: &'static str) -> HashSet<&'static [u8]> {
    list.split_ascii_whitespace().map(str::as_bytes).collect()
}

static LANGUAGES: [Language; 4] = [
    Language {
        line_comment: b"//",
        blocks: &[(b"/*", b"*/", Class::Comment)],
        keywords: LazyLock::new(|| {
            words(
                "alignas auto bool break case catch char class const consteval constexpr continue decltype default \
                define delete do double elif else endif enum explicit extern false float for friend goto if ifdef \
                ifndef include inline int long mutable namespace new noexcept nullptr operator override pragma \
                private protected public register restrict return short signed sizeof static static_assert \
                static_cast struct switch template this throw true try typedef typename undef union unsigned using \
                virtual void volatile while __attribute__ __device__ __global__ __host__ __kernel __restrict __shared__",
            )
        }),
        counts_characters: false,
    },
    Language {
        line_comment: b"//",
        blocks: &[(b"/*", b"*/", Class::Comment)],
        keywords: LazyLock::new(|| {
            words(
                "as async await break const continue crate dyn else enum extern false fn for if impl in let loop \
                match mod move mut pub ref return self Self static struct super trait true type unsafe use where while",
            )
        }),
        counts_characters: true,
    },
    Language {
        line_comment: b"#",
        blocks: &[(b"#=", b"=#", Class::Comment), (b"\"\"\"", b"\"\"\"", Class::String)],
        keywords: LazyLock::new(|| {
            words(
                "abstract begin break catch const continue do else elseif end export false finally for function \
                global if import in let local macro module mutable quote return struct true try using where while",
            )
        }),
        counts_characters: false,
    },
    Language {
        line_comment: b"#",
        blocks: &[(b"\"\"\"", b"\"\"\"", Class::String), (b"'''", b"'''", Class::String)],
        keywords: LazyLock::new(|| {
            words(
                "and as assert break class continue def elif else except False for from if import in is lambda None \
                not or pass raise return True try while with yield",
            )
        }),
        counts_characters: false,
    },
];

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Comment,
    String,
    Number,
    Word,
    /// Punctuation, or a stretch that has not been split into tokens.
    Code,
}

/// The block that is open at the start of a line, as an index into the language's.
pub type OpenBlock = Option<u8>;

impl Language {
    /// Anything unknown is read as C, which suits the C++ library's headers without extensions.
    pub fn of(path: &str) -> &'static Language {
        let [c, rust, julia, python] = &LANGUAGES;
        match model::Language::of_file(path) {
            Some(model::Language::Rust) => rust,
            Some(model::Language::Julia) => julia,
            _ if path.ends_with(".py") => python,
            _ => c,
        }
    }

    /// Calls `emit` for each comment and string, and for the code between them. Returns the block
    /// that is still open.
    fn stretches(
        &self,
        line: &[u8],
        mut open: OpenBlock,
        mut emit: impl FnMut(Class, Range<usize>),
    ) -> OpenBlock {
        let is_delimiter = |byte: &u8| matches!(byte, b'/' | b'#' | b'"' | b'\'');
        let mut at = 0;
        while at < line.len() {
            let rest = &line[at..];
            let (class, length) = match open {
                Some(block) => self.block_end(block, rest, 0, &mut open),
                None if is_delimiter(&rest[0]) => self.delimited(rest, &mut open),
                None => (Class::Code, rest.iter().position(is_delimiter).unwrap_or(rest.len())),
            };
            emit(class, at..at + length);
            at += length;
        }
        open
    }

    /// Calls `emit` for each token but spaces.
    fn tokens(&self, line: &[u8], open: OpenBlock, mut emit: impl FnMut(Class, Range<usize>)) {
        self.stretches(line, open, |class, mut rest| {
            if class != Class::Code {
                return emit(class, rest);
            }
            while !rest.is_empty() {
                let (class, length) = first_token(&line[rest.clone()]);
                if let Some(class) = class {
                    emit(class, rest.start..rest.start + length);
                }
                rest.start += length;
            }
        });
    }

    fn delimited(&self, rest: &[u8], open: &mut OpenBlock) -> (Class, usize) {
        if let Some(block) = self.blocks.iter().position(|(start, ..)| rest.starts_with(start)) {
            return self.block_end(block as u8, rest, self.blocks[block].0.len(), open);
        }
        match rest {
            _ if rest.starts_with(self.line_comment) => (Class::Comment, rest.len()),
            [b'"', ..] => (Class::String, quoted_length(rest)),
            // Any other apostrophe is a lifetime, a transpose or a digit separator.
            [b'\'', b'\\', ..] | [b'\'', _, b'\'', ..] => (Class::String, quoted_length(rest)),
            _ => (Class::Code, 1),
        }
    }

    fn block_end(
        &self,
        block: u8,
        rest: &[u8],
        skipped: usize,
        open: &mut OpenBlock,
    ) -> (Class, usize) {
        let (_, end, class) = self.blocks[usize::from(block)];
        let inside = &rest[skipped..];
        let found = memchr::memchr_iter(end[0], inside).find(|at| inside[*at..].starts_with(end));
        *open = found.is_none().then_some(block);
        (class, found.map_or(rest.len(), |at| skipped + at + end.len()))
    }

    /// An upper bound on a line's bytes as HTML, and the block that is open after it.
    pub fn measure(&self, line: &[u8], open: OpenBlock) -> (usize, OpenBlock) {
        const TAGS: usize = "<var></var>".len();
        const ENTITY: usize = "&quot;".len();
        let mut tokens = 0;
        let open = self.stretches(line, open, |class, range| {
            tokens += if class == Class::Code { count_words(&line[range]) } else { 1 };
        });
        let escaped = line.iter().filter(|byte| BYTES[usize::from(**byte)].may_be_escaped).count();
        (line.len() + tokens * TAGS + escaped * ENTITY, open)
    }
}

#[derive(Clone, Copy)]
struct Byte {
    is_in_word: bool,
    may_be_escaped: bool,
}

/// Every byte of every source is looked up here twice, which is faster than comparing it.
const BYTES: [Byte; 256] = {
    let (mut table, mut index) = ([Byte { is_in_word: false, may_be_escaped: false }; 256], 0);
    while index < table.len() {
        let byte = index as u8;
        table[index] = Byte {
            is_in_word: byte.is_ascii_alphanumeric() || byte == b'_' || byte >= 0x80,
            may_be_escaped: matches!(byte, b'<' | b'>' | b'&' | b'"' | ..b' ' | 0x80..),
        };
        index += 1;
    }
    table
};

fn is_in_word(byte: u8) -> bool {
    BYTES[usize::from(byte)].is_in_word
}

/// Several times faster than finding each token, since it does not branch.
fn count_words(code: &[u8]) -> usize {
    let (mut words, mut was_in_word) = (0, false);
    for is_in_word in code.iter().copied().map(is_in_word) {
        words += usize::from(is_in_word & !was_in_word);
        was_in_word = is_in_word;
    }
    words
}

/// Its class and its length. Spaces have no class.
fn first_token(code: &[u8]) -> (Option<Class>, usize) {
    let run = |belongs: fn(u8) -> bool| code.iter().take_while(|byte| belongs(**byte)).count();
    match code[0] {
        b' ' | b'\t' => (None, run(|byte| byte == b' ' || byte == b'\t')),
        b'0'..=b'9' => {
            let length = run(|byte| is_in_word(byte) || byte == b'.');
            // In a range such as `0..count`, the number ends at the dots.
            let dots = code[..length].windows(2).position(|pair| pair == b"..");
            (Some(Class::Number), dots.unwrap_or(length))
        }
        byte if is_in_word(byte) => (Some(Class::Word), run(is_in_word)),
        _ => (Some(Class::Code), 1),
    }
}

fn quoted_length(text: &[u8]) -> usize {
    let mut at = 1;
    while at < text.len() && text[at] != text[0] {
        at += if text[at] == b'\\' { 2 } else { 1 };
    }
    text.len().min(at + 1)
}

/// One line, highlighted, with the tokens at `columns` marked.
pub struct Code<'c> {
    pub language: &'static Language,
    pub line: &'c [u8],
    pub open: OpenBlock,
    pub columns: &'c [u32],
}

impl Code<'_> {
    fn offset(&self, column: u32) -> Option<usize> {
        let index = (column as usize).checked_sub(1)?;
        let starts_character = |at: &usize| self.line[*at] & 0xC0 != 0x80;
        match self.language.counts_characters {
            true => (0..self.line.len()).filter(starts_character).nth(index),
            false => Some(index),
        }
    }
}

impl fmt::Display for Code<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.write(out)
    }
}

impl askama::FastWritable for Code<'_> {
    fn write_into(&self, out: &mut dyn fmt::Write, _: &dyn askama::Values) -> askama::Result<()> {
        Ok(self.write(out)?)
    }
}

impl Code<'_> {
    fn write(&self, out: &mut dyn fmt::Write) -> fmt::Result {
        let marks: Vec<usize> =
            self.columns.iter().filter_map(|&column| self.offset(column)).collect();
        let decoded = text::from_utf8(self.line);
        let text = |out: &mut dyn fmt::Write, range: Range<usize>| {
            // Without marks for bad bytes in it, the decoded line has the same offsets.
            match &decoded {
                Cow::Borrowed(line) => html::escape(out, line.get(range).unwrap_or_default()),
                Cow::Owned(_) => html::escape(out, &text::from_utf8(&self.line[range])),
            }
        };
        let (mut written, mut outcome) = (0, Ok(()));
        self.language.tokens(self.line, self.open, |class, range| {
            let (start, end) = match class {
                _ if marks.iter().any(|mark| range.contains(mark)) => ("<mark>", "</mark>"),
                Class::Comment => ("<i>", "</i>"),
                Class::String => ("<q>", "</q>"),
                Class::Number => ("<var>", "</var>"),
                Class::Word if self.language.keywords.contains(&self.line[range.clone()]) => {
                    ("<b>", "</b>")
                }
                Class::Word | Class::Code => return,
            };
            outcome = outcome.and_then(|()| {
                text(out, written..range.start)?;
                out.write_str(start)?;
                text(out, range.clone())?;
                out.write_str(end)
            });
            written = range.end;
        });
        outcome.and_then(|()| text(out, written..self.line.len()))
    }

    /// For a line that is shown alone, and has no marks.
    pub fn without_indent(self) -> Self {
        Code { line: self.line.trim_ascii_start(), ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn html(path: &str, line: &[u8], columns: &[u32]) -> String {
        Code { language: Language::of(path), line, open: None, columns }.to_string()
    }

    #[test]
    fn tokens_are_classed_and_escaped() {
        assert_eq!(
            html("a.c", br#"if (a<1) f("\"</b>", '"'); /* x"#, &[]),
            r#"<b>if</b> (a&lt;<var>1</var>) f(<q>&quot;\&quot;&lt;/b&gt;&quot;</q>, <q>'&quot;'</q>); <i>/* x</i>"#
        );
        assert_eq!(
            html("a.rs", b"fn f<'a>(x: &'a u8)", &[]),
            "<b>fn</b> f&lt;'a&gt;(x: &amp;'a u8)"
        );
    }

    #[test]
    fn a_number_ends_where_a_range_starts() {
        assert_eq!(html("a.rs", b"0..a.len + 1.5", &[]), "<var>0</var>..a.len + <var>1.5</var>");
    }

    #[test]
    fn a_column_counts_bytes_for_clang_and_characters_for_rustc() {
        let line = "\tЯЯ+b".as_bytes();
        assert_eq!(html("a.c", line, &[7]), "\tЯЯ+<mark>b</mark>");
        assert_eq!(html("a.rs", line, &[5]), "\tЯЯ+<mark>b</mark>");
        assert_eq!(html("a.c", line, &[0, 99]), "\tЯЯ+b");
        assert_eq!(html("a.c", b"\xFC+b", &[3]), "\u{FFFD}+<mark>b</mark>");
    }
}
