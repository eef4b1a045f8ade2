//! Where in the source a workload's instructions ran, in a form that another build can be compared with.
//!
//! Each instruction is booked to the functions that it is written in, whichever function the compiler
//! put it into. What libraries cost is booked to the line that asks for it, as for spots.

mod blocks;
mod calls;
mod functions;
mod gather;

use ustr::Ustr;

use crate::model::{Phrase, Place};
pub use functions::{last_name, name_of};
pub use gather::of;

/// Every `usize` that names a function is an index into `functions`.
#[derive(Default)]
pub struct Ledger {
    pub functions: Vec<SourceFunction>,
    pub blocks: Vec<Block>,
    pub calls: Vec<CallEntry>,
    /// The findings whose code ran.
    pub findings: Vec<RanFinding>,
}

/// A function of the user's that ran, with all its copies, overloads and instantiations.
pub struct SourceFunction {
    /// Without parameters, template arguments and the numbers of closures.
    pub name: Ustr,
    /// Its first line.
    pub place: Place,
    /// A digest of its text, or several for overloads. Empty if the source was not found.
    pub texts: Vec<u32>,
    /// The compiler wrote it for a type, so it has no text.
    pub is_generated: bool,
}

/// One loop of machine code without its inner loops, or what a function has outside its loops.
pub struct Block {
    /// The function that the loop is written in, or that the code is of.
    pub owner: usize,
    /// The routine that holds the code, as an index into the summary's.
    pub routine: Option<usize>,
    /// The loop's line, in its owner's file.
    pub loop_line: Option<u32>,
    /// The block that this loop is in.
    pub outer: Option<usize>,
    /// Equal for code that differs only in its order, its registers and its numbers.
    pub digest: u32,
    /// In instructions.
    pub size: u32,
    /// The loop's iterations, or the function's calls.
    pub runs: u64,
    /// What the compiler decided about the loop.
    pub is_vectorized: Option<bool>,
    /// It is vectorized, but it sums one element at a time.
    pub has_serial_sum: bool,
    pub verdict: Option<Phrase>,
    /// Empty if it never ran.
    pub entries: Vec<Entry>,
    /// Only a hot block has it, and only where machine code may be published.
    pub listing: Vec<ListedInstruction>,
}

/// The instructions of a block that come from one function.
#[derive(Clone, Default)]
pub struct Entry {
    /// That function, and then those that it was inlined through, up to the block's owner.
    pub path: Vec<usize>,
    /// If it is set, the instructions ran in this function of a library and in what that called.
    pub library: Option<Ustr>,
    pub executed: u64,
    /// Those that work on vectors, and the sum of their widths in bytes.
    pub on_vectors: u64,
    pub vector_bytes: u64,
    /// Those that read or write a fixed place in the stack frame.
    pub on_stack: u64,
}

pub struct ListedInstruction {
    /// Without addresses of code.
    pub text: String,
    pub executed: u64,
}

/// The calls of one function from one line.
pub struct CallEntry {
    /// The calling function, and then those that it was inlined through, as in an [`Entry`].
    pub path: Vec<usize>,
    /// In the calling function's file.
    pub line: u32,
    /// `None` for a library's function.
    pub callee: Option<usize>,
    pub callee_name: Ustr,
    /// Of the callee's symbol, as the summary's routines know their callees.
    pub callee_key: u32,
    /// `None` if the call was inlined.
    pub count: Option<u64>,
    /// The instructions in the callee, and in all that it called.
    pub cost: u64,
    /// The block that holds the call.
    pub block: usize,
    /// Why the inliner kept it, if a record says so.
    pub refusal: Option<Phrase>,
}

pub struct RanFinding {
    /// An index into the summary's findings.
    pub finding: usize,
    pub function: usize,
}

impl Ledger {
    /// False for stored data that was changed by hand. The summary has that many routines.
    pub fn is_consistent(&self, routines: usize) -> bool {
        let entries = self.blocks.iter().flat_map(|block| &block.entries);
        let paths = entries.map(|entry| &entry.path).chain(self.calls.iter().map(|it| &it.path));
        let mut functions = (paths.clone().flatten().copied())
            .chain(self.blocks.iter().map(|block| block.owner))
            .chain(self.calls.iter().filter_map(|call| call.callee))
            .chain(self.findings.iter().map(|finding| finding.function));
        let outer = self.blocks.iter().filter_map(|block| block.outer);
        let mut blocks = outer.chain(self.calls.iter().map(|call| call.block));
        paths.into_iter().all(|path| !path.is_empty())
            && functions.all(|index| index < self.functions.len())
            && blocks.all(|index| index < self.blocks.len())
            && self.blocks.iter().filter_map(|block| block.routine).all(|index| index < routines)
    }
}
