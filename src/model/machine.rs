//! A function as it was built: its instructions, their source lines, and its loops.

use ustr::Ustr;

use super::symbols::is_allocator_shim;
use super::{Operation, Place};

#[derive(Clone, Debug)]
pub struct MachineFunction {
    /// The path of the executable or library that holds it.
    pub binary: Ustr,
    pub symbol: Ustr,
    /// The other symbols at its address. A compiler or a linker may merge functions that have the same code.
    pub aliases: Vec<Ustr>,
    /// Equal only for code that is identical but for addresses. An old snapshot has none.
    pub digest: Option<u64>,
    /// In the order of their addresses.
    pub instructions: Vec<Instruction>,
    /// Each distinct chain of inlined calls once. The first is empty.
    pub chains: Vec<Chain>,
    /// For each loop, the index of the loop around it. An outer loop comes before those in it.
    pub loops: Vec<Option<u32>>,
    /// For each loop, the address where every iteration starts. An old snapshot has none.
    pub headers: Vec<u64>,
}

/// Where an instruction comes from, innermost first. Each later frame is the call that the one
/// before it was inlined through, so the last is in the function itself.
pub type Chain = Box<[CodeFrame]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CodeFrame {
    /// A symbol, or a plain name where the debug information has no more.
    pub function: Option<Ustr>,
    /// Its line is 0 where the compiler merged code from several lines.
    pub place: Place,
    pub library: bool,
}

impl CodeFrame {
    pub fn new(function: Option<Ustr>, place: Place, is_in_library_file: bool) -> Self {
        let library = is_in_library_file || function.is_some_and(|it| is_allocator_shim(&it));
        CodeFrame { function, place, library }
    }

    /// Whether it is on a known line of the user's source.
    pub fn is_users(&self) -> bool {
        !self.library && self.place.line > 0
    }
}

#[derive(Clone, Debug)]
pub struct Instruction {
    pub address: u64,
    /// An index into [`MachineFunction::chains`]. Only the instructions that were sampled, that
    /// call or that are in a loop are looked up, unless the function is hot.
    pub chain: u32,
    /// The innermost loop that it is in.
    pub in_loop: Option<u32>,
    pub role: Role,
    /// The addresses that it may jump to.
    pub targets: Box<[u64]>,
    /// Control never goes on from it to the next instruction.
    pub ends_path: bool,
    /// It does nothing, and is only there to align what follows.
    pub is_padding: bool,
    /// It is a branch in a loop, and one of its ways ends the program for a bad index.
    pub is_bounds_check: bool,
    /// It is in a loop, and its line is only that of earlier code outside the loop. GCC leaves the
    /// last line in force for an instruction that has none.
    pub has_borrowed_line: bool,
    pub is_vector: bool,
    /// It reads or writes a fixed place in the stack frame, as a spill or a reload does.
    pub uses_stack: bool,
    /// A digest of what it does, without its registers and numbers. `None` for padding, a plain jump
    /// or a copy between registers, which come and go with the layout of the code around it.
    pub shape: Option<u32>,
    /// Only a hot function has its disassembly, and only if that may be published.
    pub text: Option<Box<str>>,
    /// Only a hot function of x86-64 has these.
    pub operation: Option<Operation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Plain,
    /// It goes back to the start of its loop.
    BackEdge,
    /// It may leave its loop.
    Exit,
    /// With the callee's symbol, unless the call is through a pointer.
    Call(Option<Ustr>),
}

impl Role {
    pub fn controls_loop(self) -> bool {
        matches!(self, Role::BackEdge | Role::Exit)
    }
}

impl MachineFunction {
    pub fn chain(&self, instruction: &Instruction) -> &[CodeFrame] {
        &self.chains[instruction.chain as usize]
    }

    /// Its own frame at its first instruction, which is at or just below its declaration.
    pub fn start(&self) -> Option<CodeFrame> {
        self.instructions.iter().find_map(|instruction| self.chain(instruction).last().copied())
    }

    /// A loop and all those around it, innermost first.
    pub fn nest(&self, innermost: Option<u32>) -> impl Iterator<Item = u32> {
        std::iter::successors(innermost, |index| self.loops[*index as usize])
    }

    /// The index of the instruction that starts at `address`.
    pub fn position_of(&self, address: u64) -> Option<usize> {
        self.instructions.binary_search_by_key(&address, |it| it.address).ok()
    }

    pub fn header_of(&self, machine_loop: u32) -> Option<usize> {
        self.position_of(*self.headers.get(machine_loop as usize)?)
    }

    /// The instructions of this function that may run after the one at `position`.
    pub fn successors(&self, position: usize) -> impl Iterator<Item = usize> {
        let instruction = &self.instructions[position];
        let goes_on = !instruction.ends_path && position + 1 < self.instructions.len();
        let targets = instruction.targets.iter().filter_map(|target| self.position_of(*target));
        targets.chain(goes_on.then_some(position + 1))
    }

    /// Whether an instruction is in a loop, or in one of its inner loops.
    pub fn is_inside(&self, position: usize, machine_loop: u32) -> bool {
        self.nest(self.instructions[position].in_loop).any(|index| index == machine_loop)
    }

    /// The innermost line of the user's that an instruction comes from, or else of a library's.
    pub fn line_of(&self, instruction: &Instruction) -> Option<Place> {
        let frames = self.chain(instruction).iter().filter(|frame| frame.place.line > 0);
        frames.min_by_key(|frame| frame.library).map(|frame| Place { column: 0, ..frame.place })
    }

    /// The lines of the user's that its instructions come from.
    pub fn places(&self) -> impl Iterator<Item = Place> {
        self.chains.iter().flatten().filter(|frame| !frame.library).map(|frame| frame.place)
    }
}
