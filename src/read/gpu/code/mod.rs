//! GPU code as text: PTX, NVIDIA's SASS and AMD's assembly.
//!
//! Each language's file turns its text into statements. `loops.rs` then treats them all alike.

mod amd;
mod directives;
mod loops;
mod ptx;
mod sass;
pub mod saved;

use foldhash::HashMap;
use ustr::Ustr;

use crate::model::{Assembly, Work};
use crate::support::limits;
pub use directives::files;
pub use loops::assemble;
pub use ptx::least_blocks;

/// A file as the text names it, and a line.
pub type RecordedLine = (Ustr, u32);

/// The functions of one text, by their symbols.
pub type Functions = HashMap<String, Function>;

#[derive(Default)]
pub struct Function {
    pub statements: Vec<Statement>,
    /// Each has the lines of some statements: the function's own first, and then each inlined call's.
    pub chains: Vec<Vec<RecordedLine>>,
    /// The compiler says which statements are spills. Otherwise those have only the look of one.
    pub marks_spills: bool,
}

pub struct Statement {
    pub labels: Vec<Box<str>>,
    pub text: Box<str>,
    pub position: Position,
    pub control: Control,
    pub work: Option<Work>,
}

/// How to find a statement's source line.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Position {
    /// From the start of the function. The binary's line table has the line.
    Offset(u64),
    /// An index into the function's chains.
    Chain(usize),
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Control {
    Next,
    /// These three go to the labels among its operands.
    Jump,
    Branch,
    Call,
    Stop,
}

pub fn parse(assembly: Assembly, text: &str) -> Functions {
    match assembly {
        Assembly::Sass => sass::parse(text),
        Assembly::Amd => amd::parse(text),
        Assembly::Ptx => ptx::parse(text),
    }
}

/// An instruction as whether a predicate guards it, its opcode and its operands.
fn parts(instruction: &str) -> (bool, &str, &str) {
    let guarded = instruction.split_once(' ').filter(|(guard, _)| guard.starts_with('@'));
    let rest = guarded.map_or(instruction, |(_, rest)| rest);
    let (opcode, operands) = rest.split_once(' ').unwrap_or((rest, ""));
    (guarded.is_some(), opcode, operands)
}

/// With one space between its words, and no longer than a line that a page can show.
fn tidy(text: &str) -> Box<str> {
    let mut words = text.split_ascii_whitespace();
    let mut tidy = String::with_capacity(text.len());
    tidy.extend(words.next());
    words.for_each(|word| tidy.extend([" ", word]));
    tidy.truncate(tidy.floor_char_boundary(limits::SOURCE_LINE_BYTES));
    tidy.into()
}

/// The label that a line starts with, and the rest of the line.
fn label_of(line: &str) -> Option<(&str, &str)> {
    let end = line.find(|letter: char| !is_in_label(letter))?;
    let rest = line[end..].strip_prefix(':').filter(|rest| end > 0 && !rest.starts_with(':'))?;
    Some((&line[..end], rest.trim_start()))
}

fn is_in_label(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '_' | '.' | '$')
}
