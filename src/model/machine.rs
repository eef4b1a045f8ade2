//! A function as it was built: its instructions, their source lines, and its loops.

use ustr::Ustr;

use super::Place;

#[derive(Clone, Debug)]
pub struct MachineFunction {
    /// The path of the executable or library that holds it.
    pub binary: Ustr,
    pub symbol: Ustr,
    /// In the order of their addresses.
    pub instructions: Vec<Instruction>,
    /// Each distinct chain of inlined calls once. The first is empty.
    pub chains: Vec<Chain>,
    /// For each loop, the index of the loop around it. An outer loop comes before those in it.
    pub loops: Vec<Option<u32>>,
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

#[derive(Clone, Debug)]
pub struct Instruction {
    pub address: u64,
    /// An index into [`MachineFunction::chains`]. Only the instructions that were sampled, that
    /// call or that are in a loop are looked up, unless the function is hot.
    pub chain: u32,
    /// The innermost loop that it is in.
    pub in_loop: Option<u32>,
    pub role: Role,
    pub is_vector: bool,
    /// It reads or writes a fixed place in the stack frame, as a spill or a reload does.
    pub uses_stack: bool,
    /// Only a hot function has its disassembly, and only if that may be published.
    pub text: Option<Box<str>>,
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

    /// The lines of the user's that its instructions come from.
    pub fn places(&self) -> impl Iterator<Item = Place> {
        self.chains.iter().flatten().filter(|frame| !frame.library).map(|frame| frame.place)
    }
}
