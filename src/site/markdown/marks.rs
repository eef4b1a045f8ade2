//! Marks that hold the place of live data while the Markdown around it is rendered.

use crate::site::html::Html;

/// Around an embed's number. Escaping removes control characters, so no input can write a mark.
const OPEN: char = '\u{2}';
const CLOSE: char = '\u{3}';

/// What takes the place of a mark.
pub struct Drawn {
    pub html: Html,
    /// What it says in a title or a summary. `None` for a block, which is never part of one.
    pub words: Option<String>,
}

pub fn mark(index: usize) -> String {
    format!("{OPEN}{index}{CLOSE}")
}

pub enum Piece<'t> {
    Text(&'t str),
    Embed(&'t Drawn),
}

/// Cuts text at its marks.
pub fn pieces<'t>(text: &'t str, drawn: &'t [Drawn]) -> impl Iterator<Item = Piece<'t>> {
    let pieces = text.split(OPEN).flat_map(|piece| {
        let marked = piece.split_once(CLOSE).and_then(|(index, rest)| {
            Some([Piece::Embed(drawn.get(index.parse::<usize>().ok()?)?), Piece::Text(rest)])
        });
        marked.unwrap_or([Piece::Text(piece), Piece::Text("")])
    });
    pieces.filter(|piece| !matches!(piece, Piece::Text("")))
}
