//! The one place that reads the text of a source for its meaning.
//!
//! A question about one line is answered from the text. A question about functions or loops parses
//! the file with tree-sitter, once, or only the piece of it that has the answer. No macro is expanded
//! and no `#if` is evaluated, so an answer may be missing, and the build stays the last judge of an edit.

mod code;
mod digests;
mod directives;
mod edit;
mod extremes;
mod fortran;
mod functions;
mod includes;
mod intrinsics;
mod loops;
mod scatter;

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use foldhash::HashMap;
use itertools::Itertools;
use memchr::memmem;
use tree_sitter::{Node, Parser, Point, Tree};

use crate::model::{Language, Place};
use crate::support::{limits, text};
pub use edit::{Edit, patch};
pub use functions::{Function, own_name};
pub use includes::Include;
pub use intrinsics::{is_intrinsics_file, is_vector_intrinsic, is_vector_type};

/// A comment that holds this and a rule's name accepts a finding on its line or the next.
pub const ACCEPTING: &str = "perfsite: ignore";

pub struct SourceFile {
    /// Columns count bytes, and a source need not be valid UTF-8.
    pub bytes: Vec<u8>,
    language: Option<Language>,
    fortran: Option<fortran::Form>,
    line_starts: OnceLock<Vec<usize>>,
    tree: OnceLock<Option<Tree>>,
    pieces: OnceLock<Vec<Piece>>,
    procedures: OnceLock<Vec<fortran::Procedure>>,
}

/// Some lines that end with a `}` in the first column, as a function mostly does.
#[derive(Default)]
struct Piece {
    bytes: Range<usize>,
    tree: OnceLock<Option<Tree>>,
    names_vector_intrinsic: OnceLock<bool>,
}

/// Reads each file once, for any number of threads.
#[derive(Default)]
pub struct Cache(Mutex<HashMap<PathBuf, Option<Arc<SourceFile>>>>);

impl Cache {
    /// `None` if the file cannot be read.
    pub fn get(&self, disk: &Path) -> Option<Arc<SourceFile>> {
        let files = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = files().get(disk) {
            return known.clone();
        }
        let file = SourceFile::read(disk).map(Arc::new);
        files().entry(disk.to_owned()).or_insert(file).clone()
    }
}

impl SourceFile {
    /// `path` tells the language.
    pub fn new(path: &str, bytes: Vec<u8>) -> Self {
        // The grammar of C++ reads nearly all of C too, so it takes the files that may be either.
        let language = match Language::of_file(path) {
            Some(Language::C) | None if !Language::is_compiled_file(path) => Some(Language::Cpp),
            language => language,
        };
        let (line_starts, tree, pieces, procedures) = Default::default();
        let fortran = fortran::Form::of_file(path);
        SourceFile { bytes, language, fortran, line_starts, tree, pieces, procedures }
    }

    fn read(disk: &Path) -> Option<Self> {
        let mut bytes = Vec::new();
        let text = text::decode(File::open(disk).ok()?);
        text.take(limits::SOURCE_BYTES).read_to_end(&mut bytes).ok()?;
        Some(SourceFile::new(&disk.to_string_lossy(), bytes))
    }

    pub fn text(&self, range: Range<usize>) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.bytes[range])
    }

    fn line_starts(&self) -> &[usize] {
        self.line_starts.get_or_init(|| {
            let later = memchr::memchr_iter(b'\n', &self.bytes).map(|end| end + 1);
            [0].into_iter().chain(later).collect()
        })
    }

    /// The bytes of a line, without its line feed. Lines count from 1.
    fn line_range(&self, line: u32) -> Option<Range<usize>> {
        let index = (line as usize).checked_sub(1)?;
        let start = *self.line_starts().get(index)?;
        let end = self.line_starts().get(index + 1).map_or(self.bytes.len(), |next| next - 1);
        Some(start..end)
    }

    fn line(&self, line: u32) -> Option<&[u8]> {
        Some(&self.bytes[self.line_range(line)?])
    }

    /// For people to read. `None` past the end of the file.
    pub fn text_of_line(&self, line: u32) -> Option<String> {
        Some(self.text(self.line_range(line)?).trim_end().to_owned())
    }

    fn line_at(&self, offset: usize) -> u32 {
        self.line_starts().partition_point(|start| *start <= offset) as u32
    }

    /// `None` for a place without a column.
    fn offset_of(&self, place: Place) -> Option<usize> {
        let line = self.line_range(place.line)?;
        let offset = line.start.checked_add((place.column as usize).checked_sub(1)?)?;
        line.contains(&offset).then_some(offset)
    }

    /// Whether `for`, `while`, `do` or `loop` starts at this place.
    pub fn has_loop_keyword_at(&self, place: Place) -> bool {
        let line = self.line(place.line).unwrap_or_default();
        let rest = line.get((place.column as usize).saturating_sub(1)..).unwrap_or_default();
        let word = rest.split(|byte| !is_in_word(*byte)).next();
        matches!(word, Some(b"for" | b"while" | b"do" | b"loop"))
    }

    /// Each line and rule of comments such as `// perfsite: ignore a-rule, another-rule: a reason`.
    pub fn accepted_rules(&self) -> Vec<(u32, String)> {
        let is_in_name = |it: char| it.is_ascii_alphanumeric() || "-/".contains(it);
        let mut accepted = Vec::new();
        for start in memmem::find_iter(&self.bytes, ACCEPTING) {
            let line = self.line_at(start);
            let end = self.line_range(line).map_or(self.bytes.len(), |range| range.end);
            for item in self.text(start + ACCEPTING.len()..end).split(',') {
                let rule = item.trim_start().split(|it| !is_in_name(it)).next();
                accepted.extend(rule.map(|rule| (line, rule.to_owned())));
            }
        }
        accepted
    }

    /// Whether such a comment on a line, or on the line above, names a rule.
    pub fn accepts(&self, line: u32, rule: &str) -> bool {
        let is_near = |of_comment: u32| matches!(line.checked_sub(of_comment), Some(0 | 1));
        self.accepted_rules().iter().any(|(of_comment, name)| name == rule && is_near(*of_comment))
    }

    fn root(&self) -> Option<Node<'_>> {
        self.tree.get_or_init(|| self.parse(0..self.bytes.len())).as_ref().map(Tree::root_node)
    }

    /// Parses only the piece around it, since a report asks about a few loops of a very large file.
    fn token_at(&self, place: Place) -> Option<Node<'_>> {
        let offset = self.offset_of(place)?;
        self.piece_at(offset)?.descendant_for_byte_range(offset, offset + 1)
    }

    /// The syntax of the piece that has an offset.
    fn piece_at(&self, offset: usize) -> Option<Node<'_>> {
        let piece = self.piece_around(offset)?;
        let tree = piece.tree.get_or_init(|| self.parse(piece.bytes.clone())).as_ref()?;
        Some(tree.root_node())
    }

    fn piece_around(&self, offset: usize) -> Option<&Piece> {
        let pieces = self.pieces.get_or_init(|| {
            let lines = self.line_starts().iter().copied().tuple_windows();
            let starts = lines.filter(|(line, _)| self.bytes[*line] == b'}').map(|(_, next)| next);
            let bounds = [0].into_iter().chain(starts).chain([self.bytes.len()]).tuple_windows();
            bounds.map(|(start, end)| Piece { bytes: start..end, ..Piece::default() }).collect()
        });
        pieces.get(pieces.partition_point(|piece| piece.bytes.end <= offset))
    }

    /// `None` for a language without a grammar here.
    fn parse(&self, bytes: Range<usize>) -> Option<Tree> {
        let grammar = match self.language? {
            Language::C => tree_sitter_c::LANGUAGE,
            Language::Cpp => tree_sitter_cpp::LANGUAGE,
            Language::Rust => tree_sitter_rust::LANGUAGE,
            Language::Julia | Language::Fortran | Language::Other => return None,
        };
        let point = |offset: usize| {
            let row = self.line_at(offset) as usize - 1;
            Point { row, column: offset - self.line_starts()[row] }
        };
        let range = tree_sitter::Range {
            start_byte: bytes.start,
            end_byte: bytes.end,
            start_point: point(bytes.start),
            end_point: point(bytes.end),
        };
        let mut parser = Parser::new();
        parser.set_language(&grammar.into()).ok()?;
        parser.set_included_ranges(&[range]).ok()?;
        parser.parse(&self.bytes, None)
    }

    /// Every node of the file, in the order of the text.
    fn nodes(&self) -> impl Iterator<Item = Node<'_>> {
        self.root().into_iter().flat_map(with_descendants)
    }
}

fn with_descendants(top: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let mut cursor = top.walk();
    std::iter::successors(Some(top), move |_| {
        if !cursor.goto_first_child() {
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    return None;
                }
            }
        }
        Some(cursor.node())
    })
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

/// The identifiers and numbers of some text.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_alphanumeric() && it != '_').filter(|word| !word.is_empty())
}
