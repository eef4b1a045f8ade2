//! x86-64, in the AT&T syntax that `perf annotate` shows.

use std::sync::LazyLock;

use foldhash::HashSet;
use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Formatter, GasFormatter, Instruction,
    InstructionInfoFactory, Mnemonic, OpKind, Register,
};
use ustr::Ustr;

use super::decoded::{Decoded, Extras, Flow, shape_of};
use super::program::Program;
use super::x86_callees::Loads;
use super::x86_operation;
use crate::model::symbols;
use crate::support::limits;

/// Instructions between the load from a jump table and its jump.
const TABLE_LOAD_DISTANCE: usize = 12;

pub fn decode(code: &[u8], start: u64, program: &Program, extras: Extras) -> Vec<Decoded> {
    let instructions: Vec<Instruction> =
        Decoder::with_ip(64, code, start, DecoderOptions::NONE).into_iter().collect();
    let has_frame_pointer = instructions.iter().any(|instruction| {
        instruction.mnemonic() == Mnemonic::Mov
            && (instruction.op0_register(), instruction.op1_register())
                == (Register::RBP, Register::RSP)
    });
    let tables = Tables::of(&instructions, program);
    let loads = Loads::new(&instructions);
    let mut formatter = extras.text.then(formatter);
    let mut effects = extras.operation.then(InstructionInfoFactory::new);
    let decoded = instructions.iter().enumerate().map(|(index, instruction)| Decoded {
        address: instruction.ip(),
        flow: match instruction.flow_control() {
            _ if instruction.mnemonic() == Mnemonic::Nop => Flow::Padding,
            FlowControl::Call if instruction.op_count() > 0 => {
                Flow::of_call(callee(instruction.near_branch_target(), program))
            }
            FlowControl::IndirectCall => {
                Flow::of_call(through_slot(loads.for_call(index).unwrap_or(instruction), program))
            }
            FlowControl::UnconditionalBranch => Flow::Jump(instruction.near_branch_target()),
            FlowControl::ConditionalBranch => Flow::Branch(instruction.near_branch_target()),
            FlowControl::IndirectBranch if instruction.is_ip_rel_memory_operand() => Flow::Stop,
            FlowControl::IndirectBranch => Flow::Switch(tables.targets(index).unwrap_or_default()),
            FlowControl::Return | FlowControl::Exception | FlowControl::Interrupt => Flow::Stop,
            _ => Flow::Next,
        },
        is_vector: is_vector(instruction),
        uses_stack: uses_stack(instruction, has_frame_pointer),
        shape: shape(instruction),
        text: formatter.as_mut().map(|formatter| {
            let mut text = String::new();
            formatter.format(instruction, &mut text);
            text.into()
        }),
        operation: effects.as_mut().map(|effects| {
            x86_operation::of(instruction, effects.info(instruction), is_vector(instruction))
        }),
    });
    decoded.collect()
}

fn shape(instruction: &Instruction) -> Option<u32> {
    use Mnemonic::*;
    static SHAPES: LazyLock<Vec<u32>> =
        LazyLock::new(|| Mnemonic::values().map(shape_of).collect());
    let has_only_registers = instruction.op_kinds().all(|kind| kind == OpKind::Register);
    let mnemonic = match instruction.mnemonic() {
        Nop | Jmp => return None,
        Mov | Movaps | Movapd | Movdqa | Vmovaps | Vmovapd | Vmovdqa | Xchg
            if has_only_registers =>
        {
            return None;
        }
        // Which way a branch tests depends on the layout too.
        _ if instruction.flow_control() == FlowControl::ConditionalBranch => Jne,
        mnemonic => mnemonic,
    };
    let width = if is_vector(instruction) { instruction.memory_size().size() as u32 } else { 0 };
    Some(SHAPES[mnemonic as usize].rotate_left(has_memory_operand(instruction).into()) ^ width)
}

fn formatter() -> GasFormatter {
    let mut formatter = GasFormatter::new();
    let options = formatter.options_mut();
    options.set_uppercase_hex(false);
    options.set_branch_leading_zeros(false);
    options.set_rip_relative_addresses(true);
    options.set_first_operand_char_index(8);
    formatter
}

/// A call of another library's function goes to a stub, which jumps through a slot.
pub fn callee(target: u64, program: &Program) -> Option<Ustr> {
    program.function_starting_at(target).or_else(|| {
        let mut stub =
            Decoder::with_ip(64, program.bytes_from(target), target, DecoderOptions::NONE)
                .into_iter()
                .take(2);
        through_slot(&stub.find(|instruction| instruction.mnemonic() == Mnemonic::Jmp)?, program)
    })
}

fn through_slot(instruction: &Instruction, program: &Program) -> Option<Ustr> {
    let slot =
        instruction.is_ip_rel_memory_operand().then(|| instruction.ip_rel_memory_address())?;
    program.function_in_slot(slot)
}

fn has_memory_operand(instruction: &Instruction) -> bool {
    instruction.op_kinds().any(|kind| kind == OpKind::Memory)
}

/// Scalar floating point uses the vector registers too, and copies and clears them whole.
fn is_vector(instruction: &Instruction) -> bool {
    use Mnemonic::*;
    let registers = || (0..instruction.op_count()).map(|operand| instruction.op_register(operand));
    let is_clearing = registers().all(|register| register == instruction.op0_register());
    let serves_scalars = match instruction.mnemonic() {
        Movaps | Movapd | Vmovaps | Vmovapd => {
            instruction.op0_register().is_xmm() && !has_memory_operand(instruction)
        }
        Xorps | Xorpd | Pxor | Vxorps | Vxorpd | Vpxor => is_clearing,
        _ => false,
    };
    // The size is that of the operand that could be in memory, and is unknown where none could.
    let size = instruction.memory_size();
    let is_packed =
        size.is_packed() || size.is_broadcast() || size.size() >= 16 || size.size() == 0;
    registers().any(Register::is_vector_register) && is_packed && !serves_scalars
}

/// An indexed access is to a local array, and `lea` only takes an address.
fn uses_stack(instruction: &Instruction, has_frame_pointer: bool) -> bool {
    let base = instruction.memory_base();
    (base == Register::RSP || base == Register::RBP && has_frame_pointer)
        && instruction.memory_index() == Register::None
        && instruction.mnemonic() != Mnemonic::Lea
        && has_memory_operand(instruction)
}

/// The jump tables of one function.
struct Tables<'f> {
    instructions: &'f [Instruction],
    program: &'f Program<'f>,
    /// Every address that the function takes. A table ends where the next begins.
    starts: HashSet<u64>,
}

impl<'f> Tables<'f> {
    fn of(instructions: &'f [Instruction], program: &'f Program) -> Self {
        let starts = instructions
            .iter()
            .filter_map(|instruction| taken_address(instruction).or(absolute_table(instruction)));
        Tables { instructions, program, starts: starts.collect() }
    }

    /// The targets of the indirect jump at `index`, whose table has one of two forms:
    ///
    /// ```text
    /// jmp *TABLE(,%rax,8)                                          addresses
    /// lea TABLE(%rip),%rdx; movslq (%rdx,%rax,4),%rax; add; jmp    distances from the table
    /// ```
    fn targets(&self, index: usize) -> Option<Vec<u64>> {
        if let Some(table) = absolute_table(&self.instructions[index]) {
            return Some(self.entries(table, u64::from_le_bytes));
        }
        let (before, after) = self.instructions.split_at(index);
        let mut near = before.iter().rev().take(TABLE_LOAD_DISTANCE);
        let load = near
            .find(|load| load.mnemonic() == Mnemonic::Movsxd && load.memory_index_scale() == 4)?;
        // The `lea` may have been moved out of a loop, to anywhere in the function.
        let leas = before.iter().rev().chain(after).take(limits::JUMP_TABLE_ENTRIES);
        let tables =
            leas.filter(|lea| lea.op0_register() == load.memory_base()).filter_map(taken_address);
        let mut targets = tables.map(|table| {
            self.entries(table, |entry| table.wrapping_add_signed(i32::from_le_bytes(entry).into()))
        });
        targets.find(|targets| !targets.is_empty())
    }

    fn entries<const BYTES: usize>(
        &self,
        table: u64,
        target: impl Fn([u8; BYTES]) -> u64,
    ) -> Vec<u64> {
        let entries =
            self.program.bytes_from(table).as_chunks().0.iter().zip((table..).step_by(BYTES));
        let own = entries.take_while(|(_, at)| *at == table || !self.starts.contains(at));
        let targets = own.take(limits::JUMP_TABLE_ENTRIES).map(|(entry, _)| target(*entry));
        targets.take_while(|target| self.can_be_a_case(*target)).collect()
    }

    /// A case that is never meant to run lies in the function's cold part, or just past its end.
    fn can_be_a_case(&self, address: u64) -> bool {
        let Some(last) = self.instructions.last() else { return false };
        let function_at = |address| {
            Some(symbols::without_suffix(self.program.function_at(address)?.name.as_str()))
        };
        if (self.instructions[0].ip()..last.next_ip()).contains(&address) {
            return self.instructions.binary_search_by_key(&address, Instruction::ip).is_ok();
        }
        address == last.next_ip()
            || function_at(address).is_some_and(|name| Some(name) == function_at(last.ip()))
    }
}

fn taken_address(instruction: &Instruction) -> Option<u64> {
    let takes_one =
        instruction.mnemonic() == Mnemonic::Lea && instruction.is_ip_rel_memory_operand();
    takes_one.then(|| instruction.ip_rel_memory_address())
}

fn absolute_table(instruction: &Instruction) -> Option<u64> {
    let is_its_jump = instruction.flow_control() == FlowControl::IndirectBranch
        && instruction.memory_base() == Register::None
        && instruction.memory_index_scale() == 8;
    is_its_jump.then(|| instruction.memory_displacement64())
}
