//! LLVM optimization records, in YAML or as a bitstream.
//!
//! A file is cut into [`Pieces`], each is scanned on any thread, and a [`RecordFile`] takes
//! the results in order, since inlining and the vectorizer's reasons depend on it.

pub mod bitstream;
mod chunks;
mod file;
mod focus;
mod function;
mod functions;
mod inlining;
mod pragmas;
mod reformatted;
pub mod rustc;
mod scalar;
mod scanned;
mod scanner;
#[cfg(test)]
mod tests;
mod twins;
pub mod yaml;

use ustr::Ustr;

pub use file::RecordFile;
pub use functions::Functions;
pub use inlining::Inliner;
pub use scanned::{Piece, Pieces, Scanned};
pub use twins::Twins;

use crate::model::{Arg, Place};

const RECORD_START: &str = "--- !";

/// One record as written. Its place holds the compiler's own spelling of the path.
#[derive(Clone, Debug, PartialEq)]
struct Record<A = Arg> {
    tag: Ustr,
    pass: Ustr,
    name: Ustr,
    place: Option<Place>,
    function: Ustr,
    hotness: Option<u64>,
    args: Vec<A>,
}

impl<A> Record<A> {
    fn empty() -> Self {
        let (tag, pass, name, function) = Default::default();
        Record { tag, pass, name, place: None, function, hotness: None, args: Vec::new() }
    }
}
